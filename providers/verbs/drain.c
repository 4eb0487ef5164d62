/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A graceful disconnect waits for the outstanding requests. The device completes or fails each in
 * bounded time, unless it needs a receive and the peer posts none: RNR retries go on for ever.
 * Verbs does not show an RNR wait, so a message counts as waiting once it has taken longer than its
 * bytes would on the slowest plausible link.
 */
#include "providers/verbs/verbs.h"

#define CHECK_INTERVAL DAPL_SECOND
#define SLOWEST_BYTES_PER_SECOND (UINT64_C(128) * 1024)

static bool needs_receive(enum dapl_op op)
{
	return op == DAPL_OP_SEND || op == DAPL_OP_SEND_INVALIDATE || op == DAPL_OP_WRITE_IMMEDIATE;
}

/* Suppressed requests give no completion, so they count together with the next signalled one. */
static uint64_t time_allowed(const struct dapl_wr *oldest)
{
	bool may_wait = false;
	uint64_t bytes = 0;

	for (const struct dapl_wr *wr = oldest; wr; wr = wr->next) {
		may_wait |= needs_receive(wr->op);
		bytes += wr->length;
		if (!(wr->flags & DAT_COMPLETION_SUPPRESS_FLAG))
			break;
	}
	return may_wait ? DAPL_DRAIN_RNR_TIMEOUT + bytes / SLOWEST_BYTES_PER_SECOND * DAPL_SECOND :
			  DAPL_NEVER;
}

/* Nothing is posted during a drain, so a WR's slot cannot be reused between two checks. */
static void check_progress(struct dapl_timer *timer)
{
	struct verbs_qp *qp = container_of(timer, struct verbs_qp, drain.timer);
	const struct dapl_wr *oldest;

	dapl_qp_lock(&qp->base);
	verbs_cq_empty(qp->request_cq);
	oldest = dapl_oldest_request(&qp->base);
	qp->drain.waited = oldest == qp->drain.oldest ? qp->drain.waited + CHECK_INTERVAL : 0;
	qp->drain.oldest = oldest;
	if (qp->drain.waited >= time_allowed(oldest))
		dapl_qp_ended(&qp->base, DAPL_END_DISCONNECTED);
	else
		dapl_timer_start(qp->device->base.loop, timer, CHECK_INTERVAL);
}

/* Requests that are all signalled, as datagrams always are, need no drain WR. */
void verbs_post_drain_wr(struct verbs_qp *qp)
{
	if (!qp->datagram && !qp->device->quirks.flush_hides_progress && !qp->requests_failed &&
	    !verbs_post_empty_write(qp, TAG_EXTRA, IBV_SEND_SIGNALED))
		qp->drain_wrs++;
}

void verbs_qp_drain(struct dapl_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	const struct dapl_wr *last = dapl_oldest_request(base);

	ASSERT(dapl_qp_is_locked(base) && !qp->drain.timer.expired);
	qp->drain = (struct verbs_drain){ .timer.expired = check_progress, .oldest = last };
	dapl_timer_start(qp->device->base.loop, &qp->drain.timer, CHECK_INTERVAL);
	while (last && last->next)
		last = last->next;
	if (last && last->flags & DAT_COMPLETION_SUPPRESS_FLAG && !qp->held)
		verbs_post_drain_wr(qp);
}
