/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of IAs, endpoints and EVDs. */
#include "harness/fixture.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t counter(DAT_HANDLE handle, int id)
{
	DAT_UINT64 values[2] = { 0, 77 };

	succeeds(dat_ib_query_counters(handle, id, values, 0));
	assert_int_equal(values[1], 77);
	return values[0];
}

TEST(of_an_ia_follow_its_objects)
{
	DAT_UINT64 values[DCNT_IA_ALL_COUNTERS];
	struct listener listener;
	struct end *a;

	succeeds(dat_ib_query_counters(self.ia, DCNT_IA_ALL_COUNTERS, values, 1));
	a = make_pair();
	succeeds(dat_pz_free(make_pz()));
	succeeds(dat_ep_free(a->ep));
	succeeds(dat_lmr_free(a->memory.lmr));
	listener = make_listener();
	succeeds(dat_cr_reject(request_from(make_end(), &listener), 0, NULL));

	succeeds(dat_ib_query_counters(self.ia, DCNT_IA_ALL_COUNTERS, values, 0));
	assert_int_equal(values[DCNT_IA_PZ_CREATE], 1);
	assert_int_equal(values[DCNT_IA_PZ_FREE], 1);
	assert_int_equal(values[DCNT_IA_LMR_CREATE], 3);
	assert_int_equal(values[DCNT_IA_LMR_FREE], 1);
	assert_int_equal(values[DCNT_IA_EP_CREATE], 3);
	assert_int_equal(values[DCNT_IA_EP_FREE], 1);
	assert_int_equal(values[DCNT_IA_EVD_CREATE], 11);
	assert_int_equal(values[DCNT_IA_EVD_FREE], 1);
	assert_int_equal(values[DCNT_IA_PSP_CREATE_ANY], 2);
	assert_int_equal(values[DCNT_IA_PSP_FREE], 1);
	assert_int_equal(values[DCNT_IA_SP_CR], 2);
	assert_int_equal(values[DCNT_IA_SP_CR_ACCEPTED], 1);
	assert_int_equal(values[DCNT_IA_SP_CR_REJECTED], 1);
}

TEST(of_an_endpoint_follow_its_traffic)
{
	struct end *a = make_pair(), *b = a->peer;
	DAT_UINT64 values[DCNT_EP_ALL_COUNTERS];

	assert_usable(a);
	post(a, WRITE, .length = 30, .flags = SUPPRESS);
	post(a, WRITE, .length = 40, .flags = SUPPRESS);
	perform(a, READ, .length = 50);
	disconnect_pair(a);

	succeeds(dat_ib_query_counters(a->ep, DCNT_EP_ALL_COUNTERS, values, 0));
	assert_int_equal(values[DCNT_EP_CONNECT], 1);
	assert_int_equal(values[DCNT_EP_DISCONNECT], 1);
	assert_int_equal(values[DCNT_EP_POST_SEND], 1);
	assert_int_equal(values[DCNT_EP_POST_SEND_DATA], 100);
	assert_int_equal(values[DCNT_EP_POST_RECV], 1);
	assert_int_equal(values[DCNT_EP_POST_RECV_DATA], 128);
	assert_int_equal(values[DCNT_EP_RECV], 1);
	assert_int_equal(values[DCNT_EP_RECV_DATA], 100);
	assert_int_equal(values[DCNT_EP_POST_WRITE], 2);
	assert_int_equal(values[DCNT_EP_POST_WRITE_DATA], 70);
	assert_int_equal(values[DCNT_EP_POST_READ], 1);
	assert_int_equal(values[DCNT_EP_POST_READ_DATA], 50);
	assert_int_equal(counter(b->ep, DCNT_EP_POST_WRITE), 0);

	succeeds(dat_ib_query_counters(a->ep, DCNT_EP_POST_WRITE, values, 1));
	assert_int_equal(values[0], 2);
	assert_int_equal(counter(a->ep, DCNT_EP_POST_WRITE), 0);
	assert_int_equal(counter(a->ep, DCNT_EP_POST_READ), 1);
}

TEST(of_connections_run_only_while_started)
{
	make_pair();
	assert_int_equal(counter(self.ia, DCNT_IA_CM_ACTIVE_EST), 1);
	succeeds(dat_ib_stop_counter(self.ia, DCNT_IA_CM));
	make_pair();
	assert_int_equal(counter(self.ia, DCNT_IA_CM_ACTIVE_EST), 1);
	succeeds(dat_ib_start_counter(self.ia, DCNT_IA_CM));
	make_pair();
	assert_int_equal(counter(self.ia, DCNT_IA_CM_PASSIVE_EST), 2);
}

TEST(of_an_evd_follow_its_consumer)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4);

	expect_empty(evd);
	expect_empty(evd);
	succeeds(post_software_event(evd, NULL));
	poll_event(evd);
	expect_quiet(evd);
	assert_int_equal(counter(evd, DCNT_EVD_DEQUEUE), 3);
	assert_int_equal(counter(evd, DCNT_EVD_DEQUEUE_FOUND), 1);
	assert_int_equal(counter(evd, DCNT_EVD_DEQUEUE_NOT_FOUND), 2);
	assert_int_equal(counter(evd, DCNT_EVD_WAIT), 1);
}

TEST(arguments_are_checked)
{
	DAT_UINT64 value;

	fails_with(dat_ib_query_counters(self.ia, -1, &value, 0), DAT_INVALID_PARAMETER);
	fails_with(dat_ib_query_counters(self.async_evd, DCNT_EVD_ALL_COUNTERS + 1, &value, 0),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_ib_query_counters(self.ia, 0, NULL, 0), DAT_INVALID_PARAMETER);
	fails_with(dat_ib_query_counters(self.pz, 0, &value, 0), DAT_INVALID_HANDLE);
	fails_with(dat_ib_start_counter(self.pz, DCNT_IA_CM), DAT_INVALID_HANDLE);
	fails_with(dat_ib_start_counter(self.ia, 9), DAT_INVALID_PARAMETER);
	for (DAT_IA_COUNTER_TYPE type = DCNT_IA_CM; type <= DCNT_IA_DIAG; type++) {
		succeeds(dat_ib_start_counter(self.ia, type));
		succeeds(dat_ib_stop_counter(self.ia, type));
	}
}

TEST(are_printed_by_name_on_standard_error)
{
	int capture = memfd_create("stderr", MFD_CLOEXEC), original = dup(STDERR_FILENO);
	struct end *a = make_pair();
	char text[4096] = "";
	DAT_RETURN status;

	perform(a, WRITE, .length = 4321);
	dup2(capture, STDERR_FILENO);
	status = dat_ib_print_counters(a->ep, DCNT_EP_ALL_COUNTERS, 1);
	dup2(original, STDERR_FILENO);
	close(original);
	succeeds(status);
	assert_true(pread(capture, text, sizeof(text) - 1, 0) > 0);
	close(capture);
	assert_non_null(strstr(text, "POST_WRITE_DATA"));
	assert_non_null(strstr(text, "4321"));
	assert_int_equal(counter(a->ep, DCNT_EP_POST_WRITE), 0);
}
