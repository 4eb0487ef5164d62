/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A consumer's thread that sleeps. One sleeper at a time borrows the loop's data set and serves it,
 * so that a doorbell or a CQ event wakes that thread directly, and not through the progress thread.
 */
#ifndef DAPL_OS_SLEEPER_H
#define DAPL_OS_SLEEPER_H

#include "dapl/os/loop.h"

/* Set the loop and zero the rest. */
struct dapl_sleeper {
	struct dapl_loop *loop;
	struct dapl_wakeup *wakeup;
	pthread_t thread;
	bool has_data_set;
};

/* Makes it ready to be woken. */
void dapl_sleeper_prepare(struct dapl_sleeper *sleeper, bool for_data);
void dapl_sleeper_finish(struct dapl_sleeper *sleeper);
/*
 * Returns after a wake-up, after @duration, or sooner. Call it with no lock and with cancellation
 * disabled. @cancel_state applies only while the thread is blocked.
 */
void dapl_sleeper_sleep(struct dapl_sleeper *sleeper, uint64_t duration, int cancel_state);
/* Does nothing in the sleeper's own thread, which is awake and has to look for itself. */
void dapl_sleeper_wake(const struct dapl_sleeper *sleeper);

/* Delivers the wake-ups that the progress thread has put off, once it holds no lock. */
void dapl_sleepers_flush(struct dapl_loop *loop);
void dapl_sleepers_destroy(struct dapl_loop *loop);

#endif
