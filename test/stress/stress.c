/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts and child processes. */
#include "stress.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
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

void *allocate_shared(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_true(bytes != MAP_FAILED);
	return bytes;
}

pid_t start_child(void)
{
	const pid_t child = fork();

	assert_true(child >= 0);
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

void expect_clean_exit(pid_t child)
{
	int status;

	assert_true(waitpid(child, &status, 0) > 0);
	if (status)
		fail_msg("a child ended with wait status %#x", status);
}

void run_on_ranks(int count, void (*body)(void))
{
	struct rank_state *own_states = allocate_shared((size_t)count * sizeof(*own_states));

	for (int i = 0; i < count; i++) {
		if (start_child())
			continue;
		rank_states = own_states;
		rank = i;
		rank_count = count;
		body();
		_exit(EXIT_SUCCESS);
	}
	for (int i = 0; i < count; i++)
		expect_clean_exit(-1);
}
