/* SPDX-License-Identifier: BSD-2-Clause */
/* Hands posted operations to the device. */
#include "providers/verbs/request.h"

#include <errno.h>
#include <stdlib.h>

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

/* An empty RDMA write needs no valid key, and the peer's consumer sees nothing of it. */
int verbs_post_empty_write(struct verbs_qp *qp, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr ibv_wr = {
		.wr_id = id,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = flags,
		.wr.rdma.rkey = DAPL_EMPTY_RKEY,
	};

	ASSERT(dapl_qp_is_locked(&qp->base));
	return submit(qp, &ibv_wr);
}

/* iWARP forbids the passive side to send first, so nothing is sent that need not be. */
int verbs_post_null_bind(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags)
{
	if (!qp->device->iwarp || dapl_oldest_request(&qp->base) != wr)
		return verbs_post_empty_write(qp, (uintptr_t)wr, flags);
	dapl_request_done(wr, DAT_DTO_SUCCESS);
	return 0;
}

static ALWAYS_INLINE struct ibv_recv_wr receive_for(struct dapl_wr *wr, enum verbs_tag tag)
{
	return (struct ibv_recv_wr){
		.wr_id = (uintptr_t)wr + tag,
		.sg_list = segments_of(wr),
		.num_sge = wr->segment_count,
	};
}

static ALWAYS_INLINE int post_receive(const struct verbs_qp *qp, struct dapl_wr *wr)
{
	struct ibv_recv_wr ibv_wr = receive_for(wr, qp->receive_tag);
	struct ibv_recv_wr *bad_wr;

	ASSERT(dapl_qp_is_locked(&qp->base));
	return ibv_post_recv(qp->ibv_qp, &ibv_wr, &bad_wr);
}

/* mlx4 reads a segment's length of 0 as 2 GiB. The core's quick post does not drop such a one. */
int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr)
{
	if (unlikely(!wr->length))
		wr->segment_count = 0;
	return post_receive(verbs_qp_of(qp), wr);
}

/* siw refuses a receive that has no segments, and takes one with an empty segment. */
static bool pad_receive(struct dapl_wr *wr)
{
	return wr->op == DAPL_OP_RECEIVE && add_empty_segment(wr);
}

static ALWAYS_INLINE int post_to_srq(const struct verbs_srq *srq, struct dapl_wr *wr)
{
	struct ibv_recv_wr ibv_wr = receive_for(wr, TAG_OTHER_RECEIVE);
	struct ibv_recv_wr *bad_wr;

	return ibv_post_srq_recv(srq->ibv_srq, &ibv_wr, &bad_wr);
}

static COLD int srq_post_refused(struct verbs_srq *srq, struct dapl_wr *wr, int error)
{
	if (pad_receive(wr) && !post_to_srq(srq, wr))
		return 0;
	srq->room++;
	return abs(error);
}

int verbs_srq_post_recv(struct dapl_device_srq *base, struct dapl_wr *wr)
{
	struct verbs_srq *srq = verbs_srq_of(base);
	int error;

	if (unlikely(!srq->room)) {
		srq->held = srq->held ?: wr;
		return 0;
	}
	srq->room--;
	error = post_to_srq(srq, wr);
	return unlikely(error) ? srq_post_refused(srq, wr, error) : 0;
}

COLD int verbs_srq_post_held(struct verbs_srq *srq)
{
	struct dapl_wr *wr = srq->held;

	srq->held = wr->next;
	return post_to_srq(srq, wr) && (!pad_receive(wr) || post_to_srq(srq, wr));
}

/* siw does not report its state. On iWARP, SQD stands for a connection that is closing. */
static bool has_failed(const struct verbs_qp *qp, int post_error)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;
	int cancel_state, error;

	if (abs(post_error) == ENOTCONN)
		return true;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = ibv_query_qp(qp->ibv_qp, &attr, IBV_QP_STATE, &init_attr);
	pthread_setcancelstate(cancel_state, NULL);
	return !error && (attr.qp_state == IBV_QPS_ERR || attr.qp_state == IBV_QPS_SQE ||
			  attr.qp_state == IBV_QPS_SQD);
}

/* Some drivers refuse posts once a QP has failed. The core flushes those with the rest. */
int verbs_post_refused(struct dapl_qp *base, struct dapl_wr *wr, int error)
{
	const struct verbs_qp *qp = verbs_qp_of(base);

	if (pad_receive(wr) && !post_receive(qp, wr))
		return 0;
	/* A window's bind has to give a key. Some drivers return a negative errno. */
	if ((wr->op == DAPL_OP_BIND && wr->bind.binding->mw) || !has_failed(qp, error))
		return abs(error);
	if (!qp->device->iwarp)
		dapl_qp_failed(base);
	return 0;
}
