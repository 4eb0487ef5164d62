/* SPDX-License-Identifier: BSD-2-Clause */
/* Many connections, many processes, and the largest transfer. */
#include "flow.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Connects that one rank has under way, unless it has more peers than that. */
#define CONNECT_WINDOW 32
#define REQUESTS_PER_FLOW 8
/* Descriptors left for all that is not a connection. */
#define OTHER_DESCRIPTORS 64

/* All ranks at once connect to those above them, @per_pair times. Returns the number of flows. */
static size_t connect_mesh(struct hub *hub, struct flow **flows, size_t per_pair)
{
	const size_t to_connect = (size_t)(rank_count - 1 - rank) * per_pair;
	const size_t to_accept = (size_t)rank * per_pair;
	const size_t window = (size_t)MAX(CONNECT_WINDOW, rank_count);
	struct place *places = allocate((size_t)rank_count * sizeof(*places));
	size_t started = 0, connected = 0, accepted = 0;

	gather(&hub->place, places, sizeof(*places));
	while (connected < to_connect || accepted < to_accept) {
		DAT_CR_HANDLE request;

		for (; started < to_connect && started - connected < window; started++)
			flows[started] =
				flow_connect(hub, &places[(size_t)rank + 1 + started / per_pair],
					     DAT_TIMEOUT_INFINITE, 0);
		request = hub_step(hub, SECOND);
		if (request)
			flows[to_connect + accepted++] = flow_accept(hub, request);
		while (connected < started && flow_is_idle(flows[connected]))
			connected++;
	}
	return connected + accepted;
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
		flow_run(flows[i], rank_count > 64 ? 1 : REQUESTS_PER_FLOW);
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

/* A connection may take a descriptor, so the count is cut to what the hard limit has room for. */
TEST_ON_RANKS(2, connections)
{
	const size_t wanted = stress_count(500);
	struct rlimit limit;
	size_t count;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	set_limit(RLIMIT_NOFILE, limit.rlim_max);
	count = (size_t)MIN(wanted, limit.rlim_max - OTHER_DESCRIPTORS);
	if (rank == 0 && count < wanted)
		printf("%zu connections, not %zu: the limit is %ju descriptors\n", count, wanted,
		       (uintmax_t)limit.rlim_max);
	run_mesh(count, 8);
}

static void join_all_to_all(void)
{
	become_ordinary_user();
	fixture_open();
	run_mesh(1, provider_is("SHM") && rank_count <= 64 ? 15 : 10);
	fixture_close();
}

TEST(processes)
{
	run_on_ranks((int)stress_count(8), join_all_to_all);
}

TEST_ON_RANKS(2, largest_transfer)
{
	const size_t message = self.attr.max_message_size, rdma = self.attr.max_rdma_size;
	struct end *end = make_rank_end(.memory = message > rdma ? message : rdma);

	transfer_between_ranks(end, 0, SEND, message);
	transfer_between_ranks(end, 0, WRITE, rdma);
	transfer_between_ranks(end, 0, READ, rdma);
	if (rank == 0)
		printf("a send of %zu bytes, a write and a read of %zu\n", message, rdma);
}

TEST_ON_RANKS(2, memory_returns_after_a_stopped_receiver_has_drained)
{
	const size_t count = stress_count(128), depth = 32, size = 130000;
	const DAT_EVD_HANDLE evd = make_evd(DAT_EVD_DTO_FLAG, (DAT_COUNT)(count * depth));
	const struct memory memory = make_memory(size, ALL_ACCESS);
	DAT_LMR_TRIPLET buffer = local_range(&memory, 0, size);
	struct end **ends = allocate(count * sizeof(struct end *));
	size_t before;

	for (size_t i = 0; i < count; i++)
		ends[i] = make_rank_end(.depth = (DAT_COUNT)depth, .receive_evd = evd,
					.request_evd = evd);
	transfer_between_ranks(ends[0], 0, SEND, 8);
	before = resident_bytes();
	for (size_t i = 0; rank == 1 && i < count * depth; i++)
		post(ends[i % count], RECEIVE, .local = &buffer);
	barrier();
	if (rank == 0) {
		expect_quiet(evd);
		stop_rank(1);
		for (size_t i = 0; i < count * depth; i++)
			post(ends[i % count], SEND, .local = &buffer);
		pause_for(10 * QUIET_TIME);
		resume_rank(1);
	}
	for (size_t i = 0; i < count * depth; i++)
		assert_int_equal(dto_of(next_event(evd)).status, DAT_DTO_SUCCESS);
	barrier();
	for (size_t i = 0; i < count; i++)
		succeeds(dat_ep_free(ends[i]->ep));
	await((pause_for(QUIET_TIME), resident_bytes() < before + 64 * MiB));
}

/* Credit that is kept in 32 bits and never advanced would be in the sender's favour by then. */
TEST(srq_credit_is_right_after_two_billion_sends)
{
	const DAT_COUNT batch = 256;
	DAT_SRQ_ATTR attr = { .max_recv_dtos = batch, .max_recv_iov = 1 };
	struct end *a = make_end(.depth = batch), *b;
	DAT_SRQ_HANDLE srq;
	DAT_EVENT event;

	succeeds(dat_srq_create(self.ia, self.pz, &attr, &srq));
	b = make_end(.srq = srq, .depth = batch);
	connect_ends(a, b);
	for (uint32_t sent = 0; sent <= 1U << 31; sent += (uint32_t)batch) {
		DAT_RETURN failures = 0;

		for (DAT_COUNT i = 0; i < batch; i++)
			failures |= dat_srq_post_recv(srq, 0, NULL, COOKIE(0));
		for (DAT_COUNT i = 1; i <= batch; i++)
			failures |= dat_ep_post_send(a->ep, 0, NULL, COOKIE(0),
						     i < batch ? SUPPRESS : 0);
		succeeds(failures);
		for (DAT_COUNT i = 0; i < batch; i++)
			if (dat_evd_dequeue(b->receive_evd, &event))
				poll_event(b->receive_evd);
		assert_int_equal(dto_of(poll_event(a->request_evd)).status, DAT_DTO_SUCCESS);
	}
	post(a, SEND, .length = 8);
	expect_quiet(a->request_evd);
}
