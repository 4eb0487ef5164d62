# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Runs the tools and judges them. A case is one command and the assertions that follow it.
#
#   DAT_TEST_ADAPTER  the adapter (ofa-v2-shm)
#   DAT_TEST_QUICK    if set, each script stops at its "thorough" line
#   DAT_TEST_OLD      if set, the registry and the provider are those of dapl 2.1

adapter=${DAT_TEST_ADAPTER:-ofa-v2-shm}
work=$(mktemp -d)
# Another run on this host will have other numbers. They lie below the ephemeral ports, since
# a qualifier is a port too on some providers.
port=$((10000 + $$ % 5000))
# shellcheck disable=SC2034 # for the scripts
qualifier=$((30000 + $$ % 2000)) number='[0-9]+\.[0-9]+'
cases=0 failed=0 skipped=0 name='' output='' is_failed='' background=''

# A pipe that stays empty: reading it is a sleep that starts no process, which is slow in the guest.
mkfifo "$work/never"
exec {never}<>"$work/never"

finish() {
	local status=$?
	[[ -z $background ]] || kill -KILL "$background" 2>/dev/null
	rm -rf "$work"
	echo "$((cases - failed)) passed, $failed failed, $skipped skipped"
	exit $((status || failed))
}
trap finish EXIT

thorough() {
	[[ -z ${DAT_TEST_QUICK:-} ]] || exit 0
}

skip() {
	echo "skipped: $*"
	skipped=$((skipped + 1))
}

begin() {
	name=$* is_failed=''
	cases=$((cases + 1))
	echo "case: $name"
}

wrong() {
	[[ -n $is_failed ]] || failed=$((failed + 1))
	is_failed=1
	printf 'FAILED: %s\n  %s\n%s\n' "$name" "$*" "$output"
}

# judge EXPECTED-STATUS STATUS FILE-STEM
judge() {
	output=$(<"$3.out")$'\n'$(<"$3.err")
	(($1 == $2)) || wrong "exit status $2, not $1"
	(($1 != 0)) || lacks 'Error|FAILED'
}

# try STATUS COMMAND...
try() {
	local expected=$1
	shift
	begin "$@"
	timeout --kill-after=5 120 "$@" </dev/null >"$work/case.out" 2>"$work/case.err"
	judge "$expected" $? "$work/case"
}

# The same, for both ends of a tool on the adapter under test.
loop() {
	try "$@" --loopback --adapter "$adapter"
}

# The same, for a client of the server that start() began.
client() {
	try "$@" --port "$port" --adapter "$adapter"
}

shows() {
	local pattern
	for pattern; do
		[[ $output =~ $pattern ]] || wrong "it never printed: $pattern"
	done
}

lacks() {
	[[ ! $output =~ $1 ]] || wrong "it printed: ${BASH_REMATCH[0]}"
}

holds() {
	"$@" || wrong "not so: $*"
}

# shows_lines COUNT PATTERN
shows_lines() {
	local line count=0
	while IFS= read -r line; do
		[[ ! $line =~ $2 ]] || count=$((count + 1))
	done <<<"$output"
	((count == $1)) || wrong "$count lines, not $1, match: $2"
}

# Evaluates a Python condition on `rows`, the records of the last command's --json or --csv.
records() {
	python3 "${top_srcdir:?}/test/tools/records.py" "$1" "$2" <"$work/case.out" || wrong "not so: $2"
}

# Runs a command in the background, with its process id in $background.
start() {
	background_name=$*
	: >"$work/background.out" 2>"$work/background.err"
	"$@" </dev/null >"$work/background.out" 2>"$work/background.err" &
	background=$!
}

# Waits until a condition holds, or the background command has ended, or a minute has passed.
await() {
	local deadline=$((SECONDS + 60))
	until "$@" || ((SECONDS > deadline)) || ! kill -0 "$background" 2>/dev/null; do
		read -r -t 0.02 -u "$never"
	done
}

has_printed() {
	[[ $(<"$work/background.out")$(<"$work/background.err") =~ $1 ]]
}

serve() {
	start "$@" --port "$port" --adapter "$adapter"
	await has_printed 'waiting for a client|Service Point Ready'
}

# ends STATUS: makes a case of how the background command ends.
ends() {
	begin "the end of $background_name"
	await false
	kill -KILL "$background" 2>/dev/null
	wait "$background" 2>/dev/null
	judge "$1" $? "$work/background"
	background=''
}

has_attribute() {
	: "${attributes:=$(dtestx -q -P "$adapter")}"
	[[ $attributes == *"] $1=TRUE"* ]]
}

# can_test_datagrams COMMAND...: if the adapter has none, checks that the command says so.
can_test_datagrams() {
	if ! has_attribute DAT_IB_UD; then
		loop 1 "$@"
		shows "needs DAT_IB_UD, which $adapter does not have"
		skip "$*: $adapter has no datagrams"
		return 1
	elif [[ -n ${DAT_TEST_OLD:-} ]]; then
		skip "$*: dapl 2.1 cannot address datagrams on RoCE"
		return 1
	fi
}
