/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's one registry: its lock and its configuration. */
#ifndef DAT_REGISTRY_H
#define DAT_REGISTRY_H

#include <dat2/dat_diagnostics.h>

/*
 * Guards all that changes, but for reads of the IA table. It is recursive, because a provider
 * registers from inside an open, and its holder cannot be cancelled.
 */
void registry_lock(void);
void registry_unlock(void);

/* Discovery loads libraries and looks at devices, so it waits until it is needed. */
enum registry_extent {
	REGISTRY_FILES,
	REGISTRY_DISCOVERED,
};

/* Call with the lock. Logs each finding once. Returns NULL if memory ran out. */
const DAT_CONFIG *registry_config(enum registry_extent extent);

void registry_entry_info(const DAT_CONFIG_ENTRY *entry, DAT_PROVIDER_INFO *info);

#endif
