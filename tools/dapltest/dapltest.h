/* SPDX-License-Identifier: BSD-2-Clause */
/* The modes of dapltest. */
#ifndef TOOLS_DAPLTEST_DAPLTEST_H
#define TOOLS_DAPLTEST_DAPLTEST_H

#include "tools/lib/bench.h"
#include "tools/lib/options.h"

enum test {
	TEST_SERVER,
	TEST_TRANSACTION,
	TEST_PERFORMANCE,
	TEST_QUIT,
	TEST_LIMIT,
	TEST_FUNCTION
};

struct mode {
	const struct flag *flags;
	void (*operand)(const char *word);
	/* Checks the command line as a whole. */
	void (*validate)(void);
	/* With the adapter open. If there is a server, it runs this too. */
	void (*run)(void);
};

extern const struct mode transaction_mode, performance_mode, limit_mode, function_mode;

/* Runs each client's test in a process of its own, until one says quit. Returns the exit status. */
int serve(bool (*serve_client)(void));

/* The `SR|RW|RR [SIZE [SEGMENTS]]` of a command line. */
struct transfer {
	uint32_t operation;
	uint32_t segment_size;
	uint32_t segments;
	uint32_t words_taken;
};

extern const char *const transfer_names[];

void transfer_take_word(struct transfer *transfer, const char *word);

#endif
