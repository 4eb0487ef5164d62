/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints before and between connections: creation, query, modification and reset. */
#include "harness/fixture.h"

static DAT_RETURN try_create(const struct end *model, const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return dat_ep_create(self.ia, self.pz, model->receive_evd, model->request_evd,
			     model->connect_evd, attr, ep);
}

TEST(defaults_are_valid_as_explicit_attributes)
{
	struct end *model = make_end();
	DAT_EP_PARAM param;
	DAT_EP_HANDLE ep;

	succeeds(try_create(model, NULL, &ep));
	param = query_ep(ep);
	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.pz_handle, self.pz);
	assert_ptr_equal(param.recv_evd_handle, model->receive_evd);
	assert_ptr_equal(param.request_evd_handle, model->request_evd);
	assert_ptr_equal(param.connect_evd_handle, model->connect_evd);
	assert_null(param.srq_handle);
	assert_int_equal(param.ep_state, DAT_EP_STATE_UNCONNECTED);
	assert_memory_equal(param.local_ia_address_ptr, &self.address, sizeof(struct sockaddr));
	assert_int_equal(param.ep_attr.service_type, DAT_SERVICE_TYPE_RC);
	assert_true(param.ep_attr.max_recv_dtos >= 16 && param.ep_attr.max_request_dtos >= 16);
	assert_true(param.ep_attr.max_recv_iov >= usual_ep_attr().max_recv_iov);
	assert_true(param.ep_attr.max_request_iov >= usual_ep_attr().max_request_iov);
	assert_true(param.ep_attr.max_rdma_read_in >= 4 && param.ep_attr.max_rdma_read_out >= 4);
	assert_true(param.ep_attr.max_message_size >= 64 * KiB);
	assert_true(param.ep_attr.max_rdma_size >= 64 * KiB);
	assert_usable(make_pair(.attr = &param.ep_attr));
}

TEST(inconsistent_attributes_are_refused)
{
	struct end model = *make_end();
	DAT_EP_ATTR attr = usual_ep_attr();
	DAT_EP_HANDLE ep;

	attr.max_recv_iov = 0;
	fails_with(try_create(&model, &attr, &ep), DAT_INVALID_PARAMETER);
	attr = usual_ep_attr();
	attr.recv_completion_flags = SUPPRESS;
	fails_with(try_create(&model, &attr, &ep), DAT_INVALID_PARAMETER);
	attr = usual_ep_attr();
	attr.max_request_dtos = 0;
	fails_with(try_create(&model, &attr, &ep), DAT_INVALID_PARAMETER);
	attr = usual_ep_attr();
	attr.service_type = 9;
	assert_int_not_equal(try_create(&model, &attr, &ep), DAT_SUCCESS);
	attr = usual_ep_attr();
	model.receive_evd = DAT_HANDLE_NULL;
	fails_because(try_create(&model, &attr, &ep), DAT_INVALID_PARAMETER, DAT_INVALID_ARG6);
}

TEST(each_evd_must_take_its_stream)
{
	const struct end *end = make_end();
	DAT_EP_HANDLE ep;

	fails_because(dat_ep_create(self.ia, self.pz, end->connect_evd, end->request_evd,
				    end->connect_evd, NULL, &ep),
		      DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_RECV);
	fails_because(dat_ep_create(self.ia, self.pz, end->receive_evd, end->connect_evd,
				    end->connect_evd, NULL, &ep),
		      DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_REQUEST);
	fails_because(dat_ep_create(self.ia, self.pz, end->receive_evd, end->request_evd,
				    end->receive_evd, NULL, &ep),
		      DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_CONN);
}

TEST(may_lack_a_queue)
{
	struct end *a = make_end(), *b = make_end();
	DAT_EP_ATTR sender = usual_ep_attr(), receiver = sender;

	sender.max_recv_dtos = 0;
	a->receive_evd = DAT_HANDLE_NULL;
	succeeds(try_create(a, &sender, &a->ep));
	receiver.max_request_dtos = 0;
	b->request_evd = DAT_HANDLE_NULL;
	succeeds(try_create(b, &receiver, &b->ep));
	connect_ends(a, b);

	assert_int_not_equal(try_post(a, RECEIVE, .length = 8), DAT_SUCCESS);
	assert_int_not_equal(try_post(b, SEND, .length = 8), DAT_SUCCESS);
	post(b, RECEIVE, .length = 8);
	perform(a, SEND, .length = 8);
	expect_done(b, RECEIVE, 0, 8);
	disconnect_pair(a);
}

TEST(status_counts_outstanding_operations)
{
	struct end *a = make_pair();
	DAT_BOOLEAN receives, requests;
	DAT_COUNT allocated, span;

	for (int i = 0; i < 3; i++)
		post(a, RECEIVE, .length = 8);
	post(a, WRITE, .length = 8, .flags = SUPPRESS);
	post(a, WRITE, .length = 8);
	expect_done(a, WRITE, 0, 8);
	succeeds(dat_ep_get_status(a->ep, NULL, &receives, &requests));
	assert_int_equal(receives, 3);
	assert_int_equal(requests, 0);

	perform(a->peer, SEND, .length = 8);
	expect_done(a, RECEIVE, 0, 8);
	succeeds(dat_ep_recv_query(a->ep, &allocated, &span));
	assert_int_equal(allocated, 2);
	assert_int_equal(span, 2);
	succeeds(dat_ep_recv_query(a->ep, NULL, NULL));
}

TEST(query_names_the_peer)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();

	accept_request(request_from(a, &listener), a, b);
	assert_int_equal(query_ep(a->ep).ep_state, DAT_EP_STATE_CONNECTED);
	assert_int_equal(query_ep(a->ep).remote_port_qual, listener.qualifier);
	assert_int_equal(query_ep(b->ep).local_port_qual, listener.qualifier);
	assert_own_address(query_ep(a->ep).remote_ia_address_ptr);
	assert_own_address(query_ep(b->ep).remote_ia_address_ptr);
}

TEST(modify_changes_depths_and_segments)
{
	struct end *a = make_end(.depth = 2, .segments = 1), *b = make_end(.depth = 40);
	DAT_EP_PARAM param = { .ep_attr = { .max_recv_dtos = 40,
					    .max_request_dtos = 40,
					    .max_recv_iov = 2,
					    .max_request_iov = 2 } };
	DAT_LMR_TRIPLET halves[] = { local_range(&a->memory, 0, 4), local_range(&a->memory, 8, 4) };

	succeeds(dat_ep_modify(
		a->ep,
		DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS | DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS |
			DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV | DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV,
		&param));
	assert_int_equal(query_ep(a->ep).ep_attr.max_recv_dtos, 40);
	assert_int_equal(query_ep(a->ep).ep_attr.max_rdma_read_in, 4);
	connect_ends(a, b);
	for (uint64_t i = 0; i < 40; i++) {
		post(a, RECEIVE, .local = halves, .segments = 2);
		post(b, RECEIVE, .length = 8);
		post(a, SEND, .local = halves, .segments = 2, .cookie = i);
	}
	for (uint64_t i = 0; i < 40; i++)
		expect_done(a, SEND, i, 8);
}

TEST(modify_changes_zone_and_evds)
{
	DAT_PZ_HANDLE pz = make_pz();
	struct end *old = make_end(), *a = make_end(.pz = pz);
	DAT_EP_PARAM param = query_ep(a->ep);

	succeeds(dat_ep_free(a->ep));
	a->ep = old->ep;
	succeeds(dat_ep_modify(a->ep,
			       DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				       DAT_EP_FIELD_REQUEST_EVD_HANDLE |
				       DAT_EP_FIELD_CONNECT_EVD_HANDLE,
			       &param));
	succeeds(dat_evd_free(old->receive_evd));
	succeeds(dat_evd_free(old->request_evd));
	succeeds(dat_evd_free(old->connect_evd));
	connect_ends(a, make_end());
	assert_usable(a);
}

TEST(modify_keeps_the_receives)
{
	struct end *a = make_end();
	DAT_EP_PARAM param = query_ep(a->ep);

	post(a, RECEIVE, .length = 8, .cookie = 1);
	post(a, RECEIVE, .length = 8, .cookie = 2);
	param.ep_attr.max_recv_dtos = 1;
	fails_with(dat_ep_modify(a->ep, DAT_EP_FIELD_EP_ATTR_ALL, &param), DAT_INVALID_STATE);
	param.ep_attr.max_recv_dtos = 32;
	succeeds(dat_ep_modify(a->ep, DAT_EP_FIELD_EP_ATTR_ALL, &param));
	connect_ends(a, make_end());
	for (uint64_t cookie = 1; cookie <= 2; cookie++) {
		perform(a->peer, SEND, .length = 8);
		expect_done(a, RECEIVE, cookie, 8);
	}
}

TEST(a_bad_modify_changes_nothing)
{
	struct end *a = make_end();
	DAT_EP_PARAM param = query_ep(a->ep);

	fails_with(dat_ep_modify(a->ep, DAT_EP_FIELD_EP_STATE, &param), DAT_INVALID_PARAMETER);
	param.ep_attr.max_request_dtos = 8;
	param.ep_attr.max_recv_dtos = self.attr.max_dto_per_ep + 1;
	fails_with(dat_ep_modify(a->ep, DAT_EP_FIELD_EP_ATTR_ALL, &param), DAT_INVALID_PARAMETER);
	param.recv_evd_handle = a->connect_evd;
	assert_int_not_equal(dat_ep_modify(a->ep, DAT_EP_FIELD_RECV_EVD_HANDLE, &param),
			     DAT_SUCCESS);
	param.pz_handle = a->ep;
	assert_int_not_equal(dat_ep_modify(a->ep, DAT_EP_FIELD_PZ_HANDLE, &param), DAT_SUCCESS);
	connect_ends(a, make_end());
	fails_with(dat_ep_modify(a->ep, DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &param),
		   DAT_INVALID_STATE);
	assert_int_equal(query_ep(a->ep).ep_attr.max_request_dtos, 16);
	assert_usable(a);
}

TEST(reset_of_an_unconnected_one_keeps_its_receives)
{
	struct end *a = make_end();

	post(a, RECEIVE, .length = 8, .cookie = 1);
	succeeds(dat_ep_reset(a->ep));
	connect_ends(a, make_end());
	fails_with(dat_ep_reset(a->ep), DAT_INVALID_STATE);
	perform(a->peer, SEND, .length = 8);
	expect_done(a, RECEIVE, 1, 8);
}

TEST(may_be_reset_and_reused_in_either_role)
{
	struct end *a = make_end(), *b = make_end();

	for (int round = 0; round < 6; round++) {
		post(a, RECEIVE, .length = 8, .cookie = 1);
		connect_ends(round % 2 ? a : b, round % 2 ? b : a);
		perform(b, SEND, .length = 8);
		expect_done(a, RECEIVE, 1, 8);
		assert_usable(a);

		/* This must not reach the next connection. */
		post(a, is_iwarp() ? WRITE : SEND, .length = 16, .cookie = 2);
		disconnect_pair(round % 3 ? a : b);
		assert_int_equal(dto_of(next_event(a->request_evd)).user_cookie.as_64, 2);
		succeeds(dat_ep_reset(a->ep));
		succeeds(dat_ep_reset(b->ep));
		assert_int_equal(state_of(a->ep), DAT_EP_STATE_UNCONNECTED);
	}
}

TEST(free_disconnects_and_flushes)
{
	struct end *a = make_pair();

	post(a, RECEIVE, .length = 8, .cookie = 1);
	post(a, RECEIVE, .length = 8, .cookie = 2);
	perform(a->peer, SEND, .length = 8);
	post(a, WRITE, .length = 8, .cookie = 3);
	succeeds(dat_ep_disconnect(a->peer->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
	succeeds(dat_ep_free(a->ep));
	expect_done(a, RECEIVE, 1, 8);
	expect_status(a, RECEIVE, 2, DAT_DTO_ERR_FLUSHED);
	assert_int_equal(dto_of(next_event(a->request_evd)).user_cookie.as_64, 3);

	a = make_pair();
	post(a, RECEIVE, .length = 8, .cookie = 4);
	succeeds(dat_ep_free(a->ep));
	expect_status(a, RECEIVE, 4, DAT_DTO_ERR_FLUSHED);
	expect_connection(a->peer, DAT_CONNECTION_EVENT_DISCONNECTED);
}
