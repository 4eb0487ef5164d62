/* SPDX-License-Identifier: BSD-2-Clause */
/* ucm against a peer that is only a queue pair and the documented bytes. */
#include "mock.h"

#define MOCK_ID 0x2abcd
#define MOCK_QUALIFIER 4321

/* The names that one connection has, as the mock sees them. */
struct session {
	struct mock mock;
	uint32_t mock_port;
	uint32_t own_port;
	uint32_t own_id;
	struct listener listener;
	struct end *end;
};

static struct session begin(const char *first_wait, const char *retries)
{
	use_adapter_with("ucm",
			 (const char *[]){ "DAPL_UCM_REP_TIME", first_wait, "DAPL_UCM_RTU_TIME",
					   first_wait, "DAPL_UCM_RETRY", retries, NULL });
	return (struct session){ .mock = mock_open(), .end = make_end() };
}

static struct session listen_for_mock(struct session session)
{
	session.listener = make_listener();
	session.mock_port = MOCK_ID & UINT16_MAX;
	session.own_port = (uint32_t)session.listener.qualifier;
	return session;
}

/* With waits so long that any repeat is an answer to the mock. */
static struct session begin_listening(void)
{
	return listen_for_mock(begin("600000", "1"));
}

static struct wire compose(const struct session *session, enum wire_op op, const char *data)
{
	struct wire wire = wire_message(op, data);

	put(&wire, AT_SOURCE_PORT, 2, session->mock_port);
	put(&wire, AT_DESTINATION_PORT, 2, session->own_port);
	put(&wire, AT_SOURCE_CM_QP, 4, session->mock.qp->qp_num);
	put(&wire, AT_DESTINATION_CM_QP, 4, own_cm_qp());
	put(&wire, AT_SOURCE_ID, 4, MOCK_ID);
	put(&wire, AT_DESTINATION_ID, 4, op == REQ ? 0 : session->own_id);
	memcpy(wire.bytes + AT_DESTINATION + AT_GID, ipv4_gid, GID_SIZE);
	put(&wire, AT_DESTINATION + AT_TYPE, 1, TYPE_UD);
	if (op >= RTU)
		put(&wire, AT_DATA_SIZE, 2, 48); /* stale, as an old peer leaves it */
	return wire;
}

static void peer_send(const struct session *session, enum wire_op op, const char *data)
{
	mock_send(&session->mock, compose(session, op, data));
}

static void repeat_request(const struct session *session)
{
	struct wire wire = compose(session, REQ, "ask");

	put(&wire, AT_RETRIES, 1, 1);
	mock_send(&session->mock, wire);
}

/* Takes a message, and checks everything that names its connection. */
static struct wire peer_receive(struct session *session, enum wire_op op)
{
	struct wire wire = mock_receive(&session->mock, op);

	if (!session->own_id)
		session->own_id = get(&wire, AT_SOURCE_ID, 4);
	if (!session->own_port)
		session->own_port = session->own_id & UINT16_MAX;
	assert_in_range(session->own_id, 1, (1 << 18) - 1);
	assert_int_equal(get(&wire, AT_SOURCE_PORT, 2), session->own_port);
	assert_int_equal(get(&wire, AT_DESTINATION_PORT, 2), session->mock_port);
	assert_int_equal(get(&wire, AT_SOURCE_CM_QP, 4), own_cm_qp());
	assert_int_equal(get(&wire, AT_DESTINATION_CM_QP, 4), session->mock.qp->qp_num);
	assert_int_equal(get(&wire, AT_SOURCE_ID, 4), session->own_id);
	assert_int_equal(get(&wire, AT_DESTINATION_ID, 4), op == REQ ? 0 : MOCK_ID);
	assert_memory_equal(wire.bytes + AT_SOURCE + AT_GID, ipv4_gid, GID_SIZE);
	assert_int_equal(wire.length, AT_DATA + get(&wire, AT_DATA_SIZE, 2));
	return wire;
}

static struct wire connect_to_mock(struct session *session)
{
	session->mock_port = MOCK_QUALIFIER;
	connect_to(session->end, mock_address(&session->mock), MOCK_QUALIFIER + 65536, "ask");
	return peer_receive(session, REQ);
}

static struct wire accept_mock(struct session *session)
{
	succeeds(dat_cr_accept(expect_request_with(&session->listener, "ask"), session->end->ep, 6,
			       "answer"));
	return peer_receive(session, REP);
}

TEST(the_active_side_sends_the_documented_bytes)
{
	struct session session = begin("20", "20");
	struct wire wire = connect_to_mock(&session);
	union address destination = mock_address(&session.mock);
	DAT_CONNECTION_EVENT_DATA event;

	destination.ipv6.sin6_flowinfo = 0;
	assert_offer(&wire, REQ, 5, "ask");
	assert_int_equal(get(&wire, AT_RETRIES, 1), 0);
	assert_int_equal(get(&wire, AT_SOURCE_PORT_HIGH, 1), session.own_id >> 16);
	assert_memory_equal(wire.bytes + AT_DESTINATION, &destination, sizeof(destination));
	assert_blank(wire.bytes + AT_ALTERNATE, AT_DATA - AT_ALTERNATE);
	wire = peer_receive(&session, REQ);
	assert_offer(&wire, REQ, 5, "ask");
	assert_int_equal(get(&wire, AT_RETRIES, 1), 1);

	peer_send(&session, REP, "a longer answer");
	peer_receive(&session, RTU);
	event = expect_connection(session.end, DAT_CONNECTION_EVENT_ESTABLISHED);
	assert_text(event.private_data, (size_t)event.private_data_size, "a longer answer");
	peer_send(&session, REP, "a longer answer");
	peer_receive(&session, RTU);

	succeeds(dat_ep_disconnect(session.end->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_connection(session.end, DAT_CONNECTION_EVENT_DISCONNECTED);
	peer_receive(&session, DREQ);
	peer_receive(&session, DREQ);
	peer_send(&session, DREP, "");
	await(ia_counter(DCNT_IA_CM_DREP_RX));
	expect_empty(session.end->connect_evd);
	mock_close(&session.mock);
}

TEST(the_passive_side_answers_repeats_and_reports_once)
{
	struct session session = begin_listening();
	struct wire request = compose(&session, REQ, "ask"), reply;

	peer_send(&session, REQ, "ask");
	peer_send(&session, REQ, "ask");
	repeat_request(&session);
	await(ia_counter(DCNT_IA_CM_ERR_REQ_DUP) == 2);
	reply = accept_mock(&session);
	assert_offer(&reply, REP, 3, "answer");
	assert_memory_equal(reply.bytes + AT_DESTINATION, request.bytes + AT_SOURCE, 28);
	repeat_request(&session);
	reply = peer_receive(&session, REP);
	assert_offer(&reply, REP, 3, "answer");

	peer_send(&session, RTU, "");
	peer_send(&session, RTU, "");
	assert_int_equal(
		expect_connection(session.end, DAT_CONNECTION_EVENT_ESTABLISHED).private_data_size,
		0);
	peer_send(&session, DREQ, "");
	peer_receive(&session, DREP);
	expect_connection(session.end, DAT_CONNECTION_EVENT_DISCONNECTED);

	/* Time-wait. */
	repeat_request(&session);
	peer_send(&session, DREQ, "");
	peer_receive(&session, DREP);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_RTU_DUP), 1);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_DREQ_DUP), 1);
	expect_empty(session.listener.evd);
	expect_empty(session.end->connect_evd);
	peer_send(&session, REQ, "anew");
	expect_request_with(&session.listener, "anew");
	mock_close(&session.mock);
}

/* An old requester would take an MRA for a REJ. */
TEST(only_a_requester_that_takes_an_mra_gets_one)
{
	struct session session = begin_listening();
	struct wire request = compose(&session, REQ, "ask");

	peer_send(&session, REQ, "ask");
	repeat_request(&session);
	put(&request, AT_RETRIES, 1, 2);
	put(&request, AT_FLAGS, 1, TAKES_MRA);
	mock_send(&session.mock, request);
	peer_receive(&session, MRA);
	accept_mock(&session);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_REQ_DUP), 2);
	assert_int_equal(ia_counter(DCNT_IA_CM_MRA_TX), 1);
	mock_close(&session.mock);
}

void accept_a_mock_that_sends_no_rtu(void)
{
	struct session session;
	struct wire request, reply;
	struct ibv_qp *qp;

	use_adapter("ucm");
	session = listen_for_mock((struct session){ .mock = mock_open(), .end = make_end() });
	qp = mock_create_rc_qp(&session.mock);
	request = compose(&session, REQ, "ask");
	put(&request, AT_SOURCE + AT_QUEUE_PAIR, 4, qp->qp_num);
	mock_send(&session.mock, request);
	reply = accept_mock(&session);
	mock_connect_rc_qp(qp, get(&reply, AT_SOURCE + AT_QUEUE_PAIR, 4));

	expect_connection_in_stated_time(session.end, DAT_CONNECTION_EVENT_ESTABLISHED);
	assert_int_equal(ibv_destroy_qp(qp), 0);
	mock_close(&session.mock);
}

TEST(a_disconnect_stands_in_for_a_lost_rtu)
{
	struct session session = begin_listening();

	peer_send(&session, REQ, "ask");
	accept_mock(&session);
	peer_send(&session, DREQ, "");
	peer_receive(&session, DREP);
	expect_connection(session.end, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_connection(session.end, DAT_CONNECTION_EVENT_DISCONNECTED);
	mock_close(&session.mock);
}

TEST(a_rejection_is_repeated_on_demand)
{
	struct session session = begin_listening();

	peer_send(&session, REQ, "ask");
	succeeds(dat_cr_reject(expect_request(&session.listener), 2, "no"));
	for (int i = 0; i < 2; i++) {
		struct wire wire = peer_receive(&session, REJ_CONSUMER);

		assert_text(wire.bytes + AT_DATA, wire.length - AT_DATA, "no");
		repeat_request(&session);
	}
	expect_quiet(session.listener.evd);
	mock_close(&session.mock);
}

TEST(with_no_listener_the_request_comes_back_swapped)
{
	struct session session = begin_listening();
	struct wire request = compose(&session, REQ, "ask"), wire;

	succeeds(dat_psp_free(session.listener.psp));
	mock_send(&session.mock, request);
	wire = mock_receive(&session.mock, REJ_PROVIDER);
	assert_int_equal(get(&wire, AT_SOURCE_PORT, 2), session.own_port);
	assert_int_equal(get(&wire, AT_DESTINATION_PORT, 2), session.mock_port);
	assert_int_equal(get(&wire, AT_SOURCE_CM_QP, 4), own_cm_qp());
	assert_int_equal(get(&wire, AT_DESTINATION_CM_QP, 4), session.mock.qp->qp_num);
	assert_blank(wire.bytes + AT_SOURCE_ID, 8);
	assert_memory_equal(wire.bytes + AT_SOURCE, request.bytes + AT_DESTINATION, 28);
	assert_memory_equal(wire.bytes + AT_DESTINATION, request.bytes + AT_SOURCE, 28);
	mock_close(&session.mock);
}

TEST(a_reply_to_an_abandoned_request_is_refused)
{
	struct session session = begin("600000", "1");

	connect_to_mock(&session);
	succeeds(dat_ep_free(session.end->ep));
	peer_send(&session, REP, "");
	peer_receive(&session, REJ_PROVIDER);
	mock_close(&session.mock);
}

TEST(silence_ends_an_attempt_after_the_retries)
{
	struct session session = begin("5", "3");
	struct listener listener = make_listener();

	connect_to_mock(&session);
	expect_connection(session.end, DAT_CONNECTION_EVENT_UNREACHABLE);
	assert_int_equal(ia_counter(DCNT_IA_CM_REQ_TX), 4);

	session = (struct session){ session.mock, 77,	     (uint32_t)listener.qualifier, 0,
				    listener,	  make_end() };
	peer_send(&session, REQ, "ask");
	accept_mock(&session);
	expect_connection(session.end, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	assert_int_equal(ia_counter(DCNT_IA_CM_REP_TX), 4);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_REJ_TX), 1);
	mock_close(&session.mock);
}

TEST(bad_datagrams_are_dropped_and_counted)
{
	static const size_t lengths[] = { 1, AT_DATA - 1, AT_DATA + 2, AT_DATA + 69, 1000 };
	static const struct wire_fault misnamings[] = {
		{ AT_SOURCE_CM_QP, 4, ABSENT_QUEUE_PAIR },
		{ AT_DESTINATION_CM_QP, 4, ABSENT_QUEUE_PAIR },
		{ AT_SOURCE + AT_GID, 1, 0xff }, /* multicast */
	};
	struct session session = begin_listening();
	struct wire request = compose(&session, REQ, "ask");
	uint64_t sent = 0;

	for (size_t i = 0; i < ARRAY_SIZE(wire_faults); i++, sent++)
		mock_send(&session.mock, with_fault(request, &wire_faults[i]));
	for (size_t i = 0; i < ARRAY_SIZE(misnamings); i++, sent++)
		mock_send(&session.mock, with_fault(request, &misnamings[i]));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++, sent++) {
		request.length = lengths[i];
		mock_send(&session.mock, request);
	}
	for (enum wire_op op = REP; op <= DREP; op++, sent++)
		peer_send(&session, op, "");

	peer_send(&session, REQ, "ask");
	accept_mock(&session);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_UNEXPECTED), sent);
	expect_empty(session.listener.evd);

	/* The right ports, but the id of some earlier connection. */
	session.own_id ^= 1 << 17;
	peer_send(&session, DREQ, "");
	await(ia_counter(DCNT_IA_CM_ERR_UNEXPECTED) == sent + 1);
	expect_empty(session.end->connect_evd);
	mock_close(&session.mock);
}

TEST(sixteen_bytes_of_an_address_are_enough)
{
	struct listener listener;
	union address cut;
	struct end *end;

	use_adapter("ucm");
	listener = make_listener();
	end = make_end();
	memset(&cut, 0x5a, sizeof(cut));
	cut.any = self.address.any;
	connect_to(end, cut, listener.qualifier, "");
	accept_request(expect_request(&listener), end, make_end());
	assert_usable(end);
}
