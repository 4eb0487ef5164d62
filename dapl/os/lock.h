/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A mutex that is biased to the thread that uses it. That thread enters and leaves with plain
 * stores to its own record. Any other thread takes the mutex, revokes the bias, makes up for the
 * owner's missing fence with dapl_fence_threads(), and becomes the owner in turn.
 */
#ifndef DAPL_OS_LOCK_H
#define DAPL_OS_LOCK_H

#include "dapl/os/thread.h"

#include <pthread.h>
#include <stdint.h>

struct dapl_lock {
	_Atomic(struct dapl_thread *) owner; /* of the bias; never NULL, which dapl_self can be */
	atomic_bool wanted;		     /* another thread is waiting for the owner to pause */
	pthread_mutex_t mutex;
	/* Under the mutex. */
	_Atomic(struct dapl_thread *) holder;
	struct dapl_thread *biased_to; /* the last owner, until it is known to be outside */
	const struct dapl_thread *last_holder;
	uint64_t last_unlock;
	unsigned int streak; /* turns in a row by the last holder */
};

void dapl_lock_init(struct dapl_lock *lock);
void dapl_lock_destroy(struct dapl_lock *lock);

/* The two halves of dapl_lock() and dapl_unlock() that go through the mutex. */
void dapl_lock_slow(struct dapl_lock *lock);
void dapl_unlock_slow(struct dapl_lock *lock);

/* For a thread that only visits: it interrupts the owner at once, and gains no bias. */
void dapl_lock_visit(struct dapl_lock *lock);
void dapl_unlock_visit(struct dapl_lock *lock);

/*
 * Both give up the caller's bias, so that the next thread need not revoke it. After the first the
 * caller still holds the lock, but may begin no RCU read section before it unlocks.
 */
void dapl_lock_drop_bias(struct dapl_lock *lock);
void dapl_unlock_for_sleep(struct dapl_lock *lock);

/* Takes the lock if it is biased to this thread. */
static ALWAYS_INLINE bool dapl_trylock_biased(struct dapl_lock *lock)
{
	struct dapl_thread *self = dapl_self;

	if (unlikely(atomic_load_explicit(&lock->owner, memory_order_relaxed) != self))
		return false;
	atomic_store_explicit(&self->inside, lock, memory_order_release);
	/* Orders the store to inside before the load of owner; pairs with revoke_bias(). */
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(atomic_load_explicit(&lock->owner, memory_order_acquire) == self))
		return true;
	atomic_store_explicit(&self->inside, NULL, memory_order_release);
	return false;
}

static ALWAYS_INLINE void dapl_unlock_biased(void)
{
	atomic_store_explicit(&dapl_self->inside, NULL, memory_order_release);
}

static ALWAYS_INLINE void dapl_lock(struct dapl_lock *lock)
{
	if (unlikely(!dapl_trylock_biased(lock)))
		dapl_lock_slow(lock);
}

static ALWAYS_INLINE void dapl_unlock(struct dapl_lock *lock)
{
	if (likely(atomic_load_explicit(&dapl_self->inside, memory_order_relaxed) == lock))
		dapl_unlock_biased();
	else
		dapl_unlock_slow(lock);
}

/* The holder has found nothing to do, so a thread that waits for its turn can have it now. */
static ALWAYS_INLINE void dapl_lock_idle(struct dapl_lock *lock)
{
	if (unlikely(atomic_load_explicit(&lock->wanted, memory_order_relaxed)))
		dapl_lock_drop_bias(lock);
}

/* For assertions. */
static inline bool dapl_lock_held(const struct dapl_lock *lock)
{
	return dapl_self &&
	       (atomic_load(&dapl_self->inside) == lock || atomic_load(&lock->holder) == dapl_self);
}

#endif
