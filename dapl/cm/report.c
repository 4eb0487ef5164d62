/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the user why a connection failed, since few programs do. */
#include "common/names.h"
#include "dapl/cm/connection.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/ia.h"

#include <dapl/address.h>
#include <inttypes.h>
#include <stdio.h>

#define PEER_TEXT_SIZE 96

static void name_peer(const struct dapl_connection *connection, char text[static PEER_TEXT_SIZE])
{
	char host[INET6_ADDRSTRLEN];

	format_address(&connection->address.any, host);
	if (connection->peer_pid)
		snprintf(text, PEER_TEXT_SIZE, "process %d", connection->peer_pid);
	else if (connection->active)
		snprintf(text, PEER_TEXT_SIZE, "%s, qualifier %" PRIu64 ",", host,
			 connection->remote_qualifier);
	else
		snprintf(text, PEER_TEXT_SIZE, "%s", *host ? host : "a peer");
}

static const char *why_broken(DAT_DTO_COMPLETION_STATUS status)
{
	switch (status) {
	case DAT_DTO_ERR_LOCAL_LENGTH:
		return "a message was longer than its receive; give all ranks the same buffer "
		       "sizes";
	case DAT_DTO_ERR_LOCAL_PROTECTION:
		return "a transfer used memory that is not registered for it; "
		       "try the program without its registration cache";
	case DAT_DTO_ERR_REMOTE_ACCESS:
		return "the peer refused access to its memory; "
		       "try the program without its registration cache";
	case DAT_DTO_ERR_TRANSPORT:
		return "the peer stopped answering; check that it is running, and the link";
	default:
		return "see the peer's messages, and check its host and the link";
	}
}

/*
 * A healthy MVAPICH2 job frees its receive buffers under the last messages. So that is no news at
 * the receiver, and the sender leaves the cause of any failed receive to the receiver.
 */
static bool may_be_teardown(const struct dapl_connection *connection)
{
	if (!connection->failure)
		return connection->reason == DAPL_END_PEER_BROKEN;
	return connection->failure == (connection->failure_is_receive ?
					       DAT_DTO_ERR_LOCAL_PROTECTION :
					       DAT_DTO_ERR_REMOTE_RESPONDER);
}

void dapl_connection_report(const struct dapl_connection *connection, DAT_EVENT_NUMBER number)
{
	const char *adapter = connection->ep->object.ia->name;
	char peer[PEER_TEXT_SIZE];

	/* A rejection is the peer program's own choice, as when two connects cross. */
	if (number == DAT_CONNECTION_EVENT_DISCONNECTED ||
	    number == DAT_CONNECTION_EVENT_PEER_REJECTED || may_be_teardown(connection))
		return;
	name_peer(connection, peer);
	if (number == DAT_CONNECTION_EVENT_BROKEN && connection->failure)
		log_failure("%s: the connection to %s broke with %s: %s", adapter, peer,
			    status_words(connection->failure), why_broken(connection->failure));
	else if (number == DAT_CONNECTION_EVENT_BROKEN)
		log_failure("%s: the connection to %s broke; %s", adapter, peer,
			    why_broken(DAT_DTO_SUCCESS));
	else if (!connection->active)
		log_failure("%s: %s gave up its connect before it was accepted; see its messages",
			    adapter, peer);
	else if (number == DAT_CONNECTION_EVENT_TIMED_OUT)
		log_failure("%s: the connect to %s timed out; check that the peer is running and "
			    "accepts, and that no firewall is in the way",
			    adapter, peer);
	else if (number == DAT_CONNECTION_EVENT_UNREACHABLE)
		log_failure("%s: %s is unreachable; %s", adapter, peer,
			    dapl_cm_ops.if_unreachable ?:
							 "check the address, the route and the link");
	else
		log_failure("%s: the connect to %s was refused; check that the peer is listening, "
			    "on an adapter of the same kind",
			    adapter, peer);
}
