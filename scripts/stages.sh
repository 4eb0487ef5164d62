# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages of scripts/test, and the builds they share.
# shellcheck disable=SC2034,SC2154 # scripts/test reads the tables and sets the folders

test_packages=(libcmocka-dev clang clang-format clang-tidy libclang-rt-dev shellcheck gcovr git
	python3 qemu-system-x86 busybox-static cpio kmod iproute2)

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
	interop "Debian's programs on shm"
)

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
	VM_TIMEOUT=600 step "$1" "$top/test/vm/run" "$2"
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

stage_interop() {
	use_build release && step host "$top/test/interop/run" host
}

stage_interop_guest() {
	use_build release && step guest "$top/test/interop/run" guest
}
