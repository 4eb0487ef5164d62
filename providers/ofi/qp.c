/* SPDX-License-Identifier: BSD-2-Clause */
/* The carrier's data path: it numbers a QP's packets, keeps to the window, and restores order. */
#include "providers/ofi/ofi.h"

#include "providers/swrc/requester.h"
#include "providers/swrc/responder.h"

/* The packets that may be queued for one peer: a full window in each stream. */
#define SEND_QUEUE_DEPTH 32U
/* Early enough that a sender in full flow never finds its window shut. */
#define ACK_INTERVAL (OFI_WINDOW / 4)

/* It is on the stack while it is first offered to swrc, and is held in a buffer if it must wait. */
struct rx_packet {
	struct list node;
	struct ofi_buffer *buffer;
	uint32_t psn;
	struct swrc_packet swrc;
};

static_assert(sizeof(struct rx_packet) + OFI_PAYLOAD_MAX <= OFI_BUFFER_CAPACITY,
	      "a buffer can hold any packet");

static ALWAYS_INLINE struct ofi_qp *qp_of(const struct swrc_qp *swrc)
{
	return container_of(swrc, struct ofi_qp, swrc);
}

static COLD void fail_for_memory(struct ofi_qp *qp)
{
	log_topic(DAPL_LOG_ERROR, "ofi: no memory for a packet");
	swrc_qp_break(&qp->swrc);
}

static inline uint32_t carrier_mtu(const struct swrc_qp *qp)
{
	return qp_of(qp)->device->fabric.mtu;
}

/*
 * A stream with nothing unacked may exceed the queue's depth by a packet. So a QP that waits for
 * room always has a packet of its own for a probe to ask about.
 */
static inline unsigned char *carrier_reserve(struct swrc_qp *qp, enum swrc_stream stream,
					     struct swrc_header *header)
{
	const uint32_t unacked = swrc_unacked(qp, stream);
	struct ofi_qp *ofi = qp_of(qp);
	struct ofi_buffer *buffer;

	if (unlikely(unacked + ofi_packet_length(header->size) > OFI_WINDOW || ofi->peer_closed))
		return NULL;
	if (unlikely(ofi->peer->queued >= SEND_QUEUE_DEPTH)) {
		header->flags |= SWRC_ACK_REQ;
		if (unacked && list_empty(&ofi->waiting_node))
			list_append(&ofi->peer->waiting_qps, &ofi->waiting_node);
		if (unacked)
			return NULL;
	}
	buffer = ofi_buffer_peek(&ofi->device->fabric);
	if (likely(buffer))
		return buffer->bytes + sizeof(struct ofi_header);
	fail_for_memory(ofi);
	return NULL;
}

static void send_packet(struct ofi_qp *qp, struct ofi_header *header, uint32_t size)
{
	struct ofi_fabric *fabric = &qp->device->fabric;

	ASSERT(fabric->spare_count);
	header->token = qp->peer_token;
	header->serial = ++qp->peer->tx_serial;
	memcpy(header->acks, qp->swrc.rx_psn, sizeof(header->acks));
	ofi_header_convert(header);
	memcpy(ofi_buffer_peek(fabric)->bytes, header, sizeof(*header));
	ofi_peer_send(fabric, qp->peer, ofi_packet_length(size), qp->by_token.key);
	ofi_ack_sent(qp);
}

static inline void carrier_send(struct swrc_qp *qp, enum swrc_stream stream,
				const struct swrc_header *header)
{
	struct ofi_qp *ofi = qp_of(qp);
	struct ofi_header wire = {
		.psn = qp->tx[stream].psn,
		.address = header->remote.virtual_address,
		.length = header->remote.segment_length,
		.key = header->remote.lmr_context,
		.value = header->value,
		.op = header->op,
		.flags = header->flags,
		.stream = (uint16_t)stream,
	};

	send_packet(ofi, &wire, header->size);
	qp->tx[stream].psn += ofi_packet_length(header->size);
	ofi->sends_replies |= stream == SWRC_REQUESTS;
	ofi_probe_watch(ofi);
}

/* Other QPs may keep the queue full, so it is enough that this QP's last ack has left it. */
void ofi_qp_send_ack(struct ofi_qp *qp)
{
	const struct ofi_peer *peer = qp->peer;

	if (peer->queued >= SEND_QUEUE_DEPTH && peer->tx_serial - qp->ack_serial < peer->queued)
		return;
	if (!ofi_buffer_peek(&qp->device->fabric)) {
		fail_for_memory(qp);
		return;
	}
	if (qp->ack_requested)
		qp->sends_replies = false;
	send_packet(qp, &(struct ofi_header){ .stream = OFI_ACK_ONLY }, 0);
	qp->ack_serial = peer->tx_serial;
}

static ALWAYS_INLINE struct rx_packet *first_packet(const struct ofi_rx *rx)
{
	return list_first(&rx->packets, struct rx_packet, node);
}

static inline bool carrier_peek(struct swrc_qp *qp, enum swrc_stream stream,
				struct swrc_packet *packet)
{
	const struct rx_packet *first = first_packet(&qp_of(qp)->rx[stream]);

	if (!first || first->psn != qp->rx_psn[stream])
		return false;
	*packet = first->swrc;
	return true;
}

static void release_first(struct ofi_qp *qp, struct ofi_rx *rx)
{
	struct ofi_buffer *buffer = first_packet(rx)->buffer;

	list_remove(rx->packets.next);
	if (likely(!buffer) || --buffer->held_count)
		return;
	if (rx->buffer == buffer)
		rx->buffer = NULL;
	ofi_buffer_put(&qp->device->fabric, buffer);
}

static inline void carrier_consume(struct swrc_qp *qp, enum swrc_stream stream,
				   const struct swrc_packet *)
{
	release_first(qp_of(qp), &qp_of(qp)->rx[stream]);
}

static inline void carrier_ack(struct swrc_qp *qp, enum swrc_stream stream, bool requested)
{
	struct ofi_qp *ofi = qp_of(qp);

	if (unlikely(ofi->probe.owes_socket_ack)) {
		ofi->probe.owes_socket_ack = false;
		ofi_cm_send(ofi, OFI_ACK);
	}
	ofi->ack_requested |= requested;
	if (requested || qp->rx_psn[stream] - ofi->rx[stream].acked >= ACK_INTERVAL)
		ofi_ack_request(ofi);
}

/* Stubs: no credit travels, every ack comes in a packet, and all data goes by packets. */

static inline bool carrier_peer_may_miss(struct swrc_qp *qp)
{
	return qp_of(qp)->peer_closed;
}

static inline bool carrier_refresh(struct swrc_qp *, const struct dapl_wr *)
{
	return false;
}

static inline enum swrc_protocol carrier_choose(struct swrc_qp *, const struct dapl_wr *)
{
	return SWRC_BY_PACKETS;
}

static inline void carrier_fragments_sent(struct swrc_qp *, const struct dapl_wr *)
{
}

static inline enum swrc_result carrier_copy_direct(struct swrc_qp *, const struct dapl_wr *)
{
	return SWRC_DECLINED;
}

static inline enum swrc_result carrier_transfer(struct swrc_qp *, const struct swrc_transfer *)
{
	return SWRC_BAD_PACKET;
}

static inline void carrier_rendezvous_done(struct swrc_qp *, const struct dapl_wr *)
{
}

bool dapl_qp_send_eager(struct dapl_qp *, const DAT_LMR_TRIPLET *)
{
	return false;
}

NOINLINE int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	swrc_post_send(swrc_qp(qp), wr);
	ofi_sweep_if_armed(ofi_qp(qp)->device);
	return 0;
}

NOINLINE void ofi_qp_serve(struct ofi_qp *qp)
{
	if (unlikely(!qp->swrc.carrier))
		return;
	if (dapl_oldest_request(&qp->swrc.base))
		swrc_advance(&qp->swrc, true);
	swrc_serve(&qp->swrc, UINT32_MAX, false);
	if (unlikely(qp->peer_closed))
		ofi_cm_check_closed(qp);
}

void ofi_qp_resume(struct swrc_qp *swrc)
{
	struct ofi_qp *qp = qp_of(swrc);

	ofi_qp_serve(qp);
	ofi_acks_flush(qp->device, false);
	ofi_sweep_if_armed(qp->device);
}

/* A QP that fills the queue again goes to the back, so each has its turn. */
void ofi_peer_has_room(struct ofi_peer *peer)
{
	struct ofi_qp *qp;

	while (peer->queued < SEND_QUEUE_DEPTH &&
	       (qp = list_first(&peer->waiting_qps, struct ofi_qp, waiting_node))) {
		list_remove(&qp->waiting_node);
		ofi_qp_serve(qp);
	}
}

void ofi_qp_process_acks(struct ofi_qp *qp, const uint32_t acks[OFI_STREAMS])
{
	for (enum swrc_stream stream = 0; stream < SWRC_STREAMS; stream++)
		swrc_process_ack(&qp->swrc, stream, acks[stream]);
}

uint32_t ofi_qp_arrived(const struct ofi_qp *qp, enum swrc_stream stream)
{
	uint32_t psn = qp->swrc.rx_psn[stream];

	list_for_each(&qp->rx[stream].packets, struct rx_packet, packet, node) {
		if (packet->psn != psn)
			break;
		psn = packet->swrc.next_psn;
	}
	return psn;
}

/* Fails for a packet that is outside the window, or that overlaps another. */
static bool insert(struct ofi_rx *rx, uint32_t window_start, struct rx_packet *packet)
{
	const uint32_t start = packet->psn - window_start;
	const uint32_t end = packet->swrc.next_psn - window_start;
	struct list *next = &rx->packets;

	if (start > OFI_WINDOW || end > OFI_WINDOW)
		return false;
	for (; next->prev != &rx->packets; next = next->prev) {
		const struct rx_packet *other = container_of(next->prev, struct rx_packet, node);

		if (other->swrc.next_psn - window_start <= start)
			break;
		if (other->psn - window_start < end)
			return false;
	}
	list_append(next, &packet->node);
	return true;
}

/* Replaces @packet in its list by a copy. Copies are packed, so small ones take little memory. */
static NOINLINE void hold(struct ofi_qp *qp, struct ofi_rx *rx, struct rx_packet *packet)
{
	const uint32_t payload_size = packet->swrc.header.size;
	const size_t size = roundup(sizeof(*packet) + payload_size, alignof(struct rx_packet));
	struct rx_packet *copy;

	if (!rx->buffer || rx->buffer->size + size > OFI_BUFFER_CAPACITY) {
		rx->buffer = ofi_buffer_get(&qp->device->fabric);
		if (!rx->buffer) {
			list_remove(&packet->node);
			fail_for_memory(qp);
			return;
		}
		rx->buffer->size = 0;
	}
	copy = (struct rx_packet *)(void *)(rx->buffer->bytes + rx->buffer->size);
	*copy = *packet;
	copy->buffer = rx->buffer;
	copy->swrc.payload = memcpy(copy + 1, packet->swrc.payload, payload_size);
	rx->buffer->size += size;
	rx->buffer->held_count++;
	list_append(&packet->node, &copy->node);
	list_remove(&packet->node);
}

static void receive(struct ofi_qp *qp, const struct ofi_header *header,
		    const unsigned char *payload, uint32_t size)
{
	struct ofi_rx *rx = &qp->rx[header->stream];
	struct rx_packet packet = {
		.psn = header->psn,
		.swrc.header = { .size = size,
				 .op = header->op,
				 .flags = header->flags,
				 .value = header->value,
				 .remote = { header->address, header->length, header->key } },
		.swrc.payload = payload,
		.swrc.next_psn = header->psn + ofi_packet_length(size),
	};

	if (unlikely(!insert(rx, qp->swrc.rx_psn[header->stream], &packet))) {
		swrc_qp_break(&qp->swrc);
		return;
	}
	ofi_qp_serve(qp);
	if (unlikely(!list_empty(&packet.node)))
		hold(qp, rx, &packet);
}

static struct ofi_qp *find_qp(struct ofi_fabric *fabric, uint64_t token)
{
	struct table_node *node =
		table_find(&container_of(fabric, struct ofi_device, fabric)->qps, token);

	return node ? container_of(node, struct ofi_qp, by_token) : NULL;
}

void ofi_packet_arrived(struct ofi_fabric *fabric, const unsigned char *bytes, size_t size)
{
	struct ofi_header header;
	struct ofi_qp *qp;

	if (unlikely(size < sizeof(header) || size > OFI_PACKET_MAX))
		return;
	memcpy(&header, bytes, sizeof(header));
	ofi_header_convert(&header);
	qp = find_qp(fabric, header.token);
	if (unlikely(!qp))
		return;
	ASSERT(dapl_qp_is_locked(&qp->swrc.base));
	qp->peer->rx_serial = header.serial;
	ofi_qp_process_acks(qp, header.acks);
	if (header.stream < OFI_STREAMS)
		receive(qp, &header, bytes + sizeof(header), (uint32_t)(size - sizeof(header)));
	else if (header.stream == OFI_ACK_ONLY)
		ofi_qp_serve(qp);
	else
		swrc_qp_break(&qp->swrc);
}

/* The connection does not break yet: if the peer has died, the socket is about to say so. */
void ofi_packet_lost(struct ofi_fabric *fabric, uint64_t sender)
{
	struct ofi_qp *qp = find_qp(fabric, sender);

	if (qp)
		qp->probe.send_failed = true;
}

void ofi_qp_open(struct ofi_qp *qp, uint64_t token)
{
	ASSERT(dapl_qp_is_locked(&qp->swrc.base) && qp->peer);
	for (enum swrc_stream stream = 0; stream < SWRC_STREAMS; stream++)
		list_init(&qp->rx[stream].packets);
	list_init(&qp->waiting_node);
	list_init(&qp->ack_node);
	list_init(&qp->probe.node);
	table_insert(&qp->device->qps, &qp->by_token, token);
}

void ofi_qp_close(struct ofi_qp *qp)
{
	ASSERT(dapl_qp_is_locked(&qp->swrc.base));
	for (struct ofi_rx *rx = qp->rx; rx < qp->rx + OFI_STREAMS; rx++) {
		while (first_packet(rx))
			release_first(qp, rx);
	}
	ofi_ack_sent(qp);
	list_remove(&qp->waiting_node);
	list_remove(&qp->probe.node);
	table_remove(&qp->device->qps, &qp->by_token);
}
