/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the same facts as text or as JSON. */
#include "tools/datinfo/report.h"

#include <errno.h>
#include <error.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#define KEY_WIDTH 36

void *allocated(void *memory)
{
	if (!memory) {
		error(0, ENOMEM, "cannot go on");
		exit(EXIT_FAILURE);
	}
	return memory;
}

static bool is_printable(char c)
{
	return c >= ' ' && c <= '~';
}

size_t report_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += is_printable(*text) ? 1 : sizeof("\\xNN") - 1;
	return width;
}

size_t report_print(struct report *report, enum tone tone, const char *format, ...)
{
	static const char *const colours[] = {
		[TONE_HEADING] = "\033[1m",
		[TONE_GOOD] = "\033[32m",
		[TONE_DOUBTFUL] = "\033[33m",
		[TONE_BAD] = "\033[31m",
	};
	bool coloured = report->has_colour && tone != TONE_PLAIN;
	va_list arguments;
	size_t width;
	char *text;

	if (report->json)
		return 0;
	va_start(arguments, format);
	text = allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
	va_end(arguments);

	if (coloured)
		fputs(colours[tone], report->out);
	for (const char *at = text; *at; at++) {
		if (is_printable(*at))
			fputc(*at, report->out);
		else
			fprintf(report->out, "\\x%02x", (unsigned char)*at);
	}
	if (coloured)
		fputs("\033[0m", report->out);
	width = report_width(text);
	free(text);
	return width;
}

void report_newline(struct report *report)
{
	if (!report->json)
		fputc('\n', report->out);
}

void report_begin_list(struct report *report, const char *key)
{
	if (report->json)
		json_open(report->json, key, '[');
}

void report_end_list(struct report *report)
{
	if (report->json)
		json_close(report->json, ']');
}

void report_begin_section(struct report *report, const char *key, const char *heading)
{
	if (report->json)
		json_open(report->json, key, '{');
	report_newline(report);
	report_print(report, TONE_HEADING, "%s", heading);
	report_newline(report);
}

void report_end_section(struct report *report)
{
	if (report->json)
		json_close(report->json, '}');
}

void report_text(struct report *report, const char *key, const char *value)
{
	if (report->json)
		json_text(report->json, key, value);
	report_print(report, TONE_PLAIN, "  %-*s %s", KEY_WIDTH, key,
		     value && *value ? value : "-");
	report_newline(report);
}

void report_number(struct report *report, const char *key, int64_t value)
{
	char text[sizeof("-9223372036854775808")];

	snprintf(text, sizeof(text), "%" PRId64, value);
	if (!report->json)
		report_text(report, key, text);
	else if (value < 0)
		json_real(report->json, key, (double)value);
	else
		json_integer(report->json, key, (uint64_t)value);
}

void report_boolean(struct report *report, const char *key, bool value)
{
	if (report->json)
		json_boolean(report->json, key, value);
	else
		report_text(report, key, value ? "yes" : "no");
}

void report_entry(struct report *report, const DAT_CONFIG_ENTRY *entry)
{
	char api[sizeof("4294967295.4294967295")];

	snprintf(api, sizeof(api), "%u.%u", entry->api_major, entry->api_minor);
	report_text(report, "name", entry->ia_name);
	report_text(report, "api", api);
	report_boolean(report, "thread_safe", entry->is_thread_safe);
	report_text(report, "library", entry->library);
	report_text(report, "ia_params", entry->ia_params);
	report_text(report, "file", entry->file);
	report_number(report, "line", entry->line);
	report_boolean(report, "discovered", entry->is_discovered);
}

void report_finding(struct report *report, const DAT_CONFIG_FINDING *finding)
{
	static const struct {
		const char *name;
		enum tone tone;
	} severities[] = {
		[DAT_SEVERITY_NOTE] = { "note", TONE_PLAIN },
		[DAT_SEVERITY_WARNING] = { "warning", TONE_DOUBTFUL },
		[DAT_SEVERITY_ERROR] = { "error", TONE_BAD },
	};
	const char *severity = severities[finding->severity].name;

	if (report->json) {
		json_open(report->json, NULL, '{');
		json_text(report->json, "file", finding->file);
		json_integer(report->json, "line", finding->line);
		json_text(report->json, "severity", severity);
		json_text(report->json, "text", finding->text);
		json_close(report->json, '}');
		return;
	}
	report_print(report, TONE_HEADING, "%s:", finding->file);
	if (finding->line)
		report_print(report, TONE_HEADING, "%u:", finding->line);
	report_print(report, severities[finding->severity].tone, " %s:", severity);
	report_print(report, TONE_PLAIN, " %s", finding->text);
	report_newline(report);
}

void report_problems(struct report *report, const DAT_CONFIG *config)
{
	struct report problems = { .out = stderr, .json = report->json };

	report_begin_list(&problems, "findings");
	for (const DAT_CONFIG_FINDING *finding = config->findings; finding;
	     finding = finding->next) {
		if (finding->severity != DAT_SEVERITY_NOTE)
			report_finding(&problems, finding);
	}
	report_end_list(&problems);
}

struct status_name status_name(DAT_RETURN status)
{
	struct status_name name;
	const char *subtype;
	const char *type;

	dat_strerror(status, &type, &subtype);
	snprintf(name.text, sizeof(name.text), "%s%s%s", type, *subtype ? "/" : "", subtype);
	return name;
}
