/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The mock's links. Each stream keeps its order, as carrier.h demands. The streams, the directions,
 * and the acks and credits that travel alone are delayed independently of each other.
 */
#include "dapl/adapter.h"
#include "providers/swrc/requester.h"
#include "providers/swrc/responder.h"
#include "test/conformance/harness/harness.h"
#include "test/unit/swrc/link.h"

#include <stdlib.h>

enum action {
	DELIVER_REQUEST,
	DELIVER_RESPONSE,
	DELIVER_UPDATE,
	SERVE,
	ADVANCE,
	NOTICE_CLOSURE,
	VOLUNTEER_UPDATE,
	ACTIONS,
};

static struct mock_options next_options;
static uint64_t random_state;
static struct list qps = { &qps, &qps };
static uint32_t qp_count;
static struct dapl_adapter *adapter;
/* It rises with everything that may let something else happen. */
static unsigned int activity;

static uint32_t below(size_t bound)
{
	return random_below(&random_state, bound);
}

static struct mock_qp *mock_qp(const struct swrc_qp *qp)
{
	return container_of(qp, struct mock_qp, base);
}

static struct mock_update current_update(const struct swrc_qp *qp)
{
	return (struct mock_update){ { qp->rx_psn[SWRC_REQUESTS], qp->rx_psn[SWRC_RESPONSES] },
				     qp->receives_posted };
}

static void process_update(struct swrc_qp *qp, const struct mock_update *update)
{
	swrc_process_ack(qp, SWRC_REQUESTS, update->acks[SWRC_REQUESTS]);
	swrc_process_ack(qp, SWRC_RESPONSES, update->acks[SWRC_RESPONSES]);
	swrc_process_credits(qp, update->credits);
}

/* Acks and credits are cumulative, so the newest may take the place of any other. */
static void send_update(const struct mock_qp *qp)
{
	struct mock_port *to = qp->peer;
	const uint32_t slot =
		to->update_count < MOCK_UPDATES_MAX ? to->update_count++ : below(MOCK_UPDATES_MAX);

	to->updates[slot] = current_update(&qp->base);
	activity++;
}

static struct mock_packet *packet_at(struct mock_port *port, enum swrc_stream stream, uint32_t psn)
{
	return &port->packets[stream][psn % MOCK_WINDOW_MAX];
}

static inline uint32_t carrier_mtu(const struct swrc_qp *qp)
{
	return mock_qp(qp)->link->options.mtu;
}

/* Only the packet that fills the window asks for an ack, which is the least that a carrier may. */
static inline unsigned char *carrier_reserve(struct swrc_qp *qp, enum swrc_stream stream,
					     struct swrc_header *header)
{
	const uint32_t room = mock_qp(qp)->link->options.window - swrc_unacked(qp, stream);

	assert_true(header->size <= carrier_mtu(qp));
	if (!room)
		return NULL;
	if (room == 1)
		header->flags |= SWRC_ACK_REQ;
	return packet_at(mock_qp(qp)->peer, stream, qp->tx[stream].psn)->payload;
}

static inline void carrier_send(struct swrc_qp *qp, enum swrc_stream stream,
				const struct swrc_header *header)
{
	struct mock_port *to = mock_qp(qp)->peer;
	struct mock_packet *packet = packet_at(to, stream, qp->tx[stream].psn);

	packet->header = *header;
	packet->update = current_update(qp);
	to->sent[stream] = ++qp->tx[stream].psn;
	activity++;
}

static inline bool carrier_peer_may_miss(struct swrc_qp *qp)
{
	return !mock_qp(qp)->peer->qp;
}

static inline bool carrier_peek(struct swrc_qp *qp, enum swrc_stream stream,
				struct swrc_packet *packet)
{
	struct mock_port *port = mock_qp(qp)->port;
	const uint32_t psn = qp->rx_psn[stream];
	const struct mock_packet *next = packet_at(port, stream, psn);

	if (psn == port->arrived[stream])
		return false;
	*packet = (struct swrc_packet){ next->header, next->payload, psn + 1 };
	process_update(qp, &next->update);
	return true;
}

/* The payload is spoilt, so that a late use of it shows. */
static inline void carrier_consume(struct swrc_qp *qp, enum swrc_stream stream,
				   const struct swrc_packet *packet)
{
	memset(packet_at(mock_qp(qp)->port, stream, packet->next_psn - 1)->payload, 0,
	       MOCK_MTU_MAX);
	activity++;
}

static inline void carrier_ack(struct swrc_qp *qp, enum swrc_stream, bool requested)
{
	if (requested)
		send_update(mock_qp(qp));
}

/* Acks and credits are never there to be looked for: they arrive. */
static inline bool carrier_refresh(struct swrc_qp *, const struct dapl_wr *)
{
	return false;
}

static inline enum swrc_protocol carrier_choose(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	if (!mock_qp(qp)->link->options.offload || wr->length <= DAPL_INLINE_SIZE)
		return SWRC_BY_PACKETS;
	if ((wr->op == DAPL_OP_WRITE || wr->op == DAPL_OP_READ) &&
	    wr == dapl_oldest_request(&qp->base) && !swrc_unacked(qp, SWRC_REQUESTS) && below(2))
		return SWRC_BY_DIRECT_COPY;
	return below(2) ? SWRC_BY_RENDEZVOUS : SWRC_BY_PACKETS;
}

static inline void carrier_fragments_sent(struct swrc_qp *, const struct dapl_wr *)
{
}

static enum swrc_result copy_with_peer(const struct swrc_qp *qp, struct swrc_sg_list local,
				       struct swrc_sg_list remote, uint32_t length, bool outward)
{
	const struct mock_qp *peer = mock_qp(qp)->peer->qp;
	unsigned char bytes[length];

	if (!peer)
		return SWRC_BLOCKED;
	if (outward && !swrc_gather_any(&qp->scope, local, 0, bytes, length))
		return SWRC_BAD_LOCAL_MEMORY;
	if (outward ? !swrc_scatter_any(&peer->base.scope, remote, 0, bytes, length) :
		      !swrc_gather_any(&peer->base.scope, remote, 0, bytes, length))
		return SWRC_BAD_REMOTE_MEMORY;
	if (!outward && !swrc_scatter_any(&qp->scope, local, 0, bytes, length))
		return SWRC_BAD_LOCAL_MEMORY;
	activity++;
	return SWRC_DONE;
}

static inline enum swrc_result carrier_copy_direct(struct swrc_qp *qp, const struct dapl_wr *wr)
{
	const enum swrc_op op = swrc_wr_op(wr);
	const DAT_LMR_TRIPLET remote = { wr->remote_address, wr->length, wr->remote_key };

	if (!below(4))
		return SWRC_DECLINED;
	return copy_with_peer(qp, swrc_wr_sg_list(wr, swrc_requester_access(op)),
			      (struct swrc_sg_list){ &remote, 1, swrc_responder_access(op) },
			      wr->length, op == SWRC_WRITE);
}

static inline enum swrc_result carrier_transfer(struct swrc_qp *qp,
						const struct swrc_transfer *transfer)
{
	if (below(2)) {
		activity++;
		return SWRC_BLOCKED;
	}
	return copy_with_peer(qp, transfer->local, transfer->remote, transfer->length,
			      transfer->op == SWRC_READ);
}

static inline void carrier_rendezvous_done(struct swrc_qp *, const struct dapl_wr *)
{
}

int dapl_qp_post_send(struct dapl_qp *qp, struct dapl_wr *wr)
{
	swrc_post_send(swrc_qp(qp), wr);
	return 0;
}

bool dapl_qp_send_eager(struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment)
{
	return segment->segment_length <= carrier_mtu(swrc_qp(qp)) &&
	       swrc_send_eager(swrc_qp(qp), segment);
}

static void resume(struct swrc_qp *qp)
{
	swrc_serve(qp, MOCK_WINDOW_MAX, false);
}

/* The peer would time the drain by the clock, and no test here may depend on that. */
static void announce_drain(struct swrc_qp *)
{
}

static const struct swrc_carrier carrier = { .resume = resume, .announce_drain = announce_drain };

/* Before either end closes: whatever has been sent reaches it. */
static void take_everything(struct mock_qp *qp)
{
	swrc_qp_close(&qp->base);
	memcpy(qp->port->arrived, qp->port->sent, sizeof(qp->port->arrived));
	if (!qp->peer->qp)
		process_update(&qp->base, &qp->peer->last_update);
	resume(&qp->base);
	swrc_advance(&qp->base, true);
}

static void deliver_packet(struct mock_port *port, enum swrc_stream stream)
{
	if (port->arrived[stream] == port->sent[stream])
		return;
	port->arrived[stream]++;
	activity++;
}

static void deliver_update(struct mock_qp *qp)
{
	struct mock_port *port = qp->port;
	struct mock_update *update;

	if (!port->update_count)
		return;
	update = &port->updates[below(port->update_count)];
	process_update(&qp->base, update);
	*update = port->updates[--port->update_count];
	activity++;
}

static void act(struct mock_qp *qp, enum action action)
{
	dapl_qp_lock(&qp->base.base);
	switch (action) {
	case DELIVER_REQUEST:
	case DELIVER_RESPONSE:
		deliver_packet(qp->port,
			       action == DELIVER_REQUEST ? SWRC_REQUESTS : SWRC_RESPONSES);
		break;
	case DELIVER_UPDATE:
		deliver_update(qp);
		break;
	case SERVE:
		swrc_serve(&qp->base, 1 + below(MOCK_WINDOW_MAX), below(2));
		break;
	case ADVANCE:
		activity += swrc_advance(&qp->base, below(2));
		break;
	case NOTICE_CLOSURE:
		if (qp->peer->qp)
			break;
		take_everything(qp);
		swrc_peer_closed(&qp->base, qp->peer->broken, qp->peer->nak);
		break;
	default:
		send_update(qp);
	}
}

void mock_configure(struct mock_options options)
{
	assert_true(options.mtu >= MOCK_MTU_MIN && options.mtu <= MOCK_MTU_MAX);
	assert_true(options.window && options.window <= MOCK_WINDOW_MAX);
	next_options = options;
	random_state = ~options.seed;
}

/* An action that is held for many steps lets the others overtake it by a whole window. */
void mock_step(void)
{
	uint32_t chosen;

	dapl_adapter_lock(adapter);
	chosen = below(MAX(qp_count, 1));
	list_for_each(&qps, struct mock_qp, qp, node) {
		const enum action action = below(ACTIONS);

		if (chosen--)
			continue;
		if (!below(64)) {
			qp->held_actions = below(1U << ACTIONS);
			qp->held_actions &= below(1U << ACTIONS);
		}
		if (!(qp->held_actions & 1U << action) && (action != VOLUNTEER_UPDATE || !below(4)))
			act(qp, action);
	}
	dapl_adapter_unlock(adapter);
}

/* The core closes a QP, which takes it off the list, only when the adapter is unlocked. */
static void act_everywhere(enum action action)
{
	dapl_adapter_lock(adapter);
	list_for_each(&qps, struct mock_qp, qp, node)
		act(qp, action);
	dapl_adapter_unlock(adapter);
}

void mock_settle(void)
{
	unsigned int before;

	do {
		before = activity;
		for (enum action action = 0; action < VOLUNTEER_UPDATE; action++)
			act_everywhere(action);
	} while (activity != before);
}

void mock_share_credits(void)
{
	act_everywhere(VOLUNTEER_UPDATE);
	for (uint32_t i = 0; i < MOCK_UPDATES_MAX; i++)
		act_everywhere(DELIVER_UPDATE);
}

/* Leaves the counters where a long run would have. An SRQ has given no credits in that time. */
static void age(struct mock_qp *mock, const struct swrc_qp *peer)
{
	const struct mock_options *options = &mock->link->options;
	const uint32_t psn = options->first_psn;
	struct swrc_qp *qp = &mock->base;

	for (size_t stream = 0; stream < SWRC_STREAMS; stream++) {
		qp->tx[stream] = (struct swrc_tx){ psn, psn };
		qp->rx_psn[stream] = mock->port->sent[stream] = mock->port->arrived[stream] = psn;
	}
	qp->retired_psn = psn;
	qp->credits_used = qp->credits_retired = options->first_message;
	qp->credits = peer->srq ? 0 : options->first_message;
	qp->receives_posted += qp->srq ? 0 : options->first_message;
}

void mock_link_create(struct dapl_qp *active, struct dapl_qp *passive)
{
	struct swrc_qp *const ends[] = { swrc_qp(active), swrc_qp(passive) };
	struct mock_link *link = calloc(1, sizeof(*link));

	assert_non_null(link);
	link->options = next_options;
	adapter = active->pd->device->adapter;
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct mock_qp *qp = mock_qp(ends[i]);

		dapl_qp_lock(&qp->base.base);
		qp->link = link;
		qp->port = &link->ports[i];
		qp->peer = &link->ports[1 - i];
		qp->port->qp = qp;
		age(qp, ends[1 - i]);
		swrc_qp_attach(&qp->base, &carrier,
			       link->options.eager ? &qp->port->eager_limit : NULL,
			       &qp->peer->eager_limit);
		list_append(&qps, &qp->node);
		qp_count++;
	}
}

void mock_link_leave(struct dapl_qp *base, bool broken)
{
	struct mock_qp *qp = mock_qp(swrc_qp(base));

	if (!qp->link)
		return;
	take_everything(qp);
	qp->port->last_update = current_update(&qp->base);
	qp->port->nak = qp->base.nak;
	qp->port->broken = broken || qp->base.nak;
	qp->port->qp = NULL;
	swrc_qp_detach(&qp->base);
	list_remove(&qp->node);
	qp_count--;
	if (!qp->peer->qp)
		free(qp->link);
	qp->link = NULL;
	activity++;
}
