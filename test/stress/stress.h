/* SPDX-License-Identifier: BSD-2-Clause */
/* What the stress tests add to the conformance harness: counts and children. */
#ifndef STRESS_H
#define STRESS_H

#include "test/conformance/harness/fixture.h"

#include <sys/types.h>

/* DAT_STRESS_COUNT, or @usual. */
unsigned int stress_count(unsigned int usual);
bool provider_is(const char *name);
/* What the heap may grow by with no leak. */
size_t heap_allowance(void);
/* From 1 to 2^@bits, with every order of magnitude as likely as the next. */
uint32_t random_scale(uint64_t *state, unsigned int bits);
/* Empties the asynchronous EVD, where a device may report broken connections too. */
void drain_breakages(void);
/* Zeroed memory that children share. */
void *allocate_shared(size_t size);

/* fork(), with a child that does not outlive the caller. */
pid_t start_child(void);
void expect_clean_exit(pid_t child);
/* Runs @body in @count new processes that are each other's ranks. Each opens its own fixture. */
void run_on_ranks(int count, void (*body)(void));

#endif
