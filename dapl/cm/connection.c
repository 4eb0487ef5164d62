/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection state machine: each connection has one outcome, and at most one last event. */
#include "dapl/cm/connection.h"

#include "common/names.h"
#include "dapl/dto/post.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/rmr.h"

#include <stdlib.h>
#include <string.h>

/* Servers publish their address before they listen, and their clients do not try twice. */
#define RETRY_WINDOW DAPL_SECOND
#define FIRST_RETRY_DELAY DAPL_MILLISECOND
#define LONGEST_RETRY_DELAY (128 * DAPL_MILLISECOND)

DAT_RETURN dapl_check_private_data(DAT_COUNT size, const void *data, size_t limit,
				   DAT_RETURN_SUBTYPE size_argument)
{
	if (size < 0 || (size_t)size > limit)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, size_argument);
	if (size && !data)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, size_argument + 1);
	return DAT_SUCCESS;
}

static struct dapl_loop *loop_of(const struct dapl_connection *connection)
{
	return &connection->ep->object.adapter->loop;
}

static bool is_datagram(const struct dapl_connection *connection)
{
	return connection != &connection->ep->connection;
}

static void keep_data(struct dapl_connection *connection, struct dapl_bytes bytes)
{
	connection->data_size = MIN(bytes.size, sizeof(connection->data));
	if (bytes.size)
		memmove(connection->data, bytes.data, connection->data_size);
}

static void post_event(struct dapl_connection *connection, struct dapl_event **spare,
		       DAT_EVENT_NUMBER number)
{
	struct dapl_evd *evd = connection->ep->setup.connect_evd;
	struct dapl_event *entry = *spare;

	log_topic(DAPL_LOG_CM, "EP %p: %s", (void *)connection->ep, event_words(number));
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a connection is closed once */
	entry->event.event_number = number;
	entry->event.event_data.connect_event_data = (DAT_CONNECTION_EVENT_DATA){
		.ep_handle = connection->ep,
		.private_data_size = (DAT_COUNT)connection->data_size,
		.private_data = connection->data_size ? connection->data : NULL,
	};
	*spare = NULL;
	dapl_group_enter(&evd->object.member);
	evd->counters[DCNT_EVD_CONN_CALLBACK]++;
	dapl_event_post(evd, entry);
}

static void post_datagram_event(struct dapl_connection *connection, DAT_IB_EVENT_NUMBER number,
				DAT_IB_EXT_TYPE type, const DAT_IB_ADDR_HANDLE *ah)
{
	DAT_IB_EXTENSION_EVENT_DATA *extension =
		dapl_extension_data(&connection->established_event->event);

	extension->type = type;
	extension->status = ah ? DAT_OP_SUCCESS : DAT_IB_OP_ERR;
	extension->context.as_ptr = connection;
	if (ah)
		extension->remote_ah = *ah;
	post_event(connection, &connection->established_event, (DAT_EVENT_NUMBER)number);
}

COLD void dapl_connection_end(struct dapl_connection *connection, enum dapl_end_reason reason)
{
	struct dapl_group *group = dapl_group_of(&connection->ep->object.member);

	ASSERT_GROUP_LOCKED(connection->ep);
	if (!connection->open || connection->ended)
		return;
	connection->ended = true;
	connection->reason = reason;
	list_append(&group->ended_connections, &connection->ended_node);
	group->deferred = true;
}

void dapl_connection_ended(struct dapl_connection *connection, enum dapl_end_reason reason,
			   struct dapl_bytes private_data)
{
	dapl_group_enter(&connection->ep->object.member);
	if (reason == DAPL_END_REJECTED && !connection->ended)
		keep_data(connection, private_data);
	dapl_connection_end(connection, reason);
}

void dapl_qp_ended(const struct dapl_qp *qp, enum dapl_end_reason reason)
{
	dapl_connection_end(&qp->ep->connection, reason);
}

void dapl_qp_describe(const struct dapl_qp *qp, const char *protocol, pid_t peer_pid)
{
	struct dapl_connection *connection = &qp->ep->connection;

	memccpy(connection->protocol, protocol, '\0', sizeof(connection->protocol));
	connection->peer_pid = peer_pid;
}

void dapl_connection_established(struct dapl_connection *connection, struct dapl_bytes private_data,
				 const DAT_IB_ADDR_HANDLE *ah)
{
	struct dapl_ep *ep = connection->ep;

	dapl_group_enter(&ep->object.member);
	if (connection->ended || connection->established)
		return;
	connection->established = true;
	dapl_timer_stop(loop_of(connection), &connection->timeout);
	dapl_count(ep->object.adapter,
		   connection->active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
	ep->state = DAT_EP_STATE_CONNECTED;
	ep->last_progress = dapl_now();
	if (connection->active)
		keep_data(connection, private_data);

	if (is_datagram(connection)) {
		post_datagram_event(
			connection, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED,
			connection->active ? DAT_IB_UD_REMOTE_AH : DAT_IB_UD_PASSIVE_REMOTE_AH, ah);
		dapl_connection_ended(connection, DAPL_END_DISCONNECTED, dapl_no_bytes);
	} else {
		/* MVAPICH2 tells the two sides apart by whether there is private data. */
		if (!connection->active)
			connection->data_size = 0;
		post_event(connection, &connection->established_event,
			   DAT_CONNECTION_EVENT_ESTABLISHED);
		dapl_ep_watermark_passed(ep);
	}
}

COLD void dapl_ep_break(struct dapl_ep *ep)
{
	dapl_connection_end(&ep->connection, DAPL_END_BROKEN);
}

COLD void dapl_qp_failed(const struct dapl_qp *qp)
{
	struct dapl_connection *connection = &qp->ep->connection;

	connection->qp_failed |= connection->open && !connection->ended;
	dapl_connection_end(connection, DAPL_END_BROKEN);
}

static void close_cm_id(struct dapl_connection *connection)
{
	struct dapl_cm_id *cm_id = connection->cm_id;

	connection->cm_id = NULL;
	if (cm_id)
		dapl_cm_ops.cm_id_close(cm_id, connection->reason == DAPL_END_BROKEN ||
						       connection->reason == DAPL_END_PEER_BROKEN);
}

/* Afterwards only its data and its unposted events are left. */
static void close_cm(struct dapl_connection *connection)
{
	connection->ended = true;
	list_remove(&connection->ended_node);
	dapl_timer_stop(loop_of(connection), &connection->timeout);
	dapl_timer_stop(loop_of(connection), &connection->retry);
	close_cm_id(connection);
	connection->open = false;
}

static void free_events(struct dapl_connection *connection)
{
	free(connection->established_event);
	free(connection->disconnect_event);
	connection->established_event = NULL;
	connection->disconnect_event = NULL;
}

static void datagram_connection_free(struct dapl_connection *connection)
{
	close_cm(connection);
	free_events(connection);
	list_remove(&connection->ep_node);
	free(connection);
}

static void close_endpoint(struct dapl_ep *ep)
{
	const bool draining = ep->state == DAT_EP_STATE_DISCONNECT_PENDING;

	ep->state = DAT_EP_STATE_DISCONNECTED;
	if (draining)
		ep->setup.request_evd->draining--;
	list_for_each(&ep->ud_connections, struct dapl_connection, ud_connection, ep_node)
		close_cm(ud_connection);
	close_cm(&ep->connection);
	dapl_ep_close_qp(ep);
	list_for_each_safe(&ep->rmrs, struct dapl_rmr, rmr, ep_node)
		dapl_rmr_revoke(rmr);
	dapl_ep_flush(ep);
}

void dapl_connections_destroy(struct dapl_ep *ep)
{
	if (ep->connection.open)
		close_endpoint(ep);
	free_events(&ep->connection);
	list_for_each_safe(&ep->ud_connections, struct dapl_connection, ud_connection, ep_node)
		datagram_connection_free(ud_connection);
}

/* The consumer hands back what an event gave it; anything else is refused without being read. */
DAT_RETURN dapl_connection_release(struct dapl_ep *ep, const void *handle)
{
	list_for_each(&ep->ud_connections, struct dapl_connection, ud_connection, ep_node) {
		if (ud_connection == handle) {
			datagram_connection_free(ud_connection);
			return DAT_SUCCESS;
		}
	}
	return DAPL_BAD_ARGUMENT(3);
}

static DAT_EVENT_NUMBER last_event(const struct dapl_connection *connection)
{
	if (connection->established)
		return (connection->reason == DAPL_END_DISCONNECTED && !connection->failure) ||
				       connection->disconnect_called ?
			       DAT_CONNECTION_EVENT_DISCONNECTED :
			       DAT_CONNECTION_EVENT_BROKEN;
	if (!connection->active)
		return DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR;
	switch (connection->reason) {
	case DAPL_END_REJECTED:
		return DAT_CONNECTION_EVENT_PEER_REJECTED;
	case DAPL_END_UNREACHABLE:
		return DAT_CONNECTION_EVENT_UNREACHABLE;
	case DAPL_END_TIMED_OUT:
		return DAT_CONNECTION_EVENT_TIMED_OUT;
	default:
		return DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
	}
}

/* The event is chosen last, because destroying the QP may bring a failure to light. */
static void close_with_event(struct dapl_connection *connection, bool aborted)
{
	struct dapl_ep *ep = connection->ep;
	DAT_EVENT_NUMBER number;

	close_endpoint(ep);
	number = aborted ? DAT_CONNECTION_EVENT_DISCONNECTED : last_event(connection);
	dapl_connection_report(connection, number);
	if (number != DAT_CONNECTION_EVENT_PEER_REJECTED)
		connection->data_size = 0;
	ep->object.ia->counters[DCNT_IA_ASYNC_QP_ERROR] += connection->qp_failed;
	/* Programs wait for this event before they free an endpoint of an SRQ. */
	if (connection->qp_failed || (ep->setup.srq && connection->established))
		dapl_report_async(&ep->object, DAT_ASYNC_ERROR_EP_BROKEN, DAT_EP_TRANSFER_TO_ERROR);
	if (ep->setup.connect_evd)
		post_event(connection, &connection->disconnect_event, number);
	free_events(connection);
}

static void close_ud_connection(struct dapl_connection *connection)
{
	close_cm(connection);
	if (connection->reason == DAPL_END_REJECTED) {
		post_datagram_event(connection, DAT_IB_UD_CONNECTION_REJECT_EVENT,
				    DAT_IB_UD_CONNECT_REJECT, NULL);
	} else if (!connection->established) {
		dapl_connection_report(connection, last_event(connection));
		connection->data_size = 0;
		post_datagram_event(connection, DAT_IB_UD_CONNECTION_ERROR_EVENT,
				    DAT_IB_UD_CONNECT_ERROR, NULL);
	}
	free_events(connection);
}

/* The group does not wait for the device. Its connection may have failed meanwhile, and be closed.
 */
static int start_connect(struct dapl_connection *connection)
{
	const struct dapl_bytes data = { connection->data, connection->data_size };
	struct dapl_ep *ep = connection->ep;

	dapl_groups_unlock(ep->object.adapter);
	if (!connection->open)
		return 0;
	return dapl_cm_ops.connect(ep->qp, connection, &connection->address,
				   connection->remote_qualifier, data, &connection->cm_id);
}

static void retry_due(struct dapl_timer *timer)
{
	struct dapl_connection *connection = container_of(timer, struct dapl_connection, retry);
	struct dapl_ep *ep = connection->ep;

	if ((!is_datagram(connection) && dapl_ep_renew(ep, &ep->setup)) ||
	    start_connect(connection))
		dapl_connection_ended(connection, DAPL_END_REFUSED, dapl_no_bytes);
}

static bool retry_later(struct dapl_connection *connection)
{
	const uint64_t delay = connection->retry_delay;

	if (connection->reason != DAPL_END_NO_LISTENER ||
	    dapl_now() + delay >= connection->retry_until)
		return false;
	list_remove(&connection->ended_node);
	close_cm_id(connection);
	connection->ended = false;
	connection->retry_delay = MIN(2 * delay, LONGEST_RETRY_DELAY);
	dapl_timer_start(loop_of(connection), &connection->retry, delay);
	return true;
}

void dapl_connections_close_ended(struct dapl_group *group)
{
	struct dapl_connection *connection;

	while ((connection = list_first(&group->ended_connections, struct dapl_connection,
					ended_node))) {
		if (retry_later(connection))
			continue;
		if (is_datagram(connection))
			close_ud_connection(connection);
		else
			close_with_event(connection, false);
	}
}

static void timed_out(struct dapl_timer *timer)
{
	struct dapl_connection *connection = container_of(timer, struct dapl_connection, timeout);
	enum dapl_end_reason reason = DAPL_END_TIMED_OUT;

	if (connection->retry_delay > FIRST_RETRY_DELAY && !connection->cm_id)
		reason = DAPL_END_REFUSED;
	dapl_connection_ended(connection, reason, dapl_no_bytes);
}

static bool connection_init(struct dapl_connection *connection, struct dapl_ep *ep)
{
	*connection = (struct dapl_connection){
		.ep = ep,
		.timeout.expired = timed_out,
		.retry.expired = retry_due,
		.established_event = dapl_event_create(),
		.disconnect_event = dapl_event_create(),
	};
	list_init(&connection->ended_node);
	list_init(&connection->ep_node);
	connection->open = connection->established_event && connection->disconnect_event;
	if (!connection->open)
		free_events(connection);
	return connection->open;
}

/* A datagram endpoint works without a peer; its own connection stands for the life of its QP.
 */
bool dapl_connection_ud_init(struct dapl_ep *ep)
{
	ep->connection.established = connection_init(&ep->connection, ep);
	return ep->connection.established;
}

void dapl_connection_ud_clear(struct dapl_ep *ep)
{
	ep->connection.open = false;
	free_events(&ep->connection);
}

struct dapl_connection *dapl_connection_begin(struct dapl_ep *ep, const union dapl_address *address,
					      struct dapl_bytes private_data)
{
	struct dapl_connection *connection =
		dapl_ep_is_datagram(ep) ? malloc(sizeof(*connection)) : &ep->connection;
	/* Either may point into the connection that is being replaced. */
	const union dapl_address peer = *address;
	uint8_t data[DAPL_PRIVATE_DATA_MAX];

	if (!connection)
		return NULL;
	if (private_data.size)
		private_data.data = memcpy(data, private_data.data, private_data.size);
	if (!connection_init(connection, ep)) {
		if (is_datagram(connection))
			free(connection);
		return NULL;
	}
	if (is_datagram(connection))
		list_append(&ep->ud_connections, &connection->ep_node);
	connection->address = peer;
	ep->last_progress = dapl_now();
	keep_data(connection, private_data);
	return connection;
}

DAT_RETURN dapl_connection_connect(struct dapl_ep *ep, const union dapl_address *address,
				   DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
				   struct dapl_bytes private_data)
{
	struct dapl_connection *connection = dapl_connection_begin(ep, address, private_data);
	int error;

	if (!connection)
		return DAPL_OUT_OF(MEMORY);
	connection->active = true;
	connection->remote_qualifier = qualifier;
	connection->retry_until = dapl_now() + RETRY_WINDOW;
	connection->retry_delay = FIRST_RETRY_DELAY;
	if (timeout != DAT_TIMEOUT_INFINITE)
		dapl_timer_start(loop_of(connection), &connection->timeout,
				 timeout * DAPL_MICROSECOND);
	if (!is_datagram(connection))
		ep->state = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;

	error = start_connect(connection);
	dapl_group_enter(&ep->object.member);
	if (!error) {
		ep->counters[DCNT_EP_CONNECT]++;
		return DAT_SUCCESS;
	}
	connection->cm_id = NULL;
	if (is_datagram(connection)) {
		datagram_connection_free(connection);
	} else {
		close_cm(connection);
		free_events(connection);
		ep->state = DAT_EP_STATE_UNCONNECTED;
	}
	return dapl_transport_error(error, DAT_RESOURCE_DEVICE);
}

/* The newest event with @number that is queued for @ep. */
static DAT_EVENT *queued_event(const struct dapl_ep *ep, DAT_EVENT_NUMBER number)
{
	DAT_EVENT *found = NULL;

	ASSERT_GROUP_LOCKED(ep->setup.connect_evd);
	for (struct dapl_wr *wr = ep->setup.connect_evd->events.head; wr; wr = wr->next) {
		DAT_EVENT *event;

		if (wr->op != DAPL_OP_EVENT)
			continue;
		event = &container_of(wr, struct dapl_event, wr)->event;
		if (event->event_number == number &&
		    event->event_data.connect_event_data.ep_handle == ep)
			found = event;
	}
	return found;
}

void dapl_connection_disconnect_called(struct dapl_ep *ep)
{
	struct dapl_connection *connection = &ep->connection;

	if (ep->state == DAT_EP_STATE_DISCONNECTED &&
	    last_event(connection) == DAT_CONNECTION_EVENT_BROKEN) {
		DAT_EVENT *event;

		dapl_group_enter(&ep->setup.connect_evd->object.member);
		event = queued_event(ep, DAT_CONNECTION_EVENT_BROKEN);
		if (event)
			event->event_number = DAT_CONNECTION_EVENT_DISCONNECTED;
	}
	connection->disconnect_called = true;
}

bool dapl_connection_rejection_seen(const struct dapl_ep *ep)
{
	if (ep->state != DAT_EP_STATE_DISCONNECTED || dapl_ep_is_datagram(ep) ||
	    last_event(&ep->connection) != DAT_CONNECTION_EVENT_PEER_REJECTED)
		return false;
	dapl_group_enter(&ep->setup.connect_evd->object.member);
	return !queued_event(ep, DAT_CONNECTION_EVENT_PEER_REJECTED);
}

void dapl_connection_drain(struct dapl_ep *ep)
{
	ep->state = DAT_EP_STATE_DISCONNECT_PENDING;
	ep->setup.request_evd->draining++;
	dapl_data_ops.qp_drain(ep->qp);
	dapl_evd_watch(ep->setup.request_evd);
}

void dapl_connection_abort(struct dapl_ep *ep)
{
	close_with_event(&ep->connection, true);
}
