/* SPDX-License-Identifier: BSD-2-Clause */
/* What a launcher, a debugger or a sandbox does to processes: start, stop and restrict them. */
#ifndef CONFORMANCE_CONTROL_H
#define CONFORMANCE_CONTROL_H

#include "fixture.h"

#include <sys/resource.h>

/* Zeroed memory that children share. */
void *allocate_shared(size_t size);
/* fork(), with a child that does not outlive the caller. */
pid_t start_child(void);
void expect_clean_exit(pid_t child);
/* Runs @body as rank @index of @count in a new process. The ranks share @states. */
pid_t start_rank(struct rank_state *states, int index, int count, void (*body)(void));
/* Runs @body in @count new processes that are each other's ranks. Each opens its own fixture. */
void run_on_ranks(int count, void (*body)(void));
/* The same with the caller's adapter closed first. For tests that alter their process for good. */
void run_in_new_processes(int count, void (*body)(void));

/* Returns once every thread of that rank has stopped. */
void stop_rank(int other);
void resume_rank(int other);
/* Its process has ended, and holds nothing open. */
bool rank_is_gone(int other);

size_t resident_bytes(void);

/* Sets the soft limit, and returns the one before. */
rlim_t set_limit(int resource, rlim_t value);
/* Takes 1,024 descriptors as the limit, and gives up root's exemptions. Call it before the open. */
void become_ordinary_user(void);
/* From now on the system call fails with EPERM, in every thread. */
void deny_system_call(long number);

/* Fails if @function reaches a cancellation point. */
void run_with_cancel_pending(void (*function)(void *), void *argument);

#endif
