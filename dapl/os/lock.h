/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A mutex that favours the thread that keeps taking it. That thread gets in and out with plain
 * stores, which unlike an atomic operation do not wait for its earlier writes to reach the peer.
 * Any other thread takes the mutex, withdraws the favour and makes up for the missing fence with
 * membarrier(2).
 */
#ifndef DAPL_LOCK_H
#define DAPL_LOCK_H

#include "common/util.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define DAPL_LOCK_OWNER_SLOTS 16

/* A seat is one thread's for good: a thread that is late to see it has lost favour still writes
 * here. */
struct dapl_owner_slot {
	uintptr_t thread;
	atomic_bool inside;
};

struct dapl_lock {
	_Atomic(struct dapl_owner_slot *) biased;
	struct dapl_owner_slot *held_from; /* NULL while it is held through the mutex */
	pthread_mutex_t mutex;
	uintptr_t last_thread;
	unsigned int streak;
	bool can_bias;
	struct dapl_owner_slot unbiased;
	struct dapl_owner_slot owner_slots[DAPL_LOCK_OWNER_SLOTS];
};

void dapl_lock_init(struct dapl_lock *lock);
void dapl_lock_destroy(struct dapl_lock *lock);
void dapl_lock_mutex(struct dapl_lock *lock);
void dapl_unlock_mutex(struct dapl_lock *lock);
/* One step of waiting for a thread that needs the lock. */
void dapl_lock_yield(struct dapl_lock *lock, unsigned int tries);

static inline uintptr_t dapl_this_thread(void)
{
#ifdef HAVE_BUILTIN_THREAD_POINTER
	return (uintptr_t)__builtin_thread_pointer();
#else
	return (uintptr_t)pthread_self();
#endif
}

/* For code that never lets go of the lock in between. Returns NULL unless this thread is favoured.
 */
static ALWAYS_INLINE struct dapl_owner_slot *dapl_lock_biased(struct dapl_lock *lock)
{
	struct dapl_owner_slot *owner_slot =
		atomic_load_explicit(&lock->biased, memory_order_acquire);

	if (unlikely(owner_slot->thread != dapl_this_thread()))
		return NULL;
	atomic_store_explicit(&owner_slot->inside, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(atomic_load_explicit(&lock->biased, memory_order_acquire) == owner_slot))
		return owner_slot;
	atomic_store_explicit(&owner_slot->inside, false, memory_order_release);
	return NULL;
}

static ALWAYS_INLINE void dapl_unlock_biased(struct dapl_owner_slot *owner_slot)
{
	atomic_store_explicit(&owner_slot->inside, false, memory_order_release);
}

static ALWAYS_INLINE void dapl_lock(struct dapl_lock *lock)
{
	struct dapl_owner_slot *owner_slot = dapl_lock_biased(lock);

	if (unlikely(!owner_slot))
		dapl_lock_mutex(lock);
	lock->held_from = owner_slot;
}

static ALWAYS_INLINE void dapl_unlock(struct dapl_lock *lock)
{
	if (likely(lock->held_from))
		dapl_unlock_biased(lock->held_from);
	else
		dapl_unlock_mutex(lock);
}

#endif
