/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Probes: empty RDMA writes, which the peer's device answers even if its process is stopped or runs
 * an old library. One that runs out of retries shows that an idle peer has died.
 *
 * Soft-RoCE needs them for more. It spends its retries on a send that only waits for a receive,
 * unless the peer also has a later packet to complain of. And if it cannot build a packet while an
 * earlier one is unanswered, as when the link goes down, it completes neither.
 */
#include "providers/verbs/verbs.h"

#define ACK_TIME_UNIT UINT64_C(4096)

/* Both are in waits for an acknowledgement, of which the device's retries last for seven. */
#define WAITS_PER_CHECK 2
#define WAITS_UNTIL_STUCK 8

/* A visit may be this part of its interval late, so that many share one wake-up. */
#define SLACK 16

static uint64_t ack_time(const struct dapl_device *device)
{
	return ACK_TIME_UNIT << MAX(device->tuning.ack_timer, device->limits.local_ca_ack_delay);
}

static uint64_t check_interval(const struct dapl_device *device)
{
	return MIN(device->soft_roce ? WAITS_PER_CHECK * ack_time(device) : DAPL_NEVER,
		   device->keepalives.idle_time);
}

static bool is_stuck(const struct dapl_qp *qp, uint64_t now)
{
	const struct dapl_device *device = qp->device;
	const uint64_t since = MAX(device->keepalives.path_changed_at, qp->keepalive.sent_at);

	return qp->keepalive.path_unverified && now - since > WAITS_UNTIL_STUCK * ack_time(device);
}

static void send_keepalive(struct dapl_qp *qp, uint64_t now)
{
	qp->keepalive.sent_at = now;
	qp->keepalive.outstanding =
		!verbs_post_empty_write(qp, verbs_keepalive_id(qp), IBV_SEND_SIGNALED);
}

static void path_verified(struct dapl_qp *qp)
{
	if (qp->device->port_attr.state == IBV_PORT_ACTIVE)
		qp->keepalive.path_unverified = false;
}

/* The consumer need not be polling, so this is also where the answer is looked for. */
static void keepalive_check(struct dapl_qp *qp, uint64_t now)
{
	const struct dapl_device *device = qp->device;

	if (qp->keepalive.outstanding)
		verbs_cq_empty(qp->request_cq);
	if (qp->keepalive.outstanding) {
		if (is_stuck(qp, now))
			dapl_qp_failed(qp->ep);
	} else if (now - qp->keepalive.sent_at >= device->keepalives.idle_time ||
		   (device->soft_roce && dapl_oldest_request(qp->ep))) {
		send_keepalive(qp, now);
	} else {
		path_verified(qp);
	}
}

static void enqueue(struct dapl_qp *qp, uint64_t now)
{
	qp->keepalive.check_at = now + check_interval(qp->device);
	list_append(&qp->device->keepalives.qps, &qp->keepalive.node);
}

static void keepalive_expired(struct dapl_timer *timer)
{
	struct dapl_device *device = container_of(timer, struct dapl_device, keepalives.timer);
	const uint64_t now = dapl_now();
	struct dapl_qp *qp;

	while ((qp = list_first(&device->keepalives.qps, struct dapl_qp, keepalive.node))) {
		if (qp->keepalive.check_at > now) {
			dapl_timer_start(
				device->adapter, timer,
				MAX(qp->keepalive.check_at - now, check_interval(device) / SLACK));
			return;
		}
		list_remove(&qp->keepalive.node);
		enqueue(qp, now);
		keepalive_check(qp, now);
	}
}

void verbs_keepalives_init(struct dapl_device *device)
{
	device->keepalives.timer.expired = keepalive_expired;
	device->keepalives.idle_time = DAPL_NEVER;
	list_init(&device->keepalives.qps);
}

void verbs_keepalive_start(struct dapl_qp *qp)
{
	struct dapl_device *device = qp->device;
	const uint64_t interval = check_interval(device);

	if (qp->datagram || interval == DAPL_NEVER)
		return;
	if (list_empty(&device->keepalives.qps))
		dapl_timer_start(device->adapter, &device->keepalives.timer, interval);
	qp->keepalive.sent_at = dapl_now();
	list_remove(&qp->keepalive.node);
	enqueue(qp, qp->keepalive.sent_at);
}

/* It settles no request: those behind it are flushed, and show how far the device got. */
void verbs_keepalive_ended(struct dapl_qp *qp, enum ibv_wc_status status)
{
	qp->keepalive.outstanding = false;
	if (status != IBV_WC_SUCCESS && !qp->closing)
		dapl_qp_failed(qp->ep);
	else if (qp->keepalive.sent_at > qp->device->keepalives.path_changed_at)
		path_verified(qp);
}

void verbs_paths_changed(struct dapl_device *device)
{
	if (!device->soft_roce)
		return;
	device->keepalives.path_changed_at = dapl_now();
	list_for_each(&device->qps, struct dapl_qp, qp, node)
		qp->keepalive.path_unverified = true;
}
