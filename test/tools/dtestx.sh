#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Each flag of dtestx.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

lines=('RDMA_WRITE_WITH_IMMEDIATE_DATA test - PASSED' 'CMP_SWAP test - PASSED'
	'FETCH_ADD test - PASSED' 'IB extension test - immed/atomic test PASSED')

serve dtestx -s
client 0 dtestx -c -h localhost -p
shows "${lines[@]}"
has_attribute DAT_COUNTERS || shows 'keeps no counters'
ends 0
shows "${lines[@]}"

try 0 dtestx -q -P "$adapter"
shows 'Open_Query: Provider Specific Attribute\[[0-9]+\] DAT_IB_RDMA_READ=TRUE'

if can_test_datagrams dtestx -u; then
	# As before, -h makes no client of a datagram test.
	serve dtestx -u -h localhost
	client 0 dtestx -u -c -h localhost
	shows 'Received 8 messages of 256 bytes' 'IB extension test - UD test PASSED'
	ends 0
	loop 0 dtestx -U 7 -m -b 1000
	shows 'Received 14 messages of 1000 bytes'
fi

thorough

loop 0 dtestx -b 100K -v
shows "${lines[@]}" "Opened $adapter"
loop 0 dtestx --json
records json '[row.get("bytes") for row in rows] == [256, 8, 8, None]'
serve dtestx
client 0 dtestx -h localhost -b 1
ends 0
try 0 dtestx -q --json
records json 'any(row["test"] == "DAT_IB_RDMA_READ" and row["status"] == "TRUE" for row in rows)'
try 244 dtestx -c
shows '-c needs -h'
try 244 dtestx -U 1001
shows 'from 1 to 1000'
