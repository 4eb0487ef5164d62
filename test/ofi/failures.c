/* SPDX-License-Identifier: BSD-2-Clause */
/* Peers that die or stop, and networks that fail. Rank 0 is on one host, and rank 1 on another. */
#include "network.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define LARGE (8 * MiB)
#define BROKEN_WITHIN (SHORT_TIMEOUT + TIMEOUT_MARGIN)

static void exchange(const struct end *end)
{
	fill(end->bytes, 100, (uint64_t)rank);
	post(end, RECEIVE, .length = 100, .offset = 100);
	perform(end, SEND, .length = 100);
	expect_done(end, RECEIVE, 0, 100);
	assert_filled(end->bytes + 100, 100, (uint64_t)!rank);
}

/* Rank 1 dies, at rest or with more on its way to it than any buffer holds. */
static void assert_death_is_reported(bool busy)
{
	struct end *end = make_rank_end(.memory = LARGE), *bystander = make_pair();
	uint64_t start;

	exchange(end);
	if (busy && rank == 0)
		post(end, SEND, .length = LARGE);
	barrier();
	if (rank == 1)
		die();
	start = now();
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	assert_in_range(now() - start, 0, SECOND);
	if (busy)
		expect_status(end, SEND, 0, DAT_DTO_ERR_FLUSHED);
	assert_usable(bystander);
}

TEST_ON_RANKS(2, a_killed_peer_is_reported_within_a_second)
{
	assert_death_is_reported(false);
}

TEST_ON_RANKS(2, a_killed_peer_is_reported_within_a_second_in_mid_transfer)
{
	assert_death_is_reported(true);
}

/* Rank 1 polls for its last message, and ends at once. After a @reply it would defer its ack. */
static void assert_last_send_succeeds(bool reply, void (*leave)(void))
{
	const struct end *end = make_rank_end();

	transfer_between_ranks(end, 0, SEND, 8);
	if (rank == 1) {
		post(end, RECEIVE, .length = 8);
		if (reply)
			post(end, SEND, .length = 8);
		announce_step(1);
		poll_event(end->receive_evd);
		leave();
	}
	await_step(1, 1);
	expect_quiet(end->receive_evd);
	perform(end, SEND, .length = 8);
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
}

[[noreturn]] static void exit_without_closing(void)
{
	rank_states[rank].dying = true;
	rank_states[rank].barriers = UINT_MAX;
	exit(EXIT_SUCCESS);
}

TEST_ON_RANKS(2, a_send_succeeds_if_its_receiver_exits_at_once)
{
	assert_last_send_succeeds(true, exit_without_closing);
}

TEST_ON_RANKS(2, a_send_succeeds_if_a_receiver_that_never_replies_is_killed_at_once)
{
	assert_last_send_succeeds(false, die);
}

TEST_ON_RANKS(2, a_cut_link_is_reported_in_the_time_set_and_may_be_mended)
{
	struct end *idle, *busy, *bystander;
	uint64_t start;

	reopen_with_timeout(SHORT_TIMEOUT);
	idle = make_rank_end();
	busy = make_rank_end(.memory = LARGE);
	bystander = make_pair();
	exchange(busy);
	barrier();
	filter_packets("iifname wire drop");
	barrier();
	start = now();
	post(busy, WRITE, .length = LARGE);

	expect_connection(idle, DAT_CONNECTION_EVENT_BROKEN);
	expect_connection(busy, DAT_CONNECTION_EVENT_BROKEN);
	assert_in_range(now() - start, 0, BROKEN_WITHIN);
	expect_status(busy, WRITE, 0, DAT_DTO_ERR_FLUSHED);
	assert_usable(bystander);

	/* What libfabric was still holding now arrives, and must land nowhere. */
	memset(busy->bytes, 0, LARGE);
	barrier();
	filter_packets(NULL);
	succeeds(dat_ep_reset(idle->ep));
	connect_ranks(idle);
	exchange(idle);
	assert_blank(busy->bytes, LARGE);
	restore_timeout();
}

TEST_ON_RANKS(2, an_adapter_may_close_halfway_through_a_packet)
{
	struct end *end = make_rank_end(.memory = LARGE);

	exchange(end);
	if (rank == 0)
		filter_packets("iifname wire quota over 100 kbytes drop");
	barrier();
	if (rank == 1)
		post(end, WRITE, .length = LARGE);
	pause_for(10 * QUIET_TIME);
	barrier();
	if (rank == 1)
		die();
	pause_for(10 * QUIET_TIME);
	reopen_with_timeout(DEFAULT_TIMEOUT);
	filter_packets(NULL);
	assert_usable(make_pair());
}

TEST_ON_RANKS(2, a_firewall_that_passes_only_the_handshake_breaks_the_connection)
{
	struct end *end;

	reopen_with_timeout(SHORT_TIMEOUT);
	end = make_rank_end();
	filter_packets("tcp flags syn drop");
	barrier();
	if (rank == 0)
		post(end, WRITE, .length = 8);
	expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	filter_packets(NULL);
	restore_timeout();
}

static void set_port_range(const char *range)
{
	FILE *file = fopen("/proc/sys/net/ipv4/ip_local_port_range", "we");

	assert_non_null(file);
	assert_true(fputs(range, file) >= 0);
	assert_int_equal(fclose(file), 0);
}

/* A fabric's name is an IP address and a port that the kernel picks, here from a range of one. */
TEST_ON_RANKS(2, a_new_adapter_may_have_the_name_of_an_old_one)
{
	for (int i = 0; i < 3; i++) {
		const struct end *end;

		if (rank == 1) {
			set_port_range("49999 49999");
			reopen_with_timeout(DEFAULT_TIMEOUT);
			set_port_range("50000 60000");
		}
		end = make_rank_end();
		transfer_between_ranks(end, 1, WRITE, 8);
		transfer_between_ranks(end, 0, WRITE, 8);
		barrier();
		if (rank == 0)
			succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	}
}

/* libfabric connects only when it has data. Returns the limit to restore. */
static struct rlimit forbid_descriptors(const struct end *end, int on_rank)
{
	struct rlimit usual, none;

	/* The first wait that sleeps takes one too. */
	expect_quiet(end->connect_evd);
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	none = (struct rlimit){ STDERR_FILENO + 1, usual.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_NOFILE, rank == on_rank ? &none : &usual), 0);
	barrier();
	return usual;
}

TEST_ON_RANKS(2, a_sender_with_no_descriptor_for_data_does_not_wait_for_the_timeout)
{
	struct rlimit usual;
	struct end *end;
	uint64_t start;

	reopen_with_timeout(DEFAULT_TIMEOUT);
	end = make_rank_end();
	usual = forbid_descriptors(end, 0);
	start = now();
	if (rank == 0)
		post(end, WRITE, .length = 8);
	expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	assert_in_range(now() - start, 0, BROKEN_WITHIN);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

TEST_ON_RANKS(2, data_waits_until_its_target_has_a_descriptor_and_no_cpu_spins)
{
	const unsigned int wait = 40 * QUIET_TIME;
	struct rlimit usual;
	struct end *end;
	clock_t start;

	reopen_with_timeout(DEFAULT_TIMEOUT);
	end = make_rank_end();
	usual = forbid_descriptors(end, 1);
	if (rank == 0)
		post(end, WRITE, .length = 8);
	start = clock();
	pause_for(wait);
	assert_in_range(clock() - start, 0, wait / 10);
	expect_empty(end->request_evd);
	barrier();
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
	if (rank == 0)
		expect_done(end, WRITE, 0, 8);
	barrier();
}

TEST_ON_RANKS(2, a_stopped_peer_keeps_its_connections_and_holds_up_nothing)
{
	struct end *kept, *dropped;
	pid_t peer = getpid();

	reopen_with_timeout(SHORT_TIMEOUT);
	kept = make_rank_end(.memory = LARGE);
	dropped = make_rank_end(.memory = LARGE);
	exchange(kept);
	exchange(dropped);
	broadcast(1, &peer, sizeof(peer));
	if (rank == 0) {
		assert_int_equal(kill(peer, SIGSTOP), 0);
		pause_for(QUIET_TIME);
		fill(kept->bytes, LARGE, 3);
		post(kept, WRITE, .length = LARGE);
		post(dropped, WRITE, .length = LARGE);
		succeeds(dat_ep_disconnect(dropped->ep, DAT_CLOSE_ABRUPT_FLAG));
		expect_status(dropped, WRITE, 0, DAT_DTO_ERR_FLUSHED);
		succeeds(dat_lmr_free(dropped->memory.lmr));
		assert_usable(make_pair());
		pause_for(BROKEN_WITHIN - SECOND);
		assert_int_equal(kill(peer, SIGCONT), 0);
		expect_done(kept, WRITE, 0, LARGE);
	}
	barrier();
	assert_filled(kept->bytes, LARGE, 3);
	expect_connection(dropped, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(kept->connect_evd);
	restore_timeout();
}
