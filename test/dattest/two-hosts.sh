#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# two-hosts.sh [PATTERN]: dattest between the namespaces of "test/isolate --pair", on
# DAT_TEST_ADAPTER. The usual pattern has a test for each way in which ranks keep in step.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

usual=(atomics.from_two_processes_lose_no_update delivery.of_large_sends_to_a_paused_receiver
	disconnect.death_of_an_idle_peer mpi.four_ranks_exchange_messages process.'*main_thread*'
	rmr.an_invalidation_is_no_cancellation_point stopped.writer_may_be_disconnected
	transfers.eight_mebibytes)
pattern=${1:-$(IFS='|' && echo "@(${usual[*]})")}
count=$(dattest --list -t "$pattern" | wc -l)

received_bytes() {
	awk '$1 == "wire:" { print $2 }' /proc/net/dev
}

# Neither end is told of the other's namespace, and the client takes the server's adapter.
serve nsenter --net="$DAT_TEST_PEER_NETNS" env -u DAT_TEST_PEER_NETNS dattest -s
try 0 env -u DAT_TEST_PEER_NETNS dattest -h 192.0.2.2 --port "$port" -t "$pattern" --json
records json "rows[0]['status'] == 'passed' and rows[0]['passed'] + rows[0]['skipped'] == $count"
records json "[host['device']['adapter'] for host in rows[0]['hosts']] == ['$adapter'] * 2"
(($#)) || records json "rows[0]['skipped'] == 0"
holds test "$(received_bytes)" -gt $((8 << 20))
ends 0
shows 'dattest: PASSED'
