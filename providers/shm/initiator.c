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

static bool resolve(const struct dapl_channel *channel, const struct dapl_work *work,
		    uint32_t offset, uint32_t length, struct shm_span *span)
{
	if (work->transport_data & STASHED) {
		span->count = 1;
		span->parts[0] = (struct iovec){ (char *)work->segments + offset, length };
		return true;
	}
	return shm_resolve(&channel->own, work->segments, work->segment_count,
			   shm_initiator_access(wire_op(work->op)), offset, length, span);
}

static NOINLINE bool gather_scattered(const struct dapl_channel *channel,
				      const struct dapl_work *work, uint32_t offset, uint32_t size,
				      unsigned char *to)
{
	struct shm_span span;

	if (!resolve(channel, work, offset, size, &span))
		return false;
	shm_span_gather(&span, to);
	return true;
}

static ALWAYS_INLINE bool gather(const struct dapl_channel *channel, const struct dapl_work *work,
				 uint32_t offset, uint32_t size, unsigned char *to)
{
	const unsigned char *from;

	if (unlikely(work->segment_count != 1 || !size || work->transport_data & STASHED))
		return gather_scattered(channel, work, offset, size, to);
	from = shm_lookup_segment(&channel->own, work->segments, 0);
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

static ALWAYS_INLINE bool open_draft(struct dapl_channel *channel, enum shm_op op, uint32_t size,
				     struct draft *draft)
{
	draft->header = (struct shm_header){ .size = (uint16_t)size, .op = (uint8_t)op };
	draft->data = shm_payload_at(&channel->requests_out.next, op, size);
	return shm_ring_reserve(&channel->requests_out, &draft->header);
}

static ALWAYS_INLINE bool open_record(struct dapl_channel *channel, const struct dapl_work *work,
				      enum shm_op op, uint32_t offset, uint32_t size,
				      struct draft *draft)
{
	if (unlikely(!open_draft(channel, op, size, draft)))
		return false;
	if (op != SHM_SEND)
		shm_record_at(&channel->requests_out.next)->rest =
			(DAT_LMR_TRIPLET){ work->remote_address + offset, work->length - offset,
					   work->remote_key };
	return true;
}

/* Sends the last record of @work, and gives it its ticket. */
static ALWAYS_INLINE void send_last(struct dapl_channel *channel, struct dapl_work *work,
				    struct draft *draft, uint32_t ticket_flags)
{
	struct shm_header *header = &draft->header;

	header->flags |= SHM_LAST;
	if (unlikely(work->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG))
		header->flags |= SHM_SOLICITED;
	if (!(ticket_flags & ENDS_WITH_RECEIVE) &&
	    (work->op == DAPL_OP_SEND_INVALIDATE || work->op == DAPL_OP_WRITE_IMMEDIATE)) {
		header->flags |= SHM_VALUE;
		header->value = work->value;
	}
	if (header->op == SHM_SEND || header->flags & SHM_VALUE)
		channel->receives_used++;
	if (ticket_flags & ENDS_WITH_RECEIVE &&
	    likely(has_receive(channel, channel->receives_used)))
		ticket_flags = ENDS_IN_TURN;
	else if (!(ticket_flags & ENDS_WITH_RESPONSE))
		header->flags |= SHM_ACKNOWLEDGE;
	shm_send_record(channel, &channel->requests_out, *header);
	channel->responses_awaited += !!(ticket_flags & ENDS_WITH_RESPONSE);
	work->transport_data = channel->requests_out.next.position | ticket_flags;
	if (ticket_flags & ENDS_WITH_RECEIVE)
		work->transport_data |= (uint64_t)channel->receives_used << 32;
}

static ALWAYS_INLINE enum shm_outcome send_fragment(struct dapl_channel *channel,
						    struct dapl_work *work, enum shm_op op,
						    uint32_t offset, uint32_t size, bool last,
						    uint32_t ticket_flags)
{
	struct draft draft;

	if (!open_record(channel, work, op, offset, size, &draft))
		return SHM_BLOCKED;
	if (!gather(channel, work, offset, size, draft.data))
		return SHM_OUR_MEMORY_BAD;
	if (last)
		send_last(channel, work, &draft, ticket_flags);
	else
		shm_send_record(channel, &channel->requests_out, draft.header);
	return SHM_DONE;
}

static enum shm_outcome send_through_ring(struct dapl_channel *channel, struct dapl_work *work,
					  enum shm_op op)
{
	do {
		const uint32_t size = shm_fragment_size(work->length - channel->sent_bytes);
		const enum shm_outcome outcome =
			send_fragment(channel, work, op, channel->sent_bytes, size,
				      channel->sent_bytes + size == work->length,
				      work->op == DAPL_OP_SEND ? ENDS_WITH_RECEIVE : 0);

		if (outcome)
			return outcome;
		channel->sent_bytes += size;
	} while (channel->sent_bytes < work->length);
	channel->sent_bytes = 0;
	return SHM_DONE;
}

static enum shm_outcome send_reference(struct dapl_channel *channel, struct dapl_work *work,
				       enum shm_op op)
{
	const size_t segments_size = work->segment_count * sizeof(work->segments[0]);
	const size_t fixed = offsetof(struct shm_reference, segments);
	struct shm_reference *reference;
	struct draft draft;

	if (!open_record(channel, work, op, 0, (uint32_t)(fixed + segments_size), &draft))
		return SHM_BLOCKED;
	reference = (struct shm_reference *)draft.data;
	reference->length = work->length;
	reference->segment_count = work->segment_count;
	memcpy(reference->segments, work->segments, segments_size);
	if (!gather_scattered(channel, work, work->length - DAPL_TAIL,
			      op == SHM_READ ? 0 : DAPL_TAIL, reference->tail))
		return SHM_OUR_MEMORY_BAD;
	draft.header.flags |= SHM_BY_REFERENCE;
	channel->references_out++;
	send_last(channel, work, &draft, BY_REFERENCE | (op == SHM_READ ? ENDS_WITH_RESPONSE : 0));
	return SHM_DONE;
}

/* The ring holds much of a message, so the slower of the writer and the reader sets its pace. */
static uint64_t time_until_read(struct dapl_channel *channel, uint32_t length, uint64_t writing)
{
	uint32_t taken;

	shm_writer_refresh(&channel->requests_out);
	taken = MIN(channel->requests_out.taken - channel->timing.taken, length);
	return writing * length / MAX(taken, length / READER_LAG_MAX);
}

/* It would wait behind references in any case, and that time is not the ring's. */
static enum shm_outcome send_timed(struct dapl_channel *channel, struct dapl_work *work,
				   enum shm_op op)
{
	struct shm_routes *routes = &channel->peer->routes;
	enum shm_outcome outcome;
	uint64_t elapsed;

	work->transport_data = TIMED;
	if (channel->references_out)
		return SHM_BLOCKED;
	if (!channel->sent_bytes)
		channel->timing = (struct shm_timing){ .start = dapl_now(),
						       .taken = channel->requests_out.taken };
	outcome = send_through_ring(channel, work, op);
	elapsed = dapl_now() - channel->timing.start;
	if (!outcome)
		shm_route_took(routes, work->length, SHM_ROUTE_RING,
			       time_until_read(channel, work->length, elapsed));
	if (outcome != SHM_BLOCKED || !shm_route_stalled(routes, work->length, elapsed))
		return outcome;
	work->transport_data = STALLED;
	channel->sent_bytes = 0;
	return send_reference(channel, work, op);
}

static FLATTEN NOINLINE enum shm_outcome send_question(struct dapl_channel *channel,
						       struct dapl_work *work, enum shm_op op)
{
	const uint32_t size = op == SHM_READ ? 0 : sizeof(work->atomic);
	struct shm_span result;
	struct draft draft;

	if (!resolve(channel, work, 0, 0, &result))
		return SHM_OUR_MEMORY_BAD;
	if (!open_record(channel, work, op, 0, size, &draft))
		return SHM_BLOCKED;
	if (size)
		memcpy(draft.data, &work->atomic, sizeof(work->atomic));
	send_last(channel, work, &draft, ENDS_WITH_RESPONSE);
	return SHM_DONE;
}

/* The kernel stores eight bytes within a page at once, and fewer perhaps a byte at a time. */
static bool kernel_keeps_tail_whole(const struct dapl_channel *channel,
				    const struct dapl_work *work)
{
	const unsigned char *start = shm_lookup(&channel->theirs, work->remote_key,
						work->remote_address, work->length, 0);
	const uintptr_t in_last_page = ((uintptr_t)start + work->length - 1) % PAGE_SIZE_MIN + 1;

	return work->length == 1 || MIN(work->length, in_last_page) >= WORD;
}

static bool can_go_by_reference(const struct dapl_channel *channel, const struct dapl_work *work)
{
	return work->length >= SHM_CHOICE_SIZE_MIN && !channel->sent_bytes &&
	       atomic_load_explicit(&channel->their_side->reaches_peer, memory_order_relaxed);
}

static bool has_choice(const struct dapl_channel *channel, const struct dapl_work *work,
		       enum shm_op op)
{
	return op != SHM_READ && shm_route_is_open(work->length) &&
	       !(channel->device->attention & 1) && !shm_peer_sleeps(channel);
}

static bool can_go_direct(struct dapl_channel *channel, const struct dapl_work *work)
{
	struct shm_writer *ring = &channel->requests_out;

	if ((work->op != DAPL_OP_WRITE && work->op != DAPL_OP_READ) || !shm_peer_sleeps(channel) ||
	    !channel->peer->reachable || !work->length || work->length > DIRECT_SIZE_MAX ||
	    channel->sent_bytes || work != dapl_oldest_request(channel->ep) ||
	    !atomic_load_explicit(&channel->their_side->attached, memory_order_relaxed))
		return false;
	if (shm_writer_used(ring))
		shm_writer_refresh(ring);
	return !shm_writer_used(ring) &&
	       (work->op == DAPL_OP_READ || kernel_keeps_tail_whole(channel, work));
}

/* The tail passes through a buffer of its own, so that it is one piece on both sides. */
static enum shm_outcome copy_directly(struct dapl_channel *channel, struct dapl_work *work,
				      enum shm_op op)
{
	const DAT_LMR_TRIPLET remote = { work->remote_address, work->length, work->remote_key };
	const bool outward = op == SHM_WRITE;
	const uint32_t tail_size = MIN(work->length, outward ? WORD : DAPL_TAIL);
	const uint32_t body = work->length - tail_size;
	const struct shm_far_range far = {
		&remote, 1, shm_target_access(op), 0, work->length, outward ? tail_size : 0
	};
	alignas(uint64_t) unsigned char tail[DAPL_TAIL];
	enum shm_outcome outcome;
	struct shm_span near;

	if (!resolve(channel, work, 0, body, &near) ||
	    (outward && !gather(channel, work, body, tail_size, tail)))
		return SHM_OUR_MEMORY_BAD;
	near.parts[near.count++] = (struct iovec){ tail, tail_size };
	outcome = shm_cross_copy(channel, outward, &near, &far);
	if (outcome)
		return outcome;
	if (!outward)
		place_fetched(channel, work, body, tail, tail_size);
	work->transport_data = ENDS_IN_TURN | channel->requests_out.next.position;
	return SHM_DONE;
}

static enum shm_outcome send_request(struct dapl_channel *channel, struct dapl_work *work)
{
	const enum shm_op op = wire_op(work->op);
	const bool can_refer = can_go_by_reference(channel, work);
	const bool by_reference = can_refer && work->length >= SHM_REFERENCE_SIZE_MIN;

	/* Two reads into one buffer would land in either order if the second were by reference. */
	if (channel->responses_awaited &&
	    (work->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG || (by_reference && op == SHM_READ)))
		return SHM_BLOCKED;
	if (work->op == DAPL_OP_BIND) {
		work->transport_data = ENDS_IN_TURN | channel->requests_out.next.position;
		return SHM_DONE;
	}
	if (work->transport_data & STALLED)
		return send_reference(channel, work, op);
	if (can_go_direct(channel, work))
		return copy_directly(channel, work, op);
	if (work->transport_data & TIMED)
		return send_timed(channel, work, op);
	if (can_refer && has_choice(channel, work, op))
		return shm_route_choose(&channel->peer->routes, work->length) == SHM_ROUTE_RING ?
			       send_timed(channel, work, op) :
			       send_reference(channel, work, op);
	if (by_reference)
		return send_reference(channel, work, op);
	if (op == SHM_SEND || op == SHM_WRITE)
		return send_through_ring(channel, work, op);
	return send_question(channel, work, op);
}

bool shm_send_queued(struct dapl_channel *channel)
{
	const uint32_t start = channel->requests_out.next.position;
	struct dapl_work *work;

	while ((work = channel->unsent) && !channel->closing) {
		const enum shm_outcome outcome = send_request(channel, work);

		/* A failure has to wait its turn too. */
		if (outcome == SHM_OUR_MEMORY_BAD && work == dapl_oldest_request(channel->ep))
			shm_fail_request(channel, work, DAT_DTO_ERR_LOCAL_PROTECTION);
		else if (outcome == SHM_THEIR_MEMORY_BAD)
			shm_fail_request(channel, work, DAT_DTO_ERR_REMOTE_ACCESS);
		if (outcome)
			break;
		channel->unsent = work->next;
		shm_retire_completed(channel);
	}
	return channel->requests_out.next.position != start;
}

/* Consumers reuse a small buffer at once, since a device takes its bytes inline. */
static void stash(const struct dapl_channel *channel, struct dapl_work *work)
{
	const enum shm_op op = wire_op(work->op);
	unsigned char bytes[DAPL_STASH_SIZE];

	if ((op == SHM_SEND || op == SHM_WRITE) && work->length <= sizeof(bytes) &&
	    gather_scattered(channel, work, 0, work->length, bytes)) {
		memcpy(work->segments, bytes, work->length);
		work->transport_data = STASHED;
	}
}

static NOINLINE void queue_request(struct dapl_channel *channel, struct dapl_work *work)
{
	if (!channel->is_hot)
		shm_channel_warm(channel);
	if (channel->failed)
		return;
	if (!channel->unsent) {
		channel->unsent = work;
		shm_send_queued(channel);
	}
	if (channel->unsent)
		stash(channel, work);
}

/* A small request needs no choice of route. */
static ALWAYS_INLINE bool send_in_one_line(struct dapl_channel *channel, struct dapl_work *work)
{
	const uint32_t size = work->length;

	if (work->op == DAPL_OP_SEND && likely(size <= SHM_FIRST_LINE_MAX))
		return !send_fragment(channel, work, SHM_SEND, 0, size, true, ENDS_WITH_RECEIVE);
	if (work->op == DAPL_OP_WRITE && size <= SHM_FIRST_LINE_MAX - sizeof(DAT_LMR_TRIPLET) &&
	    !shm_peer_sleeps(channel))
		return !send_fragment(channel, work, SHM_WRITE, 0, size, true, 0);
	if (shm_initiator_access(wire_op(work->op)) && size <= SHM_SMALL_MAX &&
	    !shm_peer_sleeps(channel))
		return !send_question(channel, work, wire_op(work->op));
	return false;
}

int dapl_channel_post_request(struct dapl_channel *channel, struct dapl_work *work)
{
	work->transport_data = 0;
	channel->used = true;
	channel->unanswered++;
	if (unlikely(!channel->is_hot || channel->failed || channel->unsent ||
		     channel->responses_awaited) ||
	    !send_in_one_line(channel, work))
		queue_request(channel, work);
	else if (work->transport_data & ENDS_IN_TURN)
		shm_retire_completed(channel);
	return 0;
}

static ALWAYS_INLINE bool send_to_known_receive(struct dapl_channel *channel,
						const DAT_LMR_TRIPLET *segment)
{
	const uint32_t size = segment->segment_length;
	const unsigned char *from = shm_lookup_segment(&channel->own, segment, 0);
	struct draft draft;

	if (unlikely(!from) || unlikely(!open_draft(channel, SHM_SEND, size, &draft)))
		return false;
	channel->used = true;
	channel->unanswered++;
	channel->receives_used++;
	draft.header.flags |= SHM_LAST;
	shm_copy(draft.data, from, size);
	shm_send_record(channel, &channel->requests_out, draft.header);
	channel->retired_position = channel->requests_out.next.position;
	return true;
}

static FLATTEN NOINLINE bool send_long_to_known_receive(struct dapl_channel *channel,
							const DAT_LMR_TRIPLET *segment)
{
	return shm_fragment_size(segment->segment_length) == segment->segment_length &&
	       send_to_known_receive(channel, segment);
}

FLATTEN bool shm_send_at_once(struct dapl_channel *channel, const DAT_LMR_TRIPLET *segment)
{
	/* In a dialogue the look would delay the message, and the answer brings the same news. */
	if (unlikely(channel->receives_known == channel->receives_used) && channel->unanswered > 1)
		look_at_target(channel);
	if (unlikely(!has_receive(channel, channel->receives_used + 1) || channel->failed))
		return false;
	if (likely(segment->segment_length <= SHM_FIRST_LINE_MAX))
		return send_to_known_receive(channel, segment);
	return send_long_to_known_receive(channel, segment);
}
