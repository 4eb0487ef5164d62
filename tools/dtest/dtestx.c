/* SPDX-License-Identifier: BSD-2-Clause */
/* dtestx: checks the InfiniBand extensions: immediate data, atomics and datagrams. */
#include <stdio.h>

#include "tools/lib/adapter.h"
#include "tools/lib/bench.h"
#include "tools/lib/exchange.h"
#include "tools/lib/options.h"
#include "tools/lib/peer.h"
#include "tools/lib/session.h"
#include "tools/lib/watch.h"

#define DEFAULT_DATAGRAM_ENDPOINTS 4
#define ATOMICS 4

static uint32_t size = 256, endpoints, datagram, many_servers;
static uint32_t is_client, wants_counters, query_only;

static void verdict(bool passed)
{
	if (!query_only)
		say(" IB extension test - %s test %s", datagram ? "UD" : "immed/atomic",
		    passed ? "PASSED" : "FAILED");
}

const struct tool tool = {
	.name = "dtestx",
	.synopsis = "dtestx [--loopback | [-c] -h HOST | -q] [OPTION...]",
	.examples = "  dtestx --loopback          immediate data and atomics, on this host\n"
		    "  dtestx                     a server, which does what its client asks\n"
		    "  dtestx -c -h node1 -U 16   datagrams from 16 endpoints\n"
		    "  dtestx -q                  the adapter's attributes\n",
	.usage_status = 244,
	.verdict = verdict,
};

static const struct flag flags[] = {
	FLAG_SWITCH('c', "client", "be the client; -h alone does so except with -u or -U",
		    &is_client),
	FLAG_NUMBER('b', "bytes", "N", "message size (256)", &size, 1, MAX_BYTES),
	FLAG_SWITCH('u', "ud", "unreliable datagrams, from 4 endpoints", &datagram),
	FLAG_NUMBER('U', "ud-endpoints", "N", "unreliable datagrams, from N endpoints", &endpoints,
		    1, 1000),
	FLAG_SWITCH('m', "many-servers", "as many datagram endpoints on the server too",
		    &many_servers),
	FLAG_SWITCH('p', "counters", "print the adapter's counters at the end", &wants_counters),
	FLAG_SWITCH('q', "query", "print attributes after a query-only open", &query_only),
	{ 0 },
};

static void query(void)
{
	DAT_PROVIDER_ATTR provider = {};
	DAT_IA_ATTR limits;
	DAT_RETURN status;
	DAT_IA_HANDLE ia;

	watch_start();
	if (settings.adapter) {
		snprintf(adapter.name, sizeof(adapter.name), "%s", settings.adapter);
	} else {
		adapter_open(NULL);
		adapter_close();
	}
	status = dat_ib_open_query(adapter.name, &ia, DAT_IA_FIELD_ALL, &limits,
				   DAT_PROVIDER_FIELD_ALL, &provider);
	if (status != DAT_SUCCESS)
		fail("cannot query %s: %s", adapter.name, open_failure(status));
	say(" Open_Query: %s num_attrs = %d", adapter.name, provider.num_provider_specific_attr);
	for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; i++) {
		const DAT_NAMED_ATTR *attribute = &provider.provider_specific_attr[i];

		say(" Open_Query: Provider Specific Attribute[%d] %s=%s", i, attribute->name,
		    attribute->value);
		report(&(struct result){ .test = attribute->name, .status = attribute->value });
	}
	MUST(dat_ib_close_query(ia));
}

static const char *const test_names[OP_KINDS] = {
	[OP_WRITE] = "RDMA_WRITE_WITH_IMMEDIATE_DATA",
	[OP_COMPARE_SWAP] = "CMP_SWAP",
	[OP_FETCH_ADD] = "FETCH_ADD",
};

static void show(const struct outcome *outcome)
{
	struct result result = outcome->result;

	result.test = test_names[outcome->round.operation];
	if (!result.status)
		say(" %s test - PASSED", result.test);
	report(&result);
}

static void test_atomic(enum operation operation)
{
	struct round round = { .operation = operation,
			       .size = sizeof(uint64_t),
			       .count = ATOMICS,
			       .both_ways = true };

	if (bench_supports(operation)) {
		bench_run(&round, show);
		return;
	}
	say(" %s test - skipped, as %s has no such operation", test_names[operation], adapter.name);
	report(&(struct result){ .test = test_names[operation], .status = "unsupported" });
}

static void test_connected(void)
{
	struct round write = { .operation = OP_WRITE,
			       .size = size,
			       .count = 1,
			       .both_ways = true,
			       .immediate = true };

	bench_open(size, 1, ATOMICS);
	if (settings.server) {
		bench_serve(show);
	} else {
		bench_run(&write, show);
		test_atomic(OP_COMPARE_SWAP);
		test_atomic(OP_FETCH_ADD);
	}
	bench_close();
}

static void test_datagrams(void)
{
	exchange_connect(
		&(struct exchange){ .links = endpoints ? endpoints : DEFAULT_DATAGRAM_ENDPOINTS,
				    .messages = 1,
				    .bursts = 2,
				    .size = MAX(size, EXCHANGE_MIN_SIZE),
				    .datagram = true,
				    .one_server_endpoint = !many_servers });
	exchange_run();
	exchange_close();
}

/* The provider writes them itself, in its own form. */
static void print_counters(void)
{
	if (is_silent())
		return;
	if (adapter_has(DAT_IB_ATTR_COUNTERS))
		MUST(dat_ib_print_counters(adapter.ia, DCNT_IA_ALL_COUNTERS, 0));
	else
		say(" %s keeps no counters", adapter.name);
}

int main(int argc, char **argv)
{
	settings.qualifier = 31112;
	options_parse(argc, argv, dtest_family_flags, flags, NULL);
	datagram = datagram || endpoints || many_servers;
	if (is_client && !settings.host && !settings.loopback)
		usage_error("-c needs -h HOST");
	/* Both ends of a datagram test may name each other. */
	settings.server = !query_only && !is_client && (datagram || !settings.host);
	if (query_only) {
		query();
		return succeed();
	}

	session_start(MODE_WAIT);
	peer_share("datagrams", &datagram, 0, 1);
	if (datagram)
		test_datagrams();
	else
		test_connected();
	if (wants_counters)
		print_counters();
	session_end();
	return succeed();
}
