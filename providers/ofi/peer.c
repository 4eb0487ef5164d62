/* SPDX-License-Identifier: BSD-2-Clause */
/* Other adapters: their addresses, and the queue of packets to each. */
#include "providers/ofi/fabric.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdlib.h>
#include <string.h>

/*
 * A peer stays until the adapter closes. Removing its address may close the provider's connection
 * to it, and lose what it sends on a new QP before it has seen that.
 */
static struct ofi_peer *find_or_create(struct ofi_fabric *fabric, const uint8_t name[OFI_NAME_MAX])
{
	const uint64_t key = table_mix(0, name, OFI_NAME_MAX);
	struct ofi_peer *peer;

	for (struct table_node *node = table_find(&fabric->peers_by_name, key); node;
	     node = table_find_next(node)) {
		peer = container_of(node, struct ofi_peer, by_name);
		if (memcmp(peer->name, name, OFI_NAME_MAX) == 0)
			return peer;
	}
	peer = calloc(1, sizeof(*peer));
	if (!peer)
		return NULL;
	peer->address = FI_ADDR_NOTAVAIL;
	list_init(&peer->backlog);
	list_init(&peer->sends);
	list_init(&peer->backlogged_node);
	list_init(&peer->waiting_qps);
	memcpy(peer->name, name, OFI_NAME_MAX);
	table_insert(&fabric->peers_by_name, &peer->by_name, key);
	list_append(&fabric->peers, &peer->node);
	return peer;
}

/* A new adapter that has the name of an old one must not meet the provider's state for that. */
static bool resolve(struct ofi_fabric *fabric, struct ofi_peer *peer, uint64_t generation)
{
	if (peer->address != FI_ADDR_NOTAVAIL) {
		if (peer->generation == generation || peer->connections)
			return true;
		fi_av_remove(fabric->av, &peer->address, 1, 0);
	}
	if (fi_av_insert(fabric->av, peer->name, 1, &peer->address, 0, NULL) == 1)
		return true;
	peer->address = FI_ADDR_NOTAVAIL;
	return false;
}

struct ofi_peer *ofi_peer_get(struct ofi_fabric *fabric, const uint8_t name[OFI_NAME_MAX],
			      uint64_t generation)
{
	struct ofi_peer *peer =
		ofi_name_is_valid(fabric, name) ? find_or_create(fabric, name) : NULL;

	if (!peer || !resolve(fabric, peer, generation))
		return NULL;
	peer->generation = generation;
	if (!peer->connections++)
		fabric->connected_peers++;
	return peer;
}

void ofi_peer_put(struct ofi_fabric *fabric, struct ofi_peer *peer)
{
	ASSERT(peer->connections);
	if (--peer->connections)
		return;
	ASSERT(list_empty(&peer->waiting_qps));
	list_remove(&peer->backlogged_node);
	list_for_each_safe(&peer->backlog, struct ofi_buffer, buffer, node)
		ofi_buffer_put(fabric, buffer);
	list_for_each(&peer->sends, struct ofi_buffer, buffer, node)
		buffer->use = OFI_BUFFER_ORPHANED_SEND;
	list_splice(&fabric->orphans, &peer->sends);
	fabric->queued -= peer->queued;
	peer->queued = 0;
	fabric->connected_peers--;
	ofi_receives_shrink(fabric);
}

void ofi_send_done(struct ofi_fabric *fabric, struct ofi_buffer *buffer, int error)
{
	ASSERT(buffer->use == OFI_BUFFER_SEND);
	if (unlikely(error)) {
		/* Any other cause is likely to be the peer's end, which is no news. */
		log_topic(error == FI_EMFILE || error == FI_ENOMEM ? DAPL_LOG_ERROR : DAPL_LOG_CM,
			  "ofi: cannot send: %s", libfabric.strerror(error));
		ofi_packet_lost(fabric, buffer->sender);
	}
	buffer->peer->queued--;
	fabric->queued--;
	ofi_buffer_put(fabric, buffer);
}

/* A provider is busy for as long as it is connecting, and a stopped peer prolongs that at will. */
bool ofi_peer_transmit(struct ofi_fabric *fabric, struct ofi_peer *peer)
{
	struct ofi_buffer *buffer;
	bool moved = false;

	while ((buffer = list_first(&peer->backlog, struct ofi_buffer, node))) {
		const bool inject = buffer->size <= fabric->inject_size;
		const ssize_t error =
			inject ? fi_inject(fabric->endpoint, buffer->bytes, buffer->size,
					   peer->address) :
				 fi_send(fabric->endpoint, buffer->bytes, buffer->size,
					 buffer->descriptor, peer->address, &buffer->context);

		if (unlikely(error == -FI_EAGAIN))
			break;
		if (inject || unlikely(error))
			ofi_send_done(fabric, buffer, (int)-error);
		else
			list_move(&peer->sends, &buffer->node);
		moved = true;
	}
	if (!buffer)
		list_remove(&peer->backlogged_node);
	else if (list_empty(&peer->backlogged_node))
		list_append(&fabric->backlogged_peers, &peer->backlogged_node);
	return moved;
}

/* Behind a backlog it waits for the next poll, which also tells the QPs that wait for room. */
void ofi_peer_send(struct ofi_fabric *fabric, struct ofi_peer *peer, size_t size, uint64_t sender)
{
	struct ofi_buffer *buffer = ofi_buffer_get(fabric);
	int cancel_state;

	buffer->use = OFI_BUFFER_SEND;
	buffer->peer = peer;
	buffer->sender = sender;
	buffer->size = size;
	list_append(&peer->backlog, &buffer->node);
	peer->queued++;
	fabric->queued++;
	if (unlikely(!list_empty(&peer->backlogged_node)))
		return;
	cancel_state = ofi_cancel_disable();
	ofi_peer_transmit(fabric, peer);
	pthread_setcancelstate(cancel_state, NULL);
}
