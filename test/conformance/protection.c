/* SPDX-License-Identifier: BSD-2-Clause */
/* A wrong key, range, right or zone fails the operation and changes no byte. */
#include "harness/fixture.h"

#define GUARD (4 * KiB)
#define REGION (256 * KiB)

/* One for each way that a provider may move data. */
static const size_t sizes[] = { 8, 3000, REGION };

/* A region with unregistered memory on both sides. */
static struct memory guarded_memory(DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS access)
{
	return register_memory(pz, (uint8_t *)allocate(REGION + 2 * GUARD) + GUARD, REGION, access);
}

static void assert_untouched(const struct memory *memory)
{
	assert_blank(memory->bytes - GUARD, REGION + 2 * GUARD);
}

static void reconnect(struct end *a)
{
	succeeds(dat_ep_reset(a->ep));
	succeeds(dat_ep_reset(a->peer->ep));
	connect_ends(a, a->peer);
}

static bool starts_inside(const struct memory *memory, const DAT_RMR_TRIPLET *range)
{
	const uintptr_t start = (uintptr_t)memory->bytes;

	return range->virtual_address > start && range->virtual_address < start + memory->size;
}

/* Aims @kind at @target in each size, once @spoil has had its way with the range. */
static void assert_out_of_reach(enum op_kind kind, const struct memory *target,
				void (*spoil)(DAT_RMR_TRIPLET *range))
{
	struct end *a = make_pair(.memory = REGION);

	fill(a->bytes, REGION, 1);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		DAT_RMR_TRIPLET range = remote_range(target, 0, sizes[i]);

		if (i)
			reconnect(a);
		if (spoil)
			spoil(&range);
		expect_refusal(a, kind, .length = sizes[i], .remote = &range, .flags = SUPPRESS);
		/* iWARP checks each packet by itself, so the start of a write may land. */
		if (is_iwarp() && kind == WRITE && starts_inside(target, &range))
			memset(target->bytes, 0, REGION);
		assert_untouched(target);
		assert_filled(a->bytes, REGION, 1);
	}
}

static void assert_shut(struct memory target, void (*spoil)(DAT_RMR_TRIPLET *range))
{
	assert_out_of_reach(WRITE, &target, spoil);
	assert_out_of_reach(READ, &target, spoil);
}

static void change_key(DAT_RMR_TRIPLET *range)
{
	range->rmr_context ^= 0x00550055;
}

static void start_one_early(DAT_RMR_TRIPLET *range)
{
	range->virtual_address--;
}

static void end_one_late(DAT_RMR_TRIPLET *range)
{
	range->virtual_address += REGION - range->segment_length + 1;
}

static void end_a_word_late(DAT_RMR_TRIPLET *range)
{
	range->virtual_address += REGION - range->segment_length + sizeof(uint32_t);
}

static void wrap_around(DAT_RMR_TRIPLET *range)
{
	range->virtual_address = UINT64_MAX / 4 * 4;
}

TEST(a_wrong_key)
{
	assert_shut(guarded_memory(self.pz, ALL_ACCESS), change_key);
}

TEST(a_range_that_starts_too_early)
{
	assert_shut(guarded_memory(self.pz, ALL_ACCESS), start_one_early);
}

TEST(a_range_that_ends_too_late)
{
	assert_shut(guarded_memory(self.pz, ALL_ACCESS), end_one_late);
}

TEST(a_range_that_ends_a_whole_word_too_late)
{
	assert_shut(guarded_memory(self.pz, ALL_ACCESS), end_a_word_late);
}

TEST(a_range_that_wraps)
{
	assert_shut(guarded_memory(self.pz, ALL_ACCESS), wrap_around);
}

TEST(another_zone)
{
	assert_shut(guarded_memory(make_pz(), ALL_ACCESS), NULL);
}

TEST(a_missing_right)
{
	struct memory no_write =
		guarded_memory(self.pz, ALL_ACCESS & ~DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
	struct memory no_read =
		guarded_memory(self.pz, ALL_ACCESS & ~DAT_MEM_PRIV_REMOTE_READ_FLAG);

	assert_out_of_reach(WRITE, &no_write, NULL);
	assert_out_of_reach(READ, &no_read, NULL);
}

TEST(the_key_of_a_freed_region)
{
	struct memory target = guarded_memory(self.pz, ALL_ACCESS);

	succeeds(dat_lmr_free(target.lmr));
	assert_shut(target, NULL);
}

TEST_ON_RANKS(2, freeing_a_region_stops_a_stream_into_it)
{
	struct end *end = make_rank_end(.memory = REGION);
	DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS;

	if (rank == 1) {
		await(((volatile uint8_t *)end->bytes)[REGION - 1]);
		succeeds(dat_lmr_free(end->memory.lmr));
		memset(end->bytes, 0, REGION);
		barrier();
		assert_blank(end->bytes, REGION);
		return;
	}
	fill(end->bytes, REGION, 1);
	while (status == DAT_DTO_SUCCESS) {
		post(end, WRITE, .length = REGION);
		status = dto_of(next_event(end->request_evd)).status;
	}
	if (!is_iwarp())
		assert_int_equal(status, DAT_DTO_ERR_REMOTE_ACCESS);
	barrier();
}

TEST_ON_RANKS(2, a_failure_flushes_what_follows_and_ends_both_sides_once)
{
	struct end *end = make_rank_end();
	DAT_RMR_TRIPLET wrong = end->remote;

	change_key(&wrong);
	post(end, RECEIVE, .length = 8, .offset = 200, .cookie = 9);
	barrier();
	if (rank == 0) {
		fill(end->bytes, 100, 1);
		post(end, WRITE, .length = 50, .cookie = 1);
		post(end, WRITE, .length = 50, .cookie = 2, .remote = &wrong);
		post(end, WRITE, .length = 50, .cookie = 3, .remote_offset = 50, .flags = SUPPRESS);
		post(end, SEND, .length = 8, .cookie = 4);
		expect_done(end, WRITE, 1, 50);
		expect_status(end, WRITE, 2, DAT_DTO_ERR_REMOTE_ACCESS);
		expect_status(end, WRITE, 3, DAT_DTO_ERR_FLUSHED);
		expect_status(end, SEND, 4, DAT_DTO_ERR_FLUSHED);
		expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
	} else {
		expect_disconnect(end);
		assert_filled(end->bytes, 50, 1);
		assert_blank(end->bytes + 50, 200);
	}
	expect_status(end, RECEIVE, 9, DAT_DTO_ERR_FLUSHED);
	expect_quiet(end->connect_evd);
}

/* The kernel's software devices do not tell most local errors apart. */
static bool stands_for_any_local_error(enum op_kind kind, DAT_DTO_COMPLETION_STATUS status)
{
	/* Newer kernels flush the request that failed along with the rest. */
	if (!strncmp(self.attr.adapter_name, "rxe", 3))
		return status == DAT_DTO_ERR_LOCAL_EP ||
		       (kind < READ && status == DAT_DTO_ERR_FLUSHED);
	if (!strncmp(self.attr.adapter_name, "siw", 3))
		return status == (kind < READ ? DAT_DTO_ERR_LOCAL_EP : DAT_DTO_ERR_TRANSPORT);
	return false;
}

static void expect_local_error(const struct end *end, enum op_kind kind, uint64_t cookie,
			       DAT_DTO_COMPLETION_STATUS status)
{
	DAT_EVENT event = next_event(kind == RECEIVE ? end->receive_evd : end->request_evd);

	if (stands_for_any_local_error(kind, dto_of(event).status))
		status = dto_of(event).status;
	check_completion(&event, end, kind, cookie, status);
}

/* The post itself may refuse a bad local segment. If it does not, the completion must. */
static void assert_locally_refused(struct end *a, enum op_kind kind, DAT_LMR_TRIPLET local)
{
	DAT_RETURN status = try_post(a, kind, .local = &local, .length = local.segment_length);

	if (status != DAT_SUCCESS) {
		assert_in_range(DAT_GET_TYPE(status), DAT_PRIVILEGES_VIOLATION,
				DAT_PROTECTION_VIOLATION);
		return;
	}
	if (kind == RECEIVE)
		post(a->peer, SEND, .length = local.segment_length);
	expect_local_error(a, kind, 0, DAT_DTO_ERR_LOCAL_PROTECTION);
	expect_connection(a, DAT_CONNECTION_EVENT_BROKEN);
	expect_disconnect(a->peer);
	if (kind == RECEIVE)
		expect_failure(a->peer, SEND, 0);
	reconnect(a);
}

TEST(a_bad_source_segment)
{
	struct memory source = guarded_memory(self.pz, ALL_ACCESS);
	struct memory foreign = guarded_memory(make_pz(), ALL_ACCESS);
	DAT_LMR_TRIPLET wrong_key = local_range(&source, 0, 1000);
	struct end *a = make_pair();

	wrong_key.lmr_context ^= 0x00550055;
	fill(source.bytes, REGION, 1);
	fill(foreign.bytes, REGION, 1);
	for (enum op_kind kind = SEND; kind <= WRITE; kind++) {
		assert_locally_refused(a, kind, wrong_key);
		assert_locally_refused(a, kind, local_range(&source, REGION - 500, 1000));
		assert_locally_refused(a, kind, local_range(&foreign, 0, 1000));
	}
	assert_blank(a->peer->bytes, a->peer->memory.size);
}

static void assert_bad_sinks_refused(enum op_kind kind)
{
	struct memory sink = guarded_memory(self.pz, ALL_ACCESS);
	struct memory read_only = guarded_memory(self.pz, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	struct memory foreign = guarded_memory(make_pz(), ALL_ACCESS);
	DAT_LMR_TRIPLET wrong_key = local_range(&sink, 0, 1000);
	struct end *a = make_pair();

	wrong_key.lmr_context ^= 0x00550055;
	fill(a->peer->bytes, 1000, 1);
	assert_locally_refused(a, kind, wrong_key);
	assert_locally_refused(a, kind, local_range(&sink, REGION - 999, 1000));
	assert_locally_refused(a, kind, local_range(&read_only, 0, 1000));
	assert_locally_refused(a, kind, local_range(&foreign, 0, 1000));
	assert_untouched(&sink);
	assert_untouched(&read_only);
	assert_untouched(&foreign);
}

TEST(a_bad_segment_to_read_into)
{
	assert_bad_sinks_refused(READ);
}

TEST(a_bad_segment_to_receive_into)
{
	assert_bad_sinks_refused(RECEIVE);
}

TEST(a_bad_segment_in_a_long_transfer)
{
	struct memory memory = guarded_memory(self.pz, ALL_ACCESS);
	struct end *a = make_pair(.memory = REGION);

	assert_locally_refused(a, WRITE, local_range(&memory, 1, REGION));
	fill(a->peer->bytes, REGION, 1);
	assert_locally_refused(a, READ, local_range(&memory, 1, REGION));
	assert_locally_refused(a, RECEIVE, local_range(&memory, 1, REGION));
	/* A device may have moved the part that was in range. */
	assert_blank(memory.bytes + REGION, GUARD);
}

TEST(a_receive_in_a_freed_region_is_not_filled)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct memory sink = guarded_memory(self.pz, ALL_ACCESS);
		DAT_LMR_TRIPLET local = local_range(&sink, 0, sizes[i]);
		struct end *a = make_pair(.memory = REGION);

		post(a->peer, RECEIVE, .local = &local);
		succeeds(dat_lmr_free(sink.lmr));
		fill(a->bytes, sizes[i], 1);
		post(a, SEND, .length = sizes[i]);
		expect_local_error(a->peer, RECEIVE, 0, DAT_DTO_ERR_LOCAL_PROTECTION);
		expect_failure(a, SEND, 0);
		assert_untouched(&sink);
	}
}

TEST(a_message_longer_than_its_receive)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct end *a = make_pair(.memory = REGION), *b = a->peer;
		size_t room = sizes[i] - 1;

		fill(a->bytes, REGION, 1);
		post(b, RECEIVE, .length = room, .cookie = 1);
		post(b, RECEIVE, .length = REGION, .cookie = 2);
		post(a, SEND, .length = sizes[i]);
		expect_local_error(b, RECEIVE, 1, DAT_DTO_ERR_LOCAL_LENGTH);
		expect_status(b, RECEIVE, 2, DAT_DTO_ERR_FLUSHED);
		expect_connection(b, DAT_CONNECTION_EVENT_BROKEN);
		expect_disconnect(a);
		expect_failure(a, SEND, 0);
		assert_blank(b->bytes + room, REGION - room);
	}
}
