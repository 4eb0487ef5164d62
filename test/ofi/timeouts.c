/* SPDX-License-Identifier: BSD-2-Clause */
/* Slow and broken links, with the default timeout. Each test needs namespaces of its own. */
#include "network.h"

/* This takes 7 s at that rate. A graceful disconnect waits 5 s for a peer to post a receive. */
#define SLOW_SIZE (7 * MiB)
#define SLOW_RATE "8mbit"

TEST_ON_RANKS(2, a_graceful_disconnect_waits_for_a_transfer_that_is_moving)
{
	const struct end *end = make_rank_end(.memory = SLOW_SIZE);

	if (rank == 1)
		post(end, RECEIVE, .length = SLOW_SIZE);
	barrier();
	if (rank == 0) {
		limit_rate(SLOW_RATE);
		fill(end->bytes, SLOW_SIZE, 1);
		post(end, SEND, .length = SLOW_SIZE);
		succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	}
	expect_done(end, rank ? RECEIVE : SEND, 0, SLOW_SIZE);
	assert_filled(end->bytes, SLOW_SIZE, 1);
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
}

/* So small a write is injected, and libfabric tells of no failure. */
static void assert_lost_write_is_found(const char *action)
{
	const struct end *end = make_rank_end();

	spoil_data_connection(end, action);
	if (rank == 0)
		post(end, WRITE, .length = 8);
	expect_loss_found(end, DEFAULT_TIMEOUT);
}

TEST_ON_RANKS(2, a_reset_data_connection_breaks_the_connection)
{
	assert_lost_write_is_found(RESET_ONCE);
}

TEST_ON_RANKS(2, a_black_holed_data_connection_breaks_the_connection)
{
	assert_lost_write_is_found(BLACK_HOLE);
}
