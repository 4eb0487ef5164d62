/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints, and the connections between the client's and the server's. */
#include "link.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "adapter.h"
#include "pattern.h"
#include "peer.h"
#include "report.h"
#include "session.h"
#include "watch.h"

#define PRIVATE_DATA_SIZE 48
#define MAX_READS 16
#define MAX_QUALIFIERS_TRIED 10000
/* Some providers turn qualifiers outside this range into privileged ports. */
#define FIRST_QUALIFIER 1024
#define LAST_QUALIFIER 64000

void links_create(struct links *links)
{
	if (links->datagram)
		adapter_require(DAT_IB_ATTR_UD);
	links->burst = links->burst ? MIN(links->burst, links->count) : links->count;
	links->listeners =
		links->reserved ? links->count : MAX(MIN(links->listeners, links->burst), 1);
	links->link = allocate(links->count, sizeof(*links->link));
	links->service_points = allocate(links->listeners, sizeof(*links->service_points));
	links->qualifiers = allocate(links->listeners, sizeof(*links->qualifiers));
	queue_create(&links->connections, links->count, DAT_EVD_CONNECTION_FLAG);
}

void link_create_endpoint(struct links *links, uint32_t index, const struct endpoint_shape *shape)
{
	const DAT_IA_ATTR *limits = &adapter.limits;
	DAT_COUNT segments = (DAT_COUNT)shape->segments;
	DAT_EP_HANDLE *ep = &links->link[index].ep;
	DAT_EP_ATTR attr = {
		.service_type = links->datagram ? (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD :
						  DAT_SERVICE_TYPE_RC,
		.max_message_size = MIN(shape->size, limits->max_message_size),
		.max_rdma_size = MIN(shape->size, limits->max_rdma_size),
		.max_recv_dtos = (DAT_COUNT)shape->receive_depth,
		.max_request_dtos = (DAT_COUNT)shape->request_depth,
		.max_recv_iov = segments,
		.max_request_iov = segments,
		.max_rdma_read_in = MIN(MAX_READS, limits->max_rdma_read_per_ep_in),
		.max_rdma_read_out = MIN(MAX_READS, limits->max_rdma_read_per_ep_out),
		.max_rdma_read_iov = MIN(segments, limits->max_iov_segments_per_rdma_read),
		.max_rdma_write_iov = MIN(segments, limits->max_iov_segments_per_rdma_write),
	};

	if (segments > limits->max_iov_segments_per_dto)
		fail("%s allows %d segments, not %d", adapter.name,
		     limits->max_iov_segments_per_dto, segments);
	if (shape->srq)
		MUST_TIMED(COST_EP_CREATE,
			   dat_ep_create_with_srq(adapter.ia, adapter.pz, shape->receives->evd,
						  shape->requests->evd, links->connections.evd,
						  shape->srq, &attr, ep));
	else
		MUST_TIMED(COST_EP_CREATE,
			   dat_ep_create(adapter.ia, adapter.pz, shape->receives->evd,
					 shape->requests->evd, links->connections.evd, &attr, ep));
}

void next_qualifier(void)
{
	if (++settings.qualifier == LAST_QUALIFIER)
		settings.qualifier = FIRST_QUALIFIER;
}

DAT_RETURN listen_on_free_qualifier(DAT_IA_HANDLE ia, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
				    DAT_HANDLE *point)
{
	for (unsigned int tried = 1;; tried++, next_qualifier()) {
		DAT_RETURN status = ep ? dat_rsp_create(ia, settings.qualifier, ep, evd, point) :
					 dat_psp_create(ia, settings.qualifier, evd,
							DAT_PSP_CONSUMER_FLAG, point);

		watch_pet();
		if (DAT_GET_TYPE(status) != DAT_CONN_QUAL_IN_USE || tried == MAX_QUALIFIERS_TRIED)
			return status;
	}
}

static void listen_for(struct links *links, uint32_t index)
{
	DAT_RETURN status = listen_on_free_qualifier(
		adapter.ia, links->reserved ? links->link[index].ep : DAT_HANDLE_NULL,
		links->requests.evd, &links->service_points[index]);

	if (status != DAT_SUCCESS)
		fail("cannot listen on qualifier %u: %s", settings.qualifier, status_text(status));
	links->qualifiers[index] = settings.qualifier;
	peer_send_number(settings.qualifier);
	next_qualifier();
}

void links_listen(struct links *links)
{
	if (settings.server)
		queue_create(&links->requests, links->burst, DAT_EVD_CR_FLAG);
	for (uint32_t i = 0; i < links->listeners; i++) {
		if (settings.server)
			listen_for(links, i);
		else
			links->qualifiers[i] = peer_receive_number("qualifier", 0, UINT32_MAX);
		trace("Service point %u has qualifier %u", i, links->qualifiers[i]);
	}
	peer_barrier();
}

/* The link's index, then test data. */
static void make_private_data(uint8_t *data, uint32_t index)
{
	uint32_t wire = htonl(index);

	pattern_fill(data, PRIVATE_DATA_SIZE, pattern_seed(index, settings.server));
	memcpy(data, &wire, sizeof(wire));
}

static uint32_t read_private_data(const struct links *links, const uint8_t *data, DAT_COUNT size)
{
	uint32_t index;

	if (!data || size < PRIVATE_DATA_SIZE)
		fail("%d bytes of private data came, not %d", size, PRIVATE_DATA_SIZE);
	memcpy(&index, data, sizeof(index));
	index = ntohl(index);
	if (index >= links->count)
		fail("private data: wrong data at offset 0 to 3: connection %u of %u", index,
		     links->count);
	pattern_check("private data", data, sizeof(index), PRIVATE_DATA_SIZE,
		      pattern_seed(index, !settings.server));
	return index;
}

static void request(const struct links *links, uint32_t index)
{
	uint8_t data[PRIVATE_DATA_SIZE];

	make_private_data(data, index);
	MUST(dat_ep_connect(links->link[index].ep, (DAT_IA_ADDRESS_PTR)&server_address,
			    links->qualifiers[index % links->listeners], DAT_TIMEOUT_INFINITE,
			    sizeof(data), data, (DAT_QOS)settings.qos, DAT_CONNECT_DEFAULT_FLAG));
}

static void accept_next(struct links *links, uint32_t delay)
{
	DAT_EVENT event;
	const DAT_CR_ARRIVAL_EVENT_DATA *arrival = &event.event_data.cr_arrival_event_data;
	uint8_t data[PRIVATE_DATA_SIZE];
	DAT_CR_PARAM param;
	uint32_t index;

	queue_expect(&links->requests, &event,
		     links->datagram ? (unsigned int)DAT_IB_UD_CONNECTION_REQUEST_EVENT :
				       DAT_CONNECTION_REQUEST_EVENT);
	MUST(dat_cr_query(arrival->cr_handle, DAT_CR_FIELD_ALL, &param));
	index = read_private_data(links, param.private_data, param.private_data_size);
	if (arrival->conn_qual != links->qualifiers[index % links->listeners])
		fail("connection %u came to the wrong qualifier, %" PRIu64, index,
		     arrival->conn_qual);
	for (uint32_t tenths = 0; tenths < delay * 10; tenths++) {
		usleep(100000);
		watch_pet();
	}
	make_private_data(data, index);
	MUST(dat_cr_accept(arrival->cr_handle,
			   links->reserved ? DAT_HANDLE_NULL : links->link[index].ep, sizeof(data),
			   data));
}

static void await_established(struct links *links)
{
	DAT_EVENT event;
	const DAT_CONNECTION_EVENT_DATA *made = &event.event_data.connect_event_data;
	struct link *link;

	queue_expect(&links->connections, &event,
		     links->datagram ? (unsigned int)DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED :
				       DAT_CONNECTION_EVENT_ESTABLISHED);
	if (settings.server && !links->datagram)
		return; /* this event has no private data */
	link = &links->link[read_private_data(links, made->private_data, made->private_data_size)];
	if (link->ep != made->ep_handle)
		fail("the reply for one endpoint came to another");
	if (links->datagram)
		link->remote = extension_data(&event).remote_ah;
}

void links_connect(struct links *links)
{
	for (uint32_t first = 0; first < links->count; first += links->burst) {
		uint32_t end = MIN(first + links->burst, links->count);

		for (uint32_t i = first; i < end; i++) {
			if (settings.server)
				accept_next(links, i ? 0 : settings.accept_delay);
			else
				request(links, i);
			watch_pet();
		}
		for (uint32_t i = first; i < end; i++) {
			await_established(links);
			progress_add();
		}
	}
}

static void disconnect(struct links *links)
{
	DAT_EVENT event;

	for (uint32_t i = 0; i < links->count && !settings.server; i++) {
		MUST(dat_ep_disconnect(links->link[i].ep, DAT_CLOSE_GRACEFUL_FLAG));
		watch_pet();
	}
	for (uint32_t i = 0; i < links->count; i++) {
		queue_expect(&links->connections, &event, DAT_CONNECTION_EVENT_DISCONNECTED);
		watch_pet();
	}
}

void links_free(struct links *links)
{
	peer_barrier();
	if (!links->datagram)
		disconnect(links);
	peer_barrier();
	for (uint32_t i = 0; i < links->listeners && settings.server; i++) {
		if (links->reserved)
			MUST(dat_rsp_free(links->service_points[i]));
		else
			MUST(dat_psp_free(links->service_points[i]));
	}
	for (uint32_t i = 0; i < links->count; i++)
		if (!i || links->link[i].ep != links->link[i - 1].ep)
			MUST_TIMED(COST_EP_FREE, dat_ep_free(links->link[i].ep));
	if (settings.server)
		queue_free(&links->requests);
	queue_free(&links->connections);
	free(links->qualifiers);
	free(links->service_points);
	free(links->link);
}
