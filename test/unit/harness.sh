# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What the registry's shell tests share: a scratch directory to work in, and counted checks.
set -u
export LC_ALL=C
: "${top_srcdir:?source test/env in the build tree first}" "${top_builddir:?}"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 99
passed=0 failed=0 skipped=0
libdat2=$top_builddir/.libs/libdat2.so.2

# expect TITLE PATTERN TEXT
expect() {
	# shellcheck disable=SC2053 # it is a pattern
	if [[ $3 == $2 ]]; then
		echo "ok: $1"
		((++passed))
	else
		printf 'FAILED: %s\n  expected: %s\n  found:    %s\n' "$1" "$2" "$3"
		((++failed))
	fi
}

# expect_run TITLE STATUS PATTERN COMMAND...: the pattern is for stdout and stderr together.
expect_run() {
	local output

	output=$("${@:4}" 2>&1)
	expect "$1" "exit $2: $3" "exit $?: $output"
}

skip() {
	echo "skipped: $1"
	((++skipped))
}

# Lists the adapters, or opens those named.
client() {
	"$top_builddir/test/unit/client" "$libdat2" "$@"
}

# entry NAME IA_PARAMS [LIBRARY]
entry() {
	echo "$1 u2.0 nonthreadsafe default ${3:-libdatfake.so} dapl.2.0 \"$2\" \"\""
}

finish() {
	echo "$passed passed, $failed failed, $skipped skipped"
	exit $((failed > 0))
}
