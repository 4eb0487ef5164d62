/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Who drives a transport that moves data only when it is called. A polling consumer does, and its
 * peers then make no system call. The progress thread checks that it keeps polling, and takes over
 * when it stops.
 */
#ifndef DAPL_POLL_MODE_H
#define DAPL_POLL_MODE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct dapl_adapter;

struct dapl_poll_mode {
	/* Written under the lock, and read by the progress thread without it. */
	atomic_uint polls;
	atomic_uint qps;

	bool polling;	     /* as the peers have been told */
	bool checking;	     /* the progress thread is, or is about to be */
	uint32_t productive; /* polls that found work since then */
	uint32_t backoff;    /* polls that it takes to be believed again */
	uint32_t backoff_left;
	uint64_t taken_over_at; /* when the progress thread found work left waiting, or 0 */
	uint32_t notifiers;	/* CNOs whose consumer may be asleep outside the library */

	/* The progress thread's own. */
	unsigned int polls_seen;
	uint64_t interval;
	uint64_t next_check;
};

void dapl_poll_mode_init(struct dapl_adapter *adapter);
/* The consumer polls, and its peers have not been told so. */
void dapl_poll_mode_claim(struct dapl_adapter *adapter);
/* The consumer is about to sleep. */
void dapl_poll_mode_release(struct dapl_adapter *adapter);

/* For the progress thread. The first needs no lock. */
bool dapl_poll_mode_holds(struct dapl_adapter *adapter);
void dapl_poll_mode_check(struct dapl_adapter *adapter, uint64_t now);

static inline void dapl_poll_mode_add(atomic_uint *counter, int change)
{
	const unsigned int value = atomic_load_explicit(counter, memory_order_relaxed);

	atomic_store_explicit(counter, value + (unsigned int)change, memory_order_relaxed);
}

#endif
