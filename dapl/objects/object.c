/* SPDX-License-Identifier: BSD-2-Clause */
/* The store of objects, and the calls that take a handle of any type. */
#include "dapl/objects/object.h"

#include "dapl/calls.h"
#include "dapl/objects/ia.h"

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
	struct slab *next;
	size_t stride;
	size_t count;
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
	return (struct dapl_object *)(void *)(slab->objects + index * slab->stride);
}

static struct slab *slab_create(size_t object_size)
{
	const size_t page = (size_t)getpagesize(), size = MAX(page, SLAB_SIZE_MIN);
	struct slab *slab;
	void *memory;

	if (posix_memalign(&memory, page, size))
		return NULL;
	slab = memset(memory, 0, size);
	slab->stride = (object_size + CACHE_LINE_PAIR - 1) / CACHE_LINE_PAIR * CACHE_LINE_PAIR;
	slab->count = (size - sizeof(*slab)) / slab->stride;
	return slab;
}

/* Uses *@spare, and clears it, if there is no free object. */
static struct dapl_object *take_free(struct free_list *list, struct slab **spare)
{
	struct dapl_object *object = NULL;

	pthread_mutex_lock(&free_list_mutex);
	if (list->freed_count > REUSE_DELAY) {
		object = container_of(list->freed.next, struct dapl_object, node);
		list_remove(&object->node);
		list->freed_count--;
	} else if (list->slab && list->slab_used < list->slab->count) {
		object = slab_object(list->slab, list->slab_used++);
	} else if (*spare) {
		list->slab = *spare;
		list->slab_used = 1;
		list->slab->next = atomic_load(&slabs);
		atomic_store(&slabs, list->slab);
		object = slab_object(list->slab, 0);
		*spare = NULL;
	}
	pthread_mutex_unlock(&free_list_mutex);
	return object;
}

void *dapl_object_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, size_t size)
{
	struct slab *spare = NULL;
	struct dapl_object *object = take_free(&free_lists[type], &spare);

	if (!object) {
		spare = slab_create(size);
		object = take_free(&free_lists[type], &spare);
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
		for (size_t i = 0; i < slab->count; i++) {
			if (slab_object(slab, i)->magic)
				slab_object(slab, i)->magic = 0;
		}
	}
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
