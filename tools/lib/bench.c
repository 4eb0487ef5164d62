/* SPDX-License-Identifier: BSD-2-Clause */
/* Timed rounds of one operation over one connection. The client says what they are. */
#include "bench.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "adapter.h"
#include "link.h"
#include "pattern.h"
#include "peer.h"
#include "watch.h"

/* Deep, because on verbs a send that finds no receive is held back for most of a millisecond. */
#define RECEIVE_DEPTH 512U
#define SPINS_PER_YIELD 16384
#define ATOMIC_SIZE sizeof(uint64_t)

const char *const operation_names[] = {
	"send", "write", "read", "fetch-add", "compare-swap", NULL
};

static const char *const operation_attributes[OP_KINDS] = {
	[OP_READ] = "DAT_IB_RDMA_READ",
	[OP_FETCH_ADD] = DAT_IB_ATTR_FETCH_AND_ADD,
	[OP_COMPARE_SWAP] = DAT_IB_ATTR_CMP_AND_SWAP,
};

/* Data leaves from `out` and lands in `in`. An atomic changes the peer's `in` and answers to `out`.
 */
static struct {
	struct links links;
	DAT_EP_HANDLE ep;
	struct queue receives, requests;
	struct buffer out, in;
	DAT_RMR_TRIPLET peer_out, peer_in;
	uint32_t segments, window, receive_depth;
	uint64_t messages; /* in earlier rounds, so that no two have the same data */
	double connect_seconds;
} bench;

/* The round in hand. */
static struct {
	struct round round;
	outcome_fn *show;
	const char *what;
	char test[32];
	bool initiates, is_target, is_ping_pong;
	bool has_marker;    /* a write is noticed by its last byte */
	bool has_last_word; /* the end of the writes is noticed by a receive */
	DAT_LMR_TRIPLET local[MAX_SEGMENTS], landing[MAX_SEGMENTS];
	DAT_RMR_TRIPLET remote;
	uint32_t total, warm_up, window, signal_every, next_signal;
	uint32_t posted, completed, receives_wanted, receives_posted, received;
	uint64_t *stamps;
	uint64_t post_ns, reap_ns;
	double seconds;
} run;

bool bench_supports(enum operation operation)
{
	return !operation_attributes[operation] || adapter_has(operation_attributes[operation]);
}

uint32_t bench_window(void)
{
	return bench.window;
}

double bench_connect_seconds(void)
{
	return bench.connect_seconds;
}

void bench_open(uint32_t size, uint32_t segments, uint32_t window)
{
	uint64_t start;

	peer_share("buffer size", &size, 1, MAX_BYTES);
	peer_share("segment count", &segments, 1, MAX_SEGMENTS);
	peer_share("window", &window, 1, MAX_WINDOW);
	bench.segments = segments;
	bench.window = adapter_depth(window);
	bench.receive_depth = adapter_depth(RECEIVE_DEPTH);
	buffer_create(&bench.out, MAX(size, ATOMIC_SIZE));
	buffer_create(&bench.in, MAX(size, ATOMIC_SIZE));
	bench.peer_out = peer_swap_triplet(buffer_remote(&bench.out));
	bench.peer_in = peer_swap_triplet(buffer_remote(&bench.in));
	queue_create(&bench.receives, bench.receive_depth, DAT_EVD_DTO_FLAG);
	queue_create(&bench.requests, bench.window, DAT_EVD_DTO_FLAG);

	bench.links.count = 1;
	links_create(&bench.links);
	link_create_endpoint(&bench.links, 0,
			     &(struct endpoint_shape){ &bench.receives, &bench.requests,
						       bench.receive_depth, bench.window, segments,
						       bench.in.size, DAT_HANDLE_NULL });
	bench.ep = bench.links.link[0].ep;
	links_listen(&bench.links);
	start = now_ns();
	links_connect(&bench.links);
	bench.connect_seconds = seconds_since(start);
}

void bench_close(void)
{
	if (!bench.messages)
		fail("nothing was measured");
	if (!settings.server)
		peer_send_number(false);
	links_free(&bench.links);
	queue_free(&bench.requests);
	queue_free(&bench.receives);
	buffer_free(&bench.in);
	buffer_free(&bench.out);
}

static bool is_atomic(void)
{
	return run.round.operation >= OP_FETCH_ADD;
}

/* What is read stays the same through a round, as its owner takes no part. */
static uint64_t seed_of(uint32_t index, bool from_server)
{
	bool changes = run.round.check_each && run.is_ping_pong;

	return pattern_seed(bench.messages + (changes ? index : 0), from_server);
}

/* The target word before atomic `index`. The start has no two bytes alike. */
static uint64_t counter_at(uint32_t index)
{
	return 0x0123456789abcdef + bench.messages + index;
}

/* The last byte of write `index` in a ping-pong. Never 0, which the buffer starts with. */
static uint8_t marker_of(uint32_t index)
{
	return (uint8_t)(index % 128 + 1);
}

static void post_atomic(uint64_t compare, uint64_t step, DAT_DTO_COOKIE cookie,
			DAT_COMPLETION_FLAGS flags)
{
	if (run.round.operation == OP_FETCH_ADD)
		MUST(dat_ib_post_fetch_and_add(bench.ep, step, run.local, cookie, &run.remote,
					       flags));
	else
		MUST(dat_ib_post_cmp_and_swap(bench.ep, compare, compare + 1, run.local, cookie,
					      &run.remote, flags));
}

static inline void post(void)
{
	uint32_t index = run.posted++;
	DAT_DTO_COOKIE cookie = cookie_of(run.posted);
	DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_SUPPRESS_FLAG;
	DAT_COUNT segments = (DAT_COUNT)bench.segments;

	if (run.posted == run.next_signal) {
		flags = DAT_COMPLETION_DEFAULT_FLAG;
		run.next_signal = MIN(run.posted + run.signal_every, run.total);
	}
	if (run.round.operation == OP_SEND)
		MUST(dat_ep_post_send(bench.ep, segments, run.local, cookie, flags));
	else if (run.round.operation == OP_READ)
		MUST(dat_ep_post_rdma_read(bench.ep, segments, run.local, cookie, &run.remote,
					   flags));
	else if (is_atomic())
		post_atomic(counter_at(index), 1, cookie, flags);
	else if (run.round.immediate && run.posted == run.total)
		MUST(dat_ib_post_rdma_write_immed(
			bench.ep, segments, run.local, cookie, &run.remote,
			settings.server ? SERVER_IMMEDIATE : CLIENT_IMMEDIATE, flags));
	else
		MUST(dat_ep_post_rdma_write(bench.ep, segments, run.local, cookie, &run.remote,
					    flags));
}

/* Until no more than `allowed` requests are outstanding. */
static inline void reap_down_to(uint32_t allowed)
{
	DAT_EVENT event;

	while (run.posted - run.completed > allowed) {
		run.completed = MIN(run.completed + run.signal_every, run.total);
		if (queue_completion(&bench.requests, &event, run.what) != run.completed)
			fail("%s: completions came out of order", run.what);
	}
}

static inline void post_receives(void)
{
	uint32_t end = MIN(run.receives_wanted, run.received + bench.receive_depth);

	for (; run.receives_posted < end; run.receives_posted++)
		MUST(dat_ep_post_recv(bench.ep, (DAT_COUNT)bench.segments, run.landing,
				      cookie_of(run.receives_posted), DAT_COMPLETION_DEFAULT_FLAG));
}

static inline void receive(DAT_EVENT *event, uint32_t size)
{
	if (queue_completion(&bench.receives, event, "receive") != run.received++)
		fail("receives completed out of order");
	check_length(event, "receive", size);
}

/* An empty message, which arrives after all that this end has posted. */
static void send_notice(void)
{
	DAT_EVENT event;

	MUST(dat_ep_post_send(bench.ep, 0, NULL, cookie_of(0), DAT_COMPLETION_DEFAULT_FLAG));
	queue_completion(&bench.requests, &event, "send");
}

static inline void await_write(uint32_t index)
{
	uint32_t last = run.round.size - 1;
	_Atomic uint8_t *marker = (_Atomic uint8_t *)&bench.in.data[last];
	uint8_t before = index ? marker_of(index - 1) : 0, found;

	for (unsigned int spins = 1;
	     (found = atomic_load_explicit(marker, memory_order_acquire)) == before; spins++)
		if (spins % SPINS_PER_YIELD == 0)
			sched_yield();
	if (found != marker_of(index))
		fail_corrupt(run.what, last, run.round.size, found, marker_of(index));
}

/* Checks what message `index` brought to this end. */
static void check_arrival(uint32_t index)
{
	uint64_t seed = seed_of(index, !settings.server);
	uint32_t size = run.round.size;

	if (is_atomic()) {
		word_check(run.what, bench.out.data, counter_at(index));
		return;
	}
	pattern_check(run.what, bench.in.data, 0, size - run.has_marker, seed);
	if (run.round.operation == OP_READ)
		pattern_poison(bench.in.data, size, seed);
}

static inline void await_message(uint32_t index)
{
	DAT_EVENT event;

	if (run.round.operation == OP_SEND)
		receive(&event, run.round.size);
	else if (run.has_marker)
		await_write(index);
	if (run.round.check_each)
		check_arrival(index);
}

/*
 * The client reads the clock before it posts, so that each interval holds a whole round trip. All
 * else, the server's clock too, is done while the message is on its way.
 */
static void time_latency(void)
{
	bool answers = settings.server && run.is_ping_pong;

	for (uint32_t i = 0; i < run.total; i++) {
		if (answers)
			await_message(i);
		if (run.round.check_each && run.is_ping_pong)
			pattern_fill(bench.out.data, run.round.size, seed_of(i, settings.server));
		if (run.has_marker)
			bench.out.data[run.round.size - 1] = marker_of(i);
		if (!answers)
			run.stamps[i] = now_ns();
		post();
		if (answers)
			run.stamps[i] = now_ns();
		progress_set(i + 1);
		post_receives();
		reap_down_to(run.window - 1);
		if (!answers)
			await_message(i);
	}
	reap_down_to(0);
}

static void post_all_profiled(void)
{
	for (uint64_t start = now_ns(), posted; run.completed < run.total;) {
		while (run.posted < run.total && run.posted - run.completed < run.window)
			post();
		posted = now_ns();
		run.post_ns += posted - start;
		reap_down_to(run.posted < run.total ? run.window - 1 : 0);
		progress_set(run.completed);
		start = now_ns();
		run.reap_ns += start - posted;
	}
}

/* A send may complete before it is delivered, so the clock runs until the receiver has the last. */
static void time_stream(void)
{
	uint64_t start = now_ns();
	DAT_EVENT event;

	if (run.round.profile)
		post_all_profiled();
	while (run.posted < run.total) {
		post();
		reap_down_to(run.window - 1);
		progress_set(run.completed);
	}
	reap_down_to(0);
	if (run.round.operation == OP_SEND)
		receive(&event, 0);
	run.seconds = seconds_since(start);
	progress_set(run.total);
}

static void receive_stream(void)
{
	DAT_EVENT event;

	while (run.received < run.total) {
		receive(&event, run.round.size);
		post_receives();
		progress_set(run.received);
	}
	send_notice();
}

static void await_end_of_writes(void)
{
	uint32_t expected = settings.server ? CLIENT_IMMEDIATE : SERVER_IMMEDIATE;
	DAT_IB_EXTENSION_EVENT_DATA extension;
	DAT_EVENT event;

	receive(&event, run.round.immediate ? run.round.size : 0);
	if (!run.round.immediate)
		return;
	extension = extension_data(&event);
	if ((unsigned int)event.event_number != DAT_IB_DTO_EVENT ||
	    extension.type != DAT_IB_RDMA_WRITE_IMMED_DATA)
		fail("a write with immediate data arrived without it");
	if (extension.val.immed.data != expected)
		fail("immediate data: found %#x, expected %#x", extension.val.immed.data, expected);
}

/* Adding 0, and comparing with the wrong value, must return the word and leave it alone. */
static void probe_counter(void)
{
	DAT_EVENT event;

	post_atomic(0, 0, cookie_of(0), DAT_COMPLETION_DEFAULT_FLAG);
	queue_completion(&bench.requests, &event, run.what);
	word_check(run.what, bench.out.data, counter_at(run.total));
}

static void check_round(void)
{
	bool is_fetch = run.round.operation >= OP_READ;

	if (run.is_target && run.has_last_word)
		await_end_of_writes();
	if ((is_fetch ? run.initiates : run.is_target) && !run.round.check_each)
		check_arrival(run.total - 1);
	if (!is_atomic())
		return;
	if (run.initiates)
		probe_counter();
	peer_barrier();
	if (run.is_target)
		word_check(run.what, bench.in.data, counter_at(run.total));
}

static void show_round(uint64_t done, double seconds, const char *status)
{
	struct outcome outcome = {
		.round = run.round,
		.result = { .test = run.test, .status = status, .bytes = run.round.size },
		.empty_polls = bench.requests.empty_polls + bench.receives.empty_polls,
		.post_us = (double)run.post_ns / 1e3 / (double)done,
		.reap_us = (double)run.reap_ns / 1e3 / (double)done,
	};
	struct result *result = &outcome.result;

	if (done <= run.warm_up)
		return;
	result->count = done - run.warm_up;
	result->seconds = status ? seconds : run.seconds;
	if (run.round.latency)
		result_set_latencies(result, run.stamps + run.warm_up - 1,
				     run.is_ping_pong ? 2 : 1);
	if (settings.server) /* its intervals are right only in sum */
		result->min_us = result->median_us = result->p99_us = result->max_us = 0;
	run.show(&outcome);
}

static void plan(const struct round *round, outcome_fn *show)
{
	bool is_fetch = round->operation >= OP_READ;

	memset(&run, 0, sizeof(run));
	run.round = *round;
	run.show = show;
	run.what = operation_names[round->operation];
	snprintf(run.test, sizeof(run.test), "%s %s", run.what,
		 round->latency ? "latency" : "bandwidth");
	run.is_ping_pong = round->latency && !is_fetch && !round->awaits_completion;
	run.has_marker = round->operation == OP_WRITE && run.is_ping_pong;
	run.has_last_word = round->operation == OP_WRITE && !run.is_ping_pong;
	run.initiates = !settings.server || round->both_ways || run.is_ping_pong;
	run.is_target = settings.server || round->both_ways || run.is_ping_pong;
	run.warm_up = round->latency ? MIN(round->count / 10, 1000) + 2 : 0;
	run.total = run.warm_up + round->count;
	run.window = round->latency && !run.is_ping_pong ? 1 : bench.window;
	run.signal_every =
		MIN(round->signal_every ? round->signal_every : MAX(run.window / 4, 1), run.window);
	run.next_signal = MIN(run.signal_every, run.total);
	if (round->operation == OP_SEND)
		run.receives_wanted = run.is_target ? run.total : 1;
	else
		run.receives_wanted = run.is_target && run.has_last_word;
}

static void prepare(void)
{
	bool reads = run.round.operation == OP_READ;
	uint32_t size = run.round.size;
	uint64_t counter = counter_at(0);

	if (operation_attributes[run.round.operation])
		adapter_require(operation_attributes[run.round.operation]);
	if (run.round.immediate)
		adapter_require(DAT_IB_ATTR_IMMED_DATA);
	buffer_split(reads ? &bench.in : &bench.out, 0, size, bench.segments, run.local);
	buffer_split(&bench.in, 0, size, bench.segments, run.landing);
	run.remote = reads ? bench.peer_out : bench.peer_in;
	run.remote.segment_length = size;

	pattern_fill(bench.out.data, size, seed_of(0, settings.server));
	pattern_poison(bench.in.data, size, seed_of(0, !settings.server));
	if (is_atomic())
		memcpy(bench.in.data, &counter, sizeof(counter));
	else if (run.has_marker)
		bench.in.data[size - 1] = 0;
	if (run.round.latency && run.initiates) {
		run.stamps = allocate(run.total, sizeof(*run.stamps));
		explicit_bzero(run.stamps, run.total * sizeof(*run.stamps)); /* no faults later */
	}
	bench.requests.empty_polls = bench.receives.empty_polls = 0;
	post_receives();
}

static void share_round(struct round *round)
{
	peer_share("operation", &round->operation, 0, OP_KINDS - 1);
	peer_share("latency", &round->latency, 0, 1);
	peer_share("completions", &round->awaits_completion, 0, round->operation != OP_SEND);
	peer_share("size", &round->size, 1, bench.in.size);
	peer_share("count", &round->count, 1, MAX_ITERATIONS);
	peer_share("signal rate", &round->signal_every, 0, MAX_WINDOW);
	peer_share("both ways", &round->both_ways, 0, round->operation != OP_SEND);
	peer_share("checking", &round->check_each, 0, round->latency);
	peer_share("immediate data", &round->immediate, 0, !round->latency);
	peer_share("quiet", &round->is_quiet, 0, 1);
}

void bench_run(const struct round *round, outcome_fn *show)
{
	struct round shared = *round;
	char task[64];

	if (!settings.server)
		peer_send_number(true);
	share_round(&shared);
	plan(&shared, show);
	prepare();
	snprintf(task, sizeof(task), "%s, %u bytes", run.test, shared.size);

	peer_barrier();
	task_begin(task, run.total,
		   show && run.initiates && !(settings.server && shared.is_quiet) ? show_round :
										    NULL);
	if (run.initiates && shared.latency)
		time_latency();
	else if (run.initiates)
		time_stream();
	else if (shared.operation == OP_SEND)
		receive_stream();
	if (run.initiates && run.has_last_word && !shared.immediate)
		send_notice();
	peer_barrier();
	check_round();
	peer_barrier();
	task_end();

	bench.messages += run.total;
	free(run.stamps);
}

void bench_serve(outcome_fn *show)
{
	while (peer_receive_number("another round", 0, 1))
		bench_run(&(struct round){ 0 }, show);
}
