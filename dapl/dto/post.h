/* SPDX-License-Identifier: BSD-2-Clause */
/* Posting WRs to an endpoint. */
#ifndef DAPL_POST_H
#define DAPL_POST_H

#include "dapl/objects/ep.h"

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
	const DAT_IB_ADDR_HANDLE *ah;
	struct dapl_binding *binding;
	DAT_RMR_HANDLE rmr;
	struct dapl_lmr *previous_lmr;
};

DAT_RETURN dapl_post(DAT_EP_HANDLE handle, const struct dapl_post *post);
/* If the pool is full, polls: suppressed requests may have finished unseen. */
void dapl_ep_reclaim_slots(struct dapl_ep *ep);
/* It does not poll, so no completion changes anything under the caller. */
DAT_RETURN dapl_post_locked(struct dapl_ep *ep, const struct dapl_post *post);

/* Completes all that is outstanding as flushed. The QP is gone. */
void dapl_ep_flush(struct dapl_ep *ep);

/* What every operation has, apart from its segments. */
static ALWAYS_INLINE void dapl_wr_fill(struct dapl_wr *wr, const struct dapl_post *post,
				       uint32_t length)
{
	wr->cookie.as_64 = post->cookie.as_64;
	wr->length = length;
	wr->op = (uint8_t)post->op;
	wr->flags = (uint8_t)post->flags;
	wr->status = DAT_DTO_SUCCESS;
	wr->segment_count = (uint8_t)post->segment_count;
}

/* Checks the segments, takes a slot, and fills it. */
DAT_RETURN dapl_wr_prepare(struct dapl_pool *pool, const struct dapl_post *post,
			   struct dapl_wr **result);

/* Returns 0 if the transport keeps an endpoint's WR after all, and otherwise the error. */
int dapl_post_refused(struct dapl_wr *wr, int error);
/* Takes back a WR that the transport has refused with @error, unless it keeps it. */
DAT_RETURN dapl_wr_refused(struct dapl_queue *queue, struct dapl_wr *wr, int error);

#endif
