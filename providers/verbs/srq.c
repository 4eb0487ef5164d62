/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Shared receive queues. Few devices can grow one. Receives that do not fit the device's queue are
 * held, and posted as others complete.
 */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>

static struct verbs_device *device_of(const struct verbs_srq *srq)
{
	return verbs_device_of(srq->pd->base.device);
}

static void set_depth(struct verbs_srq *srq, uint32_t depth)
{
	struct verbs_device *device = device_of(srq);

	device->srq_depth = device->srq_depth - srq->depth + depth;
	srq->depth = depth;
}

int verbs_srq_create(struct dapl_pd *pd, struct dapl_srq *owner, uint32_t depth, uint32_t segments,
		     struct dapl_device_srq **created)
{
	struct ibv_srq_init_attr attr = {
		.srq_context = owner,
		.attr = { .max_wr = MAX(depth, 1), .max_sge = MAX(segments, 1) },
	};
	struct ibv_srq *queue = ibv_create_srq(verbs_pd_of(pd)->ibv_pd, &attr);
	struct verbs_srq *srq;

	if (!queue)
		return errno;
	srq = malloc(sizeof(*srq));
	if (!srq) {
		ibv_destroy_srq(queue);
		return ENOMEM;
	}
	*srq = (struct verbs_srq){
		.base.srq = owner,
		.ibv_srq = queue,
		.pd = verbs_pd_of(pd),
		.room = attr.attr.max_wr,
		.capacity = attr.attr.max_wr,
		.references = 1,
	};
	srq->pd->references++;
	set_depth(srq, depth);
	*created = &srq->base;
	return 0;
}

void verbs_srq_put(struct verbs_srq *srq)
{
	if (--srq->references)
		return;
	ibv_destroy_srq(srq->ibv_srq);
	verbs_pd_destroy(&srq->pd->base);
	free(srq);
}

void verbs_srq_destroy(struct dapl_device_srq *base)
{
	struct verbs_srq *srq = verbs_srq_of(base);

	set_depth(srq, 0);
	device_of(srq)->outgrown_srqs -= srq->outgrown;
	srq->ibv_srq->srq_context = NULL;
	verbs_srq_put(srq);
}

static void grow(struct verbs_srq *srq, uint32_t depth)
{
	struct ibv_srq_attr attr = { .max_wr = depth };

	if (!ibv_modify_srq(srq->ibv_srq, &attr, IBV_SRQ_MAX_WR)) {
		srq->room += depth - srq->capacity;
		srq->capacity = depth;
		return;
	}
	/* The device's level no longer shows how many receives are left. */
	verbs_srq_arm_limit(&srq->base, 0);
	srq->outgrown = true;
	device_of(srq)->outgrown_srqs++;
}

/* The core enforces the depth, so the device's queue never has to shrink. */
int verbs_srq_resize(struct dapl_device_srq *base, uint32_t depth)
{
	struct verbs_srq *srq = verbs_srq_of(base);

	if (depth > srq->capacity && !srq->outgrown)
		grow(srq, depth);
	set_depth(srq, srq->outgrown ? srq->capacity : depth);
	list_for_each(&device_of(srq)->qps, struct verbs_qp, qp, node)
		if (qp->srq == srq)
			verbs_cq_fit(qp->receive_entry.part ? &qp->receive_entry :
							      &qp->request_entry);
	return 0;
}

/* If the device refuses, the core notices the level as it polls completions. */
void verbs_srq_arm_limit(struct dapl_device_srq *base, uint32_t level)
{
	const struct verbs_srq *srq = verbs_srq_of(base);
	struct ibv_srq_attr attr = { .srq_limit = level };

	if (!srq->outgrown)
		ibv_modify_srq(srq->ibv_srq, &attr, IBV_SRQ_LIMIT);
}
