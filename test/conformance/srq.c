/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues and watermarks. */
#include "harness/fixture.h"

#define BUFFER 256

struct pool {
	DAT_SRQ_HANDLE srq;
	struct memory memory;
};

static struct pool make_pool(DAT_COUNT depth, DAT_COUNT low_watermark)
{
	DAT_SRQ_ATTR attr = { depth, 2, low_watermark };
	struct pool pool = { .memory = make_memory(64 * BUFFER, ALL_ACCESS) };

	succeeds(dat_srq_create(self.ia, self.pz, &attr, &pool.srq));
	return pool;
}

static DAT_RETURN try_supply(const struct pool *pool, uint64_t index)
{
	DAT_LMR_TRIPLET halves[] = { local_range(&pool->memory, index * BUFFER, 10),
				     local_range(&pool->memory, index * BUFFER + 10, BUFFER - 10) };

	return dat_srq_post_recv(pool->srq, 2, halves, COOKIE(index));
}

static void supply(const struct pool *pool, uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		succeeds(try_supply(pool, i));
}

/* Returns an end whose peer draws on the pool. */
static struct end *make_sender(const struct pool *pool)
{
	struct end *sender = make_end();

	connect_ends(sender, make_end(.srq = pool->srq));
	return sender;
}

static void deliver(const struct pool *pool, const struct end *sender, uint64_t index)
{
	fill(sender->bytes, 100, index);
	perform(sender, SEND, .length = 100);
	expect_done(sender->peer, RECEIVE, index, 100);
	assert_filled(pool->memory.bytes + index * BUFFER, 100, index);
}

static DAT_SRQ_PARAM query_pool(const struct pool *pool)
{
	DAT_SRQ_PARAM param;

	succeeds(dat_srq_query(pool->srq, DAT_SRQ_FIELD_ALL, &param));
	return param;
}

TEST(query_counts_the_receives)
{
	struct pool pool = make_pool(8, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool);
	DAT_SRQ_PARAM param;

	supply(&pool, 0, 5);
	deliver(&pool, sender, 0);
	param = query_pool(&pool);
	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.pz_handle, self.pz);
	assert_int_equal(param.srq_state, DAT_SRQ_STATE_OPERATIONAL);
	assert_int_equal(param.max_recv_dtos, 8);
	assert_int_equal(param.max_recv_iov, 2);
	assert_int_equal(param.low_watermark, DAT_SRQ_LW_DEFAULT);
	assert_int_equal(param.available_dto_count, 4);
	assert_int_equal(param.outstanding_dto_count, 4);
	assert_ptr_equal(query_ep(sender->peer->ep).srq_handle, pool.srq);
}

TEST(arguments_are_checked)
{
	DAT_SRQ_ATTR wrong[] = {
		{ 0, 1, 0 }, { -1, 1, 0 }, { 4, -1, 0 }, { 4, 10000, 0 }, { 4, 1, 5 }
	};
	struct pool pool = make_pool(2, DAT_SRQ_LW_DEFAULT);
	DAT_LMR_TRIPLET many[64] = { { 0 } };
	DAT_SRQ_HANDLE srq;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		fails_with(dat_srq_create(self.ia, self.pz, &wrong[i], &srq),
			   DAT_INVALID_PARAMETER);
	fails_with(dat_srq_post_recv(pool.srq, 1, NULL, COOKIE(0)), DAT_INVALID_PARAMETER);
	assert_int_not_equal(dat_srq_post_recv(pool.srq, 64, many, COOKIE(0)), DAT_SUCCESS);
	fails_with(dat_srq_resize(pool.srq, 0), DAT_INVALID_PARAMETER);
	fails_with(dat_srq_resize(pool.srq, self.attr.max_recv_per_srq + 1), DAT_INVALID_PARAMETER);
	fails_with(dat_srq_set_lw(pool.srq, 3), DAT_INVALID_PARAMETER);
	supply(&pool, 0, 2);
	fails_with(try_supply(&pool, 2), DAT_INSUFFICIENT_RESOURCES);
}

TEST(replaces_the_endpoints_own_queue)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	struct end *end = make_end(.srq = pool.srq);

	supply(&pool, 0, 2);
	fails_because(try_post(end, RECEIVE, .length = 8), DAT_INVALID_STATE,
		      DAT_INVALID_STATE_SRQ_IN_USE);
	fails_because(dat_srq_free(pool.srq), DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_IN_USE);
	succeeds(dat_ep_free(end->ep));
	succeeds(dat_srq_free(pool.srq));
}

TEST(another_zone_works_only_if_advertised)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	DAT_PZ_HANDLE pz = make_pz();
	struct end *sender = make_end(), *end = make_end(.pz = pz);
	DAT_RETURN status = dat_ep_create_with_srq(self.ia, pz, end->receive_evd, end->request_evd,
						   end->connect_evd, pool.srq, NULL, &end->ep);

	assert_int_equal(status == DAT_SUCCESS, self.provider.srq_ep_pz_difference_supported);
	if (status != DAT_SUCCESS)
		return;
	connect_ends(sender, end);
	supply(&pool, 0, 1);
	deliver(&pool, sender, 0);
}

TEST(completions_may_be_taken_in_any_order)
{
	struct pool pool = make_pool(3, DAT_SRQ_LW_DEFAULT);
	struct end *senders[] = { make_sender(&pool), make_sender(&pool), make_sender(&pool) };

	supply(&pool, 0, 3);
	for (uint64_t round = 0; round < 10; round++) {
		unsigned int seen = 0;

		for (size_t i = 0; i < 3; i++) {
			fill(senders[i]->bytes, 100, round + i);
			post(senders[i], SEND, .length = 100 - i);
		}
		for (size_t i = 3; i--;) {
			DAT_EVENT event = next_event(senders[i]->peer->receive_evd);
			uint64_t index = dto_of(event).user_cookie.as_64;

			check_completion(&event, senders[i]->peer, RECEIVE, index, DAT_DTO_SUCCESS);
			assert_int_equal(dto_of(event).transfered_length, 100 - i);
			assert_filled(pool.memory.bytes + index * BUFFER, 100 - i, round + i);
			expect_done(senders[i], SEND, 0, 100 - i);
			seen |= 1U << index;
		}
		assert_int_equal(seen, 7);
		supply(&pool, 0, 3);
	}
}

TEST(a_send_waits_while_it_is_empty)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool);

	fill(sender->bytes, 100, 1);
	post(sender, SEND, .length = 100);
	expect_quiet(sender->peer->receive_evd);
	supply(&pool, 0, 1);
	await(((volatile uint8_t *)pool.memory.bytes)[99]);
	expect_done(sender->peer, RECEIVE, 0, 100);
	assert_filled(pool.memory.bytes, 100, 1);
}

/* Receives that were there once must leave no credit behind. */
TEST(a_send_never_succeeds_while_it_is_empty)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool), *other = make_sender(&pool);

	supply(&pool, 0, 4);
	for (uint64_t i = 0; i < 4; i++)
		deliver(&pool, i ? other : sender, i);
	post(sender, SEND, .length = 8, .cookie = 1);
	expect_quiet(sender->request_evd);
	succeeds(dat_ep_disconnect(sender->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_status(sender, SEND, 1, DAT_DTO_ERR_FLUSHED);
	expect_connection(sender->peer, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(sender->peer->receive_evd);
}

/* dtestsrq waits for ever for this event. */
TEST(a_disconnect_is_also_an_async_event_and_keeps_the_receives)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	struct end *active = make_sender(&pool), *passive = make_sender(&pool);

	supply(&pool, 0, 2);
	disconnect_pair(active);
	expect_async(DAT_ASYNC_ERROR_EP_BROKEN, active->peer->ep);
	expect_empty(active->peer->receive_evd);
	deliver(&pool, passive, 0);
	disconnect_pair(passive->peer);
	expect_async(DAT_ASYNC_ERROR_EP_BROKEN, passive->peer->ep);
	expect_quiet(self.async_evd);

	succeeds(dat_ep_reset(active->ep));
	succeeds(dat_ep_reset(active->peer->ep));
	connect_ends(active, active->peer);
	deliver(&pool, active, 1);
}

TEST(completions_outlive_it)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool);

	supply(&pool, 0, 2);
	perform(sender, SEND, .length = 8);
	succeeds(dat_ep_disconnect(sender->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(sender->peer, DAT_CONNECTION_EVENT_DISCONNECTED);
	succeeds(dat_ep_free(sender->peer->ep));
	succeeds(dat_srq_free(pool.srq));
	expect_done(sender->peer, RECEIVE, 0, 8);
}

TEST(resize_keeps_the_receives)
{
	struct pool pool = make_pool(6, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool);

	supply(&pool, 0, 4);
	deliver(&pool, sender, 0);
	succeeds(dat_srq_resize(pool.srq, 40));
	assert_int_equal(query_pool(&pool).max_recv_dtos, 40);
	supply(&pool, 4, 41);
	fails_with(try_supply(&pool, 41), DAT_INSUFFICIENT_RESOURCES);
	fails_with(dat_srq_resize(pool.srq, 39), DAT_INVALID_STATE);
	for (uint64_t i = 1; i < 39; i++)
		deliver(&pool, sender, i);
	succeeds(dat_srq_resize(pool.srq, 2));
	fails_with(try_supply(&pool, 41), DAT_INSUFFICIENT_RESOURCES);
	deliver(&pool, sender, 39);
	deliver(&pool, sender, 40);
}

/* DAT gives watermarks a reason, but no event number. */
static void expect_watermark(DAT_HANDLE handle, DAT_COUNT reason)
{
	assert_int_equal(expect_async(DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR, handle), reason);
}

static void expect_low_watermark(const struct pool *pool)
{
	expect_watermark(pool->srq, DAT_SRQ_LOW_WATERMARK_EVENT);
}

TEST(the_low_watermark_fires_once_for_each_setting)
{
	struct pool pool = make_pool(8, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool);

	supply(&pool, 0, 6);
	succeeds(dat_srq_set_lw(pool.srq, 5));
	assert_int_equal(query_pool(&pool).low_watermark, 5);
	deliver(&pool, sender, 0);
	expect_quiet(self.async_evd);

	/* The consumer need not be looking at its receives. */
	perform(sender, SEND, .length = 8);
	expect_low_watermark(&pool);
	expect_done(sender->peer, RECEIVE, 1, 8);
	deliver(&pool, sender, 2);
	expect_quiet(self.async_evd);

	succeeds(dat_srq_set_lw(pool.srq, 4));
	expect_low_watermark(&pool);
}

TEST(a_low_watermark_may_be_given_at_creation)
{
	struct pool pool = make_pool(8, 2);
	struct end *sender = make_sender(&pool);

	supply(&pool, 0, 3);
	deliver(&pool, sender, 0);
	expect_quiet(self.async_evd);
	deliver(&pool, sender, 1);
	expect_low_watermark(&pool);
}

TEST(an_endpoints_soft_watermark_fires_once_for_each_setting)
{
	struct end *a = make_pair();

	fails_with(dat_ep_set_watermark(a->ep, -5, DAT_HW_DEFAULT), DAT_INVALID_PARAMETER);
	fails_with(dat_ep_set_watermark(a->ep, DAT_HW_DEFAULT, -5), DAT_INVALID_PARAMETER);
	succeeds(dat_ep_set_watermark(a->ep, 2, DAT_WATERMARK_INFINITE));
	post(a, RECEIVE, .length = 8);
	post(a, RECEIVE, .length = 8);
	expect_empty(self.async_evd);
	post(a, RECEIVE, .length = 8);
	expect_watermark(a->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	post(a, RECEIVE, .length = 8);
	expect_empty(self.async_evd);
	succeeds(dat_ep_set_watermark(a->ep, 3, DAT_WATERMARK_INFINITE));
	expect_watermark(a->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_CONNECTED);
}

TEST(an_endpoints_hard_watermark_breaks_its_connection)
{
	struct pool pool = make_pool(4, DAT_SRQ_LW_DEFAULT);
	struct end *sender = make_sender(&pool), *receiver = sender->peer;

	supply(&pool, 0, 4);
	succeeds(dat_ep_set_watermark(receiver->ep, DAT_WATERMARK_INFINITE, 1));
	deliver(&pool, sender, 0);
	deliver(&pool, sender, 1);

	succeeds(dat_ep_set_watermark(receiver->ep, 0, 0));
	post(sender, SEND, .length = 8);
	assert_int_equal(dto_of(next_event(receiver->receive_evd)).user_cookie.as_64, 2);
	expect_watermark(receiver->ep, DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	expect_connection(receiver, DAT_CONNECTION_EVENT_BROKEN);
	expect_disconnect(sender);
}
