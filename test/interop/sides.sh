# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Runs Debian's programs on a chosen registry and provider, and judges them by their output.
#
# A case reads these variables, which a suite sets for one call or for many:
#   provider        shm, shm-ring (shm without cross-memory attach), cma, scm, ucm or tcp
#   server, client  REGISTRY/PROVIDER of each side, where each part is "ours" or "old"
#   link            if set, the sides use rxe1 and rxe2, and packets must cross between them
#   profile         if set, the device profile of test/profiles
#   environment     settings for both sides, as "NAME=VALUE ..."
#   DAT_TEST_PEER_NETNS  if set, the network namespace of the client

: "${top_srcdir:?}" "${top_builddir:?}" "${debian:?}" "${scratch:?}"

usual_stack=${INTEROP_STACK:-ours/ours}
provider=shm
server=$usual_stack
client=$usual_stack
link='' profile='' environment=''

old_libraries=("$debian"/usr/lib/*/libdat2.so.2)
declare -A library_folder=([ours]=$top_builddir/.libs [old]=${old_libraries[0]%/*})
declare -A provider_library=([shm]=libdaploshm.so.2 [shm-ring]=libdaploshm.so.2
	[cma]=libdaplofa.so.2 [scm]=libdaploscm.so.2 [ucm]=libdaploucm.so.2 [tcp]=libdaploofi.so.2)
declare -A pid
addresses=(192.0.2.1 198.51.100.1 198.51.100.2)
complaints='error|fail|unexpected|invalid|mismatch|wrong|\<err\>'

# Fails the case, giving the reason.
fail() {
	echo "$*" >>"$log.verdict"
	return 1
}

# The number of the Soft-RoCE device that side $1 uses.
device_of() {
	case ${link:+link}-$1 in
	link-server) device=1 ;;
	link-client) device=2 ;;
	*) device=0 ;;
	esac
}

# start SIDE PROGRAM ARGUMENT...
start() {
	local side=$1 stack=${!1} program=$2 device parameters='' settings=() enter=() layer=() shared
	shift 2

	device_of "$side"
	case $provider in
	shm-ring) settings=(DAPL_SHM_CMA=0) ;;
	cma) parameters="rdma$device 0" ;;
	scm | ucm) parameters="rxe$device 1" ;;
	esac
	[[ $provider-$stack != scm-*/old ]] || settings=("DAPL_SCM_NETDEV=rdma$device")
	[[ $side != client || -z ${DAT_TEST_PEER_NETNS:-} ]] ||
		enter=(nsenter "--net=$DAT_TEST_PEER_NETNS")
	[[ -z $profile ]] || layer=("$top_srcdir/test/profiles/with" "$profile")
	read -r -a shared <<<"$environment"
	[[ $program == /* ]] || program=$debian/usr/bin/$program

	entry "$adapter" "$parameters" \
		"\"${library_folder[${stack#*/}]}/${provider_library[$provider]}\"" >"$log.$side.conf"
	: >"$log.$side"
	"${enter[@]}" timeout --foreground --kill-after=5 "${INTEROP_TIMEOUT:-120}" \
		"${layer[@]}" stdbuf -oL env "${settings[@]}" "${shared[@]}" \
		DAT_OVERRIDE="$log.$side.conf" LD_LIBRARY_PATH="${library_folder[${stack%/*}]}" \
		LD_DEBUG=files LD_DEBUG_OUTPUT="$log.$side.loader" \
		"$program" "$@" </dev/null >>"$log.$side" 2>&1 {exchange_lock}>&- &
	pid[$side]=$!
}

# await SIDE CONDITION...: waits until the condition holds; fails if the side ends first.
await() {
	await_seconds=$((${INTEROP_TIMEOUT:-120} + 10)) await_while "${pid[$1]}" "${@:2}" ||
		fail "the $1 ended before: ${*:2}"
}

has_printed() {
	[[ $(<"$log.$1") =~ $2 ]]
}

# The dtest family hands out the server's address on TCP port 15828.
offers_address() {
	listens_on 15828
}

gave_address() {
	! offers_address
}

# reap SIDE: waits for the side to end, and checks which libraries it had loaded.
reap() {
	local side=$1 stack=${!1} status=0 loaded library

	wait "${pid[$side]}" 2>/dev/null || status=$?
	unset "pid[$side]"
	((status != 124)) || fail "the $side timed out" || return
	((status == 0)) || fail "the $side ended with status $status" || return

	loaded=$(sed -n -E 's/.*calling init: (.*\/lib(dat2|daplo)[^/]*)$/\1/p' "$log.$side.loader".*)
	[[ $loaded == *libdat2* && ($loaded == *libdaplo* || -n ${may_open_nothing:-}) ]] ||
		fail "the $side loaded only: $loaded" || return
	while read -r library; do
		[[ $library == "${library_folder[${stack%/*}]}/libdat2.so.2" ||
			$library == "${library_folder[${stack#*/}]}/${provider_library[$provider]}" ]] ||
			fail "the $side loaded $library" || return
	done <<<"$loaded"
}

# judge SIDE PATTERN...: the side ends well, prints every pattern and makes no complaint,
# other than lines that match $tolerated.
judge() {
	local side=$1 pattern line
	shift

	reap "$side" || return
	for pattern; do
		has_printed "$side" "$pattern" || fail "the $side never printed: $pattern" || return
	done
	while IFS= read -r line; do
		[[ -n ${tolerated:-} && $line =~ $tolerated ]] || fail "the $side said: $line" || return
	done < <(grep -aiE "$complaints" "$log.$side")
}

# Starts both sides of a program of the dtest family. Only one pair at a time can use the port.
start_pair() {
	flock "$exchange_lock"
	start server "$@" -P "$adapter" -s
	await server offers_address || return
	start client "$@" -P "$adapter" ${client_flag:+"$client_flag"} -h "$server_address"
	await client gave_address || return
	flock --unlock "$exchange_lock"
}

judge_pair() {
	judge client "$@" && judge server "$@"
}

link_packets() {
	"$top_srcdir/test/vm/link" packets
}

run_case() {
	local before after exchange_lock adapter=ofa-v2-${provider%-ring} device server_address

	device_of server
	server_address=${addresses[device]}
	[[ $provider != shm* ]] || server_address=127.0.0.1
	exec {exchange_lock}>"$scratch/exchange.lock"
	trap 'kill "${pid[@]}" 2>/dev/null; wait' EXIT

	[[ -n $link ]] || { "$@"; return; }
	read -r -a before < <(link_packets)
	"$@" || return
	read -r -a after < <(link_packets)
	((after[0] - before[0] >= 20 && after[1] - before[1] >= 20)) ||
		fail "too few packets crossed the link: from ${before[*]} to ${after[*]}"
}

logs_of_case() {
	local part

	for part in "$log".@(verdict|server|client); do
		tail -n 30 "$part" | sed "/^$/d; s/^/${part##*.}: /"
	done
}

# try PROGRAM ARGUMENT...: runs the function case_PROGRAM and prints one line of result.
try() {
	local name=$provider log round races=0 pattern reason began=$SECONDS

	[[ ! -d /sys/module/siw ]] || name+=' iWARP'
	[[ $server == "$usual_stack" && $client == "$usual_stack" ]] ||
		name+=" server=$server client=$client"
	name+="${profile:+ on $profile}${environment:+ $environment}${link:+ link}: $*"
	[[ $name =~ ${INTEROP_ONLY:-} ]] || return 0

	while IFS=$'\t' read -r pattern reason; do
		# shellcheck disable=SC2053 # the list holds patterns
		if [[ $pattern != '#'* && $name == $pattern ]]; then
			skip "$name ($reason)"
			return
		fi
	done <"$top_srcdir/test/interop/exclusions"

	log=$scratch/${name//[^a-zA-Z0-9]/_}
	for ((round = 0; round < ${INTEROP_REPEAT:-1}; round++)); do
		until (run_case "case_$1" "${@:2}"); do
			if ! lost_its_own_race "$1" || ((++races > 2)); then
				verdict FAIL "$name" "$(logs_of_case)"
				return
			fi
			echo "AGAIN: $name (the program lost a race of its own)"
			rm "$log".*
		done
	done
	verdict PASS "$name ($((SECONDS - began)) s)"
}
