/* SPDX-License-Identifier: BSD-2-Clause */
/* The socket beside the DAT connections: it carries settings, addresses and bad news. */
#ifndef TOOLS_LIB_PEER_H
#define TOOLS_LIB_PEER_H

#include "tool.h"

/* The socket of --loopback. The child is the server. This must precede any thread. */
int peer_fork(void);

/*
 * Checks that the other end is the same tool, and hands the socket to the watch thread. Closes it
 * and returns false if the other end is a client that has chosen another server.
 */
bool peer_greet(int fd);

void peer_send(const void *data, size_t size);
void peer_receive(void *data, size_t size);
void peer_send_number(uint32_t number);
uint32_t peer_receive_number(const char *what, uint32_t min, uint32_t max);

/* Gives the server the client's value. */
void peer_share(const char *what, uint32_t *value, uint32_t min, uint32_t max);

/* Gives our triplet and returns the peer's. */
DAT_RMR_TRIPLET peer_swap_triplet(DAT_RMR_TRIPLET own);

/* The server leaves it first. */
void peer_barrier(void);

/* Returns once the peer has passed too. */
void peer_finish(void);

/* A broken transfer is often the echo of the peer's failure. Pauses so that its reason wins. */
void peer_let_explain(void);

/* For the watch thread. peer_read() is false after the peer's last word. */
bool peer_read(void);
void peer_heartbeat(void);

/* For fail(). False if the reason could not be sent. */
bool peer_abandon(const char *reason);

#endif
