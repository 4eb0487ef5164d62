/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager of libdaploucm, on datagrams. */
#ifndef VERBS_UCM_H
#define VERBS_UCM_H

#include "providers/verbs/path/path.h"
#include "providers/verbs/ucm/cm_qp.h"

/* How a message that needs an answer is repeated. */
struct ucm_timeout {
	uint64_t first_wait;
	uint32_t retries;
};

struct ucm_device {
	struct dapl_device verbs;
	struct cm_qp cm_qp;
	struct ucm_timeout request_timeout;
	struct ucm_timeout reply_timeout;
	struct ucm_timeout disconnect_timeout;
	uint64_t time_wait;

	struct table listeners; /* by port */
	struct table cm_ids;	/* by both ports and the peer */
	struct list closed;	/* cm_ids that the core has let go, oldest first */
	struct dapl_timer timewait_timer;
	uint32_t awaiting; /* cm_ids that are repeating a message */
	uint32_t last_id;
};

struct dapl_listener {
	struct ucm_device *ucm;
	struct dapl_sp *sp;
	struct table_node by_port;
};

enum cm_state {
	CM_REQ_SENT,
	CM_REQ_RCVD,
	CM_REP_SENT,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_CLOSED, /* it only answers repeated messages */
};

struct dapl_cm_id {
	struct ucm_device *ucm;
	struct dapl_qp *qp;
	struct dapl_connection *connection; /* NULL unless the core expects upcalls */
	enum cm_state state;
	bool active;
	bool datagram;
	struct message_party self;
	struct message_party peer;
	struct queue_address peer_port; /* where its CM QP is */
	struct message message;		/* the last one sent, or while it is asked, the request */
	DAT_IB_ADDR_HANDLE ah;

	const struct ucm_timeout *timeout; /* NULL unless it is repeating the message */
	struct dapl_timer timer;
	uint64_t timewait_end; /* 0 until the core lets go */
	struct list node;
	struct table_node by_name;
};

static inline struct ucm_device *ucm_of(struct dapl_device *device)
{
	return container_of(device, struct ucm_device, verbs);
}

/* ucm_cm_id.c: a cm_id's bookkeeping, and what the core asks of it. */

/* Creates a cm_id with an id of its own. An active one's port is that id. */
struct dapl_cm_id *ucm_cm_id_create(struct ucm_device *ucm, const struct queue_address *peer_port,
				    struct message_party peer,
				    const struct message_party *listener);
struct dapl_cm_id *ucm_cm_id_find(const struct ucm_device *ucm, const struct message *message);
void ucm_cm_id_free(struct dapl_cm_id *cm_id);
/* Sends @op with no data, and keeps it as the cm_id's message. */
void ucm_cm_id_send(struct dapl_cm_id *cm_id, enum message_op op);
int ucm_cm_id_resend(struct dapl_cm_id *cm_id);
/* Stops repeating, and enters @state. */
void ucm_cm_id_set_state(struct dapl_cm_id *cm_id, enum cm_state state);
void ucm_cm_id_end(struct dapl_cm_id *cm_id, enum dapl_end_reason reason,
		   struct dapl_bytes private_data);
void ucm_timewait_expired(struct dapl_timer *timewait_timer);

int ucm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created);
void ucm_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data);
void ucm_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data);
void ucm_cm_id_close(struct dapl_cm_id *cm_id, bool broken);

/* ucm_receive.c: what the peer's messages do to it. */

void ucm_message_arrived(struct cm_qp *cm_qp, const struct message *message);

#endif
