# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages that install dapl-ng in each way that it is distributed, outside the checkout, and use
# it as an ordinary user. The system's own packages and /etc are left alone.
# shellcheck disable=SC2154 # scripts/test and common.sh set the variables
# shellcheck source=debs.sh
. "$top/scripts/stages/debs.sh"

products=$top/build/packages

# Gives the stage a scratch folder of its own, which any user may enter.
use_scratch() {
	# shellcheck disable=SC2034 # scripts/test reads it
	step_seconds=1800
	scratch=$(mktemp -d) || exit
	trap 'rm -rf --one-file-system "$scratch"' EXIT
	chmod 755 "$scratch" && mkdir -p "$products" && cd "$scratch" || exit
}

# install_from SOURCE CONFIGURE-ARGUMENT...: leaves only the installed tree.
install_from() {
	top=$1 configure_and_make "$scratch/objects" --prefix="$scratch/installed" "${@:2}"
	make install
	rm -rf "$scratch/objects" "$scratch/source"
}

# use_tree PREFIX
use_tree() {
	says "ofa-v2-shm +ready .* $1/etc/dat.conf.d/" isolated --user "$1/bin/datinfo"
	says PASSED isolated --user "$1/bin/dtest" --loopback
}

use_and_move() {
	step "datinfo and dtest run" use_tree "$scratch/installed"
	mv "$scratch/installed" "$scratch/moved"
	step "they run after the tree is moved" use_tree "$scratch/moved"
}

make_tarball() {
	# shellcheck disable=SC2034 # configure_and_make reads it
	local goals=(dist)

	rm -f "$products/$stage"/dapl-ng-*.tar.gz
	configure_and_make "$products/$stage"
	cp dapl-ng-*.tar.gz "$scratch"
	mkdir "$scratch/source"
	tar -xf dapl-ng-*.tar.gz -C "$scratch/source" --strip-components=1
}

build_examples() {
	cp -r "$scratch/moved/share/doc/dapl-ng/examples" "$scratch"
	PKG_CONFIG_LIBDIR=$scratch/moved/lib/pkgconfig CFLAGS='-O2 -Wall -Wextra -Wconversion -Werror' \
		make -C "$scratch/examples" all linked
}

run_client_and_server() {
	cd "$scratch/examples" || return
	LD_LIBRARY_PATH=$scratch/moved/lib isolated --user bash -c 'set -o pipefail; ./server ofa-v2-shm |
		{ read -r && timeout 60 ./client ofa-v2-shm localhost hello && cat; }' >../output
	diff ../output <(printf '%s\n' 'the server says: received' 'the client says: hello')
}

# A root with no loader, no library and no dat.conf.
run_linked() {
	mkdir "$scratch/empty"
	cp "$scratch/examples/linked" "$scratch/empty"
	says '^hello, through shm$' isolated unshare --root="$scratch/empty" /linked
}

run_provider() {
	entry mine dev0 "$scratch/examples/libexample.so" >"$scratch/dat.conf"
	DAT_OVERRIDE=$scratch/dat.conf says 'mine +ready .*dev0' isolated --user "$scratch/moved/bin/datinfo"
}

# Outside its lib/, libdat2 must not read an etc/ that happens to lie beside it.
stray_library_keeps_to_sysconfdir() {
	cp -a "$scratch/moved/lib" "$scratch/moved/elsewhere"
	LD_LIBRARY_PATH=$scratch/moved/elsewhere DAT_DBG_TYPE=all \
		isolated --user "$scratch/moved/bin/datinfo" --names >"$scratch/output" 2>&1 || true
	refuses '^0$' grep -c "$scratch/moved/etc" "$scratch/output"
}

stage_examples() {
	use_scratch
	need "it installs, with static libraries" install_from "$top" --enable-static --without-verbs \
		--without-ofi --disable-lto --disable-dependency-tracking CFLAGS=-O0
	use_and_move
	step "a stray libdat2 ignores what is near it" stray_library_keeps_to_sysconfdir
	need "the examples build through pkg-config" build_examples
	step "the client and the server talk" run_client_and_server
	step "the statically linked provider runs" run_linked
	step "the bare provider opens" run_provider
}

stage_distcheck() {
	use_scratch
	need "the tarball is made" make_tarball
	step "make distcheck" says 'ready for distribution' \
		isolated make -C "$products/$stage" -j "$jobs" distcheck VERBOSE=1
}

stage_tarball() {
	use_scratch
	need "the tarball is made" make_tarball
	need "it installs" install_from "$scratch/source"
	use_and_move
}

stage_clone() {
	use_scratch
	need "it is cloned" git clone "file://$top" "$scratch/source"
	need "autoreconf" autoreconf --install "$scratch/source"
	need "it installs" install_from "$scratch/source"
	use_and_move
}

# Debian's rpm knows nothing of Debian's packages, so it cannot check the build's requirements.
build_rpms() {
	isolated rpmbuild -tb --nodeps --define "_topdir $scratch/rpm" --define '_sysconfdir /etc' \
		"$scratch"/dapl-ng-*.tar.gz
	rm -f "$products"/*.rpm
	cp "$scratch"/rpm/RPMS/*/*.rpm "$products"
	says '/libdat2\.so$' rpm -qlp "$products"/dapl-ng-[0-9]*.rpm
}

unpack_rpms() {
	local package

	mkdir "$scratch/moved"
	for package in "$products"/*.rpm; do
		rpm2archive - <"$package" | tar -xz -C "$scratch/moved"
	done
	cd "$scratch/moved" || return
	LD_LIBRARY_PATH=$(dirname "$PWD"/usr/lib*/libdat2.so)
	export LD_LIBRARY_PATH
	ln -s usr/bin bin
	use_tree "$PWD"
}

stage_rpm() {
	use_scratch
	need "the tarball is made" make_tarball
	need "rpmbuild" build_rpms
	step "datinfo and dtest run from the unpacked files" unpack_rpms
}
