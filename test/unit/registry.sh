# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What the registry's shell tests share: a scratch directory to work in, and a client.
set -u
export LC_ALL=C
: "${top_srcdir:?source test/env in the build tree first}" "${top_builddir:?}"
# shellcheck source=../lib.sh
. "$top_srcdir/test/lib.sh"

cd "$scratch" || exit 99
# Whatever RDMA devices this host has, the tests see none until they make some up.
export SYSFS_PATH=$scratch/sys
libdat2=$top_builddir/.libs/libdat2.so.2

# Lists the adapters, or opens those named.
client() {
	"$top_builddir/test/unit/client" "$libdat2" "$@"
}
