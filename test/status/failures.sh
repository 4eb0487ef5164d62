#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# What a job says when a connection or a registration fails, on $DAT_TEST_ADAPTER.
set -uo pipefail
# shellcheck source=../lib.sh
. "${top_srcdir:?}/test/lib.sh"
adapter=${DAT_TEST_ADAPTER:-ofa-v2-shm}
prefix="^[0-9:.]+Z ${HOSTNAME//[()]/.} dapl\[[0-9]+\]: "

# meet HOW [WRAPPER...]
meet() {
	output=$("${@:2}" "${top_builddir:?}/test/status/fail" "$adapter" "$1" 2>&1) ||
		wrong "the program failed"
}

begin "a connection that ends well is silent"
meet nothing
lacks .

begin "a refused connect is reported once, with the peer"
meet refused
shows_lines 1 .
shows "$prefix$adapter: the connect to [0-9.]+, qualifier 4711, was refused; check that"

begin "a connect that times out"
meet timeout
shows "$prefix$adapter: the connect to [0-9.]+, qualifier 4711, timed out; check that"

begin "a broken connection gives its cause"
meet broken
shows "the connection to .* broke with DAT_DTO_ERR_REMOTE_ACCESS: the peer refused access"

begin "DAPL_DBG_TYPE=0 silences it"
meet broken env DAPL_DBG_TYPE=0
lacks .

begin "the log has events in words"
meet broken env DAPL_DBG_TYPE=cm,dto
shows ': DAT_CONNECTION_EVENT_ESTABLISHED' 'request of 8 bytes failed with DAT_DTO_ERR_REMOTE_ACCESS'

if [[ $adapter == ofa-v2-@(shm|tcp) ]]; then
	begin "a receive that is freed under a last message is silent"
	meet teardown
	lacks .
fi

if [[ $adapter == ofa-v2-shm ]]; then
	begin "shm says that it cannot reach another host"
	meet unreachable
	shows "$prefix$adapter: 203.0.113.9, qualifier 4711, is unreachable; .*only this host.*ofa-v2-tcp"
elif [[ $adapter != ofa-v2-tcp ]]; then
	begin "a registration over the memlock limit is reported once"
	meet memlock "$top_srcdir/test/as-user" prlimit --memlock=$((8 << 20))
	shows_lines 1 .
	shows "${prefix}cannot register memory: locked memory is limited to 8192 KiB; set .ulimit -l"
fi
