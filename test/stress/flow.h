/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A flow is one end of a connection that carries sends, writes, reads and atomics of all sizes. It
 * checks every byte, that each operation completes once and in order, and that the connection has
 * one outcome and one last event. Any number of flows share a hub, which one thread drives.
 */
#ifndef STRESS_FLOW_H
#define STRESS_FLOW_H

#include "stress.h"

#define FLOW_DEPTH 4
#define ENDLESS UINT64_MAX

/* Where a hub listens. */
struct place {
	union address address;
	DAT_CONN_QUAL qualifier;
};

struct hub {
	DAT_EVD_HANDLE evd; /* for every kind of event */
	DAT_PSP_HANDLE psp;
	struct place place;
	unsigned int size_bits; /* its flows' largest transfer; the peer's must be the same */
	uint64_t operations;	/* that have succeeded */
	uint64_t bytes;		/* that have been checked */
};

struct flow_queue {
	uint64_t posted;
	uint64_t completed;
	bool failed;
};

struct flow {
	struct hub *hub;
	struct end end;
	struct flow_queue requests;
	struct flow_queue receives;
	struct op pending[FLOW_DEPTH];
	uint64_t random;
	uint64_t budget; /* requests still to start */
	uint64_t sends;
	uint64_t additions;
	bool established;
	bool closing;
	DAT_EVENT_NUMBER ending; /* 0 until the last event */
};

struct hub *hub_create(size_t flows, unsigned int size_bits);
void hub_free(struct hub *hub);
/* Handles at most one event, and returns it if it is a request. A @timeout of 0 polls. */
DAT_CR_HANDLE hub_step(struct hub *hub, DAT_TIMEOUT timeout);
DAT_CR_HANDLE hub_next_request(struct hub *hub);
/* barrier(), with events handled meanwhile. */
void hub_barrier(struct hub *hub);
/* The tag that flow_connect() was given. */
uint32_t request_tag(DAT_CR_HANDLE request);

/* Handles events, of which none may be a request, until @condition holds. */
#define drive_until(hub, condition)                                                       \
	for (uint64_t limit_ = TRACED(now()) + 3 * (uint64_t)EVENT_TIMEOUT; !(condition); \
	     fail_after(limit_, #condition))                                              \
	assert_null(hub_step(hub, QUIET_TIME))

struct flow *flow_connect(struct hub *hub, const struct place *place, DAT_TIMEOUT timeout,
			  uint32_t tag);
struct flow *flow_accept(struct hub *hub, DAT_CR_HANDLE request);
/* An established flow between two ranks. Rank 0 is active. */
struct flow *flow_between_ranks(struct hub *hub);
/* Lets the flow start @count more requests. */
void flow_grant(struct flow *flow, uint64_t count);
/* It has done all that it was granted. Fails if it has ended. */
bool flow_is_idle(const struct flow *flow);
/* Grants @count requests, and sees them succeed. */
void flow_run(struct flow *flow, uint64_t count);
void flow_disconnect(struct flow *flow, DAT_CLOSE_FLAGS flags);
/* It has had its last event, and all its completions. */
bool flow_is_over(const struct flow *flow);
/* Waits until it is over, and frees it. */
void flow_finish(struct flow *flow);
/* Rank 1 answers for as long as rank 0 keeps the flow, however long it is quiet. */
void flow_serve(struct flow *flow);
/* The whole life of a hub and of a connection from it to itself. */
void flow_cycle(uint64_t *random);

#endif
