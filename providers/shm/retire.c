/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows this side's requests to their end: takes responses, helps to copy, and reports. */
#include "providers/shm/request.h"

#define LOOK_DELAY_SIZE_MAX 1024U
#define LOOK_DELAY (DAPL_MICROSECOND * 3 / 4)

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

static NOINLINE void reference_done(struct dapl_channel *channel, const struct dapl_work *work)
{
	struct shm_timing *timing = &channel->timing;

	channel->references_out--;
	if (work != timing->work)
		return;
	timing->work = NULL;
	shm_route_took(&channel->peer->routes, work->length, SHM_ROUTE_REFERENCE,
		       (dapl_now() - timing->start) / timing->messages);
}

static ALWAYS_INLINE void retire(struct dapl_channel *channel, struct dapl_work *work)
{
	if (work->transport_data & BY_REFERENCE)
		reference_done(channel, work);
	channel->retired_position = ticket_position(work);
	dapl_request_done(work, DAT_DTO_SUCCESS);
}

/* The oldest request if it has been sent, else NULL. */
static ALWAYS_INLINE struct dapl_work *oldest_sent(const struct dapl_channel *channel)
{
	struct dapl_work *work = dapl_oldest_request(channel->ep);

	return work == channel->unsent ? NULL : work;
}

bool shm_retire_completed(struct dapl_channel *channel)
{
	struct dapl_work *work;
	bool found = false;

	while ((work = oldest_sent(channel)) && is_complete(channel, work)) {
		retire(channel, work);
		found = true;
	}
	return found;
}

COLD void shm_fail_request(struct dapl_channel *channel, struct dapl_work *work,
			   DAT_DTO_COMPLETION_STATUS status)
{
	channel->failed = true;
	channel->unsent = NULL;
	dapl_request_done(work, status);
}

static bool take_response(struct dapl_channel *channel, const volatile struct shm_record *record,
			  struct shm_header header)
{
	const uint64_t offset = record->rest.virtual_address;
	struct dapl_work *work = oldest_sent(channel);

	if (!work || !(work->transport_data & ENDS_WITH_RESPONSE) || header.op != SHM_RESPONSE ||
	    header.size > MIN(work->length, SHM_PAYLOAD_MAX) ||
	    offset > work->length - header.size) {
		shm_channel_break(channel);
		return false;
	}
	if (!place_fetched(channel, work, (uint32_t)offset,
			   shm_payload_at(&channel->responses_in, SHM_RESPONSE, header.size),
			   header.size)) {
		shm_fail_request(channel, work, DAT_DTO_ERR_LOCAL_PROTECTION);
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
	struct shm_cursor *ring = &channel->responses_in;
	const uint32_t start = ring->position;
	const struct shm_record *record;
	uint8_t flags = 0;

	while (ring->position - start < SHM_RING_SIZE && (record = shm_ring_peek(ring))) {
		const struct shm_header header = shm_header_of(record);

		shm_writer_prepare(&channel->requests_out);
		/* It acknowledges every request before the one that it answers. */
		shm_learn(channel, header);
		shm_retire_completed(channel);
		if (!take_response(channel, record, header))
			break;
		flags |= header.flags;
		shm_cursor_advance(ring, header.size);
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
	const bool far_behind =
		shm_writer_used(&channel->requests_out) > SHM_RECORDS_PER_POLL * SHM_GRAIN;
	const bool dialogue = channel->unanswered == 1;
	uint64_t now;

	if (!(far_behind || dialogue) ||
	    oldest->length > (dialogue ? SHM_FIRST_LINE_MAX : LOOK_DELAY_SIZE_MAX) ||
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

/* While this side copies the second of two messages, the target copies the first. */
static bool help(struct dapl_channel *channel, const struct dapl_work *work, uint32_t messages)
{
	uint64_t start;

	if (!work || !(work->transport_data & BY_REFERENCE) || channel->closing)
		return false;
	start = dapl_now();
	if (!shm_joint_help(channel, wire_op(work->op), ticket_position(work), work))
		return false;
	if (work->op != DAPL_OP_READ)
		channel->timing = (struct shm_timing){ work, start, messages, 0 };
	return true;
}

static bool follow_oldest(struct dapl_channel *channel)
{
	const struct dapl_work *work = oldest_sent(channel);

	if (!work)
		return false;
	if (work->transport_data & BY_REFERENCE &&
	    (help(channel, work, 1) || help(channel, work->next, 2)))
		return true;
	if (work->transport_data & ENDS_WITH_RESPONSE || is_too_soon(channel, work))
		return false;
	look_at_target(channel);
	return shm_retire_completed(channel);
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
		step |= shm_retire_completed(channel);
		step |= follow_oldest(channel);
		step |= channel->unsent && shm_send_queued(channel);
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
		shm_fail_request(channel, work, status);
}
