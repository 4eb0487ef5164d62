/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The responder: serves the peer's requests in order. It places their data, answers reads and
 * atomics, and trusts nothing in a packet. A carrier calls swrc_serve().
 */
#ifndef SWRC_RESPONDER_H
#define SWRC_RESPONDER_H

#include "providers/swrc/carrier.h"

#include <endian.h>

/* Has the carrier copy all but the tail, and stores the message's @length. */
static NOINLINE enum swrc_result serve_rendezvous(struct swrc_qp *qp,
						  const struct swrc_packet *packet, enum swrc_op op,
						  struct swrc_sg_list local, uint32_t room,
						  uint32_t *length)
{
	const size_t fixed = offsetof(struct swrc_rendezvous, segments), size = packet->header.size;
	struct swrc_rendezvous rendezvous;
	struct swrc_transfer transfer;
	enum swrc_result result;

	if (size < fixed || size > sizeof(rendezvous) || !(packet->header.flags & SWRC_LAST) ||
	    qp->served_bytes)
		return SWRC_BAD_PACKET;
	memcpy(&rendezvous, packet->payload, size);
	if (rendezvous.segment_count != (size - fixed) / sizeof(DAT_LMR_TRIPLET) ||
	    rendezvous.length <= SWRC_TAIL)
		return SWRC_BAD_PACKET;
	if (rendezvous.length > room)
		return SWRC_TOO_LONG;
	/* One end is closing, and the requester's buffer may no longer hold the message. */
	if (qp->sq_state != SWRC_SQ_READY)
		return SWRC_BLOCKED;
	if (!swrc_check(&qp->scope, local))
		return SWRC_BAD_LOCAL_MEMORY;

	transfer = (struct swrc_transfer){
		.op = op,
		.psn = packet->next_psn,
		.length = rendezvous.length - SWRC_TAIL,
		.local = local,
		.remote = { rendezvous.segments, rendezvous.segment_count,
			    swrc_requester_access(op) },
	};
	*length = rendezvous.length;
	result = carrier_transfer(qp, &transfer);
	if (result || op == SWRC_READ)
		return result;
	return swrc_scatter_any(&qp->scope, local, transfer.length, rendezvous.tail, SWRC_TAIL) ?
		       SWRC_DONE :
		       SWRC_BAD_LOCAL_MEMORY;
}

/* Places the packet's data at @offset of @to, which has @room bytes from there, and counts it. */
static ALWAYS_INLINE enum swrc_result place_data(struct swrc_qp *qp,
						 const struct swrc_packet *packet, enum swrc_op op,
						 struct swrc_sg_list to, uint32_t offset,
						 uint32_t room)
{
	uint32_t size = packet->header.size;

	if (unlikely(packet->header.flags & SWRC_RENDEZVOUS)) {
		const enum swrc_result result = serve_rendezvous(qp, packet, op, to, room, &size);

		if (result)
			return result;
	} else if (unlikely(size > room)) {
		return SWRC_TOO_LONG;
	} else if (unlikely(!swrc_scatter(&qp->scope, to, offset, packet->payload, size))) {
		return SWRC_BAD_LOCAL_MEMORY;
	}
	qp->served_bytes += size;
	return SWRC_DONE;
}

static ALWAYS_INLINE void finish_receive(struct swrc_qp *qp, struct dapl_wr *wr,
					 const struct swrc_header *header)
{
	if (header->flags & SWRC_SOLICITED)
		wr->flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	dapl_receive_done(wr, DAT_DTO_SUCCESS, qp->served_bytes);
}

static COLD enum swrc_result fail_receive(struct dapl_wr *wr, enum swrc_result result)
{
	if (result == SWRC_TOO_LONG)
		dapl_receive_done(wr, DAT_DTO_ERR_LOCAL_LENGTH, 0);
	else if (result == SWRC_BAD_LOCAL_MEMORY)
		dapl_receive_done(wr, DAT_DTO_ERR_LOCAL_PROTECTION, 0);
	return result;
}

static ALWAYS_INLINE enum swrc_result serve_send(struct swrc_qp *qp,
						 const struct swrc_packet *packet)
{
	struct dapl_wr *wr = dapl_next_receive(&qp->base);
	const struct swrc_header *header = &packet->header;
	const uint32_t offset = qp->served_bytes;
	enum swrc_result result;

	if (unlikely(!wr))
		return swrc_enter_rnr(qp);
	if (unlikely(offset > wr->length))
		return SWRC_BAD_PACKET;
	result = place_data(qp, packet, SWRC_SEND,
			    swrc_wr_sg_list(wr, swrc_responder_access(SWRC_SEND)), offset,
			    wr->length - offset);
	if (unlikely(result))
		return result == SWRC_BLOCKED ? result : fail_receive(wr, result);
	if (!(header->flags & SWRC_LAST))
		return SWRC_DONE;

	if (unlikely(header->op == SWRC_SEND_INVALIDATE)) {
		if (!dapl_key_invalidated(&qp->base, header->value))
			return fail_receive(wr, SWRC_BAD_LOCAL_MEMORY);
		wr->op = DAPL_OP_RECEIVE_INVALIDATE;
		wr->value = header->value;
	}
	finish_receive(qp, wr, header);
	return SWRC_DONE;
}

static ALWAYS_INLINE struct swrc_sg_list remote_range(const struct swrc_header *header,
						      enum swrc_op op)
{
	return (struct swrc_sg_list){ &header->remote, 1, swrc_responder_access(op) };
}

static ALWAYS_INLINE enum swrc_result serve_write(struct swrc_qp *qp,
						  const struct swrc_packet *packet)
{
	const struct swrc_header *header = &packet->header;
	const bool immediate = header->op == SWRC_WRITE_IMMEDIATE && header->flags & SWRC_LAST;
	struct dapl_wr *wr = immediate ? dapl_next_receive(&qp->base) : NULL;
	enum swrc_result result;

	if (immediate && !wr)
		return swrc_enter_rnr(qp);
	result = place_data(qp, packet, SWRC_WRITE, remote_range(header, SWRC_WRITE), 0,
			    header->remote.segment_length);
	if (!result && immediate) {
		wr->op = DAPL_OP_RECEIVE_WRITE_IMMEDIATE;
		wr->value = header->value;
		finish_receive(qp, wr, header);
	}
	return result;
}

static ALWAYS_INLINE enum swrc_result serve_read(struct swrc_qp *qp,
						 const struct swrc_packet *packet)
{
	const struct swrc_sg_list source = remote_range(&packet->header, SWRC_READ);
	const uint32_t length = packet->header.remote.segment_length;

	if (unlikely(packet->header.flags & SWRC_RENDEZVOUS) && !qp->served_bytes) {
		uint32_t copied = 0;
		const enum swrc_result result =
			serve_rendezvous(qp, packet, SWRC_READ, source, length, &copied);

		if (result)
			return result;
		qp->served_bytes = copied - SWRC_TAIL;
	}
	if (unlikely(qp->served_bytes > length))
		return SWRC_BAD_PACKET;

	do {
		const uint32_t offset = qp->served_bytes;
		const uint32_t size = swrc_fragment_size(qp, length - offset);
		struct swrc_header response = { .size = size,
						.op = SWRC_RESPONSE,
						.flags = offset + size == length ? SWRC_LAST : 0 };
		unsigned char *payload = carrier_reserve(qp, SWRC_RESPONSES, &response);

		if (unlikely(!payload))
			return SWRC_BLOCKED;
		if (unlikely(!swrc_gather(&qp->scope, source, offset, payload, size)))
			return SWRC_BAD_LOCAL_MEMORY;
		carrier_send(qp, SWRC_RESPONSES, &response);
		qp->served_bytes += size;
	} while (qp->served_bytes < length);
	return SWRC_DONE;
}

/* Returns the word's earlier value. */
static inline uint64_t apply_atomic(swrc_aligned_word *word, const struct swrc_packet *packet)
{
	uint64_t operands[2], expected;

	memcpy(operands, packet->payload, sizeof(operands));
	expected = le64toh(operands[0]);
	if (packet->header.op == SWRC_FETCH_ADD)
		return __atomic_fetch_add(word, expected, __ATOMIC_SEQ_CST);
	__atomic_compare_exchange_n(word, &expected, le64toh(operands[1]), false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
	return expected;
}

static ALWAYS_INLINE enum swrc_result serve_atomic(struct swrc_qp *qp,
						   const struct swrc_packet *packet)
{
	uint64_t old = 0;
	struct swrc_header response = { .size = sizeof(old),
					.op = SWRC_RESPONSE,
					.flags = SWRC_LAST };
	unsigned char *payload, *word;
	bool aligned;

	if (packet->header.size != 2 * sizeof(old) ||
	    packet->header.remote.segment_length != sizeof(old))
		return SWRC_BAD_PACKET;
	payload = carrier_reserve(qp, SWRC_RESPONSES, &response);
	if (unlikely(!payload))
		return SWRC_BLOCKED;

	dapl_rcu_read_lock();
	word = swrc_lookup(&qp->scope, &packet->header.remote,
			   swrc_responder_access(SWRC_FETCH_ADD));
	aligned = (uintptr_t)word % sizeof(old) == 0;
	if (likely(word && aligned))
		old = htole64(apply_atomic((swrc_aligned_word *)(void *)word, packet));
	dapl_rcu_read_unlock();
	if (unlikely(!word || !aligned))
		return word ? SWRC_BAD_PACKET : SWRC_BAD_LOCAL_MEMORY;
	memcpy(payload, &old, sizeof(old));
	carrier_send(qp, SWRC_RESPONSES, &response);
	return SWRC_DONE;
}

static ALWAYS_INLINE enum swrc_result serve_by_op(struct swrc_qp *qp,
						  const struct swrc_packet *packet)
{
	switch (packet->header.op) {
	case SWRC_SEND:
	case SWRC_SEND_INVALIDATE:
		return serve_send(qp, packet);
	case SWRC_WRITE:
	case SWRC_WRITE_IMMEDIATE:
		return serve_write(qp, packet);
	case SWRC_READ:
		return serve_read(qp, packet);
	case SWRC_FETCH_ADD:
	case SWRC_COMPARE_SWAP:
		return serve_atomic(qp, packet);
	default:
		return SWRC_BAD_PACKET;
	}
}

/* Serves the next packet, whatever it is. Returns whether it is done with. */
static FLATTEN NOINLINE bool serve_any(struct swrc_qp *qp)
{
	struct swrc_packet packet;
	enum swrc_result result;

	if (!carrier_peek(qp, SWRC_REQUESTS, &packet))
		return false;
	result = packet.header.size > carrier_mtu(qp) ? SWRC_BAD_PACKET : serve_by_op(qp, &packet);
	if (unlikely(result)) {
		if (result != SWRC_BLOCKED)
			swrc_refuse(qp, packet.header.op, result);
		return false;
	}
	if (packet.header.flags & SWRC_LAST)
		qp->served_bytes = 0;
	swrc_consume(qp, SWRC_REQUESTS, &packet);
	return true;
}

/*
 * A plain send or write that is one packet and has one segment to go to. This keeps the packet in
 * registers. Whatever it declines, serve_any() takes or refuses.
 */
static ALWAYS_INLINE bool serve_whole_message(struct swrc_qp *qp, const struct swrc_packet *packet)
{
	const struct swrc_header *header = &packet->header;
	const DAT_LMR_TRIPLET remote = header->remote;
	struct dapl_wr *wr = NULL;
	unsigned char *to = NULL;

	if (unlikely((header->flags & ~SWRC_ACK_REQ) != SWRC_LAST) || unlikely(qp->served_bytes) ||
	    unlikely(header->size > carrier_mtu(qp)))
		return false;
	dapl_rcu_read_lock();
	if (likely(header->op == SWRC_SEND)) {
		wr = dapl_oldest_receive(&qp->base);
		if (likely(wr && wr->segment_count == 1 && header->size <= wr->length))
			to = swrc_lookup(&qp->scope, wr->segments,
					 swrc_responder_access(SWRC_SEND));
	} else if (header->op == SWRC_WRITE && header->size <= remote.segment_length) {
		to = swrc_lookup(&qp->scope, &remote, swrc_responder_access(SWRC_WRITE));
	}
	if (likely(to))
		swrc_place(to, packet->payload, header->size);
	dapl_rcu_read_unlock();
	if (unlikely(!to))
		return false;
	if (wr)
		dapl_receive_done(wr, DAT_DTO_SUCCESS, header->size);
	swrc_consume(qp, SWRC_REQUESTS, packet);
	return true;
}

/*
 * Serves up to @budget packets, and returns whether there were any. With @one_rendezvous it stops
 * after one of those, which has taken long enough for the consumer to want its event.
 */
static ALWAYS_INLINE bool swrc_serve(struct swrc_qp *qp, uint32_t budget, bool one_rendezvous)
{
	const unsigned int served = 0x100;
	struct swrc_packet packet;
	unsigned int flags = 0;

	ASSERT(dapl_qp_is_locked(&qp->base));
	if (unlikely(qp->rq_state != SWRC_RQ_READY))
		return false;
	for (; budget && carrier_peek(qp, SWRC_REQUESTS, &packet); budget--) {
		if (unlikely(!serve_whole_message(qp, &packet))) {
			if (!serve_any(qp))
				break;
			if (one_rendezvous && packet.header.flags & SWRC_RENDEZVOUS)
				budget = 1;
		}
		flags |= packet.header.flags | served;
	}
	if (flags)
		carrier_ack(qp, SWRC_REQUESTS, flags & SWRC_ACK_REQ);
	return flags;
}

#endif
