/* SPDX-License-Identifier: BSD-2-Clause */
/* Every call refuses a handle that is NULL, stale or of another type. */
#include "harness/fixture.h"

#define TYPE_COUNT (DAT_HANDLE_TYPE_CSP + 1)
#define HANDLE(type) handles[DAT_HANDLE_TYPE_##type]
#define refused(call) fails_with(call, DAT_INVALID_HANDLE)

/* One object of each type. */
static DAT_HANDLE handles[TYPE_COUNT];
static struct end *model;
static DAT_EVD_HANDLE request_evd;

/* Room for any call's results, and harmless as any call's input. */
static union {
	DAT_PROVIDER_ATTR largest;
	DAT_IA_ATTR attr;
} blank;
#define ANY ((void *)&blank)

static DAT_COMM tcp = { .type = SOCK_STREAM, .protocol = IPPROTO_TCP };

static void make_objects(void)
{
	struct listener listener = make_listener();
	DAT_SRQ_ATTR srq_attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	union address address = service_address(unused_qualifier());

	tcp.domain = self.address.any.sa_family;
	model = make_end();
	request_evd = listener.evd;
	HANDLE(IA) = self.ia;
	HANDLE(PZ) = make_pz();
	HANDLE(EVD) = make_evd(DAT_EVD_DTO_FLAG, 4);
	HANDLE(CNO) = make_cno();
	HANDLE(EP) = make_end()->ep;
	HANDLE(LMR) = make_memory(64, ALL_ACCESS).lmr;
	HANDLE(PSP) = listener.psp;
	HANDLE(CR) = request_from(make_end(), &listener);
	succeeds(dat_rmr_create(self.pz, &HANDLE(RMR)));
	succeeds(dat_srq_create(self.ia, self.pz, &srq_attr, &HANDLE(SRQ)));
	succeeds(dat_csp_create(self.ia, &tcp, &address.any, listener.evd, &HANDLE(CSP)));
	succeeds(dat_rsp_create(self.ia, unused_qualifier(), make_end()->ep, listener.evd,
				&HANDLE(RSP)));
}

static DAT_RETURN try_lmr(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz)
{
	return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ .for_va = ANY },
			      8, pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, ANY, NULL, NULL, NULL,
			      NULL);
}

static DAT_RETURN try_ep(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz)
{
	return dat_ep_create(ia, pz, model->receive_evd, model->request_evd, model->connect_evd,
			     NULL, ANY);
}

static DAT_RETURN try_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, DAT_EP_HANDLE ep)
{
	DAT_LMR_TRIPLET range = local_range(&model->memory, 0, 8);

	return dat_rmr_bind(rmr, lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, ep, COOKIE(0),
			    DAT_COMPLETION_DEFAULT_FLAG, ANY);
}

static void use_as_ia(DAT_HANDLE bad)
{
	union address address = service_address(1);

	refused(dat_ia_query(bad, ANY, 0, NULL, 0, NULL));
	refused(dat_pz_create(bad, ANY));
	refused(dat_cno_create(bad, DAT_OS_WAIT_PROXY_AGENT_NULL, ANY));
	refused(dat_cno_fd_create(bad, ANY, ANY));
	refused(dat_evd_create(bad, 4, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, ANY));
	refused(try_lmr(bad, self.pz));
	refused(dat_lmr_sync_rdma_read(bad, ANY, 0));
	refused(dat_lmr_sync_rdma_write(bad, ANY, 0));
	refused(try_ep(bad, self.pz));
	refused(dat_ep_create_with_srq(bad, self.pz, model->receive_evd, model->request_evd,
				       model->connect_evd, HANDLE(SRQ), NULL, ANY));
	refused(dat_srq_create(bad, self.pz, &(DAT_SRQ_ATTR){ 4, 1, 0 }, ANY));
	refused(dat_psp_create(bad, 1, request_evd, DAT_PSP_CONSUMER_FLAG, ANY));
	refused(dat_psp_create_any(bad, ANY, request_evd, DAT_PSP_CONSUMER_FLAG, ANY));
	refused(dat_rsp_create(bad, 1, model->ep, request_evd, ANY));
	refused(dat_csp_create(bad, &tcp, &address.any, request_evd, ANY));
	refused(dat_ia_close(bad, DAT_CLOSE_ABRUPT_FLAG));
}

static void use_as_pz(DAT_HANDLE bad)
{
	refused(dat_pz_query(bad, DAT_PZ_FIELD_ALL, ANY));
	refused(dat_rmr_create(bad, ANY));
	refused(dat_rmr_create_for_ep(bad, ANY));
	refused(try_lmr(self.ia, bad));
	refused(dat_srq_create(self.ia, bad, &(DAT_SRQ_ATTR){ 4, 1, 0 }, ANY));
	if (bad)
		refused(try_ep(self.ia, bad));
	refused(dat_pz_free(bad));
}

static void use_as_evd(DAT_HANDLE bad)
{
	refused(dat_evd_query(bad, DAT_EVD_FIELD_ALL, ANY));
	refused(dat_evd_dequeue(bad, ANY));
	refused(dat_evd_wait(bad, 0, 1, ANY, ANY));
	refused(post_software_event(bad, NULL));
	refused(dat_evd_resize(bad, 8));
	refused(dat_evd_enable(bad));
	refused(dat_evd_disable(bad));
	refused(dat_evd_set_unwaitable(bad));
	refused(dat_evd_clear_unwaitable(bad));
	refused(dat_evd_modify_cno(bad, DAT_HANDLE_NULL));
	refused(dat_psp_create(self.ia, 1, bad, DAT_PSP_CONSUMER_FLAG, ANY));
	refused(dat_rsp_create(self.ia, 1, model->ep, bad, ANY));
	refused(dat_evd_free(bad));
	if (!bad)
		return;
	refused(dat_ep_create(self.ia, self.pz, bad, model->request_evd, model->connect_evd, NULL,
			      ANY));
	refused(dat_ep_create(self.ia, self.pz, model->receive_evd, bad, model->connect_evd, NULL,
			      ANY));
	refused(dat_ep_create(self.ia, self.pz, model->receive_evd, model->request_evd, bad, NULL,
			      ANY));
}

static void use_as_cno(DAT_HANDLE bad)
{
	refused(dat_cno_query(bad, DAT_CNO_FIELD_ALL, ANY));
	refused(dat_cno_modify_agent(bad, DAT_OS_WAIT_PROXY_AGENT_NULL));
	refused(dat_cno_wait(bad, 0, ANY));
	refused(dat_cno_trigger(bad, ANY));
	refused(dat_cno_free(bad));
	if (!bad)
		return;
	refused(dat_evd_create(self.ia, 4, bad, DAT_EVD_DTO_FLAG, ANY));
	refused(dat_evd_modify_cno(model->receive_evd, bad));
}

static void use_as_ep(DAT_HANDLE bad)
{
	struct end end = *model;

	end.ep = bad;
	for (enum op_kind kind = SEND; kind <= RECEIVE; kind++)
		refused(try_post(&end, kind, .length = 8));
	refused(dat_ep_post_send_with_invalidate(bad, 0, NULL, COOKIE(0), 0, DAT_FALSE, 0));
	refused(dat_ep_post_rdma_read_to_rmr(bad, ANY, COOKIE(0), ANY, 0));
	refused(dat_ep_query(bad, DAT_EP_FIELD_ALL, ANY));
	refused(dat_ep_modify(bad, DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, ANY));
	refused(dat_ep_get_status(bad, ANY, NULL, NULL));
	refused(dat_ep_recv_query(bad, ANY, ANY));
	refused(dat_ep_set_watermark(bad, 1, 1));
	refused(try_connect(&end, 1, EVENT_TIMEOUT, NULL, 0));
	refused(dat_ep_common_connect(bad, &self.address.any, EVENT_TIMEOUT, 0, NULL));
	refused(dat_ep_dup_connect(bad, model->ep, EVENT_TIMEOUT, 0, NULL, DAT_QOS_BEST_EFFORT));
	refused(dat_ep_dup_connect(model->ep, bad, EVENT_TIMEOUT, 0, NULL, DAT_QOS_BEST_EFFORT));
	refused(dat_ep_disconnect(bad, DAT_CLOSE_ABRUPT_FLAG));
	refused(dat_ep_reset(bad));
	refused(dat_cr_accept(HANDLE(CR), bad, 0, NULL));
	refused(try_bind(HANDLE(RMR), model->memory.lmr, bad));
	if (bad)
		refused(dat_rsp_create(self.ia, 1, bad, request_evd, ANY));
	refused(dat_ep_free(bad));
}

static void use_as_lmr(DAT_HANDLE bad)
{
	refused(dat_lmr_query(bad, DAT_LMR_FIELD_ALL, ANY));
	refused(dat_lmr_create(self.ia, DAT_MEM_TYPE_LMR,
			       (DAT_REGION_DESCRIPTION){ .for_lmr_handle = bad }, 8, self.pz,
			       DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, ANY, NULL, NULL, NULL, NULL));
	refused(try_bind(HANDLE(RMR), bad, model->ep));
	refused(dat_lmr_free(bad));
}

static void use_as_rmr(DAT_HANDLE bad)
{
	refused(dat_rmr_query(bad, DAT_RMR_FIELD_ALL, ANY));
	refused(try_bind(bad, model->memory.lmr, model->ep));
	refused(dat_rmr_free(bad));
}

static void use_as_srq(DAT_HANDLE bad)
{
	refused(dat_srq_query(bad, DAT_SRQ_FIELD_ALL, ANY));
	refused(dat_srq_post_recv(bad, 0, NULL, COOKIE(0)));
	refused(dat_srq_resize(bad, 8));
	refused(dat_srq_set_lw(bad, 1));
	refused(dat_ep_create_with_srq(self.ia, self.pz, model->receive_evd, model->request_evd,
				       model->connect_evd, bad, NULL, ANY));
	refused(dat_srq_free(bad));
}

static void use_as_cr(DAT_HANDLE bad)
{
	refused(dat_cr_query(bad, DAT_CR_FIELD_ALL, ANY));
	refused(dat_cr_handoff(bad, 1));
	refused(dat_cr_accept(bad, model->ep, 0, NULL));
	refused(dat_cr_reject(bad, 0, NULL));
}

static void use_as_psp(DAT_HANDLE bad)
{
	refused(dat_psp_query(bad, DAT_PSP_FIELD_ALL, ANY));
	refused(dat_psp_free(bad));
}

static void use_as_rsp(DAT_HANDLE bad)
{
	refused(dat_rsp_query(bad, DAT_RSP_FIELD_ALL, ANY));
	refused(dat_rsp_free(bad));
}

static void use_as_csp(DAT_HANDLE bad)
{
	refused(dat_csp_query(bad, DAT_CSP_FIELD_ALL, ANY));
	refused(dat_csp_free(bad));
}

static void use_as_anything(DAT_HANDLE bad)
{
	refused(dat_get_handle_type(bad, ANY));
	refused(dat_get_consumer_context(bad, ANY));
	refused(dat_set_consumer_context(bad, COOKIE(0)));
}

static DAT_RETURN reject(DAT_HANDLE request)
{
	return dat_cr_reject(request, 0, NULL);
}

static const struct {
	void (*use)(DAT_HANDLE bad);
	DAT_RETURN (*destroy)(DAT_HANDLE handle);
} types[TYPE_COUNT] = {
	[DAT_HANDLE_TYPE_CR] = { use_as_cr, reject },
	[DAT_HANDLE_TYPE_EP] = { use_as_ep, dat_ep_free },
	[DAT_HANDLE_TYPE_EVD] = { use_as_evd, dat_evd_free },
	[DAT_HANDLE_TYPE_IA] = { use_as_ia, NULL },
	[DAT_HANDLE_TYPE_LMR] = { use_as_lmr, dat_lmr_free },
	[DAT_HANDLE_TYPE_PSP] = { use_as_psp, dat_psp_free },
	[DAT_HANDLE_TYPE_PZ] = { use_as_pz, dat_pz_free },
	[DAT_HANDLE_TYPE_RMR] = { use_as_rmr, dat_rmr_free },
	[DAT_HANDLE_TYPE_RSP] = { use_as_rsp, dat_rsp_free },
	[DAT_HANDLE_TYPE_CNO] = { use_as_cno, dat_cno_free },
	[DAT_HANDLE_TYPE_SRQ] = { use_as_srq, dat_srq_free },
	[DAT_HANDLE_TYPE_CSP] = { use_as_csp, dat_csp_free },
};

TEST(know_their_type_and_keep_a_context)
{
	DAT_HANDLE_TYPE found;
	DAT_CONTEXT context;

	make_objects();
	for (int type = 0; type < TYPE_COUNT; type++) {
		succeeds(dat_get_consumer_context(handles[type], &context));
		assert_int_equal(context.as_64, 0);
		succeeds(dat_set_consumer_context(handles[type], COOKIE(UINT64_MAX - type)));
	}
	for (int type = 0; type < TYPE_COUNT; type++) {
		succeeds(dat_get_handle_type(handles[type], &found));
		assert_int_equal(found, type);
		succeeds(dat_get_consumer_context(handles[type], &context));
		assert_int_equal(context.as_64, UINT64_MAX - type);
	}
}

TEST(null_is_refused)
{
	make_objects();
	for (int type = 0; type < TYPE_COUNT; type++)
		types[type].use(DAT_HANDLE_NULL);
	use_as_anything(DAT_HANDLE_NULL);
}

TEST(another_type_is_refused)
{
	make_objects();
	for (int wanted = 0; wanted < TYPE_COUNT; wanted++)
		for (int given = 0; given < TYPE_COUNT; given++)
			if (given != wanted)
				types[wanted].use(handles[given]);
}

TEST(a_freed_one_is_refused)
{
	make_objects();
	for (int type = 0; type < TYPE_COUNT; type++) {
		if (!types[type].destroy)
			continue;
		succeeds(types[type].destroy(handles[type]));
		types[type].use(handles[type]);
		use_as_anything(handles[type]);
	}
}

TEST(a_freed_one_does_not_name_the_next_object)
{
	DAT_PZ_HANDLE stale = make_pz();

	succeeds(dat_pz_free(stale));
	for (int i = 0; i < 8; i++)
		make_pz();
	refused(dat_pz_free(stale));
}

static void use_all_after_close(void)
{
	for (int type = 0; type < TYPE_COUNT; type++) {
		types[type].use(handles[type]);
		use_as_anything(handles[type]);
	}
}

TEST(all_are_refused_after_the_close)
{
	make_objects();
	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	use_all_after_close();
}

TEST(all_are_refused_after_the_last_close)
{
	make_objects();
	close_ia(DAT_CLOSE_ABRUPT_FLAG);
	release_provider();
	for (int type = 0; type < TYPE_COUNT; type++)
		if (types[type].destroy)
			refused(types[type].destroy(handles[type]));
}

TEST(queries_refuse_unknown_fields)
{
	const DAT_UINT32 unknown = 0x80000000;

	make_objects();
	fails_with(dat_pz_query(HANDLE(PZ), unknown, ANY), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_query(HANDLE(EVD), unknown, ANY), DAT_INVALID_PARAMETER);
	fails_with(dat_ep_query(HANDLE(EP), unknown, ANY), DAT_INVALID_PARAMETER);
	fails_with(dat_lmr_query(HANDLE(LMR), unknown, ANY), DAT_INVALID_PARAMETER);
	fails_with(dat_cr_query(HANDLE(CR), unknown, ANY), DAT_INVALID_PARAMETER);
}

/* However long it takes a provider to reuse an object's memory, the new object starts clean. */
TEST(may_be_made_and_freed_without_end)
{
	for (int i = 0; i < 600; i++) {
		DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 1);
		DAT_CONTEXT context;

		succeeds(dat_get_consumer_context(evd, &context));
		assert_int_equal(context.as_64, 0);
		succeeds(dat_set_consumer_context(evd, COOKIE(1)));
		succeeds(post_software_event(evd, NULL));
		succeeds(dat_evd_free(evd));
	}
}

#define needs_pointer(call) fails_with(call, DAT_INVALID_PARAMETER)

TEST(results_need_somewhere_to_go)
{
	make_objects();
	needs_pointer(dat_get_handle_type(HANDLE(PZ), NULL));
	needs_pointer(dat_get_consumer_context(HANDLE(PZ), NULL));
	needs_pointer(dat_pz_create(self.ia, NULL));
	needs_pointer(dat_pz_query(HANDLE(PZ), DAT_PZ_FIELD_ALL, NULL));
	needs_pointer(dat_evd_create(self.ia, 4, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, NULL));
	needs_pointer(dat_evd_query(HANDLE(EVD), DAT_EVD_FIELD_ALL, NULL));
	needs_pointer(dat_evd_dequeue(HANDLE(EVD), NULL));
	needs_pointer(dat_evd_wait(HANDLE(EVD), 0, 1, NULL, ANY));
	needs_pointer(dat_evd_wait(HANDLE(EVD), 0, 1, ANY, NULL));
	needs_pointer(dat_cno_create(self.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, NULL));
	needs_pointer(dat_cno_fd_create(self.ia, NULL, ANY));
	needs_pointer(dat_cno_fd_create(self.ia, ANY, NULL));
	needs_pointer(dat_cno_query(HANDLE(CNO), DAT_CNO_FIELD_ALL, NULL));
	needs_pointer(dat_cno_wait(HANDLE(CNO), 0, NULL));
	needs_pointer(dat_cno_trigger(HANDLE(CNO), NULL));
	needs_pointer(dat_ep_create(self.ia, self.pz, model->receive_evd, model->request_evd,
				    model->connect_evd, NULL, NULL));
	needs_pointer(dat_ep_query(HANDLE(EP), DAT_EP_FIELD_ALL, NULL));
	needs_pointer(dat_ep_modify(HANDLE(EP), DAT_EP_FIELD_PZ_HANDLE, NULL));
	needs_pointer(dat_lmr_query(HANDLE(LMR), DAT_LMR_FIELD_ALL, NULL));
	needs_pointer(dat_rmr_create(self.pz, NULL));
	needs_pointer(dat_rmr_query(HANDLE(RMR), DAT_RMR_FIELD_ALL, NULL));
	needs_pointer(dat_srq_create(self.ia, self.pz, NULL, ANY));
	needs_pointer(dat_srq_create(self.ia, self.pz, &(DAT_SRQ_ATTR){ 4, 1, 0 }, NULL));
	needs_pointer(dat_srq_query(HANDLE(SRQ), DAT_SRQ_FIELD_ALL, NULL));
	needs_pointer(dat_psp_create(self.ia, 1, request_evd, DAT_PSP_CONSUMER_FLAG, NULL));
	needs_pointer(dat_psp_create_any(self.ia, NULL, request_evd, DAT_PSP_CONSUMER_FLAG, ANY));
	needs_pointer(dat_psp_query(HANDLE(PSP), DAT_PSP_FIELD_ALL, NULL));
	needs_pointer(dat_rsp_create(self.ia, 1, model->ep, request_evd, NULL));
	needs_pointer(dat_rsp_query(HANDLE(RSP), DAT_RSP_FIELD_ALL, NULL));
	needs_pointer(dat_csp_query(HANDLE(CSP), DAT_CSP_FIELD_ALL, NULL));
	needs_pointer(dat_cr_query(HANDLE(CR), DAT_CR_FIELD_ALL, NULL));
}
