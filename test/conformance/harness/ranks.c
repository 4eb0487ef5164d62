/* SPDX-License-Identifier: BSD-2-Clause */
/* What the processes and threads of one test use to keep in step, with no help from DAT. */
#define INSIDE_HARNESS
#include "harness.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct rank_state *rank_states;
int rank;
int rank_count;
void (*rank_relay)(enum worker_event event, int target);

void trace(const char *file, int line)
{
	atomic_store_explicit(&rank_states[rank].file, file, memory_order_relaxed);
	atomic_store_explicit(&rank_states[rank].line, line, memory_order_relaxed);
}

void set_counter(atomic_uint *counter, unsigned int value)
{
	*counter = value;
	syscall(SYS_futex, counter, FUTEX_WAKE, INT_MAX, NULL);
}

static void publish(atomic_uint *counter, unsigned int value)
{
	set_counter(counter, value);
	if (rank_relay)
		rank_relay(WORKER_CHANGED_STATE, rank);
}

/* A rank that never arrives fails by its own deadline, or by the runner's. */
static void sleep_until(atomic_uint *counter, unsigned int value)
{
	for (unsigned int seen; (seen = *counter) < value;)
		syscall(SYS_futex, counter, FUTEX_WAIT, seen, NULL);
}

void barrier(void)
{
	const unsigned int reached = rank_states[rank].barriers + 1;

	publish(&rank_states[rank].barriers, reached);
	for (int other = 0; other < rank_count; other++)
		sleep_until(&rank_states[other].barriers, reached);
}

void announce_step(unsigned int step)
{
	publish(&rank_states[rank].step, step);
}

void await_step(int other, unsigned int step)
{
	sleep_until(&rank_states[other].step, step);
}

static void offer(const void *data, size_t size)
{
	assert_true(size <= sizeof(rank_states->offer));
	memcpy(rank_states[rank].offer, data, size);
	barrier();
}

void gather(const void *mine, void *all, size_t size)
{
	offer(mine, size);
	for (int other = 0; other < rank_count; other++)
		memcpy((char *)all + (size_t)other * size, rank_states[other].offer, size);
	barrier();
}

void broadcast(int root, void *data, size_t size)
{
	offer(data, size);
	memcpy(data, rank_states[root].offer, size);
	barrier();
}

void die(void)
{
	rank_states[rank].dying = true;
	publish(&rank_states[rank].barriers, UINT_MAX);
	raise(SIGKILL);
	abort();
}

uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

void pause_for(uint64_t microseconds)
{
	usleep((useconds_t)microseconds);
}

void fail_after(uint64_t deadline, const char *condition)
{
	if (now() > deadline)
		fail_msg("gave up waiting for: %s", condition);
	/* Yielding every time would hide what a provider does for a consumer that really spins. */
	if (now() % 16 == 0)
		sched_yield();
}

/* The stack is as small as dapltest's. */
pthread_t start_thread(void *(*function)(void *), void *argument)
{
	size_t least = (size_t)PTHREAD_STACK_MIN;
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	assert_int_equal(pthread_attr_setstacksize(&attr, least > 64 * KiB ? least : 64 * KiB), 0);
	assert_int_equal(pthread_create(&thread, &attr, function, argument), 0);
	pthread_attr_destroy(&attr);
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	assert_int_equal(pthread_join(thread, &result), 0);
	return result;
}

uint32_t random_below(uint64_t *state, size_t bound)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)((*state >> 32) * bound >> 32);
}

uint64_t test_seed(void)
{
	const char *text = getenv("DAT_TEST_SEED");

	return text ? strtoull(text, NULL, 0) : 1;
}
