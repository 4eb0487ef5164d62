# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Under "test/isolate --pair": the conformance suite's transfers, with 1% of the packets lost.
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"
: "${DAT_TEST_PEER_NETNS:?}"
PATH+=:/usr/sbin

# Without offloads the rule sees the packets that a cable would carry.
lose_packets() {
	"$@" ip link set wire gso_max_segs 1 && "$@" nft 'add table inet fault
		add chain inet fault in { type filter hook input priority 0; }
		add rule inet fault in iifname wire numgen random mod 100 == 0 counter drop'
}

has_lost_packets() {
	"$@" nft list ruleset | grep -E 'counter packets [0-9]{3,}'
}

lose_packets && lose_packets on_peer &&
	test/conformance/conformance \
		'@(transfers.@(*_waiting_peer|eight*|floods*|take*)|disconnect.@(a_c|graceful_d)*)' &&
	has_lost_packets && has_lost_packets on_peer
