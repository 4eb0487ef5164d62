/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How tests are declared and run. The supervisor never calls DAT: it hands each test to one or
 * more worker processes, the test's ranks, and replaces them if one fails, crashes or hangs. An
 * assertion may therefore fail in any thread of any rank.
 */
#ifndef CONFORMANCE_HARNESS_H
#define CONFORMANCE_HARNESS_H

#include "assertions.h"
#include "state.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KiB ((size_t)1024)
#define MiB (1024 * KiB)

/* Times are in microseconds, as in DAT. */
#define MILLISECOND 1000U
#define SECOND (1000 * MILLISECOND)
/* The longest wait for something that must happen. */
#define EVENT_TIMEOUT (20 * SECOND)
/* How long to watch for something that must not happen. */
#define QUIET_TIME (10 * MILLISECOND)

void register_test(struct test *test);

/* Declares a test whose body runs in @count processes at once. */
#define TEST_ON_RANKS(count, function)                                                  \
	static void function(void);                                                     \
	__attribute__((constructor)) static void register_##function(void)              \
	{                                                                               \
		static struct test test = { __FILE__, #function, function, count, "" }; \
		register_test(&test);                                                   \
	}                                                                               \
	static void function(void)
#define TEST(function) TEST_ON_RANKS(1, function)

extern int rank;
extern int rank_count;

/* Set between two hosts. It has the supervisor pass an event about rank @target on. */
extern void (*rank_relay)(enum worker_event event, int target);
/* The odd ranks are on a second host, or in a network namespace that stands in for one. */
bool ranks_span_hosts(void);

/* Evaluates @expression, and leaves its place in the test for the report of a failure. */
#ifdef INSIDE_HARNESS
#define TRACED(expression) (expression)
#else
#define TRACED(expression) (trace(__FILE__, __LINE__), (expression))
#endif
void trace(const char *file, int line);

/* Waits, with no DAT call, for every living rank. */
void barrier(void);
/* Tells the other ranks how far this one has come, without waiting for them. Steps only rise. */
void announce_step(unsigned int step);
void await_step(int other, unsigned int step);
/* Fills @all with the @size bytes that each rank offers. */
void gather(const void *mine, void *all, size_t size);
/* Gives every rank the bytes that @root has. */
void broadcast(int root, void *data, size_t size);
/* Ends this rank by SIGKILL, which is then no failure. */
[[noreturn]] void die(void);

uint64_t now(void);
void pause_for(uint64_t microseconds);
void fail_after(uint64_t deadline, const char *condition);
/* Spins until @condition holds. */
#define await(condition)                                                                  \
	for (uint64_t deadline_ = TRACED(now()) + (uint64_t)EVENT_TIMEOUT; !(condition);) \
	fail_after(deadline_, #condition)

pthread_t start_thread(void *(*function)(void *), void *argument);
void *join_thread(pthread_t thread);

/* A repeatable number from 0 to @bound - 1. */
uint32_t random_below(uint64_t *state, size_t bound);

/* Why the open adapter cannot run this test, or NULL. */
const char *exclusion_reason(const char *test_name);

#endif
