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
	INLINE_DATA = 0x8, /* its bytes have taken the place of its segments */
};

static uint32_t position_after(const struct dapl_wr *wr)
{
	return (uint32_t)wr->transport_data & ~(OFI_POSITION_UNIT - 1);
}

static void issue_ticket(const struct dapl_qp *qp, struct dapl_wr *wr, uint32_t flags)
{
	wr->transport_data =
		(uint64_t)qp->receives_used << 32 | qp->out[OFI_REQUESTS].position | flags;
}

static const uint8_t wire_ops[DAPL_OP_EVENT] = {
	[DAPL_OP_SEND] = OFI_SEND,
	[DAPL_OP_SEND_INVALIDATE] = OFI_SEND,
	[DAPL_OP_WRITE] = OFI_WRITE,
	[DAPL_OP_WRITE_IMMEDIATE] = OFI_WRITE,
	[DAPL_OP_READ] = OFI_READ,
	[DAPL_OP_FETCH_ADD] = OFI_FETCH_ADD,
	[DAPL_OP_COMPARE_SWAP] = OFI_COMPARE_SWAP,
};

static bool carries_data(const struct dapl_wr *wr)
{
	return wire_ops[wr->op] == OFI_SEND || wire_ops[wr->op] == OFI_WRITE;
}

static struct ofi_header header_for(const struct dapl_wr *wr, uint32_t offset)
{
	struct ofi_header header = { .op = wire_ops[wr->op], .length = wr->length - offset };

	if (header.op != OFI_SEND) {
		header.address = wr->remote_address + offset;
		header.key = wr->remote_key;
	}
	return header;
}

static bool fetch(const struct dapl_qp *qp, const struct dapl_wr *wr, uint32_t size,
		  unsigned char *to)
{
	const uint32_t offset = wr == qp->unsent ? qp->sent_bytes : 0;
	const struct ofi_range range = { wr->segments, wr->segment_count, 0, offset, size };

	if (!(wr->transport_data & INLINE_DATA))
		return ofi_gather(qp, &range, to);
	memcpy(to, wr->segments, size);
	return true;
}

static bool store(const struct dapl_qp *qp, const struct dapl_wr *wr, uint32_t offset,
		  const unsigned char *from, uint32_t size)
{
	const struct ofi_range range = { wr->segments, wr->segment_count,
					 DAT_MEM_PRIV_LOCAL_WRITE_FLAG, offset, size };

	return ofi_scatter(qp, &range, from);
}

static void send_last(struct dapl_qp *qp, struct dapl_wr *wr, struct ofi_packet *packet,
		      struct ofi_header header)
{
	const bool plain_send = wr->op == DAPL_OP_SEND;

	if (wr->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		header.flags |= OFI_SOLICITED;
	if (wr->op == DAPL_OP_SEND_INVALIDATE || wr->op == DAPL_OP_WRITE_IMMEDIATE) {
		header.flags |= OFI_HAS_VALUE;
		header.value = wr->value;
	}
	qp->receives_used += wr->op != DAPL_OP_WRITE;
	if (!plain_send || !dapl_reached(qp->receives_known, qp->receives_used))
		header.flags |= OFI_ACKNOWLEDGE;
	ofi_qp_send(qp, packet, header, header.length);
	issue_ticket(qp, wr, plain_send ? ENDS_WITH_RECEIVE : 0);
}

static enum ofi_outcome send_data(struct dapl_qp *qp, struct dapl_wr *wr)
{
	for (;;) {
		const struct ofi_header header = header_for(wr, qp->sent_bytes);
		const uint32_t size = ofi_fragment_size(qp, header.length);
		struct ofi_packet *packet = ofi_qp_reserve(qp, OFI_REQUESTS, size);

		if (!packet)
			return OFI_BLOCKED;
		if (!fetch(qp, wr, size, ofi_payload(packet)))
			return OFI_BAD_MEMORY;
		if (size == header.length) {
			send_last(qp, wr, packet, header);
			qp->sent_bytes = 0;
			return OFI_DONE;
		}
		ofi_qp_send(qp, packet, header, size);
		qp->sent_bytes += size;
	}
}

static enum ofi_outcome send_question(struct dapl_qp *qp, struct dapl_wr *wr)
{
	uint64_t operands[2];
	const uint32_t size = wr->op == DAPL_OP_READ ? 0 : sizeof(operands);
	struct ofi_packet *packet = ofi_qp_reserve(qp, OFI_REQUESTS, size);

	if (!packet)
		return OFI_BLOCKED;
	if (!store(qp, wr, 0, NULL, 0))
		return OFI_BAD_MEMORY;
	if (size) {
		operands[0] = htole64(wr->atomic.operand);
		operands[1] = htole64(wr->atomic.swap);
		memcpy(ofi_payload(packet), operands, size);
	}
	ofi_qp_send(qp, packet, header_for(wr, 0), size);
	issue_ticket(qp, wr, ENDS_WITH_RESPONSE);
	qp->responses_awaited++;
	return OFI_DONE;
}

static enum ofi_outcome send_request(struct dapl_qp *qp, struct dapl_wr *wr)
{
	if (wr->flags & DAT_COMPLETION_BARRIER_FENCE_FLAG && qp->responses_awaited)
		return OFI_BLOCKED;
	if (wr->op != DAPL_OP_BIND)
		return carries_data(wr) ? send_data(qp, wr) : send_question(qp, wr);
	issue_ticket(qp, wr, ENDS_IN_TURN);
	return OFI_DONE;
}

static bool is_complete(const struct dapl_qp *qp, const struct dapl_wr *wr)
{
	const uint64_t ticket = wr->transport_data;

	if (ticket & (ENDS_IN_TURN | ENDS_WITH_RESPONSE))
		return ticket & ENDS_IN_TURN;
	if (dapl_reached(qp->out[OFI_REQUESTS].taken, position_after(wr)))
		return true;
	return ticket & ENDS_WITH_RECEIVE && qp->state == OFI_CONNECTED && !qp->outlet->count &&
	       !qp->outlet->failed && dapl_reached(qp->receives_known, (uint32_t)(ticket >> 32));
}

static void retire(struct dapl_qp *qp, struct dapl_wr *wr)
{
	qp->retired = position_after(wr);
	dapl_request_done(wr, DAT_DTO_SUCCESS);
}

/* Returns the oldest request that is left, if it has been sent. */
static struct dapl_wr *retire_completed(struct dapl_qp *qp)
{
	struct dapl_wr *wr;

	while ((wr = dapl_oldest_request(qp->ep)) != qp->unsent) {
		if (!is_complete(qp, wr))
			return wr;
		retire(qp, wr);
	}
	return NULL;
}

static COLD void fail_oldest(struct dapl_qp *qp, DAT_DTO_COMPLETION_STATUS status)
{
	qp->state = OFI_FAILED;
	dapl_request_done(dapl_oldest_request(qp->ep), status);
}

NOINLINE void ofi_advance_requests(struct dapl_qp *qp)
{
	enum ofi_outcome outcome = OFI_DONE;

	while (qp->unsent && !(outcome = send_request(qp, qp->unsent)))
		qp->unsent = qp->unsent->next;
	/* A failure has to wait its turn too. */
	if (!retire_completed(qp) && outcome == OFI_BAD_MEMORY)
		fail_oldest(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
}

/* Its report has acknowledged every request before the one that it answers. */
enum ofi_outcome ofi_take_response(struct dapl_qp *qp, const struct ofi_message *message)
{
	struct dapl_wr *wr = retire_completed(qp);
	const uint32_t rest = message->header.length;
	const unsigned char *data = message->data;
	uint64_t word;

	if (!wr || !(wr->transport_data & ENDS_WITH_RESPONSE) || rest > wr->length ||
	    message->size > rest)
		return OFI_BAD_MESSAGE;
	if (wr->op != DAPL_OP_READ && message->size == sizeof(word)) {
		memcpy(&word, data, sizeof(word));
		word = le64toh(word);
		data = (const unsigned char *)&word;
	}
	if (!store(qp, wr, wr->length - rest, data, message->size)) {
		fail_oldest(qp, DAT_DTO_ERR_LOCAL_PROTECTION);
		return OFI_BAD_MEMORY;
	}
	if (message->size == rest) {
		qp->responses_awaited--;
		retire(qp, wr);
	}
	return OFI_DONE;
}

void ofi_blame(struct dapl_qp *qp, uint32_t status)
{
	if ((status == DAT_DTO_ERR_REMOTE_ACCESS || status == DAT_DTO_ERR_REMOTE_RESPONDER) &&
	    dapl_oldest_request(qp->ep) && dapl_reached(qp->out[OFI_REQUESTS].taken, qp->retired))
		fail_oldest(qp, status);
}

/* Consumers reuse a small buffer at once, since a device takes its bytes inline. */
static NOINLINE void copy_inline(const struct dapl_qp *qp, struct dapl_wr *wr)
{
	unsigned char bytes[DAPL_INLINE_SIZE];

	if (!carries_data(wr) || wr->length > sizeof(bytes) || !fetch(qp, wr, wr->length, bytes))
		return;
	memcpy(wr->segments, bytes, wr->length);
	wr->transport_data = INLINE_DATA;
}

int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	if (unlikely(qp->state == OFI_FAILED))
		return 0;
	wr->transport_data = 0;
	if (!qp->unsent) {
		qp->unsent = wr;
		ofi_advance_requests(qp);
	}
	if (qp->unsent && qp->state == OFI_CONNECTED)
		copy_inline(qp, wr);
	ofi_follow_up(qp->device);
	return 0;
}
