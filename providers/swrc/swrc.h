/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A reliable connection in software: what an RDMA adapter does for an RC queue pair. A carrier
 * moves its packets, in order and without loss, and knows none of its rules.
 * docs/developer/swrc.md describes the protocol.
 */
#ifndef SWRC_H
#define SWRC_H

#include "dapl/transport.h"
#include "providers/swrc/keys.h"

#include <dat2/dat_ib_extensions.h>

/* Each direction has two, so that a send which waits for its receive holds up no response. */
enum swrc_stream {
	SWRC_REQUESTS,
	SWRC_RESPONSES,
	SWRC_STREAMS,
};

enum swrc_op {
	SWRC_SEND,
	SWRC_RESPONSE,
	/* From here on a packet has a remote range and a value. */
	SWRC_WRITE,
	SWRC_READ,
	SWRC_FETCH_ADD,
	SWRC_COMPARE_SWAP,
	SWRC_SEND_INVALIDATE, /* only the last packet of such a message has these two */
	SWRC_WRITE_IMMEDIATE,
};

enum swrc_flags {
	SWRC_LAST = 0x1,    /* packet of its message */
	SWRC_ACK_REQ = 0x2, /* the sender is waiting for the ack */
	SWRC_SOLICITED = 0x4,
	SWRC_RENDEZVOUS = 0x8, /* the payload is a struct swrc_rendezvous */
};

struct swrc_header {
	uint32_t size; /* of the payload */
	uint8_t op;
	uint8_t flags;
	uint32_t value; /* immediate data, or the key to invalidate */
	/* All that is left of the operation, so that a bad range is refused before its first byte.
	 */
	DAT_LMR_TRIPLET remote;
};

/* A message that stays where it is, for the carrier to copy from memory to memory. */
struct swrc_rendezvous {
	uint32_t length;
	uint32_t segment_count;
	unsigned char tail[SWRC_TAIL]; /* travels here, for the responder to store last and whole */
	DAT_LMR_TRIPLET segments[SWRC_SEGMENTS_MAX]; /* only segment_count of them are sent */
};

/* One rendezvous, as one of its two sides sees it. */
struct swrc_transfer {
	enum swrc_op op;
	uint32_t psn;	 /* after its packet */
	uint32_t length; /* without the tail */
	struct swrc_sg_list local;
	struct swrc_sg_list remote;
};

enum swrc_protocol {
	SWRC_BY_PACKETS,
	SWRC_BY_RENDEZVOUS,
	SWRC_BY_DIRECT_COPY, /* the requester does it all, and no packet is sent */
	SWRC_NOT_YET,
};

enum swrc_result {
	SWRC_DONE,
	SWRC_BLOCKED,  /* for now */
	SWRC_DECLINED, /* by the carrier, which will choose another protocol */
	SWRC_BAD_LOCAL_MEMORY,
	SWRC_BAD_REMOTE_MEMORY,
	SWRC_TOO_LONG,
	SWRC_BAD_PACKET,
};

/*
 * A request's transport_data: the PSN after its last packet, and these flags above it. With none of
 * the first three, it completes when that PSN is acked.
 */
#define SWRC_WR_IN_TURN (UINT64_C(1) << 32)	/* it is complete once those before it are */
#define SWRC_WR_ON_CREDIT (UINT64_C(1) << 33)	/* a credit completes it too */
#define SWRC_WR_ON_RESPONSE (UINT64_C(1) << 34) /* only its response does */
#define SWRC_WR_USES_RECEIVE (UINT64_C(1) << 35)
#define SWRC_WR_RENDEZVOUS (UINT64_C(1) << 36)
#define SWRC_WR_INLINE (UINT64_C(1) << 37) /* its bytes have taken the place of its segments */

struct swrc_device {
	struct dapl_device base;
	struct swrc_key *keys;
	uint32_t keys_max; /* the entries that have memory behind them */
	bool random_keys;  /* its peers are not trusted */
	size_t qp_size;	   /* of the carrier's QP, which starts with a struct swrc_qp */
	/* [none]. The key opens nothing any more: stops the copies that peers have begun with it.
	 */
	void (*revoke)(struct swrc_device *device, uint32_t key);

	/* A leaf lock, never held across the allocator: for the table, and what mr_destroy() walks.
	 */
	pthread_mutex_t mutex;
	struct swrc_mr *spare_mrs; /* with their entries */
	uint32_t keys_used;
	uint32_t key_serial;
	uint32_t last_number; /* of a PD or a QP; under the adapter's lock */
};

struct swrc_pd {
	struct dapl_pd base;
	uint32_t number;
	struct list qps; /* under the device's mutex */
};

struct swrc_srq {
	struct dapl_device_srq base;
	struct list rnr_qps; /* that have a message and no receive for it */
};

enum swrc_sq_state {
	SWRC_SQ_INIT,
	SWRC_SQ_READY,
	SWRC_SQ_CLOSING, /* it sends nothing, and still reports what has completed */
	SWRC_SQ_ERROR,
};

enum swrc_rq_state {
	SWRC_RQ_INIT,
	SWRC_RQ_READY,
	SWRC_RQ_RNR, /* the next packet waits for a receive */
	SWRC_RQ_ERROR,
};

/* A PSN is a place in a stream, in the carrier's own unit. It wraps at 2^32. */
struct swrc_tx {
	uint32_t psn;
	uint32_t acked;
};

/* See first_receives.c. */
struct swrc_first_receives {
	uint32_t withheld;
	uint32_t ticks;
	const struct dapl_thread *poster;
	unsigned int poster_waits;
	struct dapl_timer timer;
};

struct swrc_qp {
	struct dapl_qp base;
	struct swrc_scope scope;
	uint8_t sq_state;
	uint8_t rq_state;
	struct swrc_tx tx[SWRC_STREAMS];
	uint32_t rx_psn[SWRC_STREAMS]; /* how far it has got, which is also its ack */

	/* The requester. */
	struct dapl_wr *unsent;	  /* the first request that is not wholly sent */
	uint32_t sent_bytes;	  /* of that request */
	uint32_t credits;	  /* the receives that the peer has posted, as far as is known */
	uint32_t credits_used;	  /* by the messages sent */
	uint32_t credits_retired; /* by those reported */
	uint32_t responses_awaited;
	uint32_t rendezvous_awaited;
	uint32_t response_bytes; /* placed, of the oldest request */
	uint32_t retired_psn;
	const _Atomic uint32_t *peer_eager_limit;

	/* The responder. */
	uint32_t receives_posted;
	uint32_t served_bytes; /* of the message in hand */
	/* Every posted receive is sure to take a message that is shorter than this. */
	_Atomic uint32_t *eager_limit;
	_Atomic uint32_t unshared_eager_limit;
	DAT_DTO_COMPLETION_STATUS nak; /* for the request that it has refused */

	const struct swrc_carrier *carrier; /* NULL until it is connected */
	struct swrc_srq *srq;
	struct list rnr_node;
	struct swrc_first_receives first_receives;
	struct list pd_node;
	struct dapl_timer drain_timer;
	uint32_t drain_psn;
	uint32_t drain_seconds;
};

/* What the engine needs of a carrier off the data path. carrier.h has the rest. */
struct swrc_carrier {
	/* [group]. Serves a QP whose packet has been waiting for a receive. */
	void (*resume)(struct swrc_qp *qp);
	/* [control]. Has the peer call swrc_peer_draining(). */
	void (*announce_drain)(struct swrc_qp *qp);
};

static inline struct swrc_device *swrc_device(struct dapl_device *device)
{
	return container_of(device, struct swrc_device, base);
}

static ALWAYS_INLINE struct swrc_qp *swrc_qp(struct dapl_qp *qp)
{
	return container_of(qp, struct swrc_qp, base);
}

/* Whether a counter that wraps has got to @mark. */
static ALWAYS_INLINE bool swrc_reached(uint32_t counter, uint32_t mark)
{
	return (int32_t)(counter - mark) >= 0;
}

static ALWAYS_INLINE uint32_t swrc_unacked(const struct swrc_qp *qp, enum swrc_stream stream)
{
	return qp->tx[stream].psn - qp->tx[stream].acked;
}

/* Acks may overtake each other. An old one and an impossible one are both ignored. */
static ALWAYS_INLINE void swrc_process_ack(struct swrc_qp *qp, enum swrc_stream stream,
					   uint32_t ack)
{
	if (ack - qp->tx[stream].acked <= swrc_unacked(qp, stream))
		qp->tx[stream].acked = ack;
}

static ALWAYS_INLINE void swrc_process_credits(struct swrc_qp *qp, uint32_t receives_posted)
{
	if (swrc_reached(receives_posted, qp->credits))
		qp->credits = receives_posted;
}

static ALWAYS_INLINE uint32_t swrc_wr_psn(const struct dapl_wr *wr)
{
	return (uint32_t)wr->transport_data;
}

/* The packets of a request have this operation, but perhaps for the last. */
static ALWAYS_INLINE enum swrc_op swrc_wr_op(const struct dapl_wr *wr)
{
	switch (wr->op) {
	case DAPL_OP_WRITE:
	case DAPL_OP_WRITE_IMMEDIATE:
		return SWRC_WRITE;
	case DAPL_OP_READ:
		return SWRC_READ;
	case DAPL_OP_FETCH_ADD:
		return SWRC_FETCH_ADD;
	case DAPL_OP_COMPARE_SWAP:
		return SWRC_COMPARE_SWAP;
	default:
		return SWRC_SEND;
	}
}

static ALWAYS_INLINE bool swrc_op_fetches(enum swrc_op op)
{
	return op == SWRC_READ || op == SWRC_FETCH_ADD || op == SWRC_COMPARE_SWAP;
}

/* The right that an operation needs of the requester's memory, and of the responder's. */
static ALWAYS_INLINE uint32_t swrc_requester_access(enum swrc_op op)
{
	return swrc_op_fetches(op) ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : 0;
}

static ALWAYS_INLINE uint32_t swrc_responder_access(enum swrc_op op)
{
	if (op == SWRC_SEND)
		return DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	if (op == SWRC_WRITE)
		return DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	if (op == SWRC_READ)
		return DAT_MEM_PRIV_REMOTE_READ_FLAG;
	return DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
}

static ALWAYS_INLINE struct swrc_sg_list swrc_wr_sg_list(const struct dapl_wr *wr, uint32_t access)
{
	return (struct swrc_sg_list){ wr->segments, wr->segment_count, access };
}

/* device.c */

/* Sets up the part of @device that is not the carrier's to fill in, and describes it. */
void swrc_device_init(struct swrc_device *device, struct dapl_adapter *adapter,
		      struct dapl_device_info *info);
void swrc_device_destroy(struct swrc_device *device);
uint32_t swrc_next_number(struct swrc_device *device);
int swrc_pd_create(struct dapl_device *device, struct dapl_pd **result);
void swrc_pd_destroy(struct dapl_pd *pd);

/* Stubs: it has no memory windows, no completion queues and no counters of its own. */
int swrc_mw_create(struct dapl_pd *pd, bool for_ep, struct dapl_mw **mw);
void swrc_mw_destroy(struct dapl_mw *mw);
int swrc_cq_create(struct dapl_device *device, struct dapl_evd *evd, uint32_t depth,
		   struct dapl_cq **cq);
void swrc_cq_destroy(struct dapl_cq *cq);
void swrc_cq_arm(struct dapl_cq *cq, bool solicited_only);
int swrc_srq_resize(struct dapl_device_srq *srq, uint32_t depth);
void swrc_srq_arm_limit(struct dapl_device_srq *srq, uint32_t level);
void swrc_atfork_child(const struct dapl_device *device);
void swrc_read_counters(struct dapl_device *device, uint64_t counters[DCNT_IA_ALL_COUNTERS]);

/* mr.c */

int swrc_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **result,
		   struct dapl_keys *keys);
void swrc_mr_destroy(struct dapl_mr *base);
void swrc_spare_mrs_free(struct swrc_device *device);

/* pages.c */

/* Faults the pages in, as pinning does. Fails unless all are readable, and @writable if asked. */
bool swrc_pages_are_usable(void *base, size_t length, bool writable);

/* receive.c */

int swrc_srq_create(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth, uint32_t segments,
		    struct dapl_device_srq **result);
void swrc_srq_destroy(struct dapl_device_srq *srq);
int swrc_srq_post_recv(struct dapl_device_srq *base, struct dapl_wr *wr);
enum swrc_result swrc_enter_rnr(struct swrc_qp *qp);
void swrc_leave_rnr(struct swrc_qp *qp);
/* Returns whether the receive that has just been posted is kept from the peer for now. */
bool swrc_withhold_receive(struct swrc_qp *qp);

/* qp.c */

int swrc_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **result);
void swrc_qp_destroy(struct dapl_qp *base);
void swrc_qp_drain(struct dapl_qp *base);

/*
 * A carrier calls the rest with the group's lock.
 *
 * [control]. Makes the QP ready. A carrier whose packets reach the peer whatever this process does
 * next may give two words that both ends can see, and sends then complete on a credit. Any other
 * gives NULL.
 */
void swrc_qp_attach(struct swrc_qp *qp, const struct swrc_carrier *carrier,
		    _Atomic uint32_t *eager_limit, const _Atomic uint32_t *peer_eager_limit);
/* Either end is closing. What has already arrived is still served and reported. */
void swrc_qp_close(struct swrc_qp *qp);
/* [control]. The carrier is about to let go of the connection. */
void swrc_qp_detach(struct swrc_qp *qp);
/* The peer has sent what no peer of ours sends, or cannot be reached. */
void swrc_qp_break(struct swrc_qp *qp);
/* [control]. The peer has begun a graceful disconnect. */
void swrc_peer_draining(struct swrc_qp *qp);
/* The peer has closed, and its last acks and responses have been processed. @nak may be 0. */
void swrc_peer_closed(struct swrc_qp *qp, bool broken, uint32_t nak);

/* For the engine. */
void swrc_fail_request(struct swrc_qp *qp, DAT_DTO_COMPLETION_STATUS status);
void swrc_refuse(struct swrc_qp *qp, enum swrc_op op, enum swrc_result result);

/* A library's dapl_data_ops is these and its carrier's worker. */
#define SWRC_DATA_OPS                                                                              \
	.pd_create = swrc_pd_create, .pd_destroy = swrc_pd_destroy, .mr_create = swrc_mr_create,   \
	.mr_destroy = swrc_mr_destroy, .mw_create = swrc_mw_create, .mw_destroy = swrc_mw_destroy, \
	.cq_create = swrc_cq_create, .cq_destroy = swrc_cq_destroy, .cq_arm = swrc_cq_arm,         \
	.srq_create = swrc_srq_create, .srq_destroy = swrc_srq_destroy,                            \
	.srq_resize = swrc_srq_resize, .srq_arm_limit = swrc_srq_arm_limit,                        \
	.srq_post_recv = swrc_srq_post_recv, .qp_create = swrc_qp_create,                          \
	.qp_destroy = swrc_qp_destroy, .qp_drain = swrc_qp_drain,                                  \
	.atfork_child = swrc_atfork_child, .read_counters = swrc_read_counters

#endif
