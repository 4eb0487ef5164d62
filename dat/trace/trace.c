/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads DAT_TRACE and DAT_STATS at the first call, and passes each call to whichever is on. */
#include "dat/trace/trace.h"

#include "common/settings.h"
#include "dat/handle.h"
#include "dat/settings.h"
#include "dat/trace/stats.h"
#include "dat/trace/timeline.h"

#include <errno.h>
#include <pthread.h>

const DAT_SETTING trace_folder_setting = {
	.name = "DAT_TRACE",
	.help = "the folder in which each process writes a trace of its DAT calls",
	.kind = DAT_SETTING_TEXT,
};

const DAT_SETTING trace_size_setting = {
	.name = "DAT_TRACE_SIZE",
	.help = "the size in MiB at which a process's trace stops",
	.kind = DAT_SETTING_NUMBER,
	.default_value = 64,
	.minimum = 1,
	.maximum = 1 << 20,
};

const DAT_SETTING trace_stats_setting = {
	.name = "DAT_STATS",
	.help = "1 prints a summary of transfers, registrations and waits at close or exit",
	.kind = DAT_SETTING_NUMBER,
	.maximum = 1,
};

struct direct_handles registry_direct_handles = { .objects_above = UINTPTR_MAX };

static pthread_once_t configured = PTHREAD_ONCE_INIT;
static atomic_bool has_trace;
static atomic_bool has_stats;

static void after_fork_in_child(void)
{
	if (has_trace)
		timeline_after_fork();
	if (has_stats)
		stats_after_fork();
}

/* This runs after the program's exit handlers, which may still call DAT. */
__attribute__((destructor)) static void at_exit(void)
{
	if (has_trace)
		timeline_at_exit();
	if (has_stats)
		stats_at_exit();
}

/* It may allocate: before the first call, the consumer's allocator has no handle to call DAT with.
 */
static void configure(void)
{
	const char *folder = setting_text(&trace_folder_setting);

	if (folder) {
		timeline_configure(folder, setting_number(&trace_size_setting));
		has_trace = true;
	}
	if (setting_number(&trace_stats_setting)) {
		has_stats = stats_configure();
		if (!has_stats)
			registry_log(TOPIC_ERRORS, "DAT_STATS: no memory for the counters");
	}
	if (has_trace || has_stats) {
		pthread_atfork(NULL, NULL, after_fork_in_child);
	} else {
		registry_direct_handles.ias_below = IA_TABLE_SIZE;
		registry_direct_handles.objects_above = IA_TABLE_SIZE - 1;
	}
}

void trace_enter(struct trace_call *call, const struct trace_signature *signature,
		 const void *const *values)
{
	int saved_errno = errno;

	pthread_once(&configured, configure);
	call->signature = signature;
	call->values = values;
	call->role = signature->role;
	if (call->role == ROLE_WAIT && call_number(call, FORMAT_TIMEOUT) == 0)
		call->role = ROLE_POLL;
	if (has_trace)
		timeline_enter(call);
	if (has_stats)
		stats_enter(call);
	if (has_trace || has_stats)
		call->start = trace_clock(CLOCK_MONOTONIC);
	errno = saved_errno;
}

DAT_RETURN trace_leave(struct trace_call *call, DAT_RETURN status)
{
	int saved_errno = errno;

	if (!has_trace && !has_stats)
		return status;
	call->end = trace_clock(CLOCK_MONOTONIC);
	call->status = status;
	if (has_trace)
		timeline_leave(call);
	if (has_stats)
		stats_leave(call);
	errno = saved_errno;
	return status;
}
