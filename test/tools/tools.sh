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

# serve_as NAME COMMAND...: one of several servers, on the port that it chooses itself.
declare -A servers
serve_as() {
	: >"$scratch/$1.out"
	setpriv --pdeathsig KILL "${@:2}" </dev/null >"$scratch/$1.out" 2>"$scratch/$1.err" &
	servers[$1]=$!
	await_while $! grep -qE 'waiting for a client|Service Point Ready' "$scratch/$1.out"
}

# server_ends NAME: makes a case of its ending well.
server_ends() {
	begin "the end of the server $1"
	await_while "${servers[$1]}" false
	kill -KILL "${servers[$1]}" 2>/dev/null
	wait "${servers[$1]}" 2>/dev/null
	judge 0 $? "$scratch/$1"
}

# listens_on_loopback_only ADAPTER: a case on the TCP listeners of both ends. The server's delay
# keeps its service point open. State 0A is LISTEN.
listens_on_loopback_only() {
	local server sockets

	start dtest --loopback -P "$1" -W -v -d 86400
	begin "dtest --loopback listens on loopback only, on $1"
	holds await has_printed 'has qualifier'
	read -r server _ <"/proc/$background/task/$background/children"
	sockets=$(readlink /proc/{"$background","$server"}/fd/*)
	output=$(sockets=$sockets awk \
		'$4 == "0A" && index(ENVIRON["sockets"], "[" $10 "]") { print $2 }' /proc/net/tcp*)
	kill "$background"
	wait "$background" 2>/dev/null
	background=''
	[[ $output == +(0100007F:????|$'\n') ]] || wrong 'not all of them are on 127.0.0.1'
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
