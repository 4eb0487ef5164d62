/* SPDX-License-Identifier: BSD-2-Clause */
/* Posts and completions. Soft-RoCE sees a request's number in place of its wr_id. */
#include "test/profiles/layer.h"

#include <stdatomic.h>
#include <string.h>

/* No receive's wr_id has this bit, since none of the programs puts more than a pointer there. */
#define REQUEST_BIT (UINT64_C(1) << 63)

#define SGE_MAX 32
#define WORD_BYTES 8

static struct list flushing = { &flushing, &flushing };
static atomic_bool may_be_flushing;

static uint64_t length_of(const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

static int check_opcode(const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_RDMA_READ:
		return profile->read_sge_max && wr->num_sge > (int)profile->read_sge_max ? EINVAL :
											   0;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		if (profile->aligned_atomic_result && wr->num_sge && wr->sg_list->addr % WORD_BYTES)
			return EINVAL;
		return profile->no_atomics ? EINVAL : 0;
	case IBV_WR_SEND_WITH_INV:
		return profile->no_send_with_inv ? EINVAL : 0;
	default:
		return 0;
	}
}

static int check_request(const struct layer_qp *qp, const struct ibv_send_wr *wr)
{
	const uint64_t unit = profile->inline_rule == INLINE_ROUNDED ? 16 : 1;

	if (wr->num_sge > (int)qp->cap.max_send_sge)
		return EINVAL;
	if (wr->send_flags & IBV_SEND_INLINE &&
	    (length_of(wr) + unit - 1) / unit * unit > qp->cap.max_inline_data)
		return ENOMEM;
	return check_opcode(wr);
}

/* The request counts only once the caller has raised qp->posted. */
static int take_slot(struct layer_qp *qp, uint64_t *wr_id, unsigned int *flags)
{
	if (qp->failed && profile->send_after_error)
		return profile->send_after_error;
	if (qp->posted - qp->retired == qp->cap.max_send_wr)
		return ENOMEM;
	if (qp->signals_all)
		*flags |= IBV_SEND_SIGNALED;
	qp->wr_ids[qp->posted % qp->cap.max_send_wr] = *wr_id;
	*wr_id = REQUEST_BIT | qp->posted;
	return 0;
}

/*
 * Hardware places a write in address order, and Soft-RoCE's memcpy does not. So a closing word
 * goes in a write of its own, which has the same number.
 */
static int post_in_order(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	const uint64_t length = length_of(wr);
	struct ibv_sge sges[SGE_MAX], word, *last;
	struct ibv_send_wr tail = *wr, *bad_wr;

	if (wr->opcode != IBV_WR_RDMA_WRITE || length <= WORD_BYTES || wr->num_sge > SGE_MAX ||
	    (wr->wr.rdma.remote_addr + length) % sizeof(uint32_t))
		return real_ops.post_send(qp, wr, &bad_wr);

	wr->sg_list = memcpy(sges, wr->sg_list, (size_t)wr->num_sge * sizeof(*sges));
	for (last = sges + wr->num_sge - 1; !last->length; last--)
		;
	word = (struct ibv_sge){ .length = MIN(last->length, WORD_BYTES), .lkey = last->lkey };
	last->length -= word.length;
	word.addr = last->addr + last->length;
	tail.sg_list = &word;
	tail.num_sge = 1;
	tail.wr.rdma.remote_addr += length - word.length;
	wr->num_sge = (int)(last - sges) + (last->length != 0);
	wr->send_flags &= IBV_SEND_INLINE | IBV_SEND_FENCE;
	wr->next = &tail;
	return real_ops.post_send(qp, wr, &bad_wr);
}

static int post_one(struct layer_qp *qp, struct ibv_send_wr wr)
{
	struct ibv_sge one_byte = { .addr = (uintptr_t)"", .length = 1 };
	int error;

	wr.next = NULL;
	if (wr.opcode == IBV_WR_BIND_MW || wr.opcode == IBV_WR_LOCAL_INV)
		wr.num_sge = 0;
	if (!profile->inline_max)
		wr.send_flags &= ~(unsigned int)IBV_SEND_INLINE;
	if (qp->datagram)
		wr.wr.ud.remote_qkey = fabric_qkey(qp, wr.wr.ud.remote_qkey);
	error = check_request(qp, &wr);
	if (!error)
		error = take_slot(qp, &wr.wr_id, &wr.send_flags);
	if (error)
		return error;
	if (profile->refuses_rkey_0 && wr.opcode == IBV_WR_RDMA_WRITE && !wr.wr.rdma.rkey &&
	    !length_of(&wr)) {
		/* Soft-RoCE checks the key only if there is data. */
		wr.sg_list = &one_byte;
		wr.num_sge = 1;
		wr.send_flags |= IBV_SEND_INLINE;
	}
	error = post_in_order(qp->ibv, &wr);
	qp->posted += !error;
	return error;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	int error = 0;

	layer_lock();
	while (wr && !(error = post_one(qp_of(qp->context, qp->qp_num), *wr)))
		wr = wr->next;
	layer_unlock();
	*bad_wr = wr;
	return error;
}

static int bind_mw(struct ibv_qp *ibv, struct ibv_mw *mw, struct ibv_mw_bind *wanted)
{
	struct ibv_mw_bind bind = *wanted;
	struct layer_qp *qp;
	int error;

	if (profile->no_zero_based_type_1 && bind.bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return errno = EINVAL;
	layer_lock();
	qp = qp_of(ibv->context, ibv->qp_num);
	error = take_slot(qp, &bind.wr_id, &bind.send_flags);
	if (!error)
		error = real_ops.bind_mw(ibv, mw, &bind);
	qp->posted += !error;
	layer_unlock();
	return error;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	if (profile->mws_only_claimed || profile->mws == MW_NONE ||
	    (profile->mws == MW_TYPE_1 && type != IBV_MW_TYPE_1))
		return refuse(EOPNOTSUPP);
	return real_ops.alloc_mw(pd, type);
}

static int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	const struct layer_qp *qp;
	int error;

	*bad_wr = wr;
	layer_lock();
	qp = qp_of(ibv->context, ibv->qp_num);
	if (qp->failed && profile->recv_after_error)
		error = profile->recv_after_error;
	else if (wr->num_sge > (int)qp->cap.max_recv_sge)
		error = EINVAL;
	else
		error = real_ops.post_recv(ibv, wr, bad_wr);
	layer_unlock();
	return error;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	if (solicited_only && profile->no_solicited_arming)
		return EOPNOTSUPP;
	return real_ops.req_notify_cq(cq, solicited_only);
}

static bool translate_request(struct layer_qp *qp, struct ibv_wc *wc)
{
	uint64_t number = wc->wr_id & ~REQUEST_BIT;

	if (number < qp->retired)
		return false;
	if (profile->flushes_finished && wc->status == IBV_WC_WR_FLUSH_ERR &&
	    number > qp->retired) {
		qp->flush = *wc;
		list_append(&flushing, &qp->flush_node);
		may_be_flushing = true;
		number = qp->retired;
	}
	wc->wr_id = qp->wr_ids[number % qp->cap.max_send_wr];
	qp->retired = number + 1;
	return true;
}

static void translate_receive(struct ibv_wc *wc)
{
	/* Soft-RoCE passes on the kernel's IB_WC_WITH_INVALIDATE, which has this value. */
	if (wc->wc_flags & IBV_WC_IP_CSUM_OK)
		wc->wc_flags ^= IBV_WC_IP_CSUM_OK | IBV_WC_WITH_INV;
}

/* Returns whether the caller is to see it. */
static bool translate(const struct ibv_cq *cq, struct ibv_wc *wc)
{
	struct layer_qp *qp = qp_of(cq->context, wc->qp_num);

	if (!qp)
		return false;
	if (wc->status != IBV_WC_SUCCESS) {
		/* Of a failed completion, only these members are defined. */
		*wc = (struct ibv_wc){ .wr_id = wc->wr_id,
				       .status = wc->status,
				       .opcode = IBV_WC_DRIVER1,
				       .vendor_err = wc->vendor_err,
				       .byte_len = UINT32_MAX,
				       .qp_num = wc->qp_num };
		if (!qp->datagram)
			qp_fail(qp);
	}
	if (wc->wr_id & REQUEST_BIT)
		return translate_request(qp, wc);
	translate_receive(wc);
	return true;
}

static bool resume_flush(const struct ibv_cq *cq, struct ibv_wc *wc)
{
	bool found = false;

	if (!may_be_flushing)
		return false;
	layer_lock();
	list_for_each(&flushing, struct layer_qp, qp, flush_node) {
		found = qp->send_cq == cq;
		if (found) {
			*wc = qp->flush;
			list_remove(&qp->flush_node);
			break;
		}
	}
	may_be_flushing = !list_empty(&flushing);
	layer_unlock();
	return found;
}

/* The CQ's own mutex keeps completions in order, so an empty poll holds up no other thread. */
static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wcs)
{
	int count = 0;

	pthread_mutex_lock(&cq->mutex);
	while (count < room &&
	       (resume_flush(cq, &wcs[count]) || real_ops.poll_cq(cq, 1, &wcs[count]) > 0)) {
		layer_lock();
		count += translate(cq, &wcs[count]);
		layer_unlock();
	}
	pthread_mutex_unlock(&cq->mutex);
	return count;
}

void data_path_install(struct ibv_context_ops *ops)
{
	ops->post_send = post_send;
	ops->post_recv = post_recv;
	ops->bind_mw = bind_mw;
	ops->alloc_mw = alloc_mw;
	ops->poll_cq = poll_cq;
	ops->req_notify_cq = req_notify_cq;
}
