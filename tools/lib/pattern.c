/* SPDX-License-Identifier: BSD-2-Clause */
/* Test data that depends on its offset and a seed, and the check of it. */
#include "pattern.h"

#include <endian.h>
#include <string.h>

#define WORD sizeof(uint64_t)

/* The same bytes on hosts of either byte order. */
static uint64_t word_at(uint64_t seed, size_t offset)
{
	uint64_t mixed = ((seed + 1) * 0xd1342543de82ef95 + offset) * 0x9e3779b97f4a7c15;

	return htole64(mixed ^ mixed >> 32);
}

static void fill(uint8_t *data, size_t size, uint64_t seed, uint64_t flip)
{
	size_t offset = 0;
	uint64_t word;

	for (; size - offset >= WORD; offset += WORD) {
		word = word_at(seed, offset) ^ flip;
		memcpy(data + offset, &word, WORD);
	}
	word = word_at(seed, offset) ^ flip;
	memcpy(data + offset, &word, size - offset);
}

void pattern_fill(uint8_t *data, size_t size, uint64_t seed)
{
	fill(data, size, seed, 0);
}

void pattern_poison(uint8_t *data, size_t size, uint64_t seed)
{
	fill(data, size, seed, UINT64_MAX);
}

void fail_corrupt(const char *what, size_t offset, size_t size, uint8_t found, uint8_t expected)
{
	fail("%s: wrong data at offset %zu of %zu bytes: found 0x%02x, expected 0x%02x", what,
	     offset, size, found, expected);
}

/* Checks data[from] up to the end of its word. */
static void check_bytes(const char *what, const uint8_t *data, size_t from, size_t size,
			uint64_t word)
{
	const uint8_t *expected = (const uint8_t *)&word;

	for (size_t at = from; at < size && at / WORD == from / WORD; at++)
		if (data[at] != expected[at % WORD])
			fail_corrupt(what, at, size, data[at], expected[at % WORD]);
}

void pattern_check(const char *what, const uint8_t *data, size_t from, size_t size, uint64_t seed)
{
	for (size_t offset = from - from % WORD; offset < size; offset += WORD) {
		uint64_t word = word_at(seed, offset);

		if (size - offset < WORD || memcmp(data + offset, &word, WORD))
			check_bytes(what, data, MAX(offset, from), size, word);
	}
}

void word_check(const char *what, const uint8_t *data, uint64_t expected)
{
	check_bytes(what, data, 0, WORD, expected);
}
