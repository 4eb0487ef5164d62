/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the user of what will end the job, and keeps quiet while a program walks the list. */
#include "dat/failure.h"

#include "dat/nearest.h"
#include "dat/registry.h"
#include "dat/settings.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The settings of different providers are further apart than this. */
#define MISSPELLING_EDITS_MAX 2

static struct {
	DAT_UINT32 count;    /* of the names that the program has been given */
	DAT_UINT32 position; /* of the last that it tried */
	bool has_opened;
	struct reason reason; /* of the first failure that is not for absent hardware */
} walk;

void failure_explain_ports(const DAT_CONFIG *config, struct reason *reason)
{
	for (const DAT_RDMA_PORT *port = config->ports; port; port = port->next) {
		if (port->problem[0])
			reason_add(reason, "%s", port->problem);
	}
}

static void report_that_nothing_opens(const DAT_CONFIG *config)
{
	struct reason reason = { "" };

	failure_explain_ports(config, &reason);
	if (walk.reason.text[0])
		reason_add(&reason, "%s", walk.reason.text);
	else if (config->ports && !reason.text[0])
		reason_add(&reason, "no provider can use %s", config->ports->device);
	else if (!config->ports)
		reason_add(&reason, "this host has no RDMA device%s",
			   registry_has_partition() ? ", and DAPL_IB_PKEY asks for one" : "");
	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		if (entry->is_discovered && entry->is_unlisted) {
			reason_add(&reason, "to run without RDMA, ask for %s by name",
				   entry->ia_name);
			break;
		}
	}
	registry_log_failure("no adapter opens: %s; run datinfo for more", reason.text);
}

void failure_note_listing(const DAT_CONFIG *config, DAT_UINT32 count)
{
	const DAT_CONFIG_ENTRY *entry = config->entries;

	walk.count = MAX(walk.count, count);
	walk.position = 0;
	while (entry && !entry->position)
		entry = entry->next;
	if (!entry && (config->ports || registry_has_partition()))
		report_that_nothing_opens(config);
}

/*
 * The entry, if the program is trying the names in turn. A walk starts at the first name that
 * libdat2 can open, and may skip some after that.
 */
static const DAT_CONFIG_ENTRY *find_next_step(const DAT_CONFIG *config, const char *name,
					      bool *is_last)
{
	const DAT_CONFIG_ENTRY *step = NULL;
	DAT_UINT32 first = UINT32_MAX;
	DAT_UINT32 last = 0;

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		if (!entry->position || entry->position > walk.count)
			continue;
		if (entry->api_major == DAT_VERSION_MAJOR) {
			first = MIN(first, entry->position);
			last = MAX(last, entry->position);
		}
		if (entry->position > walk.position && strcmp(entry->ia_name, name) == 0 &&
		    (!step || entry->position < step->position))
			step = entry;
	}
	if (!step || (!walk.position && step->position > first))
		return NULL;
	*is_last = step->position >= last;
	return step;
}

void failure_note_open(const char *name, const struct reason *reason)
{
	const DAT_CONFIG *config = walk.count ? registry_config(REGISTRY_DISCOVERED) : NULL;
	bool is_last = false;
	const DAT_CONFIG_ENTRY *step = config ? find_next_step(config, name, &is_last) : NULL;

	if (step)
		walk.position = step->position;
	walk.has_opened |= !reason;
	if (!reason || reason_is_read_by_program())
		return;
	if (!step) {
		registry_log_failure("cannot open %s: %s; run \"datinfo %s\" for more", name,
				     reason->text, name);
		return;
	}
	if (!step->is_absent && !walk.reason.text[0])
		reason_add(&walk.reason, "%s: %s", name, reason->text);
	if (is_last && !walk.has_opened)
		report_that_nothing_opens(config);
}

/* NULL if @name is a setting, or is far from all. */
static const char *find_intended(const DAT_PROVIDER_DESCRIPTOR *descriptor, const char *name)
{
	size_t least = MISSPELLING_EDITS_MAX + 1;
	const DAT_SETTING *setting;
	const char *intended = NULL;

	for (DAT_COUNT index = 0; (setting = descriptor->setting(index)); index++) {
		size_t distance = name_distance(name, setting->name);

		if (strcmp(name, setting->name) == 0)
			return NULL;
		if (distance < least) {
			least = distance;
			intended = setting->name;
		}
	}
	return intended;
}

void failure_check_spelling(const DAT_PROVIDER_DESCRIPTOR *descriptor)
{
	if (!descriptor || !descriptor->setting)
		return;
	for (char **variable = environ; variable && *variable; variable++) {
		const char *intended;
		char name[64];

		if (strncasecmp(*variable, "DAPL", strlen("DAPL")) != 0)
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*variable, "="), *variable);
		intended = find_intended(descriptor, name);
		if (intended)
			registry_log_failure("%s is not a setting, and has no effect; write %s",
					     name, intended);
	}
}
