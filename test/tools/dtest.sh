#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Each flag of dtest.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

row="( +$number){5} +[0-9]+$"
passed='[0-9]+: DAPL Test Complete. PASSED'

loop 0 dtest --sizes 8,8K --duration 10
shows "$adapter, polling, window 64" "$passed"
shows_lines 6 "^(send|write|read) +(8|8192)$row"
shows_lines 2 "^(fetch-add|compare-swap) +8$row"

serve dtest -s -t
client 0 dtest -h localhost -b 4K -B 50 -S 7 -c -t
lines=("RDMA write \(bi-direction\): Total= *$number usec, itime= *$number us, poll=[0-9]+, 100 x 4096, $number MB/sec"
	"RDMA read: +Total= *$number usec, +4 bursts"
	"Message PingPong: \(50 x 4096\) Total +$number us: latency $number us, BW $number MB/s"
	": open: +$number usec" ": CNO create: +([1-9]|0\.[1-9]|0\.0[1-9])" ": connect: +$number usec"
	": TOTAL: +$number usec" "$passed")
shows "${lines[@]}"
ends 0
shows "${lines[@]}"

loop 0 dtest -w -u -p -b 1000 -B 30
shows "uni-direction.* 30 x 1000," "$passed"
lacks 'RDMA read|PingPong'

loop 0 dtest -D -a -b 16 -B 20
for size in 1 2 3 4 5 7 8 9 15 16; do
	shows "RDMA write PingPong: \(20 x $size\) Total +$number us"
done
shows_lines 10 PingPong

[[ $adapter != ofa-v2-scm ]] || listens_on_loopback_only "$adapter"

thorough

try 0 dtest --loopback
shows_lines 20 "^[a-z-]+ +[0-9]+$row"

loop 0 dtest -b 64K
shows '2000 x 65536' '\(100 x 65536\)'
loop 0 dtest -B 2
shows '4 x 4194304' '\(2 x 4194304\)'
loop 0 dtest -D -B 2
shows 'RDMA write PingPong: \(2 x 4194304\)'
loop 0 dtest -W
shows 'RDMA write PingPong: \(1000 x 1\)'
loop 0 dtest -W -a -i 5 -b 15 -B 2 --csv
records csv '[int(row["bytes"]) for row in rows] == [4, 5, 6, 9, 10, 11, 14, 15]'
loop 0 dtest --classic -u -B 1
shows 'uni-direction' 'RDMA read' 'Message PingPong'
loop 0 dtest -W -B 1 -d 1 -t -v
shows 'connect: +[0-9]{7,}\.' "Opened $adapter" 'has qualifier [0-9]+'

for mode in poll:polling wait:waiting 'cno:waiting on a CNO'; do
	loop 0 dtest --sweep -D --mode "${mode%:*}" --sizes 1,4099 --iterations 40 --window 5
	shows ", ${mode#*:}, window 5\."
	shows_lines 8 "$row"
done

loop 0 dtest --ops write,fetch-add --sizes 2-9,0x20 --iterations 100 --json
records json '[(row["test"], row["bytes"]) for row in rows[:-1]] ==
	[("write " + kind, size) for size in (2, 4, 8, 32) for kind in ("latency", "bandwidth")] +
	[("fetch-add latency", 8), ("fetch-add bandwidth", 8)]'
records json 'all(0 < row["min_us"] <= row["median_us"] <= row["p99_us"] <= row["max_us"] and
	abs(row["mean_us"] * row["per_second"] / 1e6 - 1) < 1e-6 for row in rows[:-1:2])'
records json 'all(row["count"] == 100 and
	abs(row["mb_per_second"] * row["seconds"] * 1e6 / row["bytes"] - 100) < 1e-3 for row in rows[1::2])'
records json 'rows[-1]["status"] == "passed" and rows[-1]["error"] is None'

# With no -P, a client opens what its server did, and a client may start first.
start dtest -h 127.0.0.1 --port "$port" -W -B 1 -v
client 0 dtest
ends 0
shows "Opened $adapter"

try 0 dtest -U
shows '^Usage: dtest'
shows_lines 1 '-D.*validate data'
try 244 dtest --loopback --sweep -W
shows 'a sweep takes none of'
try 244 dtest --loopback -a -i 100 -b 64
shows '-i 100 leaves no size to measure up to -b 64'
lacks PASSED
loop 0 dtest -a -i 100 -b 99 -B 1
shows_lines 1 'PingPong: \(1 x 99\)'
try 244 dtest --sizes 8-4
shows "expected a number from 8 to 1073741824, found '4'"
try 244 dtest --ops send,sned
shows "expected one of send write read fetch-add compare-swap, found 'sned'"
for bad in 0 -1 12x '' 2G 99999999999999999999G; do
	try 244 dtest -b "$bad"
	shows "-b/--bytes: expected a number from 1 to 1073741824, found '$bad'"
done
