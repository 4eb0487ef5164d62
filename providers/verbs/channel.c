/* SPDX-License-Identifier: BSD-2-Clause */
/* A queue pair's life, apart from its connection. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* A device flushes within microseconds. This only keeps a dead one from hanging the process. */
#define FLUSH_PATIENCE DAPL_SECOND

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
static int choose_cqs(struct dapl_channel *channel, const struct dapl_channel_spec *spec)
{
	struct dapl_device *device = channel->device;
	struct dapl_cq *either = spec->request_cq ? spec->request_cq : spec->receive_cq;
	int error = 0;

	if (!either && !device->spare_cq)
		error = verbs_cq_create(device, NULL, 1, &device->spare_cq);
	channel->request_cq = either ? either : device->spare_cq;
	channel->receive_cq = spec->receive_cq ? spec->receive_cq : channel->request_cq;
	return error;
}

/* Verbs has no way to ask how much can go inline, except to try. */
static int create_qp(struct dapl_channel *channel, const struct dapl_channel_spec *spec)
{
	for (uint32_t wanted = channel->device->tuning.inline_max;; wanted /= 2) {
		struct ibv_qp_init_attr attr = {
			.qp_context = channel,
			.send_cq = channel->request_cq->cq,
			.recv_cq = channel->receive_cq->cq,
			.srq = spec->shared ? spec->shared->srq : NULL,
			.qp_type = spec->datagram ? IBV_QPT_UD : IBV_QPT_RC,
			.cap = {
				.max_send_wr = channel->request_slots,
				.max_send_sge = MAX(spec->request_segments, 1),
				.max_recv_wr = channel->receive_slots,
				.max_recv_sge = spec->shared ? 0 : MAX(spec->receive_segments, 1),
				.max_inline_data = wanted,
			},
		};

		channel->qp = ibv_create_qp(spec->domain->pd, &attr);
		if (channel->qp) {
			channel->inline_max = MIN(attr.cap.max_inline_data, wanted);
			return 0;
		}
		if (!wanted)
			return errno;
	}
}

static void set_shape(struct dapl_channel *channel, const struct dapl_channel_spec *spec)
{
	channel->keeps_order = channel->device->ordered_writes && !spec->datagram;
	channel->request_slots = spec->request_depth * (channel->keeps_order ? 2 : 1) +
				 VERBS_MARKER_SLOTS + VERBS_REBIND_SLOTS;
	channel->receive_slots = spec->shared ? 0 : MAX(spec->receive_depth, 1);
	channel->silent_max = MAX(spec->request_depth / 2, 1);
	channel->silent_left = channel->silent_max;
	channel->receive_tag = spec->datagram ? TAG_OTHER_RECEIVE : TAG_RECEIVE;
	/* With no read allowed, a read or an atomic would wait for ever, not fail. */
	channel->reads_in = (uint8_t)MAX(spec->reads_in, 1);
	channel->reads_out = (uint8_t)MAX(spec->reads_out, 1);
}

static void enrol(struct dapl_channel *channel)
{
	list_append(&channel->device->channels, &channel->node);
	table_insert(&channel->device->channels_by_number, &channel->by_number,
		     channel->qp->qp_num);
	channel->request_cq->demand += channel->request_slots;
	channel->receive_cq->demand += channel->receive_slots;
	channel->receive_cq->shared_users += channel->shared != NULL;
	verbs_cq_fit(channel->request_cq);
	verbs_cq_fit(channel->receive_cq);
}

static void withdraw(struct dapl_channel *channel)
{
	list_remove(&channel->node);
	list_remove(&channel->probe.node);
	table_remove(&channel->device->channels_by_number, &channel->by_number);
	channel->request_cq->demand -= channel->request_slots;
	channel->request_cq->holders -= channel->held != NULL;
	channel->receive_cq->demand -= channel->receive_slots;
	channel->receive_cq->shared_users -= channel->shared != NULL;
}

int verbs_channel_create(const struct dapl_channel_spec *spec, struct dapl_channel **created)
{
	struct dapl_channel *channel = malloc(sizeof(*channel));
	int error;

	if (!channel)
		return ENOMEM;
	*channel = (struct dapl_channel){
		.device = spec->domain->device,
		.ep = spec->ep,
		.domain = spec->domain,
		.shared = spec->shared,
		.datagram = spec->datagram,
		/* A software device has let go of its SRQ when its queue pair is destroyed. */
		.consuming = spec->shared && !spec->domain->device->software,
	};
	list_init(&channel->windows);
	list_init(&channel->probe.node);
	set_shape(channel, spec);

	error = choose_cqs(channel, spec);
	if (!error)
		error = create_qp(channel, spec);
	if (!error)
		error = verbs_qp_start(channel->device, channel->qp);
	if (error) {
		log_topic(DAPL_LOG_EP, "cannot create a queue pair: %s", strerror(error));
		if (channel->qp)
			ibv_destroy_qp(channel->qp);
		free(channel);
		return error;
	}
	enrol(channel);
	*created = channel;
	return 0;
}

/* Datagram sends are always signalled, and need no marker. */
static void post_marker(struct dapl_channel *channel)
{
	if (!channel->datagram && !channel->requests_failed &&
	    !verbs_post_nothing(channel, TAG_EXTRA, IBV_SEND_SIGNALED))
		channel->markers++;
}

void verbs_channel_drain(struct dapl_channel *channel)
{
	const struct dapl_work *last = dapl_oldest_request(channel->ep);

	while (last && last->next)
		last = last->next;
	if (last && last->flags & DAT_COMPLETION_SUPPRESS_FLAG && !channel->markers &&
	    !channel->held)
		post_marker(channel);
}

static void collect(const struct dapl_channel *channel)
{
	verbs_cq_empty(channel->request_cq);
	if (channel->receive_cq != channel->request_cq)
		verbs_cq_empty(channel->receive_cq);
}

/* Stops the queue pair, and waits for the device to say how far it got. */
static void flush(struct dapl_channel *channel)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	uint64_t deadline = dapl_now() + FLUSH_PATIENCE;

	if (ibv_modify_qp(channel->qp, &attr, IBV_QP_STATE))
		return;
	if (dapl_oldest_request(channel->ep) || channel->shared)
		post_marker(channel);
	for (;;) {
		if (channel->consuming)
			verbs_serve_events(channel->device);
		collect(channel);
		if (!channel->consuming && (!channel->markers || channel->requests_failed))
			return;
		if (dapl_now() > deadline)
			break;
		sched_yield();
	}
	log_topic(DAPL_LOG_WARNING, "queue pair %u did not flush", channel->qp->qp_num);
}

/*
 * A hardware driver erases a queue pair's completions along with it, so the queue pair must stop
 * first. A software one leaves them, and an idle queue pair need not flush its receives at all.
 */
void verbs_channel_destroy(struct dapl_channel *channel)
{
	int error;

	channel->closing = true;
	collect(channel);
	if (!channel->device->software || channel->shared || dapl_oldest_request(channel->ep))
		flush(channel);
	verbs_windows_release(channel);
	error = ibv_destroy_qp(channel->qp);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot destroy a queue pair: %s", strerror(error));
	collect(channel);
	withdraw(channel);
	free(channel);
}
