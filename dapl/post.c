/* SPDX-License-Identifier: BSD-2-Clause */
/* The data path from the consumer to the transport. One body serves every kind of request. */
#include "dapl/post.h"

#include "dapl/calls.h"
#include "dapl/evd.h"
#include "dapl/rmr.h"

#define KNOWN_FLAGS 0x3fU

static ALWAYS_INLINE bool is_one_sided(enum dapl_op op)
{
	return op == DAPL_OP_WRITE || op == DAPL_OP_READ || op == DAPL_OP_WRITE_IMMEDIATE ||
	       op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP;
}

static ALWAYS_INLINE void count_request(struct dapl_ep *ep, enum dapl_op op, uint32_t length)
{
	if (op == DAPL_OP_SEND || op == DAPL_OP_SEND_INVALIDATE)
		dapl_ep_count(ep, DCNT_EP_POST_SEND, length);
	else if (op == DAPL_OP_WRITE)
		dapl_ep_count(ep, DCNT_EP_POST_WRITE, length);
	else if (op == DAPL_OP_READ)
		dapl_ep_count(ep, DCNT_EP_POST_READ, length);
	else if (op == DAPL_OP_WRITE_IMMEDIATE)
		dapl_ep_count(ep, DCNT_EP_POST_WRITE_IMM, length);
	else if (op == DAPL_OP_SEND_DATAGRAM)
		dapl_ep_count(ep, DCNT_EP_POST_SEND_UD, length);
	else if (op == DAPL_OP_FETCH_ADD)
		ep->counters[DCNT_EP_POST_FETCH_ADD]++;
	else if (op == DAPL_OP_COMPARE_SWAP)
		ep->counters[DCNT_EP_POST_CMP_SWAP]++;
}

static ALWAYS_INLINE void fill_particulars(struct dapl_work *work, const struct dapl_post *post)
{
	const enum dapl_op op = post->op;

	if (op > DAPL_OP_RECEIVE)
		work->value = post->value;
	if (is_one_sided(op)) {
		/* With no segments, the remote triplet need not exist. */
		work->remote_address = post->segment_count ? post->remote->virtual_address : 0;
		work->remote_key = post->segment_count ? post->remote->rmr_context : 0;
	}
	if (op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP) {
		work->atomic.operand = post->operand;
		work->atomic.swap = post->swap;
	} else if (op == DAPL_OP_SEND_DATAGRAM) {
		work->datagram.route = post->route->ah;
		work->datagram.queue_pair = post->route->qpn;
	} else if (op == DAPL_OP_BIND) {
		work->bind.binding = post->binding;
		work->bind.rmr = post->rmr;
	}
}

COLD DAT_RETURN dapl_work_refused(struct dapl_queue *queue, struct dapl_work *work, int error)
{
	dapl_queue_remove(queue, work);
	dapl_work_release(work);
	return dapl_transport_error(error, DAT_RESOURCE_MEMORY);
}

static COLD DAT_RETURN check_unusual_request(const struct dapl_ep *ep, enum dapl_op op)
{
	if (dapl_ep_is_datagram(ep) != (op == DAPL_OP_SEND_DATAGRAM))
		return DAPL_BAD_HANDLE(_EP);
	if (ep->state != DAT_EP_STATE_CONNECTED && ep->state != DAT_EP_STATE_DISCONNECTED &&
	    !(dapl_ep_is_datagram(ep) && ep->channel))
		return ep->state == DAT_EP_STATE_DISCONNECT_PENDING ?
			       DAPL_BAD_STATE(EP_DISCPENDING) :
			       DAPL_BAD_STATE(EP_UNCONNECTED);
	return ep->setup.request_evd ? DAT_SUCCESS : DAPL_BAD_STATE(EP_EVD_REQUEST);
}

/* Suppressed requests may have finished unseen, and give their slots back. */
static COLD void make_room(struct dapl_ep *ep)
{
	dapl_evd_collect(ep->setup.request_evd, UINT32_MAX);
	dapl_adapter_poll(ep->object.adapter);
}

static ALWAYS_INLINE DAT_RETURN request(struct dapl_ep *ep, const struct dapl_post *post)
{
	struct dapl_work *work;
	DAT_RETURN status;
	uint32_t length;
	int error;

	if (unlikely(ep->state != DAT_EP_STATE_CONNECTED || !ep->setup.request_evd ||
		     ep->setup.attr.service_type != DAT_SERVICE_TYPE_RC ||
		     post->op == DAPL_OP_SEND_DATAGRAM)) {
		status = check_unusual_request(ep, post->op);
		if (status)
			return status;
	}
	if (unlikely(post->flags & ~KNOWN_FLAGS))
		return is_one_sided(post->op) ? DAPL_BAD_ARGUMENT(6) : DAPL_BAD_ARGUMENT(5);
	if (unlikely(is_one_sided(post->op) && post->segment_count && !post->remote))
		return DAPL_BAD_ARGUMENT(5);
	if (unlikely(ep->request_pool->used >= ep->request_pool->limit))
		make_room(ep);
	status = dapl_work_prepare(ep->request_pool, post, &work);
	if (unlikely(status))
		return status;

	length = work->length;
	work->ep = ep;
	fill_particulars(work, post);
	dapl_queue_push(&ep->requests, work);
	if (unlikely(!ep->channel))
		dapl_ep_flush(ep);
	else if (unlikely(error = dapl_data_ops.post_request(ep->channel, work)))
		return dapl_work_refused(&ep->requests, work, error);
	count_request(ep, post->op, length);
	return DAT_SUCCESS;
}

static ALWAYS_INLINE DAT_RETURN receive(struct dapl_ep *ep, const struct dapl_post *post)
{
	struct dapl_work *work;
	DAT_RETURN status;
	uint32_t length;
	int error;

	if (unlikely(!ep->receive_pool->limit || !ep->setup.pz))
		return ep->setup.srq ? DAPL_BAD_STATE(SRQ_IN_USE) : DAPL_BAD_STATE(EP_EVD_RECV);
	status = dapl_work_prepare(ep->receive_pool, post, &work);
	if (unlikely(status))
		return status;

	length = work->length;
	work->ep = ep;
	dapl_queue_push(&ep->receives, work);
	if (unlikely(!ep->channel))
		dapl_ep_flush(ep);
	else if (unlikely(error = dapl_data_ops.post_receive(ep->channel, work)))
		return dapl_work_refused(&ep->receives, work, error);
	if (unlikely(ep->receives.count > ep->watermark))
		dapl_ep_watermark_passed(ep);
	dapl_ep_count(ep, DCNT_EP_POST_RECV, length);
	return DAT_SUCCESS;
}

static ALWAYS_INLINE DAT_RETURN lock_and_post(DAT_EP_HANDLE handle, const struct dapl_post *post)
{
	struct dapl_ep *ep = dapl_ep_from(handle);
	struct dapl_adapter *adapter;
	DAT_RETURN status;

	if (unlikely(!ep))
		return DAPL_BAD_HANDLE(_EP);
	adapter = ep->object.adapter;
	dapl_lock(&adapter->lock);
	status = post->op == DAPL_OP_RECEIVE ? receive(ep, post) : request(ep, post);
	dapl_settle(adapter);
	dapl_unlock(&adapter->lock);
	return status;
}

NOINLINE DAT_RETURN dapl_post_locked(struct dapl_ep *ep, const struct dapl_post *post)
{
	return request(ep, post);
}

DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post)
{
	return lock_and_post(handle, post);
}

/* Receives have no flags that mean anything. */
DAT_RETURN dapl_ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	(void)flags;
	return lock_and_post(handle, &(struct dapl_post){ .op = DAPL_OP_RECEIVE,
							  .segment_count = count,
							  .segments = segments,
							  .cookie = cookie });
}

#define TRANSFER(operation, ...)                      \
	(&(struct dapl_post){ .op = (operation),      \
			      .segment_count = count, \
			      .segments = segments,   \
			      .cookie = cookie,       \
			      .flags = flags,         \
			      __VA_ARGS__ })

DAT_RETURN dapl_ep_post_send(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
			     DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return lock_and_post(handle, TRANSFER(DAPL_OP_SEND));
}

DAT_RETURN dapl_ep_post_rdma_write(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
				   DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				   DAT_COMPLETION_FLAGS flags)
{
	return lock_and_post(handle, TRANSFER(DAPL_OP_WRITE, .remote = remote));
}

DAT_RETURN dapl_ep_post_rdma_read(DAT_EP_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	return lock_and_post(handle, TRANSFER(DAPL_OP_READ, .remote = remote));
}

DAT_RETURN dapl_ep_post_send_with_invalidate(DAT_EP_HANDLE handle, DAT_COUNT count,
					     DAT_LMR_TRIPLET *segments, DAT_DTO_COOKIE cookie,
					     DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
					     DAT_RMR_CONTEXT key)
{
	return dapl_post(handle, TRANSFER(invalidate ? DAPL_OP_SEND_INVALIDATE : DAPL_OP_SEND,
					  .value = key));
}

/* An ordinary read, into the local memory that lies behind the remote key. */
DAT_RETURN dapl_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE handle, const DAT_RMR_TRIPLET *sink,
					 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					 DAT_COMPLETION_FLAGS flags)
{
	struct dapl_ep *ep = dapl_ep_from(handle);
	const struct dapl_grant *grant;
	DAT_LMR_TRIPLET segments[1];
	const DAT_COUNT count = 1;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!sink)
		return DAPL_BAD_ARGUMENT(2);
	if (!remote)
		return DAPL_BAD_ARGUMENT(4);

	DAPL_GUARD(ep);
	grant = ep->setup.pz ? dapl_grant_find(ep->setup.pz, sink->rmr_context) : NULL;
	if (!grant || !dapl_grant_covers(grant, sink->virtual_address, sink->segment_length) ||
	    (grant->rmr && grant->rmr->ep && grant->rmr->ep != ep))
		return DAT_FAILURE(DAT_PROTECTION_VIOLATION, DAT_PROTECTION_RDMA_WRITE);
	if (!(grant->access & DAT_MEM_PRIV_REMOTE_WRITE_FLAG))
		return DAT_FAILURE(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
	segments[0] = (DAT_LMR_TRIPLET){
		.virtual_address = grant->local_address + (sink->virtual_address - grant->address),
		.segment_length = sink->segment_length,
		.lmr_context = grant->local_key,
	};
	return dapl_post_locked(ep, TRANSFER(DAPL_OP_READ, .remote = remote));
}
