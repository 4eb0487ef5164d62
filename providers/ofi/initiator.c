/* SPDX-License-Identifier: BSD-2-Clause */
/* Cuts this side's requests into packets, and reports them in order. */
#include "providers/ofi/ofi.h"

#include <string.h>

/*
 * A request's transport_data is its ticket: the lane's position after it, plus these in the bits
 * that a position does not use. The upper half is the number of the receive that a send will fill.
 */
enum ticket_flags {
	ENDS_WITH_RECEIVE = 0x1, /* complete once it has left, if its receive is posted */
	ENDS_WITH_RESPONSE = 0x2,
	ENDS_IN_TURN = 0x4,
	STASHED = 0x8, /* its bytes have taken the place of its segments */
};

static uint32_t position_after(const struct dapl_work *work)
{
	return (uint32_t)work->transport_data & ~(OFI_POSITION_UNIT - 1);
}

static void issue_ticket(const struct dapl_channel *channel, struct dapl_work *work, uint32_t flags)
{
	work->transport_data = (uint64_t)channel->receives_used << 32 |
			       channel->out[OFI_REQUESTS].position | flags;
}

static const uint8_t wire_ops[DAPL_OP_NOTICE] = {
	[DAPL_OP_SEND] = OFI_SEND,
	[DAPL_OP_SEND_INVALIDATE] = OFI_SEND,
	[DAPL_OP_WRITE] = OFI_WRITE,
	[DAPL_OP_WRITE_IMMEDIATE] = OFI_WRITE,
	[DAPL_OP_READ] = OFI_READ,
	[DAPL_OP_FETCH_ADD] = OFI_FETCH_ADD,
	[DAPL_OP_COMPARE_SWAP] = OFI_COMPARE_SWAP,
};

static bool carries_data(const struct dapl_work *work)
{
	return wire_ops[work->op] == OFI_SEND || wire_ops[work->op] == OFI_WRITE;
}

static struct ofi_header header_for(const struct dapl_work *work, uint32_t offset)
{
	struct ofi_header header = { .op = wire_ops[work->op], .length = work->length - offset };

	if (header.op != OFI_SEND) {
		header.address = work->remote_address + offset;
		header.key = work->remote_key;
	}
	return header;
}

static bool fetch(const struct dapl_channel *channel, const struct dapl_work *work, uint32_t size,
		  unsigned char *to)
{
	const uint32_t offset = work == channel->unsent ? channel->sent_bytes : 0;
	const struct ofi_range range = { work->segments, work->segment_count, 0, offset, size };

	if (!(work->transport_data & STASHED))
		return ofi_gather(channel, &range, to);
	memcpy(to, work->segments, size);
	return true;
}

static bool store(const struct dapl_channel *channel, const struct dapl_work *work, uint32_t offset,
		  const unsigned char *from, uint32_t size)
{
	const struct ofi_range range = { work->segments, work->segment_count,
					 DAT_MEM_PRIV_LOCAL_WRITE_FLAG, offset, size };

	return ofi_scatter(channel, &range, from);
}

static void send_last(struct dapl_channel *channel, struct dapl_work *work,
		      struct ofi_packet *packet, struct ofi_header header)
{
	const bool plain_send = work->op == DAPL_OP_SEND;

	if (work->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		header.flags |= OFI_SOLICITED;
	if (work->op == DAPL_OP_SEND_INVALIDATE || work->op == DAPL_OP_WRITE_IMMEDIATE) {
		header.flags |= OFI_HAS_VALUE;
		header.value = work->value;
	}
	channel->receives_used += work->op != DAPL_OP_WRITE;
	if (!plain_send || !dapl_reached(channel->receives_known, channel->receives_used))
		header.flags |= OFI_ACKNOWLEDGE;
	ofi_channel_send(channel, packet, header, header.length);
	issue_ticket(channel, work, plain_send ? ENDS_WITH_RECEIVE : 0);
}

static enum ofi_outcome send_data(struct dapl_channel *channel, struct dapl_work *work)
{
	for (;;) {
		const struct ofi_header header = header_for(work, channel->sent_bytes);
		const uint32_t size = ofi_fragment_size(channel, header.length);
		struct ofi_packet *packet = ofi_channel_reserve(channel, OFI_REQUESTS, size);

		if (!packet)
			return OFI_BLOCKED;
		if (!fetch(channel, work, size, ofi_payload(packet)))
			return OFI_BAD_MEMORY;
		if (size == header.length) {
			send_last(channel, work, packet, header);
			channel->sent_bytes = 0;
			return OFI_DONE;
		}
		ofi_channel_send(channel, packet, header, size);
		channel->sent_bytes += size;
	}
}

static enum ofi_outcome send_question(struct dapl_channel *channel, struct dapl_work *work)
{
	uint64_t operands[2];
	const uint32_t size = work->op == DAPL_OP_READ ? 0 : sizeof(operands);
	struct ofi_packet *packet = ofi_channel_reserve(channel, OFI_REQUESTS, size);

	if (!packet)
		return OFI_BLOCKED;
	if (!store(channel, work, 0, NULL, 0))
		return OFI_BAD_MEMORY;
	if (size) {
		operands[0] = htole64(work->atomic.operand);
		operands[1] = htole64(work->atomic.swap);
		memcpy(ofi_payload(packet), operands, size);
	}
	ofi_channel_send(channel, packet, header_for(work, 0), size);
	issue_ticket(channel, work, ENDS_WITH_RESPONSE);
	channel->responses_awaited++;
	return OFI_DONE;
}

static enum ofi_outcome send_request(struct dapl_channel *channel, struct dapl_work *work)
{
	if (work->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG && channel->responses_awaited)
		return OFI_BLOCKED;
	if (work->op != DAPL_OP_BIND)
		return carries_data(work) ? send_data(channel, work) : send_question(channel, work);
	issue_ticket(channel, work, ENDS_IN_TURN);
	return OFI_DONE;
}

static bool is_complete(const struct dapl_channel *channel, const struct dapl_work *work)
{
	const uint64_t ticket = work->transport_data;

	if (ticket & (ENDS_IN_TURN | ENDS_WITH_RESPONSE))
		return ticket & ENDS_IN_TURN;
	if (dapl_reached(channel->out[OFI_REQUESTS].taken, position_after(work)))
		return true;
	return ticket & ENDS_WITH_RECEIVE && channel->state == OFI_CONNECTED &&
	       !channel->outlet->count && !channel->outlet->failed &&
	       dapl_reached(channel->receives_known, (uint32_t)(ticket >> 32));
}

static void retire(struct dapl_channel *channel, struct dapl_work *work)
{
	channel->retired = position_after(work);
	dapl_request_done(work, DAT_DTO_SUCCESS);
}

/* Returns the oldest request that is left, if it has been sent. */
static struct dapl_work *retire_completed(struct dapl_channel *channel)
{
	struct dapl_work *work;

	while ((work = dapl_oldest_request(channel->ep)) != channel->unsent) {
		if (!is_complete(channel, work))
			return work;
		retire(channel, work);
	}
	return NULL;
}

static COLD void fail_oldest(struct dapl_channel *channel, DAT_DTO_COMPLETION_STATUS status)
{
	channel->state = OFI_FAILED;
	dapl_request_done(dapl_oldest_request(channel->ep), status);
}

NOINLINE void ofi_advance_requests(struct dapl_channel *channel)
{
	enum ofi_outcome outcome = OFI_DONE;

	while (channel->unsent && !(outcome = send_request(channel, channel->unsent)))
		channel->unsent = channel->unsent->next;
	/* A failure has to wait its turn too. */
	if (!retire_completed(channel) && outcome == OFI_BAD_MEMORY)
		fail_oldest(channel, DAT_DTO_ERR_LOCAL_PROTECTION);
}

/* Its report has acknowledged every request before the one that it answers. */
enum ofi_outcome ofi_take_response(struct dapl_channel *channel, const struct ofi_message *message)
{
	struct dapl_work *work = retire_completed(channel);
	const uint32_t rest = message->header.length;
	const unsigned char *data = message->data;
	uint64_t word;

	if (!work || !(work->transport_data & ENDS_WITH_RESPONSE) || rest > work->length ||
	    message->size > rest)
		return OFI_BAD_MESSAGE;
	if (work->op != DAPL_OP_READ && message->size == sizeof(word)) {
		memcpy(&word, data, sizeof(word));
		word = le64toh(word);
		data = (const unsigned char *)&word;
	}
	if (!store(channel, work, work->length - rest, data, message->size)) {
		fail_oldest(channel, DAT_DTO_ERR_LOCAL_PROTECTION);
		return OFI_BAD_MEMORY;
	}
	if (message->size == rest) {
		channel->responses_awaited--;
		retire(channel, work);
	}
	return OFI_DONE;
}

void ofi_blame(struct dapl_channel *channel, uint32_t status)
{
	if ((status == DAT_DTO_ERR_REMOTE_ACCESS || status == DAT_DTO_ERR_REMOTE_RESPONDER) &&
	    dapl_oldest_request(channel->ep) &&
	    dapl_reached(channel->out[OFI_REQUESTS].taken, channel->retired))
		fail_oldest(channel, status);
}

/* Consumers reuse a small buffer at once, since a device takes its bytes inline. */
static NOINLINE void stash(const struct dapl_channel *channel, struct dapl_work *work)
{
	unsigned char bytes[DAPL_STASH_SIZE];

	if (!carries_data(work) || work->length > sizeof(bytes) ||
	    !fetch(channel, work, work->length, bytes))
		return;
	memcpy(work->segments, bytes, work->length);
	work->transport_data = STASHED;
}

int dapl_channel_post_request(struct dapl_channel *channel, struct dapl_work *work)
{
	if (unlikely(channel->state == OFI_FAILED))
		return 0;
	work->transport_data = 0;
	if (!channel->unsent) {
		channel->unsent = work;
		ofi_advance_requests(channel);
	}
	if (channel->unsent && channel->state == OFI_CONNECTED)
		stash(channel, work);
	ofi_follow_up(channel->device);
	return 0;
}
