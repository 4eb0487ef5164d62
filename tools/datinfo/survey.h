/* SPDX-License-Identifier: BSD-2-Clause */
/* Tries every entry of the configuration, and keeps what came of it. */
#ifndef TOOLS_DATINFO_SURVEY_H
#define TOOLS_DATINFO_SURVEY_H

#include <arpa/inet.h>
#include <dapl/address.h>
#include <dat2/dat_diagnostics.h>

struct adapter {
	const DAT_CONFIG_ENTRY *entry;
	DAT_UINT32 position; /* of its name in the list that programs get, or 0 */
	DAT_RETURN status;
	DAT_OPEN_STEP step;
	char *reason;
	const struct adapter *chosen; /* the first of its name that opens, or NULL */
	char device[DAT_NAME_MAX_LENGTH];
	char address[INET6_ADDRSTRLEN];
	const DAT_RDMA_PORT *port; /* that it opened or names, or NULL */
	unsigned long mtu;	   /* 0 if unknown */
};

struct survey {
	struct adapter *adapters; /* in the configuration's order, without wildcards */
	size_t count;
	size_t ready_count; /* of those that are listed */
};

/* A program that asks for the name gets this one. */
static inline bool adapter_is_ready(const struct adapter *adapter)
{
	return adapter->chosen == adapter;
}

/* A line for other hosts' hardware, or one that discovery repeats: shown only on request. */
static inline bool adapter_is_spare(const struct adapter *adapter)
{
	const DAT_CONFIG_ENTRY *entry = adapter->entry;

	if (entry->is_unlisted && !entry->is_discovered && (adapter->port || entry->is_absent))
		return true;
	return entry->is_absent && adapter->status != DAT_SUCCESS;
}

bool entry_is_wildcard(const DAT_CONFIG_ENTRY *entry);

struct survey survey_take(const DAT_CONFIG *config);
/* In the order of the list that programs get, with the unlisted last. The caller frees it. */
const struct adapter **survey_sort(const struct survey *survey);
void survey_free(struct survey *survey);

#endif
