/* SPDX-License-Identifier: BSD-2-Clause */
/* Packet buffers: stopped peers cannot take them all, and idle ones go back to the kernel. */
#include "network.h"

#include <sys/socket.h>

#define STOPPED_PEERS 24
#define WRITE_SIZE (120 * KiB)

enum {
	TARGET,
	HEALTHY,
	FIRST_STOPPED
};

/* The kernel then cannot take a whole packet for a target that is stopped. */
static void shrink_socket_buffers(void)
{
	const int size = 4096;

	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	}
}

/* More writes than the pool has buffers, so that it needs one to be posted again. */
static void write_many(const struct end *end)
{
	for (int i = 0; i < 2 * STOPPED_PEERS; i++)
		perform(end, WRITE, .length = 8);
}

static void serve_while_peers_are_stopped(const struct listener *listener,
					  const struct memory *memory)
{
	const struct end *ends[RANKS_MAX];

	for (int other = HEALTHY; other < rank_count; other++) {
		ends[other] = make_end();
		announce_step((unsigned int)other);
		succeeds(dat_cr_accept(expect_request(listener), ends[other]->ep, 0, NULL));
	}
	barrier();
	shrink_socket_buffers();
	barrier();
	await_step(HEALTHY, 2);
	for (int other = FIRST_STOPPED; other < rank_count; other++)
		succeeds(dat_ep_free(ends[other]->ep));
	announce_step(RANKS_MAX);
	await_step(HEALTHY, 3);
	/* No packet of theirs has arrived whole. */
	assert_blank(memory->bytes, WRITE_SIZE);
	for (int other = FIRST_STOPPED; other < rank_count; other++)
		resume_rank(other);
}

static void stop_peers_and_write(const struct end *end)
{
	stop_rank(TARGET);
	announce_step(1);
	for (int other = FIRST_STOPPED; other < rank_count; other++) {
		await_step(other, 1);
		stop_rank(other);
	}
	resume_rank(TARGET);
	write_many(end);
	announce_step(2);
	await_step(TARGET, RANKS_MAX);
	write_many(end);
	announce_step(3);
}

static void take_part(void)
{
	struct memory memory;
	struct listener listener;
	DAT_RMR_TRIPLET target;
	struct end *end;

	fixture_open();
	listener = share_listener(TARGET, 1);
	memory = make_memory(WRITE_SIZE, ALL_ACCESS);
	target = remote_range(&memory, 0, WRITE_SIZE);
	broadcast(TARGET, &target, sizeof(target));
	if (rank == TARGET) {
		serve_while_peers_are_stopped(&listener, &memory);
		return;
	}
	end = make_end(.memory = WRITE_SIZE);
	end->remote = target;
	await_step(TARGET, (unsigned int)rank);
	start_connect(end, listener.qualifier);
	expect_connection(end, DAT_CONNECTION_EVENT_ESTABLISHED);
	perform(end, WRITE, .length = 8);
	barrier();
	shrink_socket_buffers();
	barrier();
	if (rank == HEALTHY) {
		stop_peers_and_write(end);
		return;
	}
	fill(end->bytes, WRITE_SIZE, 1);
	await_step(HEALTHY, 1);
	post(end, WRITE, .length = WRITE_SIZE);
	announce_step(1);
	expect_disconnect(end);
}

TEST(peers_stopped_in_mid_packet_hold_up_nobody_while_connected_or_afterwards)
{
	run_in_new_processes(FIRST_STOPPED + STOPPED_PEERS, take_part);
}

TEST_ON_RANKS(2, sends_that_wait_for_receives_take_bounded_memory)
{
	const size_t count = 64;
	struct end *end = make_rank_end(.memory = MiB, .depth = (DAT_COUNT)count);
	size_t before;

	/* This lets libfabric make its own pools. */
	perform(end, READ, .length = MiB);
	barrier();
	before = resident_bytes();
	for (size_t i = 0; i < count && rank == 0; i++)
		post(end, SEND, .length = MiB);
	barrier();
	pause_for(20 * QUIET_TIME);
	assert_true(resident_bytes() < before + 8 * MiB);
	expect_empty(end->request_evd);
	barrier();
	for (size_t i = 0; i < count; i++) {
		if (rank == 1)
			post(end, RECEIVE, .length = MiB);
		expect_done(end, rank ? RECEIVE : SEND, 0, MiB);
	}
}

TEST_ON_RANKS(2, memory_returns_after_late_receives)
{
	const size_t depth = 32, size = 60000;
	const struct end *ends[24];
	size_t before;

	reopen_with_timeout(DEFAULT_TIMEOUT);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		ends[i] = make_rank_end(.memory = size, .depth = (DAT_COUNT)depth);
	transfer_between_ranks(ends[0], 0, SEND, size);
	before = resident_bytes();
	barrier();
	for (size_t i = 0; rank == 0 && i < ARRAY_SIZE(ends) * depth; i++)
		post(ends[i / depth], SEND, .length = size);
	if (rank == 1)
		await((pause_for(QUIET_TIME), resident_bytes() > before + 40 * MiB));
	for (size_t i = 0; i < ARRAY_SIZE(ends) * depth; i++) {
		if (rank == 1)
			post(ends[i / depth], RECEIVE, .length = size);
		expect_done(ends[i / depth], rank ? RECEIVE : SEND, 0, size);
	}
	await((pause_for(QUIET_TIME), resident_bytes() < before + 12 * MiB));
}
