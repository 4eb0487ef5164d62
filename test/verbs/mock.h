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
/* In the documented form, with no trick for surviving a cut. */
union address mock_address(const struct mock *mock);
/* Sends to the mailbox of the test's IA. */
void mock_say(const struct mock *mock, struct wire wire);
/* The next message with @op. Repeats of a message that awaits an answer are passed over. */
struct wire mock_hear(const struct mock *mock, enum wire_op op);

static inline uint32_t own_mailbox(void)
{
	return ntohl(self.address.ipv6.sin6_flowinfo);
}

#endif
