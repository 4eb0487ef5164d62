/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager of libdaploucm, on datagrams. */
#ifndef VERBS_UCM_H
#define VERBS_UCM_H

#include "providers/verbs/path/path.h"
#include "providers/verbs/ucm/cm_qp.h"

/* How a message that needs an answer is retransmitted. Either limit ends the attempt. */
struct ucm_timeout {
	uint64_t first_wait;
	uint32_t retries;
	uint64_t silence_max;
};

struct ucm_device {
	struct verbs_device verbs;
	struct cm_qp cm_qp;
	struct ucm_timeout request_timeout;
	struct ucm_timeout reply_timeout;
	struct ucm_timeout disconnect_timeout;
	uint64_t time_wait;

	struct table listeners; /* by port */
	struct table cm_ids;	/* by both ports and the peer */
	struct list closed;	/* cm_ids that the core has let go, oldest first */
	struct dapl_timer timewait_timer;
	uint32_t awaiting; /* cm_ids that are retransmitting */
	uint32_t last_id;
};

struct ucm_listener {
	struct dapl_listener base;
	struct ucm_device *ucm;
	struct table_node by_port;
};

/* In DAPL_CM_CLOSED it only answers retransmissions. */
struct ucm_id {
	struct dapl_cm_id base;
	struct ucm_device *ucm;
	bool active;
	bool datagram;
	struct message_endpoint self;
	struct message_endpoint peer;
	struct queue_address peer_port; /* where its CM QP is */
	struct message message;		/* the last one sent, or in REQ_RCVD the REQ */
	DAT_IB_ADDR_HANDLE ah;

	const struct ucm_timeout *timeout; /* NULL unless it is retransmitting the message */
	struct dapl_timer timer;
	uint64_t due;	       /* when that should fire */
	uint64_t silence;      /* the sum of the waits since the peer last answered */
	uint32_t retries;      /* that count against the limit */
	bool keepalive_sent;   /* in place of a further REP */
	uint64_t timewait_end; /* 0 until the core lets go */
	struct list node;
	struct table_node by_name;
};

static inline struct ucm_device *ucm_of(struct dapl_device *device)
{
	return container_of(device, struct ucm_device, verbs.base);
}

/* cm_id.c: a cm_id's bookkeeping, and what the core asks of it. */

/* Creates a cm_id with an id of its own. An active one's port is that id. */
struct ucm_id *ucm_id_create(struct ucm_device *ucm, const struct queue_address *peer_port,
			     struct message_endpoint peer, const struct message_endpoint *listener);
struct ucm_id *ucm_id_find(const struct ucm_device *ucm, const struct message *message);
void ucm_id_free(struct ucm_id *cm_id);
/* Sends @op with no data, and keeps it as the cm_id's message. */
void ucm_id_send(struct ucm_id *cm_id, enum message_op op);
int ucm_id_resend(struct ucm_id *cm_id);
/* Stops retransmitting, and enters @state. */
void ucm_id_set_state(struct ucm_id *cm_id, enum dapl_cm_state state);
/* The peer is alive, so the limits on retransmission start afresh. */
void ucm_id_extend_timeout(struct ucm_id *cm_id);
void ucm_id_establish(struct ucm_id *cm_id, struct dapl_bytes private_data);
void ucm_id_end(struct ucm_id *cm_id, enum dapl_end_reason reason, struct dapl_bytes private_data);
void ucm_count_message(const struct ucm_device *ucm, const struct message *message, bool sent);
void ucm_timewait_expired(struct dapl_timer *timewait_timer);

int ucm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created);
void ucm_accept(struct dapl_cm_id *base, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data);
void ucm_reject(struct dapl_cm_id *base, struct dapl_bytes private_data);
void ucm_cm_id_close(struct dapl_cm_id *base, bool broken);

/* receive.c: what the peer's messages do to it. */

void ucm_message_arrived(struct cm_qp *cm_qp, const struct message *message);

#endif
