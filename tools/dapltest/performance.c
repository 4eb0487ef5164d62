/* SPDX-License-Identifier: BSD-2-Clause */
/* dapltest -T P: the throughput and cost of pipelined RDMA. */
#include "dapltest.h"

#define MEBIBYTE 1048576.0
#define LATENCY_SAMPLES 1000U

static struct transfer transfer;
static uint32_t iterations = 1000, pipeline;
static struct result latency;
static uint64_t start_ns;
static clock_t start_cpu;

static void take_word(const char *word)
{
	transfer_take_word(&transfer, word);
}

static const char *const mode_letters[] = { "p", "b", NULL };

static const struct flag flags[] = {
	FLAG('m', "completion", "p|b", "poll or block (b)", .number = &settings.mode,
	     .words = mode_letters, .min = MODE_POLL),
	FLAG_NUMBER('i', "iterations", "N", "operations (1000)", &iterations, 1, MAX_ITERATIONS),
	FLAG_NUMBER('p', "pipeline", "N", "operations outstanding (0: the most allowed)", &pipeline,
		    0, INT32_MAX),
	{ 0 },
};

static void validate(void)
{
	if (!transfer.words_taken || transfer.operation == OP_SEND)
		usage_error("-T P needs a transfer: 'RW|RR [SIZE [SEGMENTS]]'");
}

static void show_latency(const struct outcome *outcome)
{
	latency = outcome->result;
	report(&latency);
	if (latency.status)
		say("Latency: median %.2f us%s", latency.median_us, partial_note(&latency));
}

static void show(const struct outcome *outcome)
{
	const struct result *result = &outcome->result;
	const char *name = transfer_names[transfer.operation];
	double data = (double)result->count * result->bytes / MEBIBYTE;
	double bandwidth = per_second(data, result->seconds);
	double cpu = 100 * per_second((double)(clock() - start_cpu) / CLOCKS_PER_SEC,
				      seconds_since(start_ns));

	report(result);
	say("------------------------- Statistics -------------------------%s",
	    partial_note(result));
	say("    Mode                 : %s", settings.mode == MODE_POLL ? "polling" : "blocking");
	say("    Operation Type       : %s", name);
	say("    Number of Operations : %" PRIu64, result->count);
	say("    Segment Size         : %u", transfer.segment_size);
	say("    Number of Segments   : %u", transfer.segments);
	say("    Pipeline Length      : %u", bench_window());
	say("    Total Time           : %.2f sec", result->seconds);
	say("    Total Data Exchanged : %.2f MB", data);
	say("    CPU Utilization      : %.2f", cpu);
	say("    Operation Throughput : %.2f ops/sec", result_rate(result));
	say("    Bandwidth            : %.2f MB/sec", bandwidth);
	say("Latency");
	say("    Arithmetic mean      : %.2f us", latency.mean_us);
	say("    maximum              : %.2f us", latency.max_us);
	say("    minimum              : %.2f us", latency.min_us);
	say("    median               : %.2f us", latency.median_us);
	say("    99th percentile      : %.2f us", latency.p99_us);
	say("Time Per Post\n    Arithmetic mean      : %.2f us", outcome->post_us);
	say("Time Per Reap\n    Arithmetic mean      : %.2f us", outcome->reap_us);
	say("NOTE: 1 MB = 1024 KB = 1048576 B");
	say("raw: %s, %" PRIu64 ", %u, %u, %u, %.2f, %.2f, %.2f, %.2f, %.2f, %.2f", name,
	    result->count, transfer.segment_size, transfer.segments, bench_window(), cpu,
	    result_rate(result), bandwidth, latency.mean_us, outcome->post_us, outcome->reap_us);
}

static void run(void)
{
	struct round round = { .operation = transfer.operation,
			       .latency = true,
			       .awaits_completion = true,
			       .size = transfer.segment_size * transfer.segments,
			       .count = MIN(iterations, LATENCY_SAMPLES),
			       .signal_every = 1,
			       .is_quiet = true };

	bench_open(round.size, transfer.segments,
		   MIN(pipeline ? pipeline : iterations, MAX_WINDOW));
	if (settings.server) {
		bench_serve(NULL);
	} else {
		bench_run(&round, show_latency);
		round.latency = false;
		round.count = iterations;
		round.profile = true;
		start_ns = now_ns();
		start_cpu = clock();
		bench_run(&round, show);
	}
	bench_close();
}

const struct mode performance_mode = { flags, take_word, validate, run };
