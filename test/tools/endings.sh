#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# However a run ends, it ends soon, says why and has a status to match.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

cpu_ticks() {
	local fields
	read -r -a fields <"/proc/$1/stat"
	ticks=$((fields[13] + fields[14]))
}

has_spent() {
	cpu_ticks "$1" && ((ticks >= $2))
}

# await_timed_loop PID: the set-up only sleeps, so a tool that has connected and then uses the CPU
# has reached its timed loop. CPU time, unlike a sleep, does not run out on a loaded machine.
await_timed_loop() {
	await has_printed 'has qualifier'
	cpu_ticks "$1"
	await has_spent "$1" $((ticks + ${loop_ticks:-15}))
}

start_loop() {
	start "$@" --loopback --verbose --adapter "$adapter"
	await_timed_loop "$background"
	read -r server _ <"/proc/$background/task/$background/children"
}

# interrupt SIGNAL client|both STATUS COMMAND...: begins a case of how the signal ends the command.
# A tool prints no row before its first operation completes, and nothing outside it shows when that
# is: it may spin for a peer that has no CPU. So a run that ends properly, but with no row yet, is
# repeated with twice the CPU time. The processes' /proc/PID/status are left in $status.
interrupt() {
	local loop_ticks targets

	for ((loop_ticks = 15; ; loop_ticks *= 2)); do
		start_loop "${@:4}"
		status=$(<"/proc/$background/status")$(<"/proc/$server/status")
		targets=("$background")
		[[ $2 == client ]] || targets=("$server" "$background")
		kill "-$1" "${targets[@]}"
		ends "$3"
		[[ -z $case_faults && $output != *'(partial)'* ]] && ((loop_ticks < 900)) || return 0
		case_name=''
	done
}

is_gone() {
	local fields
	! read -r -a fields 2>/dev/null <"/proc/$1/stat" || [[ ${fields[2]} == Z ]]
}

start_loop dtest -w -b 4K -B 100000000
kill -KILL "$server"
ends 1
shows 'Error: the server has gone' 'Test Complete\. FAILED'

thorough

interrupt INT both 130 dtest -w -b 4K -B 100000000
shows "RDMA write .* [1-9][0-9]* x 4096, $number MB/sec \(partial\)" 'interrupted'
holds eventually is_gone "$server"
[[ $status =~ VmHWM:[^0-9]*([0-9]+) ]]
holds test "${BASH_REMATCH[1]}" -lt 100000

[[ $(</proc/$$/status) =~ Cpus_allowed_list:[^0-9]*([0-9]+) ]]
cpu=${BASH_REMATCH[1]}
interrupt TERM client 143 dtest --ops send --sizes 16K --iterations 2000000 --cpu "$cpu,$cpu"
shows "send +16384( +$number){4} \(partial\)"
output=$status
shows_lines 2 "^Cpus_allowed_list:.$cpu$"

interrupt INT client 130 dapltest -T T -t 2 -P -i 100000000 client SR server SR
shows 'Stats .* \(partial\)' 'Total Send'

start_loop dtest -W -b 64K -B 1000000 --timeout 1
kill -STOP "$server"
ends 1
shows 'no progress for 1 s in write latency, 65536 bytes'
holds eventually is_gone "$server"

# The server sleeps through RDMA that outlasts its timeout, until the client is killed.
serve dtest --timeout 1 --verbose
begin 'a client that outlasts the timeout of its server'
dtest -h localhost -u -w -b 4K -B 100000000 --port "$port" --adapter "$adapter" &
writer=$!
await_timed_loop "$writer"
# Twice the timeout must pass in the loop; more does no harm.
sleep 2
kill -KILL "$writer"
wait "$writer" 2>/dev/null
holds test $? = 137
ends 1
shows 'the client has gone'

# On a terminal, a long run shows how far it is, and Ctrl-C is a key.
on_terminal() {
	exec script -qec "exec $*" /dev/null <&"$keys"
}
if [[ -e /dev/pts/ptmx ]]; then
	mkfifo "$scratch/keys"
	exec {keys}<>"$scratch/keys"
	start on_terminal dtest --loopback -P "$adapter" -w -b 4K -B 100000000
	# Above 0%, there is a row to print.
	await has_printed 'write bandwidth, 4096 bytes: [1-9][0-9]*%'
	printf '\3' >&"$keys"
	ends 130
	shows 'write bandwidth, 4096 bytes: [0-9]+%, [0-9]+ s' '\(partial\)'
else
	skip 'there are no pseudo-terminals'
fi

client 1 dtest -h 127.0.0.1 --timeout 1
shows "no dtest server at 127.0.0.1, TCP port $port: Connection refused"
serve dtestcm
client 1 dtestsrq -s
shows "cannot listen on TCP port $port: Address already in use"
client 1 dtest -h localhost
shows "the server is 'dapl-ng dtestcm, protocol 1', but this is 'dapl-ng dtest, protocol 1'"
ends 1

# speak PYTHON-BYTES: says them to the server, and reads until it hangs up.
speak() {
	python3 -c "
import socket
with socket.create_connection(('127.0.0.1', $port)) as peer:
    greeting = peer.recv(128, socket.MSG_WAITALL)
    peer.sendall($1)
    while peer.recv(4096):
        pass" 2>/dev/null
}
while IFS='|' read -r bytes complaint; do
	serve dtest
	speak "$bytes"
	ends 1
	shows "$complaint"
done <<'END'
b'0000:00000000:00000000:0100007f:ofa-v2-ib0'.ljust(128, b'\0')|the client is not dapl-ng's dtest
greeting + b'\x09' * 512|does not understand
greeting + b'\0\4\0\0\0\x63'.ljust(512, b'\0')|asks for wait mode 99, outside 1 to 3
greeting + b'\2\0\x1b[2J'.ljust(512, b'x')|on the client: \?\[2Jxxx
END

loop 1 dtest -W --cpu 1023
shows 'cannot run on CPU 1023'
try 1 bash -c "dtest --loopback -P $adapter -W -B 1 >/dev/full"
shows 'cannot write the results'
