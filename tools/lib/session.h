/* SPDX-License-Identifier: BSD-2-Clause */
/* The start and the end of a test between two processes. */
#ifndef TOOLS_LIB_SESSION_H
#define TOOLS_LIB_SESSION_H

#include "tool.h"

/* The server's IA address, whole. Only a client has it. */
extern struct sockaddr_in6 server_address;

/*
 * Finds the peer, as client, server or both, and opens the adapter. The wait mode is this end's
 * own choice, else the client's, else `usual_mode`.
 */
void session_start(enum wait_mode usual_mode);

/* The same for a server that has accepted and greeted its client itself. */
void session_join(enum wait_mode usual_mode);

/* Closes the adapter, and returns once the peer has passed too. */
void session_end(void);

/* Applies --cpu, or keeps the halves of --loopback off each other's CPUs. */
void session_pin(void);

/* Holds the qualifier that the old tool's client calls, to tell it and the user what is wrong. */
struct decoy {
	DAT_EVD_HANDLE evd;
	DAT_PSP_HANDLE psp;
};

void decoy_create(struct decoy *decoy);

/* Rejects a caller and returns what to tell the user, or NULL if there is none. */
const char *decoy_check(const struct decoy *decoy);

#endif
