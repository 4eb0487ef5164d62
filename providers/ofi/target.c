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

static enum ofi_outcome starve(struct dapl_qp *qp)
{
	if (qp->shared)
		ofi_enlist(&qp->shared->starved, &qp->starved_node);
	return OFI_BLOCKED;
}

static void finish_receive(struct dapl_qp *qp, struct dapl_wr *wr,
			   const struct ofi_message *message)
{
	if (message->header.flags & OFI_SOLICITED)
		wr->flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;
	/* An SRQ's receive is this QP's only once it is used. */
	qp->receives_posted += qp->shared != NULL;
	wr->value = message->header.value;
	dapl_receive_done(wr, DAT_DTO_SUCCESS, qp->served_bytes + message->size);
}

static COLD enum ofi_outcome fail_receive(struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status)
{
	dapl_receive_done(wr, status, 0);
	return OFI_BAD_MESSAGE;
}

static enum ofi_outcome serve_send(struct dapl_qp *qp, const struct ofi_message *message)
{
	struct dapl_wr *wr = dapl_next_receive(qp->ep);

	if (!wr)
		return starve(qp);
	if ((uint64_t)qp->served_bytes + message->header.length > wr->length)
		return fail_receive(wr, DAT_DTO_ERR_LOCAL_LENGTH);
	if (message->size && !ofi_scatter(qp,
					  &(struct ofi_range){ wr->segments, wr->segment_count,
							       DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
							       qp->served_bytes, message->size },
					  message->data))
		return fail_receive(wr, DAT_DTO_ERR_LOCAL_PROTECTION);
	if (!is_last(message))
		return OFI_DONE;
	if (message->header.flags & OFI_HAS_VALUE) {
		if (!dapl_key_invalidated(qp->ep, message->header.value))
			return fail_receive(wr, DAT_DTO_ERR_LOCAL_PROTECTION);
		wr->op = DAPL_OP_RECEIVE_INVALIDATE;
	}
	finish_receive(qp, wr, message);
	return OFI_DONE;
}

static enum ofi_outcome serve_write(struct dapl_qp *qp, const struct ofi_message *message)
{
	const DAT_LMR_TRIPLET target = target_of(message);
	const struct ofi_range range = { &target, 1, DAT_MEM_PRIV_REMOTE_WRITE_FLAG, 0,
					 message->size };
	const bool immediate = is_last(message) && message->header.flags & OFI_HAS_VALUE;
	struct dapl_wr *wr = immediate ? dapl_next_receive(qp->ep) : NULL;

	if (immediate && !wr)
		return starve(qp);
	if (!ofi_scatter(qp, &range, message->data))
		return OFI_BAD_MEMORY;
	if (immediate) {
		wr->op = DAPL_OP_RECEIVE_WRITE_IMMEDIATE;
		finish_receive(qp, wr, message);
	}
	return OFI_DONE;
}

static enum ofi_outcome serve_data(struct dapl_qp *qp, const struct ofi_message *message)
{
	enum ofi_outcome outcome;

	if (message->size > message->header.length)
		return OFI_BAD_MESSAGE;
	outcome =
		message->header.op == OFI_SEND ? serve_send(qp, message) : serve_write(qp, message);
	if (!outcome)
		qp->served_bytes = is_last(message) ? 0 : qp->served_bytes + message->size;
	return outcome;
}

static void respond(struct dapl_qp *qp, struct ofi_packet *packet, uint32_t rest, uint32_t size)
{
	ofi_qp_send(qp, packet, (struct ofi_header){ .op = OFI_RESPONSE, .length = rest }, size);
}

static enum ofi_outcome serve_read(struct dapl_qp *qp, const struct ofi_message *message)
{
	const DAT_LMR_TRIPLET target = target_of(message);

	if (qp->served_bytes > target.segment_length)
		return OFI_BAD_MESSAGE;
	do {
		const uint32_t rest = target.segment_length - qp->served_bytes;
		const struct ofi_range range = { &target, 1, DAT_MEM_PRIV_REMOTE_READ_FLAG,
						 qp->served_bytes, ofi_fragment_size(qp, rest) };
		struct ofi_packet *packet = ofi_qp_reserve(qp, OFI_RESPONSES, range.length);

		if (!packet)
			return OFI_BLOCKED;
		if (!ofi_gather(qp, &range, ofi_payload(packet)))
			return OFI_BAD_MEMORY;
		respond(qp, packet, rest, range.length);
		qp->served_bytes += range.length;
	} while (qp->served_bytes < target.segment_length);
	qp->served_bytes = 0;
	return OFI_DONE;
}

static enum ofi_outcome serve_atomic(struct dapl_qp *qp, const struct ofi_message *message)
{
	const DAT_LMR_TRIPLET target = target_of(message);
	uint64_t operands[2], old;
	struct ofi_packet *packet;
	void *word;

	if (message->size != sizeof(operands) || target.segment_length != sizeof(old))
		return OFI_BAD_MESSAGE;
	word = ofi_lookup(qp, &target, DAT_IB_MEM_PRIV_REMOTE_ATOMIC);
	if (!word)
		return OFI_BAD_MEMORY;
	if ((uintptr_t)word % sizeof(old))
		return OFI_BAD_MESSAGE;
	packet = ofi_qp_reserve(qp, OFI_RESPONSES, sizeof(old));
	if (!packet)
		return OFI_BLOCKED;

	memcpy(operands, message->data, sizeof(operands));
	old = message->header.op == OFI_FETCH_ADD ?
		      dapl_fetch_add(word, le64toh(operands[0])) :
		      dapl_compare_swap(word, le64toh(operands[0]), le64toh(operands[1]));
	old = htole64(old);
	memcpy(ofi_payload(packet), &old, sizeof(old));
	respond(qp, packet, sizeof(old), sizeof(old));
	return OFI_DONE;
}

static enum ofi_outcome serve(struct dapl_qp *qp, const struct ofi_message *message)
{
	switch (message->header.op) {
	case OFI_SEND:
	case OFI_WRITE:
		return serve_data(qp, message);
	case OFI_READ:
		return serve_read(qp, message);
	case OFI_FETCH_ADD:
	case OFI_COMPARE_SWAP:
		return serve_atomic(qp, message);
	default:
		return OFI_BAD_MESSAGE;
	}
}

/* The peer learns of a refusal when the connection closes. */
enum ofi_outcome ofi_serve_request(struct dapl_qp *qp, const struct ofi_message *message)
{
	const enum ofi_outcome outcome = serve(qp, message);

	if (unlikely(outcome > OFI_BLOCKED)) {
		qp->fault = outcome == OFI_BAD_MEMORY ? DAT_DTO_ERR_REMOTE_ACCESS :
							DAT_DTO_ERR_REMOTE_RESPONDER;
		log_topic(DAPL_LOG_DTO, "ofi: refused operation %u with status %u",
			  message->header.op, qp->fault);
	}
	return outcome;
}

int dapl_qp_post_recv(struct dapl_qp *qp, struct dapl_wr *wr)
{
	(void)wr;
	qp->receives_posted++;
	if (unlikely(!list_empty(&qp->in[OFI_REQUESTS].held))) {
		ofi_qp_advance(qp);
		ofi_follow_up(qp->device);
	}
	return 0;
}

int ofi_shared_create(struct dapl_pd *pd, struct dapl_srq *srq, uint32_t depth, uint32_t segments,
		      struct dapl_device_srq **result)
{
	struct dapl_device_srq *shared = malloc(sizeof(*shared));

	(void)pd, (void)srq, (void)depth, (void)segments;
	if (!shared)
		return ENOMEM;
	list_init(&shared->starved);
	*result = shared;
	return 0;
}

void ofi_shared_destroy(struct dapl_device_srq *shared)
{
	free(shared);
}

int ofi_shared_post(struct dapl_device_srq *shared, struct dapl_wr *wr)
{
	struct dapl_qp *qp = list_first(&shared->starved, struct dapl_qp, starved_node);

	(void)wr;
	if (qp) {
		list_remove(&qp->starved_node);
		ofi_qp_advance(qp);
		ofi_follow_up(qp->device);
	}
	return 0;
}
