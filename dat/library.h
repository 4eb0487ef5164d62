/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds and loads a provider's library. */
#ifndef DAT_LIBRARY_H
#define DAT_LIBRARY_H

#include "dat/reason.h"

#include <dat2/dat_descriptor.h>
#include <dat2/dat_registry.h>

/* A provider is never unloaded, because its threads and its freed handles may outlive its IAs. */
struct provider_library {
	const char *path;
	DAT_PROVIDER_INIT_FUNC init;
	DAT_PROVIDER_FINI_FUNC fini;		   /* may be NULL */
	const DAT_PROVIDER_DESCRIPTOR *descriptor; /* may be NULL */
};

/* libdat2 may have been reached through a symbolic link in another directory. */
enum registry_place {
	PLACE_AS_LOADED,
	PLACE_RESOLVED,
	PLACE_COUNT
};

/* Where libdat2 is, or "" if the registry is part of the program. */
const char *registry_directory(enum registry_place place);

bool provider_library_is_installed(const char *name);

/* Call with the registry's lock. A bare name is looked for beside libdat2 first. */
bool provider_library_load(const char *name, struct provider_library *library,
			   struct reason *reason);

/* The descriptor of a provider that the program itself links, or NULL. */
const DAT_PROVIDER_DESCRIPTOR *provider_library_linked(void);

#endif
