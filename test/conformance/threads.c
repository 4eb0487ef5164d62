/* SPDX-License-Identifier: BSD-2-Clause */
/* One IA used from many threads, each with a small stack. */
#include "harness/control.h"

#include <sched.h>

#define THREADS 4
#define MANY_THREADS 20
#define MESSAGES 100

static struct end *shared_end;

static void run_threads(size_t count, void *(*function)(void *), void (*meanwhile)(void))
{
	pthread_t threads[MANY_THREADS];

	for (uintptr_t i = 0; i < count; i++)
		threads[i] = start_thread(function, (void *)i);
	if (meanwhile)
		meanwhile();
	for (size_t i = 0; i < count; i++)
		join_thread(threads[i]);
}

static void *live_a_whole_life(void *index)
{
	for (int round = 0; round < 3; round++) {
		struct end *a = make_pair(.memory = 100 * KiB);

		for (int i = 0; i < 10; i++)
			assert_usable(a);
		fill(a->bytes, 100 * KiB, (uintptr_t)index);
		perform(a, WRITE, .length = 100 * KiB);
		assert_filled(a->peer->bytes, 100 * KiB, (uintptr_t)index);
		disconnect_pair(a);
		succeeds(dat_ep_free(a->ep));
		succeeds(dat_lmr_free(a->memory.lmr));
		succeeds(dat_evd_free(a->receive_evd));
	}
	return NULL;
}

TEST(each_with_its_own_connections)
{
	run_threads(THREADS, live_a_whole_life, NULL);
}

static void *open_and_close(void *unused)
{
	for (int i = 0; i < 40; i++) {
		DAT_IA_HANDLE ia = open_ia(NULL);
		DAT_PZ_HANDLE pz;

		succeeds(dat_pz_create(ia, &pz));
		succeeds(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	}
	return unused;
}

TEST(opening_and_closing_at_once)
{
	run_threads(THREADS, open_and_close, NULL);
}

static void *send_numbered(void *index)
{
	for (uint64_t i = 0; i < MESSAGES; i++) {
		uint64_t number = i * THREADS + (uintptr_t)index;

		((uint64_t *)shared_end->bytes)[number] = number;
		post(shared_end, SEND, .length = 8, .offset = number * 8, .cookie = number);
	}
	return NULL;
}

/* Whatever order the posts were taken in, the completions and the messages must agree on it. */
static void check_numbered(void)
{
	const struct end *receiver = shared_end->peer;
	uint64_t next[THREADS] = {};

	for (uint64_t i = 0; i < THREADS * MESSAGES; i++) {
		uint64_t number;

		expect_done(receiver, RECEIVE, i, 8);
		number = ((uint64_t *)receiver->bytes)[i];
		assert_int_equal(number / THREADS, next[number % THREADS]++);
		expect_done(shared_end, SEND, number, 8);
	}
}

TEST(posting_on_one_endpoint)
{
	shared_end = make_pair(.depth = THREADS * MESSAGES);
	for (uint64_t i = 0; i < THREADS * MESSAGES; i++)
		post(shared_end->peer, RECEIVE, .length = 8, .offset = i * 8, .cookie = i);
	run_threads(THREADS, send_numbered, check_numbered);
}

static atomic_int taken[THREADS * MESSAGES], taken_count;

static bool take_one(void)
{
	DAT_EVENT event;

	if (dat_evd_dequeue(shared_end->request_evd, &event) == DAT_SUCCESS) {
		assert_int_equal(dto_of(event).status, DAT_DTO_SUCCESS);
		assert_int_equal(taken[dto_of(event).user_cookie.as_64]++, 0);
		taken_count++;
	}
	return taken_count == THREADS * MESSAGES;
}

static void *take_until_done(void *unused)
{
	await(take_one());
	return unused;
}

static void write_numbered(void)
{
	for (uint64_t i = 0; i < THREADS * MESSAGES; i++)
		post(shared_end, WRITE, .length = 8, .cookie = i);
}

TEST(dequeuing_from_one_evd)
{
	shared_end = make_pair(.depth = THREADS * MESSAGES);
	run_threads(THREADS, take_until_done, write_numbered);
}

static void *echo(void *argument)
{
	const struct end *end = argument;

	for (uint64_t i = 0; i < MESSAGES; i++) {
		post(end, RECEIVE, .length = 8, .cookie = i + 1);
		if (rank == 0)
			perform(end, SEND, .length = 8, .offset = 8);
		expect_done(end, RECEIVE, i, 8);
		if (rank == 1)
			perform(end, SEND, .length = 8, .offset = 8);
	}
	return NULL;
}

TEST_ON_RANKS(2, waiting_at_once_miss_no_wakeup)
{
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++) {
		struct end *end = make_rank_end();

		post(end, RECEIVE, .length = 8);
		barrier();
		threads[i] = start_thread(echo, end);
	}
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

static struct end *pairs[MANY_THREADS];
static atomic_uint exchanging;
static atomic_bool finished;

/* Even threads poll, and odd ones wait. */
static DAT_EVENT take_event(uintptr_t thread, DAT_EVD_HANDLE evd)
{
	return thread % 2 ? next_event(evd) : poll_event(evd);
}

static void exchange(uintptr_t thread, uint64_t number)
{
	const struct end *a = pairs[thread], *b = a->peer;
	DAT_EVENT event;

	fill(a->bytes, 100, thread + number);
	post(b, RECEIVE, .length = 100, .cookie = number);
	post(a, SEND, .length = 100, .cookie = number);
	event = take_event(thread, b->receive_evd);
	check_completion(&event, b, RECEIVE, number, DAT_DTO_SUCCESS);
	assert_filled(b->bytes, 100, thread + number);
	event = take_event(thread, a->request_evd);
	check_completion(&event, a, SEND, number, DAT_DTO_SUCCESS);
}

static void *exchange_until_finished(void *index)
{
	uint64_t number = 0;

	while (number < 10)
		exchange((uintptr_t)index, number++);
	exchanging++;
	while (!finished) {
		exchange((uintptr_t)index, number++);
		sched_yield();
	}
	return NULL;
}

/* Each of @count threads has a pair with EVDs of its own. @meanwhile must set finished. */
static void run_exchanges(size_t count, void (*meanwhile)(void))
{
	for (size_t i = 0; i < count; i++)
		pairs[i] = make_pair();
	exchanging = 0;
	finished = false;
	run_threads(count, exchange_until_finished, meanwhile);
}

static void finish_when_all_have_run(void)
{
	await(exchanging == MANY_THREADS);
	finished = true;
}

TEST(twenty_with_disjoint_evds_and_endpoints)
{
	run_exchanges(MANY_THREADS, finish_when_all_have_run);
}

static void join_evds_by_endpoints(void)
{
	await(exchanging == THREADS);
	for (size_t i = 0; i < THREADS; i++) {
		const struct end *bridge =
			make_end(.receive_evd = pairs[i]->peer->receive_evd,
				 .request_evd = pairs[(i + 1) % THREADS]->request_evd);

		if (i % 2)
			succeeds(dat_ep_free(bridge->ep));
	}
	finished = true;
}

TEST(a_new_endpoint_may_join_evds_that_others_are_using)
{
	for (int round = 0; round < 3; round++)
		run_exchanges(THREADS, join_evds_by_endpoints);
}

static void join_evds_by_a_cno(void)
{
	const DAT_CNO_HANDLE cno = make_cno();

	await(exchanging == THREADS);
	for (size_t i = 0; i < THREADS; i++)
		succeeds(dat_evd_modify_cno(pairs[i]->peer->receive_evd, cno));
	for (size_t i = 0; i < THREADS; i++)
		succeeds(dat_evd_modify_cno(pairs[i]->peer->receive_evd, DAT_HANDLE_NULL));
	succeeds(dat_cno_free(cno));
	finished = true;
}

TEST(a_cno_may_join_evds_that_others_are_using)
{
	for (int round = 0; round < 3; round++)
		run_exchanges(THREADS, join_evds_by_a_cno);
}

TEST(waiters_still_wake_after_their_evds_are_joined)
{
	const DAT_CNO_HANDLE cno = make_cno();
	struct waiter *waiters[THREADS];

	for (size_t i = 0; i < THREADS; i++) {
		pairs[i] = make_pair();
		post(pairs[i], RECEIVE, .length = 8, .cookie = i);
		waiters[i] = start_waiter(pairs[i]->receive_evd, 1);
	}
	pause_for(QUIET_TIME);
	make_end(.receive_evd = pairs[0]->receive_evd, .request_evd = pairs[1]->receive_evd);
	for (size_t i = 1; i < THREADS; i++)
		succeeds(dat_evd_modify_cno(pairs[i]->receive_evd, cno));
	for (size_t i = 0; i < THREADS; i++) {
		post(pairs[i]->peer, SEND, .length = 8);
		succeeds(finish_waiter(waiters[i]));
		check_completion(&waiters[i]->event, pairs[i], RECEIVE, i, DAT_DTO_SUCCESS);
	}
}

static DAT_SRQ_HANDLE shared_srq;
static struct memory srq_memory;

static void supply_srq(uint64_t slot)
{
	DAT_LMR_TRIPLET range = local_range(&srq_memory, slot * 100, 100);

	succeeds(dat_srq_post_recv(shared_srq, 1, &range, COOKIE(slot)));
}

static void *send_through_srq(void *index)
{
	const uintptr_t thread = (uintptr_t)index;
	const struct end *a = pairs[thread];

	for (uint64_t i = 0; i < MESSAGES / 2; i++) {
		DAT_EVENT event;
		uint64_t slot;

		fill(a->bytes, 100, i * THREADS + thread);
		post(a, SEND, .length = 100, .cookie = i);
		event = take_event(thread, a->peer->receive_evd);
		slot = dto_of(event).user_cookie.as_64;
		check_completion(&event, a->peer, RECEIVE, slot, DAT_DTO_SUCCESS);
		assert_filled(srq_memory.bytes + slot * 100, 100, i * THREADS + thread);
		supply_srq(slot);
		expect_done(a, SEND, i, 100);
	}
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	return NULL;
}

static void expect_one_disconnect_each(void)
{
	const DAT_EVD_HANDLE evd = pairs[0]->peer->connect_evd;
	unsigned int seen = 0;

	for (size_t n = 0; n < THREADS; n++) {
		const DAT_EVENT event = expect_event(evd, DAT_CONNECTION_EVENT_DISCONNECTED);

		for (size_t i = 0; i < THREADS; i++)
			if (event.event_data.connect_event_data.ep_handle == pairs[i]->peer->ep)
				seen |= 1U << i;
	}
	assert_int_equal(seen, (1U << THREADS) - 1);
}

TEST(sharing_an_srq_and_a_connect_evd)
{
	const DAT_EVD_HANDLE connect_evd = make_evd(DAT_EVD_CONNECTION_FLAG, 2 * THREADS);
	DAT_SRQ_ATTR attr = { .max_recv_dtos = THREADS, .max_recv_iov = 1 };

	succeeds(dat_srq_create(self.ia, self.pz, &attr, &shared_srq));
	srq_memory = make_memory(THREADS * 100, ALL_ACCESS);
	for (size_t i = 0; i < THREADS; i++) {
		supply_srq(i);
		pairs[i] = make_end();
		connect_ends(pairs[i], make_end(.srq = shared_srq, .connect_evd = connect_evd));
	}
	run_threads(THREADS, send_through_srq, expect_one_disconnect_each);
}

static void post_and_poll(void *argument)
{
	const struct end *a = argument;
	DAT_EVENT refused;

	for (size_t length = 8; length <= 256 * KiB; length *= 32) {
		post(a->peer, RECEIVE, .length = length);
		for (enum op_kind kind = SEND; kind <= READ; kind++) {
			post(a, kind, .length = length);
			assert_int_equal(dto_of(poll_event(a->request_evd)).status,
					 DAT_DTO_SUCCESS);
		}
		poll_event(a->peer->receive_evd);
	}
	/* A key that the peer refuses takes both calls through their error paths. */
	post(a, WRITE, .length = 8, .remote_offset = a->memory.size);
	refused = poll_event(a->request_evd);
	if (!is_iwarp())
		assert_int_equal(dto_of(refused).status, DAT_DTO_ERR_REMOTE_ACCESS);
	poll_event(a->connect_evd);
	poll_event(a->peer->connect_evd);
}

TEST(posts_and_dequeues_are_no_cancellation_points)
{
	run_with_cancel_pending(post_and_poll, make_pair(.memory = 256 * KiB));
}
