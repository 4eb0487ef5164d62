/* SPDX-License-Identifier: BSD-2-Clause */
/* Making connections: a qualifier is a TCP port, where three greetings introduce two channels. */
#include "dapl/inet.h"
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PORTS (UINT16_MAX + 1)

struct dapl_listener {
	struct dapl_acceptor acceptor;
	struct dapl_device *device;
	struct dapl_sp *sp;
	DAT_CONN_QUAL qualifier;
	struct list hearing; /* links */
};

static struct dapl_link *link_of(struct dapl_stream *stream)
{
	return container_of(stream, struct dapl_link, stream);
}

/* A qualifier that is no unprivileged port is folded into one. */
static bool socket_address(const struct dapl_device *device, union dapl_address *to,
			   const union dapl_address *host, DAT_CONN_QUAL qualifier)
{
	const uint16_t port = (uint16_t)(IPPORT_RESERVED +
					 (qualifier - IPPORT_RESERVED) % (PORTS - IPPORT_RESERVED));

	return inet_copy(to, &host->any, port) &&
	       (!inet_means_this_host(to) || inet_copy(to, &device->address.any, port));
}

static struct dapl_bytes private_data_of(const struct dapl_link *link)
{
	return (struct dapl_bytes){ link->greeting.data, link->greeting.data_size };
}

static void expect_greeting(struct dapl_link *link, uint64_t patience)
{
	dapl_stream_expect(&link->stream, sizeof(link->greeting), patience);
}

static bool read_greeting(struct dapl_link *link)
{
	struct ofi_greeting *greeting = &link->greeting;
	const struct fi_info *info = link->device->fabric.info;

	memcpy(greeting, link->stream.message, sizeof(*greeting));
	ofi_greeting_convert(greeting);
	if (greeting->protocol != OFI_PROTOCOL || greeting->data_size > sizeof(greeting->data))
		log_topic(DAPL_LOG_WARNING, "ofi: a peer does not speak this version's protocol");
	else if (greeting->fabric_protocol != info->ep_attr->protocol)
		log_topic(DAPL_LOG_ERROR,
			  "ofi: a peer's libfabric speaks protocol %u, and %s here speaks %u; "
			  "name the same fabric provider at both ends",
			  greeting->fabric_protocol, info->fabric_attr->prov_name,
			  info->ep_attr->protocol);
	else
		return true;
	return false;
}

static void attach(struct dapl_link *link, struct dapl_channel *channel,
		   struct dapl_connection *connection)
{
	link->channel = channel;
	link->connection = connection;
	channel->link = link;
	channel->outlet = &link->outlet;
}

static bool meet_peer(struct dapl_link *link)
{
	link->channel->peer_token = link->greeting.token;
	if (ofi_fabric_resolve(&link->device->fabric, link->greeting.name, &link->outlet.address))
		return ofi_channel_learn(link->channel, &link->greeting.report);
	log_topic(DAPL_LOG_WARNING, "ofi: libfabric cannot use a peer's address");
	return false;
}

static bool greet(struct dapl_link *link, enum ofi_greeting_kind kind,
		  struct dapl_bytes private_data, DAT_IA_COUNTERS counter)
{
	const struct ofi_greeting greeting = ofi_greeting_compose(link, kind, private_data);

	dapl_count(link->device->adapter, counter);
	return !ofi_greeting_send(link, &greeting);
}

/* The peer's first packets may be waiting already. */
static void establish(struct dapl_link *link)
{
	link->state = OFI_LINK_ESTABLISHED;
	expect_greeting(link, DAPL_NEVER);
	dapl_connection_established(link->connection, private_data_of(link), NULL);
	if (link->channel->state == OFI_UNCONNECTED)
		link->channel->state = OFI_CONNECTED;
	ofi_channel_advance(link->channel);
	ofi_follow_up(link->device);
}

static void request_received(struct dapl_link *link, bool understood)
{
	const struct dapl_listener *listener = link->listener;
	struct dapl_request request = { .link = link, .private_data = private_data_of(link) };
	socklen_t length = sizeof(request.address);

	link->state = OFI_LINK_ASKED;
	list_remove(&link->node);
	dapl_count(link->device->adapter, DCNT_IA_CM_REQ_RX);
	if (understood && link->greeting.kind == OFI_CONNECT &&
	    link->greeting.qualifier == listener->qualifier &&
	    !getpeername(link->stream.fd, &request.address.any, &length) &&
	    inet_copy(&request.address, &request.address.any, 0) &&
	    dapl_request_arrived(listener->sp, &request))
		return;
	/* It shows a peer on another fabric why. */
	greet(link, OFI_BREAK, dapl_no_bytes, DCNT_IA_CM_ERR_REJ_TX);
	ofi_link_free(link);
}

static void answer_received(struct dapl_link *link)
{
	if (link->greeting.kind == OFI_REJECT) {
		dapl_count(link->device->adapter, DCNT_IA_CM_USER_REJ_RX);
		dapl_connection_ended(link->connection, DAPL_END_REJECTED, private_data_of(link));
	} else if (link->greeting.kind == OFI_ACCEPT && meet_peer(link) &&
		   greet(link, OFI_READY, dapl_no_bytes, DCNT_IA_CM_RTU_TX)) {
		dapl_count(link->device->adapter, DCNT_IA_CM_REP_RX);
		establish(link);
	} else {
		ofi_link_end(link, DAPL_END_REFUSED);
	}
}

static void stream_received(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);
	const bool understood = read_greeting(link);

	if (link->state == OFI_LINK_HEARING) {
		request_received(link, understood);
	} else if (link->state == OFI_LINK_LINGERING) {
		ofi_link_free(link);
	} else if (understood && link->state == OFI_LINK_DIALLING) {
		answer_received(link);
	} else if (understood && link->state == OFI_LINK_ESTABLISHED) {
		ofi_link_farewell(link);
	} else if (understood && link->state == OFI_LINK_ACCEPTING &&
		   link->greeting.kind == OFI_READY &&
		   ofi_channel_learn(link->channel, &link->greeting.report)) {
		dapl_count(link->device->adapter, DCNT_IA_CM_RTU_RX);
		establish(link);
	} else {
		ofi_link_end(link, DAPL_END_BROKEN);
	}
}

static void stream_connected(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);

	ofi_link_keep_alive(link);
	dapl_count(link->device->adapter, DCNT_IA_CM_REQ_TX);
	if (ofi_greeting_send(link, &link->greeting))
		ofi_link_end(link, DAPL_END_REFUSED);
	else
		expect_greeting(link, DAPL_NEVER);
}

static void stream_ended(struct dapl_stream *stream, int error)
{
	struct dapl_link *link = link_of(stream);

	if (link->state == OFI_LINK_HEARING || link->state == OFI_LINK_LINGERING)
		ofi_link_free(link);
	else if (link->state == OFI_LINK_ESTABLISHED || link->state == OFI_LINK_DESERTED)
		ofi_link_lost(link, error);
	else if (error == ECONNREFUSED)
		ofi_link_end(link, DAPL_END_NO_LISTENER);
	else
		ofi_link_end(link, error == ECONNRESET ? DAPL_END_REFUSED : DAPL_END_UNREACHABLE);
}

static const struct dapl_stream_ops stream_ops = {
	.connected = stream_connected,
	.received = stream_received,
	.ended = stream_ended,
};

int ofi_connect(struct dapl_channel *channel, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_link **result)
{
	struct dapl_device *device = channel->device;
	union dapl_address peer;
	struct dapl_link *link;
	int error;

	if (!socket_address(device, &peer, address, qualifier))
		return EAFNOSUPPORT;
	link = ofi_link_create(device, OFI_LINK_DIALLING);
	if (!link)
		return ENOMEM;
	attach(link, channel, connection);
	link->greeting = ofi_greeting_compose(link, OFI_CONNECT, private_data);
	link->greeting.qualifier = qualifier;

	error = dapl_stream_dial(device->adapter, &link->stream, &stream_ops, &peer.any,
				 inet_length(&peer));
	if (error && link->stream.fd < 0) {
		ofi_link_close(link, false);
		return error;
	}
	*result = link;
	if (error)
		stream_ended(&link->stream, error);
	return 0;
}

void ofi_accept(struct dapl_link *link, struct dapl_channel *channel,
		struct dapl_connection *connection, struct dapl_bytes private_data)
{
	attach(link, channel, connection);
	if (link->state == OFI_LINK_ASKED && meet_peer(link) &&
	    greet(link, OFI_ACCEPT, private_data, DCNT_IA_CM_REP_TX)) {
		link->state = OFI_LINK_ACCEPTING;
		expect_greeting(link, DAPL_STREAM_PATIENCE);
	} else {
		ofi_link_end(link, DAPL_END_BROKEN);
	}
}

void ofi_reject(struct dapl_link *link, struct dapl_bytes private_data)
{
	greet(link, OFI_REJECT, private_data, DCNT_IA_CM_USER_REJ_TX);
}

static void accepted(struct dapl_acceptor *acceptor, int fd)
{
	struct dapl_listener *listener = container_of(acceptor, struct dapl_listener, acceptor);
	struct dapl_link *link = ofi_link_create(listener->device, OFI_LINK_HEARING);

	if (!link) {
		close(fd);
	} else if (dapl_stream_adopt(acceptor->adapter, &link->stream, &stream_ops, fd)) {
		ofi_link_free(link);
	} else {
		link->listener = listener;
		list_append(&listener->hearing, &link->node);
		ofi_link_keep_alive(link);
		expect_greeting(link, DAPL_STREAM_PATIENCE);
	}
}

/* A common service point may name another address of the adapter's interface. */
static bool is_own(const struct dapl_device *device, const union dapl_address *address)
{
	const char *holder;
	struct ifaddrs *all;
	bool found = inet_same_host(address, &device->address);

	if (found || getifaddrs(&all))
		return found;
	holder = inet_interface_with(all, address);
	found = holder && strcmp(holder, device->interface) == 0;
	freeifaddrs(all);
	return found;
}

int ofi_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **result)
{
	struct dapl_listener *listener;
	union dapl_address local;
	int error;

	if (!socket_address(device, &local, address ?: &device->address, qualifier))
		return EAFNOSUPPORT;
	if (!is_own(device, &local))
		return EADDRNOTAVAIL;
	listener = malloc(sizeof(*listener));
	if (!listener)
		return ENOMEM;
	*listener = (struct dapl_listener){
		.acceptor.accepted = accepted, .device = device, .sp = sp, .qualifier = qualifier
	};
	list_init(&listener->hearing);
	error = dapl_acceptor_open(device->adapter, &listener->acceptor, &local.any,
				   inet_length(&local));
	if (error) {
		free(listener);
		return error;
	}
	*result = listener;
	return 0;
}

void ofi_unlisten(struct dapl_listener *listener)
{
	dapl_acceptor_close(&listener->acceptor);
	list_for_each_safe(&listener->hearing, struct dapl_link, link, node)
		ofi_link_free(link);
	free(listener);
}
