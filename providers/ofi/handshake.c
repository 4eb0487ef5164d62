/* SPDX-License-Identifier: BSD-2-Clause */
/* Making connections: a qualifier is a TCP port, where three greetings introduce two QPs. */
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

static struct dapl_cm_id *cm_id_of(struct dapl_stream *stream)
{
	return container_of(stream, struct dapl_cm_id, stream);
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

static struct dapl_bytes private_data_of(const struct dapl_cm_id *cm_id)
{
	return (struct dapl_bytes){ cm_id->greeting.data, cm_id->greeting.data_size };
}

static void expect_greeting(struct dapl_cm_id *cm_id, uint64_t timeout)
{
	dapl_stream_expect(&cm_id->stream, sizeof(cm_id->greeting), timeout);
}

static bool read_greeting(struct dapl_cm_id *cm_id)
{
	struct ofi_greeting *greeting = &cm_id->greeting;
	const struct fi_info *info = cm_id->device->fabric.info;

	memcpy(greeting, cm_id->stream.message, sizeof(*greeting));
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

static void attach(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection)
{
	cm_id->qp = qp;
	cm_id->connection = connection;
	qp->cm_id = cm_id;
	qp->outlet = &cm_id->outlet;
}

static bool meet_peer(struct dapl_cm_id *cm_id)
{
	cm_id->qp->peer_token = cm_id->greeting.token;
	if (ofi_fabric_resolve(&cm_id->device->fabric, cm_id->greeting.name,
			       &cm_id->outlet.address))
		return ofi_qp_learn(cm_id->qp, &cm_id->greeting.report);
	log_topic(DAPL_LOG_WARNING, "ofi: libfabric cannot use a peer's address");
	return false;
}

static bool greet(struct dapl_cm_id *cm_id, enum ofi_greeting_kind kind,
		  struct dapl_bytes private_data, DAT_IA_COUNTERS counter)
{
	const struct ofi_greeting greeting = ofi_greeting_compose(cm_id, kind, private_data);

	dapl_count(cm_id->device->adapter, counter);
	return !ofi_greeting_send(cm_id, &greeting);
}

/* The peer's first packets may be waiting already. */
static void establish(struct dapl_cm_id *cm_id)
{
	cm_id->state = OFI_CM_ID_ESTABLISHED;
	expect_greeting(cm_id, DAPL_NEVER);
	dapl_connection_established(cm_id->connection, private_data_of(cm_id), NULL);
	if (cm_id->qp->state == OFI_UNCONNECTED)
		cm_id->qp->state = OFI_CONNECTED;
	ofi_qp_advance(cm_id->qp);
	ofi_follow_up(cm_id->device);
}

static void request_received(struct dapl_cm_id *cm_id, bool understood)
{
	const struct dapl_listener *listener = cm_id->listener;
	struct dapl_conn_req request = { .cm_id = cm_id, .private_data = private_data_of(cm_id) };
	socklen_t length = sizeof(request.address);

	cm_id->state = OFI_CM_ID_ASKED;
	list_remove(&cm_id->node);
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_REQ_RX);
	if (understood && cm_id->greeting.kind == OFI_CONNECT &&
	    cm_id->greeting.qualifier == listener->qualifier &&
	    !getpeername(cm_id->stream.fd, &request.address.any, &length) &&
	    inet_copy(&request.address, &request.address.any, 0) &&
	    dapl_conn_req_arrived(listener->sp, &request))
		return;
	/* It shows a peer on another fabric why. */
	greet(cm_id, OFI_BREAK, dapl_no_bytes, DCNT_IA_CM_ERR_REJ_TX);
	ofi_cm_id_free(cm_id);
}

static void answer_received(struct dapl_cm_id *cm_id)
{
	if (cm_id->greeting.kind == OFI_REJECT) {
		dapl_count(cm_id->device->adapter, DCNT_IA_CM_USER_REJ_RX);
		dapl_connection_ended(cm_id->connection, DAPL_END_REJECTED, private_data_of(cm_id));
	} else if (cm_id->greeting.kind == OFI_ACCEPT && meet_peer(cm_id) &&
		   greet(cm_id, OFI_READY, dapl_no_bytes, DCNT_IA_CM_RTU_TX)) {
		dapl_count(cm_id->device->adapter, DCNT_IA_CM_REP_RX);
		establish(cm_id);
	} else {
		ofi_cm_id_end(cm_id, DAPL_END_REFUSED);
	}
}

static void stream_received(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);
	const bool understood = read_greeting(cm_id);

	if (cm_id->state == OFI_CM_ID_HEARING) {
		request_received(cm_id, understood);
	} else if (cm_id->state == OFI_CM_ID_LINGERING) {
		ofi_cm_id_free(cm_id);
	} else if (understood && cm_id->state == OFI_CM_ID_DIALLING) {
		answer_received(cm_id);
	} else if (understood && cm_id->state == OFI_CM_ID_ESTABLISHED) {
		ofi_cm_id_farewell(cm_id);
	} else if (understood && cm_id->state == OFI_CM_ID_ACCEPTING &&
		   cm_id->greeting.kind == OFI_READY &&
		   ofi_qp_learn(cm_id->qp, &cm_id->greeting.report)) {
		dapl_count(cm_id->device->adapter, DCNT_IA_CM_RTU_RX);
		establish(cm_id);
	} else {
		ofi_cm_id_end(cm_id, DAPL_END_BROKEN);
	}
}

static void stream_connected(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);

	ofi_cm_id_keep_alive(cm_id);
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_REQ_TX);
	if (ofi_greeting_send(cm_id, &cm_id->greeting))
		ofi_cm_id_end(cm_id, DAPL_END_REFUSED);
	else
		expect_greeting(cm_id, DAPL_NEVER);
}

static void stream_ended(struct dapl_stream *stream, int error)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);

	if (cm_id->state == OFI_CM_ID_HEARING || cm_id->state == OFI_CM_ID_LINGERING)
		ofi_cm_id_free(cm_id);
	else if (cm_id->state == OFI_CM_ID_ESTABLISHED || cm_id->state == OFI_CM_ID_DESERTED)
		ofi_cm_id_lost(cm_id, error);
	else if (error == ECONNREFUSED)
		ofi_cm_id_end(cm_id, DAPL_END_NO_LISTENER);
	else
		ofi_cm_id_end(cm_id, error == ECONNRESET ? DAPL_END_REFUSED : DAPL_END_UNREACHABLE);
}

static const struct dapl_stream_ops stream_ops = {
	.connected = stream_connected,
	.received = stream_received,
	.ended = stream_ended,
};

int ofi_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **result)
{
	struct dapl_device *device = qp->device;
	union dapl_address peer;
	struct dapl_cm_id *cm_id;
	int error;

	if (!socket_address(device, &peer, address, qualifier))
		return EAFNOSUPPORT;
	cm_id = ofi_cm_id_create(device, OFI_CM_ID_DIALLING);
	if (!cm_id)
		return ENOMEM;
	attach(cm_id, qp, connection);
	cm_id->greeting = ofi_greeting_compose(cm_id, OFI_CONNECT, private_data);
	cm_id->greeting.qualifier = qualifier;

	error = dapl_stream_connect(device->adapter, &cm_id->stream, &stream_ops, &peer.any,
				    inet_length(&peer));
	if (error && cm_id->stream.fd < 0) {
		ofi_cm_id_close(cm_id, false);
		return error;
	}
	*result = cm_id;
	if (error)
		stream_ended(&cm_id->stream, error);
	return 0;
}

void ofi_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data)
{
	attach(cm_id, qp, connection);
	if (cm_id->state == OFI_CM_ID_ASKED && meet_peer(cm_id) &&
	    greet(cm_id, OFI_ACCEPT, private_data, DCNT_IA_CM_REP_TX)) {
		cm_id->state = OFI_CM_ID_ACCEPTING;
		expect_greeting(cm_id, DAPL_STREAM_TIMEOUT);
	} else {
		ofi_cm_id_end(cm_id, DAPL_END_BROKEN);
	}
}

void ofi_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data)
{
	greet(cm_id, OFI_REJECT, private_data, DCNT_IA_CM_USER_REJ_TX);
}

static void accepted(struct dapl_acceptor *acceptor, int fd)
{
	struct dapl_listener *listener = container_of(acceptor, struct dapl_listener, acceptor);
	struct dapl_cm_id *cm_id = ofi_cm_id_create(listener->device, OFI_CM_ID_HEARING);

	if (!cm_id) {
		close(fd);
	} else if (dapl_stream_adopt(acceptor->adapter, &cm_id->stream, &stream_ops, fd)) {
		ofi_cm_id_free(cm_id);
	} else {
		cm_id->listener = listener;
		list_append(&listener->hearing, &cm_id->node);
		ofi_cm_id_keep_alive(cm_id);
		expect_greeting(cm_id, DAPL_STREAM_TIMEOUT);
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
	list_for_each_safe(&listener->hearing, struct dapl_cm_id, cm_id, node)
		ofi_cm_id_free(cm_id);
	free(listener);
}
