# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Checks of opening an adapter, for the scripts beside this one.

passed=0
failed=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# judge NAME ACTUAL PATTERN
judge() {
	# shellcheck disable=SC2053 # it is a pattern
	if [[ $2 == $3 ]]; then
		passed=$((passed + 1))
	else
		printf 'FAILED %s\n  expected %s\n  found    %s\n' "$1" "$3" "$2"
		failed=$((failed + 1))
	fi
}

# opens LIBRARY IA_PARAMS PATTERN [COMMAND...]
# All that the open prints must match, so a provider that is not silent fails.
opens() {
	echo "it u2.0 nonthreadsafe default libdapl$1.so.2 dapl.2.0 \"$2\" \"\"" >"$scratch/dat.conf"
	judge "$1 \"$2\" ${*:4}" "$(DAT_OVERRIDE=$scratch/dat.conf "${@:4}" \
		"${top_builddir:?}/test/verbs/open-adapter" it 2>&1)" "$3"
}

# The adapters that the drop-in files discover, on one line.
discovered() {
	cat "${top_srcdir:?}"/providers/verbs/*/*.conf >"$scratch/dat.conf"
	DAT_OVERRIDE=$scratch/dat.conf "${top_builddir:?}/test/verbs/open-adapter" 2>&1
}

conclude() {
	echo "$passed passed, $failed failed, 0 skipped"
	((failed == 0))
}
