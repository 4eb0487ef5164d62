# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Checks of opening an adapter, for the scripts beside this one.
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"

# opens LIBRARY IA_PARAMS PATTERN [COMMAND...]
# All that the open prints must match, so a provider that is not silent fails.
opens() {
	entry it "$2" "libdapl$1.so.2" >"$scratch/dat.conf"
	expect "$1 \"$2\" ${*:4}" "$3" "$(DAT_OVERRIDE=$scratch/dat.conf "${@:4}" \
		"${top_builddir:?}/test/verbs/open-adapter" it 2>&1)"
}

# The adapters that the drop-in files discover, on one line.
discovered() {
	cat "${top_srcdir:?}"/providers/verbs/*/*.conf >"$scratch/dat.conf"
	DAT_OVERRIDE=$scratch/dat.conf "${top_builddir:?}/test/verbs/open-adapter" 2>&1
}
