/* SPDX-License-Identifier: BSD-2-Clause */
/* Time, in nanoseconds. */
#ifndef DAPL_OS_CLOCK_H
#define DAPL_OS_CLOCK_H

#include <stdint.h>

#define DAPL_MICROSECOND UINT64_C(1000)
#define DAPL_MILLISECOND UINT64_C(1000000)
#define DAPL_SECOND UINT64_C(1000000000)
#define DAPL_NEVER UINT64_MAX

/* On the monotonic clock. */
uint64_t dapl_now(void);
/* Sleeps for at least @duration. It is not a cancellation point. */
void dapl_sleep(uint64_t duration);
/* One step of a wait for another thread or process: a spin at first, then a short sleep. */
void dapl_back_off(unsigned int tries);

#endif
