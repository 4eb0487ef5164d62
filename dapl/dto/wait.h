/* SPDX-License-Identifier: BSD-2-Clause */
/* Blocks a consumer's thread: a short spin while that pays, then a sleep. */
#ifndef DAPL_WAIT_H
#define DAPL_WAIT_H

#include "dapl/group.h"
#include "dapl/os/sleeper.h"

struct dapl_waiter;

/* Both are called with the group's lock. */
struct dapl_wait_ops {
	/* Polls, and says whether the wait is over. */
	bool (*satisfied)(struct dapl_waiter *waiter);
	/* Asks the device to announce what comes next. */
	void (*arm)(struct dapl_waiter *waiter);
};

struct dapl_waiter {
	const struct dapl_wait_ops *ops;
	bool for_data; /* completions can end this wait */

	/* As a member it follows a merge, and keeps the group when its EVD or CNO is freed. */
	struct dapl_member member;
	struct list node;
	struct dapl_sleeper sleeper;
	bool asleep;
	DAT_RETURN abort_status;
};

/*
 * Called with the lock of @group and with cancellation disabled; @cancel_state applies while the
 * thread sleeps. After DAT_SUCCESS or a bare DAT_TIMEOUT_EXPIRED the caller has the lock of the
 * object's group, which a merge may have changed. After an error it has no lock, and the object may
 * be gone.
 */
DAT_RETURN dapl_wait(struct dapl_waiter *waiter, struct dapl_group *group, struct list *waiters,
		     DAT_TIMEOUT timeout, int cancel_state);
/* Has them look again. */
void dapl_waiters_wake(struct list *waiters);
/* Ends their waits with the error @status, and empties the list. Needs the adapter's lock too. */
void dapl_waiters_abort(struct list *waiters, DAT_RETURN status);

#endif
