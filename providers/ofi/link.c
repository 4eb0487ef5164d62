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

void ofi_cm_id_end(struct dapl_cm_id *cm_id, enum dapl_end_reason reason)
{
	cm_id->state = OFI_CM_ID_OVER;
	if (cm_id->qp && cm_id->qp->state != OFI_UNCONNECTED)
		cm_id->qp->state = OFI_FAILED;
	dapl_timer_stop(&cm_id->timer);
	if (cm_id->connection)
		dapl_connection_ended(cm_id->connection, reason, dapl_no_bytes);
}

static uint32_t total_taken(const struct dapl_qp *qp)
{
	return qp->in[OFI_REQUESTS].taken + qp->in[OFI_RESPONSES].taken;
}

static void wait_for_packets(struct dapl_cm_id *cm_id, uint64_t timeout)
{
	cm_id->taken_when_timed = total_taken(cm_id->qp);
	dapl_timer_start(cm_id->device->adapter, &cm_id->timer, timeout);
}

static bool said_farewell(const struct dapl_cm_id *cm_id)
{
	return cm_id->greeting.kind == OFI_DISCONNECT || cm_id->greeting.kind == OFI_BREAK;
}

static void timer_expired(struct dapl_timer *timer)
{
	struct dapl_cm_id *cm_id = container_of(timer, struct dapl_cm_id, timer);

	if (cm_id->state == OFI_CM_ID_LINGERING) {
		ofi_cm_id_free(cm_id);
		return;
	}
	ofi_sweep(cm_id->device);
	if (cm_id->state == OFI_CM_ID_OVER)
		return;
	if (cm_id->state != OFI_CM_ID_DESERTED)
		ofi_qp_break(cm_id->qp);
	else if (total_taken(cm_id->qp) != cm_id->taken_when_timed)
		wait_for_packets(cm_id,
				 cm_id->stream.finished ? GRACE : cm_id->device->fabric.timeout);
	else
		ofi_cm_id_end(cm_id,
			      said_farewell(cm_id) ? DAPL_END_BROKEN : DAPL_END_DISCONNECTED);
}

static void outlet_changed(struct ofi_outlet *outlet)
{
	struct dapl_cm_id *cm_id = container_of(outlet, struct dapl_cm_id, outlet);

	if (cm_id->state != OFI_CM_ID_ESTABLISHED)
		return;
	/* If the peer has died, the socket is about to say so. */
	if (unlikely(outlet->failed))
		wait_for_packets(cm_id, GRACE);
	else
		ofi_enlist(&cm_id->device->due, &cm_id->qp->due_node);
}

struct dapl_cm_id *ofi_cm_id_create(struct dapl_device *device, enum ofi_cm_id_state state)
{
	struct dapl_cm_id *cm_id = calloc(1, sizeof(*cm_id));

	if (!cm_id)
		return NULL;
	cm_id->device = device;
	cm_id->state = state;
	cm_id->timer.expired = timer_expired;
	list_init(&cm_id->node);
	ofi_outlet_init(&cm_id->outlet, &device->fabric, outlet_changed);
	device->cm_id_count++;
	return cm_id;
}

void ofi_cm_id_free(struct dapl_cm_id *cm_id)
{
	dapl_timer_stop(&cm_id->timer);
	dapl_stream_close(&cm_id->stream);
	ofi_outlet_close(&cm_id->outlet);
	list_remove(&cm_id->node);
	cm_id->device->cm_id_count--;
	free(cm_id);
}

void ofi_cm_id_keep_alive(const struct dapl_cm_id *cm_id)
{
	const int timeout = (int)cm_id->device->timeout, fd = cm_id->stream.fd;
	const int on = 1, idle = timeout / 2, interval = 1, milliseconds = timeout * 1000;

	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof(interval));
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof(milliseconds));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
}

struct ofi_greeting ofi_greeting_compose(const struct dapl_cm_id *cm_id,
					 enum ofi_greeting_kind kind,
					 struct dapl_bytes private_data)
{
	const struct ofi_fabric *fabric = &cm_id->device->fabric;
	struct ofi_greeting greeting = {
		.protocol = OFI_PROTOCOL,
		.kind = kind,
		.fabric_protocol = fabric->info->ep_attr->protocol,
		.data_size = (uint32_t)private_data.size,
	};

	if (cm_id->qp) {
		greeting.token = cm_id->qp->by_token.key;
		greeting.report = ofi_qp_report(cm_id->qp);
		memcpy(greeting.name, fabric->name, sizeof(greeting.name));
	}
	if (private_data.size)
		memcpy(greeting.data, private_data.data, private_data.size);
	return greeting;
}

int ofi_greeting_send(struct dapl_cm_id *cm_id, const struct ofi_greeting *greeting)
{
	struct ofi_greeting converted = *greeting;

	ofi_greeting_convert(&converted);
	return dapl_stream_send(&cm_id->stream, &converted, sizeof(converted), NULL, 0);
}

void ofi_cm_id_check_promises(struct dapl_cm_id *cm_id)
{
	struct dapl_qp *qp = cm_id->qp;

	if (!said_farewell(cm_id))
		return;
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++) {
		if (!dapl_reached(qp->in[stream_id].taken, cm_id->greeting.promised[stream_id]))
			return;
	}
	if (cm_id->greeting.kind == OFI_BREAK)
		ofi_blame(qp, cm_id->greeting.fault);
	ofi_cm_id_end(cm_id,
		      cm_id->greeting.kind == OFI_BREAK ? DAPL_END_BROKEN : DAPL_END_DISCONNECTED);
}

static void desert(struct dapl_cm_id *cm_id, uint64_t timeout)
{
	cm_id->state = OFI_CM_ID_DESERTED;
	if (cm_id->qp->state != OFI_CONNECTED && cm_id->qp->state != OFI_CLOSING)
		return;
	cm_id->qp->state = OFI_CLOSING;
	ofi_outlet_close(&cm_id->outlet);
	wait_for_packets(cm_id, timeout);
	ofi_qp_advance(cm_id->qp);
}

void ofi_cm_id_farewell(struct dapl_cm_id *cm_id)
{
	if (!said_farewell(cm_id) || !ofi_qp_learn(cm_id->qp, &cm_id->greeting.report)) {
		ofi_cm_id_end(cm_id, DAPL_END_BROKEN);
		return;
	}
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_DREQ_RX);
	desert(cm_id, cm_id->device->fabric.timeout);
}

void ofi_cm_id_lost(struct dapl_cm_id *cm_id, int error)
{
	if (error == ECONNRESET || error == EPIPE) {
		desert(cm_id, GRACE);
		return;
	}
	log_topic(DAPL_LOG_WARNING, "ofi: lost touch with a peer: %s", strerror(error));
	/* A packet that it had begun to send keeps its buffer. */
	ofi_receives_add(&cm_id->device->fabric, 1);
	ofi_cm_id_end(cm_id, DAPL_END_BROKEN);
}

/* Returns whether the peer has yet to take some of what it is promised. */
static bool say_farewell(struct dapl_cm_id *cm_id, bool broken)
{
	const struct dapl_qp *qp = cm_id->qp;
	struct ofi_greeting farewell =
		ofi_greeting_compose(cm_id, broken ? OFI_BREAK : OFI_DISCONNECT, dapl_no_bytes);
	bool delivered = true;

	farewell.fault = qp->fault;
	farewell.promised[OFI_REQUESTS] = qp->retired;
	farewell.promised[OFI_RESPONSES] = qp->out[OFI_RESPONSES].position;
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++)
		delivered &= dapl_reached(qp->out[stream_id].taken, farewell.promised[stream_id]);
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_DREQ_TX);
	return !ofi_greeting_send(cm_id, &farewell) && !delivered;
}

void ofi_cm_id_close(struct dapl_cm_id *cm_id, bool broken)
{
	struct dapl_device *device = cm_id->device;
	struct dapl_qp *qp = cm_id->qp;
	bool lingers = false;

	/* The peer has been told that some sends succeeded, so those that are here are delivered.
	 */
	if (qp && qp->state == OFI_CONNECTED) {
		qp->state = OFI_CLOSING;
		ofi_sweep(device);
	}
	if (qp) {
		lingers = cm_id->state == OFI_CM_ID_ESTABLISHED && say_farewell(cm_id, broken);
		qp->cm_id = NULL;
		qp->state = OFI_UNCONNECTED;
	}
	if (!lingers) {
		ofi_cm_id_free(cm_id);
		return;
	}
	cm_id->state = OFI_CM_ID_LINGERING;
	cm_id->qp = NULL;
	cm_id->connection = NULL;
	list_append(&device->lingering, &cm_id->node);
	dapl_timer_start(device->adapter, &cm_id->timer, device->fabric.timeout);
}

/* The progress thread has ended, so nothing else reads the sockets. */
void ofi_cm_ids_finish(struct dapl_device *device)
{
	const uint64_t deadline = dapl_now() + LINGER_AT_CLOSE;

	list_for_each_safe(&device->lingering, struct dapl_cm_id, cm_id, node) {
		struct pollfd answer = { .fd = cm_id->stream.fd, .events = POLLIN };

		while (dapl_now() < deadline &&
		       poll(&answer, 1, ofi_fabric_poll(&device->fabric) ? 0 : 1) <= 0)
			;
		ofi_cm_id_free(cm_id);
	}
}
