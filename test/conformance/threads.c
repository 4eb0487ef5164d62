/* SPDX-License-Identifier: BSD-2-Clause */
/* One IA used from many threads, each with a small stack. */
#include "harness/fixture.h"

#define THREADS 4
#define MESSAGES 100

static struct end *shared_end;

static void run_threads(void *(*function)(void *), void (*meanwhile)(void))
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(function, (void *)i);
	if (meanwhile)
		meanwhile();
	for (size_t i = 0; i < THREADS; i++)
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
	run_threads(live_a_whole_life, NULL);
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
	run_threads(open_and_close, NULL);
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
	uint64_t next[THREADS] = { 0 };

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
	run_threads(send_numbered, check_numbered);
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
	run_threads(take_until_done, write_numbered);
}

static void *echo(void *argument)
{
	const struct end *end = argument;

	for (uint64_t i = 0; i < MESSAGES; i++) {
		post(end, RECEIVE, .length = 8, .cookie = i);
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

	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(echo, make_rank_end());
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}
