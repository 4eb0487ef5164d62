/* SPDX-License-Identifier: BSD-2-Clause */
/* What all the IAs opened under one name share: a device, its progress thread, and one lock. */
#ifndef DAPL_ADAPTER_H
#define DAPL_ADAPTER_H

#include "dapl/dto/poll_mode.h"
#include "dapl/dto/wait.h"
#include "dapl/objects/object.h"
#include "dapl/os/lock.h"
#include "dapl/os/thread.h"
#include "dapl/transport.h"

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
	struct dapl_lock lock;
	struct dapl_device *device;
	struct list ended; /* connections that dapl_run_deferred() has yet to take down */
	struct dapl_poll_mode poll_mode;
	struct dapl_waiting waiting;
	struct dapl_loop loop;
	const struct dapl_cno *calling; /* whose proxy agent is running */
	struct list agents;		/* CNOs whose proxy agent is due */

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
/* In a forked child: makes its handles stale, and lets go of the parent's connections. */
void dapl_adapter_atfork_child(struct dapl_adapter *adapter);

void dapl_connections_close_ended(struct dapl_adapter *adapter);

/* Follows every call into the transport that may have ended a connection. */
static ALWAYS_INLINE void dapl_run_deferred(struct dapl_adapter *adapter)
{
	if (unlikely(!list_empty(&adapter->ended)))
		dapl_connections_close_ended(adapter);
}

/* The consumer has found nothing, and drives the transport. Settle afterwards. */
static ALWAYS_INLINE void dapl_adapter_poll(struct dapl_adapter *adapter)
{
	if (!dapl_data_ops.progress)
		return;
	dapl_poll_mode_add(&adapter->poll_mode.polls, 1);
	if (unlikely(!adapter->poll_mode.polling))
		dapl_poll_mode_claim(adapter);
	adapter->poll_mode.productive += dapl_data_ops.progress(adapter->device);
}

struct dapl_guard {
	struct dapl_adapter *adapter;
	int cancel_state;
};

struct dapl_guard dapl_enter(struct dapl_adapter *adapter);
void dapl_leave(const struct dapl_guard *guard);

/* Holds the lock to the end of the block, where a thread cannot be cancelled, and then settles. */
#define DAPL_GUARD(owner)                                                            \
	const struct dapl_guard guard __attribute__((cleanup(dapl_leave), unused)) = \
		dapl_enter((owner)->object.adapter)

#endif
