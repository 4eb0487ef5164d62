/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses among a port's GIDs. */
#include "providers/verbs/verbs.h"

#include <stdlib.h>
#include <string.h>

/* An InfiniBand port uses one GID for every peer. */
static enum verbs_gid_kind kind_of(const struct verbs_device *device, const union ibv_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	if (!device->ethernet || IN6_IS_ADDR_LINKLOCAL(&address))
		return GID_LINK_LOCAL;
	return IN6_IS_ADDR_V4MAPPED(&address) ? GID_IPV4 : GID_IPV6;
}

/*
 * Takes entries in table order. RoCE v2 wins because it routes, except among link-local GIDs:
 * those serve old peers, which always use the first entry.
 */
static void consider(struct verbs_device *device, const struct ibv_gid_entry *entry)
{
	enum verbs_gid_kind kind = kind_of(device, &entry->gid);
	const struct verbs_gid found = {
		.gid = entry->gid,
		.type = entry->gid_type,
		.index = (uint8_t)entry->gid_index,
		.present = true,
	};
	struct verbs_gid *held = &device->gids[kind];
	uint32_t chosen = device->tuning.gid_index;

	if (entry->port_num != device->port || entry->gid_index > UINT8_MAX ||
	    (chosen != GID_INDEX_AUTO && chosen != entry->gid_index))
		return;
	if (found.type == IBV_GID_TYPE_ROCE_V1 && !device->roce_v1_gids[kind].present)
		device->roce_v1_gids[kind] = found;
	if (held->present && (kind == GID_LINK_LOCAL || held->type == IBV_GID_TYPE_ROCE_V2 ||
			      entry->gid_type != IBV_GID_TYPE_ROCE_V2))
		return;
	*held = found;
}

void verbs_read_gids(struct verbs_device *device)
{
	size_t room = (size_t)device->port_attr.gid_tbl_len * device->limits.phys_port_cnt;
	struct ibv_gid_entry *entries = calloc(room, sizeof(*entries));
	ssize_t count = entries ? ibv_query_gid_table(device->context, entries, room, 0) : -1;

	if (count >= 0) {
		memset(device->gids, 0, sizeof(device->gids));
		memset(device->roce_v1_gids, 0, sizeof(device->roce_v1_gids));
	}
	for (ssize_t i = 0; i < count; i++)
		consider(device, &entries[i]);
	free(entries);
}

const struct verbs_gid *verbs_best_gid(const struct verbs_device *device)
{
	for (int kind = GID_KINDS - 1; kind >= 0; kind--)
		if (device->gids[kind].present)
			return &device->gids[kind];
	return NULL;
}

const struct verbs_gid *verbs_gid_towards(const struct verbs_device *device,
					  const union ibv_gid *peer, bool roce_v1)
{
	const enum verbs_gid_kind kind = kind_of(device, peer);
	const struct verbs_gid *own = roce_v1 && kind != GID_LINK_LOCAL ?
					      &device->roce_v1_gids[kind] :
					      &device->gids[kind];

	return own->present ? own : NULL;
}

bool verbs_gid_is_roce_v1(const struct verbs_device *device, const struct verbs_gid *own)
{
	return own->type == IBV_GID_TYPE_ROCE_V1 && kind_of(device, &own->gid) != GID_LINK_LOCAL;
}
