/* SPDX-License-Identifier: BSD-2-Clause */
/* Serves the peer's requests, in order: places its data, answers its reads and atomics. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <stdlib.h>

/* A poll's worth of smaller records leaves most of the ring free. */
#define PUBLISHED_SIZE_MIN 1024

/* A record that has been checked. */
struct request {
	struct shm_header header;
	DAT_LMR_TRIPLET remote; /* what is left of the operation, unless it is a send */
	const unsigned char *data;
	uint32_t ticket; /* the position after it */
};

static NOINLINE enum shm_outcome starve(struct dapl_qp *qp)
{
	if (qp->shared && !qp->starved)
		list_append(&qp->shared->starved, &qp->starved_node);
	qp->starved = true;
	return SHM_BLOCKED;
}

static ALWAYS_INLINE enum shm_outcome place(const struct dapl_qp *qp, struct shm_party to,
					    uint32_t access, uint32_t offset,
					    const unsigned char *from, uint32_t size)
{
	return shm_place(&qp->own, to, access, offset, from, size) ? SHM_DONE : SHM_OUR_MEMORY_BAD;
}

/* Moves all but the tail of a message by reference, whose size it stores in @length. */
static NOINLINE enum shm_outcome take_reference(struct dapl_qp *qp, const struct request *request,
						struct shm_party ours, uint32_t room,
						uint32_t *length)
{
	const enum shm_op op = request->header.op;
	const size_t fixed = offsetof(struct shm_reference, segments);
	struct shm_reference reference;
	struct shm_span whole;
	enum shm_outcome outcome;

	if (request->header.size < fixed || request->header.size > sizeof(reference) ||
	    !(request->header.flags & SHM_LAST) || !qp->peer->reachable)
		return SHM_BAD_REQUEST;
	memcpy(&reference, request->data, request->header.size);
	if (reference.segment_count != (request->header.size - fixed) / sizeof(DAT_LMR_TRIPLET) ||
	    reference.length <= DAPL_TAIL)
		return SHM_BAD_REQUEST;
	if (reference.length > room)
		return SHM_TOO_LONG;
	if (qp->closing)
		return SHM_PEER_GONE;
	/* Before the initiator is invited, and before any byte changes. */
	if (!shm_resolve(&qp->own, ours.segments, ours.segment_count, shm_target_access(op), 0,
			 reference.length, &whole))
		return SHM_OUR_MEMORY_BAD;

	*length = reference.length;
	outcome = shm_joint_copy(qp, op, request->ticket, ours, &reference);
	if (outcome)
		return outcome;
	if (op == SHM_READ)
		return SHM_DONE;
	return place(qp, ours, shm_target_access(op), reference.length - DAPL_TAIL, reference.tail,
		     DAPL_TAIL);
}

/* Places a fragment at @offset of @to, which has @room bytes from there, and counts its bytes. */
static ALWAYS_INLINE enum shm_outcome take_data(struct dapl_qp *qp, enum shm_op op,
						const struct request *request, struct shm_party to,
						uint32_t offset, uint32_t room)
{
	uint32_t size = request->header.size;
	enum shm_outcome outcome;

	if (unlikely(request->header.flags & SHM_BY_REFERENCE)) {
		const struct request copy = *request; /* so that the usual one stays in registers */
		uint32_t length = 0;

		outcome = take_reference(qp, &copy, to, room, &length);
		size = length;
	} else if (unlikely(size > room)) {
		outcome = SHM_TOO_LONG;
	} else {
		outcome = place(qp, to, shm_target_access(op), offset, request->data, size);
	}
	if (likely(!outcome))
		qp->served_bytes += size;
	return outcome;
}

static ALWAYS_INLINE void finish_receive(struct dapl_qp *qp, struct dapl_wr *wr,
					 const struct request *request)
{
	if (request->header.flags & SHM_SOLICITED)
		wr->flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	dapl_receive_done(wr, DAT_DTO_SUCCESS, qp->served_bytes);
}

static COLD enum shm_outcome fail_receive(struct dapl_wr *wr, enum shm_outcome outcome)
{
	if (outcome == SHM_TOO_LONG)
		dapl_receive_done(wr, DAT_DTO_ERR_LOCAL_LENGTH, 0);
	else if (outcome == SHM_OUR_MEMORY_BAD)
		dapl_receive_done(wr, DAT_DTO_ERR_LOCAL_PROTECTION, 0);
	return outcome;
}

static ALWAYS_INLINE enum shm_outcome serve_send(struct dapl_qp *qp, const struct request *request)
{
	struct dapl_wr *wr = dapl_next_receive(qp->ep);
	const uint32_t offset = qp->served_bytes;
	enum shm_outcome outcome;

	if (unlikely(!wr))
		return starve(qp);
	if (unlikely(offset > wr->length))
		return SHM_BAD_REQUEST;
	outcome = take_data(qp, SHM_SEND, request,
			    (struct shm_party){ wr->segments, wr->segment_count }, offset,
			    wr->length - offset);
	if (unlikely(outcome))
		return outcome == SHM_BLOCKED ? outcome : fail_receive(wr, outcome);
	if (!(request->header.flags & SHM_LAST))
		return SHM_DONE;

	if (unlikely(request->header.flags & SHM_VALUE)) {
		if (!dapl_key_invalidated(qp->ep, request->header.value))
			return fail_receive(wr, SHM_OUR_MEMORY_BAD);
		wr->op = DAPL_OP_RECEIVE_INVALIDATE;
		wr->value = request->header.value;
	}
	finish_receive(qp, wr, request);
	return SHM_DONE;
}

/* Each fragment names all that is left, so a bad range is refused before its first byte. */
static ALWAYS_INLINE enum shm_outcome serve_write(struct dapl_qp *qp, const struct request *request)
{
	const bool immediate = request->header.flags & SHM_VALUE;
	struct dapl_wr *wr = immediate ? dapl_next_receive(qp->ep) : NULL;
	enum shm_outcome outcome;

	if (immediate && !wr)
		return starve(qp);
	outcome = take_data(qp, SHM_WRITE, request, (struct shm_party){ &request->remote, 1 }, 0,
			    request->remote.segment_length);
	if (!outcome && immediate) {
		wr->op = DAPL_OP_RECEIVE_WRITE_IMMEDIATE;
		wr->value = request->header.value;
		finish_receive(qp, wr, request);
	}
	return outcome;
}

/* Room for the payload of a response, which is to be placed at @offset, or NULL. */
static unsigned char *open_response(struct dapl_qp *qp, struct shm_header *header, uint32_t offset)
{
	struct shm_writer *writer = &qp->responses_out;

	if (!shm_ring_reserve(writer, header))
		return NULL;
	shm_record_at(&writer->next)->rest.virtual_address = offset;
	return shm_payload_at(&writer->next, SHM_RESPONSE, header->size);
}

static enum shm_outcome serve_read(struct dapl_qp *qp, const struct request *request)
{
	const uint32_t length = request->remote.segment_length;
	const unsigned char *from =
		shm_lookup_segment(&qp->own, &request->remote, DAT_MEM_PRIV_REMOTE_READ_FLAG);

	if (length && !from)
		return SHM_OUR_MEMORY_BAD;
	if (request->header.flags & SHM_BY_REFERENCE && !qp->served_bytes) {
		uint32_t copied = 0;
		const enum shm_outcome outcome = take_reference(
			qp, request, (struct shm_party){ &request->remote, 1 }, length, &copied);

		if (outcome)
			return outcome;
		qp->served_bytes = copied - DAPL_TAIL;
	}
	if (qp->served_bytes > length)
		return SHM_BAD_REQUEST;

	do {
		const uint32_t offset = qp->served_bytes;
		const uint32_t size = shm_fragment_size(length - offset);
		struct shm_header header = { .size = (uint16_t)size,
					     .op = SHM_RESPONSE,
					     .flags = offset + size == length ? SHM_LAST : 0 };
		unsigned char *to = open_response(qp, &header, offset);

		if (!to)
			return SHM_BLOCKED;
		if (size)
			shm_copy(to, from + offset, size);
		shm_send_record(qp, &qp->responses_out, header);
		qp->served_bytes += size;
	} while (qp->served_bytes < length);
	return SHM_DONE;
}

static enum shm_outcome serve_atomic(struct dapl_qp *qp, const struct request *request)
{
	uint64_t operands[2], old;
	struct shm_header header = { .size = sizeof(old), .op = SHM_RESPONSE, .flags = SHM_LAST };
	unsigned char *to, *word;

	if (request->header.size != sizeof(operands) ||
	    request->remote.segment_length != sizeof(old))
		return SHM_BAD_REQUEST;
	word = shm_lookup_segment(&qp->own, &request->remote, DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
	if (!word)
		return SHM_OUR_MEMORY_BAD;
	if ((uintptr_t)word % sizeof(old))
		return SHM_BAD_REQUEST;
	to = open_response(qp, &header, 0);
	if (!to)
		return SHM_BLOCKED;

	memcpy(operands, request->data, sizeof(operands));
	if (request->header.op == SHM_FETCH_ADD)
		old = dapl_fetch_add(word, operands[0]);
	else
		old = dapl_compare_swap(word, operands[0], operands[1]);
	memcpy(to, &old, sizeof(old));
	shm_send_record(qp, &qp->responses_out, header);
	return SHM_DONE;
}

static ALWAYS_INLINE enum shm_outcome serve_one_sided(struct dapl_qp *qp,
						      const volatile struct shm_record *record,
						      struct request *request)
{
	request->remote = record->rest;
	if (request->header.op != SHM_WRITE)
		shm_writer_prepare(&qp->responses_out);
	switch (request->header.op) {
	case SHM_WRITE:
		return serve_write(qp, request);
	case SHM_READ:
		return serve_read(qp, request);
	case SHM_FETCH_ADD:
	case SHM_COMPARE_SWAP:
		return serve_atomic(qp, request);
	default:
		return SHM_BAD_REQUEST;
	}
}

/* The peer learns of it when the connection closes. One that has gone is about to hang up. */
static COLD void refuse(struct dapl_qp *qp, enum shm_op op, uint32_t ticket,
			enum shm_outcome outcome)
{
	DAT_DTO_COMPLETION_STATUS status = DAT_DTO_ERR_REMOTE_RESPONDER;

	if (outcome == SHM_PEER_GONE)
		return;
	if (outcome == SHM_THEIR_MEMORY_BAD)
		status = DAT_DTO_ERR_LOCAL_PROTECTION;
	else if (outcome == SHM_OUR_MEMORY_BAD && op != SHM_SEND)
		status = DAT_DTO_ERR_REMOTE_ACCESS;
	log_topic(DAPL_LOG_DTO, "shm: refused operation %u of process %d with status %u", op,
		  qp->peer->pid, status);
	atomic_store(&qp->our_side->fault_position, ticket);
	atomic_store(&qp->our_side->fault, status);
	shm_qp_break(qp);
}

/* The peer may be polling this line, so a store to it can cost as much as a message. */
static ALWAYS_INLINE void publish(struct dapl_qp *qp)
{
	atomic_store_explicit(&qp->our_side->requests_taken, qp->requests_in.position,
			      memory_order_release);
	atomic_store_explicit(&qp->our_side->receives_posted, qp->receives_posted,
			      memory_order_relaxed);
}

static FLATTEN NOINLINE bool serve_any(struct dapl_qp *qp, const struct shm_record *record)
{
	const struct shm_header header = shm_header_of(record);
	struct request request = {
		.header = header,
		.data = shm_payload_at(&qp->requests_in, header.op, header.size),
		.ticket = qp->requests_in.position + shm_record_span(header.size),
	};
	enum shm_outcome outcome;

	shm_learn(qp, header);
	/* A reference is to the whole of its message, even if some has come through the ring. */
	if (header.flags & SHM_BY_REFERENCE && header.op != SHM_READ)
		qp->served_bytes = 0;
	if (header.size > SHM_PAYLOAD_MAX)
		outcome = SHM_BAD_REQUEST;
	else if (header.op == SHM_SEND)
		outcome = serve_send(qp, &request);
	else
		outcome = serve_one_sided(qp, record, &request);
	if (unlikely(outcome)) {
		if (outcome != SHM_BLOCKED)
			refuse(qp, header.op, request.ticket, outcome);
		return false;
	}
	if (header.flags & SHM_LAST)
		qp->served_bytes = 0;
	shm_cursor_advance(&qp->requests_in, header.size);
	/* The writer may be waiting for room, or to help. */
	if (header.size > PUBLISHED_SIZE_MIN || header.flags & SHM_BY_REFERENCE)
		publish(qp);
	return true;
}

static ALWAYS_INLINE bool serve_whole_send(struct dapl_qp *qp, const struct shm_record *record,
					   uint32_t size)
{
	struct dapl_wr *wr = dapl_oldest_receive(qp->ep);
	unsigned char *to;

	if (unlikely(!wr) || unlikely(wr->segment_count != 1) || unlikely(size > wr->length) ||
	    unlikely(!(
		    to = shm_lookup_segment(&qp->own, wr->segments, shm_target_access(SHM_SEND)))))
		return false;
	if (likely(size <= SHM_SMALL_MAX)) {
		shm_cursor_advance(&qp->requests_in, size);
		dapl_place(to, record->message, size);
	} else if (size <= PUBLISHED_SIZE_MIN) {
		dapl_place(to, shm_bulk_at(&qp->requests_in, 0), size);
		shm_cursor_advance(&qp->requests_in, size);
	} else {
		return false;
	}
	dapl_receive_done(wr, DAT_DTO_SUCCESS, size);
	return true;
}

static ALWAYS_INLINE bool serve_small_write(struct dapl_qp *qp, const struct shm_record *record,
					    uint32_t size)
{
	const DAT_LMR_TRIPLET remote = *(const volatile DAT_LMR_TRIPLET *)&record->rest;
	unsigned char *to;

	if (size > MIN(remote.segment_length, sizeof(record->payload)) ||
	    !(to = shm_lookup_segment(&qp->own, &remote, shm_target_access(SHM_WRITE))))
		return false;
	dapl_place(to, record->payload, size);
	shm_cursor_advance(&qp->requests_in, size);
	return true;
}

/* Whatever this declines, serve_any() takes or refuses. */
static ALWAYS_INLINE bool serve_usual(struct dapl_qp *qp, const struct shm_record *record,
				      uint32_t flags)
{
	const volatile struct shm_header *header = &record->header;
	const enum shm_op op = header->op;

	if (unlikely((flags & ~(uint32_t)SHM_ACKNOWLEDGE) != SHM_LAST) ||
	    unlikely(qp->served_bytes))
		return false;
	if (likely(op == SHM_SEND))
		return serve_whole_send(qp, record, header->size);
	return op == SHM_WRITE && serve_small_write(qp, record, header->size);
}

FLATTEN NOINLINE bool shm_serve_requests(struct dapl_qp *qp, uint32_t budget)
{
	const struct shm_record *record, *last = NULL;
	uint32_t all_flags = 0;

	if (unlikely(qp->starved || qp->failed))
		return false;
	/* In a dialogue an answer will follow, and its line can be on its way meanwhile. */
	if (qp->unanswered)
		shm_writer_prepare(&qp->requests_out);
	qp->unanswered = 0;
	for (; budget && (record = shm_ring_peek(&qp->requests_in)); budget--) {
		const uint32_t flags = *(const volatile uint8_t *)&record->header.flags;

		if (likely(serve_usual(qp, record, flags))) {
			last = record;
		} else {
			if (!serve_any(qp, record))
				break;
			last = NULL;
			/* It has taken long enough for the consumer to want its event. */
			if (flags & SHM_BY_REFERENCE && budget <= SHM_RECORDS_PER_POLL)
				budget = 1;
			all_flags |= SHM_LAST;
		}
		all_flags |= flags;
	}
	if (!all_flags)
		return false;
	/* The latest news is enough, and its line is not given back yet. */
	if (last) {
		const struct shm_header header = shm_header_of(last);

		shm_learn(qp, header);
		qp->last_took_two_lines =
			header.size > SHM_FIRST_LINE_MAX && header.size <= SHM_SMALL_MAX;
	}
	publish(qp);
	if (all_flags & SHM_ACKNOWLEDGE)
		shm_notify(qp);
	qp->used = true;
	return true;
}

static NOINLINE void feed(struct dapl_qp *qp)
{
	list_remove(&qp->starved_node);
	qp->starved = false;
	shm_serve_requests(qp, SHM_SLOTS);
}

int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr)
{
	(void)wr;
	qp->receives_posted++;
	if (unlikely(qp->starved))
		feed(qp);
	return 0;
}

int shm_shared_create(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth, uint32_t segments,
		      struct dapl_device_srq **result)
{
	(void)pd, (void)srq, (void)depth, (void)segments;
	*result = malloc(sizeof(**result));
	if (!*result)
		return ENOMEM;
	list_init(&(*result)->starved);
	return 0;
}

void shm_shared_destroy(struct dapl_device_srq *shared)
{
	free(shared);
}

int shm_shared_post(struct dapl_device_srq *shared, struct dapl_wr *wr)
{
	struct dapl_qp *qp = list_first(&shared->starved, struct dapl_qp, starved_node);

	(void)wr;
	if (qp)
		feed(qp);
	return 0;
}
