/* SPDX-License-Identifier: BSD-2-Clause */
/* dtest: checks and times sends, RDMA and atomics over one connection. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sweep.h"
#include "tools/lib/adapter.h"
#include "tools/lib/bench.h"
#include "tools/lib/options.h"
#include "tools/lib/session.h"

#define DEFAULT_SIZE (4U << 20)
#define DEFAULT_BURST 1000U
#define DEFAULT_SIGNAL_RATE 10U
#define READS 4U
#define ROUND_TRIPS 100U
#define SMALLEST_WINDOW 64U

static struct {
	uint32_t size, burst, step;
	uint32_t writes_only, one_way, ping_pong, all_sizes, is_asked_for;
} classic;

static struct sweep sweep;
static uint32_t wants_sweep, wants_timings;

static void verdict(bool passed)
{
	say("%d: DAPL Test Complete. %s", getpid(), passed ? "PASSED" : "FAILED");
}

const struct tool tool = {
	.name = "dtest",
	.synopsis = "dtest [--loopback | -h HOST] [OPTION...]",
	.examples =
		"  dtest --loopback                  latency and bandwidth by size, on this host\n"
		"  dtest                             a server, which does what its client asks\n"
		"  dtest -h node1 -b 64K             writes, reads and sends of 64 KiB\n"
		"  dtest -h node1 --ops send,write --sizes 1-4M --csv\n",
	.usage_status = 244,
	.verdict = verdict,
};

static void take_operation(const char *name)
{
	sweep.operations |= 1U << parse_word("--ops", name, operation_names);
}

static void take_operations(const char *list)
{
	parse_list(list, take_operation);
}

/* A size, or FIRST-LAST, which doubles. */
static void take_size(const char *item)
{
	const char *dash = strchr(item, '-');
	char text[32];
	uint32_t first, last;

	snprintf(text, sizeof(text), "%.*s", (int)strcspn(item, "-"), item);
	first = parse_number("--sizes", text, 1, MAX_BYTES);
	last = dash ? parse_number("--sizes", dash + 1, first, MAX_BYTES) : first;
	for (uint32_t size = first; size <= last; size *= 2) {
		if (sweep.size_count == ARRAY_SIZE(sweep.sizes))
			usage_error("--sizes takes at most %zu sizes", ARRAY_SIZE(sweep.sizes));
		sweep.sizes[sweep.size_count++] = size;
	}
}

static void take_sizes(const char *list)
{
	parse_list(list, take_size);
}

static const struct flag flags[] = {
	FLAG_SWITCH(0, "classic", "writes, 4 reads, 100 round trips (the default with -h)",
		    &classic.is_asked_for),
	FLAG_NUMBER('b', "bytes", "N", "message size (4M; 1 with -W)", &classic.size, 1, MAX_BYTES),
	FLAG_NUMBER('B', "burst", "N", "writes, or round trips with -W (1000)", &classic.burst, 1,
		    MAX_ITERATIONS),
	FLAG_NUMBER('S', "signal-rate", "N", "take a completion every N posts (10; 1 with -W)",
		    &sweep.signal_every, 1, MAX_WINDOW),
	FLAG_SWITCH('w', "writes-only", "only the writes, the last with immediate data",
		    &classic.writes_only),
	FLAG_SWITCH('u', "one-way", "only the client writes and reads", &classic.one_way),
	FLAG_SWITCH('W', "ping-pong", "a ping-pong of RDMA writes", &classic.ping_pong),
	/* Test suites look for the words "validate data" before they use it. */
	FLAG_SWITCH('D', "validate", "validate data in each ping-pong (-W, or a sweep's)",
		    &sweep.check_each),
	FLAG_SWITCH('a', "all-sizes", "-W at powers of two, and next to them, up to -b",
		    &classic.all_sizes),
	FLAG_NUMBER('i', "step", "N", "-a at multiples of N instead", &classic.step, 1, MAX_BYTES),
	FLAG_SWITCH(0, "sweep", "latency and bandwidth by size (the default with --loopback)",
		    &wants_sweep),
	FLAG(0, "ops", "LIST", "sweep send, write, read, fetch-add, compare-swap (all)",
	     .take = take_operations),
	FLAG(0, "sizes", "LIST", "sweep these sizes; A-B doubles (8,64,512,4K,64K,1M)",
	     .take = take_sizes),
	FLAG_NUMBER(0, "duration", "MS", "time for each measurement of a sweep (50)",
		    &sweep.duration_ms, 1, 3600000),
	FLAG_NUMBER(0, "iterations", "N", "a fixed count for each instead", &sweep.iterations, 1,
		    MAX_ITERATIONS),
	FLAG_NUMBER(0, "window", "N", "operations outstanding in a sweep (64)", &sweep.window, 1,
		    MAX_WINDOW),
	FLAG('p', "poll", NULL, "--mode poll (a sweep's default)", .number = &settings.mode,
	     .value = MODE_POLL),
	FLAG('c', "cno", NULL, "--mode cno", .number = &settings.mode, .value = MODE_CNO),
	FLAG_NUMBER('d', "delay", "SECONDS", "the server's pause before it accepts",
		    &settings.accept_delay, 0, 86400),
	FLAG_SWITCH('t', "timings", "print what set-up and tear-down cost", &wants_timings),
	FLAG('U', "usage", NULL, "the same as --help", .take = options_help),
	{ 0 },
};

static void show(const struct outcome *outcome)
{
	const struct round *round = &outcome->round;
	struct result result = outcome->result;
	const char *note = partial_note(&result);
	double us = result.seconds * 1e6;

	if (round->latency) {
		say("%d: %s PingPong: (%" PRIu64 " x %u) Total %6.2f us: latency %3.2f us, "
		    "BW %4.2f MB/s%s",
		    getpid(), round->operation == OP_SEND ? "Message" : "RDMA write",
		    result.count / 2, result.bytes, us, result.mean_us, result_bandwidth(&result),
		    note);
	} else if (round->operation == OP_READ) {
		say("%d: RDMA read:   Total=%10.2f usec, %3" PRIu64 " bursts, itime=%10.2f usec, "
		    "pc=%" PRIu64 "%s",
		    getpid(), us, result.count, us / (double)result.count, outcome->empty_polls,
		    note);
	} else {
		result.count *= round->both_ways ? 2 : 1;
		say("%d: RDMA write (%s-direction): Total=%6.2f usec, itime=%6.2f us, poll=%" PRIu64
		    ", %" PRIu64 " x %u, %4.2f MB/sec%s",
		    getpid(), round->both_ways ? "bi" : "uni", us, us / (double)result.count,
		    outcome->empty_polls, result.count, result.bytes, result_bandwidth(&result),
		    note);
	}
	report(&result);
}

static void run_all_sizes(struct round round)
{
	uint32_t done = 0;

	for (uint32_t centre = MAX(classic.step, 1); done < classic.size;
	     centre += classic.step ? classic.step : centre) {
		for (round.size = MAX(centre - 1, done + 1);
		     round.size <= MIN(centre + 1, classic.size); round.size++)
			bench_run(&round, show);
		done = centre + 1;
	}
}

static void run_ping_pong(void)
{
	struct round round = { .operation = OP_WRITE,
			       .latency = true,
			       .size = classic.size,
			       .count = classic.burst,
			       .signal_every = sweep.signal_every,
			       .check_each = sweep.check_each };

	if (classic.all_sizes)
		run_all_sizes(round);
	else
		bench_run(&round, show);
}

static void run_writes_reads_sends(void)
{
	struct round round = { .operation = OP_WRITE,
			       .size = classic.size,
			       .count = classic.burst,
			       .signal_every = sweep.signal_every,
			       .both_ways = !classic.one_way,
			       .immediate =
				       classic.writes_only && adapter_has(DAT_IB_ATTR_IMMED_DATA) };

	bench_run(&round, show);
	if (classic.writes_only)
		return;
	round.operation = OP_READ;
	round.count = READS;
	if (bench_supports(OP_READ))
		bench_run(&round, show);
	round.operation = OP_SEND;
	round.latency = true;
	round.both_ways = false;
	round.count = MIN(classic.burst, ROUND_TRIPS);
	bench_run(&round, show);
}

static bool is_ping_pong(void)
{
	return classic.ping_pong || classic.all_sizes || sweep.check_each;
}

static void complete_classic_options(void)
{
	classic.all_sizes |= classic.step;
	if (!classic.size)
		classic.size = is_ping_pong() && !classic.all_sizes && !sweep.check_each ?
				       1 :
				       DEFAULT_SIZE;
	/* The smallest size that -i measures is one below its step. */
	if (classic.step > classic.size + 1)
		usage_error("-i %u leaves no size to measure up to -b %u", classic.step,
			    classic.size);
	if (!classic.burst)
		classic.burst = DEFAULT_BURST;
	if (!sweep.signal_every)
		sweep.signal_every = is_ping_pong() ? 1 : DEFAULT_SIGNAL_RATE;
}

static void run_classic(void)
{
	bench_open(classic.size, 1, MIN(MAX(2 * sweep.signal_every, SMALLEST_WINDOW), MAX_WINDOW));
	if (is_ping_pong())
		run_ping_pong();
	else
		run_writes_reads_sends();
}

static bool is_sweep(void)
{
	bool has_classic_flag = classic.is_asked_for || classic.size || classic.burst ||
				classic.step || classic.writes_only || classic.one_way ||
				classic.ping_pong || classic.all_sizes;
	bool has_sweep_flag = wants_sweep || sweep.operations || sweep.size_count ||
			      sweep.iterations || sweep.duration_ms || sweep.window;

	if (has_classic_flag && has_sweep_flag)
		usage_error("a sweep takes none of --classic, -b, -B, -w, -u, -W, -a and -i");
	return has_sweep_flag ||
	       (settings.loopback && !has_classic_flag && !sweep.check_each && !sweep.signal_every);
}

static void report_timings(void)
{
	double connect = bench_connect_seconds(), total;
	char prefix[16];

	snprintf(prefix, sizeof(prefix), "%d: ", getpid());
	total = costs_report(prefix);
	say("%sconnect: %13.2f usec", prefix, connect * 1e6);
	report(&(struct result){ .test = "connect", .count = 1, .seconds = connect });
	say("%sTOTAL: %15.2f usec", prefix, total * 1e6);
}

int main(int argc, char **argv)
{
	bool sweeps;

	settings.qualifier = 45248;
	options_parse(argc, argv, dtest_family_flags, flags, NULL);
	settings.server = !settings.host;
	sweeps = is_sweep();
	if (!sweeps)
		complete_classic_options();

	session_start(sweeps ? MODE_POLL : MODE_WAIT);
	if (settings.server) {
		bench_open(0, 0, 0);
		bench_serve(show);
	} else if (sweeps) {
		sweep_run(&sweep);
	} else {
		run_classic();
	}
	bench_close();
	session_end();
	if (wants_timings)
		report_timings();
	return succeed();
}
