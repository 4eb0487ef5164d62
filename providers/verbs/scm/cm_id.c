/* SPDX-License-Identifier: BSD-2-Clause */
/* scm's cm_ids: one TCP connection for each pair of endpoints, which stays open while they talk. */
#include "dapl/os/stream.h"
#include "providers/verbs/scm/scm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PORT_OFFSET 1000

/* The third step of the handshake is only a header's version and op. */
#define RTU_SIZE 4

static const uint8_t dreq[] = { 0x00, 0x00, 0xde, 0xad };

struct dapl_listener {
	struct dapl_acceptor acceptor;
	struct scm_device *scm;
	struct dapl_sp *sp;
	struct list cm_ids; /* that the core has not been given */
};

enum cm_state {
	CM_REQ_SENT,
	CM_REQ_WAIT,
	CM_REQ_RCVD,
	CM_REP_SENT,
	CM_ESTABLISHED,
	CM_CLOSED,
};

struct dapl_cm_id {
	struct dapl_stream stream;
	struct scm_device *scm;
	struct dapl_listener *listener; /* while it is hearing the request */
	struct list node;
	struct dapl_qp *qp;
	struct dapl_connection *connection;
	enum cm_state state;
	struct message request;
	DAT_IB_ADDR_HANDLE ah;
};

static struct dapl_cm_id *cm_id_of(struct dapl_stream *stream)
{
	return container_of(stream, struct dapl_cm_id, stream);
}

static bool socket_address(const struct scm_device *scm, union dapl_address *to,
			   const union dapl_address *from, DAT_CONN_QUAL qualifier)
{
	uint16_t port = (uint16_t)(qualifier + PORT_OFFSET);

	if (!inet_copy(to, &from->any, port))
		return false;
	return !inet_is_loopback(to) || inet_copy(to, &scm->address.any, port);
}

static void count(const struct dapl_cm_id *cm_id, DAT_IA_COUNTERS counter)
{
	dapl_count(cm_id->scm->verbs.adapter, counter);
}

static void cm_id_free(struct dapl_cm_id *cm_id)
{
	dapl_stream_close(&cm_id->stream);
	if (cm_id->listener)
		list_remove(&cm_id->node);
	free(cm_id);
}

static void end(struct dapl_cm_id *cm_id, enum dapl_end_reason reason,
		struct dapl_bytes private_data)
{
	/* A datagram cm_id has nothing left to do once it has given its route. */
	bool silent = cm_id->state == CM_CLOSED ||
		      (cm_id->state == CM_ESTABLISHED && cm_id->qp->datagram);

	if (cm_id->listener) {
		cm_id_free(cm_id);
		return;
	}
	cm_id->state = CM_CLOSED;
	if (cm_id->connection && !silent)
		dapl_connection_ended(cm_id->connection, reason, private_data);
}

static void fail(struct dapl_cm_id *cm_id, const char *step, int error)
{
	log_topic(DAPL_LOG_CM, "cannot %s: %s", step, strerror(error));
	count(cm_id, error == EPROTO ? DCNT_IA_CM_ERR_UNEXPECTED : DCNT_IA_CM_ERR);
	end(cm_id, error == EPROTO || error == EPIPE ? DAPL_END_REFUSED : DAPL_END_UNREACHABLE,
	    dapl_no_bytes);
}

static int send_message(struct dapl_cm_id *cm_id, const struct message *message)
{
	uint8_t bytes[MESSAGE_SIZE_MAX];
	size_t length = message_encode(message, bytes);

	path_count_sent(&cm_id->scm->verbs, message);
	return dapl_stream_send(&cm_id->stream, bytes,
				message->op == MESSAGE_RTU ? RTU_SIZE : length, NULL, 0);
}

/* From now on, anything at all from the peer ends the connection. */
static void establish(struct dapl_cm_id *cm_id, struct dapl_bytes private_data)
{
	cm_id->state = CM_ESTABLISHED;
	verbs_keepalive_start(cm_id->qp);
	dapl_stream_expect(&cm_id->stream, sizeof(dreq), DAPL_NEVER);
	dapl_connection_established(cm_id->connection, private_data,
				    cm_id->qp->datagram ? &cm_id->ah : NULL);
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
static void decline(struct dapl_cm_id *cm_id, enum message_op op, struct dapl_bytes private_data)
{
	cm_id->request.op = op;
	message_set_data(&cm_id->request, private_data);
	send_message(cm_id, &cm_id->request);
	cm_id->state = CM_CLOSED;
}

static void request_arrived(struct dapl_cm_id *cm_id, const struct message *message)
{
	struct dapl_conn_req request = {
		.cm_id = cm_id,
		.address = sender_of(message),
		.private_data = message_data(message),
		.datagram = message->source.type == IBV_QPT_UD,
	};
	const struct dapl_device *device = &cm_id->scm->verbs;
	struct dapl_sp *sp = cm_id->listener->sp;

	cm_id->request = *message;
	if (message->better_gid.global.interface_id &&
	    verbs_gid_towards(device, &message->better_gid))
		cm_id->request.source.gid = message->better_gid;
	cm_id->ah.ia_addr = request.address.ipv6;

	list_remove(&cm_id->node);
	cm_id->listener = NULL;
	cm_id->state = CM_REQ_RCVD;
	if (!dapl_conn_req_arrived(sp, &request)) {
		decline(cm_id, MESSAGE_REFUSE, dapl_no_bytes);
		cm_id_free(cm_id);
	}
}

static void reply_arrived(struct dapl_cm_id *cm_id, const struct message *reply)
{
	struct message ready = { .version = reply->version, .op = MESSAGE_RTU };
	int error = path_join(cm_id->qp, reply, &cm_id->ah);

	if (!error)
		error = send_message(cm_id, &ready);
	if (error)
		fail(cm_id, "complete the connection", error);
	else
		establish(cm_id, message_data(reply));
}

/* The bytes still to come, or 0 when the message is whole or its header is bad. */
static size_t bytes_missing(const struct dapl_cm_id *cm_id)
{
	const struct dapl_stream *stream = &cm_id->stream;
	size_t length = message_length(stream->message);
	int waiting;

	if (length > stream->length)
		return length - stream->length;
	/* Nothing follows a request until it is answered, so this can only be a stray filler. */
	if (length == stream->length && cm_id->state == CM_REQ_WAIT &&
	    !ioctl(stream->fd, FIONREAD, &waiting) && waiting == MESSAGE_FILLER_SIZE)
		return MESSAGE_FILLER_SIZE;
	return 0;
}

static void message_arrived(struct dapl_cm_id *cm_id)
{
	size_t missing = bytes_missing(cm_id);
	struct message message;

	if (missing) {
		dapl_stream_expect_more(&cm_id->stream, missing);
		return;
	}
	if (!message_decode_stream(&message, cm_id->stream.message, cm_id->stream.length) ||
	    message.op > MESSAGE_REFUSE ||
	    (message.op == MESSAGE_REQ) != (cm_id->state == CM_REQ_WAIT)) {
		fail(cm_id, "understand the peer", EPROTO);
		return;
	}
	path_count_received(&cm_id->scm->verbs, &message);
	if (message.op == MESSAGE_REQ)
		request_arrived(cm_id, &message);
	else if (message.op == MESSAGE_REP)
		reply_arrived(cm_id, &message);
	else if (message.op == MESSAGE_REJECT)
		end(cm_id, DAPL_END_REJECTED, message_data(&message));
	else
		end(cm_id, DAPL_END_REFUSED, dapl_no_bytes);
}

static void stream_received(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);

	if (cm_id->state == CM_ESTABLISHED) {
		count(cm_id, DCNT_IA_CM_DREQ_RX);
		end(cm_id, DAPL_END_DISCONNECTED, dapl_no_bytes);
	} else if (cm_id->state != CM_REP_SENT) {
		message_arrived(cm_id);
	} else if ((stream->message[2] << 8 | stream->message[3]) == MESSAGE_RTU) {
		count(cm_id, DCNT_IA_CM_RTU_RX);
		establish(cm_id, dapl_no_bytes);
	} else {
		fail(cm_id, "understand the peer", EPROTO);
	}
}

static void stream_connected(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);
	int error = send_message(cm_id, &cm_id->request);

	if (error)
		fail(cm_id, "send the request", error);
	else
		dapl_stream_expect(stream, MESSAGE_HEADER_SIZE, DAPL_NEVER);
}

static void stream_ended(struct dapl_stream *stream, int error)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);

	if (cm_id->state == CM_ESTABLISHED || cm_id->state == CM_CLOSED) {
		end(cm_id, DAPL_END_DISCONNECTED, dapl_no_bytes);
	} else if (error == ECONNREFUSED) {
		count(cm_id, DCNT_IA_CM_ERR_REFUSED);
		end(cm_id, DAPL_END_NO_LISTENER, dapl_no_bytes);
	} else if (error == ECONNRESET) {
		count(cm_id, DCNT_IA_CM_ERR_RESET);
		end(cm_id, DAPL_END_REFUSED, dapl_no_bytes);
	} else {
		fail(cm_id, "reach the peer", error);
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
	struct dapl_cm_id *cm_id = calloc(1, sizeof(*cm_id));

	if (!cm_id) {
		close(fd);
		return;
	}
	cm_id->scm = listener->scm;
	cm_id->listener = listener;
	cm_id->state = CM_REQ_WAIT;
	list_append(&listener->cm_ids, &cm_id->node);
	if (dapl_stream_adopt(cm_id->scm->verbs.adapter, &cm_id->stream, &stream_ops, fd))
		cm_id_free(cm_id);
	else
		dapl_stream_expect(&cm_id->stream, MESSAGE_HEADER_SIZE, DAPL_STREAM_TIMEOUT);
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
	list_init(&listener->cm_ids);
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
	list_for_each_safe(&listener->cm_ids, struct dapl_cm_id, cm_id, node)
		cm_id_free(cm_id);
	free(listener);
}

/*
 * An old peer on RoCE uses its link-local GID, and reads only the source address. So that is what
 * the request offers, with a better GID beside it for a peer that knows to look.
 */
static void compose_request(struct dapl_cm_id *cm_id, const struct verbs_gid *best)
{
	const struct verbs_gid *plain = &cm_id->scm->verbs.gids[GID_LINK_LOCAL];
	struct message *request = &cm_id->request;

	request->version = MESSAGE_VERSION;
	request->op = MESSAGE_REQ;
	request->destination = cm_id->scm->address;
	path_offer(request, cm_id->qp, plain->present ? plain : best);
	if (plain->present && best != plain)
		request->better_gid = best->gid;
}

int scm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created)
{
	const struct verbs_gid *best = verbs_best_gid(qp->device);
	struct scm_device *scm = scm_of(qp->device);
	struct dapl_cm_id *cm_id;
	union dapl_address peer;
	int error;

	if (!socket_address(scm, &peer, address, qualifier))
		return EAFNOSUPPORT;
	if (!best)
		return ENETDOWN;
	cm_id = calloc(1, sizeof(*cm_id));
	if (!cm_id)
		return ENOMEM;
	cm_id->scm = scm;
	cm_id->qp = qp;
	cm_id->connection = connection;
	cm_id->ah.ia_addr = peer.ipv6;
	cm_id->ah.ia_addr.sin6_port = 0;
	compose_request(cm_id, best);
	message_set_data(&cm_id->request, private_data);

	error = dapl_stream_connect(scm->verbs.adapter, &cm_id->stream, &stream_ops, &peer.any,
				    inet_length(&peer));
	if (error == EMFILE || error == ENFILE || error == ENOMEM) {
		cm_id_free(cm_id);
		return error;
	}
	*created = cm_id;
	if (error)
		stream_ended(&cm_id->stream, error);
	return 0;
}

void scm_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data)
{
	struct message reply = {
		.version = MIN(cm_id->request.version, MESSAGE_VERSION),
		.destination = cm_id->scm->address,
	};
	int error;

	if (cm_id->state != CM_REQ_RCVD) {
		dapl_connection_ended(connection, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	cm_id->qp = qp;
	cm_id->connection = connection;
	cm_id->state = CM_REP_SENT;
	message_set_data(&reply, private_data);
	error = path_accept(qp, &cm_id->request, &reply, &cm_id->ah);
	if (!error)
		error = send_message(cm_id, &reply);
	if (error)
		fail(cm_id, "accept", error);
	else
		dapl_stream_expect(&cm_id->stream, RTU_SIZE, DAPL_STREAM_TIMEOUT);
}

void scm_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data)
{
	if (cm_id->state == CM_REQ_RCVD)
		decline(cm_id, MESSAGE_REJECT, private_data);
}

void scm_cm_id_close(struct dapl_cm_id *cm_id, bool broken)
{
	(void)broken;
	if (cm_id->state == CM_REQ_RCVD) {
		decline(cm_id, MESSAGE_REFUSE, dapl_no_bytes);
	} else if (cm_id->state == CM_ESTABLISHED && !cm_id->qp->datagram) {
		count(cm_id, DCNT_IA_CM_DREQ_TX);
		dapl_stream_send(&cm_id->stream, dreq, sizeof(dreq), NULL, 0);
	}
	cm_id_free(cm_id);
}
