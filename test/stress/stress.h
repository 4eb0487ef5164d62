/* SPDX-License-Identifier: BSD-2-Clause */
/* What the stress tests add to the conformance harness: counts and allowances. */
#ifndef STRESS_H
#define STRESS_H

#include "test/conformance/harness/control.h"

#define FIRST_USER 4242

/* DAT_STRESS_COUNT, or @usual. */
unsigned int stress_count(unsigned int usual);
bool provider_is(const char *name);
/* What the heap may grow by with no leak. */
size_t heap_allowance(void);
/* From 1 to 2^@bits, with every order of magnitude as likely as the next. */
uint32_t random_scale(uint64_t *state, unsigned int bits);
/* Empties the asynchronous EVD, where a device may report broken connections too. */
void drain_breakages(void);
/* Files are still opened as root, since the build may be where no other user can read it. */
void become_user(uid_t user);

#endif
