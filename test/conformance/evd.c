/* SPDX-License-Identifier: BSD-2-Clause */
/* Event dispatchers: waiting, overflow, resizing and merged streams. */
#include "harness/fixture.h"

static char marks[64];

static DAT_EVD_PARAM query_evd(DAT_EVD_HANDLE evd)
{
	DAT_EVD_PARAM param;

	succeeds(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
	return param;
}

static void post_marks(DAT_EVD_HANDLE evd, int first, int end)
{
	for (int i = first; i < end; i++)
		succeeds(post_software_event(evd, &marks[i]));
}

static void expect_marks(DAT_EVD_HANDLE evd, int first, int end)
{
	for (int i = first; i < end; i++)
		assert_ptr_equal(expect_event(evd, DAT_SOFTWARE_EVENT)
					 .event_data.software_event_data.pointer,
				 &marks[i]);
}

TEST(query_follows_its_state)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG, 5);
	DAT_EVD_PARAM param = query_evd(evd);

	assert_ptr_equal(param.ia_handle, self.ia);
	assert_int_equal(param.evd_qlen, 5);
	assert_int_equal(param.evd_flags, DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG);
	assert_null(param.cno_handle);
	assert_int_equal(param.evd_state & 0xf, DAT_EVD_STATE_ENABLED | DAT_EVD_STATE_WAITABLE);
	succeeds(dat_evd_disable(evd));
	succeeds(dat_evd_set_unwaitable(evd));
	assert_int_equal(query_evd(evd).evd_state & 0xf,
			 DAT_EVD_STATE_DISABLED | DAT_EVD_STATE_UNWAITABLE);
	assert_int_equal(query_evd(self.async_evd).evd_flags, DAT_EVD_ASYNC_FLAG);
}

TEST(arguments_are_checked)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4), refused;
	DAT_EVENT event = { .event_number = DAT_DTO_COMPLETION_EVENT };
	DAT_COUNT more;

	fails_with(dat_evd_create(self.ia, 0, NULL, DAT_EVD_DTO_FLAG, &refused),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_evd_create(self.ia, -1, NULL, DAT_EVD_DTO_FLAG, &refused),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_evd_create(self.ia, 4, NULL, 0x8000, &refused), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_post_se(evd, &event), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_post_se(evd, NULL), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_wait(evd, 0, 0, &event, &more), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_wait(evd, 0, 5, &event, &more), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_resize(evd, 0), DAT_INVALID_PARAMETER);
	fails_with(dat_evd_resize(evd, self.attr.max_evd_qlen + 1), DAT_INVALID_PARAMETER);
	post_marks(evd, 0, 1);
	expect_marks(evd, 0, 1);
}

/* Programs compare these codes whole. */
TEST(empty_and_expired_have_two_forms)
{
	DAT_EVD_HANDLE dto = make_evd(DAT_EVD_DTO_FLAG, 4), other = make_evd(DAT_EVD_CR_FLAG, 4);
	DAT_EVENT event;
	DAT_COUNT more;

	returns_exactly(dat_evd_dequeue(dto, &event), DAT_QUEUE_EMPTY);
	returns_exactly(dat_evd_dequeue(make_evd(DAT_EVD_RMR_BIND_FLAG, 4), &event),
			DAT_QUEUE_EMPTY);
	returns_exactly(dat_evd_dequeue(other, &event), DAT_CLASS_ERROR | DAT_QUEUE_EMPTY);
	returns_exactly(dat_evd_wait(dto, 0, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
	returns_exactly(dat_evd_wait(dto, 100, 1, &event, &more), DAT_TIMEOUT_EXPIRED);
	returns_exactly(dat_evd_wait(other, 100, 1, &event, &more),
			DAT_CLASS_ERROR | DAT_TIMEOUT_EXPIRED);
	succeeds(dat_evd_modify_cno(dto, make_cno()));
	returns_exactly(dat_evd_wait(dto, 100, 1, &event, &more),
			DAT_CLASS_ERROR | DAT_TIMEOUT_EXPIRED);
}

TEST(wait_counts_to_its_threshold)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 8);
	struct waiter *waiter = start_waiter(evd, 3);
	DAT_EVENT event;
	DAT_COUNT more;

	post_marks(evd, 0, 2);
	pause_for(QUIET_TIME);
	assert_false(waiter->returned);
	post_marks(evd, 2, 3);
	succeeds(finish_waiter(waiter));
	assert_ptr_equal(waiter->event.event_data.software_event_data.pointer, &marks[0]);
	assert_int_equal(waiter->more, 2);

	fails_with(dat_evd_wait(evd, 100, 3, &event, &more), DAT_TIMEOUT_EXPIRED);
	assert_int_equal(more, 2);
	succeeds(dat_evd_wait(evd, 0, 2, &event, &more));
	assert_int_equal(more, 1);
	expect_marks(evd, 2, 3);
}

TEST(completions_count_to_a_threshold)
{
	struct end *a = make_pair(), *b = a->peer;
	struct waiter *waiter = start_waiter(b->receive_evd, 4);

	for (uint64_t i = 0; i < 4; i++) {
		pause_for(MILLISECOND);
		assert_false(waiter->returned);
		post(b, RECEIVE, .length = 8, .cookie = i);
		perform(a, SEND, .length = 8);
	}
	succeeds(finish_waiter(waiter));
	check_completion(&waiter->event, b, RECEIVE, 0, DAT_DTO_SUCCESS);
	assert_int_equal(waiter->more, 3);
}

static atomic_bool stop_posting;

static void *post_steadily(void *evd)
{
	while (!stop_posting) {
		succeeds(post_software_event(evd, NULL));
		pause_for(5 * MILLISECOND);
	}
	return NULL;
}

TEST(a_timeout_is_neither_early_nor_restarted)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4096);
	uint64_t start = now();
	pthread_t thread;
	DAT_EVENT event;
	DAT_COUNT more;

	stop_posting = false;
	thread = start_thread(post_steadily, evd);
	fails_with(dat_evd_wait(evd, 30 * MILLISECOND, 4000, &event, &more), DAT_TIMEOUT_EXPIRED);
	assert_true(now() - start >= 30 * MILLISECOND);
	stop_posting = true;
	join_thread(thread);
}

TEST(has_one_waiter_at_a_time)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4);
	struct waiter *waiter = start_waiter(evd, 1);
	DAT_EVENT event;
	DAT_COUNT more;

	fails_with(dat_evd_wait(evd, 0, 1, &event, &more), DAT_INVALID_STATE);
	fails_with(dat_evd_dequeue(evd, &event), DAT_INVALID_STATE);
	post_marks(evd, 0, 1);
	succeeds(finish_waiter(waiter));
	expect_empty(evd);
}

TEST(unwaitable_releases_and_refuses_waiters)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_SOFTWARE_FLAG, 4);
	struct waiter *waiter = start_waiter(evd, 1);
	DAT_EVENT event;
	DAT_COUNT more;

	succeeds(dat_evd_set_unwaitable(evd));
	fails_with(finish_waiter(waiter), DAT_INVALID_STATE);
	post_marks(evd, 0, 2);
	fails_because(dat_evd_wait(evd, 0, 1, &event, &more), DAT_INVALID_STATE,
		      DAT_INVALID_STATE_EVD_UNWAITABLE);
	succeeds(dat_evd_dequeue(evd, &event));
	succeeds(dat_evd_clear_unwaitable(evd));
	expect_marks(evd, 1, 2);
}

TEST(freeing_it_aborts_a_waiter)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, 4);
	struct waiter *waiter = start_waiter(evd, 1);

	succeeds(dat_evd_free(evd));
	fails_with(finish_waiter(waiter), DAT_ABORT);
}

TEST(a_cancelled_waiter_leaves_it_usable)
{
	struct end *a = make_pair();
	const DAT_EVD_HANDLE evds[] = { a->receive_evd, a->connect_evd };

	for (size_t i = 0; i < ARRAY_SIZE(evds); i++) {
		pthread_t thread = start_waiter(evds[i], 1)->thread;

		assert_int_equal(pthread_cancel(thread), 0);
		assert_ptr_equal(join_thread(thread), PTHREAD_CANCELED);
		expect_quiet(evds[i]);
	}
	assert_usable(a);
	disconnect_pair(a);
}

TEST(overflow_is_reported_and_loses_only_the_extra_event)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 3);

	post_marks(evd, 0, 3);
	fails_with(post_software_event(evd, NULL), DAT_QUEUE_FULL);
	assert_int_equal(expect_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, evd), DAT_EVD_OVERFLOW_ERROR);
	expect_marks(evd, 0, 3);
	post_marks(evd, 3, 6);
	expect_marks(evd, 3, 6);
	expect_empty(evd);
}

TEST(a_flood_of_overflows_is_survived)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 1);
	DAT_EVENT event;

	post_marks(evd, 0, 1);
	for (int i = 0; i < 1000; i++)
		fails_with(post_software_event(evd, NULL), DAT_QUEUE_FULL);
	expect_async(DAT_ASYNC_ERROR_EVD_OVERFLOW, evd);
	while (dat_evd_dequeue(self.async_evd, &event) == DAT_SUCCESS)
		assert_int_equal(event.event_number, DAT_ASYNC_ERROR_EVD_OVERFLOW);
	expect_marks(evd, 0, 1);
}

TEST(completions_never_overflow)
{
	struct end *a = make_end(.depth = 64, .request_evd = make_evd(DAT_EVD_DTO_FLAG, 1));
	struct end *b = make_end(.depth = 64, .receive_evd = make_evd(DAT_EVD_DTO_FLAG, 1));

	connect_ends(a, b);
	for (uint64_t i = 0; i < 64; i++)
		post(b, RECEIVE, .length = 8, .cookie = i);
	for (uint64_t i = 0; i < 40; i++)
		post(a, SEND, .length = 8, .cookie = i);
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection(b, DAT_CONNECTION_EVENT_DISCONNECTED);
	for (uint64_t i = 0; i < 40; i++)
		expect_done(a, SEND, i, 8);
	for (uint64_t i = 0; i < 64; i++)
		expect_status(b, RECEIVE, i, i < 40 ? DAT_DTO_SUCCESS : DAT_DTO_ERR_FLUSHED);
}

TEST(connection_events_never_overflow)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CONNECTION_FLAG, 1);
	struct listener listener = make_listener();
	struct end *ends[3];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i] = make_end(.connect_evd = evd);
		succeeds(dat_cr_reject(request_from(ends[i], &listener), 0, NULL));
		await(state_of(ends[i]->ep) == DAT_EP_STATE_DISCONNECTED);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		expect_connection(ends[i], DAT_CONNECTION_EVENT_PEER_REJECTED);
}

TEST(resize_keeps_the_events)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4);

	post_marks(evd, 0, 4);
	expect_marks(evd, 0, 2);
	post_marks(evd, 4, 6);
	succeeds(dat_evd_resize(evd, 5));
	assert_int_equal(query_evd(evd).evd_qlen, 5);
	post_marks(evd, 6, 7);
	succeeds(dat_evd_resize(evd, 60));
	post_marks(evd, 7, 62);
	fails_with(dat_evd_resize(evd, 59), DAT_INVALID_STATE);
	expect_marks(evd, 2, 60);
	succeeds(dat_evd_resize(evd, 2));
	expect_marks(evd, 60, 62);
}

TEST(resize_under_live_endpoints)
{
	struct end *a = make_pair(), *b = a->peer;

	for (uint64_t i = 0; i < 8; i++)
		post(b, RECEIVE, .length = 8, .cookie = i);
	for (uint64_t i = 0; i < 8; i++) {
		perform(a, SEND, .length = 8);
		succeeds(dat_evd_resize(b->receive_evd, 100 + 100 * (DAT_COUNT)i));
	}
	assert_true(query_evd(b->receive_evd).evd_qlen >= 800);
	for (uint64_t i = 0; i < 8; i++)
		expect_done(b, RECEIVE, i, 8);
}

TEST(in_use_cannot_be_freed)
{
	struct listener listener = make_listener();
	struct end *end = make_end();
	const DAT_EVD_HANDLE evds[] = { end->receive_evd, end->request_evd, end->connect_evd,
					listener.evd };

	for (size_t i = 0; i < ARRAY_SIZE(evds); i++)
		fails_because(dat_evd_free(evds[i]), DAT_INVALID_STATE,
			      DAT_INVALID_STATE_EVD_IN_USE);
	post(end, RECEIVE, .length = 8);
	succeeds(dat_ep_free(end->ep));
	succeeds(dat_psp_free(listener.psp));
	for (size_t i = 0; i < ARRAY_SIZE(evds); i++)
		succeeds(dat_evd_free(evds[i]));
}

static void expect_wakeup(struct waiter *waiter, DAT_EVENT_NUMBER number)
{
	succeeds(finish_waiter(waiter));
	assert_int_equal(waiter->event.event_number, number);
}

TEST(every_merged_stream_wakes_a_waiter)
{
	DAT_EVD_HANDLE evd =
		make_evd((DAT_EVD_DEFAULT_FLAG & ~DAT_EVD_ASYNC_FLAG) | DAT_EVD_SOFTWARE_FLAG, 16);
	struct end *a = make_end();
	struct end *b = make_end(.receive_evd = evd, .request_evd = evd, .connect_evd = evd);
	struct waiter *waiter = start_waiter(evd, 1);
	DAT_CONN_QUAL qualifier;
	DAT_CR_HANDLE request;
	DAT_PSP_HANDLE psp;

	post_marks(evd, 0, 1);
	expect_wakeup(waiter, DAT_SOFTWARE_EVENT);

	succeeds(dat_psp_create_any(self.ia, &qualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp));
	waiter = start_waiter(evd, 1);
	start_connect(a, qualifier);
	expect_wakeup(waiter, DAT_CONNECTION_REQUEST_EVENT);
	request = waiter->event.event_data.cr_arrival_event_data.cr_handle;

	waiter = start_waiter(evd, 1);
	succeeds(dat_cr_accept(request, b->ep, 0, NULL));
	expect_wakeup(waiter, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_connection(a, DAT_CONNECTION_EVENT_ESTABLISHED);

	waiter = start_waiter(evd, 1);
	post(b, RECEIVE, .length = 8);
	perform(a, SEND, .length = 8);
	expect_wakeup(waiter, DAT_DTO_COMPLETION_EVENT);

	waiter = start_waiter(evd, 1);
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_wakeup(waiter, DAT_CONNECTION_EVENT_DISCONNECTED);
}

static struct end *make_solicited_pair(void)
{
	DAT_EP_ATTR attr = usual_ep_attr();
	struct end *a;

	attr.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	a = make_pair(.attr = &attr);
	for (uint64_t i = 0; i < 4; i++)
		post(a->peer, RECEIVE, .length = 8, .cookie = i);
	return a;
}

TEST(a_solicited_wait_sleeps_through_other_messages)
{
	struct end *a = make_solicited_pair(), *b = a->peer;
	struct waiter *waiter = start_waiter(b->receive_evd, 1);

	perform(a, SEND, .length = 8);
	perform(a, SEND, .length = 8);
	pause_for(2 * QUIET_TIME);
	assert_false(waiter->returned);
	perform(a, SEND, .length = 8, .flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG);
	succeeds(finish_waiter(waiter));
	check_completion(&waiter->event, b, RECEIVE, 0, DAT_DTO_SUCCESS);
	expect_done(b, RECEIVE, 1, 8);
	expect_done(b, RECEIVE, 2, 8);

	perform(a, SEND, .length = 8);
	assert_int_equal(dto_of(poll_event(b->receive_evd)).user_cookie.as_64, 3);
}

TEST(a_solicited_wait_ends_on_an_error)
{
	struct end *a = make_solicited_pair();
	struct waiter *waiter = start_waiter(a->peer->receive_evd, 1);

	disconnect_pair(a);
	succeeds(finish_waiter(waiter));
	check_completion(&waiter->event, a->peer, RECEIVE, 0, DAT_DTO_ERR_FLUSHED);
}
