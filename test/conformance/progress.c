/* SPDX-License-Identifier: BSD-2-Clause */
/* Data moves whatever the two consumers are doing, and however they change their ways. */
#include "harness/fixture.h"

static void poll_in_vain(DAT_EVD_HANDLE evd, int times)
{
	for (int i = 0; i < times; i++)
		expect_empty(evd);
}

static uint8_t peek(const uint8_t *byte)
{
	return __atomic_load_n(byte, __ATOMIC_ACQUIRE);
}

TEST_ON_RANKS(2, with_neither_side_calling)
{
	const size_t size = 1 * MiB;
	struct end *end = make_rank_end(.memory = 3 * size);

	fill(end->bytes, size, (uint64_t)rank);
	post(end, RECEIVE, .length = size, .offset = 2 * size);
	/* Having just polled, each side may be thought attentive. */
	poll_in_vain(end->receive_evd, 100);
	barrier();
	if (rank == 0) {
		post(end, WRITE, .length = size, .remote_offset = size, .flags = SUPPRESS);
		post(end, SEND, .length = size, .flags = SUPPRESS);
		post(end, READ, .length = size, .offset = size, .flags = SUPPRESS);
		await(peek(end->bytes + 2 * size - 1));
	} else {
		await(peek(end->bytes + 3 * size - 1));
		assert_filled(end->bytes + size, size, 0);
	}
}

TEST_ON_RANKS(2, towards_a_peer_that_polls_and_spins_by_turns)
{
	struct end *end = make_rank_end();

	end->bytes[100] = 1;
	for (size_t round = 0; round < 40; round++) {
		DAT_EVENT event;

		if (rank == 1) {
			poll_in_vain(end->receive_evd, 1 << round % 13);
			perform(end, WRITE, .length = 1, .offset = 100, .remote_offset = round);
			await(peek(end->bytes + round));
			continue;
		}
		await(peek(end->bytes + round));
		post(end, READ, .length = 8, .offset = 200, .flags = SUPPRESS);
		post(end, WRITE, .length = 1, .offset = round, .remote_offset = round);
		event = poll_event(end->request_evd);
		check_completion(&event, end, WRITE, 0, DAT_DTO_SUCCESS);
	}
}

TEST_ON_RANKS(2, while_the_peer_waits_for_something_else)
{
	struct end *end = make_rank_end(.memory = 400 * KiB);

	fill(end->bytes, 200 * KiB, (uint64_t)rank);
	poll_in_vain(end->receive_evd, 100);
	barrier();
	if (rank == 0) {
		perform(end, WRITE, .length = 200 * KiB, .remote_offset = 200 * KiB);
		perform(end, READ, .length = 200 * KiB, .offset = 200 * KiB);
		succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	}
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	assert_filled(end->bytes + 200 * KiB, 200 * KiB, (uint64_t)!rank);
}

TEST_ON_RANKS(2, on_connections_that_have_long_been_quiet)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, 16);
	uint64_t random = test_seed();
	struct end *ends[12];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i] = make_rank_end(.receive_evd = evd);
		post(ends[i], RECEIVE, .length = 100);
	}
	barrier();
	for (uint64_t round = 0; round < 24; round++) {
		struct end *end = ends[random_below(&random, ARRAY_SIZE(ends))];
		DAT_EVENT event;

		poll_in_vain(end->request_evd, 3000);
		fill(end->bytes + 100, 100, round);
		if (rank == 0)
			perform(end, SEND, .length = 100, .offset = 100);
		event = round % 3 ? poll_event(evd) : next_event(evd);
		check_completion(&event, end, RECEIVE, 0, DAT_DTO_SUCCESS);
		assert_filled(end->bytes, 100, round);
		post(end, RECEIVE, .length = 100);
		if (rank == 1)
			perform(end, SEND, .length = 100, .offset = 100);
	}
}

/* Responses can outgrow their buffers as requests can. */
TEST_ON_RANKS(2, of_many_reads_whose_initiator_has_gone_away)
{
	const size_t count = 256, size = 2 * KiB;
	DAT_EP_ATTR attr = usual_ep_attr();
	struct end *end;

	attr.max_rdma_read_in = self.attr.max_rdma_read_per_ep_in;
	attr.max_rdma_read_out = self.attr.max_rdma_read_per_ep_out;
	end = make_rank_end(.attr = &attr, .depth = (DAT_COUNT)count, .memory = count * size);
	if (rank == 1)
		fill(end->bytes, count * size, 1);
	barrier();
	if (rank == 1)
		return;
	for (size_t i = 0; i < count; i++)
		post(end, READ, .length = size, .offset = i * size, .remote_offset = i * size,
		     .flags = i + 1 < count ? SUPPRESS : 0);
	await(peek(end->bytes + count * size - 1));
	expect_done(end, READ, 0, size);
	assert_filled(end->bytes, count * size, 1);
}

/* Polling one EVD must not be taken for polling all the endpoints of the IA. */
TEST_ON_RANKS(2, while_the_peer_polls_for_another_connection)
{
	const struct end *polled = make_rank_end(), *other = make_rank_end(.memory = 256 * KiB);

	post(other, RECEIVE, .length = 8);
	post(polled, RECEIVE, .length = 8);
	barrier();
	if (rank == 1) {
		const DAT_EVENT event = poll_event(polled->receive_evd);

		check_completion(&event, polled, RECEIVE, 0, DAT_DTO_SUCCESS);
		expect_done(other, RECEIVE, 0, 8);
		assert_filled(other->bytes, 256 * KiB, 1);
		return;
	}
	fill(other->bytes, 256 * KiB, 1);
	for (int round = 0; round < 4; round++) {
		perform(other, WRITE, .length = 4);
		perform(other, WRITE, .length = 256 * KiB);
		perform(other, READ, .length = 256 * KiB);
	}
	perform(other, SEND, .length = 8);
	perform(polled, SEND, .length = 8);
}
