#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# datinfo --pid, on a job that hangs for want of a receive, on $DAT_TEST_ADAPTER.
# shellcheck disable=SC2317 # check and eventually call the functions
set -uo pipefail
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"
adapter=${DAT_TEST_ADAPTER:-ofa-v2-shm} job=${top_builddir:?}/test/status/job

end_jobs() {
	local status=$?

	jobs -p | xargs -r kill -KILL 2>/dev/null
	return "$status"
}
trap 'end_jobs; finish' EXIT

# has PID PATTERN
has() {
	output=$(datinfo --pid "$1" 2>&1)
	[[ $output =~ $2 ]]
}

# json_holds EXPRESSION ARGUMENT...: of "r", each report, with "ia" and "ep" as its first of each.
json_holds() {
	datinfo --json "${@:2}" | python3 -c '
import json, sys
reports = [json.loads(line) for line in sys.stdin]
print(reports)
r = reports[0]
ia = r.get("adapters", [{}])[0]
ep = ia.get("endpoints", [{}])[0]
sys.exit(not eval("(" + sys.argv[1] + ")"))' "$1"
}

start_server() {
	"$job" "$adapter" server >"$scratch/server" &
	server=$!
	holds eventually has "$server" 'Listening on qualifier'
}

begin "a listener shows its adapter, its memory and its waiting thread"
start_server
holds eventually has "$server" 'connection events: 0 queued, and a thread is waiting'
shows "Process $server \(job\)" "$adapter" '512 bytes registered in 1 LMR' ' unconnected '

begin "the sender says what it waits for"
"$job" "$adapter" client &
client=$!
holds eventually has "$client" 'waits for the peer to take a send, which needs a receive there'
shows 'completions: 0 queued, and a thread is waiting' ' connected .* 1 +0 +0 +0 +1 +0 +0 '

# A device's completion is seen only when the program polls.
if [[ $adapter == ofa-v2-@(shm|tcp) ]]; then
	begin "the receiver says that it has no receive"
	holds eventually has "$server" 'has no receive posted'
	shows 'completions: 1 queued'
fi

begin "a stopped process is shown"
kill -STOP "$client"
holds eventually has "$client" "Process $client \(job\), stopped"
shows 'waits for the peer to take a send'
check "JSON has the same facts" json_holds "r['pid'] == $client and r['stopped'] and
	ia['name'] == '$adapter' and ia['registered_bytes'] == 512 and ep['state'] == 'connected' and
	(ep['sends'], ep['writes'], ep['receives'], ep['operations'], ep['bytes']) == (1, 0, 1, 2, 6) and
	ep['idle_seconds'] >= 2 and ep['peer'] and ep['operations_per_second'] == 0 and
	ep['peer_pid'] == ($server if '$adapter' == 'ofa-v2-shm' else 0) and
	[e['handle'] for e in ia['evds'] if e['has_waiter']] == [ep['request_evd']]" --pid "$client"

read -r _ child <"$scratch/server"
expect_run "a forked child has none of its parent's adapters" 1 '*has no adapter*' \
	datinfo --pid "$child"
check "with no PID it lists the processes" json_holds \
	"{$server, $client} <= {p['pid'] for p in r['processes']} - {$child}" --pid
expect_run "the list as text" 0 "*Process $server (job): 1 endpoint on $adapter*" datinfo --pid

write_to_status() {
	local file

	file=$(find "/proc/$server/fd" -lname '*dapl-status*')
	[[ $file ]]
	refuses 'not permitted' dd if=/dev/zero of="$file" count=1 conv=notrunc
}
check "another process cannot change the objects" write_to_status

another_user_is_refused() {
	setpriv --reuid=65534 true || return 77
	refuses "another user's" setpriv --reuid=65534 --inh-caps=+dac_read_search \
		--ambient-caps=+dac_read_search datinfo --pid "$server"
}
check "another user cannot look" another_user_is_refused

kill -KILL "$client" "$server"
wait 2>/dev/null
expect_run "a process that has gone" 1 "*process $client: No such process" datinfo --pid "$client"

begin "a busy endpoint has a rate, and has not stalled"
start_server
"$job" "$adapter" flood &
client=$!
holds eventually has "$client" ' connected .* 1 +[1-9][0-9]* +0 +[01]$'

watch_until_the_end() {
	datinfo --json --watch --pid "$client" | {
		read -r line && read -r line && read -r line && kill "$client"
		cat >/dev/null
		[[ $line == '{"pid":'*'}' ]]
	}
}
check "a watch gives a line of JSON for each report, and ends with the process" watch_until_the_end
wait "$client" 2>/dev/null

expect_run "a PID that is no number" 2 '*not a process ID*' datinfo --pid 12x
expect_run "a watch with no PID" 2 '*--watch needs*' datinfo --watch --pid
