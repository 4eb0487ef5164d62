/* SPDX-License-Identifier: BSD-2-Clause */
/* The data path: swrc's engine, compiled onto the rings. */
#include "providers/shm/ring.h"
#include "providers/shm/tuning.h"
#include "providers/swrc/requester.h"
#include "providers/swrc/responder.h"

static_assert(SHM_MTU >= sizeof(struct swrc_rendezvous), "a rendezvous is one packet");

static ALWAYS_INLINE uint32_t carrier_mtu(const struct swrc_qp *)
{
	return SHM_MTU;
}

/*
 * A packet that leaves the ring over half full asks for an ack, so a writer that has to stop is
 * always woken. Reading the ack costs both sides a miss, so that is done only on passing half full,
 * and when the ring is full.
 */
static ALWAYS_INLINE unsigned char *carrier_reserve(struct swrc_qp *qp, enum swrc_stream stream,
						    struct swrc_header *header)
{
	struct shm_qp *own = shm_qp(qp);
	const uint32_t span = shm_span(header->size), used = swrc_unacked(qp, stream);

	if (unlikely(used + span > SHM_RING_SIZE / 2)) {
		if (used <= SHM_RING_SIZE / 2 || used + span > SHM_RING_SIZE)
			shm_read_ack(own, stream);
		if (swrc_unacked(qp, stream) + span > SHM_RING_SIZE)
			return NULL;
		if (swrc_unacked(qp, stream) + span > SHM_RING_SIZE / 2)
			header->flags |= SWRC_ACK_REQ;
	}
	return shm_payload_at(&own->tx[stream], qp->tx[stream].psn, header);
}

static ALWAYS_INLINE bool takes_both_lines(uint32_t size)
{
	return size > SHM_FIRST_LINE_MAX && size <= SHM_RECORD_MAX;
}

static ALWAYS_INLINE void prefetch_ahead(const struct shm_cursor *cursor, uint32_t psn,
					 uint32_t size)
{
	if (takes_both_lines(size) && SHM_PAIRS_AHEAD) {
		const struct shm_record *record = shm_record_ahead(cursor, SHM_PAIRS_AHEAD);

		__builtin_prefetch(record, 1);
		__builtin_prefetch(&record->message[SHM_FIRST_LINE_MAX], 1);
		return;
	}
	if (SHM_RECORDS_AHEAD)
		__builtin_prefetch(shm_record_ahead(cursor, SHM_RECORDS_AHEAD), 1);
	if (size > SHM_RECORD_MAX && size <= SHM_PREFETCH_SIZE_MAX && SHM_PAYLOADS_AHEAD != 0) {
		const unsigned char *bulk =
			shm_bulk_at(cursor, psn + SHM_PAYLOADS_AHEAD * shm_span(size));

		for (uint32_t offset = 0; offset < size; offset += SHM_LINE)
			__builtin_prefetch(bulk + offset, 1);
	}
}

static ALWAYS_INLINE void prefetch_answer(const struct shm_qp *qp, enum swrc_stream stream)
{
	if (qp->last_tx_size <= SHM_FIRST_LINE_MAX && SHM_PREFETCH_ANSWER)
		__builtin_prefetch(shm_record_at(&qp->tx[stream]), 1);
}

/* Each record has the ack and the credits, so in a ping-pong nobody reads struct shm_side for them.
 */
static ALWAYS_INLINE void carrier_send(struct swrc_qp *qp, enum swrc_stream stream,
				       const struct swrc_header *header)
{
	struct shm_qp *own = shm_qp(qp);
	const struct shm_cursor cursor = own->tx[stream];
	const uint32_t psn = qp->tx[stream].psn;

	own->tx[stream].record++;
	own->last_tx_size = (uint16_t)header->size;
	qp->tx[stream].psn = psn + shm_span(header->size);
	shm_ring_write(&cursor, psn, header, qp->receives_posted, qp->rx_psn[SWRC_REQUESTS]);
	prefetch_ahead(&cursor, psn, header->size);
	shm_notify(own);
}

/* A peer that has taken the packet, and closed because of it, has acked it first. */
static ALWAYS_INLINE bool carrier_peer_may_miss(struct swrc_qp *qp)
{
	if (likely(!shm_peer_is_closing(shm_qp(qp))))
		return false;
	/* Orders the load of the closure before that of the ack. */
	atomic_thread_fence(memory_order_acquire);
	shm_read_ack(shm_qp(qp), SWRC_REQUESTS);
	return swrc_unacked(qp, SWRC_REQUESTS);
}

static ALWAYS_INLINE void process_piggyback(struct shm_qp *qp,
					    const volatile struct shm_record *record)
{
	const uint32_t ack = record->ack, credits = record->credits;

	/* Pairs with the fence in shm_ring_write(). */
	atomic_thread_fence(memory_order_acquire);
	swrc_process_ack(&qp->base, SWRC_REQUESTS, ack);
	swrc_process_credits(&qp->base, credits);
}

static ALWAYS_INLINE bool carrier_peek(struct swrc_qp *qp, enum swrc_stream stream,
				       struct swrc_packet *packet)
{
	struct shm_qp *own = shm_qp(qp);
	const struct shm_cursor *cursor = &own->rx[stream];
	const uint32_t psn = qp->rx_psn[stream];

	if (!shm_ring_has(cursor, psn))
		return false;
	packet->header = shm_ring_header(cursor);
	packet->payload = shm_payload_at(cursor, psn, &packet->header);
	packet->next_psn = psn + shm_span(packet->header.size);
	if (stream == SWRC_RESPONSES) {
		prefetch_answer(own, SWRC_REQUESTS);
		process_piggyback(own, shm_record_at(cursor));
	}
	return true;
}

/*
 * The releases order the reads of the ring before the ack, and the eager limit before the credits.
 * The peer may be polling this line, so a store to it can cost as much as a packet.
 */
static ALWAYS_INLINE void publish_ack(struct shm_qp *qp, enum swrc_stream stream)
{
	atomic_store_explicit(&qp->our_side->acks[stream], qp->base.rx_psn[stream],
			      memory_order_release);
	if (stream == SWRC_REQUESTS)
		atomic_store_explicit(&qp->our_side->credits, qp->base.receives_posted,
				      memory_order_release);
}

static ALWAYS_INLINE void carrier_consume(struct swrc_qp *qp, enum swrc_stream stream,
					  const struct swrc_packet *packet)
{
	shm_qp(qp)->rx[stream].record++;
	/* The writer may be waiting for room, or for its turn to help. */
	if (packet->header.size > SHM_SMALL_PACKET_MAX || packet->header.flags & SWRC_RENDEZVOUS)
		publish_ack(shm_qp(qp), stream);
}

static ALWAYS_INLINE void carrier_ack(struct swrc_qp *qp, enum swrc_stream stream, bool requested)
{
	publish_ack(shm_qp(qp), stream);
	if (requested)
		shm_notify(shm_qp(qp));
}

static ALWAYS_INLINE void read_acks_and_credits(struct shm_qp *qp)
{
	shm_read_ack(qp, SWRC_REQUESTS);
	swrc_process_credits(&qp->base,
			     atomic_load_explicit(&qp->their_side->credits, memory_order_acquire));
}

static inline bool carrier_refresh(struct swrc_qp *qp, const struct dapl_wr *oldest)
{
	struct shm_qp *own = shm_qp(qp);

	if (unlikely(oldest->transport_data & SWRC_WR_RENDEZVOUS) && shm_help(own, oldest))
		return true;
	if (!(oldest->transport_data & SWRC_WR_ON_RESPONSE))
		read_acks_and_credits(own);
	return false;
}

static ALWAYS_INLINE enum swrc_protocol carrier_choose(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	if (likely(wr->length < SHM_SELECT_SIZE_MIN) &&
	    (wr->op == DAPL_OP_SEND || likely(!shm_peer_is_armed(shm_qp(qp)))))
		return SWRC_BY_PACKETS;
	return shm_choose(shm_qp(qp), wr);
}

static inline void carrier_fragments_sent(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	shm_fragments_sent(shm_qp(qp), wr);
}

static inline enum swrc_result carrier_copy_direct(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	return shm_copy_direct(shm_qp(qp), wr);
}

static inline enum swrc_result carrier_transfer(struct swrc_qp *qp,
						const struct swrc_transfer *transfer)
{
	return shm_rendezvous_serve(shm_qp(qp), transfer);
}

static inline void carrier_rendezvous_done(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	shm_rendezvous_done(shm_qp(qp), wr);
}

static ALWAYS_INLINE void note_post(struct shm_qp *qp)
{
	qp->used = true;
	qp->unanswered++;
}

int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	struct shm_qp *own = shm_qp(swrc_qp(qp));

	if (unlikely(!own->is_active))
		shm_qp_activate(own);
	note_post(own);
	swrc_post_send(&own->base, wr);
	return 0;
}

static ALWAYS_INLINE bool send_eager(struct shm_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	if (unlikely(!swrc_send_eager(&qp->base, segment)))
		return false;
	note_post(qp);
	return true;
}

static FLATTEN NOINLINE bool send_long_eager(struct shm_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	return segment->segment_length <= SHM_MTU && send_eager(qp, segment);
}

FLATTEN bool dapl_qp_send_eager(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	struct shm_qp *own = shm_qp(swrc_qp(qp));

	/* In a ping-pong this read would delay the message, and the answer brings the credits. */
	if (unlikely(own->base.credits == own->base.credits_used) && own->unanswered > 1)
		read_acks_and_credits(own);
	if (likely(segment->segment_length <= SWRC_SHORT_MAX))
		return send_eager(own, segment);
	return send_long_eager(own, segment);
}

/* It takes no ack or credit from the records: they may have waited so long that those have wrapped.
 */
static FLATTEN NOINLINE bool serve_all_requests(struct swrc_qp *qp)
{
	return swrc_serve(qp, SHM_RECORDS, false);
}

static ALWAYS_INLINE void prefetch_in_ping_pong(const struct shm_qp *qp, uint32_t size)
{
	if (size > SHM_RECORD_MAX) {
		const unsigned char *bulk =
			shm_bulk_at(&qp->rx[SWRC_REQUESTS], qp->base.rx_psn[SWRC_REQUESTS]);

		for (uint32_t offset = 0; offset < MIN(size, SHM_PREFETCH_PAYLOAD);
		     offset += SHM_LINE)
			__builtin_prefetch(bulk + offset);
	}
	prefetch_answer(qp, SWRC_REQUESTS);
}

static FLATTEN NOINLINE void serve_batch(struct shm_qp *qp)
{
	const volatile struct shm_record *first = shm_record_at(&qp->rx[SWRC_REQUESTS]), *last;

	if (unlikely(first->op >= SWRC_READ))
		prefetch_answer(qp, SWRC_RESPONSES);
	else if (qp->unanswered)
		prefetch_in_ping_pong(qp, first->size);
	qp->unanswered = 0;
	if (unlikely(!swrc_serve(&qp->base, SHM_POLL_BATCH, true)))
		return;
	/* The last record's are the newest. If the peer has reused it already, they are newer
	 * still. */
	last = shm_record_ahead(&qp->rx[SWRC_REQUESTS], UINT32_MAX);
	process_piggyback(qp, last);
	qp->last_rx_size = last->size;
	qp->used = true;
}

static ALWAYS_INLINE bool advance(struct shm_qp *qp, bool thorough)
{
	const bool found = swrc_advance(&qp->base, thorough);

	qp->polls_waited = found ? 0 : qp->polls_waited + 1;
	qp->stall_reported &= !found;
	return found;
}

bool shm_serve_fully(struct shm_qp *qp)
{
	bool found = shm_has_request(qp) && serve_all_requests(&qp->base);

	if (dapl_oldest_request(&qp->base.base))
		found |= advance(qp, true);
	return found;
}

static NOINLINE void poll_requests(struct shm_qp *qp)
{
	const struct dapl_wr *oldest;

	if (advance(qp, false) || likely(qp->polls_waited != SHM_POLLS_BEFORE_STALL))
		return;
	/* A send may well wait for its receive, and a long transfer for its copy. */
	oldest = dapl_oldest_request(&qp->base.base);
	if (oldest->op != DAPL_OP_SEND && oldest->length <= SHM_RING_SIZE)
		shm_report_stall(qp, SHM_DOORBELL_STALL);
}

void dapl_worker_poll(struct dapl_worker *worker)
{
	struct shm_worker *own = container_of(worker, struct shm_worker, base);

	list_for_each(&own->active, struct shm_qp, qp, node) {
		if (takes_both_lines(qp->last_rx_size) && SHM_POLL_BOTH_LINES)
			__builtin_prefetch(&shm_record_at(&qp->rx[SWRC_REQUESTS])
						    ->message[SHM_FIRST_LINE_MAX]);
		if (shm_has_request(qp))
			serve_batch(qp);
		if (dapl_oldest_request(&qp->base.base))
			poll_requests(qp);
	}
	if (unlikely(own->has_inactive))
		shm_worker_poll_inactive(own);
}

static void resume(struct swrc_qp *qp)
{
	serve_all_requests(qp);
}

static void announce_drain(struct swrc_qp *qp)
{
	shm_doorbell_ring(shm_qp(qp), SHM_DOORBELL_DRAIN);
}

const struct swrc_carrier shm_carrier = { .resume = resume, .announce_drain = announce_drain };
