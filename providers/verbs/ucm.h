/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager of libdaploucm, on datagrams. */
#ifndef VERBS_UCM_H
#define VERBS_UCM_H

#include "providers/verbs/mailbox.h"
#include "providers/verbs/path.h"

/* How a message that needs an answer is repeated. */
struct ucm_patience {
	uint64_t first_wait;
	uint32_t retries;
};

struct ucm_device {
	struct dapl_device verbs;
	struct mailbox mailbox;
	struct ucm_patience request_patience;
	struct ucm_patience reply_patience;
	struct ucm_patience disconnect_patience;
	uint64_t time_wait;

	struct table listeners; /* by port */
	struct table links;	/* by both ports and the peer */
	struct list closed;	/* links that the core has let go, oldest first */
	struct dapl_timer reaper;
	uint32_t awaiting; /* links that are repeating a message */
	uint32_t last_id;
};

struct dapl_listener {
	struct ucm_device *ucm;
	struct dapl_sp *sp;
	struct table_node by_port;
};

enum link_state {
	LINK_REQUESTING,
	LINK_ASKED,
	LINK_REPLYING,
	LINK_ESTABLISHED,
	LINK_DISCONNECTING,
	LINK_OVER, /* it only answers repeated messages */
};

struct dapl_link {
	struct ucm_device *ucm;
	struct dapl_channel *channel;
	struct dapl_connection *connection; /* NULL unless the core expects upcalls */
	enum link_state state;
	bool active;
	bool datagram;
	struct message_party self;
	struct message_party peer;
	struct queue_address peer_port; /* where its mailbox is */
	struct message message;		/* the last one sent, or while it is asked, the request */
	DAT_IB_ADDR_HANDLE route;

	const struct ucm_patience *patience; /* NULL unless it is repeating the message */
	struct dapl_timer timer;
	uint64_t forgotten_at; /* 0 until the core lets go */
	struct list node;
	struct table_node by_name;
};

static inline struct ucm_device *ucm_of(struct dapl_device *device)
{
	return container_of(device, struct ucm_device, verbs);
}

/* ucm_link.c: a link's bookkeeping, and what the core asks of it. */

/* Creates a link with an id of its own. An active one's port is that id. */
struct dapl_link *ucm_link_create(struct ucm_device *ucm, const struct queue_address *peer_port,
				  struct message_party peer, const struct message_party *listener);
struct dapl_link *ucm_link_find(const struct ucm_device *ucm, const struct message *message);
void ucm_link_free(struct dapl_link *link);
/* Sends @op with no data, and keeps it as the link's message. */
void ucm_link_say(struct dapl_link *link, enum message_op op);
int ucm_link_repeat(struct dapl_link *link);
/* Stops repeating, and enters @state. */
void ucm_link_settle(struct dapl_link *link, enum link_state state);
void ucm_link_end(struct dapl_link *link, enum dapl_ending ending, struct dapl_bytes private_data);
void ucm_reap(struct dapl_timer *reaper);

int ucm_connect(struct dapl_channel *channel, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_link **created);
void ucm_accept(struct dapl_link *link, struct dapl_channel *channel,
		struct dapl_connection *connection, struct dapl_bytes private_data);
void ucm_reject(struct dapl_link *link, struct dapl_bytes private_data);
void ucm_link_close(struct dapl_link *link, bool broken);

/* ucm_receive.c: what the peer's messages do to it. */

void ucm_message_arrived(struct mailbox *mailbox, const struct message *message);

#endif
