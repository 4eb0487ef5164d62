# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Runs the tools and judges them. A case is one command and the assertions that follow it.
#
#   DAT_TEST_ADAPTER  the adapter (ofa-v2-shm)
#   DAT_TEST_QUICK    if set, each script stops at its "thorough" line
#   DAT_TEST_OLD      if set, where dapl 2.1 is unpacked, whose registry and providers are used
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"

adapter=${DAT_TEST_ADAPTER:-ofa-v2-shm}
# Another run on this host will have other numbers. They lie below the ephemeral ports, since
# a qualifier is a port too on some providers.
port=$((10000 + $$ % 5000))
# shellcheck disable=SC2034 # for the scripts
qualifier=$((30000 + $$ % 2000)) number='[0-9]+\.[0-9]+'

if [[ -n ${DAT_TEST_OLD:-} ]]; then
	old_registry=("$DAT_TEST_OLD"/usr/lib/*/libdat2.so.2)
	export LD_LIBRARY_PATH=${old_registry[0]%/*} DAT_OVERRIDE=$top_srcdir/test/tools/old-dat.conf
	[[ $(LD_TRACE_LOADED_OBJECTS=1 dtest) == *"${old_registry[0]}"* ]] ||
		{ echo "dtest does not load ${old_registry[0]}" >&2 && exit 1; }
fi

thorough() {
	[[ -z ${DAT_TEST_QUICK:-} ]] || exit 0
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
	timeout --kill-after=5 120 "$@" </dev/null >"$scratch/case.out" 2>"$scratch/case.err"
	judge "$expected" $? "$scratch/case"
}

# The same, for both ends of a tool on the adapter under test.
loop() {
	try "$@" --loopback --adapter "$adapter"
}

# The same, for a client of the server that start() began.
client() {
	try "$@" --port "$port" --adapter "$adapter"
}

# Evaluates a Python condition on `rows`, the records of the last command's --json or --csv.
records() {
	python3 "${top_srcdir:?}/test/tools/records.py" "$1" "$2" <"$scratch/case.out" ||
		wrong "not so: $2"
}

# Runs a command in the background, with its process id in $background.
start() {
	background_name=$*
	: >"$scratch/background.out" 2>"$scratch/background.err"
	"$@" </dev/null >"$scratch/background.out" 2>"$scratch/background.err" &
	background=$!
}

# Waits until a condition holds, or the background command has ended, or a minute has passed.
await() {
	await_while "$background" "$@"
}

has_printed() {
	[[ $(<"$scratch/background.out")$(<"$scratch/background.err") =~ $1 ]]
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
	judge "$1" $? "$scratch/background"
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
