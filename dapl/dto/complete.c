/* SPDX-License-Identifier: BSD-2-Clause */
/* The data path from the transport to an EVD. */
#include "common/names.h"
#include "dapl/dto/post.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/lmr.h"
#include "dapl/objects/srq.h"
#include "dapl/status/status.h"

static COLD void fail(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status)
{
	struct dapl_connection *connection = &wr->ep->connection;
	const bool is_receive = wr->op == DAPL_OP_RECEIVE || wr->op >= DAPL_OP_RECEIVE_INVALIDATE;

	log_topic(DAPL_LOG_DTO, "EP %p: a %s of %u bytes failed with %s", (void *)wr->ep,
		  is_receive ? "receive" : "request", wr->length, status_words(status));
	wr->status = (uint8_t)status;
	wr->length = 0;
	if (!connection->failure) {
		connection->failure = status;
		connection->failure_is_receive = is_receive;
	}
	dapl_ep_break(wr->ep);
}

static ALWAYS_INLINE void finish_request(struct dapl_ep *ep, struct dapl_wr *wr)
{
	ep->outstanding[wr->op]--;
	if (unlikely(wr->op == DAPL_OP_BIND))
		dapl_drop(wr->bind.previous_lmr);
	if (wr->flags & DAT_COMPLETION_SUPPRESS_FLAG && likely(!wr->status))
		dapl_wr_release(wr);
	else
		dapl_evd_push(ep->setup.request_evd, wr);
}

static NOINLINE void finish_requests_before(struct dapl_ep *ep, const struct dapl_wr *wr)
{
	while (ep->requests.head != wr)
		finish_request(ep, dapl_queue_pop(&ep->requests));
}

struct dapl_wr *dapl_oldest_request(const struct dapl_qp *qp)
{
	return qp->ep->requests.head;
}

void dapl_request_done(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status)
{
	struct dapl_ep *ep = wr->ep;

	ASSERT_GROUP_LOCKED(ep);
	if (unlikely(ep->requests.head != wr))
		finish_requests_before(ep, wr);
	if (unlikely(status))
		fail(wr, status);
	dapl_queue_pop_head(&ep->requests, wr);
	finish_request(ep, wr);
	dapl_ep_progressed(ep);
	if (unlikely(ep->state == DAT_EP_STATE_DISCONNECT_PENDING) && !ep->requests.head)
		dapl_connection_end(&ep->connection, DAPL_END_DISCONNECTED);
}

NOINLINE void dapl_receive_claimed(const struct dapl_qp *qp, struct dapl_wr *wr)
{
	struct dapl_ep *ep = qp->ep;

	dapl_srq_give_up(ep->setup.srq, wr);
	wr->ep = ep;
	dapl_queue_push(&ep->receives, wr);
	if (unlikely(ep->receives.count > ep->watermark))
		dapl_ep_watermark_passed(ep);
}

struct dapl_wr *dapl_oldest_receive(const struct dapl_qp *qp)
{
	return qp->ep->receives.head;
}

bool dapl_qp_polled_here(const struct dapl_qp *qp)
{
	return qp->ep->setup.receive_evd->poller == dapl_self;
}

struct dapl_wr *dapl_next_receive(const struct dapl_qp *qp)
{
	const struct dapl_ep *ep = qp->ep;

	if (!ep->receives.head && ep->setup.srq && ep->setup.srq->receives.head)
		dapl_receive_claimed(qp, ep->setup.srq->receives.head);
	return ep->receives.head;
}

static NOINLINE void count_rare_receive(const struct dapl_wr *wr)
{
	DAT_EP_COUNTERS counter = DCNT_EP_RECV_RDMA_IMM;

	if (wr->op == DAPL_OP_RECEIVE_INVALIDATE)
		counter = DCNT_EP_RECV;
	else if (wr->op == DAPL_OP_RECEIVE_DATAGRAM)
		counter = DCNT_EP_RECV_UD;
	else if (wr->op == DAPL_OP_RECEIVE_SEND_IMMEDIATE)
		counter = DCNT_EP_RECV_IMM;
	dapl_ep_count(wr->ep, counter, wr->length);
}

void dapl_receive_done(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status, uint32_t length)
{
	struct dapl_ep *ep = wr->ep;

	ASSERT_GROUP_LOCKED(ep);
	dapl_queue_pop_head(&ep->receives, wr);
	if (unlikely(status)) {
		fail(wr, status);
	} else {
		wr->length = length;
		if (likely(wr->op == DAPL_OP_RECEIVE))
			dapl_ep_count(ep, DCNT_EP_RECV, length);
		else
			count_rare_receive(wr);
	}
	dapl_evd_push(ep->setup.receive_evd, wr);
	dapl_ep_progressed(ep);
}

static struct dapl_wr *pop_flushed(struct dapl_queue *queue)
{
	struct dapl_wr *wr = dapl_queue_pop(queue);

	wr->status = DAT_DTO_ERR_FLUSHED;
	wr->length = 0;
	return wr;
}

COLD void dapl_ep_flush(struct dapl_ep *ep)
{
	while (ep->requests.head)
		finish_request(ep, pop_flushed(&ep->requests));
	while (ep->receives.head)
		dapl_evd_push(ep->setup.receive_evd, pop_flushed(&ep->receives));
}
