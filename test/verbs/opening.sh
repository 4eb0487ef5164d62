#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Inside the guest: what opens, what is discovered, and the code and reason of each failure.
set -u
# shellcheck source=test/verbs/adapters.sh
. "${top_srcdir:?}/test/verbs/adapters.sh"

no_device=DAT_PROVIDER_NOT_FOUND/DAT_RESOURCE_DEVICE
down=DAT_INVALID_ADDRESS/DAT_INVALID_ADDRESS_UNREACHABLE
no_address=DAT_INVALID_ADDRESS/DAT_INVALID_ADDRESS_UNSUPPORTED
no_memory=DAT_INSUFFICIENT_RESOURCES/DAT_RESOURCE_MEMORY
bad_setting=DAT_INVALID_PARAMETER/
little_memory=(prlimit --memlock=65536)
unprivileged=(setpriv --bounding-set -ipc_lock)

[[ -d /run/job ]] || { echo "opening.sh: for the guest only; see test/vm/run" >&2 && exit 2; }

opens ofa rdma0 'opened rxe0'
opens ofa '198.51.100.2 0' 'opened rxe2'
opens oscm rxe1 'opened rxe1'
opens oucm $'rxe2\t 0x1 ' 'opened rxe2'
opens oscm rxe0 'opened rxe0' "${little_memory[@]}"
opens oscm rxe0 'opened rxe0' env DAPL_IB_PKEY=0x7fff

opens ofa 'ib0 0' "$no_device: there is no network interface ib0; *"
opens ofa '127.0.0.1 0' "$no_device: the address is on lo, which has no RDMA device; *"
opens ofa '192.0.2.9 0' "$no_address: 192.0.2.9 is not an address of this host; *"
opens oscm 'mlx4_0 1' "$no_device: there is no RDMA device mlx4_0; this host has *rxe0*"
opens oscm 'rxe0 2' "$no_device: rxe0 has no port 2; *"
opens oscm rxe0 "$no_device: there is no network interface eth9; *" env DAPL_SCM_NETDEV=eth9
opens oscm rxe0 "$bad_setting: port 1 of rxe0 has no partition key 0x8002; *" env DAPL_IB_PKEY=0x8002
opens oucm rxe0 "$bad_setting: port 1 of rxe0 has no partition key 0x0002; *" env DAPL_IB_PKEY=2
opens ofa rdma0 'opened rxe0' env DAPL_IB_PKEY=0x7fff
opens ofa rdma0 "$bad_setting: the interface is in partition 0xffff, *" env DAPL_IB_PKEY=0x8002
for entry in ofa:rdma0 oscm:rxe0 oucm:rxe0; do
	opens "${entry%:*}" "${entry#*:}" "$bad_setting: DAPL_IB_PKEY is \"80a2\"; *" env DAPL_IB_PKEY=80a2
done
# shellcheck disable=SC2016 # for the inner shell
opens oscm rxe0 '*: rxe0 needs /dev/infiniband/uverbs?, which is missing; *' \
	unshare --mount sh -c 'mount -t tmpfs tmpfs /dev/infiniband && exec "$@"' sh
opens oucm rxe0 "$bad_setting: port 1 of rxe0 has no GID at index 99; *" env DAPL_GID_INDEX=99
for entry in ofa:rdma0 oscm:rxe0 oucm:rxe0; do
	opens "${entry%:*}" "${entry#*:}" "$no_memory: the memlock limit of 64 KiB is too low *" \
		"${little_memory[@]}" "${unprivileged[@]}"
done

ip link add spare0 type dummy
ip link set spare0 addrgenmode none
rdma link add spare type rxe netdev spare0
opens ofa spare0 "$down: interface spare0 is down; *"
opens oscm 'spare 1' "$down: port 1 of spare is down, not active; *"
opens oucm spare "$down: port 1 of spare is down, not active; *"
names=$(discovered)
ip link set spare0 up
opens ofa spare0 "$no_address: interface spare0 has no IP address; *"
rdma link delete spare
ip link delete spare0

expect "discovery of a port that is down" '!(*spare*)' "$names"
# The link's two ends are faster than rxe0.
expect discovery "ofa-v2-cma-roe-rdma[12] ofa-v2-cma-roe-rdma[12] \
ofa-v2-rxe1-1 ofa-v2-rxe2-1 ofa-v2-rxe1-1u ofa-v2-rxe2-1u \
ofa-v2-cma-roe-rdma0 ofa-v2-rxe0-1 ofa-v2-rxe0-1u * ofa-v2-rxe0-1s ofa-v2-scm-roe-rxe0-1 " "$names"
