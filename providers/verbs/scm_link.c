/* SPDX-License-Identifier: BSD-2-Clause */
/* scm's links: one TCP connection for each pair of endpoints, which stays open while they talk. */
#include "dapl/stream.h"
#include "providers/verbs/scm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PORT_OFFSET 1000

/* The third step of the handshake is only a header's version and op. */
#define READY_SIZE 4

static const uint8_t farewell[] = { 0x00, 0x00, 0xde, 0xad };

struct dapl_listener {
	struct dapl_acceptor acceptor;
	struct scm_device *scm;
	struct dapl_sp *sp;
	struct list links; /* that the core has not been given */
};

enum link_state {
	LINK_REQUESTING,
	LINK_HEARING,
	LINK_ASKED,
	LINK_ACCEPTING,
	LINK_ESTABLISHED,
	LINK_OVER,
};

struct dapl_link {
	struct dapl_stream stream;
	struct scm_device *scm;
	struct dapl_listener *listener; /* while it is hearing the request */
	struct list node;
	struct dapl_channel *channel;
	struct dapl_connection *connection;
	enum link_state state;
	struct message request;
	DAT_IB_ADDR_HANDLE route;
};

static struct dapl_link *link_of(struct dapl_stream *stream)
{
	return container_of(stream, struct dapl_link, stream);
}

static bool socket_address(const struct scm_device *scm, union dapl_address *to,
			   const union dapl_address *from, DAT_CONN_QUAL qualifier)
{
	uint16_t port = (uint16_t)(qualifier + PORT_OFFSET);

	if (!inet_copy(to, &from->any, port))
		return false;
	return !inet_is_loopback(to) || inet_copy(to, &scm->address.any, port);
}

static void count(const struct dapl_link *link, DAT_IA_COUNTERS counter)
{
	dapl_count(link->scm->verbs.adapter, counter);
}

static void link_free(struct dapl_link *link)
{
	dapl_stream_close(&link->stream);
	if (link->listener)
		list_remove(&link->node);
	free(link);
}

static void end(struct dapl_link *link, enum dapl_ending ending, struct dapl_bytes private_data)
{
	/* A datagram link has nothing left to do once it has given its route. */
	bool silent = link->state == LINK_OVER ||
		      (link->state == LINK_ESTABLISHED && link->channel->datagram);

	if (link->listener) {
		link_free(link);
		return;
	}
	link->state = LINK_OVER;
	if (link->connection && !silent)
		dapl_connection_ended(link->connection, ending, private_data);
}

static void fail(struct dapl_link *link, const char *step, int error)
{
	log_topic(DAPL_LOG_CM, "cannot %s: %s", step, strerror(error));
	count(link, error == EPROTO ? DCNT_IA_CM_ERR_UNEXPECTED : DCNT_IA_CM_ERR);
	end(link, error == EPROTO || error == EPIPE ? DAPL_END_REFUSED : DAPL_END_UNREACHABLE,
	    dapl_no_bytes);
}

static int send_message(struct dapl_link *link, const struct message *message)
{
	uint8_t bytes[MESSAGE_SIZE_MAX];
	size_t length = message_encode(message, bytes);

	path_count_sent(&link->scm->verbs, message);
	return dapl_stream_send(&link->stream, bytes,
				message->op == MESSAGE_READY ? READY_SIZE : length, NULL, 0);
}

/* From now on, anything at all from the peer ends the connection. */
static void establish(struct dapl_link *link, struct dapl_bytes private_data)
{
	link->state = LINK_ESTABLISHED;
	verbs_probe_start(link->channel);
	dapl_stream_expect(&link->stream, sizeof(farewell), DAPL_NEVER);
	dapl_connection_established(link->connection, private_data,
				    link->channel->datagram ? &link->route : NULL);
}

/* An old peer sends only IPv4 addresses, with the family in its own byte order. */
static union dapl_address sender_of(const struct message *message)
{
	union dapl_address address = message->destination;

	if (address.any.sa_family != AF_INET6)
		address.any.sa_family = AF_INET;
	inet_copy(&address, &address.any, 0);
	return address;
}

/* Answers by echoing the request's header, as old peers do. */
static void decline(struct dapl_link *link, enum message_op op, struct dapl_bytes private_data)
{
	link->request.op = op;
	message_set_data(&link->request, private_data);
	send_message(link, &link->request);
	link->state = LINK_OVER;
}

static void request_arrived(struct dapl_link *link, const struct message *message)
{
	struct dapl_request request = {
		.link = link,
		.address = sender_of(message),
		.private_data = message_data(message),
		.datagram = message->source.type == IBV_QPT_UD,
	};
	const struct dapl_device *device = &link->scm->verbs;
	struct dapl_sp *sp = link->listener->sp;

	link->request = *message;
	if (message->better_gid.global.interface_id &&
	    verbs_gid_towards(device, &message->better_gid))
		link->request.source.gid = message->better_gid;
	link->route.ia_addr = request.address.ipv6;

	list_remove(&link->node);
	link->listener = NULL;
	link->state = LINK_ASKED;
	if (!dapl_request_arrived(sp, &request)) {
		decline(link, MESSAGE_REFUSE, dapl_no_bytes);
		link_free(link);
	}
}

static void reply_arrived(struct dapl_link *link, const struct message *reply)
{
	struct message ready = { .version = reply->version, .op = MESSAGE_READY };
	int error = path_join(link->channel, reply, &link->route);

	if (!error)
		error = send_message(link, &ready);
	if (error)
		fail(link, "complete the connection", error);
	else
		establish(link, message_data(reply));
}

/* The bytes still to come, or 0 when the message is whole or its header is bad. */
static size_t bytes_missing(const struct dapl_link *link)
{
	const struct dapl_stream *stream = &link->stream;
	size_t length = message_length(stream->message);
	int waiting;

	if (length > stream->length)
		return length - stream->length;
	/* Nothing follows a request until it is answered, so this can only be a stray filler. */
	if (length == stream->length && link->state == LINK_HEARING &&
	    !ioctl(stream->fd, FIONREAD, &waiting) && waiting == MESSAGE_FILLER_SIZE)
		return MESSAGE_FILLER_SIZE;
	return 0;
}

static void message_arrived(struct dapl_link *link)
{
	size_t missing = bytes_missing(link);
	struct message message;

	if (missing) {
		dapl_stream_expect_more(&link->stream, missing);
		return;
	}
	if (!message_decode_stream(&message, link->stream.message, link->stream.length) ||
	    message.op > MESSAGE_REFUSE ||
	    (message.op == MESSAGE_REQUEST) != (link->state == LINK_HEARING)) {
		fail(link, "understand the peer", EPROTO);
		return;
	}
	path_count_received(&link->scm->verbs, &message);
	if (message.op == MESSAGE_REQUEST)
		request_arrived(link, &message);
	else if (message.op == MESSAGE_REPLY)
		reply_arrived(link, &message);
	else if (message.op == MESSAGE_REJECT)
		end(link, DAPL_END_REJECTED, message_data(&message));
	else
		end(link, DAPL_END_REFUSED, dapl_no_bytes);
}

static void stream_received(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);

	if (link->state == LINK_ESTABLISHED) {
		count(link, DCNT_IA_CM_DREQ_RX);
		end(link, DAPL_END_DISCONNECTED, dapl_no_bytes);
	} else if (link->state != LINK_ACCEPTING) {
		message_arrived(link);
	} else if ((stream->message[2] << 8 | stream->message[3]) == MESSAGE_READY) {
		count(link, DCNT_IA_CM_RTU_RX);
		establish(link, dapl_no_bytes);
	} else {
		fail(link, "understand the peer", EPROTO);
	}
}

static void stream_connected(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);
	int error = send_message(link, &link->request);

	if (error)
		fail(link, "send the request", error);
	else
		dapl_stream_expect(stream, MESSAGE_HEADER_SIZE, DAPL_NEVER);
}

static void stream_ended(struct dapl_stream *stream, int error)
{
	struct dapl_link *link = link_of(stream);

	if (link->state == LINK_ESTABLISHED || link->state == LINK_OVER) {
		end(link, DAPL_END_DISCONNECTED, dapl_no_bytes);
	} else if (error == ECONNREFUSED) {
		count(link, DCNT_IA_CM_ERR_REFUSED);
		end(link, DAPL_END_NO_LISTENER, dapl_no_bytes);
	} else if (error == ECONNRESET) {
		count(link, DCNT_IA_CM_ERR_RESET);
		end(link, DAPL_END_REFUSED, dapl_no_bytes);
	} else {
		fail(link, "reach the peer", error);
	}
}

static const struct dapl_stream_ops stream_ops = {
	.connected = stream_connected,
	.received = stream_received,
	.ended = stream_ended,
};

static void socket_accepted(struct dapl_acceptor *acceptor, int fd)
{
	struct dapl_listener *listener = container_of(acceptor, struct dapl_listener, acceptor);
	struct dapl_link *link = calloc(1, sizeof(*link));

	if (!link) {
		close(fd);
		return;
	}
	link->scm = listener->scm;
	link->listener = listener;
	link->state = LINK_HEARING;
	list_append(&listener->links, &link->node);
	if (dapl_stream_adopt(link->scm->verbs.adapter, &link->stream, &stream_ops, fd))
		link_free(link);
	else
		dapl_stream_expect(&link->stream, MESSAGE_HEADER_SIZE, DAPL_STREAM_PATIENCE);
}

int scm_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **created)
{
	struct scm_device *scm = scm_of(device);
	struct dapl_listener *listener;
	union dapl_address local;
	int error;

	if (!socket_address(scm, &local, address ? address : &scm->address, qualifier))
		return EAFNOSUPPORT;
	if (!local.ipv4.sin_port)
		return EINVAL;
	listener = malloc(sizeof(*listener));
	if (!listener)
		return ENOMEM;
	*listener = (struct dapl_listener){ .acceptor.accepted = socket_accepted,
					    .scm = scm,
					    .sp = sp };
	list_init(&listener->links);
	error = dapl_acceptor_open(device->adapter, &listener->acceptor, &local.any,
				   inet_length(&local));
	if (error)
		free(listener);
	else
		*created = listener;
	return error;
}

void scm_unlisten(struct dapl_listener *listener)
{
	dapl_acceptor_close(&listener->acceptor);
	list_for_each_safe(&listener->links, struct dapl_link, link, node)
		link_free(link);
	free(listener);
}

/*
 * An old peer on RoCE uses its link-local GID, and reads only the source address. So that is what
 * the request offers, with a better GID beside it for a peer that knows to look.
 */
static void compose_request(struct dapl_link *link, const struct verbs_gid *best)
{
	const struct verbs_gid *plain = &link->scm->verbs.gids[GID_LINK_LOCAL];
	struct message *request = &link->request;

	request->version = MESSAGE_VERSION;
	request->op = MESSAGE_REQUEST;
	request->destination = link->scm->address;
	path_offer(request, link->channel, plain->present ? plain : best);
	if (plain->present && best != plain)
		request->better_gid = best->gid;
}

int scm_connect(struct dapl_channel *channel, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_link **created)
{
	const struct verbs_gid *best = verbs_best_gid(channel->device);
	struct scm_device *scm = scm_of(channel->device);
	struct dapl_link *link;
	union dapl_address peer;
	int error;

	if (!socket_address(scm, &peer, address, qualifier))
		return EAFNOSUPPORT;
	if (!best)
		return ENETDOWN;
	link = calloc(1, sizeof(*link));
	if (!link)
		return ENOMEM;
	link->scm = scm;
	link->channel = channel;
	link->connection = connection;
	link->route.ia_addr = peer.ipv6;
	link->route.ia_addr.sin6_port = 0;
	compose_request(link, best);
	message_set_data(&link->request, private_data);

	error = dapl_stream_dial(scm->verbs.adapter, &link->stream, &stream_ops, &peer.any,
				 inet_length(&peer));
	if (error == EMFILE || error == ENFILE || error == ENOMEM) {
		link_free(link);
		return error;
	}
	*created = link;
	if (error)
		stream_ended(&link->stream, error);
	return 0;
}

void scm_accept(struct dapl_link *link, struct dapl_channel *channel,
		struct dapl_connection *connection, struct dapl_bytes private_data)
{
	struct message reply = {
		.version = MIN(link->request.version, MESSAGE_VERSION),
		.destination = link->scm->address,
	};
	int error;

	if (link->state != LINK_ASKED) {
		dapl_connection_ended(connection, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	link->channel = channel;
	link->connection = connection;
	link->state = LINK_ACCEPTING;
	message_set_data(&reply, private_data);
	error = path_accept(channel, &link->request, &reply, &link->route);
	if (!error)
		error = send_message(link, &reply);
	if (error)
		fail(link, "accept", error);
	else
		dapl_stream_expect(&link->stream, READY_SIZE, DAPL_STREAM_PATIENCE);
}

void scm_reject(struct dapl_link *link, struct dapl_bytes private_data)
{
	if (link->state == LINK_ASKED)
		decline(link, MESSAGE_REJECT, private_data);
}

void scm_link_close(struct dapl_link *link, bool broken)
{
	(void)broken;
	if (link->state == LINK_ASKED) {
		decline(link, MESSAGE_REFUSE, dapl_no_bytes);
	} else if (link->state == LINK_ESTABLISHED && !link->channel->datagram) {
		count(link, DCNT_IA_CM_DREQ_TX);
		dapl_stream_send(&link->stream, farewell, sizeof(farewell), NULL, 0);
	}
	link_free(link);
}
