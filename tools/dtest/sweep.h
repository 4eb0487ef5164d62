/* SPDX-License-Identifier: BSD-2-Clause */
/* Latency and bandwidth of each operation, size by size. */
#ifndef TOOLS_DTEST_SWEEP_H
#define TOOLS_DTEST_SWEEP_H

#include "tools/lib/tool.h"

struct sweep {
	uint32_t operations; /* a bit for each; 0 for all that the adapter has */
	uint32_t sizes[256];
	uint32_t size_count;
	uint32_t iterations; /* 0 for as many as fit the duration */
	uint32_t duration_ms;
	uint32_t window;
	uint32_t signal_every;
	uint32_t check_each;
};

/* Connects and runs it. Whatever is 0 gets its default. */
void sweep_run(struct sweep *sweep);

#endif
