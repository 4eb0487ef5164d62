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

/* Any handle but an IA's is the provider's object. */
static inline DAT_HANDLE handle_plain_object(DAT_HANDLE handle)
{
	return handle_is_object(handle) ? handle : NULL;
}

/* For the calls that take either kind. */
static inline DAT_HANDLE handle_any_object(DAT_HANDLE handle)
{
	return handle_is_object(handle) ? handle : handle_ia_object(handle);
}

/*
 * The handles whose calls go directly to the provider. There are none until the first call has
 * found tracing and statistics off, so one comparison tests both the handle and the settings.
 */
struct direct_handles {
	atomic_uintptr_t ias_below;
	atomic_uintptr_t objects_above;
};

extern struct direct_handles registry_direct_handles __attribute__((visibility("hidden")));

static ALWAYS_INLINE bool handle_plain_is_direct(DAT_HANDLE handle, DAT_HANDLE *object)
{
	*object = handle;
	return (uintptr_t)handle >
	       atomic_load_explicit(&registry_direct_handles.objects_above, memory_order_relaxed);
}

static ALWAYS_INLINE bool handle_ia_is_direct(DAT_IA_HANDLE ia, DAT_HANDLE *object)
{
	if (unlikely((uintptr_t)ia >= atomic_load_explicit(&registry_direct_handles.ias_below,
							   memory_order_relaxed)))
		return false;
	*object = atomic_load_explicit(&registry_ia_objects[(uintptr_t)ia], memory_order_acquire);
	return *object;
}

static ALWAYS_INLINE bool handle_any_is_direct(DAT_HANDLE handle, DAT_HANDLE *object)
{
	return likely(handle_plain_is_direct(handle, object)) ||
	       handle_ia_is_direct(handle, object);
}

/* The bodies of the calls that reach no provider through a handle. dispatch.c exports them. */
typeof(dat_ia_openv) registry_ia_open;
typeof(dat_ia_close) registry_ia_close;
typeof(dat_registry_list_providers) registry_list_providers;
typeof(dat_registry_providers_related) registry_providers_related;

#endif
