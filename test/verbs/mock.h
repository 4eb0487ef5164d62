/* SPDX-License-Identifier: BSD-2-Clause */
/* A ucm peer that is only a datagram queue pair on the guest's rxe0. */
#ifndef TEST_VERBS_MOCK_H
#define TEST_VERBS_MOCK_H

#include "guest.h"

#include <infiniband/verbs.h>

struct mock {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *receive_cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	struct wire *slots; /* the first is for sending */
};

struct mock mock_open(void);
void mock_close(const struct mock *mock);
/* An RC QP in INIT. The second moves it to RTR, where it acknowledges writes from @peer. */
struct ibv_qp *mock_create_rc_qp(const struct mock *mock);
void mock_connect_rc_qp(struct ibv_qp *qp, uint32_t peer);
/* In the documented form, with no trick for surviving a cut. */
union address mock_address(const struct mock *mock);
/* Sends to the CM QP of the test's IA. */
void mock_send(const struct mock *mock, struct wire wire);
/* The next message with @op. Repeats of a message that awaits an answer are passed over. */
struct wire mock_receive(const struct mock *mock, enum wire_op op);

static inline uint32_t own_cm_qp(void)
{
	return ntohl(self.address.ipv6.sin6_flowinfo);
}

#endif
