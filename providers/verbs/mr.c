/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection domains and memory regions. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int verbs_pd_create(struct dapl_device *device, struct dapl_pd **pd)
{
	struct ibv_pd *ibv_pd = ibv_alloc_pd(device->context);

	if (!ibv_pd)
		return errno;
	*pd = calloc(1, sizeof(**pd));
	if (!*pd) {
		ibv_dealloc_pd(ibv_pd);
		return ENOMEM;
	}
	(*pd)->device = device;
	(*pd)->ibv_pd = ibv_pd;
	list_init(&(*pd)->ahs);
	pthread_mutex_init(&(*pd)->mrs_lock, NULL);
	return 0;
}

void verbs_pd_destroy(struct dapl_pd *pd)
{
	verbs_ahs_release(pd);
	table_release(&pd->mrs_by_key);
	pthread_mutex_destroy(&pd->mrs_lock);
	ibv_dealloc_pd(pd->ibv_pd);
	free(pd);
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

static struct ibv_mr *register_range(const struct dapl_mr_spec *spec, uint64_t address)
{
	const struct dapl_device *device = spec->pd->device;
	unsigned int access = verbs_remote_access(spec->access);
	unsigned int bindable = device->mws || device->ep_mws ? IBV_ACCESS_MW_BIND : 0;
	struct ibv_mr *mr;

	if (spec->access & DAT_MEM_PRIV_LOCAL_WRITE_FLAG ||
	    access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC))
		access |= IBV_ACCESS_LOCAL_WRITE;
	mr = ibv_reg_mr_iova2(spec->pd->ibv_pd, spec->base, spec->length, address,
			      access | bindable);
	/* The kernel pins a bindable region for writing, which read-only memory does not allow. */
	if (!mr && errno == EFAULT && bindable && !(access & IBV_ACCESS_LOCAL_WRITE))
		mr = ibv_reg_mr_iova2(spec->pd->ibv_pd, spec->base, spec->length, address, access);
	return mr;
}

int verbs_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **created,
		    struct dapl_keys *keys)
{
	struct dapl_mr *mr = malloc(sizeof(*mr));
	struct dapl_pd *pd = spec->pd;

	if (!mr)
		return ENOMEM;
	mr->pd = pd;
	mr->address = spec->zero_based ? 0 : (uintptr_t)spec->base;
	mr->ibv_mr = register_range(spec, mr->address);
	if (!mr->ibv_mr) {
		int error = errno;

		log_topic(DAPL_LOG_DEVICE, "cannot register %zu bytes at %p: %s%s", spec->length,
			  spec->base, strerror(error), error == ENOMEM ? "; check ulimit -l" : "");
		free(mr);
		return error;
	}

	if (spec->zero_based)
		raise_inline_floor(pd->device, (uint64_t)spec->length + 1);
	if (pd->device->ordered_writes) {
		pthread_mutex_lock(&pd->mrs_lock);
		table_insert(&pd->mrs_by_key, &mr->by_key, mr->ibv_mr->lkey);
		pthread_mutex_unlock(&pd->mrs_lock);
	}
	*keys = (struct dapl_keys){ .local = mr->ibv_mr->lkey, .remote = mr->ibv_mr->rkey };
	*created = mr;
	return 0;
}

void verbs_mr_destroy(struct dapl_mr *mr)
{
	struct dapl_pd *pd = mr->pd;
	int error;

	if (pd->device->ordered_writes) {
		pthread_mutex_lock(&pd->mrs_lock);
		table_remove(&pd->mrs_by_key, &mr->by_key);
		pthread_mutex_unlock(&pd->mrs_lock);
	}
	error = ibv_dereg_mr(mr->ibv_mr);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot deregister memory: %s", strerror(error));
	free(mr);
}

bool verbs_segment_is_valid(struct dapl_pd *pd, const struct ibv_sge *segment)
{
	struct table_node *node;
	bool valid = false;

	pthread_mutex_lock(&pd->mrs_lock);
	node = table_find(&pd->mrs_by_key, segment->lkey);
	if (node) {
		const struct dapl_mr *mr = container_of(node, struct dapl_mr, by_key);

		valid = segment->length <= mr->ibv_mr->length &&
			segment->addr - mr->address <= mr->ibv_mr->length - segment->length;
	}
	pthread_mutex_unlock(&pd->mrs_lock);
	return valid;
}
