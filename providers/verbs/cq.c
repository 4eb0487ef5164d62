/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Completion queues: their size, and notification. A QP cannot change its CQ, and many devices
 * cannot resize one. There a full CQ gets another part, twice as large, for the QPs to come.
 */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Each part costs every poll a call, so none is added for just a few entries. */
#define ADDED_PART_MIN 256

/* Returns NULL and sets errno on failure. */
static struct verbs_cq_part *part_create(struct verbs_cq *cq, uint64_t entries)
{
	const struct verbs_device *device = cq->device;
	struct verbs_cq_part *part = malloc(sizeof(*part));

	if (!part)
		return NULL;
	entries = MAX(1, MIN(entries, (uint64_t)device->limits.max_cqe));
	*part = (struct verbs_cq_part){
		.ibv_cq = ibv_create_cq(device->context, (int)entries, part,
					cq->base.evd ? device->comp_channel : NULL, 0),
		.cq = cq,
	};
	if (part->ibv_cq)
		return part;
	free(part);
	return NULL;
}

static void part_destroy(struct verbs_cq_part *part)
{
	ibv_destroy_cq(part->ibv_cq);
	free(part);
}

static uint64_t size_of(const struct verbs_cq_part *part)
{
	return (uint64_t)part->ibv_cq->cqe;
}

static uint64_t cqes_needed(const struct verbs_cq_part *part)
{
	return part->cqes_needed + (part->srq_users ? part->cq->device->srq_depth : 0);
}

/* Returns how many of the @count completions are left. */
static int drop_lingering(const struct verbs_cq *cq, struct ibv_wc *batch, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (table_find(&cq->qps, batch[i].qp_num))
			batch[kept++] = batch[i];
	return kept;
}

/* The parts take turns to be first, so that a busy one starves no other. */
static int poll_parts(struct ibv_cq *newest, int room, struct ibv_wc *batch)
{
	struct verbs_cq *cq = ((struct verbs_cq_part *)newest->cq_context)->cq;
	const struct verbs_cq_part *const first = cq->first_polled, *part = first;
	int taken = 0;

	cq->first_polled = first->older ?: cq->newest;
	while (taken < room) {
		const int wanted = room - taken;
		const int count = ibv_poll_cq(part->ibv_cq, wanted, batch + taken);

		taken += drop_lingering(cq, batch + taken, count);
		if (count == wanted)
			continue;
		part = part->older ?: cq->newest;
		if (part == first)
			break;
	}
	return taken;
}

static void choose_poll(struct verbs_cq *cq)
{
	cq->ibv_cq = cq->newest->ibv_cq;
	cq->first_polled = cq->newest;
	cq->poll = cq->newest->older || cq->lingering_qps ? poll_parts :
							    cq->ibv_cq->context->ops.poll_cq;
}

int verbs_cq_create(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
		    struct dapl_cq **created)
{
	struct verbs_device *verbs = verbs_device_of(device);
	struct verbs_cq *cq = malloc(sizeof(*cq));

	if (!cq)
		return ENOMEM;
	*cq = (struct verbs_cq){
		.base.evd = evd,
		.device = verbs,
		.special_flags = IBV_WC_WITH_IMM | IBV_WC_WITH_INV | verbs->quirks.with_inv_flags,
	};
	cq->newest = part_create(cq, depth);
	if (!cq->newest) {
		const int error = errno;

		free(cq);
		return error;
	}
	choose_poll(cq);
	*created = &cq->base;
	return 0;
}

void verbs_cq_destroy(struct dapl_cq *base)
{
	struct verbs_cq *cq = verbs_cq_of(base);

	ASSERT(!cq->qps.count);
	for (struct verbs_cq_part *part = cq->newest, *older; part; part = older) {
		older = part->older;
		part->cq = NULL;
		if (!part->qps)
			part_destroy(part);
	}
	table_release(&cq->qps);
	free(cq);
}

/* A device that cannot notify for solicited messages alone does so for every completion. */
static void arm_part(const struct verbs_cq_part *part, bool solicited_only)
{
	int error;

	if (solicited_only && !part->cq->device->quirks.no_solicited_events &&
	    !ibv_req_notify_cq(part->ibv_cq, true))
		return;
	error = ibv_req_notify_cq(part->ibv_cq, false);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot arm a completion queue: %s",
			  strerror(abs(error)));
}

/* Some drivers arm a CQ with write(), where a thread could be cancelled with its group locked. */
static void request_notification(const struct verbs_cq *cq, bool solicited_only)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (const struct verbs_cq_part *part = cq->newest; part; part = part->older)
		arm_part(part, solicited_only);
	pthread_setcancelstate(cancel_state, NULL);
}

void verbs_cq_arm(struct dapl_cq *base, bool solicited_only)
{
	struct verbs_cq *cq = verbs_cq_of(base);

	cq->armed_by_core = true;
	cq->armed_for_solicited = solicited_only;
	request_notification(cq, solicited_only);
}

/* Returns false if the part is too small, and the device has larger CQs but cannot resize it. */
static bool resize(const struct verbs_cq_part *part, uint64_t needed)
{
	const struct verbs_device *device = part->cq->device;
	const uint64_t most = (uint64_t)device->limits.max_cqe;

	return needed <= size_of(part) || size_of(part) >= most ||
	       (!device->quirks.unsafe_cq_resize &&
		!ibv_resize_cq(part->ibv_cq, (int)MIN(MAX(needed, 2 * size_of(part)), most)));
}

static bool is_overcommitted(const struct verbs_cq *cq)
{
	for (const struct verbs_cq_part *part = cq->newest; part; part = part->older)
		if (cqes_needed(part) > size_of(part) ||
		    (part->srq_users && cq->device->outgrown_srqs))
			return true;
	return false;
}

static void arm_if_overcommitted(struct verbs_cq *cq)
{
	if (!cq->overcommitted && is_overcommitted(cq)) {
		cq->overcommitted = true;
		request_notification(cq, false);
	}
}

void verbs_cq_fit(const struct verbs_cq_entry *entry)
{
	resize(entry->part, cqes_needed(entry->part));
	arm_if_overcommitted(entry->part->cq);
}

/* Libibverbs locks a CQ against polls while it resizes it, so this needs no group's lock. */
void verbs_cq_reserve(struct verbs_cq *cq, struct verbs_cq_entry *entry)
{
	struct verbs_cq_part *part = cq->newest;
	const uint64_t needed = part->cqes_needed + entry->cqes +
				(part->srq_users || entry->uses_srq ? cq->device->srq_depth : 0);

	if (!resize(part, needed))
		part = part_create(cq, MAX(MAX(needed, 2 * size_of(part)), ADDED_PART_MIN)) ?: part;
	part->qps++;
	part->cqes_needed += entry->cqes;
	part->srq_users += entry->uses_srq;
	entry->part = part;
}

static void remove_if_unused(struct verbs_cq_part *part)
{
	struct verbs_cq *cq = part->cq;

	if (part->qps || (cq && part == cq->newest))
		return;
	for (struct verbs_cq_part *each = cq ? cq->newest : NULL; each; each = each->older) {
		if (each->older == part) {
			each->older = part->older;
			choose_poll(cq);
		}
	}
	part_destroy(part);
}

void verbs_cq_add_qp(struct verbs_cq_entry *entry, struct verbs_qp *qp)
{
	struct verbs_cq_part *part = entry->part;
	struct verbs_cq *cq = part->cq;

	entry->qp = qp;
	table_insert(&cq->qps, &entry->node, qp->ibv_qp->qp_num);
	if (part != cq->newest) {
		const bool watched = cq->overcommitted || cq->fenced_qps;

		part->older = cq->newest;
		cq->newest = part;
		choose_poll(cq);
		remove_if_unused(part->older);
		if (watched || cq->armed_by_core)
			arm_part(part, !watched && cq->armed_for_solicited);
	}
	arm_if_overcommitted(cq);
}

void verbs_cq_remove_qp(struct verbs_cq_entry *entry)
{
	struct verbs_cq *cq = entry->part->cq;

	table_remove(&cq->qps, &entry->node);
	cq->lingering_qps++;
	choose_poll(cq);
}

void verbs_cq_release(const struct verbs_cq_entry *entry)
{
	struct verbs_cq_part *part = entry->part;
	struct verbs_cq *cq = part->cq;

	if (cq && entry->qp) {
		if (cq->base.evd)
			dapl_cq_lock(&cq->base);
		/* The next QP may get this one's number. */
		verbs_cq_empty(cq);
		cq->lingering_qps--;
		choose_poll(cq);
	}
	part->qps--;
	part->cqes_needed -= entry->cqes;
	part->srq_users -= entry->uses_srq;
	remove_if_unused(part);
}

void verbs_cq_arm_and_empty(struct verbs_cq *cq)
{
	request_notification(cq, false);
	verbs_cq_empty(cq);
}

static void notified(struct verbs_cq *cq)
{
	dapl_cq_lock(&cq->base);
	cq->overcommitted = is_overcommitted(cq);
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
	const struct verbs_cq_part *part;
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(device->comp_channel, &cq, &context))
		return;
	ibv_ack_cq_events(cq, 1);
	part = context;
	if (part->cq)
		notified(part->cq);
}
