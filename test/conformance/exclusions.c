/* SPDX-License-Identifier: BSD-2-Clause */
/* The exclusion list: the only way for a test to be skipped. */
#include "harness/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROVIDER "DAT_IB_PROVIDER_NAME"
#define DEVICE "DAT_IB_DEVICE_NAME"
#define SECCOMP "seccomp"
#define NAMESPACES "namespaces"

/*
 * Tests are skipped where the subject, a named provider attribute, a $variable or a feature of the
 * host, matches a pattern. One that is absent is "".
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
	  "ucm learns of a death late, by keepalives and repeats, which have their own tests" },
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
	{ "fence.*_atomic", DAT_IB_ATTR_FETCH_AND_ADD, "!(TRUE)", "the device has no atomics" },
	{ "polled.no_aligned_closing_word_*", PROVIDER, "@(CMA|SCM|UCM)",
	  "the device places the data, in units of its own choice" },
	{ "restrictions.six_hundred_*", DEVICE, "rxe*",
	  "it takes 12 s in the emulated guest, and verbs passes no descriptor between processes" },
	{ "*.shm_*", PROVIDER, "!(SHM)",
	  "only shm copies across processes, keeps memory in files and listens on Unix sockets" },
	{ "*_seccomp*", SECCOMP, "", "seccomp filters cannot be installed here" },
	{ "process.*_reused_pid", NAMESPACES, "",
	  "the next pid cannot be set here, in a new user and pid namespace" },
};

/* A kernel that has filters gets as far as reading this one. */
static bool has_seccomp(void)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) && errno == EFAULT;
}

static bool child_succeeds(bool (*attempt)(void))
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(!attempt());
	assert_int_equal(waitpid(child, &status, 0), child);
	return status == 0;
}

static bool sets_last_pid(void)
{
	return write(open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC), "9", 1) == 1;
}

static bool sets_last_pid_in_namespaces(void)
{
	return !unshare(CLONE_NEWUSER | CLONE_NEWPID) && child_succeeds(sets_last_pid);
}

static const char *value_of(const char *subject)
{
	const char *value;

	if (!strcmp(subject, SECCOMP))
		return has_seccomp() ? "TRUE" : "";
	if (!strcmp(subject, NAMESPACES))
		return child_succeeds(sets_last_pid_in_namespaces) ? "TRUE" : "";
	value = subject[0] == '$' ? getenv(subject + 1) : named_attribute(subject);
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
