/* SPDX-License-Identifier: BSD-2-Clause */
/* Random calls on two connected processes, with every event checked against a model. */
#include "harness/fixture.h"

/*
 * Both ranks draw the same steps and keep the same model of both sides, but each makes only its own
 * side's calls, at its own pace. A rank waits only for what earlier steps have made certain.
 */
#define STEPS 3000
#define DEPTH 8
#define LENGTH_MAX (80 * KiB)

/* The areas of each rank's memory. */
#define SOURCE 0
#define TARGET (2 * LENGTH_MAX)
#define RECEIVE_AREA(number) ((3 + (number) % DEPTH) * LENGTH_MAX)
#define READ_AREA(number) ((3 + DEPTH + (number) % DEPTH) * LENGTH_MAX)
#define MEMORY ((3 + 2 * DEPTH) * LENGTH_MAX)

/* Operations are numbered from 0, and the number is the cookie. */
struct queue {
	struct op ops[DEPTH];
	uint64_t posted, finished, reaped;
};

static struct side {
	struct queue requests, receives;
	uint8_t target[LENGTH_MAX]; /* as it is once the other side's requests have all finished */
	uint8_t fetched[DEPTH][LENGTH_MAX];
	unsigned int notes_posted, notes_taken;
	DAT_COUNT notes_length;
} sides[2];

static struct end *end;
static DAT_EVD_HANDLE notes;
static uint64_t random_state;

static uint32_t draw(size_t bound)
{
	return random_below(&random_state, bound);
}

static uint64_t unreaped(const struct queue *queue)
{
	return queue->posted - queue->reaped;
}

/* Requests finish in order, and one that needs a receive holds up the rest until there is one. */
static void advance(int who)
{
	struct queue *requests = &sides[who].requests, *receives = &sides[!who].receives;

	for (; requests->finished < requests->posted; requests->finished++) {
		const struct op *op = &requests->ops[requests->finished % DEPTH];

		if (op->kind != SEND && op->kind != WRITE_IMMEDIATE)
			continue;
		if (receives->finished == receives->posted)
			return;
		receives->ops[receives->finished++ % DEPTH] = *op;
	}
}

static void post_receive(int who)
{
	struct queue *receives = &sides[who].receives;
	bool full = unreaped(receives) == DEPTH;

	if (who == rank)
		fails_with(try_post(end, RECEIVE, .length = LENGTH_MAX, .cookie = receives->posted,
				    .offset = RECEIVE_AREA(receives->posted)),
			   full ? DAT_INSUFFICIENT_RESOURCES : DAT_SUCCESS);
	receives->posted += !full;
	advance(!who);
}

static struct op draw_request(uint64_t number)
{
	struct op op = { .kind = draw(COMPARE_SWAP + 1),
			 .cookie = number,
			 .value = draw(UINT32_MAX) };

	if (op.kind >= FETCH_ADD && !advertises(DAT_IB_ATTR_FETCH_AND_ADD))
		op.kind = READ;
	if (op.kind == WRITE_IMMEDIATE && !advertises(DAT_IB_ATTR_IMMED_DATA))
		op.kind = SEND;
	op.length = op.kind >= FETCH_ADD ? 8 : 1 + draw(LENGTH_MAX >> draw(14));
	op.remote_offset = draw(1 + (LENGTH_MAX - op.length) / (draw(2) ? 1 : 100));
	if (op.kind >= FETCH_ADD)
		op.remote_offset -= op.remote_offset % 8;
	op.remote_offset += TARGET;
	op.offset = op.kind == READ || op.kind >= FETCH_ADD ? READ_AREA(number) : draw(LENGTH_MAX);
	/* Without the fence, a write may overtake a read. */
	op.flags = DAT_COMPLETION_BARRIER_FENCE_FLAG | (draw(3) ? 0 : SUPPRESS);
	return op;
}

static void apply_to_target(int who, struct op *op)
{
	uint8_t *bytes = sides[!who].target + op->remote_offset - TARGET;
	uint64_t word;

	if (op->kind == WRITE || op->kind == WRITE_IMMEDIATE)
		fill(bytes, op->length, op->offset + (uint64_t)who);
	else if (op->kind != SEND)
		memcpy(sides[who].fetched[op->cookie % DEPTH], bytes, op->length);
	if (op->kind < FETCH_ADD)
		return;

	memcpy(&word, bytes, sizeof(word));
	if (op->kind == FETCH_ADD) {
		word += op->value;
	} else {
		op->swap = op->value;
		op->value = word + draw(2);
		word = op->value == word ? op->swap : word;
	}
	memcpy(bytes, &word, sizeof(word));
}

static void add_request(int who, struct op op)
{
	struct queue *requests = &sides[who].requests;

	apply_to_target(who, &op);
	requests->ops[requests->posted++ % DEPTH] = op;
	if (who == rank)
		succeeds(post_op(end, op));
	advance(who);
}

/* Makes sure that a send by @who will find a receive, if the model has one for it. */
static bool await_receive(int who)
{
	const struct queue *receives = &sides[!who].receives;

	if (receives->finished == receives->posted)
		return false;
	barrier();
	return true;
}

static void post_request(int who)
{
	struct queue *requests = &sides[who].requests;
	struct op op = draw_request(requests->posted);
	DAT_COMPLETION_FLAGS flags = 0;

	if (op.kind == SEND && is_iwarp() && !await_receive(who))
		op.kind = WRITE;
	if (unreaped(requests) < DEPTH) {
		if (unreaped(requests) == DEPTH - 1)
			op.flags &= ~SUPPRESS;
		add_request(who, op);
		return;
	}
	/* The slot of a suppressed request may be free already. */
	for (size_t i = 0; i < DEPTH; i++)
		flags |= requests->ops[i].flags;
	if (who == rank && !(flags & SUPPRESS))
		fails_with(post_op(end, op), DAT_INSUFFICIENT_RESOURCES);
}

static DAT_EVENT take(DAT_EVD_HANDLE evd, uint64_t number)
{
	return number % 3 ? next_event(evd) : poll_event(evd);
}

static void reap_request(int who)
{
	struct queue *requests = &sides[who].requests;
	uint64_t last = requests->reaped;

	while (last < requests->finished && requests->ops[last % DEPTH].flags & SUPPRESS)
		last++;
	if (last == requests->finished)
		return;
	if (who == rank) {
		DAT_EVENT event = take(end->request_evd, last);

		check_completion(&event, end, requests->ops[last % DEPTH].kind, last,
				 DAT_DTO_SUCCESS);
		assert_int_equal(dto_of(event).transfered_length,
				 requests->ops[last % DEPTH].length);
	}
	for (; requests->reaped <= last; requests->reaped++) {
		size_t index = requests->reaped % DEPTH;
		const struct op *op = &requests->ops[index];

		if (who == rank && op->offset >= TARGET)
			assert_memory_equal(end->bytes + op->offset, sides[who].fetched[index],
					    op->length);
	}
}

static void reap_receive(int who)
{
	struct queue *receives = &sides[who].receives;
	uint64_t number = receives->reaped;
	const struct op *sent = &receives->ops[number % DEPTH];
	DAT_EVENT event;

	if (number == receives->finished)
		return;
	receives->reaped++;
	if (who != rank)
		return;
	event = take(end->receive_evd, number);
	check_completion(&event, end, sent->kind == SEND ? RECEIVE : RECEIVE_IMMEDIATE, number,
			 DAT_DTO_SUCCESS);
	assert_int_equal(dto_of(event).transfered_length, sent->length);
	if (sent->kind == SEND)
		assert_filled(end->bytes + RECEIVE_AREA(number), sent->length, sent->offset + !who);
	else
		assert_int_equal(extension_of(event).val.immed.data, sent->value);
}

static void use_notes(int who)
{
	struct side *side = &sides[who];
	DAT_COUNT queued = (DAT_COUNT)(side->notes_posted - side->notes_taken);
	DAT_COUNT length = 1 + (DAT_COUNT)draw(6);
	uint32_t choice = draw(3);

	if (choice == 0) {
		if (who == rank)
			fails_with(dat_evd_resize(notes, length),
				   length < queued ? DAT_INVALID_STATE : DAT_SUCCESS);
		if (length >= queued)
			side->notes_length = length;
	} else if (choice == 1 && queued < side->notes_length) {
		if (who == rank)
			succeeds(post_software_event(notes, side->target + side->notes_posted));
		side->notes_posted++;
	} else if (queued) {
		if (who == rank)
			assert_ptr_equal(next_event(notes).event_data.software_event_data.pointer,
					 side->target + side->notes_taken);
		side->notes_taken++;
	} else if (who == rank) {
		expect_empty(notes);
	}
}

static void do_something_harmless(int who)
{
	DAT_COUNT length = DEPTH + (DAT_COUNT)draw(100);

	if (who != rank)
		return;
	assert_int_equal(state_of(end->ep), DAT_EP_STATE_CONNECTED);
	fails_with(dat_ep_reset(end->ep), DAT_INVALID_STATE);
	succeeds(dat_evd_resize(length % 2 ? end->receive_evd : end->request_evd, length));
	succeeds(dat_lmr_free(register_memory(self.pz, end->bytes, 4 * KiB, ALL_ACCESS).lmr));
	if (sides[who].receives.reaped == sides[who].receives.posted)
		expect_empty(end->receive_evd);
	if (!unreaped(&sides[who].requests))
		expect_empty(end->request_evd);
	expect_empty(end->connect_evd);
}

/* Lets every request finish, and takes every event. Some receives may stay posted. */
static void settle(void)
{
	for (int who = 0; who < 2; who++) {
		struct queue *requests = &sides[who].requests, *receives = &sides[!who].receives;

		if (unreaped(requests) < DEPTH)
			add_request(who, (struct op){ .kind = WRITE,
						      .length = 1,
						      .remote_offset = TARGET,
						      .cookie = requests->posted });
		while (unreaped(requests) || receives->reaped < receives->finished) {
			reap_receive(!who);
			if (requests->finished < requests->posted)
				post_receive(!who);
			reap_request(who);
		}
	}
	await_placement(end);
	barrier();
	assert_memory_equal(end->bytes + TARGET, sides[rank].target, LENGTH_MAX);
}

static void end_connection(int who)
{
	enum {
		ABRUPTLY,
		GRACEFULLY,
		BY_A_FAULT
	} how = draw(3);
	DAT_RMR_TRIPLET outside = end->remote;

	settle();
	outside.virtual_address += MEMORY;
	if (how != BY_A_FAULT) {
		if (who == rank)
			succeeds(dat_ep_disconnect(end->ep, how == ABRUPTLY ?
								    DAT_CLOSE_ABRUPT_FLAG :
								    DAT_CLOSE_GRACEFUL_FLAG));
		expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	} else if (who == rank) {
		expect_refusal(end, WRITE, .length = 1, .remote = &outside);
	} else {
		expect_disconnect(end);
	}

	for (uint64_t i = sides[rank].receives.reaped; i < sides[rank].receives.posted; i++)
		expect_status(end, RECEIVE, i, DAT_DTO_ERR_FLUSHED);
	for (int side = 0; side < 2; side++)
		sides[side].receives.reaped = sides[side].receives.finished =
			sides[side].receives.posted;
	expect_empty(end->receive_evd);
	expect_empty(end->request_evd);
	expect_empty(end->connect_evd);
}

TEST_ON_RANKS(2, random_calls_give_the_predicted_events)
{
	static void (*const actions[])(int who) = {
		post_request, post_request, post_request, post_request, reap_request, reap_request,
		reap_request, post_receive, post_receive, reap_receive, reap_receive, use_notes,
	};

	if (rank == 0)
		print_message("DAT_TEST_SEED=%ju\n", (uintmax_t)test_seed());
	random_state = test_seed();
	end = make_end(.depth = DEPTH, .memory = MEMORY);
	fill(end->bytes + SOURCE, 2 * LENGTH_MAX, (uint64_t)rank);
	notes = make_evd(DAT_EVD_SOFTWARE_FLAG, 1);
	sides[0].notes_length = sides[1].notes_length = 1;
	connect_ranks(end);

	for (int step = 0; step < STEPS; step++) {
		int who = (int)draw(2);

		if (!draw(300)) {
			end_connection(who);
			succeeds(dat_ep_reset(end->ep));
			connect_ranks(end);
		} else if (!draw(30)) {
			do_something_harmless(who);
		} else {
			actions[draw(ARRAY_SIZE(actions))](who);
		}
	}
	end_connection(0);
}
