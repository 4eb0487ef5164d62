/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the two kinds of handle apart, and translates an IA's, without a lock. */
#ifndef DAT_HANDLE_H
#define DAT_HANDLE_H

#include "common/util.h"

#include <dat2/dat_registry.h>
#include <stdatomic.h>

/*
 * A consumer's IA handle is an index into a table that never moves. Every other handle points to a
 * provider's object, and none can lie in the first page of memory.
 */
#define IA_TABLE_SIZE 4096

/* Slot 0 stays NULL. */
extern _Atomic(DAT_IA_HANDLE) registry_ia_objects[IA_TABLE_SIZE]
	__attribute__((visibility("hidden")));

#define INVALID_HANDLE(subtype) DAT_FAILURE(DAT_INVALID_HANDLE, subtype)

static inline bool handle_is_object(DAT_HANDLE handle)
{
	return likely((uintptr_t)handle >= IA_TABLE_SIZE);
}

/* The provider's object for an open IA, or NULL. */
static inline DAT_IA_HANDLE handle_ia_object(DAT_IA_HANDLE ia)
{
	if ((uintptr_t)ia >= IA_TABLE_SIZE)
		return NULL;
	return atomic_load_explicit(&registry_ia_objects[(uintptr_t)ia], memory_order_acquire);
}

/* For the calls that take either kind. */
static inline DAT_HANDLE handle_any_object(DAT_HANDLE handle)
{
	return handle_is_object(handle) ? handle : handle_ia_object(handle);
}

#endif
