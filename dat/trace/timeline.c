/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * DAT_TRACE. A call writes a "B" event as it begins, and replaces it with an "X" event when it
 * returns, so a call that hangs or crashes is in the file. A thread's run of empty polls is one
 * event, which is treated in the same way.
 */
#include "dat/trace/timeline.h"

#include "dat/settings.h"
#include "dat/trace/describe.h"
#include "dat/trace/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MOST_RUNS 64
#define HANDLES_SHOWN 8
#define RUN_REFRESH_NS (NS_PER_SECOND / 10)

struct poll_run {
	pid_t tid; /* or 0, if the slot is free */
	bool is_in_poll;
	uint64_t count;
	uint64_t start;
	uint64_t end;
	uint64_t refreshed;
	DAT_HANDLE handles[HANDLES_SHOWN];
	struct file_span span;
};

static char folder[PATH_MAX];
static off_t size_limit;

/* Nothing allocates under the lock, and no signal handler runs. A forked child starts afresh. */
static struct {
	pthread_mutex_t lock;
	atomic_bool is_stopped;
	int error;	    /* the first under this hold of the lock */
	_Atomic(pid_t) pid; /* or 0, before the first call */
	struct trace_file file;
	struct poll_run runs[MOST_RUNS];
	struct json line;
} timeline = { .lock = PTHREAD_MUTEX_INITIALIZER };

void timeline_configure(const char *name, uint32_t mebibytes)
{
	/* A child that is forked after chdir() uses the same folder. */
	size_t length = name[0] != '/' && getcwd(folder, sizeof(folder)) ? strlen(folder) : 0;

	snprintf(folder + length, sizeof(folder) - length, "%s%s", length ? "/" : "", name);
	size_limit = (off_t)mebibytes << 20;
}

static void open_event(struct json *line, const char *name)
{
	line->length = 0;
	json_append(line, FILE_LINE_START "{\"name\":\"%s\",\"args\":{", name);
}

/* @end counts only in phase X. */
static void close_event(struct json *line, char phase, pid_t tid, uint64_t start, uint64_t end)
{
	json_append(line, "},\"ph\":\"%c\",\"pid\":%d,\"tid\":%d", phase, (pid_t)timeline.pid, tid);
	json_microseconds(line, "ts", start);
	if (phase == 'X')
		json_microseconds(line, "dur", end - start);
	json_append(line, "}");
}

static void note(int error)
{
	timeline.error = timeline.error ?: error;
}

/* Once the trace has stopped, a call that returns must still not look as if it hung. */
static void put(struct file_span *span, struct json *line)
{
	if (!timeline.is_stopped && !timeline.error)
		note(trace_file_replace(&timeline.file, span, line));
	if (timeline.is_stopped || timeline.error)
		note(trace_file_erase(&timeline.file, span));
}

static void start_file(void)
{
	uint64_t now = trace_clock(CLOCK_MONOTONIC);
	struct json *line = &timeline.line;
	struct utsname system;

	timeline.pid = getpid();
	uname(&system);
	for (char *slash; (slash = strchr(system.nodename, '/'));)
		*slash = '_';
	note(trace_file_create(&timeline.file, folder, system.nodename, size_limit));

	open_event(line, "process_name");
	json_text(line, "name", program_invocation_short_name);
	json_text(line, "host", system.nodename);
	json_microseconds(line, "unix_time", trace_clock(CLOCK_REALTIME));
	close_event(line, 'M', timeline.pid, now, 0);
	put(&(struct file_span){}, line);
}

static void write_run(struct poll_run *run, char phase)
{
	struct json *line = &timeline.line;

	open_event(line, "empty polls");
	json_uint(line, "count", run->count);
	json_open(line, "handles", '[');
	for (size_t i = 0; i < HANDLES_SHOWN && run->handles[i]; i++)
		json_pointer(line, NULL, run->handles[i]);
	json_append(line, "]");
	if (phase == 'B')
		json_microseconds(line, "latest", run->end);
	close_event(line, phase, run->tid, run->start, run->end);
	put(&run->span, line);
	run->refreshed = run->end;
}

static void end_run(struct poll_run *run)
{
	write_run(run, 'X');
	run->tid = 0;
}

static struct poll_run *find_run(pid_t tid)
{
	for (size_t i = 0; i < MOST_RUNS; i++) {
		if (timeline.runs[i].tid == tid)
			return &timeline.runs[i];
	}
	return NULL;
}

/* A thread that exits leaves its run behind, so the one that is longest idle makes way. */
static struct poll_run *start_run(const struct trace_call *call)
{
	struct poll_run *run = find_run(0);

	if (!run) {
		run = timeline.runs;
		for (size_t i = 1; i < MOST_RUNS; i++) {
			if (timeline.runs[i].end < run->end)
				run = &timeline.runs[i];
		}
		end_run(run);
	}
	*run = (struct poll_run){ .tid = call->tid, .start = call->start, .span = call->span };
	return run;
}

static void extend_run(struct poll_run *run, const struct trace_call *call)
{
	DAT_HANDLE handle = call_pointer_at(call, 0);
	size_t slot = 0;
	bool is_new;

	while (slot < HANDLES_SHOWN && run->handles[slot] && run->handles[slot] != handle)
		slot++;
	is_new = slot < HANDLES_SHOWN && !run->handles[slot];
	if (is_new)
		run->handles[slot] = handle;
	run->is_in_poll = false;
	run->count++;
	run->end = call->end;
	if (is_new || run->end - run->refreshed >= RUN_REFRESH_NS)
		write_run(run, 'B');
}

static const char *stop_reason(int error)
{
	if (error == EFBIG && timeline.file.size >= size_limit)
		return "it has reached DAT_TRACE_SIZE";
	/* Unlike strerror(), this loads no translation. */
	return strerrordesc_np(error) ?: "unknown error";
}

static void stop(const char *reason)
{
	timeline.is_stopped = true;
	if (!timeline.file.is_open)
		return;
	for (size_t i = 0; i < MOST_RUNS; i++) {
		if (timeline.runs[i].tid)
			end_run(&timeline.runs[i]);
	}
	open_event(&timeline.line, "trace stopped");
	json_text(&timeline.line, "reason", reason);
	close_event(&timeline.line, 'i', gettid(), trace_clock(CLOCK_MONOTONIC), 0);
	trace_file_append_last(&timeline.file, &timeline.line);
}

static void lock(struct trace_guard *guard)
{
	trace_guard_enter(guard);
	pthread_mutex_lock(&timeline.lock);
	timeline.error = 0;
}

static void unlock(const struct trace_guard *guard)
{
	int error = timeline.error;
	const char *reason = error && !timeline.is_stopped ? stop_reason(error) : NULL;
	bool is_open = timeline.file.is_open;
	bool has_failed;

	if (reason)
		stop(reason);
	has_failed = timeline.file.has_failed;
	timeline.file.has_failed = false;
	pthread_mutex_unlock(&timeline.lock);
	/* Without the lock, since logging allocates. */
	if (reason)
		registry_log(TOPIC_ERRORS, "DAT_TRACE: %s in %s: %s",
			     is_open ? "stopped writing the trace" : "cannot write a trace", folder,
			     reason);
	trace_guard_leave(guard, has_failed || error);
}

/* So it is in a child of _Fork(), and in a fork handler that runs before ours. */
static bool has_parents_file(void)
{
	return timeline.pid && timeline.pid != getpid();
}

void timeline_enter(struct trace_call *call)
{
	struct trace_guard guard;
	struct poll_run *run;

	call->tid = timeline.is_stopped || has_parents_file() ? 0 : gettid();
	if (!call->tid)
		return;
	call->span = (struct file_span){};
	open_event(&call->line, call->signature->name);
	trace_describe_arguments(call);

	lock(&guard);
	if (!timeline.pid)
		start_file();
	run = find_run(call->tid);
	if (run && call->role == ROLE_POLL) {
		run->is_in_poll = true;
	} else {
		size_t open_length = call->line.length;

		if (run)
			end_run(run);
		close_event(&call->line, 'B', call->tid, trace_clock(CLOCK_MONOTONIC), 0);
		put(&call->span, &call->line);
		call->line.length = open_length;
	}
	unlock(&guard);
}

void timeline_leave(struct trace_call *call)
{
	bool is_empty_poll = call_is_empty_poll(call);
	struct trace_guard guard;
	struct poll_run *run;

	/* The thread differs if it forked during the call, whose event is then the parent's. */
	if (!call->tid || call->tid != gettid())
		return;
	if (!is_empty_poll)
		trace_describe_results(call);

	lock(&guard);
	run = find_run(call->tid);
	/* A run that began inside this call ends inside it. */
	if (run && (!is_empty_poll || run->start > call->start)) {
		end_run(run);
		run = NULL;
	}
	if (is_empty_poll) {
		extend_run(run ?: start_run(call), call);
	} else {
		close_event(&call->line, 'X', call->tid, call->start, call->end);
		put(&call->span, &call->line);
	}
	unlock(&guard);
}

void timeline_after_fork(void)
{
	struct trace_guard guard;

	trace_guard_enter(&guard);
	if (timeline.file.is_open)
		close(timeline.file.fd);
	memset(&timeline, 0, sizeof(timeline));
	pthread_mutex_init(&timeline.lock, NULL);
	trace_guard_leave(&guard, false);
}

void timeline_at_exit(void)
{
	struct trace_guard guard;

	if (!timeline.pid || has_parents_file())
		return;
	lock(&guard);
	for (size_t i = 0; i < MOST_RUNS; i++) {
		if (timeline.runs[i].tid && !timeline.runs[i].is_in_poll)
			end_run(&timeline.runs[i]);
	}
	if (timeline.file.is_open)
		note(trace_file_trim(&timeline.file));
	unlock(&guard);
}
