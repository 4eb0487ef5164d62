/* SPDX-License-Identifier: BSD-2-Clause */
/* A lost packet is found, and nothing else is taken for one. The timeout is the shortest. */
#include "network.h"

#define PAST_TIMEOUT (SHORT_TIMEOUT + 3 * SECOND / 2)

TEST_ON_RANKS(2, a_loss_is_found_while_another_connection_keeps_the_fabric_busy)
{
	const struct end *victim, *busy;

	reopen_with_timeout(SHORT_TIMEOUT);
	victim = make_rank_end();
	busy = make_rank_end();
	spoil_data_connection(victim, RESET_ONCE);
	if (rank == 0) {
		const uint64_t deadline = now() + SHORT_TIMEOUT + TIMEOUT_MARGIN;

		post(victim, WRITE, .length = 8);
		/* The reset comes before the next write, which then makes libfabric reconnect. */
		expect_quiet(victim->request_evd);
		while (state_of(victim->ep) == DAT_EP_STATE_CONNECTED) {
			fail_after(deadline, "the loss is found");
			perform(busy, WRITE, .length = 8);
			pause_for(QUIET_TIME);
		}
	}
	expect_loss_found(victim, SHORT_TIMEOUT);
	transfer_between_ranks(busy, 0, SEND, 8);
	restore_timeout();
}

/* The send has arrived, so it is no loss. Its ack is then lost, and comes on the socket. */
TEST_ON_RANKS(2, a_send_may_wait_for_its_receive_and_outlive_the_data_connection)
{
	const struct end *end;

	reopen_with_timeout(SHORT_TIMEOUT);
	end = make_rank_end();
	transfer_between_ranks(end, 0, WRITE, 8);
	if (rank == 0)
		post(end, SEND, .length = 8);
	pause_for(PAST_TIMEOUT);
	expect_empty(end->connect_evd);
	/* Messages on the socket are longer than this, and an ack on the fabric is shorter. */
	if (rank == 0)
		filter_packets("iifname wire tcp flags psh ip length < 400 drop");
	barrier();
	if (rank == 1)
		post(end, RECEIVE, .length = 8);
	expect_done(end, rank ? RECEIVE : SEND, 0, 8);
	filter_packets(NULL);
	restore_timeout();
}

/* The first write fills its window, which takes 3.5 s to drain. */
TEST_ON_RANKS(2, a_write_may_wait_behind_those_of_another_connection)
{
	const struct end *first, *second;

	reopen_with_timeout(SHORT_TIMEOUT);
	first = make_rank_end(.memory = 2 * MiB);
	second = make_rank_end();
	if (rank == 0) {
		limit_rate("5mbit");
		post(first, WRITE, .length = 2 * MiB);
		perform(second, WRITE, .length = 8);
		expect_done(first, WRITE, 0, 2 * MiB);
		limit_rate(NULL);
	}
	restore_timeout();
}
