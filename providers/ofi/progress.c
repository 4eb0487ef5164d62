/* SPDX-License-Identifier: BSD-2-Clause */
/* Drives the fabric: for a consumer that polls, or from its wait descriptor when none does. */
#include "providers/ofi/ofi.h"

#include <sys/epoll.h>

/* Then the lock is let go, however busy the fabric is. */
#define POLLS_PER_SWEEP 64
#define FIRST_TICK DAPL_MILLISECOND
#define LONGEST_TICK (128 * DAPL_MILLISECOND)

/* A report waits for the next poll, since the consumer's reply may carry it for nothing. */
bool ofi_progress(struct dapl_device *device)
{
	struct dapl_qp *qp;
	bool found;

	list_for_each_safe(&device->owing, struct dapl_qp, debtor, owing_node)
		ofi_qp_send_report(debtor);
	found = ofi_fabric_poll(&device->fabric);
	while ((qp = list_first(&device->due, struct dapl_qp, due_node))) {
		ofi_qp_advance(qp);
		found = true;
	}
	return found;
}

static void tick_within(struct dapl_device *device, uint64_t interval)
{
	if (device->tick.deadline && device->tick_interval <= interval)
		return;
	device->tick_interval = interval;
	dapl_timer_start(device->adapter, &device->tick, interval);
}

/* No descriptor tells that a provider has room again, or that it is time for it to resend. */
static void keep_ticking(struct dapl_device *device, uint64_t interval)
{
	const struct ofi_fabric *fabric = &device->fabric;

	if (!device->watch.adapter && device->cm_id_count)
		tick_within(device, FIRST_TICK);
	else if (fabric->sending || !list_empty(&fabric->stalled) || !list_empty(&fabric->unposted))
		tick_within(device, interval);
}

/* Polls until the fabric is quiet. If it has been so all along, it is next due in @interval. */
static bool sweep(struct dapl_device *device, uint64_t interval)
{
	bool found = false;

	for (int i = 0; i < POLLS_PER_SWEEP; i++) {
		if (ofi_progress(device)) {
			found = true;
		} else if (device->polling) {
			return found;
		} else if (ofi_fabric_may_sleep(&device->fabric)) {
			keep_ticking(device, found ? FIRST_TICK : interval);
			return found;
		}
	}
	tick_within(device, FIRST_TICK);
	return found;
}

NOINLINE bool ofi_sweep(struct dapl_device *device)
{
	return sweep(device, FIRST_TICK);
}

void ofi_follow_up(struct dapl_device *device)
{
	if (!device->polling)
		ofi_sweep(device);
}

static void tick_expired(struct dapl_timer *timer)
{
	struct dapl_device *device = container_of(timer, struct dapl_device, tick);

	sweep(device, MIN(2 * device->tick_interval, LONGEST_TICK));
}

static void fabric_ready(struct dapl_watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	ofi_sweep(container_of(watch, struct dapl_device, watch));
}

/* Without a watch, for whatever reason, the ticks take its place. */
void ofi_set_poll_mode(struct dapl_device *device, bool polling)
{
	device->polling = polling;
	if (device->fabric.wait_fd >= 0)
		dapl_watch_start(device->adapter, &device->watch, DAPL_POLL_SET_DATA,
				 device->fabric.wait_fd, polling ? 0 : EPOLLIN);
}

void ofi_progress_init(struct dapl_device *device)
{
	list_init(&device->due);
	list_init(&device->owing);
	device->watch.ready = fabric_ready;
	device->tick.expired = tick_expired;
	ofi_set_poll_mode(device, false);
}
