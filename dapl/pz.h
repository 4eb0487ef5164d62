/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones, and the remote keys that each has given out. */
#ifndef DAPL_PZ_H
#define DAPL_PZ_H

#include "common/table.h"
#include "dapl/ia.h"

struct dapl_pz {
	struct dapl_object object;
	struct dapl_domain *domain;
	struct table grants;
};

/* What a remote key opens: a whole LMR, or the range that an RMR is bound to. */
struct dapl_grant {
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

void dapl_grant_list(struct dapl_pz *pz, struct dapl_grant *grant);
void dapl_grant_unlist(struct dapl_pz *pz, struct dapl_grant *grant);
struct dapl_grant *dapl_grant_find(const struct dapl_pz *pz, uint32_t key);

static inline bool dapl_grant_covers(const struct dapl_grant *grant, uint64_t address,
				     uint64_t length)
{
	return address >= grant->address && length <= grant->length &&
	       address - grant->address <= grant->length - length;
}

void dapl_pz_destroy(struct dapl_pz *pz);

#endif
