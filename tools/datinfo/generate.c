/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes a dat.conf with just the adapters that open on this host. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/survey.h"

#include <error.h>
#include <string.h>

static void write_quoted(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++)
		fprintf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
	fputs("\" ", out);
}

static void write_field(FILE *out, const char *text)
{
	if (!*text || strpbrk(text, " \t\"#"))
		write_quoted(out, text);
	else
		fprintf(out, "%s ", text);
}

static void write_line(FILE *out, const DAT_CONFIG_ENTRY *entry)
{
	write_field(out, entry->ia_name);
	fprintf(out, "u%u.%u %s default ", entry->api_major, entry->api_minor,
		entry->is_thread_safe ? "threadsafe" : "nonthreadsafe");
	write_field(out, entry->library);
	write_field(out, entry->provider_version);
	write_quoted(out, entry->ia_params);
	fputs("\"\"\n", out);
}

bool show_generated(struct report *report, const DAT_CONFIG *config)
{
	struct survey survey = survey_take(config);
	bool any_ready = survey.ready_count > 0;

	report_problems(report, config);
	report_print(report, TONE_PLAIN, "# Written by \"datinfo --generate\". See dat.conf(5).");
	report_newline(report);
	report_begin_list(report, "entries");
	for (size_t i = 0; i < survey.count; i++) {
		if (!adapter_is_ready(&survey.adapters[i]))
			continue;
		if (report->json) {
			json_open(report->json, NULL, '{');
			report_entry(report, survey.adapters[i].entry);
			json_close(report->json, '}');
		} else {
			write_line(report->out, survey.adapters[i].entry);
		}
	}
	report_end_list(report);
	survey_free(&survey);
	if (!any_ready)
		error(0, 0, "no adapter opens on this host");
	return any_ready;
}
