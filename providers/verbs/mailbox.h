/* SPDX-License-Identifier: BSD-2-Clause */
/* The datagram queue pair that carries ucm's connection messages. */
#ifndef VERBS_MAILBOX_H
#define VERBS_MAILBOX_H

#include "providers/verbs/message.h"
#include "providers/verbs/verbs.h"

/* It can grow to this many receives, unless it starts with more. */
#define MAILBOX_RECEIVES_MAX 8192

/* Each doubles the number of receives. */
#define MAILBOX_BLOCKS_MAX 14

struct mailbox_block {
	struct mailbox_slot *slots;
	struct ibv_mr *mr;
};

/* Zero it and set @delivered before opening it. Close it whether that succeeds or not. */
struct mailbox {
	void (*delivered)(struct mailbox *mailbox, const struct message *message);
	struct dapl_domain *domain;
	struct ibv_comp_channel *notifications;
	struct dapl_watch watch;
	struct dapl_timer unarmed; /* runs while the device refuses to notify */
	struct ibv_cq *receive_cq;
	struct ibv_cq *send_cq;
	struct ibv_qp *qp;

	struct mailbox_block outgoing; /* a ring */
	uint32_t sends_posted;
	uint32_t sends_done;
	struct mailbox_block overflow; /* takes the rest of a datagram that is too long */
	struct mailbox_block incoming[MAILBOX_BLOCKS_MAX];
	uint32_t block_count;
	uint32_t receives;
	uint32_t receives_max;
};

int mailbox_open(struct mailbox *mailbox, struct dapl_device *device, uint32_t receives);
void mailbox_close(struct mailbox *mailbox);
/* Makes room, if it can, for a burst of @count messages. */
void mailbox_expect(struct mailbox *mailbox, size_t count);
/* Fails only if there is no route: any message may be lost. */
int mailbox_send(struct mailbox *mailbox, const struct queue_address *to,
		 const struct message *message);

#endif
