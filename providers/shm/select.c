/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Selects the protocol of a large message by what each has cost lately. The ring's two copies win
 * between CPUs that share a cache, and only while both processes keep running and polling. No
 * table of the host's caches tells that, least of all in a virtual machine.
 */
#include "providers/shm/select.h"

/*
 * The last message of a trial counts. Those before it fault the pages in and warm the caches, so a
 * trial goes on while each is quicker than the last by this part.
 */
#define TRIAL_LENGTH 3U
#define WARMING_GAIN 16U
/* The dearer protocol is tried again once the other has taken this many times as long as that. */
#define TRIAL_SHARE 32U
#define SMOOTHING 8U
#define LEAST_POWER 14

static_assert(SHM_SELECT_SIZE_MIN >> LEAST_POWER == 1 &&
		      SHM_SELECT_SIZE_MAX >> LEAST_POWER < 1U << SHM_SIZE_CLASSES,
	      "every size has a record");

static struct shm_cost_record *record_for(struct shm_costs *costs, uint32_t length)
{
	return &costs->by_size[31 - __builtin_clz(length >> LEAST_POWER)];
}

static enum swrc_protocol cheaper(const struct shm_cost_record *record)
{
	const uint64_t ring = record->costs[SWRC_BY_PACKETS];

	if (ring && ring < record->costs[SWRC_BY_RENDEZVOUS])
		return SWRC_BY_PACKETS;
	return SWRC_BY_RENDEZVOUS;
}

enum swrc_protocol shm_costs_select(struct shm_costs *costs, uint32_t length)
{
	struct shm_cost_record *record = record_for(costs, length);
	const enum swrc_protocol best = cheaper(record);
	const enum swrc_protocol other =
		best == SWRC_BY_PACKETS ? SWRC_BY_RENDEZVOUS : SWRC_BY_PACKETS;

	if (record->warm_ups < TRIAL_LENGTH)
		return SWRC_BY_RENDEZVOUS;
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

void shm_costs_record(struct shm_costs *costs, uint32_t length, enum swrc_protocol protocol,
		      uint64_t nanoseconds)
{
	struct shm_cost_record *record;
	uint64_t cost, known;
	bool warming;

	if (!shm_costs_cover(length))
		return;
	record = record_for(costs, length);
	cost = cost_of(length, nanoseconds);
	known = record->costs[protocol];
	warming = cost < known - known / WARMING_GAIN;
	if (record->warm_ups < TRIAL_LENGTH) {
		if (record->warm_ups < TRIAL_LENGTH - 1 || !warming)
			record->warm_ups++;
	} else if (protocol == cheaper(record)) {
		/* One interrupt must not change the selection. */
		cost = (known * (SMOOTHING - 1) + MIN(cost, 2 * known)) / SMOOTHING;
	} else if (warming && protocol == record->on_trial && !record->trial_left) {
		record->trial_left = 1;
	}
	record->costs[protocol] = cost;
}
