/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a posted request into a work request. */
#ifndef VERBS_REQUEST_H
#define VERBS_REQUEST_H

#include "providers/verbs/verbs.h"

_Static_assert(sizeof(DAT_LMR_TRIPLET) == sizeof(struct ibv_sge) &&
		       offsetof(DAT_LMR_TRIPLET, segment_length) ==
			       offsetof(struct ibv_sge, length) &&
		       offsetof(DAT_LMR_TRIPLET, lmr_context) == offsetof(struct ibv_sge, lkey),
	       "segments are handed to verbs as they are");

#define FENCE_FLAGS (DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG)
#define UNUSUAL_FLAGS \
	(DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG | FENCE_FLAGS)

static ALWAYS_INLINE struct ibv_sge *segments_of(struct dapl_work *work)
{
	return (struct ibv_sge *)work->segments;
}

/*
 * Only a completion frees slots of the send queue, so a long run of suppressed requests is broken
 * by a signalled one. The core reports no event for it.
 */
static ALWAYS_INLINE unsigned int flags_for(struct dapl_channel *channel,
					    const struct dapl_work *work)
{
	unsigned int flags = 0;

	if (likely(!(work->flags & UNUSUAL_FLAGS)))
		return IBV_SEND_SIGNALED;
	if (!(work->flags & DAT_COMPLETION_SUPPRESS_FLAG)) {
		flags = IBV_SEND_SIGNALED;
	} else if (!--channel->silent_left) {
		channel->silent_left = channel->silent_max;
		flags = IBV_SEND_SIGNALED;
	}
	if (work->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		flags |= IBV_SEND_SOLICITED;
	if (work->flags & FENCE_FLAGS)
		flags |= IBV_SEND_FENCE;
	return flags;
}

/* Inline data is read at once, so it cannot wait behind a fence for a read to fill it. */
static ALWAYS_INLINE unsigned int add_inline(const struct dapl_channel *channel,
					     const struct dapl_work *work, unsigned int flags)
{
	uint64_t lowest;

	if (work->length - 1 >= channel->inline_max || flags & IBV_SEND_FENCE)
		return flags;
	lowest = work->segments[0].virtual_address;
	for (unsigned int i = 1; unlikely(i < work->segment_count); i++)
		lowest = MIN(lowest, work->segments[i].virtual_address);
	if (lowest < atomic_load_explicit(&channel->device->inline_floor, memory_order_relaxed))
		return flags;
	return flags | IBV_SEND_INLINE;
}

static ALWAYS_INLINE void set_target(struct ibv_send_wr *wr, const struct dapl_work *work)
{
	wr->wr.rdma.remote_addr = work->remote_address;
	wr->wr.rdma.rkey = work->remote_key;
}

static ALWAYS_INLINE void set_atomic(struct ibv_send_wr *wr, const struct dapl_work *work)
{
	wr->opcode = work->op == DAPL_OP_FETCH_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD :
						     IBV_WR_ATOMIC_CMP_AND_SWP;
	wr->wr.atomic.remote_addr = work->remote_address;
	wr->wr.atomic.rkey = work->remote_key;
	wr->wr.atomic.compare_add = work->atomic.operand;
	wr->wr.atomic.swap = work->atomic.swap;
}

static ALWAYS_INLINE bool fetches(enum dapl_op op)
{
	return op == DAPL_OP_READ || op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP;
}

/*
 * For any request but a bind. Only the fields that its opcode uses are set: clearing the rest would
 * cost more than all else.
 */
static ALWAYS_INLINE void compose(struct ibv_send_wr *wr, const struct dapl_channel *channel,
				  struct dapl_work *work, enum dapl_op op, unsigned int flags)
{
	wr->wr_id = (uintptr_t)work + TAG_REQUEST;
	wr->next = NULL;
	wr->sg_list = segments_of(work);
	wr->num_sge = work->segment_count;
	wr->send_flags = fetches(op) ? flags : add_inline(channel, work, flags);

	switch (op) {
	case DAPL_OP_SEND:
		wr->opcode = IBV_WR_SEND;
		break;
	case DAPL_OP_WRITE:
		wr->opcode = IBV_WR_RDMA_WRITE;
		set_target(wr, work);
		break;
	case DAPL_OP_READ:
		wr->opcode = IBV_WR_RDMA_READ;
		set_target(wr, work);
		break;
	case DAPL_OP_SEND_INVALIDATE:
		wr->opcode = IBV_WR_SEND_WITH_INV;
		wr->invalidate_rkey = work->value;
		break;
	case DAPL_OP_WRITE_IMMEDIATE:
		wr->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		wr->imm_data = work->value; /* not swapped, because old peers do not swap it back */
		set_target(wr, work);
		break;
	case DAPL_OP_SEND_DATAGRAM:
		wr->opcode = IBV_WR_SEND;
		wr->send_flags |= IBV_SEND_SIGNALED;
		wr->wr.ud.ah = work->datagram.route;
		wr->wr.ud.remote_qpn = work->datagram.queue_pair;
		wr->wr.ud.remote_qkey = VERBS_QKEY;
		break;
	default:
		set_atomic(wr, work);
		break;
	}
}

static ALWAYS_INLINE int submit(const struct dapl_channel *channel, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *refused;

	return ibv_post_send(channel->qp, wr, &refused);
}

#endif
