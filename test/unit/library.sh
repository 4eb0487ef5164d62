# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# libdat2 from outside: headers, dependencies, loading, logging, privilege and installation.
# shellcheck source=registry.sh
. "${top_srcdir:?}/test/unit/registry.sh"

read -ra cc <<<"${CC:-cc}"
read -ra cxx <<<"${CXX:-c++}"
flags=(-Wall -Wextra -Wconversion -Werror -fsyntax-only -I"$top_srcdir/include")
for header in "$top_srcdir"/include/dat2/*.h; do
	echo "#include <dat2/${header##*/}>" >"${header##*/}.user"
done
expect_run "each header compiles alone as C" 0 '' \
	"${cc[@]}" -std=gnu89 "${flags[@]}" -xc ./*.h.user
expect_run "each header compiles alone as C++" 0 '' \
	"${cxx[@]}" "${flags[@]}" -xc++ ./*.h.user

expect "libdat2 needs only libc" 'libc.so?(.[0-9])' \
	"$(objdump -p "$libdat2" | awk '$1 == "NEEDED" && $2 !~ /san\.so/ { print $2 }')"

{
	entry good mlx5_0
	entry old mlx5_1 libdatfakeold.so
	entry absent absent0
	entry by-path mlx5_0 "$top_builddir/.libs/libdatfake.so"
} >dat.conf
export DAT_OVERRIDE=$scratch/dat.conf

LD_LIBRARY_PATH='' expect_run "providers are found beside libdat2, or by path" 0 \
	$'opens mlx5_0\nopens mlx5_0' client good by-path
expect_run "a provider that does not link libdat2 loads under RTLD_LOCAL" 0 'opens mlx5_1' client old
mkdir elsewhere
cp "$top_builddir/.libs/libdatfake.so" elsewhere/libelsewhere.so
DAT_OVERRIDE=<(entry far mlx5_0 libelsewhere.so) LD_LIBRARY_PATH=$scratch/elsewhere \
	expect_run "a pipe is read, and the loader's path is searched" 0 'opens mlx5_0' client far

expect "a program that asks for the reasons is left to print them" '' "$(client absent unknown 2>&1 >/dev/null)"
for mask in open 0x20 error,32; do
	expect "DAT_DBG_TYPE=$mask gives the reason" \
		"* dat?*?: cannot open absent: no device absent0 ($DAT_OVERRIDE:3)" \
		"$(DAT_DBG_TYPE=$mask client absent 2>&1 >/dev/null)"
done
expect "DAT_DBG_TYPE=all traces an open" \
	'*reading*:1: entry good*libdatfake.so is /*good is registered*is open*is closed*is removed' \
	"$(DAT_DBG_TYPE=all client good 2>&1 >/dev/null)"
DAT_DBG_TYPE=loud expect_run "a bad setting is reported" 0 \
	'*DAT_DBG_TYPE: expected *open, all*found "loud"; using 1*opens mlx5_0' client good

{
	entry '*' '' libdatfakeold.so
	entry '*' '' libdatgone.so
	entry '*' ''
	entry named mlx5_0
} >wild.conf
DAT_OVERRIDE=wild.conf expect_run "a wildcard that cannot answer costs only itself" 0 \
	'*:1: warning: *cannot list*:2: warning: *libdatgone*named,found-first,found-second,found-third' client

# The kernel marks a program privileged when it takes on any other user or group.
chmod 755 .
cp "$libdat2" "$top_builddir/test/unit/client" .
expect_run "DAT_OVERRIDE is honoured in a plain copy" 0 'good,*' ./client "$scratch/libdat2.so.2"
if chown 65534:65534 client 2>/dev/null && ! findmnt -nT . -o OPTIONS | grep -qw nosuid &&
	! grep -q '^NoNewPrivs:.1' /proc/self/status; then
	for mode in 4755 2755; do
		chmod "$mode" client
		expect "DAT_OVERRIDE is ignored in a program of mode $mode" '!(|*by-path*)' \
			"$(./client "$scratch/libdat2.so.2" 2>/dev/null)"
	done
else
	skip "making a set-user-ID program needs root, and a file system that allows it"
fi

expect "the shipped file has the line that Azure's agent looks for" 1 "$(grep -cxF \
	'ofa-v2-ib0 u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "ib0 0" ""' "$top_srcdir/etc/dat.conf")"

config() {
	MAKEFLAGS='' make -sC "$top_builddir" "$1-config" DESTDIR="$scratch/root" sysconfdir=/etc >/dev/null
}

config install
expect_run "installing copies dat.conf" 0 '' cmp "$top_srcdir/etc/dat.conf" root/etc/dat.conf
config uninstall
expect "uninstalling removes unedited files" '' "$(find root -type f)"
config install
find root -type f -exec sh -c 'echo "# edited" >"$1"' sh {} \;
before=$(grep -r '' root | sort)
config install
config uninstall
expect "neither touches an edited file" "$before" "$(grep -r '' root | sort)"
