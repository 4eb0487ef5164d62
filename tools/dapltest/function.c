/* SPDX-License-Identifier: BSD-2-Clause */
/* dapltest -T F: single calls, right and wrong, against what DAT says they return. */
#include <stdio.h>
#include <string.h>

#include "dapltest.h"
#include "tools/lib/adapter.h"
#include "tools/lib/link.h"
#include "tools/lib/watch.h"

#define QUEUE_LENGTH 8
#define WAIT_US 100000U

struct test_case {
	const char *description;
	void (*run)(void);
};

/* Each case starts on a fresh adapter with these made, and closing it frees whatever is left. */
static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE transfers, connections, requests;
static uint8_t memory[4096];
static struct buffer buffer = { .data = memory, .size = sizeof(memory) };

static enum {
	PASS,
	FAIL,
	UNSUPP
} verdict;

static unsigned int verdict_counts[UNSUPP + 1];

static bool expect_type(DAT_RETURN status, const char *call, DAT_RETURN_TYPE expected)
{
	DAT_RETURN type = DAT_GET_TYPE(status);

	if (type == expected)
		return true;
	say("%.*s: %s", (int)strcspn(call, "("), call, status_text(status));
	if (verdict == PASS)
		verdict = type == DAT_NOT_IMPLEMENTED || type == DAT_MODEL_NOT_SUPPORTED ? UNSUPP :
											   FAIL;
	return false;
}

static void expect_true(bool holds, const char *condition)
{
	if (holds)
		return;
	say("Not so: %s", condition);
	verdict = FAIL;
}

#define RETURNS(expected, call) expect_type(call, #call, expected)
#define WORKS(call) expect_type(call, #call, DAT_SUCCESS)
#define HOLDS(condition) expect_true(condition, #condition)

static DAT_RETURN open_named(const char *name, DAT_IA_HANDLE *opened)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	return dat_ia_open((DAT_NAME_PTR)name, QUEUE_LENGTH, &async_evd, opened);
}

static DAT_EP_HANDLE new_ep(void)
{
	DAT_EP_HANDLE ep = DAT_HANDLE_NULL;

	WORKS(dat_ep_create(ia, pz, transfers, transfers, connections, NULL, &ep));
	return ep;
}

static DAT_CNO_HANDLE new_cno(void)
{
	DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;

	WORKS(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	return cno;
}

static DAT_PSP_HANDLE new_psp(DAT_CONN_QUAL *qualifier)
{
	DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;

	WORKS(dat_psp_create_any(ia, qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp));
	return psp;
}

static void open_and_close(void)
{
	DAT_IA_HANDLE other;

	if (WORKS(open_named(adapter.name, &other)))
		WORKS(dat_ia_close(other, DAT_CLOSE_GRACEFUL_FLAG));
}

static void open_unknown(void)
{
	DAT_IA_HANDLE other;

	RETURNS(DAT_PROVIDER_NOT_FOUND, open_named("no adapter has this name", &other));
}

static void close_null(void)
{
	RETURNS(DAT_INVALID_HANDLE, dat_ia_close(DAT_HANDLE_NULL, DAT_CLOSE_ABRUPT_FLAG));
}

static void close_in_use(void)
{
	new_ep();
	RETURNS(DAT_INVALID_STATE, dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
}

static void ep_create_free(void)
{
	WORKS(dat_ep_free(new_ep()));
}

static void ep_in_freed_pz(void)
{
	DAT_EP_HANDLE ep;

	WORKS(dat_pz_free(pz));
	RETURNS(DAT_INVALID_HANDLE,
		dat_ep_create(ia, pz, transfers, transfers, connections, NULL, &ep));
}

static void ep_free_with_receive(void)
{
	DAT_EP_HANDLE ep = new_ep();
	DAT_LMR_TRIPLET segment;

	WORKS(buffer_register(&buffer, ia, pz));
	buffer_split(&buffer, 0, buffer.size, 1, &segment);
	WORKS(dat_ep_post_recv(ep, 1, &segment, cookie_of(0), DAT_COMPLETION_DEFAULT_FLAG));
	WORKS(dat_ep_free(ep));
}

static void pz_free_unused(void)
{
	WORKS(dat_pz_free(pz));
}

static void pz_free_with_ep(void)
{
	new_ep();
	RETURNS(DAT_INVALID_STATE, dat_pz_free(pz));
}

static void pz_free_with_lmr(void)
{
	WORKS(buffer_register(&buffer, ia, pz));
	RETURNS(DAT_INVALID_STATE, dat_pz_free(pz));
}

static void register_once(void)
{
	if (WORKS(buffer_register(&buffer, ia, pz)))
		WORKS(dat_lmr_free(buffer.lmr));
}

static void register_twice(void)
{
	register_once();
	register_once();
}

static void register_nothing(void)
{
	RETURNS(DAT_LENGTH_ERROR, buffer_register(&(struct buffer){ 0 }, ia, pz));
}

static void register_without_pz(void)
{
	RETURNS(DAT_INVALID_HANDLE, buffer_register(&buffer, ia, DAT_HANDLE_NULL));
}

static void free_null_lmr(void)
{
	RETURNS(DAT_INVALID_HANDLE, dat_lmr_free(DAT_HANDLE_NULL));
}

static void wait_not_at_all(void)
{
	DAT_EVENT event;
	DAT_COUNT more;

	RETURNS(DAT_TIMEOUT_EXPIRED, dat_evd_wait(requests, 0, 1, &event, &more));
}

static void wait_in_vain(void)
{
	uint64_t start = now_ns();
	DAT_EVENT event;
	DAT_COUNT more;

	RETURNS(DAT_TIMEOUT_EXPIRED, dat_evd_wait(requests, WAIT_US, 1, &event, &more));
	HOLDS(seconds_since(start) * 1e6 >= WAIT_US * 0.99);
}

static void query_ia(void)
{
	DAT_EVD_HANDLE async_evd;
	DAT_IA_ATTR attr;

	if (WORKS(dat_ia_query(ia, &async_evd, DAT_IA_FIELD_ALL, &attr, 0, NULL)))
		HOLDS(attr.ia_address_ptr && attr.max_eps > 0);
}

static void query_cno(void)
{
	DAT_CNO_PARAM param;

	if (WORKS(dat_cno_query(new_cno(), DAT_CNO_FIELD_ALL, &param)))
		HOLDS(param.ia_handle == ia);
}

static void query_evd(void)
{
	DAT_EVD_PARAM param;

	if (WORKS(dat_evd_query(transfers, DAT_EVD_FIELD_ALL, &param)))
		HOLDS(param.evd_qlen >= QUEUE_LENGTH && param.evd_flags == DAT_EVD_DTO_FLAG);
}

static void query_psp(void)
{
	DAT_CONN_QUAL qualifier = 0;
	DAT_PSP_PARAM param;

	if (WORKS(dat_psp_query(new_psp(&qualifier), DAT_PSP_FIELD_ALL, &param)))
		HOLDS(param.conn_qual == qualifier && param.evd_handle == requests);
}

static void query_rsp(void)
{
	DAT_EP_HANDLE ep = new_ep();
	DAT_RSP_HANDLE rsp = DAT_HANDLE_NULL;
	DAT_RSP_PARAM param;

	if (WORKS(listen_on_free_qualifier(ia, ep, requests, &rsp)) &&
	    WORKS(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param)))
		HOLDS(param.conn_qual == settings.qualifier && param.ep_handle == ep);
}

static void query_cr(void)
{
	char greeting[] = "hello";
	DAT_CONN_QUAL qualifier = 0;
	DAT_CR_HANDLE *request;
	DAT_CR_PARAM param;
	DAT_EVENT event;
	DAT_COUNT more;

	new_psp(&qualifier);
	if (!WORKS(dat_ep_connect(new_ep(), adapter.limits.ia_address_ptr, qualifier,
				  DAT_TIMEOUT_INFINITE, sizeof(greeting), greeting,
				  DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG)) ||
	    !WORKS(dat_evd_wait(requests, DAT_TIMEOUT_INFINITE, 1, &event, &more)))
		return;
	request = &event.event_data.cr_arrival_event_data.cr_handle;
	if (WORKS(dat_cr_query(*request, DAT_CR_FIELD_ALL, &param)))
		HOLDS(param.private_data &&
		      !memcmp(param.private_data, greeting, sizeof(greeting)));
	if (WORKS(dat_cr_reject(*request, 0, NULL)))
		WORKS(dat_evd_wait(connections, DAT_TIMEOUT_INFINITE, 1, &event, &more));
}

static void query_ep(void)
{
	DAT_EP_PARAM param;

	if (WORKS(dat_ep_query(new_ep(), DAT_EP_FIELD_ALL, &param)))
		HOLDS(param.ep_state == DAT_EP_STATE_UNCONNECTED && param.pz_handle == pz);
}

static void query_pz(void)
{
	DAT_PZ_PARAM param;

	if (WORKS(dat_pz_query(pz, DAT_PZ_FIELD_ALL, &param)))
		HOLDS(param.ia_handle == ia);
}

static void query_lmr(void)
{
	DAT_LMR_PARAM param;

	if (WORKS(buffer_register(&buffer, ia, pz)) &&
	    WORKS(dat_lmr_query(buffer.lmr, DAT_LMR_FIELD_ALL, &param)))
		HOLDS(param.length == buffer.size && param.lmr_context == buffer.local_key);
}

static void query_rmr(void)
{
	DAT_RMR_PARAM param;
	DAT_RMR_HANDLE rmr;

	if (!adapter.limits.max_rmrs)
		verdict = UNSUPP;
	else if (WORKS(dat_rmr_create(pz, &rmr)) &&
		 WORKS(dat_rmr_query(rmr, DAT_RMR_FIELD_ALL, &param)))
		HOLDS(param.pz_handle == pz);
}

static void query_ia_to_null(void)
{
	DAT_EVD_HANDLE async_evd;

	RETURNS(DAT_INVALID_PARAMETER,
		dat_ia_query(ia, &async_evd, DAT_IA_FIELD_ALL, NULL, 0, NULL));
}

static void query_pz_as_ia(void)
{
	DAT_EVD_HANDLE async_evd;

	RETURNS(DAT_INVALID_HANDLE, dat_ia_query(pz, &async_evd, 0, NULL, 0, NULL));
}

static void query_cno_to_null(void)
{
	RETURNS(DAT_INVALID_PARAMETER, dat_cno_query(new_cno(), DAT_CNO_FIELD_ALL, NULL));
}

static void query_pz_as_cno(void)
{
	RETURNS(DAT_INVALID_HANDLE, dat_cno_query(pz, DAT_CNO_FIELD_ALL, &(DAT_CNO_PARAM){ 0 }));
}

static void query_evd_to_null(void)
{
	RETURNS(DAT_INVALID_PARAMETER, dat_evd_query(transfers, DAT_EVD_FIELD_ALL, NULL));
}

static void query_pz_as_evd(void)
{
	RETURNS(DAT_INVALID_HANDLE, dat_evd_query(pz, DAT_EVD_FIELD_ALL, &(DAT_EVD_PARAM){ 0 }));
}

static void query_psp_to_null(void)
{
	DAT_CONN_QUAL qualifier;

	RETURNS(DAT_INVALID_PARAMETER, dat_psp_query(new_psp(&qualifier), DAT_PSP_FIELD_ALL, NULL));
}

static void query_pz_as_psp(void)
{
	RETURNS(DAT_INVALID_HANDLE, dat_psp_query(pz, DAT_PSP_FIELD_ALL, &(DAT_PSP_PARAM){ 0 }));
}

static const char *const feature_names[] = { "hwconn",	"endpoint",  "pz", "mem",
					     "connmgt", "queryinfo", NULL };

/* Scripts name cases by number, so the order is fixed. */
static const struct test_case *const features[] = {
	(const struct test_case[]){
		{ "an adapter opens and closes", open_and_close },
		{ "an unknown adapter is refused", open_unknown },
		{ "closing no adapter is refused", close_null },
		{ "with an endpoint left, only an abrupt close works", close_in_use },
		{ 0 },
	},
	(const struct test_case[]){
		{ "an endpoint is created and freed", ep_create_free },
		{ "an endpoint in a freed zone is refused", ep_in_freed_pz },
		{ "an endpoint is freed with a receive posted", ep_free_with_receive },
		{ 0 },
	},
	(const struct test_case[]){
		{ "a zone is created and freed", pz_free_unused },
		{ "a zone with an endpoint is not freed", pz_free_with_ep },
		{ "a zone with registered memory is not freed", pz_free_with_lmr },
		{ 0 },
	},
	(const struct test_case[]){
		{ "memory is registered and released", register_once },
		{ "released memory is registered again", register_twice },
		{ "registering no bytes is refused", register_nothing },
		{ "registering in no zone is refused", register_without_pz },
		{ "releasing no region is refused", free_null_lmr },
		{ 0 },
	},
	(const struct test_case[]){
		{ "a wait lasts as long as its timeout", wait_in_vain },
		{ "a wait with timeout 0 returns", wait_not_at_all },
		{ 0 },
	},
	(const struct test_case[]){
		{ "dat_ia_query", query_ia },
		{ "dat_cno_query", query_cno },
		{ "dat_evd_query", query_evd },
		{ "dat_psp_query", query_psp },
		{ "dat_rsp_query", query_rsp },
		{ "dat_cr_query", query_cr },
		{ "dat_ep_query", query_ep },
		{ "dat_pz_query", query_pz },
		{ "dat_lmr_query", query_lmr },
		{ "dat_rmr_query", query_rmr },
		{ "dat_ia_query refuses NULL", query_ia_to_null },
		{ "dat_ia_query refuses another type of handle", query_pz_as_ia },
		{ "dat_cno_query refuses NULL", query_cno_to_null },
		{ "dat_cno_query refuses another type of handle", query_pz_as_cno },
		{ "dat_evd_query refuses NULL", query_evd_to_null },
		{ "dat_evd_query refuses another type of handle", query_pz_as_evd },
		{ "dat_psp_query refuses NULL", query_psp_to_null },
		{ "dat_psp_query refuses another type of handle", query_pz_as_psp },
		{ 0 },
	},
};

/* One more than the index of the feature, or 0 for all; and a bit for each case, or 0 for all. */
static uint32_t feature, chosen;
static uint32_t unused_number;

static void take_word(const char *word)
{
	if (strncmp(word, "case", 4))
		usage_error("expected case0, case1 and so on, found '%s'", word);
	chosen |= 1U << parse_number("case", word + 4, 0, 30);
}

static const struct flag flags[] = {
	FLAG('f', "feature", "NAME", "hwconn, endpoint, pz, mem, connmgt or queryinfo (all)",
	     .number = &feature, .words = feature_names, .min = 1),
	FLAG_NUMBER('i', "iterations", "N", "ignored: no case repeats", &unused_number, 0,
		    INT32_MAX),
	FLAG_NUMBER('t', "threads", "N", "ignored likewise", &unused_number, 0, INT32_MAX),
	FLAG_NUMBER('v', "endpoints", "N", "ignored likewise", &unused_number, 0, INT32_MAX),
	{ 0 },
};

static void validate(void)
{
	uint32_t count = 0;

	if (chosen && !feature)
		usage_error("a case needs its feature, with -f");
	while (feature && features[feature - 1][count].run)
		count++;
	if (chosen >> count)
		usage_error("%s has case0 to case%u", feature_names[feature - 1], count - 1);
}

static void run_case(uint32_t feature_index, uint32_t number)
{
	static const char *const words[] = { "PASS", "FAIL", "UNSUPP" };
	static const char *const statuses[] = { "ok", "failed", "unsupported" };
	const struct test_case *test_case = &features[feature_index][number];
	char name[32];

	snprintf(name, sizeof(name), "%s case%u", feature_names[feature_index], number);
	say("Function feature: %-24s case: %u", feature_names[feature_index], number);
	say("Description: %s", test_case->description);
	task_begin(name, 1, NULL);
	must_succeed(open_named(adapter.name, &ia), "dat_ia_open");
	MUST(dat_pz_create(ia, &pz));
	MUST(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &transfers));
	MUST(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_CONNECTION_FLAG, &connections));
	MUST(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_CR_FLAG, &requests));
	verdict = PASS;
	test_case->run();
	WORKS(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	task_end();
	say("Result: %s", words[verdict]);
	report(&(struct result){ .test = name, .status = statuses[verdict], .count = 1 });
	verdict_counts[verdict]++;
}

static void run(void)
{
	for (uint32_t i = 0; i < ARRAY_SIZE(features); i++)
		for (uint32_t number = 0; features[i][number].run; number++)
			if ((!feature || feature == i + 1) && (!chosen || chosen & 1U << number))
				run_case(i, number);
	if (verdict_counts[FAIL])
		fail("%u of the cases failed", verdict_counts[FAIL]);
	if (!verdict_counts[PASS])
		fail("nothing was tested: %s supports none of these cases", adapter.name);
}

const struct mode function_mode = { flags, take_word, validate, run };
