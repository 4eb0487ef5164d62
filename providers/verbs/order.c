/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the order that a software device does not: within an RDMA write, and at a fence. */
#include "providers/verbs/request.h"

#include <errno.h>

/* The widest word that memcpy stores whole. */
#define CLOSING_BYTES 8

/* Only such a write is split, so that one which overruns its target by a byte changes nothing. */
static bool ends_with_word(const struct dapl_work *work)
{
	return work->length > CLOSING_BYTES &&
	       (work->remote_address + work->length) % sizeof(uint32_t) == 0;
}

/*
 * A software device places data with the kernel's memcpy, which keeps no order and stores odd
 * lengths a byte at a time. Requests do keep their order, so the closing bytes get their own.
 */
static int post_split_write(struct dapl_channel *channel, struct ibv_send_wr *body, uint32_t length)
{
	struct ibv_sge pieces[CLOSING_BYTES];
	struct ibv_sge *piece = pieces + CLOSING_BYTES;
	struct ibv_sge *last = body->sg_list + body->num_sge;
	struct ibv_send_wr closing = *body;
	uint32_t taken = 0;
	int error;

	for (uint32_t missing = CLOSING_BYTES; missing; missing -= taken) {
		last--;
		taken = MIN(last->length, missing);
		if (taken)
			*--piece = (struct ibv_sge){ last->addr + last->length - taken, taken,
						     last->lkey };
	}
	closing.sg_list = piece;
	closing.num_sge = (int)(pieces + CLOSING_BYTES - piece);
	closing.wr.rdma.remote_addr += length - CLOSING_BYTES;
	/* A write that is going to fail stays whole, so that its body does not land. */
	for (int i = 0; i < closing.num_sge && !(body->send_flags & IBV_SEND_INLINE); i++)
		if (!verbs_segment_is_valid(channel->domain, &piece[i]))
			return submit(channel, body);

	last->length -= taken;
	body->num_sge = (int)(last - body->sg_list) + (last->length != 0);
	body->send_flags &= IBV_SEND_INLINE | IBV_SEND_FENCE;
	body->next = &closing;
	error = submit(channel, body);
	body->next = NULL;
	last->length += taken;
	return error;
}

/* A read is always signalled, so that the count of those outstanding is true. */
static int issue(struct dapl_channel *channel, struct dapl_work *work, unsigned int flags)
{
	struct ibv_send_wr wr;
	int error;

	if (!channel->reads)
		flags &= ~(unsigned int)IBV_SEND_FENCE;
	if (work->op == DAPL_OP_BIND)
		return verbs_post_nothing(channel, (uintptr_t)work, flags);
	compose(&wr, channel, work, work->op, flags);
	if (work->op == DAPL_OP_WRITE && ends_with_word(work))
		return post_split_write(channel, &wr, work->length);
	if (!fetches(work->op))
		return submit(channel, &wr);

	wr.wr_id += TAG_EXTRA;
	wr.send_flags |= IBV_SEND_SIGNALED;
	error = submit(channel, &wr);
	channel->reads += !error;
	return error;
}

static bool must_wait(const struct dapl_channel *channel, const struct dapl_work *work)
{
	return work->flags & FENCE_FLAGS && channel->reads;
}

/* Held requests are signalled, since a drain that began meanwhile could post no marker. */
static void issue_held(struct dapl_channel *channel)
{
	struct dapl_work *work = channel->held;

	if (issue(channel, work, flags_for(channel, work) | IBV_SEND_SIGNALED)) {
		channel->requests_failed = true;
		dapl_channel_failed(channel->ep);
		return;
	}
	channel->held = work->next;
	channel->request_cq->holders -= !channel->held;
}

void verbs_read_finished(struct dapl_channel *channel)
{
	channel->reads--;
	while (channel->held && !channel->closing && !channel->requests_failed &&
	       !must_wait(channel, channel->held))
		issue_held(channel);
}

/* A window's bind cannot be put off, so the requests ahead of it are left to the device's fence. */
static int bind_window(struct dapl_channel *channel, struct dapl_work *work)
{
	while (channel->held && channel->held != work && !channel->requests_failed)
		issue_held(channel);
	if (channel->requests_failed)
		return ENOTCONN;
	channel->request_cq->holders -= channel->held != NULL;
	channel->held = NULL;
	return verbs_post_bind(channel, work, flags_for(channel, work));
}

/*
 * Soft-RoCE applies a fence again when it retransmits, and then waits for ever for the reads that
 * come after it. So a fenced request is held here, with all behind it, until the reads are done.
 */
static int post_in_order(struct dapl_channel *channel, struct dapl_work *work)
{
	if (work->op == DAPL_OP_BIND && work->bind.binding->window)
		return bind_window(channel, work);
	work->transport_data = 0;
	if (channel->held)
		return 0;
	if (!must_wait(channel, work))
		return issue(channel, work, flags_for(channel, work));
	channel->held = work;
	channel->request_cq->holders++;
	verbs_cq_attend(channel->request_cq);
	return 0;
}

/* A software device's doorbell is write(), where a thread could be cancelled with the lock held. */
NOINLINE int verbs_post_in_order(struct dapl_channel *channel, struct dapl_work *work)
{
	int cancel_state, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = post_in_order(channel, work);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}
