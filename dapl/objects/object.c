/* SPDX-License-Identifier: BSD-2-Clause */
/* The store of objects, and the calls that take a handle of any type. */
#include "dapl/objects/object.h"

#include "common/pages.h"
#include "dapl/calls.h"
#include "dapl/objects/ia.h"
#include "dapl/status/status.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A stale handle is refused until at least this many more of its type have been freed. */
#define REUSE_DELAY 256

#define SLAB_SIZE_MIN ((size_t)16 * 1024)

/*
 * Objects of one type, each on cache lines of its own, so that threads do not share any. A slab is
 * whole pages, and is never freed.
 */
struct slab {
	struct dapl_status_slab layout;
	struct slab *next;
	alignas(CACHE_LINE_PAIR) char objects[];
};

static struct free_list {
	struct list freed; /* the longest free first */
	size_t freed_count;
	struct slab *slab;
	size_t slab_used;
} free_lists[DAPL_OBJECT_TYPES];

/* A leaf lock, never held across the allocator or across fork(). */
static pthread_mutex_t free_list_mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct slab *) slabs;

static struct dapl_object *slab_object(struct slab *slab, size_t index)
{
	return (struct dapl_object *)(void *)(slab->objects + index * slab->layout.stride);
}

static size_t slab_size(void)
{
	return MAX((size_t)getpagesize(), SLAB_SIZE_MIN);
}

/* Whether datinfo shows objects of this type, which then go in the status file if they can. */
static bool is_shown(DAT_HANDLE_TYPE type)
{
	return type != DAT_HANDLE_TYPE_LMR && type != DAT_HANDLE_TYPE_RMR &&
	       type != DAT_HANDLE_TYPE_PZ && type != DAT_HANDLE_TYPE_CNO &&
	       type != DAT_HANDLE_TYPE_CR;
}

static void slab_add(struct slab *slab, DAT_HANDLE_TYPE type, size_t object_size)
{
	const size_t stride =
		(object_size + CACHE_LINE_PAIR - 1) / CACHE_LINE_PAIR * CACHE_LINE_PAIR;

	slab->layout = (struct dapl_status_slab){
		.size = (uint32_t)slab_size(),
		.type = type,
		.first_object = offsetof(struct slab, objects),
		.stride = (uint32_t)stride,
		.count = (uint32_t)((slab_size() - sizeof(*slab)) / stride),
	};
	slab->next = atomic_load(&slabs);
	atomic_store(&slabs, slab);
	free_lists[type].slab = slab;
	free_lists[type].slab_used = 0;
}

static bool has_unused(const struct free_list *list)
{
	return list->slab && list->slab_used < list->slab->layout.count;
}

/* Uses *@spare, and clears it, if it needs a slab that the status file does not give. */
static struct dapl_object *take_free(DAT_HANDLE_TYPE type, size_t size, struct slab **spare)
{
	struct free_list *list = &free_lists[type];
	struct dapl_object *object = NULL;

	pthread_mutex_lock(&free_list_mutex);
	if (list->freed_count > REUSE_DELAY) {
		object = container_of(list->freed.next, struct dapl_object, node);
		list_remove(&object->node);
		list->freed_count--;
	} else if (!has_unused(list)) {
		struct slab *slab = is_shown(type) ? dapl_status_allocate(slab_size()) : NULL;

		if (!slab) {
			slab = *spare;
			*spare = NULL;
		}
		if (slab)
			slab_add(slab, type, size);
	}
	if (!object && has_unused(list))
		object = slab_object(list->slab, list->slab_used++);
	pthread_mutex_unlock(&free_list_mutex);
	return object;
}

void *dapl_object_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, size_t size)
{
	struct slab *spare = NULL;
	struct dapl_object *object = take_free(type, size, &spare);

	if (!object) {
		spare = pages_alloc(slab_size());
		object = take_free(type, size, &spare);
		free(spare);
	}
	if (!object)
		return NULL;

	memset(object, 0, size);
	object->provider = &dapl_calls;
	object->magic = DAPL_OBJECT_MAGIC + type;
	list_init(&object->node);
	if (ia) {
		ASSERT_ADAPTER_LOCKED(ia->object.adapter);
		object->adapter = ia->object.adapter;
		object->ia = ia;
		list_append(&ia->objects[type], &object->node);
	}
	return object;
}

bool dapl_object_invalidate(struct dapl_object *object, DAT_HANDLE_TYPE type)
{
	uint32_t live = DAPL_OBJECT_MAGIC + type;

	return __atomic_compare_exchange_n(&object->magic, &live, 0, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

void dapl_object_release(struct dapl_object *object, DAT_HANDLE_TYPE type)
{
	struct free_list *list = &free_lists[type];

	pthread_mutex_lock(&free_list_mutex);
	if (!list->freed_count++)
		list_init(&list->freed);
	list_append(&list->freed, &object->node);
	pthread_mutex_unlock(&free_list_mutex);
}

void dapl_object_destroy(struct dapl_object *object)
{
	const DAT_HANDLE_TYPE type = dapl_object_type(object);

	if (dapl_group_of(&object->member))
		dapl_group_leave(&object->member);
	list_remove(&object->node);
	object->provider = &dapl_calls;
	dapl_object_invalidate(object, type);
	dapl_object_release(object, type);
}

/* Another thread may have been changing the free lists, so the child starts with none. */
void dapl_objects_atfork_child(void)
{
	for (struct slab *slab = atomic_load(&slabs); slab; slab = slab->next) {
		const struct slab head = *slab;

		if (!dapl_status_unshare(slab, head.layout.size))
			continue;
		*slab = head;
		for (size_t i = 0; i < head.layout.count; i++) {
			slab_object(slab, i)->provider = &dapl_calls;
			slab_object(slab, i)->magic = 0;
		}
	}
	dapl_status_atfork_child();
	memset(free_lists, 0, sizeof(free_lists));
	free_list_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static struct dapl_object *any_object(DAT_HANDLE handle)
{
	struct dapl_object *object = handle;

	if (!dapl_is_pointer(handle) || object->magic - DAPL_OBJECT_MAGIC >= DAPL_OBJECT_TYPES)
		return NULL;
	return object;
}

DAT_RETURN dapl_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	struct dapl_object *object = any_object(handle);

	if (!object)
		return DAPL_BAD_HANDLE(1);
	__atomic_store_n(&object->context.as_64, context.as_64, __ATOMIC_RELEASE);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	const struct dapl_object *object = any_object(handle);

	if (!object)
		return DAPL_BAD_HANDLE(1);
	if (!context)
		return DAPL_BAD_ARGUMENT(2);
	context->as_64 = __atomic_load_n(&object->context.as_64, __ATOMIC_ACQUIRE);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	const struct dapl_object *object = any_object(handle);

	if (!object)
		return DAPL_BAD_HANDLE(1);
	if (!type)
		return DAPL_BAD_ARGUMENT(2);
	*type = dapl_object_type(object);
	return DAT_SUCCESS;
}
