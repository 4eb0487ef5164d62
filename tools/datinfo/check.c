/* SPDX-License-Identifier: BSD-2-Clause */
/* Lint: the parser's findings, and what trying each entry adds to them. */
#include "tools/datinfo/datinfo.h"
#include "tools/datinfo/ports.h"

#include <stdarg.h>
#include <stdlib.h>

/* Open MPI looks no further down the list. */
#define POSITIONS_SEEN 8

struct lint {
	struct report *report;
	size_t counts[DAT_SEVERITY_ERROR + 1];
};

static void count_finding(struct lint *lint, const DAT_CONFIG_FINDING *finding)
{
	lint->counts[finding->severity]++;
	report_finding(lint->report, finding);
}

PRINTF_LIKE(4)
static void add_finding(struct lint *lint, DAT_SEVERITY severity, const DAT_CONFIG_ENTRY *entry,
			const char *format, ...)
{
	DAT_CONFIG_FINDING finding = { .severity = severity,
				       .file = entry->file,
				       .line = entry->line };
	va_list arguments;
	char *text;

	va_start(arguments, format);
	finding.text = allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
	va_end(arguments);
	count_finding(lint, &finding);
	free(text);
}

static void check_adapter(struct lint *lint, const struct adapter *adapter)
{
	const DAT_CONFIG_ENTRY *entry = adapter->entry;
	const DAT_CONFIG_ENTRY *first = entry->shadowed_by;
	/* One file often serves hosts with different hardware, so an absent device is no mistake.
	 */
	bool is_mistake = adapter->step != DAT_OPEN_STEP_DEVICE && !adapter->chosen;

	/* A line for a port that is also discovered is the way to move it up the list. */
	if (first && !entry->is_discovered)
		add_finding(lint,
			    adapter_is_ready(adapter) ? DAT_SEVERITY_NOTE : DAT_SEVERITY_WARNING,
			    entry, "%s: same name as %s:%u; used only if that does not open",
			    entry->ia_name, first->file, first->line);

	if (adapter->status == DAT_SUCCESS || adapter->step == DAT_OPEN_STEP_ENTRY ||
	    (entry->is_unlisted && adapter_is_spare(adapter) && !lint->report->is_verbose))
		return;
	if (adapter->chosen)
		add_finding(lint, DAT_SEVERITY_NOTE, entry, "%s: %s; %s:%u is used instead",
			    entry->ia_name, adapter->reason, adapter->chosen->entry->file,
			    adapter->chosen->entry->line);
	else
		add_finding(lint, is_mistake ? DAT_SEVERITY_WARNING : DAT_SEVERITY_NOTE, entry,
			    "%s: %s", entry->ia_name, adapter->reason);
}

static void check_order(struct lint *lint, const DAT_CONFIG *config, const struct survey *survey)
{
	const struct adapter *best = NULL;

	for (size_t i = 0; i < survey->count; i++) {
		const struct adapter *adapter = &survey->adapters[i];

		if (adapter_is_ready(adapter) && adapter->position &&
		    (!best || adapter->position < best->position))
			best = adapter;
	}
	if (!best && config->entries)
		count_finding(lint,
			      &(DAT_CONFIG_FINDING){ .severity = DAT_SEVERITY_WARNING,
						     .file = config->entries->file,
						     .text = "no adapter opens on this host" });
	else if (best && best->position > POSITIONS_SEEN)
		add_finding(lint, DAT_SEVERITY_WARNING, best->entry,
			    "%s: the first adapter that opens is number %u, and some MPIs see only "
			    "the first %d; remove the entries before it",
			    best->entry->ia_name, best->position, POSITIONS_SEEN);
}

/* A second port is often left unplugged, so that is only a note while another is healthy. */
static void check_ports(struct lint *lint, const DAT_RDMA_PORT *ports, const struct survey *survey)
{
	bool any_healthy = false;

	for (const DAT_RDMA_PORT *port = ports; port; port = port->next)
		any_healthy |= port_examine(port, survey).is_healthy;
	for (const DAT_RDMA_PORT *port = ports; port; port = port->next) {
		const struct port_health health = port_examine(port, survey);

		if (health.problem[0])
			count_finding(lint, &(DAT_CONFIG_FINDING){
						    .severity = any_healthy ? DAT_SEVERITY_NOTE :
									      DAT_SEVERITY_WARNING,
						    .file = port->device,
						    .text = health.problem });
	}
}

static void summarise(const struct lint *lint, const struct survey *survey)
{
	struct report *report = lint->report;

	if (report->json) {
		json_integer(report->json, "entries", survey->count);
		json_integer(report->json, "ready", survey->ready_count);
		json_integer(report->json, "errors", lint->counts[DAT_SEVERITY_ERROR]);
		json_integer(report->json, "warnings", lint->counts[DAT_SEVERITY_WARNING]);
	}
	report_print(report, TONE_PLAIN, "entries: %zu, ready: %zu, errors: %zu, warnings: %zu",
		     survey->count, survey->ready_count, lint->counts[DAT_SEVERITY_ERROR],
		     lint->counts[DAT_SEVERITY_WARNING]);
	report_newline(report);
}

bool show_check(struct report *report, const DAT_CONFIG *config, bool checks_host)
{
	struct survey survey = survey_take(config);
	struct lint lint = { .report = report };

	report_begin_list(report, "findings");
	for (const DAT_CONFIG_FINDING *finding = config->findings; finding; finding = finding->next)
		count_finding(&lint, finding);
	for (size_t i = 0; i < survey.count; i++)
		check_adapter(&lint, &survey.adapters[i]);
	check_order(&lint, config, &survey);
	/* One file may be for other hosts. */
	if (checks_host)
		check_ports(&lint, config->ports, &survey);
	report_end_list(report);
	summarise(&lint, &survey);
	survey_free(&survey);
	return lint.counts[DAT_SEVERITY_ERROR] + lint.counts[DAT_SEVERITY_WARNING] == 0;
}
