/* SPDX-License-Identifier: BSD-2-Clause */
/* The lock's slow side: how the bias moves between threads. */
#include "dapl/os/lock.h"

#include "common/tunable.h"
#include "dapl/os/clock.h"

/*
 * Moving the lock costs microseconds, for the fence and for the cache lines of what it protects.
 * So an owner that keeps finding work keeps it for this long.
 */
#define TIME_SLICE TUNABLE(LOCK_TIME_SLICE, 50 * DAPL_MICROSECOND)
#define USE_BIAS TUNABLE(LOCK_BIAS, 1)

/* Each look at the owner's record takes that cache line from it, so the looks are spaced. */
#define LOOK_INTERVAL (4 * DAPL_MICROSECOND)
/* An owner that is not seen inside for this long has stopped calling. */
#define IDLE_TIME DAPL_MICROSECOND

/* Threads that alternate more often than this share the mutex, until one has a streak. */
#define QUIET_TIME DAPL_MILLISECOND
#define STREAK_FOR_BIAS 8
/* After a collision, this gives the holder the time for such a streak. */
#define COLLISION_PAUSE DAPL_MICROSECOND

static struct dapl_thread no_owner;

void dapl_lock_init(struct dapl_lock *lock)
{
	*lock = (struct dapl_lock){ .owner = &no_owner,
				    .mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP };
}

static bool clear_owner(struct dapl_lock *lock, struct dapl_thread *owner)
{
	return owner != &no_owner &&
	       atomic_compare_exchange_strong(&lock->owner, &owner, &no_owner);
}

void dapl_lock_destroy(struct dapl_lock *lock)
{
	struct dapl_thread *owner = atomic_load(&lock->owner);

	if (clear_owner(lock, owner))
		atomic_fetch_sub(&owner->locks, 1);
	pthread_mutex_destroy(&lock->mutex);
}

static bool is_inside(const struct dapl_thread *thread, const struct dapl_lock *lock)
{
	return atomic_load(&thread->inside) == lock;
}

/* The caller has the mutex. Afterwards @owner is outside, and must take the mutex to come back. */
static void revoke_bias(struct dapl_lock *lock, struct dapl_thread *owner)
{
	const bool revoked = clear_owner(lock, owner);

	/*
	 * Orders the store to owner before the load of inside, here and in dapl_trylock_biased().
	 * An owner that dropped the bias itself has fenced by doing so.
	 */
	if (revoked)
		dapl_fence_threads();
	for (unsigned int tries = 0; is_inside(owner, lock); tries++)
		dapl_back_off(tries);
	if (revoked)
		atomic_fetch_sub(&owner->locks, 1);
}

/* Returns whether the owner used up its whole slice. */
static bool wait_for_turn(struct dapl_lock *lock, const struct dapl_thread *owner)
{
	const uint64_t start = dapl_now();
	uint64_t next_look = start, now = start;

	atomic_store(&lock->wanted, true);
	while (atomic_load(&lock->owner) == owner && now - start < TIME_SLICE) {
		if (now >= next_look && is_inside(owner, lock))
			next_look = now + LOOK_INTERVAL;
		else if (now >= next_look + IDLE_TIME)
			break;
		now = dapl_now();
	}
	atomic_store(&lock->wanted, false);
	return TIME_SLICE && now - start >= TIME_SLICE;
}

static void lock_mutex(struct dapl_lock *lock, bool visiting)
{
	struct dapl_thread *self = dapl_thread_self(), *owner;
	bool waited_out = false;

	self->depth++;
	atomic_fetch_add(&self->locks, 1);
	/* Orders that increment before loads under the lock; pairs with dapl_rcu_synchronize(). */
	atomic_thread_fence(memory_order_seq_cst);
	if (pthread_mutex_trylock(&lock->mutex)) {
		for (const uint64_t end = dapl_now() + COLLISION_PAUSE;
		     !visiting && dapl_now() < end;)
			;
		pthread_mutex_lock(&lock->mutex);
	}
	/* A thread that dropped its bias may not have left yet. */
	owner = lock->biased_to;
	if (owner && owner != self) {
		waited_out = !visiting && wait_for_turn(lock, owner);
		revoke_bias(lock, owner);
		lock->biased_to = NULL;
	}
	atomic_store_explicit(&lock->holder, self, memory_order_relaxed);
	if (lock->last_holder != self)
		lock->streak = waited_out || dapl_now() - lock->last_unlock > QUIET_TIME ?
				       STREAK_FOR_BIAS :
				       0;
	lock->last_holder = self;
}

NOINLINE void dapl_lock_slow(struct dapl_lock *lock)
{
	lock_mutex(lock, false);
}

void dapl_lock_visit(struct dapl_lock *lock)
{
	lock_mutex(lock, true);
}

static void unlock_mutex(struct dapl_lock *lock, bool gain_bias)
{
	struct dapl_thread *self = dapl_self;

	ASSERT(dapl_lock_held(lock));
	lock->last_unlock = dapl_now();
	atomic_store_explicit(&lock->holder, NULL, memory_order_relaxed);
	if (gain_bias) {
		lock->biased_to = self;
		atomic_store_explicit(&lock->owner, self, memory_order_release);
	}
	pthread_mutex_unlock(&lock->mutex);
	/* A bias takes over the mutex's place in the count. */
	if (!gain_bias)
		atomic_fetch_sub(&self->locks, 1);
	self->depth--;
}

NOINLINE void dapl_unlock_slow(struct dapl_lock *lock)
{
	lock->streak = MIN(lock->streak + 1, STREAK_FOR_BIAS);
	unlock_mutex(lock, lock->streak == STREAK_FOR_BIAS && USE_BIAS &&
				   dapl_can_fence_threads() &&
				   atomic_load(&lock->owner) == &no_owner);
}

void dapl_unlock_visit(struct dapl_lock *lock)
{
	unlock_mutex(lock, false);
}

void dapl_unlock_for_sleep(struct dapl_lock *lock)
{
	dapl_lock_drop_bias(lock);
	if (is_inside(dapl_self, lock))
		dapl_unlock_biased();
	else
		unlock_mutex(lock, false);
}

NOINLINE void dapl_lock_drop_bias(struct dapl_lock *lock)
{
	ASSERT(dapl_lock_held(lock) && atomic_load(&dapl_self->rcu) == DAPL_RCU_IDLE);
	if (clear_owner(lock, dapl_self))
		atomic_fetch_sub(&dapl_self->locks, 1);
}
