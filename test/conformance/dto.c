/* SPDX-License-Identifier: BSD-2-Clause */
/* The rules of posting and completing, apart from the bytes moved. */
#include "harness/fixture.h"

TEST(requests_need_a_connection)
{
	struct end *a = make_end();

	for (enum op_kind kind = SEND; kind <= READ; kind++)
		fails_because(try_post(a, kind, .length = 8), DAT_INVALID_STATE,
			      DAT_INVALID_STATE_EP_UNCONNECTED);
}

TEST(cookies_are_sixty_four_bits)
{
	struct end *a = make_pair();

	post(a->peer, RECEIVE, .length = 64, .cookie = 0xfedcba9876543210);
	perform(a, SEND, .length = 5, .cookie = 0x8000000000000001);
	expect_done(a->peer, RECEIVE, 0xfedcba9876543210, 5);
}

TEST(queues_hold_exactly_their_depth)
{
	struct end *a = make_pair(.depth = 5);

	for (uint64_t i = 0; i < 5; i++) {
		post(a, RECEIVE, .length = 8, .cookie = i);
		post(a, WRITE, .length = 8, .cookie = i);
	}
	for (uint64_t i = 0; i < 20; i++) {
		fails_because(try_post(a, RECEIVE, .length = 8), DAT_INSUFFICIENT_RESOURCES,
			      DAT_RESOURCE_MEMORY);
		fails_because(try_post(a, WRITE, .length = 8), DAT_INSUFFICIENT_RESOURCES,
			      DAT_RESOURCE_MEMORY);
		perform(a->peer, SEND, .length = 8);
		expect_done(a, RECEIVE, i, 8);
		expect_done(a, WRITE, i, 8);
		post(a, RECEIVE, .length = 8, .cookie = i + 5);
		post(a, WRITE, .length = 8, .cookie = i + 5);
	}
}

TEST(a_refused_post_disturbs_no_other)
{
	struct end *a = make_pair(.depth = 4, .segments = 2);
	DAT_LMR_TRIPLET many[64], huge[2];

	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = local_range(&a->memory, 0, 1);
	huge[0] = huge[1] = local_range(&a->memory, 0, 0x80000004);
	for (uint64_t i = 0; i < 3; i++) {
		post(a, WRITE, .length = 8, .cookie = i);
		for (enum op_kind kind = SEND; kind <= READ; kind++) {
			assert_int_not_equal(try_post(a, kind, .local = many, .segments = 64),
					     DAT_SUCCESS);
			assert_int_not_equal(try_post(a, kind, .local = huge, .segments = 2),
					     DAT_SUCCESS);
			fails_with(try_post(a, kind, .segments = -2), DAT_INVALID_PARAMETER);
		}
	}
	assert_int_not_equal(try_post(a, RECEIVE, .local = many, .segments = 64), DAT_SUCCESS);
	fails_with(try_post(a, RECEIVE, .segments = -2), DAT_INVALID_PARAMETER);
	fails_with(try_post(a, SEND, .length = 8, .flags = 0x8000), DAT_INVALID_PARAMETER);
	fails_with(dat_ep_post_send(a->ep, 1, NULL, COOKIE(0), 0), DAT_INVALID_PARAMETER);
	fails_with(dat_ep_post_recv(a->ep, 1, NULL, COOKIE(0), 0), DAT_INVALID_PARAMETER);
	fails_with(dat_ep_post_rdma_write(a->ep, 1, many, COOKIE(0), NULL, 0),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_ep_post_rdma_read(a->ep, 1, many, COOKIE(0), NULL, 0),
		   DAT_INVALID_PARAMETER);
	for (uint64_t i = 0; i < 3; i++)
		expect_done(a, WRITE, i, 8);
	assert_usable(a);
}

TEST(suppressed_requests_are_silent_and_free_their_slots)
{
	struct end *a = make_pair(.depth = 8);

	for (uint64_t round = 0; round < 20; round++) {
		for (int i = 0; i < 7; i++)
			post(a, i % 2 ? WRITE : READ, .length = 100, .cookie = 999,
			     .flags = SUPPRESS);
		perform(a, WRITE, .length = 8, .cookie = round);
	}
	expect_empty(a->request_evd);
}

TEST(other_flags_change_no_completion)
{
	static const DAT_COMPLETION_FLAGS flags[] = { DAT_COMPLETION_UNSIGNALLED_FLAG,
						      DAT_COMPLETION_SOLICITED_WAIT_FLAG,
						      DAT_COMPLETION_BARRIER_FENCE_FLAG };
	struct end *a = make_pair();

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		post(a->peer, RECEIVE, .length = 8, .flags = flags[i] | SUPPRESS);
		perform(a, SEND, .length = 8, .flags = flags[i]);
		expect_done(a->peer, RECEIVE, 0, 8);
	}
}

TEST(zero_segments_move_nothing_but_use_a_receive)
{
	struct end *a = make_pair(), *b = a->peer;

	post(b, RECEIVE, .segments = NO_SEGMENTS, .cookie = 1);
	post(b, RECEIVE, .length = 64, .cookie = 2);
	perform(a, SEND, .segments = NO_SEGMENTS);
	perform(a, SEND, .length = 0);
	expect_done(b, RECEIVE, 1, 0);
	expect_done(b, RECEIVE, 2, 0);

	succeeds(dat_ep_post_rdma_write(a->ep, 0, NULL, COOKIE(3), NULL, 0));
	succeeds(dat_ep_post_rdma_read(a->ep, 0, NULL, COOKIE(4), NULL, 0));
	expect_done(a, WRITE, 3, 0);
	expect_done(a, READ, 4, 0);
	assert_usable(a);
}

TEST(the_segment_list_may_be_reused_at_once)
{
	struct end *a = make_pair(.memory = 200 * KiB), *b = a->peer;
	DAT_LMR_TRIPLET list[] = { local_range(&a->memory, 0, 100 * KiB),
				   local_range(&a->memory, 100 * KiB, 100 * KiB) };

	fill(a->bytes, 200 * KiB, 1);
	post(a, SEND, .local = list, .segments = 2);
	list[0] = list[1] = local_range(&b->memory, 0, 200 * KiB);
	post(b, RECEIVE, .local = list);
	memset(list, 0, sizeof(list));
	expect_done(b, RECEIVE, 0, 200 * KiB);
	assert_filled(b->bytes, 200 * KiB, 1);
}

TEST(a_small_buffer_may_be_reused_at_once)
{
	const size_t size = 64, count = 1500;
	struct end *a = make_pair(.depth = (DAT_COUNT)count, .memory = count * size), *b = a->peer;

	/* With no receive posted, most of these must queue. */
	for (size_t i = 0; i < count; i++) {
		fill(a->bytes, size, i * size);
		post(a, SEND, .length = size, .flags = SUPPRESS);
	}
	for (size_t i = 0; i < count; i++)
		post(b, RECEIVE, .length = size, .offset = i * size, .cookie = i);
	for (size_t i = 0; i < count; i++)
		expect_done(b, RECEIVE, i, size);
	assert_filled(b->bytes, count * size, 0);
}

TEST(a_send_waits_for_a_receive)
{
	static const size_t sizes[] = { 8, 4 * KiB, 300 * KiB };
	struct end *a = make_pair(.memory = 300 * KiB), *b = a->peer;

	fill(a->bytes, 300 * KiB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		post(a, SEND, .length = sizes[i], .cookie = i);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		expect_quiet(b->receive_evd);
		post(b, RECEIVE, .length = 300 * KiB, .cookie = i);
		expect_done(b, RECEIVE, i, sizes[i]);
		assert_filled(b->bytes, sizes[i], 1);
		expect_done(a, SEND, i, sizes[i]);
	}
}

TEST(a_waiting_send_does_not_block_the_other_direction)
{
	struct end *a = make_pair(), *b = a->peer;

	post(a, SEND, .length = 8, .cookie = 1);
	fill(a->bytes, 8 * KiB, 1);
	perform(b, READ, .length = 8 * KiB);
	assert_filled(b->bytes, 8 * KiB, 1);
	perform(b, WRITE, .length = 8, .remote_offset = 8 * KiB);
	post(b, RECEIVE, .length = 8);
	expect_done(a, SEND, 1, 8);
}

TEST(declared_sizes_are_not_enforced)
{
	DAT_EP_ATTR attr = usual_ep_attr();
	DAT_RMR_TRIPLET understated;
	struct end *a;

	attr.max_message_size = 0;
	attr.max_rdma_size = 64;
	attr.max_rdma_read_iov = attr.max_rdma_write_iov = 0;
	a = make_pair(.attr = &attr);
	understated = remote_range(&a->peer->memory, 0, 1);
	assert_usable(a);
	fill(a->bytes, 8 * KiB, 1);
	perform(a, WRITE, .length = 8 * KiB, .remote = &understated);
	perform(a, READ, .length = 8 * KiB, .offset = 8 * KiB, .remote = &understated);
	assert_filled(a->bytes + 8 * KiB, 8 * KiB, 1);
}

TEST(more_reads_than_the_read_limit_queue_up)
{
	struct end *a = make_pair(.depth = 32, .memory = 32 * KiB);

	fill(a->peer->bytes, 32 * KiB, 1);
	for (size_t i = 0; i < 32; i++)
		post(a, READ, .length = KiB, .offset = i * KiB, .remote_offset = i * KiB,
		     .cookie = i);
	for (size_t i = 0; i < 32; i++)
		expect_done(a, READ, i, KiB);
	assert_filled(a->bytes, 32 * KiB, 1);
}

TEST(a_fence_waits_for_earlier_reads)
{
	static const size_t sizes[] = { 1000, 200 * KiB };
	struct end *a = make_pair(.memory = 400 * KiB), *b = a->peer;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		fill(b->bytes, sizes[i], i + 1);
		post(a, READ, .length = sizes[i], .flags = SUPPRESS);
		perform(a, WRITE, .length = sizes[i], .remote_offset = 200 * KiB,
			.flags = DAT_COMPLETION_BARRIER_FENCE_FLAG);
		assert_filled(b->bytes + 200 * KiB, sizes[i], i + 1);
	}
}

TEST(one_evd_may_serve_many_queues)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, 64);
	uint64_t next[4][2] = { { 0 } };
	struct end *ends[4];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i += 2) {
		ends[i] = make_pair(.receive_evd = evd, .request_evd = evd);
		ends[i + 1] = ends[i]->peer;
	}
	for (uint64_t n = 0; n < 32; n++)
		post(ends[n % 4], RECEIVE, .length = 8, .cookie = n);
	for (uint64_t n = 0; n < 32; n++)
		post(ends[n % 4], SEND, .length = 8, .offset = 8, .cookie = n);
	for (int n = 0; n < 64; n++) {
		DAT_EVENT event = next_event(evd);
		size_t i = dto_of(event).user_cookie.as_64 % 4;
		bool sent = dto_of(event).operation == DAT_DTO_SEND;

		check_completion(&event, ends[i], sent ? SEND : RECEIVE, next[i][sent]++ * 4 + i,
				 DAT_DTO_SUCCESS);
	}
}
