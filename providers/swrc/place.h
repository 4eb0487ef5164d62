/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies, and the order of stores on which consumers that spin on memory rely. */
#ifndef SWRC_PLACE_H
#define SWRC_PLACE_H

#include "common/util.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* The closing words. The last piece of a message that is placed in several holds all of them. */
#define SWRC_TAIL 16U

/* Otherwise, as on 32-bit PowerPC, libatomic does it under a lock that no reader takes. */
#define SWRC_STORES_64_BITS_WHOLE (ATOMIC_LLONG_LOCK_FREE == 2)

/* i686 aligns a uint64_t to 4 bytes, and Clang leaves atomics on such a word to libatomic. */
typedef uint64_t swrc_aligned_word [[gnu::aligned(8)]];

void swrc_place_unaligned(unsigned char *to, const unsigned char *from, size_t length);

static ALWAYS_INLINE void swrc_place_word(unsigned char *to, const unsigned char *from)
{
	uint64_t word;

	memcpy(&word, from, sizeof(word));
	__atomic_store_n((swrc_aligned_word *)to, word, __ATOMIC_RELEASE);
}

/* Stores the body, then the closing words in rising order, each aligned one whole and only once. */
static ALWAYS_INLINE void swrc_place(unsigned char *to, const unsigned char *from, size_t length)
{
	const size_t word = sizeof(uint64_t);
	const bool aligned = SWRC_STORES_64_BITS_WHOLE && ((uintptr_t)to + length) % word == 0;

	if (likely(aligned) && length == word) {
		swrc_place_word(to, from);
	} else if (likely(aligned && length >= SWRC_TAIL)) {
		const size_t body = length - SWRC_TAIL;

		if (body)
			memcpy(to, from, body);
		swrc_place_word(to + body, from + body);
		swrc_place_word(to + body + word, from + body + word);
	} else {
		swrc_place_unaligned(to, from, length);
	}
}

/* swrc_copy() makes no call up to this size. */
#define SWRC_SHORT_MAX 48U

static ALWAYS_INLINE void swrc_copy_ends(unsigned char *to, const unsigned char *from,
					 size_t length, size_t piece)
{
	memcpy(to, from, piece);
	memcpy(to + length - piece, from + length - piece, piece);
}

/* memcpy() into a buffer of our own, where a byte may be stored twice. */
static ALWAYS_INLINE void swrc_copy(unsigned char *to, const unsigned char *from, size_t length)
{
	if (length - 8 <= 8) {
		swrc_copy_ends(to, from, length, 8);
	} else if (length > SWRC_SHORT_MAX) {
		memcpy(to, from, length);
	} else if (length > 16) {
		swrc_copy_ends(to, from, length, 16);
		memcpy(to + length / 2 - 8, from + length / 2 - 8, 16);
	} else if (length >= 4) {
		swrc_copy_ends(to, from, length, 4);
	} else if (length) {
		swrc_copy_ends(to, from, length, 1);
		to[length / 2] = from[length / 2];
	}
}

#endif
