/* SPDX-License-Identifier: BSD-2-Clause */
/* The exclusion list: the only way for a test to be skipped. */
#include "harness/fixture.h"

#include <fnmatch.h>
#include <stdlib.h>

#define PROVIDER "DAT_IB_PROVIDER_NAME"
#define DEVICE "DAT_IB_DEVICE_NAME"

/*
 * Tests are skipped where the subject, a named provider attribute or a $variable, matches a
 * pattern. One that is absent is "".
 */
static const struct exclusion {
	const char *tests;
	const char *subject;
	const char *values;
	const char *reason;
} exclusions[] = {
	{ "ud.*", DAT_IB_ATTR_UD, "!(TRUE)", "the adapter does not advertise UD endpoints" },
	{ "atomics.*", DAT_IB_ATTR_FETCH_AND_ADD, "!(TRUE)", "the device has no atomics" },
	{ "immediate.*", DAT_IB_ATTR_IMMED_DATA, "!(TRUE)", "the device has no immediate data" },
	{ "disconnect.death_of_*", PROVIDER, "UCM",
	  "ucm learns of a death late, by probes and repeats, which have their own tests" },
	{ "*ipv[46]_address*", PROVIDER, "UCM", "a ucm address names a queue pair, not a host" },
	{ "connect.shared_memory_*", PROVIDER, "!(SHM)", "other providers can reach other hosts" },
	{ "rmr.may_be_zero_based_from_inside_a_page", PROVIDER, "@(CMA|SCM|UCM)",
	  "the kernel needs a zero-based region to start on a page" },
	{ "rmr.for_ep_cannot_be_invalidated_by_*", DEVICE, "rxe*",
	  "Soft-RoCE lets any connection invalidate a window" },
	{ "protection.a_range_that_ends_a_whole_word_*", DEVICE, "rxe*",
	  "on Soft-RoCE the closing word is a second write, and only that one fails" },
	{ "library.descriptors_close_on_exec", PROVIDER, "OFI",
	  "libfabric opens its own descriptors without O_CLOEXEC" },
	{ "service_points.processes_at_one_*", "$DAT_TEST_PEER_NETNS", "?*",
	  "the ranks are on different hosts" },
};

static const char *value_of(const char *subject)
{
	const char *value = subject[0] == '$' ? getenv(subject + 1) : named_attribute(subject);

	return value ? value : "";
}

const char *exclusion_reason(const char *test_name)
{
	for (size_t i = 0; i < ARRAY_SIZE(exclusions); i++) {
		const struct exclusion *exclusion = &exclusions[i];

		if (!fnmatch(exclusion->tests, test_name, FNM_EXTMATCH) &&
		    !fnmatch(exclusion->values, value_of(exclusion->subject), FNM_EXTMATCH))
			return exclusion->reason;
	}
	return NULL;
}
