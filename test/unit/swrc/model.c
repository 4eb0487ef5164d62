/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Random requests in both directions, against a model that carries each one out as it is posted.
 * A side's memory has a target, which only its peer's requests touch, and a slot for each of its
 * own requests and receives.
 */
#include "test/conformance/harness/fixture.h"
#include "test/unit/swrc/mock.h"

#define RUNS 24
#define REQUESTS 300 /* by each side in a run */
#define DEPTH 8
/* A send that completes on a credit is delivered later, so a slot outlives its completion. */
#define SLOTS (4 * DEPTH)
#define LENGTH_BITS 10
#define LENGTH_MAX (1U << LENGTH_BITS)
#define INLINE_MAX 64
#define TARGET_SIZE (2 * LENGTH_MAX)
#define REQUEST_AT(number) (TARGET_SIZE + (number) % SLOTS * LENGTH_MAX)
#define RECEIVE_AT(number) (REQUEST_AT(number) + SLOTS * LENGTH_MAX)
#define MEMORY_SIZE (TARGET_SIZE + 2 * SLOTS * LENGTH_MAX)

struct request {
	struct op op;
	uint32_t number;
	uint32_t message;	   /* how many receives the requests before it take */
	uint8_t bytes[LENGTH_MAX]; /* that it carries, or must bring */
};

struct side {
	struct end *end;
	struct side *peer;
	DAT_SRQ_HANDLE srq;
	struct request requests[SLOTS];
	struct request messages[SLOTS]; /* copies of those that take a receive */
	uint32_t posted;
	uint32_t completed;
	uint32_t messages_posted;
	uint32_t receives_posted;
	uint32_t received;
	/* The peer's target once all that is posted has run, and each byte's last writer plus 1. */
	uint8_t target[TARGET_SIZE];
	uint32_t writers[TARGET_SIZE];
};

static uint64_t random_state;
static struct mock_options options;

static uint32_t below(size_t bound)
{
	return random_below(&random_state, bound);
}

static bool is_atomic(enum op_kind kind)
{
	return kind == FETCH_ADD || kind == COMPARE_SWAP;
}

static bool fetches(enum op_kind kind)
{
	return kind == READ || is_atomic(kind);
}

static bool takes_receive(enum op_kind kind)
{
	return kind == SEND || kind == WRITE_IMMEDIATE;
}

/* Returns how many segments it has made of the range. */
static DAT_COUNT split(const struct end *end, size_t offset, size_t length,
		       DAT_LMR_TRIPLET segments[2])
{
	const size_t first = below(3) ? length : below(length + 1);

	segments[0] = local_range(&end->memory, offset, first);
	segments[1] = local_range(&end->memory, offset + first, length - first);
	return first < length ? 2 : 1;
}

static void post_receive(struct side *side)
{
	const uint32_t number = side->receives_posted++;
	DAT_LMR_TRIPLET segments[2];
	const DAT_COUNT count = split(side->end, RECEIVE_AT(number), LENGTH_MAX, segments);

	memset(side->end->bytes + RECEIVE_AT(number), 0, LENGTH_MAX);
	if (side->srq)
		succeeds(dat_srq_post_recv(side->srq, count, segments, COOKIE(number)));
	else
		post(side->end, RECEIVE, .local = segments, .segments = count, .cookie = number);
}

static void write_target(struct side *side, const struct request *request, const void *bytes)
{
	memcpy(side->target + request->op.remote_offset, bytes, request->op.length);
	for (size_t i = 0; i < request->op.length; i++)
		side->writers[request->op.remote_offset + i] = request->number + 1;
}

static void run_in_model(struct side *side, struct request *request)
{
	struct op *op = &request->op;
	uint64_t word;

	if (fetches(op->kind))
		memcpy(request->bytes, side->target + op->remote_offset, op->length);
	else if (op->kind != SEND)
		write_target(side, request, request->bytes);
	if (is_atomic(op->kind)) {
		memcpy(&word, request->bytes, sizeof(word));
		if (op->kind == FETCH_ADD)
			word += op->value;
		else if (below(2))
			op->value = word;
		if (op->kind == COMPARE_SWAP && op->value == word)
			word = op->swap;
		write_target(side, request, &word);
	}
	if (takes_receive(op->kind))
		side->messages[side->messages_posted++ % SLOTS] = *request;
}

static void post_request(struct side *side)
{
	static const enum op_kind kinds[] = { SEND,	 SEND,	      SEND, WRITE,
					      WRITE,	 READ,	      READ, WRITE_IMMEDIATE,
					      FETCH_ADD, COMPARE_SWAP };
	const uint32_t number = side->posted++;
	const struct request *previous = &side->requests[(number - 1) % SLOTS];
	struct request *request = &side->requests[number % SLOTS];
	const enum op_kind kind = kinds[below(ARRAY_SIZE(kinds))];
	const bool fenced = !fetches(kind) && fetches(previous->op.kind) && below(2);
	uint8_t *buffer = side->end->bytes + REQUEST_AT(number);
	struct op *op = &request->op;
	DAT_LMR_TRIPLET segments[2];
	struct op posted;

	*op = (struct op){ .kind = kind,
			   .length = is_atomic(kind) ? 8 : below((2U << below(LENGTH_BITS)) + 1),
			   .offset = REQUEST_AT(number),
			   .remote_offset = below(LENGTH_MAX) & (is_atomic(kind) ? ~7U : ~0U),
			   .cookie = number,
			   .value = below(UINT32_MAX),
			   .swap = below(UINT32_MAX) };
	request->number = number;
	request->message = side->messages_posted;
	memset(buffer, 0, LENGTH_MAX);
	if (fenced) {
		/* It passes on what the request before it brings. */
		op->flags = DAT_COMPLETION_BARRIER_FENCE_FLAG;
		op->offset = previous->op.offset;
		op->length = previous->op.length;
		memcpy(request->bytes, previous->bytes, op->length);
	} else if (!fetches(kind)) {
		fill(request->bytes, op->length, below(UINT32_MAX));
		memcpy(buffer, request->bytes, op->length);
	}
	run_in_model(side, request);

	posted = *op;
	if (!is_atomic(kind)) {
		posted.segments = split(side->end, op->offset, op->length, segments);
		posted.local = segments;
	}
	succeeds(post_op(side->end, posted));
	if (!fetches(kind) && op->length <= INLINE_MAX)
		memset(buffer, 0, op->length);
}

/* A byte that a later request writes too may hold either value by now. */
static void assert_placed(const struct side *side, const struct request *request)
{
	const struct op *op = &request->op;

	for (size_t i = op->remote_offset; i < op->remote_offset + op->length; i++)
		if (side->writers[i] == request->number + 1)
			assert_int_equal(side->peer->end->bytes[i], side->target[i]);
}

static void check_receive(struct side *side, const DAT_EVENT *event)
{
	const uint32_t number = side->received++;
	const struct side *sender = side->peer;
	const struct request *message = &sender->messages[number % SLOTS];
	const size_t stored = message->op.kind == SEND ? message->op.length : 0;
	const uint8_t *buffer = side->end->bytes + RECEIVE_AT(number);

	assert_true(number < sender->messages_posted);
	check_completion(event, side->end, message->op.kind == SEND ? RECEIVE : RECEIVE_IMMEDIATE,
			 number, DAT_DTO_SUCCESS);
	assert_int_equal(dto_of(*event).transfered_length, message->op.length);
	if (message->op.kind == WRITE_IMMEDIATE)
		assert_int_equal(extension_of(*event).val.immed.data, message->op.value);
	assert_memory_equal(buffer, message->bytes, stored);
	assert_blank(buffer + stored, LENGTH_MAX - stored);
	/* No message overtakes a write. */
	for (uint32_t i = sender->completed; i <= message->number; i++)
		assert_placed(sender, &sender->requests[i % SLOTS]);
}

static void check_request(struct side *side, const DAT_EVENT *event)
{
	const struct request *request = &side->requests[side->completed % SLOTS];
	const struct op *op = &request->op;
	uint8_t *buffer = side->end->bytes + REQUEST_AT(request->number);

	assert_true(side->completed < side->posted);
	check_completion(event, side->end, op->kind, side->completed++, DAT_DTO_SUCCESS);
	assert_int_equal(dto_of(*event).transfered_length, op->length);
	assert_placed(side, request);
	if (op->kind == SEND && options.eager && !side->peer->srq)
		assert_true(request->message < side->peer->receives_posted);
	else if (takes_receive(op->kind))
		assert_true(request->message < side->peer->received);
	if (fetches(op->kind)) {
		assert_memory_equal(buffer, request->bytes, op->length);
		assert_blank(buffer + op->length, LENGTH_MAX - op->length);
	} else {
		memset(buffer, 0, op->length);
	}
}

static void collect(struct side sides[2])
{
	DAT_EVENT event;

	for (struct side *side = sides; side < sides + 2; side++)
		while (!dat_evd_dequeue(side->end->receive_evd, &event))
			check_receive(side, &event);
	for (struct side *side = sides; side < sides + 2; side++)
		while (!dat_evd_dequeue(side->end->request_evd, &event))
			check_request(side, &event);
}

static bool has_room_for_receive(const struct side *side)
{
	return side->receives_posted - side->received < DEPTH;
}

/* With no help from an ack that was not asked for, all that is posted must complete. */
static void finish(struct side sides[2])
{
	for (int round = 0; round < 3; round++) {
		for (struct side *side = sides; side < sides + 2; side++)
			while (has_room_for_receive(side))
				post_receive(side);
		mock_settle();
		collect(sides);
	}
	for (const struct side *side = sides; side < sides + 2; side++) {
		assert_int_equal(side->completed, side->posted);
		assert_int_equal(side->peer->received, side->messages_posted);
		assert_memory_equal(side->peer->end->bytes, side->target, TARGET_SIZE);
	}
}

static void run(bool srq)
{
	DAT_SRQ_ATTR srq_attr = { .max_recv_dtos = DEPTH, .max_recv_iov = 2 };
	struct side *sides = allocate(2 * sizeof(*sides));
	/* Some runs are always short of receives, and some always have requests queued. */
	const uint32_t receive_odds = 2U << below(6), request_odds = 2U << below(6);

	if (srq)
		succeeds(dat_srq_create(self.ia, self.pz, &srq_attr, &sides[1].srq));
	for (int i = 0; i < 2; i++) {
		sides[i].end = make_end(.memory = MEMORY_SIZE, .depth = DEPTH, .srq = sides[i].srq);
		sides[i].peer = &sides[1 - i];
		fill(sides[i].end->bytes, TARGET_SIZE, i);
		fill(sides[1 - i].target, TARGET_SIZE, i);
	}
	mock_configure(options);
	connect_ends(sides[0].end, sides[1].end);

	while (sides[0].posted < REQUESTS || sides[1].posted < REQUESTS) {
		struct side *side = &sides[below(2)];

		if (!below(receive_odds) && has_room_for_receive(side))
			post_receive(side);
		if (!below(request_odds) && side->posted < REQUESTS &&
		    side->posted - side->completed < DEPTH)
			post_request(side);
		mock_step();
		collect(sides);
		if (!below(2000))
			finish(sides);
	}
	finish(sides);
	succeeds(dat_ep_free(sides[0].end->ep));
	succeeds(dat_ep_free(sides[1].end->ep));
}

/* Two runs in three start their counters so that they pass 2^31 or 2^32. */
static void run_many(struct mock_options given, bool srq)
{
	for (uint32_t i = 0; i < RUNS; i++) {
		const uint32_t boundary = i % 3 == 1 ? 1U << 31 : 0;

		options = given;
		options.seed = random_state = test_seed() << 32 | i;
		options.mtu = given.offload ? MOCK_MTU_MAX :
					      MOCK_MTU_MIN + below(MOCK_MTU_MAX - MOCK_MTU_MIN);
		options.window = 1U << below(5);
		options.first_psn = i % 3 ? boundary - below(REQUESTS / 4) : 0;
		options.first_message = i % 3 ? boundary - below(REQUESTS / 4) : 0;
		run(srq);
	}
}

TEST(by_packets)
{
	run_many((struct mock_options){ 0 }, false);
}

TEST(with_sends_that_complete_on_a_credit)
{
	run_many((struct mock_options){ .eager = true }, false);
}

TEST(with_rendezvous_and_direct_copies)
{
	run_many((struct mock_options){ .eager = true, .offload = true }, false);
}

TEST(with_an_srq)
{
	run_many((struct mock_options){ .eager = true }, true);
}
