# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# DAT_TRACE and DAT_STATS: runs each case of cases.py in an empty folder.
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"

cases=(python3 "$top_srcdir/test/trace/cases.py")
names=$("${cases[@]}") || exit
while read -r name; do
	cd "$(mktemp -dp "$scratch")" || exit
	check "$name" "${cases[@]}" "$name"
done <<<"$names"
