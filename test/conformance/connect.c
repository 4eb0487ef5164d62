/* SPDX-License-Identifier: BSD-2-Clause */
/* Making connections, and every way of failing to. */
#include "harness/fixture.h"

#include <sys/mman.h>

static uint8_t data[1024];

static void assert_private_data(const void *bytes, DAT_COUNT size, DAT_COUNT sent, uint64_t seed)
{
	/* RDMA-CM pads it. */
	assert_true(size >= sent);
	assert_filled(bytes, (size_t)sent, seed);
}

static DAT_RETURN connect_to(const struct end *end, union address address, DAT_CONN_QUAL qualifier)
{
	return dat_ep_connect(end->ep, &address.any, qualifier, EVENT_TIMEOUT, 0, NULL,
			      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

TEST(passes_through_its_states)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();
	DAT_CR_HANDLE request = request_from(a, &listener);

	assert_int_equal(state_of(a->ep), DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	assert_own_address(query_request(request).remote_ia_address_ptr);
	assert_null(query_request(request).local_ep_handle);
	fails_with(try_connect(a, listener.qualifier, EVENT_TIMEOUT, NULL, 0), DAT_INVALID_STATE);
	fails_with(try_post(a, SEND, .length = 8), DAT_INVALID_STATE);
	fails_with(dat_ep_reset(a->ep), DAT_INVALID_STATE);
	accept_request(request, a, b);
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_CONNECTED);
	assert_int_equal(state_of(b->ep), DAT_EP_STATE_CONNECTED);
	fails_with(try_connect(a, listener.qualifier, EVENT_TIMEOUT, NULL, 0), DAT_INVALID_STATE);
	disconnect_pair(a);
	fails_with(try_connect(a, listener.qualifier, EVENT_TIMEOUT, NULL, 0), DAT_INVALID_STATE);
}

TEST(carries_private_data_each_way)
{
	const DAT_COUNT sizes[] = { 1, 4, 31, 48, self.provider.max_private_data_size };
	struct listener listener = make_listener();

	assert_in_range(self.provider.max_private_data_size, 48, sizeof(data));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct end *a = make_end(), *b = make_end();
		DAT_CONNECTION_EVENT_DATA answer;
		DAT_CR_HANDLE request;
		DAT_CR_PARAM asked;

		fill(data, sizeof(data), 1);
		succeeds(try_connect(a, listener.qualifier, EVENT_TIMEOUT, data, sizes[i]));
		memset(data, 0, sizeof(data));
		request = expect_request(&listener);
		asked = query_request(request);
		assert_private_data(asked.private_data, asked.private_data_size, sizes[i], 1);

		/* The request's own buffer may carry the answer. */
		fill(asked.private_data, (size_t)sizes[i], 2);
		succeeds(dat_cr_accept(request, b->ep, sizes[i], asked.private_data));
		answer = expect_connection(a, DAT_CONNECTION_EVENT_ESTABLISHED);
		assert_int_equal(
			expect_connection(b, DAT_CONNECTION_EVENT_ESTABLISHED).private_data_size,
			0);
		a->peer = b;
		disconnect_pair(a);
		assert_private_data(answer.private_data, answer.private_data_size, sizes[i], 2);
	}
}

TEST(an_answer_may_be_longer_than_the_request)
{
	struct listener listener = make_listener();
	struct end *a = make_end();
	DAT_CONNECTION_EVENT_DATA answer;

	fill(data, 48, 1);
	succeeds(dat_cr_accept(request_from(a, &listener), make_end()->ep, 48, data));
	answer = expect_connection(a, DAT_CONNECTION_EVENT_ESTABLISHED);
	assert_private_data(answer.private_data, answer.private_data_size, 48, 1);
}

TEST(bad_arguments_leave_everything_usable)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();
	DAT_CR_HANDLE request;

	fails_with(try_connect(a, listener.qualifier, EVENT_TIMEOUT, data,
			       self.provider.max_private_data_size + 1),
		   DAT_INVALID_PARAMETER);
	fails_with(try_connect(a, listener.qualifier, EVENT_TIMEOUT, data, -1),
		   DAT_INVALID_PARAMETER);
	fails_with(try_connect(a, listener.qualifier, EVENT_TIMEOUT, NULL, 4),
		   DAT_INVALID_PARAMETER);
	fails_because(try_connect(a, listener.qualifier, 0, NULL, 0), DAT_INVALID_PARAMETER,
		      DAT_INVALID_ARG4);
	assert_int_not_equal(dat_ep_connect(a->ep, NULL, listener.qualifier, EVENT_TIMEOUT, 0, NULL,
					    DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
			     DAT_SUCCESS);
	fails_with(connect_to(a, (union address){ .any.sa_family = AF_UNIX }, listener.qualifier),
		   DAT_INVALID_ADDRESS);

	request = request_from(a, &listener);
	fails_with(dat_cr_accept(request, b->ep, sizeof(data), data), DAT_INVALID_PARAMETER);
	fails_with(dat_cr_accept(request, b->ep, -1, data), DAT_INVALID_PARAMETER);
	fails_with(dat_cr_accept(request, b->ep, 4, NULL), DAT_INVALID_PARAMETER);
	fails_with(dat_cr_reject(request, sizeof(data), data), DAT_INVALID_PARAMETER);
	fails_with(dat_cr_reject(request, -1, data), DAT_INVALID_PARAMETER);
	accept_request(request, a, b);
	assert_usable(a);
}

TEST(a_rejection_carries_private_data_and_flushes)
{
	DAT_COUNT size = self.provider.max_private_data_size;
	struct listener listener = make_listener();
	struct end *a = make_end();
	DAT_CONNECTION_EVENT_DATA answer;

	post(a, RECEIVE, .length = 8, .cookie = 1);
	fill(data, sizeof(data), 1);
	succeeds(dat_cr_reject(request_from(a, &listener), size, data));
	answer = expect_connection(a, DAT_CONNECTION_EVENT_PEER_REJECTED);
	assert_private_data(answer.private_data, answer.private_data_size, size, 1);
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECTED);
	expect_status(a, RECEIVE, 1, DAT_DTO_ERR_FLUSHED);

	succeeds(dat_ep_reset(a->ep));
	accept_request(request_from(a, &listener), a, make_end());
	assert_usable(a);
}

TEST(no_listener_is_a_rejection_by_nobody)
{
	struct end *a = make_end();

	post(a, RECEIVE, .length = 8, .cookie = 1);
	start_connect(a, unused_qualifier());
	expect_connection(a, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECTED);
	expect_status(a, RECEIVE, 1, DAT_DTO_ERR_FLUSHED);
	expect_quiet(a->connect_evd);
}

TEST(may_begin_just_before_the_listener_exists)
{
	struct listener listener = { .evd = make_evd(DAT_EVD_CR_FLAG, 4),
				     .qualifier = unused_qualifier() };
	struct end *a = make_end(), *b = make_end();
	DAT_CR_HANDLE request;

	post(a, RECEIVE, .length = 8, .cookie = 1);
	fill(data, 48, 1);
	succeeds(try_connect(a, listener.qualifier, EVENT_TIMEOUT, data, 48));
	memset(data, 0, 48);
	pause_for(2 * QUIET_TIME);
	succeeds(dat_psp_create(self.ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
				&listener.psp));
	request = expect_request(&listener);
	assert_filled(query_request(request).private_data, 48, 1);
	accept_request(request, a, b);
	perform(b, SEND, .length = 8);
	expect_done(a, RECEIVE, 1, 8);
}

/* The requester has gone, and the accepting side must hear of it once. */
static void accept_too_late(DAT_CR_HANDLE request)
{
	struct end *b = make_end();
	DAT_EVENT event;

	post(b, RECEIVE, .length = 8, .cookie = 1);
	succeeds(dat_cr_accept(request, b->ep, 0, NULL));
	event = next_event(b->connect_evd);
	/* On iWARP an accept is complete once its reply is sent. */
	if (is_iwarp() && event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		expect_disconnect(b);
	else
		assert_int_equal(event.event_number, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	assert_int_equal(state_of(b->ep), DAT_EP_STATE_DISCONNECTED);
	expect_status(b, RECEIVE, 1, DAT_DTO_ERR_FLUSHED);
	expect_quiet(b->connect_evd);
}

TEST(times_out_when_nobody_answers)
{
	struct listener listener = make_listener();
	struct end *a = make_end();
	DAT_TIMEOUT timeout = 25 * MILLISECOND;
	DAT_EVENT event;

	/* On a slow machine a short timeout can beat the request itself. */
	do {
		uint64_t start = now();

		timeout *= 2;
		succeeds(dat_ep_reset(a->ep));
		succeeds(try_connect(a, listener.qualifier, timeout, NULL, 0));
		expect_connection(a, DAT_CONNECTION_EVENT_TIMED_OUT);
		assert_true(now() - start >= timeout);
		assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECTED);
	} while (dat_evd_dequeue(listener.evd, &event) != DAT_SUCCESS);
	accept_too_late(event.event_data.cr_arrival_event_data.cr_handle);
	expect_empty(a->connect_evd);
}

TEST(a_timeout_does_not_outlive_the_attempt)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();
	uint64_t expiry = now() + SECOND;

	succeeds(try_connect(a, listener.qualifier, SECOND, NULL, 0));
	accept_request(expect_request(&listener), a, b);
	while (now() < expiry + QUIET_TIME)
		expect_quiet(a->connect_evd);
	assert_usable(a);
}

TEST(may_be_abandoned)
{
	struct listener listener = make_listener();
	struct end *a = make_end();
	DAT_CR_HANDLE request = request_from(a, &listener);

	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECTED);
	expect_connection(a, DAT_CONNECTION_EVENT_DISCONNECTED);
	accept_too_late(request);
	expect_empty(a->connect_evd);

	a = make_end();
	request = request_from(a, &listener);
	succeeds(dat_ep_free(a->ep));
	succeeds(dat_cr_reject(request, 0, NULL));

	a = make_end();
	start_connect(a, unused_qualifier());
	succeeds(dat_ep_free(a->ep));
}

TEST(an_accept_may_be_abandoned)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();

	succeeds(dat_cr_accept(request_from(a, &listener), b->ep, 0, NULL));
	succeeds(dat_ep_disconnect(b->ep, DAT_CLOSE_ABRUPT_FLAG));
	assert_int_equal(state_of(b->ep), DAT_EP_STATE_DISCONNECTED);
	await(state_of(a->ep) == DAT_EP_STATE_DISCONNECTED);
}

TEST(ignores_the_port_of_an_ipv4_address)
{
	struct listener listener = make_listener();
	struct end *a = make_end();

	succeeds(connect_to(a, service_address(listener.qualifier ^ 0x5555), listener.qualifier));
	accept_request(expect_request(&listener), a, make_end());
}

TEST(reads_only_sixteen_bytes_of_an_ipv4_address)
{
	struct listener listener = make_listener();
	struct end *a = make_end();
	uint8_t *pages = allocate(128 * KiB);
	struct sockaddr *address = (struct sockaddr *)(pages + 64 * KiB) - 1;

	assert_int_equal(mprotect(pages + 64 * KiB, 64 * KiB, PROT_NONE), 0);
	*address = self.address.any;
	succeeds(dat_ep_connect(a->ep, address, listener.qualifier, EVENT_TIMEOUT, 0, NULL,
				DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	memset(address, 0, sizeof(*address));
	accept_request(expect_request(&listener), a, make_end());
}

/* As after getaddrinfo, or dtest's exchange. */
TEST(needs_only_the_host_part_of_an_ipv4_address)
{
	union address bare = { .ipv4 = { .sin_family = AF_INET,
					 .sin_addr = self.address.ipv4.sin_addr } };
	struct listener listener = make_listener();
	struct end *a = make_end();

	assert_int_not_equal(bare.ipv4.sin_addr.s_addr, 0);
	succeeds(connect_to(a, bare, listener.qualifier));
	accept_request(expect_request(&listener), a, make_end());
}

/* Nothing is sent anywhere: the provider can tell from the address alone. */
TEST(shared_memory_does_not_mistake_another_host_for_this_one)
{
	struct listener listener = make_listener();
	union address foreign = self.address;
	struct end *a = make_end();

	foreign.ipv4.sin_zero[7] ^= 1;
	succeeds(connect_to(a, foreign, listener.qualifier));
	expect_connection(a, DAT_CONNECTION_EVENT_UNREACHABLE);
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECTED);
	expect_empty(listener.evd);
}

TEST(dup_reaches_the_same_listener)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *twin = make_end();
	DAT_CR_HANDLE request;

	fails_with(dat_ep_dup_connect(twin->ep, a->ep, EVENT_TIMEOUT, 0, NULL, DAT_QOS_BEST_EFFORT),
		   DAT_INVALID_STATE);
	accept_request(request_from(a, &listener), a, make_end());
	fails_with(dat_ep_dup_connect(twin->ep, a->ep, EVENT_TIMEOUT, 0, NULL, DAT_QOS_PREMIUM),
		   DAT_MODEL_NOT_SUPPORTED);
	fill(data, 8, 1);
	succeeds(dat_ep_dup_connect(twin->ep, a->ep, EVENT_TIMEOUT, 8, data, DAT_QOS_BEST_EFFORT));
	request = expect_request(&listener);
	assert_filled(query_request(request).private_data, 8, 1);
	accept_request(request, twin, make_end());
	fails_with(dat_ep_dup_connect(make_end()->ep, a->peer->ep, EVENT_TIMEOUT, 0, NULL,
				      DAT_QOS_BEST_EFFORT),
		   DAT_INVALID_PARAMETER);
	assert_usable(twin);
	assert_usable(a);
}

TEST(progresses_while_the_consumer_only_polls_or_sleeps)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();

	start_connect(a, listener.qualifier);
	succeeds(dat_cr_accept(poll_event(listener.evd).event_data.cr_arrival_event_data.cr_handle,
			       b->ep, 0, NULL));
	await(state_of(b->ep) == DAT_EP_STATE_CONNECTED);
	assert_int_equal(poll_event(a->connect_evd).event_number, DAT_CONNECTION_EVENT_ESTABLISHED);
}

TEST(either_side_may_send_first_and_before_any_receive)
{
	struct listener listener = make_listener();

	for (int first = 0; first < 2; first++) {
		struct end *ends[] = { make_end(), make_end() };
		struct end *sender = ends[first], *receiver = ends[!first];

		succeeds(dat_cr_accept(request_from(ends[0], &listener), ends[1]->ep, 0, NULL));
		expect_connection(sender, DAT_CONNECTION_EVENT_ESTABLISHED);
		fill(sender->bytes, 100, 1);
		post(sender, SEND, .length = 100);
		expect_connection(receiver, DAT_CONNECTION_EVENT_ESTABLISHED);
		post(receiver, RECEIVE, .length = 100);
		expect_done(receiver, RECEIVE, 0, 100);
		assert_filled(receiver->bytes, 100, 1);
	}
}

/* As dtestcm does, with its completion queues of length 1. */
TEST(a_hundred_at_once)
{
	struct end *model = make_end(.receive_evd = make_evd(DAT_EVD_DTO_FLAG, 1),
				     .request_evd = make_evd(DAT_EVD_DTO_FLAG, 1),
				     .connect_evd = make_evd(DAT_EVD_CONNECTION_FLAG, 200));
	struct listener listener = make_listener();
	DAT_EP_HANDLE eps[200];
	const size_t half = ARRAY_SIZE(eps) / 2;

	for (size_t i = 0; i < ARRAY_SIZE(eps); i++)
		succeeds(dat_ep_create(self.ia, self.pz, model->receive_evd, model->request_evd,
				       model->connect_evd, NULL, &eps[i]));
	for (size_t i = 0; i < half; i++)
		start_connect(&(struct end){ .ep = eps[i] }, listener.qualifier);
	for (size_t i = 0; i < half; i++)
		succeeds(dat_cr_accept(expect_request(&listener), eps[half + i], 0, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(eps); i++)
		expect_event(model->connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	for (size_t i = 0; i < half; i++)
		succeeds(dat_ep_disconnect(eps[i], DAT_CLOSE_DEFAULT));
	for (size_t i = 0; i < ARRAY_SIZE(eps); i++)
		expect_event(model->connect_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_quiet(model->connect_evd);
	expect_empty(listener.evd);
}
