# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# How each of Debian's programs is started, and what it prints when it has really passed.
# shellcheck disable=SC2154 # sides.sh sets the variables of each case

# Whether program $1 failed by a race that no provider on the other side can prevent.
# dtest and dtestx give out their address before they listen, and an old client does not try again
# (0x4003 is NON_PEER_REJECTED). dtestcm's server fails if the first disconnection (0x4005)
# overtakes the last establishment, which travels on another connection.
# And the servers of dtest and dapltest send first, which iWARP forbids: Soft-iWARP refuses the
# connection (0x4008 is UNREACHABLE) if that message comes with the reply.
lost_its_own_race() {
	if [[ $1 == dtest && -d /sys/module/siw ]] && grep -qs CONNECTED "$log.server" &&
		grep -qsE 'unexpected .*conn.* 0x400[38]' "$log.client"; then
		return 0
	fi
	case $1 in
	dtest | dtestx) [[ $client == */old ]] && grep -qsE 'unexpected .*conn.* 0x4003' "$log.client" ;;
	dtestcm) grep -qsE 'unexpected .* event : 0x4005' "$log.server" ;;
	dapltest)
		[[ -d /sys/module/siw ]] && grep -qs Sync_Msg "$log.server" &&
			grep -qs 'conn_event_wait DAT_CONNECTION_EVENT_UNREACHABLE' "$log.client"
		;;
	*) false ;;
	esac
}

case_dtest() {
	local result='Message PingPong.*RDMA write \(bi-direction\)'

	case " $* " in
	*' -'[WD]' '*) result='RDMA write PingPong' ;;
	*' -w '*) result='RDMA write \((bi|uni)-direction\)' ;;
	esac
	start_pair dtest "$@" && judge_pair "$result" 'DAPL Test Complete\. PASSED'
}

case_dtestx() {
	local results=('IMMEDIATE_DATA test - PASSED' 'CMP_SWAP test - PASSED'
		'FETCH_ADD test - PASSED' 'immed/atomic test PASSED')

	case " $* " in
	*' -q '*)
		start client dtestx -P "$adapter" "$@"
		judge client 'Open_Query: Provider Specific Attribute\[[0-9]+\] DAT_IB_RDMA_READ=TRUE'
		return
		;;
	*' -'[uU]' '*) results=('UD test PASSED') ;;
	esac
	client_flag=-c start_pair dtestx "$@" && judge_pair "${results[@]}"
}

# case_dtestcm -c CONNECTIONS ...
case_dtestcm() {
	start_pair dtestcm "$@" || return
	# After an error here it would wait for ever.
	await server has_printed server 'CONNECTED|Error' || return
	has_printed server CONNECTED || fail 'the server did not see every connection' || return
	judge_pair "ALL $2 CONNECTED" 'DAPL Connection Test Complete'
}

# case_dtestsrq -c CONNECTIONS ...
case_dtestsrq() {
	start server dtestsrq "$@" -P "$adapter" -s
	await server has_printed server 'server ready' || return
	start client dtestsrq "$@" -P "$adapter" -h "$server_address"
	judge_pair "ALL $2 CONNECTED" 'SRQ Test Complete'
}

# dapltest_session RESULT MODE ARGUMENT...: a server, one client, and a client that stops it.
dapltest_session() {
	local result=$1 mode=$2 common=(-D "$adapter" -n "${qualifier:-62000}")
	shift 2

	start server dapltest -T S "${common[@]}"
	await server has_printed server 'Service Point Ready' || return
	start client dapltest -T "$mode" "${common[@]}" -s "$server_address" "$@"
	judge client "$result" 'End of Work' || return
	await server has_printed server 'Service Point Ready.*Service Point Ready' || return
	start client dapltest -T Q "${common[@]}" -s "$server_address"
	judge client 'End of Work' && judge server 'DT_cs_Server .*Exiting'
}

dapltest_limits() {
	# It posts receives until one is refused.
	local results=() object tolerated='dat_ep_post_recv fails: DAT_INSUFFICIENT_RESOURCES'

	for object in PZs CNOs EVDs EPs RSPs PSPs LMRs; do
		results+=("$object created: $2"$'\n')
	done
	# It also doubles an LMR up to 1 GiB, which is too much for Linux 7's Soft-RoCE.
	if [[ -d /run/job && $(</proc/sys/kernel/osrelease) != 6.* ]]; then
		tolerated+='|dat_lmr_create failed DAT_INSUFFICIENT_RESOURCES|failed attempting 0x40000000 '
	fi
	start client dapltest -T L -D "$adapter" "$@"
	judge client "IAs opened: $2"$'\n' "${results[@]}" 'recv buffers posted per EP: [1-9]'
}

# It prints "Result: PASS" even after a failed assertion, which "judge" finds as a complaint.
dapltest_functional() {
	start client dapltest -T F -D "$adapter" -s "$server_address" "$@"
	may_open_nothing=yes tolerated='^\s*Description|passing an invalid handle' \
		judge client 'Result: PASS'
}

case_dapltest() {
	case $2 in
	T) dapltest_session 'Total WQE|Test completed successfully' "${@:2}" ;;
	P) dapltest_session 'raw: R[WR], ' "${@:2}" ;;
	L) dapltest_limits "${@:3}" ;;
	F) dapltest_functional "${@:3}" ;;
	esac
}

case_load-local() {
	start client "$top_builddir/test/interop/load-local" "$adapter"
	judge client "opened and closed $adapter"
}
