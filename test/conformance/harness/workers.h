/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The worker processes in which tests run, for the program that supervises them: the cmocka runner,
 * or dattest. The supervisor never calls DAT. Workers outlive a test, as loading a provider is
 * slow.
 */
#ifndef CONFORMANCE_WORKERS_H
#define CONFORMANCE_WORKERS_H

#include "state.h"

#include <stdio.h>

#define TESTS_MAX 1024
/* These tests sleep for many seconds, so only a pattern that starts with this chooses them. */
#define SLOW_TOPIC "timeouts."

/* Which of a test's ranks run here. Between two hosts, each has a supervisor. */
enum placement {
	PLACE_ALL_RANKS,
	PLACE_EVEN_RANKS,
	PLACE_ODD_RANKS,
};

struct worker_message {
	enum worker_event event;
	int target;	       /* of WORKER_ASKS_STOP and WORKER_ASKS_RESUME */
	const char *exclusion; /* of WORKER_FINISHED: why the test did not run, or NULL */
	int status;	       /* of WORKER_DIED and WORKER_FAILED: the wait status */
};

/* Returns how many match the extended glob @pattern. */
size_t tests_choose(const char *pattern, const struct test *chosen[static TESTS_MAX]);
/* NULL if no test has exactly that name. */
const struct test *tests_find(const char *name);

/* Workers print to the descriptor @output, or to the supervisor's own streams if it is -1. */
void workers_init(enum placement placement, int output);
/* Starts the ranks that run here, and marks the others as remote in rank_states. */
void workers_start(const struct test *test);
/* Readable when that rank has a message. */
int worker_socket(int index);
struct worker_message worker_receive(int index);
/* Returns once the worker has stopped, or ended. */
void worker_stop(int index);
void worker_resume(int index);
/* Ends the ranks of a test that has failed, and prints how far each came. */
void workers_kill(const struct test *test, FILE *log);
/* Prints the end of a rank that has failed. */
void worker_print_failure(int index, int status, FILE *log);
/* Tells all workers to exit. This is when a sanitizer reports leaks. False if one fails to. */
bool workers_exit_cleanly(int timeout_ms, FILE *log);

#endif
