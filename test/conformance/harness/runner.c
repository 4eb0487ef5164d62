/* SPDX-License-Identifier: BSD-2-Clause */
/* The cmocka program: gives each test to worker processes and judges how they end. */
#include "workers.h"

#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* These kill rank 0, which would lose the coverage and the leak report of every earlier test. */
#define KILLING_TOPIC "delivery."
#ifndef TEST_TIME_LIMIT_MS
#define TEST_TIME_LIMIT_MS (120 * 1000)
#endif

static size_t skipped;

static int time_limit_ms(void)
{
	const char *seconds = getenv("DAT_TEST_TIME_LIMIT");

	return seconds ? (int)strtol(seconds, NULL, 10) * 1000 : TEST_TIME_LIMIT_MS;
}

static bool supervise(const struct test *test, const char **exclusion)
{
	struct pollfd watched[RANKS_MAX];
	int running = test->ranks;

	for (int i = 0; i < test->ranks; i++)
		watched[i] = (struct pollfd){ .fd = worker_socket(i), .events = POLLIN };
	while (running) {
		if (poll(watched, (nfds_t)test->ranks, time_limit_ms()) <= 0) {
			print_error("the test hangs\n");
			return false;
		}
		for (int i = 0; i < test->ranks; i++) {
			struct worker_message message;

			if (!watched[i].revents)
				continue;
			message = worker_receive(i);
			if (message.event == WORKER_FAILED) {
				worker_print_failure(i, message.status, stderr);
				return false;
			}
			if (message.event == WORKER_FINISHED)
				*exclusion = message.exclusion;
			watched[i].fd = -1;
			running--;
		}
	}
	return true;
}

static void delegate(void **state)
{
	const struct test *test = *state;
	const char *exclusion = NULL;

	if (!strncmp(test->name, KILLING_TOPIC, strlen(KILLING_TOPIC)))
		assert_true(workers_exit_cleanly(time_limit_ms(), stderr));
	workers_start(test);
	if (!supervise(test, &exclusion)) {
		workers_kill(test, stderr);
		fail();
	}
	if (exclusion) {
		print_message("excluded: %s\n", exclusion);
		skipped++;
		skip();
	}
}

int main(int argc, char **argv)
{
	static const struct test *tests[TESTS_MAX];
	static struct CMUnitTest chosen[TESTS_MAX];
	const bool listing = argc > 1 && !strcmp(argv[1], "--list");
	const size_t count = tests_choose(argc > 1 + listing ? argv[1 + listing] : "*", tests);
	int failures;

	for (size_t i = 0; i < count; i++)
		chosen[i] = (struct CMUnitTest){ .name = tests[i]->name,
						 .test_func = delegate,
						 .initial_state = (void *)tests[i] };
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

	workers_init(PLACE_ALL_RANKS, -1);
	failures = _cmocka_run_group_tests(adapter_name(), chosen, count, NULL, NULL);
	if (!workers_exit_cleanly(time_limit_ms(), stderr) || failures)
		return EXIT_FAILURE;
	return skipped == count ? 77 : EXIT_SUCCESS;
}
