/* SPDX-License-Identifier: BSD-2-Clause */
/* DAT_STATS: counts what calls do. It takes no lock and makes no system call until it prints. */
#ifndef DAT_TRACE_STATS_H
#define DAT_TRACE_STATS_H

#include "dat/trace/call.h"

/* Returns false if there is no memory. */
bool stats_configure(void);

void stats_enter(struct trace_call *call);
void stats_leave(struct trace_call *call);

void stats_after_fork(void);
void stats_at_exit(void);

#endif
