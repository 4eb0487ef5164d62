/* SPDX-License-Identifier: BSD-2-Clause */
/* Hands posted operations to the device. */
#include "providers/verbs/request.h"

static ALWAYS_INLINE int post_request(struct dapl_channel *channel, struct dapl_work *work,
				      enum dapl_op op)
{
	unsigned int flags = flags_for(channel, work);
	struct ibv_send_wr wr;

	if (op == DAPL_OP_BIND)
		return verbs_post_bind(channel, work, flags);
	compose(&wr, channel, work, op, flags);
	return submit(channel, &wr);
}

static NOINLINE int post_rare_request(struct dapl_channel *channel, struct dapl_work *work)
{
	return post_request(channel, work, work->op);
}

int dapl_channel_post_request(struct dapl_channel *channel, struct dapl_work *work)
{
	const enum dapl_op op = work->op;

	if (unlikely(channel->keeps_order))
		return verbs_post_in_order(channel, work);
	if (op == DAPL_OP_SEND)
		return post_request(channel, work, DAPL_OP_SEND);
	if (op == DAPL_OP_WRITE)
		return post_request(channel, work, DAPL_OP_WRITE);
	return post_rare_request(channel, work);
}

/* An empty RDMA write needs no key, and the peer's consumer sees nothing of it. */
int verbs_post_nothing(struct dapl_channel *channel, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr wr = { .wr_id = id, .opcode = IBV_WR_RDMA_WRITE, .send_flags = flags };

	return submit(channel, &wr);
}

static ALWAYS_INLINE struct ibv_recv_wr receive_for(struct dapl_work *work, enum verbs_tag tag)
{
	return (struct ibv_recv_wr){
		.wr_id = (uintptr_t)work + tag,
		.sg_list = segments_of(work),
		.num_sge = work->segment_count,
	};
}

int dapl_channel_post_receive(struct dapl_channel *channel, struct dapl_work *work)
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
