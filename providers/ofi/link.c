/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A connection's socket, which stays open to tell of its end. That news can overtake packets on
 * the fabric, so the side that leaves says how much it has sent, and the other waits for it.
 */
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* For the packets of a process that has ended. TCP resends a lost one after 200 ms. */
#define GRACE (300 * DAPL_MILLISECOND)
#define LINGER_AT_CLOSE (2 * DAPL_SECOND)

void ofi_link_end(struct dapl_link *link, enum dapl_ending ending)
{
	link->state = OFI_LINK_OVER;
	if (link->channel && link->channel->state != OFI_UNCONNECTED)
		link->channel->state = OFI_FAILED;
	dapl_timer_stop(&link->timer);
	if (link->connection)
		dapl_connection_ended(link->connection, ending, dapl_no_bytes);
}

static uint32_t total_taken(const struct dapl_channel *channel)
{
	return channel->in[OFI_REQUESTS].taken + channel->in[OFI_RESPONSES].taken;
}

static void wait_for_packets(struct dapl_link *link, uint64_t patience)
{
	link->taken_when_timed = total_taken(link->channel);
	dapl_timer_start(link->device->adapter, &link->timer, patience);
}

static bool said_farewell(const struct dapl_link *link)
{
	return link->greeting.kind == OFI_DISCONNECT || link->greeting.kind == OFI_BREAK;
}

static void timer_expired(struct dapl_timer *timer)
{
	struct dapl_link *link = container_of(timer, struct dapl_link, timer);

	if (link->state == OFI_LINK_LINGERING) {
		ofi_link_free(link);
		return;
	}
	ofi_sweep(link->device);
	if (link->state == OFI_LINK_OVER)
		return;
	if (link->state != OFI_LINK_DESERTED)
		ofi_channel_break(link->channel);
	else if (total_taken(link->channel) != link->taken_when_timed)
		wait_for_packets(link,
				 link->stream.finished ? GRACE : link->device->fabric.patience);
	else
		ofi_link_end(link, said_farewell(link) ? DAPL_END_BROKEN : DAPL_END_DISCONNECTED);
}

static void outlet_changed(struct ofi_outlet *outlet)
{
	struct dapl_link *link = container_of(outlet, struct dapl_link, outlet);

	if (link->state != OFI_LINK_ESTABLISHED)
		return;
	/* If the peer has died, the socket is about to say so. */
	if (unlikely(outlet->failed))
		wait_for_packets(link, GRACE);
	else
		ofi_enlist(&link->device->due, &link->channel->due_node);
}

struct dapl_link *ofi_link_create(struct dapl_device *device, enum ofi_link_state state)
{
	struct dapl_link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	link->device = device;
	link->state = state;
	link->timer.expired = timer_expired;
	list_init(&link->node);
	ofi_outlet_init(&link->outlet, &device->fabric, outlet_changed);
	device->link_count++;
	return link;
}

void ofi_link_free(struct dapl_link *link)
{
	dapl_timer_stop(&link->timer);
	dapl_stream_close(&link->stream);
	ofi_outlet_close(&link->outlet);
	list_remove(&link->node);
	link->device->link_count--;
	free(link);
}

void ofi_link_keep_alive(const struct dapl_link *link)
{
	const int timeout = (int)link->device->timeout, fd = link->stream.fd;
	const int on = 1, idle = timeout / 2, interval = 1, milliseconds = timeout * 1000;

	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof(interval));
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof(milliseconds));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
}

struct ofi_greeting ofi_greeting_compose(const struct dapl_link *link, enum ofi_greeting_kind kind,
					 struct dapl_bytes private_data)
{
	const struct ofi_fabric *fabric = &link->device->fabric;
	struct ofi_greeting greeting = {
		.protocol = OFI_PROTOCOL,
		.kind = kind,
		.fabric_protocol = fabric->info->ep_attr->protocol,
		.data_size = (uint32_t)private_data.size,
	};

	if (link->channel) {
		greeting.token = link->channel->by_token.key;
		greeting.report = ofi_channel_report(link->channel);
		memcpy(greeting.name, fabric->name, sizeof(greeting.name));
	}
	if (private_data.size)
		memcpy(greeting.data, private_data.data, private_data.size);
	return greeting;
}

int ofi_greeting_send(struct dapl_link *link, const struct ofi_greeting *greeting)
{
	struct ofi_greeting converted = *greeting;

	ofi_greeting_convert(&converted);
	return dapl_stream_send(&link->stream, &converted, sizeof(converted), NULL, 0);
}

void ofi_link_check_promises(struct dapl_link *link)
{
	struct dapl_channel *channel = link->channel;

	if (!said_farewell(link))
		return;
	for (int lane = 0; lane < OFI_LANES; lane++) {
		if (!dapl_reached(channel->in[lane].taken, link->greeting.promised[lane]))
			return;
	}
	if (link->greeting.kind == OFI_BREAK)
		ofi_blame(channel, link->greeting.fault);
	ofi_link_end(link,
		     link->greeting.kind == OFI_BREAK ? DAPL_END_BROKEN : DAPL_END_DISCONNECTED);
}

static void desert(struct dapl_link *link, uint64_t patience)
{
	link->state = OFI_LINK_DESERTED;
	if (link->channel->state != OFI_CONNECTED && link->channel->state != OFI_CLOSING)
		return;
	link->channel->state = OFI_CLOSING;
	ofi_outlet_close(&link->outlet);
	wait_for_packets(link, patience);
	ofi_channel_advance(link->channel);
}

void ofi_link_farewell(struct dapl_link *link)
{
	if (!said_farewell(link) || !ofi_channel_learn(link->channel, &link->greeting.report)) {
		ofi_link_end(link, DAPL_END_BROKEN);
		return;
	}
	dapl_count(link->device->adapter, DCNT_IA_CM_DREQ_RX);
	desert(link, link->device->fabric.patience);
}

void ofi_link_lost(struct dapl_link *link, int error)
{
	if (error == ECONNRESET || error == EPIPE) {
		desert(link, GRACE);
		return;
	}
	log_topic(DAPL_LOG_WARNING, "ofi: lost touch with a peer: %s", strerror(error));
	/* A packet that it had begun to send keeps its buffer. */
	ofi_receives_add(&link->device->fabric, 1);
	ofi_link_end(link, DAPL_END_BROKEN);
}

/* Returns whether the peer has yet to take some of what it is promised. */
static bool say_farewell(struct dapl_link *link, bool broken)
{
	const struct dapl_channel *channel = link->channel;
	struct ofi_greeting farewell =
		ofi_greeting_compose(link, broken ? OFI_BREAK : OFI_DISCONNECT, dapl_no_bytes);
	bool delivered = true;

	farewell.fault = channel->fault;
	farewell.promised[OFI_REQUESTS] = channel->retired;
	farewell.promised[OFI_RESPONSES] = channel->out[OFI_RESPONSES].position;
	for (int lane = 0; lane < OFI_LANES; lane++)
		delivered &= dapl_reached(channel->out[lane].taken, farewell.promised[lane]);
	dapl_count(link->device->adapter, DCNT_IA_CM_DREQ_TX);
	return !ofi_greeting_send(link, &farewell) && !delivered;
}

void ofi_link_close(struct dapl_link *link, bool broken)
{
	struct dapl_device *device = link->device;
	struct dapl_channel *channel = link->channel;
	bool lingers = false;

	/* The peer has been told that some sends succeeded, so those that are here are delivered.
	 */
	if (channel && channel->state == OFI_CONNECTED) {
		channel->state = OFI_CLOSING;
		ofi_sweep(device);
	}
	if (channel) {
		lingers = link->state == OFI_LINK_ESTABLISHED && say_farewell(link, broken);
		channel->link = NULL;
		channel->state = OFI_UNCONNECTED;
	}
	if (!lingers) {
		ofi_link_free(link);
		return;
	}
	link->state = OFI_LINK_LINGERING;
	link->channel = NULL;
	link->connection = NULL;
	list_append(&device->lingering, &link->node);
	dapl_timer_start(device->adapter, &link->timer, device->fabric.patience);
}

/* The progress thread has ended, so nothing else reads the sockets. */
void ofi_links_finish(struct dapl_device *device)
{
	const uint64_t deadline = dapl_now() + LINGER_AT_CLOSE;

	list_for_each_safe(&device->lingering, struct dapl_link, link, node) {
		struct pollfd answer = { .fd = link->stream.fd, .events = POLLIN };

		while (dapl_now() < deadline &&
		       poll(&answer, 1, ofi_fabric_poll(&device->fabric) ? 0 : 1) <= 0)
			;
		ofi_link_free(link);
	}
}
