/* SPDX-License-Identifier: BSD-2-Clause */
/* scm's messages for the socket connection manager, in the wire format of the old dapl. */
#include "providers/verbs/scm/scm.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#define PORT_OFFSET 1000

/* An RTU is only a header's version and op. A DREQ has the same size. */
#define SHORT_MESSAGE_SIZE 4

static const uint8_t dreq[SHORT_MESSAGE_SIZE] = { 0x00, 0x00, 0xde, 0xad };

struct scm_id {
	struct sockcm_id base;
	struct message peer;  /* its REQ, REP or REJ */
	struct message reply; /* on the passive side */
	DAT_IB_ADDR_HANDLE ah;
};

static struct scm_id *scm_id_of(struct sockcm_id *id)
{
	return container_of(id, struct scm_id, base);
}

static const struct scm_device *scm_of(struct sockcm *cm)
{
	return container_of(cm, struct scm_device, cm);
}

static int scm_address(struct sockcm *cm, const union dapl_address *host, DAT_CONN_QUAL qualifier,
		       bool listening, struct sockcm_address *address)
{
	const uint16_t port = (uint16_t)(qualifier + PORT_OFFSET);

	if (host && !inet_copy(&address->ip, &host->any, port))
		return EAFNOSUPPORT;
	if (!host || inet_is_loopback(&address->ip))
		inet_copy(&address->ip, &scm_of(cm)->address.any, port);
	address->length = inet_length(&address->ip);
	return listening && !port ? EINVAL : 0;
}

static int scm_admit(struct sockcm_id *id)
{
	id->datagram = id->active && verbs_qp_of(id->base.qp)->datagram;
	return 0;
}

static bool expects_header(const struct sockcm_id *id)
{
	return id->base.state == DAPL_CM_REQ_WAIT || id->base.state == DAPL_CM_REQ_SENT;
}

/* A bad header is measured as whole, so that decoding refuses it. */
static size_t scm_measure(struct sockcm_id *id)
{
	size_t length;
	int waiting;

	if (!expects_header(id))
		return SHORT_MESSAGE_SIZE;
	if (id->in.length < MESSAGE_HEADER_SIZE)
		return MESSAGE_HEADER_SIZE;
	length = message_length(id->in.bytes);
	/* Nothing follows an unanswered REQ, so two more bytes are an old peer's filler. */
	if (length == id->in.length && id->base.state == DAPL_CM_REQ_WAIT &&
	    !ioctl(id->fd, FIONREAD, &waiting) && waiting == MESSAGE_FILLER_SIZE)
		return length + MESSAGE_FILLER_SIZE;
	return MAX(length, id->in.length);
}

static void note_request(struct sockcm_id *id, struct message *request)
{
	id->datagram = request->source.type == IBV_QPT_UD;
	/* An old peer sends only IPv4 addresses, with the family in its own byte order. */
	id->source = request->destination;
	if (id->source.any.sa_family != AF_INET6)
		id->source.any.sa_family = AF_INET;
	inet_copy(&id->source, &id->source.any, 0);
	if (request->better_gid.global.interface_id &&
	    verbs_gid_towards(&scm_of(id->cm)->verbs, &request->better_gid, false))
		request->source.gid = request->better_gid;
}

static enum sockcm_op scm_decode(struct sockcm_id *id, struct dapl_bytes *private_data)
{
	struct message *message = &scm_id_of(id)->peer;
	const uint8_t *bytes = id->in.bytes;

	if (id->base.state == DAPL_CM_REP_SENT)
		return (bytes[2] << 8 | bytes[3]) == MESSAGE_RTU ? SOCKCM_RTU : SOCKCM_INVALID;
	/* As with an old peer, any bytes at all end an established connection. */
	if (id->base.state == DAPL_CM_ESTABLISHED)
		return SOCKCM_DREQ;
	if (!expects_header(id) || !message_decode_stream(message, bytes, id->in.length))
		return SOCKCM_INVALID;

	*private_data = message_data(message);
	switch (message->op) {
	case MESSAGE_REQ:
		note_request(id, message);
		return SOCKCM_REQ;
	case MESSAGE_REP:
		return SOCKCM_REP;
	case MESSAGE_CONSUMER_REJ:
		return SOCKCM_CONSUMER_REJ;
	case MESSAGE_PROVIDER_REJ:
		return SOCKCM_PROVIDER_REJ;
	default:
		return SOCKCM_INVALID;
	}
}

/*
 * An old peer on RoCE uses its link-local GID, and reads only the source address. So that is what
 * the REQ has there, with a better GID beside it for a peer that knows to look.
 */
static int compose_request(const struct sockcm_id *id, struct message *request)
{
	const struct scm_device *scm = scm_of(id->cm);
	const struct verbs_gid *best = verbs_best_gid(&scm->verbs);
	const struct verbs_gid *link_local = &scm->verbs.gids[GID_LINK_LOCAL];

	if (!best)
		return ENETDOWN;
	*request = (struct message){
		.version = MESSAGE_VERSION,
		.op = MESSAGE_REQ,
		.destination = scm->address,
	};
	path_describe_qp(request, verbs_qp_of(id->base.qp),
			 link_local->present ? link_local : best);
	if (link_local->present && best != link_local)
		request->better_gid = best->gid;
	request->source.roce_v1 = verbs_gid_is_roce_v1(&scm->verbs, best);
	return 0;
}

/* A REJ echoes the REQ's header, as an old peer's does, and an RTU the REP's version. */
static int scm_encode(struct sockcm_id *id, enum sockcm_op op, struct dapl_bytes private_data,
		      struct sockcm_buffer *out)
{
	struct message message = scm_id_of(id)->peer;
	int error = 0;

	switch (op) {
	case SOCKCM_REQ:
		error = compose_request(id, &message);
		break;
	case SOCKCM_REP:
		message = scm_id_of(id)->reply;
		break;
	case SOCKCM_RTU:
		message.op = MESSAGE_RTU;
		break;
	case SOCKCM_CONSUMER_REJ:
		message.op = MESSAGE_CONSUMER_REJ;
		break;
	case SOCKCM_PROVIDER_REJ:
		message.op = MESSAGE_PROVIDER_REJ;
		break;
	default:
		ASSERT(op == SOCKCM_DREQ);
		memcpy(out->bytes, dreq, sizeof(dreq));
		out->length = sizeof(dreq);
		return 0;
	}
	message_set_data(&message, private_data);
	out->length = message_encode(&message, out->bytes);
	if (op == SOCKCM_RTU)
		out->length = SHORT_MESSAGE_SIZE;
	return error;
}

static int scm_join(struct sockcm_id *id)
{
	struct verbs_qp *qp = verbs_qp_of(id->base.qp);
	struct scm_id *own = scm_id_of(id);

	if (id->datagram) {
		own->ah.ia_addr = id->active ? id->peer.ip.ipv6 : id->source.ipv6;
		own->ah.ia_addr.sin6_port = 0;
		id->ah = &own->ah;
	}
	if (id->active)
		return path_join(qp, &own->peer, &own->ah);
	own->reply = (struct message){
		.version = MIN(own->peer.version, MESSAGE_VERSION),
		.destination = scm_of(id->cm)->address,
	};
	return path_accept(qp, &own->peer, &own->reply, &own->ah);
}

static int scm_established(struct sockcm_id *id)
{
	verbs_keepalive_start(verbs_qp_of(id->base.qp));
	return 0;
}

static void scm_disconnected(struct sockcm_id *id, int error)
{
	const bool by_peer = !error || error == ECONNRESET;

	dapl_connection_ended(id->base.connection,
			      by_peer ? DAPL_END_DISCONNECTED : DAPL_END_BROKEN, dapl_no_bytes);
}

/* No data passes on the socket, so it need not linger. */
static uint64_t scm_detach(struct sockcm_id *, bool)
{
	return 0;
}

static void scm_release(struct sockcm_id *)
{
}

const struct sockcm_codec scm_codec = {
	.id_size = sizeof(struct scm_id),
	.address = scm_address,
	.admit = scm_admit,
	.measure = scm_measure,
	.decode = scm_decode,
	.encode = scm_encode,
	.join = scm_join,
	.established = scm_established,
	.disconnected = scm_disconnected,
	.detach = scm_detach,
	.release = scm_release,
};
