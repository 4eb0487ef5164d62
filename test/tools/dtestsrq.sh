#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Each flag of dtestsrq.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

serve dtestsrq -s -p "$qualifier" -v
client 0 dtestsrq -h localhost -c 4 -B 5 -t 6 -b 700 -l 0x1 -q 0x48
shows 'ALL 4 CONNECTED on client!' 'Received 120 messages of 700 bytes' 'DAPL RC SRQ Test Complete\.'
ends 0
shows 'ALL 4 CONNECTED on server!' 'Received 120 messages' "has qualifier $qualifier"

if can_test_datagrams dtestsrq -u; then
	loop 0 dtestsrq -u -c 3 -B 2
	shows 'DAPL UD SRQ Test Complete\.'
fi

thorough

loop 0 dtestsrq
shows 'ALL 1 CONNECTED' 'Received 3 messages of (256|512|1024|2048|4096) bytes'
loop 0 dtestsrq -S 0 -c 2 --mode poll
shows 'DAPL RC none SRQ Test Complete\.'
loop 0 dtestsrq -c 100 -B 10 -b 4 --mode cno --json
records json 'rows[0]["count"] == 3000 and rows[0]["bytes"] == 4'
loop 1 dtestsrq -c 100 -B 100 -b 1M
shows 'needs a buffer of 10485760000 bytes; the limit is' 'Test FAILED'
try 244 dtestsrq -l 1 -q 72
shows 'give -h HOST'
try 244 dtestsrq -c 101
shows 'from 1 to 100'
