/* SPDX-License-Identifier: BSD-2-Clause */
/* Service points: public, reserved and common. */
#ifndef DAPL_SP_H
#define DAPL_SP_H

#include "dapl/objects/ia.h"

struct dapl_sp {
	struct dapl_object object;
	struct dapl_listener *listener;
	struct dapl_evd *evd;
	DAT_CONN_QUAL qualifier;
	DAT_PSP_FLAGS flags;
	struct dapl_ep *ep; /* of a reserved one */
	bool spent;	    /* a reserved one has had its request */
	DAT_COMM comm;	    /* these two, of a common one */
	union dapl_address address;
};

struct dapl_sp *dapl_sp_find(const struct dapl_ia *ia, DAT_CONN_QUAL qualifier);
void dapl_sp_destroy(struct dapl_sp *sp);

#endif
