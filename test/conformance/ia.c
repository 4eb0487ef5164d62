/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening and closing adapters, and protection zones. */
#include "harness/fixture.h"

TEST(open_checks_its_arguments)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	fails_because(dat_ia_open(adapter_name(), 8, NULL, &ia), DAT_INVALID_PARAMETER,
		      DAT_INVALID_ARG3);
	fails_because(dat_ia_open(adapter_name(), 0, &evd, &ia), DAT_INVALID_PARAMETER,
		      DAT_INVALID_ARG2);
	fails_because(dat_ia_open(adapter_name(), -1, &evd, &ia), DAT_INVALID_PARAMETER,
		      DAT_INVALID_ARG2);
	evd = make_evd(DAT_EVD_DTO_FLAG, 8);
	fails_because(dat_ia_open(adapter_name(), 8, &evd, &ia), DAT_INVALID_HANDLE,
		      DAT_INVALID_HANDLE_EVD_ASYNC);
	assert_usable(make_pair());
}

TEST(may_share_an_async_evd)
{
	DAT_EVD_HANDLE evd = self.async_evd, queried, small;
	DAT_IA_HANDLE ia;

	succeeds(dat_ia_open(adapter_name(), 0, &evd, &ia));
	assert_ptr_equal(evd, self.async_evd);
	succeeds(dat_ia_query(ia, &queried, 0, NULL, 0, NULL));
	assert_ptr_equal(queried, self.async_evd);

	succeeds(dat_evd_create(ia, 1, DAT_HANDLE_NULL, DAT_EVD_SOFTWARE_FLAG, &small));
	succeeds(post_software_event(small, NULL));
	fails_with(post_software_event(small, NULL), DAT_QUEUE_FULL);
	expect_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, small);
	succeeds(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	expect_empty(self.async_evd);
}

TEST(outlives_the_owner_of_its_async_evd)
{
	DAT_EVD_HANDLE evd = self.async_evd, small;
	DAT_IA_HANDLE ia;

	succeeds(dat_ia_open(adapter_name(), 0, &evd, &ia));
	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	succeeds(dat_evd_create(ia, 1, DAT_HANDLE_NULL, DAT_EVD_SOFTWARE_FLAG, &small));
	succeeds(post_software_event(small, NULL));
	fails_with(post_software_event(small, NULL), DAT_QUEUE_FULL);
	succeeds(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
}

TEST(a_hundred_may_be_open)
{
	DAT_IA_HANDLE ias[100];
	DAT_IA_ATTR attr;

	for (size_t i = 0; i < ARRAY_SIZE(ias); i++)
		ias[i] = open_ia(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ias); i++) {
		succeeds(dat_ia_query(ias[i], NULL, DAT_IA_FIELD_IA_ADDRESS_PTR, &attr, 0, NULL));
		assert_memory_equal(attr.ia_address_ptr, self.attr.ia_address_ptr,
				    sizeof(struct sockaddr_in6));
		succeeds(dat_ia_close(ias[i], DAT_CLOSE_GRACEFUL_FLAG));
	}
}

TEST(graceful_close_needs_everything_freed)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, 8);

	fails_because(dat_ia_close(self.ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE,
		      DAT_INVALID_STATE_IA_IN_USE);
	succeeds(dat_pz_free(self.pz));
	fails_with(dat_ia_close(self.ia, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE);
	succeeds(dat_evd_free(evd));
	fails_with(dat_ia_close(self.ia, (DAT_CLOSE_FLAGS)7), DAT_INVALID_PARAMETER);
	make_cno();
	close_ia(DAT_CLOSE_GRACEFUL_FLAG);
}

TEST(closing_twice_is_refused)
{
	DAT_IA_HANDLE ia = self.ia;

	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	fails_with(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE);
}

TEST_ON_RANKS(2, abrupt_close_disconnects)
{
	struct end *end = make_rank_end();

	post(end, RECEIVE, .length = 8, .cookie = 1);
	barrier();
	if (rank == 0) {
		close_ia(DAT_CLOSE_ABRUPT_FLAG);
		return;
	}
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_status(end, RECEIVE, 1, DAT_DTO_ERR_FLUSHED);
}

TEST(abrupt_close_releases_a_waiter)
{
	struct waiter *waiter = start_waiter(make_evd(DAT_EVD_DTO_FLAG, 8), 1);

	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	fails_with(finish_waiter(waiter), DAT_ABORT);
}

TEST(two_share_evds_and_nothing_else)
{
	struct end *a = make_end(), *b;
	DAT_IA_HANDLE first_ia = self.ia;
	DAT_PZ_HANDLE first_pz = self.pz;
	DAT_EVD_HANDLE shared = make_evd(DAT_EVD_CONNECTION_FLAG, 8);
	DAT_HANDLE refused;

	self.ia = open_ia(&self.async_evd);
	self.pz = make_pz();
	b = make_end(.connect_evd = shared);
	connect_ends(a, b);
	assert_usable(a);

	fails_with(dat_ep_create(self.ia, first_pz, b->receive_evd, b->request_evd, shared, NULL,
				 &refused),
		   DAT_INVALID_HANDLE);
	fails_with(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL,
				  (DAT_REGION_DESCRIPTION){ .for_va = b->bytes }, 8, first_pz,
				  DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &refused, NULL, NULL, NULL,
				  NULL),
		   DAT_INVALID_HANDLE);

	succeeds(dat_ia_close(first_ia, DAT_CLOSE_ABRUPT_FLAG));
	expect_connection(b, DAT_CONNECTION_EVENT_DISCONNECTED);
}

TEST(a_bystander_inherits_nothing)
{
	DAT_IA_HANDLE owner = open_ia(NULL);
	DAT_EVD_HANDLE evd;

	succeeds(dat_evd_create(owner, 8, DAT_HANDLE_NULL, DAT_EVD_CONNECTION_FLAG, &evd));
	make_end(.connect_evd = evd);
	succeeds(dat_ia_close(owner, DAT_CLOSE_ABRUPT_FLAG));
	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	/* This closes the oldest IA gracefully. */
	release_provider();
}

TEST(a_zone_in_use_cannot_be_freed)
{
	DAT_PZ_HANDLE pz = make_pz();
	struct end *end = make_end(.pz = pz);
	DAT_RMR_HANDLE rmr;
	DAT_PZ_PARAM param;

	succeeds(dat_pz_query(pz, DAT_PZ_FIELD_ALL, &param));
	assert_ptr_equal(param.ia_handle, self.ia);

	succeeds(dat_lmr_free(end->memory.lmr));
	fails_because(dat_pz_free(pz), DAT_INVALID_STATE, DAT_INVALID_STATE_PZ_IN_USE);
	succeeds(dat_ep_free(end->ep));

	end->memory = register_memory(pz, end->bytes, 64, ALL_ACCESS);
	fails_with(dat_pz_free(pz), DAT_INVALID_STATE);
	succeeds(dat_lmr_free(end->memory.lmr));

	succeeds(dat_rmr_create(pz, &rmr));
	fails_with(dat_pz_free(pz), DAT_INVALID_STATE);
	succeeds(dat_rmr_free(rmr));
	succeeds(dat_pz_free(pz));
}

TEST(query_only_open)
{
	DAT_PROVIDER_ATTR provider = {};
	DAT_IA_HANDLE handle;
	DAT_IA_ATTR attr;

	succeeds(dat_ib_open_query(adapter_name(), &handle, DAT_IA_FIELD_ALL, &attr,
				   DAT_PROVIDER_FIELD_ALL, &provider));
	assert_string_equal(attr.adapter_name, self.attr.adapter_name);
	assert_int_equal(attr.max_dto_per_ep, self.attr.max_dto_per_ep);
	assert_int_equal(provider.num_provider_specific_attr,
			 self.provider.num_provider_specific_attr);
	for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; i++)
		assert_string_equal(provider.provider_specific_attr[i].value,
				    named_attribute(provider.provider_specific_attr[i].name));
	succeeds(dat_ib_close_query(handle));
	fails_with(dat_ib_close_query(handle), DAT_INVALID_HANDLE);

	fails_with(dat_ib_open_query(adapter_name(), &handle, 0, NULL, 0, NULL),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_ib_open_query("no-such-adapter", &handle, DAT_IA_FIELD_ALL, &attr, 0, NULL),
		   DAT_PROVIDER_NOT_FOUND);
}

TEST(a_real_open_may_follow_a_query_only_one)
{
	DAT_IA_HANDLE handle;
	DAT_IA_ATTR attr;

	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	release_provider();
	succeeds(dat_ib_open_query(adapter_name(), &handle, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	fixture_open();
	assert_usable(make_pair());
	succeeds(dat_ib_close_query(handle));
	assert_usable(make_pair());
}
