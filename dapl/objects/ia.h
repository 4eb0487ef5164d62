/* SPDX-License-Identifier: BSD-2-Clause */
/* An open interface adapter: the owner of every other object. */
#ifndef DAPL_IA_H
#define DAPL_IA_H

#include "dapl/adapter.h"

#define DAPL_COUNTER_GROUPS (DCNT_IA_DIAG + 1)

struct dapl_ia {
	struct dapl_object object;
	struct list objects[DAPL_OBJECT_TYPES];
	struct dapl_evd *async_evd; /* NULL if it is open for queries only */
	uint32_t endpoints;
	/* These three and the list of LMRs are under the lock of the adapter's keys. */
	uint64_t lmrs_created;
	uint64_t lmrs_freed;
	uint64_t registered_bytes;
	/* While a group of the adapter's counters runs, these are offsets from its totals. */
	uint64_t counters[DCNT_IA_ALL_COUNTERS];
	bool counting[DAPL_COUNTER_GROUPS];
	/* Copies for datinfo, which cannot follow a pointer out of the status file. */
	char name[DAT_NAME_MAX_LENGTH];
	char provider_name[8];
	char device_name[64];
};

static inline struct dapl_ia *dapl_ia_from(DAT_HANDLE handle)
{
	struct dapl_ia *ia = dapl_object_from(handle, DAT_HANDLE_TYPE_IA);

	return ia && ia->async_evd ? ia : NULL;
}

static inline const DAT_IA_ATTR *dapl_limits(const struct dapl_object *object)
{
	return &object->adapter->info.attr;
}

/* The handle by which the consumer knows the IA of @object. */
DAT_IA_HANDLE dapl_ia_handle(const struct dapl_object *object);

/* The DAT error for an errno from a transport that could not make a @resource. */
#define dapl_transport_error(error, resource) (DAT_CLASS_ERROR | dapl_error_type(error, resource))
DAT_RETURN dapl_error_type(int error, DAT_RETURN_SUBTYPE resource);

DAT_RETURN dapl_ia_open_query(const char *name, DAT_IA_HANDLE *handle);
DAT_RETURN dapl_ia_close_query(DAT_IA_HANDLE handle);

#endif
