/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What other threads can see of a thread that uses the library, and RCU on top of that.
 *
 * A thread writes its own record with plain stores. A fence there would wait for its stores to
 * shared memory, which are cache misses. The rare reader of a record pays instead, with
 * dapl_fence_threads().
 */
#ifndef DAPL_OS_THREAD_H
#define DAPL_OS_THREAD_H

#include "common/util.h"

#include <stdatomic.h>
#include <sys/types.h>

struct dapl_lock;

enum dapl_rcu_state {
	DAPL_RCU_IDLE,
	DAPL_RCU_READING,
	DAPL_RCU_AWAITED, /* by dapl_rcu_synchronize(); the reader's next store overwrites it */
};

/* A record is never freed. When its thread exits, a later thread takes it over with its biases. */
struct dapl_thread {
	/* The lock that it holds by bias. */
	alignas(CACHE_LINE_PAIR) _Atomic(const struct dapl_lock *) inside;
	_Atomic(enum dapl_rcu_state) rcu;
	atomic_uint locks;  /* that are biased to it, or whose mutex it holds */
	unsigned int depth; /* mutexes held and waits begun, for dapl_thread_in_library() */
	atomic_uint waits;  /* that found nothing at first */
	atomic_bool claimed;
	pid_t id; /* the kernel's */
};

/* NULL until dapl_thread_self(). Another TLS model would call into the loader, and allocate. */
extern thread_local struct dapl_thread *dapl_self
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Call once, before any other of these. */
void dapl_threads_init(void);
void dapl_threads_atfork_child(void);
struct dapl_thread *dapl_thread_self(void);
/* Whether the caller is a signal handler that has interrupted a DAT call. */
bool dapl_thread_in_library(void);

/* Whether dapl_fence_threads() is quick. */
bool dapl_can_fence_threads(void);
/* Acts as a full fence at some point in each other thread, between this call and its return. */
void dapl_fence_threads(void);

/*
 * A read section lies inside a struct dapl_lock. It must not block, nest or call the allocator,
 * because the allocator may be waiting in dapl_rcu_synchronize().
 */
static ALWAYS_INLINE void dapl_rcu_read_lock(void)
{
	ASSERT(atomic_load(&dapl_self->locks) && atomic_load(&dapl_self->rcu) == DAPL_RCU_IDLE);
	atomic_store_explicit(&dapl_self->rcu, DAPL_RCU_READING, memory_order_release);
	/* Orders that store before the section's loads; pairs with dapl_rcu_synchronize(). */
	atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE void dapl_rcu_read_unlock(void)
{
	atomic_store_explicit(&dapl_self->rcu, DAPL_RCU_IDLE, memory_order_release);
}

/* Waits for the read sections that may not have seen the caller's earlier stores. Takes no lock. */
void dapl_rcu_synchronize(void);

#endif
