/* SPDX-License-Identifier: BSD-2-Clause */
/* Ordered placement of data whose tail is not whole words. */
#include "providers/swrc/place.h"

#define STORE_WHOLE(type, to, from)                                      \
	({                                                               \
		type word_;                                              \
		memcpy(&word_, from, sizeof(word_));                     \
		__atomic_store_n((type *)(to), word_, __ATOMIC_RELEASE); \
		sizeof(word_);                                           \
	})

static size_t store_widest(unsigned char *to, const unsigned char *from, size_t room)
{
	const uintptr_t address = (uintptr_t)to;

	if (SWRC_STORES_64_BITS_WHOLE && address % sizeof(uint64_t) == 0 &&
	    room >= sizeof(uint64_t))
		return STORE_WHOLE(swrc_aligned_word, to, from);
	if (address % sizeof(uint32_t) == 0 && room >= sizeof(uint32_t))
		return STORE_WHOLE(uint32_t, to, from);
	if (address % sizeof(uint16_t) == 0 && room >= sizeof(uint16_t))
		return STORE_WHOLE(uint16_t, to, from);
	return STORE_WHOLE(uint8_t, to, from);
}

NOINLINE void swrc_place_unaligned(unsigned char *to, const unsigned char *from, size_t length)
{
	size_t done = length - MIN(length, SWRC_TAIL);

	if (done)
		memcpy(to, from, done);
	while (done < length)
		done += store_widest(to + done, from + done, length - done);
}
