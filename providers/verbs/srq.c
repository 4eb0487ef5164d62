/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>

static void set_depth(struct verbs_srq *srq, uint32_t depth)
{
	struct verbs_device *device = srq->device;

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
		.device = verbs_device_of(pd->device),
		.capacity = attr.attr.max_wr,
	};
	set_depth(srq, depth);
	*created = &srq->base;
	return 0;
}

void verbs_srq_destroy(struct dapl_device_srq *base)
{
	struct verbs_srq *srq = verbs_srq_of(base);

	set_depth(srq, 0);
	ibv_destroy_srq(srq->ibv_srq);
	free(srq);
}

/* The core enforces the depth, so the device's queue never has to shrink. Few can even grow. */
int verbs_srq_resize(struct dapl_device_srq *base, uint32_t depth)
{
	struct verbs_srq *srq = verbs_srq_of(base);

	if (depth > srq->capacity) {
		struct ibv_srq_attr attr = { .max_wr = depth };
		int error = ibv_modify_srq(srq->ibv_srq, &attr, IBV_SRQ_MAX_WR);

		if (error)
			return error;
		srq->capacity = depth;
	}
	set_depth(srq, depth);
	list_for_each(&srq->device->qps, struct verbs_qp, qp, node)
		if (qp->srq == srq)
			verbs_cq_fit(qp->receive_cq);
	return 0;
}

/* If the device refuses, the core notices the level as it polls completions. */
void verbs_srq_arm_limit(struct dapl_device_srq *base, uint32_t level)
{
	struct ibv_srq_attr attr = { .srq_limit = level };

	ibv_modify_srq(verbs_srq_of(base)->ibv_srq, &attr, IBV_SRQ_LIMIT);
}
