/* SPDX-License-Identifier: BSD-2-Clause */
/* Hands a group over between a polling consumer and the progress thread. */
#include "dapl/dto/poll_mode.h"

#include "common/tunable.h"
#include "dapl/adapter.h"

#define FIRST_INTERVAL DAPL_MILLISECOND
#define LONGEST_INTERVAL (4 * DAPL_MILLISECOND)

/*
 * A consumer that polls now and then, and spins on memory in between, would leave each message
 * waiting for the next check. So once a message has been found waiting, the worker stays armed for
 * this many polls. They take a fraction of a millisecond, which is all that a rank loses when it
 * had only been preempted.
 */
#define HOLD_OFF_POLLS TUNABLE(POLL_HOLD_OFF, 16384U)

static void check_after(struct dapl_group *group, uint64_t interval)
{
	dapl_timer_start(&group->adapter->loop, &group->poll_mode.timer, interval);
}

static void start_checking(struct dapl_group *group)
{
	if (!group->poll_mode.checking)
		check_after(group, FIRST_INTERVAL);
	group->poll_mode.checking = true;
}

NOINLINE void dapl_poll_mode_enter(struct dapl_group *group)
{
	struct dapl_poll_mode *mode = &group->poll_mode;

	if (mode->notifiers || !atomic_load_explicit(&mode->qps, memory_order_relaxed))
		return;
	if (mode->hold_off) {
		mode->hold_off--;
		return;
	}
	mode->polling = true;
	dapl_data_ops.worker_arm(&group->worker, false);
	start_checking(group);
}

bool dapl_poll_mode_leave(struct dapl_group *group)
{
	ASSERT(dapl_lock_held(&group->lock));
	if (!group->poll_mode.polling)
		return false;
	group->poll_mode.polling = false;
	group->poll_mode.just_armed = true;
	dapl_data_ops.worker_arm(&group->worker, true);
	return dapl_data_ops.worker_sweep(&group->worker);
}

void dapl_worker_stalled(struct dapl_worker *worker)
{
	struct dapl_group *group = container_of(worker, struct dapl_group, worker);

	if (dapl_poll_mode_leave(group))
		group->poll_mode.hold_off = HOLD_OFF_POLLS;
}

void dapl_worker_busy(struct dapl_worker *worker)
{
	struct dapl_poll_mode *mode = &container_of(worker, struct dapl_group, worker)->poll_mode;

	dapl_poll_mode_add(&mode->polls,
			   (int)atomic_load_explicit(&mode->qps, memory_order_relaxed) + 1);
}

/* With a poll for each QP, even the idle ones have had their turn. */
static bool has_kept_polling(struct dapl_poll_mode *mode)
{
	const unsigned int polls = atomic_load_explicit(&mode->polls, memory_order_relaxed);
	const unsigned int since_last_check = polls - mode->polls_seen;

	mode->polls_seen = polls;
	return since_last_check > atomic_load_explicit(&mode->qps, memory_order_relaxed);
}

/* It leaves a busy consumer's lock alone. */
static void check(struct dapl_timer *timer)
{
	struct dapl_group *group = container_of(timer, struct dapl_group, poll_mode.timer);
	struct dapl_poll_mode *mode = &group->poll_mode;

	if (has_kept_polling(mode)) {
		mode->interval = MIN(2 * mode->interval, LONGEST_INTERVAL);
		check_after(group, mode->interval);
		return;
	}
	dapl_worker_lock(&group->worker);
	mode->interval = FIRST_INTERVAL;
	if (mode->polling)
		dapl_worker_stalled(&group->worker);
	else
		dapl_data_ops.worker_sweep(&group->worker);
	mode->checking = mode->just_armed;
	mode->just_armed = false;
	if (mode->checking)
		check_after(group, FIRST_INTERVAL);
}

void dapl_poll_mode_init(struct dapl_group *group)
{
	group->poll_mode =
		(struct dapl_poll_mode){ .interval = FIRST_INTERVAL, .timer.expired = check };
}

void dapl_poll_mode_reset(struct dapl_group *group)
{
	dapl_poll_mode_leave(group);
	dapl_timer_stop(&group->adapter->loop, &group->poll_mode.timer);
	dapl_poll_mode_init(group);
}

void dapl_poll_mode_merge(struct dapl_group *into, struct dapl_group *from)
{
	const unsigned int qps = atomic_load(&from->poll_mode.qps);

	into->poll_mode.notifiers += from->poll_mode.notifiers;
	if (!dapl_data_ops.worker_size || (!qps && !into->poll_mode.notifiers))
		return;
	dapl_poll_mode_leave(into);
	dapl_poll_mode_leave(from);
	dapl_data_ops.worker_merge(&into->worker, &from->worker);
	dapl_poll_mode_add(&into->poll_mode.qps, (int)qps);
	/* The last sweep of @from is now due here. */
	into->poll_mode.just_armed = true;
	start_checking(into);
}
