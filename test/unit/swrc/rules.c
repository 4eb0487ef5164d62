/* SPDX-License-Identifier: BSD-2-Clause */
/* One rule of the protocol at a time, with the link held still or stepped at random. */
#include "test/conformance/harness/fixture.h"
#include "test/unit/swrc/mock.h"

#define MESSAGES 8
#define SEEDS 100

/* Where the PSNs and the message numbers start: MESSAGES take them past each boundary. */
static const uint32_t starts[] = { 0, INT32_MAX - 2, UINT32_MAX - 2 };

static void configure(uint32_t start, bool eager)
{
	mock_configure((struct mock_options){ .mtu = 64,
					      .window = MOCK_WINDOW_MAX,
					      .first_psn = start,
					      .first_message = start,
					      .eager = eager });
}

static struct end *make_sender_to(DAT_SRQ_HANDLE srq)
{
	struct end *sender = make_end();

	connect_ends(sender, make_end(.srq = srq));
	return sender;
}

static DAT_SRQ_HANDLE make_srq(void)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = MESSAGES, .max_recv_iov = 1 };
	DAT_SRQ_HANDLE srq;

	succeeds(dat_srq_create(self.ia, self.pz, &attr, &srq));
	return srq;
}

static void post_to_srq(DAT_SRQ_HANDLE srq, const struct end *end, uint64_t cookie)
{
	DAT_LMR_TRIPLET buffer = local_range(&end->memory, 0, 8);

	succeeds(dat_srq_post_recv(srq, 1, &buffer, COOKIE(cookie)));
}

TEST(nothing_succeeds_before_it_is_delivered)
{
	for (enum op_kind kind = SEND; kind < RECEIVE; kind++) {
		struct end *end;

		configure(0, false);
		end = make_pair();
		post(end->peer, RECEIVE, .length = 8);
		mock_share_credits();
		post(end, kind, .length = 8);
		mock_share_credits();
		expect_empty(end->request_evd);
		mock_settle();
		expect_done(end, kind, 0, 8);
	}
}

TEST(each_credit_completes_one_send)
{
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		for (uint64_t credits = 0; credits < MESSAGES; credits++) {
			struct end *end;

			configure(starts[i], true);
			end = make_pair();
			for (uint64_t j = 0; j < credits; j++)
				post(end->peer, RECEIVE, .length = 8, .cookie = j);
			mock_share_credits();
			for (uint64_t j = 0; j < MESSAGES; j++)
				post(end, SEND, .length = 8, .cookie = j);
			for (uint64_t j = 0; j < credits; j++)
				expect_done(end, SEND, j, 8);
			expect_empty(end->peer->receive_evd);
			mock_settle();
			expect_empty(end->request_evd);
			for (uint64_t j = 0; j < credits; j++)
				expect_done(end->peer, RECEIVE, j, 8);
		}
	}
}

TEST(a_send_waits_for_its_receive_and_holds_up_only_its_own_stream)
{
	struct end *end;

	configure(0, true);
	end = make_pair();
	fill(end->bytes, 200, 1);
	post(end, SEND, .length = 200, .cookie = 1);
	post(end, WRITE, .length = 200, .remote_offset = 1000, .cookie = 2);
	post(end->peer, READ, .length = 200, .offset = 2000);
	mock_settle();
	expect_empty(end->request_evd);
	assert_blank(end->peer->bytes, 2000);
	expect_done(end->peer, READ, 0, 200);
	assert_filled(end->peer->bytes + 2000, 200, 1);

	post(end->peer, RECEIVE, .length = 200);
	mock_settle();
	expect_done(end->peer, RECEIVE, 0, 200);
	expect_done(end, SEND, 1, 200);
	expect_done(end, WRITE, 2, 200);
	assert_filled(end->peer->bytes, 200, 1);
	assert_filled(end->peer->bytes + 1000, 200, 1);
}

TEST(a_fenced_request_carries_what_the_read_brings)
{
	static const size_t lengths[] = { 1, 8, 48, 49, 64, 65, 1000 };
	struct end *end;

	configure(0, true);
	end = make_pair();
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		for (enum op_kind kind = SEND; kind <= WRITE; kind++) {
			const size_t length = lengths[i];
			const uint64_t pattern = 2 * i + kind;

			fill(end->peer->bytes + 1000, length, pattern);
			if (kind == SEND)
				post(end->peer, RECEIVE, .length = length);
			mock_share_credits();
			post(end, READ, .length = length, .remote_offset = 1000);
			post(end, kind, .length = length,
			     .flags = DAT_COMPLETION_BARRIER_FENCE_FLAG);
			mock_settle();
			expect_done(end, READ, 0, length);
			expect_done(end, kind, 0, length);
			assert_filled(end->peer->bytes, length, pattern);
		}
	}
}

/* The short receive lies among long ones, whose credits must not vouch for it. */
static void send_one_too_long(uint64_t seed)
{
	uint64_t random = seed;
	const uint32_t length = 1 + random_below(&random, 400);
	const uint32_t room = random_below(&random, 2) ? length - 1 : random_below(&random, length);
	const uint32_t culprit = random_below(&random, MESSAGES);
	const uint32_t start = starts[seed % ARRAY_SIZE(starts)];
	uint32_t sends = 0, receives = 0;
	struct end *end;

	mock_configure((struct mock_options){ seed, MOCK_MTU_MAX, 1 + random_below(&random, 4),
					      start, start, .eager = seed & 1,
					      .offload = seed & 2 });
	end = make_pair();
	fill(end->bytes, length, seed);
	while (sends < MESSAGES || receives < MESSAGES) {
		const uint32_t choice = random_below(&random, 32);

		if (choice == 0 && sends < MESSAGES)
			post(end, SEND, .length = length, .cookie = sends++);
		if (choice == 1 && receives < MESSAGES) {
			post(end->peer, RECEIVE, .length = receives == culprit ? room : length,
			     .offset = receives * KiB, .cookie = receives);
			receives++;
		}
		mock_step();
	}
	mock_settle();

	for (uint32_t i = 0; i < culprit; i++) {
		expect_done(end, SEND, i, length);
		expect_done(end->peer, RECEIVE, i, length);
		assert_filled(end->peer->bytes + i * KiB, length, seed);
	}
	expect_status(end, SEND, culprit, DAT_DTO_ERR_REMOTE_RESPONDER);
	expect_status(end->peer, RECEIVE, culprit, DAT_DTO_ERR_LOCAL_LENGTH);
	assert_blank(end->peer->bytes + culprit * KiB + room, MESSAGES * KiB);
	for (uint32_t i = culprit + 1; i < MESSAGES; i++)
		expect_status(end, SEND, i, DAT_DTO_ERR_FLUSHED);
	expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	expect_connection(end->peer, DAT_CONNECTION_EVENT_BROKEN);
}

TEST(a_send_too_long_for_its_receive_never_succeeds)
{
	for (uint64_t i = 0; i < SEEDS; i++)
		send_one_too_long(test_seed() << 32 | i);
}

/* Its credits stay at 0, so after 2^31 messages they seem to be ahead of the sender. */
TEST(an_srq_gives_no_credit)
{
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		const DAT_SRQ_HANDLE srq = make_srq();
		struct end *end;

		configure(starts[i], true);
		end = make_sender_to(srq);
		for (uint64_t j = 0; j < MESSAGES; j++) {
			post(end, SEND, .length = 8, .cookie = j);
			mock_share_credits();
			mock_settle();
			expect_empty(end->request_evd);
			post_to_srq(srq, end->peer, j);
			mock_settle();
			expect_done(end->peer, RECEIVE, j, 8);
			expect_done(end, SEND, j, 8);
		}
	}
}

TEST(senders_that_wait_for_an_srq_take_turns)
{
	const DAT_SRQ_HANDLE srq = make_srq();
	struct end *senders[2];

	configure(0, true);
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		senders[i] = make_sender_to(srq);
		for (uint64_t j = 0; j < MESSAGES / 2; j++)
			post(senders[i], SEND, .length = 8, .cookie = j);
		mock_settle();
	}
	for (uint64_t i = 0; i < MESSAGES; i++) {
		const struct end *served = senders[i % 2];

		post_to_srq(srq, served->peer, i);
		mock_settle();
		expect_done(served->peer, RECEIVE, i, 8);
		expect_done(served, SEND, i / 2, 8);
		expect_empty(senders[0]->request_evd);
		expect_empty(senders[1]->request_evd);
	}
}
