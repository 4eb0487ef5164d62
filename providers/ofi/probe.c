/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds lost packets. A provider may lose them without a word when its own connection is reset or
 * cut off, so a QP whose acks have stopped asks on the socket what has arrived. A stopped peer does
 * not reply, and is left alone. Replies are counted, not time, since this process may be stopped.
 */
#include "providers/ofi/ofi.h"

#define PROBES_PER_SECOND 2U
/* A provider's connection outlives an outage, and may wait as long again before it resends. */
#define TIMEOUTS_AFTER_OUTAGE 3U
/* For a peer that has no descriptor to accept the provider's first connection. */
#define ACCEPT_TIMEOUT_SECONDS 5U

static void start_timer(struct ofi_device *device)
{
	device->probe_timer_running = true;
	dapl_timer_start(device->swrc.base.loop, &device->probe_timer,
			 DAPL_SECOND / PROBES_PER_SECOND);
}

void ofi_probe_watch(struct ofi_qp *qp)
{
	if (likely(!list_empty(&qp->probe.node)) || qp->probe.outstanding)
		return;
	list_append(&qp->device->unacked_qps, &qp->probe.node);
	if (!qp->device->probe_timer_running)
		start_timer(qp->device);
}

static void check_qp(struct ofi_qp *qp)
{
	const struct swrc_qp *swrc = &qp->swrc;
	const uint32_t acked = swrc->tx[SWRC_REQUESTS].acked + swrc->tx[SWRC_RESPONSES].acked;
	struct ofi_probe *probe = &qp->probe;

	if (acked != probe->acked) {
		probe->acked = acked;
		probe->stalled = false;
		qp->peer->was_unreachable = false;
		return;
	}
	list_remove(&probe->node);
	probe->outstanding = !qp->peer_closed && (swrc_unacked(swrc, SWRC_REQUESTS) ||
						  swrc_unacked(swrc, SWRC_RESPONSES));
	if (probe->outstanding)
		ofi_cm_send(qp, OFI_PROBE);
}

static void timer_expired(struct dapl_timer *timer)
{
	struct ofi_device *device = container_of(timer, struct ofi_device, probe_timer);

	ofi_device_lock(device);
	list_for_each_safe(&device->unacked_qps, struct ofi_qp, qp, probe.node)
		check_qp(qp);
	device->probe_timer_running = false;
	if (!list_empty(&device->unacked_qps))
		start_timer(device);
}

void ofi_probes_init(struct ofi_device *device)
{
	list_init(&device->unacked_qps);
	device->probe_timer.expired = timer_expired;
}

/* The ack for a held packet may come after any time, so it takes the socket as well. */
void ofi_probe_received(struct ofi_qp *qp)
{
	if (!qp->peer->rx_serial)
		ofi_check_descriptors(qp->device);
	ofi_sweep(qp->device);
	qp->probe.owes_socket_ack = !list_empty(&qp->rx[SWRC_REQUESTS].packets);
	ofi_cm_send(qp, OFI_PROBE_REPLY);
}

static uint32_t stalled_count_max(const struct ofi_qp *qp, const struct ofi_cm_message *reply)
{
	uint32_t seconds = qp->device->cm.timeout;

	if (reply->out_of_descriptors && !reply->serial)
		seconds = MIN(seconds, ACCEPT_TIMEOUT_SECONDS);
	else if (qp->peer->was_unreachable)
		seconds *= TIMEOUTS_AFTER_OUTAGE;
	return seconds * PROBES_PER_SECOND;
}

static COLD void fail(struct ofi_qp *qp)
{
	log_topic(DAPL_LOG_ERROR, "ofi: a peer answers on its qualifier's port, but packets do not "
				  "reach it on the fabric; is a firewall in the way, or is "
				  "`ulimit -n` too low?");
	swrc_qp_break(&qp->swrc);
}

void ofi_probe_reply_received(struct ofi_qp *qp, const struct ofi_cm_message *reply)
{
	const uint32_t arrived = reply->psns[SWRC_REQUESTS] + reply->psns[SWRC_RESPONSES];
	const bool missing = reply->psns[SWRC_REQUESTS] != qp->swrc.tx[SWRC_REQUESTS].psn ||
			     reply->psns[SWRC_RESPONSES] != qp->swrc.tx[SWRC_RESPONSES].psn;
	struct ofi_probe *probe = &qp->probe;

	probe->outstanding = false;
	if (!missing || !probe->stalled || arrived != probe->arrived) {
		probe->stalled = missing;
		probe->stalled_count = 0;
		probe->stall_serial = qp->peer->tx_serial;
		probe->send_failed &= missing;
	} else if (reply->serial != probe->serial &&
		   !swrc_reached(reply->serial, probe->stall_serial)) {
		/* Packets of other QPs are arriving, which may have been queued before ours. */
		probe->stalled_count = 0;
	} else if (++probe->stalled_count >= stalled_count_max(qp, reply) || probe->send_failed) {
		fail(qp);
	}
	probe->arrived = arrived;
	probe->serial = reply->serial;
	if (missing)
		ofi_probe_watch(qp);
}
