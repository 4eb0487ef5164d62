/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Descriptors and timers, served by an adapter's progress thread. Handlers run under the adapter's
 * lock, must not block, and may be called when there is nothing to do.
 */
#ifndef DAPL_LOOP_H
#define DAPL_LOOP_H

#include "common/list.h"

#include <stdint.h>

struct dapl_adapter;

#define DAPL_MICROSECOND UINT64_C(1000)
#define DAPL_MILLISECOND UINT64_C(1000000)
#define DAPL_SECOND UINT64_C(1000000000)
#define DAPL_NEVER UINT64_MAX

enum dapl_poll_set {
	DAPL_POLL_SET_CONTROL, /* always served by the progress thread */
	DAPL_POLL_SET_DATA,    /* served by a consumer that sleeps in a wait, if there is one */
	DAPL_POLL_SETS,
};

/* Zero it before its first use. One descriptor can have one watch in each lane. */
struct dapl_watch {
	void (*ready)(struct dapl_watch *watch, uint32_t epoll_events);
	struct dapl_adapter *adapter; /* NULL while it is stopped */
	enum dapl_poll_set poll_set;
	int fd;
};

/* Zero it before its first use. */
struct dapl_timer {
	void (*expired)(struct dapl_timer *timer);
	uint64_t deadline; /* 0 while it is stopped */
	struct list node;
};

/* Nanoseconds on the monotonic clock. */
uint64_t dapl_now(void);
/* One step of a wait for another thread or process: a spin at first, then a short sleep. */
void dapl_back_off(unsigned int tries);

/* Level-triggered. Starting a running watch changes its events. Returns 0 or an errno. */
int dapl_watch_start(struct dapl_adapter *adapter, struct dapl_watch *watch,
		     enum dapl_poll_set poll_set, int fd, uint32_t epoll_events);
/* Call before closing the descriptor. The handler is not called afterwards. */
void dapl_watch_stop(struct dapl_watch *watch);

/* Fires once, after @delay nanoseconds rounded up to a millisecond. Restarts a running timer. */
void dapl_timer_start(struct dapl_adapter *adapter, struct dapl_timer *timer, uint64_t delay);
void dapl_timer_stop(struct dapl_timer *timer);

#endif
