/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program replaces the allocator, as an MPI does. It can fail an allocation, and it can run a
 * hook, under a lock of its own, in every allocator call of every thread and before every fork.
 *
 * With DAT_TEST_ALLOCATOR=reentrant, all tests run with a hook that frees an LMR of the spare IA
 * and registers it again.
 */
#ifndef CONFORMANCE_ALLOCATOR_H
#define CONFORMANCE_ALLOCATOR_H

#include "fixture.h"

/* This thread's calls of malloc and calloc so far, and the one that is to fail. */
extern thread_local unsigned long allocations, failing_allocation;

typedef void allocator_hook(void);

/* Returns the hook before, which is then no longer running. A forked child has no hook. */
allocator_hook *set_allocator_hook(allocator_hook *hook);
/* The hook's own allocations never run it. From now on, neither do this thread's. */
void exempt_thread_from_allocator_hook(void);

/* One entry of a registration cache. */
struct cached_lmr {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_LMR_HANDLE lmr;
	unsigned long replacements;
	uint8_t bytes[64];
};

void cached_lmr_create(struct cached_lmr *cached, DAT_IA_HANDLE ia);
/* dat_lmr_free, and then dat_lmr_create. */
void cached_lmr_replace(struct cached_lmr *cached);
void cached_lmr_free(struct cached_lmr *cached);

#endif
