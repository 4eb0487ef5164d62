/* SPDX-License-Identifier: BSD-2-Clause */
/* ucm's links: their names, retransmission and time-wait, and what the core asks of them. */
#include "providers/verbs/ucm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ID_MASK ((UINT32_C(1) << 18) - 1)

/* The more answers are awaited, the longer each will take. */
#define WAIT_PER_LINK DAPL_MILLISECOND

/* A link is named by the peer's mailbox and by the low 16 bits of both ports. */
struct link_name {
	union ibv_gid gid; /* on Ethernet; elsewhere it may have been cut from the address */
	uint32_t mailbox;
	uint32_t lid;
	uint32_t own_port;
	uint32_t peer_port;
};

static struct link_name name_for(const struct ucm_device *ucm, const struct queue_address *where,
				 const struct message_party *peer, const struct message_party *self)
{
	struct link_name name = {
		.mailbox = peer->mailbox,
		.own_port = self->port & UINT16_MAX,
		.peer_port = peer->port & UINT16_MAX,
	};

	if (ucm->verbs.ethernet)
		name.gid = where->gid;
	else
		name.lid = where->lid;
	return name;
}

static struct link_name name_of(const struct dapl_link *link)
{
	return name_for(link->ucm, &link->peer_port, &link->peer, &link->self);
}

static bool ids_agree(uint32_t one, uint32_t other)
{
	return !one || !other || one == other;
}

/* Crossed connections can have the same name, and an earlier one can still be in time-wait. */
static bool is_for(const struct dapl_link *link, const struct message *message)
{
	bool to_passive = message->op == MESSAGE_REQUEST || message->op == MESSAGE_READY;
	bool to_active = message->op == MESSAGE_REPLY || message->op == MESSAGE_REJECT ||
			 (message->op == MESSAGE_REFUSE && !message->sender.id);

	return !(link->active ? to_passive : to_active) &&
	       ids_agree(link->self.id, message->receiver.id) &&
	       ids_agree(link->peer.id, message->sender.id);
}

struct dapl_link *ucm_link_find(const struct ucm_device *ucm, const struct message *message)
{
	struct link_name name =
		name_for(ucm, &message->source, &message->sender, &message->receiver);

	for (struct table_node *node = table_find(&ucm->links, table_mix(0, &name, sizeof(name)));
	     node; node = table_find_next(node)) {
		struct dapl_link *link = container_of(node, struct dapl_link, by_name);
		struct link_name other = name_of(link);

		if (!memcmp(&name, &other, sizeof(name)) && is_for(link, message))
			return link;
	}
	return NULL;
}

static uint64_t key_of(const struct dapl_link *link)
{
	struct link_name name = name_of(link);

	return table_mix(0, &name, sizeof(name));
}

/* Fails only if every port is in use towards the same listener. */
static bool choose_id(struct dapl_link *link)
{
	struct ucm_device *ucm = link->ucm;

	for (uint32_t tried = 0; tried <= UINT16_MAX; tried++) {
		ucm->last_id = (ucm->last_id + 1) & ID_MASK;
		if (!(ucm->last_id & UINT16_MAX))
			continue;
		link->self.id = ucm->last_id;
		if (!link->active)
			return true;
		link->self.port = link->self.id;
		if (!table_find(&ucm->links, key_of(link)))
			return true;
	}
	return false;
}

static int send_message(struct dapl_link *link)
{
	struct message *message = &link->message;

	message->sender = link->self;
	message->receiver = link->peer;
	path_count_sent(&link->ucm->verbs, message);
	return mailbox_send(&link->ucm->mailbox, &link->peer_port, message);
}

int ucm_link_repeat(struct dapl_link *link)
{
	if (link->message.retries < UINT8_MAX)
		link->message.retries++;
	return send_message(link);
}

void ucm_link_say(struct dapl_link *link, enum message_op op)
{
	link->message.op = op;
	link->message.retries = 0;
	link->message.data_size = 0;
	send_message(link);
}

/* The k-th repeat comes 2^k first waits after the message itself. */
static void wait_for_answer(struct dapl_link *link)
{
	uint64_t wait = link->patience->first_wait + link->ucm->awaiting * WAIT_PER_LINK;
	unsigned int doublings = link->message.retries ? link->message.retries - 1U : 0;

	dapl_timer_start(link->ucm->verbs.adapter, &link->timer, wait << MIN(doublings, 16));
}

static void insist(struct dapl_link *link, enum link_state state,
		   const struct ucm_patience *patience)
{
	ucm_link_settle(link, state);
	link->patience = patience;
	mailbox_expect(&link->ucm->mailbox, ++link->ucm->awaiting);
	wait_for_answer(link);
}

void ucm_link_settle(struct dapl_link *link, enum link_state state)
{
	dapl_timer_stop(&link->timer);
	link->ucm->awaiting -= link->patience != NULL;
	link->patience = NULL;
	link->state = state;
}

void ucm_link_end(struct dapl_link *link, enum dapl_ending ending, struct dapl_bytes private_data)
{
	ucm_link_settle(link, LINK_OVER);
	if (link->connection)
		dapl_connection_ended(link->connection, ending, private_data);
}

static void answer_overdue(struct dapl_timer *timer)
{
	static const DAT_IA_COUNTERS repeats[] = {
		[LINK_REQUESTING] = DCNT_IA_CM_ERR_REQ_RETRY,
		[LINK_REPLYING] = DCNT_IA_CM_ERR_REP_RETRY,
		[LINK_DISCONNECTING] = DCNT_IA_CM_ERR_DREQ_RETRY,
	};
	struct dapl_link *link = container_of(timer, struct dapl_link, timer);
	struct dapl_adapter *adapter = link->ucm->verbs.adapter;

	if (link->message.retries < link->patience->retries) {
		dapl_count(adapter, repeats[link->state]);
		ucm_link_repeat(link);
		wait_for_answer(link);
		return;
	}
	dapl_count(adapter, DCNT_IA_CM_ERR_TIMEOUT);
	link->message.op = MESSAGE_REFUSE;
	link->message.data_size = 0;
	ucm_link_end(link, link->active ? DAPL_END_UNREACHABLE : DAPL_END_BROKEN, dapl_no_bytes);
}

struct dapl_link *ucm_link_create(struct ucm_device *ucm, const struct queue_address *peer_port,
				  struct message_party peer, const struct message_party *listener)
{
	struct dapl_link *link = malloc(sizeof(*link));

	if (!link)
		return NULL;
	*link = (struct dapl_link){
		.ucm = ucm,
		.active = !listener,
		.self = { .mailbox = ucm->mailbox.qp->qp_num,
			  .port = listener ? listener->port : 0 },
		.peer = peer,
		.peer_port = { peer_port->gid, peer.mailbox, peer_port->lid, IBV_QPT_UD },
		.timer.expired = answer_overdue,
	};
	if (!choose_id(link)) {
		free(link);
		return NULL;
	}
	link->route.ia_addr = address_publish(&link->peer_port).ipv6;
	list_init(&link->node);
	table_insert(&ucm->links, &link->by_name, key_of(link));
	return link;
}

void ucm_link_free(struct dapl_link *link)
{
	ucm_link_settle(link, LINK_OVER);
	list_remove(&link->node);
	table_remove(&link->ucm->links, &link->by_name);
	free(link);
}

void ucm_reap(struct dapl_timer *reaper)
{
	struct ucm_device *ucm = container_of(reaper, struct ucm_device, reaper);
	uint64_t now = dapl_now();

	list_for_each_safe(&ucm->closed, struct dapl_link, link, node) {
		if (link->forgotten_at > now) {
			dapl_timer_start(ucm->verbs.adapter, reaper,
					 MAX(link->forgotten_at - now, DAPL_SECOND));
			return;
		}
		ucm_link_free(link);
	}
}

static void fail(struct dapl_link *link, const char *step, int error)
{
	log_topic(DAPL_LOG_CM, "cannot %s: %s", step, strerror(error));
	dapl_count(link->ucm->verbs.adapter, DCNT_IA_CM_ERR);
	ucm_link_end(link, DAPL_END_UNREACHABLE, dapl_no_bytes);
}

int ucm_connect(struct dapl_channel *channel, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_link **created)
{
	struct ucm_device *ucm = ucm_of(channel->device);
	struct message_party peer = { .port = qualifier & UINT16_MAX };
	struct queue_address where;
	const struct verbs_gid *own;
	struct dapl_link *link;
	int error = EHOSTUNREACH;

	if (!address_read(&where, address))
		return EAFNOSUPPORT;
	peer.mailbox = where.queue_pair;
	link = ucm_link_create(ucm, &where, peer, NULL);
	if (!link)
		return ENOMEM;
	link->channel = channel;
	link->connection = connection;
	link->datagram = channel->datagram;
	*created = link;

	where.queue_pair = 0;
	link->message = (struct message){
		.version = MESSAGE_VERSION,
		.op = MESSAGE_REQUEST,
		.destination = address_pack(&where),
	};
	link->message.destination.any.sa_family = AF_INET6;
	message_set_data(&link->message, private_data);
	own = verbs_gid_towards(channel->device, &where.gid);
	if (own) {
		path_offer(&link->message, channel, own);
		error = send_message(link);
	}
	if (error)
		fail(link, "send the request", error);
	else
		insist(link, LINK_REQUESTING, &ucm->request_patience);
	return 0;
}

/* Replaces the request that a link holds with the start of an answer to it. */
static void begin_answer(struct dapl_link *link, enum message_op op, struct dapl_bytes private_data)
{
	struct message answer = {
		.version = MIN(link->message.version, MESSAGE_VERSION),
		.op = op,
		.source = address_unpack(&link->message.destination),
		.destination = address_pack(&link->message.source),
	};

	message_set_data(&answer, private_data);
	link->message = answer;
}

void ucm_accept(struct dapl_link *link, struct dapl_channel *channel,
		struct dapl_connection *connection, struct dapl_bytes private_data)
{
	struct message request = link->message;
	int error;

	link->channel = channel;
	link->connection = connection;
	if (link->state != LINK_ASKED) {
		ucm_link_end(link, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	begin_answer(link, MESSAGE_REPLY, private_data);
	error = path_accept(channel, &request, &link->message, &link->route);
	if (!error)
		error = send_message(link);
	if (error) {
		ucm_link_say(link, MESSAGE_REFUSE);
		fail(link, "accept", error);
		return;
	}
	insist(link, LINK_REPLYING, &link->ucm->reply_patience);
}

static void decline(struct dapl_link *link, enum message_op op, struct dapl_bytes private_data)
{
	begin_answer(link, op, private_data);
	send_message(link);
	ucm_link_settle(link, LINK_OVER);
}

void ucm_reject(struct dapl_link *link, struct dapl_bytes private_data)
{
	if (link->state == LINK_ASKED)
		decline(link, MESSAGE_REJECT, private_data);
}

static void disconnect(struct dapl_link *link)
{
	ucm_link_say(link, MESSAGE_DISCONNECT);
	insist(link, LINK_DISCONNECTING, &link->ucm->disconnect_patience);
}

static void take_leave(struct dapl_link *link)
{
	switch (link->state) {
	case LINK_REQUESTING:
		/* Should a reply still come, this is the answer to it. */
		link->message.op = MESSAGE_REFUSE;
		link->message.data_size = 0;
		break;
	case LINK_ASKED:
		decline(link, MESSAGE_REFUSE, dapl_no_bytes);
		break;
	case LINK_REPLYING:
	case LINK_ESTABLISHED:
		/* A peer that has had the reply holds the connection to be established. */
		if (link->state == LINK_REPLYING || !link->datagram) {
			disconnect(link);
			return;
		}
		break;
	default:
		break;
	}
	ucm_link_settle(link, LINK_OVER);
}

/* The link stays in time-wait, so that a repeated message is answered and starts nothing new. */
void ucm_link_close(struct dapl_link *link, bool broken)
{
	struct ucm_device *ucm = link->ucm;

	(void)broken;
	link->connection = NULL;
	link->channel = NULL;
	take_leave(link);
	link->forgotten_at = dapl_now() + ucm->time_wait;
	if (list_empty(&ucm->closed))
		dapl_timer_start(ucm->verbs.adapter, &ucm->reaper, ucm->time_wait);
	list_append(&ucm->closed, &link->node);
}
