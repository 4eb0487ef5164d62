/* SPDX-License-Identifier: BSD-2-Clause */
/* The one wait loop behind dat_evd_wait() and dat_cno_wait(). */
#include "dapl/wait.h"

#include "dapl/adapter.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Long enough for a peer that was asleep to answer, so that both get back to spinning. */
#define SPIN_TIME (100 * DAPL_MICROSECOND)
#define POLLS_PER_CLOCK_READING 32
/* Where the peer needs this very CPU, spinning only delays it: then one wait in 2^8 tries it. */
#define FAILED_SPINS_MAX 8

struct dapl_bell {
	struct dapl_bell *next;
	int fd;
};

static struct dapl_bell *bell_take(struct dapl_waiting *waiting)
{
	struct dapl_bell *bell = waiting->spare_bells;

	if (bell) {
		waiting->spare_bells = bell->next;
		return bell;
	}
	bell = malloc(sizeof(*bell));
	if (!bell)
		return NULL;
	bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (bell->fd < 0) {
		free(bell);
		return NULL;
	}
	return bell;
}

static void ring(const struct dapl_waiter *waiter)
{
	struct dapl_wake_ups *deferred = waiter->adapter->waiting.deferred;

	if (deferred && deferred->count < ARRAY_SIZE(deferred->bells))
		deferred->bells[deferred->count++] = waiter->bell->fd;
	else
		dapl_eventfd_raise(waiter->bell->fd);
}

/* A bell outlives the progress thread, and one that rings late wakes its next user harmlessly. */
void dapl_wake_ups_deliver(struct dapl_wake_ups *wake_ups)
{
	while (wake_ups->count)
		dapl_eventfd_raise(wake_ups->bells[--wake_ups->count]);
}

void dapl_waiters_wake(struct list *waiters)
{
	list_for_each(waiters, struct dapl_waiter, waiter, node) {
		if (waiter->asleep)
			ring(waiter);
		waiter->asleep = false;
	}
}

void dapl_waiters_dismiss(struct list *waiters, DAT_RETURN verdict)
{
	dapl_waiters_wake(waiters);
	list_for_each_safe(waiters, struct dapl_waiter, waiter, node) {
		waiter->verdict = verdict;
		list_remove(&waiter->node);
	}
}

static bool is_over(struct dapl_waiter *waiter)
{
	return waiter->verdict || waiter->ops->satisfied(waiter);
}

static void leave(struct dapl_waiter *waiter)
{
	struct dapl_waiting *waiting = &waiter->adapter->waiting;

	if (waiter->has_data_lane) {
		dapl_data_lane_return(waiter->adapter);
		waiting->data_lane_borrowed = false;
	}
	if (waiter->bell) {
		waiter->bell->next = waiting->spare_bells;
		waiting->spare_bells = waiter->bell;
	}
	list_remove(&waiter->node);
	waiting->count--;
}

static void cancelled(void *argument)
{
	struct dapl_waiter *waiter = argument;
	struct dapl_lock *lock = &waiter->adapter->lock;

	dapl_lock(lock);
	leave(waiter);
#ifndef __EXCEPTIONS
	/* With -fexceptions, unwinding goes on to run the caller's guard, which does this. */
	dapl_unlock(lock);
#endif
}

/* The only place where a thread can be cancelled inside the library. */
static NOINLINE void poll_cancellably(struct dapl_waiter *waiter, struct pollfd fds[2],
				      const struct timespec *timeout, int cancel_state)
{
	pthread_cleanup_push(cancelled, waiter);
	pthread_setcancelstate(cancel_state, NULL);
	ppoll(fds, 2, timeout, NULL);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	pthread_cleanup_pop(0);
}

static void sleep_once(struct dapl_waiter *waiter, uint64_t duration, int cancel_state)
{
	struct dapl_adapter *adapter = waiter->adapter;
	const int lane_fd = adapter->loop.lanes[DAPL_LANE_DATA].epoll_fd;
	const struct timespec timeout = { .tv_sec = (time_t)(duration / DAPL_SECOND),
					  .tv_nsec = (long)(duration % DAPL_SECOND) };
	struct pollfd fds[2] = {
		{ .fd = waiter->bell->fd, .events = POLLIN },
		{ .fd = waiter->has_data_lane ? lane_fd : -1, .events = POLLIN },
	};

	dapl_unlock(&adapter->lock);
	poll_cancellably(waiter, fds, duration == DAPL_NEVER ? NULL : &timeout, cancel_state);
	dapl_lock(&adapter->lock);

	waiter->asleep = false;
	if (fds[0].revents)
		dapl_eventfd_clear(waiter->bell->fd);
	if (fds[1].revents)
		dapl_data_lane_serve(adapter);
}

static DAT_RETURN sleep_until(struct dapl_waiter *waiter, uint64_t deadline, int cancel_state)
{
	struct dapl_adapter *adapter = waiter->adapter;

	waiter->bell = bell_take(&adapter->waiting);
	if (!waiter->bell)
		return DAPL_OUT_OF(MEMORY);
	while (!waiter->verdict) {
		uint64_t now;

		waiter->ops->arm(waiter);
		if (is_over(waiter))
			break;
		now = dapl_now();
		if (now >= deadline)
			return DAT_TIMEOUT_EXPIRED;
		if (waiter->for_data && !adapter->waiting.data_lane_borrowed) {
			dapl_data_lane_borrow(adapter);
			adapter->waiting.data_lane_borrowed = true;
			waiter->has_data_lane = true;
		}
		/* From here on, whatever happens rings the bell: also what this last sweep finds.
		 */
		waiter->asleep = true;
		dapl_attention_release(adapter);
		sleep_once(waiter, deadline == DAPL_NEVER ? DAPL_NEVER : deadline - now,
			   cancel_state);
		if (is_over(waiter))
			break;
	}
	return DAT_SUCCESS;
}

static bool poll_briefly(struct dapl_waiter *waiter)
{
	for (int i = 0; i < POLLS_PER_CLOCK_READING; i++) {
		dapl_unlock(&waiter->adapter->lock);
		dapl_lock(&waiter->adapter->lock);
		if (is_over(waiter))
			return true;
	}
	return false;
}

static DAT_RETURN spin_then_sleep(struct dapl_waiter *waiter, DAT_TIMEOUT timeout, int cancel_state)
{
	struct dapl_waiting *waiting = &waiter->adapter->waiting;
	const bool spin = waiter->for_data && !waiting->spins_to_skip;
	uint64_t start, deadline;

	if (spin && poll_briefly(waiter))
		return DAT_SUCCESS;
	start = dapl_now();
	deadline =
		timeout == DAT_TIMEOUT_INFINITE ? DAPL_NEVER : start + timeout * DAPL_MICROSECOND;

	if (spin) {
		for (uint64_t now = start; now < start + SPIN_TIME; now = dapl_now()) {
			if (now >= deadline)
				return DAT_TIMEOUT_EXPIRED;
			if (poll_briefly(waiter)) {
				waiting->spins_failed -= waiting->spins_failed > 0;
				return DAT_SUCCESS;
			}
		}
		waiting->spins_to_skip = (1U << waiting->spins_failed) - 1;
		waiting->spins_failed = MIN(waiting->spins_failed + 1, FAILED_SPINS_MAX);
	} else if (waiter->for_data) {
		waiting->spins_to_skip--;
	}
	return sleep_until(waiter, deadline, cancel_state);
}

DAT_RETURN dapl_wait(struct dapl_waiter *waiter, struct list *waiters, DAT_TIMEOUT timeout,
		     int cancel_state)
{
	DAT_RETURN status;

	if (!timeout)
		return DAT_TIMEOUT_EXPIRED;
	list_append(waiters, &waiter->node);
	waiter->adapter->waiting.count++;
	status = spin_then_sleep(waiter, timeout, cancel_state);
	leave(waiter);
	return waiter->verdict ? waiter->verdict : status;
}

void dapl_waiting_destroy(struct dapl_adapter *adapter)
{
	struct dapl_waiting *waiting = &adapter->waiting;

	dapl_lock(&adapter->lock);
	for (unsigned int tries = 0; waiting->count; tries++)
		dapl_lock_yield(&adapter->lock, tries);
	dapl_unlock(&adapter->lock);

	while (waiting->spare_bells) {
		struct dapl_bell *bell = bell_take(waiting);

		close(bell->fd);
		free(bell);
	}
}
