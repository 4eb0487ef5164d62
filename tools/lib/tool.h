/* SPDX-License-Identifier: BSD-2-Clause */
/* What every part of a test tool knows: which tool it is, its settings, and how it ends. */
#ifndef TOOLS_LIB_TOOL_H
#define TOOLS_LIB_TOOL_H

#include <dat2/udat.h>

#include <dat2/dat_ib_extensions.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdnoreturn.h>
#include <sys/param.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define MAX_BYTES (1U << 30)
#define MAX_ITERATIONS 100000000U
#define MAX_SEGMENTS 64U

/* Each program defines one. */
struct tool {
	const char *name;
	const char *synopsis;
	const char *examples;
	int usage_status;
	/* dapl 2.1's tool of this name calls the qualifier directly, with no TCP connection. */
	bool old_client_calls_qualifier;
	/* Prints the line that scripts look for. May be NULL. */
	void (*verdict)(bool passed);
};

enum wait_mode {
	MODE_UNSET,
	MODE_POLL,
	MODE_WAIT,
	MODE_CNO
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV
};

struct settings {
	const char *host;
	const char *adapter;
	uint32_t cpus[2];
	uint32_t cpu_count;
	uint32_t server;
	uint32_t loopback;
	uint32_t qualifier;
	uint32_t port;
	uint32_t mode;
	uint32_t format;
	uint32_t qos;
	uint32_t accept_delay;
	uint32_t timeout;
	uint32_t verbose;
};

extern const struct tool tool;
extern struct settings settings;

/* Both tell the user and the peer why, and end the process. Any thread may call them. */
noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
noreturn void fail_by_signal(int number);

/* Prints the verdict and gives main its return value. */
int succeed(void);

/* Replaces what a terminal would act on. */
void make_printable(char *text);

/* The names of a status. The text lasts until the thread's next call. */
const char *status_text(DAT_RETURN status);
noreturn void fail_call(const char *call, DAT_RETURN status);

static inline void must_succeed(DAT_RETURN status, const char *call)
{
	if (status != DAT_SUCCESS)
		fail_call(call, status);
}

#define MUST(call) must_succeed(call, #call)

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t size);

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline double seconds_since(uint64_t start_ns)
{
	return (double)(now_ns() - start_ns) / 1e9;
}

/* The server half of --loopback leaves all the talking to the client half. */
static inline bool is_silent(void)
{
	return settings.loopback && settings.server;
}

#endif
