/* SPDX-License-Identifier: BSD-2-Clause */
/* The data path from the transport to an EVD. */
#include "dapl/evd.h"
#include "dapl/lmr.h"
#include "dapl/post.h"
#include "dapl/srq.h"

static COLD void fail(struct dapl_work *work, DAT_DTO_COMPLETION_STATUS status)
{
	log_topic(DAPL_LOG_DTO, "EP %p: operation %u of %u bytes failed with status %u",
		  (void *)work->ep, work->op, work->length, status);
	work->status = (uint8_t)status;
	work->length = 0;
	dapl_ep_break(work->ep);
}

static ALWAYS_INLINE void finish_request(struct dapl_ep *ep, struct dapl_work *work)
{
	if (unlikely(work->op == DAPL_OP_BIND))
		dapl_drop(work->bind.vacated);
	if (work->flags & DAT_COMPLETION_SUPPRESS_FLAG && likely(!work->status))
		dapl_work_release(work);
	else
		dapl_evd_push(ep->setup.request_evd, work);
}

static NOINLINE void finish_requests_before(struct dapl_ep *ep, const struct dapl_work *work)
{
	while (ep->requests.head != work)
		finish_request(ep, dapl_queue_pop(&ep->requests));
}

struct dapl_work *dapl_oldest_request(const struct dapl_ep *ep)
{
	return ep->requests.head;
}

void dapl_request_done(struct dapl_work *work, DAT_DTO_COMPLETION_STATUS status)
{
	struct dapl_ep *ep = work->ep;

	if (unlikely(ep->requests.head != work))
		finish_requests_before(ep, work);
	if (unlikely(status))
		fail(work, status);
	dapl_queue_behead(&ep->requests, work);
	finish_request(ep, work);
	if (unlikely(ep->state == DAT_EP_STATE_DISCONNECT_PENDING))
		dapl_drain_advanced(ep);
}

NOINLINE void dapl_receive_claimed(struct dapl_ep *ep, struct dapl_work *work)
{
	dapl_srq_give_up(ep->setup.srq, work);
	work->ep = ep;
	dapl_queue_push(&ep->receives, work);
	if (unlikely(ep->receives.count > ep->watermark))
		dapl_ep_watermark_passed(ep);
}

struct dapl_work *dapl_oldest_receive(const struct dapl_ep *ep)
{
	return ep->receives.head;
}

struct dapl_work *dapl_next_receive(struct dapl_ep *ep)
{
	if (!ep->receives.head && ep->setup.srq && ep->setup.srq->receives.head)
		dapl_receive_claimed(ep, ep->setup.srq->receives.head);
	return ep->receives.head;
}

static NOINLINE void count_rare_receive(const struct dapl_work *work)
{
	DAT_EP_COUNTERS counter = DCNT_EP_RECV_RDMA_IMM;

	if (work->op == DAPL_OP_RECEIVE_INVALIDATE)
		counter = DCNT_EP_RECV;
	else if (work->op == DAPL_OP_RECEIVE_DATAGRAM)
		counter = DCNT_EP_RECV_UD;
	else if (work->op == DAPL_OP_RECEIVE_SEND_IMMEDIATE)
		counter = DCNT_EP_RECV_IMM;
	dapl_ep_count(work->ep, counter, work->length);
}

void dapl_receive_done(struct dapl_work *work, DAT_DTO_COMPLETION_STATUS status, uint32_t length)
{
	struct dapl_ep *ep = work->ep;

	dapl_queue_behead(&ep->receives, work);
	if (unlikely(status)) {
		fail(work, status);
	} else {
		work->length = length;
		if (likely(work->op == DAPL_OP_RECEIVE))
			dapl_ep_count(ep, DCNT_EP_RECV, length);
		else
			count_rare_receive(work);
	}
	dapl_evd_push(ep->setup.receive_evd, work);
}

static struct dapl_work *pop_flushed(struct dapl_queue *queue)
{
	struct dapl_work *work = dapl_queue_pop(queue);

	work->status = DAT_DTO_ERR_FLUSHED;
	work->length = 0;
	return work;
}

COLD void dapl_ep_flush(struct dapl_ep *ep)
{
	while (ep->requests.head)
		finish_request(ep, pop_flushed(&ep->requests));
	while (ep->receives.head)
		dapl_evd_push(ep->setup.receive_evd, pop_flushed(&ep->receives));
}
