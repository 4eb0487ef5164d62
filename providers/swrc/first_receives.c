/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The first receives of a connection, when one thread posts them while another polls.
 *
 * MVAPICH2's connection thread posts them, and only then initialises the state that its polling
 * thread uses for a message. On an adapter it wins that race, because a message that found no
 * receive is retried only after the RNR timer. Here the message would be placed by the first post.
 * So the QP stays in RNR, and gives no credit, until the posting thread has gone on to wait, or the
 * consumer sends on the QP.
 */
#include "providers/swrc/swrc.h"

/* Ticks of a millisecond. This bounds the delay for a consumer that does neither. */
#define TICKS_MAX 100

static void start_tick(struct swrc_qp *qp)
{
	dapl_timer_start(swrc_device(qp->base.pd->device)->base.loop, &qp->first_receives.timer,
			 DAPL_MILLISECOND);
}

static bool has_sent(const struct swrc_qp *qp)
{
	return qp->tx[SWRC_REQUESTS].psn || dapl_oldest_request(&qp->base);
}

static void tick(struct dapl_timer *timer)
{
	struct swrc_qp *qp = container_of(timer, struct swrc_qp, first_receives.timer);
	struct swrc_first_receives *first = &qp->first_receives;

	dapl_qp_lock(&qp->base);
	if (atomic_load(&first->poster->waits) == first->poster_waits && !has_sent(qp) &&
	    ++first->ticks < TICKS_MAX) {
		start_tick(qp);
		return;
	}
	qp->receives_posted = first->withheld;
	first->withheld = 0;
	if (qp->rq_state == SWRC_RQ_RNR)
		swrc_leave_rnr(qp);
}

NOINLINE bool swrc_withhold_receive(struct swrc_qp *qp)
{
	struct swrc_first_receives *first = &qp->first_receives;

	if (!first->withheld) {
		/* The count of receives also wraps to 0, while earlier ones have credits out. */
		if (qp->sq_state != SWRC_SQ_READY || dapl_oldest_receive(&qp->base)->next ||
		    has_sent(qp) || dapl_qp_polled_here(&qp->base))
			return false;
		qp->rq_state = SWRC_RQ_RNR;
		first->poster = dapl_self;
		first->poster_waits = atomic_load(&dapl_self->waits);
		first->timer.expired = tick;
		start_tick(qp);
	}
	first->withheld++;
	return true;
}
