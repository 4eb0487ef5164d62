/* SPDX-License-Identifier: BSD-2-Clause */
/* A fenced request carries what an earlier read or atomic fetched, even if it could go inline. */
#include "harness/fixture.h"

#define SLOT 64
#define COPIES (SLOT * SLOT)

static void post_receives(const struct end *end, enum op_kind forward)
{
	post(end, RECEIVE);
	for (size_t n = 0; forward == SEND && n < SLOT; n++)
		post(end, RECEIVE, .length = SLOT, .offset = COPIES + n * SLOT, .cookie = n);
}

/* Slot n of the peer is fetched into slot n here, and n + 1 bytes of that go to COPIES + slot n. */
static void assert_fetched_bytes_are_forwarded(enum op_kind fetch, enum op_kind forward)
{
	const struct end *a = make_pair(.depth = 2 * SLOT + 1), *b = a->peer;

	fill(b->bytes, COPIES, 1);
	fill(a->bytes, COPIES, 1);
	if (is_iwarp())
		post_receives(b, forward);
	/* Elsewhere this send waits, so no fetch can have run when the rest are posted. */
	post(a, SEND, .flags = SUPPRESS);
	for (size_t n = 0; n < SLOT; n++) {
		const size_t fetched = fetch == READ ? n + 1 : sizeof(uint64_t);

		memset(a->bytes + n * SLOT, 0, fetched);
		post(a, fetch, .length = fetched, .offset = n * SLOT, .remote_offset = n * SLOT,
		     .flags = SUPPRESS);
		post(a, forward, .length = n + 1, .offset = n * SLOT,
		     .remote_offset = COPIES + n * SLOT, .cookie = n,
		     .flags = DAT_COMPLETION_BARRIER_FENCE_FLAG);
	}
	if (!is_iwarp())
		post_receives(b, forward);
	expect_done(b, RECEIVE, 0, 0);
	for (size_t n = 0; n < SLOT; n++) {
		expect_done(a, forward, n, n + 1);
		if (forward == SEND)
			expect_done(b, RECEIVE, n, n + 1);
	}
	await_placement(a);
	for (size_t n = 0; n < SLOT; n++)
		assert_filled(b->bytes + COPIES + n * SLOT, n + 1, 1 + n * SLOT);
}

TEST(small_sends_after_a_read)
{
	assert_fetched_bytes_are_forwarded(READ, SEND);
}

TEST(small_writes_after_a_read)
{
	assert_fetched_bytes_are_forwarded(READ, WRITE);
}

TEST(small_sends_after_an_atomic)
{
	assert_fetched_bytes_are_forwarded(FETCH_ADD, SEND);
}

TEST(small_writes_after_an_atomic)
{
	assert_fetched_bytes_are_forwarded(COMPARE_SWAP, WRITE);
}
