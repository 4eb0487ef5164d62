/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Peers that are killed or stopped. Rank 0 survives them all, and keeps a flow to rank 1 going. A
 * victim sets a timer as it enters a phase, so the signal finds it anywhere, in any thread.
 */
#include "census.h"
#include "flow.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum phase {
	CONNECTING,
	TRANSFERRING,
	DISCONNECTING,
	PHASES,
};

struct plan {
	uint32_t round;
	enum phase phase;
	uint32_t delay; /* from the start of that phase to the signal */
	int signal;
	bool continued; /* after a stop; otherwise it is killed */
	bool victim_is_active;
	bool survivor_disconnects;
	DAT_CLOSE_FLAGS close_flags;
	uint32_t requests; /* before the disconnect */
};

struct round {
	struct plan plan;
	struct flow *bystander;
	struct flow *flow;
	pid_t victim; /* 0 once it is reaped */
	bool signalled;
};

static bool is_quick(void)
{
	return provider_is("SHM") || provider_is("OFI");
}

static struct plan make_plan(uint64_t *random, uint32_t round)
{
	struct plan plan = { .round = round };

	plan.phase = random_below(random, PHASES);
	plan.delay = random_scale(random, 10) * (is_quick() ? 1 : 40);
	plan.signal = random_below(random, 3) ? SIGKILL : SIGSTOP;
	plan.continued = random_below(random, 2);
	plan.victim_is_active = random_below(random, 2);
	/* A disconnect would wait for a peer that is stopped in the middle of a copy. */
	plan.survivor_disconnects = plan.signal == SIGKILL && !random_below(random, 4);
	plan.close_flags =
		random_below(random, 2) ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG;
	plan.requests = random_scale(random, 6);
	return plan;
}

static void enter(const struct plan *plan, enum phase phase)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = plan->signal };
	const struct itimerspec when = { .it_value.tv_nsec = plan->delay * 1000L };
	timer_t timer;

	if (phase != plan->phase)
		return;
	assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	assert_int_equal(timer_settime(timer, 0, &when, NULL), 0);
}

[[noreturn]] static void be_victim(const struct plan *plan, const struct hub *survivor, int report)
{
	struct flow *flow;
	struct hub *hub;

	fixture_open();
	hub = hub_create(1, survivor->size_bits);
	assert_int_equal(write(report, &hub->place, sizeof(hub->place)), sizeof(hub->place));
	if (plan->victim_is_active) {
		enter(plan, CONNECTING);
		flow = flow_connect(hub, &survivor->place, EVENT_TIMEOUT, plan->round);
	} else {
		DAT_CR_HANDLE request = hub_next_request(hub);

		enter(plan, CONNECTING);
		flow = flow_accept(hub, request);
	}
	drive_until(hub, flow->established || flow->ending);
	enter(plan, TRANSFERRING);
	flow_grant(flow, ENDLESS);
	drive_until(hub, flow->requests.completed >= plan->requests || flow->ending);
	enter(plan, DISCONNECTING);
	flow_disconnect(flow, plan->close_flags);
	flow_finish(flow);
	for (;;)
		pause();
}

static void start_victim(struct round *round)
{
	struct hub *hub = round->bystander->hub;
	struct place place;
	int report[2];

	assert_int_equal(pipe(report), 0);
	round->victim = start_child();
	if (!round->victim)
		be_victim(&round->plan, hub, report[1]);
	close(report[1]);
	assert_int_equal(read(report[0], &place, sizeof(place)), sizeof(place));
	close(report[0]);
	if (round->plan.victim_is_active)
		return;
	/* Nothing tells a ucm that is connecting of a death. */
	round->flow = flow_connect(hub, &place, provider_is("UCM") ? 2 * SECOND : EVENT_TIMEOUT, 0);
	flow_grant(round->flow, ENDLESS);
}

static void step(struct round *round)
{
	struct hub *hub = round->bystander->hub;
	DAT_CR_HANDLE request = hub_step(hub, MILLISECOND);

	if (request && request_tag(request) == round->plan.round) {
		assert_null(round->flow);
		round->flow = flow_accept(hub, request);
		flow_grant(round->flow, ENDLESS);
	} else if (request) {
		succeeds(dat_cr_reject(request, 0, NULL));
	}
	if (round->plan.survivor_disconnects && round->flow &&
	    round->flow->requests.completed >= round->plan.requests)
		flow_disconnect(round->flow, round->plan.close_flags);
}

static void check_bystander(struct round *round)
{
	flow_grant(round->bystander, FLOW_DEPTH);
	await((step(round), flow_is_idle(round->bystander)));
}

static void watch_victim(struct round *round)
{
	int status;

	if (!round->victim || !waitpid(round->victim, &status, WNOHANG | WUNTRACED))
		return;
	round->signalled = true;
	if (WIFSTOPPED(status)) {
		check_bystander(round);
		kill(round->victim, round->plan.continued ? SIGCONT : SIGKILL);
		return;
	}
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		fail_msg("round %u: the victim failed first, with %#x", round->plan.round, status);
	round->victim = 0;
}

static bool is_over(struct round *round)
{
	step(round);
	watch_victim(round);
	if (!round->flow)
		return !round->victim;
	if (!flow_is_over(round->flow))
		return false;
	if (round->victim && round->signalled)
		kill(round->victim, SIGKILL);
	return !round->victim;
}

/* No socket tells ucm of a death, so it has the two minutes that the manual promises. */
static void await_end(struct round *round)
{
	const uint64_t start = now(), limit = provider_is("UCM") ? 120 * SECOND : EVENT_TIMEOUT;

	while (!is_over(round))
		fail_after(start + limit, "the end of the round");
	if (now() - start > EVENT_TIMEOUT)
		printf("round %u took %ju s; its connection was %sestablished\n", round->plan.round,
		       (uintmax_t)(now() - start) / SECOND,
		       round->flow && round->flow->established ? "" : "not ");
}

TEST_ON_RANKS(2, or_stop_a_peer_at_any_point)
{
	const unsigned int rounds = stress_count(300);
	struct hub *hub = hub_create(2, is_quick() ? 19 : 15);
	struct flow *bystander = flow_between_ranks(hub);
	unsigned int stopped = 0, unconnected = 0, cut = 0;
	uint64_t random = test_seed();
	struct census before;

	if (rank) {
		flow_serve(bystander);
		hub_free(hub);
		return;
	}
	flow_cycle(&random);
	/* An adapter keeps the descriptor that its first sleeping wait opens. */
	assert_null(hub_step(hub, 200 * MILLISECOND));
	before = take_census();
	for (uint32_t i = 0; i < rounds; i++) {
		struct round round = { make_plan(&random, i), bystander };

		start_victim(&round);
		await_end(&round);
		check_bystander(&round);
		await_end(&round);
		stopped += round.plan.signal == SIGSTOP;
		unconnected += !round.flow || !round.flow->established;
		if (round.flow) {
			cut += round.flow->requests.failed;
			flow_finish(round.flow);
		}
		drain_breakages();
	}
	printf("%u victims, %u of them stopped; %u never connected, %u cut requests short; "
	       "%ju operations succeeded\n",
	       rounds, stopped, unconnected, cut, (uintmax_t)hub->operations);
	assert_true(cut > 0);
	flow_disconnect(bystander, DAT_CLOSE_GRACEFUL_FLAG);
	flow_finish(bystander);
	hub_free(hub);
	assert_true(holds_no_more_than(before, heap_allowance()));
}
