/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Connections through RDMA-CM. A channel's queue pair exists before its id does, so it is never
 * attached to the id: the kernel supplies the attributes, and we apply them.
 */
#include "providers/verbs/cma.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define EVENT_BATCH 32
#define REJECTED_INVALID_SERVICE_ID 8 /* InfiniBand's word for "nobody listens" */

/* Versions of DAT and of the provider. They mark a rejection as the consumer's. */
static const uint8_t reject_prefix[] = { 2, 0, 2, 0 };

enum link_state {
	LINK_RESOLVING,
	LINK_REQUESTING,
	LINK_ASKED,
	LINK_ACCEPTING,
	LINK_ESTABLISHED,
	LINK_OVER,
	LINK_DEPARTING,
};

struct dapl_listener {
	struct rdma_cm_id *id;
	struct dapl_sp *sp;
};

struct dapl_link {
	struct rdma_cm_id *id;
	struct cma_device *cma;
	struct dapl_channel *channel;
	struct dapl_connection *connection;
	enum link_state state;
	uint32_t retries; /* made so far, of the present step */
	union dapl_address peer;
	struct rdma_conn_param param;
	uint8_t private_data[CMA_CONNECT_DATA_MAX];
	struct list node;
};

static uint16_t port_of(DAT_CONN_QUAL qualifier)
{
	return (uint16_t)(qualifier <= UINT16_MAX ? qualifier : qualifier % 32001 + 33534);
}

/* The peer's idea of a link-local address's interface means nothing here. */
static bool localise(const struct cma_device *cma, union dapl_address *to,
		     const union dapl_address *from, uint16_t port)
{
	if (!inet_copy(to, &from->any, port))
		return false;
	if (inet_is_loopback(to))
		inet_copy(to, &cma->address.any, port);
	if (to->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&to->ipv6.sin6_addr))
		to->ipv6.sin6_scope_id = cma->interface;
	return true;
}

static bool on_our_port(const struct cma_device *cma, const struct rdma_cm_id *id)
{
	return id->verbs == cma->anchor->verbs && id->port_num == cma->anchor->port_num;
}

static void count(const struct dapl_link *link, DAT_IA_COUNTERS counter)
{
	dapl_count(link->cma->verbs.adapter, counter);
}

static void link_free(struct dapl_link *link)
{
	rdma_destroy_id(link->id);
	free(link);
}

static void end(struct dapl_link *link, enum dapl_ending ending, struct dapl_bytes private_data)
{
	link->state = LINK_OVER;
	if (link->connection)
		dapl_connection_ended(link->connection, ending, private_data);
}

static void fail(struct dapl_link *link, enum dapl_ending ending, const char *step, int error)
{
	log_topic(DAPL_LOG_CM, "cannot %s: %s", step, strerror(error));
	count(link, DCNT_IA_CM_ERR);
	end(link, ending, dapl_no_bytes);
}

static void establish(struct dapl_link *link, struct dapl_bytes private_data)
{
	link->state = LINK_ESTABLISHED;
	verbs_probe_start(link->channel);
	dapl_connection_established(link->connection, private_data, NULL);
}

static int move_qp(const struct dapl_link *link, enum ibv_qp_state state)
{
	const struct dapl_device *device = &link->cma->verbs;
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(link->id, &attr, &mask))
		return errno;
	/* The queue pair is in INIT already, and only its partition may be wrong. */
	if (state == IBV_QPS_INIT && attr.pkey_index == device->pkey_index)
		return 0;
	if (state == IBV_QPS_INIT)
		mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX;
	if (link->state == LINK_ACCEPTING) {
		attr.max_dest_rd_atomic = link->param.responder_resources;
		attr.max_rd_atomic = link->param.initiator_depth;
	}
	/* RDMA-CM's own pause for a missing receive is the longest there is, 655 ms. */
	attr.min_rnr_timer = device->tuning.rnr_timer;
	attr.retry_cnt = verbs_ack_retries(device, attr.retry_cnt);
	if (device->tuning.ack_timer_set)
		attr.timeout = device->tuning.ack_timer;
	return ibv_modify_qp(link->channel->qp, &attr, mask);
}

static int connect_qp(const struct dapl_link *link)
{
	int error = link->cma->verbs.ethernet ? 0 : move_qp(link, IBV_QPS_INIT);

	if (!error)
		error = move_qp(link, IBV_QPS_RTR);
	return error ? error : move_qp(link, IBV_QPS_RTS);
}

static void attach(struct dapl_link *link, struct dapl_channel *channel,
		   struct dapl_connection *connection, struct dapl_bytes private_data)
{
	link->channel = channel;
	link->connection = connection;
	link->param.private_data = private_data.data;
	link->param.private_data_len = (uint8_t)private_data.size;
	link->param.qp_num = channel->qp->qp_num;
	link->param.srq = channel->shared != NULL;
	link->param.flow_control = 1;
	link->param.retry_count = channel->device->tuning.ack_retries;
	link->param.rnr_retry_count = channel->device->tuning.rnr_retries;
}

int cma_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **created)
{
	struct cma_device *cma = cma_of(device);
	struct dapl_listener *listener;
	union dapl_address local;
	int error;

	if (!qualifier)
		return EINVAL;
	if (!localise(cma, &local, address ? address : &cma->address, port_of(qualifier)))
		return EAFNOSUPPORT;
	listener = calloc(1, sizeof(*listener));
	if (!listener)
		return ENOMEM;
	listener->sp = sp;
	if (!rdma_create_id(cma->events, &listener->id, listener, RDMA_PS_TCP) &&
	    !rdma_bind_addr(listener->id, &local.any) && !rdma_listen(listener->id, 0)) {
		*created = listener;
		return 0;
	}
	/* This is how the kernel reports a clash with a listener on every address. */
	error = errno == EADDRNOTAVAIL && !address ? EADDRINUSE : errno;
	cma_unlisten(listener);
	return error;
}

void cma_unlisten(struct dapl_listener *listener)
{
	if (listener->id)
		rdma_destroy_id(listener->id);
	free(listener);
}

static void resolve_address(struct dapl_link *link)
{
	struct cma_device *cma = link->cma;
	bool same_family = link->peer.any.sa_family == cma->address.any.sa_family;

	if (rdma_resolve_addr(link->id, same_family && !link->retries ? &cma->address.any : NULL,
			      &link->peer.any, cma->address_patience.milliseconds))
		fail(link, DAPL_END_UNREACHABLE, "resolve the peer's address", errno);
}

static void resolve_route(struct dapl_link *link)
{
	if (!on_our_port(link->cma, link->id))
		fail(link, DAPL_END_UNREACHABLE, "reach the peer from this port", ENETUNREACH);
	else if (rdma_resolve_route(link->id, link->cma->route_patience.milliseconds))
		fail(link, DAPL_END_UNREACHABLE, "resolve the route", errno);
}

int cma_connect(struct dapl_channel *channel, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_link **created)
{
	struct cma_device *cma = cma_of(channel->device);
	struct dapl_link *link;
	union dapl_address peer;

	if (!localise(cma, &peer, address, port_of(qualifier)))
		return EAFNOSUPPORT;
	link = malloc(sizeof(*link));
	if (!link)
		return ENOMEM;
	*link = (struct dapl_link){
		.cma = cma,
		.peer = peer,
		.param.responder_resources = channel->reads_in,
		.param.initiator_depth = channel->reads_out,
	};
	if (rdma_create_id(cma->events, &link->id, link, RDMA_PS_TCP)) {
		int error = errno;

		free(link);
		return error;
	}
	if (cma->type_of_service)
		rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &cma->type_of_service,
				sizeof(cma->type_of_service));
	if (private_data.size)
		private_data.data =
			memcpy(link->private_data, private_data.data, private_data.size);
	attach(link, channel, connection, private_data);
	*created = link;
	resolve_address(link);
	return 0;
}

void cma_accept(struct dapl_link *link, struct dapl_channel *channel,
		struct dapl_connection *connection, struct dapl_bytes private_data)
{
	int error;

	attach(link, channel, connection, private_data);
	if (link->state != LINK_ASKED) {
		end(link, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	link->state = LINK_ACCEPTING;
	error = connect_qp(link);
	if (!error && rdma_accept(link->id, &link->param))
		error = errno;
	if (error)
		fail(link, DAPL_END_BROKEN, "accept", error);
	else
		count(link, DCNT_IA_CM_REP_TX);
}

void cma_reject(struct dapl_link *link, struct dapl_bytes private_data)
{
	uint8_t message[sizeof(reject_prefix) + CMA_REJECT_DATA_MAX];

	memcpy(message, reject_prefix, sizeof(reject_prefix));
	if (private_data.size)
		memcpy(message + sizeof(reject_prefix), private_data.data, private_data.size);
	if (link->state == LINK_ASKED &&
	    !rdma_reject(link->id, message, (uint8_t)(sizeof(reject_prefix) + private_data.size)))
		count(link, DCNT_IA_CM_USER_REJ_TX);
	link->state = LINK_OVER;
}

/*
 * Destroying an id sends whatever refusal or reply is due. It would not repeat a request to
 * disconnect, so that id is kept until the peer answers.
 */
void cma_link_close(struct dapl_link *link, bool broken)
{
	(void)broken;
	if (link->state != LINK_ESTABLISHED || rdma_disconnect(link->id)) {
		link_free(link);
		return;
	}
	count(link, DCNT_IA_CM_DREQ_TX);
	link->state = LINK_DEPARTING;
	list_append(&link->cma->departing, &link->node);
}

void cma_drop_departing(struct cma_device *cma)
{
	list_for_each_safe(&cma->departing, struct dapl_link, link, node)
		link_free(link);
}

static void request_arrived(struct cma_device *cma, const struct rdma_cm_event *event,
			    struct dapl_bytes private_data)
{
	const struct dapl_listener *listener = event->listen_id->context;
	const struct ibv_device_attr *limits = &cma->verbs.limits;
	struct dapl_link *link = on_our_port(cma, event->id) ? malloc(sizeof(*link)) : NULL;
	struct dapl_request request = { .link = link, .private_data = private_data };

	dapl_count(cma->verbs.adapter, DCNT_IA_CM_REQ_RX);
	if (!link) {
		rdma_destroy_id(event->id);
		return;
	}
	*link = (struct dapl_link){
		.id = event->id,
		.cma = cma,
		.state = LINK_ASKED,
		.param.responder_resources =
			(uint8_t)MIN(event->param.conn.responder_resources, limits->max_qp_rd_atom),
		.param.initiator_depth = (uint8_t)MIN(event->param.conn.initiator_depth,
						      limits->max_qp_init_rd_atom),
	};
	link->id->context = link;
	inet_copy(&request.address, rdma_get_peer_addr(link->id), 0);
	if (!dapl_request_arrived(listener->sp, &request)) {
		count(link, DCNT_IA_CM_ERR_REJ_TX);
		link_free(link);
	}
}

static void resolution_failed(struct dapl_link *link, const struct rdma_cm_event *event)
{
	bool route = event->event == RDMA_CM_EVENT_ROUTE_ERROR;
	const struct cma_patience *patience =
		route ? &link->cma->route_patience : &link->cma->address_patience;

	if (event->status != -ETIMEDOUT || link->retries++ == patience->retries)
		fail(link, DAPL_END_UNREACHABLE, "find the peer", -event->status);
	else if (route)
		resolve_route(link);
	else
		resolve_address(link);
}

static void route_resolved(struct dapl_link *link)
{
	link->state = LINK_REQUESTING;
	if (rdma_connect(link->id, &link->param))
		fail(link, DAPL_END_UNREACHABLE, "send the request", errno);
	else
		count(link, DCNT_IA_CM_REQ_TX);
}

static void reply_arrived(struct dapl_link *link, struct dapl_bytes private_data)
{
	int error = connect_qp(link);

	count(link, DCNT_IA_CM_REP_RX);
	if (!error && rdma_establish(link->id))
		error = errno;
	if (error) {
		fail(link, DAPL_END_UNREACHABLE, "complete the connection", error);
		return;
	}
	count(link, DCNT_IA_CM_RTU_TX);
	establish(link, private_data);
}

static void rejected(struct dapl_link *link, int reason, struct dapl_bytes data)
{
	bool unheard = reason == REJECTED_INVALID_SERVICE_ID || reason == -ECONNREFUSED;

	if (link->state == LINK_REQUESTING && data.size >= sizeof(reject_prefix) &&
	    !memcmp(data.data, reject_prefix, sizeof(reject_prefix))) {
		count(link, DCNT_IA_CM_USER_REJ_RX);
		end(link, DAPL_END_REJECTED,
		    (struct dapl_bytes){ (const uint8_t *)data.data + sizeof(reject_prefix),
					 data.size - sizeof(reject_prefix) });
		return;
	}
	count(link, DCNT_IA_CM_ERR_REJ_RX);
	if (link->state == LINK_ESTABLISHED)
		end(link, DAPL_END_BROKEN, dapl_no_bytes);
	else
		end(link, unheard ? DAPL_END_NO_LISTENER : DAPL_END_REFUSED, dapl_no_bytes);
}

static void link_event(struct dapl_link *link, const struct rdma_cm_event *event,
		       struct dapl_bytes private_data)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		link->retries = 0;
		resolve_route(link);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		route_resolved(link);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		resolution_failed(link, event);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		reply_arrived(link, private_data);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* Only on iWARP does the active side get this event, with the reply's data. */
		count(link, link->state == LINK_ACCEPTING ? DCNT_IA_CM_RTU_RX : DCNT_IA_CM_REP_RX);
		establish(link, link->state == LINK_ACCEPTING ? dapl_no_bytes : private_data);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rejected(link, event->status, private_data);
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		fail(link, DAPL_END_UNREACHABLE, "reach the peer", -event->status);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		count(link, DCNT_IA_CM_DREQ_RX);
		/* The peer's last word of the handshake may have been lost. */
		if (link->state == LINK_ACCEPTING)
			establish(link, dapl_no_bytes);
		end(link, DAPL_END_DISCONNECTED, dapl_no_bytes);
		break;
	default:
		break;
	}
}

static void dispatch(struct cma_device *cma, const struct rdma_cm_event *event,
		     struct dapl_bytes private_data)
{
	struct dapl_link *link = event->id->context;

	log_topic(DAPL_LOG_CM, "%s, status %d", rdma_event_str(event->event), event->status);
	/* Listeners and the anchor get these too. */
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	    event->event == RDMA_CM_EVENT_ADDR_CHANGE) {
		if (event->id == cma->anchor)
			dapl_device_failed(cma->verbs.adapter,
					   event->event == RDMA_CM_EVENT_DEVICE_REMOVAL);
	} else if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		request_arrived(cma, event, private_data);
	} else if (link->state == LINK_DEPARTING) {
		count(link, DCNT_IA_CM_DREP_RX);
		list_remove(&link->node);
		link_free(link);
	} else if (link->state != LINK_OVER) {
		link_event(link, event, private_data);
	}
}

/* An id cannot be destroyed while an event of its own is unacknowledged, so we work on a copy. */
static bool serve_event(struct cma_device *cma)
{
	uint8_t private_data[UINT8_MAX];
	struct rdma_cm_event *original;
	struct rdma_cm_event event;

	if (rdma_get_cm_event(cma->events, &original))
		return false;
	event = *original;
	if (event.param.conn.private_data_len)
		memcpy(private_data, event.param.conn.private_data,
		       event.param.conn.private_data_len);
	rdma_ack_cm_event(original);
	dispatch(cma, &event,
		 (struct dapl_bytes){ private_data, event.param.conn.private_data_len });
	return true;
}

/* In a burst of connections, a batch shares one turn at the lock and one wake-up of the consumer.
 */
void cma_serve_events(struct dapl_watch *watch, uint32_t events)
{
	struct cma_device *cma = container_of(watch, struct cma_device, watch);

	(void)events;
	for (int i = 0; i < EVENT_BATCH && serve_event(cma); i++)
		;
}
