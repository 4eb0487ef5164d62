/* SPDX-License-Identifier: BSD-2-Clause */
/* The libfabric transport's own objects. */
#ifndef OFI_H
#define OFI_H

#include "dapl/os/stream.h"
#include "dapl/software.h"
#include "providers/ofi/fabric.h"
#include "providers/swrc/place.h"

#include <net/if.h>

_Static_assert(OFI_PRIVATE_DATA_MAX == DAPL_PRIVATE_DATA_MAX,
	       "a greeting has room for what is advertised");

struct dapl_device {
	struct ofi_fabric fabric;
	struct table qps;  /* by token */
	struct table mrs;  /* by key */
	struct list due;   /* QPs that may be able to go on */
	struct list owing; /* QPs whose peer waits for a report */
	bool polling;
	struct dapl_watch watch;
	struct dapl_timer tick;
	uint64_t tick_interval;

	struct dapl_adapter *adapter;
	uint32_t cm_id_count;
	struct list lingering; /* links */
	union dapl_address address;
	char interface[IF_NAMESIZE];
	uint32_t timeout; /* seconds */
};

struct dapl_pd {
	struct dapl_device *device;
};

struct dapl_device_srq {
	struct list starved; /* QPs with a message and no receive for it */
};

struct ofi_outbound {
	uint32_t position;
	uint32_t taken; /* as the peer has reported */
};

struct ofi_inbound {
	uint32_t taken;
	uint32_t reported;
	struct list held; /* packets that came early or cannot be served yet, by position */
};

enum ofi_qp_state {
	OFI_UNCONNECTED,
	OFI_CONNECTED,
	OFI_CLOSING, /* it takes what is still on its way, and sends nothing */
	OFI_FAILED,
};

struct dapl_qp {
	struct table_node by_token;
	struct dapl_device *device;
	struct dapl_pd *pd;
	struct dapl_ep *ep;
	struct dapl_cm_id *cm_id;
	struct ofi_outlet *outlet;
	enum ofi_qp_state state;
	uint64_t peer_token;
	struct ofi_outbound out[OFI_STREAMS];
	struct ofi_inbound in[OFI_STREAMS];
	struct list due_node;
	struct list owing_node;

	/* As the initiator. */
	struct dapl_wr *unsent;	 /* the first request that is not wholly sent */
	uint32_t sent_bytes;	 /* of that request */
	uint32_t receives_known; /* that the peer has posted */
	uint32_t receives_used;
	uint32_t responses_awaited;
	uint32_t retired; /* the position after the last request that succeeded */

	/* As the target. */
	uint32_t receives_posted;
	uint32_t served_bytes; /* of the operation in hand */
	DAT_DTO_COMPLETION_STATUS fault;
	struct dapl_device_srq *shared;
	struct list starved_node;
};

struct dapl_cm_id {
	struct dapl_stream stream;
	struct dapl_device *device;
	enum ofi_cm_id_state {
		OFI_CM_ID_DIALLING,
		OFI_CM_ID_HEARING,
		OFI_CM_ID_ASKED,
		OFI_CM_ID_ACCEPTING,
		OFI_CM_ID_ESTABLISHED,
		OFI_CM_ID_DESERTED,  /* the peer has left; its last packets may still come */
		OFI_CM_ID_LINGERING, /* the core has left; ours may still be on their way */
		OFI_CM_ID_OVER,
	} state;
	struct dapl_listener *listener; /* while it is hearing */
	struct list node;		/* on that listener's list, or the lingering one */
	struct dapl_connection *connection;
	struct dapl_qp *qp;
	struct ofi_outlet outlet;
	struct dapl_timer timer;
	uint32_t taken_when_timed;
	struct ofi_greeting greeting; /* ours until it is sent, then the peer's latest */
};

/* A packet that has arrived. */
struct ofi_message {
	struct ofi_header header;
	const unsigned char *data;
	uint32_t size;
};

enum ofi_outcome {
	OFI_DONE,
	OFI_BLOCKED, /* for now */
	OFI_BAD_MEMORY,
	OFI_BAD_MESSAGE,
};

/* A part of what some segments describe, and the right that their keys must give. */
struct ofi_range {
	const DAT_LMR_TRIPLET *segments;
	uint32_t segment_count;
	uint32_t access;
	uint32_t offset;
	uint32_t length;
};

/* memory.c */
int ofi_pd_create(struct dapl_device *device, struct dapl_pd **result);
void ofi_pd_destroy(struct dapl_pd *pd);
int ofi_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **result, struct dapl_keys *keys);
void ofi_mr_destroy(struct dapl_mr *mr);
/* Lists @node under an unused random key of the bits in @mask. Returns 0 or an errno. */
int ofi_list_at_random(struct table *table, struct table_node *node, uint64_t mask);
/* Where the segment is, or NULL if its key does not open it to @qp for @access. */
unsigned char *ofi_lookup(const struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment,
			  uint32_t access);
/* These two copy nothing, and return false, if any of the segments is bad. */
bool ofi_gather(const struct dapl_qp *qp, const struct ofi_range *range, unsigned char *to);
bool ofi_scatter(const struct dapl_qp *qp, const struct ofi_range *range,
		 const unsigned char *from);

/* link.c */
struct dapl_cm_id *ofi_cm_id_create(struct dapl_device *device, enum ofi_cm_id_state state);
void ofi_cm_id_free(struct dapl_cm_id *cm_id);
/* Has the kernel watch over the socket. */
void ofi_cm_id_keep_alive(const struct dapl_cm_id *cm_id);
struct ofi_greeting ofi_greeting_compose(const struct dapl_cm_id *cm_id,
					 enum ofi_greeting_kind kind,
					 struct dapl_bytes private_data);
int ofi_greeting_send(struct dapl_cm_id *cm_id, const struct ofi_greeting *greeting);
void ofi_cm_id_end(struct dapl_cm_id *cm_id, enum dapl_end_reason reason);
/* What the socket says, once the connection is established. */
void ofi_cm_id_farewell(struct dapl_cm_id *cm_id);
void ofi_cm_id_lost(struct dapl_cm_id *cm_id, int error);
/* Ends the connection of a peer that has left, if all that it promised has come. */
void ofi_cm_id_check_promises(struct dapl_cm_id *cm_id);
void ofi_cm_id_close(struct dapl_cm_id *cm_id, bool broken);
/* Before the device closes: gives the last packets a moment to be delivered. */
void ofi_cm_ids_finish(struct dapl_device *device);

/* handshake.c */
int ofi_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **result);
void ofi_unlisten(struct dapl_listener *listener);
int ofi_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **result);
void ofi_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data);
void ofi_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data);

/* QP.c */
int ofi_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **result);
void ofi_qp_destroy(struct dapl_qp *qp);
void ofi_qp_break(struct dapl_qp *qp);
/* Does all that can be done now. */
void ofi_qp_advance(struct dapl_qp *qp);
struct ofi_report ofi_qp_report(const struct dapl_qp *qp);
/* Returns false if the report cannot be true. */
bool ofi_qp_learn(struct dapl_qp *qp, const struct ofi_report *report);
void ofi_qp_send_report(struct dapl_qp *qp);
/* A packet with room for @size bytes at ofi_payload(), or NULL if the lane has to wait. */
struct ofi_packet *ofi_qp_reserve(struct dapl_qp *qp, enum ofi_stream_id stream_id, uint32_t size);
void ofi_qp_send(struct dapl_qp *qp, struct ofi_packet *packet, struct ofi_header header,
		 uint32_t size);

/* progress.c */
void ofi_progress_init(struct dapl_device *device);
bool ofi_progress(struct dapl_device *device);
bool ofi_sweep(struct dapl_device *device);
void ofi_set_poll_mode(struct dapl_device *device, bool polling);
/* Follows whatever may have sent a packet or made a QP due, other than progress itself. */
void ofi_follow_up(struct dapl_device *device);

/* initiator.c */
/* Reports what has completed, and sends on. */
void ofi_advance_requests(struct dapl_qp *qp);
enum ofi_outcome ofi_take_response(struct dapl_qp *qp, const struct ofi_message *message);
/* Fails the request that the peer refused, if it is still outstanding. */
void ofi_blame(struct dapl_qp *qp, uint32_t status);

/* target.c */
enum ofi_outcome ofi_serve_request(struct dapl_qp *qp, const struct ofi_message *message);
int ofi_shared_create(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth, uint32_t segments,
		      struct dapl_device_srq **result);
void ofi_shared_destroy(struct dapl_device_srq *shared);
int ofi_shared_post(struct dapl_device_srq *shared, struct dapl_wr *wr);

static inline unsigned char *ofi_payload(struct ofi_packet *packet)
{
	return packet->bytes + sizeof(struct ofi_header);
}

static inline void ofi_enlist(struct list *list, struct list *node)
{
	if (list_empty(node))
		list_append(list, node);
}

/* How much of @rest bytes goes into the next packet. The last one always holds a whole tail. */
static inline uint32_t ofi_fragment_size(const struct dapl_qp *qp, uint32_t rest)
{
	const uint32_t most = qp->device->fabric.payload_max;

	return rest <= most ? rest : MIN(most, rest - DAPL_TAIL);
}

#endif
