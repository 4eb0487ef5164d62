/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Connections through RDMA-CM. A QP exists before its rdma_cm_id does, so it is never attached to
 * the id: the kernel supplies the attributes, and we apply them.
 */
#include "common/tunable.h"
#include "providers/verbs/cma/cma.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define EVENT_BATCH MAX(TUNABLE(CMA_EVENT_BATCH, 32), 1)
#define REJECTED_INVALID_SERVICE_ID 8 /* the InfiniBand CM's reason if nobody listens */
/* How long the close of an adapter lets iWARP connections deliver their last messages. */
#define CLOSE_TIMEOUT DAPL_SECOND

/* Versions of DAT and of the provider. They mark a rejection as the consumer's. */
static const uint8_t reject_prefix[] = { 2, 0, 2, 0 };

struct cma_listener {
	struct dapl_listener base;
	struct rdma_cm_id *id;
};

struct cma_id {
	struct dapl_cm_id base;
	struct rdma_cm_id *id;
	struct cma_device *cma;
	uint32_t retries; /* made so far, of the present step */
	union dapl_address peer;
	struct rdma_conn_param param;
	uint8_t private_data[CMA_CONNECT_DATA_MAX];
	struct verbs_qp *lingering; /* iWARP: the QP that the kernel still uses, once closed */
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
	return id->verbs == cma->bound_id->verbs && id->port_num == cma->bound_id->port_num;
}

static void count(const struct cma_id *cm_id, DAT_IA_COUNTERS counter)
{
	dapl_count(cm_id->cma->verbs.base.adapter, counter);
}

static void cm_id_free(struct cma_id *cm_id)
{
	rdma_destroy_id(cm_id->id);
	if (cm_id->lingering)
		verbs_qp_put(cm_id->lingering);
	free(cm_id);
}

static void end(struct cma_id *cm_id, enum dapl_end_reason reason, struct dapl_bytes private_data)
{
	cm_id->base.state = DAPL_CM_CLOSED;
	if (cm_id->base.connection)
		dapl_connection_ended(cm_id->base.connection, reason, private_data);
}

static void fail(struct cma_id *cm_id, enum dapl_end_reason reason, const char *step, int error)
{
	log_topic(DAPL_LOG_CM, "cannot %s: %s", step, strerror(error));
	count(cm_id, DCNT_IA_CM_ERR);
	end(cm_id, reason, dapl_no_bytes);
}

static void establish(struct cma_id *cm_id, struct dapl_bytes private_data)
{
	cm_id->base.state = DAPL_CM_ESTABLISHED;
	verbs_keepalive_start(verbs_qp_of(cm_id->base.qp));
	dapl_connection_established(cm_id->base.connection, private_data, NULL);
}

static int move_qp(const struct cma_id *cm_id, enum ibv_qp_state state)
{
	const struct verbs_device *device = &cm_id->cma->verbs;
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(cm_id->id, &attr, &mask))
		return errno;
	/* The queue pair is in INIT already, and only its partition may be wrong. */
	if (state == IBV_QPS_INIT && attr.pkey_index == device->pkey_index)
		return 0;
	if (state == IBV_QPS_INIT)
		mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX;
	if (cm_id->base.state == DAPL_CM_REP_SENT) {
		attr.max_dest_rd_atomic = cm_id->param.responder_resources;
		attr.max_rd_atomic = cm_id->param.initiator_depth;
	}
	/* RDMA-CM's own pause for a missing receive is the longest there is, 655 ms. */
	attr.min_rnr_timer = device->tuning.rnr_timer;
	attr.retry_cnt = verbs_ack_retries(device, attr.retry_cnt);
	if (device->tuning.ack_timer_set)
		attr.timeout = device->tuning.ack_timer;
	return ibv_modify_qp(verbs_qp_of(cm_id->base.qp)->ibv_qp, &attr, mask);
}

static int connect_qp(const struct cma_id *cm_id)
{
	int error = cm_id->cma->verbs.ethernet ? 0 : move_qp(cm_id, IBV_QPS_INIT);

	if (!error)
		error = move_qp(cm_id, IBV_QPS_RTR);
	return error ? error : move_qp(cm_id, IBV_QPS_RTS);
}

static void attach(struct cma_id *cm_id, struct verbs_qp *qp, struct dapl_connection *connection,
		   struct dapl_bytes private_data)
{
	cm_id->base.qp = &qp->base;
	cm_id->base.connection = connection;
	cm_id->param.private_data = private_data.data;
	cm_id->param.private_data_len = (uint8_t)private_data.size;
	cm_id->param.qp_num = qp->ibv_qp->qp_num;
	cm_id->param.srq = qp->srq != NULL;
	cm_id->param.flow_control = 1;
	cm_id->param.retry_count = qp->device->tuning.ack_retries;
	cm_id->param.rnr_retry_count = qp->device->tuning.rnr_retries;
}

int cma_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **created)
{
	struct cma_device *cma = cma_of(device);
	struct cma_listener *listener;
	union dapl_address local;
	int error;

	if (!qualifier)
		return EINVAL;
	if (!localise(cma, &local, address ? address : &cma->address, port_of(qualifier)))
		return EAFNOSUPPORT;
	listener = calloc(1, sizeof(*listener));
	if (!listener)
		return ENOMEM;
	listener->base.sp = sp;
	if (!rdma_create_id(cma->events, &listener->id, listener, RDMA_PS_TCP) &&
	    !rdma_bind_addr(listener->id, &local.any) && !rdma_listen(listener->id, 0)) {
		*created = &listener->base;
		return 0;
	}
	/* This is how the kernel reports a clash with a listener on every address. */
	error = errno == EADDRNOTAVAIL && !address ? EADDRINUSE : errno;
	cma_unlisten(&listener->base);
	return error;
}

void cma_unlisten(struct dapl_listener *base)
{
	struct cma_listener *listener = container_of(base, struct cma_listener, base);

	if (listener->id)
		rdma_destroy_id(listener->id);
	free(listener);
}

static void resolve_address(struct cma_id *cm_id)
{
	struct cma_device *cma = cm_id->cma;
	bool same_family = cm_id->peer.any.sa_family == cma->address.any.sa_family;

	if (rdma_resolve_addr(cm_id->id, same_family && !cm_id->retries ? &cma->address.any : NULL,
			      &cm_id->peer.any, cma->address_timeout.milliseconds))
		fail(cm_id, DAPL_END_UNREACHABLE, "resolve the peer's address", errno);
}

static void resolve_route(struct cma_id *cm_id)
{
	if (!on_our_port(cm_id->cma, cm_id->id))
		fail(cm_id, DAPL_END_UNREACHABLE, "reach the peer from this port", ENETUNREACH);
	else if (rdma_resolve_route(cm_id->id, cm_id->cma->route_timeout.milliseconds))
		fail(cm_id, DAPL_END_UNREACHABLE, "resolve the route", errno);
}

int cma_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created)
{
	struct cma_device *cma = cma_of(qp->pd->device);
	struct cma_id *cm_id;
	union dapl_address peer;

	if (!localise(cma, &peer, address, port_of(qualifier)))
		return EAFNOSUPPORT;
	cm_id = malloc(sizeof(*cm_id));
	if (!cm_id)
		return ENOMEM;
	*cm_id = (struct cma_id){
		.base.state = DAPL_CM_CONNECTING,
		.cma = cma,
		.peer = peer,
		.param.responder_resources = verbs_qp_of(qp)->reads_in,
		.param.initiator_depth = verbs_qp_of(qp)->reads_out,
	};
	if (rdma_create_id(cma->events, &cm_id->id, cm_id, RDMA_PS_TCP)) {
		int error = errno;

		free(cm_id);
		return error;
	}
	if (cma->type_of_service)
		rdma_set_option(cm_id->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
				&cma->type_of_service, sizeof(cma->type_of_service));
	if (private_data.size)
		private_data.data =
			memcpy(cm_id->private_data, private_data.data, private_data.size);
	attach(cm_id, verbs_qp_of(qp), connection, private_data);
	*created = &cm_id->base;
	resolve_address(cm_id);
	return 0;
}

void cma_accept(struct dapl_cm_id *base, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data)
{
	struct cma_id *cm_id = container_of(base, struct cma_id, base);
	struct verbs_qp *own = verbs_qp_of(qp);
	VERBS_SIGPIPE_GUARD(own->device);
	int error;

	attach(cm_id, own, connection, private_data);
	own->reads_out = MAX(cm_id->param.initiator_depth, 1);
	if (cm_id->base.state != DAPL_CM_REQ_RCVD) {
		end(cm_id, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	cm_id->base.state = DAPL_CM_REP_SENT;
	error = connect_qp(cm_id);
	if (!error && rdma_accept(cm_id->id, &cm_id->param))
		error = errno;
	if (error)
		fail(cm_id, DAPL_END_BROKEN, "accept", error);
	else
		count(cm_id, DCNT_IA_CM_REP_TX);
}

void cma_reject(struct dapl_cm_id *base, struct dapl_bytes private_data)
{
	struct cma_id *cm_id = container_of(base, struct cma_id, base);
	uint8_t message[sizeof(reject_prefix) + CMA_REJECT_DATA_MAX];
	VERBS_SIGPIPE_GUARD(&cm_id->cma->verbs);

	memcpy(message, reject_prefix, sizeof(reject_prefix));
	if (private_data.size)
		memcpy(message + sizeof(reject_prefix), private_data.data, private_data.size);
	if (cm_id->base.state == DAPL_CM_REQ_RCVD &&
	    !rdma_reject(cm_id->id, message, (uint8_t)(sizeof(reject_prefix) + private_data.size)))
		count(cm_id, DCNT_IA_CM_USER_REJ_TX);
	cm_id->base.state = DAPL_CM_CLOSED;
}

static bool disconnect(struct cma_id *cm_id)
{
	if (cm_id->base.state != DAPL_CM_ESTABLISHED || rdma_disconnect(cm_id->id))
		return false;
	count(cm_id, DCNT_IA_CM_DREQ_TX);
	return true;
}

/*
 * Returns whether the kernel is still connecting or closing. Destroying the id or the QP would wait
 * for that. A request completes before it is delivered, so TCP is closed in order if it can be: an
 * outstanding request has to be stopped at once.
 */
static bool close_iwarp(struct cma_id *cm_id, bool broken)
{
	const enum dapl_cm_state state = cm_id->base.state;
	struct verbs_qp *qp;

	if (state != DAPL_CM_REQ_SENT && state != DAPL_CM_REP_SENT && state != DAPL_CM_ESTABLISHED)
		return false;
	qp = verbs_qp_of(cm_id->base.qp);
	if (state == DAPL_CM_ESTABLISHED) {
		verbs_cq_empty(qp->request_cq);
		if (broken || dapl_oldest_request(&qp->base) || !disconnect(cm_id))
			return false;
		qp->closes_in_order = true;
	}
	qp->references++;
	cm_id->lingering = qp;
	return true;
}

/*
 * Destroying an id makes the kernel send whatever REJ or DREP is due. But it would not retransmit a
 * DREQ, so an established id is kept until the peer answers.
 */
void cma_cm_id_close(struct dapl_cm_id *base, bool broken)
{
	struct cma_id *cm_id = container_of(base, struct cma_id, base);
	VERBS_SIGPIPE_GUARD(&cm_id->cma->verbs);

	if (!(cm_id->cma->verbs.iwarp ? close_iwarp(cm_id, broken) : disconnect(cm_id))) {
		cm_id_free(cm_id);
		return;
	}
	*base = (struct dapl_cm_id){ .state = DAPL_CM_DREQ_SENT };
	list_append(&cm_id->cma->disconnecting, &cm_id->node);
}

static void request_arrived(struct cma_device *cma, const struct rdma_cm_event *event,
			    struct dapl_bytes private_data)
{
	const struct cma_listener *listener = event->listen_id->context;
	const struct ibv_device_attr *limits = &cma->verbs.limits;
	struct cma_id *cm_id = on_our_port(cma, event->id) ? malloc(sizeof(*cm_id)) : NULL;
	struct dapl_conn_req request = { .private_data = private_data };

	dapl_count(cma->verbs.base.adapter, DCNT_IA_CM_REQ_RX);
	if (!cm_id) {
		rdma_destroy_id(event->id);
		return;
	}
	*cm_id = (struct cma_id){
		.id = event->id,
		.cma = cma,
		.base.state = DAPL_CM_REQ_RCVD,
		.param.responder_resources =
			(uint8_t)MIN(event->param.conn.responder_resources, limits->max_qp_rd_atom),
		.param.initiator_depth = (uint8_t)MIN(event->param.conn.initiator_depth,
						      limits->max_qp_init_rd_atom),
	};
	cm_id->id->context = cm_id;
	request.cm_id = &cm_id->base;
	inet_copy(&request.address, rdma_get_peer_addr(cm_id->id), 0);
	if (!dapl_conn_req_arrived(listener->base.sp, &request)) {
		count(cm_id, DCNT_IA_CM_ERR_REJ_TX);
		cm_id_free(cm_id);
	}
}

static void resolution_failed(struct cma_id *cm_id, const struct rdma_cm_event *event)
{
	bool route = event->event == RDMA_CM_EVENT_ROUTE_ERROR;
	const struct cma_timeout *timeout =
		route ? &cm_id->cma->route_timeout : &cm_id->cma->address_timeout;

	if (event->status != -ETIMEDOUT || cm_id->retries++ == timeout->retries)
		fail(cm_id, DAPL_END_UNREACHABLE, "find the peer", -event->status);
	else if (route)
		resolve_route(cm_id);
	else
		resolve_address(cm_id);
}

/* siw connects its socket within the call, so a refusal comes as its result. */
static void route_resolved(struct cma_id *cm_id)
{
	cm_id->base.state = DAPL_CM_REQ_SENT;
	if (rdma_connect(cm_id->id, &cm_id->param))
		fail(cm_id, errno == ECONNREFUSED ? DAPL_END_NO_LISTENER : DAPL_END_UNREACHABLE,
		     "send the request", errno);
	else
		count(cm_id, DCNT_IA_CM_REQ_TX);
}

static void reply_arrived(struct cma_id *cm_id, struct dapl_bytes private_data)
{
	int error = connect_qp(cm_id);

	count(cm_id, DCNT_IA_CM_REP_RX);
	if (!error && rdma_establish(cm_id->id))
		error = errno;
	if (error) {
		fail(cm_id, DAPL_END_UNREACHABLE, "complete the connection", error);
		return;
	}
	count(cm_id, DCNT_IA_CM_RTU_TX);
	establish(cm_id, private_data);
}

static void rejected(struct cma_id *cm_id, int reason, struct dapl_bytes data)
{
	bool no_listener = reason == REJECTED_INVALID_SERVICE_ID || reason == -ECONNREFUSED;

	if (cm_id->base.state == DAPL_CM_REQ_SENT && data.size >= sizeof(reject_prefix) &&
	    !memcmp(data.data, reject_prefix, sizeof(reject_prefix))) {
		count(cm_id, DCNT_IA_CM_USER_REJ_RX);
		end(cm_id, DAPL_END_REJECTED,
		    (struct dapl_bytes){ (const uint8_t *)data.data + sizeof(reject_prefix),
					 data.size - sizeof(reject_prefix) });
		return;
	}
	count(cm_id, DCNT_IA_CM_ERR_REJ_RX);
	if (cm_id->base.state == DAPL_CM_ESTABLISHED)
		end(cm_id, DAPL_END_BROKEN, dapl_no_bytes);
	else
		end(cm_id, no_listener ? DAPL_END_NO_LISTENER : DAPL_END_REFUSED, dapl_no_bytes);
}

static void cm_id_event(struct cma_id *cm_id, const struct rdma_cm_event *event,
			struct dapl_bytes private_data)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		cm_id->retries = 0;
		resolve_route(cm_id);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		route_resolved(cm_id);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		resolution_failed(cm_id, event);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		reply_arrived(cm_id, private_data);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* Only on iWARP does the active side get this event, with the reply's data. */
		count(cm_id, cm_id->base.state == DAPL_CM_REP_SENT ? DCNT_IA_CM_RTU_RX :
								     DCNT_IA_CM_REP_RX);
		establish(cm_id,
			  cm_id->base.state == DAPL_CM_REP_SENT ? dapl_no_bytes : private_data);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rejected(cm_id, event->status, private_data);
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		fail(cm_id, DAPL_END_UNREACHABLE, "reach the peer", -event->status);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		count(cm_id, DCNT_IA_CM_DREQ_RX);
		/* The RTU may have been lost. */
		if (cm_id->base.state == DAPL_CM_REP_SENT)
			establish(cm_id, dapl_no_bytes);
		end(cm_id, DAPL_END_DISCONNECTED, dapl_no_bytes);
		break;
	default:
		break;
	}
}

static void dispatch(struct cma_device *cma, const struct rdma_cm_event *event,
		     struct dapl_bytes private_data)
{
	struct cma_id *cm_id = event->id->context;

	log_topic(DAPL_LOG_CM, "%s, status %d", rdma_event_str(event->event), event->status);
	/* Listeners and the bound id get these too. */
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL ||
	    event->event == RDMA_CM_EVENT_ADDR_CHANGE) {
		if (event->id == cma->bound_id)
			dapl_device_failed(cma->verbs.base.adapter,
					   event->event == RDMA_CM_EVENT_DEVICE_REMOVAL);
	} else if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		request_arrived(cma, event, private_data);
	} else if (cm_id->base.state == DAPL_CM_DREQ_SENT) {
		count(cm_id, DCNT_IA_CM_DREP_RX);
		list_remove(&cm_id->node);
		cm_id_free(cm_id);
	} else if (cm_id->base.state != DAPL_CM_CLOSED) {
		cm_id_event(cm_id, event, private_data);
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

/*
 * A batch shares one epoll_wait() and one wake-up of the consumer. Each event takes several calls
 * to the kernel, so the groups that it locked are unlocked before the next.
 */
void cma_serve_events(struct dapl_watch *watch, uint32_t)
{
	struct cma_device *cma = container_of(watch, struct cma_device, watch);

	for (int i = 0; i < EVENT_BATCH && serve_event(cma); i++)
		dapl_groups_unlock(cma->verbs.base.adapter);
}

void cma_drop_disconnecting(struct cma_device *cma)
{
	const uint64_t deadline = dapl_now() + CLOSE_TIMEOUT;
	uint64_t now;

	while (cma->verbs.iwarp && !list_empty(&cma->disconnecting) &&
	       (now = dapl_now()) < deadline) {
		struct pollfd events = { .fd = cma->events->fd, .events = POLLIN };

		if (!serve_event(cma))
			poll(&events, 1, (int)((deadline - now) / DAPL_MILLISECOND) + 1);
	}
	list_for_each_safe(&cma->disconnecting, struct cma_id, cm_id, node)
		cm_id_free(cm_id);
}
