/* SPDX-License-Identifier: BSD-2-Clause */
/* What this process holds, for the tests that look for leaks. */
#ifndef STRESS_CENSUS_H
#define STRESS_CENSUS_H

#include <stddef.h>

struct census {
	size_t descriptors;
	size_t threads;
	size_t shared_mappings; /* shm segments and device queues */
	size_t heap;		/* bytes in use */
};

struct census take_census(void);
/* Waits a while for it to be so, and otherwise says what has grown. */
bool holds_no_more_than(struct census before, size_t heap_allowance);

#endif
