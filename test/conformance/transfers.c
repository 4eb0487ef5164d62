/* SPDX-License-Identifier: BSD-2-Clause */
/* Every byte arrives, and no other changes, whatever the size, layout and receiver. */
#include "harness/fixture.h"

#include <sys/param.h>
#include <unistd.h>

#define SEGMENTS_MAX 4
#define GAP_MAX 70
#define SLACK ((SEGMENTS_MAX + 1) * (size_t)GAP_MAX + 100)

/* What the passive rank does while a transfer is aimed at it. */
enum manner {
	POLLING,
	WAITING,
	ABSENT
};

/* Where one message lies in a rank's memory. */
struct layout {
	DAT_COUNT count;
	DAT_LMR_TRIPLET segments[SEGMENTS_MAX];
	size_t offsets[SEGMENTS_MAX];
	size_t extent;
};

/* Both ranks draw the same numbers, so each knows the other's layout. */
static struct layout draw_layout(const struct end *end, uint64_t *random, size_t length,
				 DAT_COUNT most)
{
	struct layout layout = { .count = 1 + (DAT_COUNT)random_below(random, (size_t)most) };

	for (DAT_COUNT i = 0; i < layout.count; i++) {
		size_t part = length;

		/* Short segments, and empty ones, are the likeliest to be mishandled. */
		if (i + 1 < layout.count)
			part = random_below(
				random, 1 + (random_below(random, 2) ? length : MIN(length, 9)));
		layout.offsets[i] = layout.extent + random_below(random, GAP_MAX);
		layout.segments[i] = local_range(&end->memory, layout.offsets[i], part);
		layout.extent = layout.offsets[i] + part;
		length -= part;
	}
	return layout;
}

static void fill_layout(const struct end *end, const struct layout *layout, uint64_t seed)
{
	for (DAT_COUNT i = 0; i < layout->count; i++) {
		fill(end->bytes + layout->offsets[i], layout->segments[i].segment_length, seed);
		seed += layout->segments[i].segment_length;
	}
}

/* The first @length bytes of the layout hold the pattern and all else is blank. Blanks it all. */
static void check_and_clear(const struct end *end, const struct layout *layout, size_t length,
			    uint64_t seed)
{
	for (DAT_COUNT i = 0; i < layout->count; i++) {
		size_t part = MIN(length, layout->segments[i].segment_length);

		assert_filled(end->bytes + layout->offsets[i], part, seed);
		memset(end->bytes + layout->offsets[i], 0, part);
		seed += part;
		length -= part;
	}
	assert_blank(end->bytes, layout->extent + GAP_MAX);
}

static void attend(const struct end *end, enum manner manner, size_t length)
{
	DAT_EVENT event;

	event = manner == POLLING ? poll_event(end->receive_evd) : next_event(end->receive_evd);
	check_completion(&event, end, RECEIVE, 0, DAT_DTO_SUCCESS);
	assert_int_equal(dto_of(event).transfered_length, length);
}

static void transfer(const struct end *end, enum op_kind kind, enum manner manner, size_t length,
		     uint64_t *random)
{
	const DAT_EP_ATTR attr = usual_ep_attr();
	DAT_COUNT most = kind == READ ? attr.max_rdma_read_iov : attr.max_request_iov;
	size_t spare = kind == SEND ? random_below(random, 2) * random_below(random, 100) : 0;
	struct layout active = draw_layout(end, random, length, most);
	struct layout passive =
		draw_layout(end, random, length + spare, kind == SEND ? attr.max_recv_iov : 1);
	struct layout *mine = rank == 0 ? &active : &passive;
	uint64_t seed = random_below(random, 60000);

	if (rank == (kind == READ))
		fill_layout(end, mine, seed);
	if (rank == 1 && kind == SEND)
		post(end, RECEIVE, .local = passive.segments, .segments = passive.count);
	if (rank == 1 && kind != SEND && manner != ABSENT)
		post(end, RECEIVE, .segments = NO_SEGMENTS);
	barrier();

	if (rank == 0) {
		perform(end, kind, .local = active.segments, .segments = active.count,
			.length = length, .remote_offset = passive.offsets[0]);
		if (kind != SEND && manner != ABSENT)
			perform(end, SEND, .segments = NO_SEGMENTS);
	}
	if (manner == ABSENT)
		barrier();
	if (rank == 1 && (kind == SEND || manner != ABSENT))
		attend(end, manner, kind == SEND ? length : 0);
	check_and_clear(end, mine, length, seed);
}

static void transfer_all_sizes(enum op_kind kind, enum manner manner)
{
	static const size_t edges[] = { 2,	 8,	   32,	     48,       56,
					64,	 112,	   200,	     1 * KiB,  4 * KiB,
					8 * KiB, 16 * KiB, 32 * KiB, 64 * KiB, 128 * KiB };
	uint64_t random = test_seed() * 16 + kind * 4 + manner;
	struct end *end = make_rank_end(.memory = 600 * KiB + SLACK);

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
		for (size_t length = edges[i] - 1; length <= edges[i] + 1; length++)
			transfer(end, kind, manner, length, &random);
	for (size_t bound = 600 * KiB; bound > 16; bound /= 2)
		transfer(end, kind, manner, 1 + random_below(&random, bound), &random);
}

#define TEST_ALL_SIZES(name, kind, manner)        \
	TEST_ON_RANKS(2, name)                    \
	{                                         \
		transfer_all_sizes(kind, manner); \
	}

TEST_ALL_SIZES(send_to_a_polling_peer, SEND, POLLING)
TEST_ALL_SIZES(send_to_a_waiting_peer, SEND, WAITING)
TEST_ALL_SIZES(send_to_an_absent_peer, SEND, ABSENT)
TEST_ALL_SIZES(write_to_a_polling_peer, WRITE, POLLING)
TEST_ALL_SIZES(write_to_a_waiting_peer, WRITE, WAITING)
TEST_ALL_SIZES(write_to_an_absent_peer, WRITE, ABSENT)
TEST_ALL_SIZES(read_from_a_polling_peer, READ, POLLING)
TEST_ALL_SIZES(read_from_a_waiting_peer, READ, WAITING)
TEST_ALL_SIZES(read_from_an_absent_peer, READ, ABSENT)

TEST_ON_RANKS(2, eight_mebibytes)
{
	size_t length = MIN(8 * MiB, MIN(self.attr.max_message_size, self.attr.max_rdma_size));
	struct end *end = make_rank_end(.memory = length + SLACK);
	uint64_t random = test_seed();

	for (enum op_kind kind = SEND; kind <= READ; kind++)
		transfer(end, kind, WAITING, length, &random);
}

static void post_receives_for(const struct end *end, const struct op *ops, size_t count,
			      size_t start)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].kind == SEND)
			post(end, RECEIVE, .length = ops[i].length, .offset = start + ops[i].offset,
			     .cookie = i);
}

/* Far more than any ring holds is posted, both ways, before either rank looks at a completion. */
TEST_ON_RANKS(2, floods_in_both_directions)
{
	const size_t count = 300, half = 4 * MiB;
	struct end *end = make_rank_end(.depth = (DAT_COUNT)count, .memory = 2 * half);
	struct op *ops = allocate(count * sizeof(*ops));
	uint64_t random = test_seed();
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		ops[i] = (struct op){
			.kind = random_below(&random, READ + 1),
			.length = random_below(&random, (size_t)16 << random_below(&random, 13)),
			.offset = total,
			.cookie = i,
		};
		/* A busy Soft-iWARP answers an empty read with data. */
		if (ops[i].kind == READ && !strncmp(self.attr.adapter_name, "siw", 3))
			ops[i].length = MAX(ops[i].length, 1);
		total += ops[i].length;
	}
	assert_true(total <= half);
	fill(end->bytes, total, (uint64_t)rank);
	if (is_iwarp())
		post_receives_for(end, ops, count, half);
	barrier();

	for (size_t i = 0; i < count; i++) {
		struct op op = ops[i];

		op.remote_offset = op.offset;
		*(op.kind == READ ? &op.offset : &op.remote_offset) += half;
		succeeds(post_op(end, op));
	}
	if (!is_iwarp())
		post_receives_for(end, ops, count, half);
	for (size_t i = 0; i < count; i++) {
		expect_done(end, ops[i].kind, i, ops[i].length);
		if (ops[i].kind == SEND)
			expect_done(end, RECEIVE, i, ops[i].length);
	}
	await_placement(end);
	barrier();
	assert_filled(end->bytes + half, total, (uint64_t)!rank);
}

/* Large and small operations may travel by different means, but must not pass each other. */
TEST_ON_RANKS(2, take_effect_in_order)
{
	static const size_t sizes[] = { 256 * KiB, 40, 20 * KiB, 100 * KiB, 1000, 8 };
	const size_t most = sizes[0], count = ARRAY_SIZE(sizes);
	struct end *end = make_rank_end(.memory = 2 * most + count);
	uint8_t *expected = allocate(most);

	if (rank == 0)
		fill(end->bytes, most + count, 0);
	for (size_t first = 0; first < count; first++) {
		if (rank == 1)
			post(end, RECEIVE, .segments = NO_SEGMENTS);
		barrier();
		for (size_t i = 0; i < count; i++) {
			size_t length = sizes[(first + i) % count];

			fill(expected, length, i);
			if (rank == 0)
				post(end, WRITE, .length = length, .offset = i, .flags = SUPPRESS);
		}
		if (rank == 0) {
			post(end, SEND, .segments = NO_SEGMENTS, .flags = SUPPRESS);
			perform(end, READ, .length = most, .offset = most + count);
			assert_memory_equal(end->bytes + most + count, expected, most);
		} else {
			attend(end, first % 2 ? POLLING : WAITING, 0);
			assert_memory_equal(end->bytes, expected, most);
		}
	}
}

/* Long runs of like sizes from one thread are what a provider's short cuts wait for. */
TEST_ON_RANKS(2, a_polled_stream_arrives_whole_and_in_order)
{
	static const size_t bounds[] = { 130, 130, 130, 5 * KiB, 80 * KiB };
	const size_t depth = 8, run = 200, slot = 80 * KiB, count = run * ARRAY_SIZE(bounds);
	struct end *end = make_rank_end(.depth = (DAT_COUNT)depth, .memory = depth * slot);
	const enum op_kind kind = rank == 0 ? SEND : RECEIVE;
	size_t *lengths = allocate(count * sizeof(*lengths));
	uint64_t random = test_seed();

	for (size_t i = 0; i < count; i++) {
		const size_t bound = bounds[i / run];

		lengths[i] = bound - random_below(&random, bound == slot ? bound / 3 : bound + 1);
	}
	for (size_t posted = 0, done = 0; done < count; done++) {
		uint8_t *bytes = end->bytes + done % depth * slot;
		DAT_EVENT event;

		for (; posted < MIN(count, done + depth); posted++) {
			const size_t offset = posted % depth * slot;
			DAT_LMR_TRIPLET range =
				local_range(&end->memory, offset, rank ? slot : lengths[posted]);

			if (rank == 0)
				fill(end->bytes + offset, lengths[posted], posted);
			post(end, kind, .local = &range, .segments = 1, .cookie = posted);
		}
		/* Either side may go away in the middle of a message. */
		if (done >= count - run && done % 50 == 20 + 25 * (size_t)rank)
			usleep(2000);
		event = poll_event(rank ? end->receive_evd : end->request_evd);
		check_completion(&event, end, kind, done, DAT_DTO_SUCCESS);
		assert_int_equal(dto_of(event).transfered_length, lengths[done]);
		assert_filled(bytes, lengths[done], done);
		assert_blank(bytes + lengths[done], MIN(slot - lengths[done], 256));
		memset(bytes, 0, lengths[done]);
	}
	barrier();
}
