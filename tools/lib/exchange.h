/* SPDX-License-Identifier: BSD-2-Clause */
/* Bursts of checked messages, both ways, over many links that share their queues. */
#ifndef TOOLS_LIB_EXCHANGE_H
#define TOOLS_LIB_EXCHANGE_H

#include "link.h"
#include "report.h"

/* A message starts with its number in the burst. */
#define EXCHANGE_MIN_SIZE 4U

struct exchange {
	uint32_t links;
	uint32_t messages; /* on each link, each way, in a burst */
	uint32_t bursts;
	uint32_t size;
	uint32_t datagram;
	uint32_t shared_receives;     /* through an SRQ */
	uint32_t one_server_endpoint; /* for all the datagram links */
};

/* The client's exchange replaces the server's. */
void exchange_connect(struct exchange *exchange);
void exchange_run(void);
void exchange_close(void);

#endif
