/* SPDX-License-Identifier: BSD-2-Clause */
/* Checked traffic. */
#include "flow.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SPARE_EVENTS 256

/* A flow's memory is a counter for the peer's atomics, and then FLOW_DEPTH slots of each kind. */
enum slot_kind {
	FOR_REQUESTS,
	FOR_RECEIVES,
	FOR_THE_PEER,
	SLOT_KINDS,
};

struct greeting {
	DAT_RMR_TRIPLET memory;
	uint32_t tag;
};

static size_t slot_size(const struct flow *flow)
{
	return (size_t)1 << flow->hub->size_bits;
}

static size_t slot(const struct flow *flow, enum slot_kind kind, uint64_t number)
{
	return sizeof(uint64_t) + (kind * FLOW_DEPTH + number % FLOW_DEPTH) * slot_size(flow);
}

/* Both sides can work it out. */
static size_t message_length(const struct flow *flow, uint64_t number)
{
	uint64_t state = number * 0x9e3779b97f4a7c15U + test_seed();

	return random_scale(&state, flow->hub->size_bits);
}

static void post_receive(struct flow *flow)
{
	const uint64_t number = flow->receives.posted++;

	post(&flow->end, RECEIVE, .length = slot_size(flow),
	     .offset = slot(flow, FOR_RECEIVES, number), .cookie = number);
}

/* A write is checked by the read that follows it. The value is the pattern's seed. */
static struct op choose_request(struct flow *flow, uint64_t number)
{
	const struct op *last = &flow->pending[(number + FLOW_DEPTH - 1) % FLOW_DEPTH];
	const uint32_t choice = random_below(&flow->random, 8);

	if (last->kind == WRITE)
		return (struct op){ READ, last->length, .remote_offset = last->remote_offset,
				    .value = last->value };
	if (choice == 0 && advertises(DAT_IB_ATTR_FETCH_AND_ADD))
		return (struct op){ FETCH_ADD, sizeof(uint64_t), .value = 1 };
	if (choice < 3)
		return (struct op){ WRITE, random_scale(&flow->random, flow->hub->size_bits),
				    .remote_offset = slot(flow, FOR_THE_PEER, number),
				    .value = flow->random >> 32 };
	flow->sends++;
	return (struct op){ SEND, message_length(flow, flow->sends - 1), .value = flow->sends - 1 };
}

static void post_requests(struct flow *flow)
{
	struct flow_queue *queue = &flow->requests;

	while (flow->established && !flow->closing && !flow->ending && !queue->failed &&
	       flow->budget && queue->posted - queue->completed < FLOW_DEPTH) {
		struct op op = choose_request(flow, queue->posted);

		op.cookie = queue->posted++;
		op.offset = slot(flow, FOR_REQUESTS, op.cookie);
		if (op.kind == SEND || op.kind == WRITE)
			fill(flow->end.bytes + op.offset, op.length, op.value);
		else
			memset(flow->end.bytes + op.offset, 0xff, op.length);
		flow->pending[op.cookie % FLOW_DEPTH] = op;
		flow->budget -= op.kind != WRITE;
		succeeds(post_op(&flow->end, op));
	}
}

/* Returns whether the operation succeeded. */
static bool complete(struct flow *flow, struct flow_queue *queue, enum op_kind kind,
		     const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_STATUS status = dto_of(*event).status;

	assert_true(queue->completed < queue->posted);
	check_completion(event, &flow->end, kind, queue->completed++, status);
	if (status != DAT_DTO_SUCCESS) {
		queue->failed = true;
		return false;
	}
	assert_false(queue->failed);
	flow->hub->operations++;
	return true;
}

static void check_pattern(struct flow *flow, size_t offset, size_t length, uint64_t seed)
{
	assert_filled(flow->end.bytes + offset, length, seed);
	flow->hub->bytes += length;
}

static void request_completed(struct flow *flow, const DAT_EVENT *event)
{
	const struct op *op = &flow->pending[flow->requests.completed % FLOW_DEPTH];

	if (!complete(flow, &flow->requests, op->kind, event))
		return;
	if (op->kind == READ)
		check_pattern(flow, op->offset, op->length, op->value);
	if (op->kind == FETCH_ADD)
		assert_int_equal(*(const uint64_t *)(flow->end.bytes + op->offset),
				 flow->additions++);
	post_requests(flow);
}

static void receive_completed(struct flow *flow, const DAT_EVENT *event)
{
	const uint64_t number = flow->receives.completed;
	const size_t length = message_length(flow, number);

	if (!complete(flow, &flow->receives, RECEIVE, event))
		return;
	assert_int_equal(dto_of(*event).transfered_length, length);
	check_pattern(flow, slot(flow, FOR_RECEIVES, number), length, number);
	if (!flow->ending)
		post_receive(flow);
}

static struct greeting read_greeting(const void *data, DAT_COUNT size)
{
	struct greeting greeting;

	assert_true((size_t)size >= sizeof(greeting));
	memcpy(&greeting, data, sizeof(greeting));
	return greeting;
}

static void connection_changed(struct flow *flow, const DAT_EVENT *event)
{
	const DAT_CONNECTION_EVENT_DATA *data = &event->event_data.connect_event_data;

	assert_int_equal(flow->ending, 0);
	if (event->event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
		flow->ending = event->event_number;
		assert_int_equal(state_of(flow->end.ep), DAT_EP_STATE_DISCONNECTED);
		return;
	}
	assert_false(flow->established);
	flow->established = true;
	if (!flow->end.remote.segment_length)
		flow->end.remote =
			read_greeting(data->private_data, data->private_data_size).memory;
	post_requests(flow);
}

/* An event that comes after its flow was over names a freed endpoint, and fails here. */
static struct flow *flow_of(DAT_EP_HANDLE ep)
{
	DAT_CONTEXT context;

	succeeds(dat_get_consumer_context(ep, &context));
	return context.as_ptr;
}

DAT_CR_HANDLE hub_step(struct hub *hub, DAT_TIMEOUT timeout)
{
	DAT_EVENT event;
	DAT_COUNT more;
	const DAT_RETURN status = timeout ? dat_evd_wait(hub->evd, timeout, 1, &event, &more) :
					    dat_evd_dequeue(hub->evd, &event);

	if (status != DAT_SUCCESS) {
		fails_with(status, timeout ? DAT_TIMEOUT_EXPIRED : DAT_QUEUE_EMPTY);
		return NULL;
	}
	switch ((int)event.event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		return event.event_data.cr_arrival_event_data.cr_handle;
	case DAT_DTO_COMPLETION_EVENT:
	case DAT_IB_DTO_EVENT:
		if (dto_of(event).operation == DAT_DTO_RECEIVE)
			receive_completed(flow_of(dto_of(event).ep_handle), &event);
		else
			request_completed(flow_of(dto_of(event).ep_handle), &event);
		return NULL;
	default:
		connection_changed(flow_of(event.event_data.connect_event_data.ep_handle), &event);
		return NULL;
	}
}

/* However many ranks wait, their wake-ups leave the CPUs to those that work. */
static DAT_TIMEOUT idle_time(void)
{
	return QUIET_TIME * (DAT_TIMEOUT)(1 + rank_count) / 2;
}

DAT_CR_HANDLE hub_next_request(struct hub *hub)
{
	DAT_CR_HANDLE request;

	await((request = hub_step(hub, idle_time())));
	return request;
}

void hub_barrier(struct hub *hub)
{
	const unsigned int reached = ++rank_states[rank].barriers;

	for (int other = 0; other < rank_count; other++)
		while (rank_states[other].barriers < reached)
			assert_null(hub_step(hub, idle_time()));
}

struct hub *hub_create(size_t flows, unsigned int size_bits)
{
	const size_t length = flows * (2 * FLOW_DEPTH + 2) + SPARE_EVENTS;
	struct hub *hub = calloc(1, sizeof(*hub));

	assert_non_null(hub);
	hub->evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG,
			    MIN((DAT_COUNT)length, self.attr.max_evd_qlen));
	hub->size_bits = size_bits;
	hub->place.address = self.address;
	succeeds(dat_psp_create_any(self.ia, &hub->place.qualifier, hub->evd, DAT_PSP_CONSUMER_FLAG,
				    &hub->psp));
	return hub;
}

void hub_free(struct hub *hub)
{
	expect_empty(hub->evd);
	succeeds(dat_psp_free(hub->psp));
	succeeds(dat_evd_free(hub->evd));
	free(hub);
}

static struct flow *flow_create(struct hub *hub)
{
	static atomic_uint serial;
	struct flow *flow = calloc(1, sizeof(*flow));
	DAT_EP_ATTR attr = usual_ep_attr();
	size_t size;

	assert_non_null(flow);
	flow->hub = hub;
	flow->random = test_seed() << 32 | serial++;
	size = slot(flow, SLOT_KINDS, 0);
	flow->end.bytes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_true(flow->end.bytes != MAP_FAILED);
	flow->end.memory = register_memory(self.pz, flow->end.bytes, size, ALL_ACCESS);
	attr.max_recv_dtos = attr.max_request_dtos = FLOW_DEPTH;
	succeeds(dat_ep_create(self.ia, self.pz, hub->evd, hub->evd, hub->evd, &attr,
			       &flow->end.ep));
	succeeds(dat_set_consumer_context(flow->end.ep, (DAT_CONTEXT){ .as_ptr = flow }));
	for (int i = 0; i < FLOW_DEPTH; i++)
		post_receive(flow);
	return flow;
}

static struct greeting greeting_of(const struct flow *flow, uint32_t tag)
{
	return (struct greeting){ remote_range(&flow->end.memory, 0, flow->end.memory.size), tag };
}

struct flow *flow_connect(struct hub *hub, const struct place *place, DAT_TIMEOUT timeout,
			  uint32_t tag)
{
	struct flow *flow = flow_create(hub);
	struct greeting greeting = greeting_of(flow, tag);
	union address address = place->address;

	succeeds(dat_ep_connect(flow->end.ep, &address.any, place->qualifier, timeout,
				sizeof(greeting), &greeting, DAT_QOS_BEST_EFFORT,
				DAT_CONNECT_DEFAULT_FLAG));
	return flow;
}

static struct greeting greeting_in(DAT_CR_HANDLE request)
{
	const DAT_CR_PARAM param = query_request(request);

	return read_greeting(param.private_data, param.private_data_size);
}

uint32_t request_tag(DAT_CR_HANDLE request)
{
	return greeting_in(request).tag;
}

struct flow *flow_accept(struct hub *hub, DAT_CR_HANDLE request)
{
	struct flow *flow = flow_create(hub);
	struct greeting greeting = greeting_of(flow, 0);

	flow->end.remote = greeting_in(request).memory;
	succeeds(dat_cr_accept(request, flow->end.ep, sizeof(greeting), &greeting));
	return flow;
}

struct flow *flow_between_ranks(struct hub *hub)
{
	struct place place = hub->place;
	struct flow *flow;

	broadcast(1, &place, sizeof(place));
	flow = rank ? flow_accept(hub, hub_next_request(hub)) :
		      flow_connect(hub, &place, EVENT_TIMEOUT, 0);
	drive_until(hub, flow_is_idle(flow));
	barrier();
	return flow;
}

void flow_grant(struct flow *flow, uint64_t count)
{
	flow->budget += count;
	post_requests(flow);
}

bool flow_is_idle(const struct flow *flow)
{
	if (flow->ending || flow->requests.failed)
		fail_msg("a sound connection has failed; its last event is %#x", flow->ending);
	return flow->established && !flow->budget &&
	       flow->requests.completed == flow->requests.posted;
}

void flow_run(struct flow *flow, uint64_t count)
{
	flow_grant(flow, count);
	drive_until(flow->hub, flow_is_idle(flow));
}

void flow_disconnect(struct flow *flow, DAT_CLOSE_FLAGS flags)
{
	if (!flow->closing)
		succeeds(dat_ep_disconnect(flow->end.ep, flags));
	flow->closing = true;
}

bool flow_is_over(const struct flow *flow)
{
	return flow->ending && flow->requests.completed == flow->requests.posted &&
	       flow->receives.completed == flow->receives.posted;
}

void flow_finish(struct flow *flow)
{
	drive_until(flow->hub, flow_is_over(flow));
	succeeds(dat_ep_free(flow->end.ep));
	succeeds(dat_lmr_free(flow->end.memory.lmr));
	munmap(flow->end.bytes, flow->end.memory.size);
	free(flow);
}

void flow_serve(struct flow *flow)
{
	while (!flow->ending)
		assert_null(hub_step(flow->hub, SECOND));
	assert_int_equal(flow->ending, DAT_CONNECTION_EVENT_DISCONNECTED);
	flow_finish(flow);
}

void flow_cycle(uint64_t *random)
{
	struct hub *hub = hub_create(2, 15);
	struct flow *active = flow_connect(hub, &hub->place, DAT_TIMEOUT_INFINITE, 0);
	struct flow *passive = flow_accept(hub, hub_next_request(hub));

	flow_grant(passive, ENDLESS);
	flow_grant(active, random_scale(random, 6));
	if (random_below(random, 2))
		await(!hub_step(hub, 0) && flow_is_idle(active));
	flow_run(active, 1);
	flow_disconnect(active,
			random_below(random, 2) ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG);
	flow_finish(active);
	flow_finish(passive);
	hub_free(hub);
}
