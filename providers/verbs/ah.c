/* SPDX-License-Identifier: BSD-2-Clause */
/* Address vectors, and a PD's cache of address handles. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_MULTICAST_LID 0xc000
#define MULTICAST_GID_PREFIX 0xff

struct ah_entry {
	struct ibv_ah *ah;
	union ibv_gid gid;
	uint16_t lid;
	uint8_t own_gid_index;
	struct list node;
	struct table_node by_peer;
};

int verbs_init_ah_attr(const struct verbs_device *device, uint16_t lid, const union ibv_gid *gid,
		       bool roce_v1, struct ibv_ah_attr *attr)
{
	const struct verbs_gid *own = verbs_gid_towards(device, gid, roce_v1);
	bool has_gid = gid->global.interface_id && gid->raw[0] != MULTICAST_GID_PREFIX;
	bool needs_gid = device->ethernet || device->port_attr.flags & IBV_QPF_GRH_REQUIRED;

	if (!own || (needs_gid && !has_gid) ||
	    (!device->ethernet && (!lid || lid >= FIRST_MULTICAST_LID)))
		return EHOSTUNREACH;
	*attr = (struct ibv_ah_attr){
		.dlid = verbs_lid(device, lid),
		.sl = device->tuning.service_level,
		.port_num = device->port,
		.is_global = needs_gid || (device->tuning.global_routing && has_gid),
	};
	if (attr->is_global)
		attr->grh = (struct ibv_global_route){
			.dgid = *gid,
			.sgid_index = own->index,
			.hop_limit = device->tuning.hop_limit,
			.traffic_class = device->tuning.traffic_class,
		};
	return 0;
}

static struct ibv_ah *add_ah(struct verbs_pd *pd, struct ibv_ah_attr *attr, uint64_t key)
{
	struct ibv_ah *ah = ibv_create_ah(pd->ibv_pd, attr);
	struct ah_entry *entry;

	if (!ah)
		return NULL;
	entry = malloc(sizeof(*entry));
	if (!entry) {
		ibv_destroy_ah(ah);
		errno = ENOMEM;
		return NULL;
	}
	*entry = (struct ah_entry){
		.ah = ah,
		.gid = attr->grh.dgid,
		.lid = attr->dlid,
		.own_gid_index = attr->grh.sgid_index,
	};
	list_append(&pd->ahs, &entry->node);
	table_insert(&pd->ahs_by_peer, &entry->by_peer, key);
	return ah;
}

struct ibv_ah *verbs_ah_get(struct verbs_pd *pd, uint16_t lid, const union ibv_gid *gid,
			    bool roce_v1)
{
	struct ibv_ah_attr attr;
	int error = verbs_init_ah_attr(verbs_device_of(pd->base.device), lid, gid, roce_v1, &attr);
	uint64_t key;

	if (error) {
		errno = error;
		return NULL;
	}
	key = table_mix(attr.dlid, &attr.grh.dgid, sizeof(attr.grh.dgid));
	for (struct table_node *node = table_find(&pd->ahs_by_peer, key); node;
	     node = table_find_next(node)) {
		const struct ah_entry *entry = container_of(node, struct ah_entry, by_peer);

		if (entry->lid == attr.dlid && entry->own_gid_index == attr.grh.sgid_index &&
		    !memcmp(entry->gid.raw, attr.grh.dgid.raw, sizeof(entry->gid.raw)))
			return entry->ah;
	}
	return add_ah(pd, &attr, key);
}

void verbs_ahs_release(struct verbs_pd *pd)
{
	list_for_each_safe(&pd->ahs, struct ah_entry, entry, node) {
		ibv_destroy_ah(entry->ah);
		free(entry);
	}
	table_release(&pd->ahs_by_peer);
}
