# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The deb stage: builds the packages, and installs them in fresh roots.
# shellcheck disable=SC2154 # packages.sh sets products and scratch

in_root_as_user='setpriv --reuid=65000 --regid=65000 --clear-groups'

build_debs() {
	cd "$scratch/source" || return
	isolated dpkg-buildpackage --no-sign --jobs="$jobs"
	rm -f "$products"/*.deb
	cp "$scratch"/*.deb "$products"
}

bootstrap() {
	local archive release

	[[ ! -d $products/root ]] || return 0
	read -r archive release < <(debian_archive)
	rm -rf --one-file-system "$products/root.new"
	unshare --mount debootstrap --variant=minbase --include=libibverbs1,librdmacm1 "$release" \
		"$products/root.new" "$archive"
	mkdir "$products/root.new/old"
	cd "$products/root.new/old" || return
	apt-get download -o APT::Sandbox::User=root libdapl2 libdapl-dev dapl2-utils
	mv "$products/root.new" "$products/root"
}

fresh_root() {
	root=$scratch/root
	rm -rf --one-file-system "$root"
	cp -a "$products/root" "$root"
	mkdir "$root/new"
	cp "$scratch"/{libdapl2,libdapl-dev,dapl2-utils}_*.deb "$root/new"
}

# inside SHELL-COMMAND
inside() {
	isolated unshare --mount --pid --fork --root="$root" --mount-proc bash -c "$1"
}

use_root() {
	says 'ofa-v2-shm +ready' inside "$in_root_as_user datinfo"
	says PASSED inside "$in_root_as_user dtest --loopback"
}

install_fresh() {
	fresh_root
	inside 'dpkg -i /new/libdapl2_*.deb && ls /usr/lib/*/libdat2.so && dpkg -i /new/*.deb'
	use_root
	says 'dattest: PASSED' inside "$in_root_as_user dattest ofa-v2-shm"
	says '^$' inside 'datinfo --names 2>&1 >/dev/null'
	inside 'dpkg --purge libdapl2 libdapl-dev dapl2-utils'
	says '^$' find "$root" -name 'libdat2*' -o -name 'libdaplo*' -o -name 'dat.conf*'
}

upgrade_stock() {
	fresh_root
	inside 'dpkg -i /old/*.deb && apt-get install -y --no-install-recommends /new/*.deb'
	cmp "$root/etc/dat.conf" "$top/etc/dat.conf"
	use_root
}

# dpkg asks about an edited file, and gets its own default for an answer.
upgrade_edited() {
	fresh_root
	inside 'dpkg -i /old/*.deb'
	# The stock file lacks a final newline.
	printf '\nsite u2.0 nonthreadsafe default libdaploshm.so.2 dapl.2.0 "" ""\n' >>"$root/etc/dat.conf"
	cp "$root/etc/dat.conf" "$scratch/edited"
	inside 'echo | apt-get install -y --no-install-recommends /new/*.deb'
	cmp "$root/etc/dat.conf" "$scratch/edited"
	says 'site +ready' inside "$in_root_as_user datinfo"
	use_root
}

stage_deb() {
	use_scratch
	need "the tarball is made" make_tarball
	need "dpkg-buildpackage" build_debs
	step "lintian has no error or warning" lintian --allow-root --fail-on error,warning \
		"$scratch"/*.changes
	need "debootstrap" bootstrap
	step "they install, run and purge in a fresh root" install_fresh
	step "they replace dapl 2.1 and its stock dat.conf" upgrade_stock
	step "they replace dapl 2.1 and keep an edited dat.conf" upgrade_edited
}
