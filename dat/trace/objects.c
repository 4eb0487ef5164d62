/* SPDX-License-Identifier: BSD-2-Clause */
/* A table that never grows. A handle is in one of a few slots, so removal needs no tombstone. */
#include "dat/trace/objects.h"

#include <sys/mman.h>

#define SLOTS_TRIED 32

struct stats_object *stats_objects;

bool stats_objects_create(void)
{
	stats_objects = mmap(NULL, STATS_OBJECT_COUNT * sizeof(*stats_objects),
			     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return stats_objects != MAP_FAILED;
}

static struct stats_object *slot(DAT_HANDLE handle, size_t attempt)
{
	size_t first = stats_hash((uintptr_t)handle, STATS_OBJECT_BITS);

	return &stats_objects[(first + attempt) % STATS_OBJECT_COUNT];
}

struct stats_object *stats_object_find(DAT_HANDLE handle)
{
	for (size_t attempt = 0; handle && attempt < SLOTS_TRIED; attempt++) {
		if (slot(handle, attempt)->handle == handle)
			return slot(handle, attempt);
	}
	return NULL;
}

struct stats_object *stats_object_add(DAT_HANDLE handle)
{
	struct stats_object *object = stats_object_find(handle);

	for (size_t attempt = 0; handle && !object && attempt < SLOTS_TRIED; attempt++) {
		DAT_HANDLE none = NULL;

		if (atomic_compare_exchange_strong(&slot(handle, attempt)->handle, &none, handle))
			object = slot(handle, attempt);
	}
	return object;
}
