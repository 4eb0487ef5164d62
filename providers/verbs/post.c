/* SPDX-License-Identifier: BSD-2-Clause */
/* Hands posted operations to the device. */
#include "providers/verbs/request.h"

static ALWAYS_INLINE int post_request(struct verbs_qp *qp, struct dapl_wr *wr, enum dapl_op op)
{
	unsigned int flags = flags_for(qp, wr);
	struct ibv_send_wr ibv_wr;

	if (op == DAPL_OP_BIND)
		return verbs_post_bind(qp, wr, flags);
	compose(&ibv_wr, qp, wr, op, flags);
	return submit(qp, &ibv_wr);
}

static NOINLINE int post_rare_request(struct verbs_qp *qp, struct dapl_wr *wr)
{
	return post_request(qp, wr, wr->op);
}

/* A thread that was cancelled at the doorbell would leave its group locked. */
static NOINLINE int post_slowly(struct verbs_qp *qp, struct dapl_wr *wr)
{
	int cancel_state, error;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = qp->ordered ? verbs_post_in_order(qp, wr) : post_rare_request(qp, wr);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}

int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	struct verbs_qp *own = verbs_qp_of(qp);
	const enum dapl_op op = wr->op;

	ASSERT(dapl_qp_is_locked(qp) && !own->closing);
	if (unlikely(own->slow_post))
		return post_slowly(own, wr);
	if (op == DAPL_OP_SEND)
		return post_request(own, wr, DAPL_OP_SEND);
	if (op == DAPL_OP_WRITE)
		return post_request(own, wr, DAPL_OP_WRITE);
	return post_rare_request(own, wr);
}

/* A send is complete only when the peer has acknowledged it. */
bool dapl_qp_send_eager(struct dapl_qp *, const DAT_LMR_TRIPLET *)
{
	return false;
}

/* An empty RDMA write needs no key, and the peer's consumer sees nothing of it. */
int verbs_post_empty_write(struct verbs_qp *qp, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr ibv_wr = { .wr_id = id,
				      .opcode = IBV_WR_RDMA_WRITE,
				      .send_flags = flags };

	ASSERT(dapl_qp_is_locked(&qp->base));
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
	const struct verbs_qp *own = verbs_qp_of(qp);
	struct ibv_recv_wr ibv_wr = receive_for(wr, own->receive_tag);
	struct ibv_recv_wr *bad_wr;

	ASSERT(dapl_qp_is_locked(qp));
	return ibv_post_recv(own->ibv_qp, &ibv_wr, &bad_wr);
}

int verbs_srq_post_recv(struct dapl_device_srq *base, struct dapl_wr *wr)
{
	struct ibv_recv_wr ibv_wr = receive_for(wr, TAG_OTHER_RECEIVE);
	struct ibv_recv_wr *bad_wr;

	return ibv_post_srq_recv(verbs_srq_of(base)->ibv_srq, &ibv_wr, &bad_wr);
}
