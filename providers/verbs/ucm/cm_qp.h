/* SPDX-License-Identifier: BSD-2-Clause */
/* The datagram queue pair that carries ucm's connection messages. */
#ifndef VERBS_CM_QP_H
#define VERBS_CM_QP_H

#include "providers/verbs/path/message.h"
#include "providers/verbs/verbs.h"

/* It can grow to this many receives, unless it starts with more. */
#define CM_QP_RECEIVES_MAX 8192

/* Each doubles the number of receives. */
#define CM_QP_BLOCKS_MAX 14

struct cm_qp_block {
	struct cm_qp_slot *slots;
	struct ibv_mr *mr;
};

/* Zero it and set @delivered before opening it. Close it whether that succeeds or not. */
struct cm_qp {
	void (*delivered)(struct cm_qp *cm_qp, const struct message *message);
	struct verbs_device *device;
	struct verbs_pd *pd;
	struct ibv_comp_channel *comp_channel;
	struct dapl_watch watch;
	struct dapl_timer rearm_timer; /* runs while the device refuses to notify */
	struct ibv_cq *receive_cq;
	struct ibv_cq *send_cq;
	struct ibv_qp *qp;

	struct cm_qp_block outgoing; /* a ring */
	uint32_t sends_posted;
	uint32_t sends_done;
	struct cm_qp_block overflow; /* takes the rest of a datagram that is too long */
	struct cm_qp_block incoming[CM_QP_BLOCKS_MAX];
	uint32_t block_count;
	uint32_t receives;
	uint32_t receives_max;
};

int cm_qp_open(struct cm_qp *cm_qp, struct verbs_device *device, uint32_t receives);
void cm_qp_close(struct cm_qp *cm_qp);
/* Makes room, if it can, for a burst of @count messages. */
void cm_qp_expect(struct cm_qp *cm_qp, size_t count);
/* Fails only if there is no route: any message may be lost. */
int cm_qp_send(struct cm_qp *cm_qp, const struct queue_address *to, const struct message *message);

#endif
