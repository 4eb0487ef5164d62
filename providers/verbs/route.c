/* SPDX-License-Identifier: BSD-2-Clause */
/* Address vectors, and a domain's cache of address handles. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_MULTICAST_LID 0xc000
#define MULTICAST_GID_PREFIX 0xff

struct route {
	struct ibv_ah *ah;
	union ibv_gid gid;
	uint16_t lid;
	struct list node;
	struct table_node by_peer;
};

int verbs_aim(const struct dapl_device *device, uint16_t lid, const union ibv_gid *gid,
	      struct ibv_ah_attr *attr)
{
	const struct verbs_gid *own = verbs_gid_towards(device, gid);
	bool has_gid = gid->global.interface_id && gid->raw[0] != MULTICAST_GID_PREFIX;
	bool needs_gid = device->ethernet || device->port_attr.flags & IBV_QPF_GRH_REQUIRED;

	if (!own || (needs_gid && !has_gid) ||
	    (!device->ethernet && (!lid || lid >= FIRST_MULTICAST_LID)))
		return EHOSTUNREACH;
	*attr = (struct ibv_ah_attr){
		.dlid = device->ethernet ? 0 : lid,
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

static struct ibv_ah *add_route(struct dapl_domain *domain, struct ibv_ah_attr *attr, uint64_t key)
{
	struct ibv_ah *ah = ibv_create_ah(domain->pd, attr);
	struct route *route;

	if (!ah)
		return NULL;
	route = malloc(sizeof(*route));
	if (!route) {
		ibv_destroy_ah(ah);
		errno = ENOMEM;
		return NULL;
	}
	*route = (struct route){ .ah = ah, .gid = attr->grh.dgid, .lid = attr->dlid };
	list_append(&domain->routes, &route->node);
	table_insert(&domain->routes_by_peer, &route->by_peer, key);
	return ah;
}

struct ibv_ah *verbs_route(struct dapl_domain *domain, uint16_t lid, const union ibv_gid *gid)
{
	struct ibv_ah_attr attr;
	int error = verbs_aim(domain->device, lid, gid, &attr);
	uint64_t key;

	if (error) {
		errno = error;
		return NULL;
	}
	key = table_mix(attr.dlid, &attr.grh.dgid, sizeof(attr.grh.dgid));
	for (struct table_node *node = table_find(&domain->routes_by_peer, key); node;
	     node = table_find_next(node)) {
		const struct route *route = container_of(node, struct route, by_peer);

		if (route->lid == attr.dlid &&
		    !memcmp(route->gid.raw, attr.grh.dgid.raw, sizeof(route->gid.raw)))
			return route->ah;
	}
	return add_route(domain, &attr, key);
}

void verbs_routes_release(struct dapl_domain *domain)
{
	list_for_each_safe(&domain->routes, struct route, route, node) {
		ibv_destroy_ah(route->ah);
		free(route);
	}
	table_release(&domain->routes_by_peer);
}
