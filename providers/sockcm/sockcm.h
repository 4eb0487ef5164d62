/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A connection manager on a stream socket, TCP or Unix. A qualifier is a listening socket, and each
 * connection has a socket of its own, which stays open to tell of its end:
 *
 *     active                passive
 *       REQ  ------------->
 *            <-------------  REP, or REJ
 *       RTU  ------------->
 *            <--- DREQ --->
 *
 * A codec says what the messages look like and how they join two QPs. Nothing here blocks, and no
 * step has a deadline that a stopped peer could miss: TCP's keepalive finds a dead host.
 * All of it runs under the adapter's lock.
 */
#ifndef SOCKCM_H
#define SOCKCM_H

#include "dapl/transport.h"

#include <sys/socket.h>
#include <sys/un.h>

#define SOCKCM_MESSAGE_MAX 512
#define SOCKCM_FDS_MAX 2

enum sockcm_op {
	SOCKCM_REQ,
	SOCKCM_REP,
	SOCKCM_RTU,
	SOCKCM_CONSUMER_REJ,
	SOCKCM_PROVIDER_REJ,
	SOCKCM_DREQ,
	SOCKCM_OTHER, /* a message of the codec's own, which it has dealt with */
	SOCKCM_INVALID,
};

struct sockcm_address {
	union {
		struct sockaddr any;
		union dapl_address ip;
		struct sockaddr_un local;
	};
	socklen_t length;
};

/* A message as the socket has it. Descriptors pass only on a Unix socket. */
struct sockcm_buffer {
	size_t length;
	size_t fd_count;
	int fds[SOCKCM_FDS_MAX];
	alignas(uint64_t) uint8_t bytes[SOCKCM_MESSAGE_MAX];
};

/* A codec's own cm_id starts with this. */
struct sockcm_id {
	struct dapl_cm_id base;
	struct sockcm *cm;
	int fd;
	bool active;
	bool datagram;		   /* the codec sets these three */
	union dapl_address source; /* of a REQ */
	const DAT_IB_ADDR_HANDLE *ah;
	DAT_CONN_QUAL qualifier;
	struct sockcm_address peer; /* on the active side */
	struct sockcm_buffer in;    /* its descriptors are closed once the message is dealt with */

	struct sockcm_listener *listener; /* until the REQ has come */
	struct list node;		  /* in that listener, or among the lingering */
	struct dapl_watch watch;
	uint32_t watched_events;
	struct dapl_timer timer;
	uint64_t retry_delay;
	enum sockcm_op unsent; /* that the kernel had no room for, or SOCKCM_INVALID */
	size_t data_size;      /* the private data of this side's REQ or REP */
	uint8_t data[DAPL_PRIVATE_DATA_MAX];
};

/* Functions that return int return 0 or an errno. */
struct sockcm_codec {
	size_t id_size; /* a new cm_id is zeroed */

	/*
	 * The socket of @qualifier on @host, which for a listener is NULL or a local address.
	 * EHOSTUNREACH becomes an event; any other error fails the call.
	 */
	int (*address)(struct sockcm *cm, const union dapl_address *host, DAT_CONN_QUAL qualifier,
		       bool listening, struct sockcm_address *address);
	/* The socket is connected, and no byte has passed. */
	int (*admit)(struct sockcm_id *id);

	/*
	 * How long the next message is, as far as the bytes in id->in show. With none there yet, 0
	 * leaves the socket's bytes to the codec, and only a hang-up is reported.
	 */
	size_t (*measure)(struct sockcm_id *id);
	/* Checks the whole message in id->in, and keeps what join() will need. */
	enum sockcm_op (*decode)(struct sockcm_id *id, struct dapl_bytes *private_data);
	/* It may be called again for the same message. A length of 0 sends nothing. The descriptors
	 * in @out are closed afterwards. */
	int (*encode)(struct sockcm_id *id, enum sockcm_op op, struct dapl_bytes private_data,
		      struct sockcm_buffer *out);

	/* The QP and the peer's REQ or REP are both known. It comes before the REP or the RTU. */
	int (*join)(struct sockcm_id *id);
	/* The RTU has been sent or received. The core is told next. */
	int (*established)(struct sockcm_id *id);
	/*
	 * After that: a DREQ (0), a hang-up (ECONNRESET), a bad message (EPROTO) or a dead host.
	 * It may follow a DREQ. The codec calls dapl_connection_ended(), now or later.
	 */
	void (*disconnected)(struct sockcm_id *id, int error);
	/*
	 * The core lets go of a cm_id that has a QP; its DREQ is encoded next. Returns how long the
	 * socket may stay open for the peer to hang up first, or 0.
	 */
	uint64_t (*detach)(struct sockcm_id *id, bool broken);
	/* It is about to be freed, in any state. */
	void (*release)(struct sockcm_id *id);
};

/* One for each device. */
struct sockcm {
	const struct sockcm_codec *codec;
	struct dapl_device *device;
	uint32_t timeout;      /* seconds of silence from a host that end its TCP connections */
	struct list lingering; /* cm_ids that the core has let go */
};

void sockcm_init(struct sockcm *cm, const struct sockcm_codec *codec, struct dapl_device *device,
		 uint32_t timeout);
/* Frees the lingering cm_ids. */
void sockcm_destroy(struct sockcm *cm);

/* The provider defines this. */
struct sockcm *sockcm_of(struct dapl_device *device);

/* The members of dapl_cm_ops that the functions below implement. */
#define SOCKCM_OPS                                                                       \
	.listen = sockcm_listen, .unlisten = sockcm_unlisten, .connect = sockcm_connect, \
	.accept = sockcm_accept, .reject = sockcm_reject, .cm_id_close = sockcm_close

int sockcm_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
		  DAT_CONN_QUAL qualifier, struct dapl_listener **result);
void sockcm_unlisten(struct dapl_listener *base);
int sockcm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		   const union dapl_address *address, DAT_CONN_QUAL qualifier,
		   struct dapl_bytes private_data, struct dapl_cm_id **result);
void sockcm_accept(struct dapl_cm_id *base, struct dapl_qp *qp, struct dapl_connection *connection,
		   struct dapl_bytes private_data);
void sockcm_reject(struct dapl_cm_id *base, struct dapl_bytes private_data);
void sockcm_close(struct dapl_cm_id *base, bool broken);

/* socket.c, for codecs too. */

/* Sends a message in one write. It needs no lock, and is not a cancellation point. */
int sockcm_write(int fd, const struct sockcm_buffer *message);
bool sockcm_hung_up(int fd);

#endif
