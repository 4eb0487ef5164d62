#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What all the tools have in common: the choice of an adapter, help, and manuals.
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

thorough

tests=$top_srcdir/test/tools
registry=$(<"${DAT_OVERRIDE:?}")
entry broken '' /nowhere/libnone.so >"$scratch/broken.conf"
printf '%s\n' "$(<"$scratch/broken.conf")" "$(grep "^$adapter " <<<"$registry")" >"$scratch/second.conf"

for tool in dtest dtestx dtestcm dtestsrq dapltest; do
	usage_status=244 small=()
	case $tool in
	dtest) small=(-W -B 1) ;;
	dtestcm) small=(-c 1) ;;
	dapltest) usage_status=1 small=(-i 1) ;;
	esac

	DAT_OVERRIDE=$scratch/second.conf try 0 $tool --loopback "${small[@]}" --json
	records json "all(row['adapter'] == '$adapter' and row['tool'] == '$tool' for row in rows)"
	DAT_OVERRIDE=$scratch/second.conf try 0 $tool --loopback "${small[@]}"
	shows_lines 1 "^Opened $adapter, device "
	DAT_OVERRIDE=$scratch/broken.conf try 1 $tool --loopback
	shows 'none of the 1 adapters opens; broken: .*/nowhere/libnone.so.*DAT_PROVIDER_NOT_FOUND'
	shows_lines 1 Error
	DAT_OVERRIDE=$scratch/broken.conf try 1 $tool --adapter broken --port "$port"
	shows 'cannot open broken: .*/nowhere/libnone.so'

	try $usage_status $tool --no-such-flag
	shows "Try '$tool --help'"
	try $usage_status $tool --loopback stray
	try 0 $tool --version
	shows "^$tool \(dapl-ng\) [0-9]"
done

for arguments in 'L limit_pz' 'F -f pz' 'P RW --loopback'; do
	read -r -a words <<<"$arguments"
	DAT_OVERRIDE=$scratch/second.conf try 0 dapltest -T "${words[@]}"
	shows_lines 1 "^Opened $adapter, device "
done
loop 1 dapltest -T T -R HT client SR server SR --csv
shows "no results on $adapter"

DAT_OVERRIDE=/dev/null try 1 dtest --loopback
shows 'the registry lists no adapter'

# Whatever --help names is in the manual, and some test uses it.
for command in dtest dtestx dtestcm dtestsrq dapltest 'dapltest -T '{T,P,L,F}; do
	read -r -a words <<<"$command"
	try 0 "${words[@]}" --help
	shows 'Examples:'
	manual=$(<"$top_srcdir/man/${words[0]}.1")
	manual=${manual//\\-/-}
	uses=$(cat "$tests/${words[0]}.sh" "$tests"/{tools,common,endings,dtest}.sh)
	while IFS= read -r line; do
		[[ $line =~ ^\ \ (-([A-Za-z]),|\ \ \ )\ (--[a-z-]+) ]] || continue
		letter=${BASH_REMATCH[2]} long=${BASH_REMATCH[3]}
		[[ $manual == *"$long"* ]] || wrong "the manual lacks $long"
		[[ $uses == *" $long"* || (-n $letter && $(<"$tests/${words[0]}.sh") == *" -$letter"*) ]] ||
			wrong "no test uses $long"
	done <<<"$output"
done

begin 'the names that a newcomer gives to man lead to the page on MPIs'
holds env MAKEFLAGS='' make -sC "${top_builddir:?}" install-man7 install-man-links mandir="$scratch"
for name in dapl-ng udapl libdat2; do
	holds grep -qF '.BR dapl\-mpi (7)' "$scratch/man7/$name.7"
done
holds grep -q MV2_DAPL_PROVIDER "$scratch/man7/dapl-mpi.7"

# An adapter's name stays text, in whatever form it is printed.
name_in_file='=1+1,\"x\"' odd_name='=1+1,"x"'
{
	echo "$registry"
	entry "\"$name_in_file\"" "$adapter send 9 0" \
		"\"${top_builddir:?}/test/tools/.libs/libfaulty.so\""
} >"$scratch/odd.conf"
DAT_OVERRIDE=$scratch/odd.conf try 0 dtest --loopback -P "$odd_name" -W -B 1 --json
records json "rows[0]['adapter'] == '$odd_name'"
DAT_OVERRIDE=$scratch/odd.conf try 0 dtest --loopback -P "$odd_name" -W -B 1 --csv
records csv "rows[0]['adapter'] == chr(39) + '$odd_name'"
