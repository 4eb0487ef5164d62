/* SPDX-License-Identifier: BSD-2-Clause */
/* The sizes and sequences that real MPI libraries and benchmarks use. */
#include "harness/fixture.h"

#include <sys/param.h>

TEST(mvapich2_sizes)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, MIN(6000, self.attr.max_evd_qlen));
	DAT_COUNT segments = MIN(20, self.attr.max_iov_segments_per_dto);
	DAT_EP_ATTR attr = {
		.max_message_size = self.attr.max_message_size,
		.max_rdma_size = self.attr.max_rdma_size,
		.request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
		.max_recv_dtos = 128,
		.max_request_dtos = 64,
		.max_recv_iov = segments,
		.max_request_iov = segments,
		.max_rdma_read_in = 4,
		.max_rdma_read_out = 4,
	};
	struct end *a = make_pair(.attr = &attr, .receive_evd = evd, .request_evd = evd);
	struct memory buffers = make_memory(20520000, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET last = local_range(&buffers, buffers.size - 4104, 4104);

	fill(a->peer->bytes, 4104, 1);
	for (enum op_kind kind = READ; kind >= WRITE; kind--) {
		DAT_EVENT event;

		post(a, kind, .local = &last, .length = 4104,
		     .remote_offset = kind == WRITE ? 5000 : 0);
		event = poll_event(evd);
		check_completion(&event, a, kind, 0, DAT_DTO_SUCCESS);
	}
	await_placement(a);
	assert_filled(a->peer->bytes + 5000, 4104, 1);
}

static bool reaches(DAT_EP_HANDLE ep, DAT_EP_STATE state)
{
	DAT_EP_PARAM param;

	succeeds(dat_ep_query(ep, 0xffff, &param));
	return param.ep_state == state;
}

TEST(mvapich2_crossed_connects)
{
	struct listener at_a = make_listener(), at_b = make_listener();
	struct end *a = make_end(), *b = make_end();
	DAT_CR_HANDLE to_a = request_from(b, &at_a), to_b = request_from(a, &at_b);

	fails_with(dat_cr_accept(to_a, a->ep, 4, "one"), DAT_INVALID_STATE);
	assert_true(reaches(a->ep, DAT_EP_STATE_ACTIVE_CONNECTION_PENDING));
	succeeds(dat_cr_reject(to_b, 0, NULL));
	await(reaches(a->ep, DAT_EP_STATE_DISCONNECTED));
	fails_with(dat_cr_accept(to_a, a->ep, 4, "one"), DAT_INVALID_STATE);
	expect_connection(a, DAT_CONNECTION_EVENT_PEER_REJECTED);
	succeeds(dat_ep_reset(a->ep));
	assert_true(reaches(a->ep, DAT_EP_STATE_UNCONNECTED));
	succeeds(dat_cr_accept(to_a, a->ep, 4, "one"));
	expect_established(b, a);
	assert_usable(a);
}

TEST(mvapich2_accepts_without_a_reset_after_a_rejection)
{
	struct listener at_a = make_listener(), at_b = make_listener();
	struct end *a = make_end(), *b = make_end();
	DAT_CR_HANDLE to_a = request_from(b, &at_a), to_b = request_from(a, &at_b);

	succeeds(dat_cr_reject(to_b, 0, NULL));
	expect_connection(a, DAT_CONNECTION_EVENT_PEER_REJECTED);
	succeeds(dat_cr_accept(to_a, a->ep, 4, "one"));
	expect_established(b, a);
	assert_usable(a);
}

static void *post_first_receives(void *end)
{
	for (uint64_t i = 0; i < 4; i++)
		post(end, RECEIVE, .length = 64, .offset = 64 * i, .cookie = i);
	return NULL;
}

TEST(mvapich2_posts_the_first_receives_from_another_thread)
{
	struct end *a = make_pair(), *b = a->peer;

	fill(a->bytes, 256, 1);
	for (uint64_t i = 0; i < 4; i++)
		post(a, SEND, .length = 64, .offset = 64 * i, .cookie = i);
	join_thread(start_thread(post_first_receives, b));
	for (uint64_t i = 0; i < 4; i++) {
		expect_done(b, RECEIVE, i, 64);
		expect_done(a, SEND, i, 64);
	}
	assert_filled(b->bytes, 256, 1);
}

TEST(mvapich2_frees_its_buffers_under_a_late_message)
{
	struct end *a = make_pair(), *b = a->peer;
	struct memory buffer = make_memory(64, DAT_MEM_PRIV_ALL_FLAG);
	DAT_LMR_TRIPLET range = local_range(&buffer, 0, 64);

	post(b, RECEIVE, .local = &range, .length = 64);
	succeeds(dat_lmr_free(buffer.lmr));
	post(a, SEND, .length = 64);
	await(reaches(a->ep, DAT_EP_STATE_DISCONNECTED) &&
	      reaches(b->ep, DAT_EP_STATE_DISCONNECTED));
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	succeeds(dat_ep_disconnect(b->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_connection(b, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_failure(a, SEND, 0);
}

TEST_ON_RANKS(2, mvapich2_teardown)
{
	struct listener listener = make_listener();
	struct end *end = make_rank_end();
	pthread_t thread = start_waiter(listener.evd, 1)->thread;

	for (int i = 0; i < 16; i++)
		post(end, RECEIVE, .length = 64);
	post(end, WRITE, .length = 64, .offset = 64, .remote_offset = 128);
	expect_done(end, WRITE, 0, 64);
	barrier();

	pthread_cancel(thread);
	succeeds(dat_lmr_free(end->memory.lmr));
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	succeeds(dat_ep_free(end->ep));
	succeeds(dat_psp_free(listener.psp));
	succeeds(dat_evd_free(end->receive_evd));
	succeeds(dat_evd_free(end->request_evd));
	succeeds(dat_evd_free(end->connect_evd));
	/* It does not wait for the thread to go. */
	succeeds(dat_evd_free(listener.evd));
	succeeds(dat_pz_free(self.pz));
	close_ia(DAT_CLOSE_GRACEFUL_FLAG);
	join_thread(thread);
}

static void *wait_cancellably(void *evd)
{
	DAT_EVENT event;
	DAT_COUNT more;

	/* NOLINTNEXTLINE(cert-pos47-c): this is what MVAPICH2 does */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
	return NULL;
}

TEST(mvapich2_cancels_its_waiter_asynchronously)
{
	for (int round = 0; round < 20; round++) {
		DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, 256);
		pthread_t thread = start_thread(wait_cancellably, evd);
		DAT_EVENT event;

		await(DAT_GET_TYPE(dat_evd_dequeue(evd, &event)) == DAT_INVALID_STATE);
		pause_for((uint64_t)round * 10);
		pthread_cancel(thread);
		assert_ptr_equal(join_thread(thread), PTHREAD_CANCELED);
		succeeds(dat_evd_free(evd));
	}
	assert_usable(make_pair());
}

TEST(open_mpi_from_start_to_finish)
{
	DAT_EVD_HANDLE dto = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, 256);
	DAT_EVD_HANDLE connections = make_evd(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, 256);
	DAT_EVD_PARAM queue;
	DAT_EP_HANDLE probe;
	DAT_EP_ATTR attr;
	struct end *a;

	succeeds(dat_ep_create(self.ia, self.pz, dto, dto, connections, NULL, &probe));
	attr = query_ep(probe).ep_attr;
	succeeds(dat_ep_free(probe));
	attr.max_recv_dtos = 8;
	attr.max_request_dtos = 76;
	a = make_end(.attr = &attr, .memory = 64 * KiB, .request_evd = dto,
		     .connect_evd = connections);
	connect_ends(a, make_end(.attr = &attr, .memory = 64 * KiB));
	succeeds(dat_evd_query(dto, DAT_EVD_FIELD_EVD_QLEN, &queue));
	succeeds(dat_evd_resize(dto, queue.evd_qlen + 102));

	fill(a->bytes, 64 * KiB, 1);
	post(a->peer, RECEIVE, .length = 64 * KiB);
	perform(a, SEND, .length = 64 * KiB);
	expect_done(a->peer, RECEIVE, 0, 64 * KiB);
	assert_filled(a->peer->bytes, 64 * KiB, 1);

	/* It frees no endpoint, ignores these refusals, and only then empties its pool. */
	fails_with(dat_evd_free(dto), DAT_INVALID_STATE);
	fails_with(dat_evd_free(connections), DAT_INVALID_STATE);
	fails_with(dat_pz_free(self.pz), DAT_INVALID_STATE);
	fails_with(dat_ia_close(self.ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
	succeeds(dat_lmr_free(a->memory.lmr));
}

TEST(netpipe_has_fifty_thousand_outstanding)
{
	const DAT_COUNT depth = MIN(50000, self.attr.max_dto_per_ep);
	DAT_EP_ATTR attr = { .max_message_size = 8 * MiB,
			     .max_rdma_size = 8 * MiB,
			     .max_recv_dtos = depth,
			     .max_request_dtos = depth,
			     .max_recv_iov = 4,
			     .max_request_iov = 4,
			     .max_rdma_read_in = 4,
			     .max_rdma_read_out = 4 };
	struct end *a = make_end(.attr = &attr, .request_evd = make_evd(DAT_EVD_DTO_FLAG, 1024));
	struct end *b = make_end(.attr = &attr, .receive_evd = make_evd(DAT_EVD_DTO_FLAG, 1024));

	/* Only the port of an RDMA device may hold fewer. */
	assert_true(depth == 50000 || *named_attribute("DAT_IB_PORT_NUMBER"));
	connect_ends(a, b);
	for (DAT_COUNT i = 0; i < depth; i++)
		post(b, RECEIVE, .segments = NO_SEGMENTS, .cookie = (uint64_t)i);
	for (DAT_COUNT i = 1; i < depth; i++)
		post(a, SEND, .segments = NO_SEGMENTS,
		     .flags = SUPPRESS | DAT_COMPLETION_UNSIGNALLED_FLAG);
	perform(a, SEND, .segments = NO_SEGMENTS, .cookie = 1);
	for (DAT_COUNT i = 0; i < depth; i++)
		expect_done(b, RECEIVE, (uint64_t)i, 0);
	expect_empty(a->request_evd);
}

TEST(netpipe_teardown)
{
	struct listener listener = make_listener();
	struct end *a = make_pair();

	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
	assert_int_equal(poll_event(a->peer->connect_evd).event_number,
			 DAT_CONNECTION_EVENT_DISCONNECTED);
	fails_with(dat_evd_free(listener.evd), DAT_INVALID_STATE);
	succeeds(dat_psp_free(listener.psp));
	/* It ignores the result, so either is right if the close still works. */
	dat_evd_free(self.async_evd);
	close_ia(DAT_CLOSE_ABRUPT_FLAG);
}

TEST(pscom_keeps_sixteen_writes_outstanding_on_defaults)
{
	struct end *a = make_end();

	succeeds(dat_ep_create(self.ia, self.pz, a->receive_evd, a->request_evd, a->connect_evd,
			       NULL, &a->ep));
	connect_ends(a, make_end());
	fill(a->bytes, 16 * KiB, 1);
	for (size_t i = 0; i < 64 + 16; i++) {
		if (i >= 16)
			expect_done(a, WRITE, i - 16, KiB);
		if (i < 64)
			post(a, WRITE, .length = KiB, .offset = i % 16 * KiB,
			     .remote_offset = i % 16 * KiB, .cookie = i);
	}
	await_placement(a);
	assert_filled(a->peer->bytes, 16 * KiB, 1);
}
