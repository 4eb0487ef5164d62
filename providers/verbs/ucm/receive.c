/* SPDX-License-Identifier: BSD-2-Clause */
/* What each of the peer's messages does to a ucm cm_id. Any may be lost, repeated or late. */
#include "providers/verbs/ucm/ucm.h"

#include <string.h>

static void count(const struct ucm_device *ucm, DAT_IA_COUNTERS counter)
{
	dapl_count(ucm->verbs.adapter, counter);
}

/* A refusal with no id says that nobody listens. */
static void refuse(struct ucm_device *ucm, const struct message *request, uint32_t id)
{
	struct queue_address to = request->source;
	struct message refusal = {
		.version = MIN(request->version, MESSAGE_VERSION),
		.op = MESSAGE_REFUSE,
		.sender = request->receiver,
		.receiver = request->sender,
		.source = address_unpack(&request->destination),
		.destination = address_pack(&request->source),
	};

	refusal.sender.id = id;
	if (!id)
		refusal.receiver.id = 0;
	to.queue_pair = request->sender.cm_qp;
	path_count_sent(&ucm->verbs, &refusal);
	cm_qp_send(&ucm->cm_qp, &to, &refusal);
}

static void new_request(struct ucm_device *ucm, const struct message *message)
{
	struct table_node *node = table_find(&ucm->listeners, message->receiver.port & UINT16_MAX);
	struct dapl_conn_req request = {
		.private_data = message_data(message),
		.datagram = message->source.type == IBV_QPT_UD,
	};
	struct dapl_cm_id *cm_id;
	struct ibv_ah_attr path;

	if (verbs_init_ah_attr(&ucm->verbs, message->source.lid, &message->source.gid, &path)) {
		count(ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}
	if (!node) {
		refuse(ucm, message, 0);
		return;
	}
	cm_id = ucm_cm_id_create(ucm, &message->source, message->sender, &message->receiver);
	if (!cm_id)
		return;
	cm_id->state = CM_REQ_RCVD;
	cm_id->datagram = request.datagram;
	cm_id->message = *message;
	request.cm_id = cm_id;
	request.address.ipv6 = cm_id->ah.ia_addr;
	/* Remembering no refusal keeps a flood of requests from costing memory. */
	if (!dapl_conn_req_arrived(container_of(node, struct dapl_listener, by_port)->sp,
				   &request)) {
		refuse(ucm, message, cm_id->self.id);
		ucm_cm_id_free(cm_id);
	}
}

static void request_repeated(struct dapl_cm_id *cm_id, const struct message *request)
{
	struct ucm_device *ucm = cm_id->ucm;
	enum message_op answer = cm_id->message.op;

	/* A first sending means that the peer has taken the id for a new connection. */
	if (cm_id->timewait_end && !request->retries) {
		ucm_cm_id_free(cm_id);
		new_request(ucm, request);
		return;
	}
	count(ucm, DCNT_IA_CM_ERR_REQ_DUP);
	if (cm_id->state == CM_REP_SENT || answer == MESSAGE_REJECT || answer == MESSAGE_REFUSE)
		ucm_cm_id_resend(cm_id);
}

static void establish(struct dapl_cm_id *cm_id, struct dapl_bytes private_data)
{
	ucm_cm_id_set_state(cm_id, CM_ESTABLISHED);
	verbs_keepalive_start(cm_id->qp);
	dapl_connection_established(cm_id->connection, private_data,
				    cm_id->datagram ? &cm_id->ah : NULL);
}

static void reply_arrived(struct dapl_cm_id *cm_id, const struct message *reply)
{
	int error;

	cm_id->peer.id = reply->sender.id;
	if (cm_id->state != CM_REQ_SENT) {
		count(cm_id->ucm, DCNT_IA_CM_ERR_REP_DUP);
		/* A request that was refused can still have been heard a second time. */
		if (cm_id->message.op == MESSAGE_REQ)
			ucm_cm_id_send(cm_id, MESSAGE_REFUSE);
		else
			ucm_cm_id_resend(cm_id);
		return;
	}
	error = path_join(cm_id->qp, reply, &cm_id->ah);
	if (error) {
		log_topic(DAPL_LOG_CM, "cannot complete the connection: %s", strerror(error));
		ucm_cm_id_send(cm_id, MESSAGE_REFUSE);
		ucm_cm_id_end(cm_id, DAPL_END_UNREACHABLE, dapl_no_bytes);
		return;
	}
	ucm_cm_id_send(cm_id, MESSAGE_RTU);
	establish(cm_id, message_data(reply));
}

static void refusal_arrived(struct dapl_cm_id *cm_id, const struct message *message)
{
	/* Having no id, it may answer an earlier sending than the one that was accepted. */
	if (cm_id->state == CM_ESTABLISHED && message->sender.id && !cm_id->datagram)
		ucm_cm_id_end(cm_id, DAPL_END_BROKEN, dapl_no_bytes);
	else if (cm_id->state != CM_REQ_SENT && cm_id->state != CM_REP_SENT)
		count(cm_id->ucm, DCNT_IA_CM_ERR_UNEXPECTED);
	else if (message->op == MESSAGE_REJECT)
		ucm_cm_id_end(cm_id, DAPL_END_REJECTED, message_data(message));
	else
		ucm_cm_id_end(cm_id, message->sender.id ? DAPL_END_REFUSED : DAPL_END_NO_LISTENER,
			      dapl_no_bytes);
}

static void disconnect_arrived(struct dapl_cm_id *cm_id)
{
	enum cm_state state = cm_id->state;

	if (state == CM_REQ_RCVD) {
		count(cm_id->ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}
	ucm_cm_id_send(cm_id, MESSAGE_DREP);
	/* The peer's last word of the handshake may have been lost. */
	if (state == CM_REP_SENT)
		establish(cm_id, dapl_no_bytes);

	if (state == CM_CLOSED)
		count(cm_id->ucm, DCNT_IA_CM_ERR_DREQ_DUP);
	else if (state == CM_REQ_SENT)
		ucm_cm_id_end(cm_id, DAPL_END_REFUSED, dapl_no_bytes);
	else if (cm_id->datagram)
		ucm_cm_id_set_state(cm_id, CM_CLOSED);
	else
		ucm_cm_id_end(cm_id, DAPL_END_DISCONNECTED, dapl_no_bytes);
}

void ucm_message_arrived(struct cm_qp *cm_qp, const struct message *message)
{
	struct ucm_device *ucm = container_of(cm_qp, struct ucm_device, cm_qp);
	struct dapl_cm_id *cm_id = ucm_cm_id_find(ucm, message);

	path_count_received(&ucm->verbs, message);
	if (!cm_id) {
		if (message->op == MESSAGE_REQ)
			new_request(ucm, message);
		else
			count(ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}

	switch (message->op) {
	case MESSAGE_REQ:
		request_repeated(cm_id, message);
		break;
	case MESSAGE_REP:
		reply_arrived(cm_id, message);
		break;
	case MESSAGE_REJECT:
	case MESSAGE_REFUSE:
		refusal_arrived(cm_id, message);
		break;
	case MESSAGE_RTU:
		if (cm_id->state == CM_REP_SENT)
			establish(cm_id, dapl_no_bytes);
		else
			count(ucm, DCNT_IA_CM_ERR_RTU_DUP);
		break;
	case MESSAGE_DREQ:
		disconnect_arrived(cm_id);
		break;
	case MESSAGE_DREP:
		if (cm_id->state == CM_DREQ_SENT)
			ucm_cm_id_set_state(cm_id, CM_CLOSED);
		else
			count(ucm, DCNT_IA_CM_ERR_DREP_DUP);
		break;
	}
}
