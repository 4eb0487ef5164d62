/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Carries out this side's requests, in order, by one of three routes: through the ring; by
 * reference, for both sides to copy; or, when the target is not polling, straight into its memory.
 */
#include "providers/shm/shm.h"

/* From here on, one copy by system call beats two through the ring. */
#define REFERENCE_SIZE_MIN (48U * 1024)
/* From here on, waking the target to share the copy beats doing it alone. */
#define DIRECT_SIZE_MAX (1024U * 1024)
#define PAGE_SIZE_MIN 4096U
#define WORD 8U
#define LOOK_DELAY_SIZE_MAX 1024U
#define LOOK_DELAY (DAPL_MICROSECOND * 3 / 4)

/*
 * A request's transport_data is its ticket: the ring position after it, plus these in the bits that
 * a position does not use. The upper half is the number of the receive that a send will fill.
 */
enum ticket_flags {
	ENDS_WITH_RECEIVE = 0x01, /* copied, so it is complete once its receive is posted */
	ENDS_WITH_RESPONSE = 0x02,
	ENDS_IN_TURN = 0x04,
	BY_REFERENCE = 0x08,
	STASHED = 0x10, /* its bytes have taken the place of its segments */
};

static ALWAYS_INLINE uint32_t ticket_position(const struct dapl_work *work)
{
	return (uint32_t)work->transport_data & ~(SHM_LINE - 1);
}

static ALWAYS_INLINE enum shm_op wire_op(enum dapl_op op)
{
	switch (op) {
	case DAPL_OP_WRITE:
	case DAPL_OP_WRITE_IMMEDIATE:
		return SHM_WRITE;
	case DAPL_OP_READ:
		return SHM_READ;
	case DAPL_OP_FETCH_ADD:
		return SHM_FETCH_ADD;
	case DAPL_OP_COMPARE_SWAP:
		return SHM_COMPARE_SWAP;
	default:
		return SHM_SEND;
	}
}

static ALWAYS_INLINE bool peer_is_open(const struct dapl_channel *channel)
{
	return atomic_load_explicit(&channel->their_side->closure, memory_order_relaxed) ==
	       SHM_OPEN;
}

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

static bool place(const struct dapl_channel *channel, const struct dapl_work *work, uint32_t offset,
		  const unsigned char *from, uint32_t size)
{
	struct shm_span span;

	if (!resolve(channel, work, offset, size, &span))
		return false;
	shm_span_place(&span, from);
	return true;
}

/* A record for @work that is being filled in. */
struct draft {
	struct shm_record *record;
	struct shm_header header;
	unsigned char *data;
};

static ALWAYS_INLINE bool open_record(struct dapl_channel *channel, const struct dapl_work *work,
				      enum shm_op op, uint32_t offset, uint32_t data_size,
				      struct draft *draft)
{
	const DAT_RMR_TRIPLET remote = { work->remote_address + offset, work->length - offset,
					 work->remote_key };

	draft->header = (struct shm_header){
		.op = (uint8_t)op,
		.size = data_size + (op == SHM_SEND ? 0 : (uint32_t)sizeof(remote)),
	};
	draft->record =
		shm_ring_reserve(&channel->requests_out, draft->header.size, &draft->header.flags);
	if (unlikely(!draft->record))
		return false;
	draft->data = draft->record->payload;
	if (op != SHM_SEND)
		draft->data = mempcpy(draft->data, &remote, sizeof(remote));
	return true;
}

static ALWAYS_INLINE bool has_receive(const struct dapl_channel *channel, uint32_t number)
{
	return dapl_reached(channel->receives_known, number) && peer_is_open(channel);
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
	shm_send_record(channel, &channel->requests_out, draft->record, *header);
	work->transport_data = channel->requests_out.position | ticket_flags;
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
		shm_send_record(channel, &channel->requests_out, draft.record, draft.header);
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
	send_last(channel, work, &draft, BY_REFERENCE | (op == SHM_READ ? ENDS_WITH_RESPONSE : 0));
	return SHM_DONE;
}

static enum shm_outcome send_question(struct dapl_channel *channel, struct dapl_work *work,
				      enum shm_op op)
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
	return work->length >= REFERENCE_SIZE_MIN && !channel->sent_bytes &&
	       atomic_load_explicit(&channel->their_side->reaches_peer, memory_order_relaxed);
}

static bool can_go_direct(struct dapl_channel *channel, const struct dapl_work *work)
{
	struct shm_writer *ring = &channel->requests_out;

	if ((work->op != DAPL_OP_WRITE && work->op != DAPL_OP_READ) || !shm_peer_sleeps(channel) ||
	    !channel->peer->reachable || !work->length || work->length > DIRECT_SIZE_MAX ||
	    channel->sent_bytes || work != dapl_oldest_request(channel->ep))
		return false;
	if (ring->taken != ring->position)
		shm_writer_refresh(ring);
	return ring->taken == ring->position &&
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
		place(channel, work, body, tail, tail_size);
	work->transport_data = ENDS_IN_TURN | channel->requests_out.position;
	return SHM_DONE;
}

static enum shm_outcome send_request(struct dapl_channel *channel, struct dapl_work *work)
{
	const enum shm_op op = wire_op(work->op);
	const bool by_reference = can_go_by_reference(channel, work);

	/* Two reads into one buffer would land in either order if the second were by reference. */
	if (channel->responses_awaited &&
	    (work->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG || (by_reference && op == SHM_READ)))
		return SHM_BLOCKED;
	if (work->op == DAPL_OP_BIND) {
		work->transport_data = ENDS_IN_TURN | channel->requests_out.position;
		return SHM_DONE;
	}
	if (can_go_direct(channel, work))
		return copy_directly(channel, work, op);
	if (by_reference)
		return send_reference(channel, work, op);
	if (op == SHM_SEND || op == SHM_WRITE)
		return send_through_ring(channel, work, op);
	return send_question(channel, work, op);
}

static ALWAYS_INLINE bool is_complete(const struct dapl_channel *channel,
				      const struct dapl_work *work)
{
	const uint64_t ticket = work->transport_data;

	if (ticket & ENDS_WITH_RECEIVE && has_receive(channel, (uint32_t)(ticket >> 32)))
		return true;
	return ticket & ENDS_IN_TURN ||
	       (!(ticket & ENDS_WITH_RESPONSE) &&
		dapl_reached(channel->requests_out.taken, ticket_position(work)));
}

static ALWAYS_INLINE void retire(struct dapl_channel *channel, struct dapl_work *work)
{
	channel->retired_position = ticket_position(work);
	dapl_request_done(work, DAT_DTO_SUCCESS);
}

/* The oldest request if it has been sent, else NULL. */
static ALWAYS_INLINE struct dapl_work *oldest_sent(const struct dapl_channel *channel)
{
	struct dapl_work *work = dapl_oldest_request(channel->ep);

	return work == channel->unsent ? NULL : work;
}

static bool retire_completed(struct dapl_channel *channel)
{
	struct dapl_work *work;
	bool found = false;

	while ((work = oldest_sent(channel)) && is_complete(channel, work)) {
		retire(channel, work);
		found = true;
	}
	return found;
}

static COLD void fail_request(struct dapl_channel *channel, struct dapl_work *work,
			      DAT_DTO_COMPLETION_STATUS status)
{
	channel->failed = true;
	channel->unsent = NULL;
	dapl_request_done(work, status);
}

static bool send_queued(struct dapl_channel *channel)
{
	const uint32_t start = channel->requests_out.position;
	struct dapl_work *work;

	while ((work = channel->unsent) && !channel->closing) {
		const enum shm_outcome outcome = send_request(channel, work);

		/* A failure has to wait its turn too. */
		if (outcome == SHM_OUR_MEMORY_BAD && work == dapl_oldest_request(channel->ep))
			fail_request(channel, work, DAT_DTO_ERR_LOCAL_PROTECTION);
		else if (outcome == SHM_THEIR_MEMORY_BAD)
			fail_request(channel, work, DAT_DTO_ERR_REMOTE_ACCESS);
		if (outcome)
			break;
		channel->unsent = work->next;
		channel->responses_awaited += !!(work->transport_data & ENDS_WITH_RESPONSE);
		retire_completed(channel);
	}
	return channel->requests_out.position != start;
}

static bool take_response(struct dapl_channel *channel, const struct shm_record *record,
			  struct shm_header header)
{
	struct dapl_work *work = oldest_sent(channel);
	DAT_LMR_TRIPLET where;
	const uint32_t size = header.size - (uint32_t)sizeof(where);

	memcpy(&where, record->payload, sizeof(where));
	if (!work || !(work->transport_data & ENDS_WITH_RESPONSE) || header.op != SHM_RESPONSE ||
	    header.size > SHM_PAYLOAD_MAX || header.size < sizeof(where) || size > work->length ||
	    where.virtual_address > work->length - size) {
		shm_channel_break(channel);
		return false;
	}
	if (!place(channel, work, (uint32_t)where.virtual_address, record->payload + sizeof(where),
		   size)) {
		fail_request(channel, work, DAT_DTO_ERR_LOCAL_PROTECTION);
		return false;
	}
	if (header.flags & SHM_LAST) {
		channel->responses_awaited--;
		retire(channel, work);
	}
	return true;
}

static bool take_responses(struct dapl_channel *channel)
{
	struct shm_reader *ring = &channel->responses_in;
	const uint32_t start = ring->position;
	const struct shm_record *record;
	uint8_t flags = 0;

	while (ring->position - start < SHM_RING_SIZE && (record = shm_ring_peek(ring))) {
		const struct shm_header header = shm_header_of(record);

		/* It acknowledges every request before the one that it answers. */
		shm_learn(channel, header);
		retire_completed(channel);
		if (!take_response(channel, record, header))
			break;
		flags |= header.flags;
		ring->position += shm_record_span(header.size);
		atomic_store_explicit(&channel->our_side->responses_taken, ring->position,
				      memory_order_release);
	}
	if (flags & SHM_ACKNOWLEDGE)
		shm_notify(channel);
	return ring->position != start;
}

/* The caller will hear only of what comes after this. */
static bool is_last_look(const struct dapl_channel *channel)
{
	return channel->closing || channel->device->attention & 1;
}

/*
 * Each look at the target's progress costs the target a cache miss. So it is put off for a moment
 * if the target is far behind, or if its next message will probably bring the news.
 */
static bool is_too_soon(struct dapl_channel *channel, const struct dapl_work *oldest)
{
	const struct shm_writer *ring = &channel->requests_out;
	const bool far_behind = ring->position - ring->taken > SHM_RECORDS_PER_POLL * SHM_LINE;
	const bool dialogue = channel->unanswered == 1;
	uint64_t now;

	if (!(far_behind || dialogue) ||
	    oldest->length > (dialogue ? SHM_SMALL_MAX : LOOK_DELAY_SIZE_MAX) ||
	    is_last_look(channel))
		return false;
	now = dapl_now();
	if (dialogue && !channel->polls_waited)
		channel->next_look = now + LOOK_DELAY;
	if (now < channel->next_look)
		return true;
	channel->next_look = now + LOOK_DELAY;
	return false;
}

static bool help(struct dapl_channel *channel, const struct dapl_work *work)
{
	return work && work->transport_data & BY_REFERENCE && !channel->closing &&
	       shm_joint_help(channel, wire_op(work->op), ticket_position(work), work);
}

static bool follow_oldest(struct dapl_channel *channel)
{
	const struct dapl_work *work = oldest_sent(channel);

	if (!work)
		return false;
	if (work->transport_data & BY_REFERENCE &&
	    (help(channel, work) || help(channel, work->next)))
		return true;
	if (work->transport_data & ENDS_WITH_RESPONSE || is_too_soon(channel, work))
		return false;
	shm_writer_refresh(&channel->requests_out);
	shm_learn_receives(channel, atomic_load_explicit(&channel->their_side->receives_posted,
							 memory_order_relaxed));
	return retire_completed(channel);
}

NOINLINE bool shm_advance_requests(struct dapl_channel *channel)
{
	bool found = false, step;

	do {
		if (channel->failed)
			return found;
		step = channel->responses_awaited && take_responses(channel);
		if (channel->failed)
			return true;
		step |= retire_completed(channel);
		step |= follow_oldest(channel);
		step |= channel->unsent && send_queued(channel);
		found |= step;
	} while (step && is_last_look(channel));

	channel->polls_waited = found ? 0 : channel->polls_waited + 1;
	channel->prodded &= !found;
	return found;
}

void shm_report_refusal(struct dapl_channel *channel)
{
	const uint32_t status = atomic_load(&channel->their_side->fault);
	const uint32_t position = atomic_load(&channel->their_side->fault_position);
	struct dapl_work *work = dapl_oldest_request(channel->ep);

	if (!work || channel->failed || dapl_reached(channel->retired_position, position))
		return;
	if (status == DAT_DTO_ERR_REMOTE_ACCESS || status == DAT_DTO_ERR_REMOTE_RESPONDER ||
	    status == DAT_DTO_ERR_LOCAL_PROTECTION)
		fail_request(channel, work, status);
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
		send_queued(channel);
	}
	if (channel->unsent)
		stash(channel, work);
}

static FLATTEN NOINLINE bool send_in_several_lines(struct dapl_channel *channel,
						   struct dapl_work *work)
{
	return !send_fragment(channel, work, SHM_SEND, 0, work->length, true, ENDS_WITH_RECEIVE);
}

/* The usual request, which needs no choice of route. */
static ALWAYS_INLINE bool send_in_one_record(struct dapl_channel *channel, struct dapl_work *work)
{
	const uint32_t size = work->length;

	if (work->op == DAPL_OP_SEND && likely(size <= SHM_SMALL_MAX))
		return !send_fragment(channel, work, SHM_SEND, 0, size, true, ENDS_WITH_RECEIVE);
	if (work->op == DAPL_OP_SEND && shm_fragment_size(size) == size)
		return send_in_several_lines(channel, work);
	if (work->op == DAPL_OP_WRITE && size <= SHM_SMALL_MAX - sizeof(DAT_RMR_TRIPLET) &&
	    !shm_peer_sleeps(channel))
		return !send_fragment(channel, work, SHM_WRITE, 0, size, true, 0);
	return false;
}

int dapl_channel_post_request(struct dapl_channel *channel, struct dapl_work *work)
{
	work->transport_data = 0;
	channel->used = true;
	channel->unanswered++;
	if (unlikely(!channel->is_hot || channel->failed || channel->unsent ||
		     channel->responses_awaited) ||
	    !send_in_one_record(channel, work))
		queue_request(channel, work);
	else if (work->transport_data & ENDS_IN_TURN &&
		 likely(work == dapl_oldest_request(channel->ep)))
		retire(channel, work);
	return 0;
}
