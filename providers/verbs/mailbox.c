/* SPDX-License-Identifier: BSD-2-Clause */
/* The datagram queue pair that carries ucm's connection messages. */
#include "providers/verbs/mailbox.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define ROUTING_HEADER_SIZE 40
#define DATAGRAM_MAX 4096
#define SEND_SLOTS 128
#define ARM_AGAIN_AFTER (100 * DAPL_MILLISECOND)
#define BATCH 16

/* A datagram leaves without a word from the peer, so a full ring soon has room. */
#define SEND_PATIENCE (100 * DAPL_MILLISECOND)

struct mailbox_slot {
	uint32_t key;
	uint8_t bytes[ROUTING_HEADER_SIZE + MESSAGE_SIZE_MAX];
};

static struct dapl_adapter *adapter_of(const struct mailbox *mailbox)
{
	return mailbox->domain->device->adapter;
}

static int block_create(struct mailbox_block *block, struct ibv_pd *pd, size_t count)
{
	struct mailbox_slot *slots = calloc(count, sizeof(*slots));
	struct ibv_mr *mr;

	if (!slots)
		return ENOMEM;
	mr = ibv_reg_mr(pd, slots, count * sizeof(*slots), IBV_ACCESS_LOCAL_WRITE);
	if (!mr) {
		int error = errno;

		free(slots);
		return error;
	}
	*block = (struct mailbox_block){ slots, mr };
	return 0;
}

static void block_destroy(const struct mailbox_block *block)
{
	if (block->mr)
		ibv_dereg_mr(block->mr);
	free(block->slots);
}

/* A datagram that did not fit its receive would put the queue pair in error. */
static int post_receive(const struct mailbox *mailbox, struct mailbox_slot *slot)
{
	struct ibv_sge segments[] = {
		{ (uintptr_t)slot->bytes, sizeof(slot->bytes), slot->key },
		{ (uintptr_t)mailbox->overflow.slots, DATAGRAM_MAX, mailbox->overflow.mr->lkey },
	};
	struct ibv_recv_wr wr = { (uintptr_t)slot, NULL, segments, ARRAY_SIZE(segments) };
	struct ibv_recv_wr *refused;

	return ibv_post_recv(mailbox->qp, &wr, &refused);
}

static int post_receives(const struct mailbox *mailbox, const struct mailbox_block *block)
{
	int error = 0;

	for (size_t i = 0; i < block->mr->length / sizeof(*block->slots) && !error; i++) {
		block->slots[i].key = block->mr->lkey;
		error = post_receive(mailbox, &block->slots[i]);
	}
	return error;
}

static int add_receives(struct mailbox *mailbox, uint32_t count)
{
	struct mailbox_block *block = &mailbox->incoming[mailbox->block_count];
	int error = block_create(block, mailbox->domain->pd, count);

	if (error)
		return error;
	mailbox->block_count++;
	mailbox->receives += count;
	return post_receives(mailbox, block);
}

void mailbox_expect(struct mailbox *mailbox, size_t count)
{
	while (mailbox->receives < MIN(2 * count, mailbox->receives_max))
		if (add_receives(mailbox,
				 MIN(mailbox->receives, mailbox->receives_max - mailbox->receives)))
			mailbox->receives_max = mailbox->receives;
}

static void take(struct mailbox *mailbox, const struct ibv_wc *wc)
{
	struct mailbox_slot *slot = (struct mailbox_slot *)(uintptr_t)wc->wr_id;
	struct message message;
	bool valid;

	valid = wc->status == IBV_WC_SUCCESS && wc->byte_len >= ROUTING_HEADER_SIZE &&
		wc->byte_len <= sizeof(slot->bytes) &&
		message_decode_datagram(&message, slot->bytes + ROUTING_HEADER_SIZE,
					wc->byte_len - ROUTING_HEADER_SIZE) &&
		message.sender.mailbox == wc->src_qp &&
		message.receiver.mailbox == mailbox->qp->qp_num;
	post_receive(mailbox, slot);
	if (valid) {
		mailbox->delivered(mailbox, &message);
		return;
	}
	log_topic(DAPL_LOG_CM, "dropped a bad message from queue pair %u", wc->src_qp);
	dapl_count(adapter_of(mailbox), DCNT_IA_CM_ERR_UNEXPECTED);
}

static void discard(struct ibv_cq *cq)
{
	struct ibv_wc batch[BATCH];

	while (ibv_poll_cq(cq, BATCH, batch) > 0)
		;
}

/* On Soft-RoCE one datagram with no route stops the queue pair, whose number is our address. */
static void restart(struct mailbox *mailbox)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };
	int error = ibv_modify_qp(mailbox->qp, &attr, IBV_QP_STATE);

	discard(mailbox->receive_cq);
	discard(mailbox->send_cq);
	mailbox->sends_done = mailbox->sends_posted;
	if (!error)
		error = verbs_qp_start(mailbox->domain->device, mailbox->qp);
	for (uint32_t i = 0; i < mailbox->block_count && !error; i++)
		error = post_receives(mailbox, &mailbox->incoming[i]);
	if (error)
		log_topic(DAPL_LOG_ERROR, "cannot restart the queue for connection messages: %s",
			  strerror(error));
}

/* Whatever arrives after the arming brings a new notification, so one queueful is enough. */
static void collect(struct mailbox *mailbox)
{
	struct ibv_wc batch[BATCH];
	size_t taken = 0;
	int count;

	if (ibv_req_notify_cq(mailbox->receive_cq, false))
		dapl_timer_start(adapter_of(mailbox), &mailbox->unarmed, ARM_AGAIN_AFTER);
	do {
		count = ibv_poll_cq(mailbox->receive_cq, BATCH, batch);
		for (int i = 0; i < count; i++, taken++) {
			if (batch[i].status == IBV_WC_WR_FLUSH_ERR) {
				restart(mailbox);
				return;
			}
			take(mailbox, &batch[i]);
		}
	} while (count == BATCH && taken < mailbox->receives);
	mailbox_expect(mailbox, taken);
}

static void arm_again(struct dapl_timer *timer)
{
	collect(container_of(timer, struct mailbox, unarmed));
}

static void mail_arrived(struct dapl_watch *watch, uint32_t events)
{
	struct mailbox *mailbox = container_of(watch, struct mailbox, watch);
	struct ibv_cq *cq;
	void *context;

	(void)events;
	if (ibv_get_cq_event(mailbox->notifications, &cq, &context)) {
		if (errno == EIO)
			dapl_watch_stop(watch);
		return;
	}
	ibv_ack_cq_events(cq, 1);
	collect(mailbox);
}

/* Returns whether no more than @left sends are outstanding. */
static bool await_sends(struct mailbox *mailbox, uint32_t left)
{
	uint64_t deadline = 0;

	while (mailbox->sends_posted - mailbox->sends_done > left) {
		struct ibv_wc batch[BATCH];
		int count = ibv_poll_cq(mailbox->send_cq, BATCH, batch);

		if (count > 0) {
			mailbox->sends_done += (uint32_t)count;
			continue;
		}
		if (!deadline)
			deadline = dapl_now() + SEND_PATIENCE;
		else if (dapl_now() > deadline)
			return false;
		sched_yield();
	}
	return true;
}

int mailbox_send(struct mailbox *mailbox, const struct queue_address *to,
		 const struct message *message)
{
	uint8_t *bytes = mailbox->outgoing.slots[mailbox->sends_posted % SEND_SLOTS].bytes;
	struct ibv_sge segment = { .addr = (uintptr_t)bytes, .lkey = mailbox->outgoing.mr->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &segment,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { verbs_route(mailbox->domain, to->lid, &to->gid), to->queue_pair,
			   VERBS_QKEY },
	};
	struct ibv_send_wr *refused;

	if (!wr.wr.ud.ah)
		return errno;
	if (await_sends(mailbox, SEND_SLOTS - 1)) {
		segment.length = (uint32_t)message_encode(message, bytes);
		if (!ibv_post_send(mailbox->qp, &wr, &refused)) {
			mailbox->sends_posted++;
			return 0;
		}
	}
	dapl_count(adapter_of(mailbox), DCNT_IA_CM_ERR_REQ_FULLQ);
	return 0;
}

static int create_queues(struct mailbox *mailbox, const struct dapl_device *device)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_UD,
		.cap = { SEND_SLOTS, mailbox->receives_max, 1, 2, 0 },
	};

	mailbox->notifications = ibv_create_comp_channel(device->context);
	if (!mailbox->notifications)
		return errno;
	mailbox->receive_cq = ibv_create_cq(device->context, (int)mailbox->receives_max, NULL,
					    mailbox->notifications, 0);
	if (!mailbox->receive_cq)
		return errno;
	mailbox->send_cq = ibv_create_cq(device->context, SEND_SLOTS, NULL, NULL, 0);
	if (!mailbox->send_cq)
		return errno;
	attr.recv_cq = mailbox->receive_cq;
	attr.send_cq = mailbox->send_cq;
	mailbox->qp = ibv_create_qp(mailbox->domain->pd, &attr);
	if (!mailbox->qp)
		return errno;
	return verbs_qp_start(device, mailbox->qp);
}

int mailbox_open(struct mailbox *mailbox, struct dapl_device *device, uint32_t receives)
{
	uint32_t most = (uint32_t)MIN(device->limits.max_qp_wr, device->limits.max_cqe);
	int error = verbs_domain_create(device, &mailbox->domain);

	mailbox->receives_max = MIN(MAX(receives, MAILBOX_RECEIVES_MAX), most);
	mailbox->watch.ready = mail_arrived;
	mailbox->unarmed.expired = arm_again;
	if (!error)
		error = create_queues(mailbox, device);
	if (!error)
		error = block_create(&mailbox->outgoing, mailbox->domain->pd, SEND_SLOTS);
	if (!error)
		error = block_create(&mailbox->overflow, mailbox->domain->pd,
				     DATAGRAM_MAX / sizeof(struct mailbox_slot) + 1);
	if (!error)
		error = add_receives(mailbox, MIN(receives, most));
	if (!error)
		error = ibv_req_notify_cq(mailbox->receive_cq, false);
	if (error)
		return error;
	return verbs_watch(device->adapter, &mailbox->watch, DAPL_LANE_CONTROL,
			   mailbox->notifications->fd);
}

void mailbox_close(struct mailbox *mailbox)
{
	dapl_watch_stop(&mailbox->watch);
	dapl_timer_stop(&mailbox->unarmed);
	await_sends(mailbox, 0);
	if (mailbox->qp)
		ibv_destroy_qp(mailbox->qp);
	if (mailbox->send_cq)
		ibv_destroy_cq(mailbox->send_cq);
	if (mailbox->receive_cq)
		ibv_destroy_cq(mailbox->receive_cq);
	if (mailbox->notifications)
		ibv_destroy_comp_channel(mailbox->notifications);
	for (uint32_t i = 0; i < mailbox->block_count; i++)
		block_destroy(&mailbox->incoming[i]);
	block_destroy(&mailbox->overflow);
	block_destroy(&mailbox->outgoing);
	if (mailbox->domain)
		verbs_domain_destroy(mailbox->domain);
}
