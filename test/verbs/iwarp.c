/* SPDX-License-Identifier: BSD-2-Clause */
/* iWARP's rules and Soft-iWARP's quirks. These need the guest that has siw. */
#include "driver.h"

static void use_siw(void)
{
	use_driver("cma");
	assert_true(self.provider.rdma_write_for_rdma_read_req);
}

/* Destroying the QP or its cm_id would wait for the peer's answer, with the adapter locked. */
TEST(an_abandoned_connect_keeps_its_qp_until_the_kernel_has_done)
{
	struct listener listener;
	DAT_CR_HANDLE request;
	DAT_PZ_HANDLE pz;
	struct end *end;
	unsigned int cqs;

	use_siw();
	cqs = driver_calls.cqs;
	pz = make_pz();
	listener = make_listener();
	end = make_end(.pz = pz);
	post(end, RECEIVE, .length = 8);
	request = request_from(end, &listener);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_status(end, RECEIVE, 0, DAT_DTO_ERR_FLUSHED);
	succeeds(dat_ep_free(end->ep));
	succeeds(dat_evd_free(end->request_evd));
	succeeds(dat_evd_free(end->receive_evd));
	succeeds(dat_lmr_free(end->memory.lmr));
	succeeds(dat_pz_free(pz));
	assert_int_equal(driver_calls.qps_destroyed, 0);

	succeeds(dat_cr_reject(request, 0, NULL));
	await(driver_calls.qps_destroyed == 1 && driver_calls.cqs == cqs);
}

TEST_ON_RANKS(2, a_graceful_disconnect_closes_tcp_in_order)
{
	const size_t size = 64 * KiB, count = 8;
	struct end *end;

	use_siw();
	end = make_rank_end(.memory = count * size);
	for (size_t i = 0; rank && i < count; i++)
		post(end, RECEIVE, .length = size, .offset = i * size, .cookie = i);
	barrier();
	if (rank) {
		for (size_t i = 0; i < count; i++)
			expect_done(end, RECEIVE, i, size);
		assert_filled(end->bytes, count * size, 1);
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
		return;
	}
	fill(end->bytes, count * size, 1);
	for (size_t i = 0; i < count; i++)
		post(end, SEND, .length = size, .offset = i * size, .flags = SUPPRESS);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(end->request_evd);
	await(driver_calls.qps_destroyed == 1);
	assert_int_equal(driver_calls.qps_failed, 0);
}

TEST(delivered_suppressed_requests_are_not_flushed)
{
	struct end *end;

	use_siw();
	end = make_pair();
	for (uint64_t i = 0; i < 5; i++) {
		post(end->peer, RECEIVE, .length = 8, .cookie = i);
		post(end, SEND, .length = 8, .flags = SUPPRESS);
		expect_done(end->peer, RECEIVE, i, 8);
	}
	disconnect_pair(end);
	expect_empty(end->request_evd);
}

TEST(an_endpoint_of_an_srq_waits_for_no_event)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	DAT_SRQ_HANDLE srq;
	struct end *end;

	use_siw();
	succeeds(dat_srq_create(self.ia, self.pz, &attr, &srq));
	end = make_end(.srq = srq);
	driver_event_reads = 0;
	succeeds(dat_ep_free(end->ep));
	assert_int_equal(driver_event_reads, 0);
}

TEST(a_passive_sides_bind_sends_nothing)
{
	const struct end *passive;
	DAT_LMR_TRIPLET range;
	DAT_RMR_HANDLE rmr;

	use_siw();
	passive = make_pair()->peer;
	range = local_range(&passive->memory, 0, 64);
	succeeds(dat_rmr_create(self.pz, &rmr));
	succeeds(dat_rmr_bind(rmr, passive->memory.lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG,
			      DAT_VA_TYPE_VA, passive->ep, COOKIE(0), 0, NULL));
	expect_event(passive->request_evd, DAT_RMR_BIND_COMPLETION_EVENT);
	assert_int_equal(driver_calls.requests, 0);
}

TEST(siw_has_ordered_writes_and_no_zero_based_memory)
{
	use_siw();
	assert_false(self.attr.zb_supported);
	post(make_pair(), WRITE, .length = 64);
	assert_int_equal(driver_calls.requests, 2);
}

TEST(a_connect_that_nobody_listens_for_is_rejected)
{
	struct end *end;

	use_siw();
	end = make_end();
	start_connect(end, unused_qualifier());
	expect_connection(end, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(a_solicited_wait_ends)
{
	use_siw();
	assert_solicited_wait_ends();
}

TEST(a_read_completes_before_the_requests_behind_it)
{
	const size_t size = 256 * KiB;
	struct end *end;

	use_siw();
	end = make_pair(.memory = size + KiB);
	fill(end->peer->bytes, size, 4);
	post(end, READ, .length = size, .cookie = 1);
	post(end, WRITE, .length = 8, .offset = size, .remote_offset = size, .cookie = 2);
	expect_done(end, READ, 1, size);
	assert_filled(end->bytes, size, 4);
	expect_done(end, WRITE, 2, 8);
}

TEST(an_empty_read_has_a_segment)
{
	use_siw();
	perform(make_pair(), READ, .segments = NO_SEGMENTS);
	assert_int_equal(driver_calls.empty_segments, 1);
}

/* Each takes at least two pages of the device's file, and page 144 cannot start a queue. */
TEST(a_hundred_endpoints_can_be_made)
{
	DAT_EVD_HANDLE evd;

	use_siw();
	evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, 8);
	for (int i = 0; i < 100; i++)
		make_bare_ep(evd);
}
