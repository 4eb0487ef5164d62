/* SPDX-License-Identifier: BSD-2-Clause */
/* What all the IAs opened under one name share: a device, its event loop, and a lock. */
#ifndef DAPL_ADAPTER_H
#define DAPL_ADAPTER_H

#include "dapl/objects/key.h"
#include "dapl/objects/object.h"

#define DAPL_NAMED_ATTRS_MAX 24
#define DAPL_NAMED_VALUE_SIZE 64

/* A name that the registry has initialised this provider for. */
struct dapl_entry {
	DAT_PROVIDER table;
	DAT_PROVIDER_INFO info;
	struct dapl_adapter *adapter; /* while an IA is open */
	struct list node;
	char ia_params[];
};

struct dapl_adapter {
	/* For connections, the loop's handlers, and the life of every object but an LMR. */
	pthread_mutex_t mutex;
	_Atomic(const struct dapl_thread *) holder;
	struct dapl_device *device;
	struct dapl_loop loop;
	struct list groups;
	struct list spare_groups;
	struct list entered_groups;
	unsigned int aborted_waiters;	/* that have yet to leave their groups */
	const struct dapl_cno *calling; /* whose proxy agent is running */
	struct dapl_key_table keys;
	struct dapl_timer progress_timer;
	atomic_bool progress_timer_is_running;

	struct dapl_entry *entry;
	unsigned int references; /* under the provider's mutex */
	struct list ias;
	struct dapl_device_info info;
	uint64_t counters[DCNT_IA_ALL_COUNTERS];
	DAT_COUNT named_count;
	DAT_NAMED_ATTR named[DAPL_NAMED_ATTRS_MAX];
	char named_values[DAPL_NAMED_ATTRS_MAX][DAPL_NAMED_VALUE_SIZE];
};

/* Finds or opens the adapter of that name. */
DAT_RETURN dapl_adapter_get(const char *name, struct dapl_adapter **adapter);
void dapl_adapter_put(struct dapl_adapter *adapter);

DAT_RETURN dapl_adapter_open(struct dapl_entry *entry, struct dapl_adapter **result);
void dapl_adapter_close(struct dapl_adapter *adapter);

/* The caller holds no group's lock. Unlocking includes dapl_groups_unlock(). */
void dapl_adapter_lock(struct dapl_adapter *adapter);
void dapl_adapter_unlock(struct dapl_adapter *adapter);
/* One step of waiting for a thread that needs the lock. */
void dapl_adapter_yield(struct dapl_adapter *adapter, unsigned int tries);

#define ASSERT_ADAPTER_LOCKED(adapter) \
	ASSERT(dapl_self &&atomic_load(&(adapter)->holder) == dapl_self)

struct dapl_guard {
	struct dapl_adapter *adapter;
	int cancel_state;
};

struct dapl_guard dapl_guard_begin(struct dapl_adapter *adapter, const struct dapl_member *member);
void dapl_guard_end(const struct dapl_guard *guard);

#define DAPL_GUARD_WITH(adapter, member)                                                 \
	const struct dapl_guard guard __attribute__((cleanup(dapl_guard_end), unused)) = \
		dapl_guard_begin(adapter, member)

/* Holds the adapter's lock to the end of the block, where a thread cannot be cancelled. */
#define DAPL_ADAPTER_GUARD(adapter) DAPL_GUARD_WITH(adapter, NULL)
/* The same for @owner's adapter, and also enters its group if it has one. */
#define DAPL_GUARD(owner) DAPL_GUARD_WITH((owner)->object.adapter, &(owner)->object.member)

#endif
