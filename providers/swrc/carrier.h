/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a carrier gives the data path. One source file of each carrier includes requester.h and
 * responder.h and defines these functions, so that the engine is written once and compiled with
 * each carrier's code inline. All are [group].
 */
#ifndef SWRC_CARRIER_H
#define SWRC_CARRIER_H

#include "providers/swrc/swrc.h"

/* A packet that has arrived. The header is a copy, which the peer cannot change. */
struct swrc_packet {
	struct swrc_header header;
	const unsigned char *payload; /* header.size bytes, until it is consumed */
	uint32_t next_psn;
};

/* The largest payload: at least SWRC_SHORT_MAX, and a struct swrc_rendezvous if those are used. */
static inline uint32_t carrier_mtu(const struct swrc_qp *qp);

/*
 * Room for the payload of @header, or NULL if the stream has to wait. A carrier whose window is
 * filling adds SWRC_ACK_REQ. It serves the QP again when there may be room.
 */
static inline unsigned char *carrier_reserve(struct swrc_qp *qp, enum swrc_stream stream,
					     struct swrc_header *header);
/* Sends the reserved packet, with this side's acks, and advances the stream's PSN. */
static inline void carrier_send(struct swrc_qp *qp, enum swrc_stream stream,
				const struct swrc_header *header);
/* Follows a send that is to complete on a credit: whether the peer is closing without it. */
static inline bool carrier_peer_may_miss(struct swrc_qp *qp);

/*
 * The next packet of the stream, if it is there. For a response, the acks that came with it have
 * been processed.
 */
static inline bool carrier_peek(struct swrc_qp *qp, enum swrc_stream stream,
				struct swrc_packet *packet);
/* Releases that packet. The engine has advanced rx_psn. */
static inline void carrier_consume(struct swrc_qp *qp, enum swrc_stream stream,
				   const struct swrc_packet *packet);
/* Ends a batch of packets. If the ack was @requested, it must reach the peer, even one asleep. */
static inline void carrier_ack(struct swrc_qp *qp, enum swrc_stream stream, bool requested);
/*
 * @oldest has been sent and is not complete. Looks for acks and credits that no packet brought, or
 * helps with a rendezvous, and returns whether it moved data.
 */
static inline bool carrier_refresh(struct swrc_qp *qp, const struct dapl_wr *oldest);

/* How to send a request of which nothing has been sent. */
static inline enum swrc_protocol carrier_choose(struct swrc_qp *qp, const struct dapl_wr *wr);
/* The last packet of a message that took several has been sent. */
static inline void carrier_fragments_sent(struct swrc_qp *qp, const struct dapl_wr *wr);
/* Carries out an RDMA write or read with no help from the peer. */
static inline enum swrc_result carrier_copy_direct(struct swrc_qp *qp, const struct dapl_wr *wr);
/* The responder's part in a rendezvous. It is called again for as long as it is blocked. */
static inline enum swrc_result carrier_transfer(struct swrc_qp *qp,
						const struct swrc_transfer *transfer);
/* A rendezvous of this side's is about to be reported. */
static inline void carrier_rendezvous_done(struct swrc_qp *qp, const struct dapl_wr *wr);

/* How much of @rest bytes goes into the next packet. The last one always holds a whole tail. */
static ALWAYS_INLINE uint32_t swrc_fragment_size(const struct swrc_qp *qp, uint32_t rest)
{
	return rest <= carrier_mtu(qp) ? rest : carrier_mtu(qp) - SWRC_TAIL;
}

static ALWAYS_INLINE void swrc_consume(struct swrc_qp *qp, enum swrc_stream stream,
				       const struct swrc_packet *packet)
{
	qp->rx_psn[stream] = packet->next_psn;
	carrier_consume(qp, stream, packet);
}

#endif
