/* SPDX-License-Identifier: BSD-2-Clause */
/* Serves the peer's requests, in order: places its data, answers its reads and atomics. */
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Each packet names all that is left, so a bad range is refused before its first byte. */
static DAT_LMR_TRIPLET target_of(const struct ofi_message *message)
{
	return (DAT_LMR_TRIPLET){ .virtual_address = message->header.address,
				  .segment_length = message->header.length,
				  .lmr_context = message->header.key };
}

static bool is_last(const struct ofi_message *message)
{
	return message->size == message->header.length;
}

static enum ofi_outcome starve(struct dapl_channel *channel)
{
	if (channel->shared)
		ofi_enlist(&channel->shared->starved, &channel->starved_node);
	return OFI_BLOCKED;
}

static void finish_receive(struct dapl_channel *channel, struct dapl_work *work,
			   const struct ofi_message *message)
{
	if (message->header.flags & OFI_SOLICITED)
		work->flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	/* An SRQ's receive is this channel's only once it is used. */
	channel->receives_posted += channel->shared != NULL;
	work->value = message->header.value;
	dapl_receive_done(work, DAT_DTO_SUCCESS, channel->served_bytes + message->size);
}

static COLD enum ofi_outcome fail_receive(struct dapl_work *work, DAT_DTO_COMPLETION_STATUS status)
{
	dapl_receive_done(work, status, 0);
	return OFI_BAD_MESSAGE;
}

static enum ofi_outcome serve_send(struct dapl_channel *channel, const struct ofi_message *message)
{
	struct dapl_work *work = dapl_next_receive(channel->ep);

	if (!work)
		return starve(channel);
	if ((uint64_t)channel->served_bytes + message->header.length > work->length)
		return fail_receive(work, DAT_DTO_ERR_LOCAL_LENGTH);
	if (message->size &&
	    !ofi_scatter(channel,
			 &(struct ofi_range){ work->segments, work->segment_count,
					      DAT_MEM_PRIV_LOCAL_WRITE_FLAG, channel->served_bytes,
					      message->size },
			 message->data))
		return fail_receive(work, DAT_DTO_ERR_LOCAL_PROTECTION);
	if (!is_last(message))
		return OFI_DONE;
	if (message->header.flags & OFI_HAS_VALUE) {
		if (!dapl_key_invalidated(channel->ep, message->header.value))
			return fail_receive(work, DAT_DTO_ERR_LOCAL_PROTECTION);
		work->op = DAPL_OP_RECEIVE_INVALIDATE;
	}
	finish_receive(channel, work, message);
	return OFI_DONE;
}

static enum ofi_outcome serve_write(struct dapl_channel *channel, const struct ofi_message *message)
{
	const DAT_LMR_TRIPLET target = target_of(message);
	const struct ofi_range range = { &target, 1, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, 0,
					 message->size };
	const bool immediate = is_last(message) && message->header.flags & OFI_HAS_VALUE;
	struct dapl_work *work = immediate ? dapl_next_receive(channel->ep) : NULL;

	if (immediate && !work)
		return starve(channel);
	if (!ofi_scatter(channel, &range, message->data))
		return OFI_BAD_MEMORY;
	if (immediate) {
		work->op = DAPL_OP_RECEIVE_WRITE_IMMEDIATE;
		finish_receive(channel, work, message);
	}
	return OFI_DONE;
}

static enum ofi_outcome serve_data(struct dapl_channel *channel, const struct ofi_message *message)
{
	enum ofi_outcome outcome;

	if (message->size > message->header.length)
		return OFI_BAD_MESSAGE;
	outcome = message->header.op == OFI_SEND ? serve_send(channel, message) :
						   serve_write(channel, message);
	if (!outcome)
		channel->served_bytes =
			is_last(message) ? 0 : channel->served_bytes + message->size;
	return outcome;
}

static void respond(struct dapl_channel *channel, struct ofi_packet *packet, uint32_t rest,
		    uint32_t size)
{
	ofi_channel_send(channel, packet, (struct ofi_header){ .op = OFI_RESPONSE, .length = rest },
			 size);
}

static enum ofi_outcome serve_read(struct dapl_channel *channel, const struct ofi_message *message)
{
	const DAT_LMR_TRIPLET target = target_of(message);

	if (channel->served_bytes > target.segment_length)
		return OFI_BAD_MESSAGE;
	do {
		const uint32_t rest = target.segment_length - channel->served_bytes;
		const struct ofi_range range = { &target, 1, DAT_MEM_PRIV_REMOTE_READ_FLAG,
						 channel->served_bytes,
						 ofi_fragment_size(channel, rest) };
		struct ofi_packet *packet =
			ofi_channel_reserve(channel, OFI_RESPONSES, range.length);

		if (!packet)
			return OFI_BLOCKED;
		if (!ofi_gather(channel, &range, ofi_payload(packet)))
			return OFI_BAD_MEMORY;
		respond(channel, packet, rest, range.length);
		channel->served_bytes += range.length;
	} while (channel->served_bytes < target.segment_length);
	channel->served_bytes = 0;
	return OFI_DONE;
}

static enum ofi_outcome serve_atomic(struct dapl_channel *channel,
				     const struct ofi_message *message)
{
	const DAT_LMR_TRIPLET target = target_of(message);
	uint64_t operands[2], old;
	struct ofi_packet *packet;
	void *word;

	if (message->size != sizeof(operands) || target.segment_length != sizeof(old))
		return OFI_BAD_MESSAGE;
	word = ofi_lookup(channel, &target, DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
	if (!word)
		return OFI_BAD_MEMORY;
	if ((uintptr_t)word % sizeof(old))
		return OFI_BAD_MESSAGE;
	packet = ofi_channel_reserve(channel, OFI_RESPONSES, sizeof(old));
	if (!packet)
		return OFI_BLOCKED;

	memcpy(operands, message->data, sizeof(operands));
	old = message->header.op == OFI_FETCH_ADD ?
		      dapl_fetch_add(word, le64toh(operands[0])) :
		      dapl_compare_swap(word, le64toh(operands[0]), le64toh(operands[1]));
	old = htole64(old);
	memcpy(ofi_payload(packet), &old, sizeof(old));
	respond(channel, packet, sizeof(old), sizeof(old));
	return OFI_DONE;
}

static enum ofi_outcome serve(struct dapl_channel *channel, const struct ofi_message *message)
{
	switch (message->header.op) {
	case OFI_SEND:
	case OFI_WRITE:
		return serve_data(channel, message);
	case OFI_READ:
		return serve_read(channel, message);
	case OFI_FETCH_ADD:
	case OFI_COMPARE_SWAP:
		return serve_atomic(channel, message);
	default:
		return OFI_BAD_MESSAGE;
	}
}

/* The peer learns of a refusal when the connection closes. */
enum ofi_outcome ofi_serve_request(struct dapl_channel *channel, const struct ofi_message *message)
{
	const enum ofi_outcome outcome = serve(channel, message);

	if (unlikely(outcome > OFI_BLOCKED)) {
		channel->fault = outcome == OFI_BAD_MEMORY ? DAT_DTO_ERR_REMOTE_ACCESS :
							     DAT_DTO_ERR_REMOTE_RESPONDER;
		log_topic(DAPL_LOG_DTO, "ofi: refused operation %u with status %u",
			  message->header.op, channel->fault);
	}
	return outcome;
}

int dapl_channel_post_receive(struct dapl_channel *channel, struct dapl_work *work)
{
	(void)work;
	channel->receives_posted++;
	if (unlikely(!list_empty(&channel->in[OFI_REQUESTS].held))) {
		ofi_channel_advance(channel);
		ofi_follow_up(channel->device);
	}
	return 0;
}

int ofi_shared_create(struct dapl_domain *domain, struct dapl_srq *srq, uint32_t depth,
		      uint32_t segments, struct dapl_shared **result)
{
	struct dapl_shared *shared = malloc(sizeof(*shared));

	(void)domain, (void)srq, (void)depth, (void)segments;
	if (!shared)
		return ENOMEM;
	list_init(&shared->starved);
	*result = shared;
	return 0;
}

void ofi_shared_destroy(struct dapl_shared *shared)
{
	free(shared);
}

int ofi_shared_post(struct dapl_shared *shared, struct dapl_work *work)
{
	struct dapl_channel *channel =
		list_first(&shared->starved, struct dapl_channel, starved_node);

	(void)work;
	if (channel) {
		list_remove(&channel->starved_node);
		ofi_channel_advance(channel);
		ofi_follow_up(channel->device);
	}
	return 0;
}
