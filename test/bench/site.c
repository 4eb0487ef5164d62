/* SPDX-License-Identifier: BSD-2-Clause */
/* Setting up for a measurement. */
#include "site.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#define EVENT_TIMEOUT 60000000

void failed(DAT_RETURN status, const char *call)
{
	const char *type, *subtype;

	dat_strerror(status, &type, &subtype);
	errx(1, "%s: %s %s", call, type, subtype);
}

void site_open(struct site *site, const char *adapter)
{
	DAT_EVD_HANDLE async = DAT_HANDLE_NULL;

	CHECK(dat_ia_open((DAT_NAME_PTR)adapter, 8, &async, &site->ia));
	CHECK(dat_pz_create(site->ia, &site->pz));
	if (site->waiting == CNO)
		CHECK(dat_cno_create(site->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &site->cno));
	CHECK(dat_evd_create(site->ia, 8 * WINDOW, site->cno, DAT_EVD_DTO_FLAG,
			     &site->completions));
	CHECK(dat_evd_create(site->ia, 4096, NULL, DAT_EVD_CONNECTION_FLAG, &site->connections));
	CHECK(dat_evd_create(site->ia, 4096, NULL, DAT_EVD_CR_FLAG, &site->requests));
}

DAT_LMR_HANDLE site_register(const struct site *site, void *base, size_t size,
			     DAT_LMR_TRIPLET *local, DAT_RMR_TRIPLET *remote)
{
	DAT_LMR_HANDLE lmr;

	*local = (DAT_LMR_TRIPLET){ (uintptr_t)base, (DAT_SEG_LENGTH)size, 0 };
	*remote = (DAT_RMR_TRIPLET){ (uintptr_t)base, (DAT_SEG_LENGTH)size, 0 };
	CHECK(dat_lmr_create(site->ia, DAT_MEM_TYPE_VIRTUAL,
			     (DAT_REGION_DESCRIPTION){ .for_va = base }, size, site->pz,
			     DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC, DAT_VA_TYPE_VA,
			     &lmr, &local->lmr_context, &remote->rmr_context, NULL, NULL));
	return lmr;
}

void site_introduce(struct site *site, size_t size)
{
	struct {
		struct sockaddr_in6 address;
		DAT_CONN_QUAL qualifier;
		DAT_RMR_TRIPLET inbox;
	} mine, theirs;
	const size_t half = (size + 63) / 64 * 64;
	DAT_PSP_HANDLE psp;
	DAT_IA_ATTR attr;

	site->inbox = malloc(2 * half);
	site->outbox = malloc(size);
	if (!site->inbox || !site->outbox)
		err(1, "malloc");
	memset(site->inbox, 0, 2 * half);
	memset(site->outbox, 1, size);
	site_register(site, site->outbox, size, &site->out, &mine.inbox);
	site_register(site, site->inbox + half, size, &site->in[1], &mine.inbox);
	site_register(site, site->inbox, size, &site->in[0], &mine.inbox);
	CHECK(dat_ia_query(site->ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	memcpy(&mine.address, attr.ia_address_ptr, sizeof(mine.address));
	CHECK(dat_psp_create_any(site->ia, &mine.qualifier, site->requests, DAT_PSP_CONSUMER_FLAG,
				 &psp));
	pair_swap(&mine, &theirs, sizeof(mine));
	site->peer_address = theirs.address;
	site->peer_qualifier = theirs.qualifier;
	site->remote = theirs.inbox;
}

DAT_EP_HANDLE site_endpoint(const struct site *site, bool deep)
{
	const DAT_EP_ATTR attr = {
		.max_recv_dtos = 4 * WINDOW,
		.max_request_dtos = 4 * WINDOW,
		.max_recv_iov = 1,
		.max_request_iov = 1,
		.max_rdma_read_in = 4,
		.max_rdma_read_out = 4,
	};
	DAT_EP_HANDLE ep;

	CHECK(dat_ep_create(site->ia, site->pz, site->completions, site->completions,
			    site->connections, deep ? &attr : NULL, &ep));
	return ep;
}

DAT_EVENT site_await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected)
{
	DAT_COUNT more;
	DAT_EVENT event;

	CHECK(dat_evd_wait(evd, EVENT_TIMEOUT, 1, &event, &more));
	if (event.event_number != expected)
		errx(1, "event %#x in place of %#x", event.event_number, expected);
	return event;
}

void site_begin_connect(const struct site *site, DAT_EP_HANDLE ep)
{
	if (site->leader) {
		CHECK(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&site->peer_address,
				     site->peer_qualifier, DAT_TIMEOUT_INFINITE, 0, NULL,
				     DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	} else {
		const DAT_EVENT event = site_await(site->requests, DAT_CONNECTION_REQUEST_EVENT);

		CHECK(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, ep, 0, NULL));
	}
}

void site_connect(const struct site *site, DAT_EP_HANDLE ep)
{
	site_begin_connect(site, ep);
	site_await(site->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}
