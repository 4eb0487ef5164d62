/* SPDX-License-Identifier: BSD-2-Clause */
/* The library as a whole, and its manners in someone else's process. */
#include "harness/control.h"

#include <dat2/dat_diagnostics.h>
#include <dat2/dat_registry.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Calls @visit, if it is given, with each number in a folder of /proc. Returns their count. */
static int list_numbers(const char *path, void (*visit)(int number))
{
	DIR *folder = opendir(path);
	int count = 0;

	assert_non_null(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.')
			continue;
		count++;
		if (visit)
			visit((int)strtol(entry->d_name, NULL, 10));
	}
	closedir(folder);
	return count;
}

static int descriptor_count(void)
{
	return list_numbers("/proc/self/fd", NULL);
}

static int thread_count(void)
{
	return list_numbers("/proc/self/task", NULL);
}

TEST(is_the_one_that_was_built)
{
	const char *build = getenv("top_builddir");
	struct stat built, loaded;
	char path[PATH_MAX];
	Dl_info info;

	if (!build)
		fail_msg("%s is not set: source test/env of the build first", "top_builddir");
	snprintf(path, sizeof(path), "%s/.libs/libdat2.so.2", build);
	assert_true(dladdr(dlsym(RTLD_NEXT, "dat_ia_openv"), &info));
	assert_int_equal(stat(path, &built), 0);
	assert_int_equal(stat(info.dli_fname, &loaded), 0);
	if (built.st_dev != loaded.st_dev || built.st_ino != loaded.st_ino)
		fail_msg("%s was loaded, not %s", info.dli_fname, path);
}

TEST(tells_its_version)
{
	const DAT_LIBRARY_VERSION *version = dat_library_version();

	assert_string_equal(version->name, PACKAGE_NAME);
	assert_string_equal(version->release, PACKAGE_VERSION);
	assert_int_equal(version->api_major, DAT_VERSION_MAJOR);
	assert_int_equal(version->api_minor, DAT_VERSION_MINOR);
}

TEST(knows_whether_adapters_are_related)
{
	DAT_HA_RELATIONSHIP relationship = DAT_HA_CONFLICTING;

	succeeds(dat_registry_providers_related(adapter_name(), adapter_name(), &relationship));
	assert_in_range(relationship, DAT_HA_FALSE, DAT_HA_TRUE);
	fails_with(dat_registry_providers_related(adapter_name(), adapter_name(), NULL),
		   DAT_INVALID_PARAMETER);
}

TEST(last_close_leaves_no_thread_or_descriptor)
{
	int descriptors, threads;

	/* librdmacm opens each device once, for good. */
	assert_usable(make_pair());
	close_adapter();
	pause_for(QUIET_TIME);
	descriptors = descriptor_count();
	threads = thread_count();

	self.ia = open_ia(&self.async_evd);
	self.pz = make_pz();
	succeeds(dat_ia_query(self.ia, NULL, DAT_IA_FIELD_ALL, &self.attr, 0, NULL));
	memcpy(&self.address, self.attr.ia_address_ptr, sizeof(self.address));
	assert_usable(make_pair());
	make_listener();
	close_adapter();
	assert_int_equal(descriptor_count(), descriptors);
	await(thread_count() <= threads);
}

TEST(connections_leak_no_descriptor)
{
	int descriptors;

	/* The first wait that sleeps makes a descriptor, which the adapter keeps. */
	expect_quiet(make_pair()->connect_evd);
	descriptors = descriptor_count();
	for (int i = 0; i < 5; i++) {
		struct end *a = make_pair();

		succeeds(dat_ep_free(a->ep));
		succeeds(dat_ep_free(a->peer->ep));
		for (int side = 0; side < 2; side++, a = a->peer) {
			succeeds(dat_evd_free(a->receive_evd));
			succeeds(dat_evd_free(a->request_evd));
			succeeds(dat_evd_free(a->connect_evd));
		}
	}
	await(descriptor_count() <= descriptors);
}

TEST(running_out_of_descriptors_is_an_error_and_no_more)
{
	struct listener listener = make_listener();
	struct end *a = make_end();
	DAT_RETURN connected, created;
	DAT_CNO_HANDLE cno;
	DAT_FD descriptor;
	rlim_t usual;

	usual = set_limit(RLIMIT_NOFILE, STDERR_FILENO + 1);
	created = dat_cno_fd_create(self.ia, &descriptor, &cno);
	connected = try_connect(a, listener.qualifier, EVENT_TIMEOUT, NULL, 0);
	set_limit(RLIMIT_NOFILE, usual);

	fails_with(created, DAT_INSUFFICIENT_RESOURCES);
	/* Not every provider needs one to connect. */
	if (connected != DAT_SUCCESS) {
		fails_with(connected, DAT_INSUFFICIENT_RESOURCES);
		start_connect(a, listener.qualifier);
	}
	accept_request(expect_request(&listener), a, make_end());
	assert_usable(a);
}

static bool inherited[1024];

static void note_inheritable(int descriptor)
{
	if (descriptor < (int)ARRAY_SIZE(inherited))
		inherited[descriptor] = !fcntl(descriptor, F_GETFD);
}

__attribute__((constructor)) static void note_inherited(void)
{
	list_numbers("/proc/self/fd", note_inheritable);
}

static void check_close_on_exec(int descriptor)
{
	if (descriptor < (int)ARRAY_SIZE(inherited) && !inherited[descriptor] &&
	    !fcntl(descriptor, F_GETFD))
		fail_msg("descriptor %d would survive exec", descriptor);
}

TEST(descriptors_close_on_exec)
{
	DAT_CNO_HANDLE cno;
	DAT_FD descriptor;

	make_listener();
	assert_usable(make_pair());
	succeeds(dat_cno_fd_create(self.ia, &descriptor, &cno));
	list_numbers("/proc/self/fd", check_close_on_exec);
}

TEST(a_forked_child_has_no_handles_and_harms_none)
{
	struct end *a = make_pair(), *b = a->peer;
	int status;
	pid_t child;

	post(b, RECEIVE, .length = 8 * KiB, .cookie = 1);
	child = fork();
	assert_true(child >= 0);
	if (!child) {
		fails_with(dat_ep_disconnect(a->ep, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE);
		fails_with(dat_ia_close(self.ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE);
		/* A leak checker would speak of the threads that a child lacks. */
		close(STDERR_FILENO);
		exit(EXIT_SUCCESS);
	}
	await(waitpid(child, &status, WNOHANG) == child);
	assert_true(WIFEXITED(status));

	fill(a->bytes, 8 * KiB, 1);
	perform(a, SEND, .length = 8 * KiB);
	expect_done(b, RECEIVE, 1, 8 * KiB);
	assert_filled(b->bytes, 8 * KiB, 1);
	expect_empty(a->connect_evd);
}

static atomic_int signals_handled;

static void count_signal(int)
{
	signals_handled++;
}

TEST(signals_do_not_interrupt_a_wait)
{
	struct sigaction action = { .sa_handler = count_signal }, before;
	struct end *a = make_pair();
	struct waiter *waiter = start_waiter(a->receive_evd, 1);

	sigaction(SIGUSR1, &action, &before);
	for (signals_handled = 0; signals_handled < 3;) {
		pthread_kill(waiter->thread, SIGUSR1);
		pause_for(QUIET_TIME);
	}
	assert_false(waiter->returned);
	post(a, RECEIVE, .length = 8);
	perform(a->peer, SEND, .length = 8);
	succeeds(finish_waiter(waiter));
	sigaction(SIGUSR1, &before, NULL);
}

TEST(its_threads_take_no_signal)
{
	struct timespec limit = { .tv_sec = EVENT_TIMEOUT / SECOND };
	sigset_t wanted, before;

	assert_usable(make_pair());
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &wanted, &before);
	/* This ends the process if any thread would accept it. */
	kill(getpid(), SIGUSR2);
	pause_for(QUIET_TIME);
	assert_int_equal(sigtimedwait(&wanted, NULL, &limit), SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool sleeps_for_a_while(void)
{
	clock_t before = clock();

	pause_for(100 * MILLISECOND);
	return clock() - before < CLOCKS_PER_SEC / 200;
}

TEST(an_idle_process_uses_no_processor)
{
	struct end *a = make_pair();
	struct waiter *waiter;

	assert_usable(a);
	expect_empty(a->receive_evd);
	await(sleeps_for_a_while());

	post(a, RECEIVE, .length = 8);
	waiter = start_waiter(a->receive_evd, 1);
	await(sleeps_for_a_while());
	perform(a->peer, SEND, .length = 8);
	succeeds(finish_waiter(waiter));
}
