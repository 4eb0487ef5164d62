/* SPDX-License-Identifier: BSD-2-Clause */
/* Many connections, many processes, and the largest transfer. */
#include "flow.h"

#include <stdio.h>
#include <sys/resource.h>

/* Connects that one rank has under way, which keeps within the listeners' backlogs. */
#define CONNECT_WINDOW 32
#define REQUESTS_PER_FLOW 8

/* Each rank dials those above it, @per_pair times. Returns its number of flows. */
static size_t connect_mesh(struct hub *hub, struct flow **flows, size_t per_pair)
{
	const size_t to_dial = (size_t)(rank_count - 1 - rank) * per_pair;
	struct place *places = allocate((size_t)rank_count * sizeof(*places));
	struct flow **accepted = flows + to_dial;
	size_t dialled = 0, answered = 0;

	gather(&hub->place, places, sizeof(*places));
	for (size_t i = 0; i < (size_t)rank * per_pair; i++)
		*accepted++ = flow_accept(hub, hub_next_request(hub));
	while (answered < to_dial) {
		for (; dialled < to_dial && dialled - answered < CONNECT_WINDOW; dialled++)
			flows[dialled] =
				flow_connect(hub, &places[(size_t)rank + 1 + dialled / per_pair],
					     DAT_TIMEOUT_INFINITE, 0);
		drive_until(hub, flow_is_idle(flows[answered]));
		answered++;
	}
	return (size_t)(accepted - flows);
}

static void run_mesh(size_t per_pair, unsigned int size_bits)
{
	const size_t count = (size_t)(rank_count - 1) * per_pair;
	struct flow **flows = allocate(count * sizeof(struct flow *));
	struct hub *hub = hub_create(count, size_bits);
	uint64_t times[4] = { now() };

	assert_int_equal(connect_mesh(hub, flows, per_pair), count);
	hub_barrier(hub);
	times[1] = now();
	for (size_t i = 0; i < count; i++)
		flow_run(flows[i], REQUESTS_PER_FLOW);
	hub_barrier(hub);
	times[2] = now();
	for (size_t i = 0; i < count; i++) {
		flow_disconnect(flows[i], DAT_CLOSE_GRACEFUL_FLAG);
		drive_until(hub, flow_is_over(flows[i]));
		assert_int_equal(flows[i]->ending, DAT_CONNECTION_EVENT_DISCONNECTED);
		flow_finish(flows[i]);
	}
	hub_free(hub);
	barrier();
	times[3] = now();
	if (rank == 0)
		printf("%d processes with %zu connections each: "
		       "connect %.2f s, transfer %.2f s, disconnect %.2f s\n",
		       rank_count, count, (double)(times[1] - times[0]) / SECOND,
		       (double)(times[2] - times[1]) / SECOND,
		       (double)(times[3] - times[2]) / SECOND);
}

TEST_ON_RANKS(2, connections)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = limit.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	run_mesh(stress_count(500), 8);
}

static void join_all_to_all(void)
{
	fixture_open();
	run_mesh(1, provider_is("SHM") ? 15 : 10);
	fixture_close();
}

TEST(processes)
{
	run_on_ranks((int)stress_count(8), join_all_to_all);
}

static void transfer_whole(struct end *end, enum op_kind kind, size_t length)
{
	const bool is_source = rank == (kind == READ);

	if (is_source)
		fill(end->bytes, length, kind);
	else
		memset(end->bytes, 0, length);
	if (rank && kind == SEND)
		post(end, RECEIVE, .length = length);
	barrier();
	if (!rank)
		perform(end, kind, .length = length);
	else if (kind == SEND)
		expect_done(end, RECEIVE, 0, length);
	barrier();
	if (!is_source)
		assert_filled(end->bytes, length, kind);
	barrier();
}

TEST_ON_RANKS(2, largest_transfer)
{
	const size_t message = self.attr.max_message_size, rdma = self.attr.max_rdma_size;
	struct end *end = make_rank_end(.memory = message > rdma ? message : rdma);

	transfer_whole(end, SEND, message);
	transfer_whole(end, WRITE, rdma);
	transfer_whole(end, READ, rdma);
	if (rank == 0)
		printf("a send of %zu bytes, a write and a read of %zu\n", message, rdma);
}
