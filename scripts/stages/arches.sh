# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages that build and test for an architecture, under qemu-user, or with a compiler.
# shellcheck disable=SC2034,SC2154 # the variables are shared with scripts/test and common.sh
# shellcheck source=sysroot.sh
. "$top/scripts/stages/sysroot.sh"
# shellcheck source=faults.sh
. "$top/scripts/stages/faults.sh"

# The names that GNU, Debian and QEMU use, and whether Debian 12 has packages for it.
declare -A cross=(
	[i686]="i686 i386 i386 true"
	[aarch64]="aarch64 arm64 aarch64 true"
	[ppc64le]="powerpc64le ppc64el ppc64le true"
	[s390x]="s390x s390x s390x true"
	[powerpc]="powerpc powerpc ppc false"
	[riscv64]="riscv64 riscv64 riscv64 false"
)

describe_cross() {
	read -r cpu debian qemu packaged <<<"${cross[$stage]}"
	triplet=$cpu-linux-gnu
	# Debian's cross GCC is too old.
	cross_cc="clang-22 --target=$triplet" cross_cxx="clang++-22 --target=$triplet"
	multiarch=${triplet/i686/i386}
	folder=$top/build/arches/$stage
	root=$folder/root
	launcher="qemu-$qemu -L $root"
	# The kernel runs these itself, and unlike QEMU it offers cross-memory attach.
	[[ $stage != i686 ]] || launcher="$root/lib/ld-linux.so.2 --library-path \
		\${LD_LIBRARY_PATH:-/}:$root/lib:$root/lib/$multiarch:$root/usr/lib/$multiarch"
}

# The suites of the tools and of ofi, and tests that compile or install, are left to native builds.
cross_check() {
	local tests

	cd "$folder/build" || return
	# shellcheck disable=SC2016 # make expands it
	tests=$(listed_tests '$(filter test/unit/% test/verbs/% %/libraries.sh, \
		$(filter-out %/library.sh,$(TESTS)))')
	isolated make -j "$jobs" check TESTS="$tests" VERBOSE=1
}

cross_conformance() {
	local pattern='*'

	# QEMU reserves a 32-bit guest's whole address space, so the kernel sees no hole in it.
	# And under qemu-ppc 7.2, cancelling a blocked thread aborts any program.
	[[ $stage != powerpc ]] ||
		pattern='!(lmr.unmapped_memory_is_refused|*cancel*|consumers.mvapich2_teardown)'
	isolated test/conformance/conformance "$pattern"
}

dtest_on_libfabric() {
	entry tcp 'tcp lo' libdaploofi.so.2 >ofi.conf
	DAT_OVERRIDE=ofi.conf says PASSED isolated dtest --loopback "${dtest_options[@]}" -P tcp
}

# Tests start programs from scripts, so each program is replaced by a script that launches it.
wrap_programs() {
	local program

	printf '#!/bin/sh\nexec %s "$@"\n' "$launcher" >"$folder/launch"
	chmod +x "$folder/launch"
	while read -r program; do
		cmp -s -n 4 "$program" <(printf '\177ELF') || continue
		mkdir -p "${program%/*}/real"
		mv "$program" "${program%/*}/real"
		printf '#!/bin/sh\nexec %q %q "$@"\n' "$folder/launch" "${program%/*}/real/${program##*/}" \
			>"$program"
		chmod +x "$program"
	done < <(find "$PWD/.libs" "$PWD/test" -type f -executable ! -name '*.*' ! -path '*/real/*')
}

cross_build() {
	local providers=(--without-verbs --without-ofi) flags=-O1
	local libraries=$root/usr/lib/$multiarch

	! $packaged || providers=(--with-verbs --with-ofi)
	# One is optimised as it would be shipped.
	[[ $stage != ppc64le ]] || flags=-O2
	# It has no 64-bit atomics, and Clang remarks on each call of libatomic. i686 checks alignment.
	[[ $stage != powerpc ]] || flags+=' -Wno-atomic-alignment'
	export PKG_CONFIG_LIBDIR=$libraries/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root
	configure_and_make "$folder/build" --build=x86_64-linux-gnu --host="$triplet" --enable-werror \
		--with-cmocka "${providers[@]}" CC="$cross_cc" CXX="$cross_cxx" CFLAGS="$flags" \
		LDFLAGS="-Wl,-rpath-link,$libraries:$root/lib/$multiarch"
	make -j "$jobs" test-programs
	wrap_programs
}

in_build() {
	enter_build "$folder/build"
	"$@"
}

abi_check() {
	CLANG=$cross_cc CXX=$cross_cxx EMULATOR=$folder/launch "$top/test/unit/abi-check" "$folder/old"
}

# converse SERVER-BUILD CLIENT-BUILD
converse() {
	# shellcheck disable=SC2016 # for the inner shell to expand
	says 'PASSED' isolated bash -c '
		(. "$1/test/env" && exec dtest -s -P ofa-v2-shm) &
		(. "$2/test/env" && dtest -h localhost "${@:3}") || { kill $!; exit 1; }
		wait $!' bash "$@" "${dtest_options[@]}"
}

test_word_sizes() {
	prepare build-release make_shared_build release
	step "a 32-bit client talks to a 64-bit server" converse "$work/release" "$folder/build"
	step "a 64-bit client talks to a 32-bit server" converse "$folder/build" "$work/release"
}

test_cross() {
	local source=build_cmocka step_seconds=1800

	describe_cross
	! $packaged || source=unpack_libraries
	need "its libraries are fetched" make_sysroot "$source"
	need "it builds" cross_build
	step "library, unit and wire-format tests" cross_check
	step "the conformance suite" in_build cross_conformance
	step "dtest" in_build says PASSED isolated dtest --loopback "${dtest_options[@]}"
	if $packaged; then
		# libfabric takes a size_t for a socklen_t, which on s390x is the wrong half.
		if [[ $stage == s390x ]]; then
			step "dtest on libfabric" skip "libfabric's tcp cannot open on s390x"
		else
			step "dtest on libfabric" in_build dtest_on_libfabric
		fi
		step "the ABI is that of Debian's dapl" in_build abi_check
	fi
	if [[ $stage == i686 ]]; then
		test_faults
		test_word_sizes
	fi
}

# test_native COMPILER
test_native() {
	local step_seconds=1800

	folder=$top/build/arches/$stage
	need "it builds" configure_and_make "$folder/build" --enable-werror --with-verbs \
		--with-ofi --with-cmocka CC="$1"
	step "make check" isolated make -C "$folder/build" -j "$jobs" check VERBOSE=1
	use_debian
	step "the ABI is that of Debian's dapl" in_build "$top/test/unit/abi-check" "$debian_dapl"
}

stage_gcc() { test_native gcc; }
stage_clang() { test_native clang-22; }
stage_i686() { test_cross; }
stage_aarch64() { test_cross; }
stage_ppc64le() { test_cross; }
stage_s390x() { test_cross; }
stage_powerpc() { test_cross; }
stage_riscv64() { test_cross; }
