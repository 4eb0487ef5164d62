/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues: their size, and notification. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int verbs_cq_create(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
		    struct dapl_cq **cq)
{
	uint32_t entries = MAX(1, MIN(depth, (uint32_t)device->limits.max_cqe));
	int error;

	*cq = calloc(1, sizeof(**cq));
	if (!*cq)
		return ENOMEM;
	(*cq)->device = device;
	(*cq)->evd = evd;
	(*cq)->cq = ibv_create_cq(device->context, (int)entries, *cq, device->notifications, 0);
	if ((*cq)->cq)
		return 0;
	error = errno;
	free(*cq);
	*cq = NULL;
	return error;
}

void verbs_cq_destroy(struct dapl_cq *cq)
{
	ibv_destroy_cq(cq->cq);
	free(cq);
}

static void request_notification(struct dapl_cq *cq, bool solicited_only)
{
	int error = ibv_req_notify_cq(cq->cq, solicited_only);

	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot arm a completion queue: %s", strerror(error));
}

void verbs_cq_arm(struct dapl_cq *cq, bool solicited_only)
{
	cq->wanted = true;
	request_notification(cq, solicited_only);
}

static uint64_t full_demand(const struct dapl_cq *cq)
{
	return cq->demand + (cq->srq_users ? cq->device->srq_depth : 0);
}

void verbs_cq_fit(struct dapl_cq *cq)
{
	uint64_t demand = full_demand(cq);
	uint64_t size = (uint64_t)cq->cq->cqe;
	uint64_t most = (uint64_t)cq->device->limits.max_cqe;

	if (demand > size && size < most)
		ibv_resize_cq(cq->cq, (int)MIN(MAX(demand, 2 * size), most));
	if (demand > (uint64_t)cq->cq->cqe && !cq->overcommitted) {
		cq->overcommitted = true;
		request_notification(cq, false);
	}
}

void verbs_cq_attend(struct dapl_cq *cq)
{
	request_notification(cq, false);
	verbs_cq_empty(cq);
}

static void notified(struct dapl_cq *cq)
{
	cq->overcommitted = full_demand(cq) > (uint64_t)cq->cq->cqe;
	if (cq->overcommitted || cq->holders)
		verbs_cq_attend(cq);
	if (cq->wanted) {
		cq->wanted = false;
		dapl_cq_notified(cq->evd);
	}
}

/* The watch is level-triggered, so taking one event saves the read that would find no more. */
void verbs_serve_notifications(struct dapl_watch *watch, uint32_t events)
{
	struct dapl_device *device = container_of(watch, struct dapl_device, notification_watch);
	struct ibv_cq *cq;
	void *context;

	(void)events;
	if (ibv_get_cq_event(device->notifications, &cq, &context))
		return;
	ibv_ack_cq_events(cq, 1);
	notified(context);
}
