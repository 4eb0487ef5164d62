# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Discovery, and what a user is told when an adapter cannot be opened. Sourced after hosts.sh.
: "${scratch:?}" "${near:?}"

# expect NAME PATTERN COMMAND...: the command's output, on one line, matches the glob.
expect() {
	local output

	output=$("${@:3}" 2>&1 | tr -s '\n ' ' ')
	# shellcheck disable=SC2053 # it is a pattern
	if [[ $output == $2 ]]; then
		echo "PASS: $1"
	else
		echo "FAIL: $1: $output"
	fi
}

open_with() {
	entry trial "$1" >"$scratch/trial.conf"
	DAT_OVERRIDE=$scratch/trial.conf datinfo trial
}

# An unknown name makes the registry discover every adapter, and open none.
libraries_loaded_by_discovery() {
	LD_DEBUG=files dtest --loopback -P ofa-v2-tpc 2>&1 | grep -Eo 'calling init.*|ofa-v2-tcp' | sort -u
}

mkdir "$scratch/broken" && : >"$scratch/broken/libfabric.so.1"

expect 'the drop-in file gives ofa-v2-tcp' "*ofa-v2-tcp*$near*" datinfo
expect 'discovery does not load libfabric' '!(*libfabric*)' libraries_loaded_by_discovery
expect 'discovery does find the adapter' '*libdaploofi*ofa-v2-tcp*' libraries_loaded_by_discovery
expect 'a host with only loopback has none' '!(*ofa-v2-tcp*)' unshare --net datinfo
expect 'the variable picks the interface' '*tcp/lo*127.0.0.1*' env DAPL_OFI_NETDEV=lo datinfo
DAPL_OFI_NETDEV=lo expect 'the entry outranks the variable' "*tcp/wire*$near*" open_with 'tcp wire'
expect 'blanks do not matter' '*tcp/lo*' open_with $'  tcp \t lo '
expect 'no parameters mean tcp' '*tcp/wire*' open_with ''
FI_PROVIDER=tcp expect 'FI_PROVIDER may name tcp too' '*DAT_OFI_PROVIDER tcp*' open_with tcp
expect 'an unknown fabric' '*libfabric has no provider tpc*' open_with tpc
expect 'an unknown interface' '*no network interface eth9*' open_with 'tcp eth9'
expect 'too many parameters' '*ia_params is "tcp wire 0"*' open_with 'tcp wire 0'
FI_PROVIDER=^ofi_rxd expect 'an unreliable fabric' '*udp cannot carry DAT*FI_EP_RDM*' open_with udp
LD_LIBRARY_PATH=$scratch/broken:$LD_LIBRARY_PATH \
	expect 'no usable libfabric' '*libfabric.so.1*install libfabric*' open_with tcp
