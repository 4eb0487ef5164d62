/* SPDX-License-Identifier: BSD-2-Clause */
/* Shows the endpoints of another process, and says what each one that has stalled is waiting for.
 */
#include "tools/datinfo/endpoint.h"

#include <dapl/address.h>
#include <dat2/dat_ib_extensions.h>
#include <inttypes.h>

#define SECOND 1e9
/* The time of the last progress may be a second early. */
#define STALL_SECONDS 2

struct endpoint {
	uint64_t handle;
	uint64_t state;
	const char *state_name;
	char host[INET6_ADDRSTRLEN];
	uint64_t peer_pid;
	uint64_t qualifier;
	struct field_text protocol;
	uint64_t sends; /* outstanding, as are the next four */
	uint64_t writes;
	uint64_t reads;
	uint64_t others;
	uint64_t receives;
	bool needs_receive; /* at the peer, for one of its requests */
	double operations_per_second;
	double bytes_per_second;
	uint64_t idle_seconds;
};

struct traffic {
	uint64_t operations;
	uint64_t bytes;
};

struct handle_text handle_text(uint64_t handle)
{
	struct handle_text value;

	snprintf(value.text, sizeof(value.text), "%#" PRIx64, handle);
	return value;
}

static const char *state_name(uint64_t state)
{
	switch (state) {
	case DAT_EP_STATE_UNCONNECTED:
		return "unconnected";
	case DAT_EP_STATE_RESERVED:
		return "reserved";
	case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
	case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
		return "requested";
	case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
		return "connecting";
	case DAT_EP_STATE_COMPLETION_PENDING:
		return "accepting";
	case DAT_EP_STATE_CONNECTED:
		return "connected";
	case DAT_EP_STATE_DISCONNECT_PENDING:
		return "draining";
	case DAT_EP_STATE_DISCONNECTED:
		return "disconnected";
	default:
		return "unknown";
	}
}

/* The requests posted and the messages received. Each counter here is followed by its bytes. */
static struct traffic traffic_of(const struct object *ep)
{
	static const DAT_EP_COUNTERS with_data[] = {
		DCNT_EP_POST_SEND,	DCNT_EP_POST_SEND_UD, DCNT_EP_POST_WRITE,
		DCNT_EP_POST_WRITE_IMM, DCNT_EP_POST_READ,    DCNT_EP_RECV,
		DCNT_EP_RECV_UD,	DCNT_EP_RECV_IMM,     DCNT_EP_RECV_RDMA_IMM,
	};
	uint64_t counters[DCNT_EP_ALL_COUNTERS];
	struct traffic traffic = {};

	object_field(ep, DAPL_STATUS_EP_COUNTERS, counters, sizeof(counters));
	traffic.operations = counters[DCNT_EP_POST_CMP_SWAP] + counters[DCNT_EP_POST_FETCH_ADD];
	for (size_t i = 0; i < LENGTH(with_data); i++) {
		traffic.operations += counters[with_data[i]];
		traffic.bytes += counters[with_data[i] + 1];
	}
	return traffic;
}

/* The program may have reset the counter. */
static double rate(uint64_t before, uint64_t after, const struct interval *interval)
{
	return (double)(after >= before ? after - before : after) * SECOND /
	       (double)(interval->after.time - interval->before.time);
}

static void measure(struct endpoint *endpoint, const struct object *ep,
		    const struct interval *interval)
{
	const struct object *earlier = snapshot_find(&interval->before, ep->handle);
	const struct traffic before = earlier ? traffic_of(earlier) : (struct traffic){};
	const struct traffic after = traffic_of(ep);
	const uint64_t last_progress = object_number(ep, DAPL_STATUS_EP_LAST_PROGRESS);

	endpoint->operations_per_second = rate(before.operations, after.operations, interval);
	endpoint->bytes_per_second = rate(before.bytes, after.bytes, interval);
	if (last_progress && last_progress < interval->after.time)
		endpoint->idle_seconds =
			(uint64_t)((double)(interval->after.time - last_progress) / SECOND);
}

static struct endpoint describe(const struct object *ep, const struct object *ia,
				const struct interval *interval)
{
#define NUMBER(field) object_number(ep, DAPL_STATUS_EP_##field)
	const struct object *srq = snapshot_find(&interval->after, NUMBER(SRQ));
	struct endpoint endpoint = {
		.handle = ep->handle,
		.state = NUMBER(STATE),
		.state_name = state_name(NUMBER(STATE)),
		.peer_pid = NUMBER(PEER_PID),
		.qualifier = NUMBER(REMOTE_QUALIFIER) ?: NUMBER(LOCAL_QUALIFIER),
		.protocol = object_text(ep, DAPL_STATUS_EP_PROTOCOL),
		.sends = NUMBER(SENDS) + NUMBER(INVALIDATING_SENDS) + NUMBER(DATAGRAMS),
		.writes = NUMBER(WRITES) + NUMBER(IMMEDIATE_WRITES),
		.reads = NUMBER(READS),
		.others = NUMBER(FETCH_ADDS) + NUMBER(COMPARE_SWAPS) + NUMBER(BINDS),
		.receives =
			NUMBER(RECEIVES) + (srq ? object_number(srq, DAPL_STATUS_SRQ_RECEIVES) : 0),
		.needs_receive =
			NUMBER(SENDS) || NUMBER(INVALIDATING_SENDS) || NUMBER(IMMEDIATE_WRITES),
	};
#undef NUMBER
	struct sockaddr_storage address;

	object_field(ep, DAPL_STATUS_EP_PEER_ADDRESS, &address, sizeof(address));
	format_address((const struct sockaddr *)&address, endpoint.host);
	if (!*endpoint.protocol.text)
		endpoint.protocol = object_text(ia, DAPL_STATUS_IA_PROVIDER);
	measure(&endpoint, ep, interval);
	return endpoint;
}

/* NULL unless it has stalled. */
static const char *waiting_for(const struct endpoint *endpoint)
{
	if (endpoint->idle_seconds < STALL_SECONDS)
		return NULL;
	if (endpoint->state == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING)
		return "the peer to accept its connect";
	if (endpoint->state == DAT_EP_STATE_COMPLETION_PENDING)
		return "the peer to confirm the connection";
	if (endpoint->needs_receive)
		return "the peer to take a send, which needs a receive there";
	if (endpoint->sends || endpoint->writes || endpoint->reads || endpoint->others)
		return "its requests to complete";
	return NULL;
}

struct peer_text {
	char text[INET6_ADDRSTRLEN];
};

static struct peer_text peer_text(const struct endpoint *endpoint)
{
	struct peer_text peer;

	if (endpoint->peer_pid)
		snprintf(peer.text, sizeof(peer.text), "pid %" PRIu64, endpoint->peer_pid);
	else
		snprintf(peer.text, sizeof(peer.text), "%s",
			 *endpoint->host ? endpoint->host : "-");
	return peer;
}

static void print_row(struct report *report, const struct endpoint *endpoint)
{
	report_print(report, TONE_PLAIN,
		     "  %-14s %-12s %-15s %-8s %4ju %5ju %4ju %5ju %4ju %8.0f %6.0f %5ju",
		     handle_text(endpoint->handle).text, endpoint->state_name,
		     peer_text(endpoint).text, endpoint->protocol.text, (uintmax_t)endpoint->sends,
		     (uintmax_t)endpoint->writes, (uintmax_t)endpoint->reads,
		     (uintmax_t)endpoint->others, (uintmax_t)endpoint->receives,
		     endpoint->operations_per_second, endpoint->bytes_per_second / 1e6,
		     (uintmax_t)endpoint->idle_seconds);
	report_newline(report);
}

static void print_stall(struct report *report, const struct endpoint *endpoint)
{
	const char *awaited = waiting_for(endpoint);
	const bool lacks_receive = endpoint->state == DAT_EP_STATE_CONNECTED &&
				   !endpoint->receives && endpoint->idle_seconds >= STALL_SECONDS;

	if (!awaited && !lacks_receive)
		return;
	report_print(report, TONE_DOUBTFUL, "  %s, to %s, %s%s%s.",
		     handle_text(endpoint->handle).text, peer_text(endpoint).text,
		     awaited ? "waits for " : "has no receive posted", awaited ?: "",
		     awaited && lacks_receive ? ", and has no receive posted" : "");
	report_newline(report);
}

static void json_handle(struct json *json, const char *key, uint64_t handle)
{
	json_text(json, key, handle ? handle_text(handle).text : NULL);
}

static void write_json(struct json *json, const struct endpoint *endpoint, const struct object *ep)
{
	const struct traffic traffic = traffic_of(ep);

	json_open(json, NULL, '{');
	json_handle(json, "handle", endpoint->handle);
	json_text(json, "state", endpoint->state_name);
	json_text(json, "peer", *endpoint->host ? endpoint->host : NULL);
	json_integer(json, "peer_pid", endpoint->peer_pid);
	json_integer(json, "qualifier", endpoint->qualifier);
	json_text(json, "protocol", endpoint->protocol.text);
	json_handle(json, "request_evd", object_number(ep, DAPL_STATUS_EP_REQUEST_EVD));
	json_handle(json, "receive_evd", object_number(ep, DAPL_STATUS_EP_RECEIVE_EVD));
	json_integer(json, "sends", endpoint->sends);
	json_integer(json, "writes", endpoint->writes);
	json_integer(json, "reads", endpoint->reads);
	json_integer(json, "others", endpoint->others);
	json_integer(json, "receives", endpoint->receives);
	json_integer(json, "operations", traffic.operations);
	json_integer(json, "bytes", traffic.bytes);
	json_real(json, "operations_per_second", endpoint->operations_per_second);
	json_real(json, "bytes_per_second", endpoint->bytes_per_second);
	json_integer(json, "idle_seconds", endpoint->idle_seconds);
	json_text(json, "waiting_for", waiting_for(endpoint));
	json_close(json, '}');
}

void report_endpoints(struct report *report, const struct interval *interval,
		      const struct object *ia)
{
	size_t count = 0;

	report_begin_list(report, "endpoints");
	for_each_object(&interval->after, ep) {
		struct endpoint endpoint;

		if (!object_belongs(ep, ia, DAT_HANDLE_TYPE_EP))
			continue;
		if (!count++) {
			report_print(
				report, TONE_HEADING,
				"  %-14s %-12s %-15s %-8s SEND WRITE READ OTHER RECV %8s %6s %5s",
				"ENDPOINT", "STATE", "PEER", "PROTOCOL", "OPS/S", "MB/S", "IDLE");
			report_newline(report);
		}
		endpoint = describe(ep, ia, interval);
		print_row(report, &endpoint);
		if (report->json)
			write_json(report->json, &endpoint, ep);
	}
	report_end_list(report);
	for_each_object(&interval->after, ep) {
		if (object_belongs(ep, ia, DAT_HANDLE_TYPE_EP)) {
			const struct endpoint endpoint = describe(ep, ia, interval);

			print_stall(report, &endpoint);
		}
	}
}
