/* SPDX-License-Identifier: BSD-2-Clause */
/* Consumer notification objects: waits, descriptors and proxy agents. */
#include "harness/fixture.h"

#include <sys/epoll.h>
#include <unistd.h>

static DAT_EVD_HANDLE make_attached_evd(DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	succeeds(dat_evd_create(self.ia, 16, cno, flags, &evd));
	return evd;
}

static DAT_EVD_HANDLE next_report(DAT_CNO_HANDLE cno)
{
	DAT_EVD_HANDLE evd;

	succeeds(dat_cno_wait(cno, EVENT_TIMEOUT, &evd));
	return evd;
}

static void expect_no_report(DAT_CNO_HANDLE cno)
{
	DAT_EVD_HANDLE evd = &evd;

	returns_exactly(dat_cno_wait(cno, MILLISECOND, &evd), DAT_QUEUE_EMPTY);
	assert_null(evd);
	fails_with(dat_cno_trigger(cno, &evd), DAT_QUEUE_EMPTY);
}

static DAT_CNO_PARAM query_cno(DAT_CNO_HANDLE cno)
{
	DAT_CNO_PARAM param;

	succeeds(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
	assert_ptr_equal(param.ia_handle, self.ia);
	return param;
}

TEST(reports_each_evd_that_has_an_event)
{
	DAT_CNO_HANDLE cno = make_cno();
	DAT_EVD_HANDLE first = make_attached_evd(cno, DAT_EVD_SOFTWARE_FLAG);
	DAT_EVD_HANDLE second = make_attached_evd(cno, DAT_EVD_SOFTWARE_FLAG), evd;

	assert_int_equal(query_cno(cno).proxy_type, DAT_PROXY_TYPE_NONE);
	expect_no_report(cno);
	succeeds(post_software_event(first, NULL));
	succeeds(post_software_event(second, NULL));
	assert_ptr_equal(next_report(cno), first);
	next_event(first);
	succeeds(dat_cno_trigger(cno, &evd));
	assert_ptr_equal(evd, second);
	next_event(second);
	expect_no_report(cno);
}

TEST(reports_again_while_events_remain)
{
	DAT_CNO_HANDLE cno = make_cno();
	DAT_EVD_HANDLE evd = make_attached_evd(cno, DAT_EVD_SOFTWARE_FLAG);

	for (int i = 0; i < 3; i++)
		succeeds(post_software_event(evd, NULL));
	for (int i = 0; i < 3; i++)
		poll_event(next_report(cno));
	expect_no_report(cno);
}

TEST(ignores_a_disabled_evd_and_one_with_a_waiter)
{
	DAT_CNO_HANDLE cno = make_cno();
	DAT_EVD_HANDLE evd = make_attached_evd(cno, DAT_EVD_SOFTWARE_FLAG);
	struct waiter *waiter = start_waiter(evd, 1);

	succeeds(post_software_event(evd, NULL));
	succeeds(finish_waiter(waiter));
	expect_no_report(cno);

	succeeds(dat_evd_disable(evd));
	succeeds(post_software_event(evd, NULL));
	expect_no_report(cno);
	next_event(evd);
	succeeds(dat_evd_enable(evd));
	succeeds(post_software_event(evd, NULL));
	assert_ptr_equal(next_report(cno), evd);
}

TEST(can_be_attached_changed_and_detached)
{
	DAT_CNO_HANDLE first = make_cno(), second = make_cno();
	struct end *a = make_pair(), *b = a->peer;
	DAT_EVD_PARAM param;

	succeeds(dat_evd_modify_cno(b->receive_evd, first));
	succeeds(dat_evd_query(b->receive_evd, DAT_EVD_FIELD_CNO, &param));
	assert_ptr_equal(param.cno_handle, first);
	fails_because(dat_cno_free(first), DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE);
	post(b, RECEIVE, .length = 8);
	perform(a, SEND, .length = 8);
	assert_ptr_equal(next_report(first), b->receive_evd);
	expect_done(b, RECEIVE, 0, 8);

	succeeds(dat_evd_modify_cno(b->receive_evd, second));
	succeeds(dat_cno_free(first));
	post(b, RECEIVE, .length = 8);
	perform(a, SEND, .length = 8);
	assert_ptr_equal(next_report(second), b->receive_evd);
	succeeds(dat_evd_modify_cno(b->receive_evd, DAT_HANDLE_NULL));
	expect_no_report(second);
	succeeds(dat_cno_free(second));
}

TEST(reports_what_was_queued_before_it_was_attached)
{
	DAT_EVD_HANDLE evd = make_evd(DAT_EVD_SOFTWARE_FLAG, 4);
	DAT_CNO_HANDLE cno = make_cno();

	succeeds(post_software_event(evd, NULL));
	succeeds(dat_evd_modify_cno(evd, cno));
	assert_ptr_equal(next_report(cno), evd);
}

TEST_ON_RANKS(2, carries_a_ping_pong)
{
	DAT_CNO_HANDLE cno = make_cno();
	struct end *end = make_rank_end(.receive_evd = make_attached_evd(cno, DAT_EVD_DTO_FLAG));
	DAT_EVENT event;

	post(end, RECEIVE, .length = 8);
	barrier();
	for (uint64_t round = 0; round < 100; round++) {
		post(end, RECEIVE, .length = 8, .cookie = round + 1);
		if (rank == 0)
			perform(end, SEND, .length = 8, .offset = 8);
		succeeds(dat_evd_dequeue(next_report(cno), &event));
		check_completion(&event, end, RECEIVE, round, DAT_DTO_SUCCESS);
		if (rank == 1)
			perform(end, SEND, .length = 8, .offset = 8);
	}
}

static atomic_bool woken;

static void *wait_for_report(void *cno)
{
	DAT_EVD_HANDLE evd = &evd;

	dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &evd);
	woken = true;
	return evd;
}

TEST(losing_its_last_evd_wakes_a_waiter)
{
	DAT_CNO_HANDLE cno = make_cno();
	pthread_t thread;

	woken = false;
	thread = start_thread(wait_for_report, cno);
	/* Nothing shows when the thread has begun to wait, so try until it has. */
	await(dat_evd_free(make_attached_evd(cno, DAT_EVD_DTO_FLAG)) == DAT_SUCCESS && woken);
	assert_null(join_thread(thread));
}

TEST(a_cancelled_waiter_lets_it_be_freed)
{
	DAT_CNO_HANDLE cno = make_cno();
	pthread_t thread = start_thread(wait_for_report, cno);

	pause_for(QUIET_TIME);
	assert_int_equal(pthread_cancel(thread), 0);
	assert_ptr_equal(join_thread(thread), PTHREAD_CANCELED);
	succeeds(dat_cno_free(cno));
}

static bool readable(int epoll, int milliseconds)
{
	struct epoll_event event;

	return epoll_wait(epoll, &event, 1, milliseconds) == 1;
}

TEST_ON_RANKS(2, its_descriptor_works_with_epoll)
{
	struct epoll_event interest = { .events = EPOLLIN };
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	DAT_EVD_HANDLE evd;
	DAT_CNO_HANDLE cno;
	DAT_FD descriptor;
	struct end *end;

	succeeds(dat_cno_fd_create(self.ia, &descriptor, &cno));
	assert_int_equal(query_cno(cno).proxy_type, DAT_PROXY_TYPE_FD);
	assert_int_equal(query_cno(cno).proxy.fd, descriptor);
	assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &interest), 0);
	end = make_rank_end(.receive_evd = make_attached_evd(cno, DAT_EVD_DTO_FLAG));

	for (uint64_t round = 0; round < 10; round++) {
		post(end, RECEIVE, .length = 8, .cookie = round);
		assert_false(readable(epoll, 0));
		barrier();
		perform(end, SEND, .length = 8, .offset = 8);
		assert_true(readable(epoll, EVENT_TIMEOUT / MILLISECOND));
		assert_true(readable(epoll, 0));
		succeeds(dat_cno_trigger(cno, &evd));
		assert_ptr_equal(evd, end->receive_evd);
		expect_done(end, RECEIVE, round, 8);
	}
	close(epoll);
}

struct agent_log {
	atomic_int calls;
	DAT_EVENT event;
};

static void dequeue_for_log(DAT_PVOID instance, DAT_EVD_HANDLE evd)
{
	struct agent_log *log = instance;

	succeeds(dat_evd_dequeue(evd, &log->event));
	log->calls++;
}

TEST(an_agent_is_called_once_and_may_call_back)
{
	struct agent_log log = {};
	DAT_OS_WAIT_PROXY_AGENT agent = { &log, dequeue_for_log };
	struct end *a = make_pair(), *b = a->peer;
	DAT_CNO_HANDLE cno;

	succeeds(dat_cno_create(self.ia, agent, &cno));
	assert_int_equal(query_cno(cno).proxy_type, DAT_PROXY_TYPE_AGENT);
	assert_ptr_equal(query_cno(cno).proxy.agent.instance_data, &log);
	succeeds(dat_evd_modify_cno(b->receive_evd, cno));
	for (uint64_t i = 0; i < 3; i++)
		post(b, RECEIVE, .length = 8, .cookie = i);

	perform(a, SEND, .length = 8);
	await(log.calls == 1);
	check_completion(&log.event, b, RECEIVE, 0, DAT_DTO_SUCCESS);

	perform(a, SEND, .length = 8);
	pause_for(QUIET_TIME);
	expect_done(b, RECEIVE, 1, 8);
	assert_int_equal(log.calls, 1);

	succeeds(dat_cno_modify_agent(cno, agent));
	perform(a, SEND, .length = 8);
	await(log.calls == 2);
	check_completion(&log.event, b, RECEIVE, 2, DAT_DTO_SUCCESS);
}

static void linger(DAT_PVOID instance, DAT_EVD_HANDLE evd)
{
	struct agent_log *log = instance;

	succeeds(dat_evd_free(evd));
	log->calls++;
	pause_for(2 * QUIET_TIME);
	log->calls++;
}

TEST(freeing_it_waits_for_its_agent)
{
	DAT_CNO_HANDLE cno = make_cno();
	struct agent_log log = {};

	succeeds(post_software_event(make_attached_evd(cno, DAT_EVD_SOFTWARE_FLAG), NULL));
	succeeds(dat_cno_modify_agent(cno, (DAT_OS_WAIT_PROXY_AGENT){ &log, linger }));
	await(log.calls);
	succeeds(dat_cno_free(cno));
	assert_int_equal(log.calls, 2);
}
