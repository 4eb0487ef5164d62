/* SPDX-License-Identifier: BSD-2-Clause */
/* Ending connections: gracefully, abruptly, and by dying. */
#include "harness/fixture.h"

#include <stdlib.h>

static void assert_flushed_already(const struct end *end, uint64_t count)
{
	DAT_EVENT event;

	for (uint64_t i = 0; i < count; i++) {
		succeeds(dat_evd_dequeue(end->receive_evd, &event));
		check_completion(&event, end, RECEIVE, i, DAT_DTO_ERR_FLUSHED);
	}
	expect_empty(end->receive_evd);
}

TEST(gives_each_side_one_event_and_flushes)
{
	for (DAT_CLOSE_FLAGS flags = DAT_CLOSE_ABRUPT_FLAG; flags <= DAT_CLOSE_GRACEFUL_FLAG;
	     flags++) {
		struct end *a = make_pair(), *b = a->peer;

		for (uint64_t i = 0; i < 16; i++) {
			post(a, RECEIVE, .length = 8, .cookie = i);
			post(b, RECEIVE, .length = 8, .cookie = i);
		}
		succeeds(dat_ep_disconnect(a->ep, flags));
		assert_flushed_already(a, 16);
		expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
		expect_connection(b, DAT_CONNECTION_EVENT_DISCONNECTED);
		assert_flushed_already(b, 16);

		succeeds(dat_ep_disconnect(a->ep, flags));
		succeeds(dat_ep_disconnect(b->ep, flags));
		expect_quiet(a->connect_evd);
		expect_empty(b->connect_evd);
	}
}

TEST(checks_state_and_flags)
{
	struct end *a = make_end();

	fails_with(dat_ep_disconnect(a->ep, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);
	connect_ends(a, make_end());
	fails_with(dat_ep_disconnect(a->ep, 7), DAT_INVALID_PARAMETER);
	assert_usable(a);
}

TEST(later_posts_are_flushed)
{
	struct end *a = make_pair();

	disconnect_pair(a);
	fill(a->bytes, 8, 1);
	for (enum op_kind kind = SEND; kind <= READ; kind++) {
		post(a, kind, .length = 8, .cookie = kind, .flags = SUPPRESS);
		expect_status(a, kind, kind, DAT_DTO_ERR_FLUSHED);
	}
	post(a, RECEIVE, .length = 8, .cookie = 9);
	expect_status(a, RECEIVE, 9, DAT_DTO_ERR_FLUSHED);
	assert_blank(a->peer->bytes, 8);
}

TEST_ON_RANKS(2, both_sides_at_once)
{
	struct end *end = make_end();

	for (int round = 0; round < 8; round++) {
		connect_ranks(end);
		succeeds(dat_ep_disconnect(end->ep, (round >> rank) & 1));
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
		barrier();
		expect_empty(end->connect_evd);
		succeeds(dat_ep_reset(end->ep));
	}
}

TEST_ON_RANKS(2, a_completed_send_is_delivered_first)
{
	static const size_t sizes[] = { 8, 3000, 200 * KiB };
	struct end *end = make_end(.memory = 200 * KiB);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (rank == 1)
			post(end, RECEIVE, .length = sizes[i]);
		connect_ranks(end);
		if (rank == 0) {
			fill(end->bytes, sizes[i], i);
			perform(end, SEND, .length = sizes[i]);
			succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
		}
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
		if (rank == 1) {
			expect_done(end, RECEIVE, 0, sizes[i]);
			assert_filled(end->bytes, sizes[i], i);
		}
		succeeds(dat_ep_reset(end->ep));
	}
}

TEST_ON_RANKS(2, graceful_drains_even_suppressed_requests)
{
	const size_t size = 100 * KiB, count = 8;
	struct end *end = make_rank_end(.memory = count * size);

	if (rank == 0) {
		fill(end->bytes, count * size, 1);
		for (size_t i = 0; i < count; i++)
			post(end, WRITE, .length = size, .offset = i * size,
			     .remote_offset = i * size, .flags = i ? SUPPRESS : 0);
		succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
		expect_done(end, WRITE, 0, size);
	}
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(end->request_evd);
	assert_filled(end->bytes, count * size, 1);
}

#define STUCK_SIZE (512 * KiB)

/* The send is too large to be buffered, and the peer has no receive for it. */
static struct end *make_draining_pair(void)
{
	struct end *a = make_pair(.memory = STUCK_SIZE);

	fill(a->bytes, STUCK_SIZE, 1);
	post(a, SEND, .length = STUCK_SIZE, .cookie = 1);
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECT_PENDING);
	return a;
}

TEST(graceful_waits_for_the_peer_to_receive)
{
	struct end *a = make_draining_pair(), *b = a->peer;

	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	fails_with(try_post(a, SEND, .length = 8), DAT_INVALID_STATE);
	fails_with(dat_ep_reset(a->ep), DAT_INVALID_STATE);
	expect_quiet(a->connect_evd);
	post(b, RECEIVE, .length = STUCK_SIZE);
	expect_connection(b, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_done(a, SEND, 1, STUCK_SIZE);
	expect_done(b, RECEIVE, 0, STUCK_SIZE);
	assert_filled(b->bytes, STUCK_SIZE, 1);
}

TEST(abrupt_cuts_a_drain_short)
{
	struct end *a = make_draining_pair();

	disconnect_pair(a);
	expect_status(a, SEND, 1, DAT_DTO_ERR_FLUSHED);
	expect_empty(a->connect_evd);
}

TEST(graceful_gives_up_in_the_end)
{
	struct end *a = make_draining_pair();

	expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_status(a, SEND, 1, DAT_DTO_ERR_FLUSHED);
	expect_connection(a->peer, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_ON_RANKS(2, nothing_lands_afterwards)
{
	const size_t size = 256 * KiB;
	struct end *end = make_rank_end(.memory = size);

	if (rank == 0) {
		fill(end->bytes, size, 1);
		do
			post(end, WRITE, .length = size);
		while (dto_of(next_event(end->request_evd)).status == DAT_DTO_SUCCESS);
		expect_disconnect(end);
		barrier();
		return;
	}
	await(*(volatile uint8_t *)end->bytes);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	memset(end->bytes, 0, size);
	barrier();
	assert_blank(end->bytes, size);
}

TEST_ON_RANKS(2, death_of_an_idle_peer)
{
	struct end *end = make_rank_end();

	for (uint64_t i = 0; i < 16; i++)
		post(end, RECEIVE, .length = 8, .cookie = i);
	barrier();
	if (rank == 1)
		die();
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	assert_flushed_already(end, 16);
	expect_quiet(end->connect_evd);

	succeeds(dat_ep_reset(end->ep));
	connect_ends(end, make_end());
	assert_usable(end);
}

/* Where only unanswered packets tell of a death, the default retries take up to half a minute. */
static void reopen_with_quick_retries(void)
{
	close_adapter();
	setenv("DAPL_ACK_TIMER", "16", 1);
	setenv("DAPL_ACK_RETRY", "3", 1);
	fixture_open();
	unsetenv("DAPL_ACK_TIMER");
	unsetenv("DAPL_ACK_RETRY");
	release_provider();
}

TEST_ON_RANKS(2, death_in_mid_stream_completes_every_operation)
{
	const size_t size = 128 * KiB;
	uint64_t posted = 0, completed = 0;
	bool failed = false;
	struct end *end;

	reopen_with_quick_retries();
	end = make_rank_end(.memory = size);
	if (rank == 1) {
		await(*(volatile uint8_t *)end->bytes);
		die();
	}
	fill(end->bytes, size, 1);
	post(end, RECEIVE, .length = 8);
	do {
		DAT_DTO_COMPLETION_EVENT_DATA dto;

		for (; !failed && posted - completed < 8; posted++)
			post(end, WRITE, .length = posted % 2 ? size : 8, .cookie = posted);
		dto = dto_of(next_event(end->request_evd));
		assert_int_equal(dto.user_cookie.as_64, completed++);
		if (failed)
			assert_int_equal(dto.status, DAT_DTO_ERR_FLUSHED);
		failed = dto.status != DAT_DTO_SUCCESS;
	} while (completed < posted);
	expect_disconnect(end);
	assert_flushed_already(end, 1);
	expect_quiet(end->connect_evd);
}

TEST_ON_RANKS(2, death_of_a_listener_before_it_answers)
{
	struct listener listener = share_listener(1, 1);
	struct end *end = make_end();

	if (rank == 1) {
		expect_request(&listener);
		die();
	}
	start_connect(end, listener.qualifier);
	assert_int_not_equal(next_event(end->connect_evd).event_number,
			     DAT_CONNECTION_EVENT_ESTABLISHED);
	assert_int_equal(state_of(end->ep), DAT_EP_STATE_DISCONNECTED);
	expect_quiet(end->connect_evd);
}
