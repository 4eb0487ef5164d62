/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of adapters, in the order that programs get them, and the bare list of names. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/ports.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* An old dat.conf has dozens of entries for absent hardware. */
#define REASONS_MAX 5
#define COLUMN_GAP 2

enum column {
	POSITION,
	NAME,
	STATE,
	PROVIDER,
	DEVICE,
	ADDRESS,
	SOURCE,
	COLUMN_COUNT
};

struct row {
	const char *cells[COLUMN_COUNT];
	char position[sizeof("4294967295")];
	char source[PATH_MAX + sizeof(":4294967295")];
};

static const char *const headings[COLUMN_COUNT] = { "#",      "NAME",	 "STATE", "PROVIDER",
						    "DEVICE", "ADDRESS", "SOURCE" };

static const char *state_of(const struct adapter *adapter)
{
	if (adapter->status == DAT_SUCCESS)
		return adapter_is_ready(adapter) ? "ready" : "standby";
	if (adapter->step == DAT_OPEN_STEP_ENTRY)
		return adapter->entry->is_default ? "wrong-api" : "nondefault";
	return adapter->step == DAT_OPEN_STEP_LIBRARY ? "no-library" : "unavailable";
}

static const char *provider_of(const DAT_CONFIG_ENTRY *entry)
{
	static const char *const names[][2] = {
		{ "libdaplofa.so.2", "rdma/cma" },  { "libdaploscm.so.2", "rdma/scm" },
		{ "libdaploucm.so.2", "rdma/ucm" }, { "libdaploofi.so.2", "ofi" },
		{ "libdaploshm.so.2", "shm" },
	};
	const char *library = basename(entry->library);

	for (size_t i = 0; i < LENGTH(names); i++) {
		if (strcmp(library, names[i][0]) == 0)
			return names[i][1];
	}
	return library;
}

static bool is_shown(const struct report *report, const struct adapter *adapter)
{
	return report->is_verbose || !adapter_is_spare(adapter);
}

static void fill_row(struct row *row, const struct adapter *adapter)
{
	const DAT_CONFIG_ENTRY *entry = adapter->entry;

	snprintf(row->position, sizeof(row->position), "%u", adapter->position);
	snprintf(row->source, sizeof(row->source), "%s:%u", entry->file, entry->line);
	row->cells[POSITION] = adapter->position ? row->position : "";
	row->cells[NAME] = entry->ia_name;
	row->cells[STATE] = state_of(adapter);
	row->cells[PROVIDER] = provider_of(entry);
	row->cells[DEVICE] = adapter->device[0] ? adapter->device : entry->ia_params;
	row->cells[ADDRESS] = adapter->address;
	row->cells[SOURCE] = row->source;
}

static void measure(const char *const cells[COLUMN_COUNT], size_t widths[COLUMN_COUNT])
{
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		if (report_width(cells[column]) > widths[column])
			widths[column] = report_width(cells[column]);
	}
}

static void print_row(struct report *report, const char *const cells[COLUMN_COUNT],
		      const size_t widths[COLUMN_COUNT], enum tone tone)
{
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		bool is_toned = tone == TONE_HEADING || column == STATE;
		size_t width = report_print(report, is_toned ? tone : TONE_PLAIN, "%s",
					    *cells[column] ? cells[column] : "-");

		if (column != SOURCE)
			report_print(report, TONE_PLAIN, "%*s",
				     (int)(widths[column] + COLUMN_GAP - width), "");
	}
	report_newline(report);
}

static void write_json(struct report *report, const struct adapter *adapter)
{
	json_open(report->json, NULL, '{');
	report_entry(report, adapter->entry);
	report_number(report, "position", adapter->position);
	report_text(report, "state", state_of(adapter));
	report_boolean(report, "rdma", adapter->port);
	report_text(report, "device", adapter->device);
	report_text(report, "address", adapter->address);
	report_text(report, "status", status_name(adapter->status).text);
	report_text(report, "reason", adapter->reason);
	json_close(report->json, '}');
}

/* The ready ones come first, so that a script can take the first element. */
static void write_list(struct report *report, const struct adapter *const *sorted)
{
	report_begin_list(report, "adapters");
	for (int pass = 0; pass < 2; pass++) {
		for (const struct adapter *const *adapter = sorted; *adapter; adapter++) {
			if (adapter_is_ready(*adapter) == (pass == 0))
				write_json(report, *adapter);
		}
	}
	report_end_list(report);
}

static void print_rows(struct report *report, const struct adapter *const *sorted)
{
	size_t widths[COLUMN_COUNT] = {};
	bool any_unlisted = false;
	size_t hidden = 0;
	struct row row;

	measure(headings, widths);
	for (const struct adapter *const *adapter = sorted; *adapter; adapter++) {
		fill_row(&row, *adapter);
		if (is_shown(report, *adapter))
			measure(row.cells, widths);
	}
	print_row(report, headings, widths, TONE_HEADING);
	for (const struct adapter *const *adapter = sorted; *adapter; adapter++) {
		if (!is_shown(report, *adapter)) {
			hidden++;
			continue;
		}
		fill_row(&row, *adapter);
		print_row(report, row.cells, widths,
			  (*adapter)->status == DAT_SUCCESS ? TONE_GOOD : TONE_BAD);
		any_unlisted |= (*adapter)->entry->is_unlisted;
	}
	report_print(report, TONE_PLAIN, "# is the order in which programs try them%s.",
		     any_unlisted ? "; \"-\" opens only by name" : "");
	if (hidden)
		report_print(report, TONE_PLAIN, " -v shows %zu more, unused here.", hidden);
	report_newline(report);
}

static void print_reasons(struct report *report, const struct survey *survey)
{
	size_t failures = 0;

	for (size_t i = 0; i < survey->count; i++) {
		const struct adapter *adapter = &survey->adapters[i];

		if (adapter->status == DAT_SUCCESS || !is_shown(report, adapter) ||
		    ++failures > REASONS_MAX)
			continue;
		if (failures == 1)
			report_newline(report);
		report_print(report, TONE_HEADING, "%s:", adapter->entry->ia_name);
		report_print(report, TONE_PLAIN, " %s", adapter->reason);
		report_newline(report);
	}
	if (failures > REASONS_MAX) {
		report_print(report, TONE_PLAIN, "For the other %zu, run \"datinfo NAME\".",
			     failures - REASONS_MAX);
		report_newline(report);
	}
}

bool show_table(struct report *report, const DAT_CONFIG *config)
{
	struct survey survey = survey_take(config);
	bool any_ready = survey.ready_count > 0;
	const struct adapter **sorted = survey_sort(&survey);

	report_problems(report, config);
	if (report->json)
		write_list(report, sorted);
	else
		print_rows(report, sorted);
	print_reasons(report, &survey);
	report_newline(report);
	ports_print(report, config->ports, &survey, NULL);
	free(sorted);
	survey_free(&survey);
	return any_ready;
}

bool show_names(struct report *report, const DAT_CONFIG *config)
{
	const char **names; /* by position, and ended by NULL */
	size_t count = 0;

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next)
		count += entry->position != 0;
	names = allocated(calloc(count + 1, sizeof(char *)));
	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		if (entry->position)
			names[entry->position - 1] = entry->ia_name;
	}

	report_problems(report, config);
	report_begin_list(report, "names");
	for (const char **name = names; *name; name++) {
		if (report->json)
			json_text(report->json, NULL, *name);
		report_print(report, TONE_PLAIN, "%s", *name);
		report_newline(report);
	}
	report_end_list(report);
	free(names);
	return true;
}
