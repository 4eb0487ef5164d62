/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Want of resources on the open, create and connect paths: each allocation and system call fails in
 * turn, and then each limit is met at every step. The outcome must be an error or an event, with
 * nothing leaked and the library still usable. Run it under LeakSanitizer, which checks the heap.
 */
#include "census.h"
#include "inject.h"
#include "stress.h"

#include <dlfcn.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BUFFER_SIZE (64 * KiB)
#define LOCKED_MEMORY_STEP (32 * KiB)

/* Leaves the function if the call fails, which it must do as a DAT error. */
#define attempt(call)                                           \
	do {                                                    \
		const DAT_RETURN status_ = TRACED(call);        \
		if (status_ != DAT_SUCCESS) {                   \
			assert_true(status_ & DAT_CLASS_ERROR); \
			return false;                           \
		}                                               \
	} while (0)

struct scene {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE evd;
	DAT_EP_HANDLE eps[2];
	DAT_LMR_HANDLE lmr;
	DAT_LMR_TRIPLET range;
};

static struct progress {
	unsigned int nth;
	unsigned int noticed;
	bool exhausted;
} *progress;

static bool open_adapter(struct scene *scene)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	attempt(dat_ia_open(adapter_name(), 8, &async_evd, &scene->ia));
	return true;
}

static bool create_objects(struct scene *scene)
{
	static uint8_t buffer[BUFFER_SIZE];
	DAT_SRQ_ATTR srq_attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	DAT_HANDLE cno, srq, rmr;
	DAT_FD fd;

	scene->range = (DAT_LMR_TRIPLET){ (uintptr_t)buffer, 8 };
	attempt(dat_pz_create(scene->ia, &scene->pz));
	attempt(dat_cno_fd_create(scene->ia, &fd, &cno));
	attempt(dat_evd_create(scene->ia, 64, NULL,
			       DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG |
				       DAT_EVD_RMR_BIND_FLAG,
			       &scene->evd));
	attempt(dat_srq_create(scene->ia, scene->pz, &srq_attr, &srq));
	attempt(dat_rmr_create(scene->pz, &rmr));
	attempt(dat_lmr_create(scene->ia, DAT_MEM_TYPE_VIRTUAL,
			       (DAT_REGION_DESCRIPTION){ .for_va = buffer }, sizeof(buffer),
			       scene->pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &scene->lmr,
			       &scene->range.lmr_context, NULL, NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(scene->eps); i++)
		attempt(dat_ep_create(scene->ia, scene->pz, scene->evd, scene->evd, scene->evd,
				      NULL, &scene->eps[i]));
	return true;
}

/* Some event must come. */
static bool next_is(const struct scene *scene, DAT_EVENT_NUMBER number, DAT_EVENT *event)
{
	DAT_COUNT more;
	const DAT_RETURN status = dat_evd_wait(scene->evd, EVENT_TIMEOUT, 1, event, &more);

	assert_int_not_equal(DAT_GET_TYPE(status), DAT_TIMEOUT_EXPIRED);
	attempt(status);
	return event->event_number == number;
}

static bool connect_endpoints(struct scene *scene, DAT_TIMEOUT timeout)
{
	DAT_CONN_QUAL qualifier;
	DAT_PSP_HANDLE psp;
	DAT_IA_ATTR attr;
	DAT_EVENT event;

	succeeds(dat_ia_query(scene->ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	attempt(dat_psp_create_any(scene->ia, &qualifier, scene->evd, DAT_PSP_CONSUMER_FLAG, &psp));
	attempt(dat_ep_connect(scene->eps[0], attr.ia_address_ptr, qualifier, timeout, 0, NULL,
			       DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	if (!next_is(scene, DAT_CONNECTION_REQUEST_EVENT, &event))
		return false;
	attempt(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, scene->eps[1], 0,
			      NULL));
	for (size_t i = 0; i < ARRAY_SIZE(scene->eps); i++)
		if (!next_is(scene, DAT_CONNECTION_EVENT_ESTABLISHED, &event))
			return false;
	return true;
}

/* On verbs, the first bind is what allocates the window. */
static bool bind_window(struct scene *scene)
{
	DAT_PROVIDER_ATTR provider;
	DAT_RMR_CONTEXT key;
	DAT_RMR_HANDLE rmr;

	succeeds(dat_ia_query(scene->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &provider));
	if (provider.rmr_scope_supported == DAT_RMR_SCOPE_PZ)
		return true;
	attempt(dat_rmr_create_for_ep(scene->pz, &rmr));
	attempt(dat_rmr_bind(rmr, scene->lmr, &scene->range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
			     scene->eps[0], COOKIE(0), SUPPRESS, &key));
	return true;
}

static bool pass_message(struct scene *scene)
{
	DAT_EVENT event;

	attempt(dat_ep_post_recv(scene->eps[1], 1, &scene->range, COOKIE(0), 0));
	attempt(dat_ep_post_send(scene->eps[0], 1, &scene->range, COOKIE(0), 0));
	for (size_t i = 0; i < ARRAY_SIZE(scene->eps); i++)
		if (!next_is(scene, DAT_DTO_COMPLETION_EVENT, &event) || dto_of(event).status)
			return false;
	return true;
}

/*
 * With no @timeout, a request that is silently dropped shows as a hang. A message must pass on a
 * connection that both sides were told of, or else they must be told of its end.
 */
static bool play(struct scene *scene, DAT_TIMEOUT timeout)
{
	bool connected = open_adapter(scene) && create_objects(scene) &&
			 connect_endpoints(scene, timeout) && bind_window(scene);

	inject_disarm();
	return connected && pass_message(scene);
}

static void strike(const struct scene *scene)
{
	if (scene->ia)
		succeeds(dat_ia_close(scene->ia, DAT_CLOSE_ABRUPT_FLAG));
}

static void assert_library_usable(void)
{
	struct scene scene = {};

	assert_true(play(&scene, DAT_TIMEOUT_INFINITE));
	strike(&scene);
}

static void tally(bool succeeded)
{
	progress->noticed += !succeeded;
	progress->exhausted = !inject_disarm();
	assert_true(succeeded || !progress->exhausted);
}

/* libibverbs loads its drivers once. If that fails, no caller in the process ever sees a device. */
static bool verbs_has_lost_its_driver(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
	void *(*get_list)(int *count);
	void (*free_list)(void *list);
	int count = -1;

	if (!library || access("/sys/class/infiniband_verbs/uverbs0", F_OK))
		return false;
	get_list = dlsym(library, "ibv_get_device_list");
	free_list = dlsym(library, "ibv_free_device_list");
	free_list(get_list(&count));
	return count == 0;
}

/* It reads the configuration and loads the provider, so each try needs a new process. */
static void fail_in_first_open(void)
{
	struct scene scene = {};

	/* As it starts up it leaves two unchecked, and then crashes or overlooks a device for good.
	 */
	inject_spare_callocs_of("librdmacm");
	inject_arm(progress->nth);
	tally(open_adapter(&scene));
	strike(&scene);
	if (!scene.ia && verbs_has_lost_its_driver())
		assert_false(open_adapter(&scene));
	else
		assert_library_usable();
}

static void fail_each_call(void)
{
	const unsigned int stride = stress_count(1);
	struct census before;

	assert_library_usable();
	before = take_census();
	for (; !progress->exhausted; progress->nth += stride) {
		struct scene scene = {};

		inject_arm(progress->nth);
		tally(play(&scene, DAT_TIMEOUT_INFINITE));
		strike(&scene);
		assert_true(holds_no_more_than(before, SIZE_MAX));
	}
	assert_library_usable();
}

/* A listener that has no descriptor for a request lets it wait, so the connect needs a timeout. */
static void raise_limit_until_enough(int resource, rlim_t start, rlim_t step)
{
	const struct census before = take_census();
	struct rlimit usual;

	assert_int_equal(getrlimit(resource, &usual), 0);
	for (rlim_t limit = start; !progress->exhausted; limit += step, progress->nth++) {
		struct scene scene = {};

		assert_int_equal(setrlimit(resource, &(struct rlimit){ limit, usual.rlim_max }), 0);
		progress->exhausted = play(&scene, SECOND);
		progress->noticed += !progress->exhausted;
		strike(&scene);
		assert_int_equal(setrlimit(resource, &usual), 0);
		assert_true(holds_no_more_than(before, SIZE_MAX));
	}
	assert_library_usable();
}

static void limit_descriptors(void)
{
	assert_library_usable();
	raise_limit_until_enough(RLIMIT_NOFILE, STDERR_FILENO + 1, 1);
}

static void limit_locked_memory(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	assert_library_usable();
	assert_int_equal(syscall(SYS_capset, &header, none), 0);
	raise_limit_until_enough(RLIMIT_MEMLOCK, 0, LOCKED_MEMORY_STEP);
}

static const struct part {
	const char *name;
	void (*body)(void);
} parts[] = {
	{ "first-open", fail_in_first_open },
	{ "calls", fail_each_call },
	{ "descriptors", limit_descriptors },
	{ "locked-memory", limit_locked_memory },
};

/* Goes on after a try that fails, to report all of them. */
static bool run_part(const struct part *part)
{
	const unsigned int stride = stress_count(1);
	unsigned int failures = 0;

	*progress = (struct progress){ .nth = 1 + (unsigned int)(test_seed() % stride) };
	do {
		const int status = inject_run(part->body);

		if (status) {
			fprintf(stderr, "\n%s: wait status %#x at step %u (%s), after %s:%d\n",
				part->name, status, progress->nth, inject_disarm() ?: "no call",
				rank_states->file, rank_states->line);
			failures++;
		}
		progress->nth += stride;
	} while (!progress->exhausted && inject_disarm());
	printf("%s: %u steps, every %u tried, %u gave an error or an event\n", part->name,
	       progress->nth - stride, stride, progress->noticed);
	return !failures;
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IONBF, 0);
	rank_states = allocate_shared(sizeof(*rank_states));
	progress = allocate_shared(sizeof(*progress));
	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(parts); i++)
		if (!strcmp(argv[1], parts[i].name))
			return run_part(&parts[i]) ? EXIT_SUCCESS : EXIT_FAILURE;
	fprintf(stderr, "usage: faults first-open|calls|descriptors|locked-memory\n");
	return 2;
}
