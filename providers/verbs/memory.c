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
	return 0;
}

void verbs_domain_destroy(struct dapl_domain *domain)
{
	verbs_routes_release(domain);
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

static struct ibv_mr *register_range(const struct dapl_region_spec *spec, unsigned int access)
{
	return ibv_reg_mr_iova2(spec->domain->pd, spec->base, spec->length,
				spec->zero_based ? 0 : (uintptr_t)spec->base, access);
}

int verbs_region_create(const struct dapl_region_spec *spec, struct dapl_region **region,
			struct dapl_keys *keys)
{
	struct dapl_device *device = spec->domain->device;
	unsigned int access = verbs_remote_access(spec->access);
	unsigned int bindable = device->windows || device->ep_windows ? IBV_ACCESS_MW_BIND : 0;
	struct ibv_mr *mr;

	if (spec->access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG ||
	    access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))
		access |= IBV_ACCESS_LOCAL_WRITE;
	mr = register_range(spec, access | bindable);
	/* The kernel pins a bindable region for writing, which read-only memory does not allow. */
	if (!mr && errno == EFAULT && bindable && !(access & IBV_ACCESS_LOCAL_WRITE))
		mr = register_range(spec, access);
	if (!mr) {
		int error = errno;

		log_topic(DAPL_LOG_DEVICE, "cannot register %zu bytes at %p: %s%s", spec->length,
			  spec->base, strerror(error), error == ENOMEM ? "; check ulimit -l" : "");
		return error;
	}

	if (spec->zero_based)
		raise_inline_floor(device, (uint64_t)spec->length + 1);
	*keys = (struct dapl_keys){ .local = mr->lkey, .remote = mr->rkey };
	*region = (struct dapl_region *)mr;
	return 0;
}

void verbs_region_destroy(struct dapl_region *region)
{
	int error = ibv_dereg_mr(verbs_mr(region));

	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot deregister memory: %s", strerror(error));
}
