/* SPDX-License-Identifier: BSD-2-Clause */
/* fail ADAPTER HOW: meets one failure, and says nothing of it itself. */
#include "examples/endpoint.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#define QUALIFIER 4711
#define SHORT_TIMEOUT_US 100000
#define REGION_SIZE ((size_t)20 << 20)

static struct endpoint active, passive;
static DAT_IA_ADDRESS_PTR own_address;

static void try_to_connect(DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
			   DAT_EVENT_NUMBER outcome)
{
	CHECK(dat_ep_connect(active.ep, address, QUALIFIER, timeout, 0, NULL, DAT_QOS_BEST_EFFORT,
			     DAT_CONNECT_DEFAULT_FLAG));
	await_event(active.connection_evd, outcome);
	CHECK(dat_ep_reset(active.ep));
}

static void connect_both(char *adapter)
{
	endpoint_open(&passive, adapter);
	endpoint_listen(&passive);
	endpoint_connect(&active, own_address);
	endpoint_accept(&passive);
	await_event(active.connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void read_with_a_bad_key(void)
{
	DAT_LMR_TRIPLET local = { (uintptr_t)active.buffer.outgoing, 8, active.key };
	const DAT_RMR_TRIPLET remote = { 4096, 8, 0x7654321 };

	CHECK(dat_ep_post_rdma_read(active.ep, 1, &local, (DAT_DTO_COOKIE){}, &remote,
				    DAT_COMPLETION_DEFAULT_FLAG));
	await_event(active.send_evd, DAT_DTO_COMPLETION_EVENT);
	await_event(active.connection_evd, DAT_CONNECTION_EVENT_BROKEN);
}

static void free_a_receive_under_a_message(char *adapter)
{
	static char bytes[8];
	const DAT_REGION_DESCRIPTION region = { .for_va = bytes };
	DAT_LMR_TRIPLET range = { (uintptr_t)bytes, sizeof(bytes) };
	DAT_LMR_HANDLE lmr;
	DAT_EP_PARAM param;

	connect_both(adapter);
	endpoint_send(&active, "one");
	CHECK(dat_ep_query(passive.ep, DAT_EP_FIELD_ALL, &param));
	CHECK(dat_lmr_create(passive.ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof(bytes),
			     param.pz_handle, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
			     &range.lmr_context, NULL, NULL, NULL));
	CHECK(dat_ep_post_recv(passive.ep, 1, &range, (DAT_DTO_COOKIE){},
			       DAT_COMPLETION_DEFAULT_FLAG));
	CHECK(dat_lmr_free(lmr));
	range = (DAT_LMR_TRIPLET){ (uintptr_t)active.buffer.outgoing, sizeof(bytes), active.key };
	CHECK(dat_ep_post_send(active.ep, 1, &range, (DAT_DTO_COOKIE){},
			       DAT_COMPLETION_DEFAULT_FLAG));
	await_event(active.send_evd, DAT_DTO_COMPLETION_EVENT);
	await_event(active.connection_evd, DAT_CONNECTION_EVENT_BROKEN);
}

static void register_too_much(void)
{
	const DAT_REGION_DESCRIPTION region = { .for_va = malloc(REGION_SIZE) };
	DAT_LMR_HANDLE lmr;
	DAT_PZ_HANDLE pz;

	CHECK(dat_pz_create(active.ia, &pz));
	for (size_t less = 0; less < 3; less++) {
		if (dat_lmr_create(active.ia, DAT_MEM_TYPE_VIRTUAL, region, REGION_SIZE - less, pz,
				   DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, NULL, NULL, NULL,
				   NULL) == DAT_SUCCESS)
			errx(EXIT_FAILURE, "the registration succeeded");
	}
	free(region.for_va);
}

int main(int, char **argv)
{
	struct sockaddr_in elsewhere = { .sin_family = AF_INET };
	const char *how = argv[2];
	DAT_IA_ATTR attr;

	inet_pton(AF_INET, "203.0.113.9", &elsewhere.sin_addr);
	endpoint_open(&active, argv[1]);
	CHECK(dat_ia_query(active.ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	own_address = attr.ia_address_ptr;
	if (!strcmp(how, "refused")) {
		for (int i = 0; i < 2; i++)
			try_to_connect(own_address, DAT_TIMEOUT_INFINITE,
				       DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	} else if (!strcmp(how, "unreachable")) {
		try_to_connect((DAT_IA_ADDRESS_PTR)&elsewhere, DAT_TIMEOUT_INFINITE,
			       DAT_CONNECTION_EVENT_UNREACHABLE);
	} else if (!strcmp(how, "timeout")) {
		endpoint_open(&passive, argv[1]);
		endpoint_listen(&passive);
		try_to_connect(own_address, SHORT_TIMEOUT_US, DAT_CONNECTION_EVENT_TIMED_OUT);
	} else if (!strcmp(how, "memlock")) {
		register_too_much();
	} else if (!strcmp(how, "teardown")) {
		free_a_receive_under_a_message(argv[1]);
	} else if (!strcmp(how, "broken")) {
		connect_both(argv[1]);
		read_with_a_bad_key();
	} else {
		connect_both(argv[1]);
		CHECK(dat_ep_disconnect(active.ep, DAT_CLOSE_ABRUPT_FLAG));
		await_event(passive.connection_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	}
	if (passive.ia)
		endpoint_close(&passive);
	endpoint_close(&active);
	return 0;
}
