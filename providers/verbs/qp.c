/* SPDX-License-Identifier: BSD-2-Clause */
/* A queue pair's life, apart from its connection. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* A device flushes within microseconds. This only keeps a dead one from hanging the process. */
#define FLUSH_TIMEOUT DAPL_SECOND

static int start_datagrams(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	int error = ibv_modify_qp(qp, &attr, IBV_QP_STATE);

	if (error)
		return error;
	attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS, .sq_psn = 1 };
	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

int verbs_qp_start(const struct dapl_device *device, struct ibv_qp *qp)
{
	bool datagram = qp->qp_type == IBV_QPT_UD;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = device->port,
		.pkey_index = device->pkey_index,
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

/* Verbs wants a completion queue even for a side that is never used. */
static int choose_cqs(struct dapl_qp *qp, const struct dapl_qp_spec *spec)
{
	struct dapl_device *device = qp->device;
	struct dapl_cq *either = spec->request_cq ? spec->request_cq : spec->receive_cq;
	int error = 0;

	if (!either && !device->spare_cq)
		error = verbs_cq_create(device, NULL, 1, &device->spare_cq);
	qp->request_cq = either ? either : device->spare_cq;
	qp->receive_cq = spec->receive_cq ? spec->receive_cq : qp->request_cq;
	return error;
}

/* Verbs has no way to ask how much can go inline, except to try. */
static int create_qp(struct dapl_qp *qp, const struct dapl_qp_spec *spec)
{
	for (uint32_t wanted = qp->device->tuning.inline_max;; wanted /= 2) {
		struct ibv_qp_init_attr attr = {
			.qp_context = qp,
			.send_cq = qp->request_cq->cq,
			.recv_cq = qp->receive_cq->cq,
			.srq = spec->device_srq ? spec->device_srq->ibv_srq : NULL,
			.qp_type = spec->datagram ? IBV_QPT_UD : IBV_QPT_RC,
			.cap = {
				.max_send_wr = qp->request_slots,
				.max_send_sge = MAX(spec->request_segments, 1),
				.max_recv_wr = qp->receive_slots,
				.max_recv_sge = spec->device_srq ? 0 : MAX(spec->receive_segments, 1),
				.max_inline_data = wanted,
			},
		};

		qp->ibv_qp = ibv_create_qp(spec->pd->ibv_pd, &attr);
		if (qp->ibv_qp) {
			qp->inline_max = MIN(attr.cap.max_inline_data, wanted);
			return 0;
		}
		if (!wanted)
			return errno;
	}
}

static void set_shape(struct dapl_qp *qp, const struct dapl_qp_spec *spec)
{
	qp->keeps_order = qp->device->ordered_writes && !spec->datagram;
	qp->request_slots = spec->request_depth * (qp->keeps_order ? 2 : 1) + VERBS_DRAIN_SLOTS +
			    VERBS_REBIND_SLOTS;
	qp->receive_slots = spec->device_srq ? 0 : MAX(spec->receive_depth, 1);
	qp->unsignalled_max = MAX(spec->request_depth / 2, 1);
	qp->unsignalled_left = qp->unsignalled_max;
	qp->receive_tag = spec->datagram ? TAG_OTHER_RECEIVE : TAG_RECEIVE;
	/* With no read allowed, a read or an atomic would wait for ever, not fail. */
	qp->reads_in = (uint8_t)MAX(spec->reads_in, 1);
	qp->reads_out = (uint8_t)MAX(spec->reads_out, 1);
}

static void qp_insert(struct dapl_qp *qp)
{
	list_append(&qp->device->qps, &qp->node);
	table_insert(&qp->device->qps_by_number, &qp->by_number, qp->ibv_qp->qp_num);
	qp->request_cq->demand += qp->request_slots;
	qp->receive_cq->demand += qp->receive_slots;
	qp->receive_cq->srq_users += qp->srq != NULL;
	verbs_cq_fit(qp->request_cq);
	verbs_cq_fit(qp->receive_cq);
}

static void qp_remove(struct dapl_qp *qp)
{
	list_remove(&qp->node);
	list_remove(&qp->keepalive.node);
	table_remove(&qp->device->qps_by_number, &qp->by_number);
	qp->request_cq->demand -= qp->request_slots;
	qp->request_cq->holders -= qp->held != NULL;
	qp->receive_cq->demand -= qp->receive_slots;
	qp->receive_cq->srq_users -= qp->srq != NULL;
}

int verbs_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **created)
{
	struct dapl_qp *qp = malloc(sizeof(*qp));
	int error;

	if (!qp)
		return ENOMEM;
	*qp = (struct dapl_qp){
		.device = spec->pd->device,
		.ep = spec->ep,
		.pd = spec->pd,
		.srq = spec->device_srq,
		.datagram = spec->datagram,
		/* A software device has let go of its SRQ when its queue pair is destroyed. */
		.consuming = spec->device_srq && !spec->pd->device->software,
	};
	list_init(&qp->mws);
	list_init(&qp->keepalive.node);
	set_shape(qp, spec);

	error = choose_cqs(qp, spec);
	if (!error)
		error = create_qp(qp, spec);
	if (!error)
		error = verbs_qp_start(qp->device, qp->ibv_qp);
	if (error) {
		log_topic(DAPL_LOG_EP, "cannot create a queue pair: %s", strerror(error));
		if (qp->ibv_qp)
			ibv_destroy_qp(qp->ibv_qp);
		free(qp);
		return error;
	}
	qp_insert(qp);
	*created = qp;
	return 0;
}

/* Datagram sends are always signalled, and need no drain WR. */
static void post_drain_wr(struct dapl_qp *qp)
{
	if (!qp->datagram && !qp->requests_failed &&
	    !verbs_post_empty_write(qp, TAG_EXTRA, IBV_SEND_SIGNALED))
		qp->drain_wrs++;
}

void verbs_qp_drain(struct dapl_qp *qp)
{
	const struct dapl_wr *last = dapl_oldest_request(qp->ep);

	while (last && last->next)
		last = last->next;
	if (last && last->flags & DAT_COMPLETION_SUPPRESS_FLAG && !qp->drain_wrs && !qp->held)
		post_drain_wr(qp);
}

static void collect(const struct dapl_qp *qp)
{
	verbs_cq_empty(qp->request_cq);
	if (qp->receive_cq != qp->request_cq)
		verbs_cq_empty(qp->receive_cq);
}

/* Stops the queue pair, and waits for the device to say how far it got. */
static void flush(struct dapl_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	uint64_t deadline = dapl_now() + FLUSH_TIMEOUT;

	if (ibv_modify_qp(qp->ibv_qp, &attr, IBV_QP_STATE))
		return;
	if (dapl_oldest_request(qp->ep) || qp->srq)
		post_drain_wr(qp);
	for (;;) {
		if (qp->consuming)
			verbs_serve_events(qp->device);
		collect(qp);
		if (!qp->consuming && (!qp->drain_wrs || qp->requests_failed))
			return;
		if (dapl_now() > deadline)
			break;
		sched_yield();
	}
	log_topic(DAPL_LOG_WARNING, "queue pair %u did not flush", qp->ibv_qp->qp_num);
}

/*
 * A hardware driver erases a queue pair's completions along with it, so the queue pair must stop
 * first. A software one leaves them, and an idle queue pair need not flush its receives at all.
 */
void verbs_qp_destroy(struct dapl_qp *qp)
{
	int error;

	qp->closing = true;
	collect(qp);
	if (!qp->device->software || qp->srq || dapl_oldest_request(qp->ep))
		flush(qp);
	verbs_mws_release(qp);
	error = ibv_destroy_qp(qp->ibv_qp);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot destroy a queue pair: %s", strerror(error));
	collect(qp);
	qp_remove(qp);
	free(qp);
}
