# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The cases. Lanes run side by side, because the programs spend much of their time asleep. A
# program's qualifier is fixed, so each provider runs it in one lane only; what spins shares a lane.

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
	check dtest -b "$1" -B 100
	check dtest -b "$1" -B 100 -p
	check dtest -b "$1" -B 100 -c
	check dtest -b "$1" -B 100 -w
	check dtest -W -B 200
	check dtest -b "$1" -D -B 200
}

connection_modes() {
	check dtestcm -c "$1" -b $(($1 / 10))
	check dtestcm -c 20 -b 5 -m -w
}

srq_modes() {
	check dtestsrq -c 1
	check dtestsrq -c 4 -B 8 -t 10
}

datagram_modes() {
	check dtestcm -c 20 -b 5 -u
	check dtestsrq -c 2 -u
}

dtestx_modes() {
	check dtestx
	check dtestx -q
	if [[ $provider == [su]cm ]]; then
		check dtestx -u
		check dtestx -U 8 -m
	fi
	if [[ $provider == [cs]@(ma|cm) ]]; then
		with_old_peer check dtestx
	fi
}

transactions() {
	check dapltest -T T -i "$1" -t 3 -w 2 -V client SR 256 2 server RW 4096 2 server RR 4096 \
		client RW 65536 client RR 100 server SR 256
}

# dapltest_modes ITERATIONS MAXIMUM WIDTH
dapltest_modes() {
	transactions "$1"
	check dapltest -T T -i "$1" -r client SR 1024 3 -f server SR 1024 3 -f
	check dapltest -T P -i "$1" RW 4096 2
	check dapltest -T P -i "$1" -p 4 RR 4096
	check dapltest -T L -m "$2" -w "$3"
}

functional_cases() {
	local feature number
	for feature in hwconn:4 endpoint:3 pz:3 mem:5 connmgt:2 queryinfo:18; do
		for ((number = 0; number < ${feature#*:}; number++)); do
			check dapltest -T F -f "${feature%:*}" "case$number"
		done
	done
}

polled_transactions() {
	qualifier=20000 check dapltest -T T -i 50 -P -V client SR 256 server RW 4096 server SR 256
}

host_spinning() {
	provider=shm check dtest
	on_each 'shm shm-ring' dtest_modes 262144
	on_each 'shm shm-ring' connection_modes 1000
	on_each 'shm shm-ring' srq_modes
	on_each 'shm shm-ring' polled_transactions
}

host_waiting() {
	on_each 'shm shm-ring' dapltest_modes 200 100 2
	provider=shm functional_cases
	provider=shm check load-local
}

host_suite() {
	lane host_spinning
	lane host_waiting
	lane on_each 'shm shm-ring' dtestx_modes
}

across_link() {
	link=yes check dtest -b 16384 -B 100
	if [[ $provider != ucm ]]; then
		link=yes with_old_peer check dtest -b 16384 -B 100
	fi
	# Only cma connects over the link itself.
	if [[ $provider == cma ]]; then
		link=yes with_old_peer check dtestcm -c 20 -b 5
	fi
}

mixed_layers() {
	server=ours/old client=ours/old check dtest -b 4096 -B 100 -w
	server=old/ours client=old/ours check dtest -b 4096 -B 100 -w
	server=ours/old client=ours/old check load-local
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

guest_suite() {
	lane guest_spinning
	lane guest_waiting
	on_each 'cma scm ucm' lane dtestx_modes
}
