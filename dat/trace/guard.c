/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets a thread write without being cancelled, interrupted by a handler, or killed for failing. */
#include "dat/trace/guard.h"

#include <pthread.h>

void trace_guard_enter(struct trace_guard *guard)
{
	sigset_t all;

	sigfillset(&all);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
	pthread_sigmask(SIG_BLOCK, &all, &guard->mask);
}

/* One that the program had blocked may be the program's own, and harms nobody. */
static void discard(const struct trace_guard *guard, int number)
{
	sigset_t one;

	if (sigismember(&guard->mask, number))
		return;
	sigemptyset(&one);
	sigaddset(&one, number);
	sigtimedwait(&one, NULL, &(struct timespec){});
}

void trace_guard_leave(const struct trace_guard *guard, bool may_have_failed)
{
	if (may_have_failed) {
		discard(guard, SIGXFSZ);
		discard(guard, SIGPIPE);
	}
	pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
	pthread_setcancelstate(guard->cancel_state, NULL);
}
