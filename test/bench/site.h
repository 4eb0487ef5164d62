/* SPDX-License-Identifier: BSD-2-Clause */
/* One process's DAT objects. Only DAT 2.0 calls are used, so a probe runs on the old library too.
 */
#ifndef BENCH_SITE_H
#define BENCH_SITE_H

#include "pair.h"

#include <netinet/in.h>

#include <dat2/udat.h>

#include <dat2/dat_ib_extensions.h>

#define WINDOW 64

enum waiting {
	POLL,
	WAIT,
	CNO,
};

struct site {
	bool leader;
	enum waiting waiting;
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_CNO_HANDLE cno;
	DAT_EVD_HANDLE completions;
	DAT_EVD_HANDLE connections;
	DAT_EVD_HANDLE requests;
	DAT_EP_HANDLE ep;
	char *inbox;
	char *outbox;
	DAT_LMR_TRIPLET in[2]; /* the halves of the inbox: receives take turns */
	DAT_LMR_TRIPLET out;
	DAT_RMR_TRIPLET remote; /* the peer's inbox */
	struct sockaddr_in6 peer_address;
	DAT_CONN_QUAL peer_qualifier;
};

#define CHECK(call) check(call, #call)
void failed(DAT_RETURN status, const char *call);

static inline void check(DAT_RETURN status, const char *call)
{
	if (status != DAT_SUCCESS)
		failed(status, call);
}

void site_open(struct site *site, const char *adapter);
/* Registers two buffers, listens, and trades addresses and keys with the other process. */
void site_introduce(struct site *site, size_t size);
DAT_LMR_HANDLE site_register(const struct site *site, void *base, size_t size,
			     DAT_LMR_TRIPLET *local, DAT_RMR_TRIPLET *remote);
DAT_EP_HANDLE site_endpoint(const struct site *site, bool deep);
/* The leader dials, and the other process accepts. */
void site_begin_connect(const struct site *site, DAT_EP_HANDLE ep);
void site_connect(const struct site *site, DAT_EP_HANDLE ep);
DAT_EVENT site_await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected);

#endif
