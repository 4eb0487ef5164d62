/* SPDX-License-Identifier: BSD-2-Clause */
/* The selection between the ring and rendezvous, for a large send or write. */
#ifndef SHM_SELECT_H
#define SHM_SELECT_H

#include "providers/swrc/swrc.h"

/* Below this, a system call costs more than a second copy. */
#define SHM_SELECT_SIZE_MIN (24U * 1024)
/* Above this, memory is the limit for both. */
#define SHM_SELECT_SIZE_MAX (4U * 1024 * 1024)
#define SHM_SIZE_CLASSES 9

struct shm_cost_record {
	/* By protocol, in nanoseconds for 64 KiB, or 0 until it is measured. */
	uint64_t costs[SWRC_BY_RENDEZVOUS + 1];
	uint64_t spent; /* on the cheaper, since the other was tried */
	enum swrc_protocol on_trial;
	uint16_t trial_left;
	uint16_t warm_ups; /* the first messages, which make the trial of rendezvous */
};

/* It starts zeroed, and so with rendezvous. */
struct shm_costs {
	struct shm_cost_record by_size[SHM_SIZE_CLASSES]; /* a power of two each */
};

static inline bool shm_costs_cover(uint32_t length)
{
	return length >= SHM_SELECT_SIZE_MIN && length <= SHM_SELECT_SIZE_MAX;
}

/* For a @length that the costs cover. */
enum swrc_protocol shm_costs_select(struct shm_costs *costs, uint32_t length);
void shm_costs_record(struct shm_costs *costs, uint32_t length, enum swrc_protocol protocol,
		      uint64_t nanoseconds);

#endif
