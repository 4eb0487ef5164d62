/* SPDX-License-Identifier: BSD-2-Clause */
/* Latency and bandwidth of each operation, size by size. */
#include "sweep.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tools/lib/adapter.h"
#include "tools/lib/bench.h"

#define DEFAULT_DURATION_MS 50
#define DEFAULT_WINDOW 64
#define FEWEST_ITERATIONS 8

static const uint32_t default_sizes[] = { 8, 64, 512, 4 << 10, 64 << 10, 1 << 20 };

/* A row of text has both of its rounds. */
static struct result latency;
static double trial_seconds;

static void print_row(const struct round *round, const struct result *stream, const char *note)
{
	char rates[64] = "";

	if (stream)
		snprintf(rates, sizeof(rates), " %10.1f %10.0f", result_bandwidth(stream),
			 result_rate(stream));
	say("%-12s %8u %8.3f %8.3f %8.3f %9.2f%s%s", operation_names[round->operation], round->size,
	    latency.min_us, latency.median_us, latency.p99_us, latency.max_us, rates, note);
}

static void show(const struct outcome *outcome)
{
	const struct result *result = &outcome->result;

	report(result);
	if (!outcome->round.latency) {
		print_row(&outcome->round, result, partial_note(result));
		return;
	}
	latency = *result;
	if (result->status)
		print_row(&outcome->round, NULL, partial_note(result));
}

static void note_trial(const struct outcome *outcome)
{
	trial_seconds = outcome->result.seconds;
	if (outcome->result.status && !outcome->round.latency)
		print_row(&outcome->round, NULL, partial_note(&outcome->result));
}

/*
 * Warms up with ever longer trials, and returns the count that will fill the duration. It goes by
 * the fastest of them, as one lost time slice makes a short trial look a thousand times slower.
 */
static uint32_t calibrate(struct round round, double seconds)
{
	double best = INFINITY;

	for (round.count = FEWEST_ITERATIONS / 2;; round.count *= 8) {
		bench_run(&round, note_trial);
		if (trial_seconds >= seconds / 2) {
			best = trial_seconds / round.count;
			break;
		}
		best = MIN(best, trial_seconds / round.count);
		if ((round.count > FEWEST_ITERATIONS && round.count * best >= seconds / 16) ||
		    round.count > MAX_ITERATIONS / 8)
			break;
	}
	return (uint32_t)MAX(MIN(seconds / best, MAX_ITERATIONS), FEWEST_ITERATIONS);
}

static void measure(const struct sweep *sweep, struct round round)
{
	if (sweep->iterations && !round.latency) {
		round.count = MIN(sweep->iterations / 10 + 1, 1000);
		bench_run(&round, note_trial);
	}
	round.count =
		sweep->iterations ? sweep->iterations : calibrate(round, sweep->duration_ms / 1e3);
	bench_run(&round, show);
}

static void measure_row(const struct sweep *sweep, uint32_t operation, uint32_t size)
{
	struct round round = { .operation = operation,
			       .size = size,
			       .signal_every = sweep->signal_every,
			       .is_quiet = true };
	struct round one_at_a_time = round;

	one_at_a_time.latency = true;
	one_at_a_time.check_each = sweep->check_each;
	measure(sweep, one_at_a_time);
	measure(sweep, round);
}

void sweep_run(struct sweep *sweep)
{
	static const char *const mode_names[] = { [MODE_POLL] = "polling",
						  [MODE_WAIT] = "waiting",
						  [MODE_CNO] = "waiting on a CNO" };
	uint32_t largest = 0;

	if (!sweep->size_count) {
		memcpy(sweep->sizes, default_sizes, sizeof(default_sizes));
		sweep->size_count = ARRAY_SIZE(default_sizes);
	}
	if (!sweep->duration_ms)
		sweep->duration_ms = DEFAULT_DURATION_MS;
	for (uint32_t i = 0; i < sweep->size_count; i++)
		largest = MAX(largest, sweep->sizes[i]);
	bench_open(largest, 1, sweep->window ? sweep->window : DEFAULT_WINDOW);

	say("%s, %s, window %u. Sends and writes: half a round trip. Others: a whole one.",
	    adapter.name, mode_names[settings.mode], bench_window());
	say("%-12s %8s %8s %8s %8s %9s %10s %10s", "operation", "bytes", "min us", "median", "p99",
	    "max", "MB/s", "messages/s");
	for (uint32_t op = 0; op < OP_KINDS; op++) {
		if (sweep->operations ? !(sweep->operations & 1U << op) : !bench_supports(op))
			continue;
		if (op >= OP_FETCH_ADD)
			measure_row(sweep, op, sizeof(uint64_t));
		for (uint32_t i = 0; i < sweep->size_count && op < OP_FETCH_ADD; i++)
			measure_row(sweep, op, sweep->sizes[i]);
	}
}
