/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One reliable, unconnected libfabric endpoint, which carries packets between buffers of our own.
 * It never sees the consumer's memory: a transfer that libfabric has begun cannot be called back,
 * short of closing the endpoint that every connection shares.
 */
#ifndef OFI_FABRIC_H
#define OFI_FABRIC_H

#include "common/table.h"
#include "dapl/transport.h"
#include "providers/ofi/library.h"
#include "providers/ofi/wire.h"

#include <stdalign.h>

#define OFI_NO_MEMORY DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY)

/* The packets that one outlet may have on their way. */
#define OFI_OUTLET_DEPTH 32

struct ofi_fabric {
	struct fid_ep *endpoint;
	struct fid_cq *cq;
	size_t inject_size;
	uint32_t payload_max; /* that this side sends */
	struct list spare;    /* packets, the warmest last */
	struct list unposted; /* packets that ought to be receiving */
	struct list adrift;   /* packets that libfabric holds for no outlet */
	struct list stalled;  /* outlets with a backlog */
	uint32_t sending;     /* packets */
	uint32_t receiving;
	uint64_t timeout;

	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_wait *wait_set; /* if the queue needs one */
	int wait_fd;		   /* -1 if the provider has none */
	uint64_t last_key;
	struct table peers;
	struct list peer_list;
	uint8_t name[OFI_NAME_MAX];
};

struct ofi_packet {
	struct fi_context2 context;
	struct list node;
	struct ofi_outlet *outlet;
	struct fid_mr *registration;
	void *descriptor;
	size_t size;
	bool receives;
	alignas(64) unsigned char bytes[];
};

/* One connection's packets, on their way to its peer. */
struct ofi_outlet {
	void (*changed)(struct ofi_outlet *outlet); /* a packet has left, or it has failed */
	struct ofi_fabric *fabric;
	fi_addr_t address;
	struct list backlog; /* that the provider has no room for yet */
	struct list sending;
	uint32_t count; /* of both */
	struct list stalled_node;
	uint64_t give_up_at; /* if the provider has still taken none */
	bool failed;
};

/* fabric.c */

/* A peer that cannot be reached is given up after @timeout nanoseconds. */
void ofi_fabric_init(struct ofi_fabric *fabric, uint64_t timeout);
/* Fails through dapl_open_failed(). Close the fabric either way. */
DAT_RETURN ofi_fabric_open(struct ofi_fabric *fabric, const char *provider,
			   const union dapl_address *address);
void ofi_fabric_close(struct ofi_fabric *fabric);
bool ofi_fabric_resolve(struct ofi_fabric *fabric, const uint8_t name[OFI_NAME_MAX],
			fi_addr_t *address);

/* packet.c */

/* Returns 0 or a libfabric error. */
int ofi_receives_add(struct ofi_fabric *fabric, uint32_t count);
void ofi_packets_free(struct ofi_fabric *fabric);
/* Returns whether anything happened. */
bool ofi_fabric_poll(struct ofi_fabric *fabric);
/* Whether the wait descriptor will tell of whatever happens next. */
bool ofi_fabric_may_sleep(struct ofi_fabric *fabric);

void ofi_outlet_init(struct ofi_outlet *outlet, struct ofi_fabric *fabric,
		     void (*changed)(struct ofi_outlet *outlet));
void ofi_outlet_close(struct ofi_outlet *outlet);
/* The packet that ofi_outlet_send() will send next, or NULL if there is no room for one. */
struct ofi_packet *ofi_outlet_reserve(struct ofi_outlet *outlet);
void ofi_outlet_send(struct ofi_outlet *outlet, struct ofi_packet *packet, size_t size);

/* The upcall. The bytes last until it returns. */
void ofi_packet_arrived(struct ofi_fabric *fabric, const unsigned char *bytes, size_t size);

#endif
