/* SPDX-License-Identifier: BSD-2-Clause */
/* What each of the peer's messages does to a ucm cm_id. Any may be lost, duplicated or late. */
#include "providers/verbs/ucm/ucm.h"

#include <string.h>

static void count(const struct ucm_device *ucm, DAT_IA_COUNTERS counter)
{
	dapl_count(ucm->verbs.base.adapter, counter);
}

/* Answers a REQ with no state kept. A REJ with no @id says that nobody listens. */
static void answer_req(struct ucm_device *ucm, const struct message *request, enum message_op op,
		       uint32_t id)
{
	struct queue_address to = request->source;
	struct message answer = {
		.version = MIN(request->version, MESSAGE_VERSION),
		.op = op,
		.sender = request->receiver,
		.receiver = request->sender,
		.source = address_unpack(&request->destination),
		.destination = address_pack(&request->source),
	};

	answer.sender.id = id;
	if (!id)
		answer.receiver.id = 0;
	to.queue_pair = request->sender.cm_qp;
	ucm_count_message(ucm, &answer, true);
	cm_qp_send(&ucm->cm_qp, &to, &answer);
}

static void new_request(struct ucm_device *ucm, const struct message *message)
{
	struct table_node *node = table_find(&ucm->listeners, message->receiver.port & UINT16_MAX);
	struct dapl_conn_req request = {
		.private_data = message_data(message),
		.datagram = message->source.type == IBV_QPT_UD,
	};
	struct ucm_id *cm_id;
	struct ibv_ah_attr path;

	if (verbs_init_ah_attr(&ucm->verbs, message->source.lid, &message->source.gid,
			       message->source.roce_v1, &path)) {
		count(ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}
	if (!node) {
		answer_req(ucm, message, MESSAGE_PROVIDER_REJ, 0);
		return;
	}
	cm_id = ucm_id_create(ucm, &message->source, message->sender, &message->receiver);
	if (!cm_id)
		return;
	cm_id->base.state = DAPL_CM_REQ_RCVD;
	cm_id->datagram = request.datagram;
	cm_id->message = *message;
	request.cm_id = &cm_id->base;
	request.address.ipv6 = cm_id->ah.ia_addr;
	/* Keeping no cm_id in time-wait keeps a flood of requests from costing memory. */
	if (!dapl_conn_req_arrived(container_of(node, struct ucm_listener, by_port)->base.sp,
				   &request)) {
		answer_req(ucm, message, MESSAGE_PROVIDER_REJ, cm_id->self.id);
		ucm_id_free(cm_id);
	}
}

static void duplicate_req_arrived(struct ucm_id *cm_id, const struct message *request)
{
	struct ucm_device *ucm = cm_id->ucm;
	enum message_op answer = cm_id->message.op;

	/* A REQ that is no retry means that the peer has taken the id for a new connection. */
	if (cm_id->timewait_end && !request->retries) {
		ucm_id_free(cm_id);
		new_request(ucm, request);
		return;
	}
	count(ucm, DCNT_IA_CM_ERR_REQ_DUP);
	if (cm_id->base.state == DAPL_CM_REQ_RCVD && request->takes_mra)
		answer_req(ucm, request, MESSAGE_MRA, cm_id->self.id);
	else if (cm_id->base.state == DAPL_CM_REP_SENT || answer == MESSAGE_CONSUMER_REJ ||
		 answer == MESSAGE_PROVIDER_REJ)
		ucm_id_resend(cm_id);
}

static void reply_arrived(struct ucm_id *cm_id, const struct message *reply)
{
	int error;

	cm_id->peer.id = reply->sender.id;
	if (cm_id->base.state != DAPL_CM_REQ_SENT) {
		count(cm_id->ucm, DCNT_IA_CM_ERR_REP_DUP);
		/* One copy of the REQ was rejected, and a retransmitted one was accepted. */
		if (cm_id->message.op == MESSAGE_REQ)
			ucm_id_send(cm_id, MESSAGE_PROVIDER_REJ);
		else
			ucm_id_resend(cm_id);
		return;
	}
	cm_id->peer_port.roce_v1 = reply->source.roce_v1;
	error = path_join(verbs_qp_of(cm_id->base.qp), reply, &cm_id->ah);
	if (error) {
		log_topic(DAPL_LOG_CM, "cannot complete the connection: %s", strerror(error));
		ucm_id_send(cm_id, MESSAGE_PROVIDER_REJ);
		ucm_id_end(cm_id, DAPL_END_UNREACHABLE, dapl_no_bytes);
		return;
	}
	ucm_id_send(cm_id, MESSAGE_RTU);
	ucm_id_establish(cm_id, message_data(reply));
}

static void rej_arrived(struct ucm_id *cm_id, const struct message *message)
{
	/* Having no id, it may answer an earlier copy of the REQ than the one that was accepted. */
	if (cm_id->base.state == DAPL_CM_ESTABLISHED && message->sender.id && !cm_id->datagram)
		ucm_id_end(cm_id, DAPL_END_BROKEN, dapl_no_bytes);
	else if (cm_id->base.state != DAPL_CM_REQ_SENT && cm_id->base.state != DAPL_CM_REP_SENT)
		count(cm_id->ucm, DCNT_IA_CM_ERR_UNEXPECTED);
	else if (message->op == MESSAGE_CONSUMER_REJ)
		ucm_id_end(cm_id, DAPL_END_REJECTED, message_data(message));
	else
		ucm_id_end(cm_id, message->sender.id ? DAPL_END_REFUSED : DAPL_END_NO_LISTENER,
			   dapl_no_bytes);
}

static void disconnect_arrived(struct ucm_id *cm_id)
{
	enum dapl_cm_state state = cm_id->base.state;

	if (state == DAPL_CM_REQ_RCVD) {
		count(cm_id->ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}
	ucm_id_send(cm_id, MESSAGE_DREP);
	/* The RTU may have been lost. */
	if (state == DAPL_CM_REP_SENT)
		ucm_id_establish(cm_id, dapl_no_bytes);

	if (state == DAPL_CM_CLOSED)
		count(cm_id->ucm, DCNT_IA_CM_ERR_DREQ_DUP);
	else if (state == DAPL_CM_REQ_SENT)
		ucm_id_end(cm_id, DAPL_END_REFUSED, dapl_no_bytes);
	else if (cm_id->datagram)
		ucm_id_set_state(cm_id, DAPL_CM_CLOSED);
	else
		ucm_id_end(cm_id, DAPL_END_DISCONNECTED, dapl_no_bytes);
}

void ucm_message_arrived(struct cm_qp *cm_qp, const struct message *message)
{
	struct ucm_device *ucm = container_of(cm_qp, struct ucm_device, cm_qp);
	struct ucm_id *cm_id = ucm_id_find(ucm, message);

	ucm_count_message(ucm, message, false);
	if (!cm_id) {
		if (message->op == MESSAGE_REQ)
			new_request(ucm, message);
		else
			count(ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}

	switch (message->op) {
	case MESSAGE_REQ:
		duplicate_req_arrived(cm_id, message);
		break;
	case MESSAGE_REP:
		reply_arrived(cm_id, message);
		break;
	case MESSAGE_CONSUMER_REJ:
	case MESSAGE_PROVIDER_REJ:
		rej_arrived(cm_id, message);
		break;
	case MESSAGE_RTU:
		if (cm_id->base.state == DAPL_CM_REP_SENT)
			ucm_id_establish(cm_id, dapl_no_bytes);
		else
			count(ucm, DCNT_IA_CM_ERR_RTU_DUP);
		break;
	case MESSAGE_MRA:
		if (cm_id->base.state == DAPL_CM_REQ_SENT)
			ucm_id_extend_timeout(cm_id);
		break;
	case MESSAGE_DREQ:
		disconnect_arrived(cm_id);
		break;
	case MESSAGE_DREP:
		if (cm_id->base.state == DAPL_CM_DREQ_SENT)
			ucm_id_set_state(cm_id, DAPL_CM_CLOSED);
		else
			count(ucm, DCNT_IA_CM_ERR_DREP_DUP);
		break;
	}
}
