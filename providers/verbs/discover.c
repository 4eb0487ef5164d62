/* SPDX-License-Identifier: BSD-2-Clause */
/* Ranks this host's ports, and offers them under the names that job scripts already use. */
#include "providers/verbs/verbs.h"

#include <stdio.h>

#define FIRST_RANK 100
#define SPEED_STEPS 300 /* of 4 Gb/s each */

/* Hardware before software, then the faster, then InfiniBand before Ethernet. */
uint32_t verbs_rank(struct ibv_context *context, uint8_t port, enum verbs_manager manager,
		    bool *ethernet)
{
	struct ibv_device_attr device;
	struct ibv_port_attr attr;
	uint64_t speed;
	uint32_t place;

	if (ibv_query_port(context, port, &attr) || attr.state != IBV_PORT_ACTIVE ||
	    ibv_query_device(context, &device))
		return 0;
	*ethernet = attr.link_layer == IBV_LINK_LAYER_ETHERNET;
	speed = verbs_port_number(context, port, "rate") / 4;
	place = SPEED_STEPS - 1 - (uint32_t)MIN(speed, SPEED_STEPS - 1);
	if (verbs_quirks_of(context, &device).emulated)
		place += SPEED_STEPS;
	return FIRST_RANK + (place * 2 + *ethernet) * 4 + manager;
}

static void offer_port(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer, enum verbs_manager manager,
		       struct ibv_context *context, uint8_t port)
{
	static const struct {
		const char *prefix;
		const char *suffix;
		enum verbs_manager manager;
		uint32_t demotion;
		bool ethernet_only;
	} forms[] = {
		{ "", "", MANAGER_SCM, 0, false },
		{ "", "s", MANAGER_SCM, VERBS_ALIAS_RANK, false },
		{ "scm-roe-", "", MANAGER_SCM, VERBS_ALIAS_RANK, true },
		{ "", "u", MANAGER_UCM, 0, false },
	};
	const char *device = ibv_get_device_name(context->device);
	char name[IBV_SYSFS_NAME_MAX + 32];
	char params[IBV_SYSFS_NAME_MAX + 8];
	bool ethernet;
	uint32_t rank = verbs_rank(context, port, manager, &ethernet);

	snprintf(params, sizeof(params), "%s %u", device, port);
	for (size_t i = 0; rank && i < ARRAY_SIZE(forms); i++) {
		if (forms[i].manager != manager || (forms[i].ethernet_only && !ethernet))
			continue;
		snprintf(name, sizeof(name), "ofa-v2-%s%s-%u%s", forms[i].prefix, device, port,
			 forms[i].suffix);
		offer(discovery, &(DAT_ADAPTER_OFFER){ name, params, rank + forms[i].demotion });
	}
}

void verbs_offer_ports(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer, enum verbs_manager manager)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	if (!list)
		return;
	for (struct ibv_device **device = list; *device; device++) {
		struct ibv_context *context;
		struct ibv_device_attr attr;

		if ((*device)->transport_type != IBV_TRANSPORT_IB)
			continue;
		context = ibv_open_device(*device);
		if (!context)
			continue;
		if (!verbs_query_device(context, &attr) &&
		    (manager != MANAGER_UCM || verbs_has_datagrams(context, &attr)))
			for (unsigned int port = 1; port <= attr.phys_port_cnt; port++)
				offer_port(discovery, offer, manager, context, (uint8_t)port);
		ibv_close_device(context);
	}
	ibv_free_device_list(list);
}
