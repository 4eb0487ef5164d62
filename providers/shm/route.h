/* SPDX-License-Identifier: BSD-2-Clause */
/* The choice between the two routes that a large send or write can take. */
#ifndef SHM_ROUTE_H
#define SHM_ROUTE_H

#include <stdbool.h>
#include <stdint.h>

/* Below this, a system call costs more than a second copy. */
#define SHM_CHOICE_SIZE_MIN (24U * 1024)
/* Where there is no choice, smaller messages take the ring, which holds them with no help. */
#define SHM_REFERENCE_SIZE_MIN (48U * 1024)
/* Above this, memory is the limit on both routes. */
#define SHM_CHOICE_SIZE_MAX (4U * 1024 * 1024)
#define SHM_SIZE_CLASSES 9

enum shm_route {
	SHM_ROUTE_REFERENCE,
	SHM_ROUTE_RING,
	SHM_ROUTES,
};

struct shm_route_record {
	uint64_t costs[SHM_ROUTES]; /* in nanoseconds for 64 KiB, or 0 until it is measured */
	uint64_t spent;		    /* on the cheaper, since the other was tried */
	enum shm_route on_trial;
	uint32_t trial_left;
	uint32_t warm_ups; /* the first messages, which make the trial of references */
};

/* It starts zeroed, and so with references. */
struct shm_routes {
	struct shm_route_record by_size[SHM_SIZE_CLASSES]; /* a power of two each */
};

static inline bool shm_route_is_open(uint32_t length)
{
	return length >= SHM_CHOICE_SIZE_MIN && length <= SHM_CHOICE_SIZE_MAX;
}

/* For a @length whose route is open to choice. */
enum shm_route shm_route_choose(struct shm_routes *routes, uint32_t length);
void shm_route_took(struct shm_routes *routes, uint32_t length, enum shm_route route,
		    uint64_t nanoseconds);
/* Whether a message that was chosen for the ring has taken so long that it should give up. */
bool shm_route_stalled(struct shm_routes *routes, uint32_t length, uint64_t nanoseconds);

#endif
