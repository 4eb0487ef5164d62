/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager of libdaplofa, on RDMA-CM. */
#ifndef VERBS_CMA_H
#define VERBS_CMA_H

#include "dapl/inet.h"
#include "providers/verbs/verbs.h"

#include <rdma/rdma_cma.h>

/* What InfiniBand's messages have room for. */
#define CMA_CONNECT_DATA_MAX 56
#define CMA_ACCEPT_DATA_MAX 196
#define CMA_REJECT_DATA_MAX 144

/* One of the two steps of finding a peer. */
struct cma_timeout {
	int milliseconds;
	uint32_t retries;
};

struct cma_device {
	struct verbs_device verbs;
	union dapl_address address;
	unsigned int interface;
	struct rdma_event_channel *events;
	struct dapl_watch watch;
	struct rdma_cm_id *bound_id; /* bound to the address, to hear of the device's removal */
	struct list disconnecting;   /* closed cm_ids whose peer has yet to answer */
	struct cma_timeout address_timeout;
	struct cma_timeout route_timeout;
	uint8_t type_of_service;
};

static inline struct cma_device *cma_of(struct dapl_device *device)
{
	return container_of(device, struct cma_device, verbs.base);
}

void cma_serve_events(struct dapl_watch *watch, uint32_t events);
void cma_drop_disconnecting(struct cma_device *cma);

int cma_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **created);
void cma_unlisten(struct dapl_listener *base);
int cma_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created);
void cma_accept(struct dapl_cm_id *base, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data);
void cma_reject(struct dapl_cm_id *base, struct dapl_bytes private_data);
void cma_cm_id_close(struct dapl_cm_id *base, bool broken);

#endif
