/* SPDX-License-Identifier: BSD-2-Clause */
/* A long, paced load in which both sides keep falling asleep and being woken. */
#include "census.h"
#include "flow.h"

#include <stdio.h>

#define CYCLES_TO_WARM_UP 2
#define BURSTS_PER_CYCLE 50

TEST_ON_RANKS(2, with_every_byte_checked)
{
	const unsigned int seconds = stress_count(2);
	const uint64_t end = now() + (uint64_t)seconds * SECOND;
	struct hub *hub = hub_create(1, provider_is("SHM") ? 20 : 16);
	struct flow *flow = flow_between_ranks(hub);
	uint64_t random = test_seed() + (uint64_t)rank;
	unsigned int cycles = 0;
	struct census before;

	for (int i = 0; i < CYCLES_TO_WARM_UP; i++)
		flow_cycle(&random);
	flow_run(flow, 100);
	hub_barrier(hub);
	before = take_census();
	for (unsigned int bursts = 1; now() < end; bursts++) {
		const uint64_t start = now();
		uint64_t rest;

		flow_run(flow, random_scale(&random, 7));
		if (bursts % BURSTS_PER_CYCLE == 0) {
			flow_cycle(&random);
			cycles++;
		}
		/* At most a quarter of the time is spent working. */
		rest = now() + 3 * (now() - start) + random_scale(&random, 14);
		while (now() < rest && now() < end)
			assert_null(hub_step(hub, (DAT_TIMEOUT)random_scale(&random, 15)));
	}
	hub_barrier(hub);
	printf("rank %d, %u s: %ju operations, %ju MiB checked, %u short connections\n", rank,
	       seconds, (uintmax_t)hub->operations, (uintmax_t)(hub->bytes / MiB), cycles);
	assert_true(holds_no_more_than(before, heap_allowance()));
	barrier();
	flow_disconnect(flow, DAT_CLOSE_GRACEFUL_FLAG);
	flow_finish(flow);
	hub_free(hub);
}
