/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>

static void set_depth(struct dapl_shared *shared, uint32_t depth)
{
	struct dapl_device *device = shared->device;

	device->shared_depth = device->shared_depth - shared->depth + depth;
	shared->depth = depth;
}

int verbs_shared_create(struct dapl_domain *domain, struct dapl_srq *srq, uint32_t depth,
			uint32_t segments, struct dapl_shared **shared)
{
	struct ibv_srq_init_attr attr = {
		.srq_context = srq,
		.attr = { .max_wr = MAX(depth, 1), .max_sge = MAX(segments, 1) },
	};
	struct ibv_srq *queue = ibv_create_srq(domain->pd, &attr);

	if (!queue)
		return errno;
	*shared = malloc(sizeof(**shared));
	if (!*shared) {
		ibv_destroy_srq(queue);
		return ENOMEM;
	}
	**shared = (struct dapl_shared){
		.srq = queue,
		.device = domain->device,
		.capacity = attr.attr.max_wr,
	};
	set_depth(*shared, depth);
	return 0;
}

void verbs_shared_destroy(struct dapl_shared *shared)
{
	set_depth(shared, 0);
	ibv_destroy_srq(shared->srq);
	free(shared);
}

/* The core enforces the depth, so the device's queue never has to shrink. Few can even grow. */
int verbs_shared_resize(struct dapl_shared *shared, uint32_t depth)
{
	if (depth > shared->capacity) {
		struct ibv_srq_attr attr = { .max_wr = depth };
		int error = ibv_modify_srq(shared->srq, &attr, IBV_SRQ_MAX_WR);

		if (error)
			return error;
		shared->capacity = depth;
	}
	set_depth(shared, depth);
	list_for_each(&shared->device->channels, struct dapl_channel, channel, node)
		if (channel->shared == shared)
			verbs_cq_fit(channel->receive_cq);
	return 0;
}

int verbs_shared_watch_level(struct dapl_shared *shared, uint32_t level)
{
	return ibv_modify_srq(shared->srq, &(struct ibv_srq_attr){ .srq_limit = level },
			      IBV_SRQ_LIMIT);
}
