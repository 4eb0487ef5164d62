/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints, and the connections between the client's and the server's. */
#ifndef TOOLS_LIB_LINK_H
#define TOOLS_LIB_LINK_H

#include "queue.h"

/* What a datagram's receive buffer holds ahead of the payload. */
#define DATAGRAM_HEADER 40U

struct link {
	DAT_EP_HANDLE ep;
	DAT_IB_ADDR_HANDLE remote; /* of a datagram link */
};

/* Link i of the client joins link i of the server. Set the first group, then call links_create().
 */
struct links {
	uint32_t count;
	uint32_t burst;	    /* connections under way at once; 0 for all */
	uint32_t listeners; /* 0 for one */
	bool reserved;	    /* an RSP for each link */
	bool datagram;

	struct link *link;
	struct queue connections, requests;
	DAT_HANDLE *service_points;
	uint32_t *qualifiers;
};

struct endpoint_shape {
	struct queue *receives, *requests;
	uint32_t receive_depth, request_depth;
	uint32_t segments;
	uint32_t size;
	DAT_SRQ_HANDLE srq;
};

/* A PSP, or an RSP if there is an endpoint. Moves settings.qualifier on past those in use. */
DAT_RETURN listen_on_free_qualifier(DAT_IA_HANDLE ia, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
				    DAT_HANDLE *point);
void next_qualifier(void);

void links_create(struct links *links);

/* Datagram links that follow one another may share an endpoint, by copying the handle. */
void link_create_endpoint(struct links *links, uint32_t index, const struct endpoint_shape *shape);

/* Both ends call these three, in this order. links_connect() counts in the current task. */
void links_listen(struct links *links);
void links_connect(struct links *links);
void links_free(struct links *links);

#endif
