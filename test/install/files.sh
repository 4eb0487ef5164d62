#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Checks what scripts/quickstart has built and installed in FOLDER, as its user would find it.
# shellcheck disable=SC2317 # the cases are called by name
set -uo pipefail

top=$(realpath "$(dirname "$0")/../..")
folder=$(realpath "${1:?usage: test/install/files.sh FOLDER}")
prefix=$folder/install
# shellcheck source=../lib.sh
. "$top/test/lib.sh"
cd "$scratch" || exit

traced() {
	set -x
	"$@"
}

installed() {
	env -i timeout 120 "$prefix/bin/$1" "${@:2}"
}

tools_find_their_library() {
	for tool in datinfo dtest dtestx dtestcm dtestsrq dapltest dattest; do
		[[ $(env -i ldd "$prefix/bin/$tool" | awk '$1 == "libdat2.so.2" { print $3 }') -ef \
			$prefix/lib/libdat2.so.2 ]]
		installed "$tool" --version
	done
}

shm_is_discovered() {
	installed datinfo | tee output
	grep -E "^ *[0-9]+ +ofa-v2-shm +ready .* $prefix/etc/dat.conf.d/" output
}

dtest_runs_on_shm() {
	installed dtest --loopback -P ofa-v2-shm --sizes 8,64K --iterations 20 | tee output
	grep PASSED output
}

dattest_runs_on_shm_as_an_ordinary_user() {
	env -i ldd "$prefix/bin/dattest" | grep cmocka && return 1
	# as-user lets its user reach $top_builddir, whatever lies above it.
	top_builddir=$prefix top_srcdir=$top says 'dattest: PASSED: [0-9]{2} passed' \
		"$top/test/as-user" env -i "$prefix/bin/dattest" -t '@(library|dto|mpi).*' ofa-v2-shm
}

an_absent_device_is_explained() {
	installed datinfo ofa-v2-ib0 2>&1 | tee output && return 1
	grep -iE 'no RDMA|no such|no .*device|no .*interface' output
}

a_program_builds_with_pkg_config() {
	cat >open.c <<-'END'
		#include <dat2/udat.h>
		int main(void)
		{
			DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
			DAT_IA_HANDLE ia;
			return dat_ia_open("ofa-v2-shm", 8, &async_evd, &ia) != DAT_SUCCESS;
		}
	END
	read -ra flags < <(PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig pkg-config --cflags --libs dat2)
	cc -Wall -Werror open.c "${flags[@]}" -Wl,-rpath,"$prefix/lib" -o open
	env -i ./open
}

an_existing_configuration_is_kept() {
	local configuration=$scratch/staged$prefix/etc/dat.conf

	mkdir -p "${configuration%/*}"
	echo '# mine' >"$configuration"
	make -C "$folder/quickstart" install DESTDIR="$scratch/staged"
	[[ $(<"$configuration") == '# mine' && -f staged$prefix/bin/datinfo ]]
	make -C "$folder/quickstart" uninstall DESTDIR="$scratch/staged"
	diff <(find "$scratch/staged" ! -type d) <(echo "$configuration")
}

the_tarball_has_every_file() {
	make -C "$folder/quickstart" distdir distdir="$scratch/tarball" >/dev/null
	git -C "$top" ls-files | grep -vE '^(\.git|\.ci/|debian/)' | while read -r file; do
		[[ -e tarball/$file ]] || echo "missing from the tarball: $file"
	done >output
	cat output
	[[ ! -s output ]]
}

soft_roce_comes_first_and_works() {
	"$top/test/vm/run" --discard "cd '$prefix/bin' && env -i ./datinfo &&
		env -i ./dtest --loopback --sizes 8,4K --iterations 20" | tee output
	sed -n 2p output | grep -E ' ready .* rxe[0-2] ' >first
	read -r _ adapter _ <first
	grep "^$adapter, " output
	grep PASSED output
}

for case in tools_find_their_library shm_is_discovered dtest_runs_on_shm \
	dattest_runs_on_shm_as_an_ordinary_user an_absent_device_is_explained \
	a_program_builds_with_pkg_config \
	an_existing_configuration_is_kept the_tarball_has_every_file \
	soft_roce_comes_first_and_works; do
	check "$case" traced "$case"
done
