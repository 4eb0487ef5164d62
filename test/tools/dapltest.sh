#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Each mode and flag of dapltest.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

ending='DT_cs_Client: ========== End of Work -- Client Exiting'

serve dapltest -T S -n "$qualifier"
client 0 dapltest -T T -s localhost -i 25 -t 2 -w 2 -V -r \
	client RW 4000 2 server RR 300 client SR 1000 3 -f server SR 200 -f
shows '----- Stats ---- : 2 threads, 2 EPs' "Total WQE +: +$number WQE/Sec" \
	"Total Time +: +$number sec" "Total Send +: +0\.30 MB - +$number MB/Sec" \
	'Total Recv +: +0\.02 MB' 'Total RDMA Read +: +0\.03 MB' 'Total RDMA Write : +0\.80 MB' \
	'Test completed successfully' "$ending"
client 0 dapltest -T P -s localhost -m p -i 50 -p 8 RW 1024 2
shows 'Mode +: polling' "Operation Throughput : $number ops/sec" "Bandwidth +: $number MB/sec" \
	"raw: RW, 50, 1024, 2, 8(, [0-9]+\.[0-9]{2}){6}" "$ending"
client 0 dapltest -T Q -s localhost
shows "$ending"
ends 0
shows_lines 3 "^Dapltest: Service Point Ready - $adapter$"
shows 'Transaction Test Finished' 'Exiting'

try 0 dapltest -T L -D "$adapter" -m 6 -w 2
shows 'LimitTest: IAs opened: 6' 'posted per EP: 6' 'total posted: 12' 'LMR of 0x20000 bytes OK'
shows_lines 7 '^LimitTest: (PZ|CNO|EVD|EP|RSP|PSP|LMR)s created: 6$'

if [[ -n ${DAT_TEST_OLD:-} ]]; then
	# It gives the wrong status for an empty region, and it has no RMRs.
	try 1 dapltest -T F -D "$adapter"
	shows_lines 33 '^Result: PASS'
	shows '2 of the cases failed'
else
	try 0 dapltest -T F -D "$adapter"
	shows_lines 35 '^Result: (PASS|UNSUPP)'
	output=${output/$'dat_rmr_query\nResult: UNSUPP'/}
	lacks UNSUPP
fi

thorough

loop 0 dapltest
shows 'Total RDMA Read +: +8\.19 MB' 'Total Send +: +4\.10 MB'
loop 0 dapltest -T T -P -i 100 -R BE -d server SR 8 client RR client SR 8
shows 'Transfer 1: client RR 4096 x 1' 'Test completed successfully'
loop 0 dapltest -T T -Q -i 100 -t 3 -w 4 --json client SR server SR 16 4
records json '[(row["test"], row.get("bytes"), row.get("count")) for row in rows[:3]] ==
	[("client SR", 4096, 1200), ("server SR", 64, 1200), ("transfers", 0, 2400)]'
loop 0 dapltest -T P -m b RR
shows 'Mode +: blocking' 'raw: RR, 1000, 4096, 1, 1000,'
for class in HT LL EC PM; do
	loop 1 dapltest -T T -R "$class" client SR server SR
	shows 'Error: dat_ep_connect: DAT_MODEL_NOT_SUPPORTED' "$ending"
done

try 0 dapltest -T L -D "$adapter" limit_pz limit_ep --csv
records csv '[(row["test"], row["count"]) for row in rows] ==
	[("PZs created", "1000"), ("EPs created", "1000")]'
for feature in hwconn:4 endpoint:3 pz:3 mem:5 connmgt:2 queryinfo:18; do
	try 0 dapltest -T F -D "$adapter" -f "${feature%:*}" -s localhost -i 5 -t 2 -v 9
	shows_lines "${feature#*:}" '^Result: '
done
try 0 dapltest -T F -D "$adapter" -f mem case0 case3 --json
records json '[row["test"] for row in rows] == ["mem case0", "mem case3", "verdict"]'

# A script as an editor on another system saves it.
printf '\357\273\277# A comment\r\n-T T\t-i 250 # another\r\n\r\nclient SR 4000 -f\r\nserver SR -f' \
	>"$scratch/script"
loop 0 dapltest -f "$scratch/script"
shows 'Total Send +: +1\.00 MB'
printf '# A comment\r-T T -i 250 # another\rclient SR 8000\rserver SR\r' >"$scratch/script"
client 0 dapltest "-f$scratch/script" --loopback
shows 'Total Send +: +2\.00 MB'
echo '-T F' >"$scratch/script"
try 0 dapltest -f "$scratch/script" -f pz -D "$adapter"
shows_lines 3 'Result: PASS'
try 0 dapltest "-f$scratch/script" -fpz -D "$adapter"
shows_lines 3 'Result: PASS'

# Only -T S makes a script a server's.
while IFS='|' read -r text complaint; do
	printf '%b' "$text" >"$scratch/script"
	client 1 dapltest -f "$scratch/script"
	shows "$complaint"
done <<'END'
|has no arguments in it
# -T T\r\n \t\r\n|has no arguments in it
\xef\xbb\xbf# -T T\r|has no arguments in it
-d # -T T|has no -T
\xff\xfe-\0T\0 \0F\0|in ASCII or UTF-8
END
loop 1 dapltest -f /dev/null
shows 'has no arguments in it'
printf '\357\273\277# The server\r-T S\r-n %s\r' "$qualifier" >"$scratch/script"
serve dapltest "-f$scratch/script"
client 0 dapltest -T Q -s localhost
ends 0
try 1 dapltest -f "$scratch/absent"
shows 'cannot read .*absent: No such file'
try 1 dapltest -f /dev/zero
shows 'not a text of at most 65536 bytes'

# With no -T it is a server. A failed test leaves it serving, and shows in its exit status.
serve dapltest -n "$qualifier"
client 1 dapltest -T T -s localhost -R HT client SR server SR
client 0 dapltest -T P -s localhost -i 5 RW
try 1 dapltest -T S -n "$qualifier" -D "$adapter" --port $((port + 1))
shows "cannot listen on qualifier $qualifier: DAT_CONN_QUAL_IN_USE"
client 0 dapltest -T Q -s localhost
ends 1
shows 'on the client: dat_ep_connect' "1 of the clients' tests failed"

while IFS='|' read -r arguments complaint; do
	read -r -a words <<<"$arguments"
	try 1 dapltest "${words[@]}"
	shows "$complaint"
done <<'END'
-T X|expected one of S T P Q L F, found 'X'
-T Q|needs -s HOST
-T Q --loopback|would test nothing
-f|needs the name of a script
-T T -s localhost client SR|an SR from each end
-T T -s localhost client SR -f server SR|in pairs
-T T -s localhost -V client RW -f|is for SR
-T T -s localhost SR|expected client or server
-T T -s localhost -V client|expected SR, RW or RR
-T T -s localhost -V client RW 1G 2|segments: expected a number from 1 to 1,
-T P -s localhost SR|needs a transfer
-T P -s localhost RW 1 1 1|unexpected '1'
-T L limit_all|expected one of limit_ia
-T F -f pz case3|pz has case0 to case2
-T S -R XX|expected one of BE
END
