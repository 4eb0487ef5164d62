/* SPDX-License-Identifier: BSD-2-Clause */
/* A QP's lanes: they put packets in order, and keep the sender within its window. */
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Early enough that a sender in full flow never finds its window shut. */
#define UNREPORTED_MAX (OFI_WINDOW / 4)

struct held_packet {
	struct list node;
	struct ofi_message message;
	unsigned char data[];
};

int ofi_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **result)
{
	struct dapl_device *device = spec->pd->device;
	struct dapl_qp *qp = malloc(sizeof(*qp));
	int error;

	if (!qp)
		return ENOMEM;
	*qp = (struct dapl_qp){
		.device = device, .pd = spec->pd, .ep = spec->ep, .shared = spec->device_srq
	};
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++)
		list_init(&qp->in[stream_id].held);
	list_init(&qp->due_node);
	list_init(&qp->owing_node);
	list_init(&qp->starved_node);
	/* Anyone can send to the endpoint, but only the peer is told this. */
	error = ofi_list_at_random(&device->qps, &qp->by_token, UINT64_MAX);
	if (error)
		free(qp);
	else
		*result = qp;
	return error;
}

void ofi_qp_destroy(struct dapl_qp *qp)
{
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++) {
		list_for_each_safe(&qp->in[stream_id].held, struct held_packet, packet, node)
			free(packet);
	}
	list_remove(&qp->due_node);
	list_remove(&qp->owing_node);
	list_remove(&qp->starved_node);
	table_remove(&qp->device->qps, &qp->by_token);
	free(qp);
}

COLD void ofi_qp_break(struct dapl_qp *qp)
{
	qp->state = OFI_FAILED;
	dapl_connection_ended(qp->cm_id->connection, DAPL_END_BROKEN, (struct dapl_bytes){ 0 });
}

struct ofi_report ofi_qp_report(const struct dapl_qp *qp)
{
	return (struct ofi_report){
		.taken = { qp->in[OFI_REQUESTS].taken, qp->in[OFI_RESPONSES].taken },
		.receives = qp->receives_posted,
	};
}

/* Reports may overtake each other. */
bool ofi_qp_learn(struct dapl_qp *qp, const struct ofi_report *report)
{
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++) {
		struct ofi_outbound *out = &qp->out[stream_id];

		if (!dapl_reached(report->taken[stream_id], out->taken))
			continue;
		if (report->taken[stream_id] - out->taken > out->position - out->taken)
			return false;
		out->taken = report->taken[stream_id];
	}
	if (dapl_reached(report->receives, qp->receives_known))
		qp->receives_known = report->receives;
	return true;
}

struct ofi_packet *ofi_qp_reserve(struct dapl_qp *qp, enum ofi_stream_id stream_id, uint32_t size)
{
	const struct ofi_outbound *out = &qp->out[stream_id];

	if (qp->state != OFI_CONNECTED || out->position - out->taken + ofi_span(size) > OFI_WINDOW)
		return NULL;
	return ofi_outlet_reserve(qp->outlet);
}

static enum ofi_stream_id stream_id_of(const struct ofi_header *header)
{
	return header->op == OFI_RESPONSE ? OFI_RESPONSES : OFI_REQUESTS;
}

void ofi_qp_send(struct dapl_qp *qp, struct ofi_packet *packet, struct ofi_header header,
		 uint32_t size)
{
	struct ofi_outbound *out = &qp->out[stream_id_of(&header)];

	header.token = qp->peer_token;
	header.report = ofi_qp_report(qp);
	header.position = out->position;
	if (header.op != OFI_REPORT)
		out->position += ofi_span(size);
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++)
		qp->in[stream_id].reported = qp->in[stream_id].taken;
	list_remove(&qp->owing_node);

	ofi_header_convert(&header);
	memcpy(packet->bytes, &header, sizeof(header));
	ofi_outlet_send(qp->outlet, packet, sizeof(header) + size);
}

void ofi_qp_send_report(struct dapl_qp *qp)
{
	struct ofi_packet *packet;

	if (qp->state != OFI_CONNECTED) {
		list_remove(&qp->owing_node);
		return;
	}
	packet = ofi_outlet_reserve(qp->outlet);
	if (packet)
		ofi_qp_send(qp, packet, (struct ofi_header){ .op = OFI_REPORT }, 0);
}

static bool is_taking(const struct dapl_qp *qp)
{
	return qp->state == OFI_CONNECTED || qp->state == OFI_CLOSING;
}

/* Returns whether it was the packet's turn, and it has been dealt with. */
static bool take(struct dapl_qp *qp, const struct ofi_message *message)
{
	const enum ofi_stream_id stream_id = stream_id_of(&message->header);
	struct ofi_inbound *in = &qp->in[stream_id];
	enum ofi_outcome outcome;

	if (message->header.position != in->taken || !is_taking(qp))
		return false;
	outcome = stream_id == OFI_REQUESTS ? ofi_serve_request(qp, message) :
					      ofi_take_response(qp, message);
	if (unlikely(outcome)) {
		if (outcome != OFI_BLOCKED)
			ofi_qp_break(qp);
		return false;
	}
	in->taken += ofi_span(message->size);
	if (message->header.flags & OFI_ACKNOWLEDGE || in->taken - in->reported >= UNREPORTED_MAX)
		ofi_enlist(&qp->device->owing, &qp->owing_node);
	return true;
}

/* Fails for a packet that is outside the window or overlaps another, or for want of memory. */
static NOINLINE bool hold(struct ofi_inbound *in, const struct ofi_message *message)
{
	const uint32_t start = message->header.position - in->taken;
	const uint32_t end = start + ofi_span(message->size);
	struct held_packet *packet;
	struct list *next = &in->held;

	if (start > OFI_WINDOW || end > OFI_WINDOW)
		return false;
	for (; next->prev != &in->held; next = next->prev) {
		const struct ofi_message *other =
			&container_of(next->prev, struct held_packet, node)->message;
		const uint32_t other_start = other->header.position - in->taken;

		if (other_start + ofi_span(other->size) <= start)
			break;
		if (other_start < end)
			return false;
	}
	packet = malloc(sizeof(*packet) + message->size);
	if (!packet)
		return false;
	packet->message = *message;
	packet->message.data = memcpy(packet->data, message->data, message->size);
	list_append(next, &packet->node);
	return true;
}

static bool admit(struct dapl_qp *qp, const struct ofi_message *message)
{
	struct ofi_inbound *in = &qp->in[stream_id_of(&message->header)];

	if (!ofi_qp_learn(qp, &message->header.report))
		return false;
	return message->header.op == OFI_REPORT || (list_empty(&in->held) && take(qp, message)) ||
	       hold(in, message);
}

void ofi_packet_arrived(struct ofi_fabric *fabric, const unsigned char *bytes, size_t size)
{
	struct dapl_device *device = container_of(fabric, struct dapl_device, fabric);
	struct ofi_message message = { .data = bytes + sizeof(message.header) };
	struct dapl_qp *qp;
	struct table_node *node;

	if (size < sizeof(message.header) || size > OFI_PACKET_MAX)
		return;
	memcpy(&message.header, bytes, sizeof(message.header));
	ofi_header_convert(&message.header);
	message.size = (uint32_t)(size - sizeof(message.header));

	node = table_find(&device->qps, message.header.token);
	qp = node ? container_of(node, struct dapl_qp, by_token) : NULL;
	if (!qp || !qp->cm_id || qp->state == OFI_FAILED)
		return;
	if (admit(qp, &message))
		ofi_enlist(&device->due, &qp->due_node);
	else
		ofi_qp_break(qp);
}

NOINLINE void ofi_qp_advance(struct dapl_qp *qp)
{
	list_remove(&qp->due_node);
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++) {
		list_for_each_safe(&qp->in[stream_id].held, struct held_packet, packet, node) {
			if (!take(qp, &packet->message))
				break;
			list_remove(&packet->node);
			free(packet);
		}
	}
	if (is_taking(qp))
		ofi_advance_requests(qp);
	if (unlikely(qp->state == OFI_CLOSING))
		ofi_cm_id_check_promises(qp->cm_id);
}
