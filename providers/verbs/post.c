/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a posted operation into a work request. */
#include "providers/verbs/verbs.h"

_Static_assert(sizeof(DAT_LMR_TRIPLET) == sizeof(struct ibv_sge) &&
		       offsetof(DAT_LMR_TRIPLET, segment_length) ==
			       offsetof(struct ibv_sge, length) &&
		       offsetof(DAT_LMR_TRIPLET, lmr_context) == offsetof(struct ibv_sge, lkey),
	       "segments are handed to verbs as they are");

#define UNUSUAL_FLAGS                                                        \
	(DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG | \
	 DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG)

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
	if (work->flags &
	    (DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG))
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

/* Only such a write is split, so that one which overruns its target by a byte changes nothing. */
static ALWAYS_INLINE bool ends_with_word(const struct dapl_work *work)
{
	return (work->remote_address + work->length) % sizeof(uint32_t) == 0;
}

/*
 * A software device places data with the kernel's memcpy, which keeps no order and stores odd
 * lengths a byte at a time. Requests do keep their order, so the closing bytes get their own.
 */
static NOINLINE int post_split_write(struct dapl_channel *channel, struct ibv_send_wr *body,
				     uint32_t length)
{
	struct ibv_sge pieces[VERBS_CLOSING_BYTES];
	struct ibv_sge *piece = pieces + VERBS_CLOSING_BYTES;
	struct ibv_sge *last = body->sg_list + body->num_sge;
	struct ibv_send_wr closing = *body;
	struct ibv_send_wr *refused;
	uint32_t taken = 0;
	int error;

	for (uint32_t missing = VERBS_CLOSING_BYTES; missing; missing -= taken) {
		last--;
		taken = MIN(last->length, missing);
		if (taken)
			*--piece = (struct ibv_sge){ last->addr + last->length - taken, taken,
						     last->lkey };
	}
	closing.sg_list = piece;
	closing.num_sge = (int)(pieces + VERBS_CLOSING_BYTES - piece);
	closing.wr.rdma.remote_addr += length - VERBS_CLOSING_BYTES;

	last->length -= taken;
	body->num_sge = (int)(last - body->sg_list) + (last->length != 0);
	body->send_flags &= IBV_SEND_INLINE | IBV_SEND_FENCE;
	body->next = &closing;
	error = ibv_post_send(channel->qp, body, &refused);
	body->next = NULL;
	last->length += taken;
	return error;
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

/* Only the fields that the opcode uses are set: clearing the rest would cost more than all else. */
static ALWAYS_INLINE int post_request(struct dapl_channel *channel, struct dapl_work *work,
				      enum dapl_op op)
{
	unsigned int flags = flags_for(channel, work);
	struct ibv_send_wr *refused;
	struct ibv_send_wr wr;

	wr.wr_id = (uintptr_t)work + TAG_REQUEST;
	wr.next = NULL;
	wr.sg_list = segments_of(work);
	wr.num_sge = work->segment_count;
	wr.send_flags =
		op == DAPL_OP_READ || op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP ?
			flags :
			add_inline(channel, work, flags);

	switch (op) {
	case DAPL_OP_SEND:
		wr.opcode = IBV_WR_SEND;
		break;
	case DAPL_OP_WRITE:
		wr.opcode = IBV_WR_RDMA_WRITE;
		set_target(&wr, work);
		if (work->length > channel->unsplit_max && ends_with_word(work))
			return post_split_write(channel, &wr, work->length);
		break;
	case DAPL_OP_READ:
		wr.opcode = IBV_WR_RDMA_READ;
		set_target(&wr, work);
		break;
	case DAPL_OP_SEND_INVALIDATE:
		wr.opcode = IBV_WR_SEND_WITH_INV;
		wr.invalidate_rkey = work->value;
		break;
	case DAPL_OP_WRITE_IMMEDIATE:
		wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		wr.imm_data = work->value; /* not swapped, because old peers do not swap it back */
		set_target(&wr, work);
		break;
	case DAPL_OP_FETCH_ADD:
	case DAPL_OP_COMPARE_SWAP:
		set_atomic(&wr, work);
		break;
	case DAPL_OP_SEND_DATAGRAM:
		wr.opcode = IBV_WR_SEND;
		wr.send_flags |= IBV_SEND_SIGNALED;
		wr.wr.ud.ah = work->datagram.route;
		wr.wr.ud.remote_qpn = work->datagram.queue_pair;
		wr.wr.ud.remote_qkey = VERBS_QKEY;
		break;
	default:
		return verbs_post_bind(channel, work, flags & ~(unsigned int)IBV_SEND_SOLICITED);
	}
	return ibv_post_send(channel->qp, &wr, &refused);
}

static NOINLINE int post_rare_request(struct dapl_channel *channel, struct dapl_work *work)
{
	return post_request(channel, work, work->op);
}

int verbs_post_request(struct dapl_channel *channel, struct dapl_work *work)
{
	if (work->op == DAPL_OP_SEND)
		return post_request(channel, work, DAPL_OP_SEND);
	if (work->op == DAPL_OP_WRITE)
		return post_request(channel, work, DAPL_OP_WRITE);
	return post_rare_request(channel, work);
}

/* An empty RDMA write needs no key, and the peer's consumer sees nothing of it. */
int verbs_post_nothing(struct dapl_channel *channel, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr wr = { .wr_id = id, .opcode = IBV_WR_RDMA_WRITE, .send_flags = flags };
	struct ibv_send_wr *refused;

	return ibv_post_send(channel->qp, &wr, &refused);
}

static ALWAYS_INLINE struct ibv_recv_wr receive_for(struct dapl_work *work, enum verbs_tag tag)
{
	return (struct ibv_recv_wr){
		.wr_id = (uintptr_t)work + tag,
		.sg_list = segments_of(work),
		.num_sge = work->segment_count,
	};
}

int verbs_post_receive(struct dapl_channel *channel, struct dapl_work *work)
{
	struct ibv_recv_wr wr = receive_for(work, channel->receive_tag);
	struct ibv_recv_wr *refused;

	return ibv_post_recv(channel->qp, &wr, &refused);
}

int verbs_shared_post(struct dapl_shared *shared, struct dapl_work *work)
{
	struct ibv_recv_wr wr = receive_for(work, TAG_OTHER_RECEIVE);
	struct ibv_recv_wr *refused;

	return ibv_post_srq_recv(shared->srq, &wr, &refused);
}
