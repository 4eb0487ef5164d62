#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# suites.sh short|full PROVIDER...: load, faults and bad peers, for a network namespace or the guest.
# STRESS_SUITES, STRESS_COUNT and STRESS_SEED narrow or vary the run.
# See docs/developer/testing.md.
# shellcheck disable=SC2317 # check calls run_suite
set -uo pipefail
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"
form=${1:?} top=$top_srcdir
shift

# Each suite's count in the short and the full form; a "-" leaves it out. For first-open and calls
# it is the distance from one failing call to the next.
table=(
	#            shm         ring       tcp        cma, scm, ucm
	'kill         300 10000  100 2000   10  300    8  200'
	'threads       10   300    -    -    -   10    -    5'
	'first-open     1     1    -    -    -   50    -    1'
	'calls          1     1    -    -    -    1    -    1'
	'limits         1     1    -    -    -    1    -    1'
	'cycles       500 10000    -    -    5 10000   - 10000'
	'process       20  1000    -    -    -   20    -   20'
	'orphan         1     1    -    -    1    1    -    1'
	'garbage      200 10000    - 2000    -    -    -    -'
	'stranger       1     1    -    -    -    -    -    -'
	'nobody         1     1    -    -    -    -    -    -'
	'revoke       100  5000   50 1000   16  200    4   48'
	'link           -     -    -    -    -    -    -    1'
	'connections 1000 10000    -    -  100 10000   - 10000'
	'processes    256   256    -    -    -   64    -   64'
	'largest        -     1    -    1    -    1    -    1'
	'memory       128   128    -    -  128  128    -    -'
	'srq_credit     -     1    -    -    -    -    -    -'
	'soak           1  1200    1 1200    1 1200    - 1200'
)
declare -A columns=([shm]=1 [ring]=3 [tcp]=5 [cma]=7 [scm]=7 [ucm]=7)
# Bytes, with libfabric 1.17; see test/stress/tcp.supp.
declare -A leaked_by_open=([tcp]=800)
all_suites=("${table[@]%% *}")
only=${STRESS_SUITES:-}

# count_for PROVIDER SUITE: prints the count, or fails if the suite is not to run.
count_for() {
	local row fields column=${columns[$1]}

	[[ $form == short ]] || column=$((column + 1))
	[[ -z $only || ,$only, == *,$2,* ]] || return
	for row in "${table[@]}"; do
		read -ra fields <<<"$row"
		[[ ${fields[0]} == "$2" && ${fields[column]} != - ]] || continue
		echo "${STRESS_COUNT:-${fields[column]}}"
		return 0
	done
	return 1
}

bounded() {
	timeout --foreground --kill-after=10 "$time_limit" "${as_user[@]}" "$@"
}

tests() {
	bounded "$top_builddir/test/stress/stress" "$1"
}

# The program replaces malloc, on top of LeakSanitizer's. The limit stops a library that runs away.
faults() (
	ulimit -d $((4 << 20))
	[[ $provider != tcp ]] ||
		export LSAN_OPTIONS=fast_unwind_on_malloc=0:print_suppressions=0:suppressions=$top/test/stress/tcp.supp
	bounded env LD_PRELOAD="$STRESS_LSAN" "$top_builddir/test/stress/faults" "$1"
)

# run_suite SUITE: status 77 skips one that needs what is not there.
run_suite() {
	local as_user=("$top/test/as-user") time_limit=1800

	export DAT_TEST_ADAPTER=ofa-v2-${provider/ring/shm} DAT_TEST_SEED=${STRESS_SEED:-1}
	export DAPL_DBG_TYPE=${DAPL_DBG_TYPE:-none} DAT_DBG_TYPE=${DAT_DBG_TYPE:-0}
	# shellcheck source=../env.in
	[[ $1 != threads ]] || . "${STRESS_THREADS_BUILD:?}/test/env"
	[[ $provider != ring ]] || export DAPL_SHM_CMA=off
	[[ $provider != tcp ]] || DAT_OVERRIDE=$top/test/stress/tcp.conf
	[[ $form == full || $1 == processes ]] || time_limit=200
	[[ $form/$provider/$1 != short/ucm/kill ]] || time_limit=400
	[[ $1 != soak ]] || time_limit=$((DAT_STRESS_COUNT + 200))
	# These become other users, or take a link down, so they stay root.
	[[ $1 != @(stranger|nobody|link) ]] || as_user=()
	# A connection may take a descriptor, so a user who makes thousands has to raise the limit.
	[[ $1 != connections ]] || ((DAT_STRESS_COUNT <= 1000)) ||
		{ TEST_DESCRIPTORS=$(ulimit -Hn) && export TEST_DESCRIPTORS; }
	case $1 in
	kill | revoke | soak) tests "$1.*" ;;
	process) tests 'process.@(forks|signals)_*' ;;
	orphan) tests 'process.child_*' ;;
	threads)
		TSAN_OPTIONS=halt_on_error=1 bounded setarch --addr-no-randomize \
			"$top_builddir/test/stress/stress" 'threads.*'
		;;
	first-open | calls) faults "$1" ;;
	limits) faults descriptors && faults locked-memory ;;
	cycles)
		bounded "$top_builddir/test/stress/cycles" "$DAT_TEST_ADAPTER" "$DAT_STRESS_COUNT" \
			"${leaked_by_open[$provider]:-0}"
		;;
	garbage) tests 'garbage.in_*' ;;
	stranger | nobody) setpriv --reuid=65534 true || return 77 ;;&
	stranger) tests 'garbage.from_another_user_*' ;;
	nobody) tests 'users.*' ;;
	link) DAT_OVERRIDE=$top/test/verbs/guest.conf DAT_TEST_ADAPTER=$provider tests 'link.*' ;;
	connections | processes | largest | memory | srq_credit) tests "scale.$1*" ;;
	esac
}

# report PROVIDER SUITE: a case, and then the figures that the suite printed.
report() {
	local provider=$1 began=$SECONDS

	DAT_STRESS_COUNT=$(count_for "$@") || return 0
	export DAT_STRESS_COUNT
	check "$* $DAT_STRESS_COUNT" run_suite "$2"
	sed '/^\[/d; /^$/d; s/^/    /' <<<"$output"$'\n'"$((SECONDS - began)) s"
}

for suite in ${only//,/ }; do
	[[ " ${all_suites[*]} " == *" $suite "* ]] ||
		{ echo "STRESS_SUITES: $suite is none of: ${all_suites[*]}" >&2 && exit 2; }
done
for provider; do
	for suite in "${all_suites[@]}"; do
		[[ $suite == soak ]] || report "$provider" "$suite"
	done
done
# The soak rests more than it works, so all the providers take it at once.
for provider; do
	report "$provider" soak &
done
wait
has_verdict PASS || skip "no suite ran on: $*"
