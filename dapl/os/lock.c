/* SPDX-License-Identifier: BSD-2-Clause */
/* The lock's slow side: granting and withdrawing favour. */
#include "dapl/os/lock.h"

#include "dapl/os/loop.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* So many turns at the mutex cost about as much as one withdrawal. */
#define STREAK_FOR_BIAS 1024

static long membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0);
}

void dapl_lock_init(struct dapl_lock *lock)
{
	*lock = (struct dapl_lock){
		.biased = &lock->unbiased,
		.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.can_bias = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0,
	};
}

void dapl_lock_destroy(struct dapl_lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

static void withdraw_bias(struct dapl_lock *lock, struct dapl_owner_slot *owner_slot)
{
	atomic_store(&lock->biased, &lock->unbiased);
	membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	for (unsigned int tries = 0; atomic_load(&owner_slot->inside); tries++)
		dapl_back_off(tries);
}

NOINLINE void dapl_lock_mutex(struct dapl_lock *lock)
{
	struct dapl_owner_slot *owner_slot;

	pthread_mutex_lock(&lock->mutex);
	owner_slot = atomic_load_explicit(&lock->biased, memory_order_relaxed);
	if (owner_slot != &lock->unbiased)
		withdraw_bias(lock, owner_slot);
}

static void grant_bias(struct dapl_lock *lock, uintptr_t thread)
{
	for (struct dapl_owner_slot *owner_slot = lock->owner_slots;
	     owner_slot < lock->owner_slots + DAPL_LOCK_OWNER_SLOTS; owner_slot++) {
		if (!owner_slot->thread)
			owner_slot->thread = thread;
		if (owner_slot->thread == thread) {
			atomic_store_explicit(&lock->biased, owner_slot, memory_order_release);
			return;
		}
	}
}

NOINLINE void dapl_unlock_mutex(struct dapl_lock *lock)
{
	const uintptr_t thread = dapl_this_thread();

	if (lock->last_thread != thread) {
		lock->last_thread = thread;
		lock->streak = 0;
	} else if (++lock->streak == STREAK_FOR_BIAS && lock->can_bias) {
		lock->streak = 0;
		grant_bias(lock, thread);
	}
	pthread_mutex_unlock(&lock->mutex);
}

void dapl_lock_yield(struct dapl_lock *lock, unsigned int tries)
{
	dapl_unlock(lock);
	dapl_back_off(tries);
	dapl_lock(lock);
}
