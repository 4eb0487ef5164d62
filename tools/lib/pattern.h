/* SPDX-License-Identifier: BSD-2-Clause */
/* Test data that depends on its offset and a seed, and the check of it. */
#ifndef TOOLS_LIB_PATTERN_H
#define TOOLS_LIB_PATTERN_H

#include "tool.h"

/* A seed for what one end sends as its `number`th message. */
static inline uint64_t pattern_seed(uint64_t number, bool from_server)
{
	return number << 1 | from_server;
}

void pattern_fill(uint8_t *data, size_t size, uint64_t seed);

/* Fills with what fails the check in every byte, so that data which never came cannot pass. */
void pattern_poison(uint8_t *data, size_t size, uint64_t seed);

/* Each fails with the offset of the first wrong byte; those before `from` are passed over. */
void pattern_check(const char *what, const uint8_t *data, size_t from, size_t size, uint64_t seed);
void word_check(const char *what, const uint8_t *data, uint64_t expected);

noreturn void fail_corrupt(const char *what, size_t offset, size_t size, uint8_t found,
			   uint8_t expected);

#endif
