/* SPDX-License-Identifier: BSD-2-Clause */
/* The library and the allocator, which an MPI replaces as the harness does. */
#include "harness/allocator.h"
#include "harness/control.h"

#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static void exchange_small_things(const struct end *a)
{
	post(a->peer, RECEIVE, .length = 8);
	post(a, WRITE, .length = 8, .flags = SUPPRESS);
	post(a, READ, .length = 8, .flags = SUPPRESS);
	post(a, SEND, .length = 8);
	poll_event(a->request_evd);
	poll_event(a->peer->receive_evd);
	expect_empty(a->receive_evd);
}

TEST(posting_and_polling_allocate_nothing)
{
	unsigned long before = allocations;
	struct end *a = make_pair();

	assert_true(allocations > before);
	exchange_small_things(a);
	before = allocations;
	for (int i = 0; i < 100; i++)
		exchange_small_things(a);
	assert_int_equal(allocations, before);
}

/* Returns whether the call must be made again. */
static bool ran_out(DAT_RETURN status, const char *call)
{
	const bool has_failed = failing_allocation <= allocations;

	failing_allocation = 0;
	if (status == DAT_SUCCESS)
		return false;
	check_return(status, has_failed ? DAT_INSUFFICIENT_RESOURCES : DAT_SUCCESS, DAT_TYPE_MASK,
		     call);
	return true;
}

/* Fails the call's first allocation, then its second, and so on until it succeeds. */
#define persevere(call)                                                             \
	for (unsigned long nth = 1;                                                 \
	     failing_allocation = allocations + nth, ran_out(TRACED(call), #call);) \
	nth++

TEST(each_failure_is_an_error_that_leaves_no_trace)
{
	DAT_SRQ_ATTR srq_attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	struct end a = { .bytes = allocate(4 * KiB) }, *b = make_end();
	struct listener listener = make_listener();
	DAT_HANDLE pz, cno, srq, rmr, psp, requests;
	DAT_CONN_QUAL qualifier;
	DAT_LMR_TRIPLET range;

	a.memory = (struct memory){ .bytes = a.bytes, .size = 4 * KiB };
	persevere(dat_pz_create(self.ia, &pz));
	persevere(dat_cno_create(self.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	persevere(dat_evd_create(self.ia, 4, NULL, DAT_EVD_DTO_FLAG, &a.receive_evd));
	persevere(dat_evd_create(self.ia, 4, NULL, DAT_EVD_DTO_FLAG, &a.request_evd));
	persevere(dat_evd_create(self.ia, 4, NULL, DAT_EVD_CONNECTION_FLAG, &a.connect_evd));
	persevere(dat_evd_create(self.ia, 1, cno, DAT_EVD_CR_FLAG | DAT_EVD_SOFTWARE_FLAG,
				 &requests));
	persevere(post_software_event(requests, NULL));
	persevere(dat_psp_create_any(self.ia, &qualifier, requests, DAT_PSP_CONSUMER_FLAG, &psp));
	persevere(dat_srq_create(self.ia, pz, &srq_attr, &srq));
	persevere(dat_rmr_create(pz, &rmr));
	persevere(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL,
				 (DAT_REGION_DESCRIPTION){ .for_va = a.bytes }, a.memory.size, pz,
				 ALL_ACCESS, DAT_VA_TYPE_VA, &a.memory.lmr, &a.memory.local_key,
				 &a.memory.remote_key, NULL, NULL));
	persevere(dat_ep_create(self.ia, pz, a.receive_evd, a.request_evd, a.connect_evd, NULL,
				&a.ep));

	connect_ends(&a, b);
	disconnect_pair(&a);
	persevere(dat_ep_reset(a.ep));
	succeeds(dat_ep_reset(b->ep));
	accept_request(request_from(&a, &listener), &a, b);
	assert_usable(&a);
	range = local_range(&a.memory, 0, 8);
	succeeds(dat_srq_post_recv(srq, 1, &range, COOKIE(0)));

	succeeds(dat_ep_free(a.ep));
	succeeds(dat_srq_free(srq));
	succeeds(dat_rmr_free(rmr));
	succeeds(dat_lmr_free(a.memory.lmr));
	succeeds(dat_pz_free(pz));
	succeeds(dat_psp_free(psp));
	succeeds(dat_evd_free(requests));
	succeeds(dat_evd_free(a.receive_evd));
	succeeds(dat_evd_free(a.request_evd));
	succeeds(dat_evd_free(a.connect_evd));
	succeeds(dat_cno_free(cno));
}

TEST(a_failed_srq_resize_may_be_repeated)
{
	DAT_SRQ_ATTR attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	const struct memory memory = make_memory(8, ALL_ACCESS);
	DAT_LMR_TRIPLET range = local_range(&memory, 0, 8);
	DAT_SRQ_HANDLE srq;

	succeeds(dat_srq_create(self.ia, self.pz, &attr, &srq));
	persevere(dat_srq_resize(srq, 64));
	for (uint64_t i = 0; i < 64; i++)
		succeeds(dat_srq_post_recv(srq, 1, &range, COOKIE(i)));
	succeeds(dat_srq_free(srq));
}

TEST(a_failed_open_may_be_repeated)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	persevere(dat_ia_open(adapter_name(), 8, &evd, &ia));
	succeeds(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
}

/* Once the call has returned success, want of memory can only be an event. */
TEST(a_connection_attempt_ends_one_way_or_the_other)
{
	struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();
	DAT_CR_HANDLE request = request_from(a, &listener);

	persevere(dat_cr_accept(request, b->ep, 0, NULL));
	next_event(a->connect_evd);
	next_event(b->connect_evd);

	a = make_end();
	persevere(try_connect(a, listener.qualifier, 5 * QUIET_TIME, NULL, 0));
	next_event(a->connect_evd);
	assert_int_equal(state_of(a->ep), DAT_EP_STATE_DISCONNECTED);
	assert_usable(make_pair());
}

static struct cached_lmr cached;

static void replace_own_lmr(void)
{
	cached_lmr_replace(&cached);
}

static void free_end(const struct end *end)
{
	succeeds(dat_ep_free(end->ep));
	succeeds(dat_lmr_free(end->memory.lmr));
	succeeds(dat_evd_free(end->receive_evd));
	succeeds(dat_evd_free(end->request_evd));
	succeeds(dat_evd_free(end->connect_evd));
}

/* Every call that an MPI makes in the life of a connection. */
static void use_a_connection(void)
{
	const struct listener listener = make_listener();
	struct end *a = make_end(), *b = make_end();

	start_connect(a, listener.qualifier);
	succeeds(dat_cr_accept(poll_event(listener.evd).event_data.cr_arrival_event_data.cr_handle,
			       b->ep, 0, NULL));
	expect_established(a, b);
	succeeds(dat_psp_free(listener.psp));
	succeeds(dat_evd_free(listener.evd));
	assert_usable(a);
	exchange_small_things(a);
	post(b, RECEIVE, .length = 8);
	succeeds(dat_ep_disconnect(a->ep, DAT_CLOSE_GRACEFUL_FLAG));
	assert_int_equal(poll_event(b->connect_evd).event_number,
			 DAT_CONNECTION_EVENT_DISCONNECTED);
	free_end(a);
	free_end(b);
}

static void fork_once(void)
{
	const pid_t child = start_child();

	if (!child)
		_exit(EXIT_SUCCESS);
	expect_clean_exit(child);
}

static void run_with_hook(allocator_hook *hook, void (*work)(void))
{
	allocator_hook *before;

	cached_lmr_create(&cached, self.ia);
	before = set_allocator_hook(hook);
	work();
	set_allocator_hook(before);
	assert_true(cached.replacements > 0);
	cached_lmr_free(&cached);
}

/* As MVAPICH2's does. */
TEST(the_allocator_may_free_an_lmr)
{
	run_with_hook(replace_own_lmr, use_a_connection);
}

static sem_t lock_wanted, lock_released;
static atomic_bool finished;

/* Whenever another thread wants the allocator's lock, this one holds it across both LMR calls. */
static void *hold_the_lock(void *unused)
{
	exempt_thread_from_allocator_hook();
	sem_post(&lock_released);
	while (!sem_wait(&lock_wanted) && !finished) {
		replace_own_lmr();
		sem_post(&lock_released);
	}
	return unused;
}

static void wait_for_the_lock(void)
{
	sem_post(&lock_wanted);
	assert_int_equal(sem_wait(&lock_released), 0);
}

static void run_beside_lock_holder(void (*work)(void))
{
	pthread_t holder;

	finished = false;
	sem_init(&lock_wanted, 0, 0);
	sem_init(&lock_released, 0, 0);
	holder = start_thread(hold_the_lock, NULL);
	assert_int_equal(sem_wait(&lock_released), 0);
	run_with_hook(wait_for_the_lock, work);
	finished = true;
	sem_post(&lock_wanted);
	join_thread(holder);
}

TEST(the_allocator_may_wait_for_a_thread_that_registers_memory)
{
	run_beside_lock_holder(use_a_connection);
}

TEST(fork_may_wait_for_a_thread_that_registers_memory)
{
	const struct end *a = make_pair();

	run_beside_lock_holder(fork_once);
	assert_usable(a);
}
