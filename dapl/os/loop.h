/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An event loop: descriptors and timers, served by a progress thread. Handlers run under the
 * owner's lock, must not block, and may be called when there is nothing to do.
 */
#ifndef DAPL_OS_LOOP_H
#define DAPL_OS_LOOP_H

#include "common/list.h"
#include "dapl/os/clock.h"

#include <pthread.h>

enum dapl_poll_set {
	DAPL_POLL_SET_CONTROL, /* always served by the progress thread */
	DAPL_POLL_SET_DATA,    /* served by a thread that sleeps in a wait, if there is one */
	DAPL_POLL_SETS,
};

/* Zero it before its first use. One descriptor can have one watch in each poll set. */
struct dapl_watch {
	void (*ready)(struct dapl_watch *watch, uint32_t epoll_events);
	struct dapl_loop *loop; /* NULL while it is stopped */
	enum dapl_poll_set poll_set;
	int fd;
};

/* Zero it before its first use. */
struct dapl_timer {
	void (*expired)(struct dapl_timer *timer);
	uint64_t deadline; /* 0 while it is stopped */
	struct list node;
};

/* The owner's lock. */
struct dapl_loop_ops {
	void (*lock)(struct dapl_loop *loop);
	void (*unlock)(struct dapl_loop *loop);
	void (*handled)(struct dapl_loop *loop); /* follows each handler, with the lock */
};

struct dapl_epoll {
	int fd;
	/* By descriptor, so that an event fetched without the lock never names freed memory. */
	struct dapl_watch **watches;
	size_t size;
};

struct dapl_loop {
	const struct dapl_loop_ops *ops;
	struct dapl_epoll poll_sets[DAPL_POLL_SETS];
	struct dapl_watch data_set; /* in the control set, unless a sleeper has borrowed it */
	struct dapl_watch kick;
	bool running;
	bool stopping;
	pthread_t thread;
	/* The progress thread's own: sleepers that it wakes once it has let go of the lock. */
	unsigned int wakeup_count;
	int wakeups[8];

	/* A leaf lock, for what threads change without the owner's. */
	pthread_mutex_t mutex;
	struct list timers;
	struct list due_timers;
	uint64_t next_timer; /* no timer is due before this */
	bool data_set_borrowed;
	struct dapl_wakeup *spare_wakeups;
};

/* Returns 0 or an errno. Destroy the loop either way. */
int dapl_loop_init(struct dapl_loop *loop, const struct dapl_loop_ops *ops);
void dapl_loop_destroy(struct dapl_loop *loop);
/* Closes every watched descriptor, so that a child does not keep its parent's connections open. */
void dapl_loop_atfork_child(struct dapl_loop *loop);

/* The first needs the lock, and the second must not have it. */
int dapl_loop_start(struct dapl_loop *loop);
void dapl_loop_stop(struct dapl_loop *loop);
bool dapl_loop_is_current(const struct dapl_loop *loop);
/* Runs the handlers of the data set that are ready. Takes the lock. */
void dapl_loop_serve_data(struct dapl_loop *loop);

/* Level-triggered. These two need the lock. Returns 0 or an errno. */
int dapl_watch_start(struct dapl_loop *loop, struct dapl_watch *watch, enum dapl_poll_set poll_set,
		     int fd, uint32_t epoll_events);
/* Call before closing the descriptor. The handler is not called afterwards. */
void dapl_watch_stop(struct dapl_watch *watch);
/* Changes the events of a running watch. Needs no lock. */
void dapl_watch_modify(const struct dapl_watch *watch, uint32_t epoll_events);

/* Fires once, after @delay rounded up to a millisecond. Restarts a running timer. Needs no lock. */
void dapl_timer_start(struct dapl_loop *loop, struct dapl_timer *timer, uint64_t delay);
/* Needs the lock, which also keeps the handler from running at that moment. */
void dapl_timer_stop(struct dapl_loop *loop, struct dapl_timer *timer);

/* For an eventfd. Neither is a cancellation point. */
void dapl_eventfd_raise(int fd);
void dapl_eventfd_clear(int fd);

#endif
