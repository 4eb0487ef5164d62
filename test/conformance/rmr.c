/* SPDX-License-Identifier: BSD-2-Clause */
/* Remote memory regions: binding, scope and invalidation. */
#include "harness/control.h"

#define WINDOW_START 1000
#define WINDOW_SIZE 2000

/* An RMR in the memory of @owner, whose own key grants nothing remote. */
struct window {
	const struct end *owner;
	struct memory memory;
	DAT_RMR_HANDLE rmr;
	DAT_RMR_TRIPLET range;
};

static struct window make_window(const struct end *owner,
				 DAT_RETURN (*create)(DAT_PZ_HANDLE, DAT_RMR_HANDLE *))
{
	struct window window = { .owner = owner };

	window.memory =
		make_memory(4 * KiB, DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	succeeds(create(self.pz, &window.rmr));
	return window;
}

static DAT_RETURN try_bind(struct window *window, size_t length, DAT_MEM_PRIV_FLAGS access,
			   DAT_VA_TYPE addressing, DAT_COMPLETION_FLAGS flags)
{
	DAT_LMR_TRIPLET range = local_range(&window->memory, WINDOW_START, length);

	window->range.virtual_address = addressing == DAT_VA_TYPE_ZB ? 0 : range.virtual_address;
	window->range.segment_length = range.segment_length;
	return dat_rmr_bind(window->rmr, window->memory.lmr, &range, access, addressing,
			    window->owner->ep, COOKIE(77), flags, &window->range.rmr_context);
}

static void expect_bind(const struct window *window, DAT_DTO_COMPLETION_STATUS status)
{
	DAT_RMR_BIND_COMPLETION_EVENT_DATA data =
		expect_event(window->owner->request_evd, DAT_RMR_BIND_COMPLETION_EVENT)
			.event_data.rmr_completion_event_data;

	assert_ptr_equal(data.rmr_handle, window->rmr);
	assert_int_equal(data.user_cookie.as_64, 77);
	assert_int_equal(data.status, status);
}

static void bind_window(struct window *window, size_t length, DAT_MEM_PRIV_FLAGS access)
{
	succeeds(try_bind(window, length, access, DAT_VA_TYPE_VA, DAT_COMPLETION_DEFAULT_FLAG));
	expect_bind(window, DAT_RMR_BIND_SUCCESS);
}

static struct window open_window(DAT_RETURN (*create)(DAT_PZ_HANDLE, DAT_RMR_HANDLE *))
{
	struct window window = make_window(make_pair(), create);

	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	return window;
}

static void assert_open(const struct window *window, const struct end *user)
{
	uint8_t *bytes = window->memory.bytes + WINDOW_START;

	fill(user->bytes, WINDOW_SIZE, 1);
	perform(user, WRITE, .length = WINDOW_SIZE, .remote = &window->range);
	assert_filled(bytes, WINDOW_SIZE, 1);
	fill(bytes, WINDOW_SIZE, 2);
	perform(user, READ, .length = WINDOW_SIZE, .remote = &window->range);
	assert_filled(user->bytes, WINDOW_SIZE, 2);
	memset(bytes, 0, WINDOW_SIZE);
}

static void assert_shut(const struct window *window, const struct end *user, DAT_RMR_TRIPLET range)
{
	fill(user->bytes, range.segment_length, 3);
	expect_refusal(user, WRITE, .length = range.segment_length, .remote = &range);
	assert_blank(window->memory.bytes, window->memory.size);
}

static DAT_RMR_PARAM query_rmr(DAT_RMR_HANDLE rmr)
{
	DAT_RMR_PARAM param;

	succeeds(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param));
	return param;
}

TEST(query_shows_the_binding)
{
	struct window window = open_window(dat_rmr_create);
	DAT_RMR_PARAM param = query_rmr(window.rmr);

	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.pz_handle, self.pz);
	assert_int_equal(param.lmr_triplet.virtual_address, window.range.virtual_address);
	assert_int_equal(param.lmr_triplet.segment_length, WINDOW_SIZE);
	assert_int_equal(param.lmr_triplet.lmr_context, window.memory.local_key);
	assert_int_equal(param.mem_priv, DAT_MEM_PRIV_ALL_FLAG);
	assert_int_equal(param.rmr_context, window.range.rmr_context);
	assert_int_equal(param.rmr_scope, DAT_RMR_SCOPE_PZ);
	assert_int_equal(param.va_type, DAT_VA_TYPE_VA);
}

TEST(opens_its_range_to_the_whole_zone)
{
	struct window window = open_window(dat_rmr_create);

	assert_open(&window, window.owner->peer);
	disconnect_pair(window.owner);
	assert_open(&window, make_pair());
}

TEST(opens_nothing_beside_its_range)
{
	struct window window = open_window(dat_rmr_create);
	DAT_RMR_TRIPLET range = window.range;

	range.virtual_address--;
	assert_shut(&window, window.owner->peer, range);
	range.virtual_address += 2;
	assert_shut(&window, make_pair(), range);
}

TEST(grants_only_its_rights)
{
	struct window window = make_window(make_pair(), dat_rmr_create);

	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_REMOTE_READ_FLAG);
	perform(window.owner->peer, READ, .length = WINDOW_SIZE, .remote = &window.range);
	assert_shut(&window, window.owner->peer, window.range);
}

TEST(a_new_binding_ends_the_old_key)
{
	struct window window = open_window(dat_rmr_create);
	DAT_RMR_TRIPLET old = window.range;

	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	assert_int_not_equal(window.range.rmr_context, old.rmr_context);
	assert_open(&window, window.owner->peer);
	assert_shut(&window, window.owner->peer, old);
}

TEST(a_bind_of_no_length_unbinds)
{
	struct window window = open_window(dat_rmr_create);
	DAT_RMR_TRIPLET old = window.range;

	fails_with(dat_lmr_free(window.memory.lmr), DAT_INVALID_STATE);
	bind_window(&window, 0, DAT_MEM_PRIV_NONE_FLAG);
	assert_shut(&window, window.owner->peer, old);
	succeeds(dat_lmr_free(window.memory.lmr));
}

TEST(freeing_unbinds)
{
	struct window window = open_window(dat_rmr_create);

	succeeds(dat_rmr_free(window.rmr));
	assert_shut(&window, window.owner->peer, window.range);
	succeeds(dat_lmr_free(window.memory.lmr));
}

static void assert_works_zero_based(size_t offset_in_page)
{
	struct window window = make_window(make_pair(), dat_rmr_create);
	uint8_t *page = (uint8_t *)allocate(128 * KiB) + 64 * KiB;

	window.memory = register_memory(self.pz, page + offset_in_page - WINDOW_START, 4 * KiB,
					DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	succeeds(try_bind(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_ZB, 0));
	expect_bind(&window, DAT_RMR_BIND_SUCCESS);
	assert_open(&window, window.owner->peer);
}

TEST(may_be_zero_based)
{
	assert_works_zero_based(0);
}

TEST(may_be_zero_based_from_inside_a_page)
{
	assert_works_zero_based(100);
}

TEST(a_bind_takes_its_turn_among_requests)
{
	struct end *a = make_pair(), *b = a->peer;
	struct window window = make_window(a, dat_rmr_create);

	/* Elsewhere the first send waits, and holds the binds back. */
	for (int i = 0; is_iwarp() && i < 2; i++)
		post(b, RECEIVE, .length = 8);
	post(a, SEND, .length = 8, .cookie = 1);
	succeeds(try_bind(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0));
	succeeds(try_bind(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, SUPPRESS));
	post(a, SEND, .length = 8, .cookie = 2);

	/* The key is good as soon as a later message has arrived. */
	for (int i = 0; !is_iwarp() && i < 2; i++)
		post(b, RECEIVE, .length = 8);
	expect_done(b, RECEIVE, 0, 8);
	expect_done(b, RECEIVE, 0, 8);
	assert_open(&window, b);
	expect_done(a, SEND, 1, 8);
	expect_bind(&window, DAT_RMR_BIND_SUCCESS);
	expect_done(a, SEND, 2, 8);
}

TEST(a_bind_needs_a_connection)
{
	struct end *a = make_end();
	struct window window = make_window(a, dat_rmr_create);

	fails_with(try_bind(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0),
		   DAT_INVALID_STATE);
	connect_ends(a, make_end());
	disconnect_pair(a);
	succeeds(try_bind(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0));
	expect_bind(&window, DAT_RMR_BIND_FAILURE);
	succeeds(dat_lmr_free(window.memory.lmr));
}

TEST(a_bad_bind_is_refused)
{
	struct window window = make_window(make_pair(), dat_rmr_create), stranger;

	fails_with(try_bind(&window, 4 * KiB, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0),
		   DAT_INVALID_PARAMETER);
	fails_with(try_bind(&window, 8, 0x8000, DAT_VA_TYPE_VA, 0), DAT_INVALID_PARAMETER);
	fails_with(try_bind(&window, 8, DAT_MEM_PRIV_ALL_FLAG, 7, 0), DAT_INVALID_PARAMETER);
	fails_with(dat_rmr_bind(window.rmr, window.memory.lmr, NULL, DAT_MEM_PRIV_ALL_FLAG,
				DAT_VA_TYPE_VA, window.owner->ep, COOKIE(0), 0,
				&window.range.rmr_context),
		   DAT_INVALID_PARAMETER);

	stranger = window;
	stranger.owner = make_pair(.pz = make_pz());
	fails_with(try_bind(&stranger, 8, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0),
		   DAT_PROTECTION_VIOLATION);

	window.memory = make_memory(4 * KiB, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	fails_with(try_bind(&window, 8, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, DAT_VA_TYPE_VA, 0),
		   DAT_PRIVILEGES_VIOLATION);
	window.memory = register_memory(make_pz(), window.memory.bytes, 4 * KiB, ALL_ACCESS);
	fails_with(try_bind(&window, 8, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0),
		   DAT_PROTECTION_VIOLATION);
	assert_usable(window.owner);
}

TEST(a_bind_that_finds_the_queue_full_changes_nothing)
{
	struct window window = open_window(dat_rmr_create), attempt = window;

	for (int i = 0; i < 16; i++)
		post(window.owner, WRITE, .length = 8);
	fails_with(try_bind(&attempt, 8, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, 0),
		   DAT_INSUFFICIENT_RESOURCES);
	for (int i = 0; i < 16; i++)
		expect_done(window.owner, WRITE, 0, 8);
	assert_open(&window, window.owner->peer);
}

TEST(a_read_may_land_in_one)
{
	struct window window = open_window(dat_rmr_create);
	const struct end *a = window.owner;
	DAT_RMR_TRIPLET source = remote_range(&a->peer->memory, 0, 500), sink = window.range;

	sink.virtual_address += 10;
	sink.segment_length = 500;
	fill(a->peer->bytes, 500, 1);
	succeeds(dat_ep_post_rdma_read_to_rmr(a->ep, &sink, COOKIE(1), &source, 0));
	expect_done(a, READ, 1, 500);
	assert_blank(window.memory.bytes, WINDOW_START + 10);
	assert_filled(window.memory.bytes + WINDOW_START + 10, 500, 1);

	/* An LMR's own remote key will do as well. */
	sink = remote_range(&a->memory, 0, 500);
	succeeds(dat_ep_post_rdma_read_to_rmr(a->ep, &sink, COOKIE(2), &source, 0));
	expect_done(a, READ, 2, 500);
	assert_filled(a->bytes, 500, 1);

	sink = window.range;
	sink.virtual_address += WINDOW_SIZE - 499;
	sink.segment_length = 500;
	assert_int_not_equal(dat_ep_post_rdma_read_to_rmr(a->ep, &sink, COOKIE(3), &source, 0),
			     DAT_SUCCESS);
	fails_with(dat_ep_post_rdma_read_to_rmr(a->ep, NULL, COOKIE(4), &source, 0),
		   DAT_INVALID_PARAMETER);
	bind_window(&window, 500, DAT_MEM_PRIV_REMOTE_READ_FLAG);
	fails_with(dat_ep_post_rdma_read_to_rmr(a->ep, &window.range, COOKIE(5), &source, 0),
		   DAT_PRIVILEGES_VIOLATION);
}

TEST(endpoint_scope_works_only_if_advertised)
{
	DAT_RMR_HANDLE rmr;

	fails_with(dat_rmr_create_for_ep(self.pz, &rmr),
		   self.provider.rmr_scope_supported == DAT_RMR_SCOPE_ANY ?
			   DAT_SUCCESS :
			   DAT_MODEL_NOT_SUPPORTED);
}

TEST(for_ep_is_shut_to_other_connections)
{
	struct window window = open_window(dat_rmr_create_for_ep);

	assert_int_equal(query_rmr(window.rmr).rmr_scope, DAT_RMR_SCOPE_EP);
	assert_shut(&window, make_pair(), window.range);
	assert_open(&window, window.owner->peer);
}

TEST(for_ep_may_be_bound_again_and_unbound)
{
	struct window window = open_window(dat_rmr_create_for_ep);
	DAT_RMR_TRIPLET old;

	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	assert_open(&window, window.owner->peer);
	old = window.range;
	bind_window(&window, 0, DAT_MEM_PRIV_NONE_FLAG);
	assert_shut(&window, window.owner->peer, old);
}

TEST(for_ep_may_move_to_another_endpoint)
{
	struct window window = open_window(dat_rmr_create_for_ep);
	const struct end *first_user = window.owner->peer;

	window.owner = make_pair();
	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	assert_open(&window, window.owner->peer);
	assert_shut(&window, first_user, window.range);
}

TEST(for_ep_outlives_its_endpoint)
{
	struct window window = open_window(dat_rmr_create_for_ep);

	succeeds(dat_ep_free(window.owner->ep));
	window.owner = make_pair();
	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	assert_open(&window, window.owner->peer);
}

static void send_invalidating(const struct end *from, DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT key)
{
	DAT_LMR_TRIPLET local = local_range(&from->memory, 0, 100);

	fill(from->bytes, 100, key);
	post(from->peer, RECEIVE, .length = 100, .cookie = 1);
	succeeds(dat_ep_post_send_with_invalidate(from->ep, 1, &local, COOKIE(2), 0, invalidate,
						  key));
}

TEST(for_ep_is_invalidated_by_a_send)
{
	struct window window = open_window(dat_rmr_create_for_ep);
	const struct end *a = window.owner, *b = a->peer;
	DAT_DTO_COMPLETION_EVENT_DATA received;

	send_invalidating(b, DAT_FALSE, window.range.rmr_context);
	expect_done(b, SEND, 2, 100);
	expect_done(a, RECEIVE, 1, 100);

	for (int round = 0; round < 2; round++) {
		if (round)
			bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
		assert_open(&window, b);
		send_invalidating(b, DAT_TRUE, window.range.rmr_context);
		expect_done(b, SEND, 2, 100);
		received = dto_of(expect_event(a->receive_evd, DAT_DTO_COMPLETION_EVENT));
		assert_int_equal(received.status, DAT_DTO_SUCCESS);
		assert_int_equal(received.operation, DAT_DTO_RECEIVE_WITH_INVALIDATE);
		assert_int_equal(received.rmr_context, window.range.rmr_context);
		assert_filled(a->bytes, 100, window.range.rmr_context);
	}
	assert_shut(&window, b, window.range);
	succeeds(dat_lmr_free(window.memory.lmr));
}

TEST(for_ep_cannot_be_invalidated_by_another_connection)
{
	struct window window = open_window(dat_rmr_create_for_ep);
	struct end *stranger = make_pair();

	send_invalidating(stranger, DAT_TRUE, window.range.rmr_context);
	assert_int_not_equal(dto_of(next_event(stranger->peer->receive_evd)).status,
			     DAT_DTO_SUCCESS);
	expect_failure(stranger, SEND, 2);
	expect_disconnect(stranger->peer);
	assert_open(&window, window.owner->peer);
}

/* To find room for the bind, the provider may poll, and so meet the invalidation of this RMR. */
TEST(for_ep_may_be_bound_on_a_full_queue_with_its_invalidation_pending)
{
	const DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, 32);
	struct end *a = make_end(.receive_evd = evd, .request_evd = evd, .depth = 4);
	struct window window = make_window(a, dat_rmr_create_for_ep);
	DAT_RETURN status;

	connect_ends(a, make_end());
	bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	fill(a->bytes + KiB, 4, 1);
	for (int round = 0; round < 4; round++) {
		memset(a->peer->bytes + KiB, 0, 4);
		for (size_t i = 0; i < 4; i++)
			post(a, WRITE, .length = 1, .offset = KiB + i, .remote_offset = KiB + i,
			     .flags = SUPPRESS);
		await(((volatile uint8_t *)a->peer->bytes)[KiB + 3]);
		send_invalidating(a->peer, DAT_TRUE, window.range.rmr_context);
		expect_done(a->peer, SEND, 2, 100);
		await(DAT_GET_TYPE(status = try_bind(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG,
						     DAT_VA_TYPE_VA, 0)) !=
		      DAT_INSUFFICIENT_RESOURCES);
		succeeds(status);
		assert_int_equal(dto_of(expect_event(evd, DAT_DTO_COMPLETION_EVENT)).operation,
				 DAT_DTO_RECEIVE_WITH_INVALIDATE);
		expect_bind(&window, DAT_RMR_BIND_SUCCESS);
		assert_open(&window, a->peer);
	}
}

static void invalidate_by_polling(void *argument)
{
	const struct window *window = argument;
	const struct end *a = window->owner;

	send_invalidating(a->peer, DAT_TRUE, window->range.rmr_context);
	assert_int_equal(dto_of(poll_event(a->receive_evd)).operation,
			 DAT_DTO_RECEIVE_WITH_INVALIDATE);
	assert_int_equal(dto_of(poll_event(a->peer->request_evd)).status, DAT_DTO_SUCCESS);
}

/* The stream of writes keeps a copy into this process under way, which revoking a key may meet. */
TEST_ON_RANKS(2, an_invalidation_is_no_cancellation_point)
{
	const struct end *stream = make_rank_end(.memory = 256 * KiB);
	struct window window;

	if (rank == 1) {
		await_step(0, 1);
		while (rank_states[0].step == 1)
			perform(stream, WRITE, .length = 256 * KiB);
		return;
	}
	window = make_window(make_pair(), dat_rmr_create_for_ep);
	announce_step(1);
	for (int round = 0; round < 10; round++) {
		bind_window(&window, WINDOW_SIZE, DAT_MEM_PRIV_ALL_FLAG);
		pause_for(MILLISECOND);
		run_with_cancel_pending(invalidate_by_polling, &window);
	}
	announce_step(2);
}
