# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Under "test/isolate --pair": discovery, and what a user is told when an adapter does not open.
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"
: "${DAT_TEST_PEER_NETNS:?}"
near=192.0.2.1

# prints NAME PATTERN COMMAND...: the command's output, on one line, matches.
prints() {
	expect "$1" "$2" "$("${@:3}" 2>&1 | tr -s '\n ' ' ')"
}

open_with() {
	entry trial "$1" libdaploofi.so.2 >"$scratch/trial.conf"
	DAT_OVERRIDE=$scratch/trial.conf datinfo trial
}

# An unknown name makes the registry discover every adapter, and open none.
libraries_loaded_by_discovery() {
	LD_DEBUG=files dtest --loopback -P ofa-v2-tpc 2>&1 | grep -Eo 'calling init.*|ofa-v2-tcp' | sort -u
}

mkdir "$scratch/broken" && : >"$scratch/broken/libfabric.so.1"

prints 'the drop-in file gives ofa-v2-tcp' "*ofa-v2-tcp*$near*" datinfo
prints 'discovery does not load libfabric' '!(*libfabric*)' libraries_loaded_by_discovery
prints 'discovery does find the adapter' '*libdaploofi*ofa-v2-tcp*' libraries_loaded_by_discovery
prints 'a host with only loopback has none' '!(*ofa-v2-tcp*)' unshare --net datinfo
prints 'the variable picks the interface' '*tcp/lo*127.0.0.1*' env DAPL_OFI_NETDEV=lo datinfo
DAPL_OFI_NETDEV=lo prints 'the entry outranks the variable' "*tcp/wire*$near*" open_with 'tcp wire'
prints 'blanks do not matter' '*tcp/lo*' open_with $'  tcp \t lo '
prints 'no parameters mean tcp' '*tcp/wire*' open_with ''
FI_PROVIDER=tcp prints 'FI_PROVIDER may name tcp too' '*DAT_OFI_PROVIDER tcp*' open_with tcp
prints 'an unknown fabric' '*libfabric has no provider tpc*' open_with tpc
FI_PROVIDER=udp prints 'FI_PROVIDER hides the fabric' '*no provider tcp*FI_PROVIDER is set*' open_with tcp
prints 'a fabric that hangs' '*sockets is deprecated*use tcp*' open_with sockets
prints 'an unknown interface' '*no network interface eth9*' open_with 'tcp eth9'
prints 'too many parameters' '*ia_params is "tcp wire 0"*' open_with 'tcp wire 0'
FI_PROVIDER=^ofi_rxd prints 'an unreliable fabric' '*udp cannot carry DAT*FI_EP_RDM*' open_with udp
LD_LIBRARY_PATH=$scratch/broken:$LD_LIBRARY_PATH \
	prints 'no usable libfabric' '*libfabric.so.1*install libfabric*' open_with tcp

# with_interfaces COMMANDS: a container's bridge with no carrier comes first, then a management link.
with_interfaces() {
	unshare --net bash -ec "
		add() { ip link add \$1 up type veth peer name \$1p && ip address add \$2 dev \$1; }
		add docker0 172.17.0.1/16 && add usb0 169.254.3.1/16 && add lan0 192.0.2.7/24 &&
			add lan1 198.51.100.7/24
		for link in usb0 lan0 lan1; do ip link set \${link}p up; done
		$1
		datinfo"
}

prints 'no carrier and link-local come last' '*tcp/lan0*' with_interfaces :
prints 'the default route comes first' '*tcp/lan1*' with_interfaces 'ip route add default via 198.51.100.1'
