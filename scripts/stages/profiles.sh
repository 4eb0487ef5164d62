# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages that imitate real adapters. See docs/developer/profiles.md.
# shellcheck disable=SC2034,SC2154 # the variables are shared with scripts/test and common.sh

define_stage infiniband extra "conformance as mlx5 on InfiniBand, and ucm against Debian's"
define_stage profiles extra "conformance and Debian's programs under every device profile"
define_stage coverage-verbs extra "the line coverage of providers/verbs, in the guest"

with_profile=$top/test/profiles/with

# Each family has one provider, which it has the features for.
declare -A profile_providers=([mlx5-ib]=scm [mlx5-ib-vf]=scm [mlx5-roce]=cma [mlx4-ib]=cma
	[irdma]=ucm [irdma-x722]=cma [cxgb4]=cma [bnxt_re]=ucm [bnxt_re-51]=scm [qedr]=scm
	[erdma]=cma [mana]=scm [hfi1]=ucm [qib]=scm)

# profile_tests PROFILE PROVIDER [PATTERN]: adds the conformance suite to ${commands[@]}.
# The layer cannot hide that Soft-RoCE ignores a window's bounds, and that it repeats a bind or a
# fence when it retransmits. The tests that show it run with the provider's own cure for those.
profile_tests() {
	local suite="DAT_TEST_ADAPTER=ofa-v2-$2 ${as_user@Q} ${with_profile@Q} $1"
	local beneath='model.*|fence.*_sends_*|rmr.@(opens_nothing_beside_*|a_bind_takes_its_turn_*)'

	suite+=' test/conformance/conformance'
	commands+=("$suite '!($beneath|!(${3:-*}))'")
	[[ -n ${3:-} ]] ||
		commands+=("DAPL_ORDERED_WRITES=on DAPL_MEMORY_WINDOWS=off $suite '@($beneath)'")
}

stage_infiniband() {
	local commands=()

	use_build release
	use_debian
	profile_tests mlx5-ib ucm
	in_guest conformance "${with_profile@Q} "mlx5-ib{,-vf}" test/profiles/subnet" "${commands[@]}"
	in_guest programs "${top@Q}/test/interop/suites.sh infiniband ${debian_dapl@Q}"
}

stage_profiles() {
	local profile provider commands

	use_build release
	use_debian
	for profile in $("$with_profile" --list); do
		provider=${profile_providers[$profile]} commands=()
		profile_tests "$profile" "$provider"
		in_guest "$profile" "${commands[@]}" \
			"${top@Q}/test/interop/suites.sh profile ${debian_dapl@Q} $profile $provider"
	done
}

make_verbs_coverage_build() {
	local goals=(lib{dat2,daplofa,daploscm,daploucm,daploshm}.la datinfo test/{env,dat.conf}
		test/conformance/conformance test/profiles/libprofile.la
		test/verbs/{open-adapter,peers,drivers})

	configure_and_make "$work/coverage-verbs" --with-{verbs,cmocka} --disable-lto \
		--enable-assertions 'CFLAGS=-O0 -g --coverage -fprofile-update=atomic' LDFLAGS=--coverage
}

# The counters are written in the guest's memory, by several users, and come back in an archive.
stage_coverage_verbs() {
	local step_seconds=1800 commands=() script
	local own="DAT_OVERRIDE=${top@Q}/test/verbs/guest.conf DAT_TEST_ADAPTER=scm test/verbs"

	prepare build-coverage-verbs make_verbs_coverage_build
	enter_build "$work/coverage-verbs"
	profile_tests mlx5-ib ucm
	profile_tests mlx5-roce cma '@(connect|disconnect|service_points).*'
	profile_tests cxgb4 cma '@(connect|disconnect|service_points|evd|srq|library|allocation).*'
	commands+=("DAT_TEST_ADAPTER=ofa-v2-scm ${as_user@Q} test/conformance/conformance \
		'@(connect|fence|model|polled|protection|rmr|ud|counters).*'"
		"bash ${top@Q}/test/verbs/opening.sh"
		"$own/peers '!(loss.*)'" "$own/drivers 'rules.*'"
		"${top@Q}/test/vm/link lose 10 && $own/peers 'loss.*'")
	printf -v script '(%s) || status=$?\n' "${commands[@]}"

	find . -name '*.gcda' -delete
	mkdir -p counters && cd counters || return
	VM_TIMEOUT=$step_seconds step run "$top/test/vm/run" "cd ..; umask 0; status=0
		touch -ah .libs/*.so* test/profiles/.libs/*.so
		find . -name '*.gcno' -printf '%h\\n' | sort -u | xargs chmod 777
		$script
		find providers/verbs -name '*.gcda' | tar -cf counters/verbs.tar -T - && exit \$status"
	cd .. && tar -xf counters/verbs.tar
	step report gcovr --root "$top" --filter "$top/providers/verbs/" \
		--gcov-executable "'$top/scripts/gcov'" --html-details index.html --txt - \
		--print-summary --fail-under-line 90.1 providers/verbs
}
