# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The library of every shell test. A test prints a line for each case, which starts with "PASS: ",
# "FAIL: " or "SKIP: ", and exits with a failure if any case failed. scripts/test counts the lines.
shopt -s extglob

scratch=$(mktemp -d) || exit 99
case_name='' case_faults='' output='' background=''
# A pipe that stays empty: reading it is a sleep that starts no process, which is slow in the guest.
exec {never}<> <(:)

# Cases

# verdict PASS|FAIL|SKIP NAME [DETAILS]: the file carries the verdicts of subshells to the exit.
# The details are indented, so that they cannot be counted.
verdict() {
	local details=${3:+$'\n'$3}

	echo "$1" >>"$scratch/verdicts"
	echo "$1: $2${details//$'\n'/$'\n'    }"
}

has_verdict() {
	[[ -f $scratch/verdicts && $(<"$scratch/verdicts") == *$1* ]]
}

end_case() {
	if [[ -n $case_faults ]]; then
		verdict FAIL "$case_name" "$case_faults$output"
	elif [[ -n $case_name ]]; then
		verdict PASS "$case_name"
	fi
	case_name='' case_faults=''
}

# Starts a case, which lasts until the next one. It passes unless "wrong" is called.
begin() {
	end_case
	case_name=$* output=''
}

wrong() {
	case_faults+=$*$'\n'
}

skip() {
	verdict SKIP "$*"
}

finish() {
	local status=$?

	((status == 0 || status == 77)) || [[ -z $case_name ]] || wrong "the script ended: status $status"
	end_case
	[[ -z $background ]] || kill -KILL "$background" 2>/dev/null
	! has_verdict FAIL || status=1
	rm -rf "$scratch"
	exit "$status"
}
trap finish EXIT

# Whole cases. Their patterns are globs.

# expect NAME PATTERN TEXT
expect() {
	begin "$1"
	# shellcheck disable=SC2053 # it is a pattern
	[[ $3 == $2 ]] || wrong "expected: $2"$'\n'"found:    $3"
	end_case
}

# expect_run NAME STATUS PATTERN COMMAND...: the pattern is for stdout and stderr together.
expect_run() {
	local text

	text=$("${@:4}" 2>&1)
	expect "$1" "exit $2: $3" "exit $?: $text"
}

# check NAME COMMAND...: passes if the command succeeds, and is skipped on status 77. A function
# stops at its first failure, unless "check" is itself a condition, where bash ignores "set -e".
check() {
	local log=$scratch/output.$BASHPID status

	begin "$1"
	(
		set -e
		"${@:2}"
	) </dev/null >"$log" 2>&1
	status=$? output=$(<"$log")
	case $status in
	0) ;;
	77) case_name='' && skip "$1" ;;
	*) wrong "exit status $status" ;;
	esac
	end_case
}

# Assertions on $output, within a case. Their patterns are regular expressions.

shows() {
	local pattern

	for pattern; do
		[[ $output =~ $pattern ]] || wrong "it never printed: $pattern"
	done
}

lacks() {
	[[ ! $output =~ $1 ]] || wrong "it printed: ${BASH_REMATCH[0]}"
}

# shows_lines COUNT PATTERN
shows_lines() {
	local line count=0

	while IFS= read -r line; do
		[[ ! $line =~ $2 ]] || count=$((count + 1))
	done <<<"$output"
	((count == $1)) || wrong "$count lines, not $1, match: $2"
}

holds() {
	"$@" || wrong "not so: $*"
}

# Conditions, for a function that stops at its first failure.

# ends_saying SUCCEEDS PATTERN COMMAND...
ends_saying() {
	local text status=0

	text=$("${@:3}" 2>&1) || status=$?
	echo "    ${text//$'\n'/$'\n'    }"
	(((status == 0) == $1)) && grep -qE -- "$2" <<<"$text"
}

# says PATTERN COMMAND...: the command succeeds, and a line of its output matches.
says() {
	ends_saying 1 "$@"
}

# refuses PATTERN COMMAND...: the command fails, and a line of its output matches.
refuses() {
	ends_saying 0 "$@"
}

# Waiting

# await_while PID CONDITION...: fails if the process ends, or $await_seconds pass, before it holds.
await_while() {
	local deadline=$((SECONDS + ${await_seconds:-60}))

	while ((SECONDS <= deadline)) && kill -0 "$1" 2>/dev/null; do
		! "${@:2}" || return 0
		read -r -t 0.02 -u "$never" || true
	done
	"${@:2}"
}

eventually() {
	await_while $$ "$@"
}

# listens_on PORT: over TCP and IPv4. State 0A is LISTEN.
listens_on() {
	local port

	printf -v port %04X "$1"
	[[ $(</proc/net/tcp) == *":$port 00000000:0000 0A"* ]]
}

# Configuration

# entry NAME IA_PARAMS [LIBRARY]: a line of dat.conf, by default for the unit tests' fake provider.
entry() {
	echo "$1 u2.0 nonthreadsafe default ${3:-libdatfake.so} dapl.2.0 \"$2\" \"\""
}

# Runs a command in the second namespace of "test/isolate --pair".
on_peer() {
	nsenter --net="$DAT_TEST_PEER_NETNS" "$@"
}
