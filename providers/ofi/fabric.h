/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One reliable, unconnected libfabric endpoint, which carries packets between buffers of our own.
 * It never sees the consumer's memory: a transfer that libfabric has begun cannot be called back,
 * short of closing the endpoint that every connection shares.
 *
 * It is for one thread at a time. Once it is open, no call is a cancellation point.
 */
#ifndef OFI_FABRIC_H
#define OFI_FABRIC_H

#include "common/table.h"
#include "dapl/transport.h"
#include "providers/ofi/library.h"
#include "providers/ofi/wire.h"

/* Each buffer is a mapping of its own, so that freeing it returns it to the kernel. */
#define OFI_BUFFER_SIZE ((size_t)128 * 1024)
#define OFI_BUFFER_CAPACITY (OFI_BUFFER_SIZE - sizeof(struct ofi_buffer))
#define OFI_SPARE_BUFFERS 16U

struct ofi_fabric {
	struct fid_ep *endpoint;
	struct fid_cq *cq;
	size_t inject_size;
	uint32_t mtu;
	struct list spare; /* buffers, the warmest last */
	uint32_t spare_count;
	struct list receives; /* in the order posted */
	uint32_t receive_count;
	struct list orphans; /* buffers that libfabric still has, and that nothing counts on */
	struct list backlogged_peers;
	uint32_t queued; /* the sum over all peers */
	uint32_t connected_peers;

	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_wait *wait_set; /* if the queue needs one */
	int wait_fd;		   /* -1 if the provider has none */
	uint64_t last_key;
	struct table peers_by_name;
	struct list peers;
	uint8_t name[OFI_NAME_MAX];
};

enum ofi_buffer_use {
	OFI_BUFFER_SEND,
	OFI_BUFFER_RECEIVE,
	OFI_BUFFER_ORPHANED_SEND,
	OFI_BUFFER_ORPHANED_RECEIVE,
};

struct ofi_buffer {
	struct fi_context2 context;
	struct list node;
	enum ofi_buffer_use use;
	struct ofi_peer *peer; /* of a send */
	uint64_t sender;       /* for ofi_packet_lost() */
	struct fid_mr *mr;
	void *descriptor;
	size_t size;
	uint32_t held_count; /* the packets in it, while a QP has it */
	alignas(64) unsigned char bytes[];
};

/* Another adapter. All QPs that are connected to it share its send queue. */
struct ofi_peer {
	fi_addr_t address;
	struct list backlog; /* buffers that the provider has no room for yet */
	struct list sends;   /* buffers that it has taken */
	uint32_t queued;     /* in both */
	struct list backlogged_node;
	struct list waiting_qps; /* for room in the send queue */
	uint32_t tx_serial;
	uint32_t rx_serial;
	bool was_unreachable; /* its host fell silent, and it has acked nothing since */

	uint32_t connections;
	uint64_t generation;
	struct table_node by_name;
	struct list node;
	uint8_t name[OFI_NAME_MAX];
};

/* Providers make calls that are cancellation points. Returns the state to restore. */
static inline int ofi_cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

/* fabric.c */

/* Fails through dapl_open_failed(). Close the fabric either way. */
DAT_RETURN ofi_fabric_open(struct ofi_fabric *fabric, const char *provider,
			   const union dapl_address *address);
void ofi_fabric_close(struct ofi_fabric *fabric);
/* Whether libfabric can safely be given this name. */
bool ofi_name_is_valid(const struct ofi_fabric *fabric, const uint8_t name[OFI_NAME_MAX]);

/* cq.c */

/* Returns whether anything happened. */
bool ofi_fabric_poll(struct ofi_fabric *fabric);
/* Whether the wait descriptor will tell of whatever happens next. */
bool ofi_fabric_may_sleep(struct ofi_fabric *fabric);

/* buffer.c */

/* The buffer that ofi_buffer_get() returns next. Both return NULL for want of memory. */
struct ofi_buffer *ofi_buffer_peek(struct ofi_fabric *fabric);
struct ofi_buffer *ofi_buffer_get(struct ofi_fabric *fabric);
/* Takes it from whichever list it is on. */
void ofi_buffer_put(struct ofi_fabric *fabric, struct ofi_buffer *buffer);
void ofi_buffers_trim(struct ofi_fabric *fabric, uint32_t spares_kept);
/* After the endpoint has closed. */
void ofi_buffers_destroy(struct ofi_fabric *fabric);

/* Fills the receive pool. Returns 0 or a libfabric error. */
int ofi_receives_post(struct ofi_fabric *fabric);
/* A peer has gone. */
void ofi_receives_shrink(struct ofi_fabric *fabric);
void ofi_receive_done(struct ofi_fabric *fabric, struct ofi_buffer *buffer);

/* peer.c */

/* One for each connection. Returns NULL if the name is of no use, or for want of memory. */
struct ofi_peer *ofi_peer_get(struct ofi_fabric *fabric, const uint8_t name[OFI_NAME_MAX],
			      uint64_t generation);
void ofi_peer_put(struct ofi_fabric *fabric, struct ofi_peer *peer);
/* Queues the first @size bytes of the buffer that ofi_buffer_peek() gave. */
void ofi_peer_send(struct ofi_fabric *fabric, struct ofi_peer *peer, size_t size, uint64_t sender);
/* Returns whether any packet left the backlog. */
bool ofi_peer_transmit(struct ofi_fabric *fabric, struct ofi_peer *peer);
/* @error is 0 or positive. */
void ofi_send_done(struct ofi_fabric *fabric, struct ofi_buffer *buffer, int error);

/* Upcalls. The first two come only from ofi_fabric_poll(), and may send. */

/* The bytes last until it returns. */
void ofi_packet_arrived(struct ofi_fabric *fabric, const unsigned char *bytes, size_t size);
void ofi_peer_has_room(struct ofi_peer *peer);
void ofi_packet_lost(struct ofi_fabric *fabric, uint64_t sender);

#endif
