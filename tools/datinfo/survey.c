/* SPDX-License-Identifier: BSD-2-Clause */
/* Tries every entry of the configuration, and keeps what came of it. */
#include "tools/datinfo/survey.h"

#include "tools/datinfo/report.h"

#include <stdlib.h>
#include <string.h>

bool entry_is_wildcard(const DAT_CONFIG_ENTRY *entry)
{
	return strcmp(entry->ia_name, DAT_WILDCARD_NAME) == 0;
}

void format_address(const struct sockaddr *address, char text[INET6_ADDRSTRLEN])
{
	text[0] = '\0';
	if (address && address->sa_family == AF_INET)
		inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, text,
			  INET6_ADDRSTRLEN);
	else if (address && address->sa_family == AF_INET6)
		inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text,
			  INET6_ADDRSTRLEN);
}

static void try_entry(struct adapter *adapter, const DAT_CONFIG_ENTRY *entry)
{
	DAT_EVD_HANDLE async_evd;
	DAT_IA_ATTR attr;
	DAT_PROBE probe;

	adapter->entry = entry;
	adapter->position = entry->shadowed_by ? entry->shadowed_by->position : entry->position;
	adapter->status = dat_registry_probe(entry, DAT_OPEN_STEP_DEVICE, &probe);
	adapter->step = probe.step;
	adapter->reason = allocated(strdup(dat_ia_open_failure()));
	if (!probe.ia)
		return;
	if (dat_ia_query(probe.ia, &async_evd, DAT_IA_FIELD_ALL, &attr, 0, NULL) == DAT_SUCCESS) {
		memcpy(adapter->device, attr.adapter_name, sizeof(adapter->device) - 1);
		format_address(attr.ia_address_ptr, adapter->address);
	}
	dat_ia_close(probe.ia, DAT_CLOSE_ABRUPT_FLAG);
}

struct survey survey_take(const DAT_CONFIG *config)
{
	struct survey survey = {};
	const struct adapter **chosen; /* by position */
	size_t capacity = 1;

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next)
		capacity++;
	survey.adapters = allocated(calloc(capacity, sizeof(*survey.adapters)));
	chosen = allocated(calloc(capacity, sizeof(struct adapter *)));

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		struct adapter *adapter = &survey.adapters[survey.count];

		if (entry_is_wildcard(entry))
			continue;
		survey.count++;
		try_entry(adapter, entry);
		if (adapter->status == DAT_SUCCESS && !chosen[adapter->position]) {
			chosen[adapter->position] = adapter;
			survey.ready_count++;
		}
	}
	for (size_t i = 0; i < survey.count; i++)
		survey.adapters[i].chosen = chosen[survey.adapters[i].position];
	free(chosen);
	return survey;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->adapters[i].reason);
	free(survey->adapters);
}
