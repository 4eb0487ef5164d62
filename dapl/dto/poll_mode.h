/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Who drives a transport that moves data only when it is called. While the consumer polls a group,
 * its worker is disarmed and peers make no system call. A timer checks that the polling goes on,
 * and otherwise arms the worker, so that doorbells bring the progress thread.
 */
#ifndef DAPL_POLL_MODE_H
#define DAPL_POLL_MODE_H

#include "dapl/os/loop.h"

#include <stdatomic.h>

struct dapl_group;

struct dapl_poll_mode {
	/* Written under the group's lock, and read by the timer's handler without it. */
	atomic_uint polls;
	atomic_uint qps;

	bool polling;	    /* the worker is disarmed */
	bool checking;	    /* the timer is running */
	bool just_armed;    /* since the timer's handler last had the group's lock */
	uint32_t hold_off;  /* polls still to come before the worker is disarmed */
	uint32_t notifiers; /* CNOs whose consumer may be asleep outside the library */

	/* Under the adapter's lock. */
	unsigned int polls_seen;
	uint64_t interval;
	struct dapl_timer timer;
};

void dapl_poll_mode_init(struct dapl_group *group);
/* These two need the adapter's lock. The second also merges the workers. */
void dapl_poll_mode_reset(struct dapl_group *group);
void dapl_poll_mode_merge(struct dapl_group *into, struct dapl_group *from);

/* The consumer polls a group that is armed. */
void dapl_poll_mode_enter(struct dapl_group *group);
/* The consumer is about to sleep. Returns whether the sweep after the arming did anything. */
bool dapl_poll_mode_leave(struct dapl_group *group);

/* Only one thread writes a counter at a time, so this needs no atomic instruction. */
static inline void dapl_poll_mode_add(atomic_uint *counter, int change)
{
	const unsigned int value = atomic_load_explicit(counter, memory_order_relaxed);

	atomic_store_explicit(counter, value + (unsigned int)change, memory_order_relaxed);
}

#endif
