/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A provider made of the core, swrc and a carrier whose two ends are in one process. Nothing
 * crosses a link until the test says so, so a seed gives the same run every time.
 */
#ifndef TEST_UNIT_SWRC_MOCK_H
#define TEST_UNIT_SWRC_MOCK_H

#include <stdint.h>

/* The engine sends a short request as one packet without asking for the MTU. */
#define MOCK_MTU_MIN 48U
#define MOCK_MTU_MAX 256U
#define MOCK_WINDOW_MAX 16U

struct mock_options {
	uint64_t seed;
	uint32_t mtu;
	uint32_t window; /* the packets of a stream that may be unacked; each takes one PSN */
	uint32_t first_psn;
	uint32_t first_message; /* as if this many had been sent, and each had had its receive */
	bool eager;		/* a send may complete on a credit */
	bool offload; /* a long request may go by rendezvous or direct copy; for MOCK_MTU_MAX */
};

/* For the connections that are made from now on. */
void mock_configure(struct mock_options options);
/* One thing, chosen at random, happens at one end of one link. */
void mock_step(void);
/* Goes on until nothing more can happen. It sends no ack or credit that was not asked for. */
void mock_settle(void);
/* Every end tells its peer of the receives that it has posted. */
void mock_share_credits(void);

#endif
