/* SPDX-License-Identifier: BSD-2-Clause */
/* A channel's lanes: they put packets in order, and keep the sender within its window. */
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

int ofi_channel_create(const struct dapl_channel_spec *spec, struct dapl_channel **result)
{
	struct dapl_device *device = spec->domain->device;
	struct dapl_channel *channel = malloc(sizeof(*channel));
	int error;

	if (!channel)
		return ENOMEM;
	*channel = (struct dapl_channel){
		.device = device, .domain = spec->domain, .ep = spec->ep, .shared = spec->shared
	};
	for (int lane = 0; lane < OFI_LANES; lane++)
		list_init(&channel->in[lane].held);
	list_init(&channel->due_node);
	list_init(&channel->owing_node);
	list_init(&channel->starved_node);
	/* Anyone can send to the endpoint, but only the peer is told this. */
	error = ofi_list_at_random(&device->channels, &channel->by_token, UINT64_MAX);
	if (error)
		free(channel);
	else
		*result = channel;
	return error;
}

void ofi_channel_destroy(struct dapl_channel *channel)
{
	for (int lane = 0; lane < OFI_LANES; lane++) {
		list_for_each_safe(&channel->in[lane].held, struct held_packet, packet, node)
			free(packet);
	}
	list_remove(&channel->due_node);
	list_remove(&channel->owing_node);
	list_remove(&channel->starved_node);
	table_remove(&channel->device->channels, &channel->by_token);
	free(channel);
}

COLD void ofi_channel_break(struct dapl_channel *channel)
{
	channel->state = OFI_FAILED;
	dapl_connection_ended(channel->link->connection, DAPL_END_BROKEN, (struct dapl_bytes){ 0 });
}

struct ofi_report ofi_channel_report(const struct dapl_channel *channel)
{
	return (struct ofi_report){
		.taken = { channel->in[OFI_REQUESTS].taken, channel->in[OFI_RESPONSES].taken },
		.receives = channel->receives_posted,
	};
}

/* Reports may overtake each other. */
bool ofi_channel_learn(struct dapl_channel *channel, const struct ofi_report *report)
{
	for (int lane = 0; lane < OFI_LANES; lane++) {
		struct ofi_outbound *out = &channel->out[lane];

		if (!dapl_reached(report->taken[lane], out->taken))
			continue;
		if (report->taken[lane] - out->taken > out->position - out->taken)
			return false;
		out->taken = report->taken[lane];
	}
	if (dapl_reached(report->receives, channel->receives_known))
		channel->receives_known = report->receives;
	return true;
}

struct ofi_packet *ofi_channel_reserve(struct dapl_channel *channel, enum ofi_lane lane,
				       uint32_t size)
{
	const struct ofi_outbound *out = &channel->out[lane];

	if (channel->state != OFI_CONNECTED ||
	    out->position - out->taken + ofi_span(size) > OFI_WINDOW)
		return NULL;
	return ofi_outlet_reserve(channel->outlet);
}

static enum ofi_lane lane_of(const struct ofi_header *header)
{
	return header->op == OFI_RESPONSE ? OFI_RESPONSES : OFI_REQUESTS;
}

void ofi_channel_send(struct dapl_channel *channel, struct ofi_packet *packet,
		      struct ofi_header header, uint32_t size)
{
	struct ofi_outbound *out = &channel->out[lane_of(&header)];

	header.token = channel->peer_token;
	header.report = ofi_channel_report(channel);
	header.position = out->position;
	if (header.op != OFI_REPORT)
		out->position += ofi_span(size);
	for (int lane = 0; lane < OFI_LANES; lane++)
		channel->in[lane].reported = channel->in[lane].taken;
	list_remove(&channel->owing_node);

	ofi_header_convert(&header);
	memcpy(packet->bytes, &header, sizeof(header));
	ofi_outlet_send(channel->outlet, packet, sizeof(header) + size);
}

void ofi_channel_send_report(struct dapl_channel *channel)
{
	struct ofi_packet *packet;

	if (channel->state != OFI_CONNECTED) {
		list_remove(&channel->owing_node);
		return;
	}
	packet = ofi_outlet_reserve(channel->outlet);
	if (packet)
		ofi_channel_send(channel, packet, (struct ofi_header){ .op = OFI_REPORT }, 0);
}

static bool is_taking(const struct dapl_channel *channel)
{
	return channel->state == OFI_CONNECTED || channel->state == OFI_CLOSING;
}

/* Returns whether it was the packet's turn, and it has been dealt with. */
static bool take(struct dapl_channel *channel, const struct ofi_message *message)
{
	const enum ofi_lane lane = lane_of(&message->header);
	struct ofi_inbound *in = &channel->in[lane];
	enum ofi_outcome outcome;

	if (message->header.position != in->taken || !is_taking(channel))
		return false;
	outcome = lane == OFI_REQUESTS ? ofi_serve_request(channel, message) :
					 ofi_take_response(channel, message);
	if (unlikely(outcome)) {
		if (outcome != OFI_BLOCKED)
			ofi_channel_break(channel);
		return false;
	}
	in->taken += ofi_span(message->size);
	if (message->header.flags & OFI_ACKNOWLEDGE || in->taken - in->reported >= UNREPORTED_MAX)
		ofi_enlist(&channel->device->owing, &channel->owing_node);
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

static bool admit(struct dapl_channel *channel, const struct ofi_message *message)
{
	struct ofi_inbound *in = &channel->in[lane_of(&message->header)];

	if (!ofi_channel_learn(channel, &message->header.report))
		return false;
	return message->header.op == OFI_REPORT ||
	       (list_empty(&in->held) && take(channel, message)) || hold(in, message);
}

void ofi_packet_arrived(struct ofi_fabric *fabric, const unsigned char *bytes, size_t size)
{
	struct dapl_device *device = container_of(fabric, struct dapl_device, fabric);
	struct ofi_message message = { .data = bytes + sizeof(message.header) };
	struct dapl_channel *channel;
	struct table_node *node;

	if (size < sizeof(message.header) || size > OFI_PACKET_MAX)
		return;
	memcpy(&message.header, bytes, sizeof(message.header));
	ofi_header_convert(&message.header);
	message.size = (uint32_t)(size - sizeof(message.header));

	node = table_find(&device->channels, message.header.token);
	channel = node ? container_of(node, struct dapl_channel, by_token) : NULL;
	if (!channel || !channel->link || channel->state == OFI_FAILED)
		return;
	if (admit(channel, &message))
		ofi_enlist(&device->due, &channel->due_node);
	else
		ofi_channel_break(channel);
}

NOINLINE void ofi_channel_advance(struct dapl_channel *channel)
{
	list_remove(&channel->due_node);
	for (int lane = 0; lane < OFI_LANES; lane++) {
		list_for_each_safe(&channel->in[lane].held, struct held_packet, packet, node) {
			if (!take(channel, &packet->message))
				break;
			list_remove(&packet->node);
			free(packet);
		}
	}
	if (is_taking(channel))
		ofi_advance_requests(channel);
	if (unlikely(channel->state == OFI_CLOSING))
		ofi_link_check_promises(channel->link);
}
