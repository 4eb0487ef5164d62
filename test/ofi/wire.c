/* SPDX-License-Identifier: BSD-2-Clause */
/* The adapter against a mock peer, which can send packets out of order, or malformed. */
#include "test/conformance/harness/fixture.h"

#include "dapl/inet.h"
#include "providers/ofi/fabric.h"
#include "providers/swrc/swrc.h"

#include <sys/socket.h>
#include <unistd.h>

struct mock {
	struct ofi_fabric fabric;
	struct ofi_peer *peer;
	int socket;
	uint64_t token; /* of the real end */
	struct end *end;
};

static unsigned int packets_arrived; /* at any mock */

/* The provider's fabric layer serves the mock too, and needs these. */

DAT_RETURN dapl_open_failed(DAT_RETURN status, const char *format, ...)
{
	fail_msg("the mock cannot open its fabric: %s", format);
	return status;
}

void ofi_packet_arrived(struct ofi_fabric *, const unsigned char *, size_t)
{
	packets_arrived++;
}

void ofi_peer_has_room(struct ofi_peer *peer)
{
}

void ofi_packet_lost(struct ofi_fabric *, uint64_t)
{
	fail_msg("the mock has lost a packet");
}

static void open_fabric(struct ofi_fabric *fabric)
{
	union dapl_address own;

	assert_true(inet_copy(&own, &self.address.any, 0));
	succeeds(ofi_fabric_open(fabric, named_attribute("DAT_OFI_PROVIDER"), &own));
}

static void mock_open(struct mock *mock, const struct listener *listener)
{
	const union address address = service_address(listener->qualifier);

	open_fabric(&mock->fabric);
	mock->peer = NULL;
	mock->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(connect(mock->socket, &address.any, sizeof(address.ipv4)), 0);
}

static void mock_close(struct mock *mock)
{
	close(mock->socket);
	if (mock->peer)
		ofi_peer_put(&mock->fabric, mock->peer);
	ofi_fabric_close(&mock->fabric);
}

static struct ofi_cm_message message_of(const struct mock *mock, enum ofi_cm_op op)
{
	struct ofi_cm_message message = { .protocol = OFI_PROTOCOL,
					  .op = (uint16_t)op,
					  .fabric_protocol = mock->fabric.info->ep_attr->protocol };

	memcpy(message.name, mock->fabric.name, sizeof(message.name));
	return message;
}

static void mock_write(const struct mock *mock, struct ofi_cm_message message)
{
	ofi_cm_message_convert(&message);
	assert_int_equal(write(mock->socket, &message, sizeof(message)), sizeof(message));
}

static struct ofi_cm_message mock_read(const struct mock *mock)
{
	struct ofi_cm_message message;

	assert_int_equal(recv(mock->socket, &message, sizeof(message), MSG_WAITALL),
			 sizeof(message));
	ofi_cm_message_convert(&message);
	return message;
}

static void mock_connect(struct mock *mock)
{
	const struct listener listener = make_listener();
	struct ofi_cm_message message;

	mock->end = make_end();
	mock_open(mock, &listener);
	message = message_of(mock, OFI_REQ);
	message.qualifier = listener.qualifier;
	mock_write(mock, message);
	succeeds(dat_cr_accept(expect_request(&listener), mock->end->ep, 0, NULL));
	message = mock_read(mock);
	mock->peer = ofi_peer_get(&mock->fabric, message.name, message.generation);
	assert_non_null(mock->peer);
	mock->token = message.token;
	mock_write(mock, message_of(mock, OFI_RTU));
	expect_connection(mock->end, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* The payload is @size bytes of the pattern @seed. The header's token is added to the right one. */
static void mock_send(struct mock *mock, struct ofi_header header, size_t size, uint64_t seed)
{
	struct ofi_buffer *buffer = ofi_buffer_peek(&mock->fabric);

	header.token += mock->token;
	ofi_header_convert(&header);
	fill(mempcpy(buffer->bytes, &header, sizeof(header)), size, seed);
	ofi_peer_send(&mock->fabric, mock->peer, sizeof(header) + size, 0);
	await(!ofi_fabric_poll(&mock->fabric) && !mock->peer->queued);
}

/* One of the three 100-byte packets of a message. */
static void send_third(struct mock *mock, uint32_t index)
{
	mock_send(mock,
		  (struct ofi_header){ .op = SWRC_SEND,
				       .psn = index * ofi_packet_length(100),
				       .flags = index == 2 ? SWRC_LAST : 0 },
		  100, 100 * (uint64_t)index);
}

TEST(packets_may_arrive_in_any_order)
{
	struct mock mock;

	mock_connect(&mock);
	post(mock.end, RECEIVE, .length = 300);
	send_third(&mock, 2);
	send_third(&mock, 1);
	expect_quiet(mock.end->receive_evd);
	assert_blank(mock.end->bytes, 300);
	send_third(&mock, 0);
	expect_done(mock.end, RECEIVE, 0, 300);
	assert_filled(mock.end->bytes, 300, 0);
	mock_close(&mock);
}

/* The mock answers a read and refuses the write behind it, and its DREQ overtakes the response. */
TEST(a_nak_waits_for_the_response_that_it_overtook)
{
	for (int delivered = 0; delivered < 2; delivered++) {
		struct ofi_cm_message dreq;
		struct mock mock;

		mock_connect(&mock);
		mock.end->remote = remote_range(&mock.end->memory, 0, 100);
		post(mock.end, READ, .length = 100);
		post(mock.end, WRITE, .length = 100, .cookie = 1);
		packets_arrived = 0;
		await((ofi_fabric_poll(&mock.fabric), packets_arrived == 2));
		dreq = message_of(&mock, OFI_DREQ);
		dreq.broken = true;
		dreq.nak = DAT_DTO_ERR_REMOTE_ACCESS;
		dreq.acks[SWRC_REQUESTS] = ofi_packet_length(0);
		dreq.psns[SWRC_RESPONSES] = ofi_packet_length(100);
		mock_write(&mock, dreq);
		expect_quiet(mock.end->connect_evd);
		if (delivered)
			mock_send(&mock,
				  (struct ofi_header){ .op = SWRC_RESPONSE,
						       .flags = SWRC_LAST,
						       .stream = SWRC_RESPONSES },
				  100, 1);
		else
			shutdown(mock.socket, SHUT_RDWR);
		expect_connection(mock.end, DAT_CONNECTION_EVENT_BROKEN);
		expect_status(mock.end, READ, 0, delivered ? DAT_DTO_SUCCESS : DAT_DTO_ERR_FLUSHED);
		expect_status(mock.end, WRITE, 1,
			      delivered ? DAT_DTO_ERR_REMOTE_ACCESS : DAT_DTO_ERR_FLUSHED);
		mock_close(&mock);
	}
}

TEST(a_packet_with_the_wrong_token_is_ignored)
{
	struct mock mock;

	mock_connect(&mock);
	post(mock.end, RECEIVE, .length = 300);
	mock_send(&mock, (struct ofi_header){ .token = 1, .op = SWRC_SEND }, 8, 9);
	for (uint32_t i = 0; i < 3; i++)
		send_third(&mock, i);
	expect_done(mock.end, RECEIVE, 0, 300);
	mock_close(&mock);
}

TEST(a_malformed_packet_breaks_its_connection_and_changes_no_byte)
{
	static const struct {
		struct ofi_header header;
		size_t size;
		int copies;
	} packets[] = {
		{ { .op = 99 }, 0, 1 },
		{ { .op = SWRC_WRITE, .length = 8 }, 9, 1 },
		{ { .op = SWRC_SEND, .flags = SWRC_LAST }, 301, 1 },
		{ { .op = SWRC_SEND, .flags = SWRC_LAST | SWRC_RENDEZVOUS }, 40, 1 },
		{ { .op = SWRC_FETCH_ADD, .length = 8 }, 8, 1 },
		{ { .op = SWRC_COMPARE_SWAP, .length = 0 }, 16, 1 },
		{ { .op = SWRC_RESPONSE, .flags = SWRC_LAST }, 8, 1 },
		{ { .op = SWRC_SEND, .stream = OFI_ACK_ONLY + 1 }, 8, 1 },
		{ { .op = SWRC_SEND, .psn = OFI_WINDOW }, 0, 1 },
		{ { .op = SWRC_SEND, .psn = -16U }, 0, 1 },
		{ { .op = SWRC_SEND, .psn = 1024 }, 0, 2 },
	};
	const struct end *bystander = make_pair();

	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		struct ofi_header header = packets[i].header;
		struct mock mock;

		mock_connect(&mock);
		post(mock.end, RECEIVE, .length = 300);
		header.address = (uintptr_t)mock.end->bytes;
		header.key = mock.end->memory.remote_key;
		for (int copy = 0; copy < packets[i].copies; copy++)
			mock_send(&mock, header, packets[i].size, 1);
		expect_connection(mock.end, DAT_CONNECTION_EVENT_BROKEN);
		assert_true(mock_read(&mock).broken);
		assert_blank(mock.end->bytes, mock.end->memory.size);
		mock_close(&mock);
	}
	assert_usable(bystander);
}

TEST(a_malformed_request_never_reaches_the_consumer)
{
	const struct listener listener = make_listener();
	struct end *a = make_end();

	for (int fault = 0; fault < 5; fault++) {
		struct ofi_cm_message request;
		struct mock mock;

		mock_open(&mock, &listener);
		request = message_of(&mock, fault == 0 ? OFI_RTU : OFI_REQ);
		/* Another qualifier that is folded into the same port. */
		request.qualifier = listener.qualifier + (fault == 1 ? 64512 : 0);
		request.protocol += fault == 2;
		request.fabric_protocol += fault == 3;
		request.data_size = fault == 4 ? OFI_PRIVATE_DATA_MAX + 1 : 0;
		mock_write(&mock, request);
		assert_int_equal(mock_read(&mock).op, OFI_PROVIDER_REJ);
		expect_empty(listener.evd);
		mock_close(&mock);
	}
	accept_request(request_from(a, &listener), a, make_end());
	assert_usable(a);
}

TEST(the_receive_pool_follows_the_number_of_peers)
{
	struct ofi_peer *peers[300];
	struct ofi_fabric fabric;
	uint32_t margin;

	open_fabric(&fabric);
	margin = fabric.receive_count;
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		const in_port_t port = htons((uint16_t)(i + 1));
		uint8_t name[OFI_NAME_MAX];

		/* Nothing is sent to these. */
		memcpy(name, fabric.name, sizeof(name));
		memcpy(name + offsetof(struct sockaddr_in, sin_port), &port, sizeof(port));
		peers[i] = ofi_peer_get(&fabric, name, 0);
		assert_non_null(peers[i]);
	}
	ofi_fabric_poll(&fabric);
	assert_int_equal(fabric.receive_count, margin + ARRAY_SIZE(peers));
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		ofi_peer_put(&fabric, peers[i]);
	await((ofi_fabric_poll(&fabric), fabric.spare_count == ARRAY_SIZE(peers)));
	assert_int_equal(fabric.receive_count, margin);
	ofi_fabric_close(&fabric);
}
