/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of DAT_STATS, and their summary. */
#include "dat/trace/counters.h"

#include "common/log.h"
#include "dat/trace/guard.h"

#include <inttypes.h>
#include <string.h>

#define LABEL_MAX (ADDRESS_TEXT_MAX + 24)

/* The arguments for SECONDS. No floating point, whose decimal point follows the locale. */
#define SECONDS "%" PRIu64 ".%06" PRIu64 " s"
#define IN_SECONDS(nanoseconds) (nanoseconds) / NS_PER_SECOND, (nanoseconds) % NS_PER_SECOND / 1000

struct total {
	uint64_t count;
	uint64_t sum;
};

static const char *const kinds[TRANSFER_ROLE_COUNT] = {
	[ROLE_SEND] = "send",
	[ROLE_RECEIVE] = "receive",
	[ROLE_RDMA_WRITE] = "RDMA write",
	[ROLE_RDMA_READ] = "RDMA read",
	[ROLE_ATOMIC] = "atomic",
};

void stats_count(struct stats_counter *counter, uint64_t amount)
{
	unsigned long low = (unsigned long)amount;
	bool has_wrapped = (counter->low += low) < low;

	if (low != amount || has_wrapped)
		counter->high += (unsigned long)(amount >> 32) + has_wrapped;
}

void stats_tally(struct stats_tally *tally, uint64_t amount)
{
	stats_count(&tally->count, 1);
	stats_count(&tally->sum, amount);
}

static uint64_t take_counter(struct stats_counter *counter)
{
	return ((uint64_t)atomic_exchange(&counter->high, 0) << 32) +
	       atomic_exchange(&counter->low, 0);
}

static struct total take(struct stats_tally *tally)
{
	return (struct total){ take_counter(&tally->count), take_counter(&tally->sum) };
}

static PRINTF_LIKE(1) void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write("dat", LOG_TO_STDERR, format, arguments);
	va_end(arguments);
}

static void say_row(size_t role, const char *label, struct total total)
{
	if (total.count)
		say("  %-10s %10" PRIu64 " %14" PRIu64 "  %s", kinds[role], total.count, total.sum,
		    label);
}

static void print_peer(size_t role, struct stats_peer *peer)
{
	char label[LABEL_MAX + sizeof("peer  qualifier ")] = "peer unknown";
	struct total total = take(&peer->transfers[role]);

	if (total.count && peer->key)
		snprintf(label, sizeof(label), "peer %s qualifier %" PRIu64, peer->address,
			 peer->qualifier);
	say_row(role, label, total);
}

static void print_transfers(struct stats_counters *counters, size_t role)
{
	struct total sizes[SIZE_CLASS_COUNT];
	struct total all = {};
	char label[LABEL_MAX];

	for (size_t i = 0; i < SIZE_CLASS_COUNT; i++) {
		sizes[i] = take(&counters->transfers[role][i]);
		all.count += sizes[i].count;
		all.sum += sizes[i].sum;
	}
	say_row(role, "in all", all);
	for (size_t i = 0; i < SIZE_CLASS_COUNT; i++) {
		uint64_t largest = UINT64_C(1) << i;

		snprintf(label, sizeof(label), "size %" PRIu64 " to %" PRIu64,
			 i ? largest / 2 + 1 : 0, largest);
		say_row(role, label, sizes[i]);
	}
	for (size_t i = 0; i < PEER_COUNT; i++) {
		if (counters->peers[i].key)
			print_peer(role, &counters->peers[i]);
	}
	print_peer(role, &counters->unknown_peer);
}

static void print_time(const char *label, struct stats_tally *tally)
{
	struct total total = take(tally);

	say("  %s: %" PRIu64 " in " SECONDS, label, total.count, IN_SECONDS(total.sum));
}

void stats_print(struct stats_counters *counters, uint64_t nanoseconds)
{
	struct total posted = take(&counters->posted_receives);
	struct trace_guard guard;

	trace_guard_enter(&guard);
	say("statistics for " SECONDS, IN_SECONDS(nanoseconds));
	say("  %-10s %10s %14s", "kind", "operations", "bytes");
	for (size_t role = 0; role < TRANSFER_ROLE_COUNT; role++)
		print_transfers(counters, role);
	say("  receives posted: %" PRIu64 ", with room for %" PRIu64 " bytes", posted.count,
	    posted.sum);
	say("  registered bytes: %" PRIu64 " in all, at most %zu at once",
	    take(&counters->registered_bytes).sum, atomic_exchange(&counters->peak_registered, 0));
	print_time("registrations", &counters->registration_time);
	print_time("deregistrations", &counters->deregistration_time);
	print_time("waits", &counters->waits);
	print_time("empty polls", &counters->empty_polls);
	say("  failures: %" PRIu64 " calls, %" PRIu64 " completions",
	    take_counter(&counters->failed_calls), take_counter(&counters->failed_completions));
	trace_guard_leave(&guard, true);
}

void stats_clear(struct stats_counters *counters)
{
	memset(counters, 0, offsetof(struct stats_counters, peers));
	for (size_t i = 0; i < PEER_COUNT; i++) {
		if (counters->peers[i].key)
			memset(counters->peers[i].transfers, 0,
			       sizeof(counters->peers[i].transfers));
	}
}
