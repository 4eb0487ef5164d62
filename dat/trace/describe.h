/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts a call's arguments, results and events into its line. */
#ifndef DAT_TRACE_DESCRIBE_H
#define DAT_TRACE_DESCRIBE_H

#include "dat/trace/call.h"

void trace_describe_arguments(struct trace_call *call);
void trace_describe_results(struct trace_call *call);

#endif
