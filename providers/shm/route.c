/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Picks the route of a large message by what each has cost lately. The ring's two copies win
 * between CPUs that share a cache, and only while both processes keep running and polling. No
 * table of the host's caches tells that, least of all in a virtual machine.
 */
#include "providers/shm/route.h"

#include "common/util.h"

/* The last message of a trial counts. Those before it fault the pages in and warm the caches. */
#define TRIAL_LENGTH 3U
/* The dearer route is tried again once the other has taken this many times as long as that. */
#define TRIAL_SHARE 32U
#define SMOOTHING 8U
/* Longer than an interrupt or a few page faults, and shorter than a time slice. */
#define STALL_NANOSECONDS 250000U
#define SLOWEST_BYTES_PER_NANOSECOND 4U
#define LEAST_POWER 15

_Static_assert(SHM_REFERENCE_SIZE_MIN >> LEAST_POWER == 1 &&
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

static enum shm_route choose(struct shm_route_record *record)
{
	const enum shm_route best = cheaper(record);
	const enum shm_route other = best == SHM_ROUTE_RING ? SHM_ROUTE_REFERENCE : SHM_ROUTE_RING;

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

enum shm_route shm_route_choose(struct shm_routes *routes, uint32_t length)
{
	return length > SHM_CHOICE_SIZE_MAX ? SHM_ROUTE_REFERENCE :
					      choose(record_for(routes, length));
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

	if (length > SHM_CHOICE_SIZE_MAX)
		return;
	record = record_for(routes, length);
	cost = cost_of(length, nanoseconds);
	known = record->costs[route];
	/* One interrupt must not tip the scales. */
	if (known && route == cheaper(record))
		cost = (known * (SMOOTHING - 1) + MIN(cost, 2 * known)) / SMOOTHING;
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
