/* SPDX-License-Identifier: BSD-2-Clause */
/* The event loop and its progress thread. */
#include "dapl/os/loop.h"

#include "common/pages.h"
#include "dapl/os/sleeper.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EVENT_BATCH 32

/* Initial-exec, as dapl_self is. */
static thread_local const struct dapl_loop *current_loop __attribute__((tls_model("initial-exec")));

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

static bool epoll_reserve(struct dapl_epoll *set, size_t fd)
{
	const size_t size = 2 * fd + 1;
	struct dapl_watch **watches;

	if (fd < set->size)
		return true;
	watches = pages_alloc(size * sizeof(struct dapl_watch *));
	if (!watches)
		return false;
	if (set->size)
		memcpy(watches, set->watches, set->size * sizeof(struct dapl_watch *));
	free(set->watches);
	set->watches = watches;
	set->size = size;
	return true;
}

int dapl_watch_start(struct dapl_loop *loop, struct dapl_watch *watch, enum dapl_poll_set poll_set,
		     int fd, uint32_t epoll_events)
{
	struct dapl_epoll *set = &loop->poll_sets[poll_set];
	struct epoll_event event = { .events = epoll_events, .data.fd = fd };

	ASSERT(!watch->loop);
	if (!epoll_reserve(set, (size_t)fd))
		return ENOMEM;
	if (epoll_ctl(set->fd, EPOLL_CTL_ADD, fd, &event))
		return errno;
	set->watches[fd] = watch;
	watch->loop = loop;
	watch->poll_set = poll_set;
	watch->fd = fd;
	return 0;
}

void dapl_watch_modify(const struct dapl_watch *watch, uint32_t epoll_events)
{
	struct epoll_event event = { .events = epoll_events, .data.fd = watch->fd };

	epoll_ctl(watch->loop->poll_sets[watch->poll_set].fd, EPOLL_CTL_MOD, watch->fd, &event);
}

void dapl_watch_stop(struct dapl_watch *watch)
{
	struct dapl_epoll *set;

	if (!watch->loop)
		return;
	set = &watch->loop->poll_sets[watch->poll_set];
	epoll_ctl(set->fd, EPOLL_CTL_DEL, watch->fd, NULL);
	set->watches[watch->fd] = NULL;
	watch->loop = NULL;
}

static void dispatch(struct dapl_loop *loop, enum dapl_poll_set poll_set,
		     const struct epoll_event *events, int count)
{
	for (int i = 0; i < count; i++) {
		struct dapl_watch *watch = loop->poll_sets[poll_set].watches[events[i].data.fd];

		if (watch)
			watch->ready(watch, events[i].events);
		loop->ops->handled(loop);
	}
}

static void data_set_ready(struct dapl_watch *watch, uint32_t)
{
	struct epoll_event events[EVENT_BATCH];

	dispatch(watch->loop, DAPL_POLL_SET_DATA, events,
		 epoll_wait(watch->fd, events, EVENT_BATCH, 0));
}

void dapl_loop_serve_data(struct dapl_loop *loop)
{
	loop->ops->lock(loop);
	data_set_ready(&loop->data_set, EPOLLIN);
	loop->ops->unlock(loop);
}

static void kick_ready(struct dapl_watch *watch, uint32_t)
{
	dapl_eventfd_clear(watch->fd);
}

static void timer_unlink(struct dapl_timer *timer)
{
	if (timer->deadline)
		list_remove(&timer->node);
	timer->deadline = 0;
}

void dapl_timer_start(struct dapl_loop *loop, struct dapl_timer *timer, uint64_t delay)
{
	const uint64_t deadline = dapl_now() + delay;
	bool earliest;

	pthread_mutex_lock(&loop->mutex);
	timer_unlink(timer);
	timer->deadline = deadline;
	list_append(&loop->timers, &timer->node);
	earliest = deadline < loop->next_timer;
	if (earliest)
		loop->next_timer = deadline;
	pthread_mutex_unlock(&loop->mutex);
	if (earliest && !dapl_loop_is_current(loop))
		dapl_eventfd_raise(loop->kick.fd);
}

void dapl_timer_stop(struct dapl_loop *loop, struct dapl_timer *timer)
{
	pthread_mutex_lock(&loop->mutex);
	timer_unlink(timer);
	pthread_mutex_unlock(&loop->mutex);
}

/* Nearly all timers are stopped before they fire, so they are kept unsorted. */
static void collect_due_timers(struct dapl_loop *loop, uint64_t now)
{
	loop->next_timer = DAPL_NEVER;
	list_for_each_safe(&loop->timers, struct dapl_timer, timer, node) {
		if (timer->deadline <= now)
			list_move(&loop->due_timers, &timer->node);
		else
			loop->next_timer = MIN(loop->next_timer, timer->deadline);
	}
}

/* Returns when the next one is due. */
static uint64_t run_timers(struct dapl_loop *loop)
{
	const uint64_t now = dapl_now();
	struct dapl_timer *timer;
	uint64_t next;

	pthread_mutex_lock(&loop->mutex);
	if (now >= loop->next_timer)
		collect_due_timers(loop, now);
	while ((timer = list_first(&loop->due_timers, struct dapl_timer, node))) {
		timer_unlink(timer);
		pthread_mutex_unlock(&loop->mutex);
		timer->expired(timer);
		loop->ops->handled(loop);
		pthread_mutex_lock(&loop->mutex);
	}
	next = loop->next_timer;
	pthread_mutex_unlock(&loop->mutex);
	return next;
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

static void *thread_main(void *argument)
{
	struct dapl_loop *loop = argument;
	struct epoll_event events[EVENT_BATCH];
	int count = 0;

	current_loop = loop;
	for (;;) {
		uint64_t next_timer;
		bool stopping;

		loop->ops->lock(loop);
		dispatch(loop, DAPL_POLL_SET_CONTROL, events, count);
		next_timer = run_timers(loop);
		stopping = loop->stopping;
		loop->ops->unlock(loop);
		dapl_sleepers_flush(loop);
		if (stopping)
			return NULL;
		count = epoll_wait(loop->poll_sets[DAPL_POLL_SET_CONTROL].fd, events, EVENT_BATCH,
				   milliseconds_until(next_timer));
	}
}

/*
 * A new thread has its creator's CPUs and priority, and a real-time thread that spins is never
 * preempted for an equal. So this one goes a step higher. If that is not allowed it becomes an
 * ordinary thread, which may use the other CPUs, and the share that real-time threads must leave.
 */
static void avoid_starvation(pthread_t thread)
{
	struct sched_param param;
	cpu_set_t any_cpu;

	if (sched_getparam(0, &param) || !param.sched_priority ||
	    !pthread_setschedprio(thread, param.sched_priority + 1))
		return;
	pthread_setschedparam(thread, SCHED_OTHER, &(struct sched_param){});
	memset(&any_cpu, UCHAR_MAX, sizeof(any_cpu));
	pthread_setaffinity_np(thread, sizeof(any_cpu), &any_cpu);
}

int dapl_loop_start(struct dapl_loop *loop)
{
	sigset_t all, previous;
	int error;

	if (loop->running)
		return 0;
	/* Signals are the consumer's. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	error = pthread_create(&loop->thread, NULL, thread_main, loop);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (error)
		return error;
	avoid_starvation(loop->thread);
	pthread_setname_np(loop->thread, "dapl-progress");
	loop->running = true;
	return 0;
}

void dapl_loop_stop(struct dapl_loop *loop)
{
	if (!loop->running)
		return;
	loop->ops->lock(loop);
	loop->stopping = true;
	loop->ops->unlock(loop);
	dapl_eventfd_raise(loop->kick.fd);
	pthread_join(loop->thread, NULL);
	loop->running = false;
}

bool dapl_loop_is_current(const struct dapl_loop *loop)
{
	return current_loop == loop;
}

int dapl_loop_init(struct dapl_loop *loop, const struct dapl_loop_ops *ops)
{
	*loop = (struct dapl_loop){
		.ops = ops,
		.poll_sets = { { .fd = -1 }, { .fd = -1 } },
		.data_set.ready = data_set_ready,
		.kick = { .ready = kick_ready, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) },
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.next_timer = DAPL_NEVER,
	};
	list_init(&loop->timers);
	list_init(&loop->due_timers);
	if (loop->kick.fd < 0)
		return errno;
	for (size_t i = 0; i < DAPL_POLL_SETS; i++) {
		loop->poll_sets[i].fd = epoll_create1(EPOLL_CLOEXEC);
		if (loop->poll_sets[i].fd < 0)
			return errno;
	}
	return dapl_watch_start(loop, &loop->kick, DAPL_POLL_SET_CONTROL, loop->kick.fd, EPOLLIN) ?:
		       dapl_watch_start(loop, &loop->data_set, DAPL_POLL_SET_CONTROL,
					loop->poll_sets[DAPL_POLL_SET_DATA].fd, EPOLLIN);
}

void dapl_loop_destroy(struct dapl_loop *loop)
{
	dapl_sleepers_destroy(loop);
	for (size_t i = 0; i < DAPL_POLL_SETS; i++) {
		if (loop->poll_sets[i].fd >= 0)
			close(loop->poll_sets[i].fd);
		free(loop->poll_sets[i].watches);
	}
	if (loop->kick.fd >= 0)
		close(loop->kick.fd);
	pthread_mutex_destroy(&loop->mutex);
}

void dapl_loop_atfork_child(struct dapl_loop *loop)
{
	for (size_t i = 0; i < DAPL_POLL_SETS; i++) {
		const struct dapl_epoll *set = &loop->poll_sets[i];

		for (size_t fd = 0; fd < set->size; fd++) {
			if (set->watches[fd])
				close((int)fd);
		}
	}
	close(loop->poll_sets[DAPL_POLL_SET_CONTROL].fd);
}
