/* SPDX-License-Identifier: BSD-2-Clause */
/* One connection, or the attempt at one, from the first request to its last event. */
#ifndef DAPL_CONNECTION_H
#define DAPL_CONNECTION_H

#include "dapl/adapter.h"

struct dapl_event;

/* A connected endpoint has one. A datagram endpoint has one for each peer that it resolves. */
struct dapl_connection {
	struct dapl_ep *ep;
	struct dapl_cm_id *cm_id;
	bool open; /* from connect or accept until it has been closed */
	bool active;
	bool established;
	bool ended;
	bool qp_failed;
	bool disconnect_called;
	enum dapl_end_reason reason;
	/* Of the first operation that failed, perhaps seen only after the peer's disconnect. */
	DAT_DTO_COMPLETION_STATUS failure;
	bool failure_is_receive;
	struct list ended_node;
	struct list ep_node;

	union dapl_address address;
	DAT_CONN_QUAL local_qualifier;
	DAT_CONN_QUAL remote_qualifier;
	pid_t peer_pid; /* these two are for datinfo and the log */
	char protocol[12];

	struct dapl_timer timeout; /* of the attempt */
	struct dapl_timer retry;
	uint64_t retry_until;
	uint64_t retry_delay;

	/* Set aside at the start, so that no event can be lost for want of memory. */
	struct dapl_event *established_event;
	struct dapl_event *disconnect_event;

	/* What this side sends, until the peer's answer replaces it. */
	size_t data_size;
	alignas(8) uint8_t data[DAPL_PRIVATE_DATA_MAX];
};

/* Checks private data that is the argument after its size. */
DAT_RETURN dapl_check_private_data(DAT_COUNT size, const void *data, size_t limit,
				   DAT_RETURN_SUBTYPE size_argument);

/* Starts @ep's connection to @address, or for datagrams one more. Returns NULL without memory. */
struct dapl_connection *dapl_connection_begin(struct dapl_ep *ep, const union dapl_address *address,
					      struct dapl_bytes private_data);
DAT_RETURN dapl_connection_connect(struct dapl_ep *ep, const union dapl_address *address,
				   DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
				   struct dapl_bytes private_data);
/* For an endpoint that becomes a datagram one, and for one that no longer is. */
bool dapl_connection_ud_init(struct dapl_ep *ep);
void dapl_connection_ud_clear(struct dapl_ep *ep);

/* Disconnects once the outstanding requests, of which there are some, have completed. */
void dapl_connection_drain(struct dapl_ep *ep);
void dapl_connection_abort(struct dapl_ep *ep);
/*
 * The consumer has asked for a disconnect. From then on the last event is DISCONNECTED, even if the
 * connection has broken and BROKEN is still queued: consumers count these events, and MVAPICH2
 * frees its buffers under the last messages. The completions tell what failed.
 */
void dapl_connection_disconnect_called(struct dapl_ep *ep);
/* Whether @ep's own connect was rejected, and the consumer has dequeued the event. */
bool dapl_connection_rejection_seen(const struct dapl_ep *ep);
/* Flushes @ep and ends its connections with no event. */
void dapl_connections_destroy(struct dapl_ep *ep);
/* Frees a datagram connection that @handle names. */
DAT_RETURN dapl_connection_release(struct dapl_ep *ep, const void *handle);

/* With the lock of the endpoint's group: leaves it for dapl_connections_close_ended(). */
void dapl_connection_end(struct dapl_connection *connection, enum dapl_end_reason reason);
void dapl_connections_close_ended(struct dapl_group *group);

/* report.c: prints a line if the connection's last event, @number, is a failure. */
void dapl_connection_report(const struct dapl_connection *connection, DAT_EVENT_NUMBER number);

#endif
