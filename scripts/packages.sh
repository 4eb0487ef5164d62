# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Installs Debian packages for scripts/quickstart and scripts/test.

build_packages=(build-essential autoconf automake libtool pkgconf libibverbs-dev librdmacm-dev
	ibverbs-providers libfabric-dev)

apt_get() {
	local as_root=()

	((EUID == 0)) || as_root=(sudo)
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=3 \
		-o DPkg::Lock::Timeout=120 "$@"
}

# Installs what the build needs and the packages named. With nothing missing, it needs no root.
install_packages() {
	local package missing=()

	for package in "${build_packages[@]}" "$@"; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	echo "Installing ${missing[*]}"
	apt_get update && apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}
