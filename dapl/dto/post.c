/* SPDX-License-Identifier: BSD-2-Clause */
/* The data path from the consumer to the transport. One body serves every kind of request. */
#include "dapl/dto/post.h"

#include "dapl/calls.h"
#include "dapl/objects/evd.h"
#include "dapl/status/status.h"

#define KNOWN_FLAGS 0x3fU

static ALWAYS_INLINE bool is_one_sided(enum dapl_op op)
{
	return op == DAPL_OP_WRITE || op == DAPL_OP_READ || op == DAPL_OP_WRITE_IMMEDIATE ||
	       op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP;
}

static ALWAYS_INLINE void count_post(struct dapl_ep *ep, enum dapl_op op, uint32_t length)
{
	if (op == DAPL_OP_RECEIVE)
		dapl_ep_count(ep, DCNT_EP_POST_RECV, length);
	else if (op == DAPL_OP_SEND || op == DAPL_OP_SEND_INVALIDATE)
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

static ALWAYS_INLINE void fill_particulars(struct dapl_wr *wr, struct dapl_ep *ep,
					   const struct dapl_post *post)
{
	const enum dapl_op op = post->op;

	wr->ep = ep;
	if (op > DAPL_OP_RECEIVE)
		wr->value = post->value;
	if (is_one_sided(op)) {
		/* With no segments, the remote triplet need not exist. */
		wr->remote_address = post->segment_count ? post->remote->virtual_address : 0;
		wr->remote_key = post->segment_count ? post->remote->rmr_context : DAPL_EMPTY_RKEY;
	}
	if (op == DAPL_OP_FETCH_ADD || op == DAPL_OP_COMPARE_SWAP) {
		wr->atomic.operand = post->operand;
		wr->atomic.swap = post->swap;
	} else if (op == DAPL_OP_SEND_DATAGRAM) {
		wr->datagram.ah = post->ah->ah;
		wr->datagram.queue_pair = post->ah->qpn;
	} else if (op == DAPL_OP_BIND) {
		wr->bind.binding = post->binding;
		wr->bind.rmr = post->rmr;
		wr->bind.previous_lmr = post->previous_lmr;
	}
}

DAT_RETURN dapl_wr_prepare(struct dapl_pool *pool, const struct dapl_post *post,
			   struct dapl_wr **result)
{
	const uint32_t count = (uint32_t)post->segment_count;
	struct dapl_wr *wr;
	uint64_t length = 0;
	uint8_t kept = 0;

	if (count > pool->segments)
		return DAPL_BAD_ARGUMENT(2);
	if (count && !post->segments)
		return DAPL_BAD_ARGUMENT(3);
	wr = dapl_pool_take(pool);
	if (!wr)
		return DAPL_OUT_OF(MEMORY);
	for (uint32_t i = 0; i < count; i++) {
		/* mlx4 and mlx5 take an empty segment for one of 2 GiB, and siw crashes on it. */
		if (post->segments[i].segment_length)
			wr->segments[kept++] = post->segments[i];
		length += post->segments[i].segment_length;
	}
	if (length > UINT32_MAX) {
		dapl_wr_release(wr);
		return DAT_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	}
	dapl_wr_fill(wr, post, (uint32_t)length);
	wr->segment_count = kept;
	*result = wr;
	return DAT_SUCCESS;
}

int dapl_post_refused(struct dapl_wr *wr, int error)
{
	const struct dapl_ep *ep = wr->ep;

	return ep->object.adapter->info.reviews_refused_posts ?
		       dapl_data_ops.post_refused(ep->qp, wr, error) :
		       error;
}

COLD DAT_RETURN dapl_wr_refused(struct dapl_queue *queue, struct dapl_wr *wr, int error)
{
	if (wr->ep)
		error = dapl_post_refused(wr, error);
	if (!error)
		return DAT_SUCCESS;
	if (wr->ep && wr->op != DAPL_OP_RECEIVE)
		wr->ep->outstanding[wr->op]--;
	dapl_queue_remove(queue, wr);
	dapl_wr_release(wr);
	return dapl_transport_error(error, DAT_RESOURCE_MEMORY);
}

/* Hands a prepared WR to the transport. The endpoint has a QP. */
static ALWAYS_INLINE DAT_RETURN submit(struct dapl_ep *ep, struct dapl_wr *wr,
				       const struct dapl_post *post)
{
	const bool receiving = post->op == DAPL_OP_RECEIVE;
	struct dapl_queue *queue = receiving ? &ep->receives : &ep->requests;
	int error;

	count_post(ep, post->op, wr->length);
	dapl_queue_push(queue, wr);
	if (!receiving)
		ep->outstanding[post->op]++;
	error = receiving ? dapl_qp_post_recv(ep->qp, wr) : dapl_qp_post_send(ep->qp, wr);
	if (unlikely(error))
		return dapl_wr_refused(queue, wr, error);
	if (receiving && unlikely(ep->receives.count > ep->watermark))
		dapl_ep_watermark_passed(ep);
	return DAT_SUCCESS;
}

static DAT_RETURN check_receive(const struct dapl_ep *ep)
{
	if (ep->setup.srq)
		return DAPL_BAD_STATE(SRQ_IN_USE);
	if (!ep->setup.receive_evd)
		return DAPL_BAD_STATE(EP_EVD_RECV);
	return ep->setup.pz ? DAT_SUCCESS : DAPL_BAD_STATE(EP_PZ);
}

static DAT_RETURN check_request(const struct dapl_ep *ep, const struct dapl_post *post)
{
	if (dapl_ep_is_datagram(ep) != (post->op == DAPL_OP_SEND_DATAGRAM))
		return DAPL_BAD_HANDLE(_EP);
	if (ep->state == DAT_EP_STATE_DISCONNECT_PENDING)
		return DAPL_BAD_STATE(EP_DISCPENDING);
	if (ep->state != DAT_EP_STATE_CONNECTED && ep->state != DAT_EP_STATE_DISCONNECTED &&
	    !(dapl_ep_is_datagram(ep) && ep->qp))
		return DAPL_BAD_STATE(EP_UNCONNECTED);
	if (!ep->setup.request_evd)
		return DAPL_BAD_STATE(EP_EVD_REQUEST);
	if (post->flags & ~KNOWN_FLAGS)
		return is_one_sided(post->op) ? DAPL_BAD_ARGUMENT(6) : DAPL_BAD_ARGUMENT(5);
	if (is_one_sided(post->op) && post->segment_count && !post->remote)
		return DAPL_BAD_ARGUMENT(5);
	return DAT_SUCCESS;
}

void dapl_ep_reclaim_slots(struct dapl_ep *ep)
{
	if (!ep->requests.head || ep->request_pool->used < ep->request_pool->limit)
		return;
	dapl_evd_collect(ep->setup.request_evd, UINT32_MAX);
	dapl_group_poll(dapl_group_of(&ep->object.member));
}

NOINLINE DAT_RETURN dapl_post_locked(struct dapl_ep *ep, const struct dapl_post *post)
{
	const bool receiving = post->op == DAPL_OP_RECEIVE;
	DAT_RETURN status = receiving ? check_receive(ep) : check_request(ep, post);
	struct dapl_wr *wr;

	ASSERT_GROUP_LOCKED(ep);
	if (!status)
		status =
			dapl_wr_prepare(receiving ? ep->receive_pool : ep->request_pool, post, &wr);
	if (status)
		return status;
	/* A device would fail the whole endpoint for it, and so every peer. */
	if (post->op == DAPL_OP_SEND_DATAGRAM &&
	    wr->length > ep->object.adapter->info.datagram_size_max) {
		dapl_wr_release(wr);
		return DAT_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	}
	fill_particulars(wr, ep, post);
	if (ep->qp)
		return submit(ep, wr, post);
	dapl_queue_push(receiving ? &ep->receives : &ep->requests, wr);
	ep->outstanding[post->op] += !receiving;
	dapl_ep_flush(ep);
	return DAT_SUCCESS;
}

NOINLINE DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post)
{
	struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);

	DAPL_GROUP_GUARD(ep);
	if (post->op != DAPL_OP_RECEIVE)
		dapl_ep_reclaim_slots(ep);
	return dapl_post_locked(ep, post);
}

#define TRANSFER(operation, ...)                      \
	(&(struct dapl_post){ .op = (operation),      \
			      .segment_count = count, \
			      .segments = segments,   \
			      .cookie = cookie,       \
			      .flags = flags,         \
			      __VA_ARGS__ })

/* The operation shares an argument with the flags, so that all fit in registers. */
struct post_kind {
	DAT_COMPLETION_FLAGS flags;
	enum dapl_op op;
};

static NOINLINE DAT_RETURN post_slowly(DAT_EP_HANDLE handle, DAT_COUNT count,
				       const DAT_LMR_TRIPLET *segments, uint64_t cookie_bits,
				       struct post_kind kind, const DAT_RMR_TRIPLET *remote)
{
	const DAT_DTO_COOKIE cookie = { .as_64 = cookie_bits };
	const DAT_COMPLETION_FLAGS flags = kind.flags;

	return dapl_post(handle, TRANSFER(kind.op, .remote = remote));
}

static ALWAYS_INLINE struct dapl_pool *pool_for(const struct dapl_ep *ep, enum dapl_op op)
{
	return op == DAPL_OP_RECEIVE ? ep->receive_pool : ep->request_pool;
}

static ALWAYS_INLINE struct dapl_wr *reuse_slot(struct dapl_ep *ep, const struct dapl_post *post,
						uint32_t length)
{
	struct dapl_wr *wr = dapl_pool_reuse(pool_for(ep, post->op));

	dapl_wr_fill(wr, post, length);
	fill_particulars(wr, ep, post);
	return wr;
}

static ALWAYS_INLINE DAT_RETURN submit_and_unlock(struct dapl_ep *ep, const struct dapl_post *post)
{
	struct dapl_wr *wr = reuse_slot(ep, post, post->segments->segment_length);
	DAT_RETURN status;

	wr->segments[0] = post->segments[0];
	status = submit(ep, wr, post);
	dapl_group_unlock_biased(dapl_group_of(&ep->object.member));
	return status;
}

static FLATTEN NOINLINE DAT_RETURN submit_send_and_unlock(struct dapl_ep *ep,
							  const DAT_LMR_TRIPLET *segments,
							  uint64_t cookie_bits,
							  DAT_COMPLETION_FLAGS flags)
{
	const DAT_DTO_COOKIE cookie = { .as_64 = cookie_bits };
	const DAT_COUNT count = 1;

	return submit_and_unlock(ep, TRANSFER(DAPL_OP_SEND));
}

/* An eager send skips the endpoint's queue, and takes a slot only for its event. */
static ALWAYS_INLINE DAT_RETURN send_and_unlock(struct dapl_ep *ep, const struct dapl_post *post)
{
	const uint32_t length = post->segments->segment_length;

	if (unlikely(ep->requests.head) ||
	    unlikely(post->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) ||
	    unlikely(!dapl_qp_send_eager(ep->qp, post->segments)))
		return submit_send_and_unlock(ep, post->segments, post->cookie.as_64, post->flags);
	count_post(ep, DAPL_OP_SEND, length);
	dapl_ep_progressed(ep);
	if (!(post->flags & DAT_COMPLETION_SUPPRESS_FLAG))
		dapl_evd_push(ep->setup.request_evd, reuse_slot(ep, post, length));
	dapl_unlock_biased();
	return DAT_SUCCESS;
}

/*
 * The usual post: one segment, to a connected endpoint with a slot on its free list. That slot has
 * been used by an earlier post, which shows that the endpoint has an EVD and allows one segment.
 * Anything else, and a lock that has to be waited for, goes through dapl_post().
 */
static ALWAYS_INLINE DAT_RETURN post_quickly(struct dapl_ep *ep, const struct dapl_post *post)
{
	const enum dapl_op op = post->op;

	if (likely(post->segment_count == 1) &&
	    likely(dapl_object_is(&ep->object, DAT_HANDLE_TYPE_EP)) && likely(post->segments) &&
	    likely(!is_one_sided(op) || post->remote) &&
	    likely(dapl_trylock_biased(&dapl_group_of(&ep->object.member)->lock))) {
		if (likely(ep->state == DAT_EP_STATE_CONNECTED) &&
		    likely(!(post->flags & ~KNOWN_FLAGS)) && likely(pool_for(ep, op)->free) &&
		    likely(op == DAPL_OP_RECEIVE || !dapl_ep_is_datagram(ep))) {
			if (op == DAPL_OP_SEND && dapl_data_ops.worker_size)
				return send_and_unlock(ep, post);
			return submit_and_unlock(ep, post);
		}
		dapl_unlock_biased();
	}
	return post_slowly(ep, post->segment_count, post->segments, post->cookie.as_64,
			   (struct post_kind){ post->flags, op }, post->remote);
}

FLATTEN DAT_RETURN dapl_ep_post_recv(DAT_EP_HANDLE handle, DAT_COUNT count,
				     DAT_LMR_TRIPLET *segments, DAT_DTO_COOKIE cookie,
				     DAT_COMPLETION_FLAGS flags)
{
	flags = 0; /* none means anything for a receive */
	return post_quickly(handle, TRANSFER(DAPL_OP_RECEIVE));
}

FLATTEN DAT_RETURN dapl_ep_post_send(DAT_EP_HANDLE handle, DAT_COUNT count,
				     DAT_LMR_TRIPLET *segments, DAT_DTO_COOKIE cookie,
				     DAT_COMPLETION_FLAGS flags)
{
	return post_quickly(handle, TRANSFER(DAPL_OP_SEND));
}

FLATTEN DAT_RETURN dapl_ep_post_rdma_write(DAT_EP_HANDLE handle, DAT_COUNT count,
					   DAT_LMR_TRIPLET *segments, DAT_DTO_COOKIE cookie,
					   const DAT_RMR_TRIPLET *remote,
					   DAT_COMPLETION_FLAGS flags)
{
	return post_quickly(handle, TRANSFER(DAPL_OP_WRITE, .remote = remote));
}

FLATTEN DAT_RETURN dapl_ep_post_rdma_read(DAT_EP_HANDLE handle, DAT_COUNT count,
					  DAT_LMR_TRIPLET *segments, DAT_DTO_COOKIE cookie,
					  const DAT_RMR_TRIPLET *remote, DAT_COMPLETION_FLAGS flags)
{
	return post_quickly(handle, TRANSFER(DAPL_OP_READ, .remote = remote));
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
	struct dapl_key key;
	DAT_LMR_TRIPLET segments[1];
	const DAT_COUNT count = 1;

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!sink)
		return DAPL_BAD_ARGUMENT(2);
	if (!remote)
		return DAPL_BAD_ARGUMENT(4);

	DAPL_GROUP_GUARD(ep);
	dapl_ep_reclaim_slots(ep);
	if (!dapl_key_find(&ep->object.adapter->keys, ep->setup.pz, DAPL_RKEY, sink->rmr_context,
			   &key) ||
	    !dapl_range_covers(key.address, key.length, sink->virtual_address,
			       sink->segment_length) ||
	    (key.ep && key.ep != ep))
		return DAT_FAILURE(DAT_PROTECTION_VIOLATION, DAT_PROTECTION_RDMA_WRITE);
	if (!(key.access & DAT_MEM_PRIV_REMOTE_WRITE_FLAG))
		return DAT_FAILURE(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_RDMA_WRITE);
	segments[0] = (DAT_LMR_TRIPLET){
		.virtual_address = key.local_address + (sink->virtual_address - key.address),
		.segment_length = sink->segment_length,
		.lmr_context = key.lkey,
	};
	return dapl_post_locked(ep, TRANSFER(DAPL_OP_READ, .remote = remote));
}
