#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# dattest's verdicts and reports, and what its server takes from a client.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

data_test=transfers.take_effect_in_order
declined_test=ud.reaches_another_process

try 0 dattest -v -t "@($data_test|$declined_test|library.tells*|library.is_the_one*)" "$adapter"
shows "$adapter, device " "passed $data_test" '\[  2/3\] transfers +1 passed' \
	"skipped $declined_test"$'\n''    the adapter does not advertise UD' \
	'dattest: PASSED: 2 passed, 1 skipped'

try 0 dattest --json --tests "@($data_test|$declined_test)" --adapter "$adapter"
records json "len(rows) == 1 and rows[0]['status'] == 'passed' and rows[0]['failures'] == []"
records json "rows[0]['skips'][0]['test'] == '$declined_test' and rows[0]['passed'] == 1"
records json "rows[0]['hosts'][0]['system']['kernel'] == '$(uname -r)'"
records json "{'name', 'firmware'} < set(rows[0]['hosts'][0]['device'])"
records json "{'libdat2.so.2', 'libdaploshm.so.2'} < set(rows[0]['hosts'][0]['libraries'])"

try 1 dattest -t "$declined_test" "$adapter"
shows 'Error: nothing was tested' 'FAILED: 0 passed, 1 skipped'
try 1 dattest --json no-such-adapter
records json "'cannot open no-such-adapter' in rows[0]['error']"

for wrong_words in '-t no.such_test' '-s -h node' '-s -t ia.*' 'one two' --no-such-flag; do
	read -r -a words <<<"$wrong_words"
	try 244 dattest "${words[@]}"
done

try 0 dattest --list
shows "$data_test"
lacks 'timeouts\.'
try 0 dattest --help
manual=$(<"$top_srcdir/man/dattest.1")
while read -r option; do
	[[ ${manual//\\-/-} == *"$option"* ]] || wrong "the manual lacks $option"
done < <(grep -oE -- '--[a-z]+' <<<"$output")

# This test keeps its peer stopped for many seconds.
slow_test=timeouts.a_graceful_disconnect_waits_for_a_stopped_peer
try 1 dattest --timeout 1 -t "$slow_test" "$adapter"
shows "FAILED $slow_test" 'the test hangs'

# A provider that corrupts a byte.
{
	cat "${DAT_OVERRIDE:?}"
	entry faulty "$adapter write 4321 0" "\"${top_builddir:?}/test/tools/.libs/libfaulty.so\""
} >"$scratch/dat.conf"
spoilt_tests='@(transfers.eight_mebibytes|cno.carries_a_ping_pong)'
DAT_OVERRIDE=$scratch/dat.conf try 1 dattest --json -t "$spoilt_tests" faulty
shows 'FAILED transfers.eight_mebibytes' 'byte 4321 of [0-9]+ is ' 'FAILED: 1 passed, 1 failed'
shows 'transfers.c:[0-9]+: the last place that rank 1 passed'
records json "rows[0]['status'] == 'failed' and len(rows[0]['failures']) == 1"
records json "'byte 4321 of ' in rows[0]['failures'][0]['details']['both']"

# The same as a client and a server, which both report what either has seen.
DAT_OVERRIDE=$scratch/dat.conf adapter=faulty serve dattest -s
DAT_OVERRIDE=$scratch/dat.conf try 1 dattest -h 127.0.0.1 --port "$port" -t "$spoilt_tests"
shows '(client|server): .*byte 4321 of ' 'FAILED: 1 passed, 1 failed'
ends 1
shows '(client|server): .*byte 4321 of ' 'FAILED: 1 passed, 1 failed'

# SIGTERM gives a report of what has run, and the other end says why it stops.
serve dattest -s --json
dattest -h 127.0.0.1 --port "$port" -t "$slow_test" >"$scratch/client" 2>&1 &
client=$!
has_worker() {
	grep -qsE "^PPid:\s$background$" /proc/[0-9]*/status
}
await has_printed 'client .*, device '
await has_worker
begin "a client gets SIGTERM"
kill -TERM "$client"
wait "$client"
holds test $? -eq 143
output=$(<"$scratch/client")
shows "Error: interrupted, in $slow_test" 'FAILED: 0 passed, 1 not run'
ends 1
shows "Error: the client has gone, in $slow_test" '"not_run": 1'

# refused MISDEED PATTERN
refused() {
	serve dattest -s
	try 0 python3 "$top_srcdir/test/dattest/rogue.py" "$port" "$1"
	ends 1
	shows "Error: $2"
	lacks $'\e|\ndattest: PASSED'
}

refused greeting "the client is '\?\[2J\?dattest: PASSED"
refused name "the client asks for '\*', which is not a test here"
refused nothing 'nothing was tested'
refused cut 'the client has gone'
for misdeed in kind facts unplanned rank own-rank status; do
	refused $misdeed 'the client sent something that this tool does not understand'
done
refused text 'some tests failed'
shows 'client: \?\[2J'$'\n''    client: dattest: PASSED'
# That client claims an RDMA device, and no unlimited locked memory.
shows "raise 'ulimit -l' on \?\[2J"
