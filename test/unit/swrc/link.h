/* SPDX-License-Identifier: BSD-2-Clause */
/* What the mock's carrier and its device share. */
#ifndef TEST_UNIT_SWRC_LINK_H
#define TEST_UNIT_SWRC_LINK_H

#include "providers/swrc/swrc.h"
#include "test/unit/swrc/mock.h"

#define MOCK_UPDATES_MAX 16U

/* Acks and credits, as they were when this was sent. */
struct mock_update {
	uint32_t acks[SWRC_STREAMS];
	uint32_t credits;
};

struct mock_packet {
	struct swrc_header header;
	struct mock_update update;
	alignas(uint64_t) unsigned char payload[MOCK_MTU_MAX];
};

/* What is on its way to one end, and what that end shows to the other. */
struct mock_port {
	struct mock_qp *qp;					   /* NULL once it has closed */
	struct mock_packet packets[SWRC_STREAMS][MOCK_WINDOW_MAX]; /* by PSN */
	uint32_t sent[SWRC_STREAMS];
	uint32_t arrived[SWRC_STREAMS];
	struct mock_update updates[MOCK_UPDATES_MAX]; /* which arrive in any order */
	uint32_t update_count;

	_Atomic uint32_t eager_limit;
	struct mock_update last_update; /* these three are set when it closes */
	DAT_DTO_COMPLETION_STATUS nak;
	bool broken;
};

struct mock_link {
	struct mock_options options;
	struct mock_port ports[2];
};

struct mock_qp {
	struct swrc_qp base;
	struct list node; /* among the connected ones */
	struct mock_link *link;
	struct mock_port *port;
	struct mock_port *peer;
	uint32_t held_actions; /* a bit for each that cannot happen for now */
};

/* Both are [control]. */
void mock_link_create(struct dapl_qp *active, struct dapl_qp *passive);
void mock_link_leave(struct dapl_qp *base, bool broken);

#endif
