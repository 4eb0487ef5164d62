/* SPDX-License-Identifier: BSD-2-Clause */
/* The threads' records, and the fence that one thread imposes on the others. */
#include "dapl/os/thread.h"

#include "common/pages.h"
#include "dapl/os/clock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RECORDS_PER_BLOCK 32
/* A CPU drains its store buffer within microseconds, and at the latest at a timer interrupt. */
#define STORES_VISIBLE_WITHIN (10 * DAPL_MILLISECOND)

struct block {
	struct dapl_thread records[RECORDS_PER_BLOCK];
	_Atomic(struct block *) next;
};

thread_local struct dapl_thread *dapl_self;

static struct block first_block;
static atomic_uint records_used; /* no record past this count has ever been claimed */
static pthread_key_t exit_key;
static bool has_exit_key;
static atomic_bool has_membarrier;

static bool membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void thread_exited(void *record)
{
	struct dapl_thread *thread = record;

	dapl_self = NULL;
	atomic_store(&thread->claimed, false);
}

void dapl_threads_init(void)
{
	has_exit_key = pthread_key_create(&exit_key, thread_exited) == 0;
	atomic_store(&has_membarrier, membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
}

/* Callers cannot fail, so without memory this returns NULL and they look again for a free record.
 */
static struct block *add_block(struct block *last)
{
	struct block *other = NULL;
	struct block *block = pages_alloc(sizeof(*block));

	if (!block)
		return NULL;
	if (atomic_compare_exchange_strong(&last->next, &other, block))
		return block;
	free(block);
	return other;
}

static struct dapl_thread *claim_record(void)
{
	unsigned int count = 0;

	for (struct block *block = &first_block; block;
	     block = atomic_load(&block->next) ?: add_block(block)) {
		for (size_t i = 0; i < RECORDS_PER_BLOCK; i++) {
			struct dapl_thread *thread = &block->records[i];
			unsigned int used = count++;

			atomic_compare_exchange_strong(&records_used, &used, count);
			if (!atomic_load(&thread->claimed) &&
			    !atomic_exchange(&thread->claimed, true))
				return thread;
		}
	}
	dapl_sleep(DAPL_MILLISECOND);
	return NULL;
}

struct dapl_thread *dapl_thread_self(void)
{
	if (likely(dapl_self))
		return dapl_self;
	while (!dapl_self)
		dapl_self = claim_record();
	dapl_self->id = (pid_t)syscall(SYS_gettid);
	if (has_exit_key)
		pthread_setspecific(exit_key, dapl_self);
	return dapl_self;
}

bool dapl_thread_in_library(void)
{
	return dapl_self && (dapl_self->depth || atomic_load(&dapl_self->inside));
}

/* Visits the records of the other threads until @visit returns true. */
static bool any_other_thread(bool (*visit)(struct dapl_thread *thread))
{
	const unsigned int used = atomic_load(&records_used);
	struct block *block = &first_block;

	for (unsigned int i = 0; i < used; i++) {
		struct dapl_thread *thread;

		if (i && i % RECORDS_PER_BLOCK == 0)
			block = atomic_load(&block->next);
		thread = &block->records[i % RECORDS_PER_BLOCK];
		if (thread != dapl_self && visit(thread))
			return true;
	}
	return false;
}

static bool clear_record(struct dapl_thread *thread)
{
	memset(thread, 0, sizeof(*thread));
	return false;
}

void dapl_threads_atfork_child(void)
{
	any_other_thread(clear_record);
	if (dapl_self)
		dapl_self->id = getpid();
}

bool dapl_can_fence_threads(void)
{
	return atomic_load_explicit(&has_membarrier, memory_order_relaxed);
}

/* A seccomp filter can take membarrier(2) away at any time. No lock is biased after that. */
void dapl_fence_threads(void)
{
	if (dapl_can_fence_threads() && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
		return;
	atomic_store(&has_membarrier, false);
	dapl_sleep(STORES_VISIBLE_WITHIN);
	atomic_thread_fence(memory_order_seq_cst);
}

static bool may_be_reading(struct dapl_thread *thread)
{
	return atomic_load(&thread->locks);
}

static bool wait_for_reader(struct dapl_thread *thread)
{
	enum dapl_rcu_state state = DAPL_RCU_READING;

	atomic_compare_exchange_strong(&thread->rcu, &state, DAPL_RCU_AWAITED);
	for (unsigned int tries = 0; atomic_load(&thread->rcu) == DAPL_RCU_AWAITED; tries++)
		dapl_back_off(tries);
	return false;
}

void dapl_rcu_synchronize(void)
{
	ASSERT(!dapl_self || atomic_load(&dapl_self->rcu) == DAPL_RCU_IDLE);
	/*
	 * Orders the caller's stores before the loads of each thread's count of locks. It pairs
	 * with the increment in lock_mutex(): a thread seen with no lock will see those stores.
	 */
	atomic_thread_fence(memory_order_seq_cst);
	if (!any_other_thread(may_be_reading))
		return;
	dapl_fence_threads();
	any_other_thread(wait_for_reader);
}
