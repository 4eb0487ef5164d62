/* SPDX-License-Identifier: BSD-2-Clause */
/* fork, exec and signals, in the middle of everything. */
#include "flow.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool finished;
static atomic_uint signals_taken;

static void *keep_cycling(void *argument)
{
	uint64_t random = test_seed();

	while (!finished)
		flow_cycle(&random);
	return argument;
}

static void *keep_opening(void *argument)
{
	while (!finished)
		succeeds(dat_ia_close(open_ia(NULL), DAT_CLOSE_GRACEFUL_FLAG));
	return argument;
}

[[noreturn]] static void be_child(uint64_t random, bool execs)
{
	alarm(3 * EVENT_TIMEOUT / SECOND);
	if (execs) {
		execlp("true", "true", NULL);
		_exit(EXIT_FAILURE);
	}
	fixture_open();
	flow_cycle(&random);
	fixture_close();
	_exit(EXIT_SUCCESS);
}

static void fork_beside(void *(*activity)(void *))
{
	uint64_t random = test_seed();
	pthread_t thread;

	finished = false;
	thread = start_thread(activity, NULL);
	for (unsigned int i = stress_count(20); i; i--) {
		pid_t child;

		pause_for(random_scale(&random, 10));
		child = start_child();
		if (!child)
			be_child(random, i % 4 == 0);
		expect_clean_exit(child);
	}
	finished = true;
	join_thread(thread);
}

TEST(forks_during_traffic)
{
	fork_beside(keep_cycling);
}

TEST(forks_during_opens)
{
	close_adapter();
	fork_beside(keep_opening);
}

TEST(child_does_not_hide_its_parents_death)
{
	struct hub *hub = hub_create(1, 12);
	struct flow *flow;
	int lifeline[2];
	pid_t parent;
	char byte;

	assert_int_equal(pipe(lifeline), 0);
	parent = start_child();
	if (!parent) {
		close(lifeline[1]);
		fixture_open();
		flow = flow_connect(hub_create(1, hub->size_bits), &hub->place, EVENT_TIMEOUT, 0);
		flow_run(flow, FLOW_DEPTH);
		if (!fork())
			_exit((int)read(lifeline[0], &byte, 1));
		raise(SIGKILL);
	}
	flow = flow_accept(hub, hub_next_request(hub));
	flow_grant(flow, ENDLESS);
	drive_until(hub, flow_is_over(flow));
	assert_true(flow->established);
	flow_finish(flow);
	hub_free(hub);
	close(lifeline[0]);
	close(lifeline[1]);
	assert_int_equal(waitpid(parent, NULL, 0), parent);
}

static void count_signal(int)
{
	signals_taken++;
}

/* With no SA_RESTART, every system call that can be interrupted is. */
TEST(signals_interrupt_nothing)
{
	const struct sigaction action = { .sa_handler = count_signal };
	const suseconds_t interval = provider_is("SHM") ? 100 : 1000;
	const struct itimerval often = { { 0, interval }, { 0, interval } }, never = {};
	uint64_t random = test_seed();

	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	assert_int_equal(sigaction(SIGALRM, &action, NULL), 0);
	assert_int_equal(setitimer(ITIMER_REAL, &often, NULL), 0);
	for (unsigned int i = stress_count(20); i; i--) {
		DAT_EVD_HANDLE evd;
		uint64_t start;

		release_provider();
		fixture_open();
		flow_cycle(&random);
		evd = make_evd(DAT_EVD_DTO_FLAG, 1);
		start = now();
		expect_quiet(evd);
		assert_true(now() - start >= QUIET_TIME);
		close_ia(DAT_CLOSE_ABRUPT_FLAG);
	}
	assert_int_equal(setitimer(ITIMER_REAL, &never, NULL), 0);
	assert_true(signals_taken > 0);
}
