/* SPDX-License-Identifier: BSD-2-Clause */
/* Hands posted operations to the device. */
#include "providers/verbs/request.h"

static ALWAYS_INLINE int post_request(struct dapl_qp *qp, struct dapl_wr *wr, enum dapl_op op)
{
	unsigned int flags = flags_for(qp, wr);
	struct ibv_send_wr ibv_wr;

	if (op == DAPL_OP_BIND)
		return verbs_post_bind(qp, wr, flags);
	compose(&ibv_wr, qp, wr, op, flags);
	return submit(qp, &ibv_wr);
}

static NOINLINE int post_rare_request(struct dapl_qp *qp, struct dapl_wr *wr)
{
	return post_request(qp, wr, wr->op);
}

int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	const enum dapl_op op = wr->op;

	if (unlikely(qp->keeps_order))
		return verbs_post_in_order(qp, wr);
	if (op == DAPL_OP_SEND)
		return post_request(qp, wr, DAPL_OP_SEND);
	if (op == DAPL_OP_WRITE)
		return post_request(qp, wr, DAPL_OP_WRITE);
	return post_rare_request(qp, wr);
}

/* An empty RDMA write needs no key, and the peer's consumer sees nothing of it. */
int verbs_post_empty_write(struct dapl_qp *qp, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr ibv_wr = { .wr_id = id,
				      .opcode = IBV_WR_RDMA_WRITE,
				      .send_flags = flags };

	return submit(qp, &ibv_wr);
}

static ALWAYS_INLINE struct ibv_recv_wr receive_for(struct dapl_wr *wr, enum verbs_tag tag)
{
	return (struct ibv_recv_wr){
		.wr_id = (uintptr_t)wr + tag,
		.sg_list = segments_of(wr),
		.num_sge = wr->segment_count,
	};
}

int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr)
{
	struct ibv_recv_wr ibv_wr = receive_for(wr, qp->receive_tag);
	struct ibv_recv_wr *refused;

	return ibv_post_recv(qp->ibv_qp, &ibv_wr, &refused);
}

int verbs_srq_post_recv(struct dapl_device_srq *srq, struct dapl_wr *wr)
{
	struct ibv_recv_wr ibv_wr = receive_for(wr, TAG_OTHER_RECEIVE);
	struct ibv_recv_wr *refused;

	return ibv_post_srq_recv(srq->ibv_srq, &ibv_wr, &refused);
}
