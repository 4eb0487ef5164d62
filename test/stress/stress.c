/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts and allowances. */
#include "stress.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

unsigned int stress_count(unsigned int usual)
{
	const char *text = getenv("DAT_STRESS_COUNT");

	return text && *text ? (unsigned int)strtoul(text, NULL, 0) : usual;
}

bool provider_is(const char *name)
{
	return !strcmp(named_attribute("DAT_IB_PROVIDER_NAME"), name);
}

/* Freed handles are kept for a while, and libfabric's pools grow by 17 MiB at a time. */
size_t heap_allowance(void)
{
	return (provider_is("OFI") ? 40 : 1) * MiB;
}

uint32_t random_scale(uint64_t *state, unsigned int bits)
{
	return 1 + random_below(state, (size_t)1 << random_below(state, bits + 1));
}

void drain_breakages(void)
{
	DAT_EVENT event;

	while (dat_evd_dequeue(self.async_evd, &event) == DAT_SUCCESS)
		assert_int_equal(event.event_number, DAT_ASYNC_ERROR_EP_BROKEN);
}

void become_user(uid_t user)
{
	assert_return_code(setresuid(user, user, 0), errno);
	setfsuid(0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}
