/* SPDX-License-Identifier: BSD-2-Clause */
/* Posting work to an endpoint. */
#ifndef DAPL_POST_H
#define DAPL_POST_H

#include "dapl/ep.h"

/* The arguments of a post call. Those that the operation does not have are 0. */
struct dapl_post {
	enum dapl_op op;
	DAT_COUNT segment_count;
	const DAT_LMR_TRIPLET *segments;
	DAT_DTO_COOKIE cookie;
	DAT_COMPLETION_FLAGS flags;
	const DAT_RMR_TRIPLET *remote;
	uint32_t value;
	uint64_t operand;
	uint64_t swap;
	const DAT_IB_ADDR_HANDLE *route;
	struct dapl_binding *binding;
	DAT_RMR_HANDLE rmr;
};

/* Posts a request. */
DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post);
DAT_RETURN dapl_post_locked(struct dapl_ep *ep, const struct dapl_post *post);

/* Completes all that is outstanding as flushed. The channel is gone. */
void dapl_ep_flush(struct dapl_ep *ep);

/* Takes a slot and fills in what every operation has. */
static ALWAYS_INLINE DAT_RETURN dapl_work_prepare(struct dapl_pool *pool,
						  const struct dapl_post *post,
						  struct dapl_work **result)
{
	const uint32_t count = (uint32_t)post->segment_count;
	struct dapl_work *work;
	uint64_t length = 0;

	if (unlikely(count > pool->segments))
		return DAPL_BAD_ARGUMENT(2);
	if (unlikely(count && !post->segments))
		return DAPL_BAD_ARGUMENT(3);
	work = dapl_pool_take(pool);
	if (unlikely(!work))
		return DAPL_OUT_OF(MEMORY);

	if (likely(count == 1)) {
		work->segments[0] = post->segments[0];
		length = post->segments[0].segment_length;
	} else {
		for (uint32_t i = 0; i < count; i++) {
			work->segments[i] = post->segments[i];
			length += post->segments[i].segment_length;
		}
		if (unlikely(length > UINT32_MAX)) {
			dapl_work_release(work);
			return DAT_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
		}
	}
	work->cookie = post->cookie;
	work->length = (uint32_t)length;
	work->op = (uint8_t)post->op;
	work->flags = (uint8_t)post->flags;
	work->status = DAT_DTO_SUCCESS;
	work->segment_count = (uint8_t)count;
	*result = work;
	return DAT_SUCCESS;
}

/* Takes back work that the transport has refused with @error. */
DAT_RETURN dapl_work_refused(struct dapl_queue *queue, struct dapl_work *work, int error);

#endif
