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

/* @device may go on after a blank. A @number of 0 is the device's first port. */
static const DAT_RDMA_PORT *find_port(const DAT_RDMA_PORT *port, const char *device,
				      unsigned long number)
{
	const size_t length = strcspn(device, " \t");

	for (; port; port = port->next) {
		if (strlen(port->device) == length && strncmp(port->device, device, length) == 0 &&
		    (!number || number == port->number))
			break;
	}
	return port;
}

static unsigned long named_number(const DAT_NAMED_ATTR *attrs, DAT_COUNT count, const char *name)
{
	for (DAT_COUNT i = 0; attrs && i < count; i++) {
		if (attrs[i].name && attrs[i].value && strcmp(attrs[i].name, name) == 0)
			return strtoul(attrs[i].value, NULL, 0);
	}
	return 0;
}

static void try_entry(struct adapter *adapter, const DAT_CONFIG_ENTRY *entry,
		      const DAT_RDMA_PORT *ports)
{
	const char *params = entry->ia_params;
	DAT_PROVIDER_ATTR provider = {};
	DAT_EVD_HANDLE async_evd;
	DAT_IA_ATTR attr;
	DAT_PROBE probe;

	adapter->entry = entry;
	adapter->position = entry->shadowed_by ? entry->shadowed_by->position : entry->position;
	adapter->status = dat_registry_probe(entry, DAT_OPEN_STEP_DEVICE, &probe);
	adapter->step = probe.step;
	adapter->reason = allocated(strdup(dat_ia_open_failure()));
	adapter->port = find_port(ports, params, strtoul(params + strcspn(params, " \t"), NULL, 0));
	if (!probe.ia)
		return;
	if (dat_ia_query(probe.ia, &async_evd, DAT_IA_FIELD_ALL, &attr, DAT_PROVIDER_FIELD_ALL,
			 &provider) == DAT_SUCCESS) {
		const DAT_NAMED_ATTR *named = provider.provider_specific_attr;
		const DAT_COUNT count = provider.num_provider_specific_attr;

		memcpy(adapter->device, attr.adapter_name, sizeof(adapter->device) - 1);
		format_address(attr.ia_address_ptr, adapter->address);
		adapter->mtu = named_number(named, count, "DAT_IB_TRANSPORT_MTU");
		if (!adapter->port)
			adapter->port = find_port(ports, adapter->device,
						  named_number(named, count, "DAT_IB_PORT_NUMBER"));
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
		try_entry(adapter, entry, config->ports);
		if (adapter->status == DAT_SUCCESS && !adapter->position) {
			adapter->chosen = adapter;
		} else if (adapter->status == DAT_SUCCESS && !chosen[adapter->position]) {
			chosen[adapter->position] = adapter;
			survey.ready_count++;
		}
	}
	for (size_t i = 0; i < survey.count; i++) {
		if (survey.adapters[i].position)
			survey.adapters[i].chosen = chosen[survey.adapters[i].position];
	}
	free(chosen);
	return survey;
}

static int compare_positions(const void *left, const void *right)
{
	const struct adapter *a = *(const struct adapter *const *)left;
	const struct adapter *b = *(const struct adapter *const *)right;

	/* 0 wraps round to the end. */
	if (a->position != b->position)
		return a->position - 1 < b->position - 1 ? -1 : 1;
	return (a > b) - (a < b);
}

const struct adapter **survey_sort(const struct survey *survey)
{
	const struct adapter **sorted =
		allocated(calloc(survey->count + 1, sizeof(struct adapter *)));

	for (size_t i = 0; i < survey->count; i++)
		sorted[i] = &survey->adapters[i];
	qsort(sorted, survey->count, sizeof(struct adapter *), compare_positions);
	return sorted;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->adapters[i].reason);
	free(survey->adapters);
}
