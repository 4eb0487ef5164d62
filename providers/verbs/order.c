/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the order that a device with the quirk "unordered" or "overtakes_reads" does not: within an
 * RDMA write, at a fence, and among completions.
 */
#include "providers/verbs/request.h"

#include <errno.h>

/* The widest word that memcpy stores whole. */
#define TAIL_BYTES 8

/* Only such a write is split, so that one which overruns its target by a byte changes nothing. */
static bool ends_with_word(const struct dapl_wr *wr)
{
	return wr->length > TAIL_BYTES && (wr->remote_address + wr->length) % sizeof(uint32_t) == 0;
}

static bool is_registered(struct verbs_qp *qp, const struct ibv_sge *sge)
{
	const DAT_LMR_TRIPLET segment = { sge->addr, sge->length, sge->lkey };

	return dapl_segment_is_registered(&qp->base, &segment, &qp->lkey_cache);
}

/*
 * Soft-RoCE places data with the kernel's memcpy, which keeps no order and stores odd
 * lengths a byte at a time. Requests do keep their order, so the last bytes get their own.
 */
static int post_split_write(struct verbs_qp *qp, struct ibv_send_wr *body, uint32_t length)
{
	struct ibv_sge pieces[TAIL_BYTES];
	struct ibv_sge *piece = pieces + TAIL_BYTES;
	struct ibv_sge *last = body->sg_list + body->num_sge;
	struct ibv_send_wr tail = *body;
	uint32_t taken = 0;
	int error;

	for (uint32_t missing = TAIL_BYTES; missing; missing -= taken) {
		last--;
		taken = MIN(last->length, missing);
		if (taken)
			*--piece = (struct ibv_sge){ last->addr + last->length - taken, taken,
						     last->lkey };
	}
	tail.sg_list = piece;
	tail.num_sge = (int)(pieces + TAIL_BYTES - piece);
	tail.wr.rdma.remote_addr += length - TAIL_BYTES;
	/* A write that is going to fail stays whole, so that its body does not land. */
	for (int i = 0; i < tail.num_sge && !(body->send_flags & IBV_SEND_INLINE); i++)
		if (!is_registered(qp, &piece[i]))
			return submit(qp, body);

	last->length -= taken;
	body->num_sge = (int)(last - body->sg_list) + (last->length != 0);
	body->send_flags &= IBV_SEND_INLINE | IBV_SEND_FENCE;
	body->next = &tail;
	error = submit(qp, body);
	body->next = NULL;
	last->length += taken;
	return error;
}

/* A read is always signalled, so that the count of those outstanding is true. */
static int issue(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags)
{
	VERBS_SIGPIPE_GUARD(qp->device);
	struct ibv_send_wr send_wr;
	int error;

	if (!qp->reads)
		flags &= ~(unsigned int)IBV_SEND_FENCE;
	if (qp->device->quirks.read_needs_segment && wr->op == DAPL_OP_READ)
		add_empty_segment(wr);
	if (wr->op == DAPL_OP_BIND)
		return wr == qp->held ? verbs_post_empty_write(qp, (uintptr_t)wr, flags) :
					verbs_post_null_bind(qp, wr, flags);
	compose(&send_wr, qp, wr, wr->op, flags);
	if (wr->op == DAPL_OP_WRITE && qp->device->ordered_writes && ends_with_word(wr))
		return post_split_write(qp, &send_wr, wr->length);
	if (!fetches(wr->op))
		return submit(qp, &send_wr);

	send_wr.wr_id += TAG_EXTRA;
	send_wr.send_flags |= IBV_SEND_SIGNALED;
	error = submit(qp, &send_wr);
	qp->reads += !error;
	return error;
}

static bool must_wait(const struct verbs_qp *qp, const struct dapl_wr *wr)
{
	if (!qp->reads)
		return false;
	return wr->flags & FENCE_FLAGS || (qp->device->quirks.overtakes_reads &&
					   (!fetches(wr->op) || qp->reads >= qp->reads_out));
}

/* Held requests are signalled, since a drain that began meanwhile could post no drain WR. */
static void issue_held(struct verbs_qp *qp)
{
	struct dapl_wr *wr = qp->held;

	if (issue(qp, wr, flags_for(qp, wr) | IBV_SEND_SIGNALED)) {
		qp->requests_failed = true;
		dapl_qp_failed(&qp->base);
		return;
	}
	qp->held = wr->next;
	qp->request_cq->fenced_qps -= !qp->held;
}

/* This runs under a dequeue, and the doorbell may be a cancellation point. */
void verbs_read_finished(struct verbs_qp *qp)
{
	int cancel_state;

	ASSERT(qp->reads);
	qp->reads--;
	if (!qp->held)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	while (qp->held && !qp->closing && !qp->requests_failed && !must_wait(qp, qp->held))
		issue_held(qp);
	pthread_setcancelstate(cancel_state, NULL);
}

/* A window's bind cannot be put off, so the requests ahead of it are left to the device's fence. */
static int bind_mw(struct verbs_qp *qp, struct dapl_wr *wr)
{
	while (qp->held && qp->held != wr && !qp->requests_failed)
		issue_held(qp);
	if (qp->requests_failed)
		return ENOTCONN;
	qp->request_cq->fenced_qps -= qp->held != NULL;
	qp->held = NULL;
	return verbs_post_bind(qp, wr, flags_for(qp, wr));
}

/*
 * Soft-RoCE applies a fence again when it retransmits, and then waits for ever for the reads that
 * come after it. So a fenced request is held here, with all behind it, until the reads are done.
 */
int verbs_post_in_order(struct verbs_qp *qp, struct dapl_wr *wr)
{
	if (wr->op == DAPL_OP_BIND && wr->bind.binding->mw)
		return bind_mw(qp, wr);
	wr->transport_data = 0;
	if (qp->held)
		return 0;
	if (!must_wait(qp, wr))
		return issue(qp, wr, flags_for(qp, wr));
	qp->held = wr;
	qp->request_cq->fenced_qps++;
	verbs_cq_arm_and_empty(qp->request_cq);
	return 0;
}
