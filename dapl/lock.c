/* SPDX-License-Identifier: BSD-2-Clause */
/* The lock's slow side: granting and withdrawing favour. */
#include "dapl/lock.h"

#include "dapl/loop.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* So many turns at the mutex cost about as much as one withdrawal. */
#define STREAK_FOR_FAVOUR 1024

static long membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0);
}

void dapl_lock_init(struct dapl_lock *lock)
{
	*lock = (struct dapl_lock){
		.favoured = &lock->nobody,
		.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.can_favour = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0,
	};
}

void dapl_lock_destroy(struct dapl_lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

static void withdraw_favour(struct dapl_lock *lock, struct dapl_seat *seat)
{
	atomic_store(&lock->favoured, &lock->nobody);
	membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	for (unsigned int tries = 0; atomic_load(&seat->inside); tries++)
		dapl_back_off(tries);
}

NOINLINE void dapl_lock_mutex(struct dapl_lock *lock)
{
	struct dapl_seat *seat;

	pthread_mutex_lock(&lock->mutex);
	seat = atomic_load_explicit(&lock->favoured, memory_order_relaxed);
	if (seat != &lock->nobody)
		withdraw_favour(lock, seat);
}

static void grant_favour(struct dapl_lock *lock, uintptr_t thread)
{
	for (struct dapl_seat *seat = lock->seats; seat < lock->seats + DAPL_LOCK_SEATS; seat++) {
		if (!seat->thread)
			seat->thread = thread;
		if (seat->thread == thread) {
			atomic_store_explicit(&lock->favoured, seat, memory_order_release);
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
	} else if (++lock->streak == STREAK_FOR_FAVOUR && lock->can_favour) {
		lock->streak = 0;
		grant_favour(lock, thread);
	}
	pthread_mutex_unlock(&lock->mutex);
}

void dapl_lock_yield(struct dapl_lock *lock, unsigned int tries)
{
	dapl_unlock(lock);
	dapl_back_off(tries);
	dapl_lock(lock);
}
