/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of DAT_STATS, which any thread updates with no lock, and their summary. */
#ifndef DAT_TRACE_COUNTERS_H
#define DAT_TRACE_COUNTERS_H

#include "dat/trace/call.h"

#include <stdatomic.h>

#define PEER_BITS 12
#define PEER_COUNT ((size_t)1 << PEER_BITS)
/* Class N has the sizes above 2^(N-1), up to 2^N. */
#define SIZE_CLASS_COUNT 33

/* 32-bit PowerPC has no 64-bit atomics without libatomic, so a counter there has two halves. */
struct stats_counter {
	atomic_ulong low;
	atomic_ulong high;
};

/* How many there were, and their bytes or nanoseconds. */
struct stats_tally {
	struct stats_counter count;
	struct stats_counter sum;
};

struct stats_peer {
	atomic_ulong key; /* a hash of the rest, or 0 if the slot is free */
	char address[ADDRESS_TEXT_MAX];
	DAT_CONN_QUAL qualifier;
	struct stats_tally transfers[TRANSFER_ROLE_COUNT];
};

struct stats_counters {
	struct stats_tally transfers[TRANSFER_ROLE_COUNT][SIZE_CLASS_COUNT];
	/* The providers of dapl 2.1 call every completion a send, so only this shows their
	 * receives. */
	struct stats_tally posted_receives;
	struct stats_tally registered_bytes;
	struct stats_tally registration_time;
	struct stats_tally deregistration_time;
	struct stats_tally waits;
	struct stats_tally empty_polls;
	struct stats_counter failed_calls;
	struct stats_counter failed_completions;
	atomic_size_t peak_registered;
	struct stats_peer unknown_peer;
	struct stats_peer peers[PEER_COUNT];
};

void stats_count(struct stats_counter *counter, uint64_t amount);
void stats_tally(struct stats_tally *tally, uint64_t amount);

/* Both start the counts again from 0. The peers keep their slots. */
void stats_print(struct stats_counters *counters, uint64_t nanoseconds);
void stats_clear(struct stats_counters *counters);

#endif
