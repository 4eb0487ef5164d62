/* SPDX-License-Identifier: BSD-2-Clause */
/* Blocks a consumer's thread: a short spin while that pays, then a sleep. */
#ifndef DAPL_WAIT_H
#define DAPL_WAIT_H

#include "common/list.h"

#include <dat2/udat.h>
#include <stdint.h>

struct dapl_adapter;
struct dapl_wakeup;
struct dapl_waiter;

struct dapl_wait_ops {
	/* Polls, and says whether the wait is over. */
	bool (*satisfied)(struct dapl_waiter *waiter);
	/* Asks the device to announce what comes next. */
	void (*arm)(struct dapl_waiter *waiter);
};

struct dapl_waiter {
	const struct dapl_wait_ops *ops;
	struct dapl_adapter *adapter;
	bool for_data; /* completions can end this wait */

	struct list node;
	struct dapl_wakeup *wakeup;
	bool asleep;
	bool has_data_poll_set;
	DAT_RETURN abort_status; /* not DAT_SUCCESS once it is dismissed */
};

/* Bells to ring once the lock is free. A waiter woken before that would only queue for it. */
struct dapl_wake_ups {
	unsigned int count;
	int fds[8];
};

/* An adapter's waiters. It starts zeroed. */
struct dapl_waiting {
	unsigned int count;
	bool data_poll_set_borrowed;
	unsigned int spins_failed; /* lately, less those that succeeded */
	unsigned int spins_to_skip;
	struct dapl_wakeup *spare_wakeups;
	struct dapl_wake_ups *deferred; /* while the progress thread has the lock */
};

/*
 * Called with the lock, which it lets go of meanwhile, and cancellation disabled; @cancel_state
 * applies while the thread sleeps. Returns DAT_SUCCESS, a bare DAT_TIMEOUT_EXPIRED, or an error,
 * after which the object that was waited on may be gone.
 */
DAT_RETURN dapl_wait(struct dapl_waiter *waiter, struct list *waiters, DAT_TIMEOUT timeout,
		     int cancel_state);
/* Has them look again. */
void dapl_waiters_wake(struct list *waiters);
void dapl_wake_ups_deliver(struct dapl_wake_ups *wake_ups);
/* Ends their waits with @abort_status, and empties the list. */
void dapl_waiters_dismiss(struct list *waiters, DAT_RETURN abort_status);

/* Called without the lock. Lets dismissed waiters leave first. */
void dapl_waiting_destroy(struct dapl_adapter *adapter);

#endif
