/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A peer that is only stopped or slow outlasts every timer of the library. These tests sleep for up
 * to 35 s, and share nothing, so run them side by side:
 *
 *   conformance --list 'timeouts.*' | xargs -P 0 -n 1 conformance
 */
#include "delivery.h"

#include <signal.h>

/* Longer than a graceful disconnect waits for a running peer to post a receive. */
#define PAST_DRAIN_TIMEOUT (7 * (uint64_t)SECOND)
/* Longer than a handshake or a first transfer waits for a host that does not answer. */
#define PAST_CONNECT_TIMEOUT (35 * (uint64_t)SECOND)

static const size_t sizes[] = { 64, 4 * KiB, MiB, 64 };

static struct end *connect_for_drain(void)
{
	struct end *end = make_rank_end(.memory = ARRAY_SIZE(sizes) * MiB);

	transfer_between_ranks(end, 0, SEND, 8);
	return end;
}

static void send_and_disconnect(const struct end *end)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		fill(end->bytes + i * MiB, sizes[i], i + 1);
		post(end, SEND, .length = sizes[i], .offset = i * MiB, .cookie = i);
	}
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
}

static void expect_drained(const struct end *end)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		expect_done(end, rank ? RECEIVE : SEND, i, sizes[i]);
		assert_filled(end->bytes + i * MiB, sizes[i], i + 1);
	}
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST_ON_RANKS(2, a_graceful_disconnect_waits_for_a_stopped_peer)
{
	const struct end *end = connect_for_drain();

	for (size_t i = 0; rank == 1 && i < ARRAY_SIZE(sizes); i++)
		post(end, RECEIVE, .length = MiB, .offset = i * MiB, .cookie = i);
	barrier();
	if (rank == 0) {
		stop_rank(1);
		send_and_disconnect(end);
		pause_for(PAST_DRAIN_TIMEOUT);
		resume_rank(1);
	}
	expect_drained(end);
}

TEST_ON_RANKS(2, a_graceful_disconnect_waits_for_a_slow_receiver)
{
	const struct end *end = connect_for_drain();

	if (rank == 0)
		send_and_disconnect(end);
	for (size_t i = 0; rank == 1 && i < ARRAY_SIZE(sizes); i++) {
		pause_for(PAST_DRAIN_TIMEOUT / ARRAY_SIZE(sizes));
		post(end, RECEIVE, .length = MiB, .offset = i * MiB, .cookie = i);
	}
	expect_drained(end);
}

TEST_ON_RANKS(2, a_graceful_disconnect_ends_if_a_running_peer_posts_no_receive)
{
	const struct end *end = connect_for_drain();

	if (rank == 0)
		send_and_disconnect(end);
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	for (size_t i = 0; rank == 0 && i < ARRAY_SIZE(sizes); i++)
		expect_status(end, SEND, i, DAT_DTO_ERR_FLUSHED);
}

TEST_ON_RANKS(3, a_graceful_close_loses_nothing_to_a_stopped_receiver)
{
	assert_delivered((struct scenario){
		.count = 1500, .size = 1000, .pause = PAST_DRAIN_TIMEOUT, .sender_closes = true });
}

enum role {
	REQUESTER,
	LISTENER,
	SCHEDULER
};

static void keep_stopped(int other)
{
	pause_for(PAST_CONNECT_TIMEOUT);
	resume_rank(other);
}

static void accept_next(const struct listener *listener, const struct end *end)
{
	succeeds(dat_cr_accept(expect_request(listener), end->ep, 0, NULL));
}

static void expect_working_connection(const struct end *end)
{
	if (rank == SCHEDULER)
		return;
	expect_connection(end, DAT_CONNECTION_EVENT_ESTABLISHED);
	post(end, RECEIVE, .length = 8);
	perform(end, SEND, .length = 8, .offset = 8);
	expect_done(end, RECEIVE, 0, 8);
}

TEST_ON_RANKS(2, a_listener_may_be_stopped_before_the_request)
{
	const struct listener listener = share_listener(LISTENER, 1);
	const struct end *end = make_end();

	if (rank == REQUESTER) {
		stop_rank(LISTENER);
		start_connect(end, listener.qualifier);
		keep_stopped(LISTENER);
		announce_step(1);
	} else {
		await_step(REQUESTER, 1);
		accept_next(&listener, end);
	}
	expect_working_connection(end);
}

/* A provider that connects a socket first may not have sent its request on it yet. */
TEST_ON_RANKS(2, a_requester_may_be_stopped_as_soon_as_it_has_called)
{
	const struct listener listener = share_listener(LISTENER, 1);
	const struct end *end = make_end();

	if (rank == REQUESTER) {
		start_connect(end, listener.qualifier);
		raise(SIGSTOP);
	} else {
		keep_stopped(REQUESTER);
		accept_next(&listener, end);
	}
	expect_working_connection(end);
}

static void accept_from_stopped_requester(const struct listener *listener, const struct end *end)
{
	const DAT_CR_HANDLE request = expect_request(listener);

	stop_rank(REQUESTER);
	succeeds(dat_cr_accept(request, end->ep, 0, NULL));
}

TEST_ON_RANKS(2, a_requester_may_be_stopped_before_the_reply)
{
	const struct listener listener = share_listener(LISTENER, 1);
	const struct end *end = make_end();

	if (rank == REQUESTER) {
		start_connect(end, listener.qualifier);
		await_step(LISTENER, 1);
	} else {
		accept_from_stopped_requester(&listener, end);
		keep_stopped(REQUESTER);
		announce_step(1);
	}
	expect_working_connection(end);
}

TEST_ON_RANKS(3, a_listener_may_be_stopped_after_its_reply)
{
	const struct listener listener = share_listener(LISTENER, 1);
	const struct end *end = make_end();

	if (rank == REQUESTER)
		start_connect(end, listener.qualifier);
	if (rank == LISTENER) {
		accept_from_stopped_requester(&listener, end);
		announce_step(1);
	}
	if (rank == SCHEDULER) {
		await_step(LISTENER, 1);
		stop_rank(LISTENER);
		resume_rank(REQUESTER);
		keep_stopped(LISTENER);
	}
	barrier();
	expect_working_connection(end);
}

TEST_ON_RANKS(2, a_peer_may_be_stopped_before_the_first_transfer)
{
	const struct end *end = make_rank_end();

	if (rank == 0) {
		stop_rank(1);
		fill(end->bytes, 100, 1);
		post(end, WRITE, .length = 4);
		post(end, WRITE, .length = 100, .cookie = 1);
		keep_stopped(1);
		expect_done(end, WRITE, 0, 4);
		expect_done(end, WRITE, 1, 100);
	}
	barrier();
	assert_filled(end->bytes, 100, 1);
	transfer_between_ranks(end, 1, SEND, 8);
}

/* Together they pass SOMAXCONN, 4,096, and each keeps within 1,024 descriptors. */
#define REQUESTERS 6
#define CONNECTS_EACH 800
#define BACKLOG_TIMEOUT (3 * SECOND)

static void overfill_backlog(void)
{
	const int listening_rank = REQUESTERS;
	struct listener listener;
	DAT_EVD_HANDLE evd;

	fixture_open();
	listener = share_listener(listening_rank, REQUESTERS * CONNECTS_EACH);
	if (rank == listening_rank) {
		await_step(0, 2);
		return;
	}
	if (rank == 0) {
		stop_rank(listening_rank);
		announce_step(1);
	}
	await_step(0, 1);
	evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, CONNECTS_EACH);
	for (int i = 0; i < CONNECTS_EACH; i++)
		succeeds(try_connect(&(struct end){ .ep = make_bare_ep(evd) }, listener.qualifier,
				     BACKLOG_TIMEOUT, NULL, 0));
	for (int i = 0; i < CONNECTS_EACH; i++)
		expect_event(evd, DAT_CONNECTION_EVENT_TIMED_OUT);
	announce_step(2);
	if (rank != 0)
		return;
	for (int other = 1; other < REQUESTERS; other++)
		await_step(other, 2);
	resume_rank(listening_rank);
}

TEST(shm_connects_to_a_full_backlog_wait_for_their_own_timeout)
{
	run_in_new_processes(REQUESTERS + 1, overfill_backlog);
}
