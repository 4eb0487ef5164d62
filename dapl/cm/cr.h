/* SPDX-License-Identifier: BSD-2-Clause */
/* Connection requests. One outlives the service point that it came through. */
#ifndef DAPL_CR_H
#define DAPL_CR_H

#include "dapl/objects/ia.h"

struct dapl_cr {
	struct dapl_object object;
	struct dapl_cm_id *cm_id;
	struct dapl_ep *ep; /* reserved for it, or made for it */
	DAT_EVD_HANDLE announced_on;
	DAT_CONN_QUAL qualifier;
	union dapl_address address;
	bool datagram;
	size_t data_size;
	alignas(8) uint8_t data[DAPL_PRIVATE_DATA_MAX];
};

/* Refuses it, unless it has been answered. */
void dapl_cr_destroy(struct dapl_cr *cr);
/* The event that announces a request is being thrown away. */
void dapl_cr_discard(const DAT_EVENT *event);

#endif
