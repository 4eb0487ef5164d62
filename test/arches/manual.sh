# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The manual covers every exported call and every setting, and agrees with the headers.
# shellcheck disable=SC2317 # absent calls the predicates
# shellcheck source=../unit/registry.sh
. "${top_srcdir:?}/test/unit/registry.sh"

MAKEFLAGS='' make -sC "$top_builddir" install-man install-man-links mandir="$scratch" >/dev/null

# absent PREDICATE: prints the lines of input for which it fails.
absent() {
	local line count=0

	while read -r line; do
		((++count))
		"$1" "$line" || echo "$line"
	done
	((count)) || echo "nothing to look for"
}

has_synopsis() {
	grep -qs "[ *]$1(" "man3/$1.3"
}

has_page() {
	[[ -e man${1##*.}/$1 ]]
}

is_described() {
	grep -qE "(\\\\fB| )$1\\b" man[57]/*
}

is_declared() {
	grep -qw "$1" "$top_srcdir"/include/dat2/*.h
}

expect "every exported call has a page" '' "$(
	nm -D --defined-only "$top_builddir"/.libs/libda{t2,pl*}.so |
		sed -nE 's/.* [TD] (dats?_\w+).*/\1/p' | absent has_synopsis
)"

expect "every page referred to exists" '' "$(
	sed 's/\\-/-/g; s/\\f[BR]/ /g' man?/* | grep -oE '\b(dat|dapl|dtest)[a-z_.-]* \([1-7]\)' |
		sed -E 's/ \((.)\)/.\1/' | sort -u | absent has_page
)"

expect "every constant named exists" '' "$(
	grep -hv '^\.TH' man3/* | sed 's/\\f[BR]/ /g' | grep -oE '\b(DAT|DCNT)_[A-Z][A-Z0-9_]+\*?' |
		grep -vF '*' | sort -u | absent is_declared
)"

for library in "$top_builddir"/.libs/libdapl*.so.2; do
	entry "${library##*/}" '' "$library"
done >dat.conf
expect "every setting is described" '' "$(
	DAT_OVERRIDE=dat.conf datinfo --env --verbose | grep -oP '^  \K(DAT|DAPL)_\w+' | sort -u |
		absent is_described
)"

# In brackets, a name that is a macro stays as it is.
sed -sn '/^\.SH SYNOPSIS/,/^\.fi/p' "$top_srcdir"/man/*.3 |
	sed -E 's/^\.B //; /^\./d; s/\\f.//g; s/(dats?_\w+)\(/(\1)(/' >synopses.c
read -ra cc <<<"${CC:-cc}"
expect_run "the synopses agree with the headers" 0 '' \
	"${cc[@]}" -Werror -fsyntax-only -I"$top_srcdir/include" synopses.c

if command -v mandoc >/dev/null; then
	expect_run "mandoc has no warning" 0 '' mandoc -Tlint -Wwarning "$top_srcdir"/man/*.[1-7]
else
	skip "mandoc is not installed"
fi
