/* SPDX-License-Identifier: BSD-2-Clause */
/* Drives the fabric: for a consumer that polls, or from its wait descriptor when none does. */
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Then the lock is let go, however busy the fabric is. */
#define POLLS_PER_SWEEP 64
#define FIRST_TICK DAPL_MILLISECOND
#define LONGEST_TICK (128 * DAPL_MILLISECOND)
#define TRIM_DELAY DAPL_SECOND
/* After this many in a row, it looks for a cause. */
#define IDLE_WAKEUPS_MAX 64

void ofi_device_lock(struct ofi_device *device)
{
	if (device->worker)
		dapl_worker_lock(device->worker);
}

static void trim_expired(struct dapl_timer *timer)
{
	struct ofi_device *device = container_of(timer, struct ofi_device, trim_timer);

	ofi_device_lock(device);
	device->trim_timer_running = false;
	ofi_buffers_trim(&device->fabric, OFI_SPARE_BUFFERS);
}

static NOINLINE bool poll_once(struct ofi_device *device)
{
	bool found;

	ofi_acks_flush(device, true);
	found = ofi_fabric_poll(&device->fabric);
	ofi_acks_flush(device, false);
	if (unlikely(device->fabric.spare_count > OFI_SPARE_BUFFERS) &&
	    !device->trim_timer_running) {
		device->trim_timer_running = true;
		dapl_timer_start(device->swrc.base.loop, &device->trim_timer, TRIM_DELAY);
	}
	return found;
}

void dapl_worker_poll(struct dapl_worker *worker)
{
	poll_once(ofi_device(worker->device));
}

static void tick_within(struct ofi_device *device, uint64_t interval)
{
	if (device->tick_interval && device->tick_interval <= interval)
		return;
	device->tick_interval = interval;
	dapl_timer_start(device->swrc.base.loop, &device->tick, interval);
}

/* No descriptor tells that a provider has room again, or that it is time for it to resend. */
static void keep_ticking(struct ofi_device *device, uint64_t interval)
{
	const struct ofi_fabric *fabric = &device->fabric;

	if (!device->watch.loop && fabric->connected_peers)
		tick_within(device, FIRST_TICK);
	else if (fabric->queued || !fabric->receive_count || device->out_of_descriptors)
		tick_within(device, interval);
}

/* If the fabric has been quiet all along, it is next polled within @interval. */
static bool sweep(struct ofi_device *device, uint64_t interval)
{
	bool found = false;

	for (int i = 0; i < POLLS_PER_SWEEP; i++) {
		if (poll_once(device)) {
			found = true;
		} else if (!device->armed) {
			return found;
		} else if (device->out_of_descriptors || ofi_fabric_may_sleep(&device->fabric)) {
			keep_ticking(device, found ? FIRST_TICK : interval);
			return found;
		}
	}
	tick_within(device, FIRST_TICK);
	return found;
}

NOINLINE bool ofi_sweep(struct ofi_device *device)
{
	return sweep(device, FIRST_TICK);
}

void ofi_sweep_if_armed(struct ofi_device *device)
{
	if (device->armed)
		ofi_sweep(device);
}

static void update_watch(const struct ofi_device *device)
{
	if (device->watch.loop)
		dapl_watch_modify(&device->watch,
				  device->armed && !device->out_of_descriptors ? EPOLLIN : 0);
}

/*
 * A provider that cannot accept a connection leaves its listening socket readable, and so its wait
 * descriptor too. Ticks take the descriptor's place for as long as that may be so.
 */
void ofi_check_descriptors(struct ofi_device *device)
{
	const int fd = eventfd(0, EFD_CLOEXEC);

	if (fd >= 0)
		close(fd);
	else if (!device->out_of_descriptors)
		log_topic(DAPL_LOG_WARNING,
			  "ofi: libfabric may be unable to accept a peer: %s; is `ulimit -n` too "
			  "low?",
			  strerror(errno));
	device->out_of_descriptors = fd < 0;
	update_watch(device);
}

static void tick_expired(struct dapl_timer *timer)
{
	struct ofi_device *device = container_of(timer, struct ofi_device, tick);
	uint64_t interval;

	ofi_device_lock(device);
	interval = MAX(MIN(2 * device->tick_interval, LONGEST_TICK), FIRST_TICK);
	device->tick_interval = 0;
	if (device->out_of_descriptors)
		ofi_check_descriptors(device);
	sweep(device, interval);
}

static void fabric_ready(struct dapl_watch *watch, uint32_t)
{
	struct ofi_device *device = container_of(watch, struct ofi_device, watch);

	ofi_device_lock(device);
	if (++device->idle_wakeups % IDLE_WAKEUPS_MAX == 0)
		ofi_check_descriptors(device);
	if (ofi_sweep(device))
		device->idle_wakeups = 0;
}

void ofi_worker_init(struct dapl_worker *worker)
{
	ASSERT(!ofi_device(worker->device)->worker);
	ofi_device(worker->device)->worker = worker;
}

/* A stub: there is only one. */
void ofi_worker_merge(struct dapl_worker *, struct dapl_worker *)
{
}

void ofi_worker_arm(struct dapl_worker *worker, bool armed)
{
	struct ofi_device *device = ofi_device(worker->device);

	device->armed = armed;
	update_watch(device);
}

bool ofi_worker_sweep(struct dapl_worker *worker)
{
	return ofi_sweep(ofi_device(worker->device));
}

/* Without a watch, for whatever reason, the ticks take its place. */
void ofi_progress_init(struct ofi_device *device)
{
	device->armed = true;
	device->watch.ready = fabric_ready;
	device->tick.expired = tick_expired;
	device->trim_timer.expired = trim_expired;
	if (device->fabric.wait_fd >= 0)
		dapl_watch_start(device->swrc.base.loop, &device->watch, DAPL_POLL_SET_DATA,
				 device->fabric.wait_fd, EPOLLIN);
}

void ofi_progress_destroy(struct ofi_device *device)
{
	device->worker = NULL;
	device->armed = false;
	dapl_watch_stop(&device->watch);
	dapl_timer_stop(device->swrc.base.loop, &device->tick);
	dapl_timer_stop(device->swrc.base.loop, &device->trim_timer);
}
