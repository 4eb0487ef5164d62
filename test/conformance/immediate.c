/* SPDX-License-Identifier: BSD-2-Clause */
/* RDMA writes with immediate data. */
#include "harness/fixture.h"

static void expect_immediate(const struct end *end, uint64_t cookie, size_t length, uint32_t value)
{
	DAT_EVENT event = expect_done(end, RECEIVE_IMMEDIATE, cookie, length);

	assert_int_equal(extension_of(event).val.immed.data, value);
}

TEST_ON_RANKS(2, arrives_after_its_data_and_leaves_the_receive_unwritten)
{
	static const size_t sizes[] = { 0, 1, 48, 49, 3000, 20 * KiB, 300 * KiB };
	struct end *end = make_rank_end(.memory = 301 * KiB);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint32_t value = 0x81020300 + (uint32_t)i;

		if (rank == 0) {
			fill(end->bytes, sizes[i], i);
			perform(end, WRITE_IMMEDIATE, .length = sizes[i], .remote_offset = KiB,
				.value = value);
		} else {
			post(end, RECEIVE, .length = 16, .cookie = i);
			expect_immediate(end, i, sizes[i], value);
			assert_blank(end->bytes, KiB);
			assert_filled(end->bytes + KiB, sizes[i], i);
		}
		barrier();
	}
}

TEST(waits_for_a_receive_in_turn_with_messages)
{
	struct end *a = make_pair(), *b = a->peer;

	post(a, WRITE_IMMEDIATE, .segments = NO_SEGMENTS, .value = 7, .flags = SUPPRESS);
	post(a, SEND, .length = 8, .cookie = 1);
	expect_quiet(b->receive_evd);
	post(b, RECEIVE, .segments = NO_SEGMENTS, .cookie = 2);
	post(b, RECEIVE, .length = 8, .cookie = 3);
	expect_immediate(b, 2, 0, 7);
	expect_done(b, RECEIVE, 3, 8);
	expect_done(a, SEND, 1, 8);
}

TEST(reaches_a_shared_receive_queue)
{
	struct end *a = make_end();
	DAT_SRQ_HANDLE srq;

	succeeds(dat_srq_create(self.ia, self.pz, &(DAT_SRQ_ATTR){ 4, 1, 0 }, &srq));
	connect_ends(a, make_end(.srq = srq));
	succeeds(dat_srq_post_recv(srq, 0, NULL, COOKIE(5)));
	perform(a, WRITE_IMMEDIATE, .length = 100, .value = 0xdeadbeef);
	expect_immediate(a->peer, 5, 100, 0xdeadbeef);
}

TEST(a_wrong_key_delivers_nothing)
{
	struct end *a = make_pair();

	fill(a->bytes, 8, 1);
	a->remote.rmr_context ^= 0x00550055;
	post(a->peer, RECEIVE, .length = 8, .cookie = 1);
	expect_refusal(a, WRITE_IMMEDIATE, .length = 8);
	assert_int_not_equal(
		dto_of(expect_event(a->peer->receive_evd, DAT_DTO_COMPLETION_EVENT)).status,
		DAT_DTO_SUCCESS);
	assert_blank(a->peer->bytes, 8);

	post(a, WRITE_IMMEDIATE, .length = 8, .cookie = 2);
	expect_status(a, WRITE_IMMEDIATE, 2, DAT_DTO_ERR_FLUSHED);
}
