/* SPDX-License-Identifier: BSD-2-Clause */
/* dtestsrq: checks messages that reach many endpoints through one shared receive queue. */
#include <stdlib.h>

#include "tools/lib/adapter.h"
#include "tools/lib/exchange.h"
#include "tools/lib/options.h"
#include "tools/lib/session.h"

#define SIZE_WITHOUT_MTU 4096

static struct exchange exchange = { .links = 1, .messages = 1, .bursts = 3, .shared_receives = 1 };
static const char *typed_address;

static void verdict(bool passed)
{
	say(" DAPL %s %s Test %s.", exchange.datagram ? "UD" : "RC",
	    exchange.shared_receives ? "SRQ" : "none SRQ", passed ? "Complete" : "FAILED");
}

const struct tool tool = {
	.name = "dtestsrq",
	.synopsis = "dtestsrq [--loopback | -h HOST] [OPTION...]",
	.examples =
		"  dtestsrq --loopback -c 8 -B 16    both ends on this host\n"
		"  dtestsrq                          a server, which does what its client asks\n"
		"  dtestsrq -h node1 -c 100 -t 1000  100 connections, 1000 bursts\n",
	.usage_status = 244,
	.old_client_calls_qualifier = true,
	.verdict = verdict,
};

static const struct flag flags[] = {
	FLAG_NUMBER('c', "connections", "N", "connections (1)", &exchange.links, 1, 100),
	FLAG_NUMBER('B', "burst", "N", "messages on each in a burst (1)", &exchange.messages, 1,
		    100),
	FLAG_NUMBER('t', "bursts", "N", "bursts (3)", &exchange.bursts, 1, MAX_ITERATIONS),
	FLAG_NUMBER('b', "bytes", "N", "message size (the MTU)", &exchange.size, EXCHANGE_MIN_SIZE,
		    MAX_BYTES),
	FLAG_NUMBER('p', "qualifier", "N", "connection qualifier (45248)", &settings.qualifier, 1,
		    INT32_MAX),
	FLAG_NUMBER('S', "srq", "0|1", "use a shared receive queue (1)", &exchange.shared_receives,
		    0, 1),
	FLAG_SWITCH('u', "ud", "unreliable datagrams", &exchange.datagram),
	FLAG('l', "lid", "N", "ignored: the server tells its address", .text = &typed_address),
	FLAG('q', "qpn", "N", "ignored likewise", .text = &typed_address),
	{ 0 },
};

int main(int argc, char **argv)
{
	settings.qualifier = 45248;
	options_parse(argc, argv, dtest_family_flags, flags, NULL);
	if (typed_address && !settings.host && !settings.loopback)
		usage_error("give -h HOST: the client gets the LID and QP number from the server");
	settings.server = !settings.host;

	session_start(MODE_WAIT);
	if (!exchange.size)
		exchange.size =
			(uint32_t)strtoul(adapter_attribute("DAT_IB_TRANSPORT_MTU"), NULL, 10);
	if (!exchange.size)
		exchange.size = SIZE_WITHOUT_MTU;
	exchange_connect(&exchange);
	say(" ALL %u CONNECTED on %s!", exchange.links, settings.server ? "server" : "client");
	exchange_run();
	exchange_close();
	session_end();
	return succeed();
}
