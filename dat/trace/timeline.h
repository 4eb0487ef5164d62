/* SPDX-License-Identifier: BSD-2-Clause */
/* DAT_TRACE: turns calls into the events of the trace. */
#ifndef DAT_TRACE_TIMELINE_H
#define DAT_TRACE_TIMELINE_H

#include "dat/trace/call.h"

void timeline_configure(const char *name, uint32_t mebibytes);

void timeline_enter(struct trace_call *call);
void timeline_leave(struct trace_call *call);

void timeline_after_fork(void);
void timeline_at_exit(void);

#endif
