/* SPDX-License-Identifier: BSD-2-Clause */
/* What the statistics know of each LMR and connected endpoint, found by its handle with no lock. */
#ifndef DAT_TRACE_OBJECTS_H
#define DAT_TRACE_OBJECTS_H

#include <dat2/udat.h>
#include <stdatomic.h>

struct stats_object {
	_Atomic(DAT_HANDLE) handle;	   /* storing NULL removes the object */
	_Atomic(DAT_IA_HANDLE) ia;	   /* an LMR's */
	_Atomic(size_t) bytes;		   /* an LMR's */
	_Atomic(struct stats_peer *) peer; /* an endpoint's */
};

#define STATS_OBJECT_BITS 18
#define STATS_OBJECT_COUNT ((size_t)1 << STATS_OBJECT_BITS)

extern struct stats_object *stats_objects;

/* Returns false if there is no memory. */
bool stats_objects_create(void);

/* Both return NULL if they fail. Only one thread at a time may add a given handle. */
struct stats_object *stats_object_find(DAT_HANDLE handle);
struct stats_object *stats_object_add(DAT_HANDLE handle);

/* Spreads keys over the numbers of @bits bits, by Fibonacci hashing. */
static inline size_t stats_hash(uint64_t key, unsigned int bits)
{
	return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

#endif
