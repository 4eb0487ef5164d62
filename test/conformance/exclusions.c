/* SPDX-License-Identifier: BSD-2-Clause */
/* The exclusion list: the only way for a test to be skipped. */
#include "harness/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROVIDER "DAT_IB_PROVIDER_NAME"
#define DEVICE "DAT_IB_DEVICE_NAME"
#define TWO_HOSTS "two hosts"
#define SECCOMP "seccomp"
#define NAMESPACES "namespaces"
#define DEVICE_AND_KERNEL "device and kernel"
#define IWARP "iWARP"
#define ZERO_BASED "zero-based addresses"
#define EP_RMRS "RMRs of an endpoint"
#define SRQS "shared receive queues"
#define SEGMENTS "segments of a transfer"
#define SRQ_GROWTH "growing an SRQ"

#define NO_SOLICITED_ARMING "mana cannot wait for solicited messages alone"
#define NO_INLINE "the device takes no data inline"
#define SEND_NEEDS_RECEIVE "on iWARP a send that finds no receive ends the connection"
#define COMPLETES_EARLY "on iWARP a send or write completes without waiting for the peer"

/*
 * Tests are skipped where the subject, a named provider attribute, a $variable or a feature of the
 * adapter or the host, matches a pattern. One that is absent is "".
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
	{ "service_points.processes_at_one_*", TWO_HOSTS, "TRUE",
	  "the ranks are on different hosts" },
	{ "fence.*_atomic", DAT_IB_ATTR_FETCH_AND_ADD, "!(TRUE)", "the device has no atomics" },
	{ "polled.no_aligned_closing_word_*", PROVIDER, "@(CMA|SCM|UCM)",
	  "the device places the data, in units of its own choice" },
	{ "restrictions.six_hundred_*", DEVICE, "@(rxe|siw)*",
	  "it takes 12 s in the emulated guest, and verbs passes no descriptor between processes" },
	{ "*.may_be_zero_based*", ZERO_BASED, "", "the device has no zero-based addresses" },
	{ "rmr.@(for_ep_*|an_invalidation_*)", EP_RMRS, "", "the device has no type 2 windows" },
	{ "@(srq.*|*_srq_*|*_shared_receive_queue|allocation.each_failure_*)", SRQS, "",
	  "the device has no SRQs" },
	{ "handles.!(a_freed_one_does_not_*|may_be_made_*)", SRQS, "",
	  "it needs an object of each type, and the device has no SRQs" },
	{ "@(dto.a_refused_post_*|dto.the_segment_list_*|ep.modify_changes_depths_*)", SEGMENTS,
	  "1", "the device takes one segment" },
	{ "consumers.netpipe_has_*", SEGMENTS, "[123]",
	  "the device takes fewer than four segments" },
	{ "dto.a_small_buffer_*", DEVICE, "@(hfi1|qib|mana)*", NO_INLINE },
	{ "dto.a_small_buffer_*", "$DAT_TEST_PROFILE", "@(hfi1|qib|mana)", NO_INLINE },
	{ "@(srq.resize_keeps_*|allocation.a_failed_srq_resize_*)", SRQ_GROWTH, "",
	  "the device cannot grow an SRQ" },
	{ "connect.*_before_any_receive", IWARP, "TRUE", SEND_NEEDS_RECEIVE },
	{ "consumers.mvapich2_posts_the_first_receives_*", IWARP, "TRUE", SEND_NEEDS_RECEIVE },
	{ "disconnect.@(graceful_waits_*|graceful_gives_up_*|abrupt_cuts_a_drain_short)", IWARP,
	  "TRUE", SEND_NEEDS_RECEIVE },
	{ "dto.@(a_send_waits_*|a_waiting_send_*|*_may_be_reused_at_once)", IWARP, "TRUE",
	  SEND_NEEDS_RECEIVE },
	{ "srq.a_send_*_while_it_is_empty", IWARP, "TRUE", SEND_NEEDS_RECEIVE },
	{ "stopped.sender_*", IWARP, "TRUE", SEND_NEEDS_RECEIVE },
	{ "transfers.a_polled_stream_*", IWARP, "TRUE", SEND_NEEDS_RECEIVE },
	{ "delivery.@(fails_*|*_receiver)", IWARP, "TRUE", COMPLETES_EARLY },
	{ "disconnect.a_completed_send_is_delivered_first", IWARP, "TRUE", COMPLETES_EARLY },
	{ "protection.a_failure_flushes_what_follows_*", IWARP, "TRUE", COMPLETES_EARLY },
	{ "@(protection.freeing_a_region_stops_*|stopped.*_region_freed_meanwhile)", DEVICE, "siw*",
	  "Soft-iWARP frees a region without waiting for a copy that has begun" },
	{ "evd.a_solicited_wait_sleeps_*", DEVICE, "siw*",
	  "Soft-iWARP has no solicited notification, so every message wakes the waiter" },
	{ "evd.a_solicited_wait_sleeps_*", DEVICE, "mana*", NO_SOLICITED_ARMING },
	{ "evd.a_solicited_wait_sleeps_*", "$DAT_TEST_PROFILE", "mana", NO_SOLICITED_ARMING },
	{ "@(mpi.*|stopped.twenty_writers_*)", DEVICE, "siw*",
	  "Soft-iWARP overlooks data that arrives before its accept has returned" },
	{ "polled.the_last_byte_of_a_message_*", DEVICE_AND_KERNEL, "@(rxe|siw)+([! ]) !(6.1.*)",
	  "the kernel places a message with memcpy, which after Linux 6.1 may store its end "
	  "first" },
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

/* No attribute tells this. Only a verbs device may decline. */
static bool grows_srqs(void)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };
	DAT_SRQ_HANDLE srq;
	DAT_RETURN status;

	if (fnmatch("@(CMA|SCM|UCM)", named_attribute(PROVIDER), FNM_EXTMATCH))
		return true;
	succeeds(dat_srq_create(self.ia, self.pz, &attr, &srq));
	status = dat_srq_resize(srq, 64);
	succeeds(dat_srq_free(srq));
	return DAT_GET_TYPE(status) != DAT_MODEL_NOT_SUPPORTED;
}

static const char *device_and_kernel(void)
{
	static char text[DAT_NAME_MAX_LENGTH + sizeof(struct utsname)];
	struct utsname system;

	assert_return_code(uname(&system), errno);
	snprintf(text, sizeof(text), "%s %s", self.attr.adapter_name, system.release);
	return text;
}

static const char *value_of(const char *subject)
{
	const char *value;

	if (!strcmp(subject, SECCOMP))
		return has_seccomp() ? "TRUE" : "";
	if (!strcmp(subject, TWO_HOSTS))
		return ranks_span_hosts() ? "TRUE" : "";
	if (!strcmp(subject, NAMESPACES))
		return child_succeeds(sets_last_pid_in_namespaces) ? "TRUE" : "";
	if (!strcmp(subject, DEVICE_AND_KERNEL))
		return device_and_kernel();
	if (!strcmp(subject, IWARP))
		return is_iwarp() ? "TRUE" : "";
	if (!strcmp(subject, ZERO_BASED))
		return self.attr.zb_supported ? "TRUE" : "";
	if (!strcmp(subject, EP_RMRS))
		return self.provider.rmr_scope_supported == DAT_RMR_SCOPE_ANY ? "TRUE" : "";
	if (!strcmp(subject, SRQS))
		return self.provider.srq_supported ? "TRUE" : "";
	if (!strcmp(subject, SEGMENTS)) {
		static char count[12];

		snprintf(count, sizeof(count), "%d", self.attr.max_iov_segments_per_dto);
		return count;
	}
	if (!strcmp(subject, SRQ_GROWTH))
		return grows_srqs() ? "TRUE" : "";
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
