/* SPDX-License-Identifier: BSD-2-Clause */
/* The one wait loop behind dat_evd_wait() and dat_cno_wait(). */
#include "dapl/dto/wait.h"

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

struct dapl_wakeup {
	struct dapl_wakeup *next;
	int fd;
};

static struct dapl_wakeup *wakeup_take(struct dapl_waiting *waiting)
{
	struct dapl_wakeup *wakeup = waiting->spare_wakeups;

	if (wakeup) {
		waiting->spare_wakeups = wakeup->next;
		return wakeup;
	}
	wakeup = malloc(sizeof(*wakeup));
	if (!wakeup)
		return NULL;
	wakeup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wakeup->fd < 0) {
		free(wakeup);
		return NULL;
	}
	return wakeup;
}

static void wake(const struct dapl_waiter *waiter)
{
	struct dapl_wake_ups *deferred = waiter->adapter->waiting.deferred;

	if (deferred && deferred->count < ARRAY_SIZE(deferred->fds))
		deferred->fds[deferred->count++] = waiter->wakeup->fd;
	else
		dapl_eventfd_raise(waiter->wakeup->fd);
}

/* A bell outlives the progress thread, and one that rings late wakes its next user harmlessly. */
void dapl_wake_ups_deliver(struct dapl_wake_ups *wake_ups)
{
	while (wake_ups->count)
		dapl_eventfd_raise(wake_ups->fds[--wake_ups->count]);
}

void dapl_waiters_wake(struct list *waiters)
{
	list_for_each(waiters, struct dapl_waiter, waiter, node) {
		if (waiter->asleep)
			wake(waiter);
		waiter->asleep = false;
	}
}

void dapl_waiters_dismiss(struct list *waiters, DAT_RETURN abort_status)
{
	dapl_waiters_wake(waiters);
	list_for_each_safe(waiters, struct dapl_waiter, waiter, node) {
		waiter->abort_status = abort_status;
		list_remove(&waiter->node);
	}
}

static bool is_over(struct dapl_waiter *waiter)
{
	return waiter->abort_status || waiter->ops->satisfied(waiter);
}

static void leave(struct dapl_waiter *waiter)
{
	struct dapl_waiting *waiting = &waiter->adapter->waiting;

	if (waiter->has_data_poll_set) {
		dapl_data_poll_set_return(waiter->adapter);
		waiting->data_poll_set_borrowed = false;
	}
	if (waiter->wakeup) {
		waiter->wakeup->next = waiting->spare_wakeups;
		waiting->spare_wakeups = waiter->wakeup;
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
	const int poll_set_fd = adapter->loop.poll_sets[DAPL_POLL_SET_DATA].epoll_fd;
	const struct timespec timeout = { .tv_sec = (time_t)(duration / DAPL_SECOND),
					  .tv_nsec = (long)(duration % DAPL_SECOND) };
	struct pollfd fds[2] = {
		{ .fd = waiter->wakeup->fd, .events = POLLIN },
		{ .fd = waiter->has_data_poll_set ? poll_set_fd : -1, .events = POLLIN },
	};

	dapl_unlock(&adapter->lock);
	poll_cancellably(waiter, fds, duration == DAPL_NEVER ? NULL : &timeout, cancel_state);
	dapl_lock(&adapter->lock);

	waiter->asleep = false;
	if (fds[0].revents)
		dapl_eventfd_clear(waiter->wakeup->fd);
	if (fds[1].revents)
		dapl_data_poll_set_serve(adapter);
}

static DAT_RETURN sleep_until(struct dapl_waiter *waiter, uint64_t deadline, int cancel_state)
{
	struct dapl_adapter *adapter = waiter->adapter;

	waiter->wakeup = wakeup_take(&adapter->waiting);
	if (!waiter->wakeup)
		return DAPL_OUT_OF(MEMORY);
	while (!waiter->abort_status) {
		uint64_t now;

		waiter->ops->arm(waiter);
		if (is_over(waiter))
			break;
		now = dapl_now();
		if (now >= deadline)
			return DAT_TIMEOUT_EXPIRED;
		if (waiter->for_data && !adapter->waiting.data_poll_set_borrowed) {
			dapl_data_poll_set_borrow(adapter);
			adapter->waiting.data_poll_set_borrowed = true;
			waiter->has_data_poll_set = true;
		}
		/* From here on, whatever happens rings the bell: also what this last sweep finds.
		 */
		waiter->asleep = true;
		dapl_poll_mode_release(adapter);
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
	return waiter->abort_status ? waiter->abort_status : status;
}

void dapl_waiting_destroy(struct dapl_adapter *adapter)
{
	struct dapl_waiting *waiting = &adapter->waiting;

	dapl_lock(&adapter->lock);
	for (unsigned int tries = 0; waiting->count; tries++)
		dapl_lock_yield(&adapter->lock, tries);
	dapl_unlock(&adapter->lock);

	while (waiting->spare_wakeups) {
		struct dapl_wakeup *wakeup = wakeup_take(waiting);

		close(wakeup->fd);
		free(wakeup);
	}
}
