/* SPDX-License-Identifier: BSD-2-Clause */
/* Progress, the verdict and the JSON report. */
#include "results.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test/conformance/harness/workers.h"
#include "tools/lib/report.h"
#include "tools/lib/writer.h"

/* A test that did not pass. */
struct record {
	const char *name;
	enum status status;
	struct outcome outcomes[ROLE_COUNT];
};

static const char *const status_names[] = { "passed", "skipped", "failed" };
static const char *const section_names[] = { "system", "device", "attributes", "libraries",
					     "environment" };

static FILE *json_stream;
static const struct host *hosts[ROLE_COUNT];
static struct record *records[TESTS_MAX + 1];
static size_t record_count;
static size_t planned_count, ended_count;
static size_t totals[STATUS_COUNT], topic_totals[STATUS_COUNT];
static uint64_t start_ns;
/* The test in hand, or the last. */
static const char *current;
static bool is_running, is_drawn;

const char *role_name(enum role role)
{
	return role == ROLE_SERVER ? "server" : "client";
}

static bool has_two_hosts(void)
{
	return settings.server || settings.host;
}

void results_open(void)
{
	if (settings.format == FORMAT_JSON)
		json_stream = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
	report_start();
	setvbuf(stdout, NULL, _IOLBF, 0);
}

void results_add_host(enum role role, const struct host *host)
{
	hosts[role] = host;
	printf("%s%s%s: %s, device %s, firmware %s; Linux %s, %s; locked memory %s\n",
	       has_two_hosts() ? role_name(role) : "", has_two_hosts() ? " " : "",
	       host_fact(host, SECTION_SYSTEM, "name"), host_fact(host, SECTION_DEVICE, "adapter"),
	       host_fact(host, SECTION_DEVICE, "name"), host_fact(host, SECTION_DEVICE, "firmware"),
	       host_fact(host, SECTION_SYSTEM, "kernel"),
	       host_fact(host, SECTION_SYSTEM, "libdat2"),
	       host_fact(host, SECTION_SYSTEM, "locked_memory"));
}

void results_start(size_t planned)
{
	planned_count = planned;
	start_ns = now_ns();
}

static void erase_progress(void)
{
	if (is_drawn)
		fputs("\r\033[K", stderr);
	is_drawn = false;
}

static void print_totals(const size_t counts[static STATUS_COUNT])
{
	printf("%zu passed", counts[STATUS_PASSED]);
	for (enum status status = STATUS_SKIPPED; status < STATUS_COUNT; status++)
		if (counts[status])
			printf(", %zu %s", counts[status], status_names[status]);
}

static int topic_length(const char *name)
{
	return (int)strcspn(name, ".");
}

static void end_topic(void)
{
	if (!topic_totals[STATUS_PASSED] && !topic_totals[STATUS_SKIPPED] &&
	    !topic_totals[STATUS_FAILED])
		return;
	printf("[%3zu/%zu] %-15.*s ", ended_count, planned_count, topic_length(current), current);
	print_totals(topic_totals);
	putchar('\n');
	memset(topic_totals, 0, sizeof(topic_totals));
}

void results_begin_test(const char *name)
{
	if (current && strncmp(name, current, (size_t)topic_length(current) + 1) != 0)
		end_topic();
	current = name;
	is_running = true;
	is_drawn = isatty(STDERR_FILENO);
	if (is_drawn)
		fprintf(stderr, "[%3zu/%zu] %.68s", ended_count + 1, planned_count, name);
}

/* Every line is indented, so that what a provider or a peer prints cannot pass for a verdict. */
static void print_details(const struct record *record)
{
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const char *text = record->outcomes[role].text;

		if (role && !strcmp(text, record->outcomes[0].text))
			continue;
		while (*text) {
			const int length = (int)strcspn(text, "\n");

			if (has_two_hosts() && record->status == STATUS_FAILED)
				printf("    %s: %.*s\n", role_name(role), length, text);
			else
				printf("    %.*s\n", length, text);
			text += length;
			text += strspn(text, "\n");
		}
	}
}

static enum status add_record(const char *name, const struct outcome outcomes[static ROLE_COUNT])
{
	const enum status status = MAX(outcomes[ROLE_CLIENT].status, outcomes[ROLE_SERVER].status);
	struct record *record;

	if (status == STATUS_PASSED)
		return status;
	record = allocate(1, sizeof(*record));
	record->name = name;
	record->status = status;
	memcpy(record->outcomes, outcomes, sizeof(record->outcomes));
	records[record_count++] = record;
	printf("%s %s\n", status == STATUS_FAILED ? "FAILED" : "skipped", name);
	print_details(record);
	return status;
}

enum status results_end_test(const struct outcome outcomes[static ROLE_COUNT])
{
	enum status status;

	erase_progress();
	is_running = false;
	status = add_record(current, outcomes);
	if (status == STATUS_PASSED && settings.verbose)
		printf("passed %s\n", current);
	totals[status]++;
	topic_totals[status]++;
	ended_count++;
	return status;
}

void results_note_exit(const struct outcome outcomes[static ROLE_COUNT])
{
	end_topic();
	if (add_record("exit", outcomes) == STATUS_FAILED)
		totals[STATUS_FAILED]++;
}

static void write_host(struct json *json, enum role role)
{
	const struct host *host = hosts[role];

	json_open(json, NULL, '{');
	json_text(json, "role", has_two_hosts() ? role_name(role) : "both");
	for (enum section section = 0; section < SECTION_COUNT; section++) {
		json_open(json, section_names[section], '{');
		for (uint32_t i = 0; i < host->count; i++)
			if (host->facts[i].section == section)
				json_text(json, host->facts[i].key, host->facts[i].value);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void write_records(struct json *json, const char *key, enum status status)
{
	json_open(json, key, '[');
	for (size_t i = 0; i < record_count; i++) {
		if (records[i]->status != status)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "test", records[i]->name);
		json_open(json, "details", '{');
		for (enum role role = 0; role < ROLE_COUNT; role++)
			if (*records[i]->outcomes[role].text)
				json_text(json, has_two_hosts() ? role_name(role) : "both",
					  records[i]->outcomes[role].text);
		json_close(json, '}');
		json_close(json, '}');
	}
	json_close(json, ']');
}

/* It starts with the fields of the other tools' last record. */
static void write_report(const char *error, double seconds)
{
	const struct host *own = hosts[own_role()];
	struct json json = { .out = json_stream };

	json_open(&json, NULL, '{');
	json_text(&json, "tool", tool.name);
	json_text(&json, "adapter", own ? host_fact(own, SECTION_DEVICE, "adapter") : NULL);
	json_text(&json, "test", "verdict");
	json_text(&json, "status", error ? "failed" : "passed");
	json_text(&json, "error", error);
	json_text(&json, "version", PACKAGE_VERSION);
	json_real(&json, "seconds", seconds);
	for (enum status status = 0; status < STATUS_COUNT; status++)
		json_integer(&json, status_names[status], totals[status]);
	json_integer(&json, "not_run", planned_count - ended_count);
	json_open(&json, "hosts", '[');
	for (enum role role = 0; role < ROLE_COUNT; role++)
		if (hosts[role])
			write_host(&json, role);
	json_close(&json, ']');
	write_records(&json, "failures", STATUS_FAILED);
	write_records(&json, "skips", STATUS_SKIPPED);
	json_close(&json, '}');
}

/* The usual limit is too low for the larger tests, which then fail on a sound RDMA device. */
static void point_at_locked_memory(void)
{
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const struct host *host = hosts[role];

		if (host && *host_fact(host, SECTION_ATTRIBUTES, "DAT_IB_NODE_GUID") &&
		    strcmp(host_fact(host, SECTION_SYSTEM, "locked_memory"), "unlimited") != 0)
			printf("%s: if tests failed for lack of resources, raise 'ulimit -l' on "
			       "%s\n",
			       tool.name, host_fact(host, SECTION_SYSTEM, "name"));
	}
}

static const char *reason_to_fail(void)
{
	if (totals[STATUS_FAILED])
		return "some tests failed";
	if (ended_count < planned_count)
		return "some tests were not run";
	return totals[STATUS_PASSED] ? NULL : "nothing was tested";
}

int results_finish(const char *error)
{
	const double seconds = start_ns ? seconds_since(start_ns) : 0;
	char located[768];

	erase_progress();
	end_topic();
	if (error && is_running) {
		snprintf(located, sizeof(located), "%s, in %s", error, current);
		error = located;
	}
	if (totals[STATUS_FAILED])
		point_at_locked_memory();
	if (!error)
		error = reason_to_fail();
	if (error)
		fprintf(stderr, "%s: Error: %s\n", tool.name, error);
	printf("%s: %s: ", tool.name, error ? "FAILED" : "PASSED");
	print_totals(totals);
	if (ended_count < planned_count)
		printf(", %zu not run", planned_count - ended_count);
	printf(", in %.0f s\n", seconds);
	if (json_stream)
		write_report(error, seconds);
	if (fflush(NULL) || ferror(json_stream ? json_stream : stdout)) {
		fprintf(stderr, "%s: Error: cannot write the report\n", tool.name);
		return EXIT_FAILURE;
	}
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The workers die with their parent. */
void give_up(const char *format, ...)
{
	char error[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error, sizeof(error), format, arguments);
	va_end(arguments);
	exit(results_finish(error));
}
