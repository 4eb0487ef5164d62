/* SPDX-License-Identifier: BSD-2-Clause */
/* Results, as lines for people or as JSON or CSV records. */
#ifndef TOOLS_LIB_REPORT_H
#define TOOLS_LIB_REPORT_H

#include "tool.h"

/* One measurement. A field left 0 was not measured. */
struct result {
	const char *test;
	const char *status; /* NULL means "ok" */
	uint32_t bytes;	    /* of one operation */
	uint64_t count;
	double seconds;
	double min_us, median_us, mean_us, p99_us, max_us;
};

void report_start(void);

/* A line for people: nothing under --json or --csv. trace() needs --verbose as well. */
void say(const char *format, ...) PRINTF_LIKE(1);
#define trace(...) (settings.verbose ? say(__VA_ARGS__) : (void)0)

/* A record under --json or --csv, and otherwise nothing. */
void report(const struct result *result);

/* The last word. The reason is NULL if the test passed. False if any output was lost. */
bool report_end(const char *reason);

/* From count + 1 clock readings, `legs` messages apart. The count becomes one of messages. */
void result_set_latencies(struct result *result, const uint64_t *stamps, unsigned int legs);

static inline double per_second(double amount, double seconds)
{
	return seconds > 0 ? amount / seconds : 0;
}

static inline double result_rate(const struct result *result)
{
	return per_second((double)result->count, result->seconds);
}

/* In units of 1,000,000 bytes a second. */
static inline double result_bandwidth(const struct result *result)
{
	return result_rate(result) * result->bytes / 1e6;
}

static inline const char *partial_note(const struct result *result)
{
	return result->status ? " (partial)" : "";
}

#endif
