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
#define WAITS_PER_VISIT 2
#define WAITS_UNTIL_STUCK 8

/* A visit may be this part of its interval late, so that many share one wake-up. */
#define SLACK 16

static uint64_t ack_time(const struct dapl_device *device)
{
	return ACK_TIME_UNIT << MAX(device->tuning.ack_timer, device->limits.local_ca_ack_delay);
}

static uint64_t visit_interval(const struct dapl_device *device)
{
	return MIN(device->soft_roce ? WAITS_PER_VISIT * ack_time(device) : DAPL_NEVER,
		   device->probes.idle_time);
}

static bool is_stuck(const struct dapl_channel *channel, uint64_t now)
{
	const struct dapl_device *device = channel->device;
	const uint64_t since = MAX(device->probes.doubted_at, channel->probe.sent_at);

	return channel->probe.doubted && now - since > WAITS_UNTIL_STUCK * ack_time(device);
}

static void send_probe(struct dapl_channel *channel, uint64_t now)
{
	channel->probe.sent_at = now;
	channel->probe.outstanding =
		!verbs_post_nothing(channel, verbs_probe_id(channel), IBV_SEND_SIGNALED);
}

static void clear_doubt(struct dapl_channel *channel)
{
	if (channel->device->port_attr.state == IBV_PORT_ACTIVE)
		channel->probe.doubted = false;
}

/* The consumer need not be polling, so this is also where the answer is looked for. */
static void visit(struct dapl_channel *channel, uint64_t now)
{
	const struct dapl_device *device = channel->device;

	if (channel->probe.outstanding)
		verbs_cq_empty(channel->request_cq);
	if (channel->probe.outstanding) {
		if (is_stuck(channel, now))
			dapl_channel_failed(channel->ep);
	} else if (now - channel->probe.sent_at >= device->probes.idle_time ||
		   (device->soft_roce && dapl_oldest_request(channel->ep))) {
		send_probe(channel, now);
	} else {
		clear_doubt(channel);
	}
}

static void enqueue(struct dapl_channel *channel, uint64_t now)
{
	channel->probe.visit_at = now + visit_interval(channel->device);
	list_append(&channel->device->probes.channels, &channel->probe.node);
}

static void visit_due(struct dapl_timer *timer)
{
	struct dapl_device *device = container_of(timer, struct dapl_device, probes.timer);
	const uint64_t now = dapl_now();
	struct dapl_channel *channel;

	while ((channel = list_first(&device->probes.channels, struct dapl_channel, probe.node))) {
		if (channel->probe.visit_at > now) {
			dapl_timer_start(
				device->adapter, timer,
				MAX(channel->probe.visit_at - now, visit_interval(device) / SLACK));
			return;
		}
		list_remove(&channel->probe.node);
		enqueue(channel, now);
		visit(channel, now);
	}
}

void verbs_probes_init(struct dapl_device *device)
{
	device->probes.timer.expired = visit_due;
	device->probes.idle_time = DAPL_NEVER;
	list_init(&device->probes.channels);
}

void verbs_probe_start(struct dapl_channel *channel)
{
	struct dapl_device *device = channel->device;
	const uint64_t interval = visit_interval(device);

	if (channel->datagram || interval == DAPL_NEVER)
		return;
	if (list_empty(&device->probes.channels))
		dapl_timer_start(device->adapter, &device->probes.timer, interval);
	channel->probe.sent_at = dapl_now();
	list_remove(&channel->probe.node);
	enqueue(channel, channel->probe.sent_at);
}

/* It settles no request: those behind it are flushed, and show how far the device got. */
void verbs_probe_ended(struct dapl_channel *channel, enum ibv_wc_status status)
{
	channel->probe.outstanding = false;
	if (status != IBV_WC_SUCCESS && !channel->closing)
		dapl_channel_failed(channel->ep);
	else if (channel->probe.sent_at > channel->device->probes.doubted_at)
		clear_doubt(channel);
}

void verbs_doubt_paths(struct dapl_device *device)
{
	if (!device->soft_roce)
		return;
	device->probes.doubted_at = dapl_now();
	list_for_each(&device->channels, struct dapl_channel, channel, node)
		channel->probe.doubted = true;
}
