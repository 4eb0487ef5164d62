/* SPDX-License-Identifier: BSD-2-Clause */
/* Groups: their life, their merging, and how the holder of the adapter's lock takes theirs. */
#include "dapl/group.h"

#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"

#include <stdlib.h>
#include <string.h>

static struct dapl_group *enter(struct dapl_group *group)
{
	ASSERT_ADAPTER_LOCKED(group->adapter);
	if (!group->entered) {
		dapl_lock_visit(&group->lock);
		group->entered = true;
		list_append(&group->adapter->entered_groups, &group->entered_node);
	}
	return group;
}

struct dapl_group *dapl_group_enter(const struct dapl_member *member)
{
	return enter(dapl_group_of(member));
}

static void run_deferred(struct dapl_group *group)
{
	while (group->deferred) {
		group->deferred = false;
		dapl_async_events_deliver(group);
		dapl_connections_close_ended(group);
	}
}

void dapl_groups_unlock(struct dapl_adapter *adapter)
{
	struct dapl_group *group;

	ASSERT_ADAPTER_LOCKED(adapter);
	/*
	 * All the work comes before any unlock, so that a thread which takes a connection event
	 * finds the flushed completions too. It may give more to a group that has had its turn.
	 */
	for (bool again = true; again;) {
		again = false;
		list_for_each(&adapter->entered_groups, struct dapl_group, each, entered_node) {
			again |= each->deferred;
			run_deferred(each);
		}
	}
	while ((group = list_first(&adapter->entered_groups, struct dapl_group, entered_node))) {
		list_remove(&group->entered_node);
		group->entered = false;
		dapl_unlock_visit(&group->lock);
	}
}

COLD void dapl_group_run_deferred(struct dapl_group *group)
{
	DAPL_ADAPTER_GUARD(group->adapter);

	enter(group);
}

NOINLINE struct dapl_group *dapl_group_lock_slow(const struct dapl_member *member)
{
	for (;;) {
		struct dapl_group *group = dapl_group_of(member);

		dapl_lock_slow(&group->lock);
		if (group == dapl_group_of(member))
			return group;
		dapl_unlock_for_sleep(&group->lock);
	}
}

void dapl_group_add(struct dapl_group *group, struct dapl_member *member)
{
	ASSERT(dapl_lock_held(&group->lock));
	list_append(&group->members, &member->node);
	group->member_count++;
	atomic_store_explicit(&member->group, group, memory_order_release);
}

void dapl_group_remove(struct dapl_member *member)
{
	struct dapl_group *group = dapl_group_of(member);

	ASSERT(dapl_lock_held(&group->lock));
	list_remove(&member->node);
	group->member_count--;
}

static struct dapl_group *group_alloc(struct dapl_adapter *adapter)
{
	const size_t size = sizeof(struct dapl_group) + dapl_data_ops.worker_size;
	const size_t lines = (size + CACHE_LINE_PAIR - 1) / CACHE_LINE_PAIR;
	struct dapl_group *group;
	void *memory;

	if (posix_memalign(&memory, CACHE_LINE_PAIR, lines * CACHE_LINE_PAIR))
		return NULL;
	group = memset(memory, 0, size);
	dapl_lock_init(&group->lock);
	list_init(&group->ended_connections);
	list_init(&group->async_events);
	list_init(&group->members);
	list_init(&group->node);
	group->adapter = adapter;
	group->worker.device = adapter->device;
	dapl_poll_mode_init(group);
	if (dapl_data_ops.worker_size)
		dapl_data_ops.worker_init(&group->worker);
	return group;
}

bool dapl_group_create(struct dapl_adapter *adapter, struct dapl_member *member)
{
	struct list *reusable =
		adapter->info.single_worker ? &adapter->groups : &adapter->spare_groups;
	struct dapl_group *group =
		list_first(reusable, struct dapl_group, node) ?: group_alloc(adapter);

	if (!group)
		return false;
	list_move(&adapter->groups, &group->node);
	dapl_group_add(enter(group), member);
	return true;
}

static void release_if_empty(struct dapl_group *group)
{
	if (group->member_count || group->adapter->info.single_worker)
		return;
	dapl_poll_mode_reset(group);
	group->spins_failed = 0;
	group->spins_to_skip = 0;
	list_move(&group->adapter->spare_groups, &group->node);
}

static void absorb(struct dapl_group *into, struct dapl_group *from)
{
	dapl_poll_mode_merge(into, from);
	list_splice(&into->ended_connections, &from->ended_connections);
	list_splice(&into->async_events, &from->async_events);
	into->deferred |= from->deferred;
	list_for_each_safe(&from->members, struct dapl_member, member, node) {
		dapl_group_remove(member);
		dapl_group_add(into, member);
	}
	release_if_empty(from);
}

/* The smaller group moves, so that no member moves more than log n times. */
void dapl_group_merge(struct dapl_member *member, const struct dapl_member *other)
{
	struct dapl_group *theirs = dapl_group_enter(other), *ours = dapl_group_of(member);

	if (!ours)
		dapl_group_add(theirs, member);
	else if (enter(ours) != theirs && ours->member_count > theirs->member_count)
		absorb(ours, theirs);
	else if (ours != theirs)
		absorb(theirs, ours);
}

void dapl_group_leave(struct dapl_member *member)
{
	struct dapl_group *group = dapl_group_enter(member);

	/* These name an IA, which may be closing. */
	dapl_async_events_deliver(group);
	dapl_group_remove(member);
	release_if_empty(group);
}

void dapl_groups_destroy(struct dapl_adapter *adapter)
{
	list_splice(&adapter->groups, &adapter->spare_groups);
	list_for_each_safe(&adapter->groups, struct dapl_group, group, node) {
		dapl_lock_destroy(&group->lock);
		free(group);
	}
}

void dapl_qp_lock(const struct dapl_qp *qp)
{
	dapl_group_enter(&qp->ep->object.member);
}

void dapl_cq_lock(const struct dapl_cq *cq)
{
	dapl_group_enter(&cq->evd->object.member);
}

void dapl_worker_lock(struct dapl_worker *worker)
{
	enter(container_of(worker, struct dapl_group, worker));
}

bool dapl_qp_is_locked(const struct dapl_qp *qp)
{
	return dapl_lock_held(&dapl_group_of(&qp->ep->object.member)->lock);
}

struct dapl_worker *dapl_qp_worker(const struct dapl_qp *qp)
{
	return &dapl_group_of(&qp->ep->object.member)->worker;
}
