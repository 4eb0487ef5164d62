/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets a thread write without being cancelled, interrupted by a handler, or killed for failing. */
#ifndef DAT_TRACE_GUARD_H
#define DAT_TRACE_GUARD_H

#include <signal.h>

struct trace_guard {
	sigset_t mask;
	int cancel_state;
};

void trace_guard_enter(struct trace_guard *guard);
/* If @may_have_failed, discards the SIGXFSZ or SIGPIPE that a write raised. */
void trace_guard_leave(const struct trace_guard *guard, bool may_have_failed);

#endif
