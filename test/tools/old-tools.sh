#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What the tools say on meeting those of dapl 2.1, which is unpacked in DAT_TEST_OLD.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

# The old programs have fixed ports, so this is for the guest or a network namespace.
old=${DAT_TEST_OLD:?}/usr/bin
host=192.0.2.1
differ='old one of dapl 2\.1.*cannot test each other'

# Starts an old program, whose own fate is of no interest.
start_old() {
	timeout --kill-after=1 30 "$old/$1" "${@:2}" </dev/null >"$scratch/old" 2>&1 &
	old_program=$!
}

stop_old() {
	kill "$old_program" 2>/dev/null
	wait "$old_program" 2>/dev/null
	true
}

# The old libdat2 would unmap the provider at the last close, under a thread that it has not joined.
try 0 env LD_DEBUG=files dapltest -T F -f hwconn case0 -D "$adapter"
shows 'calling init: [^ ]*libdapl'
lacks 'libdapl[^ ]* [^ ]* +destroying link map'

# A server for each port, as the old ones ran. The client's own port is the other.
serve_as near dapltest -T S -D near
serve_as far dapltest -T S -D far
try 0 dapltest -T T -s 198.51.100.2 -D near -i 5 client SR server SR
shows 'The server opened far'
try 0 dapltest -T Q -s 198.51.100.2 -D far
server_ends far
try 0 dapltest -T Q -s 198.51.100.1 -D near
server_ends near

# An old server cannot bind its port soon after another has used it, so it goes first.
start "$old/dtest" -P "$adapter" -b 64
await listens_on 15828
try 1 dtest -h "$host" -P "$adapter"
shows "the server is not dapl-ng's dtest.*$differ"
kill -KILL "$background"
wait "$background" 2>/dev/null

start stdbuf -oL "$old/dapltest" -T S -D "$adapter"
await has_printed 'Service Point Ready'
try 1 dapltest -T Q -s "$host" -D "$adapter"
shows 'the old server of dapl 2\.1 does not listen there'
kill -KILL "$background"
wait "$background" 2>/dev/null

for tool in dtest dtestx dtestcm dtestsrq; do
	start $tool -P "$adapter"
	await has_printed 'waiting for a client'
	start_old $tool -h "$host" -P "$adapter"
	ends 1
	shows "$differ"
	stop_old
done

start dapltest -D "$adapter"
await has_printed 'Service Point Ready'
start_old dapltest -T Q -s "$host" -D "$adapter"
await has_printed "$differ"
stop_old
try 0 dapltest -T Q -s "$host" -D "$adapter"
ends 0
shows "$differ"
