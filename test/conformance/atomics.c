/* SPDX-License-Identifier: BSD-2-Clause */
/* Fetch-and-add and compare-and-swap. */
#include "harness/fixture.h"

static aligned_word *words_of(const struct end *end)
{
	return (aligned_word *)end->bytes;
}

TEST(return_the_old_value)
{
	struct end *a = make_pair();
	uint64_t *old = words_of(a), *target = words_of(a->peer) + 1;

	*target = 0x01020304ffffffff;
	perform(a, FETCH_ADD, .length = 8, .remote_offset = 8, .value = 0x100000001);
	assert_int_equal(*old, 0x01020304ffffffff);
	assert_int_equal(*target, 0x0102030600000000);

	perform(a, COMPARE_SWAP, .length = 8, .remote_offset = 8, .value = 0, .swap = 5);
	assert_int_equal(*old, 0x0102030600000000);
	assert_int_equal(*target, 0x0102030600000000);

	perform(a, COMPARE_SWAP, .length = 8, .remote_offset = 8, .value = *old,
		.swap = UINT64_MAX);
	assert_int_equal(*old, 0x0102030600000000);
	perform(a, FETCH_ADD, .length = 8, .remote_offset = 8, .value = 3);
	assert_int_equal(*old, UINT64_MAX);
	assert_int_equal(*target, 2);
	assert_int_equal(target[-1] | target[1] | old[1], 0);
}

TEST(follow_earlier_writes)
{
	struct end *a = make_pair(.memory = 200 * KiB);

	words_of(a)[0] = 40;
	post(a, WRITE, .length = 100 * KiB, .flags = SUPPRESS);
	perform(a, FETCH_ADD, .length = 8, .offset = 100 * KiB, .value = 2);
	assert_int_equal(words_of(a->peer)[0], 42);
}

/* Rank 1 owns the counter, and adds to it through a connection to itself. */
TEST_ON_RANKS(2, from_two_processes_lose_no_update)
{
	const uint64_t each = 200;
	struct end *owner = make_rank_end(), *end = owner;
	uint64_t sum = 0, sums[RANKS_MAX];

	if (rank == 1) {
		end = make_pair();
		end->remote = remote_range(&owner->memory, 0, 8);
	}
	barrier();
	for (uint64_t i = 0; i < each; i++) {
		perform(end, FETCH_ADD, .length = 8, .value = 1);
		sum += words_of(end)[0];
	}
	gather(&sum, sums, sizeof(sum));
	assert_int_equal(sums[0] + sums[1], each * (2 * each - 1));
	if (rank == 1)
		assert_int_equal(words_of(owner)[0], 2 * each);
}

TEST_ON_RANKS(2, finish_while_the_target_spins)
{
	struct end *end = make_rank_end();

	if (rank == 1) {
		await(__atomic_load_n(words_of(end), __ATOMIC_ACQUIRE) == 99);
		return;
	}
	perform(end, FETCH_ADD, .length = 8, .value = 7);
	perform(end, COMPARE_SWAP, .length = 8, .value = 7, .swap = 99);
}

TEST(need_their_own_right)
{
	struct memory target = make_memory(64, DAT_MEM_PRIV_ALL_FLAG);
	DAT_RMR_TRIPLET remote = remote_range(&target, 0, 8);

	for (enum op_kind kind = FETCH_ADD; kind <= COMPARE_SWAP; kind++)
		expect_refusal(make_pair(), kind, .length = 8, .remote = &remote, .swap = 1,
			       .value = kind == FETCH_ADD);
	assert_blank(target.bytes, 64);
}

TEST(need_eight_aligned_bytes)
{
	struct end *a = make_pair();

	assert_int_not_equal(try_post(a, FETCH_ADD, .length = 4, .value = 1), DAT_SUCCESS);
	fails_with(dat_ib_post_fetch_and_add(a->ep, 1, NULL, COOKIE(0), &a->remote, 0),
		   DAT_INVALID_PARAMETER);
	if (try_post(a, FETCH_ADD, .length = 8, .remote_offset = 4, .value = 1) == DAT_SUCCESS)
		assert_int_not_equal(dto_of(next_event(a->request_evd)).status, DAT_DTO_SUCCESS);
	assert_blank(a->peer->bytes, 64);
}
