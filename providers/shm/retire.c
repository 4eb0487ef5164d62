/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows this side's requests to their end: takes responses, helps to copy, and reports. */
#include "providers/shm/request.h"

#define LOOK_DELAY_SIZE_MAX 1024U
#define LOOK_DELAY (DAPL_MICROSECOND * 3 / 4)

static ALWAYS_INLINE bool is_complete(const struct dapl_qp *qp, const struct dapl_wr *wr)
{
	const uint64_t ticket = wr->transport_data;

	if (ticket & ENDS_WITH_RECEIVE && has_receive(qp, (uint32_t)(ticket >> 32)))
		return true;
	return ticket & ENDS_IN_TURN || (!(ticket & ENDS_WITH_RESPONSE) &&
					 dapl_reached(qp->requests_out.taken, ticket_position(wr)));
}

static NOINLINE void reference_done(struct dapl_qp *qp, const struct dapl_wr *wr)
{
	struct shm_timing *timing = &qp->timing;

	qp->references_out--;
	if (wr != timing->wr)
		return;
	timing->wr = NULL;
	shm_route_took(&qp->peer->routes, wr->length, SHM_ROUTE_REFERENCE,
		       (dapl_now() - timing->start) / timing->messages);
}

static ALWAYS_INLINE void retire(struct dapl_qp *qp, struct dapl_wr *wr)
{
	if (wr->transport_data & BY_REFERENCE)
		reference_done(qp, wr);
	qp->retired_position = ticket_position(wr);
	dapl_request_done(wr, DAT_DTO_SUCCESS);
}

/* The oldest request if it has been sent, else NULL. */
static ALWAYS_INLINE struct dapl_wr *oldest_sent(const struct dapl_qp *qp)
{
	struct dapl_wr *wr = dapl_oldest_request(qp->ep);

	return wr == qp->unsent ? NULL : wr;
}

bool shm_retire_completed(struct dapl_qp *qp)
{
	struct dapl_wr *wr;
	bool found = false;

	while ((wr = oldest_sent(qp)) && is_complete(qp, wr)) {
		retire(qp, wr);
		found = true;
	}
	return found;
}

COLD void shm_fail_request(struct dapl_qp *qp, struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status)
{
	qp->failed = true;
	qp->unsent = NULL;
	dapl_request_done(wr, status);
}

static bool take_response(struct dapl_qp *qp, const volatile struct shm_record *record,
			  struct shm_header header)
{
	const uint64_t offset = record->rest.virtual_address;
	struct dapl_wr *wr = oldest_sent(qp);

	if (!wr || !(wr->transport_data & ENDS_WITH_RESPONSE) || header.op != SHM_RESPONSE ||
	    header.size > MIN(wr->length, SHM_PAYLOAD_MAX) || offset > wr->length - header.size) {
		shm_qp_break(qp);
		return false;
	}
	if (!place_fetched(qp, wr, (uint32_t)offset,
			   shm_payload_at(&qp->responses_in, SHM_RESPONSE, header.size),
			   header.size)) {
		shm_fail_request(qp, wr, DAT_DTO_ERR_LOCAL_PROTECTION);
		return false;
	}
	if (header.flags & SHM_LAST) {
		qp->responses_awaited--;
		retire(qp, wr);
	}
	return true;
}

static bool take_responses(struct dapl_qp *qp)
{
	struct shm_cursor *ring = &qp->responses_in;
	const uint32_t start = ring->position;
	const struct shm_record *record;
	uint8_t flags = 0;

	while (ring->position - start < SHM_RING_SIZE && (record = shm_ring_peek(ring))) {
		const struct shm_header header = shm_header_of(record);

		shm_writer_prepare(&qp->requests_out);
		/* It acknowledges every request before the one that it answers. */
		shm_learn(qp, header);
		shm_retire_completed(qp);
		if (!take_response(qp, record, header))
			break;
		flags |= header.flags;
		shm_cursor_advance(ring, header.size);
		atomic_store_explicit(&qp->our_side->responses_taken, ring->position,
				      memory_order_release);
	}
	if (flags & SHM_ACKNOWLEDGE)
		shm_notify(qp);
	return ring->position != start;
}

/* The caller will hear only of what comes after this. */
static bool is_last_look(const struct dapl_qp *qp)
{
	return qp->closing || qp->device->poll_mode & 1;
}

/*
 * Each look at the target's progress costs the target a cache miss. So it is put off for a moment
 * if the target is far behind, or if its next message will probably bring the news.
 */
static bool is_too_soon(struct dapl_qp *qp, const struct dapl_wr *oldest)
{
	const bool far_behind =
		shm_writer_used(&qp->requests_out) > SHM_RECORDS_PER_POLL * SHM_GRAIN;
	const bool dialogue = qp->unanswered == 1;
	uint64_t now;

	if (!(far_behind || dialogue) ||
	    oldest->length > (dialogue ? SHM_FIRST_LINE_MAX : LOOK_DELAY_SIZE_MAX) ||
	    is_last_look(qp))
		return false;
	now = dapl_now();
	if (dialogue && !qp->polls_waited)
		qp->next_look = now + LOOK_DELAY;
	if (now < qp->next_look)
		return true;
	qp->next_look = now + LOOK_DELAY;
	return false;
}

/* While this side copies the second of two messages, the target copies the first. */
static bool help(struct dapl_qp *qp, const struct dapl_wr *wr, uint32_t messages)
{
	uint64_t start;

	if (!wr || !(wr->transport_data & BY_REFERENCE) || qp->closing)
		return false;
	start = dapl_now();
	if (!shm_joint_help(qp, wire_op(wr->op), ticket_position(wr), wr))
		return false;
	if (wr->op != DAPL_OP_READ)
		qp->timing = (struct shm_timing){ wr, start, messages, 0 };
	return true;
}

static bool follow_oldest(struct dapl_qp *qp)
{
	const struct dapl_wr *wr = oldest_sent(qp);

	if (!wr)
		return false;
	if (wr->transport_data & BY_REFERENCE && (help(qp, wr, 1) || help(qp, wr->next, 2)))
		return true;
	if (wr->transport_data & ENDS_WITH_RESPONSE || is_too_soon(qp, wr))
		return false;
	look_at_target(qp);
	return shm_retire_completed(qp);
}

NOINLINE bool shm_advance_requests(struct dapl_qp *qp)
{
	bool found = false, step;

	do {
		if (qp->failed)
			return found;
		step = qp->responses_awaited && take_responses(qp);
		if (qp->failed)
			return true;
		step |= shm_retire_completed(qp);
		step |= follow_oldest(qp);
		step |= qp->unsent && shm_send_queued(qp);
		found |= step;
	} while (step && is_last_look(qp));

	qp->polls_waited = found ? 0 : qp->polls_waited + 1;
	qp->prodded &= !found;
	return found;
}

void shm_report_refusal(struct dapl_qp *qp)
{
	const uint32_t status = atomic_load(&qp->their_side->fault);
	const uint32_t position = atomic_load(&qp->their_side->fault_position);
	struct dapl_wr *wr = dapl_oldest_request(qp->ep);

	if (!wr || qp->failed || dapl_reached(qp->retired_position, position))
		return;
	if (status == DAT_DTO_ERR_REMOTE_ACCESS || status == DAT_DTO_ERR_REMOTE_RESPONDER ||
	    status == DAT_DTO_ERR_LOCAL_PROTECTION)
		shm_fail_request(qp, wr, status);
}
