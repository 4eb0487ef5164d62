#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# A provider that spoils one byte must fail each validating mode, with the offset.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

real_adapter=$adapter adapter=faulty
registry=$(<"${DAT_OVERRIDE:?}")
export DAT_OVERRIDE=$scratch/dat.conf

# spoil KIND OFFSET NTH: of the NTH transfer of that kind in each process, or of all if it is 0.
spoil() {
	{
		echo "$registry"
		entry faulty "$real_adapter $*" "\"${top_builddir:?}/test/tools/.libs/libfaulty.so\""
	} >"$DAT_OVERRIDE"
}

# catches KIND OFFSET NTH COMMAND...
catches() {
	local offset=$2
	spoil "$1" "$2" "$3"
	shift 3
	loop 1 "$@"
	shows "Error: .*wrong data at offset $offset of [0-9]+ bytes"
	lacks 'Complete\. PASSED|Test Complete\.$|test PASSED|completed successfully'
}

catches send 77 5 dtest --ops send --sizes 100 --iterations 20 -D
catches read 4099 3 dapltest -T T -i 5 -V client RR 4096 2

thorough

# The wrapper itself does no harm.
spoil send 5000 0
loop 0 dtest --sizes 5000 --iterations 10

# Cases that are all unsupported have tested nothing.
spoil rmr 0 0
try 1 dapltest -T F -D faulty -f queryinfo case9
shows 'Result: UNSUPP' 'nothing was tested'
try 0 dapltest -T F -D faulty -f queryinfo case7 case9
shows 'Result: PASS' 'Result: UNSUPP'

for kind in send write read; do
	catches $kind 1234 0 dtest --ops $kind --sizes 4K
	catches $kind 4095 7 dtest --ops $kind --sizes 4K --iterations 20 -D
	catches $kind 0 0 dtest -b 4K -B 10
	# 2 to warm up and 1 for latency; then 1 to warm up and 1 for bandwidth.
	catches $kind 9 5 dtest --ops $kind --sizes 10 --iterations 1
	shows "$kind: "
done
catches atomic 3 0 dtest --ops fetch-add
catches atomic 7 4 dtest --ops compare-swap --iterations 20 -D
catches write 70000 3 dtest -D -b 100K -B 10
catches write 0 3 dtest -W
catches write 6 0 dtest -W -a -b 64 -B 5
catches write 99 0 dtest -w -u -b 100 -B 10
shows 'on the server: write: '

catches write 255 0 dtestx
catches atomic 0 4 dtestx
shows 'compare-swap: '
catches atomic 5 9 dtestx
shows 'fetch-add: '
catches request 47 0 dtestcm -c 5
catches reply 4 3 dtestcm -c 5
catches send 600 7 dtestsrq -c 3 -B 2 -b 700
catches send 4 2 dtestsrq -S 0

catches send 5000 20 dapltest -T T -i 50 -t 2 -w 2 -V server SR 3000 2
catches write 4095 9 dapltest -T T -i 50 -V client RW server RW
catches write 17 0 dapltest -T P -i 10 RW
catches read 17 0 dapltest -T P -i 10 RR

catches send 1 0 dtest --ops send --json
records json 'rows[-1]["status"] == "failed" and "offset 1 " in rows[-1]["error"]'
