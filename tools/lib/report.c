/* SPDX-License-Identifier: BSD-2-Clause */
/* Results, as lines for people or as JSON or CSV records. */
#include "report.h"

#include <stdarg.h>
#include <stdlib.h>

#include "adapter.h"
#include "writer.h"

struct figure {
	const char *name;
	double value;
};

static FILE *output;
static bool has_csv_rows;

void report_start(void)
{
	output = settings.format == FORMAT_TEXT ? stdout : claim_stdout();
	setvbuf(output, NULL, _IOLBF, 0);
}

void say(const char *format, ...)
{
	va_list arguments;

	if (settings.format != FORMAT_TEXT || is_silent())
		return;
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

static void begin_json(struct json *json, const char *test, const char *status)
{
	json_open(json, NULL, '{');
	json_text(json, "tool", tool.name);
	json_text(json, "adapter", *adapter.name ? adapter.name : NULL);
	json_text(json, "test", test);
	json_text(json, "status", status);
}

static void print_json(const struct result *result, const char *status,
		       const struct figure *figures)
{
	struct json json = { .out = output };

	begin_json(&json, result->test, status);
	json_integer(&json, "bytes", result->bytes);
	json_integer(&json, "count", result->count);
	for (; figures->name; figures++)
		if (figures->value > 0)
			json_real(&json, figures->name, figures->value);
	json_close(&json, '}');
}

static void print_csv(const struct result *result, const char *status, const struct figure *figures)
{
	const char *const texts[] = { tool.name, adapter.name, result->test, status };

	if (!has_csv_rows) {
		fputs("tool,adapter,test,status,bytes,count", output);
		for (const struct figure *figure = figures; figure->name; figure++)
			fprintf(output, ",%s", figure->name);
		fputc('\n', output);
		has_csv_rows = true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		csv_text(output, texts[i]);
		fputc(',', output);
	}
	fprintf(output, "%u,%" PRIu64, result->bytes, result->count);
	for (; figures->name; figures++) {
		fputc(',', output);
		if (figures->value > 0)
			fprintf(output, "%.9g", figures->value);
	}
	fputc('\n', output);
}

void report(const struct result *result)
{
	const char *status = result->status ? result->status : "ok";
	const struct figure figures[] = {
		{ "seconds", result->seconds },
		{ "per_second", result_rate(result) },
		{ "mb_per_second", result_bandwidth(result) },
		{ "min_us", result->min_us },
		{ "median_us", result->median_us },
		{ "mean_us", result->mean_us },
		{ "p99_us", result->p99_us },
		{ "max_us", result->max_us },
		{ 0 },
	};

	if (is_silent())
		return;
	if (settings.format == FORMAT_JSON)
		print_json(result, status, figures);
	else if (settings.format == FORMAT_CSV)
		print_csv(result, status, figures);
}

bool report_end(const char *reason)
{
	struct json json = { .out = output };

	if (tool.verdict)
		tool.verdict(!reason);
	if (settings.format == FORMAT_JSON && !is_silent()) {
		begin_json(&json, "verdict", reason ? "failed" : "passed");
		json_text(&json, "error", reason);
		json_close(&json, '}');
	}
	if (settings.format == FORMAT_CSV && !has_csv_rows && *adapter.name && !is_silent())
		fprintf(stderr, "%s: no results on %s\n", tool.name, adapter.name);
	return !fflush(output) && !ferror(output);
}

static int compare_samples(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

/* By nearest rank: the smallest sample that `percent` of them do not exceed. */
static double percentile(const uint64_t *sorted, size_t count, unsigned int percent)
{
	uint64_t rank = ((uint64_t)count * percent + 99) / 100;

	return (double)sorted[rank - 1];
}

void result_set_latencies(struct result *result, const uint64_t *stamps, unsigned int legs)
{
	size_t count = (size_t)result->count;
	uint64_t *samples = allocate(count, sizeof(*samples));
	double to_us = 1e-3 / legs;

	for (size_t i = 0; i < count; i++)
		samples[i] = stamps[i + 1] - stamps[i];
	qsort(samples, count, sizeof(*samples), compare_samples);
	result->seconds = (double)(stamps[count] - stamps[0]) / 1e9;
	result->min_us = (double)samples[0] * to_us;
	result->median_us = percentile(samples, count, 50) * to_us;
	result->mean_us = result->seconds * 1e9 / (double)count * to_us;
	result->p99_us = percentile(samples, count, 99) * to_us;
	result->max_us = percentile(samples, count, 100) * to_us;
	result->count *= legs;
	free(samples);
}
