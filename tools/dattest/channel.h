/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The TCP connection between two supervisors. Tests exchange structures through it, so the greeting
 * requires one release and one architecture, and frames are in the hosts' own byte order.
 *
 * After the greeting, the server sends HOST, and the client HOST and PLAN. The client starts each
 * test with RUN, and the workers' exit with FINISH. Each side ends either with one OUTCOME, and
 * sends STATE, STOP and RESUME only before that.
 */
#ifndef DATTEST_CHANNEL_H
#define DATTEST_CHANNEL_H

#include "results.h"
#include "test/conformance/harness/workers.h"

#define MAX_TIMEOUT 86400U

enum frame_kind : uint32_t {
	FRAME_HOST,
	FRAME_PLAN,
	FRAME_RUN,
	FRAME_STATE,
	FRAME_STOP,
	FRAME_RESUME,
	FRAME_OUTCOME,
	FRAME_FINISH,
	FRAME_KINDS
};

struct frame_plan {
	uint32_t tests;
	uint32_t timeout;
};

/* The part of a rank_state that ranks on the other host may look at. */
struct frame_state {
	uint32_t rank;
	uint32_t barriers;
	uint32_t step;
	uint32_t stops;
	uint32_t is_gone;
	unsigned char offer[sizeof(rank_states->offer)];
};

struct frame {
	enum frame_kind kind;
	union {
		struct host host;
		struct frame_plan plan;
		char test[sizeof((struct test){}.name)];
		struct frame_state state;
		uint32_t rank;
		struct outcome outcome;
	};
};

/* Waits for a client, or calls the server, and exchanges greetings. */
void channel_open(void);
/* -1 in a run on one host. */
int channel_socket(void);

/* These end the program if the peer has gone. @payload is the union's member for that kind. */
void channel_send(enum frame_kind kind, const void *payload);
/* Lasts until the next call. Its text is printable and terminated, and its numbers are in range. */
const struct frame *channel_receive(void);
const struct frame *channel_expect(enum frame_kind kind);
noreturn void channel_refuse(void);

/* Terminates the text, and replaces all but printable ASCII and newlines. */
void sanitize_lines(char *text, size_t size);

#endif
