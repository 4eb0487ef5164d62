/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts a consumer's thread to sleep, and wakes it. */
#include "dapl/os/sleeper.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A process that is out of descriptors or memory has no eventfd, and looks again this often. */
#define SLEEP_WITHOUT_WAKEUP DAPL_MILLISECOND

/* These are kept until the loop is destroyed, so a late wake-up only wakes the next user early. */
struct dapl_wakeup {
	struct dapl_wakeup *next;
	int fd;
};

static struct dapl_wakeup *wakeup_create(void)
{
	struct dapl_wakeup *wakeup = malloc(sizeof(*wakeup));

	if (!wakeup)
		return NULL;
	wakeup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wakeup->fd >= 0)
		return wakeup;
	free(wakeup);
	return NULL;
}

void dapl_sleeper_prepare(struct dapl_sleeper *sleeper, bool for_data)
{
	struct dapl_loop *loop = sleeper->loop;

	sleeper->thread = pthread_self();
	pthread_mutex_lock(&loop->mutex);
	if (!sleeper->wakeup && (sleeper->wakeup = loop->spare_wakeups))
		loop->spare_wakeups = sleeper->wakeup->next;
	if (for_data && !loop->data_set_borrowed) {
		dapl_watch_modify(&loop->data_set, 0);
		loop->data_set_borrowed = true;
		sleeper->has_data_set = true;
	}
	pthread_mutex_unlock(&loop->mutex);
	if (!sleeper->wakeup)
		sleeper->wakeup = wakeup_create();
}

void dapl_sleeper_finish(struct dapl_sleeper *sleeper)
{
	struct dapl_loop *loop = sleeper->loop;

	if (!sleeper->wakeup && !sleeper->has_data_set)
		return;
	pthread_mutex_lock(&loop->mutex);
	if (sleeper->has_data_set) {
		dapl_watch_modify(&loop->data_set, EPOLLIN);
		loop->data_set_borrowed = false;
	}
	if (sleeper->wakeup) {
		sleeper->wakeup->next = loop->spare_wakeups;
		loop->spare_wakeups = sleeper->wakeup;
	}
	pthread_mutex_unlock(&loop->mutex);
}

/* Cancellation unwinds this frame without clearing the redzones that AddressSanitizer puts in it.
 */
__attribute__((no_sanitize_address)) void dapl_sleeper_sleep(struct dapl_sleeper *sleeper,
							     uint64_t duration, int cancel_state)
{
	struct pollfd fds[2] = {
		{ .fd = sleeper->wakeup ? sleeper->wakeup->fd : -1, .events = POLLIN },
		{ .fd = sleeper->has_data_set ? sleeper->loop->data_set.fd : -1, .events = POLLIN },
	};
	const uint64_t limit = sleeper->wakeup ? duration : MIN(duration, SLEEP_WITHOUT_WAKEUP);
	const struct timespec timeout = { .tv_sec = (time_t)(limit / DAPL_SECOND),
					  .tv_nsec = (long)(limit % DAPL_SECOND) };

	pthread_setcancelstate(cancel_state, NULL);
	ppoll(fds, ARRAY_SIZE(fds), limit == DAPL_NEVER ? NULL : &timeout, NULL);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	if (fds[0].revents)
		dapl_eventfd_clear(fds[0].fd);
	if (fds[1].revents)
		dapl_loop_serve_data(sleeper->loop);
}

/* A thread that the progress thread woke at once would only queue for the locks that it holds. */
void dapl_sleeper_wake(const struct dapl_sleeper *sleeper)
{
	struct dapl_loop *loop = sleeper->loop;

	if (!sleeper->wakeup || pthread_equal(sleeper->thread, pthread_self()))
		return;
	if (dapl_loop_is_current(loop) && loop->wakeup_count < ARRAY_SIZE(loop->wakeups))
		loop->wakeups[loop->wakeup_count++] = sleeper->wakeup->fd;
	else
		dapl_eventfd_raise(sleeper->wakeup->fd);
}

void dapl_sleepers_flush(struct dapl_loop *loop)
{
	while (loop->wakeup_count)
		dapl_eventfd_raise(loop->wakeups[--loop->wakeup_count]);
}

void dapl_sleepers_destroy(struct dapl_loop *loop)
{
	while (loop->spare_wakeups) {
		struct dapl_wakeup *wakeup = loop->spare_wakeups;

		loop->spare_wakeups = wakeup->next;
		close(wakeup->fd);
		free(wakeup);
	}
}
