/* SPDX-License-Identifier: BSD-2-Clause */
/* Local memory regions of every kind. */
#include "harness/fixture.h"

#include <sys/mman.h>
#include <unistd.h>

static DAT_LMR_PARAM query_lmr(DAT_LMR_HANDLE lmr)
{
	DAT_LMR_PARAM param;

	succeeds(dat_lmr_query(lmr, DAT_LMR_FIELD_ALL, &param));
	return param;
}

static DAT_RETURN try_create(DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region, DAT_VLEN length,
			     DAT_VA_TYPE addressing, struct memory *memory)
{
	return dat_lmr_create(self.ia, type, region, length, self.pz, DAT_MEM_PRIV_ALL_FLAG,
			      addressing, &memory->lmr, &memory->local_key, &memory->remote_key,
			      NULL, NULL);
}

static DAT_REGION_DESCRIPTION at(void *bytes)
{
	return (DAT_REGION_DESCRIPTION){ .for_va = bytes };
}

/* @memory belongs to the peer of @a, and has @bytes at the address that its keys are given. */
static void assert_keys_work(const struct end *a, const struct memory *memory, uint8_t *bytes)
{
	DAT_RMR_TRIPLET remote = remote_range(memory, 100, 1000);
	DAT_LMR_TRIPLET local = local_range(memory, 100, 1000);

	fill(a->bytes, 1000, 1);
	perform(a, WRITE, .length = 1000, .remote = &remote);
	assert_filled(bytes + 100, 1000, 1);

	fill(a->bytes, 1000, 2);
	post(a->peer, RECEIVE, .local = &local);
	perform(a, SEND, .length = 1000);
	expect_done(a->peer, RECEIVE, 0, 1000);
	assert_filled(bytes + 100, 1000, 2);

	/* Short enough to go inline. */
	local.segment_length = 16;
	perform(a->peer, WRITE, .local = &local, .length = 16, .remote_offset = 2000);
	assert_filled(a->bytes + 2000, 16, 2);
}

TEST(echoes_what_was_asked)
{
	uint8_t *bytes = (uint8_t *)allocate(8 * KiB) + 3;
	struct memory memory;
	DAT_LMR_PARAM param;
	DAT_VADDR address;
	DAT_VLEN size;

	succeeds(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL, at(bytes), 5000, self.pz,
				DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &memory.lmr,
				&memory.local_key, &memory.remote_key, &size, &address));
	assert_int_equal(size, 5000);
	assert_int_equal(address, (uintptr_t)bytes);

	param = query_lmr(memory.lmr);
	assert_ptr_equal(param.ia_handle, self.ia);
	assert_ptr_equal(param.pz_handle, self.pz);
	assert_int_equal(param.mem_type, DAT_MEM_TYPE_VIRTUAL);
	assert_ptr_equal(param.region_desc.for_va, bytes);
	assert_int_equal(param.length, 5000);
	assert_int_equal(param.mem_priv, DAT_MEM_PRIV_ALL_FLAG);
	assert_int_equal(param.va_type, DAT_VA_TYPE_VA);
	assert_int_equal(param.lmr_context, memory.local_key);
	assert_int_equal(param.rmr_context, memory.remote_key);
	assert_int_equal(param.registered_size, 5000);
	assert_int_equal(param.registered_address, address);

	succeeds(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL, at(bytes), 5000, self.pz,
				DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &memory.lmr, NULL, NULL,
				NULL, NULL));
}

TEST(arguments_are_checked)
{
	void *bytes = allocate(64);
	struct memory memory;

	fails_with(try_create(DAT_MEM_TYPE_VIRTUAL, at(NULL), 0, DAT_VA_TYPE_VA, &memory),
		   DAT_LENGTH_ERROR);
	fails_with(try_create(7, at(bytes), 64, DAT_VA_TYPE_VA, &memory), DAT_INVALID_PARAMETER);
	fails_with(try_create(DAT_MEM_TYPE_VIRTUAL, at(bytes), 64, 7, &memory),
		   DAT_INVALID_PARAMETER);
	assert_int_not_equal(
		try_create(DAT_MEM_TYPE_VIRTUAL, at(NULL), 64, DAT_VA_TYPE_VA, &memory),
		DAT_SUCCESS);
	assert_int_not_equal(
		try_create(DAT_MEM_TYPE_VIRTUAL, at(bytes), UINT64_MAX, DAT_VA_TYPE_VA, &memory),
		DAT_SUCCESS);
	fails_with(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL, at(bytes), 64, self.pz, 0x8000,
				  DAT_VA_TYPE_VA, &memory.lmr, NULL, NULL, NULL, NULL),
		   DAT_INVALID_PARAMETER);
	fails_with(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL, at(bytes), 64, self.pz, ALL_ACCESS,
				  DAT_VA_TYPE_VA, NULL, NULL, NULL, NULL, NULL),
		   DAT_INVALID_PARAMETER);
}

TEST(unmapped_memory_is_refused)
{
	uint8_t *bytes = allocate(1 * MiB);
	struct memory memory;
	DAT_RETURN status;

	munmap(bytes + 256 * KiB, 64 * KiB);
	status = try_create(DAT_MEM_TYPE_VIRTUAL, at(bytes), 1 * MiB, DAT_VA_TYPE_VA, &memory);
	/* The hole is filled again, or the end of the test would unmap whatever took it. */
	assert_ptr_equal(mmap(bytes + 256 * KiB, 64 * KiB, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
			 bytes + 256 * KiB);
	fails_with(status, DAT_INVALID_PARAMETER);
}

/* A whole number of pages, whatever their size. */
#define PART (64 * KiB)

/* Of the three parts at @bytes, only the last cannot be written. */
static void assert_refused_for_writing(uint8_t *bytes)
{
	static const DAT_MEM_PRIV_FLAGS rights[] = { DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
						     DAT_MEM_PRIV_REMOTE_WRITE_FLAG, ALL_ACCESS };
	static const struct {
		size_t offset, length;
	} ranges[] = { { 2 * PART, 4 }, { 0, 2 * PART + 1 }, { 0, 3 * PART } };
	DAT_LMR_HANDLE lmr;

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++)
		for (size_t j = 0; j < ARRAY_SIZE(ranges); j++)
			fails_with(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL,
						  at(bytes + ranges[j].offset), ranges[j].length,
						  self.pz, rights[i], DAT_VA_TYPE_VA, &lmr, NULL,
						  NULL, NULL, NULL),
				   DAT_INVALID_PARAMETER);
	register_memory(self.pz, bytes, 2 * PART, ALL_ACCESS);
}

static uint8_t *allocate_with_last_part(int protection)
{
	uint8_t *bytes = allocate(3 * PART);

	assert_int_equal(mprotect(bytes + 2 * PART, PART, protection), 0);
	return bytes;
}

TEST(read_only_memory_is_refused_for_writing)
{
	uint8_t *bytes = allocate_with_last_part(PROT_READ);

	assert_refused_for_writing(bytes);
	register_memory(self.pz, bytes, 3 * PART, DAT_MEM_PRIV_READ_FLAG);
}

TEST(inaccessible_memory_is_refused_for_writing)
{
	assert_refused_for_writing(allocate_with_last_part(PROT_NONE));
}

TEST(memory_past_the_end_of_a_file_is_refused_for_writing)
{
	const int file = memfd_create("conformance", MFD_CLOEXEC);
	uint8_t *bytes = allocate(3 * PART);

	assert_int_equal(ftruncate(file, 2 * PART), 0);
	assert_ptr_equal(
		mmap(bytes, 3 * PART, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
		bytes);
	close(file);
	assert_refused_for_writing(bytes);
}

TEST(may_be_made_from_another)
{
	struct end *a = make_pair();
	struct memory original = register_memory(make_pz(), allocate(4 * KiB), 4 * KiB,
						 DAT_MEM_PRIV_LOCAL_READ_FLAG);
	struct memory copy = original;

	succeeds(try_create(DAT_MEM_TYPE_LMR,
			    (DAT_REGION_DESCRIPTION){ .for_lmr_handle = original.lmr }, 0,
			    DAT_VA_TYPE_VA, &copy));
	assert_int_equal(query_lmr(copy.lmr).mem_type, DAT_MEM_TYPE_LMR);
	assert_int_equal(query_lmr(copy.lmr).registered_size, 4 * KiB);
	succeeds(dat_lmr_free(original.lmr));
	assert_keys_work(a, &copy, copy.bytes);
}

TEST(may_be_shared_memory)
{
	char identity[DAT_LMR_COOKIE_SIZE] = "conformance";
	struct memory memory = { .bytes = mmap(allocate(4 * KiB), 4 * KiB, PROT_READ | PROT_WRITE,
					       MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) };
	DAT_REGION_DESCRIPTION region = { .for_shared_memory = { memory.bytes, &identity } };

	succeeds(try_create(DAT_MEM_TYPE_SHARED_VIRTUAL, region, 4 * KiB, DAT_VA_TYPE_VA, &memory));
	assert_int_equal(query_lmr(memory.lmr).mem_type, DAT_MEM_TYPE_SHARED_VIRTUAL);
	assert_keys_work(make_pair(), &memory, memory.bytes);
}

TEST(may_be_zero_based)
{
	struct end *a = make_pair();
	struct memory memory = { .bytes = NULL };
	uint8_t *bytes = allocate(4 * KiB);
	DAT_RMR_TRIPLET beyond;

	succeeds(try_create(DAT_MEM_TYPE_VIRTUAL, at(bytes), 2 * KiB, DAT_VA_TYPE_ZB, &memory));
	assert_int_equal(query_lmr(memory.lmr).va_type, DAT_VA_TYPE_ZB);
	assert_keys_work(a, &memory, bytes);
	beyond = remote_range(&memory, 2 * KiB, 8);
	expect_refusal(a, WRITE, .length = 8, .remote = &beyond);
	assert_blank(bytes + 2 * KiB, 8);
}

TEST(the_same_memory_may_be_registered_twice)
{
	struct end *a = make_pair();
	struct memory first = make_memory(4 * KiB, ALL_ACCESS);
	struct memory second = register_memory(self.pz, first.bytes, first.size, ALL_ACCESS);

	assert_keys_work(a, &first, first.bytes);
	succeeds(dat_lmr_free(first.lmr));
	assert_keys_work(a, &second, first.bytes);
}

TEST(remote_write_needs_no_other_right)
{
	struct end *a = make_pair();
	struct memory target = make_memory(64, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
	DAT_RMR_TRIPLET remote = remote_range(&target, 0, 64);

	fill(a->bytes, 64, 1);
	perform(a, WRITE, .length = 64, .remote = &remote);
	assert_filled(target.bytes, 64, 1);
}

TEST(local_read_is_always_allowed)
{
	static const DAT_MEM_PRIV_FLAGS rights[] = { DAT_MEM_PRIV_NONE_FLAG,
						     DAT_MEM_PRIV_LOCAL_WRITE_FLAG };
	struct end *a = make_pair();

	for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
		struct memory source = make_memory(4 * KiB, rights[i]);
		DAT_LMR_TRIPLET local = local_range(&source, 0, 4 * KiB);

		fill(source.bytes, 4 * KiB, i);
		perform(a, WRITE, .local = &local, .length = 4 * KiB);
		assert_filled(a->peer->bytes, 4 * KiB, i);
	}
}

TEST(read_only_pages_can_be_sent_and_read)
{
	struct end *a = make_pair(.memory = 256 * KiB);
	uint8_t *bytes = allocate(256 * KiB);
	DAT_RMR_TRIPLET remote;
	DAT_LMR_TRIPLET local;
	struct memory source;

	fill(bytes, 256 * KiB, 1);
	assert_int_equal(mprotect(bytes, 256 * KiB, PROT_READ), 0);
	source = register_memory(self.pz, bytes, 256 * KiB, DAT_MEM_PRIV_READ_FLAG);
	local = local_range(&source, 0, 256 * KiB);
	remote = remote_range(&source, 0, 256 * KiB);
	perform(a, WRITE, .local = &local, .length = 256 * KiB);
	perform(a, READ, .remote = &remote, .length = 256 * KiB);
	assert_filled(a->peer->bytes, 256 * KiB, 1);
	assert_filled(a->bytes, 256 * KiB, 1);
}

TEST(may_be_freed_after_its_memory_is_unmapped)
{
	void *bytes =
		mmap(NULL, 64 * KiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct memory memory = register_memory(self.pz, bytes, 64 * KiB, ALL_ACCESS);

	assert_keys_work(make_pair(), &memory, bytes);
	assert_int_equal(munmap(bytes, 64 * KiB), 0);
	succeeds(dat_lmr_free(memory.lmr));
}

TEST(a_registration_cache_may_hold_over_a_thousand)
{
	const size_t count = 1100, size = 2 * KiB;
	struct memory *cache = allocate(count * sizeof(*cache));
	uint8_t *bytes = allocate(count * size);
	struct end *a = make_pair();

	for (size_t i = 0; i < count; i++)
		cache[i] = register_memory(self.pz, bytes + i * size, size, DAT_MEM_PRIV_ALL_FLAG);
	for (size_t i = 0; i < count; i++) {
		if (i % 157 == 0)
			assert_keys_work(a, &cache[i], cache[i].bytes);
		succeeds(dat_lmr_free(cache[i].lmr));
	}
}

TEST(sync_calls_succeed)
{
	struct memory memory = make_memory(64, ALL_ACCESS);
	DAT_LMR_TRIPLET range = local_range(&memory, 0, 64);

	succeeds(dat_lmr_sync_rdma_read(self.ia, &range, 1));
	succeeds(dat_lmr_sync_rdma_write(self.ia, &range, 1));
}
