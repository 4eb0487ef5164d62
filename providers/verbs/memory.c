/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection domains and memory regions. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int verbs_domain_create(struct dapl_device *device, struct dapl_domain **domain)
{
	struct ibv_pd *pd = ibv_alloc_pd(device->context);

	if (!pd)
		return errno;
	*domain = calloc(1, sizeof(**domain));
	if (!*domain) {
		ibv_dealloc_pd(pd);
		return ENOMEM;
	}
	(*domain)->device = device;
	(*domain)->pd = pd;
	list_init(&(*domain)->routes);
	pthread_mutex_init(&(*domain)->regions_lock, NULL);
	return 0;
}

void verbs_domain_destroy(struct dapl_domain *domain)
{
	verbs_routes_release(domain);
	table_release(&domain->regions_by_key);
	pthread_mutex_destroy(&domain->regions_lock);
	ibv_dealloc_pd(domain->pd);
	free(domain);
}

unsigned int verbs_remote_access(DAT_MEM_PRIV_FLAGS privileges)
{
	return (privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG ? IBV_ACCESS_REMOTE_READ : 0) |
	       (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       (privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static void raise_inline_floor(struct dapl_device *device, uint64_t level)
{
	uint64_t seen = atomic_load(&device->inline_floor);

	while (seen < level && !atomic_compare_exchange_weak(&device->inline_floor, &seen, level))
		;
}

static struct ibv_mr *register_range(const struct dapl_region_spec *spec, uint64_t address)
{
	const struct dapl_device *device = spec->domain->device;
	unsigned int access = verbs_remote_access(spec->access);
	unsigned int bindable = device->windows || device->ep_windows ? IBV_ACCESS_MW_BIND : 0;
	struct ibv_mr *mr;

	if (spec->access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG ||
	    access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))
		access |= IBV_ACCESS_LOCAL_WRITE;
	mr = ibv_reg_mr_iova2(spec->domain->pd, spec->base, spec->length, address,
			      access | bindable);
	/* The kernel pins a bindable region for writing, which read-only memory does not allow. */
	if (!mr && errno == EFAULT && bindable && !(access & IBV_ACCESS_LOCAL_WRITE))
		mr = ibv_reg_mr_iova2(spec->domain->pd, spec->base, spec->length, address, access);
	return mr;
}

int verbs_region_create(const struct dapl_region_spec *spec, struct dapl_region **created,
			struct dapl_keys *keys)
{
	struct dapl_region *region = malloc(sizeof(*region));
	struct dapl_domain *domain = spec->domain;

	if (!region)
		return ENOMEM;
	region->domain = domain;
	region->address = spec->zero_based ? 0 : (uintptr_t)spec->base;
	region->mr = register_range(spec, region->address);
	if (!region->mr) {
		int error = errno;

		log_topic(DAPL_LOG_DEVICE, "cannot register %zu bytes at %p: %s%s", spec->length,
			  spec->base, strerror(error), error == ENOMEM ? "; check ulimit -l" : "");
		free(region);
		return error;
	}

	if (spec->zero_based)
		raise_inline_floor(domain->device, (uint64_t)spec->length + 1);
	if (domain->device->ordered_writes) {
		pthread_mutex_lock(&domain->regions_lock);
		table_insert(&domain->regions_by_key, &region->by_key, region->mr->lkey);
		pthread_mutex_unlock(&domain->regions_lock);
	}
	*keys = (struct dapl_keys){ .local = region->mr->lkey, .remote = region->mr->rkey };
	*created = region;
	return 0;
}

void verbs_region_destroy(struct dapl_region *region)
{
	struct dapl_domain *domain = region->domain;
	int error;

	if (domain->device->ordered_writes) {
		pthread_mutex_lock(&domain->regions_lock);
		table_remove(&domain->regions_by_key, &region->by_key);
		pthread_mutex_unlock(&domain->regions_lock);
	}
	error = ibv_dereg_mr(region->mr);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot deregister memory: %s", strerror(error));
	free(region);
}

bool verbs_segment_is_valid(struct dapl_domain *domain, const struct ibv_sge *segment)
{
	struct table_node *node;
	bool valid = false;

	pthread_mutex_lock(&domain->regions_lock);
	node = table_find(&domain->regions_by_key, segment->lkey);
	if (node) {
		const struct dapl_region *region = container_of(node, struct dapl_region, by_key);

		valid = segment->length <= region->mr->length &&
			segment->addr - region->address <= region->mr->length - segment->length;
	}
	pthread_mutex_unlock(&domain->regions_lock);
	return valid;
}
