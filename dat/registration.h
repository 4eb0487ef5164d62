/* SPDX-License-Identifier: BSD-2-Clause */
/* The names that providers have registered. All of this needs the registry's lock. */
#ifndef DAT_REGISTRATION_H
#define DAT_REGISTRATION_H

#include "common/list.h"
#include "dat/library.h"

#include <dat2/dat_diagnostics.h>

struct registration {
	struct list node;
	DAT_PROVIDER_INFO info;
	const DAT_PROVIDER *table;
	unsigned int users;
	const DAT_CONFIG_ENTRY *entry; /* NULL if the program itself registered it */
	struct provider_library library;
};

extern struct list registry_registrations;

/* Has the library register the entry, unless it has already. Returns NULL on failure. */
struct registration *registration_obtain(const DAT_CONFIG_ENTRY *entry,
					 const struct provider_library *library,
					 struct reason *reason);

/* The registration that has the entry's name, version and thread safety, or NULL. */
struct registration *registration_find(const DAT_CONFIG_ENTRY *entry);

void registration_hold(struct registration *registration);
/* The last user of an entry's registration has the provider remove it. */
void registration_release(struct registration *registration);

#endif
