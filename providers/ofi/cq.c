/* SPDX-License-Identifier: BSD-2-Clause */
/* Polls the endpoint's completion queue, which is also what makes a provider move data. */
#include "providers/ofi/fabric.h"

#include <rdma/fi_domain.h>
#include <stdlib.h>

#define COMPLETION_BATCH 16

static void complete(struct ofi_fabric *fabric, void *context, size_t size, int error)
{
	struct ofi_buffer *buffer = container_of(context, struct ofi_buffer, context);

	if (buffer->use == OFI_BUFFER_SEND) {
		ofi_send_done(fabric, buffer, error);
		ofi_peer_has_room(buffer->peer);
	} else if (buffer->use == OFI_BUFFER_ORPHANED_SEND) {
		ofi_buffer_put(fabric, buffer);
	} else {
		if (likely(!error))
			ofi_packet_arrived(fabric, buffer->bytes, size);
		ofi_receive_done(fabric, buffer);
	}
}

static COLD bool complete_with_error(struct ofi_fabric *fabric)
{
	struct fi_cq_err_entry entry = {};

	if (fi_cq_readerr(fabric->cq, &entry, 0) != 1)
		return false;
	/* An injected packet has no context, so its loss is left to the probes. */
	if (entry.op_context)
		complete(fabric, entry.op_context, 0, entry.err ? abs(entry.err) : FI_EOTHER);
	return true;
}

static NOINLINE bool transmit_backlogs(struct ofi_fabric *fabric)
{
	bool moved = false;

	list_for_each_safe(&fabric->backlogged_peers, struct ofi_peer, peer, backlogged_node) {
		if (ofi_peer_transmit(fabric, peer)) {
			ofi_peer_has_room(peer);
			moved = true;
		}
	}
	return moved;
}

bool ofi_fabric_poll(struct ofi_fabric *fabric)
{
	const int cancel_state = ofi_cancel_disable();
	struct fi_cq_msg_entry entries[COMPLETION_BATCH];
	ssize_t count;
	bool found;

	/* Receives are posted again only now, so as not to delay the reply to what they brought. */
	ofi_receives_post(fabric);
	count = fi_cq_read(fabric->cq, entries, ARRAY_SIZE(entries));
	found = count > 0 || (count == -FI_EAVAIL && complete_with_error(fabric));
	for (ssize_t i = 0; i < count; i++)
		complete(fabric, entries[i].op_context, entries[i].len, 0);
	if (unlikely(!list_empty(&fabric->backlogged_peers)))
		found |= transmit_backlogs(fabric);
	pthread_setcancelstate(cancel_state, NULL);
	return found;
}

bool ofi_fabric_may_sleep(struct ofi_fabric *fabric)
{
	const int cancel_state = ofi_cancel_disable();
	struct fid *cq = &fabric->cq->fid;
	bool quiet = true;

	if (fabric->wait_set)
		quiet = fi_wait(fabric->wait_set, 0) == -FI_ETIMEDOUT;
	else if (fabric->wait_fd >= 0)
		quiet = fi_trywait(fabric->fabric, &cq, 1) == FI_SUCCESS;
	pthread_setcancelstate(cancel_state, NULL);
	return quiet;
}
