/* SPDX-License-Identifier: BSD-2-Clause */
/* datinfo --pid: what is inside a running process, or which processes use DAT. */
#include "tools/datinfo/process.h"

#include "tools/datinfo/endpoint.h"

#include <errno.h>
#include <error.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const struct timespec rate_interval = { .tv_nsec = 200'000'000 };
static const struct timespec watch_interval = { .tv_sec = 1 };

static void report_identity(struct report *report, pid_t pid)
{
	char path[32], text[128] = "", *name, *name_end;
	bool is_stopped;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "re");
	if (file) {
		text[fread(text, 1, sizeof(text) - 3, file)] = '\0';
		fclose(file);
	}
	name = strchr(text, '(');
	name_end = strrchr(text, ')') ?: text;
	is_stopped = name_end[2] == 'T' || name_end[2] == 't';
	*name_end = '\0';
	name = name ? name + 1 : name_end;
	report_print(report, TONE_HEADING, "Process %d (%s)%s", pid, name,
		     is_stopped ? ", stopped" : "");
	if (!report->json)
		return;
	json_integer(report->json, "pid", (uint64_t)pid);
	json_text(report->json, "command", name);
	json_boolean(report->json, "stopped", is_stopped);
}

static bool is_service_point(const struct object *object, const struct object *ia)
{
	return object_belongs(object, ia, DAT_HANDLE_TYPE_PSP) ||
	       object_belongs(object, ia, DAT_HANDLE_TYPE_RSP) ||
	       object_belongs(object, ia, DAT_HANDLE_TYPE_CSP);
}

static void report_listeners(struct report *report, const struct snapshot *snapshot,
			     const struct object *ia)
{
	report_begin_list(report, "listening");
	for_each_object(snapshot, sp) {
		const uint64_t qualifier = object_number(sp, DAPL_STATUS_SP_QUALIFIER);

		if (!is_service_point(sp, ia))
			continue;
		report_print(report, TONE_PLAIN, "  Listening on qualifier %" PRIu64, qualifier);
		report_newline(report);
		if (report->json)
			json_integer(report->json, NULL, qualifier);
	}
	report_end_list(report);
}

static const char *evd_kind(uint64_t flags)
{
	if (flags & (DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG))
		return "completions";
	if (flags & DAT_EVD_CONNECTION_FLAG)
		return "connection events";
	if (flags & DAT_EVD_CR_FLAG)
		return "connection requests";
	return flags & DAT_EVD_ASYNC_FLAG ? "asynchronous events" : "software events";
}

/* The text leaves out an EVD that is empty and has no waiter. */
static void report_evd(struct report *report, const struct object *evd)
{
	const uint64_t events = object_number(evd, DAPL_STATUS_EVD_EVENTS);
	const char *kind = evd_kind(object_number(evd, DAPL_STATUS_EVD_FLAGS));
	const bool has_waiter =
		object_number(evd, DAPL_STATUS_EVD_FIRST_WAITER) !=
		evd->handle + evd->header->places[DAPL_STATUS_EVD_FIRST_WAITER].offset;

	if (report->json) {
		json_open(report->json, NULL, '{');
		json_text(report->json, "handle", handle_text(evd->handle).text);
		json_text(report->json, "takes", kind);
		json_integer(report->json, "queued", events);
		json_boolean(report->json, "has_waiter", has_waiter);
		json_close(report->json, '}');
	} else if (events || has_waiter) {
		report_print(report, TONE_PLAIN, "  EVD %s, for %s: %" PRIu64 " queued%s",
			     handle_text(evd->handle).text, kind, events,
			     has_waiter ? ", and a thread is waiting" : "");
		report_newline(report);
	}
}

static void report_adapter(struct report *report, const struct interval *interval,
			   const struct object *ia)
{
	const struct field_text name = object_text(ia, DAPL_STATUS_IA_NAME);
	const struct field_text provider = object_text(ia, DAPL_STATUS_IA_PROVIDER);
	const struct field_text device = object_text(ia, DAPL_STATUS_IA_DEVICE);
	const uint64_t bytes = object_number(ia, DAPL_STATUS_IA_REGISTERED_BYTES);
	const uint64_t lmrs = object_number(ia, DAPL_STATUS_IA_LMRS_CREATED) -
			      object_number(ia, DAPL_STATUS_IA_LMRS_FREED);

	report_begin_section(report, NULL, name.text);
	report_print(report, TONE_PLAIN,
		     "  Provider %s, device %s; %" PRIu64 " bytes registered in %" PRIu64 " LMR%s",
		     provider.text, device.text, bytes, lmrs, lmrs == 1 ? "" : "s");
	report_newline(report);
	if (report->json) {
		json_text(report->json, "name", name.text);
		json_text(report->json, "provider", provider.text);
		json_text(report->json, "device", device.text);
		json_integer(report->json, "lmrs", lmrs);
		json_integer(report->json, "registered_bytes", bytes);
	}
	report_listeners(report, &interval->after, ia);
	report_begin_list(report, "evds");
	for_each_object(&interval->after, evd) {
		if (object_belongs(evd, ia, DAT_HANDLE_TYPE_EVD))
			report_evd(report, evd);
	}
	report_end_list(report);
	report_endpoints(report, interval, ia);
	report_end_section(report);
}

static size_t count_of(const struct snapshot *snapshot, DAT_HANDLE_TYPE type)
{
	size_t count = 0;

	for_each_object(snapshot, object)
		count += object->type == type;
	return count;
}

static void report_process(struct report *report, pid_t pid, const struct interval *interval)
{
	report_identity(report, pid);
	if (interval->after.is_partial)
		report_print(report, TONE_DOUBTFUL, ": it has more objects than can be shown");
	if (report->json)
		json_boolean(report->json, "partial", interval->after.is_partial);
	report_newline(report);
	report_begin_list(report, "adapters");
	for_each_object(&interval->after, ia) {
		if (ia->type == DAT_HANDLE_TYPE_IA)
			report_adapter(report, interval, ia);
	}
	report_end_list(report);
}

/* NULL if there is something to show. */
static const char *take(struct snapshot *snapshot, pid_t pid)
{
	const int error = snapshot_take(snapshot, pid);

	if (error == EACCES)
		return "it is another user's, or is not dumpable";
	if (error == EPROTO)
		return "it uses a release whose status this datinfo cannot read";
	if (error)
		return strerror(error);
	return count_of(snapshot, DAT_HANDLE_TYPE_IA) ? NULL :
							"it has no adapter of dapl-ng's open";
}

/* Each report of a watch is a screen, or a line of JSON. */
static void begin_next_report(struct report *report)
{
	if (report->json) {
		json_close(report->json, '}');
		fflush(report->out);
		json_open(report->json, NULL, '{');
	} else {
		fputs(isatty(fileno(report->out)) ? "\033[H\033[J" : "\n", report->out);
	}
}

bool show_process(struct report *report, pid_t pid, bool watch)
{
	struct interval interval = {};
	const char *problem = take(&interval.after, pid);
	unsigned int reports = 0;

	while (!problem && (!reports || (watch && !fflush(report->out)))) {
		snapshot_free(&interval.before);
		interval.before = interval.after;
		nanosleep(reports ? &watch_interval : &rate_interval, NULL);
		problem = take(&interval.after, pid);
		if (problem)
			break;
		if (reports++)
			begin_next_report(report);
		report_process(report, pid, &interval);
	}
	if (!reports)
		error(0, 0, "process %d: %s", pid, problem);
	snapshot_free(&interval.before);
	snapshot_free(&interval.after);
	return reports > 0;
}

static void report_summary(struct report *report, pid_t pid, const struct snapshot *snapshot)
{
	const size_t endpoints = count_of(snapshot, DAT_HANDLE_TYPE_EP);

	if (report->json) {
		json_open(report->json, NULL, '{');
		json_integer(report->json, "endpoints", endpoints);
	}
	report_identity(report, pid);
	report_print(report, TONE_PLAIN, ": %zu endpoint%s on", endpoints,
		     endpoints == 1 ? "" : "s");
	report_begin_list(report, "adapters");
	for_each_object(snapshot, ia) {
		const struct field_text name = object_text(ia, DAPL_STATUS_IA_NAME);

		if (ia->type != DAT_HANDLE_TYPE_IA)
			continue;
		report_print(report, TONE_PLAIN, " %s", name.text);
		if (report->json)
			json_text(report->json, NULL, name.text);
	}
	report_end_list(report);
	report_newline(report);
	report_end_section(report);
}

bool show_processes(struct report *report)
{
	glob_t folders = {};
	size_t found = 0;

	glob("/proc/[1-9]*", 0, NULL, &folders);
	report_begin_list(report, "processes");
	for (size_t i = 0; i < folders.gl_pathc; i++) {
		const pid_t pid = (pid_t)strtol(basename(folders.gl_pathv[i]), NULL, 10);
		struct snapshot snapshot;
		struct stat status;

		if (stat(folders.gl_pathv[i], &status) || status.st_uid != geteuid())
			continue;
		if (!take(&snapshot, pid)) {
			report_summary(report, pid, &snapshot);
			found++;
		}
		snapshot_free(&snapshot);
	}
	report_end_list(report);
	globfree(&folders);
	if (!found) {
		report_print(report, TONE_PLAIN, "No process of yours has an adapter open.");
		report_newline(report);
	}
	return true;
}
