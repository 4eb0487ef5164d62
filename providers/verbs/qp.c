/* SPDX-License-Identifier: BSD-2-Clause */
/* A queue pair's life, apart from its connection. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* A device flushes within microseconds. This only keeps a dead one from hanging the process. */
#define FLUSH_TIMEOUT DAPL_SECOND

/* Some versions of bnxt_re overrun an inline limit that is not a multiple of this. */
#define INLINE_STEP 16
/* The limits of most devices that refuse the default lie at or just below this. */
#define SMALL_INLINE 96

static int start_datagrams(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	int error = ibv_modify_qp(qp, &attr, IBV_QP_STATE);

	if (error)
		return error;
	attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS, .sq_psn = 1 };
	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

int verbs_qp_start(const struct verbs_device *device, struct ibv_qp *qp, uint16_t pkey_index)
{
	bool datagram = qp->qp_type == IBV_QPT_UD;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = device->port,
		.pkey_index = pkey_index,
		.qkey = VERBS_QKEY,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
			(device->limits.atomic_cap != IBV_ATOMIC_NONE ? IBV_ACCESS_REMOTE_ATOMIC :
									0),
	};
	int error = ibv_modify_qp(qp, &attr,
				  IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
					  (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));

	return !error && datagram ? start_datagrams(qp) : error;
}

/* Verbs wants a CQ even for a side that is never used. A QP with no EVD at all gets its own. */
static int choose_cqs(struct verbs_qp *qp, const struct dapl_qp_spec *spec)
{
	struct dapl_cq *either = spec->request_cq ? spec->request_cq : spec->receive_cq;

	if (!either) {
		const int error = verbs_cq_create(&qp->device->base, NULL,
						  qp->request_slots + qp->receive_slots, &either);

		if (error)
			return error;
	}
	qp->request_cq = verbs_cq_of(either);
	qp->receive_cq = spec->receive_cq ? verbs_cq_of(spec->receive_cq) : qp->request_cq;
	return 0;
}

static void reserve_cqes(struct verbs_qp *qp)
{
	const bool shared = qp->receive_cq == qp->request_cq;
	struct verbs_cq_entry *receives = shared ? &qp->request_entry : &qp->receive_entry;

	qp->request_entry.cqes = qp->request_slots;
	receives->cqes += qp->receive_slots;
	receives->uses_srq = qp->srq != NULL;
	verbs_cq_reserve(qp->request_cq, &qp->request_entry);
	if (!shared)
		verbs_cq_reserve(qp->receive_cq, receives);
}

/* A lingering QP keeps the part that it uses. */
static void destroy_own_cq(const struct verbs_qp *qp)
{
	if (qp->request_cq && !qp->request_cq->base.evd)
		verbs_cq_destroy(&qp->request_cq->base);
}

static void destroy_ibv_qp(struct verbs_qp *qp)
{
	const int error = qp->ibv_qp ? ibv_destroy_qp(qp->ibv_qp) : 0;

	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot destroy a queue pair: %s", strerror(error));
	qp->ibv_qp = NULL;
}

void verbs_qp_put(struct verbs_qp *qp)
{
	if (--qp->references)
		return;
	destroy_ibv_qp(qp);
	if (qp->request_entry.part)
		verbs_cq_release(&qp->request_entry);
	if (qp->receive_entry.part)
		verbs_cq_release(&qp->receive_entry);
	if (qp->srq)
		verbs_srq_put(qp->srq);
	verbs_pd_destroy(qp->base.pd);
	free(qp);
}

static uint32_t less_inline(uint32_t refused)
{
	return refused > SMALL_INLINE ? MAX(refused / 2 / INLINE_STEP * INLINE_STEP, SMALL_INLINE) :
					refused - INLINE_STEP;
}

/* Verbs has no way to ask how much can go inline, except to try. */
static int create_qp(struct verbs_qp *qp, const struct dapl_qp_spec *spec)
{
	const uint32_t most = qp->device->tuning.inline_max;

	reserve_cqes(qp);
	for (uint32_t wanted = (most + INLINE_STEP - 1) / INLINE_STEP * INLINE_STEP;;
	     wanted = less_inline(wanted)) {
		struct ibv_qp_init_attr attr = {
			.qp_context = qp,
			.send_cq = qp->request_entry.part->ibv_cq,
			.recv_cq = (qp->receive_entry.part ?: qp->request_entry.part)->ibv_cq,
			.srq = qp->srq ? qp->srq->ibv_srq : NULL,
			.qp_type = spec->datagram ? IBV_QPT_UD : IBV_QPT_RC,
			.cap = {
				.max_send_wr = qp->request_slots,
				.max_send_sge = MAX(spec->request_segments, 1),
				.max_recv_wr = qp->receive_slots,
				.max_recv_sge = spec->device_srq ? 0 : MAX(spec->receive_segments, 1),
				.max_inline_data = wanted,
			},
		};

		qp->ibv_qp = ibv_create_qp(verbs_pd_of(spec->pd)->ibv_pd, &attr);
		if (qp->ibv_qp) {
			qp->inline_max = MIN(MIN(attr.cap.max_inline_data, wanted), most);
			return 0;
		}
		if (!wanted)
			return errno;
	}
}

static void set_sizes(struct verbs_qp *qp, const struct dapl_qp_spec *spec)
{
	const bool splits_writes = qp->device->ordered_writes && !spec->datagram;

	qp->ordered = splits_writes || qp->device->quirks.overtakes_reads;
	/* DAPL_ORDERED_WRITES=off asks for exactly the path that hardware takes. */
	qp->slow_post = qp->ordered || (qp->device->quirks.doorbell_is_write &&
					qp->device->tuning.ordered_writes != TUNING_OFF);
	qp->request_slots = spec->request_depth * (splits_writes ? 2 : 1) +
			    VERBS_EMPTY_WRITE_SLOTS + VERBS_REBIND_SLOTS;
	qp->receive_slots = spec->device_srq ? 0 : MAX(spec->receive_depth, 1);
	qp->unsignalled_max =
		qp->device->quirks.flush_hides_progress ? 1 : MAX(spec->request_depth / 2, 1);
	qp->unsignalled_left = qp->unsignalled_max;
	qp->receive_tag = spec->datagram ? TAG_OTHER_RECEIVE : TAG_RECEIVE;
	/* With no read allowed, a read or an atomic would wait for ever, not fail. */
	qp->reads_in = (uint8_t)MAX(spec->reads_in, 1);
	qp->reads_out = (uint8_t)MAX(spec->reads_out, 1);
}

static void qp_insert(struct verbs_qp *qp)
{
	list_append(&qp->device->qps, &qp->node);
	dapl_qp_lock(&qp->base);
	verbs_cq_add_qp(&qp->request_entry, qp);
	if (qp->receive_entry.part)
		verbs_cq_add_qp(&qp->receive_entry, qp);
}

static void qp_remove(struct verbs_qp *qp)
{
	list_remove(&qp->node);
	list_remove(&qp->keepalive.node);
	dapl_timer_stop(qp->device->base.loop, &qp->drain.timer);
	verbs_cq_remove_qp(&qp->request_entry);
	if (qp->receive_entry.part)
		verbs_cq_remove_qp(&qp->receive_entry);
	qp->request_cq->fenced_qps -= qp->held != NULL;
}

int verbs_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **created)
{
	struct verbs_device *device = verbs_device_of(spec->pd->device);
	struct verbs_qp *qp = malloc(sizeof(*qp));
	int error;

	if (!qp)
		return ENOMEM;
	*qp = (struct verbs_qp){
		.base = { .ep = spec->ep, .pd = spec->pd },
		.device = device,
		.srq = spec->device_srq ? verbs_srq_of(spec->device_srq) : NULL,
		.datagram = spec->datagram,
		.awaits_last_wqe = spec->device_srq != NULL,
		.references = 1,
	};
	verbs_pd_of(spec->pd)->references++;
	if (qp->srq)
		qp->srq->references++;
	list_init(&qp->bound_ep_mws);
	list_init(&qp->other_mws);
	list_init(&qp->keepalive.node);
	set_sizes(qp, spec);

	error = choose_cqs(qp, spec);
	if (!error)
		error = create_qp(qp, spec);
	if (!error)
		error = verbs_qp_start(device, qp->ibv_qp, device->pkey_index);
	if (error) {
		log_topic(DAPL_LOG_EP, "cannot create a queue pair: %s", strerror(error));
		destroy_own_cq(qp);
		verbs_qp_put(qp);
		return error;
	}
	qp_insert(qp);
	*created = &qp->base;
	return 0;
}

static void empty_cqs(const struct verbs_qp *qp)
{
	verbs_cq_empty(qp->request_cq);
	if (qp->receive_cq != qp->request_cq)
		verbs_cq_empty(qp->receive_cq);
}

/* Moves the QP to the error state, and takes its completions up to the first flush. */
static void flush(struct verbs_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	uint64_t deadline = dapl_now() + FLUSH_TIMEOUT;

	if (ibv_modify_qp(qp->ibv_qp, &attr, IBV_QP_STATE))
		return;
	qp->awaits_last_wqe &= !qp->device->quirks.no_last_wqe_event;
	if (dapl_oldest_request(&qp->base) || qp->srq)
		verbs_post_drain_wr(qp);
	for (;;) {
		if (qp->awaits_last_wqe)
			verbs_serve_events(qp->device);
		empty_cqs(qp);
		if (!qp->awaits_last_wqe && (!qp->drain_wrs || qp->requests_failed))
			return;
		if (dapl_now() > deadline)
			break;
		sched_yield();
	}
	/* No attribute says whether a driver sends the event, so the first wait finds out. */
	if (qp->awaits_last_wqe && !qp->device->last_wqe_seen)
		qp->device->quirks.no_last_wqe_event = true;
	else
		log_topic(DAPL_LOG_WARNING, "queue pair %u did not flush", qp->ibv_qp->qp_num);
}

/*
 * A driver erases a QP's completions along with it, so the QP is flushed first. Where it does not,
 * an idle QP is spared that, and whatever completed at the last moment is taken afterwards.
 *
 * On iWARP ibv_destroy_qp() waits until the kernel has done with the connection. So a cm_id that
 * is still connecting or closing has a reference, and the QP lingers until its event comes.
 */
void verbs_qp_destroy(struct dapl_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);

	ASSERT(dapl_qp_is_locked(base) && !qp->closing);
	qp->closing = true;
	empty_cqs(qp);
	if (!qp->closes_in_order &&
	    (!qp->device->quirks.keeps_completions || qp->srq || dapl_oldest_request(&qp->base)))
		flush(qp);
	verbs_mws_release(qp);
	if (qp->references == 1)
		destroy_ibv_qp(qp);
	empty_cqs(qp);
	qp_remove(qp);
	destroy_own_cq(qp);
	verbs_qp_put(qp);
}
