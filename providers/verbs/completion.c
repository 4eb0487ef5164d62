/* SPDX-License-Identifier: BSD-2-Clause */
/* Polls a completion queue, and reports what it holds to the core. */
#include "common/tunable.h"
#include "providers/verbs/verbs.h"

#define BATCH_MAX 16
#define BATCH MIN(MAX(TUNABLE(VERBS_POLL_BATCH, BATCH_MAX), 1), BATCH_MAX)

static_assert(alignof(struct dapl_wr) > TAG_MASK, "a WR's address has no room for a tag");

static ALWAYS_INLINE struct dapl_wr *wr_of(const struct ibv_wc *wc, enum verbs_tag tag)
{
	return (struct dapl_wr *)(uintptr_t)(wc->wr_id - tag);
}

/* A QP's completions are all taken before it leaves the table. */
static struct verbs_qp *qp_of(const struct verbs_cq *cq, const struct ibv_wc *wc)
{
	struct table_node *node = table_find(&cq->qps, wc->qp_num);

	return node ? container_of(node, struct verbs_cq_entry, node)->qp : NULL;
}

static DAT_DTO_COMPLETION_STATUS failure_of(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_LOC_LEN_ERR:
		return DAT_DTO_ERR_LOCAL_LENGTH;
	case IBV_WC_LOC_QP_OP_ERR:
		return DAT_DTO_ERR_LOCAL_EP;
	case IBV_WC_LOC_PROT_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		return DAT_DTO_ERR_LOCAL_PROTECTION;
	case IBV_WC_MW_BIND_ERR:
		return DAT_RMR_OPERATION_FAILED;
	case IBV_WC_BAD_RESP_ERR:
		return DAT_DTO_ERR_BAD_RESPONSE;
	case IBV_WC_REM_ACCESS_ERR:
		return DAT_DTO_ERR_REMOTE_ACCESS;
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_REM_OP_ERR:
		return DAT_DTO_ERR_REMOTE_RESPONDER;
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return DAT_DTO_ERR_RECEIVER_NOT_READY;
	default:
		return DAT_DTO_ERR_TRANSPORT;
	}
}

/* On iWARP an orderly close flushes too, and the connection manager says which it was. */
static void flushed(const struct verbs_qp *qp)
{
	if (!qp->closing && !qp->device->iwarp)
		dapl_qp_failed(&qp->base);
}

/* Reports success for the requests ahead of @wr, or for all of them if it is NULL. */
static void succeed_until(const struct verbs_qp *qp, const struct dapl_wr *wr)
{
	struct dapl_wr *last = NULL;

	for (struct dapl_wr *each = dapl_oldest_request(&qp->base); each && each != wr;
	     each = each->next)
		last = each;
	if (last)
		dapl_request_done(last, DAT_DTO_SUCCESS);
}

/*
 * A device flushes suppressed requests too, so all requests before the first flush have succeeded.
 * Later completions are ignored: if a WR took two slots, they name one that is already reported.
 */
static void request_ended(struct verbs_qp *qp, const struct ibv_wc *wc, enum verbs_tag tag)
{
	struct dapl_wr *wr = wr_of(wc, tag);

	if (!wr)
		qp->drain_wrs--;
	if (qp->requests_failed)
		return;
	qp->requests_failed = wc->status != IBV_WC_SUCCESS;

	if (!wr || wc->status == IBV_WC_WR_FLUSH_ERR) {
		if (!qp->device->quirks.flush_hides_progress)
			succeed_until(qp, wr ? wr : qp->held);
		if (wc->status != IBV_WC_SUCCESS)
			flushed(qp);
	} else if (wc->status != IBV_WC_SUCCESS) {
		dapl_request_done(wr, failure_of(wc->status));
	} else {
		if (wr->op == DAPL_OP_BIND)
			qp->rebinds--;
		else
			verbs_read_finished(qp);
		dapl_request_done(wr, DAT_DTO_SUCCESS);
	}
}

static void receive_ended(struct verbs_qp *qp, const struct ibv_wc *wc, struct dapl_wr *wr)
{
	if (wc->status == IBV_WC_WR_FLUSH_ERR) {
		flushed(qp);
		return;
	}
	if (wc->status != IBV_WC_SUCCESS) {
		dapl_receive_done(wr, failure_of(wc->status), 0);
		return;
	}

	if (qp->datagram) {
		wr->op = DAPL_OP_RECEIVE_DATAGRAM;
	} else if (wc->wc_flags & IBV_WC_WITH_IMM) {
		wr->op = wc->opcode == IBV_WC_RECV ? DAPL_OP_RECEIVE_SEND_IMMEDIATE :
						     DAPL_OP_RECEIVE_WRITE_IMMEDIATE;
		wr->value = wc->imm_data;
	} else if (wc->wc_flags & (IBV_WC_WITH_INV | qp->device->quirks.with_inv_flags)) {
		wr->op = DAPL_OP_RECEIVE_INVALIDATE;
		wr->value = wc->invalidated_rkey;
		dapl_key_invalidated(&qp->base, wr->value);
	}
	dapl_receive_done(wr, DAT_DTO_SUCCESS, wc->byte_len);
}

static void srq_receive_taken(const struct verbs_qp *qp, struct dapl_wr *wr)
{
	dapl_receive_claimed(&qp->base, wr);
	if (likely(!qp->srq->held))
		qp->srq->room++;
	else if (verbs_srq_post_held(qp->srq))
		dapl_qp_failed(&qp->base);
}

/* Everything but the success of a request or of a plain receive. These need their QP. */
static NOINLINE void report_other(const struct verbs_cq *cq, const struct ibv_wc *wc)
{
	struct verbs_qp *qp = qp_of(cq, wc);
	enum verbs_tag tag = wc->wr_id & TAG_MASK;

	if (!qp)
		return;
	ASSERT(dapl_qp_is_locked(&qp->base));
	if (wc->status != IBV_WC_SUCCESS && wc->status != IBV_WC_WR_FLUSH_ERR)
		log_topic(DAPL_LOG_DTO, "queue pair %u: %s (vendor error %#x)", wc->qp_num,
			  ibv_wc_status_str(wc->status), wc->vendor_err);

	if (wc->wr_id == verbs_keepalive_id(qp)) {
		verbs_keepalive_completed(qp, wc->status);
		return;
	}
	if (tag == TAG_OTHER_RECEIVE && qp->srq)
		srq_receive_taken(qp, wr_of(wc, tag));
	if (tag == TAG_RECEIVE || tag == TAG_OTHER_RECEIVE)
		receive_ended(qp, wc, wr_of(wc, tag));
	else
		request_ended(qp, wc, tag);
}

static ALWAYS_INLINE void report(const struct verbs_cq *cq, const struct ibv_wc *wc)
{
	uint64_t tag = wc->wr_id & TAG_MASK;

	if (likely(wc->status == IBV_WC_SUCCESS)) {
		if (tag == TAG_REQUEST) {
			dapl_request_done(wr_of(wc, TAG_REQUEST), DAT_DTO_SUCCESS);
			return;
		}
		if (tag == TAG_RECEIVE && !(wc->wc_flags & cq->special_flags)) {
			dapl_receive_done(wr_of(wc, TAG_RECEIVE), DAT_DTO_SUCCESS, wc->byte_len);
			return;
		}
	}
	report_other(cq, wc);
}

enum dapl_polled dapl_cq_poll(struct dapl_cq *cq)
{
	const struct verbs_cq *own = verbs_cq_of(cq);
	struct ibv_wc batch[BATCH_MAX];
	const int count = own->poll(own->ibv_cq, BATCH, batch);
	const struct ibv_wc *wc = batch, *end;

	if (count <= 0)
		return DAPL_POLLED_NONE;
	end = batch + count;
	do
		report(own, wc);
	while (++wc != end);
	return wc == batch + BATCH ? DAPL_POLLED_SOME : DAPL_POLLED_ALL;
}

void verbs_cq_empty(struct verbs_cq *cq)
{
	while (dapl_cq_poll(&cq->base) == DAPL_POLLED_SOME)
		;
}
