/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread that watches for Ctrl-C, stalls and the peer's end, so that timed loops need not. */
#ifndef TOOLS_LIB_WATCH_H
#define TOOLS_LIB_WATCH_H

#include <stdatomic.h>

#include "tool.h"

/* Steps done in the current task. It has a cache line to itself, as timed loops store to it. */
struct progress {
	alignas(128) _Atomic uint64_t done;
};

extern struct progress progress;

/* Call before any other thread exists: all of them must inherit its blocked signals. */
void watch_start(void);
void watch_stop(void);

/* From now on, the thread calls peer_read() whenever the socket has something. */
void watch_socket(int fd);

/* Shows that the test is alive, outside a task. */
void watch_pet(void);

/* Keeps the other threads from printing or failing, for good. */
void watch_freeze(void);

/* Reports what a task has done, from whichever thread ends it. */
typedef void task_report(uint64_t done, double seconds, const char *status);

/* If Ctrl-C comes before task_end(), the report, which may be NULL, has the status "partial". */
void task_begin(const char *name, uint64_t total, task_report *report_task);
void task_end(void);

static inline void progress_set(uint64_t done)
{
	atomic_store_explicit(&progress.done, done, memory_order_release);
}

static inline void progress_add(void)
{
	atomic_fetch_add_explicit(&progress.done, 1, memory_order_relaxed);
}

#endif
