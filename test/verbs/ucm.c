/* SPDX-License-Identifier: BSD-2-Clause */
/* ucm against a peer that is only a queue pair and the documented bytes. */
#include "mock.h"

#define MOCK_ID 0x2abcd
#define MOCK_QUALIFIER 4321

/* The names that one connection has, as the mock sees them. */
struct talk {
	struct mock mock;
	uint32_t mock_port;
	uint32_t own_port;
	uint32_t own_id;
	struct listener listener;
	struct end *end;
};

static struct talk begin(const char *first_wait, const char *retries)
{
	use_adapter_with("ucm",
			 (const char *[]){ "DAPL_UCM_REP_TIME", first_wait, "DAPL_UCM_RTU_TIME",
					   first_wait, "DAPL_UCM_RETRY", retries, NULL });
	return (struct talk){ .mock = mock_open(), .end = make_end() };
}

/* With waits so long that any repeat is an answer to the mock. */
static struct talk begin_listening(void)
{
	struct talk talk = begin("600000", "1");

	talk.listener = make_listener();
	talk.mock_port = MOCK_ID & UINT16_MAX;
	talk.own_port = (uint32_t)talk.listener.qualifier;
	return talk;
}

static struct wire compose(const struct talk *talk, enum wire_op op, const char *data)
{
	struct wire wire = wire_message(op, data);

	put(&wire, AT_SOURCE_PORT, 2, talk->mock_port);
	put(&wire, AT_DESTINATION_PORT, 2, talk->own_port);
	put(&wire, AT_SOURCE_MAILBOX, 4, talk->mock.qp->qp_num);
	put(&wire, AT_DESTINATION_MAILBOX, 4, own_mailbox());
	put(&wire, AT_SOURCE_ID, 4, MOCK_ID);
	put(&wire, AT_DESTINATION_ID, 4, op == REQ ? 0 : talk->own_id);
	memcpy(wire.bytes + AT_DESTINATION + AT_GID, ipv4_gid, GID_SIZE);
	put(&wire, AT_DESTINATION + AT_TYPE, 1, TYPE_UD);
	if (op >= RTU)
		put(&wire, AT_DATA_SIZE, 2, 48); /* stale, as an old peer leaves it */
	return wire;
}

static void say(const struct talk *talk, enum wire_op op, const char *data)
{
	mock_say(&talk->mock, compose(talk, op, data));
}

static void repeat_request(const struct talk *talk)
{
	struct wire wire = compose(talk, REQ, "ask");

	put(&wire, AT_RETRIES, 1, 1);
	mock_say(&talk->mock, wire);
}

/* Takes a message, and checks everything that names its connection. */
static struct wire hear(struct talk *talk, enum wire_op op)
{
	struct wire wire = mock_hear(&talk->mock, op);

	if (!talk->own_id)
		talk->own_id = get(&wire, AT_SOURCE_ID, 4);
	if (!talk->own_port)
		talk->own_port = talk->own_id & UINT16_MAX;
	assert_in_range(talk->own_id, 1, (1 << 18) - 1);
	assert_int_equal(get(&wire, AT_SOURCE_PORT, 2), talk->own_port);
	assert_int_equal(get(&wire, AT_DESTINATION_PORT, 2), talk->mock_port);
	assert_int_equal(get(&wire, AT_SOURCE_MAILBOX, 4), own_mailbox());
	assert_int_equal(get(&wire, AT_DESTINATION_MAILBOX, 4), talk->mock.qp->qp_num);
	assert_int_equal(get(&wire, AT_SOURCE_ID, 4), talk->own_id);
	assert_int_equal(get(&wire, AT_DESTINATION_ID, 4), op == REQ ? 0 : MOCK_ID);
	assert_memory_equal(wire.bytes + AT_SOURCE + AT_GID, ipv4_gid, GID_SIZE);
	assert_int_equal(wire.length, AT_DATA + get(&wire, AT_DATA_SIZE, 2));
	return wire;
}

static struct wire connect_to_mock(struct talk *talk)
{
	talk->mock_port = MOCK_QUALIFIER;
	connect_to(talk->end, mock_address(&talk->mock), MOCK_QUALIFIER + 65536, "ask");
	return hear(talk, REQ);
}

static struct wire accept_mock(struct talk *talk)
{
	succeeds(dat_cr_accept(expect_request_with(&talk->listener, "ask"), talk->end->ep, 6,
			       "answer"));
	return hear(talk, REP);
}

TEST(the_active_side_sends_the_documented_bytes)
{
	struct talk talk = begin("20", "20");
	struct wire wire = connect_to_mock(&talk);
	union address destination = mock_address(&talk.mock);
	DAT_CONNECTION_EVENT_DATA event;

	destination.ipv6.sin6_flowinfo = 0;
	assert_offer(&wire, REQ, 5, "ask");
	assert_int_equal(get(&wire, AT_RETRIES, 1), 0);
	assert_int_equal(get(&wire, AT_SOURCE_PORT_HIGH, 1), talk.own_id >> 16);
	assert_memory_equal(wire.bytes + AT_DESTINATION, &destination, sizeof(destination));
	assert_blank(wire.bytes + AT_ALTERNATE, AT_DATA - AT_ALTERNATE);
	wire = hear(&talk, REQ);
	assert_offer(&wire, REQ, 5, "ask");
	assert_int_equal(get(&wire, AT_RETRIES, 1), 1);

	say(&talk, REP, "a longer answer");
	hear(&talk, RTU);
	event = expect_connection(talk.end, DAT_CONNECTION_EVENT_ESTABLISHED);
	assert_text(event.private_data, (size_t)event.private_data_size, "a longer answer");
	say(&talk, REP, "a longer answer");
	hear(&talk, RTU);

	succeeds(dat_ep_disconnect(talk.end->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_connection(talk.end, DAT_CONNECTION_EVENT_DISCONNECTED);
	hear(&talk, DREQ);
	hear(&talk, DREQ);
	say(&talk, DREP, "");
	await(ia_counter(DCNT_IA_CM_DREP_RX));
	expect_empty(talk.end->connect_evd);
	mock_close(&talk.mock);
}

TEST(the_passive_side_answers_repeats_and_reports_once)
{
	struct talk talk = begin_listening();
	struct wire request = compose(&talk, REQ, "ask"), reply;

	say(&talk, REQ, "ask");
	say(&talk, REQ, "ask");
	repeat_request(&talk);
	await(ia_counter(DCNT_IA_CM_ERR_REQ_DUP) == 2);
	reply = accept_mock(&talk);
	assert_offer(&reply, REP, 3, "answer");
	assert_memory_equal(reply.bytes + AT_DESTINATION, request.bytes + AT_SOURCE, 28);
	repeat_request(&talk);
	reply = hear(&talk, REP);
	assert_offer(&reply, REP, 3, "answer");

	say(&talk, RTU, "");
	say(&talk, RTU, "");
	assert_int_equal(
		expect_connection(talk.end, DAT_CONNECTION_EVENT_ESTABLISHED).private_data_size, 0);
	say(&talk, DREQ, "");
	hear(&talk, DREP);
	expect_connection(talk.end, DAT_CONNECTION_EVENT_DISCONNECTED);

	/* Time-wait. */
	repeat_request(&talk);
	say(&talk, DREQ, "");
	hear(&talk, DREP);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_RTU_DUP), 1);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_DREQ_DUP), 1);
	expect_empty(talk.listener.evd);
	expect_empty(talk.end->connect_evd);
	say(&talk, REQ, "anew");
	expect_request_with(&talk.listener, "anew");
	mock_close(&talk.mock);
}

TEST(a_disconnect_stands_in_for_a_lost_ready)
{
	struct talk talk = begin_listening();

	say(&talk, REQ, "ask");
	accept_mock(&talk);
	say(&talk, DREQ, "");
	hear(&talk, DREP);
	expect_connection(talk.end, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_connection(talk.end, DAT_CONNECTION_EVENT_DISCONNECTED);
	mock_close(&talk.mock);
}

TEST(a_rejection_is_repeated_on_demand)
{
	struct talk talk = begin_listening();

	say(&talk, REQ, "ask");
	succeeds(dat_cr_reject(expect_request(&talk.listener), 2, "no"));
	for (int i = 0; i < 2; i++) {
		struct wire wire = hear(&talk, REJ_CONSUMER);

		assert_text(wire.bytes + AT_DATA, wire.length - AT_DATA, "no");
		repeat_request(&talk);
	}
	expect_quiet(talk.listener.evd);
	mock_close(&talk.mock);
}

TEST(with_no_listener_the_request_comes_back_swapped)
{
	struct talk talk = begin_listening();
	struct wire request = compose(&talk, REQ, "ask"), wire;

	succeeds(dat_psp_free(talk.listener.psp));
	mock_say(&talk.mock, request);
	wire = mock_hear(&talk.mock, REJ_PROVIDER);
	assert_int_equal(get(&wire, AT_SOURCE_PORT, 2), talk.own_port);
	assert_int_equal(get(&wire, AT_DESTINATION_PORT, 2), talk.mock_port);
	assert_int_equal(get(&wire, AT_SOURCE_MAILBOX, 4), own_mailbox());
	assert_int_equal(get(&wire, AT_DESTINATION_MAILBOX, 4), talk.mock.qp->qp_num);
	assert_blank(wire.bytes + AT_SOURCE_ID, 8);
	assert_memory_equal(wire.bytes + AT_SOURCE, request.bytes + AT_DESTINATION, 28);
	assert_memory_equal(wire.bytes + AT_DESTINATION, request.bytes + AT_SOURCE, 28);
	mock_close(&talk.mock);
}

TEST(a_reply_to_an_abandoned_request_is_refused)
{
	struct talk talk = begin("600000", "1");

	connect_to_mock(&talk);
	succeeds(dat_ep_free(talk.end->ep));
	say(&talk, REP, "");
	hear(&talk, REJ_PROVIDER);
	mock_close(&talk.mock);
}

TEST(silence_ends_an_attempt_after_the_retries)
{
	struct talk talk = begin("5", "3");
	struct listener listener = make_listener();

	connect_to_mock(&talk);
	expect_connection(talk.end, DAT_CONNECTION_EVENT_UNREACHABLE);
	assert_int_equal(ia_counter(DCNT_IA_CM_REQ_TX), 4);

	talk = (struct talk){
		talk.mock, 77, (uint32_t)listener.qualifier, 0, listener, make_end()
	};
	say(&talk, REQ, "ask");
	accept_mock(&talk);
	expect_connection(talk.end, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	assert_int_equal(ia_counter(DCNT_IA_CM_REP_TX), 4);
	mock_close(&talk.mock);
}

TEST(bad_datagrams_are_dropped_and_counted)
{
	static const size_t lengths[] = { 1, AT_DATA - 1, AT_DATA + 2, AT_DATA + 69, 1000 };
	static const struct wire_fault misnamings[] = {
		{ AT_SOURCE_MAILBOX, 4, ABSENT_QUEUE_PAIR },
		{ AT_DESTINATION_MAILBOX, 4, ABSENT_QUEUE_PAIR },
		{ AT_SOURCE + AT_GID, 1, 0xff }, /* multicast */
	};
	struct talk talk = begin_listening();
	struct wire request = compose(&talk, REQ, "ask");
	uint64_t sent = 0;

	for (size_t i = 0; i < ARRAY_SIZE(wire_faults); i++, sent++)
		mock_say(&talk.mock, spoiled(request, &wire_faults[i]));
	for (size_t i = 0; i < ARRAY_SIZE(misnamings); i++, sent++)
		mock_say(&talk.mock, spoiled(request, &misnamings[i]));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++, sent++) {
		request.length = lengths[i];
		mock_say(&talk.mock, request);
	}
	for (enum wire_op op = REP; op <= DREP; op++, sent++)
		say(&talk, op, "");

	say(&talk, REQ, "ask");
	accept_mock(&talk);
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_UNEXPECTED), sent);
	expect_empty(talk.listener.evd);

	/* The right ports, but the id of some earlier connection. */
	talk.own_id ^= 1 << 17;
	say(&talk, DREQ, "");
	await(ia_counter(DCNT_IA_CM_ERR_UNEXPECTED) == sent + 1);
	expect_empty(talk.end->connect_evd);
	mock_close(&talk.mock);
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
