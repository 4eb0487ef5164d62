/* SPDX-License-Identifier: BSD-2-Clause */
/* Many threads on one IA. This is the test to run under ThreadSanitizer. */
#include "flow.h"

#define THREADS 16
/* Enough calls in a row for a thread to be granted the adapter's lock without the mutex. */
#define LONG_STREAK 3000

static void *churn(void *argument)
{
	uint64_t random = test_seed() * THREADS + (uintptr_t)argument;
	DAT_EVD_HANDLE idle = make_evd(DAT_EVD_DTO_FLAG, 1);

	for (unsigned int i = stress_count(10); i; i--) {
		flow_cycle(&random);
		if (!random_below(&random, 8))
			succeeds(dat_ia_close(open_ia(NULL), DAT_CLOSE_GRACEFUL_FLAG));
		for (int polls = random_below(&random, 8) ? 0 : LONG_STREAK; polls; polls--)
			expect_empty(idle);
	}
	return NULL;
}

TEST(connect_post_poll_and_free)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(churn, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

struct crowd {
	struct end *end;
	atomic_uint posted;
	atomic_uint sent;
	atomic_uint received;
};

static void take_one(DAT_EVD_HANDLE evd, atomic_uint *count)
{
	DAT_EVENT event;

	if (dat_evd_dequeue(evd, &event) != DAT_SUCCESS)
		return;
	assert_int_equal(dto_of(event).status, DAT_DTO_SUCCESS);
	++*count;
}

/* Each thread has one message in flight at most, but anyone may take its completions. */
static void *share_endpoint(void *argument)
{
	struct crowd *crowd = argument;
	const struct end *end = crowd->end;

	for (unsigned int i = 10 * stress_count(10); i; i--) {
		unsigned int ticket;

		post(end->peer, RECEIVE, .length = 8);
		post(end, SEND, .length = 8);
		ticket = ++crowd->posted;
		await((take_one(end->request_evd, &crowd->sent),
		       take_one(end->peer->receive_evd, &crowd->received),
		       crowd->sent >= ticket && crowd->received >= ticket));
	}
	return NULL;
}

TEST(share_one_endpoint)
{
	struct crowd crowd = { .end = make_pair(.depth = 2 * THREADS) };
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(share_endpoint, &crowd);
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	assert_int_equal(crowd.sent, crowd.posted);
	assert_int_equal(crowd.received, crowd.posted);
	expect_quiet(crowd.end->request_evd);
	expect_quiet(crowd.end->peer->receive_evd);
}
