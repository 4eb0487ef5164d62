/* SPDX-License-Identifier: BSD-2-Clause */
/* What dat_ia_query advertises works, and one step more is refused. */
#include "harness/fixture.h"

#include <sys/param.h>

static DAT_RETURN try_endpoint(const struct end *model, const DAT_EP_ATTR *attr)
{
	DAT_EP_HANDLE ep;
	DAT_RETURN status = dat_ep_create(self.ia, self.pz, model->receive_evd, model->request_evd,
					  model->connect_evd, attr, &ep);

	if (status == DAT_SUCCESS)
		succeeds(dat_ep_free(ep));
	return status;
}

TEST(query_checks_its_arguments)
{
	DAT_EVD_HANDLE evd;
	DAT_IA_ATTR attr;

	succeeds(dat_ia_query(self.ia, &evd, 0, NULL, 0, NULL));
	assert_ptr_equal(evd, self.async_evd);
	fails_with(dat_ia_query(self.ia, NULL, DAT_IA_FIELD_ALL, NULL, 0, NULL),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_ia_query(self.ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, NULL),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_ia_query(self.ia, NULL, DAT_IA_FIELD_ALL + 1, &attr, 0, NULL),
		   DAT_INVALID_PARAMETER);

	/* Any mask fills the whole structure. */
	succeeds(dat_ia_query(self.ia, NULL, DAT_IA_FIELD_IA_ADDRESS_PTR, &attr, 0, NULL));
	assert_int_equal(attr.max_evd_qlen, self.attr.max_evd_qlen);
}

TEST(name_the_provider)
{
	assert_string_equal(self.provider.provider_name, adapter_name());
	assert_int_equal(self.provider.dapl_version_major, 2);
	assert_int_equal(self.provider.dapl_version_minor, 0);
	assert_int_equal(self.attr.extension_supported,
			 is_iwarp() ? DAT_EXTENSION_NONE : DAT_EXTENSION_IB);
	assert_true(self.attr.extension_version >= 209);
	assert_string_not_equal(self.attr.adapter_name, "");
	assert_string_not_equal(named_attribute("DAT_IB_PROVIDER_NAME"), "");
	assert_string_not_equal(named_attribute("DAT_IB_TRANSPORT_MTU"), "");
	assert_true(advertises("DAT_IB_RDMA_READ"));
	assert_int_equal(advertises("DAT_EXTENSION_INTERFACE"), !is_iwarp());
	assert_string_equal(named_attribute(DAT_IB_ATTR_FETCH_AND_ADD),
			    named_attribute(DAT_IB_ATTR_CMP_AND_SWAP));
}

/* Each of these has its own tests, which run on every provider. */
TEST(advertise_what_works)
{
	DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_SUPPRESS_FLAG |
				     DAT_COMPLETION_SOLICITED_WAIT_FLAG |
				     DAT_COMPLETION_BARRIER_FENCE_FLAG;

	assert_int_equal(self.provider.lmr_mem_types_supported,
			 DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL);
	assert_int_equal(self.provider.completion_flags_supported & flags, flags);
	assert_int_equal(self.provider.iov_ownership_on_return, DAT_IOV_CONSUMER);
	assert_int_equal(self.provider.ep_creator, DAT_PSP_CREATES_EP_IFASKED);
	assert_false(self.provider.lmr_sync_req);
	/* Only the port of an RDMA device may lack SRQs. */
	assert_true(self.provider.srq_supported || *named_attribute("DAT_IB_PORT_NUMBER"));
	assert_true(self.provider.srq_watermarks_supported || !self.provider.srq_supported);
	assert_true(self.provider.srq_info_supported || !self.provider.srq_supported);
	assert_true(self.provider.ep_recv_info_supported);
	/* Soft-iWARP ignores the address that a region is given. */
	assert_int_equal(self.attr.zb_supported, strncmp(self.attr.adapter_name, "siw", 3) != 0);
	assert_true(self.attr.max_rmrs > 0);
	assert_int_equal(self.attr.max_srqs > 0 && self.attr.max_ep_per_srq > 0,
			 self.provider.srq_supported);
	assert_true(advertises(DAT_IB_ATTR_COUNTERS));
}

TEST(collectives_are_neither_advertised_nor_implemented)
{
	DAT_IB_COLLECTIVE_MEMBER member;
	DAT_UINT32 size;

	for (DAT_COUNT i = 0; i < self.provider.num_provider_specific_attr; i++)
		assert_null(strstr(self.provider.provider_specific_attr[i].name, "COLL"));
	fails_with(dat_ib_collective_create_member(self.ia, NULL, &member, &size),
		   DAT_NOT_IMPLEMENTED);
	fails_with(dat_extension_op(self.ia, 999), DAT_NOT_IMPLEMENTED);
}

TEST(ud_works_only_if_advertised)
{
	DAT_EP_ATTR attr = usual_ep_attr();

	attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
	attr.max_message_size = 256;
	assert_int_equal(try_endpoint(make_end(), &attr) == DAT_SUCCESS,
			 advertises(DAT_IB_ATTR_UD));
}

TEST(endpoint_limits_are_exact)
{
	const struct end *model = make_end();
	DAT_EP_ATTR attr;
	const struct {
		DAT_COUNT *field;
		DAT_COUNT limit;
	} limits[] = {
		{ &attr.max_recv_dtos, self.attr.max_dto_per_ep },
		{ &attr.max_request_dtos, self.attr.max_dto_per_ep },
		{ &attr.max_recv_iov, self.attr.max_iov_segments_per_dto },
		{ &attr.max_request_iov, self.attr.max_iov_segments_per_dto },
		{ &attr.max_rdma_read_in, self.attr.max_rdma_read_per_ep_in },
		{ &attr.max_rdma_read_out, self.attr.max_rdma_read_per_ep_out },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		attr = usual_ep_attr();
		*limits[i].field = limits[i].limit;
		succeeds(try_endpoint(model, &attr));
		*limits[i].field = limits[i].limit + 1;
		fails_with(try_endpoint(model, &attr), DAT_INVALID_PARAMETER);
		*limits[i].field = -1;
		fails_with(try_endpoint(model, &attr), DAT_INVALID_PARAMETER);
	}
}

TEST(queue_limits_are_exact)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = self.attr.max_recv_per_srq, .max_recv_iov = 1 };
	DAT_HANDLE handle;

	make_evd(DAT_EVD_DTO_FLAG, self.attr.max_evd_qlen);
	fails_with(dat_evd_create(self.ia, self.attr.max_evd_qlen + 1, DAT_HANDLE_NULL,
				  DAT_EVD_DTO_FLAG, &handle),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_srq_create(self.ia, self.pz, &attr, &handle),
		   self.provider.srq_supported ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
	if (!self.provider.srq_supported)
		return;
	attr.max_recv_dtos++;
	fails_with(dat_srq_create(self.ia, self.pz, &attr, &handle), DAT_INVALID_PARAMETER);
}

TEST(streams_merge_as_the_table_says)
{
	static const DAT_EVD_FLAGS streams[] = { DAT_EVD_SOFTWARE_FLAG, DAT_EVD_CR_FLAG,
						 DAT_EVD_DTO_FLAG,	DAT_EVD_CONNECTION_FLAG,
						 DAT_EVD_RMR_BIND_FLAG, DAT_EVD_ASYNC_FLAG };
	DAT_EVD_HANDLE evd;

	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		for (size_t j = 0; j < i; j++) {
			bool merges = streams[i] != DAT_EVD_ASYNC_FLAG;

			assert_int_equal(self.provider.evd_stream_merging_supported[i][j], merges);
			assert_int_equal(self.provider.evd_stream_merging_supported[j][i], merges);
			fails_with(dat_evd_create(self.ia, 4, DAT_HANDLE_NULL,
						  streams[i] | streams[j], &evd),
				   merges ? DAT_SUCCESS : DAT_INVALID_PARAMETER);
		}
	}
}

TEST(the_most_segments_work)
{
	DAT_COUNT most = self.attr.max_iov_segments_per_dto;
	struct end *a = make_pair(.segments = most), *b = a->peer;
	DAT_LMR_TRIPLET *ours = allocate((size_t)most * sizeof(*ours));
	DAT_LMR_TRIPLET *theirs = allocate((size_t)most * sizeof(*theirs));
	DAT_COUNT reads = MIN(most, self.attr.max_iov_segments_per_rdma_read);
	DAT_COUNT writes = MIN(most, self.attr.max_iov_segments_per_rdma_write);
	const size_t each = 20;

	for (DAT_COUNT i = 0; i < most; i++) {
		ours[i] = local_range(&a->memory, (size_t)i * each, each);
		theirs[i] = local_range(&b->memory, (size_t)i * each, each);
	}
	fill(a->bytes, a->memory.size, 1);
	post(b, RECEIVE, .local = theirs, .segments = most);
	perform(a, SEND, .local = ours, .segments = most, .length = (size_t)most * each);
	expect_done(b, RECEIVE, 0, (size_t)most * each);
	assert_filled(b->bytes, (size_t)most * each, 1);

	fill(a->bytes, a->memory.size, 2);
	perform(a, WRITE, .local = ours, .segments = writes, .length = (size_t)writes * each);
	assert_filled(b->bytes, (size_t)writes * each, 2);

	fill(b->bytes, b->memory.size, 3);
	perform(a, READ, .local = ours, .segments = reads, .length = (size_t)reads * each);
	assert_filled(a->bytes, (size_t)reads * each, 3);
}

TEST(connect_options_follow_the_attributes)
{
	struct listener listener = make_listener();

	for (DAT_QOS qos = DAT_QOS_HIGH_THROUGHPUT; qos <= DAT_QOS_PREMIUM; qos <<= 1)
		fails_with(dat_ep_connect(make_end()->ep, &self.address.any, listener.qualifier,
					  EVENT_TIMEOUT, 0, NULL, qos, DAT_CONNECT_DEFAULT_FLAG),
			   self.provider.dat_qos_supported & qos ? DAT_SUCCESS :
								   DAT_MODEL_NOT_SUPPORTED);
	fails_with(dat_ep_connect(make_end()->ep, &self.address.any, listener.qualifier,
				  EVENT_TIMEOUT, 0, NULL, DAT_QOS_BEST_EFFORT,
				  DAT_CONNECT_MULTIPATH_REQUIRED_FLAG),
		   self.provider.supports_multipath ? DAT_SUCCESS : DAT_MODEL_NOT_SUPPORTED);
}
