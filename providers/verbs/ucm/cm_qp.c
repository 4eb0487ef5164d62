/* SPDX-License-Identifier: BSD-2-Clause */
/* The datagram queue pair that carries ucm's connection messages. */
#include "providers/verbs/ucm/cm_qp.h"

#include "common/pages.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define ROUTING_HEADER_SIZE 40
#define DATAGRAM_MAX 4096
#define SEND_SLOTS 128
#define ARM_AGAIN_AFTER (100 * DAPL_MILLISECOND)
#define BATCH 16

/* A datagram completes with no ack from the peer, so a full ring soon has room. */
#define SEND_TIMEOUT (100 * DAPL_MILLISECOND)

/* The old dapl sends its messages in the port's first partition, whatever DAPL_IB_PKEY says. */
#define CM_PKEY_INDEX 0

/* bnxt_re garbles the others in a completion. */
#define SOURCE_QP_BITS 0xffff

struct cm_qp_slot {
	uint32_t key;
	uint8_t bytes[ROUTING_HEADER_SIZE + MESSAGE_SIZE_MAX];
};

static int block_create(struct cm_qp_block *block, struct ibv_pd *pd, size_t count)
{
	struct cm_qp_slot *slots = pages_alloc(count * sizeof(*slots));
	struct ibv_mr *mr;

	if (!slots)
		return ENOMEM;
	mr = ibv_reg_mr(pd, slots, count * sizeof(*slots), (int)IBV_ACCESS_LOCAL_WRITE);
	if (!mr) {
		int error = errno;

		free(slots);
		return error;
	}
	*block = (struct cm_qp_block){ slots, mr };
	return 0;
}

static void block_destroy(const struct cm_qp_block *block)
{
	if (block->mr)
		ibv_dereg_mr(block->mr);
	free(block->slots);
}

/* A datagram that did not fit its receive would put the queue pair in error. */
static int post_receive(const struct cm_qp *cm_qp, struct cm_qp_slot *slot)
{
	struct ibv_sge segments[] = {
		{ (uintptr_t)slot->bytes, sizeof(slot->bytes), slot->key },
		{ (uintptr_t)cm_qp->overflow.slots, DATAGRAM_MAX, cm_qp->overflow.mr->lkey },
	};
	struct ibv_recv_wr wr = { (uintptr_t)slot, NULL, segments, ARRAY_SIZE(segments) };
	struct ibv_recv_wr *bad_wr;

	return ibv_post_recv(cm_qp->qp, &wr, &bad_wr);
}

static int post_receives(const struct cm_qp *cm_qp, const struct cm_qp_block *block)
{
	int error = 0;

	for (size_t i = 0; i < block->mr->length / sizeof(*block->slots) && !error; i++) {
		block->slots[i].key = block->mr->lkey;
		error = post_receive(cm_qp, &block->slots[i]);
	}
	return error;
}

static int add_receives(struct cm_qp *cm_qp, uint32_t count)
{
	struct cm_qp_block *block = &cm_qp->incoming[cm_qp->block_count];
	int error = block_create(block, cm_qp->pd->ibv_pd, count);

	if (error)
		return error;
	cm_qp->block_count++;
	cm_qp->receives += count;
	return post_receives(cm_qp, block);
}

void cm_qp_expect(struct cm_qp *cm_qp, size_t count)
{
	while (cm_qp->receives < MIN(2 * count, cm_qp->receives_max))
		if (add_receives(cm_qp,
				 MIN(cm_qp->receives, cm_qp->receives_max - cm_qp->receives)))
			cm_qp->receives_max = cm_qp->receives;
}

static void deliver(struct cm_qp *cm_qp, const struct ibv_wc *wc)
{
	struct cm_qp_slot *slot = (struct cm_qp_slot *)(uintptr_t)wc->wr_id;
	struct message message;
	bool valid;

	valid = wc->status == IBV_WC_SUCCESS && wc->byte_len >= ROUTING_HEADER_SIZE &&
		wc->byte_len <= sizeof(slot->bytes) &&
		message_decode_datagram(&message, slot->bytes + ROUTING_HEADER_SIZE,
					wc->byte_len - ROUTING_HEADER_SIZE) &&
		!((message.sender.cm_qp ^ wc->src_qp) & SOURCE_QP_BITS) &&
		message.receiver.cm_qp == cm_qp->qp->qp_num;
	post_receive(cm_qp, slot);
	if (valid) {
		cm_qp->delivered(cm_qp, &message);
		/* The next message may take slow calls to the device, which no group should wait
		 * for. */
		dapl_groups_unlock(cm_qp->device->base.adapter);
		return;
	}
	log_topic(DAPL_LOG_CM, "dropped a bad message from queue pair %u", wc->src_qp);
	dapl_count(cm_qp->device->base.adapter, DCNT_IA_CM_ERR_UNEXPECTED);
}

static void discard(struct ibv_cq *cq)
{
	struct ibv_wc batch[BATCH];

	while (ibv_poll_cq(cq, BATCH, batch) > 0)
		;
}

/* The QP is in error, as on Soft-RoCE after a send with no route. Its number is our address. */
static void restart(struct cm_qp *cm_qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };
	int error = ibv_modify_qp(cm_qp->qp, &attr, IBV_QP_STATE);

	discard(cm_qp->receive_cq);
	discard(cm_qp->send_cq);
	cm_qp->sends_done = cm_qp->sends_posted;
	if (!error)
		error = verbs_qp_start(cm_qp->device, cm_qp->qp, CM_PKEY_INDEX);
	for (uint32_t i = 0; i < cm_qp->block_count && !error; i++)
		error = post_receives(cm_qp, &cm_qp->incoming[i]);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot restart the queue for connection messages: %s",
			  strerror(error));
}

/* Whatever arrives after the arming brings a new notification, so one queueful is enough. */
static void collect(struct cm_qp *cm_qp)
{
	struct ibv_wc batch[BATCH];
	size_t taken = 0;
	int count;

	if (ibv_req_notify_cq(cm_qp->receive_cq, false))
		dapl_timer_start(cm_qp->device->base.loop, &cm_qp->rearm_timer, ARM_AGAIN_AFTER);
	do {
		count = ibv_poll_cq(cm_qp->receive_cq, BATCH, batch);
		for (int i = 0; i < count; i++, taken++) {
			if (batch[i].status == IBV_WC_WR_FLUSH_ERR) {
				restart(cm_qp);
				return;
			}
			deliver(cm_qp, &batch[i]);
		}
	} while (count == BATCH && taken < cm_qp->receives);
	cm_qp_expect(cm_qp, taken);
}

static void arm_again(struct dapl_timer *timer)
{
	collect(container_of(timer, struct cm_qp, rearm_timer));
}

static void cm_qp_ready(struct dapl_watch *watch, uint32_t)
{
	struct cm_qp *cm_qp = container_of(watch, struct cm_qp, watch);
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(cm_qp->comp_channel, &cq, &context)) {
		if (errno == EIO)
			dapl_watch_stop(watch);
		return;
	}
	ibv_ack_cq_events(cq, 1);
	collect(cm_qp);
}

/* Returns whether no more than @left sends are outstanding. */
static bool await_sends(struct cm_qp *cm_qp, uint32_t left)
{
	uint64_t deadline = 0;

	while (cm_qp->sends_posted - cm_qp->sends_done > left) {
		struct ibv_wc batch[BATCH];
		int count = ibv_poll_cq(cm_qp->send_cq, BATCH, batch);

		if (count > 0) {
			cm_qp->sends_done += (uint32_t)count;
			continue;
		}
		if (!deadline)
			deadline = dapl_now() + SEND_TIMEOUT;
		else if (dapl_now() > deadline)
			return false;
		sched_yield();
	}
	return true;
}

int cm_qp_send(struct cm_qp *cm_qp, const struct queue_address *to, const struct message *message)
{
	uint8_t *bytes = cm_qp->outgoing.slots[cm_qp->sends_posted % SEND_SLOTS].bytes;
	struct ibv_sge segment = { .addr = (uintptr_t)bytes, .lkey = cm_qp->outgoing.mr->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &segment,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { verbs_ah_get(cm_qp->pd, to->lid, &to->gid, to->roce_v1), to->queue_pair,
			   VERBS_QKEY },
	};
	struct ibv_send_wr *bad_wr;

	if (!wr.wr.ud.ah)
		return errno;
	if (await_sends(cm_qp, SEND_SLOTS - 1)) {
		segment.length = (uint32_t)message_encode(message, bytes);
		if (!ibv_post_send(cm_qp->qp, &wr, &bad_wr)) {
			cm_qp->sends_posted++;
			return 0;
		}
	}
	dapl_count(cm_qp->device->base.adapter, DCNT_IA_CM_ERR_REQ_FULLQ);
	return 0;
}

static int create_queues(struct cm_qp *cm_qp, const struct verbs_device *device)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_UD,
		.cap = { SEND_SLOTS, cm_qp->receives_max, 1, 2, 0 },
	};

	cm_qp->comp_channel = ibv_create_comp_channel(device->context);
	if (!cm_qp->comp_channel)
		return errno;
	cm_qp->receive_cq = ibv_create_cq(device->context, (int)cm_qp->receives_max, NULL,
					  cm_qp->comp_channel, 0);
	if (!cm_qp->receive_cq)
		return errno;
	cm_qp->send_cq = ibv_create_cq(device->context, SEND_SLOTS, NULL, NULL, 0);
	if (!cm_qp->send_cq)
		return errno;
	attr.recv_cq = cm_qp->receive_cq;
	attr.send_cq = cm_qp->send_cq;
	cm_qp->qp = ibv_create_qp(cm_qp->pd->ibv_pd, &attr);
	if (!cm_qp->qp)
		return errno;
	return verbs_qp_start(device, cm_qp->qp, CM_PKEY_INDEX);
}

int cm_qp_open(struct cm_qp *cm_qp, struct verbs_device *device, uint32_t receives)
{
	uint32_t most = (uint32_t)MIN(device->limits.max_qp_wr, device->limits.max_cqe);
	struct dapl_pd *pd;
	int error = verbs_pd_create(&device->base, &pd);

	if (error)
		return error;
	cm_qp->device = device;
	cm_qp->pd = verbs_pd_of(pd);
	cm_qp->receives_max = MIN(MAX(receives, CM_QP_RECEIVES_MAX), most);
	cm_qp->watch.ready = cm_qp_ready;
	cm_qp->rearm_timer.expired = arm_again;
	error = create_queues(cm_qp, device);
	if (!error)
		error = block_create(&cm_qp->outgoing, cm_qp->pd->ibv_pd, SEND_SLOTS);
	if (!error)
		error = block_create(&cm_qp->overflow, cm_qp->pd->ibv_pd,
				     DATAGRAM_MAX / sizeof(struct cm_qp_slot) + 1);
	if (!error)
		error = add_receives(cm_qp, MIN(receives, most));
	if (!error)
		error = ibv_req_notify_cq(cm_qp->receive_cq, false);
	if (error)
		return error;
	return verbs_watch(device, &cm_qp->watch, DAPL_POLL_SET_CONTROL, cm_qp->comp_channel->fd);
}

void cm_qp_close(struct cm_qp *cm_qp)
{
	if (!cm_qp->pd)
		return;
	dapl_watch_stop(&cm_qp->watch);
	dapl_timer_stop(cm_qp->device->base.loop, &cm_qp->rearm_timer);
	await_sends(cm_qp, 0);
	if (cm_qp->qp)
		ibv_destroy_qp(cm_qp->qp);
	if (cm_qp->send_cq)
		ibv_destroy_cq(cm_qp->send_cq);
	if (cm_qp->receive_cq)
		ibv_destroy_cq(cm_qp->receive_cq);
	if (cm_qp->comp_channel)
		ibv_destroy_comp_channel(cm_qp->comp_channel);
	for (uint32_t i = 0; i < cm_qp->block_count; i++)
		block_destroy(&cm_qp->incoming[i]);
	block_destroy(&cm_qp->overflow);
	block_destroy(&cm_qp->outgoing);
	verbs_pd_destroy(&cm_qp->pd->base);
}
