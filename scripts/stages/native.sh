# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages that test the shared builds, on this host and in the guest.
# shellcheck disable=SC2034,SC2154 # the variables are shared with scripts/test and common.sh

# Runs "make check" in the current build, and counts the cases of each test. The conformance suite
# is taken out of it, to run as an ordinary user.
make_check() {
	local log=$logs/$stage.log result tests status=0 failed=false

	conformance shm shm
	conformance ring ring
	is_chosen make-check || return 0
	# shellcheck disable=SC2016 # make expands it
	tests=$(listed_tests '$(filter-out %/conformance %/without-cma.sh,$(TESTS))')
	find test -name '*.trs' -delete
	isolated make check TESTS="$tests" </dev/null >"$log" 2>&1 || status=$?
	while read -r result; do
		case $(sed -n 's/^:global-test-result: //p' "$result") in
		PASS) record "${result%.trs}.log" 0 ;;
		SKIP) record "${result%.trs}.log" 77 ;;
		*) record "${result%.trs}.log" 1 ;;
		esac || failed=true
	done < <(find "$PWD/test" -name '*.trs')
	$failed || ((status == 0)) || record "$log" "$status"
}

stage_lint() {
	LINT_JOBS=$jobs step all "$top/scripts/lint"
}

stage_self() {
	step runner bash "$top/test/self/runner.sh"
	step wrappers bash "$top/test/self/wrappers.sh"
	step layers bash "$top/test/self/layers.sh"
}

stage_check() {
	use_build release
	make_check
	step dattest "$isolate" bash "$top/test/dattest/one-host.sh"
}

stage_sanitize() {
	use_build sanitized
	make_check
}

stage_timeouts() {
	local names name

	use_build release
	names=$(test/conformance/conformance --list 'timeouts.*') || return
	for name in $names; do
		conformance "shm ${name#*.}" shm "$name" &
		conformance "tcp ${name#*.}" tcp "$name" &
	done
	use_ofi_adapter ofa-v2-tcp
	names=$(test/ofi/suite --list 'timeouts.*') || return
	for name in $names; do
		step "ofi ${name#*.}" "$isolate" --pair test/ofi/suite "$name" &
	done
}

# These leave packet filters on the link, so they have a guest of their own.
stage_timeouts_guest() {
	local peers=test/verbs/peers

	use_build release
	in_guest peers "export DAT_OVERRIDE=${top@Q}/test/verbs/guest.conf DAT_TEST_ADAPTER=scm &&
		$peers --list 'timeouts.*' | DAT_TEST_TIME_LIMIT=180 xargs -P 0 -n 1 $peers"
}

stage_allocator() {
	use_build release
	for provider in shm tcp cma; do
		conformance "$provider" "$provider" '*' DAT_TEST_ALLOCATOR=reentrant DAPL_DBG_TYPE=all
	done
}

# tool_tests SCRIPT...: adds their short forms to ${commands[@]}, for the adapter $adapter.
tool_tests() {
	local script

	for script; do
		commands+=("DAT_TEST_QUICK=1 DAT_TEST_ADAPTER=$adapter bash ${top@Q}/test/tools/$script.sh")
	done
}

on_verbs_provider() {
	local adapter=ofa-v2-$stage commands=()

	use_build release
	conformance conformance "$stage"
	tool_tests dtest dtestx dtestcm dtestsrq dapltest corruption endings
	commands+=("DAT_TEST_ADAPTER=$adapter bash ${top@Q}/test/status/failures.sh")
	[[ $stage != cma ]] || commands+=("DAT_TEST_ADAPTER=$adapter bash ${top@Q}/test/status/status.sh")
	in_guest tools "${commands[@]}"
}

stage_cma() { on_verbs_provider; }
stage_scm() { on_verbs_provider; }
stage_ucm() { on_verbs_provider; }

stage_verbs() {
	local peers="DAT_OVERRIDE=${top@Q}/test/verbs/guest.conf DAT_TEST_ADAPTER=scm test/verbs/peers"
	local suite="DAT_TEST_ADAPTER=ofa-v2-scm ${as_user@Q} test/conformance/conformance"
	local link=${top@Q}/test/vm/link

	use_build release
	# The first three work the links and devices, as root.
	# By default Soft-RoCE binds a PZ's RMRs by registering again, so the other way is run here. The
	# two tests left out show why: it ignores a window's bounds, and binds again when it retransmits.
	# Without ordered writes, requests take the shorter path of hardware.
	in_guest suite "bash ${top@Q}/test/verbs/opening.sh" \
		"$peers '!(loss.*)'" \
		"${peers%peers}drivers 'rules.*'" \
		"trap \"$link lose 0\" EXIT; $link lose 10 && $peers 'loss.*' && lost=\$($link lost) &&
			echo \"the link lost \$lost datagrams\" && ((lost >= 300))" \
		"DAPL_MEMORY_WINDOWS=on $suite 'rmr.!(opens_nothing_beside_its_range|a_bind_takes_its_turn_*)'" \
		"DAPL_ORDERED_WRITES=off $suite '@(dto|immediate|atomics|protection).*'"
}

stage_sanitize_guest() {
	use_build sanitized
	for provider in cma scm ucm; do
		conformance "$provider" "$provider"
	done
}

stage_coverage() {
	use_build release
	step target "$isolate" make -j "$jobs" coverage
}

stage_install() {
	rm -rf "$work/user/install"
	prepare guest "$top/test/vm/run" true
	need quickstart "$isolate" env -u CONFIG_SHELL "$top/scripts/quickstart" "$work/user"
	step files "$isolate" "$top/test/install/files.sh" "$work/user"
}

stage_fuzz() {
	step parser "$top/test/unit/fuzz"
}

stage_interop() {
	use_build release
	use_debian
	step programs "$isolate" "$top/test/interop/suites.sh" host "$debian_dapl"
	step datinfo refuses "libdat2.so.2 is not dapl-ng's" \
		env LD_LIBRARY_PATH="$debian_dapl/usr/lib/x86_64-linux-gnu" datinfo
	step abi "$top/test/unit/abi-check" "$debian_dapl"
	step stock "$top/test/unit/stock-check" "$debian_dapl"
}

stage_interop_guest() {
	use_build release
	use_debian
	in_guest programs "${top@Q}/test/interop/suites.sh guest ${debian_dapl@Q}"
}

stage_tools_on_old() {
	local adapter commands=()

	use_build release
	use_debian
	for adapter in ofa-v2-cma ofa-v2-scm; do
		tool_tests dtest dtestx dtestcm dtestsrq dapltest
	done
	adapter=ofa-v2-cma tool_tests old-tools
	DAT_TEST_OLD=$debian_dapl in_guest suite "${commands[@]}"
}

# The tests mostly sleep, so three lists of steps run side by side. Those that do not go through
# "conformance" set firewall rules or take links down, as root.
stage_ofi() {
	use_build release
	use_debian
	{
		conformance tcp tcp
		use_ofi_adapter ofa-v2-tcp
		step loss "$isolate" --pair bash "$top/test/ofi/loss.sh"
	} &
	{
		conformance other "ofi:${OFI_TEST_FABRIC:-udp}"
		use_ofi_adapter ofa-v2-tcp
		step suite "$isolate" --pair test/ofi/suite
		step opening "$isolate" --pair bash "$top/test/ofi/opening.sh"
		# This fabric crashes on a long packet that is cut short.
		use_ofi_adapter ofa-v2-ofi-rxm 'tcp;ofi_rxm'
		step rxm "$isolate" --pair test/ofi/suite '*halfway*'
	} &
	use_ofi_adapter ofa-v2-tcp
	step failures "$isolate" --pair "$top/test/status/failures.sh"
	step status "$isolate" --pair "$top/test/status/status.sh"
	step dattest "$isolate" --pair --user bash "$top/test/dattest/two-hosts.sh"
	step debian "$isolate" --pair "$top/test/interop/suites.sh" tcp "$debian_dapl"
}

# stress short|full host|guest PROVIDER...: one step, for those of the providers that are chosen.
stress() {
	local provider suites=("$top/test/stress/suites.sh" "$1")

	for provider in "${@:3}"; do
		! is_chosen "$provider" || suites+=("$provider")
	done
	((${#suites[@]} > 2)) || return 0
	STRESS_LSAN=$(cc -print-file-name=liblsan.so)
	export STRESS_LSAN STRESS_THREADS_BUILD=$work/threads
	if [[ $2 == guest ]]; then
		only='*' in_guest guest "${suites[*]@Q}"
	else
		only='*' step host "$isolate" "${suites[@]}"
	fi
}

stage_stress() {
	use_build release
	step models "$top/test/stress/models/check"
	prepare build-threads make_shared_build threads libdaploshm.la
	stress short host shm ring tcp
}

stage_stress_guest() {
	use_build release
	in_guest scheduler "test/stress/stress 'scheduler.*'"
	stress short guest cma scm ucm
}

stage_stress_full() {
	local step_seconds=20000

	use_build release
	step models "$top/test/stress/models/check"
	prepare build-threads make_shared_build threads libdaploshm.la
	prepare build-threads-all make_shared_build threads libdaplo{ofi,fa,scm,ucm}.la
	stress full host shm ring tcp
	stress full guest cma scm ucm
}
