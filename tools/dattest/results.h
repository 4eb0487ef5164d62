/* SPDX-License-Identifier: BSD-2-Clause */
/* Progress, the verdict and the JSON report. */
#ifndef DATTEST_RESULTS_H
#define DATTEST_RESULTS_H

#include "host.h"

/* The client is also the only host of a run that has one. */
enum role {
	ROLE_CLIENT,
	ROLE_SERVER,
	ROLE_COUNT
};

/* In rising order: a test has the higher status of its two hosts. */
enum status : uint8_t {
	STATUS_PASSED,
	STATUS_SKIPPED,
	STATUS_FAILED,
	STATUS_COUNT
};

/* How a test went on one host. It is sent to the other as it is. */
struct outcome {
	enum status status;
	/* Why it was skipped, or how it failed. It may be empty if the other host is the cause. */
	char text[4095];
};

static inline enum role own_role(void)
{
	return settings.server ? ROLE_SERVER : ROLE_CLIENT;
}

static inline enum role peer_role(void)
{
	return settings.server ? ROLE_CLIENT : ROLE_SERVER;
}

const char *role_name(enum role role);

/* Call it before anything is printed. Under --json, the lines for people go to standard error. */
void results_open(void);
void results_add_host(enum role role, const struct host *host);
/* @planned is the number of tests that the run is to have. */
void results_start(size_t planned);

void results_begin_test(const char *name);
enum status results_end_test(const struct outcome outcomes[static ROLE_COUNT]);
/* The same for the workers' exit, which is reported only if it fails. */
void results_note_exit(const struct outcome outcomes[static ROLE_COUNT]);

/* Prints the verdict and returns the exit status. @error is why the run ended early, or NULL. */
int results_finish(const char *error);
/* Ends the program with the report of what has run so far. */
noreturn void give_up(const char *format, ...) PRINTF_LIKE(1);

#endif
