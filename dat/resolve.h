/* SPDX-License-Identifier: BSD-2-Clause */
/* From an IA name to a provider that opens it. */
#ifndef DAT_RESOLVE_H
#define DAT_RESOLVE_H

#include "dat/registration.h"

struct open_request {
	const char *name;
	DAT_UINT32 major;
	DAT_UINT32 minor;
	DAT_BOOLEAN thread_safe;
	/*
	 * Opens the device, with the registry's lock held. On success it owns a hold on the
	 * registration. It adds to @reason only if the failure is not the provider's.
	 */
	DAT_RETURN(*open)
	(struct open_request *request, struct registration *registration, struct reason *reason);
};

/* Tries each candidate in turn, and records the outcome for dat_ia_open_failure(). */
DAT_RETURN registry_resolve(struct open_request *request);

/* The same for one entry, whatever its name, and no further than @last. */
DAT_RETURN registry_resolve_entry(struct open_request *request, const DAT_CONFIG_ENTRY *entry,
				  DAT_OPEN_STEP last, DAT_PROBE *probe);

/* Records an open that fails for its arguments. Returns @status. */
DAT_RETURN registry_refuse_open(DAT_RETURN status, const char *text);

/* Refuses a name that is NULL or too long, with @subtype. */
DAT_RETURN registry_check_name(const char *name, DAT_RETURN_SUBTYPE subtype);

#endif
