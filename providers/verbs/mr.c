/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection domains and memory regions. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int verbs_pd_create(struct dapl_device *device, struct dapl_pd **created)
{
	struct ibv_pd *ibv_pd = ibv_alloc_pd(verbs_device_of(device)->context);
	struct verbs_pd *pd;

	if (!ibv_pd)
		return errno;
	pd = malloc(sizeof(*pd));
	if (!pd) {
		ibv_dealloc_pd(ibv_pd);
		return ENOMEM;
	}
	*pd = (struct verbs_pd){ .base.device = device, .ibv_pd = ibv_pd, .references = 1 };
	list_init(&pd->ahs);
	*created = &pd->base;
	return 0;
}

void verbs_pd_destroy(struct dapl_pd *base)
{
	struct verbs_pd *pd = verbs_pd_of(base);

	if (--pd->references)
		return;
	verbs_ahs_release(pd);
	ibv_dealloc_pd(pd->ibv_pd);
	free(pd);
}

unsigned int verbs_remote_access(DAT_MEM_PRIV_FLAGS privileges)
{
	return (privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG ? IBV_ACCESS_REMOTE_READ : 0) |
	       (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       ((uint32_t)privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC ? IBV_ACCESS_REMOTE_ATOMIC :
								       0);
}

static void raise_inline_floor(struct verbs_device *device, uint64_t level)
{
	uint64_t seen = atomic_load(&device->inline_floor);

	while (seen < level && !atomic_compare_exchange_weak(&device->inline_floor, &seen, level))
		;
}

static struct ibv_mr *register_range(const struct dapl_mr_spec *spec, bool *refuses_mws)
{
	const struct verbs_device *device = verbs_device_of(spec->pd->device);
	const uint64_t address = spec->zero_based ? 0 : (uintptr_t)spec->base;
	struct ibv_pd *pd = verbs_pd_of(spec->pd)->ibv_pd;
	unsigned int access = verbs_remote_access(spec->access);
	unsigned int bindable = device->mws || device->ep_mws ? IBV_ACCESS_MW_BIND : 0;
	struct ibv_mr *mr;

	if (spec->access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG ||
	    access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))
		access |= IBV_ACCESS_LOCAL_WRITE;
	if (device->limits.atomic_cap == IBV_ATOMIC_NONE)
		access &= ~(unsigned int)IBV_ACCESS_REMOTE_ATOMIC;
	mr = ibv_reg_mr_iova2(pd, spec->base, spec->length, address, access | bindable);
	/* The kernel pins a bindable MR for writing, which read-only memory does not allow. */
	*refuses_mws = !mr && errno == EFAULT && bindable && !(access & IBV_ACCESS_LOCAL_WRITE);
	if (*refuses_mws)
		mr = ibv_reg_mr_iova2(pd, spec->base, spec->length, address, access);
	return mr;
}

/* The size is left out, so that a cache of registrations that evicts and tries again gets one line.
 */
static void report_memlock(int error)
{
	struct rlimit limit;

	if ((error == ENOMEM || error == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		log_failure("cannot register memory: locked memory is limited to %ju KiB; set "
			    "`ulimit -l unlimited` for the job, or LimitMEMLOCK=infinity for the "
			    "service that starts it",
			    (uintmax_t)limit.rlim_cur / 1024);
}

int verbs_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **created,
		    struct dapl_keys *keys)
{
	struct verbs_mr *mr = malloc(sizeof(*mr));

	if (!mr)
		return ENOMEM;
	mr->base.pd = spec->pd;
	mr->ibv_mr = register_range(spec, &mr->base.refuses_mws);
	if (!mr->ibv_mr) {
		int error = errno;

		log_topic(DAPL_LOG_DEVICE, "cannot register %zu bytes at %p: %s", spec->length,
			  spec->base, strerror(error));
		report_memlock(error);
		free(mr);
		return error;
	}

	if (spec->zero_based)
		raise_inline_floor(verbs_device_of(spec->pd->device), (uint64_t)spec->length + 1);
	*keys = (struct dapl_keys){ .local = mr->ibv_mr->lkey, .remote = mr->ibv_mr->rkey };
	*created = &mr->base;
	return 0;
}

void verbs_mr_destroy(struct dapl_mr *base)
{
	struct verbs_mr *mr = container_of(base, struct verbs_mr, base);
	const int error = ibv_dereg_mr(mr->ibv_mr);

	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot deregister memory: %s", strerror(error));
	free(mr);
}
