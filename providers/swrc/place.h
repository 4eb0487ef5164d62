/* SPDX-License-Identifier: BSD-2-Clause */
/* For transports that store data themselves: the order on which polling consumers rely. */
#ifndef DAPL_PLACE_H
#define DAPL_PLACE_H

#include "common/util.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The last piece of a message that is placed in several must have this many bytes. */
#define DAPL_TAIL 16U

/* Otherwise, as on 32-bit PowerPC, libatomic does it under a lock that no reader takes. */
#define DAPL_STORES_64_BITS_WHOLE (ATOMIC_LLONG_LOCK_FREE == 2)

/* A device refuses to pin a hole. Software has to ask, or it would crash there for its peer. */
bool dapl_is_mapped(void *base, size_t length);

void dapl_place_unaligned(unsigned char *to, const unsigned char *from, size_t length);

/* Stores the body, then the closing words in rising order, each aligned one whole and only once. */
static ALWAYS_INLINE void dapl_place(unsigned char *to, const unsigned char *from, size_t length)
{
	uint64_t word;

	if (!DAPL_STORES_64_BITS_WHOLE ||
	    unlikely(length < sizeof(word) || ((uintptr_t)to + length) % sizeof(word))) {
		dapl_place_unaligned(to, from, length);
		return;
	}
	length -= sizeof(word);
	if (length)
		memcpy(to, from, length);
	memcpy(&word, from + length, sizeof(word));
	__atomic_store_n((uint64_t *)(to + length), word, __ATOMIC_RELEASE);
}

/* These act on an aligned 64-bit word, and return its earlier value. */
static inline uint64_t dapl_fetch_add(void *word, uint64_t addend)
{
	return __atomic_fetch_add((uint64_t *)word, addend, __ATOMIC_SEQ_CST);
}

static inline uint64_t dapl_compare_swap(void *word, uint64_t expected, uint64_t desired)
{
	__atomic_compare_exchange_n((uint64_t *)word, &expected, desired, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
	return expected;
}

#endif
