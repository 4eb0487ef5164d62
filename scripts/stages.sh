# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages of scripts/test, and the builds they share.
# shellcheck disable=SC2034,SC2154 # scripts/test reads the tables and sets the folders

test_packages=(libcmocka-dev clang clang-format clang-tidy libclang-rt-dev shellcheck gcovr git
	python3 bsdutils libfabric-dev nftables qemu-system-x86 busybox-static cpio kmod iproute2)

# They start in this order, so the long ones come first.
stage_table=(
	interop-guest "Debian's programs on cma, scm and ucm"
	lint "clang-format, clang-tidy and shellcheck"
	check "make check, built with warnings as errors"
	cma "conformance and tools on cma, in the guest"
	scm "the same on scm"
	ucm "the same on ucm"
	verbs "the verbs providers' own tests, in the guest"
	sanitize "conformance on shm under ASan and UBSan"
	sanitize-guest "the same on cma, scm and ucm"
	coverage "make coverage"
	install "scripts/quickstart, then the installed files"
	interop "Debian's programs on shm; headers, symbols and dat.conf against Debian's"
	tools-on-old "our tools on Debian's libraries, in the guest"
	fuzz "short seeded runs of the fuzzers"
)

# A prefix for a command that must see no network interface but loopback.
# shellcheck disable=SC2016 # the inner shell expands these
offline=(unshare --net --map-root-user sh -c '/bin/ip link set lo up && exec "$@"' -)

compile() {
	mkdir -p "$work/$1" && cd "$work/$1" &&
		{ [[ -f Makefile ]] || "$top/configure" --with-verbs --with-cmocka "${@:2}"; } &&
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

# make_check FOLDER COMMAND...: counts the cases of the "make check" that the command runs there.
make_check() {
	local log=$logs/$stage.log result status=0 failed=false

	mkdir -p "$1" && find "$1" -name '*.trs' -delete
	timeout --foreground "${TEST_TIMEOUT:-900}" "${@:2}" </dev/null >"$log" 2>&1 || status=$?
	while read -r result; do
		case $(sed -n 's/^:global-test-result: //p' "$result") in
		PASS) record "${result%.trs}.log" 0 ;;
		SKIP) record "${result%.trs}.log" 77 ;;
		*) record "${result%.trs}.log" 1 ;;
		esac || failed=true
	done < <(find "$1/test" -name '*.trs')
	$failed || ((status == 0)) || record "$log" "$status"
}

stage_lint() {
	LINT_JOBS=$jobs step all "$top/scripts/lint"
}

stage_check() {
	use_build release && make_check . make check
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
	use_build sanitized && make_check . make check
}

stage_sanitize_guest() {
	use_build sanitized || return
	for provider in cma scm ucm; do
		DAT_TEST_ADAPTER=ofa-v2-$provider in_guest "$provider" test/conformance/conformance
	done
}

stage_coverage() {
	use_build release || return
	step target make -j "$jobs" coverage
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
