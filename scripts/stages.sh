# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages of scripts/test, and the builds they share.
# shellcheck disable=SC2034,SC2154 # scripts/test reads the tables and sets the folders

test_packages=(libcmocka-dev clang clang-format clang-tidy libclang-rt-dev shellcheck gcovr git
	python3 bsdutils mandoc nftables spin iproute2 qemu-system-x86 busybox-static cpio kmod
	qemu-user {gcc,g++}-{i686,s390x}-linux-gnu libc6-dev-{i386,s390x}-cross)

# They start in this order, so the long ones come first.
stage_table=(
	interop-guest "Debian's programs on cma, scm and ucm"
	lint "clang-format, clang-tidy and shellcheck"
	check "make check, built with warnings as errors"
	cma "conformance and tools on cma, in the guest"
	scm "the same on scm"
	ucm "the same on ucm"
	verbs "the verbs providers' own tests, in the guest"
	ofi "the libfabric provider, between network namespaces"
	sanitize "make check under ASan and UBSan"
	sanitize-guest "conformance on cma, scm and ucm under ASan and UBSan"
	i686 "a 32-bit build, and faults that the library check must catch"
	s390x "a big-endian build, under qemu-user"
	examples "the examples, built against an installed tree that has been moved"
	stress "the short form of scripts/stress on shm and tcp, and the models"
	stress-guest "the same on cma, scm and ucm"
	coverage "make coverage"
	install "scripts/quickstart, then the installed files"
	interop "Debian's programs on shm; headers, symbols and dat.conf against Debian's"
	tools-on-old "our tools on Debian's libraries, in the guest"
	fuzz "short seeded runs of the fuzzers"
)

# A prefix for a command that gets a network namespace of its own, with loopback alone.
offline=(unshare --net)
((EUID == 0)) || offline+=(--map-root-user)
# shellcheck disable=SC2016 # the inner shell expands it
offline+=(sh -c '/bin/ip link set lo up && exec "$@"' sh)

compile() {
	mkdir -p "$work/$1" && cd "$work/$1" &&
		{ [[ -f Makefile ]] || "$top/configure" --with-{verbs,ofi,cmocka} "${@:2}"; } &&
		make -j "$jobs" && make -j "$jobs" test-programs
}

# Makes a build, if no other stage has, and enters it.
use_build() {
	local sanitizers=-fsanitize=address,undefined options=(--enable-werror)

	[[ $1 != sanitized ]] || options=(--disable-lto "LDFLAGS=$sanitizers"
		"CFLAGS=-O1 -g -fno-omit-frame-pointer -fno-sanitize-recover=all $sanitizers")
	# shellcheck source=../test/env.in
	prepare "build-$1" compile "$1" "${options[@]}" && cd "$work/$1" && . test/env
}

# in_guest NAME COMMAND
in_guest() {
	VM_TIMEOUT=600 step "$1" "$top/test/vm/run" --discard "$2"
}

# Runs "make check" in the current build, and counts the cases of each test.
make_check() {
	local log=$logs/$stage.log result status=0 failed=false

	find test -name '*.trs' -delete
	timeout --foreground "${TEST_TIMEOUT:-900}" "${offline[@]}" make check \
		</dev/null >"$log" 2>&1 || status=$?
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

stage_check() {
	use_build release && make_check
}

# on_provider NAME
on_provider() {
	use_build release || return
	export DAT_TEST_ADAPTER=ofa-v2-$1
	in_guest conformance test/conformance/conformance
	in_guest tools "'$top/test/tools/run' $DAT_TEST_ADAPTER"
}

stage_cma() {
	on_provider cma
}

stage_scm() {
	on_provider scm
}

stage_ucm() {
	on_provider ucm
}

stage_verbs() {
	use_build release && in_guest suite "'$top/test/verbs/run'"
}

stage_sanitize() {
	use_build sanitized && make_check
}

stage_sanitize_guest() {
	use_build sanitized || return
	for provider in cma scm ucm; do
		DAT_TEST_ADAPTER=ofa-v2-$provider in_guest "$provider" test/conformance/conformance
	done
}

stage_coverage() {
	use_build release || return
	step target "${offline[@]}" make -j "$jobs" coverage
}

stage_install() {
	rm -rf "$work/user/install"
	prepare guest "$top/test/vm/run" true &&
		step quickstart "${offline[@]}" "$top/scripts/quickstart" "$work/user" &&
		step files "${offline[@]}" "$top/test/install/run" "$work/user"
}

stage_fuzz() {
	step parser "$top/test/unit/fuzz"
}

stage_interop() {
	use_build release && prepare debian "$top/test/interop/fetch" || return
	step programs "$top/test/interop/run" host
	step abi "$top/test/unit/abi-check" "$top/build/debian"
	step stock "$top/test/unit/stock-check" "$top/build/debian"
}

stage_tools_on_old() {
	use_build release && prepare debian "$top/test/interop/fetch" &&
		in_guest suite "'$top/test/tools/run' --old '$top/build/debian' ofa-v2-cma ofa-v2-scm"
}

stage_interop_guest() {
	use_build release && step programs "$top/test/interop/run" guest
}

stage_ofi() {
	use_build release && step hosts "$top/test/ofi/run"
}

# The stress programs are built first, since both stages may start at once.
short_stress() {
	use_build release && prepare build-stress make -j "$jobs" stress-programs &&
		step short "$top/scripts/stress" -q -b . "$@"
}

stage_stress() {
	short_stress -t "$work/threads" models shm ring tcp
}

stage_stress_guest() {
	short_stress cma scm ucm
}

stage_i686() {
	step all "$top/scripts/test-arches" i686
}

stage_s390x() {
	step all "$top/scripts/test-arches" s390x
}

stage_examples() {
	step all "$top/scripts/test-packages" examples
}
