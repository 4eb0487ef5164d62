/* SPDX-License-Identifier: BSD-2-Clause */
/* ucm's cm_ids: their names, retransmission and time-wait, and what the core asks of them. */
#include "providers/verbs/ucm/ucm.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ID_MASK ((UINT32_C(1) << 18) - 1)

/* The more answers are awaited, the longer each will take. */
#define WAIT_PER_CM_ID DAPL_MILLISECOND

/* A peer that sends MRAs is asked again after this many retries' backoff: 13 s by default. */
#define RETRIES_KEPT 5
/* A timer that fires this late shows that this process has been stopped. */
#define LATE_TIMER DAPL_SECOND
/* A live QP acknowledges a keepalive at once. This leaves time for the device to retransmit it. */
#define KEEPALIVE_ACK_TIMEOUTS 2
/* One retry in this many goes by RoCE v1, if the port has both versions. */
#define ROCE_V1_EVERY 3

/* A cm_id is named by the peer's CM QP and by the low 16 bits of both ports. */
struct cm_id_name {
	union ibv_gid gid; /* on Ethernet; elsewhere it may have been cut from the address */
	uint32_t cm_qp;
	uint32_t lid;
	uint32_t own_port;
	uint32_t peer_port;
};

static struct cm_id_name name_for(const struct ucm_device *ucm, const struct queue_address *where,
				  const struct message_endpoint *peer,
				  const struct message_endpoint *self)
{
	struct cm_id_name name = {
		.cm_qp = peer->cm_qp,
		.own_port = self->port & UINT16_MAX,
		.peer_port = peer->port & UINT16_MAX,
	};

	if (ucm->verbs.ethernet)
		name.gid = where->gid;
	else
		name.lid = where->lid;
	return name;
}

static struct cm_id_name name_of(const struct ucm_id *cm_id)
{
	return name_for(cm_id->ucm, &cm_id->peer_port, &cm_id->peer, &cm_id->self);
}

static bool ids_agree(uint32_t one, uint32_t other)
{
	return !one || !other || one == other;
}

/* Crossed connections can have the same name, and an earlier one can still be in time-wait. */
static bool is_for(const struct ucm_id *cm_id, const struct message *message)
{
	bool to_passive = message->op == MESSAGE_REQ || message->op == MESSAGE_RTU;
	bool to_active = message->op == MESSAGE_REP || message->op == MESSAGE_MRA ||
			 message->op == MESSAGE_CONSUMER_REJ ||
			 (message->op == MESSAGE_PROVIDER_REJ && !message->sender.id);

	return !(cm_id->active ? to_passive : to_active) &&
	       ids_agree(cm_id->self.id, message->receiver.id) &&
	       ids_agree(cm_id->peer.id, message->sender.id);
}

struct ucm_id *ucm_id_find(const struct ucm_device *ucm, const struct message *message)
{
	struct cm_id_name name =
		name_for(ucm, &message->source, &message->sender, &message->receiver);

	for (struct table_node *node = table_find(&ucm->cm_ids, table_mix(0, &name, sizeof(name)));
	     node; node = table_find_next(node)) {
		struct ucm_id *cm_id = container_of(node, struct ucm_id, by_name);
		struct cm_id_name other = name_of(cm_id);

		if (!memcmp(&name, &other, sizeof(name)) && is_for(cm_id, message))
			return cm_id;
	}
	return NULL;
}

static uint64_t key_of(const struct ucm_id *cm_id)
{
	struct cm_id_name name = name_of(cm_id);

	return table_mix(0, &name, sizeof(name));
}

/* Fails only if every port is in use towards the same listener. */
static bool choose_id(struct ucm_id *cm_id)
{
	struct ucm_device *ucm = cm_id->ucm;

	for (uint32_t tried = 0; tried <= UINT16_MAX; tried++) {
		ucm->last_id = (ucm->last_id + 1) & ID_MASK;
		if (!(ucm->last_id & UINT16_MAX))
			continue;
		cm_id->self.id = ucm->last_id;
		if (!cm_id->active)
			return true;
		cm_id->self.port = cm_id->self.id;
		if (!table_find(&ucm->cm_ids, key_of(cm_id)))
			return true;
	}
	return false;
}

void ucm_count_message(const struct ucm_device *ucm, const struct message *message, bool sent)
{
	static const DAT_IA_COUNTERS counters[][2] = {
		[MESSAGE_REQ] = { DCNT_IA_CM_REQ_RX, DCNT_IA_CM_REQ_TX },
		[MESSAGE_REP] = { DCNT_IA_CM_REP_RX, DCNT_IA_CM_REP_TX },
		[MESSAGE_CONSUMER_REJ] = { DCNT_IA_CM_USER_REJ_RX, DCNT_IA_CM_USER_REJ_TX },
		[MESSAGE_PROVIDER_REJ] = { DCNT_IA_CM_ERR_REJ_RX, DCNT_IA_CM_ERR_REJ_TX },
		[MESSAGE_RTU] = { DCNT_IA_CM_RTU_RX, DCNT_IA_CM_RTU_TX },
		[MESSAGE_DREQ] = { DCNT_IA_CM_DREQ_RX, DCNT_IA_CM_DREQ_TX },
		[MESSAGE_DREP] = { DCNT_IA_CM_DREP_RX, DCNT_IA_CM_DREP_TX },
		[MESSAGE_MRA] = { DCNT_IA_CM_MRA_RX, DCNT_IA_CM_MRA_TX },
	};
	struct dapl_adapter *adapter = ucm->verbs.base.adapter;

	if (message->op == MESSAGE_REQ && message->source.type == IBV_QPT_UD)
		dapl_count(adapter, sent ? DCNT_IA_CM_AH_REQ_TX : DCNT_IA_CM_AH_REQ_RX);
	else
		dapl_count(adapter, counters[message->op][sent]);
}

static int send_message(struct ucm_id *cm_id)
{
	struct message *message = &cm_id->message;

	message->sender = cm_id->self;
	message->receiver = cm_id->peer;
	ucm_count_message(cm_id->ucm, message, true);
	return cm_qp_send(&cm_id->ucm->cm_qp, &cm_id->peer_port, message);
}

int ucm_id_resend(struct ucm_id *cm_id)
{
	if (cm_id->message.retries < UINT8_MAX)
		cm_id->message.retries++;
	return send_message(cm_id);
}

void ucm_id_send(struct ucm_id *cm_id, enum message_op op)
{
	cm_id->message.op = op;
	cm_id->message.retries = 0;
	cm_id->message.data_size = 0;
	send_message(cm_id);
}

static void start_timer(struct ucm_id *cm_id, uint64_t wait)
{
	cm_id->due = dapl_now() + wait;
	dapl_timer_start(cm_id->ucm->verbs.base.loop, &cm_id->timer, wait);
}

/* The k-th retry comes 2^(k-1) times the first wait after the message itself. */
static void wait_for_answer(struct ucm_id *cm_id)
{
	const struct ucm_timeout *timeout = cm_id->timeout;
	const uint64_t first = timeout->first_wait + cm_id->ucm->awaiting * WAIT_PER_CM_ID;
	const uint32_t doublings = MIN(MAX(cm_id->retries, 1) - 1, 16);
	const uint64_t wait = MIN(first << doublings, timeout->silence_max - cm_id->silence);

	cm_id->silence += wait;
	start_timer(cm_id, wait);
}

static void reset_limits(struct ucm_id *cm_id)
{
	cm_id->silence = 0;
	cm_id->retries = MIN(cm_id->retries, MIN(RETRIES_KEPT, cm_id->timeout->retries / 2));
}

void ucm_id_extend_timeout(struct ucm_id *cm_id)
{
	ASSERT(cm_id->timeout);
	reset_limits(cm_id);
	wait_for_answer(cm_id);
}

static void retransmit(struct ucm_id *cm_id, enum dapl_cm_state state,
		       const struct ucm_timeout *timeout)
{
	ucm_id_set_state(cm_id, state);
	cm_id->timeout = timeout;
	cm_id->retries = 0;
	cm_id->silence = 0;
	cm_qp_expect(&cm_id->ucm->cm_qp, ++cm_id->ucm->awaiting);
	wait_for_answer(cm_id);
}

void ucm_id_set_state(struct ucm_id *cm_id, enum dapl_cm_state state)
{
	dapl_timer_stop(cm_id->ucm->verbs.base.loop, &cm_id->timer);
	cm_id->ucm->awaiting -= cm_id->timeout != NULL;
	cm_id->timeout = NULL;
	cm_id->base.state = state;
}

void ucm_id_end(struct ucm_id *cm_id, enum dapl_end_reason reason, struct dapl_bytes private_data)
{
	ucm_id_set_state(cm_id, DAPL_CM_CLOSED);
	if (cm_id->base.connection)
		dapl_connection_ended(cm_id->base.connection, reason, private_data);
}

void ucm_id_establish(struct ucm_id *cm_id, struct dapl_bytes private_data)
{
	ASSERT(cm_id->base.state == DAPL_CM_REQ_SENT || cm_id->base.state == DAPL_CM_REP_SENT);
	ucm_id_set_state(cm_id, DAPL_CM_ESTABLISHED);
	verbs_keepalive_start(verbs_qp_of(cm_id->base.qp));
	dapl_connection_established(cm_id->base.connection, private_data,
				    cm_id->datagram ? &cm_id->ah : NULL);
}

/*
 * A peer may have had the REP, lost its RTU and been stopped. Then its QP is connected, and
 * acknowledges a keepalive. That comes last, because a QP that is still in INIT ignores it, and
 * ours then fails. Returns false once it has gone unanswered.
 */
static bool try_keepalive(struct ucm_id *cm_id)
{
	struct verbs_qp *qp = verbs_qp_of(cm_id->base.qp);

	if (!cm_id->keepalive_sent) {
		cm_id->keepalive_sent = true;
		verbs_keepalive_send(qp);
		start_timer(cm_id, KEEPALIVE_ACK_TIMEOUTS * verbs_ack_timeout(qp->device));
		return true;
	}
	if (verbs_keepalive_poll(qp) != KEEPALIVE_ACKED)
		return false;
	ucm_id_establish(cm_id, dapl_no_bytes);
	return true;
}

static void give_up(struct ucm_id *cm_id)
{
	const bool replied = cm_id->base.state == DAPL_CM_REP_SENT;

	if (replied && !cm_id->datagram && try_keepalive(cm_id))
		return;
	dapl_count(cm_id->ucm->verbs.base.adapter, DCNT_IA_CM_ERR_TIMEOUT);
	cm_id->message.op = MESSAGE_PROVIDER_REJ;
	cm_id->message.data_size = 0;
	/* A stopped peer will find the REP in its queue, and must find this behind it. */
	if (replied)
		send_message(cm_id);
	ucm_id_end(cm_id, cm_id->active ? DAPL_END_UNREACHABLE : DAPL_END_BROKEN, dapl_no_bytes);
}

/* An address does not say which RoCE versions its port has, and one with only v1 drops v2. */
static void choose_roce_version(struct ucm_id *cm_id)
{
	const struct verbs_device *device = &cm_id->ucm->verbs;
	const union ibv_gid *peer = &cm_id->peer_port.gid;
	const bool try_v1 = cm_id->retries % ROCE_V1_EVERY == ROCE_V1_EVERY - 1;
	const struct verbs_gid *own =
		verbs_gid_towards(device, peer, try_v1) ?: verbs_gid_towards(device, peer, false);

	cm_id->peer_port.roce_v1 = own && verbs_gid_is_roce_v1(device, own);
	cm_id->message.source.roce_v1 = cm_id->peer_port.roce_v1;
}

static void answer_overdue(struct dapl_timer *timer)
{
	static const DAT_IA_COUNTERS retry_counters[] = {
		[DAPL_CM_REQ_SENT] = DCNT_IA_CM_ERR_REQ_RETRY,
		[DAPL_CM_REP_SENT] = DCNT_IA_CM_ERR_REP_RETRY,
		[DAPL_CM_DREQ_SENT] = DCNT_IA_CM_ERR_DREQ_RETRY,
	};
	struct ucm_id *cm_id = container_of(timer, struct ucm_id, timer);

	ASSERT(cm_id->timeout);
	/* The peer may have been stopped with us, or its answer may be in our queue unread. */
	if (dapl_now() > cm_id->due + LATE_TIMER)
		reset_limits(cm_id);
	if (cm_id->retries >= cm_id->timeout->retries ||
	    cm_id->silence >= cm_id->timeout->silence_max) {
		give_up(cm_id);
		return;
	}
	dapl_count(cm_id->ucm->verbs.base.adapter, retry_counters[cm_id->base.state]);
	cm_id->retries++;
	if (cm_id->base.state == DAPL_CM_REQ_SENT)
		choose_roce_version(cm_id);
	ucm_id_resend(cm_id);
	wait_for_answer(cm_id);
}

struct ucm_id *ucm_id_create(struct ucm_device *ucm, const struct queue_address *peer_port,
			     struct message_endpoint peer, const struct message_endpoint *listener)
{
	struct ucm_id *cm_id = malloc(sizeof(*cm_id));

	if (!cm_id)
		return NULL;
	*cm_id = (struct ucm_id){
		.ucm = ucm,
		.active = !listener,
		.self = { .cm_qp = ucm->cm_qp.qp->qp_num, .port = listener ? listener->port : 0 },
		.peer = peer,
		.peer_port = { peer_port->gid, peer.cm_qp, verbs_lid(&ucm->verbs, peer_port->lid),
			       IBV_QPT_UD, peer_port->roce_v1 },
		.timer.expired = answer_overdue,
	};
	if (!choose_id(cm_id)) {
		free(cm_id);
		return NULL;
	}
	cm_id->ah.ia_addr = address_publish(&cm_id->peer_port).ipv6;
	list_init(&cm_id->node);
	table_insert(&ucm->cm_ids, &cm_id->by_name, key_of(cm_id));
	return cm_id;
}

void ucm_id_free(struct ucm_id *cm_id)
{
	ucm_id_set_state(cm_id, DAPL_CM_CLOSED);
	list_remove(&cm_id->node);
	table_remove(&cm_id->ucm->cm_ids, &cm_id->by_name);
	free(cm_id);
}

void ucm_timewait_expired(struct dapl_timer *timewait_timer)
{
	struct ucm_device *ucm = container_of(timewait_timer, struct ucm_device, timewait_timer);
	uint64_t now = dapl_now();

	list_for_each_safe(&ucm->closed, struct ucm_id, cm_id, node) {
		if (cm_id->timewait_end > now) {
			dapl_timer_start(ucm->verbs.base.loop, timewait_timer,
					 MAX(cm_id->timewait_end - now, DAPL_SECOND));
			return;
		}
		ucm_id_free(cm_id);
	}
}

static void fail(struct ucm_id *cm_id, const char *step, int error)
{
	log_topic(DAPL_LOG_CM, "cannot %s: %s", step, strerror(error));
	dapl_count(cm_id->ucm->verbs.base.adapter, DCNT_IA_CM_ERR);
	ucm_id_end(cm_id, DAPL_END_UNREACHABLE, dapl_no_bytes);
}

int ucm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created)
{
	struct ucm_device *ucm = ucm_of(qp->pd->device);
	struct message_endpoint peer = { .port = qualifier & UINT16_MAX };
	struct queue_address where;
	const struct verbs_gid *own;
	struct ucm_id *cm_id;
	int error = EHOSTUNREACH;

	if (!address_read(&where, address))
		return EAFNOSUPPORT;
	peer.cm_qp = where.queue_pair;
	cm_id = ucm_id_create(ucm, &where, peer, NULL);
	if (!cm_id)
		return ENOMEM;
	cm_id->base.qp = qp;
	cm_id->base.connection = connection;
	cm_id->datagram = verbs_qp_of(qp)->datagram;
	*created = &cm_id->base;

	where.queue_pair = 0;
	cm_id->message = (struct message){
		.version = MESSAGE_VERSION,
		.op = MESSAGE_REQ,
		.takes_mra = true,
		.destination = address_pack(&where),
	};
	cm_id->message.destination.any.sa_family = AF_INET6;
	message_set_data(&cm_id->message, private_data);
	own = verbs_gid_towards(&ucm->verbs, &where.gid, false);
	if (own) {
		path_describe_qp(&cm_id->message, verbs_qp_of(qp), own);
		error = send_message(cm_id);
	}
	if (error)
		fail(cm_id, "send the request", error);
	else
		retransmit(cm_id, DAPL_CM_REQ_SENT, &ucm->request_timeout);
	return 0;
}

/* Replaces the request that a cm_id holds with the start of an answer to it. */
static void begin_answer(struct ucm_id *cm_id, enum message_op op, struct dapl_bytes private_data)
{
	struct message answer = {
		.version = MIN(cm_id->message.version, MESSAGE_VERSION),
		.op = op,
		.source = address_unpack(&cm_id->message.destination),
		.destination = address_pack(&cm_id->message.source),
	};

	message_set_data(&answer, private_data);
	cm_id->message = answer;
}

void ucm_accept(struct dapl_cm_id *base, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data)
{
	struct ucm_id *cm_id = container_of(base, struct ucm_id, base);
	const struct message request = cm_id->message;
	int error;

	cm_id->base.qp = qp;
	cm_id->base.connection = connection;
	if (cm_id->base.state != DAPL_CM_REQ_RCVD) {
		ucm_id_end(cm_id, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	begin_answer(cm_id, MESSAGE_REP, private_data);
	error = path_accept(verbs_qp_of(qp), &request, &cm_id->message, &cm_id->ah);
	if (!error)
		error = send_message(cm_id);
	if (error) {
		ucm_id_send(cm_id, MESSAGE_PROVIDER_REJ);
		fail(cm_id, "accept", error);
		return;
	}
	retransmit(cm_id, DAPL_CM_REP_SENT, &cm_id->ucm->reply_timeout);
}

static void send_rej(struct ucm_id *cm_id, enum message_op op, struct dapl_bytes private_data)
{
	begin_answer(cm_id, op, private_data);
	send_message(cm_id);
	ucm_id_set_state(cm_id, DAPL_CM_CLOSED);
}

void ucm_reject(struct dapl_cm_id *base, struct dapl_bytes private_data)
{
	struct ucm_id *cm_id = container_of(base, struct ucm_id, base);

	if (cm_id->base.state == DAPL_CM_REQ_RCVD)
		send_rej(cm_id, MESSAGE_CONSUMER_REJ, private_data);
}

static void disconnect(struct ucm_id *cm_id)
{
	ucm_id_send(cm_id, MESSAGE_DREQ);
	retransmit(cm_id, DAPL_CM_DREQ_SENT, &cm_id->ucm->disconnect_timeout);
}

static void send_close(struct ucm_id *cm_id)
{
	switch (cm_id->base.state) {
	case DAPL_CM_REQ_SENT:
		/* Should a reply still come, this is the answer to it. */
		cm_id->message.op = MESSAGE_PROVIDER_REJ;
		cm_id->message.data_size = 0;
		break;
	case DAPL_CM_REQ_RCVD:
		send_rej(cm_id, MESSAGE_PROVIDER_REJ, dapl_no_bytes);
		break;
	case DAPL_CM_REP_SENT:
	case DAPL_CM_ESTABLISHED:
		/* A peer that has had the reply holds the connection to be established. */
		if (cm_id->base.state == DAPL_CM_REP_SENT || !cm_id->datagram) {
			disconnect(cm_id);
			return;
		}
		break;
	default:
		break;
	}
	ucm_id_set_state(cm_id, DAPL_CM_CLOSED);
}

/* The cm_id stays in time-wait, so that a duplicate is answered and starts nothing new. */
void ucm_cm_id_close(struct dapl_cm_id *base, bool)
{
	struct ucm_id *cm_id = container_of(base, struct ucm_id, base);
	struct ucm_device *ucm = cm_id->ucm;

	cm_id->base.connection = NULL;
	cm_id->base.qp = NULL;
	send_close(cm_id);
	cm_id->timewait_end = dapl_now() + ucm->time_wait;
	if (list_empty(&ucm->closed))
		dapl_timer_start(ucm->verbs.base.loop, &ucm->timewait_timer, ucm->time_wait);
	list_append(&ucm->closed, &cm_id->node);
}
