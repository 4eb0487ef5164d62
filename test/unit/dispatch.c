/* SPDX-License-Identifier: BSD-2-Clause */
/* Every call reaches its own slot of the provider's table, and a bad handle reaches none. */
#include "test/unit/unit.h"

#include <dat2/dat_diagnostics.h>
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#define ANSWER 0x4242

static const DAT_PROVIDER_INFO info = { "own", 2, 0, DAT_FALSE };
static const DAT_CONTEXT context;
static const DAT_REGION_DESCRIPTION region;
static const DAT_OS_WAIT_PROXY_AGENT agent;

static DAT_PROVIDER table;
static DAT_PROVIDER *object = &table; /* its address serves as any handle */
static DAT_IA_HANDLE ia;

/* What CHECK() passes, and the subtype that it expects for the bad ones. */
static DAT_HANDLE good;
static DAT_HANDLE bad;
static DAT_RETURN_SUBTYPE refusal;

/* Stands in for any function: the caller's further arguments are simply not read. */
static DAT_RETURN answer(DAT_HANDLE handle)
{
	return handle == &object ? ANSWER : DAT_INTERNAL_ERROR;
}

#define CHECK(call, ...)                                                               \
	do {                                                                           \
		table.call##_func = (typeof(table.call##_func))(void (*)(void))answer; \
		check(dat_##call(good, ##__VA_ARGS__), dat_##call(bad, ##__VA_ARGS__), \
		      dat_##call(NULL, ##__VA_ARGS__), #call);                         \
		table.call##_func = NULL;                                              \
	} while (0)

static void check(DAT_RETURN of_good, DAT_RETURN of_bad, DAT_RETURN of_null, const char *call)
{
	if (of_good != ANSWER || of_bad != DAT_FAILURE(DAT_INVALID_HANDLE, refusal) ||
	    of_null != of_bad)
		fail_msg("dat_%s gave %#x, %#x and %#x", call, of_good, of_bad, of_null);
}

static void use_handles(DAT_HANDLE good_one, DAT_HANDLE bad_one, DAT_RETURN_SUBTYPE subtype)
{
	good = good_one;
	bad = bad_one;
	refusal = subtype;
}

TEST(calls_on_an_ia_get_the_providers_object)
{
	use_handles(ia, &object, DAT_INVALID_HANDLE_IA);
	CHECK(ia_query, 0, 0, 0, 0, 0);
	CHECK(pz_create, 0);
	CHECK(lmr_create, 0, region, 0, 0, 0, 0, 0, 0, 0, 0, 0);
	CHECK(lmr_sync_rdma_read, 0, 0);
	CHECK(lmr_sync_rdma_write, 0, 0);
	CHECK(evd_create, 0, 0, 0, 0);
	CHECK(cno_create, agent, 0);
	CHECK(cno_fd_create, 0, 0);
	CHECK(ep_create, 0, 0, 0, 0, 0, 0);
	CHECK(ep_create_with_srq, 0, 0, 0, 0, 0, 0, 0);
	CHECK(srq_create, 0, 0, 0);
	CHECK(psp_create, 0, 0, 0, 0);
	CHECK(psp_create_any, 0, 0, 0, 0);
	CHECK(rsp_create, 0, 0, 0, 0);
	CHECK(csp_create, 0, 0, 0, 0);
}

TEST(calls_on_any_handle_take_both_kinds)
{
	DAT_HANDLE handles[] = { ia, &object };

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		use_handles(handles[i], DAT_UL_TO_IA_HANDLE(9), DAT_INVALID_HANDLE1);
		CHECK(set_consumer_context, context);
		CHECK(get_consumer_context, 0);
		CHECK(get_handle_type, 0);
	}
}

TEST(calls_on_other_objects_refuse_an_ia)
{
	use_handles(&object, ia, DAT_INVALID_HANDLE_PZ);
	CHECK(pz_query, 0, 0);
	CHECK(pz_free);
	CHECK(rmr_create, 0);
	CHECK(rmr_create_for_ep, 0);

	use_handles(&object, ia, DAT_INVALID_HANDLE_LMR);
	CHECK(lmr_query, 0, 0);
	CHECK(lmr_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_RMR);
	CHECK(rmr_query, 0, 0);
	CHECK(rmr_bind, 0, 0, 0, 0, 0, context, 0, 0);
	CHECK(rmr_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_EVD_REQUEST);
	CHECK(evd_modify_cno, 0);
	CHECK(evd_enable);
	CHECK(evd_disable);
	CHECK(evd_wait, 0, 0, 0, 0);
	CHECK(evd_set_unwaitable);
	CHECK(evd_clear_unwaitable);
	CHECK(evd_query, 0, 0);
	CHECK(evd_resize, 0);
	CHECK(evd_post_se, 0);
	CHECK(evd_dequeue, 0);
	CHECK(evd_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_CNO);
	CHECK(cno_modify_agent, agent);
	CHECK(cno_query, 0, 0);
	CHECK(cno_wait, 0, 0);
	CHECK(cno_trigger, 0);
	CHECK(cno_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_EP);
	CHECK(ep_query, 0, 0);
	CHECK(ep_modify, 0, 0);
	CHECK(ep_get_status, 0, 0, 0);
	CHECK(ep_recv_query, 0, 0);
	CHECK(ep_set_watermark, 0, 0);
	CHECK(ep_reset);
	CHECK(ep_free);
	CHECK(ep_connect, 0, 0, 0, 0, 0, 0, 0);
	CHECK(ep_dup_connect, 0, 0, 0, 0, 0);
	CHECK(ep_common_connect, 0, 0, 0, 0);
	CHECK(ep_disconnect, 0);
	CHECK(ep_post_send, 0, 0, context, 0);
	CHECK(ep_post_send_with_invalidate, 0, 0, context, 0, 0, 0);
	CHECK(ep_post_recv, 0, 0, context, 0);
	CHECK(ep_post_rdma_read, 0, 0, context, 0, 0);
	CHECK(ep_post_rdma_read_to_rmr, 0, context, 0, 0);
	CHECK(ep_post_rdma_write, 0, 0, context, 0, 0);

	use_handles(&object, ia, DAT_INVALID_HANDLE_SRQ);
	CHECK(srq_query, 0, 0);
	CHECK(srq_resize, 0);
	CHECK(srq_set_lw, 0);
	CHECK(srq_post_recv, 0, 0, context);
	CHECK(srq_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_PSP);
	CHECK(psp_query, 0, 0);
	CHECK(psp_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_RSP);
	CHECK(rsp_query, 0, 0);
	CHECK(rsp_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_CSP);
	CHECK(csp_query, 0, 0);
	CHECK(csp_free);

	use_handles(&object, ia, DAT_INVALID_HANDLE_CR);
	CHECK(cr_query, 0, 0);
	CHECK(cr_accept, 0, 0, 0);
	CHECK(cr_reject, 0, 0);
	CHECK(cr_handoff, 0);
}

/* Returns the operation's number. */
static DAT_RETURN echo_op(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list)
{
	return handle == &object ? (DAT_RETURN)op : DAT_INTERNAL_ERROR;
}

TEST(extensions_are_dispatched_and_the_repaired_macros_have_their_own_numbers)
{
	DAT_HANDLE handle;
	DAT_UINT64 clock;

	assert_failure(dat_extension_op(ia, 0), DAT_NOT_IMPLEMENTED, 0);
	assert_failure(dat_ib_open_query("own", &handle, 0, NULL, 0, NULL), DAT_NOT_IMPLEMENTED, 0);
	table.handle_extendedop_func = echo_op;
	assert_failure(dat_extension_op(NULL, 0), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	assert_int_equal(dat_extension_op(ia, 0x3001), 0x3001);

	assert_int_equal(dat_ib_start_counter(ia, DCNT_IA_CM), 26);
	assert_int_equal(dat_ib_stop_counter(ia, DCNT_IA_CM), 27);
	assert_int_equal(dat_ib_collective_set_clock(&object, 0, context), 10);
	assert_int_equal(dat_ib_collective_read_clock(&object, &clock), 11);
	assert_int_equal(dat_ib_collective_gatherv(&object, 0, 0, 0, 0, 0, 0, context, 0), 15);
	assert_int_equal(dat_ib_collective_alltoallv(&object, 0, 0, 0, 0, 0, 0, context, 0), 19);
}

TEST(every_code_has_its_name)
{
	const char *subtype;
	const char *type;

	for (DAT_RETURN code = 0; code <= DAT_COMM_NOT_SUPPORTED; code += DAT_ABORT)
		assert_success(dat_strerror(code, &type, NULL));
	for (DAT_RETURN code = 0; code <= DAT_THREAD_SAFETY_NOT_FOUND; code++)
		assert_success(dat_strerror(code, &type, &subtype));

	assert_success(dat_strerror(0x800a0064, &type, &subtype));
	assert_string_equal(type, "DAT_PROVIDER_NOT_FOUND");
	assert_string_equal(subtype, "DAT_NAME_NOT_REGISTERED");
	assert_success(dat_strerror(DAT_NOT_IMPLEMENTED, &type, &subtype));
	assert_string_equal(subtype, "");
	assert_int_equal(dat_strerror(0x80ff00ff, &type, &subtype), DAT_INVALID_PARAMETER);
	assert_string_equal(type, "unknown error");
	assert_string_equal(subtype, "unknown minor error");
	assert_failure(dat_strerror(0, NULL, &subtype), DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
	assert_success(dat_strerror_extension(DAT_IB_ERR, &type));
	assert_string_equal(type, "DAT_IB_ERR");
}

TEST(the_library_knows_its_version)
{
	const DAT_LIBRARY_VERSION *version = dat_library_version();

	assert_string_equal(version->name, "dapl-ng");
	assert_string_equal(version->release, PACKAGE_VERSION);
	assert_int_equal(version->api_major, 2);
	assert_int_equal(version->api_minor, 0);
}

static DAT_RETURN open_ia(DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *handle)
{
	*async_evd = *handle = &object;
	return DAT_SUCCESS;
}

static int set_up(void **)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	table.ia_open_func = open_ia;
	return dat_registry_add_provider(&table, &info) || dat_ia_open("own", 1, &async_evd, &ia);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_on_an_ia_get_the_providers_object),
		cmocka_unit_test(calls_on_any_handle_take_both_kinds),
		cmocka_unit_test(calls_on_other_objects_refuse_an_ia),
		cmocka_unit_test(
			extensions_are_dispatched_and_the_repaired_macros_have_their_own_numbers),
		cmocka_unit_test(every_code_has_its_name),
		cmocka_unit_test(the_library_knows_its_version),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
