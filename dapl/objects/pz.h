/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones. */
#ifndef DAPL_PZ_H
#define DAPL_PZ_H

#include "dapl/objects/ia.h"

struct dapl_pz {
	struct dapl_object object;
	struct dapl_pd *pd;
};

void dapl_pz_destroy(struct dapl_pz *pz);

#endif
