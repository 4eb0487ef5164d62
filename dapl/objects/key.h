/* SPDX-License-Identifier: BSD-2-Clause */
/* The keys that an adapter has given out, for the calls and the packets that name one. */
#ifndef DAPL_KEY_H
#define DAPL_KEY_H

#include "common/table.h"

#include <dat2/udat.h>
#include <pthread.h>
#include <stdatomic.h>

/* What a key opens: a whole LMR, or the range that an RMR is bound to. */
struct dapl_key {
	uint32_t rkey;
	uint32_t lkey; /* of the LMR */
	DAT_MEM_PRIV_FLAGS access;
	uint64_t address; /* of its first byte, under the rkey */
	uint64_t length;
	uint64_t local_address; /* of that byte, under the lkey */
	const struct dapl_pz *pz;
	struct dapl_rmr *rmr;
	const struct dapl_ep *ep; /* if it is confined to one */
};

enum dapl_key_kind {
	DAPL_RKEY,
	DAPL_LKEY,
	DAPL_KEY_KINDS,
};

/* It starts zeroed. */
struct dapl_key_entry {
	struct dapl_key key;
	struct table_node nodes[DAPL_KEY_KINDS];
	bool listed[DAPL_KEY_KINDS];
};

struct dapl_key_table {
	/* A leaf lock, never held across the allocator. It also covers each IA's list of LMRs. */
	pthread_mutex_t mutex;
	struct table entries;
	_Atomic uint64_t lkeys_removed;
};

/* All take the table's lock, and need no other. */
void dapl_key_insert(struct dapl_key_table *table, struct dapl_key_entry *entry,
		     enum dapl_key_kind kind);
void dapl_key_remove(struct dapl_key_table *table, struct dapl_key_entry *entry);
/* Gives a copy, since the entry may go at any time. */
bool dapl_key_find(struct dapl_key_table *table, const struct dapl_pz *pz, enum dapl_key_kind kind,
		   uint32_t number, struct dapl_key *key);

static inline bool dapl_range_covers(uint64_t start, uint64_t size, uint64_t address,
				     uint64_t length)
{
	return address >= start && length <= size && address - start <= size - length;
}

#endif
