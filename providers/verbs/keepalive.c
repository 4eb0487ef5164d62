/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keepalives are empty RDMA writes, which the peer's device acknowledges even if its process is
 * stopped or runs an old library. One that runs out of retries shows that an idle peer has gone.
 *
 * They also work round two quirks. With rnr_spends_ack_retries, one is put behind outstanding
 * requests. With stalls_without_route, one that is still outstanding long after the port has gone
 * down or changed its addresses breaks the connection.
 */
#include "providers/verbs/verbs.h"

/* A QP fails after seven or eight ack timeouts. These two count them. */
#define TIMEOUTS_PER_CHECK 2
#define TIMEOUTS_UNTIL_STALLED 8

/* A check may be late by this fraction of the interval, so that many share one wake-up. */
#define SLACK_DIVISOR 16

static uint64_t check_interval(const struct verbs_device *device)
{
	const bool for_quirks =
		device->quirks.rnr_spends_ack_retries || device->quirks.stalls_without_route;

	return MIN(for_quirks ? TIMEOUTS_PER_CHECK * verbs_ack_timeout(device) : DAPL_NEVER,
		   device->keepalives.idle_time);
}

static bool has_stalled(const struct verbs_qp *qp, uint64_t now)
{
	const struct verbs_device *device = qp->device;
	const uint64_t since = MAX(device->keepalives.path_changed_at, qp->keepalive.sent_at);

	return qp->keepalive.path_unverified &&
	       now - since > TIMEOUTS_UNTIL_STALLED * verbs_ack_timeout(device);
}

void verbs_keepalive_send(struct verbs_qp *qp)
{
	dapl_qp_lock(&qp->base);
	if (qp->keepalive.state == KEEPALIVE_POSTED)
		return;
	qp->keepalive.sent_at = dapl_now();
	qp->keepalive.state =
		verbs_post_empty_write(qp, verbs_keepalive_id(qp), IBV_SEND_SIGNALED) ?
			KEEPALIVE_NONE :
			KEEPALIVE_POSTED;
}

/* The consumer need not be polling, so the completion may still be in the CQ. */
enum verbs_keepalive_state verbs_keepalive_poll(struct verbs_qp *qp)
{
	dapl_qp_lock(&qp->base);
	if (qp->keepalive.state == KEEPALIVE_POSTED)
		verbs_cq_empty(qp->request_cq);
	return qp->keepalive.state;
}

static void keepalive_check(struct verbs_qp *qp, uint64_t now)
{
	const struct verbs_device *device = qp->device;
	bool busy;

	if (verbs_keepalive_poll(qp) == KEEPALIVE_POSTED) {
		if (has_stalled(qp, now))
			dapl_qp_failed(&qp->base);
		return;
	}
	busy = dapl_oldest_request(&qp->base) != NULL;
	if (device->port_attr.state == IBV_PORT_ACTIVE &&
	    (!busy || qp->keepalive.sent_at > device->keepalives.path_changed_at))
		qp->keepalive.path_unverified = false;
	if (now - qp->keepalive.sent_at >= device->keepalives.idle_time ||
	    (busy && (device->quirks.rnr_spends_ack_retries || qp->keepalive.path_unverified)))
		verbs_keepalive_send(qp);
}

static void schedule_check(struct verbs_qp *qp)
{
	qp->keepalive.check_at = dapl_now() + check_interval(qp->device);
	list_move(&qp->device->keepalives.qps, &qp->keepalive.node);
}

static void checks_due(struct dapl_timer *timer)
{
	struct verbs_device *device = container_of(timer, struct verbs_device, keepalives.timer);
	const uint64_t now = dapl_now();
	struct verbs_qp *qp;

	while ((qp = list_first(&device->keepalives.qps, struct verbs_qp, keepalive.node))) {
		if (qp->keepalive.check_at > now) {
			dapl_timer_start(device->base.loop, timer,
					 MAX(qp->keepalive.check_at - now,
					     check_interval(device) / SLACK_DIVISOR));
			return;
		}
		keepalive_check(qp, now);
		schedule_check(qp);
		dapl_groups_unlock(device->base.adapter);
	}
}

void verbs_keepalives_init(struct verbs_device *device, uint32_t idle_milliseconds)
{
	device->keepalives.timer.expired = checks_due;
	device->keepalives.idle_time = idle_milliseconds * DAPL_MILLISECOND ?: DAPL_NEVER;
	list_init(&device->keepalives.qps);
}

void verbs_keepalive_start(struct verbs_qp *qp)
{
	struct verbs_device *device = qp->device;
	const uint64_t interval = check_interval(device);

	if (qp->datagram || interval == DAPL_NEVER)
		return;
	if (list_empty(&device->keepalives.qps))
		dapl_timer_start(device->base.loop, &device->keepalives.timer, interval);
	qp->keepalive.sent_at = dapl_now();
	schedule_check(qp);
}

/* A failure reports no request: the flushes that follow it show how far the device got. */
void verbs_keepalive_completed(struct verbs_qp *qp, enum ibv_wc_status status)
{
	ASSERT(dapl_qp_is_locked(&qp->base) && qp->keepalive.state == KEEPALIVE_POSTED);
	qp->keepalive.state = status == IBV_WC_SUCCESS ? KEEPALIVE_ACKED : KEEPALIVE_NONE;
	if (status != IBV_WC_SUCCESS && !qp->closing)
		dapl_qp_failed(&qp->base);
}

void verbs_paths_changed(struct verbs_device *device)
{
	if (!device->quirks.stalls_without_route)
		return;
	device->keepalives.path_changed_at = dapl_now();
	list_for_each(&device->qps, struct verbs_qp, qp, node)
		qp->keepalive.path_unverified = true;
}
