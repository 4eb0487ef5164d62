/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes a dat.conf with just the adapters that open on this host. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/ports.h"

#include <error.h>
#include <stdlib.h>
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
	fprintf(out, "\"%s\"\n", entry->is_unlisted ? "unlisted" : "");
}

/* A file that lacked a port for now would put something slower first for good. */
static bool has_usable_port(const DAT_CONFIG *config, const struct survey *survey)
{
	for (const DAT_RDMA_PORT *port = config->ports; port; port = port->next) {
		if (port_examine(port, survey).adapter)
			return true;
	}
	for (const DAT_RDMA_PORT *port = config->ports; port; port = port->next)
		error(0, 0, "%s", port_examine(port, survey).problem);
	return false;
}

static void write_entries(struct report *report, const struct survey *survey)
{
	const struct adapter **sorted = survey_sort(survey);

	report_print(report, TONE_PLAIN, "# Written by \"datinfo --generate\". See dat.conf(5).");
	report_newline(report);
	for (const struct adapter *const *adapter = sorted; *adapter; adapter++) {
		if (!adapter_is_ready(*adapter) || adapter_is_spare(*adapter))
			continue;
		if (report->json) {
			json_open(report->json, NULL, '{');
			report_entry(report, (*adapter)->entry);
			json_close(report->json, '}');
		} else {
			write_line(report->out, (*adapter)->entry);
		}
	}
	free(sorted);
}

bool show_generated(struct report *report, const DAT_CONFIG *config)
{
	struct survey survey = survey_take(config);
	bool is_well = false;

	report_problems(report, config);
	report_begin_list(report, "entries");
	if (config->ports && !has_usable_port(config, &survey)) {
		error(0, 0, "no RDMA port is usable just now, so nothing is written");
	} else if (survey.ready_count == 0) {
		error(0, 0, "no adapter opens on this host");
	} else {
		write_entries(report, &survey);
		is_well = true;
	}
	report_end_list(report);
	survey_free(&survey);
	return is_well;
}
