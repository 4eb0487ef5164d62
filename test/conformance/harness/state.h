/* SPDX-License-Identifier: BSD-2-Clause */
/* What the ranks of a test share with the process that supervises them. */
#ifndef CONFORMANCE_STATE_H
#define CONFORMANCE_STATE_H

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#ifndef RANKS_MAX
#define RANKS_MAX 4
#endif

struct test {
	const char *file;
	const char *function;
	void (*run)(void);
	int ranks;
	char name[128]; /* topic.function */
};

/*
 * What the supervisor and all the ranks can see of one rank. For a rank on another host it is a
 * copy, which the supervisor keeps up to date, and which has no pid, file or line.
 */
struct rank_state {
	atomic_uint barriers;
	atomic_uint step;
	atomic_uint stops; /* made by its supervisor, for a rank on another host */
	atomic_bool dying;
	atomic_bool is_gone; /* its supervisor has reaped it */
	bool is_remote;
	_Atomic pid_t pid;
	const char *_Atomic file;
	atomic_int line;
	unsigned char offer[256];
};

extern struct rank_state *rank_states;

enum worker_event {
	WORKER_FINISHED,
	WORKER_DIED, /* as the test meant it to */
	WORKER_FAILED,
	/* These are only sent between two hosts. */
	WORKER_CHANGED_STATE,
	WORKER_ASKS_STOP,
	WORKER_ASKS_RESUME,
};

/* Sets a counter of a rank_state, and wakes the ranks that wait for it. */
void set_counter(atomic_uint *counter, unsigned int value);

/* DAT_TEST_ADAPTER, or ofa-v2-shm. */
char *adapter_name(void);
/* The seed of the random tests: DAT_TEST_SEED, or 1. */
uint64_t test_seed(void);

#endif
