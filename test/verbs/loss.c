/* SPDX-License-Identifier: BSD-2-Clause */
/* Many ucm connections across a link that loses datagrams. scripts/test turns the loss on. */
#include "guest.h"

#define CONNECTIONS 1000

static DAT_EP_HANDLE eps[CONNECTIONS];

/* Takes one event of @number for each endpoint, in any order. */
static void expect_one_each(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	bool seen[CONNECTIONS] = { false };

	for (size_t i = 0; i < CONNECTIONS; i++) {
		DAT_EVENT event = expect_event(evd, number);
		DAT_CONTEXT index;

		succeeds(dat_get_consumer_context(event.event_data.connect_event_data.ep_handle,
						  &index));
		assert_false(seen[index.as_64]);
		seen[index.as_64] = true;
	}
	barrier();
	expect_quiet(evd);
	barrier();
}

static void accept_each_once(const struct listener *listener)
{
	for (size_t i = 0; i < CONNECTIONS; i++) {
		DAT_CR_HANDLE request = expect_request(listener);
		DAT_CR_PARAM param = query_request(request);
		uint32_t index;

		assert_int_equal(param.private_data_size, sizeof(index));
		memcpy(&index, param.private_data, sizeof(index));
		assert_in_range(index, 0, CONNECTIONS - 1);
		/* A request that came twice would find its endpoint taken. */
		succeeds(dat_cr_accept(request, eps[index], 0, NULL));
	}
}

TEST_ON_RANKS(2, a_thousand_connections_come_and_go_once_each)
{
	struct listener listener = { .qualifier = 1000 };
	DAT_EVD_HANDLE connect_evd, dto_evd;
	union address server;
	DAT_EP_ATTR attr;

	use_adapter_with(rank ? "ucm-2" : "ucm-1",
			 (const char *[]){ "DAPL_UCM_REP_TIME", "50", "DAPL_UCM_RTU_TIME", "50",
					   "DAPL_UCM_DREP_TIME", "50", NULL });
	attr = usual_ep_attr();
	attr.max_recv_dtos = attr.max_request_dtos = 1;
	connect_evd = make_evd(DAT_EVD_CONNECTION_FLAG, 2 * CONNECTIONS);
	dto_evd = make_evd(DAT_EVD_DTO_FLAG, 16);
	for (size_t i = 0; i < CONNECTIONS; i++) {
		succeeds(dat_ep_create(self.ia, self.pz, dto_evd, dto_evd, connect_evd, &attr,
				       &eps[i]));
		succeeds(dat_set_consumer_context(eps[i], COOKIE(i)));
	}
	listener.evd = make_evd(DAT_EVD_CR_FLAG, 2 * CONNECTIONS);
	succeeds(dat_psp_create(self.ia, listener.qualifier, listener.evd, DAT_PSP_CONSUMER_FLAG,
				&listener.psp));
	server = self.address;
	broadcast(1, &server, sizeof(server));

	for (uint32_t i = 0; rank == 0 && i < CONNECTIONS; i++)
		succeeds(dat_ep_connect(eps[i], &server.any, listener.qualifier,
					DAT_TIMEOUT_INFINITE, sizeof(i), &i, DAT_QOS_BEST_EFFORT,
					DAT_CONNECT_DEFAULT_FLAG));
	if (rank == 1)
		accept_each_once(&listener);
	expect_one_each(connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);

	/* A third are closed by each side, and a third by both. */
	for (int i = 0; i < CONNECTIONS; i++)
		if (i % 3 != rank)
			succeeds(dat_ep_disconnect(eps[i], DAT_CLOSE_ABRUPT_FLAG));
	expect_one_each(connect_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(listener.evd);
	assert_true(ia_counter(rank ? DCNT_IA_CM_ERR_REP_RETRY : DCNT_IA_CM_ERR_REQ_RETRY) > 0);
}
