#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Each flag of dtestcm.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

serve dtestcm -s -p "$qualifier" -v
client 0 dtestcm -h localhost -c 12 -b 5 -m
shows 'ALL 12 CONNECTED on Client!' 'DAPL Connection Test Complete\.' "TOTAL: +$number sec" \
	"Connections: +$number usec, CPS +$number Total $number secs, poll_cnt=[0-9]+, Num=12"
ends 0
shows 'ALL 12 CONNECTED on Server!' "Service point 0 has qualifier $qualifier"
shows_lines 5 'Service point'

if can_test_datagrams dtestcm -u -c 6; then
	loop 0 dtestcm -u -c 6 -b 4
	shows 'ALL 6 CONNECTED'
fi

thorough

loop 0 dtestcm -v
shows 'ALL 1000 CONNECTED'
shows_lines 1 'Service point'
loop 0 dtestcm -c 3 -w -d 1
shows 'Total [1-9][0-9.]* secs, poll_cnt=0, Num=3'
loop 0 dtestcm -c 20 --mode cno --csv
records csv 'rows[0]["test"] == "connections" and rows[0]["count"] == "20"'
loop 1 prlimit --nofile=1024 dtestcm -c 2000
shows '2000 connections may need a file descriptor, and ulimit -n allows 1024'
for flag in -q -l; do
	try 244 dtestcm "$flag"
	shows 'Usage: dtestcm'
done
