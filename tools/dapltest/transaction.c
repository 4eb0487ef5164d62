/* SPDX-License-Identifier: BSD-2-Clause */
/* dapltest -T T: a list of transfers, repeated by several threads over several endpoints. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dapltest.h"
#include "tools/lib/adapter.h"
#include "tools/lib/link.h"
#include "tools/lib/pattern.h"
#include "tools/lib/peer.h"
#include "tools/lib/watch.h"

#define MAX_STEPS 100U
#define SYNC_STEPS 3U
#define MAX_THREADS 1000U
#define MAX_WIDTH 1000U

struct step {
	struct transfer transfer;
	uint32_t by_server;
	uint32_t reaps_late;   /* the send's completion is taken after the next receive */
	uint32_t size, offset; /* in a lane's buffer */
};

/* One connection. Each step has its own part of the buffer, at the same offset at both ends. */
struct lane {
	DAT_EP_HANDLE ep;
	struct queue receives, requests;
	struct buffer buffer;
	DAT_RMR_TRIPLET remote;
	uint32_t unreaped[MAX_STEPS + SYNC_STEPS], unreaped_count;
};

static struct step steps[MAX_STEPS + SYNC_STEPS];
static uint32_t listed_steps, all_steps;
static uint32_t iterations = 1000, threads = 1, width = 1, validates, uses_rsps;
static struct lane *lanes;
static struct links links;

static struct step *last_step(const char *word)
{
	if (!listed_steps)
		usage_error("expected client or server, found '%s'", word);
	return &steps[listed_steps - 1];
}

static void take_word(const char *word)
{
	if (strcmp(word, "client") && strcmp(word, "server")) {
		transfer_take_word(&last_step(word)->transfer, word);
		return;
	}
	if (listed_steps == MAX_STEPS)
		usage_error("more than %u transfers", MAX_STEPS);
	steps[listed_steps++].by_server = !strcmp(word, "server");
}

static void take_reap_late(const char *)
{
	last_step("-f")->reaps_late = true;
}

static const struct flag flags[] = {
	FLAG_NUMBER('i', "iterations", "N", "times through the list (1000)", &iterations, 1,
		    MAX_ITERATIONS),
	FLAG_NUMBER('t', "threads", "N", "threads (1)", &threads, 1, MAX_THREADS),
	FLAG_NUMBER('w', "width", "N", "endpoints for each thread (1)", &width, 1, MAX_WIDTH),
	FLAG_SWITCH('V', "validate", "check all data; adds three small sends", &validates),
	FLAG('P', "poll", NULL, "--mode poll", .number = &settings.mode, .value = MODE_POLL),
	FLAG('Q', "cno", NULL, "--mode cno", .number = &settings.mode, .value = MODE_CNO),
	FLAG_SWITCH('r', "rsp", "connect through reserved service points", &uses_rsps),
	FLAG('f', "reap-late", NULL, "after an SR: take its completion after the next receive",
	     .take = take_reap_late),
	{ 0 },
};

/* Sends both ways keep the two ends in step, so that each send finds its receive. */
static void validate(void)
{
	bool sends[2] = { validates, validates };
	uint32_t late[2] = {};

	for (const struct step *step = steps; step < steps + listed_steps; step++) {
		bool is_send = step->transfer.operation == OP_SEND;

		if (!step->transfer.words_taken)
			usage_error("expected SR, RW or RR after client or server");
		if (step->reaps_late && !is_send)
			usage_error("-f is for SR transfers");
		sends[step->by_server] |= is_send;
		late[step->by_server] += step->reaps_late;
	}
	if (!listed_steps || !sends[0] || !sends[1])
		usage_error(
			"-T T needs transfers, each 'client|server SR|RW|RR [SIZE [SEGMENTS]]', "
			"and either -V or an SR from each end");
	if (late[0] != late[1])
		usage_error("-f comes in pairs: one client SR and one server SR");
}

static void share_plan(void)
{
	peer_share("iterations", &iterations, 1, MAX_ITERATIONS);
	peer_share("threads", &threads, 1, MAX_THREADS);
	peer_share("width", &width, 1, MAX_WIDTH);
	peer_share("validation", &validates, 0, 1);
	peer_share("RSPs", &uses_rsps, 0, 1);
	peer_share("transfers", &listed_steps, 1, MAX_STEPS);
	for (struct step *step = steps; step < steps + listed_steps; step++) {
		peer_share("side", &step->by_server, 0, 1);
		peer_share("late reaping", &step->reaps_late, 0, 1);
		peer_share("operation", &step->transfer.operation, OP_SEND, OP_READ);
		peer_share("segments", &step->transfer.segments, 1, MAX_SEGMENTS);
		peer_share("segment size", &step->transfer.segment_size, 1,
			   MAX_BYTES / step->transfer.segments);
	}
	/* The client has finished; the server has checked; the client has checked. */
	for (all_steps = listed_steps; validates && all_steps < listed_steps + SYNC_STEPS;
	     all_steps++)
		steps[all_steps] = (struct step){ { OP_SEND, 0, 1, 0 },
						  .by_server = all_steps == listed_steps + 1 };
}

/* Returns the size of a lane's buffer. */
static uint64_t lay_out(void)
{
	uint64_t offset = 0;

	for (struct step *step = steps; step < steps + all_steps; step++) {
		step->size = step->transfer.segment_size * step->transfer.segments;
		step->offset = (uint32_t)offset;
		offset += roundup(step->size, 64U);
		trace("Transfer %td: %s %s %u x %u", step - steps,
		      step->by_server ? "server" : "client",
		      transfer_names[step->transfer.operation], step->transfer.segment_size,
		      step->transfer.segments);
	}
	return offset;
}

static bool is_ours(const struct step *step)
{
	return step->by_server == settings.server;
}

static bool lands_here(const struct step *step)
{
	return is_ours(step) == (step->transfer.operation == OP_READ);
}

static uint64_t seed_of(const struct lane *lane, uint32_t index, uint32_t iteration)
{
	return ((uint64_t)iteration * links.count + (uint64_t)(lane - lanes)) * all_steps + index;
}

static void fill(struct lane *lane, uint32_t iteration)
{
	for (uint32_t i = 0; i < listed_steps; i++)
		(lands_here(&steps[i]) ? pattern_poison :
					 pattern_fill)(lane->buffer.data + steps[i].offset,
						       steps[i].size, seed_of(lane, i, iteration));
}

static void check(const struct lane *lane, uint32_t iteration)
{
	char what[96];

	for (uint32_t i = 0; i < listed_steps; i++) {
		if (!lands_here(&steps[i]))
			continue;
		snprintf(what, sizeof(what), "transfer %u (%s), endpoint %td, iteration %u", i,
			 transfer_names[steps[i].transfer.operation], lane - lanes, iteration);
		pattern_check(what, lane->buffer.data + steps[i].offset, 0, steps[i].size,
			      seed_of(lane, i, iteration));
	}
}

/* Our own transfer, or the receive for the peer's. */
static void post(struct lane *lane, uint32_t index)
{
	const DAT_COMPLETION_FLAGS usual = DAT_COMPLETION_DEFAULT_FLAG;
	const struct step *step = &steps[index];
	DAT_COUNT count = step->size ? (DAT_COUNT)step->transfer.segments : 0;
	DAT_RMR_TRIPLET remote = { lane->remote.virtual_address + step->offset, step->size,
				   lane->remote.rmr_context };
	DAT_DTO_COOKIE cookie = cookie_of(index);
	DAT_LMR_TRIPLET local[MAX_SEGMENTS];

	buffer_split(&lane->buffer, step->offset, step->size, step->transfer.segments, local);
	if (!is_ours(step))
		MUST(dat_ep_post_recv(lane->ep, count, local, cookie, usual));
	else if (step->transfer.operation == OP_SEND)
		MUST(dat_ep_post_send(lane->ep, count, local, cookie, usual));
	else if (step->transfer.operation == OP_WRITE)
		MUST(dat_ep_post_rdma_write(lane->ep, count, local, cookie, &remote, usual));
	else
		MUST(dat_ep_post_rdma_read(lane->ep, count, local, cookie, &remote, usual));
	if (is_ours(step))
		lane->unreaped[lane->unreaped_count++] = index;
}

static void complete(const struct lane *lane, struct queue *queue, uint32_t index)
{
	const char *what = transfer_names[steps[index].transfer.operation];
	DAT_EVENT event;

	if (queue_completion(queue, &event, what) != index ||
	    event.event_data.dto_completion_event_data.ep_handle != lane->ep)
		fail("transfer %u (%s) completed with another's cookie or endpoint", index, what);
	check_length(&event, what, steps[index].size);
}

static void reap(struct lane *lane)
{
	for (uint32_t i = 0; i < lane->unreaped_count; i++)
		complete(lane, &lane->requests, lane->unreaped[i]);
	lane->unreaped_count = 0;
}

static void run_step(struct lane *first, uint32_t index, uint32_t iteration)
{
	const struct step *step = &steps[index];

	for (struct lane *lane = first; lane < first + width && is_ours(step); lane++) {
		if (index > listed_steps) {
			check(lane, iteration);
			fill(lane, iteration + 1);
		}
		/* Even a plan with no receive in it must not overrun the list. */
		if (lane->unreaped_count == all_steps)
			reap(lane);
		post(lane, index);
	}
	for (struct lane *lane = first; lane < first + width; lane++) {
		bool receives = !is_ours(step) && step->transfer.operation == OP_SEND;

		if (receives)
			complete(lane, &lane->receives, index);
		if (receives && iteration + 1 < iterations)
			post(lane, index);
		if (receives || (is_ours(step) && !step->reaps_late))
			reap(lane);
	}
}

static void *run_thread(void *first_lane)
{
	struct lane *first = first_lane;

	for (uint32_t iteration = 0; iteration < iterations; iteration++) {
		for (uint32_t index = 0; index < all_steps; index++)
			run_step(first, index, iteration);
		progress_add();
	}
	for (uint32_t i = 0; i < width; i++)
		reap(&first[i]);
	return NULL;
}

static void create_lane(uint32_t index, uint64_t buffer_size)
{
	struct lane *lane = &lanes[index];
	struct endpoint_shape shape = {
		&lane->receives, &lane->requests, all_steps, all_steps, 1, 1, DAT_HANDLE_NULL
	};

	for (const struct step *step = steps; step < steps + all_steps; step++) {
		shape.segments = MAX(shape.segments, step->transfer.segments);
		shape.size = MAX(shape.size, step->size);
	}
	buffer_create(&lane->buffer, buffer_size);
	queue_create(&lane->receives, all_steps, DAT_EVD_DTO_FLAG);
	queue_create(&lane->requests, all_steps, DAT_EVD_DTO_FLAG);
	link_create_endpoint(&links, index, &shape);
	lane->ep = links.link[index].ep;
	lane->remote = peer_swap_triplet(buffer_remote(&lane->buffer));
	fill(lane, 0);
	for (uint32_t i = 0; i < all_steps; i++)
		if (!is_ours(&steps[i]) && steps[i].transfer.operation == OP_SEND)
			post(lane, i);
}

static void show(uint64_t done, double seconds, const char *status)
{
	static const char *const labels[] = { "Send", "Recv", "RDMA Read", "RDMA Write" };
	uint64_t passes = done * width, bytes[ARRAY_SIZE(labels)] = {};
	struct result all = { "transfers", status, 0, passes * all_steps, .seconds = seconds };

	if (settings.server)
		return;
	for (uint32_t i = 0; i < listed_steps; i++) {
		const struct step *step = &steps[i];
		uint32_t operation = step->transfer.operation;
		char test[32];

		bytes[operation == OP_SEND ? step->by_server :
		      operation == OP_READ ? 2 :
					     3] += passes * step->size;
		snprintf(test, sizeof(test), "%s %s", step->by_server ? "server" : "client",
			 transfer_names[operation]);
		report(&(struct result){ test, status, step->size, passes, .seconds = seconds });
	}
	report(&all);
	say("----- Stats ---- : %u threads, %u EPs%s", threads, width, partial_note(&all));
	say("Total WQE        : %10.2f WQE/Sec", result_rate(&all));
	say("Total Time       : %10.2f sec", seconds);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		say("Total %-10s : %10.2f MB - %10.2f MB/Sec", labels[i], (double)bytes[i] / 1e6,
		    per_second((double)bytes[i] / 1e6, seconds));
}

static void run_threads(void)
{
	pthread_t *ids = allocate(threads, sizeof(*ids));

	peer_barrier();
	task_begin("transactions", (uint64_t)threads * iterations, show);
	for (uint32_t i = 0; i < threads; i++) {
		errno = pthread_create(&ids[i], NULL, run_thread, &lanes[i * width]);
		if (errno)
			fail("cannot start thread %u: %s", i, strerror(errno));
	}
	for (uint32_t i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	peer_barrier();
	task_end();
	free(ids);
}

static void run(void)
{
	uint64_t buffer_size;

	share_plan();
	buffer_size = lay_out();
	links = (struct links){ .count = threads * width, .burst = 100, .reserved = uses_rsps };
	links_create(&links);
	lanes = allocate(links.count, sizeof(*lanes));
	for (uint32_t i = 0; i < links.count; i++)
		create_lane(i, buffer_size);
	links_listen(&links);
	links_connect(&links);

	run_threads();

	links_free(&links);
	for (uint32_t i = 0; i < links.count; i++) {
		queue_free(&lanes[i].requests);
		queue_free(&lanes[i].receives);
		buffer_free(&lanes[i].buffer);
	}
	free(lanes);
	if (!settings.server)
		say("Test completed successfully");
}

const struct mode transaction_mode = { flags, take_word, validate, run };
