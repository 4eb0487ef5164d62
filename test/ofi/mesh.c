/* SPDX-License-Identifier: BSD-2-Clause */
/* Many processes, each connected to every other. */
#include "test/conformance/harness/fixture.h"

/* Two packets. An end's memory is a source, then a place for each kind of operation to fill. */
#define LENGTH (130 * KiB)
#define PLACE(kind) ((1 + (size_t)(kind)) * LENGTH)

struct card {
	union address address;
	DAT_CONN_QUAL qualifier;
};

struct introduction {
	DAT_RMR_TRIPLET memory;
	int rank;
};

static uint64_t seed_for(int from, int to)
{
	return (uint64_t)from * RANKS_MAX + (uint64_t)to;
}

static struct introduction introduce(const struct end *end)
{
	return (struct introduction){ remote_range(&end->memory, 0, end->memory.size), rank };
}

static void connect_to_all(struct end *ends[RANKS_MAX])
{
	struct listener listener = make_listener();
	struct card cards[RANKS_MAX], mine = { self.address, listener.qualifier };
	struct introduction ours, theirs;

	gather(&mine, cards, sizeof(mine));
	for (int peer = 0; peer < rank; peer++) {
		ours = introduce(ends[peer]);
		succeeds(dat_ep_connect(ends[peer]->ep, &cards[peer].address.any,
					cards[peer].qualifier, EVENT_TIMEOUT, sizeof(ours), &ours,
					DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	}
	for (int left = rank_count - 1 - rank; left; left--) {
		DAT_CR_HANDLE request = expect_request(&listener);

		memcpy(&theirs, query_request(request).private_data, sizeof(theirs));
		assert_in_range(theirs.rank, rank + 1, rank_count - 1);
		ends[theirs.rank]->remote = theirs.memory;
		ours = introduce(ends[theirs.rank]);
		succeeds(dat_cr_accept(request, ends[theirs.rank]->ep, sizeof(ours), &ours));
	}
	for (int peer = 0; peer < rank_count; peer++) {
		DAT_CONNECTION_EVENT_DATA answer;

		if (peer == rank)
			continue;
		answer = expect_connection(ends[peer], DAT_CONNECTION_EVENT_ESTABLISHED);
		if (peer < rank)
			memcpy(&ends[peer]->remote, answer.private_data, sizeof(theirs.memory));
	}
}

TEST_ON_RANKS(RANKS_MAX, all_to_all)
{
	struct end *ends[RANKS_MAX];

	for (int peer = 0; peer < RANKS_MAX; peer++) {
		ends[peer] = make_end(.memory = PLACE(READ) + LENGTH);
		fill(ends[peer]->bytes, LENGTH, seed_for(rank, peer));
		post(ends[peer], RECEIVE, .length = LENGTH, .offset = PLACE(SEND));
	}
	connect_to_all(ends);
	/* Both ends of each pair now send their first packet at once. */
	barrier();

	for (int step = 1; step < RANKS_MAX; step++) {
		const struct end *end = ends[(rank + step) % RANKS_MAX];

		post(end, WRITE, .length = LENGTH, .remote_offset = PLACE(WRITE));
		post(end, SEND, .length = LENGTH);
		post(end, READ, .length = LENGTH, .offset = PLACE(READ));
	}
	for (int step = 1; step < RANKS_MAX; step++) {
		const int peer = (rank + step) % RANKS_MAX;

		expect_done(ends[peer], WRITE, 0, LENGTH);
		expect_done(ends[peer], SEND, 0, LENGTH);
		expect_done(ends[peer], READ, 0, LENGTH);
		expect_done(ends[peer], RECEIVE, 0, LENGTH);
		for (enum op_kind kind = SEND; kind <= READ; kind++)
			assert_filled(ends[peer]->bytes + PLACE(kind), LENGTH,
				      seed_for(peer, rank));
	}
}
