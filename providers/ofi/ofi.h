/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The libfabric carrier of swrc. docs/developer/ofi.md has its design. An adapter has one worker,
 * whose lock covers the fabric and every QP; whatever is not marked otherwise needs it.
 */
#ifndef OFI_H
#define OFI_H

#include "providers/ofi/fabric.h"
#include "providers/sockcm/sockcm.h"
#include "providers/swrc/swrc.h"

#include <net/if.h>

static_assert(OFI_PRIVATE_DATA_MAX == DAPL_PRIVATE_DATA_MAX && OFI_STREAMS == SWRC_STREAMS,
	      "the wire has room for what the layers above give it");

struct ofi_device {
	struct swrc_device swrc;
	struct ofi_fabric fabric;
	struct table qps;	 /* by token */
	struct list ack_pending; /* QPs */
	struct list unacked_qps; /* that the probe timer watches */
	struct dapl_timer probe_timer;
	bool probe_timer_running;

	struct dapl_worker *worker; /* NULL before the first EVD, and during the close */
	bool armed;
	bool out_of_descriptors;
	unsigned int idle_wakeups; /* in a row */
	struct dapl_watch watch;
	struct dapl_timer tick;
	uint64_t tick_interval; /* 0 while it is stopped */
	struct dapl_timer trim_timer;
	bool trim_timer_running;

	struct sockcm cm;
	uint64_t generation;
	union dapl_address address;
	char interface[IF_NAMESIZE];
};

/* What has arrived of a stream and has not been consumed. */
struct ofi_rx {
	struct list packets;	   /* by PSN */
	struct ofi_buffer *buffer; /* that the next one to be held goes into, or NULL */
	uint32_t acked;		   /* as the peer was last told */
};

/* The search for a lost packet. */
struct ofi_probe {
	struct list node;
	bool outstanding;
	bool stalled; /* the last reply showed a packet missing, and no ack has come since */
	bool send_failed;
	bool owes_socket_ack;	/* the peer's probes pause until it gets one */
	uint32_t acked;		/* the sum of both streams, at the last tick */
	uint32_t arrived;	/* the same, in the last reply */
	uint32_t serial;	/* in the last reply */
	uint32_t stall_serial;	/* the last packet queued when this QP's stopped arriving */
	uint32_t stalled_count; /* replies in a row */
};

/* It is zeroed until its cm_id joins it to a peer. */
struct ofi_qp {
	struct swrc_qp swrc;
	struct ofi_device *device;
	struct ofi_cm_id *id;
	struct ofi_peer *peer;
	struct table_node by_token;
	uint64_t peer_token;
	struct ofi_rx rx[OFI_STREAMS];
	struct list waiting_node;
	struct list ack_node;
	uint32_t ack_serial; /* of its last packet that was only an ack */
	bool ack_requested;  /* by the peer, and not only to open the window */
	bool sends_replies;  /* it has sent a request since a requested ack last went alone */
	bool peer_closed;
	struct ofi_probe probe;
};

struct ofi_cm_id {
	struct sockcm_id sockcm;
	struct ofi_peer *peer; /* kept while it lingers, for the sake of its last responses */
	uint64_t token;
	bool broken;
	struct dapl_timer timer;
	struct ofi_cm_message received; /* the REQ or REP, and then the DREQ */
};

static inline struct ofi_qp *ofi_qp(struct dapl_qp *qp)
{
	return container_of(qp, struct ofi_qp, swrc.base);
}

static inline struct ofi_device *ofi_device(struct dapl_device *device)
{
	return container_of(device, struct ofi_device, swrc.base);
}

/* qp.c */

/* From now on packets for @token are held. They are served once swrc is attached. */
void ofi_qp_open(struct ofi_qp *qp, uint64_t token);
void ofi_qp_close(struct ofi_qp *qp);
/* Does all that can be done now. */
void ofi_qp_serve(struct ofi_qp *qp);
void ofi_qp_resume(struct swrc_qp *swrc);
void ofi_qp_process_acks(struct ofi_qp *qp, const uint32_t acks[OFI_STREAMS]);
/* Sends a packet that is only a header, if there is room. */
void ofi_qp_send_ack(struct ofi_qp *qp);
/* The PSN of the first packet that has not arrived. */
uint32_t ofi_qp_arrived(const struct ofi_qp *qp, enum swrc_stream stream);

/* ack.c */

/* With no lock. */
void ofi_acks_init(void);
void ofi_ack_request(struct ofi_qp *qp);
/* The QP's acks are on their way, or no longer matter. */
void ofi_ack_sent(struct ofi_qp *qp);
/* Without @all it leaves those that a reply is likely to carry. */
void ofi_acks_flush(struct ofi_device *device, bool all);

/* probe.c */

void ofi_probes_init(struct ofi_device *device);
/* The QP may have unacked packets. */
void ofi_probe_watch(struct ofi_qp *qp);
void ofi_probe_received(struct ofi_qp *qp);
void ofi_probe_reply_received(struct ofi_qp *qp, const struct ofi_cm_message *reply);

/* cm.c */

extern const struct sockcm_codec ofi_codec;

/* Sends a message on the socket, with the acks. A failure shows when the socket is read. */
void ofi_cm_send(const struct ofi_qp *qp, enum ofi_cm_op op);
/* Ends the connection if the peer's DREQ has come, and all the responses that it overtook. */
void ofi_cm_check_closed(struct ofi_qp *qp);
/* In the close, with no lock: gives the last responses a moment to be delivered. */
void ofi_cm_linger(struct ofi_device *device);

/* progress.c */

/* These two are for the open and the close. */
void ofi_progress_init(struct ofi_device *device);
void ofi_progress_destroy(struct ofi_device *device);
/* [control] */
void ofi_device_lock(struct ofi_device *device);
/* [control]. Updates out_of_descriptors. Sweep next. */
void ofi_check_descriptors(struct ofi_device *device);
/* Polls until the fabric is quiet, and returns whether it did anything. */
bool ofi_sweep(struct ofi_device *device);
/* Follows whatever may have given the fabric work, other than a poll or a sweep. */
void ofi_sweep_if_armed(struct ofi_device *device);

void ofi_worker_init(struct dapl_worker *worker);
void ofi_worker_merge(struct dapl_worker *into, struct dapl_worker *from);
void ofi_worker_arm(struct dapl_worker *worker, bool armed);
bool ofi_worker_sweep(struct dapl_worker *worker);

#endif
