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

	/*
	 * The binding. While it is confined to an EP, the data path may revoke it, so all of this
	 * struct also needs the lock of that EP's group.
	 */
	struct dapl_lmr *lmr;
	struct dapl_key_entry entry;
	DAT_VA_TYPE va_type;
	_Atomic(struct dapl_ep *) ep;
	struct list ep_node;
};

/* Takes the key away at once. */
void dapl_rmr_revoke(struct dapl_rmr *rmr);
void dapl_rmr_destroy(struct dapl_rmr *rmr);

#endif
