/* SPDX-License-Identifier: BSD-2-Clause */
/* What each of the peer's messages does to a ucm link. Any may be lost, repeated or late. */
#include "providers/verbs/ucm.h"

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
	to.queue_pair = request->sender.mailbox;
	path_count_sent(&ucm->verbs, &refusal);
	mailbox_send(&ucm->mailbox, &to, &refusal);
}

static void new_request(struct ucm_device *ucm, const struct message *message)
{
	struct table_node *node = table_find(&ucm->listeners, message->receiver.port & UINT16_MAX);
	struct dapl_request request = {
		.private_data = message_data(message),
		.datagram = message->source.type == IBV_QPT_UD,
	};
	struct dapl_link *link;
	struct ibv_ah_attr path;

	if (verbs_aim(&ucm->verbs, message->source.lid, &message->source.gid, &path)) {
		count(ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}
	if (!node) {
		refuse(ucm, message, 0);
		return;
	}
	link = ucm_link_create(ucm, &message->source, message->sender, &message->receiver);
	if (!link)
		return;
	link->state = LINK_ASKED;
	link->datagram = request.datagram;
	link->message = *message;
	request.link = link;
	request.address.ipv6 = link->route.ia_addr;
	/* Remembering no refusal keeps a flood of requests from costing memory. */
	if (!dapl_request_arrived(container_of(node, struct dapl_listener, by_port)->sp,
				  &request)) {
		refuse(ucm, message, link->self.id);
		ucm_link_free(link);
	}
}

static void request_repeated(struct dapl_link *link, const struct message *request)
{
	struct ucm_device *ucm = link->ucm;
	enum message_op answer = link->message.op;

	/* A first sending means that the peer has taken the id for a new connection. */
	if (link->forgotten_at && !request->retries) {
		ucm_link_free(link);
		new_request(ucm, request);
		return;
	}
	count(ucm, DCNT_IA_CM_ERR_REQ_DUP);
	if (link->state == LINK_REPLYING || answer == MESSAGE_REJECT || answer == MESSAGE_REFUSE)
		ucm_link_repeat(link);
}

static void establish(struct dapl_link *link, struct dapl_bytes private_data)
{
	ucm_link_settle(link, LINK_ESTABLISHED);
	verbs_probe_start(link->channel);
	dapl_connection_established(link->connection, private_data,
				    link->datagram ? &link->route : NULL);
}

static void reply_arrived(struct dapl_link *link, const struct message *reply)
{
	int error;

	link->peer.id = reply->sender.id;
	if (link->state != LINK_REQUESTING) {
		count(link->ucm, DCNT_IA_CM_ERR_REP_DUP);
		/* A request that was refused can still have been heard a second time. */
		if (link->message.op == MESSAGE_REQUEST)
			ucm_link_say(link, MESSAGE_REFUSE);
		else
			ucm_link_repeat(link);
		return;
	}
	error = path_join(link->channel, reply, &link->route);
	if (error) {
		log_topic(DAPL_LOG_CM, "cannot complete the connection: %s", strerror(error));
		ucm_link_say(link, MESSAGE_REFUSE);
		ucm_link_end(link, DAPL_END_UNREACHABLE, dapl_no_bytes);
		return;
	}
	ucm_link_say(link, MESSAGE_READY);
	establish(link, message_data(reply));
}

static void refusal_arrived(struct dapl_link *link, const struct message *message)
{
	/* Having no id, it may answer an earlier sending than the one that was accepted. */
	if (link->state == LINK_ESTABLISHED && message->sender.id && !link->datagram)
		ucm_link_end(link, DAPL_END_BROKEN, dapl_no_bytes);
	else if (link->state != LINK_REQUESTING && link->state != LINK_REPLYING)
		count(link->ucm, DCNT_IA_CM_ERR_UNEXPECTED);
	else if (message->op == MESSAGE_REJECT)
		ucm_link_end(link, DAPL_END_REJECTED, message_data(message));
	else
		ucm_link_end(link, message->sender.id ? DAPL_END_REFUSED : DAPL_END_NO_LISTENER,
			     dapl_no_bytes);
}

static void disconnect_arrived(struct dapl_link *link)
{
	enum link_state state = link->state;

	if (state == LINK_ASKED) {
		count(link->ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}
	ucm_link_say(link, MESSAGE_DISCONNECTED);
	/* The peer's last word of the handshake may have been lost. */
	if (state == LINK_REPLYING)
		establish(link, dapl_no_bytes);

	if (state == LINK_OVER)
		count(link->ucm, DCNT_IA_CM_ERR_DREQ_DUP);
	else if (state == LINK_REQUESTING)
		ucm_link_end(link, DAPL_END_REFUSED, dapl_no_bytes);
	else if (link->datagram)
		ucm_link_settle(link, LINK_OVER);
	else
		ucm_link_end(link, DAPL_END_DISCONNECTED, dapl_no_bytes);
}

void ucm_message_arrived(struct mailbox *mailbox, const struct message *message)
{
	struct ucm_device *ucm = container_of(mailbox, struct ucm_device, mailbox);
	struct dapl_link *link = ucm_link_find(ucm, message);

	path_count_received(&ucm->verbs, message);
	if (!link) {
		if (message->op == MESSAGE_REQUEST)
			new_request(ucm, message);
		else
			count(ucm, DCNT_IA_CM_ERR_UNEXPECTED);
		return;
	}

	switch (message->op) {
	case MESSAGE_REQUEST:
		request_repeated(link, message);
		break;
	case MESSAGE_REPLY:
		reply_arrived(link, message);
		break;
	case MESSAGE_REJECT:
	case MESSAGE_REFUSE:
		refusal_arrived(link, message);
		break;
	case MESSAGE_READY:
		if (link->state == LINK_REPLYING)
			establish(link, dapl_no_bytes);
		else
			count(ucm, DCNT_IA_CM_ERR_RTU_DUP);
		break;
	case MESSAGE_DISCONNECT:
		disconnect_arrived(link);
		break;
	case MESSAGE_DISCONNECTED:
		if (link->state == LINK_DISCONNECTING)
			ucm_link_settle(link, LINK_OVER);
		else
			count(ucm, DCNT_IA_CM_ERR_DREP_DUP);
		break;
	}
}
