/* SPDX-License-Identifier: BSD-2-Clause */
/* The limits on creating and changing queues and memory regions. */
#include "test/profiles/layer.h"

#include <stdlib.h>

#undef ibv_reg_mr

/* mlx5's send queue. */
#define BLOCK_BYTES 64
#define RC_OVERHEAD 192
#define UD_OVERHEAD 64
#define SEGMENT_BYTES 16
#define INLINE_HEADER 4

/* Below this Soft-RoCE times out during an RNR wait, and with 7 retries it never gives up. */
#define ACK_TIMER_MIN 18
#define ACK_RETRIES_MAX 6

static struct table qps;

static uint64_t key_of(const struct ibv_context *context, uint32_t qp_num)
{
	return (uint64_t)(uint32_t)context->cmd_fd << 32 | qp_num;
}

struct layer_qp *qp_of(const struct ibv_context *context, uint32_t qp_num)
{
	struct table_node *node = table_find(&qps, key_of(context, qp_num));

	return node ? container_of(node, struct layer_qp, node) : NULL;
}

void qp_fail(struct layer_qp *qp)
{
	if (!qp->failed)
		events_raise_last_wqe(qp);
	qp->failed = true;
}

static bool exceeds(uint64_t value, uint32_t limit)
{
	return limit && value > limit;
}

static uint64_t send_blocks(const struct ibv_qp_init_attr *attr)
{
	const uint64_t bytes = (attr->qp_type == IBV_QPT_UD ? UD_OVERHEAD : RC_OVERHEAD) +
			       MAX(attr->cap.max_send_sge * SEGMENT_BYTES,
				   attr->cap.max_inline_data + INLINE_HEADER);

	return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * attr->cap.max_send_wr;
}

static int check_qp(const struct ibv_qp_init_attr *attr)
{
	if (attr->qp_type == IBV_QPT_UD && profile->no_ud)
		return EOPNOTSUPP;
	if (exceeds(attr->cap.max_inline_data, profile->inline_max) ||
	    exceeds(attr->cap.max_send_sge, profile->send_sge_max) ||
	    (!attr->srq && exceeds(attr->cap.max_recv_sge, profile->recv_sge_max)))
		return EINVAL;
	return exceeds(send_blocks(attr), profile->send_blocks_max) ? ENOMEM : 0;
}

/* A QP gets exactly what it asks for, which is the least that a device may give. */
EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
	struct ibv_qp_init_attr attr = *wanted;
	int error = check_qp(wanted), async_fd;
	struct layer_qp *qp;

	if (error)
		return refuse(error);
	qp = calloc(1, sizeof(*qp) + attr.cap.max_send_wr * sizeof(*qp->wr_ids));
	if (!qp)
		return NULL;
	if (profile->inline_rule == INLINE_NONE)
		wanted->cap.max_inline_data = 0;
	if (!profile->inline_max)
		attr.cap.max_inline_data = 0;
	attr.cap.max_send_wr *= 2;
	attr.sq_sig_all = false;
	qp->send_cq = attr.send_cq;
	qp->datagram = attr.qp_type == IBV_QPT_UD;
	qp->cap = wanted->cap;
	qp->signals_all = wanted->sq_sig_all;
	list_init(&qp->last_wqe_node);
	list_init(&qp->flush_node);

	async_fd = events_expose_kernel(pd->context);
	qp->context = context_of(pd->context);
	qp->ibv = REAL(ibv_create_qp)(pd, &attr);
	error = errno;
	if (qp->ibv)
		table_insert(&qps, &qp->node, key_of(pd->context, qp->ibv->qp_num));
	events_restore(pd->context, async_fd);
	if (qp->ibv)
		return qp->ibv;
	free(qp);
	return refuse(error);
}

EXPORT int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *wanted, int mask)
{
	struct ibv_qp_attr attr = *wanted;
	struct layer_qp *qp;
	int error;

	attr.retry_cnt = MIN(attr.retry_cnt, ACK_RETRIES_MAX);
	if (attr.timeout)
		attr.timeout = MAX(attr.timeout, ACK_TIMER_MIN);
	layer_lock();
	qp = qp_of(ibv->context, ibv->qp_num);
	error = fabric_modify_qp(qp, &attr, mask);
	layer_unlock();
	if (!error)
		error = REAL(ibv_modify_qp)(ibv, &attr, mask);
	if (error)
		return errno = error;

	layer_lock();
	if (mask & IBV_QP_STATE && attr.qp_state == IBV_QPS_ERR)
		qp_fail(qp);
	if (mask & IBV_QP_STATE && attr.qp_state == IBV_QPS_RESET) {
		qp->failed = false;
		qp->retired = qp->posted;
	}
	layer_unlock();
	return 0;
}

/* Its completions are erased: a poll drops those of a QP that is not in the table. */
EXPORT int ibv_destroy_qp(struct ibv_qp *ibv)
{
	struct layer_qp *qp;
	int error;

	layer_lock();
	qp = qp_of(ibv->context, ibv->qp_num);
	qp->failed = true;
	iwarp_detach(qp);
	events_forget(qp);
	layer_unlock();
	error = REAL(ibv_destroy_qp)(ibv);
	if (error)
		return error;
	layer_lock();
	table_remove(&qps, &qp->node);
	list_remove(&qp->flush_node);
	layer_unlock();
	free(qp);
	return 0;
}

EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *cq_context,
				    struct ibv_comp_channel *channel, int vector)
{
	const int async_fd = events_expose_kernel(context);
	struct ibv_cq *cq = REAL(ibv_create_cq)(context, entries, cq_context, channel, vector);

	events_restore(context, async_fd);
	return cq;
}

EXPORT int ibv_resize_cq(struct ibv_cq *cq, int entries)
{
	if (profile->cq_resize == CQ_RESIZE_FREES)
		layer_fatal("ibv_resize_cq() has unmapped the completion queue");
	return profile->cq_resize == CQ_FIXED ? EOPNOTSUPP : REAL(ibv_resize_cq)(cq, entries);
}

EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq *srq;
	int async_fd;

	if (profile->srqs == SRQ_NONE)
		return refuse(EOPNOTSUPP);
	if (exceeds(attr->attr.max_sge, profile->recv_sge_max))
		return refuse(EINVAL);
	async_fd = events_expose_kernel(pd->context);
	srq = REAL(ibv_create_srq)(pd, attr);
	events_restore(pd->context, async_fd);
	return srq;
}

EXPORT int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	if (mask & IBV_SRQ_MAX_WR && profile->srqs != SRQ_GROWS)
		return errno = EINVAL;
	return REAL(ibv_modify_srq)(srq, attr, mask);
}

EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length,
				       uint64_t iova, unsigned int access)
{
	if (access & profile->refused_mr_access)
		return refuse(EINVAL);
	return REAL(ibv_reg_mr_iova2)(pd, address, length, iova, access);
}

EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, address, length, (uintptr_t)address, (unsigned int)access);
}
