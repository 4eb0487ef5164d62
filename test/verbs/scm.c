/* SPDX-License-Identifier: BSD-2-Clause */
/* scm against a peer that is only a socket and the documented bytes. */
#include "guest.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#define PORT_OFFSET 1000

static const uint8_t rtu[] = { 0, 9, 0, RTU };
static const uint8_t dreq[] = { 0, 0, 0xde, 0xad };

static int new_socket(void)
{
	const struct timeval timeout = { .tv_sec = EVENT_TIMEOUT / SECOND };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_true(fd >= 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

static int connect_socket(const struct listener *listener)
{
	union address address = service_address(listener->qualifier + PORT_OFFSET);
	int fd = new_socket();

	assert_int_equal(connect(fd, &address.any, sizeof(address.ipv4)), 0);
	return fd;
}

/* Has @end connect to a socket of ours, and returns that. */
static int accept_socket(const struct end *end, const char *data)
{
	DAT_CONN_QUAL qualifier = unused_qualifier();
	union address address = service_address(qualifier + PORT_OFFSET);
	int listening = new_socket();
	int fd;

	assert_int_equal(bind(listening, &address.any, sizeof(address.ipv4)), 0);
	assert_int_equal(listen(listening, 1), 0);
	connect_to(end, self.address, qualifier, data);
	fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
	assert_true(fd >= 0);
	close(listening);
	return fd;
}

static void peer_send(int fd, const void *bytes, size_t length)
{
	assert_int_equal(send(fd, bytes, length, MSG_NOSIGNAL), length);
}

static int connect_and_send(const struct listener *listener, struct wire wire)
{
	int fd = connect_socket(listener);

	peer_send(fd, wire.bytes, wire.length);
	return fd;
}

/* Old peers need a whole message from one read. */
static struct wire peer_receive(int fd)
{
	struct wire wire = { .length = 0 };
	ssize_t length = recv(fd, wire.bytes, sizeof(wire.bytes), 0);

	assert_true(length > 0);
	wire.length = (size_t)length;
	return wire;
}

static void expect_word(int fd, const uint8_t word[4])
{
	struct wire wire = peer_receive(fd);

	assert_int_equal(wire.length, 4);
	assert_memory_equal(wire.bytes, word, 4);
}

static void expect_hang_up(int fd)
{
	char byte;
	ssize_t length = recv(fd, &byte, 1, 0);

	assert_true(!length || (length < 0 && errno == ECONNRESET));
	close(fd);
}

/* Accepts @request on a new endpoint, and returns the reply. */
static struct wire reply_to(struct wire request)
{
	struct listener listener = make_listener();
	int fd = connect_and_send(&listener, request);
	struct wire reply;

	succeeds(dat_cr_accept(expect_request_with(&listener, "ask"), make_end()->ep, 6, "answer"));
	reply = peer_receive(fd);
	close(fd);
	return reply;
}

TEST(the_active_side_sends_the_documented_bytes)
{
	struct wire reply = wire_message(REP, "answer"), request;
	DAT_CONNECTION_EVENT_DATA event;
	struct end *end;
	int fd;

	use_adapter("scm");
	end = make_end();
	fd = accept_socket(end, "ask");
	request = peer_receive(fd);
	assert_offer(&request, REQ, 5, "ask");
	assert_blank(request.bytes + AT_SOURCE_PORT, AT_DATA_SIZE - AT_SOURCE_PORT);
	assert_memory_equal(request.bytes + AT_DESTINATION, &self.address, sizeof(self.address));
	assert_int_equal(get(&request, AT_SOURCE + AT_GID, 2), 0xfe80);
	assert_memory_equal(request.bytes + AT_ALTERNATE + AT_GID, ipv4_gid, GID_SIZE);

	peer_send(fd, reply.bytes, reply.length);
	expect_word(fd, rtu);
	event = expect_connection(end, DAT_CONNECTION_EVENT_ESTABLISHED);
	assert_text(event.private_data, (size_t)event.private_data_size, "answer");
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_word(fd, dreq);
	expect_hang_up(fd);
}

TEST(the_passive_side_takes_a_request_byte_by_byte)
{
	struct wire request = wire_message(REQ, "ask"), reply;
	struct listener listener;
	struct end *end;
	int fd;

	use_adapter("scm");
	listener = make_listener();
	end = make_end();
	fd = connect_socket(&listener);
	for (size_t i = 0; i < request.length; i++)
		peer_send(fd, request.bytes + i, 1);
	succeeds(dat_cr_accept(expect_request_with(&listener, "ask"), end->ep, 6, "answer"));
	reply = peer_receive(fd);
	assert_offer(&reply, REP, 3, "answer");

	peer_send(fd, rtu, sizeof(rtu));
	expect_connection(end, DAT_CONNECTION_EVENT_ESTABLISHED);
	peer_send(fd, dreq, sizeof(dreq));
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_hang_up(fd);
}

TEST(the_reply_has_a_gid_of_the_kind_that_the_peer_can_use)
{
	struct wire request = wire_message(REQ, "ask"), own;
	int fd;

	use_adapter("scm");
	fd = accept_socket(make_end(), "");
	own = peer_receive(fd);
	close(fd);
	memcpy(request.bytes + AT_SOURCE + AT_GID, own.bytes + AT_SOURCE + AT_GID, GID_SIZE);
	assert_memory_equal(reply_to(request).bytes + AT_SOURCE + AT_GID,
			    own.bytes + AT_SOURCE + AT_GID, GID_SIZE);
	memcpy(request.bytes + AT_ALTERNATE + AT_GID, ipv4_gid, GID_SIZE);
	assert_memory_equal(reply_to(request).bytes + AT_SOURCE + AT_GID, ipv4_gid, GID_SIZE);
}

TEST(settings_choose_the_gid_and_the_mtu)
{
	struct wire request;
	int fd;

	use_adapter_with("scm",
			 (const char *[]){ "DAPL_GID_INDEX", "1", "DAPL_IB_MTU", "512", NULL });
	fd = accept_socket(make_end(), "");
	request = peer_receive(fd);
	close(fd);
	assert_offer(&request, REQ, 2, "");
	assert_memory_equal(request.bytes + AT_SOURCE + AT_GID, ipv4_gid, GID_SIZE);
	assert_blank(request.bytes + AT_ALTERNATE, AT_DATA - AT_ALTERNATE);
	assert_string_equal(named_attribute("DAT_IB_TRANSPORT_MTU"), "512");
}

TEST(filler_is_understood_and_returned_only_to_an_old_version)
{
	struct wire request = wire_message(REQ, "ask"), reply;

	use_adapter("scm");
	add_filler(&request);
	reply = reply_to(request);
	assert_offer(&reply, REP, 3, "answer");

	put(&request, AT_VERSION, 2, 7);
	reply = reply_to(request);
	assert_text(reply.bytes + AT_DATA + 2, reply.length - AT_DATA - 2, "answer");
}

TEST(a_rejection_echoes_the_request)
{
	struct wire expected = wire_message(REJ_CONSUMER, "no"), actual;
	struct listener listener;
	int fd;

	use_adapter("scm");
	listener = make_listener();
	fd = connect_and_send(&listener, wire_message(REQ, "ask"));
	succeeds(dat_cr_reject(expect_request(&listener), 2, "no"));
	actual = peer_receive(fd);
	assert_int_equal(actual.length, expected.length);
	assert_memory_equal(actual.bytes, expected.bytes, expected.length);
	expect_hang_up(fd);
}

TEST(bad_requests_are_dropped_and_counted)
{
	struct listener listener;

	use_adapter("scm");
	listener = make_listener();
	for (size_t i = 0; i < ARRAY_SIZE(wire_faults); i++)
		expect_hang_up(connect_and_send(
			&listener, with_fault(wire_message(REQ, ""), &wire_faults[i])));
	expect_hang_up(connect_and_send(&listener, wire_message(REP, "")));
	assert_int_equal(ia_counter(DCNT_IA_CM_ERR_UNEXPECTED), ARRAY_SIZE(wire_faults) + 1);
	expect_empty(listener.evd);
}

TEST(a_bad_answer_ends_the_attempt)
{
	struct wire reply = with_fault(wire_message(REP, ""), &wire_faults[0]);
	struct end *active, *passive;
	struct listener listener;
	int fd;

	use_adapter("scm");
	active = make_end();
	fd = accept_socket(active, "");
	peer_receive(fd);
	peer_send(fd, reply.bytes, reply.length);
	expect_connection(active, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	expect_hang_up(fd);

	listener = make_listener();
	passive = make_end();
	fd = connect_and_send(&listener, wire_message(REQ, ""));
	succeeds(dat_cr_accept(expect_request(&listener), passive->ep, 0, NULL));
	peer_receive(fd);
	peer_send(fd, dreq, sizeof(dreq));
	expect_connection(passive, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	expect_hang_up(fd);
}

TEST(peers_that_stall_hold_up_no_one)
{
	static const size_t stall_after[] = { 0, 10, AT_DATA, AT_DATA + 1 };
	struct wire request = wire_message(REQ, "ask");
	int fds[ARRAY_SIZE(stall_after)], unready;
	struct listener listener;
	struct end *end;

	use_adapter("scm");
	listener = make_listener();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		fds[i] = connect_socket(&listener);
		peer_send(fds[i], request.bytes, stall_after[i]);
	}
	unready = connect_and_send(&listener, request);
	succeeds(dat_cr_accept(expect_request(&listener), make_end()->ep, 0, NULL));

	end = make_end();
	accept_request(request_from(end, &listener), end, make_end());
	assert_usable(end);
	succeeds(dat_psp_free(listener.psp));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		expect_hang_up(fds[i]);
	close(unready);
}
