/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The requester: sends this side's requests and reports them, both in the order posted.
 * A carrier calls swrc_post_send(), swrc_send_eager() and swrc_advance().
 */
#ifndef SWRC_REQUESTER_H
#define SWRC_REQUESTER_H

#include "providers/swrc/carrier.h"

#include <endian.h>

#define SWRC_FENCE_FLAGS \
	(DAT_COMPLETION_BARRIER_FENCE_FLAG | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG)

/* A batch of responses ends here, so that a poll returns however fast the peer sends. */
#define SWRC_RESPONSE_BATCH 256

/* Whether the peer's receive number @credit is posted, and is sure to take @length bytes. */
static ALWAYS_INLINE bool has_credit(const struct swrc_qp *qp, uint32_t credit, uint32_t length)
{
	return swrc_reached(qp->credits, credit) &&
	       length < atomic_load_explicit(qp->peer_eager_limit, memory_order_relaxed);
}

static ALWAYS_INLINE bool is_complete(const struct swrc_qp *qp, const struct dapl_wr *wr)
{
	const uint64_t state = wr->transport_data;

	if (state & (SWRC_WR_IN_TURN | SWRC_WR_ON_RESPONSE))
		return state & SWRC_WR_IN_TURN;
	return swrc_reached(qp->tx[SWRC_REQUESTS].acked, swrc_wr_psn(wr)) ||
	       (state & SWRC_WR_ON_CREDIT && has_credit(qp, qp->credits_retired + 1, wr->length));
}

static ALWAYS_INLINE void retire(struct swrc_qp *qp, struct dapl_wr *wr)
{
	if (unlikely(wr->transport_data & SWRC_WR_RENDEZVOUS)) {
		qp->rendezvous_awaited--;
		carrier_rendezvous_done(qp, wr);
	}
	qp->credits_retired += !!(wr->transport_data & SWRC_WR_USES_RECEIVE);
	qp->retired_psn = swrc_wr_psn(wr);
	dapl_request_done(wr, DAT_DTO_SUCCESS);
}

/* The oldest request if it has been sent, else NULL. */
static ALWAYS_INLINE struct dapl_wr *oldest_sent(const struct swrc_qp *qp)
{
	struct dapl_wr *wr = dapl_oldest_request(&qp->base);

	return wr == qp->unsent ? NULL : wr;
}

static inline bool retire_completed(struct swrc_qp *qp)
{
	struct dapl_wr *wr;
	bool found = false;

	ASSERT(qp->sq_state != SWRC_SQ_ERROR);
	while ((wr = oldest_sent(qp)) && is_complete(qp, wr)) {
		retire(qp, wr);
		found = true;
	}
	return found;
}

static ALWAYS_INLINE bool gather_request(const struct swrc_qp *qp, const struct dapl_wr *wr,
					 uint32_t offset, unsigned char *to, uint32_t size)
{
	if (likely(!(wr->transport_data & SWRC_WR_INLINE)))
		return swrc_gather(&qp->scope, swrc_wr_sg_list(wr, 0), offset, to, size);
	memcpy(to, (const unsigned char *)wr->segments + offset, size);
	return true;
}

static ALWAYS_INLINE struct swrc_header request_header(const struct dapl_wr *wr, enum swrc_op op,
						       uint32_t offset, uint32_t size)
{
	struct swrc_header header = { .size = size, .op = (uint8_t)op };

	if (op != SWRC_SEND)
		header.remote = (DAT_LMR_TRIPLET){ wr->remote_address + offset, wr->length - offset,
						   wr->remote_key };
	return header;
}

/* Sets what only a message's last packet has. It comes before the packet is reserved. */
static ALWAYS_INLINE void mark_last(struct swrc_header *header, const struct dapl_wr *wr)
{
	header->flags |= SWRC_LAST;
	if (unlikely(wr->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG))
		header->flags |= SWRC_SOLICITED;
	if (wr->op == DAPL_OP_SEND_INVALIDATE || wr->op == DAPL_OP_WRITE_IMMEDIATE) {
		header->op = wr->op == DAPL_OP_SEND_INVALIDATE ? SWRC_SEND_INVALIDATE :
								 SWRC_WRITE_IMMEDIATE;
		header->value = wr->value;
	}
}

/* Sends the last packet of @wr, and records how it completes. */
static ALWAYS_INLINE void send_last(struct swrc_qp *qp, struct dapl_wr *wr,
				    struct swrc_header *header)
{
	uint64_t state = header->flags & SWRC_RENDEZVOUS ? SWRC_WR_RENDEZVOUS : 0;
	bool awaits_ack = true;

	if (swrc_op_fetches(header->op)) {
		state |= SWRC_WR_ON_RESPONSE;
		qp->responses_awaited++;
		awaits_ack = false;
	} else if (header->op != SWRC_WRITE) {
		qp->credits_used++;
		if (header->op == SWRC_SEND && !state) {
			state = SWRC_WR_ON_CREDIT;
			awaits_ack = !has_credit(qp, qp->credits_used, wr->length);
		}
		state |= SWRC_WR_USES_RECEIVE;
	}
	/* The credit may be revoked before the request's turn comes, and then it needs the ack. */
	if (awaits_ack || (state & SWRC_WR_ON_CREDIT && wr != dapl_oldest_request(&qp->base)))
		header->flags |= SWRC_ACK_REQ;
	else if (state & SWRC_WR_ON_CREDIT)
		state |= SWRC_WR_IN_TURN;
	carrier_send(qp, SWRC_REQUESTS, header);
	if (state & SWRC_WR_IN_TURN && unlikely(carrier_peer_may_miss(qp)))
		state &= ~SWRC_WR_IN_TURN;
	wr->transport_data = state | qp->tx[SWRC_REQUESTS].psn;
}

static ALWAYS_INLINE enum swrc_result send_fragment(struct swrc_qp *qp, struct dapl_wr *wr,
						    enum swrc_op op, uint32_t offset, uint32_t size,
						    bool last)
{
	struct swrc_header header = request_header(wr, op, offset, size);
	unsigned char *payload;

	if (last)
		mark_last(&header, wr);
	payload = carrier_reserve(qp, SWRC_REQUESTS, &header);
	if (unlikely(!payload))
		return SWRC_BLOCKED;
	if (unlikely(!gather_request(qp, wr, offset, payload, size)))
		return SWRC_BAD_LOCAL_MEMORY;
	if (last)
		send_last(qp, wr, &header);
	else
		carrier_send(qp, SWRC_REQUESTS, &header);
	return SWRC_DONE;
}

static inline enum swrc_result send_fragments(struct swrc_qp *qp, struct dapl_wr *wr,
					      enum swrc_op op)
{
	do {
		const uint32_t size = swrc_fragment_size(qp, wr->length - qp->sent_bytes);
		const enum swrc_result result = send_fragment(qp, wr, op, qp->sent_bytes, size,
							      qp->sent_bytes + size == wr->length);

		if (result)
			return result;
		qp->sent_bytes += size;
	} while (qp->sent_bytes < wr->length);
	qp->sent_bytes = 0;
	if (wr->length > carrier_mtu(qp))
		carrier_fragments_sent(qp, wr);
	return SWRC_DONE;
}

static ALWAYS_INLINE bool can_take_response(const struct swrc_qp *qp, const struct dapl_wr *wr)
{
	const struct swrc_sg_list sink = swrc_wr_sg_list(wr, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);

	return likely(sink.count == 1 && swrc_lookup(&qp->scope, sink.segments, sink.access)) ||
	       swrc_check(&qp->scope, sink);
}

/* A read or an atomic. Operands travel little-endian. */
static FLATTEN NOINLINE enum swrc_result send_fetch(struct swrc_qp *qp, struct dapl_wr *wr,
						    enum swrc_op op)
{
	uint64_t operands[2];
	struct swrc_header header =
		request_header(wr, op, 0, op == SWRC_READ ? 0 : sizeof(operands));
	unsigned char *payload;

	if (!swrc_op_fetches(op))
		unreachable();
	if (unlikely(!can_take_response(qp, wr)))
		return SWRC_BAD_LOCAL_MEMORY;
	header.flags = SWRC_LAST;
	payload = carrier_reserve(qp, SWRC_REQUESTS, &header);
	if (unlikely(!payload))
		return SWRC_BLOCKED;
	if (op != SWRC_READ) {
		operands[0] = htole64(wr->atomic.operand);
		operands[1] = htole64(wr->atomic.swap);
		memcpy(payload, operands, sizeof(operands));
	}
	send_last(qp, wr, &header);
	return SWRC_DONE;
}

static inline enum swrc_result send_rendezvous(struct swrc_qp *qp, struct dapl_wr *wr,
					       enum swrc_op op)
{
	const size_t segments_size = wr->segment_count * sizeof(wr->segments[0]);
	struct swrc_header header = request_header(
		wr, op, 0, (uint32_t)(offsetof(struct swrc_rendezvous, segments) + segments_size));
	struct swrc_rendezvous *rendezvous;

	header.flags = SWRC_RENDEZVOUS;
	mark_last(&header, wr);
	rendezvous = (struct swrc_rendezvous *)(void *)carrier_reserve(qp, SWRC_REQUESTS, &header);
	if (!rendezvous)
		return SWRC_BLOCKED;
	rendezvous->length = wr->length;
	rendezvous->segment_count = wr->segment_count;
	memcpy(rendezvous->segments, wr->segments, segments_size);
	if (op == SWRC_READ ? !can_take_response(qp, wr) :
			      !swrc_gather_any(&qp->scope, swrc_wr_sg_list(wr, 0),
					       wr->length - SWRC_TAIL, rendezvous->tail, SWRC_TAIL))
		return SWRC_BAD_LOCAL_MEMORY;
	qp->rendezvous_awaited++;
	send_last(qp, wr, &header);
	return SWRC_DONE;
}

static ALWAYS_INLINE enum swrc_result complete_in_turn(const struct swrc_qp *qp, struct dapl_wr *wr)
{
	wr->transport_data = SWRC_WR_IN_TURN | qp->tx[SWRC_REQUESTS].psn;
	return SWRC_DONE;
}

static inline enum swrc_result send_request(struct swrc_qp *qp, struct dapl_wr *wr)
{
	const enum swrc_op op = swrc_wr_op(wr);

	if (qp->responses_awaited && wr->flags & SWRC_FENCE_FLAGS)
		return SWRC_BLOCKED;
	if (wr->op == DAPL_OP_BIND)
		return complete_in_turn(qp, wr);
	switch (qp->sent_bytes ? SWRC_BY_PACKETS : carrier_choose(qp, wr)) {
	case SWRC_BY_PACKETS:
		return swrc_op_fetches(op) ? send_fetch(qp, wr, op) : send_fragments(qp, wr, op);
	case SWRC_BY_RENDEZVOUS:
		/* It could land before the response to an earlier read into the same buffer. */
		if (op == SWRC_READ && qp->responses_awaited)
			return SWRC_BLOCKED;
		return send_rendezvous(qp, wr, op);
	case SWRC_BY_DIRECT_COPY:
		ASSERT(wr == dapl_oldest_request(&qp->base) && !swrc_unacked(qp, SWRC_REQUESTS));
		return carrier_copy_direct(qp, wr) ?: complete_in_turn(qp, wr);
	default:
		return SWRC_BLOCKED;
	}
}

/* Returns whether it sent a packet. */
static NOINLINE bool send_queued(struct swrc_qp *qp)
{
	const uint32_t start = qp->tx[SWRC_REQUESTS].psn;
	struct dapl_wr *wr;

	while ((wr = qp->unsent) && qp->sq_state == SWRC_SQ_READY) {
		const enum swrc_result result = send_request(qp, wr);

		if (result == SWRC_DECLINED)
			continue;
		/* A failure waits its turn too: this is tried again when it is the oldest. */
		if (result > SWRC_DECLINED && wr == dapl_oldest_request(&qp->base))
			swrc_fail_request(qp, result == SWRC_BAD_LOCAL_MEMORY ?
						      DAT_DTO_ERR_LOCAL_PROTECTION :
						      DAT_DTO_ERR_REMOTE_ACCESS);
		if (result)
			break;
		qp->unsent = wr->next;
		retire_completed(qp);
	}
	return qp->tx[SWRC_REQUESTS].psn != start;
}

/*
 * Consumers reuse a small buffer at once, since a device takes its bytes inline. But a fenced
 * request must carry what the reads before it bring, so it reads its buffer when its turn comes.
 */
static inline void copy_inline(const struct swrc_qp *qp, struct dapl_wr *wr)
{
	unsigned char bytes[DAPL_INLINE_SIZE];

	if (swrc_op_fetches(swrc_wr_op(wr)) || wr->op == DAPL_OP_BIND ||
	    wr->flags & SWRC_FENCE_FLAGS || wr->length > sizeof(bytes) ||
	    !swrc_gather_any(&qp->scope, swrc_wr_sg_list(wr, 0), 0, bytes, wr->length))
		return;
	memcpy(wr->segments, bytes, wr->length);
	wr->transport_data = SWRC_WR_INLINE;
}

static NOINLINE void queue_request(struct swrc_qp *qp, struct dapl_wr *wr)
{
	if (!qp->unsent) {
		qp->unsent = wr;
		send_queued(qp);
	}
	if (qp->unsent && qp->sq_state == SWRC_SQ_READY)
		copy_inline(qp, wr);
}

/* The same as send_request(), where the size and a constant operation rule out most of it. */
static ALWAYS_INLINE bool send_short(struct swrc_qp *qp, struct dapl_wr *wr)
{
	const uint32_t size = wr->length;

	if (unlikely(size > SWRC_SHORT_MAX) || wr->op == DAPL_OP_BIND ||
	    unlikely(carrier_choose(qp, wr) != SWRC_BY_PACKETS))
		return false;
	if (wr->op == DAPL_OP_SEND)
		return !send_fragment(qp, wr, SWRC_SEND, 0, size, true);
	if (wr->op == DAPL_OP_WRITE)
		return !send_fragment(qp, wr, SWRC_WRITE, 0, size, true);
	return swrc_op_fetches(swrc_wr_op(wr)) && !send_fetch(qp, wr, swrc_wr_op(wr));
}

static ALWAYS_INLINE void swrc_post_send(struct swrc_qp *qp, struct dapl_wr *wr)
{
	ASSERT(dapl_qp_is_locked(&qp->base) && qp->sq_state != SWRC_SQ_INIT);
	wr->transport_data = 0;
	if (unlikely(qp->sq_state != SWRC_SQ_READY || qp->unsent || qp->responses_awaited) ||
	    !send_short(qp, wr))
		queue_request(qp, wr);
	else if (wr->transport_data & SWRC_WR_IN_TURN)
		retire(qp, wr);
}

/* For dapl_qp_send_eager(). The message fits in one packet. */
static ALWAYS_INLINE bool swrc_send_eager(struct swrc_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	struct swrc_header header = { .size = segment->segment_length,
				      .op = SWRC_SEND,
				      .flags = SWRC_LAST };
	unsigned char *payload;

	ASSERT(!dapl_oldest_request(&qp->base) && header.size <= carrier_mtu(qp));
	if (unlikely(!has_credit(qp, qp->credits_used + 1, header.size)) ||
	    unlikely(qp->sq_state != SWRC_SQ_READY) ||
	    unlikely(!(payload = carrier_reserve(qp, SWRC_REQUESTS, &header))) ||
	    unlikely(!swrc_gather(&qp->scope, (struct swrc_sg_list){ segment, 1, 0 }, 0, payload,
				  header.size)))
		return false;
	carrier_send(qp, SWRC_REQUESTS, &header);
	/* The peer may have taken its last look. The core posts it, and it is flushed unsent. */
	if (unlikely(carrier_peer_may_miss(qp))) {
		swrc_qp_close(qp);
		return false;
	}
	qp->credits_retired = ++qp->credits_used;
	qp->retired_psn = qp->tx[SWRC_REQUESTS].psn;
	return true;
}

static inline bool take_response(struct swrc_qp *qp, const struct swrc_packet *packet)
{
	const struct swrc_header *header = &packet->header;
	const unsigned char *from = packet->payload;
	struct dapl_wr *wr = oldest_sent(qp);
	uint32_t offset = qp->response_bytes;
	uint64_t word;

	/* The carrier has copied all of a rendezvous but its tail. */
	if (wr && wr->transport_data & SWRC_WR_RENDEZVOUS)
		offset += wr->length - SWRC_TAIL;
	if (unlikely(!wr || !(wr->transport_data & SWRC_WR_ON_RESPONSE) ||
		     header->op != SWRC_RESPONSE || header->size > wr->length - offset ||
		     !(header->flags & SWRC_LAST) != (header->size < wr->length - offset))) {
		swrc_qp_break(qp);
		qp->sq_state = SWRC_SQ_ERROR;
		return false;
	}
	if (wr->op != DAPL_OP_READ && header->size == sizeof(word)) {
		memcpy(&word, from, sizeof(word));
		word = le64toh(word);
		from = (const unsigned char *)&word;
	}
	if (unlikely(!swrc_scatter(&qp->scope, swrc_wr_sg_list(wr, DAT_MEM_PRIV_LOCAL_WRITE_FLAG),
				   offset, from, header->size))) {
		swrc_fail_request(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
		return false;
	}
	qp->response_bytes += header->size;
	if (header->flags & SWRC_LAST) {
		qp->response_bytes = 0;
		qp->responses_awaited--;
		retire(qp, wr);
	}
	return true;
}

static inline bool take_responses(struct swrc_qp *qp)
{
	struct swrc_packet packet;
	unsigned int count = 0, flags = 0;

	while (count < SWRC_RESPONSE_BATCH && qp->responses_awaited &&
	       carrier_peek(qp, SWRC_RESPONSES, &packet)) {
		/* It has acked every request before the one that it answers. */
		retire_completed(qp);
		if (!take_response(qp, &packet))
			break;
		flags |= packet.header.flags;
		swrc_consume(qp, SWRC_RESPONSES, &packet);
		count++;
	}
	if (count)
		carrier_ack(qp, SWRC_RESPONSES, flags & SWRC_ACK_REQ);
	return count;
}

/*
 * Takes responses, reports what has completed, and sends on. With @thorough it goes on until
 * nothing more can be done. Returns whether it did anything.
 */
static NOINLINE bool swrc_advance(struct swrc_qp *qp, bool thorough)
{
	bool found = false, step;

	ASSERT(dapl_qp_is_locked(&qp->base));
	do {
		const struct dapl_wr *oldest;

		step = qp->sq_state != SWRC_SQ_ERROR && take_responses(qp);
		if (unlikely(qp->sq_state == SWRC_SQ_ERROR))
			return true;
		step |= retire_completed(qp);
		oldest = oldest_sent(qp);
		if (oldest) {
			step |= carrier_refresh(qp, oldest);
			step |= retire_completed(qp);
		}
		step |= qp->unsent && send_queued(qp);
		found |= step;
	} while (step && thorough);
	return found;
}

#endif
