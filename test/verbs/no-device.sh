#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The verbs providers on a host with no RDMA device.
set -u
# shellcheck source=test/verbs/adapters.sh
. "${top_srcdir:?}/test/verbs/adapters.sh"

if compgen -G '/sys/class/infiniband/*' >/dev/null; then
	echo "this host has an RDMA device"
	exit 77
fi

for library in ofa oscm oucm; do
	opens $library "ib0 1" \
		'DAT_INSUFFICIENT_RESOURCES/DAT_RESOURCE_DEVICE: this host has no RDMA device; *'
	for params in "" " " "ib0 one" "ib0 1 2" "ib0 256" "ib0 -1"; do
		opens $library "$params" \
			"DAT_INVALID_ADDRESS/DAT_INVALID_ADDRESS_MALFORMED: ia_params is \"$params\"; *"
	done
done
expect discovery "" "$(discovered)"
