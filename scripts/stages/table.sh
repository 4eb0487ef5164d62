# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages of scripts/test. They start in this order, so the long ones come first.
# shellcheck disable=SC2034,SC2154 # scripts/test reads the tables and sets the folders

test_packages=(libcmocka-dev clang{,-format,-tidy}-22 libclang-rt-22-dev shellcheck gcovr git
	python3 bsdutils mandoc nftables spin iproute2 qemu-system-x86 busybox-static cpio kmod)

# cross_packages GNU-CPU DEBIAN-ARCHITECTURE: what clang needs to link C and C++ for it.
cross_packages() {
	echo "binutils-$1-linux-gnu" {libc6,libstdc++-12}-dev-"$2"-cross
}

define_stage timeouts idle "the conformance tests that only wait, on shm and tcp"
define_stage timeouts-guest idle "dead, stopped and slow peers on cma, scm and ucm"
define_stage interop-guest default "Debian's programs on cma, scm and ucm"
define_stage lint default "clang-format, clang-tidy, shellcheck and the layers"
define_stage check default "make check, built with warnings as errors"
define_stage cma default "conformance and tools on cma, in the guest"
define_stage scm default "the same on scm"
define_stage ucm default "the same on ucm"
define_stage verbs default "the verbs providers' own tests, in the guest"
define_stage ofi default "the libfabric provider, between network namespaces"
define_stage allocator default "conformance on shm, tcp and cma, with a malloc and free that call DAT"
define_stage sanitize default "make check under ASan and UBSan"
define_stage sanitize-guest default "conformance on cma, scm and ucm under ASan and UBSan"
define_stage stress default "short stress suites on shm and tcp, and the models"
define_stage coverage default "make coverage"
define_stage i686 default "a 32-bit build, and faults that the library check must catch" \
	"$(cross_packages i686 i386)"
define_stage s390x default "a big-endian build, under qemu-user" \
	qemu-user "$(cross_packages s390x s390x)"
define_stage install default "scripts/quickstart, then the installed files"
define_stage stress-guest default "short stress suites on cma, scm and ucm"
define_stage interop default "Debian's programs on shm; headers, symbols and dat.conf against Debian's"
define_stage tools-on-old default "our tools on Debian's libraries, in the guest"
define_stage examples default "the examples, built against an installed tree that has been moved"
define_stage fuzz default "short seeded runs of the fuzzers"
define_stage self default "the tests of this runner, its wrappers and the check of the layers"

define_stage stress-full extra "every stress suite at full length, on every provider"
define_stage gcc extra "make check and the ABI, built with gcc"
define_stage clang extra "the same with clang"
define_stage aarch64 extra "a cross build, under qemu-user" \
	qemu-user "$(cross_packages aarch64 arm64)"
define_stage ppc64le extra "the same, fully optimised" \
	qemu-user "$(cross_packages powerpc64le ppc64el)"
define_stage powerpc extra "the same, 32-bit and big-endian, with shm alone" \
	qemu-user cmake "$(cross_packages powerpc powerpc)"
define_stage riscv64 extra "the same, with shm alone" \
	qemu-user cmake "$(cross_packages riscv64 riscv64)"
define_stage options extra "every configure switch and automake conditional, both ways" \
	gcc-12 clang-14
define_stage distcheck extra "make distcheck"
define_stage tarball extra "an installation from the tarball"
define_stage clone extra "an installation from a fresh clone"
define_stage deb extra "the Debian packages, in a fresh root; needs root" debhelper debootstrap lintian
define_stage rpm extra "the RPM packages" rpm

groups[arches]="gcc clang i686 aarch64 ppc64le s390x powerpc riscv64"
groups[packages]="examples distcheck tarball clone deb rpm"

# shellcheck source=common.sh
. "$top/scripts/stages/common.sh"
# shellcheck source=native.sh
. "$top/scripts/stages/native.sh"
# shellcheck source=arches.sh
. "$top/scripts/stages/arches.sh"
# shellcheck source=options.sh
. "$top/scripts/stages/options.sh"
# shellcheck source=packages.sh
. "$top/scripts/stages/packages.sh"
# shellcheck source=stacks.sh
. "$top/scripts/stages/stacks.sh"
# shellcheck source=profiles.sh
. "$top/scripts/stages/profiles.sh"
