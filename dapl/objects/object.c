/* SPDX-License-Identifier: BSD-2-Clause */
/* The store of objects, and the calls that take a handle of any type. */
#include "dapl/objects/object.h"

#include "dapl/calls.h"
#include "dapl/objects/ia.h"

#include <stdlib.h>
#include <string.h>

/* A stale handle is refused until at least this many more of its type have been freed. */
#define REUSE_DELAY 256

static struct free_list {
	struct list objects; /* the longest dead first */
	size_t count;
} free_lists[DAPL_OBJECT_TYPES];

static pthread_mutex_t free_list_mutex = PTHREAD_MUTEX_INITIALIZER;

void dapl_objects_lock(void)
{
	pthread_mutex_lock(&free_list_mutex);
}

void dapl_objects_unlock(void)
{
	pthread_mutex_unlock(&free_list_mutex);
}

static struct dapl_object *reuse_object(struct free_list *free_list)
{
	struct dapl_object *object = NULL;

	dapl_objects_lock();
	if (free_list->count > REUSE_DELAY) {
		object = container_of(free_list->objects.next, struct dapl_object, node);
		list_remove(&object->node);
		free_list->count--;
	}
	dapl_objects_unlock();
	return object;
}

void *dapl_object_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, size_t size)
{
	struct dapl_object *object = reuse_object(&free_lists[type]);

	if (!object)
		object = malloc(size);
	if (!object)
		return NULL;

	memset(object, 0, size);
	object->provider = &dapl_calls;
	object->magic = DAPL_OBJECT_MAGIC + type;
	list_init(&object->node);
	if (ia) {
		object->adapter = ia->object.adapter;
		object->ia = ia;
		list_append(&ia->objects[type], &object->node);
	}
	return object;
}

void dapl_object_destroy(struct dapl_object *object)
{
	struct free_list *free_list = &free_lists[dapl_object_type(object)];

	list_remove(&object->node);
	object->provider = &dapl_calls;
	object->magic = 0;

	dapl_objects_lock();
	if (!free_list->count++)
		list_init(&free_list->objects);
	list_append(&free_list->objects, &object->node);
	dapl_objects_unlock();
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
