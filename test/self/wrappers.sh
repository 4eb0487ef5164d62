# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# test/isolate and test/as-user give what they promise, whoever starts them.
top=$(realpath "$(dirname "$0")/../..")
# shellcheck source=../lib.sh
. "$top/test/lib.sh"
isolate=$top/test/isolate

# The kernel refuses an ordinary user more descriptors in flight than "ulimit -n".
pass_descriptors='import socket
pair = socket.socketpair()
for _ in range(10):
    socket.send_fds(pair[0], [b"x"], [2] * 200)'

expect_run "only loopback" 0 '1: lo: <LOOPBACK,UP*([^'$'\n''])' "$isolate" /bin/ip -oneline link
expect_run "a user who is neither root nor nobody" 0 '!(0|65534)' "$isolate" --user id -u
expect_run "no capability" 0 $'CapPrm:\t+(0)' "$isolate" --user grep CapPrm /proc/self/status
for options in --user '--pair --user'; do
	# shellcheck disable=SC2086 # they are words
	set -- "$isolate" $options
	expect_run "$options: the limit" 0 1024 "$@" bash -c 'ulimit -Hn'
	expect_run "$options: ETOOMANYREFS" 1 '*Too many references*' \
		"$@" /usr/bin/python3 -Ic "$pass_descriptors"
done
# shellcheck disable=SC2016 # the inner shell expands it
expect_run "the user can enter the peer's namespace" 0 '*192.0.2.1/24*192.0.2.2/24*' \
	"$isolate" --pair --user sh -c '/bin/ip -4 address &&
		nsenter --net="$DAT_TEST_PEER_NETNS" /bin/ip -4 address'

# Only its owner can enter the scratch folder.
mkdir -p "$scratch"/source/{test,build}
echo source >"$scratch/source/test/file"
echo build >"$scratch/source/build/file"
top_srcdir=$scratch/source top_builddir=$scratch/source/build \
	expect_run "a checkout under a closed folder" 0 $'source\nbuild' \
	"$isolate" --user cat "$scratch"/source/{test,build}/file
