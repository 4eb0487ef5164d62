#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# Where the tools listen when they are given no --port. So this has a network namespace of its own.
if [[ ${1:-} != isolated ]]; then
	if ! "${top_srcdir:?}/test/isolate" /bin/ip link add near type veth peer name far; then
		echo 'SKIP: this host gives no network namespace with a veth pair'
		exit 77
	fi
	exec "$top_srcdir/test/isolate" bash "$0" isolated
fi
# shellcheck source=test/tools/tools.sh
. "${top_srcdir:?}/test/tools/tools.sh"

/bin/ip -batch - <<'END' || exit
link add near type veth peer name far
address add 192.0.2.1/24 dev near
address add 198.51.100.1/24 dev far
link set near up
link set far up
END
export LSAN_OPTIONS=fast_unwind_on_malloc=0:print_suppressions=0:suppressions=$top_srcdir/test/stress/tcp.supp
export DAT_OVERRIDE=$scratch/dat.conf
{
	entry near 'tcp near' libdaploofi.so.2
	entry far 'tcp far' libdaploofi.so.2
	entry tcp tcp libdaploofi.so.2
	entry shm '' libdaploshm.so.2
	entry alias '' libdaploshm.so.2
} >"$DAT_OVERRIDE"
transfers=(-i 5 client SR server SR)

# Qualifiers that end in the same four digits start from the same port.
serve_as low dapltest -T S -D shm -n 53000 -d
serve_as high dapltest -T S -D shm -n 63000 -d
try 0 dapltest -T T -s localhost -D shm -n 63000 "${transfers[@]}"
try 0 dapltest -T P -s localhost -D alias -n 53000 -i 5 RW
shows '^Opened alias' 'The server opened shm'
try 0 dapltest -T Q -s localhost -D shm -n 53000
server_ends low
shows 'TCP port 23000' 'Performance Test Finished'
lacks Transaction
# Nothing is on the first port now.
try 0 dapltest -T Q -s localhost -n 63000
server_ends high
shows 'TCP port 23001' 'Transaction Test Finished'
lacks Performance

try 1 dapltest -T Q -s localhost --timeout 1
shows 'no dapltest server at localhost, TCP ports 22000 to 22015: Connection refused'

# A server with one client to give is not used up by a client that only looks at it.
serve_as low dtestsrq -P shm -p 35248
serve_as high dtestsrq -P shm
try 0 dtestsrq -h localhost -P shm -c 2
server_ends high
shows 'ALL 2 CONNECTED'
try 0 dtestsrq -h localhost -P shm -p 35248 -c 3
server_ends low
shows 'ALL 3 CONNECTED'

# Another program has the first port, and never answers.
start python3 -c "
import signal, socket
listener = socket.create_server(('', 22000))
signal.pause()"
await listens_on 22000
serve_as only dapltest -T S -D shm
try 0 dapltest -T Q -s 127.0.0.1 -D shm
server_ends only
kill "$background"
wait "$background" 2>/dev/null
background=''

if [[ ! -e ${top_builddir:?}/.libs/libdaploofi.so.2 ]]; then
	skip 'adapters with addresses of their own: the build has no libfabric provider'
	exit
fi

# One qualifier on three adapters. The address counts for more than the name, and the provider most.
for name in shm near far; do
	serve_as $name dapltest -T S -D $name
done
try 0 dapltest -T T -s 198.51.100.1 -D far "${transfers[@]}"
lacks 'The server opened'
try 0 dapltest -T T -s 198.51.100.1 -D near "${transfers[@]}"
shows 'The server opened far'
try 0 dapltest -T T -s 198.51.100.1 -D shm "${transfers[@]}"
lacks 'The server opened'
try 1 dapltest -T Q -s localhost
shows 'several dapltest servers at localhost would do' '--port 22002 has far, qualifier 62000'
try 0 dapltest -T Q -s localhost -D shm
server_ends shm
shows_lines 1 'Transaction Test Finished'
try 0 dapltest -T T -s 198.51.100.1 "${transfers[@]}"
shows '^Opened far'
try 0 dapltest -T Q -s localhost -D far
server_ends far
shows_lines 3 'Transaction Test Finished'
# The client of a server that has gone neither tests nor ends its neighbour.
try 1 dapltest -T Q -s 198.51.100.1 -D far
shows 'no dapltest server at 198.51.100.1 is for far and qualifier 62000; --port 22001 has near'
try 0 dapltest -T Q -s localhost -D far --port 22001
server_ends near
lacks 'Test Finished'

# Over another network, as that of management, a server of any name will do.
/bin/ip address add 203.0.113.1/32 dev lo
serve_as near dapltest -T S -D near
try 0 dapltest -T Q -s 203.0.113.1 -D far
server_ends near

for setting in '' near; do
	DAPL_OFI_NETDEV=$setting listens_on_loopback_only tcp
done
