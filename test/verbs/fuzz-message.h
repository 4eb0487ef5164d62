/* SPDX-License-Identifier: BSD-2-Clause */
/* The decoders' fuzz target, for libFuzzer and for the seeded run. */
#ifndef TEST_VERBS_FUZZ_MESSAGE_H
#define TEST_VERBS_FUZZ_MESSAGE_H

#include <stddef.h>
#include <stdint.h>

/* Aborts if a decoder breaks a promise. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* How many inputs a decoder has accepted. */
extern size_t fuzz_accepted;

#endif
