/* SPDX-License-Identifier: BSD-2-Clause */
/* Remote memory regions: a memory window, or where there is none, a second registration. */
#ifndef DAPL_RMR_H
#define DAPL_RMR_H

#include "dapl/objects/lmr.h"

struct dapl_rmr {
	struct dapl_object object;
	struct dapl_pz *pz;
	bool for_ep;
	struct dapl_mw *mw; /* made by the first bind */
	struct dapl_mr *mr;

	/* The binding. */
	struct dapl_lmr *lmr;
	struct dapl_key key_entry;
	DAT_VA_TYPE va_type;
	struct dapl_ep *ep; /* if it is confined to one */
	struct list ep_node;
};

/* Takes the key away at once. */
void dapl_rmr_revoke(struct dapl_rmr *rmr);
void dapl_rmr_destroy(struct dapl_rmr *rmr);

#endif
