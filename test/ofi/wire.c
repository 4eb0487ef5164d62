/* SPDX-License-Identifier: BSD-2-Clause */
/* The adapter against a mock peer, which can send packets out of order, or malformed. */
#include "test/conformance/harness/fixture.h"

#include "dapl/inet.h"
#include "providers/ofi/fabric.h"

#include <sys/socket.h>
#include <unistd.h>

struct mock {
	struct ofi_fabric fabric;
	struct ofi_outlet outlet;
	int socket;
	uint64_t token; /* of the real end */
	struct end *end;
};

/* The provider's fabric layer serves the mock too, and needs these three. */

DAT_RETURN dapl_open_failed(DAT_RETURN status, const char *format, ...)
{
	fail_msg("the mock cannot open its fabric: %s", format);
	return status;
}

uint64_t dapl_now(void)
{
	return now() * DAPL_MICROSECOND;
}

void ofi_packet_arrived(struct ofi_fabric *fabric, const unsigned char *bytes, size_t size)
{
}

static void outlet_changed(struct ofi_outlet *outlet)
{
	assert_false(outlet->failed);
}

static void mock_dial(struct mock *mock, const struct listener *listener)
{
	const union address address = service_address(listener->qualifier);
	union dapl_address own;

	assert_true(inet_copy(&own, &self.address.any, 0));
	ofi_fabric_init(&mock->fabric, EVENT_TIMEOUT * DAPL_MICROSECOND);
	succeeds(ofi_fabric_open(&mock->fabric, named_attribute("DAT_OFI_PROVIDER"), &own));
	ofi_outlet_init(&mock->outlet, &mock->fabric, outlet_changed);
	mock->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(connect(mock->socket, &address.any, sizeof(address.ipv4)), 0);
}

static void mock_close(struct mock *mock)
{
	close(mock->socket);
	ofi_outlet_close(&mock->outlet);
	ofi_fabric_close(&mock->fabric);
}

static struct ofi_greeting greeting_of(const struct mock *mock, enum ofi_greeting_kind kind)
{
	struct ofi_greeting greeting = { .protocol = OFI_PROTOCOL,
					 .kind = kind,
					 .fabric_protocol = mock->fabric.info->ep_attr->protocol };

	memcpy(greeting.name, mock->fabric.name, sizeof(greeting.name));
	return greeting;
}

static void say(const struct mock *mock, struct ofi_greeting greeting)
{
	ofi_greeting_convert(&greeting);
	assert_int_equal(write(mock->socket, &greeting, sizeof(greeting)), sizeof(greeting));
}

static struct ofi_greeting hear(const struct mock *mock)
{
	struct ofi_greeting greeting;

	assert_int_equal(recv(mock->socket, &greeting, sizeof(greeting), MSG_WAITALL),
			 sizeof(greeting));
	ofi_greeting_convert(&greeting);
	return greeting;
}

static void mock_connect(struct mock *mock)
{
	const struct listener listener = make_listener();
	struct ofi_greeting greeting;

	mock->end = make_end();
	mock_dial(mock, &listener);
	greeting = greeting_of(mock, OFI_CONNECT);
	greeting.qualifier = listener.qualifier;
	say(mock, greeting);
	succeeds(dat_cr_accept(expect_request(&listener), mock->end->ep, 0, NULL));
	greeting = hear(mock);
	assert_true(ofi_fabric_resolve(&mock->fabric, greeting.name, &mock->outlet.address));
	mock->token = greeting.token;
	say(mock, greeting_of(mock, OFI_READY));
	expect_connection(mock->end, DAT_CONNECTION_EVENT_ESTABLISHED);
}

/* The payload is @size bytes of the pattern @seed. The header's token is added to the right one. */
static void mock_send(struct mock *mock, struct ofi_header header, size_t size, uint64_t seed)
{
	struct ofi_packet *packet = ofi_outlet_reserve(&mock->outlet);

	header.token += mock->token;
	ofi_header_convert(&header);
	fill(mempcpy(packet->bytes, &header, sizeof(header)), size, seed);
	ofi_outlet_send(&mock->outlet, packet, sizeof(header) + size);
	await(!ofi_fabric_poll(&mock->fabric) && !mock->outlet.count);
}

/* One of the three 100-byte packets of a message. */
static void send_third(struct mock *mock, uint32_t index)
{
	mock_send(mock,
		  (struct ofi_header){ .op = OFI_SEND,
				       .position = index * ofi_span(100),
				       .length = 300 - 100 * index },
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

TEST(a_farewell_waits_for_the_packets_that_it_overtook)
{
	for (int kept = 0; kept < 2; kept++) {
		struct ofi_greeting farewell;
		struct mock mock;

		mock_connect(&mock);
		post(mock.end, RECEIVE, .length = 300);
		farewell = greeting_of(&mock, OFI_DISCONNECT);
		farewell.promised[OFI_REQUESTS] = 3 * ofi_span(100);
		say(&mock, farewell);
		expect_quiet(mock.end->connect_evd);
		for (uint32_t i = 0; i < (kept ? 3 : 2); i++)
			send_third(&mock, i);
		if (!kept)
			shutdown(mock.socket, SHUT_RDWR);
		expect_connection(mock.end, kept ? DAT_CONNECTION_EVENT_DISCONNECTED :
						   DAT_CONNECTION_EVENT_BROKEN);
		expect_status(mock.end, RECEIVE, 0, kept ? DAT_DTO_SUCCESS : DAT_DTO_ERR_FLUSHED);
		mock_close(&mock);
	}
}

TEST(a_packet_with_the_wrong_token_is_ignored)
{
	struct mock mock;

	mock_connect(&mock);
	post(mock.end, RECEIVE, .length = 300);
	mock_send(&mock, (struct ofi_header){ .token = 1, .op = OFI_SEND, .length = 8 }, 8, 9);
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
		{ { .op = OFI_WRITE, .length = 8 }, 9, 1 },
		{ { .op = OFI_SEND, .length = 8 }, 9, 1 },
		{ { .op = OFI_FETCH_ADD, .length = 8 }, 8, 1 },
		{ { .op = OFI_COMPARE_SWAP, .length = 0 }, 16, 1 },
		{ { .op = OFI_RESPONSE, .length = 8 }, 8, 1 },
		{ { .op = OFI_REPORT, .report.taken[OFI_REQUESTS] = 16 }, 0, 1 },
		{ { .op = OFI_SEND, .position = OFI_WINDOW }, 0, 1 },
		{ { .op = OFI_SEND, .position = -OFI_POSITION_UNIT }, 0, 1 },
		{ { .op = OFI_SEND, .position = 1024 }, 0, 2 },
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
		assert_int_equal(hear(&mock).kind, OFI_BREAK);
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
		struct ofi_greeting request;
		struct mock mock;

		mock_dial(&mock, &listener);
		request = greeting_of(&mock, fault == 0 ? OFI_READY : OFI_CONNECT);
		/* Another qualifier that is folded into the same port. */
		request.qualifier = listener.qualifier + (fault == 1 ? 64512 : 0);
		request.protocol += fault == 2;
		request.fabric_protocol += fault == 3;
		request.data_size = fault == 4 ? OFI_PRIVATE_DATA_MAX + 1 : 0;
		say(&mock, request);
		assert_int_equal(hear(&mock).kind, OFI_BREAK);
		expect_empty(listener.evd);
		mock_close(&mock);
	}
	accept_request(request_from(a, &listener), a, make_end());
	assert_usable(a);
}
