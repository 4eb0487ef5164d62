/* SPDX-License-Identifier: BSD-2-Clause */
/* Timed rounds of one operation over one connection. The client says what they are. */
#ifndef TOOLS_LIB_BENCH_H
#define TOOLS_LIB_BENCH_H

#include "report.h"

enum operation {
	OP_SEND,
	OP_WRITE,
	OP_READ,
	OP_FETCH_ADD,
	OP_COMPARE_SWAP,
	OP_KINDS
};

extern const char *const operation_names[];

/* What the client's last write carries in a round with `immediate`, and what the server's does. */
#define CLIENT_IMMEDIATE 0x7777U
#define SERVER_IMMEDIATE 0x1111U

#define MAX_WINDOW 65536U

/* The numbers are all uint32_t, as they travel to the server. */
struct round {
	uint32_t operation;
	uint32_t latency;	    /* one at a time: sends and writes get a reply */
	uint32_t awaits_completion; /* in place of the reply to a write */
	uint32_t size;
	uint32_t count;
	uint32_t signal_every; /* 0 to choose from the window */
	uint32_t both_ways;    /* the server does the same at once */
	uint32_t check_each;   /* in a latency round; otherwise the last message is checked */
	uint32_t immediate;    /* in a stream of writes */
	uint32_t is_quiet;     /* the server shows nothing */
	bool profile;	       /* time the client's posts and reaps */
};

struct outcome {
	struct round round;
	struct result result;
	uint64_t empty_polls;
	double post_us, reap_us; /* with profile */
};

typedef void outcome_fn(const struct outcome *outcome);

/* Connects, with buffers of `size` bytes. A server's arguments are replaced by the client's. */
void bench_open(uint32_t size, uint32_t segments, uint32_t window);
void bench_close(void);

bool bench_supports(enum operation operation);
uint32_t bench_window(void);
double bench_connect_seconds(void);

/* The client's part. Once both ends have checked the data, or on Ctrl-C, it calls show. */
void bench_run(const struct round *round, outcome_fn *show);

/* The server's part: all the rounds that the client runs before it closes. */
void bench_serve(outcome_fn *show);

#endif
