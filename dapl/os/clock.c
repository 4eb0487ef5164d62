/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the clock, and short sleeps. */
#include "dapl/os/clock.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#define SPINS_BEFORE_SLEEP 2000
#define BACK_OFF_SLEEP (20 * DAPL_MICROSECOND)

uint64_t dapl_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * DAPL_SECOND + (uint64_t)now.tv_nsec;
}

void dapl_sleep(uint64_t duration)
{
	struct timespec left = { .tv_sec = (time_t)(duration / DAPL_SECOND),
				 .tv_nsec = (long)(duration % DAPL_SECOND) };
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	while (nanosleep(&left, &left) && errno == EINTR)
		;
	pthread_setcancelstate(cancel_state, NULL);
}

void dapl_back_off(unsigned int tries)
{
	if (tries >= SPINS_BEFORE_SLEEP)
		dapl_sleep(BACK_OFF_SLEEP);
}
