/* SPDX-License-Identifier: BSD-2-Clause */
/* The one wait loop behind dat_evd_wait() and dat_cno_wait(). */
#include "dapl/dto/wait.h"

#include "common/tunable.h"
#include "dapl/adapter.h"

/* Long enough for a peer that was asleep to answer, so that both get back to spinning. */
#define SPIN_TIME TUNABLE(WAIT_SPIN, 100 * DAPL_MICROSECOND)
#define POLLS_PER_CLOCK_READING 32
/* Where the peer needs this very CPU, spinning only delays it: then one wait in 2^8 tries it. */
#define FAILED_SPINS_MAX TUNABLE(WAIT_SPIN_BACK_OFF, 8U)

static struct dapl_group *group_of(const struct dapl_waiter *waiter)
{
	return dapl_group_of(&waiter->member);
}

void dapl_waiters_wake(struct list *waiters)
{
	list_for_each(waiters, struct dapl_waiter, waiter, node) {
		if (waiter->asleep)
			dapl_sleeper_wake(&waiter->sleeper);
		waiter->asleep = false;
	}
}

void dapl_waiters_abort(struct list *waiters, DAT_RETURN status)
{
	dapl_waiters_wake(waiters);
	list_for_each_safe(waiters, struct dapl_waiter, waiter, node) {
		ASSERT(group_of(waiter)->entered);
		group_of(waiter)->adapter->aborted_waiters++;
		waiter->abort_status = status;
		list_remove(&waiter->node);
	}
}

static bool is_over(struct dapl_waiter *waiter)
{
	return waiter->abort_status || waiter->ops->satisfied(waiter);
}

/* It may be the last member of its group, and the adapter may be waiting to close. */
static COLD void finish_aborted(struct dapl_waiter *waiter)
{
	struct dapl_adapter *adapter = group_of(waiter)->adapter;

	dapl_group_unlock(group_of(waiter));

	DAPL_ADAPTER_GUARD(adapter);
	dapl_group_leave(&waiter->member);
	adapter->aborted_waiters--;
}

static void finish(struct dapl_waiter *waiter)
{
	dapl_sleeper_finish(&waiter->sleeper);
	if (waiter->abort_status) {
		finish_aborted(waiter);
	} else {
		list_remove(&waiter->node);
		dapl_group_remove(&waiter->member);
	}
	dapl_self->depth--;
}

static void cancelled(void *argument)
{
	struct dapl_waiter *waiter = argument;
	struct dapl_group *group = dapl_group_lock(&waiter->member);

	finish(waiter);
	if (!waiter->abort_status)
		dapl_group_unlock(group);
}

/* The only place where a thread can be cancelled inside the library. It holds no lock then. */
static NOINLINE void sleep_unlocked(struct dapl_waiter *waiter, uint64_t duration, int cancel_state)
{
	dapl_unlock_for_sleep(&group_of(waiter)->lock);
	pthread_cleanup_push(cancelled, waiter);
	dapl_sleeper_sleep(&waiter->sleeper, duration, cancel_state);
	pthread_cleanup_pop(0);
	dapl_group_lock(&waiter->member);
}

/* Lets other threads in, and runs what the last poll has deferred. */
static void relock(struct dapl_waiter *waiter)
{
	dapl_lock_idle(&group_of(waiter)->lock);
	dapl_group_unlock(group_of(waiter));
	dapl_group_lock(&waiter->member);
}

static DAT_RETURN sleep_until(struct dapl_waiter *waiter, uint64_t deadline, int cancel_state)
{
	while (!waiter->abort_status) {
		uint64_t now;

		waiter->ops->arm(waiter);
		if (is_over(waiter))
			break;
		now = dapl_now();
		if (now >= deadline)
			return DAT_TIMEOUT_EXPIRED;
		dapl_sleeper_prepare(&waiter->sleeper, waiter->for_data);
		/* Any event from here on clears this flag, also one that the last sweep brings. */
		waiter->asleep = true;
		dapl_poll_mode_leave(group_of(waiter));
		if (waiter->asleep && !group_of(waiter)->deferred)
			sleep_unlocked(waiter, deadline == DAPL_NEVER ? DAPL_NEVER : deadline - now,
				       cancel_state);
		else
			relock(waiter);
		waiter->asleep = false;
		if (is_over(waiter))
			break;
	}
	return DAT_SUCCESS;
}

static bool poll_briefly(struct dapl_waiter *waiter)
{
	for (int i = 0; i < POLLS_PER_CLOCK_READING; i++) {
		relock(waiter);
		if (is_over(waiter))
			return true;
	}
	return false;
}

static DAT_RETURN spin_then_sleep(struct dapl_waiter *waiter, DAT_TIMEOUT timeout, int cancel_state)
{
	const bool spin = waiter->for_data && !group_of(waiter)->spins_to_skip && SPIN_TIME != 0;
	struct dapl_group *group;
	uint64_t start, deadline;

	if (spin && poll_briefly(waiter))
		return DAT_SUCCESS;
	dapl_self->waits++;
	start = dapl_now();
	deadline =
		timeout == DAT_TIMEOUT_INFINITE ? DAPL_NEVER : start + timeout * DAPL_MICROSECOND;

	for (uint64_t now = start; spin && now < start + SPIN_TIME; now = dapl_now()) {
		if (now >= deadline)
			return DAT_TIMEOUT_EXPIRED;
		if (poll_briefly(waiter)) {
			group = group_of(waiter);
			group->spins_failed -= group->spins_failed > 0;
			return DAT_SUCCESS;
		}
	}
	group = group_of(waiter);
	if (spin) {
		group->spins_to_skip = (1U << group->spins_failed) - 1;
		group->spins_failed = MIN(group->spins_failed + 1, FAILED_SPINS_MAX);
	} else if (waiter->for_data) {
		group->spins_to_skip -= group->spins_to_skip > 0;
	}
	return sleep_until(waiter, deadline, cancel_state);
}

DAT_RETURN dapl_wait(struct dapl_waiter *waiter, struct dapl_group *group, struct list *waiters,
		     DAT_TIMEOUT timeout, int cancel_state)
{
	DAT_RETURN status;

	if (!timeout) {
		dapl_lock_idle(&group->lock);
		return DAT_TIMEOUT_EXPIRED;
	}
	dapl_self->depth++;
	waiter->sleeper.loop = &group->adapter->loop;
	dapl_group_add(group, &waiter->member);
	list_append(waiters, &waiter->node);
	status = spin_then_sleep(waiter, timeout, cancel_state);
	finish(waiter);
	return waiter->abort_status ?: status;
}
