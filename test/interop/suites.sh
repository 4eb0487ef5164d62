#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# suites.sh host|guest|tcp|infiniband|profile DEBIAN_FOLDER [PROFILE PROVIDER]: runs Debian's
# unmodified programs on this build. Their ports are fixed, so it is for a network namespace, a pair
# of them (tcp) or the guest (the others).
set -uo pipefail
shopt -s nullglob
suite=${1:?} debian=${2:?}
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"
# shellcheck source=sides.sh
. "$top_srcdir/test/interop/sides.sh"
# shellcheck source=programs.sh
. "$top_srcdir/test/interop/programs.sh"

# Lanes run side by side, because the programs spend much of their time asleep. A program's
# qualifier is fixed, so each provider runs it in one lane only; what spins shares a lane.
lane() {
	{ ("$@") || verdict FAIL "the lane '$*' broke off"; } &
}

# on_each PROVIDERS COMMAND...
on_each() {
	local provider
	for provider in $1; do
		"${@:2}"
	done
}

# Old and new peers, with each as the server in turn.
with_old_peer() {
	server=old/old client=ours/ours "$@"
	server=ours/ours client=old/old "$@"
}

dtest_modes() {
	try dtest -b "$1" -B 100
	try dtest -b "$1" -B 100 -p
	try dtest -b "$1" -B 100 -c
	try dtest -b "$1" -B 100 -w
	try dtest -W -B 200
	try dtest -b "$1" -D -B 200
}

connection_modes() {
	try dtestcm -c "$1" -b $(($1 / 10))
	try dtestcm -c 20 -b 5 -m -w
}

srq_modes() {
	try dtestsrq -c 1
	try dtestsrq -c 4 -B 8 -t 10
}

datagram_modes() {
	try dtestcm -c 20 -b 5 -u
	try dtestsrq -c 2 -u
}

dtestx_modes() {
	try dtestx
	try dtestx -q
	if [[ $provider == [su]cm ]]; then
		try dtestx -u
		try dtestx -U 8 -m
	fi
	if [[ $provider == [cs]@(ma|cm) ]]; then
		with_old_peer try dtestx
	fi
}

transactions() {
	try dapltest -T T -i "$1" -t 3 -w 2 -V client SR 256 2 server RW 4096 2 server RR 4096 \
		client RW 65536 client RR 100 server SR 256
}

# dapltest_modes ITERATIONS MAXIMUM WIDTH
dapltest_modes() {
	transactions "$1"
	try dapltest -T T -i "$1" -r client SR 1024 3 -f server SR 1024 3 -f
	try dapltest -T P -i "$1" RW 4096 2
	try dapltest -T P -i "$1" -p 4 RR 4096
	try dapltest -T L -m "$2" -w "$3"
}

functional_cases() {
	local feature number
	for feature in hwconn:4 endpoint:3 pz:3 mem:5 connmgt:2 queryinfo:18; do
		for ((number = 0; number < ${feature#*:}; number++)); do
			try dapltest -T F -f "${feature%:*}" "case$number"
		done
	done
}

polled_transactions() {
	qualifier=20000 try dapltest -T T -i 50 -P -V client SR 256 server RW 4096 server SR 256
}

# Keeps the ports that the kernel picks away from the programs' fixed ones.
move_ephemeral_ports() {
	[[ -d /run/job || $(/bin/ip -oneline link show up | wc -l) == 1 ]] ||
		{ echo "suites.sh: for test/isolate or the guest only" >&2 && exit 2; }
	echo 50000 60999 >/proc/sys/net/ipv4/ip_local_port_range || exit
}

host_spinning() {
	provider=shm try dtest
	on_each 'shm shm-ring' dtest_modes 262144
	on_each 'shm shm-ring' connection_modes 1000
	on_each 'shm shm-ring' srq_modes
	on_each 'shm shm-ring' polled_transactions
}

host_waiting() {
	on_each 'shm shm-ring' dapltest_modes 200 100 2
	provider=shm functional_cases
	provider=shm try load-local
}

host_suite() {
	move_ephemeral_ports
	lane host_spinning
	lane host_waiting
	lane on_each 'shm shm-ring' dtestx_modes
}

across_link() {
	link=yes try dtest -b 16384 -B 100
	if [[ $provider != ucm ]]; then
		link=yes with_old_peer try dtest -b 16384 -B 100
	fi
	# Only cma connects over the link itself.
	if [[ $provider == cma ]]; then
		link=yes with_old_peer try dtestcm -c 20 -b 5
	fi
}

mixed_layers() {
	server=ours/old client=ours/old try dtest -b 4096 -B 100 -w
	server=old/ours client=old/ours try dtest -b 4096 -B 100 -w
	server=ours/old client=ours/old try load-local
}

guest_spinning() {
	on_each 'cma scm ucm' dtest_modes 4096
	on_each 'cma scm ucm' connection_modes 100
	on_each 'cma scm ucm' srq_modes
	on_each 'scm ucm' datagram_modes
	on_each 'cma scm ucm' across_link
	on_each 'cma scm' mixed_layers
	provider=cma polled_transactions
}

guest_waiting() {
	on_each 'cma scm ucm' dapltest_modes 20 20 1
	on_each 'cma scm' with_old_peer transactions 20
	provider=cma functional_cases
}

prepare_guest() {
	move_ephemeral_ports
	# This copies them into memory; see test/vm/boot.
	touch --no-dereference -a "$debian"/usr/{bin/*,lib/*/*.so.*} "$top_srcdir/test/interop/exclusions"
}

guest_suite() {
	prepare_guest
	lane guest_spinning
	lane guest_waiting
	on_each 'cma scm ucm' lane dtestx_modes
}

# The old ucm knows its peers by LID alone, so it runs only on InfiniBand. Across the link the sides
# have different LIDs, and the partition has a different index on each.
infiniband_spinning() {
	local subnet='DAPL_IB_PKEY=0x8002 DAPL_IB_SL=5 DAT_TEST_SL=5'

	with_old_peer try dtestcm -c 20 -b 5
	with_old_peer try dtestcm -c 20 -b 5 -u
	link=yes
	with_old_peer try dtest -b 16384 -B 100
	environment=$subnet on_each 'scm ucm' with_old_peer try dtest -b 4096 -B 100 -w
	profile=mlx5-ib-vf environment=DAPL_GLOBAL_ROUTING=1 provider=scm \
		with_old_peer try dtest -b 4096 -B 100 -w
}

infiniband_waiting() {
	with_old_peer try dtestx
	with_old_peer try dtestx -u
}

infiniband_suite() {
	prepare_guest
	profile=mlx5-ib provider=ucm
	lane infiniband_spinning
	lane infiniband_waiting
}

profile_suite() {
	prepare_guest
	profile=${1:?} provider=${2:?}
	lane try dtestx
	try dtest -b 4096 -B 100
	try dtest -W -B 200
	try dtestcm -c 20 -b 5
	try dtestsrq -c 4 -B 8 -t 10
	transactions 20
}

tcp_suite() {
	provider=tcp
	try dtest -b 262144 -B 100
	try dtest -b 262144 -B 100 -p
	try dtest -b 4096 -D -B 100
	try dtestx
	try dtestcm -c 100 -b 10
	try dtestsrq -c 4 -B 8 -t 10
	try dapltest -T T -i 50 -t 3 -w 2 -V client SR 256 2 server RW 4096 server RR 4096 \
		client RW 65536 client RR 100 server SR 256
	try dapltest -T P -i 100 RW 4096 2
	try dapltest -T L -m 20
}

"${suite}_suite" "${@:3}" && wait && has_verdict PASS
