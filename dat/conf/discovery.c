/* SPDX-License-Identifier: BSD-2-Clause */
/* Asks the libraries of wildcard entries for this host's adapters, and merges their offers. */
#include "common/list.h"
#include "common/rdma_ports.h"
#include "dat/conf/datconf.h"
#include "dat/library.h"
#include "dat/settings.h"

#include <stdlib.h>

struct offer {
	struct list node;
	const DAT_CONFIG_ENTRY *wildcard;
	DAT_UINT32 rank;
	char ia_name[DAT_NAME_MAX_LENGTH];
	char ia_params[];
};

struct dat_discovery {
	struct datconf *config;
	const DAT_CONFIG_ENTRY *wildcard; /* the one being asked */
	struct list offers;		  /* by rank, and then by arrival */
};

static void warn(const DAT_DISCOVERY *discovery, const char *text)
{
	const DAT_CONFIG_ENTRY *wildcard = discovery->wildcard;

	datconf_add_finding(
		discovery->config, DAT_SEVERITY_WARNING,
		(struct datconf_place){ wildcard->file, wildcard->line, wildcard->ia_name },
		"discovery: %s", text);
}

static void take_offer(DAT_DISCOVERY *discovery, const DAT_ADAPTER_OFFER *adapter)
{
	const char *ia_params = adapter->ia_params ? adapter->ia_params : "";
	size_t params_size = strlen(ia_params) + 1;
	struct list *before = discovery->offers.prev;
	struct offer *offer;

	if (!adapter->ia_name || !*adapter->ia_name ||
	    strlen(adapter->ia_name) >= DAT_NAME_MAX_LENGTH ||
	    strcmp(adapter->ia_name, DAT_WILDCARD_NAME) == 0) {
		warn(discovery, "the library offered an adapter without a usable name");
		return;
	}
	offer = malloc(sizeof(*offer) + params_size);
	if (!offer) {
		discovery->config->is_incomplete = true;
		return;
	}
	offer->wildcard = discovery->wildcard;
	offer->rank = adapter->rank;
	snprintf(offer->ia_name, sizeof(offer->ia_name), "%s", adapter->ia_name);
	memcpy(offer->ia_params, ia_params, params_size);

	while (before != &discovery->offers &&
	       container_of(before, struct offer, node)->rank > offer->rank)
		before = before->prev;
	list_append(before->next, &offer->node);
}

static void ask(DAT_DISCOVERY *discovery)
{
	struct provider_library library;
	struct reason reason = { "" };

	if (!provider_library_load(discovery->wildcard->library, &library, &reason))
		warn(discovery, reason.text);
	else if (!library.descriptor || !library.descriptor->discover)
		warn(discovery, "the library cannot list its adapters; give each its own line");
	else
		library.descriptor->discover(discovery, take_offer);
}

void datconf_discover(struct datconf *config)
{
	DAT_DISCOVERY discovery = { .config = config };
	bool expects_rdma;

	if (!config->lists.ports && !rdma_ports_read(&config->lists.ports)) {
		config->is_incomplete = true;
		return;
	}
	/* A job that takes the first adapter to open must not end up on TCP unawares. */
	expects_rdma = config->lists.ports || registry_has_partition();

	list_init(&discovery.offers);
	for (const DAT_CONFIG_ENTRY *entry = config->lists.entries; entry; entry = entry->next) {
		if (datconf_is_wildcard(entry) && entry->is_default &&
		    entry->api_major == DAT_VERSION_MAJOR) {
			discovery.wildcard = entry;
			ask(&discovery);
		}
	}

	list_for_each_safe(&discovery.offers, struct offer, offer, node) {
		DAT_CONFIG_ENTRY entry = *offer->wildcard;

		entry.ia_name = offer->ia_name;
		entry.ia_params = offer->ia_params;
		entry.api_minor = DAT_VERSION_MINOR;
		entry.is_discovered = DAT_TRUE;
		if (expects_rdma && offer->rank >= DAT_RANK_SOFTWARE)
			entry.is_unlisted = DAT_TRUE;
		datconf_add_entry(config, &entry);
		free(offer);
	}
}
