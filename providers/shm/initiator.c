/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Carries out this side's requests, in order, by one of three routes: through the ring; by
 * reference, for both sides to copy; or, when the target is not polling, straight into its memory.
 */
#include "providers/shm/request.h"

/* From here on, waking the target to share the copy beats doing it alone. */
#define DIRECT_SIZE_MAX (1024U * 1024)
#define PAGE_SIZE_MIN 4096U
#define WORD 8U
#define READER_LAG_MAX 4U

static bool resolve(const struct dapl_qp *qp, const struct dapl_wr *wr, uint32_t offset,
		    uint32_t length, struct shm_span *span)
{
	if (wr->transport_data & INLINE_DATA) {
		span->count = 1;
		span->parts[0] = (struct iovec){ (char *)wr->segments + offset, length };
		return true;
	}
	return shm_resolve(&qp->own, wr->segments, wr->segment_count,
			   shm_initiator_access(wire_op(wr->op)), offset, length, span);
}

static NOINLINE bool gather_scattered(const struct dapl_qp *qp, const struct dapl_wr *wr,
				      uint32_t offset, uint32_t size, unsigned char *to)
{
	struct shm_span span;

	if (!resolve(qp, wr, offset, size, &span))
		return false;
	shm_span_gather(&span, to);
	return true;
}

static ALWAYS_INLINE bool gather(const struct dapl_qp *qp, const struct dapl_wr *wr,
				 uint32_t offset, uint32_t size, unsigned char *to)
{
	const unsigned char *from;

	if (unlikely(wr->segment_count != 1 || !size || wr->transport_data & INLINE_DATA))
		return gather_scattered(qp, wr, offset, size, to);
	from = shm_lookup_segment(&qp->own, wr->segments, 0);
	if (unlikely(!from))
		return false;
	shm_copy(to, from + offset, size);
	return true;
}

/* A record that is being filled in. */
struct draft {
	struct shm_header header;
	unsigned char *data;
};

static ALWAYS_INLINE bool open_draft(struct dapl_qp *qp, enum shm_op op, uint32_t size,
				     struct draft *draft)
{
	draft->header = (struct shm_header){ .size = (uint16_t)size, .op = (uint8_t)op };
	draft->data = shm_payload_at(&qp->requests_out.next, op, size);
	return shm_ring_reserve(&qp->requests_out, &draft->header);
}

static ALWAYS_INLINE bool open_record(struct dapl_qp *qp, const struct dapl_wr *wr, enum shm_op op,
				      uint32_t offset, uint32_t size, struct draft *draft)
{
	if (unlikely(!open_draft(qp, op, size, draft)))
		return false;
	if (op != SHM_SEND)
		shm_record_at(&qp->requests_out.next)->rest =
			(DAT_LMR_TRIPLET){ wr->remote_address + offset, wr->length - offset,
					   wr->remote_key };
	return true;
}

/* Sends the last record of @wr, and gives it its ticket. */
static ALWAYS_INLINE void send_last(struct dapl_qp *qp, struct dapl_wr *wr, struct draft *draft,
				    uint32_t ticket_flags)
{
	struct shm_header *header = &draft->header;

	header->flags |= SHM_LAST;
	if (unlikely(wr->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG))
		header->flags |= SHM_SOLICITED;
	if (!(ticket_flags & ENDS_WITH_RECEIVE) &&
	    (wr->op == DAPL_OP_SEND_INVALIDATE || wr->op == DAPL_OP_WRITE_IMMEDIATE)) {
		header->flags |= SHM_VALUE;
		header->value = wr->value;
	}
	if (header->op == SHM_SEND || header->flags & SHM_VALUE)
		qp->receives_used++;
	if (ticket_flags & ENDS_WITH_RECEIVE && likely(has_receive(qp, qp->receives_used)))
		ticket_flags = ENDS_IN_TURN;
	else if (!(ticket_flags & ENDS_WITH_RESPONSE))
		header->flags |= SHM_ACKNOWLEDGE;
	shm_send_record(qp, &qp->requests_out, *header);
	qp->responses_awaited += !!(ticket_flags & ENDS_WITH_RESPONSE);
	wr->transport_data = qp->requests_out.next.position | ticket_flags;
	if (ticket_flags & ENDS_WITH_RECEIVE)
		wr->transport_data |= (uint64_t)qp->receives_used << 32;
}

static ALWAYS_INLINE enum shm_outcome send_fragment(struct dapl_qp *qp, struct dapl_wr *wr,
						    enum shm_op op, uint32_t offset, uint32_t size,
						    bool last, uint32_t ticket_flags)
{
	struct draft draft;

	if (!open_record(qp, wr, op, offset, size, &draft))
		return SHM_BLOCKED;
	if (!gather(qp, wr, offset, size, draft.data))
		return SHM_OUR_MEMORY_BAD;
	if (last)
		send_last(qp, wr, &draft, ticket_flags);
	else
		shm_send_record(qp, &qp->requests_out, draft.header);
	return SHM_DONE;
}

static enum shm_outcome send_through_ring(struct dapl_qp *qp, struct dapl_wr *wr, enum shm_op op)
{
	do {
		const uint32_t size = shm_fragment_size(wr->length - qp->sent_bytes);
		const enum shm_outcome outcome = send_fragment(
			qp, wr, op, qp->sent_bytes, size, qp->sent_bytes + size == wr->length,
			wr->op == DAPL_OP_SEND ? ENDS_WITH_RECEIVE : 0);

		if (outcome)
			return outcome;
		qp->sent_bytes += size;
	} while (qp->sent_bytes < wr->length);
	qp->sent_bytes = 0;
	return SHM_DONE;
}

static enum shm_outcome send_reference(struct dapl_qp *qp, struct dapl_wr *wr, enum shm_op op)
{
	const size_t segments_size = wr->segment_count * sizeof(wr->segments[0]);
	const size_t fixed = offsetof(struct shm_reference, segments);
	struct shm_reference *reference;
	struct draft draft;

	if (!open_record(qp, wr, op, 0, (uint32_t)(fixed + segments_size), &draft))
		return SHM_BLOCKED;
	reference = (struct shm_reference *)draft.data;
	reference->length = wr->length;
	reference->segment_count = wr->segment_count;
	memcpy(reference->segments, wr->segments, segments_size);
	if (!gather_scattered(qp, wr, wr->length - DAPL_TAIL, op == SHM_READ ? 0 : DAPL_TAIL,
			      reference->tail))
		return SHM_OUR_MEMORY_BAD;
	draft.header.flags |= SHM_BY_REFERENCE;
	qp->references_out++;
	send_last(qp, wr, &draft, BY_REFERENCE | (op == SHM_READ ? ENDS_WITH_RESPONSE : 0));
	return SHM_DONE;
}

/* The ring holds much of a message, so the slower of the writer and the reader sets its pace. */
static uint64_t time_until_read(struct dapl_qp *qp, uint32_t length, uint64_t writing)
{
	uint32_t taken;

	shm_writer_refresh(&qp->requests_out);
	taken = MIN(qp->requests_out.taken - qp->timing.taken, length);
	return writing * length / MAX(taken, length / READER_LAG_MAX);
}

/* It would wait behind references in any case, and that time is not the ring's. */
static enum shm_outcome send_timed(struct dapl_qp *qp, struct dapl_wr *wr, enum shm_op op)
{
	struct shm_routes *routes = &qp->peer->routes;
	enum shm_outcome outcome;
	uint64_t elapsed;

	wr->transport_data = TIMED;
	if (qp->references_out)
		return SHM_BLOCKED;
	if (!qp->sent_bytes)
		qp->timing =
			(struct shm_timing){ .start = dapl_now(), .taken = qp->requests_out.taken };
	outcome = send_through_ring(qp, wr, op);
	elapsed = dapl_now() - qp->timing.start;
	if (!outcome)
		shm_route_took(routes, wr->length, SHM_ROUTE_RING,
			       time_until_read(qp, wr->length, elapsed));
	if (outcome != SHM_BLOCKED || !shm_route_stalled(routes, wr->length, elapsed))
		return outcome;
	wr->transport_data = STALLED;
	qp->sent_bytes = 0;
	return send_reference(qp, wr, op);
}

static FLATTEN NOINLINE enum shm_outcome send_question(struct dapl_qp *qp, struct dapl_wr *wr,
						       enum shm_op op)
{
	const uint32_t size = op == SHM_READ ? 0 : sizeof(wr->atomic);
	struct shm_span result;
	struct draft draft;

	if (!resolve(qp, wr, 0, 0, &result))
		return SHM_OUR_MEMORY_BAD;
	if (!open_record(qp, wr, op, 0, size, &draft))
		return SHM_BLOCKED;
	if (size)
		memcpy(draft.data, &wr->atomic, sizeof(wr->atomic));
	send_last(qp, wr, &draft, ENDS_WITH_RESPONSE);
	return SHM_DONE;
}

/* The kernel stores eight bytes within a page at once, and fewer perhaps a byte at a time. */
static bool kernel_keeps_tail_whole(const struct dapl_qp *qp, const struct dapl_wr *wr)
{
	const unsigned char *start =
		shm_lookup(&qp->theirs, wr->remote_key, wr->remote_address, wr->length, 0);
	const uintptr_t in_last_page = ((uintptr_t)start + wr->length - 1) % PAGE_SIZE_MIN + 1;

	return wr->length == 1 || MIN(wr->length, in_last_page) >= WORD;
}

static bool can_go_by_reference(const struct dapl_qp *qp, const struct dapl_wr *wr)
{
	return wr->length >= SHM_CHOICE_SIZE_MIN && !qp->sent_bytes &&
	       atomic_load_explicit(&qp->their_side->reaches_peer, memory_order_relaxed);
}

static bool has_choice(const struct dapl_qp *qp, const struct dapl_wr *wr, enum shm_op op)
{
	return op != SHM_READ && shm_route_is_open(wr->length) && !(qp->device->poll_mode & 1) &&
	       !shm_peer_sleeps(qp);
}

static bool can_go_direct(struct dapl_qp *qp, const struct dapl_wr *wr)
{
	struct shm_writer *ring = &qp->requests_out;

	if ((wr->op != DAPL_OP_WRITE && wr->op != DAPL_OP_READ) || !shm_peer_sleeps(qp) ||
	    !qp->peer->reachable || !wr->length || wr->length > DIRECT_SIZE_MAX || qp->sent_bytes ||
	    wr != dapl_oldest_request(qp->ep) ||
	    !atomic_load_explicit(&qp->their_side->attached, memory_order_relaxed))
		return false;
	if (shm_writer_used(ring))
		shm_writer_refresh(ring);
	return !shm_writer_used(ring) &&
	       (wr->op == DAPL_OP_READ || kernel_keeps_tail_whole(qp, wr));
}

/* The tail passes through a buffer of its own, so that it is one piece on both sides. */
static enum shm_outcome copy_directly(struct dapl_qp *qp, struct dapl_wr *wr, enum shm_op op)
{
	const DAT_LMR_TRIPLET remote = { wr->remote_address, wr->length, wr->remote_key };
	const bool outward = op == SHM_WRITE;
	const uint32_t tail_size = MIN(wr->length, outward ? WORD : DAPL_TAIL);
	const uint32_t body = wr->length - tail_size;
	const struct shm_far_range far = { &remote, 1,		shm_target_access(op),
					   0,	    wr->length, outward ? tail_size : 0 };
	alignas(uint64_t) unsigned char tail[DAPL_TAIL];
	enum shm_outcome outcome;
	struct shm_span near;

	if (!resolve(qp, wr, 0, body, &near) || (outward && !gather(qp, wr, body, tail_size, tail)))
		return SHM_OUR_MEMORY_BAD;
	near.parts[near.count++] = (struct iovec){ tail, tail_size };
	outcome = shm_cross_copy(qp, outward, &near, &far);
	if (outcome)
		return outcome;
	if (!outward)
		place_fetched(qp, wr, body, tail, tail_size);
	wr->transport_data = ENDS_IN_TURN | qp->requests_out.next.position;
	return SHM_DONE;
}

static enum shm_outcome send_request(struct dapl_qp *qp, struct dapl_wr *wr)
{
	const enum shm_op op = wire_op(wr->op);
	const bool can_refer = can_go_by_reference(qp, wr);
	const bool by_reference = can_refer && wr->length >= SHM_REFERENCE_SIZE_MIN;

	/* Two reads into one buffer would land in either order if the second were by reference. */
	if (qp->responses_awaited &&
	    (wr->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG || (by_reference && op == SHM_READ)))
		return SHM_BLOCKED;
	if (wr->op == DAPL_OP_BIND) {
		wr->transport_data = ENDS_IN_TURN | qp->requests_out.next.position;
		return SHM_DONE;
	}
	if (wr->transport_data & STALLED)
		return send_reference(qp, wr, op);
	if (can_go_direct(qp, wr))
		return copy_directly(qp, wr, op);
	if (wr->transport_data & TIMED)
		return send_timed(qp, wr, op);
	if (can_refer && has_choice(qp, wr, op))
		return shm_route_choose(&qp->peer->routes, wr->length) == SHM_ROUTE_RING ?
			       send_timed(qp, wr, op) :
			       send_reference(qp, wr, op);
	if (by_reference)
		return send_reference(qp, wr, op);
	if (op == SHM_SEND || op == SHM_WRITE)
		return send_through_ring(qp, wr, op);
	return send_question(qp, wr, op);
}

bool shm_send_queued(struct dapl_qp *qp)
{
	const uint32_t start = qp->requests_out.next.position;
	struct dapl_wr *wr;

	while ((wr = qp->unsent) && !qp->closing) {
		const enum shm_outcome outcome = send_request(qp, wr);

		/* A failure has to wait its turn too. */
		if (outcome == SHM_OUR_MEMORY_BAD && wr == dapl_oldest_request(qp->ep))
			shm_fail_request(qp, wr, DAT_DTO_ERR_LOCAL_PROTECTION);
		else if (outcome == SHM_THEIR_MEMORY_BAD)
			shm_fail_request(qp, wr, DAT_DTO_ERR_REMOTE_ACCESS);
		if (outcome)
			break;
		qp->unsent = wr->next;
		shm_retire_completed(qp);
	}
	return qp->requests_out.next.position != start;
}

/* Consumers reuse a small buffer at once, since a device takes its bytes inline. */
static void copy_inline(const struct dapl_qp *qp, struct dapl_wr *wr)
{
	const enum shm_op op = wire_op(wr->op);
	unsigned char bytes[DAPL_INLINE_SIZE];

	if ((op == SHM_SEND || op == SHM_WRITE) && wr->length <= sizeof(bytes) &&
	    gather_scattered(qp, wr, 0, wr->length, bytes)) {
		memcpy(wr->segments, bytes, wr->length);
		wr->transport_data = INLINE_DATA;
	}
}

static NOINLINE void queue_request(struct dapl_qp *qp, struct dapl_wr *wr)
{
	if (!qp->is_hot)
		shm_qp_warm(qp);
	if (qp->failed)
		return;
	if (!qp->unsent) {
		qp->unsent = wr;
		shm_send_queued(qp);
	}
	if (qp->unsent)
		copy_inline(qp, wr);
}

/* A small request needs no choice of route. */
static ALWAYS_INLINE bool send_in_one_line(struct dapl_qp *qp, struct dapl_wr *wr)
{
	const uint32_t size = wr->length;

	if (wr->op == DAPL_OP_SEND && likely(size <= SHM_FIRST_LINE_MAX))
		return !send_fragment(qp, wr, SHM_SEND, 0, size, true, ENDS_WITH_RECEIVE);
	if (wr->op == DAPL_OP_WRITE && size <= SHM_FIRST_LINE_MAX - sizeof(DAT_LMR_TRIPLET) &&
	    !shm_peer_sleeps(qp))
		return !send_fragment(qp, wr, SHM_WRITE, 0, size, true, 0);
	if (shm_initiator_access(wire_op(wr->op)) && size <= SHM_SMALL_MAX && !shm_peer_sleeps(qp))
		return !send_question(qp, wr, wire_op(wr->op));
	return false;
}

int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	wr->transport_data = 0;
	qp->used = true;
	qp->unanswered++;
	if (unlikely(!qp->is_hot || qp->failed || qp->unsent || qp->responses_awaited) ||
	    !send_in_one_line(qp, wr))
		queue_request(qp, wr);
	else if (wr->transport_data & ENDS_IN_TURN)
		shm_retire_completed(qp);
	return 0;
}

static ALWAYS_INLINE bool send_to_known_receive(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	const uint32_t size = segment->segment_length;
	const unsigned char *from = shm_lookup_segment(&qp->own, segment, 0);
	struct draft draft;

	if (unlikely(!from) || unlikely(!open_draft(qp, SHM_SEND, size, &draft)))
		return false;
	qp->used = true;
	qp->unanswered++;
	qp->receives_used++;
	draft.header.flags |= SHM_LAST;
	shm_copy(draft.data, from, size);
	shm_send_record(qp, &qp->requests_out, draft.header);
	qp->retired_position = qp->requests_out.next.position;
	return true;
}

static FLATTEN NOINLINE bool send_long_to_known_receive(struct dapl_qp *qp,
							const DAT_LMR_TRIPLET *segment)
{
	return shm_fragment_size(segment->segment_length) == segment->segment_length &&
	       send_to_known_receive(qp, segment);
}

FLATTEN bool shm_send_at_once(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	/* In a dialogue the look would delay the message, and the answer brings the same news. */
	if (unlikely(qp->receives_known == qp->receives_used) && qp->unanswered > 1)
		look_at_target(qp);
	if (unlikely(!has_receive(qp, qp->receives_used + 1) || qp->failed))
		return false;
	if (likely(segment->segment_length <= SHM_FIRST_LINE_MAX))
		return send_to_known_receive(qp, segment);
	return send_long_to_known_receive(qp, segment);
}
