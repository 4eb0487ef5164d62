/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones, and the remote keys that each has given out. */
#ifndef DAPL_PZ_H
#define DAPL_PZ_H

#include "common/table.h"
#include "dapl/objects/ia.h"

struct dapl_pz {
	struct dapl_object object;
	struct dapl_pd *pd;
	struct table keys;
};

/* What a remote key opens: a whole LMR, or the range that an RMR is bound to. */
struct dapl_key {
	struct table_node node;
	uint32_t key;
	bool listed;
	DAT_MEM_PRIV_FLAGS access;
	uint64_t address; /* of its first byte, under this key */
	uint64_t length;
	uint64_t local_address; /* of that byte, under the LMR's own key */
	uint32_t local_key;
	struct dapl_rmr *rmr;
};

void dapl_key_insert(struct dapl_pz *pz, struct dapl_key *key_entry);
void dapl_key_remove(struct dapl_pz *pz, struct dapl_key *key_entry);
struct dapl_key *dapl_key_find(const struct dapl_pz *pz, uint32_t key);

static inline bool dapl_key_covers(const struct dapl_key *key_entry, uint64_t address,
				   uint64_t length)
{
	return address >= key_entry->address && length <= key_entry->length &&
	       address - key_entry->address <= key_entry->length - length;
}

void dapl_pz_destroy(struct dapl_pz *pz);

#endif
