/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues: their size, and notification. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int verbs_cq_create(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
		    struct dapl_cq **created)
{
	struct verbs_device *verbs = verbs_device_of(device);
	const uint32_t entries = MAX(1, MIN(depth, (uint32_t)verbs->limits.max_cqe));
	struct verbs_cq *cq = malloc(sizeof(*cq));
	int error;

	if (!cq)
		return ENOMEM;
	*cq = (struct verbs_cq){
		.base.evd = evd,
		.ibv_cq = ibv_create_cq(verbs->context, (int)entries, cq,
					evd ? verbs->comp_channel : NULL, 0),
		.device = verbs,
		.special_flags = IBV_WC_WITH_IMM | IBV_WC_WITH_INV | verbs->quirks.with_inv_flags,
	};
	if (cq->ibv_cq) {
		*created = &cq->base;
		return 0;
	}
	error = errno;
	free(cq);
	return error;
}

void verbs_cq_destroy(struct dapl_cq *base)
{
	struct verbs_cq *cq = verbs_cq_of(base);

	ASSERT(!cq->qps.count);
	ibv_destroy_cq(cq->ibv_cq);
	table_release(&cq->qps);
	free(cq);
}

/* Some drivers arm a CQ with write(), where a thread could be cancelled with its group locked. */
static void request_notification(const struct verbs_cq *cq, bool solicited_only)
{
	int cancel_state, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = ibv_req_notify_cq(cq->ibv_cq, solicited_only);
	pthread_setcancelstate(cancel_state, NULL);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot arm a completion queue: %s", strerror(error));
}

void verbs_cq_arm(struct dapl_cq *base, bool solicited_only)
{
	struct verbs_cq *cq = verbs_cq_of(base);

	cq->armed_by_core = true;
	request_notification(cq, solicited_only);
}

static uint64_t cqes_needed(const struct verbs_cq *cq)
{
	return cq->cqes_needed + (cq->srq_users ? cq->device->srq_depth : 0);
}

void verbs_cq_fit(struct verbs_cq *cq)
{
	uint64_t needed = cqes_needed(cq);
	uint64_t size = (uint64_t)cq->ibv_cq->cqe;
	uint64_t most = (uint64_t)cq->device->limits.max_cqe;

	if (needed > size && size < most)
		ibv_resize_cq(cq->ibv_cq, (int)MIN(MAX(needed, 2 * size), most));
	if (needed > (uint64_t)cq->ibv_cq->cqe && !cq->overcommitted) {
		cq->overcommitted = true;
		request_notification(cq, false);
	}
}

void verbs_cq_arm_and_empty(struct verbs_cq *cq)
{
	request_notification(cq, false);
	verbs_cq_empty(cq);
}

static void notified(struct verbs_cq *cq)
{
	dapl_cq_lock(&cq->base);
	cq->overcommitted = cqes_needed(cq) > (uint64_t)cq->ibv_cq->cqe;
	if (cq->overcommitted || cq->fenced_qps)
		verbs_cq_arm_and_empty(cq);
	if (cq->armed_by_core) {
		cq->armed_by_core = false;
		dapl_cq_notified(&cq->base);
	}
}

/* The watch is level-triggered, so taking one event saves the read that would find no more. */
void verbs_serve_comp_channel(struct dapl_watch *watch, uint32_t)
{
	struct verbs_device *device = container_of(watch, struct verbs_device, comp_channel_watch);
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(device->comp_channel, &cq, &context))
		return;
	ibv_ack_cq_events(cq, 1);
	notified(context);
}
