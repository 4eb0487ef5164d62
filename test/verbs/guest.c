/* SPDX-License-Identifier: BSD-2-Clause */
/* What the tests of the verbs providers add to the conformance suite's fixture. */
#define INSIDE_HARNESS
#include "guest.h"

#include <stdlib.h>

/* These tests choose their own adapters, so there is nothing to exclude. */
const char *exclusion_reason(const char *)
{
	return NULL;
}

void use_adapter_with(const char *adapter, const char *const settings[])
{
	fixture_close();
	release_provider();
	setenv("DAT_TEST_ADAPTER", adapter, 1);
	for (size_t i = 0; settings[i]; i += 2)
		setenv(settings[i], settings[i + 1], 1);
	fixture_open();
	for (size_t i = 0; settings[i]; i += 2)
		unsetenv(settings[i]);
}

void use_adapter(const char *adapter)
{
	use_adapter_with(adapter, (const char *[]){ NULL });
}

void expect_connection_in_stated_time(const struct end *end, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event;
	DAT_COUNT more;

	succeeds(dat_evd_wait(end->connect_evd, STATED_TIMEOUT, 1, &event, &more));
	assert_int_equal(event.event_number, number);
}

uint64_t ia_counter(DAT_IA_COUNTERS counter)
{
	DAT_UINT64 values[DCNT_IA_ALL_COUNTERS];

	succeeds(dat_ib_query_counters(self.ia, DCNT_IA_ALL_COUNTERS, values, 0));
	return values[counter];
}

void connect_to(const struct end *end, union address address, DAT_CONN_QUAL qualifier,
		const char *data)
{
	succeeds(dat_ep_connect(end->ep, &address.any, qualifier, DAT_TIMEOUT_INFINITE,
				(DAT_COUNT)strlen(data), (void *)data, DAT_QOS_BEST_EFFORT,
				DAT_CONNECT_DEFAULT_FLAG));
}

void assert_text(const void *data, size_t size, const char *text)
{
	assert_int_equal(size, strlen(text));
	assert_memory_equal(data, text, size);
}

DAT_CR_HANDLE expect_request_with(const struct listener *listener, const char *data)
{
	DAT_CR_HANDLE request = expect_request(listener);
	DAT_CR_PARAM param = query_request(request);

	assert_text(param.private_data, (size_t)param.private_data_size, data);
	return request;
}

void assert_offer(const struct wire *wire, enum wire_op op, uint32_t mtu, const char *data)
{
	assert_int_equal(get(wire, AT_VERSION, 2), 9);
	assert_int_equal(get(wire, AT_OP, 2), op);
	assert_int_equal(get(wire, AT_READS, 1), usual_ep_attr().max_rdma_read_in);
	assert_int_equal(get(wire, AT_MTU, 1), mtu);
	assert_in_range(get(wire, AT_SOURCE + AT_QUEUE_PAIR, 4), 2, 0xfffffe);
	assert_int_equal(get(wire, AT_SOURCE + AT_TYPE, 1), TYPE_RC);
	assert_int_equal(get(wire, AT_DATA_SIZE, 2), strlen(data));
	assert_text(wire->bytes + AT_DATA, wire->length - AT_DATA, data);
}

void assert_solicited_wait_ends(void)
{
	DAT_EP_ATTR attr = usual_ep_attr();
	struct waiter *waiter;
	struct end *end;

	attr.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	end = make_pair(.attr = &attr);
	post(end->peer, RECEIVE, .length = 8);
	waiter = start_waiter(end->peer->receive_evd, 1);
	perform(end, SEND, .length = 8, .flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG);
	await(waiter->returned);
	succeeds(finish_waiter(waiter));
}
