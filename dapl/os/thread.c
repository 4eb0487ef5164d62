/* SPDX-License-Identifier: BSD-2-Clause */
/* The progress thread: one epoll loop over an adapter's descriptors and timers. */
#include "dapl/os/thread.h"

#include "dapl/adapter.h"
#include "dapl/objects/cno.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EVENT_BATCH 32
#define SPINS_BEFORE_SLEEP 2000

uint64_t dapl_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * DAPL_SECOND + (uint64_t)now.tv_nsec;
}

void dapl_back_off(unsigned int tries)
{
	const struct timespec nap = { .tv_nsec = 20 * DAPL_MICROSECOND };
	int cancel_state;

	if (tries < SPINS_BEFORE_SLEEP)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	nanosleep(&nap, NULL);
	pthread_setcancelstate(cancel_state, NULL);
}

void dapl_eventfd_raise(int fd)
{
	const eventfd_t one = 1;

	syscall(SYS_write, fd, &one, sizeof(one));
}

void dapl_eventfd_clear(int fd)
{
	eventfd_t count;

	syscall(SYS_read, fd, &count, sizeof(count));
}

static bool poll_set_reserve(struct dapl_poll_set_state *poll_set, size_t fd)
{
	const size_t size = 2 * fd + 1;
	struct dapl_watch **watches;

	if (fd < poll_set->size)
		return true;
	watches = realloc(poll_set->watches, size * sizeof(struct dapl_watch *));
	if (!watches)
		return false;
	memset(watches + poll_set->size, 0, (size - poll_set->size) * sizeof(struct dapl_watch *));
	poll_set->watches = watches;
	poll_set->size = size;
	return true;
}

int dapl_watch_start(struct dapl_adapter *adapter, struct dapl_watch *watch,
		     enum dapl_poll_set poll_set, int fd, uint32_t epoll_events)
{
	struct dapl_poll_set_state *state = &adapter->loop.poll_sets[poll_set];
	struct epoll_event event = { .events = epoll_events, .data.fd = fd };

	if (!poll_set_reserve(state, (size_t)fd))
		return ENOMEM;
	if (epoll_ctl(state->epoll_fd, watch->adapter ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event))
		return errno;
	state->watches[fd] = watch;
	watch->adapter = adapter;
	watch->poll_set = poll_set;
	watch->fd = fd;
	return 0;
}

void dapl_watch_stop(struct dapl_watch *watch)
{
	struct dapl_poll_set_state *poll_set;

	if (!watch->adapter)
		return;
	poll_set = &watch->adapter->loop.poll_sets[watch->poll_set];
	epoll_ctl(poll_set->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	poll_set->watches[watch->fd] = NULL;
	watch->adapter = NULL;
}

static void dispatch(struct dapl_adapter *adapter, enum dapl_poll_set poll_set,
		     const struct epoll_event *events, int count)
{
	for (int i = 0; i < count; i++) {
		struct dapl_watch *watch =
			adapter->loop.poll_sets[poll_set].watches[events[i].data.fd];

		if (watch)
			watch->ready(watch, events[i].events);
		dapl_run_deferred(adapter);
	}
}

void dapl_data_poll_set_serve(struct dapl_adapter *adapter)
{
	const int fd = adapter->loop.poll_sets[DAPL_POLL_SET_DATA].epoll_fd;
	struct epoll_event events[EVENT_BATCH];

	dispatch(adapter, DAPL_POLL_SET_DATA, events, epoll_wait(fd, events, EVENT_BATCH, 0));
}

static void data_poll_set_ready(struct dapl_watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	dapl_data_poll_set_serve(watch->adapter);
}

static int watch_data_poll_set(struct dapl_adapter *adapter, uint32_t epoll_events)
{
	return dapl_watch_start(adapter, &adapter->loop.data_poll_set, DAPL_POLL_SET_CONTROL,
				adapter->loop.poll_sets[DAPL_POLL_SET_DATA].epoll_fd, epoll_events);
}

void dapl_data_poll_set_borrow(struct dapl_adapter *adapter)
{
	watch_data_poll_set(adapter, 0);
}

void dapl_data_poll_set_return(struct dapl_adapter *adapter)
{
	watch_data_poll_set(adapter, EPOLLIN);
}

void dapl_thread_kick(struct dapl_adapter *adapter)
{
	if (adapter->loop.kicked)
		return;
	adapter->loop.kicked = true;
	dapl_eventfd_raise(adapter->loop.kick.fd);
}

static void kick_ready(struct dapl_watch *watch, uint32_t epoll_events)
{
	(void)epoll_events;
	watch->adapter->loop.kicked = false;
	dapl_eventfd_clear(watch->fd);
}

void dapl_timer_start(struct dapl_adapter *adapter, struct dapl_timer *timer, uint64_t delay)
{
	struct dapl_loop *loop = &adapter->loop;

	dapl_timer_stop(timer);
	timer->deadline = dapl_now() + delay;
	list_append(&loop->timers, &timer->node);
	if (timer->deadline < loop->next_timer) {
		loop->next_timer = timer->deadline;
		if (!dapl_on_thread(adapter))
			dapl_thread_kick(adapter);
	}
}

void dapl_timer_stop(struct dapl_timer *timer)
{
	if (timer->deadline)
		list_remove(&timer->node);
	timer->deadline = 0;
}

/* Nearly all timers are stopped before they fire, so they are kept unsorted. */
static void run_timers(struct dapl_adapter *adapter, uint64_t now)
{
	struct dapl_loop *loop = &adapter->loop;
	struct dapl_timer *due_timer;
	struct list due;

	if (now < loop->next_timer)
		return;
	list_init(&due);
	loop->next_timer = DAPL_NEVER;
	list_for_each_safe(&loop->timers, struct dapl_timer, timer, node) {
		if (timer->deadline <= now) {
			list_remove(&timer->node);
			list_append(&due, &timer->node);
		} else {
			loop->next_timer = MIN(loop->next_timer, timer->deadline);
		}
	}
	while ((due_timer = list_first(&due, struct dapl_timer, node))) {
		dapl_timer_stop(due_timer);
		due_timer->expired(due_timer);
		dapl_run_deferred(adapter);
	}
}

static int milliseconds_until(uint64_t deadline)
{
	const uint64_t now = dapl_now();

	if (deadline == DAPL_NEVER)
		return -1;
	if (deadline <= now)
		return 0;
	return (int)MIN((deadline - now - 1) / DAPL_MILLISECOND + 1, INT_MAX);
}

/* Stays clear of the lock for as long as there is only a busy consumer to watch. */
static int await_events(struct dapl_adapter *adapter, struct epoll_event *events,
			uint64_t next_timer)
{
	const int fd = adapter->loop.poll_sets[DAPL_POLL_SET_CONTROL].epoll_fd;

	for (;;) {
		const uint64_t deadline = MIN(next_timer, adapter->poll_mode.next_check);
		const int count = epoll_wait(fd, events, EVENT_BATCH, milliseconds_until(deadline));

		if (count || deadline == next_timer || !dapl_poll_mode_holds(adapter))
			return count;
	}
}

static void *thread_main(void *argument)
{
	struct dapl_adapter *adapter = argument;
	struct epoll_event events[EVENT_BATCH];
	struct dapl_wake_ups wake_ups = { 0 };

	dapl_lock(&adapter->lock);
	while (!adapter->loop.stopping) {
		const uint64_t next_timer = adapter->loop.next_timer;
		uint64_t now;
		int count;

		dapl_unlock(&adapter->lock);
		dapl_wake_ups_deliver(&wake_ups);
		count = await_events(adapter, events, next_timer);
		dapl_lock(&adapter->lock);

		adapter->waiting.deferred = &wake_ups;
		dispatch(adapter, DAPL_POLL_SET_CONTROL, events, count);
		now = dapl_now();
		run_timers(adapter, now);
		dapl_poll_mode_check(adapter, now);
		adapter->waiting.deferred = NULL;
		/* An agent may take long, and the last round has no unlock ahead of it. */
		if (!list_empty(&adapter->agents) || adapter->loop.stopping)
			dapl_wake_ups_deliver(&wake_ups);
		dapl_cno_call_agents(adapter);
	}
	dapl_unlock(&adapter->lock);
	return NULL;
}

int dapl_thread_start(struct dapl_adapter *adapter)
{
	struct dapl_loop *loop = &adapter->loop;
	sigset_t all, previous;
	int error;

	if (loop->running)
		return 0;
	/* Signals are the consumer's. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	error = pthread_create(&loop->thread, NULL, thread_main, adapter);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (error)
		return error;
	pthread_setname_np(loop->thread, "dapl-progress");
	loop->running = true;
	return 0;
}

void dapl_thread_join(struct dapl_adapter *adapter)
{
	if (!adapter->loop.running)
		return;
	dapl_lock(&adapter->lock);
	adapter->loop.stopping = true;
	dapl_thread_kick(adapter);
	dapl_unlock(&adapter->lock);
	pthread_join(adapter->loop.thread, NULL);
	adapter->loop.running = false;
}

bool dapl_on_thread(const struct dapl_adapter *adapter)
{
	return adapter->loop.running && pthread_equal(pthread_self(), adapter->loop.thread);
}

/* Destroy the loop whether this succeeds or not. */
int dapl_loop_init(struct dapl_adapter *adapter)
{
	struct dapl_loop *loop = &adapter->loop;
	int error;

	*loop = (struct dapl_loop){
		.poll_sets = { { .epoll_fd = -1 }, { .epoll_fd = -1 } },
		.data_poll_set.ready = data_poll_set_ready,
		.kick = { .ready = kick_ready, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) },
		.next_timer = DAPL_NEVER,
	};
	list_init(&loop->timers);
	if (loop->kick.fd < 0)
		return errno;
	for (size_t i = 0; i < DAPL_POLL_SETS; i++) {
		loop->poll_sets[i].epoll_fd = epoll_create1(EPOLL_CLOEXEC);
		if (loop->poll_sets[i].epoll_fd < 0)
			return errno;
	}
	error = dapl_watch_start(adapter, &loop->kick, DAPL_POLL_SET_CONTROL, loop->kick.fd,
				 EPOLLIN);
	return error ? error : watch_data_poll_set(adapter, EPOLLIN);
}

void dapl_loop_destroy(struct dapl_adapter *adapter)
{
	struct dapl_loop *loop = &adapter->loop;

	for (size_t i = 0; i < DAPL_POLL_SETS; i++) {
		if (loop->poll_sets[i].epoll_fd >= 0)
			close(loop->poll_sets[i].epoll_fd);
		free(loop->poll_sets[i].watches);
	}
	if (loop->kick.fd >= 0)
		close(loop->kick.fd);
}

void dapl_loop_atfork_child(struct dapl_adapter *adapter)
{
	for (size_t i = 0; i < DAPL_POLL_SETS; i++) {
		const struct dapl_poll_set_state *poll_set = &adapter->loop.poll_sets[i];

		for (size_t fd = 0; fd < poll_set->size; fd++) {
			if (poll_set->watches[fd])
				close((int)fd);
		}
	}
	close(adapter->loop.poll_sets[DAPL_POLL_SET_CONTROL].epoll_fd);
}
