/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What every handle points to. An object's memory is only ever reused for another of its type, and
 * not soon, so a stale handle can be read and refused.
 */
#ifndef DAPL_OBJECT_H
#define DAPL_OBJECT_H

#include "dapl/group.h"

#include <dat2/udat.h>

#include <dat2/dat_registry.h>
#include <stdint.h>

#define DAPL_OBJECT_TYPES (DAT_HANDLE_TYPE_CSP + 1)
#define DAPL_OBJECT_MAGIC 0xda710000U
/* Below this is no pointer: NULL, a special value, or the registry's number for an IA. */
#define DAPL_LOWEST_POINTER 0x10000

#define DAPL_BAD_HANDLE(subtype) DAT_FAILURE(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE##subtype)
#define DAPL_BAD_ARGUMENT(number) DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG##number)
#define DAPL_BAD_STATE(subtype) DAT_FAILURE(DAT_INVALID_STATE, DAT_INVALID_STATE_##subtype)
#define DAPL_OUT_OF(resource) DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_##resource)
#define DAPL_UNSUPPORTED DAT_FAILURE(DAT_MODEL_NOT_SUPPORTED, DAT_NO_SUBTYPE)

struct dapl_object {
	const DAT_PROVIDER *provider; /* the registry dispatches through this first word */
	uint32_t magic;		      /* DAPL_OBJECT_MAGIC plus the type, or 0 once it is freed */
	atomic_uint users;	      /* objects that refer to this one */
	struct dapl_member member;    /* only an EVD, an EP, an SRQ or a CNO has a group */
	struct dapl_adapter *adapter;
	struct dapl_ia *ia;
	alignas(8) DAT_CONTEXT context;
	struct list node;
};

/*
 * Returns @size zeroed bytes that start with an object, or NULL. With an @ia, whose adapter's lock
 * is held, it is listed as one of that IA's.
 */
void *dapl_object_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, size_t size);
void dapl_object_destroy(struct dapl_object *object);
/* Its two steps. Of several threads that make one handle stale, the first gets true. */
bool dapl_object_invalidate(struct dapl_object *object, DAT_HANDLE_TYPE type);
void dapl_object_release(struct dapl_object *object, DAT_HANDLE_TYPE type);

/* Makes every handle stale. */
void dapl_objects_atfork_child(void);

static ALWAYS_INLINE bool dapl_is_pointer(DAT_HANDLE handle)
{
	return (uintptr_t)handle >= DAPL_LOWEST_POINTER && (uintptr_t)handle % sizeof(void *) == 0;
}

/* For the handle that a call was dispatched through, which is known to point to an object. */
static ALWAYS_INLINE bool dapl_object_is(const struct dapl_object *object, DAT_HANDLE_TYPE type)
{
	/* The allocator may be freeing an LMR in another thread. */
	const uint32_t magic = type == DAT_HANDLE_TYPE_LMR ?
				       __atomic_load_n(&object->magic, __ATOMIC_RELAXED) :
				       object->magic;

	return magic == DAPL_OBJECT_MAGIC + type;
}

/* The object, or NULL unless @handle is a live one of that type. */
static ALWAYS_INLINE void *dapl_object_from(DAT_HANDLE handle, DAT_HANDLE_TYPE type)
{
	return dapl_is_pointer(handle) && dapl_object_is(handle, type) ? handle : NULL;
}

/* The same, and it must belong to @ia. */
static inline void *dapl_object_of(const struct dapl_ia *ia, DAT_HANDLE handle,
				   DAT_HANDLE_TYPE type)
{
	struct dapl_object *object = dapl_object_from(handle, type);

	return object && object->ia == ia ? object : NULL;
}

static inline DAT_HANDLE_TYPE dapl_object_type(const struct dapl_object *object)
{
	return (DAT_HANDLE_TYPE)(object->magic - DAPL_OBJECT_MAGIC);
}

/* Checks the mask and the result of a query call, its second and third arguments. */
static inline DAT_RETURN dapl_check_query(uint64_t mask, uint64_t known, const void *result)
{
	if (mask & ~known)
		return DAPL_BAD_ARGUMENT(2);
	return result ? DAT_SUCCESS : DAPL_BAD_ARGUMENT(3);
}

/* Keep an object, which may be NULL, from being freed. */
#define dapl_hold(owner) ((owner) ? (void)(owner)->object.users++ : (void)0)
#define dapl_drop(owner) ((owner) ? (void)(owner)->object.users-- : (void)0)

#endif
