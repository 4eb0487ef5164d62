/* SPDX-License-Identifier: BSD-2-Clause */
/* One adapter: its attributes, or how far each of its entries gets. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/survey.h"

#include <stdlib.h>
#include <string.h>

#define ASYNC_EVD_QLEN 8

static const struct {
	const char *name;
	const char *advice;
} steps[] = {
	[DAT_OPEN_STEP_ENTRY] = { "entry", "edit that line, or choose another adapter" },
	[DAT_OPEN_STEP_LIBRARY] = { "library", "install the provider and what it needs, or correct "
					       "field 5 of that line" },
	[DAT_OPEN_STEP_PROVIDER] = { "provider", "correct field 7 of that line, which is usually "
						 "\"DEVICE PORT\"" },
	[DAT_OPEN_STEP_DEVICE] = { "device", "correct that, or choose an adapter that "
					     "\"datinfo\" shows as ready" },
};

static void print_step(struct report *report, const DAT_CONFIG_ENTRY *entry, const DAT_PROBE *probe,
		       DAT_OPEN_STEP step, bool passed)
{
	report_print(report, passed ? TONE_GOOD : TONE_BAD, "  %-7s", passed ? "ok" : "FAILED");
	report_print(report, TONE_PLAIN, "%-9s", steps[step].name);
	if (!passed)
		report_print(report, TONE_PLAIN, "%s", dat_ia_open_failure());
	else if (step == DAT_OPEN_STEP_ENTRY)
		report_print(report, TONE_PLAIN, "API %u.%u, %s", entry->api_major,
			     entry->api_minor, entry->is_discovered ? "discovered" : "default");
	else if (step == DAT_OPEN_STEP_LIBRARY)
		report_print(report, TONE_PLAIN, "%s", probe->library_path);
	else
		report_print(report, TONE_PLAIN, "given \"%s\"", entry->ia_params);
	report_newline(report);
}

static void explain_entry(struct report *report, const DAT_CONFIG_ENTRY *entry)
{
	DAT_PROBE probe;
	DAT_RETURN status = dat_registry_probe(entry, DAT_OPEN_STEP_DEVICE, &probe);
	const char *advice = status == DAT_SUCCESS ? "try again" : steps[probe.step].advice;

	if (report->json) {
		json_open(report->json, NULL, '{');
		report_entry(report, entry);
		report_text(report, "library_path", probe.library_path);
		report_text(report, "failed_step",
			    status == DAT_SUCCESS ? NULL : steps[probe.step].name);
		report_text(report, "status", status_name(status).text);
		report_text(report, "reason", dat_ia_open_failure());
		report_text(report, "advice", advice);
		json_close(report->json, '}');
	} else {
		report_newline(report);
		report_print(report, TONE_HEADING, "%s:%u", entry->file, entry->line);
		report_newline(report);
		for (DAT_OPEN_STEP step = DAT_OPEN_STEP_ENTRY; step <= probe.step; step++)
			print_step(report, entry, &probe, step,
				   step < probe.step || status == DAT_SUCCESS);
		report_print(report, TONE_PLAIN, "  What to do: %s.", advice);
		report_newline(report);
	}
	if (probe.ia)
		dat_ia_close(probe.ia, DAT_CLOSE_ABRUPT_FLAG);
}

static void explain_unknown(struct report *report, const DAT_CONFIG *config)
{
	report_newline(report);
	for (const DAT_CONFIG_FILE *file = config->files; file; file = file->next) {
		report_print(report, TONE_PLAIN, "  looked in %s", file->path);
		report_newline(report);
	}
	report_print(report, TONE_BAD, "  FAILED ");
	report_print(report, TONE_PLAIN, "%s", dat_ia_open_failure());
	report_newline(report);
	report_print(
		report, TONE_PLAIN,
		"  What to do: choose a name that \"datinfo\" shows, or add a line to dat.conf.");
	report_newline(report);
}

static void explain(struct report *report, const DAT_CONFIG *config, const char *name)
{
	bool is_known = false;

	report_begin_list(report, "entries");
	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		if (strcmp(entry->ia_name, name) == 0 && !entry_is_wildcard(entry)) {
			explain_entry(report, entry);
			is_known = true;
		}
	}
	report_end_list(report);
	if (!is_known)
		explain_unknown(report, config);
}

bool show_adapter(struct report *report, const DAT_CONFIG *config, char *name)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;
	DAT_RETURN status;
	bool is_well;

	/* Once asked for a reason, the registry leaves the reporting of failed opens to us. */
	dat_ia_open_failure();
	status = dat_ia_open(name, ASYNC_EVD_QLEN, &async_evd, &ia);
	report_problems(report, config);
	if (report->json) {
		report_text(report, "name", name);
		report_boolean(report, "opens", status == DAT_SUCCESS);
		report_text(report, "status", status_name(status).text);
		report_text(report, "reason", dat_ia_open_failure());
	}
	if (status != DAT_SUCCESS) {
		report_print(report, TONE_BAD, "%s does not open: %s (%#x)", name,
			     status_name(status).text, status);
		report_newline(report);
		explain(report, config, name);
		return false;
	}

	report_print(report, TONE_GOOD, "%s opens.", name);
	report_newline(report);
	if (dat_ia_config_entry(ia)) {
		report_begin_section(report, "entry", "Entry");
		report_entry(report, dat_ia_config_entry(ia));
		report_end_section(report);
	}
	is_well = show_attributes(report, ia);
	dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
	return is_well;
}
