/* SPDX-License-Identifier: BSD-2-Clause */
/* Public, reserved and common service points, and the requests they bring. */
#include "harness/fixture.h"

#include <ifaddrs.h>
#include <unistd.h>

static DAT_RETURN try_listen(struct listener *listener, DAT_CONN_QUAL qualifier,
			     DAT_PSP_FLAGS flags)
{
	listener->evd = make_evd(DAT_EVD_CR_FLAG, 8);
	listener->qualifier = qualifier;
	return dat_psp_create(self.ia, qualifier, listener->evd, flags, &listener->psp);
}

static void assert_listening(const struct listener *listener)
{
	struct end *a = make_end();

	accept_request(request_from(a, listener), a, make_end());
	assert_usable(a);
}

static void assert_not_listening(DAT_CONN_QUAL qualifier)
{
	struct end *a = make_end();
	DAT_EVENT_NUMBER number;

	succeeds(try_connect(a, qualifier, 5 * QUIET_TIME, NULL, 0));
	number = next_event(a->connect_evd).event_number;
	if (number != DAT_CONNECTION_EVENT_TIMED_OUT)
		assert_int_equal(number, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(psp_query_and_arguments)
{
	struct listener listener = make_listener(), refused;
	DAT_PSP_PARAM param;

	succeeds(dat_psp_query(listener.psp, DAT_PSP_FIELD_ALL, &param));
	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.evd_handle, listener.evd);
	assert_int_equal(param.conn_qual, listener.qualifier);
	assert_int_equal(param.psp_flags, DAT_PSP_CONSUMER_FLAG);

	fails_with(try_listen(&refused, unused_qualifier(), 7), DAT_INVALID_PARAMETER);
	fails_because(dat_psp_create(self.ia, unused_qualifier(), make_evd(DAT_EVD_DTO_FLAG, 4),
				     DAT_PSP_CONSUMER_FLAG, &refused.psp),
		      DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EVD_CR);
}

TEST(a_qualifier_has_one_listener)
{
	struct listener listener = make_listener(), second;

	fails_with(try_listen(&second, listener.qualifier, DAT_PSP_CONSUMER_FLAG),
		   DAT_CONN_QUAL_IN_USE);
	fails_with(dat_rsp_create(self.ia, listener.qualifier, make_end()->ep, second.evd,
				  &second.psp),
		   DAT_CONN_QUAL_IN_USE);
	assert_listening(&listener);
}

TEST_ON_RANKS(2, processes_at_one_ipv4_address_share_the_qualifiers)
{
	struct listener listener = make_listener(), second;
	DAT_CONN_QUAL qualifiers[RANKS_MAX];

	gather(&listener.qualifier, qualifiers, sizeof(*qualifiers));
	assert_int_not_equal(qualifiers[0], qualifiers[1]);
	fails_with(try_listen(&second, qualifiers[!rank], DAT_PSP_CONSUMER_FLAG),
		   DAT_CONN_QUAL_IN_USE);
}

TEST(create_any_skips_what_is_taken)
{
	struct listener first = make_listener(), taken, next;

	try_listen(&taken, first.qualifier + 1, DAT_PSP_CONSUMER_FLAG);
	next = make_listener();
	assert_in_range(first.qualifier, 1024, 65535);
	assert_int_not_equal(next.qualifier, first.qualifier);
	assert_int_not_equal(next.qualifier, taken.qualifier);
	assert_listening(&next);
}

TEST(large_qualifiers_arrive_whole)
{
	static const DAT_CONN_QUAL bases[] = { 70000, 4000000, 0xAFFAB1E, 0x1234567800002000 };

	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		DAT_CONN_QUAL qualifier = bases[i] + (DAT_CONN_QUAL)getpid() % 4096;
		struct listener listener;
		DAT_RETURN status;

		do
			status = try_listen(&listener, qualifier++, DAT_PSP_CONSUMER_FLAG);
		while (DAT_GET_TYPE(status) == DAT_CONN_QUAL_IN_USE);
		succeeds(status);
		assert_listening(&listener);
	}
}

TEST(freeing_a_psp_keeps_its_connections_and_frees_its_qualifier)
{
	struct listener listener;
	struct end *a = make_end();

	succeeds(try_listen(&listener, unused_qualifier(), DAT_PSP_CONSUMER_FLAG));
	accept_request(request_from(a, &listener), a, make_end());
	succeeds(dat_psp_free(listener.psp));
	succeeds(dat_evd_free(listener.evd));
	assert_not_listening(listener.qualifier);
	assert_usable(a);
	succeeds(try_listen(&listener, listener.qualifier, DAT_PSP_CONSUMER_FLAG));
	assert_listening(&listener);
}

TEST(a_request_outlives_its_psp)
{
	struct listener listener = make_listener();
	struct end *a = make_end();
	DAT_CR_HANDLE request = request_from(a, &listener);

	succeeds(dat_psp_free(listener.psp));
	accept_request(request, a, make_end());
	assert_usable(a);
}

TEST(a_request_that_was_never_seen_is_refused_with_its_evd)
{
	struct listener listener = make_listener();
	DAT_CNO_HANDLE cno = make_cno();
	struct end *a = make_end();
	DAT_EVD_HANDLE evd;

	succeeds(dat_evd_modify_cno(listener.evd, cno));
	start_connect(a, listener.qualifier);
	succeeds(dat_cno_wait(cno, EVENT_TIMEOUT, &evd));
	succeeds(dat_psp_free(listener.psp));
	succeeds(dat_evd_free(listener.evd));
	expect_connection(a, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

TEST(a_request_that_overflows_is_refused)
{
	struct listener listener = make_listener();
	struct end *first = make_end(), *second = make_end();

	succeeds(dat_evd_resize(listener.evd, 1));
	start_connect(first, listener.qualifier);
	start_connect(second, listener.qualifier);
	expect_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, listener.evd);
	await(state_of(first->ep) == DAT_EP_STATE_DISCONNECTED ||
	      state_of(second->ep) == DAT_EP_STATE_DISCONNECTED);
	if (state_of(first->ep) == DAT_EP_STATE_DISCONNECTED) {
		struct end *refused = first;

		first = second;
		second = refused;
	}
	expect_connection(second, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	accept_request(expect_request(&listener), first, make_end());
}

TEST(handoff_moves_a_request)
{
	struct listener front = make_listener(), back = make_listener();
	struct end *a = make_end();
	DAT_CR_HANDLE request;

	succeeds(try_connect(a, front.qualifier, EVENT_TIMEOUT, "handed", 7));
	request = expect_request(&front);
	fails_with(dat_cr_handoff(request, unused_qualifier()), DAT_INVALID_PARAMETER);
	succeeds(dat_cr_handoff(request, back.qualifier));
	request = expect_request(&back);
	assert_string_equal(query_request(request).private_data, "handed");
	accept_request(request, a, make_end());
	assert_usable(a);
}

TEST(a_handoff_that_overflows_leaves_the_request)
{
	struct listener front = make_listener(), back = make_listener();
	struct end *a = make_end();
	DAT_CR_HANDLE request = request_from(a, &front);

	succeeds(dat_evd_resize(back.evd, 1));
	succeeds(dat_cr_handoff(request_from(make_end(), &front), back.qualifier));
	fails_with(dat_cr_handoff(request, back.qualifier), DAT_INSUFFICIENT_RESOURCES);
	expect_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, back.evd);
	accept_request(request, a, make_end());
}

TEST(the_provider_may_create_the_endpoint)
{
	struct end *a = make_end(), *b = make_end();
	DAT_EP_PARAM param = query_ep(b->ep);
	struct listener listener;
	DAT_CR_HANDLE request;

	succeeds(try_listen(&listener, unused_qualifier(), DAT_PSP_PROVIDER_FLAG));
	request = request_from(a, &listener);
	b->ep = query_request(request).local_ep_handle;
	assert_int_equal(state_of(b->ep), DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	fails_with(dat_ep_free(b->ep), DAT_INVALID_STATE);
	assert_int_not_equal(dat_cr_accept(request, DAT_HANDLE_NULL, 0, NULL), DAT_SUCCESS);

	succeeds(dat_ep_modify(b->ep,
			       DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				       DAT_EP_FIELD_REQUEST_EVD_HANDLE |
				       DAT_EP_FIELD_CONNECT_EVD_HANDLE,
			       &param));
	post(b, RECEIVE, .length = 8, .cookie = 1);
	succeeds(dat_cr_accept(request, DAT_HANDLE_NULL, 0, NULL));
	expect_established(a, b);
	perform(a, SEND, .length = 8);
	expect_done(b, RECEIVE, 1, 8);
	assert_usable(a);
	succeeds(dat_ep_free(b->ep));
}

TEST(a_rejection_takes_the_providers_endpoint_back)
{
	struct listener listener;
	DAT_CR_HANDLE request;
	DAT_EP_HANDLE ep;

	succeeds(try_listen(&listener, unused_qualifier(), DAT_PSP_PROVIDER_FLAG));
	request = request_from(make_end(), &listener);
	ep = query_request(request).local_ep_handle;
	succeeds(dat_cr_reject(request, 0, NULL));
	fails_with(dat_ep_get_status(ep, NULL, NULL, NULL), DAT_INVALID_HANDLE);

	/* The close must clear away one that is left unanswered. */
	request_from(make_end(), &listener);
}

static struct listener reserve(const struct end *end)
{
	struct listener listener = { .evd = make_evd(DAT_EVD_CR_FLAG, 4),
				     .qualifier = unused_qualifier() };

	succeeds(dat_rsp_create(self.ia, listener.qualifier, end->ep, listener.evd, &listener.psp));
	return listener;
}

TEST(an_rsp_holds_its_endpoint_until_it_is_freed)
{
	struct end *b = make_end();
	struct listener listener = reserve(b);
	DAT_RSP_HANDLE second;
	DAT_RSP_PARAM param;

	succeeds(dat_rsp_query(listener.psp, DAT_RSP_FIELD_ALL, &param));
	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.evd_handle, listener.evd);
	assert_ptr_equal(param.ep_handle, b->ep);
	assert_int_equal(param.conn_qual, listener.qualifier);

	assert_int_equal(state_of(b->ep), DAT_EP_STATE_RESERVED);
	fails_with(dat_ep_free(b->ep), DAT_INVALID_STATE);
	fails_with(try_connect(b, listener.qualifier, EVENT_TIMEOUT, NULL, 0), DAT_INVALID_STATE);
	fails_with(dat_rsp_create(self.ia, unused_qualifier(), b->ep, listener.evd, &second),
		   DAT_INVALID_STATE);
	succeeds(dat_rsp_free(listener.psp));
	assert_int_equal(state_of(b->ep), DAT_EP_STATE_UNCONNECTED);
	connect_ends(make_end(), b);
}

TEST(an_rsp_takes_one_request)
{
	struct end *a = make_end(), *b = make_end();
	struct listener listener = reserve(b);
	DAT_CR_HANDLE request = request_from(a, &listener);

	assert_int_equal(state_of(b->ep), DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
	assert_ptr_equal(query_request(request).local_ep_handle, b->ep);
	fails_with(dat_ep_free(b->ep), DAT_INVALID_STATE);
	assert_not_listening(listener.qualifier);
	succeeds(dat_cr_accept(request, DAT_HANDLE_NULL, 0, NULL));
	expect_established(a, b);
	succeeds(dat_rsp_free(listener.psp));
	assert_usable(a);
}

TEST(rejecting_at_an_rsp_releases_the_endpoint)
{
	struct end *a = make_end(), *b = make_end();
	struct listener listener = reserve(b);

	succeeds(dat_cr_reject(request_from(a, &listener), 0, NULL));
	expect_connection(a, DAT_CONNECTION_EVENT_PEER_REJECTED);
	succeeds(dat_rsp_free(listener.psp));
	assert_int_equal(state_of(b->ep), DAT_EP_STATE_UNCONNECTED);
}

static void connect_through_csp(union address address, DAT_CONN_QUAL port)
{
	struct listener listener = { .evd = make_evd(DAT_EVD_CR_FLAG, 4), .qualifier = port };
	DAT_COMM comm = { address.any.sa_family, SOCK_STREAM, IPPROTO_TCP };
	struct end *a = make_end();
	DAT_CSP_HANDLE second;
	DAT_CR_HANDLE request;
	DAT_CSP_PARAM param;

	succeeds(dat_csp_create(self.ia, &comm, &address.any, listener.evd, &listener.psp));
	assert_int_not_equal(dat_csp_create(self.ia, &comm, &address.any, listener.evd, &second),
			     DAT_SUCCESS);
	succeeds(dat_csp_query(listener.psp, DAT_CSP_FIELD_ALL, &param));
	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.evd_handle, listener.evd);
	assert_memory_equal(param.comm, &comm, sizeof(comm));
	assert_memory_equal(param.address_ptr, &address, sizeof(address.any));

	succeeds(dat_ep_common_connect(a->ep, &address.any, EVENT_TIMEOUT, 7, "common"));
	request = expect_request(&listener);
	assert_string_equal(query_request(request).private_data, "common");
	accept_request(request, a, make_end());
	succeeds(dat_csp_free(listener.psp));
	assert_usable(a);
}

TEST(a_csp_listens_on_the_port_of_an_ipv4_address)
{
	DAT_CONN_QUAL port = unused_qualifier();

	connect_through_csp(service_address(port), port);
}

static const union address *address_of(const struct ifaddrs *entry, sa_family_t family)
{
	return entry->ifa_addr && entry->ifa_addr->sa_family == family ?
		       (const union address *)entry->ifa_addr :
		       NULL;
}

/* A routable IPv6 address of the adapter's interface, or else the loopback address. */
static union address ipv6_address(void)
{
	union address found = { .ipv6 = { .sin6_family = AF_INET6,
					  .sin6_addr = in6addr_loopback } };
	const union address *address;
	const char *interface = "";
	struct ifaddrs *list;

	assert_int_equal(getifaddrs(&list), 0);
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
		if ((address = address_of(entry, AF_INET)) &&
		    address->ipv4.sin_addr.s_addr == self.address.ipv4.sin_addr.s_addr)
			interface = entry->ifa_name;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
		if ((address = address_of(entry, AF_INET6)) &&
		    !strcmp(entry->ifa_name, interface) &&
		    !IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr))
			found.ipv6 = address->ipv6;
	freeifaddrs(list);
	return found;
}

TEST(a_csp_listens_on_the_port_of_an_ipv6_address)
{
	DAT_CONN_QUAL port = unused_qualifier();
	union address address = ipv6_address();

	address.ipv6.sin6_port = htons((uint16_t)port);
	connect_through_csp(address, port);
}

TEST(common_connect_reaches_a_psp_at_an_ipv4_address)
{
	struct listener listener = make_listener();
	union address address = service_address(listener.qualifier);
	struct end *a = make_end();

	succeeds(dat_ep_common_connect(a->ep, &address.any, EVENT_TIMEOUT, 0, NULL));
	accept_request(expect_request(&listener), a, make_end());
}

TEST(a_csp_checks_its_arguments)
{
	DAT_COMM comm = { self.address.any.sa_family, SOCK_STREAM, IPPROTO_TCP };
	union address address = service_address(unused_qualifier());
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG, 4);
	DAT_CSP_HANDLE csp;

	fails_with(dat_csp_create(self.ia, NULL, &address.any, evd, &csp), DAT_INVALID_PARAMETER);
	assert_int_not_equal(dat_csp_create(self.ia, &comm, NULL, evd, &csp), DAT_SUCCESS);
	fails_with(dat_csp_create(self.ia, &comm, &address.any, evd, NULL), DAT_INVALID_PARAMETER);
	address.ipv4.sin_port = 0;
	fails_with(dat_csp_create(self.ia, &comm, &address.any, evd, &csp), DAT_INVALID_ADDRESS);
	fails_with(dat_ep_common_connect(make_end()->ep, &address.any, EVENT_TIMEOUT, 0, NULL),
		   DAT_INVALID_ADDRESS);
	address = service_address(unused_qualifier());
	comm.domain = AF_UNIX;
	fails_with(dat_csp_create(self.ia, &comm, &address.any, evd, &csp), DAT_COMM_NOT_SUPPORTED);
	assert_int_not_equal(dat_ep_common_connect(make_end()->ep, NULL, EVENT_TIMEOUT, 0, NULL),
			     DAT_SUCCESS);
}
