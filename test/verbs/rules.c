/* SPDX-License-Identifier: BSD-2-Clause */
/* The rules of real drivers that Soft-RoCE lacks, imposed on it one at a time. */
#include "driver.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define VENDOR_QEDR 0x1077
#define VENDOR_HFI1_QIB 0x1175
#define VENDOR_BNXT_RE 0x14e4

static void assert_child_lives(void)
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

/* As libibverbs does for a registration when its fork safety is on. */
static void advise_page_of(const void *byte, int advice)
{
	const uintptr_t page = (uintptr_t)getpagesize();

	assert_int_equal(madvise((void *)((uintptr_t)byte / page * page), page, advice), 0);
}

/* Small buffers lie between free blocks of many sizes, which the library's objects then fill. */
TEST_ON_RANKS(3, a_child_lives_without_the_registered_pages)
{
	static void *buffers[256], *gaps[ARRAY_SIZE(buffers)];
	const char *const adapter = (const char *[]){ "cma", "scm", "ucm" }[rank];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		gaps[i] = malloc(16 * (i + 1));
		buffers[i] = malloc(16 * (i + 1));
	}
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		free(gaps[i]);
	use_driver(adapter);
	assert_usable(make_pair());
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		advise_page_of(buffers[i], MADV_DONTFORK);
	assert_child_lives();
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		advise_page_of(buffers[i], MADV_DOFORK);
		free(buffers[i]);
	}
	assert_usable(make_pair());
}

static const char *stderr_of_a_fork(char text[256])
{
	const int saved = dup(STDERR_FILENO), file = memfd_create("stderr", 0);

	assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
	assert_child_lives();
	dup2(saved, STDERR_FILENO);
	assert_in_range(pread(file, memset(text, 0, 256), 255, 0), 0, 255);
	close(file);
	close(saved);
	return text;
}

TEST(a_fork_that_endangers_the_parent_is_reported_once)
{
	char text[256];

	use_driver("scm");
	assert_string_equal(stderr_of_a_fork(text), "");
	use_driver("scm", .no_copy_on_fork = true);
	assert_non_null(strstr(stderr_of_a_fork(text), "RDMAV_FORK_SAFE=1"));
	assert_string_equal(stderr_of_a_fork(text), "");
}

/* A responder that gets an access event disconnects before the requester has polled. */
TEST_ON_RANKS(3, a_refusal_that_the_peers_disconnect_overtakes_breaks_the_connection)
{
	const char *const adapter = (const char *[]){ "cma", "scm", "ucm" }[rank];
	DAT_RMR_TRIPLET target;
	struct end *end;

	use_driver(adapter);
	end = make_pair();
	target = end->remote;
	target.virtual_address += target.segment_length;
	post(end, WRITE, .length = 8, .remote = &target);
	/* Soft-RoCE queues the completion just after it sets the state. */
	await(driver_calls.qps_destroyed || has_failed(driver_calls.requester));
	succeeds(dat_ep_disconnect(end->peer->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	expect_status(end, WRITE, 0, DAT_DTO_ERR_REMOTE_ACCESS);
}

static uint64_t notifications(DAT_EVD_HANDLE evd)
{
	DAT_UINT64 values[DCNT_EVD_ALL_COUNTERS];

	succeeds(dat_ib_query_counters(evd, DCNT_EVD_ALL_COUNTERS, values, 0));
	return values[DCNT_EVD_DTO_CALLBACK];
}

/* The later endpoints find the CQ in use, and each has more receives than all before it. */
TEST(a_cq_that_cannot_be_resized_does_not_overflow)
{
	const DAT_COUNT depths[] = { 20, 280, 600 };
	struct end *receivers[ARRAY_SIZE(depths)];
	struct waiter *waiter;
	DAT_EVD_HANDLE evd;
	unsigned int cqs;

	use_driver("scm", .no_cq_resize = true);
	evd = make_evd(DAT_EVD_DTO_FLAG, 8);
	succeeds(dat_evd_resize(evd, 1024));
	waiter = start_waiter(evd, 1);
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		receivers[i] = make_end(.depth = depths[i], .receive_evd = evd);
		connect_ends(make_end(.depth = depths[i]), receivers[i]);
	}
	post(receivers[2], RECEIVE);
	perform(receivers[2]->peer, SEND);
	succeeds(finish_waiter(waiter));

	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		for (DAT_COUNT n = 0; n < depths[i]; n++)
			post(receivers[i], RECEIVE);
		for (DAT_COUNT n = 1; n < depths[i]; n++)
			post(receivers[i]->peer, SEND, .flags = SUPPRESS);
		perform(receivers[i]->peer, SEND);
	}
	for (DAT_COUNT n = 0; n < depths[0] + depths[1] + depths[2]; n++)
		assert_int_equal(dto_of(poll_event(evd)).status, DAT_DTO_SUCCESS);
	assert_in_range(notifications(evd), 0, 1);

	cqs = driver_calls.cqs;
	succeeds(dat_ep_free(receivers[0]->ep));
	succeeds(dat_ep_free(receivers[1]->ep));
	assert_true(driver_calls.cqs < cqs);
	assert_usable(receivers[2]);
}

TEST(bnxt_re_is_never_asked_to_resize_a_cq)
{
	use_driver("scm", .vendor = VENDOR_BNXT_RE);
	assert_usable(make_pair(.depth = 200, .receive_evd = make_evd(DAT_EVD_DTO_FLAG, 8)));
	assert_int_equal(driver_calls.cq_resizes, 0);
}

TEST(the_inline_limit_is_a_multiple_of_16)
{
	const uint32_t limits[][2] = { { 101, 96 }, { 96, 96 }, { 80, 80 }, { 50, 48 }, { 1, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		use_driver("scm", .inline_max = limits[i][0]);
		make_end();
		assert_int_equal(driver_calls.inline_max, limits[i][1]);
	}
}

static void read_through_an_rmr(const struct end *end, const struct memory *source)
{
	DAT_LMR_TRIPLET range = local_range(source, 0, 64);
	DAT_RMR_TRIPLET target = remote_range(source, 0, 64);
	DAT_RMR_HANDLE rmr;
	DAT_EVENT event;

	succeeds(dat_rmr_create(self.pz, &rmr));
	succeeds(dat_rmr_bind(rmr, source->lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG,
			      DAT_VA_TYPE_VA, end->ep, COOKIE(0), 0, &target.rmr_context));
	event = expect_event(end->request_evd, DAT_RMR_BIND_COMPLETION_EVENT);
	assert_int_equal(event.event_data.rmr_completion_event_data.status, DAT_RMR_BIND_SUCCESS);
	perform(end->peer, READ, .length = 64, .remote = &target);
	assert_memory_equal(end->peer->bytes, source->bytes, 64);
}

TEST(rmrs_work_where_windows_are_only_claimed)
{
	struct end *end;

	use_driver("scm", .hardware = true, .no_mws = true);
	assert_int_equal(self.provider.rmr_scope_supported, DAT_RMR_SCOPE_PZ);
	end = make_pair();
	fill(end->bytes, 64, 1);
	read_through_an_rmr(end, &end->memory);
}

TEST(an_rmr_on_read_only_memory_breaks_nothing)
{
	struct memory source;
	DAT_LMR_TRIPLET range;
	DAT_RMR_HANDLE rmr;
	struct end *end;
	uint8_t *bytes;

	use_driver("scm", .hardware = true);
	end = make_pair();
	bytes = allocate(4 * KiB);
	fill(bytes, 64, 2);
	assert_int_equal(mprotect(bytes, 4 * KiB, PROT_READ), 0);
	source = register_memory(self.pz, bytes, 4 * KiB, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	read_through_an_rmr(end, &source);

	range = local_range(&source, 0, 64);
	succeeds(dat_rmr_create_for_ep(self.pz, &rmr));
	fails_with(dat_rmr_bind(rmr, source.lmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG,
				DAT_VA_TYPE_VA, end->ep, COOKIE(0), 0, NULL),
		   DAT_MODEL_NOT_SUPPORTED);
	assert_usable(end);
}

static DAT_SRQ_HANDLE make_srq(DAT_COUNT depth)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = depth, .max_recv_iov = 4 };
	DAT_SRQ_HANDLE srq;

	succeeds(dat_srq_create(self.ia, self.pz, &attr, &srq));
	return srq;
}

static bool freeing_waits_for_an_event(void)
{
	const struct end *end = make_end(.srq = make_srq(4));

	driver_event_reads = 0;
	succeeds(dat_ep_free(end->ep));
	return driver_event_reads;
}

TEST(a_last_wqe_event_that_never_comes_is_awaited_once_at_most)
{
	use_driver("scm", .hardware = true, .no_last_wqe_event = true);
	assert_true(freeing_waits_for_an_event());
	assert_false(freeing_waits_for_an_event());
	use_driver("scm", .vendor = VENDOR_QEDR, .no_last_wqe_event = true);
	assert_false(freeing_waits_for_an_event());
}

static void assert_suppressed_requests_are_signalled(void)
{
	struct end *end = make_pair();

	for (uint64_t i = 0; i < 5; i++) {
		post(end->peer, RECEIVE, .cookie = i);
		post(end, SEND, .flags = SUPPRESS);
		expect_done(end->peer, RECEIVE, i, 0);
	}
	expect_quiet(end->request_evd);
	assert_int_equal(driver_calls.unsignalled_requests, 0);
}

TEST(every_request_is_signalled_where_a_flush_hides_how_far_they_got)
{
	use_driver("scm", .vendor = VENDOR_BNXT_RE);
	assert_suppressed_requests_are_signalled();
	use_driver("scm", .hardware = true, .no_posts_after_error = true);
	assert_suppressed_requests_are_signalled();
	use_driver("scm", .hardware = true);
	post(make_pair(), WRITE, .flags = SUPPRESS);
	assert_int_equal(driver_calls.unsignalled_requests, 1);
}

TEST(a_cut_ucm_address_works_on_roce_with_a_lid)
{
	union address cut = {};
	struct listener listener;
	struct end *end;

	use_driver("ucm", .lid = 1);
	memcpy(&cut, &self.address, sizeof(struct sockaddr));
	listener = make_listener();
	end = make_end();
	connect_to(end, cut, listener.qualifier, "");
	accept_request(expect_request(&listener), end, make_end());
	assert_usable(end);
}

TEST(a_solicited_wait_ends_where_solicited_arming_is_refused)
{
	use_driver("scm", .no_solicited_arming = true);
	assert_solicited_wait_ends();
}

static void connect_roce_versions(const char *adapter, enum roce_versions active,
				  enum roce_versions passive, unsigned int v1_paths)
{
	use_driver(adapter, .roce = rank ? passive : active,
		   .loses_roce_v2_datagrams = (rank ? active : passive) == ROCE_V1_ONLY);
	perform(make_rank_end(), WRITE, .length = 8);
	assert_int_equal(driver_calls.roce_v1_paths, v1_paths);
	barrier();
}

TEST_ON_RANKS(2, scm_and_ucm_agree_on_a_roce_version)
{
	const char *const adapters[] = { "scm", "ucm" };

	for (size_t i = 0; i < ARRAY_SIZE(adapters); i++) {
		connect_roce_versions(adapters[i], ROCE_V1_ONLY, ROCE_BOTH, 1);
		connect_roce_versions(adapters[i], ROCE_BOTH, ROCE_V1_ONLY, 1);
	}
	connect_roce_versions("scm", ROCE_BOTH, ROCE_BOTH, 0);
}

TEST(the_advertised_depth_works_where_the_device_overstates_it)
{
	use_driver("scm", .hardware = true, .claimed_depth = 1024);
	assert_in_range(self.attr.max_dto_per_ep, 240, 256);
	assert_usable(make_pair(.depth = self.attr.max_dto_per_ep));
}

TEST(a_port_that_reports_no_message_limit_has_one)
{
	use_driver("scm", .no_message_limit = true);
	assert_int_equal(self.attr.max_message_size, 16 * MiB);
	assert_int_equal(self.attr.max_rdma_size, 16 * MiB);
	assert_usable(make_pair());
}

TEST(ucm_connects_where_the_source_qp_is_garbled)
{
	use_driver("ucm", .garbles_source_qp = true);
	assert_usable(make_pair());
}

TEST(empty_segments_do_not_reach_the_device)
{
	DAT_LMR_TRIPLET segments[3];
	DAT_SRQ_HANDLE srq;
	struct end *end;

	use_driver("scm");
	end = make_pair();
	segments[0] = local_range(&end->memory, 0, 0);
	segments[1] = local_range(&end->memory, 64, 8);
	segments[2] = local_range(&end->memory, 128, 0);
	post(end, RECEIVE, .local = segments, .segments = 3);
	fill(end->peer->bytes, 8, 3);
	perform(end->peer, SEND, .length = 8);
	expect_done(end, RECEIVE, 0, 8);
	assert_filled(end->bytes + 64, 8, 3);
	perform(end, WRITE, .local = segments, .segments = 3, .length = 8);
	post(end, RECEIVE, .local = segments);
	srq = make_srq(4);
	succeeds(dat_srq_post_recv(srq, 3, segments, COOKIE(0)));
	succeeds(dat_srq_post_recv(srq, 1, segments, COOKIE(0)));
	assert_int_equal(driver_calls.empty_segments, 0);
}

/* The disconnect posts a drain WR. */
TEST(an_empty_write_never_has_key_0)
{
	struct end *end;

	use_driver("scm");
	end = make_pair();
	post(end, WRITE, .segments = NO_SEGMENTS, .flags = SUPPRESS);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	assert_int_equal(driver_calls.requests, 2);
	assert_int_equal(driver_calls.zero_rkeys, 0);
}

TEST(a_receive_needs_no_segment_where_the_device_wants_one)
{
	struct end *end;

	use_driver("scm", .no_empty_receives = true);
	end = make_pair();
	post(end, RECEIVE, .segments = NO_SEGMENTS);
	perform(end->peer, SEND);
	expect_done(end, RECEIVE, 0, 0);
	succeeds(dat_srq_post_recv(make_srq(4), 0, NULL, COOKIE(0)));
}

TEST(a_device_without_ud_offers_none)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	use_driver("scm", .hardware = true, .no_datagrams = true);
	assert_false(advertises(DAT_IB_ATTR_UD));
	assert_usable(make_pair());
	fails_with(dat_ia_open((char[]){ "ucm" }, 8, &async_evd, &ia), DAT_MODEL_NOT_SUPPORTED);
}

/* The receiver makes no call while the messages arrive. */
TEST(an_srq_grows_where_the_devices_queue_cannot)
{
	const size_t depth = 40;
	struct end *sender, *receiver;
	DAT_SRQ_HANDLE srq;

	use_driver("scm", .no_srq_resize = true);
	srq = make_srq(4);
	sender = make_end();
	receiver = make_end(.srq = srq);
	connect_ends(sender, receiver);
	succeeds(dat_srq_resize(srq, (DAT_COUNT)depth));
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < depth; i++) {
			DAT_LMR_TRIPLET range = local_range(&receiver->memory, 8 * i, 8);

			succeeds(dat_srq_post_recv(srq, 1, &range, COOKIE(i)));
		}
		fill(sender->bytes, 8 * depth, (uint64_t)round);
		for (size_t i = 0; i < depth; i++)
			perform(sender, SEND, .length = 8, .offset = 8 * i);
		for (size_t i = 0; i < depth; i++)
			expect_done(receiver, RECEIVE, i, 8);
		assert_filled(receiver->bytes, 8 * depth, (uint64_t)round);
	}
}

TEST(writes_are_split_on_qib_and_not_on_hfi1)
{
	use_driver("scm", .vendor = VENDOR_HFI1_QIB, .part = 0x7322);
	perform(make_pair(), WRITE, .length = 64);
	assert_int_equal(driver_calls.requests, 2);
	use_driver("scm", .vendor = VENDOR_HFI1_QIB, .part = 0x24f0);
	perform(make_pair(), WRITE, .length = 64);
	assert_int_equal(driver_calls.requests, 1);
}

TEST(a_post_that_a_failed_qp_refuses_is_flushed)
{
	use_driver("scm", .hardware = true, .no_posts_after_error = true);
	for (int i = 0; i < 2; i++) {
		const enum op_kind kind = i ? RECEIVE : SEND;
		struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
		struct end *end = make_pair();

		perform(end, WRITE);
		assert_int_equal(ibv_modify_qp(driver_calls.requester, &attr, IBV_QP_STATE), 0);
		post(end, kind, .cookie = 7);
		expect_status(end, kind, 7, DAT_DTO_ERR_FLUSHED);
		expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	}
}
