/* SPDX-License-Identifier: BSD-2-Clause */
/* The DAT calls behind the examples. */
#include "endpoint.h"

#include <dat2/dat_diagnostics.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUALIFIER 4711
#define CONNECT_TIMEOUT_US 10000000
#define QUEUE_LENGTH 8

static const DAT_DTO_COOKIE no_cookie;

void check(DAT_RETURN status, const char *call)
{
	const char *type, *subtype;

	if (status == DAT_SUCCESS)
		return;
	dat_strerror(status, &type, &subtype);
	errx(EXIT_FAILURE, "%s: %s %s", call, type, subtype);
}

static DAT_EVD_HANDLE create_evd(DAT_IA_HANDLE ia, DAT_EVD_FLAGS streams)
{
	DAT_EVD_HANDLE evd;

	CHECK(dat_evd_create(ia, QUEUE_LENGTH, DAT_HANDLE_NULL, streams, &evd));
	return evd;
}

static DAT_LMR_TRIPLET segment(const struct endpoint *endpoint, const char *start, size_t length)
{
	return (DAT_LMR_TRIPLET){ (uintptr_t)start, (DAT_SEG_LENGTH)length, endpoint->key };
}

void endpoint_open(struct endpoint *endpoint, char *adapter)
{
	const DAT_REGION_DESCRIPTION region = { .for_va = &endpoint->buffer };
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_LMR_TRIPLET incoming;
	DAT_LMR_HANDLE lmr;
	DAT_PZ_HANDLE pz;
	DAT_IA_HANDLE ia;

	if (dat_ia_open(adapter, QUEUE_LENGTH, &async_evd, &ia) != DAT_SUCCESS)
		errx(EXIT_FAILURE, "cannot open %s: %s", adapter, dat_ia_open_failure());
	*endpoint = (struct endpoint){
		.ia = ia,
		.connection_evd = create_evd(ia, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG),
		.send_evd = create_evd(ia, DAT_EVD_DTO_FLAG),
		.receive_evd = create_evd(ia, DAT_EVD_DTO_FLAG),
	};
	CHECK(dat_pz_create(ia, &pz));
	CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof(endpoint->buffer), pz,
			     DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
			     DAT_VA_TYPE_VA, &lmr, &endpoint->key, NULL, NULL, NULL));
	CHECK(dat_ep_create(ia, pz, endpoint->receive_evd, endpoint->send_evd,
			    endpoint->connection_evd, NULL, &endpoint->ep));

	/* The last byte stays 0, whatever the peer sends. */
	incoming =
		segment(endpoint, endpoint->buffer.incoming, sizeof(endpoint->buffer.incoming) - 1);
	CHECK(dat_ep_post_recv(endpoint->ep, 1, &incoming, no_cookie, DAT_COMPLETION_DEFAULT_FLAG));
}

/* An abrupt close frees all that the IA owns. */
void endpoint_close(struct endpoint *endpoint)
{
	CHECK(dat_ia_close(endpoint->ia, DAT_CLOSE_ABRUPT_FLAG));
}

DAT_EVENT await_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected)
{
	DAT_COUNT remaining;
	DAT_EVENT event;

	CHECK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining));
	if (event.event_number != expected)
		errx(EXIT_FAILURE, "expected event %#x, found %#x", expected, event.event_number);
	return event;
}

static void await_completion(DAT_EVD_HANDLE evd)
{
	const DAT_EVENT event = await_event(evd, DAT_DTO_COMPLETION_EVENT);
	const DAT_DTO_COMPLETION_STATUS status = event.event_data.dto_completion_event_data.status;

	if (status != DAT_DTO_SUCCESS)
		errx(EXIT_FAILURE, "a transfer failed with status %u", status);
}

void endpoint_listen(struct endpoint *endpoint)
{
	DAT_PSP_HANDLE psp;

	CHECK(dat_psp_create(endpoint->ia, QUALIFIER, endpoint->connection_evd,
			     DAT_PSP_CONSUMER_FLAG, &psp));
}

void endpoint_accept(struct endpoint *endpoint)
{
	const DAT_EVENT event = await_event(endpoint->connection_evd, DAT_CONNECTION_REQUEST_EVENT);

	CHECK(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, endpoint->ep, 0,
			    NULL));
	await_event(endpoint->connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

void endpoint_connect(struct endpoint *endpoint, DAT_IA_ADDRESS_PTR address)
{
	CHECK(dat_ep_connect(endpoint->ep, address, QUALIFIER, CONNECT_TIMEOUT_US, 0, NULL,
			     DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

void endpoint_send(struct endpoint *endpoint, const char *text)
{
	char *buffer = endpoint->buffer.outgoing;
	DAT_LMR_TRIPLET outgoing;

	snprintf(buffer, sizeof(endpoint->buffer.outgoing), "%s", text);
	outgoing = segment(endpoint, buffer, strlen(buffer));
	CHECK(dat_ep_post_send(endpoint->ep, 1, &outgoing, no_cookie, DAT_COMPLETION_DEFAULT_FLAG));
	await_completion(endpoint->send_evd);
}

const char *endpoint_receive(struct endpoint *endpoint)
{
	await_completion(endpoint->receive_evd);
	return endpoint->buffer.incoming;
}
