/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides whether the consumer can be relied on to poll.
 *
 * One that polls now and then and spins on memory in between must not be: each message would wait
 * for the next check. It gives itself away by coming back as soon as the progress thread has placed
 * what was left waiting, and then has to poll for longer before it is believed again.
 */
#include "dapl/dto/poll_mode.h"

#include "dapl/adapter.h"

#define FIRST_INTERVAL DAPL_MILLISECOND
#define LONGEST_INTERVAL (4 * DAPL_MILLISECOND)

#define WAS_WAITING_WITHIN (100 * DAPL_MICROSECOND)
#define BACKOFF_MIN 4096U
#define BACKOFF_FACTOR 8U
#define BACKOFF_MAX (1U << 21)
#define PRODUCTIVE_POLLS_TO_RESET 256

void dapl_poll_mode_init(struct dapl_adapter *adapter)
{
	adapter->poll_mode.next_check = DAPL_NEVER;
}

static void set_backoff(struct dapl_poll_mode *poll_mode)
{
	if (dapl_now() - poll_mode->taken_over_at > WAS_WAITING_WITHIN)
		poll_mode->backoff = 0;
	else if (!poll_mode->backoff)
		poll_mode->backoff = BACKOFF_MIN;
	else
		poll_mode->backoff = MIN(poll_mode->backoff * BACKOFF_FACTOR, BACKOFF_MAX);
	poll_mode->backoff_left = poll_mode->backoff;
	poll_mode->taken_over_at = 0;
}

NOINLINE void dapl_poll_mode_claim(struct dapl_adapter *adapter)
{
	struct dapl_poll_mode *poll_mode = &adapter->poll_mode;

	if (poll_mode->notifiers)
		return;
	if (poll_mode->taken_over_at)
		set_backoff(poll_mode);
	if (poll_mode->backoff_left) {
		poll_mode->backoff_left--;
		return;
	}
	poll_mode->polling = true;
	poll_mode->productive = 0;
	dapl_data_ops.set_polling(adapter->device, true);
	if (!poll_mode->checking)
		dapl_thread_kick(adapter);
	poll_mode->checking = true;
}

static bool sweep(struct dapl_adapter *adapter)
{
	const bool found = dapl_data_ops.sweep(adapter->device);

	dapl_run_deferred(adapter);
	return found;
}

static void stop_polling(struct dapl_adapter *adapter)
{
	struct dapl_poll_mode *poll_mode = &adapter->poll_mode;

	poll_mode->polling = false;
	if (poll_mode->productive >= PRODUCTIVE_POLLS_TO_RESET)
		poll_mode->backoff = 0;
	poll_mode->backoff_left = poll_mode->backoff;
	/* Counts as activity, which keeps the checks going for the sweep that must follow. */
	dapl_poll_mode_add(&poll_mode->polls, 1);
	dapl_data_ops.set_polling(adapter->device, false);
}

void dapl_poll_mode_release(struct dapl_adapter *adapter)
{
	if (!adapter->poll_mode.polling)
		return;
	stop_polling(adapter);
	sweep(adapter);
}

void dapl_poll_mode_stalled(struct dapl_adapter *adapter)
{
	if (!adapter->poll_mode.polling)
		return;
	stop_polling(adapter);
	if (dapl_data_ops.sweep(adapter->device))
		adapter->poll_mode.taken_over_at = dapl_now();
}

void dapl_poll_mode_busy(struct dapl_adapter *adapter)
{
	struct dapl_poll_mode *poll_mode = &adapter->poll_mode;

	dapl_poll_mode_add(&poll_mode->polls,
			   (int)atomic_load_explicit(&poll_mode->qps, memory_order_relaxed) + 1);
}

static void schedule_check(struct dapl_poll_mode *poll_mode, unsigned int polls, uint64_t interval)
{
	poll_mode->polls_seen = polls;
	poll_mode->interval = MIN(interval, LONGEST_INTERVAL);
	poll_mode->next_check = dapl_now() + poll_mode->interval;
}

/* With a poll for each QP, even the quiet ones have had their turn. */
bool dapl_poll_mode_holds(struct dapl_adapter *adapter)
{
	struct dapl_poll_mode *poll_mode = &adapter->poll_mode;
	const unsigned int polls = atomic_load_explicit(&poll_mode->polls, memory_order_relaxed);
	const unsigned int qps = atomic_load_explicit(&poll_mode->qps, memory_order_relaxed);

	if (polls - poll_mode->polls_seen <= qps)
		return false;
	schedule_check(poll_mode, polls, 2 * poll_mode->interval);
	return true;
}

void dapl_poll_mode_check(struct dapl_adapter *adapter, uint64_t now)
{
	struct dapl_poll_mode *poll_mode = &adapter->poll_mode;
	const unsigned int polls = atomic_load_explicit(&poll_mode->polls, memory_order_relaxed);

	if (!poll_mode->checking)
		return;
	if (poll_mode->next_check != DAPL_NEVER) {
		if (now < poll_mode->next_check)
			return;
		if (polls != poll_mode->polls_seen) {
			sweep(adapter);
		} else if (poll_mode->polling) {
			dapl_poll_mode_stalled(adapter);
			dapl_run_deferred(adapter);
		} else {
			sweep(adapter);
			poll_mode->checking = false;
			poll_mode->next_check = DAPL_NEVER;
			return;
		}
	}
	schedule_check(poll_mode, polls, FIRST_INTERVAL);
}
