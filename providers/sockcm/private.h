/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files of the socket connection manager share. */
#ifndef SOCKCM_PRIVATE_H
#define SOCKCM_PRIVATE_H

#include "providers/sockcm/sockcm.h"

#define SOCKCM_SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct sockcm_listener {
	struct dapl_listener base;
	struct sockcm *cm;
	DAT_CONN_QUAL qualifier;
	int fd;
	int spare_fd; /* given up to accept, and so refuse, when no other is left */
	struct dapl_watch watch;
	struct dapl_timer pause;
	unsigned int pauses; /* in a row */
	struct list waiting; /* cm_ids whose REQ has not come */
	unsigned int waiting_count;
};

/* socket.c */

/* Returns -1 and sets errno on failure. */
int sockcm_socket(const struct sockcm *cm, const struct sockcm_address *address);
/* Reads on towards @length bytes. Returns 0, EAGAIN, or why no more will come. */
int sockcm_read(int fd, struct sockcm_buffer *message, size_t length);
void sockcm_buffer_clear(struct sockcm_buffer *message);
void sockcm_hang_up(int fd);

/* cm_id.c */

/* Takes over @fd, which @listener has accepted. */
void sockcm_id_adopt(struct sockcm_listener *listener, int fd);
void sockcm_id_free(struct sockcm_id *id);

#endif
