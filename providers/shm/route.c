/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Picks the route of a large message by what each has cost lately. The ring's two copies win
 * between CPUs that share a cache, and only while both processes keep running and polling. No
 * table of the host's caches tells that, least of all in a virtual machine.
 */
#include "providers/shm/route.h"

#include "common/util.h"

/*
 * The last message of a trial counts. Those before it fault the pages in and warm the caches, so a
 * trial goes on while each is quicker than the last by this part.
 */
#define TRIAL_LENGTH 3U
#define WARMING_GAIN 16U
/* The dearer route is tried again once the other has taken this many times as long as that. */
#define TRIAL_SHARE 32U
#define SMOOTHING 8U
/* Longer than an interrupt or a few page faults, and shorter than a time slice. */
#define STALL_NANOSECONDS 250000U
#define SLOWEST_BYTES_PER_NANOSECOND 4U
#define LEAST_POWER 14

_Static_assert(SHM_CHOICE_SIZE_MIN >> LEAST_POWER == 1 &&
		       SHM_CHOICE_SIZE_MAX >> LEAST_POWER < 1U << SHM_SIZE_CLASSES,
	       "every size has a record");

static struct shm_route_record *record_for(struct shm_routes *routes, uint32_t length)
{
	return &routes->by_size[31 - __builtin_clz(length >> LEAST_POWER)];
}

static enum shm_route cheaper(const struct shm_route_record *record)
{
	const uint64_t ring = record->costs[SHM_ROUTE_RING];

	if (ring && ring < record->costs[SHM_ROUTE_REFERENCE])
		return SHM_ROUTE_RING;
	return SHM_ROUTE_REFERENCE;
}

enum shm_route shm_route_choose(struct shm_routes *routes, uint32_t length)
{
	struct shm_route_record *record = record_for(routes, length);
	const enum shm_route best = cheaper(record);
	const enum shm_route other = best == SHM_ROUTE_RING ? SHM_ROUTE_REFERENCE : SHM_ROUTE_RING;

	if (record->warm_ups < TRIAL_LENGTH)
		return SHM_ROUTE_REFERENCE;
	if (record->trial_left) {
		record->trial_left--;
		return record->on_trial;
	}
	record->spent += record->costs[best];
	if (record->spent > record->costs[other] * TRIAL_LENGTH * TRIAL_SHARE) {
		record->spent = 0;
		record->on_trial = other;
		record->trial_left = TRIAL_LENGTH;
	}
	return best;
}

static uint64_t cost_of(uint32_t length, uint64_t nanoseconds)
{
	return (nanoseconds << 16) / length;
}

void shm_route_took(struct shm_routes *routes, uint32_t length, enum shm_route route,
		    uint64_t nanoseconds)
{
	struct shm_route_record *record;
	uint64_t cost, known;
	bool warming;

	if (!shm_route_is_open(length))
		return;
	record = record_for(routes, length);
	cost = cost_of(length, nanoseconds);
	known = record->costs[route];
	warming = cost < known - known / WARMING_GAIN;
	if (record->warm_ups < TRIAL_LENGTH) {
		record->warm_ups += record->warm_ups < TRIAL_LENGTH - 1 || !warming;
	} else if (route == cheaper(record)) {
		/* One interrupt must not tip the scales. */
		cost = (known * (SMOOTHING - 1) + MIN(cost, 2 * known)) / SMOOTHING;
	} else if (warming && route == record->on_trial && !record->trial_left) {
		record->trial_left = 1;
	}
	record->costs[route] = cost;
}

bool shm_route_stalled(struct shm_routes *routes, uint32_t length, uint64_t nanoseconds)
{
	struct shm_route_record *record = record_for(routes, length);

	if (nanoseconds < STALL_NANOSECONDS + length / SLOWEST_BYTES_PER_NANOSECOND)
		return false;
	record->costs[SHM_ROUTE_RING] = cost_of(length, nanoseconds);
	record->trial_left = 0;
	return true;
}
