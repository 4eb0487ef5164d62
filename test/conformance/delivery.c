/* SPDX-License-Identifier: BSD-2-Clause */
/* A send that has succeeded arrives, whatever its sender does next. A refused one fails. */
#include "delivery.h"

#include <sched.h>

enum role {
	SENDER,
	RECEIVER,
	SCHEDULER
};

#define SHORT_PAUSE (150 * MILLISECOND)

[[noreturn]] static void send_and_leave(const struct end *end, const struct scenario *scenario)
{
	const size_t size = scenario->size;

	fill(end->bytes, scenario->count * size, 1);
	await_step(SCHEDULER, 1);
	for (size_t i = 0; i < scenario->count; i++)
		post(end, SEND, .length = size, .offset = i * size, .cookie = i);
	for (size_t i = 0; i < scenario->count; i++)
		expect_done(end, SEND, i, size);
	if (scenario->sender_closes) {
		succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
		close_adapter();
	}
	die();
}

/* It writes back, as an MPI returns credits. Finding the sender gone must lose it no message. */
static void receive_all(const struct end *end, const struct scenario *scenario)
{
	const size_t total = scenario->count * scenario->size;

	await_step(SCHEDULER, 1);
	for (size_t i = 0; i < scenario->count; i++) {
		if (i % 16 == 0)
			post(end, WRITE, .length = 8, .offset = total, .remote_offset = total,
			     .flags = SUPPRESS);
		expect_done(end, RECEIVE, i, scenario->size);
	}
	assert_filled(end->bytes, total, 1);
}

static void schedule(const struct scenario *scenario)
{
	uint64_t deadline;

	if (scenario->pause)
		stop_rank(RECEIVER);
	announce_step(1);
	for (deadline = now() + scenario->pause; !rank_is_gone(SENDER) && now() < deadline;)
		pause_for(MILLISECOND);
	resume_rank(RECEIVER);
}

void assert_delivered(struct scenario scenario)
{
	const struct end *end = make_rank_end(.depth = (DAT_COUNT)scenario.count + 1,
					      .memory = scenario.count * scenario.size + 8);

	if (rank == RECEIVER) {
		post(end, RECEIVE);
		for (size_t i = 0; i < scenario.count; i++)
			post(end, RECEIVE, .length = scenario.size, .offset = i * scenario.size,
			     .cookie = i);
	}
	barrier();
	/* The ack of this first send brings the credit for all the others. */
	if (rank == SENDER)
		perform(end, SEND);
	if (rank == RECEIVER)
		expect_done(end, RECEIVE, 0, 0);
	barrier();
	if (rank == SENDER)
		send_and_leave(end, &scenario);
	if (rank == RECEIVER)
		receive_all(end, &scenario);
	else
		schedule(&scenario);
}

TEST_ON_RANKS(3, to_a_running_receiver)
{
	assert_delivered((struct scenario){ .count = 16, .size = 100 * KiB });
}

TEST_ON_RANKS(3, of_small_sends_to_a_paused_receiver)
{
	assert_delivered((struct scenario){ .count = 1500, .size = 1000, .pause = SHORT_PAUSE });
}

TEST_ON_RANKS(3, of_large_sends_to_a_paused_receiver)
{
	assert_delivered((struct scenario){ .count = 16, .size = 100 * KiB, .pause = SHORT_PAUSE });
}

TEST_ON_RANKS(3, after_a_graceful_close)
{
	assert_delivered((struct scenario){
		.count = 16, .size = 100 * KiB, .pause = SHORT_PAUSE, .sender_closes = true });
}

/* The sender holds credit for the receive, which tells it nothing about the receive's memory. */
static void assert_send_fails(void (*post_bad_receive)(const struct end *end, size_t length))
{
	static const size_t sizes[] = { 8, 3000, 100 * KiB };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct end *end = make_rank_end(.memory = 100 * KiB);

		if (rank == RECEIVER) {
			post(end, RECEIVE, .segments = NO_SEGMENTS);
			post_bad_receive(end, sizes[i]);
		}
		barrier();
		if (rank == SENDER) {
			perform(end, SEND);
			post(end, SEND, .length = sizes[i], .cookie = 1);
			expect_failure(end, SEND, 1);
		} else {
			expect_done(end, RECEIVE, 0, 0);
		}
		expect_disconnect(end);
	}
}

static void post_short_receive(const struct end *end, size_t length)
{
	post(end, RECEIVE, .length = length - 1);
}

TEST_ON_RANKS(2, fails_into_a_receive_that_is_too_short)
{
	assert_send_fails(post_short_receive);
}

static void post_receive_and_free_its_lmr(const struct end *end, size_t length)
{
	post(end, RECEIVE, .length = length);
	succeeds(dat_lmr_free(end->memory.lmr));
}

TEST_ON_RANKS(2, fails_into_a_receive_whose_lmr_was_freed)
{
	assert_send_fails(post_receive_and_free_its_lmr);
}

static void post_receive_with_wrong_key(const struct end *end, size_t length)
{
	DAT_LMR_TRIPLET range = local_range(&end->memory, 0, length);

	range.lmr_context ^= 0x00550055;
	post(end, RECEIVE, .local = &range);
}

TEST_ON_RANKS(2, fails_into_a_receive_with_a_wrong_key)
{
	assert_send_fails(post_receive_with_wrong_key);
}

/* On one CPU, the doorbell lets the receiver run before the sender has left its post. */
TEST_ON_RANKS(2, shm_is_reported_though_the_receiver_disconnects_at_once)
{
	int cpu = sched_getcpu();
	cpu_set_t one, all;

	broadcast(SENDER, &cpu, sizeof(cpu));
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	assert_int_equal(sched_getaffinity(0, sizeof(all), &all), 0);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	for (int round = 0; round < 50; round++) {
		const struct end *end = make_rank_end();

		/* The exchange gives the sender a credit, and a slot that has been used. */
		for (int i = 0; i < 2; i++)
			post(end, RECEIVE, .length = 8, .offset = 64, .cookie = i);
		barrier();
		perform(end, SEND, .length = 8);
		expect_done(end, RECEIVE, 0, 8);
		if (rank == RECEIVER) {
			expect_done(end, RECEIVE, 1, 8);
			succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
		} else {
			pause_for(MILLISECOND);
			/* A post takes its shortest path only after other calls. */
			for (int i = 0; i < 16; i++)
				query_ep(end->ep);
			perform(end, SEND, .length = 8);
		}
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	}
	assert_int_equal(sched_setaffinity(0, sizeof(all), &all), 0);
}
