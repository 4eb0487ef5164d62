/* SPDX-License-Identifier: BSD-2-Clause */
/* Posted receives: the credits that they give the peer, and the packets that wait for one. */
#include "providers/swrc/swrc.h"

#include <errno.h>
#include <stdlib.h>

/* Marks the receive's MRs, and returns the limit that it allows: 0 if it would refuse a message. */
static uint32_t eager_limit_for(const struct swrc_qp *qp, const struct dapl_wr *wr)
{
	struct swrc_key *keys = swrc_device(qp->base.pd->device)->keys;

	if (!swrc_check(&qp->scope, swrc_wr_sg_list(wr, DAT_MEM_PRIV_LOCAL_WRITE_FLAG)))
		return 0;
	for (uint32_t i = 0; i < wr->segment_count; i++) {
		_Atomic uint32_t *access = &keys[wr->segments[i].lmr_context % SWRC_KEYS].access;

		if (wr->segments[i].segment_length && !(atomic_load(access) & SWRC_ACCESS_RECEIVE))
			atomic_fetch_or(access, SWRC_ACCESS_RECEIVE);
	}
	return wr->length + 1;
}

/*
 * The peer reads the limit after the credit, and this store comes before any that publishes the
 * credit. The limit rises only when no other receive is posted. Another thread may be clearing it.
 */
static NOINLINE void update_eager_limit(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	const uint32_t wanted = eager_limit_for(qp, wr);
	const bool alone = dapl_oldest_receive(&qp->base) == wr && qp->sq_state <= SWRC_SQ_READY;
	uint32_t limit = atomic_load(qp->eager_limit);

	while (limit != wanted && (wanted < limit || alone) &&
	       !atomic_compare_exchange_weak(qp->eager_limit, &limit, wanted))
		;
}

/* Whether the receive is as long as the limit says, and in an MR that is marked already. */
static ALWAYS_INLINE bool keeps_eager_limit(const struct swrc_qp *qp, const struct dapl_wr *wr)
{
	const uint32_t limit = atomic_load_explicit(qp->eager_limit, memory_order_relaxed);

	return likely(wr->length + 1 == limit ||
		      (wr->length >= limit && dapl_oldest_receive(&qp->base) != wr)) &&
	       likely(wr->segment_count == 1) &&
	       likely(swrc_lookup(&qp->scope, wr->segments, SWRC_ACCESS_RECEIVE));
}

NOINLINE void swrc_leave_rnr(struct swrc_qp *qp)
{
	list_remove(&qp->rnr_node);
	qp->rq_state = SWRC_RQ_READY;
	qp->carrier->resume(qp);
}

NOINLINE enum swrc_result swrc_enter_rnr(struct swrc_qp *qp)
{
	ASSERT(qp->rq_state == SWRC_RQ_READY);
	if (qp->srq)
		list_append(&qp->srq->rnr_qps, &qp->rnr_node);
	qp->rq_state = SWRC_RQ_RNR;
	return SWRC_BLOCKED;
}

int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr)
{
	struct swrc_qp *own = swrc_qp(qp);

	ASSERT(dapl_qp_is_locked(qp) && !own->srq);
	if (!keeps_eager_limit(own, wr))
		update_eager_limit(own, wr);
	if (unlikely(!own->receives_posted) && swrc_withhold_receive(own))
		return 0;
	own->receives_posted++;
	if (unlikely(own->rq_state == SWRC_RQ_RNR))
		swrc_leave_rnr(own);
	return 0;
}

/* An SRQ gives no credits, since any of its QPs may take a receive. */
int swrc_srq_post_recv(struct dapl_device_srq *base, struct dapl_wr *)
{
	struct swrc_srq *srq = container_of(base, struct swrc_srq, base);
	struct swrc_qp *qp = list_first(&srq->rnr_qps, struct swrc_qp, rnr_node);

	if (qp)
		swrc_leave_rnr(qp);
	return 0;
}

int swrc_srq_create(struct dapl_pd *, struct dapl_srq *srq, uint32_t, uint32_t,
		    struct dapl_device_srq **result)
{
	struct swrc_srq *created = malloc(sizeof(*created));

	if (!created)
		return ENOMEM;
	created->base.srq = srq;
	list_init(&created->rnr_qps);
	*result = &created->base;
	return 0;
}

void swrc_srq_destroy(struct dapl_device_srq *srq)
{
	free(container_of(srq, struct swrc_srq, base));
}
