/* SPDX-License-Identifier: BSD-2-Clause */
/* The codec for sockcm: a qualifier is a TCP port, where two QPs exchange names and tokens. */
#include "dapl/inet.h"
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>

#define PORTS (UINT16_MAX + 1)

/* For the last acks and responses of a process that has ended. TCP resends after 200 ms. */
#define HANG_UP_WAIT (300 * DAPL_MILLISECOND)
#define LINGER_AT_CLOSE (2 * DAPL_SECOND)

static_assert((int)OFI_REQ == SOCKCM_REQ && (int)OFI_REP == SOCKCM_REP &&
		      (int)OFI_RTU == SOCKCM_RTU && (int)OFI_CONSUMER_REJ == SOCKCM_CONSUMER_REJ &&
		      (int)OFI_PROVIDER_REJ == SOCKCM_PROVIDER_REJ && (int)OFI_DREQ == SOCKCM_DREQ,
	      "the handshake's operations need no translation");

static struct ofi_cm_id *id_of(struct sockcm_id *id)
{
	return container_of(id, struct ofi_cm_id, sockcm);
}

static struct ofi_device *device_of(const struct sockcm_id *id)
{
	return ofi_device(id->cm->device);
}

/* A common service point may name another address of the adapter's interface. */
static bool is_own(const struct ofi_device *device, const union dapl_address *address)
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

/* A qualifier that is no unprivileged port is folded into one. */
static int socket_address(struct sockcm *cm, const union dapl_address *host,
			  DAT_CONN_QUAL qualifier, bool listening, struct sockcm_address *address)
{
	const struct ofi_device *device = ofi_device(cm->device);
	const uint16_t port = (uint16_t)(IPPORT_RESERVED +
					 (qualifier - IPPORT_RESERVED) % (PORTS - IPPORT_RESERVED));

	if (host && !inet_copy(&address->ip, &host->any, port))
		return EAFNOSUPPORT;
	if (!host || inet_means_this_host(&address->ip))
		inet_copy(&address->ip, &device->address.any, port);
	address->length = inet_length(&address->ip);
	return !listening || is_own(device, &address->ip) ? 0 : EADDRNOTAVAIL;
}

/* Anyone can send to the fabric's endpoint, but only the peer is told the token. */
static int admit(struct sockcm_id *id)
{
	return getentropy(&id_of(id)->token, sizeof(id_of(id)->token)) ? errno : 0;
}

static void describe_qp(const struct ofi_qp *qp, struct ofi_cm_message *message)
{
	for (enum swrc_stream stream = 0; stream < SWRC_STREAMS; stream++) {
		message->acks[stream] = qp->swrc.rx_psn[stream];
		if (message->op == OFI_PROBE_REPLY)
			message->psns[stream] = ofi_qp_arrived(qp, stream);
		else if (message->op == OFI_DREQ)
			message->psns[stream] = qp->swrc.tx[stream].psn;
	}
	if (message->op == OFI_PROBE_REPLY) {
		message->serial = qp->peer->rx_serial;
		message->out_of_descriptors = qp->device->out_of_descriptors;
	} else if (message->op == OFI_DREQ) {
		message->broken = qp->id->broken;
		message->nak = qp->swrc.nak;
	}
}

static void compose(struct sockcm_id *id, enum ofi_cm_op op, struct dapl_bytes private_data,
		    struct sockcm_buffer *out)
{
	const struct ofi_device *device = device_of(id);
	struct ofi_cm_message message = {
		.protocol = OFI_PROTOCOL,
		.op = (uint16_t)op,
		.fabric_protocol = device->fabric.info->ep_attr->protocol,
		.data_size = (uint32_t)private_data.size,
	};

	if (op == OFI_REQ || op == OFI_REP) {
		message.qualifier = id->qualifier;
		message.token = id_of(id)->token;
		message.generation = device->generation;
		memcpy(message.name, device->fabric.name, sizeof(message.name));
	} else if (op >= OFI_DREQ) {
		describe_qp(ofi_qp(id->base.qp), &message);
	}
	if (private_data.size)
		memcpy(message.data, private_data.data, private_data.size);
	ofi_cm_message_convert(&message);
	memcpy(out->bytes, &message, sizeof(message));
	out->length = sizeof(message);
}

static int encode(struct sockcm_id *id, enum sockcm_op op, struct dapl_bytes private_data,
		  struct sockcm_buffer *out)
{
	compose(id, (enum ofi_cm_op)op, private_data, out);
	return 0;
}

static COLD void send_message(struct sockcm_id *id, enum ofi_cm_op op)
{
	struct sockcm_buffer out = {};

	compose(id, op, dapl_no_bytes, &out);
	sockcm_write(id->fd, &out);
}

void ofi_cm_send(const struct ofi_qp *qp, enum ofi_cm_op op)
{
	ASSERT(dapl_qp_is_locked(&qp->swrc.base) && qp->swrc.carrier);
	send_message(&qp->id->sockcm, op);
}

/* Another version's message may be shorter, and is refused without waiting for the rest. */
static size_t measure(struct sockcm_id *id)
{
	const uint32_t protocol = htole32(OFI_PROTOCOL);

	if (id->in.length >= sizeof(protocol) &&
	    memcmp(id->in.bytes, &protocol, sizeof(protocol)) != 0)
		return id->in.length;
	return sizeof(struct ofi_cm_message);
}

static bool is_compatible(const struct sockcm_id *id, const struct ofi_cm_message *message)
{
	const struct fi_info *info = device_of(id)->fabric.info;

	if (message->protocol != OFI_PROTOCOL || message->data_size > sizeof(message->data))
		log_topic(DAPL_LOG_WARNING, "ofi: a peer does not speak this version's protocol");
	else if (message->fabric_protocol != info->ep_attr->protocol)
		log_topic(DAPL_LOG_ERROR,
			  "ofi: a peer's libfabric speaks protocol %u, and %s here speaks %u; "
			  "name the same fabric provider at both ends",
			  message->fabric_protocol, info->fabric_attr->prov_name,
			  info->ep_attr->protocol);
	else
		return true;
	return false;
}

/* The REJ shows a peer of another version, or on another fabric, why it is refused. */
static bool check_req(struct sockcm_id *id, const struct ofi_cm_message *message)
{
	socklen_t length = sizeof(id->source);

	if (is_compatible(id, message) && message->op == OFI_REQ &&
	    message->qualifier == id->qualifier && !getpeername(id->fd, &id->source.any, &length) &&
	    inet_copy(&id->source, &id->source.any, 0))
		return true;
	send_message(id, OFI_PROVIDER_REJ);
	dapl_count(id->cm->device->adapter, DCNT_IA_CM_ERR_REJ_TX);
	return false;
}

static void qp_message_received(struct ofi_qp *qp, const struct ofi_cm_message *message)
{
	ofi_device_lock(qp->device);
	ofi_qp_process_acks(qp, message->acks);
	if (message->op == OFI_DRAIN)
		swrc_peer_draining(&qp->swrc);
	else if (message->op == OFI_PROBE)
		ofi_probe_received(qp);
	else if (message->op == OFI_PROBE_REPLY)
		ofi_probe_reply_received(qp, message);
	else
		ofi_probe_watch(qp);
	ofi_qp_resume(&qp->swrc);
}

static enum sockcm_op decode(struct sockcm_id *id, struct dapl_bytes *private_data)
{
	const enum dapl_cm_state state = id->base.state;
	struct ofi_cm_message message;

	memcpy(&message, id->in.bytes, sizeof(message));
	ofi_cm_message_convert(&message);
	if (state == DAPL_CM_REQ_WAIT ? !check_req(id, &message) : !is_compatible(id, &message))
		return SOCKCM_INVALID;
	if (message.op <= OFI_DREQ) {
		/* The data path reads the DREQ without the adapter's lock. */
		if (state != DAPL_CM_DREQ_RCVD)
			id_of(id)->received = message;
		*private_data = (struct dapl_bytes){ id_of(id)->received.data, message.data_size };
		return (enum sockcm_op)message.op;
	}
	if (message.op > OFI_PROBE_REPLY ||
	    (state != DAPL_CM_ESTABLISHED && state != DAPL_CM_DREQ_SENT))
		return SOCKCM_INVALID;
	if (state == DAPL_CM_ESTABLISHED)
		qp_message_received(ofi_qp(id->base.qp), &message);
	return SOCKCM_OTHER;
}

static int join(struct sockcm_id *sockcm)
{
	struct ofi_device *device = device_of(sockcm);
	struct ofi_qp *qp = ofi_qp(sockcm->base.qp);
	struct ofi_cm_id *id = id_of(sockcm);

	ofi_device_lock(device);
	id->peer = ofi_peer_get(&device->fabric, id->received.name, id->received.generation);
	if (!id->peer) {
		log_topic(DAPL_LOG_WARNING, "ofi: libfabric cannot use a peer's address");
		return EPROTO;
	}
	qp->device = device;
	qp->id = id;
	qp->peer = id->peer;
	qp->peer_token = id->received.token;
	ofi_qp_open(qp, id->token);
	ofi_sweep_if_armed(device);
	return 0;
}

static void announce_drain(struct swrc_qp *qp)
{
	ofi_cm_send(ofi_qp(&qp->base), OFI_DRAIN);
}

static struct ofi_qp *lock_qp_of(struct dapl_timer *timer)
{
	struct ofi_qp *qp = ofi_qp(container_of(timer, struct ofi_cm_id, timer)->sockcm.base.qp);

	ofi_device_lock(qp->device);
	return qp;
}

static void serve_early_packets(struct dapl_timer *timer)
{
	ofi_qp_resume(&lock_qp_of(timer)->swrc);
}

static void start_timer(struct ofi_cm_id *id, void (*expired)(struct dapl_timer *timer),
			uint64_t delay)
{
	id->timer.expired = expired;
	dapl_timer_start(id->sockcm.cm->device->loop, &id->timer, delay);
}

/* Packets may overtake the RTU. Their events must follow the one that the core posts next. */
static int established(struct sockcm_id *id)
{
	static const struct swrc_carrier carrier = { ofi_qp_resume, announce_drain };
	struct ofi_qp *qp = ofi_qp(id->base.qp);

	ofi_device_lock(qp->device);
	swrc_qp_attach(&qp->swrc, &carrier, NULL, NULL);
	if (!list_empty(&qp->rx[SWRC_REQUESTS].packets))
		start_timer(id_of(id), serve_early_packets, 0);
	return 0;
}

void ofi_cm_check_closed(struct ofi_qp *qp)
{
	const struct ofi_cm_message *dreq = &qp->id->received;

	if (dreq->op == OFI_DREQ &&
	    swrc_reached(qp->swrc.rx_psn[SWRC_RESPONSES], dreq->psns[SWRC_RESPONSES]))
		swrc_peer_closed(&qp->swrc, dreq->broken, dreq->nak);
}

/* Without the responses before it, a NAK cannot be matched to its request. */
static void hang_up_expired(struct dapl_timer *timer)
{
	struct ofi_qp *qp = lock_qp_of(timer);

	ofi_sweep(qp->device);
	swrc_peer_closed(&qp->swrc, qp->id->received.op == OFI_DREQ && qp->id->received.broken, 0);
}

static void disconnected(struct sockcm_id *id, int error)
{
	struct ofi_qp *qp = ofi_qp(id->base.qp);

	ofi_device_lock(qp->device);
	qp->peer_closed = true;
	swrc_qp_close(&qp->swrc);
	if (!error) {
		ofi_qp_process_acks(qp, id_of(id)->received.acks);
	} else if (error == ECONNRESET || error == EPIPE) {
		start_timer(id_of(id), hang_up_expired, HANG_UP_WAIT);
	} else {
		log_topic(DAPL_LOG_WARNING, "ofi: lost touch with a peer: %s", strerror(error));
		qp->peer->was_unreachable = true;
		swrc_qp_break(&qp->swrc);
	}
	ofi_sweep(qp->device);
	ofi_qp_serve(qp);
}

/* It lingers for responses: the DREQ has acked their requests, and may overtake them. */
static uint64_t detach(struct sockcm_id *id, bool broken)
{
	struct ofi_qp *qp = ofi_qp(id->base.qp);

	if (!qp->peer)
		return 0;
	swrc_qp_close(&qp->swrc);
	/* Requests whose acks are here already are reported, and not flushed. */
	if (dapl_oldest_request(&qp->swrc.base))
		ofi_sweep(qp->device);
	id_of(id)->broken = broken || qp->swrc.nak;
	dapl_timer_stop(id->cm->device->loop, &id_of(id)->timer);
	ofi_qp_close(qp);
	swrc_qp_detach(&qp->swrc);
	return swrc_unacked(&qp->swrc, SWRC_RESPONSES) ? id->cm->timeout * DAPL_SECOND : 0;
}

static void release(struct sockcm_id *id)
{
	struct ofi_device *device = device_of(id);

	if (!id_of(id)->peer)
		return;
	ofi_device_lock(device);
	ofi_peer_put(&device->fabric, id_of(id)->peer);
	ofi_sweep_if_armed(device);
}

void ofi_cm_linger(struct ofi_device *device)
{
	const uint64_t deadline = dapl_now() + LINGER_AT_CLOSE;

	list_for_each(&device->cm.lingering, struct sockcm_id, id, node) {
		struct pollfd state = { .fd = id->fd, .events = POLLIN };

		while (dapl_now() < deadline &&
		       poll(&state, 1, ofi_fabric_poll(&device->fabric) ? 0 : 1) <= 0)
			;
	}
}

const struct sockcm_codec ofi_codec = {
	.id_size = sizeof(struct ofi_cm_id),
	.address = socket_address,
	.admit = admit,
	.measure = measure,
	.decode = decode,
	.encode = encode,
	.join = join,
	.established = established,
	.disconnected = disconnected,
	.detach = detach,
	.release = release,
};
