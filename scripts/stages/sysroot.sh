# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Gives a cross build its libraries, by unpacking Debian's packages for that architecture.
# shellcheck disable=SC2154 # arches.sh describes the architecture

# Prints the address and the name of the release that this system runs.
debian_archive() {
	# shellcheck disable=SC2016 # apt expands them
	apt-get indextargets --format '$(REPO_URI) $(CODENAME)' \
		"Codename: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sed -n 1p
}

# Works on lists of its own, so that the system's architectures stay as they are.
foreign_apt() {
	apt-get -qq -o Acquire::Retries=3 -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" \
		-o APT::Architecture="$debian" -o APT::Architectures="$debian" -o Dir::Cache="$PWD" \
		-o Dir::State::Lists="$PWD/lists" -o Dir::State::Status=/dev/null \
		-o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null "$@"
}

# use_archive deb|deb-src
use_archive() {
	mkdir -p lists/partial
	echo "$1 $(debian_archive) main" >sources.list
	foreign_apt update
}

# unpack FOLDER PACKAGE...
unpack() {
	local package

	foreign_apt download "${@:2}"
	for package in "${@:2}"; do
		dpkg -x "$package"_*.deb "$1"
	done
}

unpack_libraries() {
	use_archive deb
	unpack "$folder/old" libdapl2 libdapl-dev
	unpack "$root" libcmocka0 libcmocka-dev libibverbs1 libibverbs-dev librdmacm1 librdmacm-dev \
		libnl-3-200 libnl-3-dev libnl-route-3-200 libnl-route-3-dev ibverbs-providers libfabric1 \
		libfabric-dev
	if [[ $debian == i386 ]]; then
		unpack "$root" libpsm-infinipath1 libuuid1
		# Installing the package would make this link.
		ln -s "$root"/usr/lib/libpsm1/libpsm_infinipath.so.1.* \
			"$root/usr/lib/$multiarch/libpsm_infinipath.so.1"
	fi
}

build_cmocka() {
	use_archive deb-src
	foreign_apt source cmocka
	CC=$cross_cc cmake -S cmocka-*/ -B objects -DCMAKE_SYSTEM_NAME=Linux \
		-DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_INSTALL_LIBDIR="lib/$multiarch" -DWITH_EXAMPLES=OFF
	DESTDIR=$root make -C objects install
}

# make_sysroot unpack_libraries|build_cmocka
make_sysroot() {
	[[ ! -f $root/complete ]] || return 0
	rm -rf "$root" "$folder/downloads"
	mkdir -p "$folder/downloads" "$root/etc"
	cd "$folder/downloads" || return
	"$1"
	cp -rs "/usr/$triplet"/lib* "$root"
	# Without a cache here, the emulated loader would read the host's.
	touch "$root/etc/ld.so.cache" "$root/complete"
}
