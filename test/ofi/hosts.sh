# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Source this first, with the script's arguments. It starts the script again in a new network
# namespace, joined to a second by a veth pair, so that no packet meets a real interface.

if [[ ! -f test/env ]]; then
	echo "$0: run this from a build directory, after make" >&2
	exit 2
fi
[[ -n ${OFI_TEST_ISOLATED:-} ]] || OFI_TEST_ISOLATED=yes exec unshare --net --map-root-user "$0" "$@"

# shellcheck source=../env.in
. test/env
PATH+=:/usr/sbin
LD_LIBRARY_PATH+=${OFI_TEST_LIBRARY_PATH:+:$OFI_TEST_LIBRARY_PATH}
near=192.0.2.1 far=192.0.2.2
scratch=$(mktemp -d)

# The far namespace lasts until this script, and all that it starts, has closed the pipe.
# shellcheck disable=SC2034 # the trap uses it
exec {far_holder}> >(exec unshare --net cat)
export DAT_TEST_PEER_NETNS=/proc/$!/ns/net
trap 'exec {far_holder}>&-; rm -rf "$scratch"' EXIT
while [[ $DAT_TEST_PEER_NETNS -ef /proc/self/ns/net ]]; do
	sleep 0.01
done

afar() {
	nsenter --net="$DAT_TEST_PEER_NETNS" "$@"
}

# Keeps the ports that the kernel picks away from the programs' fixed ones.
configure_host() {
	"${@:2}" sh -ec "
		echo 50000 60000 >/proc/sys/net/ipv4/ip_local_port_range
		ip address add $1/24 dev wire
		ip link set lo up
		ip link set wire up"
}

ip link add name wire type veth peer name wire netns "$DAT_TEST_PEER_NETNS" &&
	configure_host "$near" && configure_host "$far" afar || exit

# entry NAME IA_PARAMS
entry() {
	printf '%s u2.0 nonthreadsafe default libdaploofi.so.2 dapl.2.0 "%s" ""\n' "$1" "$2"
}

export DAT_OVERRIDE=$scratch/dat.conf
cp "$top_srcdir/providers/ofi/80-ofi.conf" "$DAT_OVERRIDE"

# eventually COMMAND...
eventually() {
	local tries
	for ((tries = 0; tries < 1500; tries++)); do
		"$@" && return
		sleep 0.02
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

listens_on() {
	[[ -n $(ss -Htln "sport = $1") ]]
}
