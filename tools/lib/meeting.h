/* SPDX-License-Identifier: BSD-2-Clause */
/* How a client finds its server over TCP, among the several that a host may run. */
#ifndef TOOLS_LIB_MEETING_H
#define TOOLS_LIB_MEETING_H

#include "tool.h"

/* What a client of dapl 2.1 chose its server by. Long names are cut. */
struct server_identity {
	uint32_t qualifier;	 /* big-endian; 0 from a client, and from dapl-ng 3.0.0 */
	struct in6_addr address; /* of the adapter, with IPv4 mapped */
	char provider[20];
	char adapter[48];
};

/* The first that each end sends. Neither waits for the other's. */
struct greeting {
	char text[40];
	struct server_identity server;
};

/* As much as the tools of dapl 2.1 read and write, so that neither end is left waiting. */
static_assert(sizeof(struct greeting) == 128);

/* This end's. A server fills it in before it accepts a client. */
extern struct server_identity own_identity;

/* From the open adapter and the settings. */
struct server_identity identity_of_adapter(void);

/* Leaves the port in settings.port. */
int meeting_listen(void);

/* A client's socket, or -1 if none comes within a moment. */
int meeting_accept(int listener);

/* Tries for a few seconds, so that a script may start both ends at once. */
int meeting_dial(void);

#endif
