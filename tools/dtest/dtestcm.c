/* SPDX-License-Identifier: BSD-2-Clause */
/* dtestcm: times the making of many connections. */
#include <stdio.h>
#include <sys/resource.h>

#include "tools/lib/adapter.h"
#include "tools/lib/link.h"
#include "tools/lib/options.h"
#include "tools/lib/peer.h"
#include "tools/lib/report.h"
#include "tools/lib/session.h"
#include "tools/lib/watch.h"

#define MAX_CONNECTIONS 1000000U
/* Enough for the standard streams, this program's own descriptors and an adapter's. */
#define OTHER_DESCRIPTORS 32U

static struct links links = { .count = 1000, .burst = 100 };
static uint32_t many_listeners, datagram;

/* DAT has no status for running out of descriptors, and only some providers use them this way. */
static void mention_descriptor_limit(void)
{
	struct rlimit limit;

	if (!is_silent() && !getrlimit(RLIMIT_NOFILE, &limit) &&
	    limit.rlim_cur < links.count + links.listeners + OTHER_DESCRIPTORS)
		fprintf(stderr,
			"%s: each of the %u connections may need a file descriptor, "
			"and ulimit -n allows %ju descriptors\n",
			tool.name, links.count, (uintmax_t)limit.rlim_cur);
}

static void verdict(bool passed)
{
	if (!passed)
		mention_descriptor_limit();
	say(" DAPL Connection Test %s.", passed ? "Complete" : "FAILED");
}

const struct tool tool = {
	.name = "dtestcm",
	.synopsis = "dtestcm [--loopback | -h HOST] [OPTION...]",
	.examples = "  dtestcm --loopback               1000 connections on this host\n"
		    "  dtestcm                          a server, which does what its client asks\n"
		    "  dtestcm -h node1 -c 500 -b 20    500 connections, 20 at a time\n",
	.usage_status = 244,
	.verdict = verdict,
};

static const struct flag flags[] = {
	FLAG_NUMBER('c', "connections", "N", "connections (1000)", &links.count, 1,
		    MAX_CONNECTIONS),
	FLAG_NUMBER('b', "burst", "N", "connections under way at once (100)", &links.burst, 1,
		    MAX_CONNECTIONS),
	FLAG_NUMBER('p', "qualifier", "N", "first connection qualifier (45248)",
		    &settings.qualifier, 1, INT32_MAX),
	FLAG_SWITCH('m', "many-listeners", "a service point for each place in the burst",
		    &many_listeners),
	FLAG('w', "wait", NULL, "--mode wait, where the default is poll", .number = &settings.mode,
	     .value = MODE_WAIT),
	FLAG_SWITCH('u', "ud", "resolve datagram addresses instead", &datagram),
	FLAG_NUMBER('d', "delay", "SECONDS", "the server's pause before it accepts",
		    &settings.accept_delay, 0, 86400),
	{ 0 },
};

static void show(uint64_t done, double seconds, const char *status)
{
	struct result result = { "connections", status, 0, done, .seconds = seconds };

	if (!status)
		say(" ALL %u CONNECTED on %s!", links.count, settings.server ? "Server" : "Client");
	say(" Connections: %8.2f usec, CPS %7.2f Total %4.2f secs, poll_cnt=%" PRIu64
	    ", Num=%" PRIu64 "%s",
	    seconds * 1e6 / (double)done, result_rate(&result), seconds,
	    links.connections.empty_polls, done, partial_note(&result));
	report(&result);
}

int main(int argc, char **argv)
{
	struct queue transfers;

	settings.qualifier = 45248;
	options_parse(argc, argv, dtest_family_flags, flags, NULL);
	settings.server = !settings.host;

	session_start(MODE_POLL);
	peer_share("connections", &links.count, 1, MAX_CONNECTIONS);
	peer_share("burst", &links.burst, 1, MAX_CONNECTIONS);
	peer_share("many listeners", &many_listeners, 0, 1);
	peer_share("datagrams", &datagram, 0, 1);
	links.listeners = many_listeners ? links.burst : 1;
	links.datagram = datagram;

	queue_create(&transfers, 1, DAT_EVD_DTO_FLAG);
	links_create(&links);
	for (uint32_t i = 0; i < links.count; i++)
		link_create_endpoint(&links, i,
				     &(struct endpoint_shape){ &transfers, &transfers, 1, 1, 1, 1,
							       DAT_HANDLE_NULL });
	links_listen(&links);
	task_begin("connecting", links.count, show);
	links_connect(&links);
	task_end();

	links_free(&links);
	queue_free(&transfers);
	session_end();
	say(" TOTAL: %8.2f sec", costs_report(" "));
	return succeed();
}
