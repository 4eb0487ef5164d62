/* SPDX-License-Identifier: BSD-2-Clause */
/* A QP's life: how it is connected, and each way in which that ends. */
#include "common/names.h"
#include "providers/swrc/swrc.h"

#include <errno.h>
#include <stdlib.h>

static const _Atomic uint32_t no_eager_sends;

static struct swrc_device *device_of(const struct swrc_qp *qp)
{
	return swrc_device(qp->base.pd->device);
}

/*
 * The responder times a drain that waits for a receive, because only it can tell that from a stop.
 * It counts ticks and not time, so that a stop of any length is one second.
 */
static void drain_tick(struct dapl_timer *timer)
{
	struct swrc_qp *qp = container_of(timer, struct swrc_qp, drain_timer);

	dapl_qp_lock(&qp->base);
	if (qp->rq_state == SWRC_RQ_RNR && qp->rx_psn[SWRC_REQUESTS] == qp->drain_psn)
		qp->drain_seconds++;
	else
		qp->drain_seconds = 0;
	if (qp->drain_seconds * DAPL_SECOND >= DAPL_DRAIN_RNR_TIMEOUT)
		dapl_qp_ended(&qp->base, DAPL_END_DISCONNECTED);
	else
		swrc_peer_draining(qp);
}

void swrc_peer_draining(struct swrc_qp *qp)
{
	qp->drain_psn = qp->rx_psn[SWRC_REQUESTS];
	dapl_timer_start(device_of(qp)->base.loop, &qp->drain_timer, DAPL_SECOND);
}

void swrc_qp_drain(struct dapl_qp *base)
{
	struct swrc_qp *qp = swrc_qp(base);

	qp->carrier->announce_drain(qp);
}

int swrc_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **result)
{
	struct swrc_device *device = swrc_device(spec->pd->device);
	struct swrc_pd *pd = container_of(spec->pd, struct swrc_pd, base);
	struct swrc_qp *qp = calloc(1, device->qp_size);

	if (!qp)
		return ENOMEM;
	qp->base = (struct dapl_qp){ spec->ep, spec->pd };
	qp->scope = (struct swrc_scope){ device->keys, pd->number, swrc_next_number(device) };
	qp->peer_eager_limit = &no_eager_sends;
	qp->eager_limit = &qp->unshared_eager_limit;
	if (spec->device_srq)
		qp->srq = container_of(spec->device_srq, struct swrc_srq, base);
	list_init(&qp->rnr_node);
	list_init(&qp->pd_node);
	qp->drain_timer.expired = drain_tick;
	pthread_mutex_lock(&device->mutex);
	list_append(&pd->qps, &qp->pd_node);
	pthread_mutex_unlock(&device->mutex);
	*result = &qp->base;
	return 0;
}

/* Closing its cm_id has done the rest. */
void swrc_qp_destroy(struct dapl_qp *base)
{
	struct swrc_qp *qp = swrc_qp(base);

	ASSERT(!qp->carrier);
	pthread_mutex_lock(&device_of(qp)->mutex);
	list_remove(&qp->pd_node);
	pthread_mutex_unlock(&device_of(qp)->mutex);
	free(qp);
}

static void move_eager_limit(struct swrc_qp *qp, _Atomic uint32_t *to)
{
	pthread_mutex_lock(&device_of(qp)->mutex);
	atomic_store(to, atomic_load(qp->eager_limit));
	qp->eager_limit = to;
	pthread_mutex_unlock(&device_of(qp)->mutex);
}

void swrc_qp_attach(struct swrc_qp *qp, const struct swrc_carrier *carrier,
		    _Atomic uint32_t *eager_limit, const _Atomic uint32_t *peer_eager_limit)
{
	ASSERT(dapl_qp_is_locked(&qp->base) && qp->sq_state == SWRC_SQ_INIT);
	qp->carrier = carrier;
	qp->sq_state = SWRC_SQ_READY;
	qp->rq_state = SWRC_RQ_READY;
	if (!eager_limit)
		return;
	move_eager_limit(qp, eager_limit);
	qp->peer_eager_limit = peer_eager_limit;
}

void swrc_qp_close(struct swrc_qp *qp)
{
	ASSERT(dapl_qp_is_locked(&qp->base));
	atomic_store(qp->eager_limit, 0);
	if (qp->sq_state == SWRC_SQ_READY)
		qp->sq_state = SWRC_SQ_CLOSING;
}

void swrc_qp_detach(struct swrc_qp *qp)
{
	ASSERT(dapl_qp_is_locked(&qp->base));
	dapl_timer_stop(device_of(qp)->base.loop, &qp->drain_timer);
	dapl_timer_stop(device_of(qp)->base.loop, &qp->first_receives.timer);
	move_eager_limit(qp, &qp->unshared_eager_limit);
	list_remove(&qp->rnr_node);
	qp->peer_eager_limit = &no_eager_sends;
	qp->sq_state = SWRC_SQ_ERROR;
	qp->rq_state = SWRC_RQ_ERROR;
	qp->carrier = NULL;
}

COLD void swrc_qp_break(struct swrc_qp *qp)
{
	swrc_qp_close(qp);
	list_remove(&qp->rnr_node);
	qp->rq_state = SWRC_RQ_ERROR;
	dapl_qp_ended(&qp->base, DAPL_END_BROKEN);
}

/* The responder goes on until the QP closes, since the peer may count its sends as delivered. */
COLD void swrc_fail_request(struct swrc_qp *qp, DAT_DTO_COMPLETION_STATUS status)
{
	swrc_qp_close(qp);
	qp->sq_state = SWRC_SQ_ERROR;
	dapl_request_done(dapl_oldest_request(&qp->base), status);
}

/* The NAK reaches the peer when the connection closes. */
COLD void swrc_refuse(struct swrc_qp *qp, enum swrc_op op, enum swrc_result result)
{
	if (result == SWRC_BAD_REMOTE_MEMORY)
		qp->nak = DAT_DTO_ERR_LOCAL_PROTECTION;
	else if (result == SWRC_BAD_LOCAL_MEMORY && op != SWRC_SEND && op != SWRC_SEND_INVALIDATE)
		qp->nak = DAT_DTO_ERR_REMOTE_ACCESS;
	else
		qp->nak = DAT_DTO_ERR_REMOTE_RESPONDER;
	log_topic(DAPL_LOG_DTO, "EP %p: refused the peer's request with %s", (void *)qp->base.ep,
		  status_words(qp->nak));
	swrc_qp_break(qp);
}

/* The refused packet is the first that is not acked. It belongs to the oldest request left. */
static bool nak_applies(const struct swrc_qp *qp, uint32_t nak)
{
	return (nak == DAT_DTO_ERR_REMOTE_ACCESS || nak == DAT_DTO_ERR_REMOTE_RESPONDER ||
		nak == DAT_DTO_ERR_LOCAL_PROTECTION) &&
	       qp->sq_state != SWRC_SQ_ERROR && dapl_oldest_request(&qp->base) &&
	       swrc_unacked(qp, SWRC_REQUESTS) &&
	       swrc_reached(qp->tx[SWRC_REQUESTS].acked, qp->retired_psn);
}

void swrc_peer_closed(struct swrc_qp *qp, bool broken, uint32_t nak)
{
	ASSERT(dapl_qp_is_locked(&qp->base));
	if (broken && nak_applies(qp, nak))
		swrc_fail_request(qp, nak);
	dapl_qp_ended(&qp->base, broken ? DAPL_END_PEER_BROKEN : DAPL_END_DISCONNECTED);
}
