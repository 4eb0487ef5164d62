/* SPDX-License-Identifier: BSD-2-Clause */
/* Local memory regions. */
#ifndef DAPL_LMR_H
#define DAPL_LMR_H

#include "dapl/objects/pz.h"

#define DAPL_ALL_PRIVILEGES ((uint32_t)DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)
#define DAPL_REMOTE_CHANGE \
	((uint32_t)DAT_MEM_PRIV_REMOTE_WRITE_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC)

struct dapl_lmr {
	struct dapl_object object;
	struct dapl_pz *pz;
	struct dapl_mr *mr;
	struct dapl_key_entry entry;
	char *base;
	DAT_MEM_TYPE type;
	DAT_REGION_DESCRIPTION description;
	DAT_MEM_PRIV_FLAGS privileges; /* as asked for; the key has those that they imply too */
	DAT_VA_TYPE va_type;
};

DAT_RETURN dapl_check_va_type(const struct dapl_object *object, DAT_VA_TYPE va_type,
			      DAT_RETURN bad_argument);
/* Adds the local privileges that a device needs to grant the remote ones. */
DAT_MEM_PRIV_FLAGS dapl_implied_access(DAT_MEM_PRIV_FLAGS privileges);

void dapl_lmrs_destroy(struct dapl_ia *ia);

#endif
