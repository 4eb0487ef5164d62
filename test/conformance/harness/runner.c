/* SPDX-License-Identifier: BSD-2-Clause */
/* The cmocka program: gives each test to worker processes and judges how they end. */
#define INSIDE_HARNESS
#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TESTS_MAX 512
/* These tests sleep for many seconds, so only a pattern that starts with this chooses them. */
#define SLOW_TOPIC "timeouts."
/* These kill rank 0, which would lose the coverage and the leak report of every earlier test. */
#define KILLING_TOPIC "delivery."
#ifndef TEST_TIME_LIMIT_MS
#define TEST_TIME_LIMIT_MS (120 * 1000)
#endif

/* Workers outlive a test because loading a provider is slow. Being forks, they share addresses. */
struct worker {
	pid_t pid;
	int socket;
};

struct order {
	const struct test *test; /* NULL: exit */
};

struct verdict {
	const char *exclusion; /* NULL: passed */
};

static struct test *tests[TESTS_MAX];
static size_t test_count;
static struct worker workers[RANKS_MAX];
static size_t skipped;

static const int crash_signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS };
static struct sigaction crash_actions[ARRAY_SIZE(crash_signals)];

void register_test(struct test *test)
{
	const char *topic = basename(test->file);

	assert_true(test_count < TESTS_MAX);
	snprintf(test->name, sizeof(test->name), "%.*s.%s", (int)strcspn(topic, "."), topic,
		 test->function);
	tests[test_count++] = test;
}

static int time_limit_ms(void)
{
	const char *seconds = getenv("DAT_TEST_TIME_LIMIT");

	return seconds ? (int)strtol(seconds, NULL, 10) * 1000 : TEST_TIME_LIMIT_MS;
}

/* A network namespace stands in for a second host. */
static void move_to_peer_host(void)
{
	const char *path = getenv("DAT_TEST_PEER_NETNS");
	int namespace;

	if (!path)
		return;
	namespace = open(path, O_RDONLY | O_CLOEXEC);
	assert_return_code(namespace, errno);
	assert_return_code(setns(namespace, CLONE_NEWNET), errno);
	close(namespace);
}

/* test/isolate lends an ordinary user CAP_SYS_ADMIN for setns() alone. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	assert_return_code(syscall(SYS_capset, &header, none), errno);
}

[[noreturn]] static void serve(int socket)
{
	struct order order;

	/* A failure must end this process, not jump back into its copy of cmocka. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &crash_actions[i], NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setvbuf(stdout, NULL, _IONBF, 0);
	if (rank % 2)
		move_to_peer_host();
	if (geteuid())
		drop_capabilities();

	while (read(socket, &order, sizeof(order)) == sizeof(order) && order.test) {
		struct verdict verdict;

		rank_count = order.test->ranks;
		fixture_open();
		verdict.exclusion = exclusion_reason(order.test->name);
		if (!verdict.exclusion)
			order.test->run();
		barrier();
		fixture_close();
		assert_int_equal(write(socket, &verdict, sizeof(verdict)), sizeof(verdict));
	}
	release_provider();
	exit(EXIT_SUCCESS);
}

static void start_worker(int index)
{
	int sockets[2];
	pid_t pid;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
	fflush(NULL);
	pid = fork();
	assert_true(pid >= 0);
	if (!pid) {
		rank = index;
		serve(sockets[1]);
	}
	close(sockets[1]);
	workers[index] = (struct worker){ pid, sockets[0] };
}

static void give_order(const struct worker *worker, const struct test *test)
{
	struct order order = { test };

	send(worker->socket, &order, sizeof(order), MSG_NOSIGNAL);
}

/* Returns the worker's wait status. */
static int wait_for_worker(struct worker *worker)
{
	int status = 0;

	waitpid(worker->pid, &status, 0);
	close(worker->socket);
	worker->pid = 0;
	return status;
}

static void kill_ranks(const struct test *test)
{
	for (int i = 0; i < test->ranks; i++) {
		if (rank_states[i].file)
			print_error("\n%s:%d: the last place that rank %d passed\n",
				    rank_states[i].file, rank_states[i].line, i);
		if (workers[i].pid) {
			kill(workers[i].pid, SIGKILL);
			wait_for_worker(&workers[i]);
		}
	}
}

/* Returns false if the rank has ended when it should not have. */
static bool collect(int index, struct verdict *verdict)
{
	int status;

	if (read(workers[index].socket, verdict, sizeof(*verdict)) == sizeof(*verdict))
		return true;
	status = wait_for_worker(&workers[index]);
	if (!rank_states[index].dying)
		print_error("\nrank %d ended: %s\n", index,
			    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit");
	return rank_states[index].dying;
}

static bool supervise(const struct test *test, struct verdict *verdict)
{
	struct pollfd watched[RANKS_MAX];
	int running = test->ranks;

	for (int i = 0; i < test->ranks; i++)
		watched[i] = (struct pollfd){ .fd = workers[i].socket, .events = POLLIN };
	while (running) {
		if (poll(watched, (nfds_t)test->ranks, time_limit_ms()) <= 0) {
			print_error("the test hangs\n");
			return false;
		}
		for (int i = 0; i < test->ranks; i++) {
			if (!watched[i].revents)
				continue;
			if (!collect(i, verdict))
				return false;
			watched[i].fd = -1;
			running--;
		}
	}
	return true;
}

/* This is when a sanitizer reports leaks. */
static bool workers_exit_cleanly(void)
{
	bool clean = true;

	for (int i = 0; i < RANKS_MAX; i++) {
		struct pollfd hangup = { .fd = workers[i].socket };

		if (!workers[i].pid)
			continue;
		give_order(&workers[i], NULL);
		if (poll(&hangup, 1, time_limit_ms()) <= 0)
			kill(workers[i].pid, SIGKILL);
		if (wait_for_worker(&workers[i])) {
			print_error("[  FAILED  ] rank %d did not exit cleanly\n", i);
			clean = false;
		}
	}
	return clean;
}

static void delegate(void **state)
{
	const struct test *test = *state;
	struct verdict verdict = { NULL };

	if (workers[0].pid && !strncmp(test->name, KILLING_TOPIC, strlen(KILLING_TOPIC)))
		assert_true(workers_exit_cleanly());
	memset(rank_states, 0, RANKS_MAX * sizeof(*rank_states));
	for (int i = 0; i < test->ranks; i++) {
		if (!workers[i].pid)
			start_worker(i);
		rank_states[i].pid = workers[i].pid;
		give_order(&workers[i], test);
	}
	if (!supervise(test, &verdict)) {
		kill_ranks(test);
		fail();
	}
	if (verdict.exclusion) {
		print_message("excluded: %s\n", verdict.exclusion);
		skipped++;
		skip();
	}
}

static bool is_chosen(const char *pattern, const char *name)
{
	const size_t length = strlen(SLOW_TOPIC);

	if (!strncmp(name, SLOW_TOPIC, length) && strncmp(pattern, SLOW_TOPIC, length))
		return false;
	return !fnmatch(pattern, name, FNM_EXTMATCH);
}

int main(int argc, char **argv)
{
	static struct CMUnitTest chosen[TESTS_MAX];
	const bool listing = argc > 1 && !strcmp(argv[1], "--list");
	const char *pattern = argc > 1 + listing ? argv[1 + listing] : "*";
	size_t count = 0;
	int failures;

	for (size_t i = 0; i < test_count; i++)
		if (is_chosen(pattern, tests[i]->name))
			chosen[count++] = (struct CMUnitTest){ .name = tests[i]->name,
							       .test_func = delegate,
							       .initial_state = tests[i] };
	if (argc > 2 + listing || !count) {
		fprintf(stderr,
			"usage: conformance [--list] [PATTERN]\n"
			"PATTERN must match a test, as 'evd.*' or '@(srq|rmr).*' do.\n"
			"The slow tests run only if it starts with '" SLOW_TOPIC "'.\n"
			"DAT_TEST_ADAPTER names the adapter.\n"
			"DAT_TEST_TIME_LIMIT is the seconds after which a test has hung.\n");
		return 2;
	}
	if (listing) {
		for (size_t i = 0; i < count; i++)
			puts(chosen[i].name);
		return EXIT_SUCCESS;
	}

	rank_states = mmap(NULL, RANKS_MAX * sizeof(*rank_states), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_true(rank_states != MAP_FAILED);
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], NULL, &crash_actions[i]);

	failures = _cmocka_run_group_tests(adapter_name(), chosen, count, NULL, NULL);
	if (!workers_exit_cleanly() || failures)
		return EXIT_FAILURE;
	return skipped == count ? 77 : EXIT_SUCCESS;
}
