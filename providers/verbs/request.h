/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a posted request into a work request. */
#ifndef VERBS_REQUEST_H
#define VERBS_REQUEST_H

#include "providers/verbs/verbs.h"

static_assert(sizeof(DAT_LMR_TRIPLET) == sizeof(struct ibv_sge) &&
		      offsetof(DAT_LMR_TRIPLET, segment_length) ==
			      offsetof(struct ibv_sge, length) &&
		      offsetof(DAT_LMR_TRIPLET, lmr_context) == offsetof(struct ibv_sge, lkey),
	      "segments are handed to verbs as they are");

#define FENCE_FLAGS (DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG)
#define UNUSUAL_FLAGS \
	(DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG | FENCE_FLAGS)

static ALWAYS_INLINE struct ibv_sge *segments_of(struct dapl_wr *wr)
{
	return (struct ibv_sge *)wr->segments;
}

/* Returns false if @wr has a segment already. */
static inline bool add_empty_segment(struct dapl_wr *wr)
{
	if (wr->segment_count)
		return false;
	wr->segments[0] = (DAT_LMR_TRIPLET){};
	wr->segment_count = 1;
	return true;
}

/*
 * Only a completion frees slots of the send queue, so a long run of suppressed requests is broken
 * by a signalled one. The core reports no event for it.
 */
static ALWAYS_INLINE unsigned int flags_for(struct verbs_qp *qp, const struct dapl_wr *wr)
{
	unsigned int flags = 0;

	if (likely(!(wr->flags & UNUSUAL_FLAGS)))
		return IBV_SEND_SIGNALED;
	if (!(wr->flags & DAT_COMPLETION_SUPPRESS_FLAG)) {
		flags = IBV_SEND_SIGNALED;
	} else if (!--qp->unsignalled_left) {
		qp->unsignalled_left = qp->unsignalled_max;
		flags = IBV_SEND_SIGNALED;
	}
	if (wr->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		flags |= IBV_SEND_SOLICITED;
	if (wr->flags & FENCE_FLAGS)
		flags |= IBV_SEND_FENCE;
	return flags;
}

/* Inline data is read at once, so it cannot wait behind a fence for a read to fill it. */
static ALWAYS_INLINE unsigned int add_inline(const struct verbs_qp *qp, const struct dapl_wr *wr,
					     unsigned int flags)
{
	uint64_t lowest;

	if (wr->length - 1 >= qp->inline_max || flags & IBV_SEND_FENCE)
		return flags;
	lowest = wr->segments[0].virtual_address;
	for (unsigned int i = 1; unlikely(i < wr->segment_count); i++)
		lowest = MIN(lowest, wr->segments[i].virtual_address);
	if (lowest < atomic_load_explicit(&qp->device->inline_floor, memory_order_relaxed))
		return flags;
	return flags | IBV_SEND_INLINE;
}

static ALWAYS_INLINE void set_target(struct ibv_send_wr *send_wr, const struct dapl_wr *wr)
{
	send_wr->wr.rdma.remote_addr = wr->remote_address;
	send_wr->wr.rdma.rkey = wr->remote_key;
}

static ALWAYS_INLINE void set_atomic(struct ibv_send_wr *send_wr, const struct dapl_wr *wr)
{
	send_wr->opcode = wr->op == DAPL_OP_FETCH_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD :
							IBV_WR_ATOMIC_CMP_AND_SWP;
	send_wr->wr.atomic.remote_addr = wr->remote_address;
	send_wr->wr.atomic.rkey = wr->remote_key;
	send_wr->wr.atomic.compare_add = wr->atomic.operand;
	send_wr->wr.atomic.swap = wr->atomic.swap;
}

static ALWAYS_INLINE bool fetches(enum dapl_op op)
{
	return op == DAPL_OP_READ || op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP;
}

/*
 * For any request but a bind. Only the fields that its opcode uses are set: clearing the rest would
 * cost more than all else.
 */
static ALWAYS_INLINE void compose(struct ibv_send_wr *send_wr, const struct verbs_qp *qp,
				  struct dapl_wr *wr, enum dapl_op op, unsigned int flags)
{
	send_wr->wr_id = (uintptr_t)wr + TAG_REQUEST;
	send_wr->next = NULL;
	send_wr->sg_list = segments_of(wr);
	send_wr->num_sge = wr->segment_count;
	send_wr->send_flags = fetches(op) ? flags : add_inline(qp, wr, flags);

	switch (op) {
	case DAPL_OP_SEND:
		send_wr->opcode = IBV_WR_SEND;
		break;
	case DAPL_OP_WRITE:
		send_wr->opcode = IBV_WR_RDMA_WRITE;
		set_target(send_wr, wr);
		break;
	case DAPL_OP_READ:
		send_wr->opcode = IBV_WR_RDMA_READ;
		set_target(send_wr, wr);
		break;
	case DAPL_OP_SEND_INVALIDATE:
		send_wr->opcode = IBV_WR_SEND_WITH_INV;
		send_wr->invalidate_rkey = wr->value;
		break;
	case DAPL_OP_WRITE_IMMEDIATE:
		send_wr->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		/* It is not swapped, because old peers do not swap it back. */
		send_wr->imm_data = wr->value;
		set_target(send_wr, wr);
		break;
	case DAPL_OP_SEND_DATAGRAM:
		send_wr->opcode = IBV_WR_SEND;
		send_wr->send_flags |= IBV_SEND_SIGNALED;
		send_wr->wr.ud.ah = wr->datagram.ah;
		send_wr->wr.ud.remote_qpn = wr->datagram.queue_pair;
		send_wr->wr.ud.remote_qkey = VERBS_QKEY;
		break;
	default:
		set_atomic(send_wr, wr);
		break;
	}
}

static ALWAYS_INLINE int submit(const struct verbs_qp *qp, struct ibv_send_wr *send_wr)
{
	struct ibv_send_wr *bad_wr;

	return ibv_post_send(qp->ibv_qp, send_wr, &bad_wr);
}

#endif
