/* SPDX-License-Identifier: BSD-2-Clause */
/* A peer that is stopped in mid-transfer holds up no call and no other connection. */
#include "harness/control.h"

#include <fcntl.h>
#include <unistd.h>

#define SIZE (512 * KiB)
#define WINDOW 4
#define RECEIVES 64
#define STOPS 3
#define SENDERS 20
#define DESCRIPTORS 512

/* Runs on rank 0 while rank 1 is stopped. It must resume rank 1, and end the connection. */
typedef void action(const struct end *end);

static void stream_until_it_fails(const struct end *end, enum op_kind kind)
{
	size_t outstanding = 0;
	bool failed = false;

	fill(end->bytes, SIZE, 1);
	do {
		for (; !failed && outstanding < WINDOW; outstanding++)
			post(end, kind, .length = SIZE);
		failed |= dto_of(next_event(end->request_evd)).status != DAT_DTO_SUCCESS;
	} while (--outstanding || !failed);
	expect_disconnect(end);
}

/* Where a stop finds the peer is chance, so there are several. */
static void stop_in_mid_stream(enum op_kind kind, action *act)
{
	for (int stop = 0; stop < STOPS; stop++) {
		const struct end *end = make_rank_end(.memory = SIZE, .depth = RECEIVES);

		if (rank == 1) {
			stream_until_it_fails(end, kind);
			announce_step((unsigned int)stop + 1);
			continue;
		}
		for (int i = 0; kind == SEND && i < RECEIVES; i++)
			post(end, RECEIVE, .length = SIZE);
		await((pause_for(200), ((volatile uint8_t *)end->bytes)[SIZE - 1]));
		stop_rank(1);
		act(end);
		await_step(1, (unsigned int)stop + 1);
	}
}

static void do_unrelated_work(void)
{
	const struct end *other = make_pair();

	succeeds(dat_lmr_free(make_memory(4 * KiB, ALL_ACCESS).lmr));
	assert_usable(other);
	disconnect_pair(other);
	succeeds(dat_ep_free(other->ep));
}

static void work_and_resume(const struct end *end)
{
	do_unrelated_work();
	expect_empty(end->connect_evd);
	resume_rank(1);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
}

TEST_ON_RANKS(2, writer_holds_up_no_unrelated_work)
{
	stop_in_mid_stream(WRITE, work_and_resume);
}

TEST_ON_RANKS(2, sender_holds_up_no_unrelated_work)
{
	stop_in_mid_stream(SEND, work_and_resume);
}

static void disconnect_and_resume(const struct end *end)
{
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	resume_rank(1);
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_ON_RANKS(2, writer_may_be_disconnected)
{
	stop_in_mid_stream(WRITE, disconnect_and_resume);
}

TEST_ON_RANKS(2, sender_may_be_disconnected)
{
	stop_in_mid_stream(SEND, disconnect_and_resume);
}

static void disconnect_with_no_descriptor_left(const struct end *end)
{
	const rlim_t previous_limit = set_limit(RLIMIT_NOFILE, DESCRIPTORS);
	int taken[DESCRIPTORS], count = 0;

	while ((taken[count] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0)
		count++;
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	while (count)
		close(taken[--count]);
	set_limit(RLIMIT_NOFILE, previous_limit);
	resume_rank(1);
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_ON_RANKS(2, writer_may_be_disconnected_with_no_descriptor_left)
{
	stop_in_mid_stream(WRITE, disconnect_with_no_descriptor_left);
}

static void free_ep_and_resume(const struct end *end)
{
	succeeds(dat_ep_free(end->ep));
	resume_rank(1);
}

TEST_ON_RANKS(2, writer_does_not_hold_up_ep_free)
{
	stop_in_mid_stream(WRITE, free_ep_and_resume);
}

TEST_ON_RANKS(2, sender_does_not_hold_up_ep_free)
{
	stop_in_mid_stream(SEND, free_ep_and_resume);
}

static void *free_and_blank(void *argument)
{
	const struct memory *memory = argument;

	succeeds(dat_lmr_free(memory->lmr));
	memset(memory->bytes, 0, memory->size);
	return NULL;
}

/* This one call may wait for the peer. Nothing else may wait for it. */
static void free_target_region(const struct end *end)
{
	const unsigned int step = rank_states[1].step;
	struct memory target = end->memory;
	const pthread_t thread = start_thread(free_and_blank, &target);

	pause_for(QUIET_TIME);
	do_unrelated_work();
	resume_rank(1);
	join_thread(thread);
	/* A sender that had used up the receives before it was stopped meets no error. */
	pause_for(QUIET_TIME);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	await_step(1, step + 1);
	assert_blank(end->bytes, SIZE);
}

TEST_ON_RANKS(2, writer_never_touches_a_region_freed_meanwhile)
{
	stop_in_mid_stream(WRITE, free_target_region);
}

TEST_ON_RANKS(2, sender_never_touches_a_region_freed_meanwhile)
{
	stop_in_mid_stream(SEND, free_target_region);
}

enum {
	TARGET,
	HEALTHY,
	FIRST_SENDER
};

/* The target's steps. Before the first of these, step n lets rank n start. */
enum {
	ALL_STOPPED = FIRST_SENDER + SENDERS,
	RESUMING
};

static void stop_senders_and_serve(const struct listener *listener, const struct memory *memory)
{
	for (int other = HEALTHY; other < rank_count; other++) {
		const struct end *end = make_end();

		announce_step((unsigned int)other);
		succeeds(dat_cr_accept(expect_request(listener), end->ep, 0, NULL));
		await_step(other, 1);
		if (other != HEALTHY)
			stop_rank(other);
	}
	announce_step(ALL_STOPPED);
	await_step(HEALTHY, 2);
	assert_filled(memory->bytes + SIZE, SIZE, HEALTHY);
	do_unrelated_work();
	announce_step(RESUMING);
	for (int other = FIRST_SENDER; other < rank_count; other++)
		resume_rank(other);
}

static void write_to_target(const struct listener *listener, DAT_RMR_TRIPLET target)
{
	struct end *end = make_end(.memory = SIZE);

	end->remote = target;
	fill(end->bytes, SIZE, (uint64_t)rank);
	await_step(TARGET, (unsigned int)rank);
	start_connect(end, listener->qualifier);
	expect_connection(end, DAT_CONNECTION_EVENT_ESTABLISHED);
	perform(end, WRITE, .length = 8);
	if (rank == HEALTHY) {
		announce_step(1);
		await_step(TARGET, ALL_STOPPED);
		perform(end, WRITE, .length = 4, .remote_offset = SIZE);
		perform(end, WRITE, .length = SIZE, .remote_offset = SIZE);
		announce_step(2);
		return;
	}
	post(end, WRITE, .length = SIZE);
	announce_step(1);
	while (rank_states[TARGET].step < RESUMING) {
		post(end, WRITE, .length = SIZE);
		expect_done(end, WRITE, 0, SIZE);
	}
	expect_done(end, WRITE, 0, SIZE);
}

static void take_part_in_many_to_one(void)
{
	struct memory memory = {};
	struct listener listener;
	DAT_RMR_TRIPLET target;

	fixture_open();
	listener = share_listener(TARGET, 1);
	if (rank == TARGET)
		memory = make_memory(2 * SIZE, ALL_ACCESS);
	target = remote_range(&memory, 0, memory.size);
	broadcast(TARGET, &target, sizeof(target));
	if (rank == TARGET)
		stop_senders_and_serve(&listener, &memory);
	else
		write_to_target(&listener, target);
	barrier();
}

TEST(twenty_writers_do_not_block_a_healthy_one)
{
	run_in_new_processes(FIRST_SENDER + SENDERS, take_part_in_many_to_one);
}
