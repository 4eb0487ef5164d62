/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A group is a set of EVDs, EPs, SRQs and CNOs that refer to each other, and the lock that the data
 * path takes for any of them. Each object starts in a group of its own. Groups merge when an EP or
 * a CNO joins them, and never split. An EP's connect EVD stays apart, since only the holder of the
 * adapter's lock posts to it.
 *
 * The adapter's lock comes first. Only its holder takes more than one group's lock, so those need
 * no order. What the data path cannot do without the adapter's lock, it defers until it unlocks.
 */
#ifndef DAPL_GROUP_H
#define DAPL_GROUP_H

#include "dapl/dto/poll_mode.h"
#include "dapl/os/lock.h"
#include "dapl/transport.h"

struct dapl_member {
	_Atomic(struct dapl_group *) group; /* changes under both groups' locks */
	struct list node;
};

/* Its memory is kept until the adapter closes, since a thread may be about to lock a merged one. */
struct dapl_group {
	struct dapl_lock lock;
	bool deferred;		       /* there is something on these two lists */
	struct list ended_connections; /* that have yet to be closed */
	struct list async_events;      /* that have yet to reach their EVD */
	struct dapl_poll_mode poll_mode;
	unsigned int spins_failed; /* by its waiters lately, less those that succeeded */
	unsigned int spins_to_skip;
	struct list members;
	unsigned int member_count;

	/* These also need the adapter's lock. */
	struct dapl_adapter *adapter;
	bool entered; /* the holder of the adapter's lock has this one */
	struct list entered_node;
	struct list node;

	/* The transport's own struct goes on past the end. */
	alignas(uint64_t) struct dapl_worker worker;
};

/* With the adapter's lock. */

/* Puts @member in a group of its own, and enters that. Returns false without memory. */
bool dapl_group_create(struct dapl_adapter *adapter, struct dapl_member *member);
/* Takes the group's lock, which is kept until dapl_groups_unlock(). */
struct dapl_group *dapl_group_enter(const struct dapl_member *member);
/* Enters both groups and makes them one. A @member that has none yet only joins. */
void dapl_group_merge(struct dapl_member *member, const struct dapl_member *other);
void dapl_group_leave(struct dapl_member *member);
/* When the adapter closes. */
void dapl_groups_destroy(struct dapl_adapter *adapter);

/* With the group's lock alone. The second is not for its last member. */
void dapl_group_add(struct dapl_group *group, struct dapl_member *member);
void dapl_group_remove(struct dapl_member *member);

/* With no lock. */
struct dapl_group *dapl_group_lock_slow(const struct dapl_member *member);
void dapl_group_run_deferred(struct dapl_group *group);

static ALWAYS_INLINE struct dapl_group *dapl_group_of(const struct dapl_member *member)
{
	return atomic_load_explicit(&member->group, memory_order_acquire);
}

/* A merge revokes the bias, so a group that is biased to this thread is still the member's. */
static ALWAYS_INLINE struct dapl_group *dapl_group_lock(const struct dapl_member *member)
{
	struct dapl_group *group = dapl_group_of(member);

	return likely(dapl_trylock_biased(&group->lock)) ? group : dapl_group_lock_slow(member);
}

static ALWAYS_INLINE void dapl_group_unlock(struct dapl_group *group)
{
	const bool deferred = group->deferred;

	dapl_unlock(&group->lock);
	if (unlikely(deferred))
		dapl_group_run_deferred(group);
}

static ALWAYS_INLINE void dapl_group_unlock_biased(struct dapl_group *group)
{
	const bool deferred = group->deferred;

	dapl_unlock_biased();
	if (unlikely(deferred))
		dapl_group_run_deferred(group);
}

/* The consumer has found nothing, and drives the transport. */
static ALWAYS_INLINE void dapl_group_poll(struct dapl_group *group)
{
	if (!dapl_data_ops.worker_size)
		return;
	dapl_poll_mode_add(&group->poll_mode.polls, 1);
	if (unlikely(!group->poll_mode.polling))
		dapl_poll_mode_enter(group);
	dapl_worker_poll(&group->worker);
}

static inline void dapl_group_unlock_at_exit(struct dapl_group *const *group)
{
	dapl_group_unlock(*group);
}

/* Holds the lock of @owner's group to the end of the block. */
#define DAPL_GROUP_GUARD(owner)                                                              \
	struct dapl_group *const group __attribute__((cleanup(dapl_group_unlock_at_exit))) = \
		dapl_group_lock(&(owner)->object.member)

#define ASSERT_GROUP_LOCKED(owner) \
	ASSERT(dapl_lock_held(&dapl_group_of(&(owner)->object.member)->lock))

#endif
