/* SPDX-License-Identifier: BSD-2-Clause */
/* Consumers that spin on memory, with no DAT call, and trust the bytes before the flag. */
#include "harness/fixture.h"

#include <sched.h>

#define SLOT (64 * KiB)
#define ROUNDS 200

/* Each rank receives into the first slot of its memory, and sends from the second. */
struct trailer {
	size_t size;
	size_t flag_offset;
	size_t flag_size;
	enum op_kind kind;
};

static uint32_t read_flag(const uint8_t *flag, size_t size)
{
	return size == 1 ? __atomic_load_n(flag, __ATOMIC_ACQUIRE) :
			   __atomic_load_n((const uint32_t *)flag, __ATOMIC_ACQUIRE);
}

/* Spins hard, so as to catch a transfer half done. */
static uint32_t await_flag(const uint8_t *flag, size_t size)
{
	uint64_t deadline = now() + EVENT_TIMEOUT;
	uint32_t value;

	for (unsigned int spins = 1; !(value = read_flag(flag, size)); spins++)
		if (spins % 8192 == 0)
			fail_after(deadline, "the flag of a message");
	return value;
}

/* No byte of a flag is zero, so a part of one cannot pass for the whole. */
static uint32_t flag_for(size_t length, size_t size)
{
	uint32_t word = 0x81818181 ^ (uint32_t)((length & 0x7c) | (length & 0x3f00) << 1);

	return size == 1 ? word & 0xff : word;
}

static void send_flagged(const struct end *end, const struct trailer *trailer, size_t length,
			 size_t round)
{
	uint8_t *message = end->bytes + 2 * SLOT - trailer->size - length;
	uint8_t *flag = message + length + trailer->flag_offset;
	uint32_t value = flag_for(length, trailer->flag_size);

	fill(message, length + trailer->size, round);
	if (trailer->flag_size == 1)
		*flag = (uint8_t)value;
	else
		memcpy(flag, &value, sizeof(value));
	post(end, trailer->kind, .length = length + trailer->size,
	     .offset = (size_t)(message - end->bytes),
	     .remote_offset = SLOT - trailer->size - length);
}

static void receive_flagged(const struct end *end, const struct trailer *trailer, size_t length,
			    size_t round)
{
	uint8_t *message = end->bytes + SLOT - trailer->size - length;
	uint8_t *flag = message + length + trailer->flag_offset;
	uint32_t value = await_flag(flag, trailer->flag_size);
	uint8_t first = message[0], last = flag[-1];

	/* If the provider stores the flag twice, the next round will see a message too soon. */
	memset(flag, 0, trailer->flag_size);
	assert_int_equal(value, flag_for(length, trailer->flag_size));
	assert_filled(&first, 1, round);
	assert_filled(&last, 1, round + length + trailer->flag_offset - 1);
	assert_filled(message, length + trailer->flag_offset, round);
	memset(message, 0, length + trailer->flag_offset);
}

static size_t length_of_round(size_t round)
{
	uint64_t random = test_seed() << 32 | round;

	random_below(&random, 1);
	return 4 + 4 * random_below(&random, (size_t)2 << (round % 13));
}

static void play_ping_pong(struct trailer trailer)
{
	struct end *end = make_rank_end(.memory = 2 * SLOT);

	for (size_t round = 0; round < ROUNDS; round++) {
		size_t length = length_of_round(round), whole = length + trailer.size;

		if (trailer.kind == SEND)
			post(end, RECEIVE, .length = whole, .offset = SLOT - whole);
		if (trailer.kind == SEND && is_iwarp())
			barrier();
		if (rank == 0)
			send_flagged(end, &trailer, length, round);
		receive_flagged(end, &trailer, length, round);
		if (rank == 1)
			send_flagged(end, &trailer, length, round);
		expect_done(end, trailer.kind, 0, whole);
		if (trailer.kind == SEND)
			expect_done(end, RECEIVE, 0, whole);
	}
}

/* MVAPICH2 finds the start of a message from this word. */
TEST_ON_RANKS(2, a_closing_32_bit_length_appears_whole_and_last)
{
	play_ping_pong((struct trailer){ .size = 4, .flag_size = 4, .kind = WRITE });
}

/* Open MPI. */
TEST_ON_RANKS(2, a_byte_four_from_the_end_follows_the_rest)
{
	play_ping_pong(
		(struct trailer){ .size = 8, .flag_offset = 4, .flag_size = 1, .kind = WRITE });
}

/* NetPIPE and dtest, with lengths that end off any word boundary. */
TEST_ON_RANKS(2, the_last_byte_of_a_write_lands_last)
{
	play_ping_pong(
		(struct trailer){ .size = 3, .flag_offset = 2, .flag_size = 1, .kind = WRITE });
}

/* NetPIPE's default. */
TEST_ON_RANKS(2, the_last_byte_of_a_message_lands_last)
{
	play_ping_pong((struct trailer){ .size = 1, .flag_size = 1, .kind = SEND });
}

/* The library promises this much of the end of a write. */
#define CLOSING_SIZE 16

static uint64_t load_word(const uint8_t *word, size_t size)
{
	switch (size) {
	case sizeof(uint16_t):
		return __atomic_load_n((const uint16_t *)word, __ATOMIC_RELAXED);
	case sizeof(uint32_t):
		return __atomic_load_n((const uint32_t *)word, __ATOMIC_RELAXED);
	default:
		return __atomic_load_n((const aligned_word *)word, __ATOMIC_RELAXED);
	}
}

/* All the bytes of one write are equal, so a word with two values in it is half written. */
static void assert_closing_words_whole(const uint8_t *bytes, size_t start, size_t end)
{
	size_t offset = end - start > CLOSING_SIZE ? end - CLOSING_SIZE : start;

	for (size_t size; offset < end; offset += size) {
		uint64_t word;

		for (size = sizeof(uintptr_t); offset % size || offset + size > end;)
			size /= 2;
		if (size == 1)
			continue;
		word = load_word(bytes + offset, size);
		if (word != (word & 0xff) * (UINT64_MAX / 0xff >> (64 - 8 * size)))
			fail_msg("bytes %zu to %zu of a write to %zu..%zu were seen as %#jx",
				 offset, offset + size, start, end, (uintmax_t)word);
	}
}

static void watch_for_torn_words(const struct end *end, size_t start, size_t length)
{
	const unsigned int step = rank_states[0].step;

	memset(end->bytes, 0, 64);
	barrier();
	if (rank == 0) {
		const uint64_t deadline = now() + QUIET_TIME / 2;
		uint8_t value = 0;

		do {
			memset(end->bytes, ++value, length);
			perform(end, WRITE, .length = length, .remote_offset = start);
		} while (now() < deadline);
		announce_step(step + 1);
	}
	for (unsigned int spins = 1; rank_states[0].step == step; spins++) {
		assert_closing_words_whole(end->bytes, start, start + length);
		if (spins % 8192 == 0)
			sched_yield();
	}
	barrier();
}

TEST_ON_RANKS(2, no_aligned_closing_word_is_seen_torn)
{
	const struct end *end = make_rank_end();

	for (size_t length = 2; length <= 24; length++) {
		watch_for_torn_words(end, 0, length);
		if (length % 8)
			watch_for_torn_words(end, 8 - length % 8, length);
	}
}
