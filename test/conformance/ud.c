/* SPDX-License-Identifier: BSD-2-Clause */
/* Unreliable datagram endpoints. */
#include "harness/fixture.h"

#include <stdlib.h>

/* Room for a routing header, before the payload of every datagram. */
#define HEADER 40

struct route {
	DAT_IB_ADDR_HANDLE handle;
	DAT_CONTEXT context;
};

static size_t datagram_size_max(void)
{
	return strtoul(named_attribute("DAT_IB_TRANSPORT_MTU"), NULL, 10);
}

static DAT_EP_ATTR datagram_attr(void)
{
	DAT_EP_ATTR attr = usual_ep_attr();

	attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
	attr.max_message_size = (DAT_SEG_LENGTH)datagram_size_max();
	return attr;
}

static struct end *make_datagram_end(void)
{
	DAT_EP_ATTR attr = datagram_attr();

	return make_end(.attr = &attr);
}

static DAT_CR_HANDLE expect_datagram_request(const struct listener *listener)
{
	DAT_EVENT event = expect_event(listener->evd, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
	const DAT_CR_ARRIVAL_EVENT_DATA *arrival = &event.event_data.cr_arrival_event_data;

	assert_int_equal(extension_of(event).type, DAT_IB_UD_CONNECT_REQUEST);
	assert_int_equal(arrival->conn_qual, listener->qualifier);
	assert_string_equal(query_request(arrival->cr_handle).private_data, "ask");
	return arrival->cr_handle;
}

static struct route expect_route(const struct end *end, DAT_IB_EXT_TYPE type, const char *data)
{
	DAT_EVENT event = expect_event(end->connect_evd, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);

	assert_ptr_equal(event.event_data.connect_event_data.ep_handle, end->ep);
	assert_string_equal(event.event_data.connect_event_data.private_data, data);
	assert_int_equal(extension_of(event).type, type);
	return (struct route){ extension_of(event).remote_ah, extension_of(event).context };
}

/* Fills @routes with the way from @a to @b, and the way back. */
static void resolve(const struct end *a, const struct end *b, struct route routes[2])
{
	struct listener listener = make_listener();

	succeeds(try_connect(a, listener.qualifier, EVENT_TIMEOUT, "ask", 4));
	succeeds(dat_cr_accept(expect_datagram_request(&listener), b->ep, 7, "answer"));
	routes[0] = expect_route(a, DAT_IB_UD_REMOTE_AH, "answer");
	routes[1] = expect_route(b, DAT_IB_UD_PASSIVE_REMOTE_AH, "ask");
	succeeds(dat_psp_free(listener.psp));
}

static DAT_RETURN try_send(const struct end *end, struct route *route, size_t length)
{
	DAT_LMR_TRIPLET local = local_range(&end->memory, 8 * KiB, length);

	fill(end->bytes + 8 * KiB, length, length);
	return dat_ib_post_send_ud(end->ep, 1, &local, &route->handle, COOKIE(1), 0);
}

static void expect_datagram_event(const struct end *end, DAT_IB_EXT_TYPE type, size_t length)
{
	bool sent = type == DAT_IB_UD_SEND;
	DAT_EVENT event =
		expect_event(sent ? end->request_evd : end->receive_evd, DAT_IB_DTO_EVENT);

	assert_int_equal(dto_of(event).status, DAT_DTO_SUCCESS);
	assert_ptr_equal(dto_of(event).ep_handle, end->ep);
	assert_int_equal(dto_of(event).operation, sent ? DAT_IB_DTO_SEND_UD : DAT_IB_DTO_RECV_UD);
	assert_int_equal(dto_of(event).transfered_length, sent ? length : HEADER + length);
	assert_int_equal(extension_of(event).type, type);
	if (!sent)
		assert_filled(end->bytes + HEADER, length, length);
}

static void deliver(const struct end *from, struct route *route, const struct end *to,
		    size_t length)
{
	post(to, RECEIVE, .length = HEADER + length);
	succeeds(try_send(from, route, length));
	expect_datagram_event(from, DAT_IB_UD_SEND, length);
	expect_datagram_event(to, DAT_IB_UD_RECV, length);
}

TEST(carries_datagrams_up_to_the_mtu)
{
	const size_t sizes[] = { 1, 64, 65, 200, datagram_size_max() };
	struct end *a = make_datagram_end(), *b = make_datagram_end();
	struct route routes[2];

	resolve(a, b, routes);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		deliver(a, &routes[0], b, sizes[i]);
		deliver(b, &routes[1], a, sizes[i]);
	}
}

TEST_ON_RANKS(2, reaches_another_process)
{
	struct listener listener = make_listener();
	struct end *end = make_datagram_end();
	struct route route;

	post(end, RECEIVE, .length = HEADER + 100);
	broadcast(1, &listener.qualifier, sizeof(listener.qualifier));
	broadcast(1, &self.address, sizeof(self.address));
	if (rank == 0) {
		succeeds(try_connect(end, listener.qualifier, EVENT_TIMEOUT, "ask", 4));
		route = expect_route(end, DAT_IB_UD_REMOTE_AH, "answer");
	} else {
		succeeds(dat_cr_accept(expect_datagram_request(&listener), end->ep, 7, "answer"));
		route = expect_route(end, DAT_IB_UD_PASSIVE_REMOTE_AH, "ask");
	}
	succeeds(try_send(end, &route, 100));
	expect_datagram_event(end, DAT_IB_UD_SEND, 100);
	expect_datagram_event(end, DAT_IB_UD_RECV, 100);
}

TEST(one_endpoint_may_resolve_many)
{
	struct end *hub = make_datagram_end(), *spokes[4];
	struct route routes[4][2];

	for (size_t i = 0; i < ARRAY_SIZE(spokes); i++) {
		spokes[i] = make_datagram_end();
		resolve(i % 2 ? spokes[i] : hub, i % 2 ? hub : spokes[i], routes[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(spokes); i++) {
		deliver(hub, &routes[i][i % 2], spokes[i], 10 + i);
		deliver(spokes[i], &routes[i][!(i % 2)], hub, 20 + i);
	}
}

TEST(refuses_what_datagrams_cannot_do)
{
	struct end *a = make_datagram_end(), *b = make_datagram_end();
	DAT_EP_ATTR attr = datagram_attr();
	struct route routes[2];
	DAT_EP_HANDLE ep;

	attr.max_message_size++;
	fails_with(dat_ep_create(self.ia, self.pz, a->receive_evd, a->request_evd, a->connect_evd,
				 &attr, &ep),
		   DAT_INVALID_PARAMETER);
	resolve(a, b, routes);
	for (enum op_kind kind = SEND; kind < RECEIVE; kind++)
		assert_int_not_equal(try_post(a, kind, .length = 8), DAT_SUCCESS);
	assert_int_not_equal(try_send(a, &routes[0], datagram_size_max() + 1), DAT_SUCCESS);
	assert_int_not_equal(try_send(make_pair(), &routes[0], 8), DAT_SUCCESS);
	fails_with(dat_ib_post_send_ud(a->ep, 0, NULL, NULL, COOKIE(0), 0), DAT_INVALID_PARAMETER);
	deliver(a, &routes[0], b, 8);
}

TEST(a_request_needs_an_endpoint_of_its_own_kind)
{
	struct listener listener = make_listener();
	struct end *a = make_datagram_end();

	succeeds(try_connect(a, listener.qualifier, EVENT_TIMEOUT, "ask", 4));
	assert_int_not_equal(
		dat_cr_accept(expect_datagram_request(&listener), make_end()->ep, 0, NULL),
		DAT_SUCCESS);
	assert_int_not_equal(dat_cr_accept(request_from(make_end(), &listener), a->ep, 0, NULL),
			     DAT_SUCCESS);
}

TEST(a_failure_to_resolve_leaves_it_usable)
{
	struct listener listener = make_listener();
	struct end *a = make_datagram_end(), *b = make_datagram_end();
	struct route routes[2];
	DAT_EVENT event;

	succeeds(try_connect(a, listener.qualifier, EVENT_TIMEOUT, "ask", 4));
	succeeds(dat_cr_reject(expect_datagram_request(&listener), 3, "no"));
	event = expect_event(a->connect_evd, DAT_IB_UD_CONNECTION_REJECT_EVENT);
	assert_int_equal(extension_of(event).type, DAT_IB_UD_CONNECT_REJECT);
	assert_string_equal(event.event_data.connect_event_data.private_data, "no");

	succeeds(try_connect(a, unused_qualifier(), 5 * QUIET_TIME, NULL, 0));
	event = expect_event(a->connect_evd, DAT_IB_UD_CONNECTION_ERROR_EVENT);
	assert_int_equal(extension_of(event).type, DAT_IB_UD_CONNECT_ERROR);

	resolve(a, b, routes);
	deliver(a, &routes[0], b, 8);
}

TEST(disconnect_and_freeing_give_no_event)
{
	struct end *a = make_datagram_end(), *b = make_datagram_end();
	struct route routes[2];

	resolve(a, b, routes);
	succeeds(dat_ib_ud_cm_free(a->ep, routes[0].context));
	deliver(a, &routes[0], b, 8);
	succeeds(dat_ib_ud_ah_free(a->ep, &routes[0].handle));
	deliver(b, &routes[1], a, 8);
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_DEFAULT));
	post(a, RECEIVE, .length = 64, .cookie = 5);
	succeeds(dat_ep_free(a->ep));
	assert_int_equal(dto_of(next_event(a->receive_evd)).status, DAT_DTO_ERR_FLUSHED);
	expect_quiet(b->connect_evd);
	expect_empty(a->connect_evd);
}

TEST(may_draw_on_a_shared_receive_queue)
{
	DAT_EP_ATTR attr = datagram_attr();
	struct end *a = make_datagram_end(), *b;
	struct route routes[2];
	DAT_LMR_TRIPLET local;
	DAT_SRQ_HANDLE srq;

	succeeds(dat_srq_create(self.ia, self.pz, &(DAT_SRQ_ATTR){ 4, 1, 0 }, &srq));
	b = make_end(.attr = &attr, .srq = srq);
	local = local_range(&b->memory, 0, HEADER + 100);
	succeeds(dat_srq_post_recv(srq, 1, &local, COOKIE(0)));
	resolve(a, b, routes);
	succeeds(try_send(a, &routes[0], 100));
	expect_datagram_event(b, DAT_IB_UD_RECV, 100);
}
