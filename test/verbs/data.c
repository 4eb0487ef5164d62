/* SPDX-License-Identifier: BSD-2-Clause */
/* What is particular to the verbs data path, and to paths between devices. */
#include "guest.h"

#include <sys/mman.h>

static void cross_link(const char *first, const char *second)
{
	struct end *end;

	use_adapter(rank ? second : first);
	end = make_rank_end(.memory = 64 * KiB);
	fill(end->bytes, 32 * KiB, (uint64_t)rank);
	barrier();
	perform(end, READ, .length = 32 * KiB, .offset = 32 * KiB);
	assert_filled(end->bytes + 32 * KiB, 32 * KiB, (uint64_t)!rank);
}

TEST_ON_RANKS(2, cma_crosses_a_link)
{
	cross_link("cma-1", "cma-2");
}

TEST_ON_RANKS(2, scm_crosses_a_link)
{
	cross_link("scm-1", "scm-2");
}

TEST_ON_RANKS(2, ucm_crosses_a_link)
{
	cross_link("ucm-1", "ucm-2");
}

TEST(cma_works_on_an_ipv6_address)
{
	use_adapter("cma-ipv6");
	assert_int_equal(self.address.any.sa_family, AF_INET6);
	assert_usable(make_pair());
}

TEST(ucm_works_on_a_link_local_gid)
{
	use_adapter_with("ucm", (const char *[]){ "DAPL_GID_INDEX", "0", NULL });
	assert_true(IN6_IS_ADDR_LINKLOCAL(&self.address.ipv6.sin6_addr));
	assert_usable(make_pair());
}

/* The closing bytes can come from any number of segments, some of them empty. */
TEST(a_split_write_keeps_every_byte_and_its_one_completion)
{
	uint64_t random = test_seed();
	struct end *end;

	use_adapter_with("scm", (const char *[]){ "DAPL_ORDERED_WRITES", "on", NULL });
	end = make_pair(.segments = 12);
	fill(end->bytes, 4 * KiB, 0);
	for (int round = 0; round < 300; round++) {
		DAT_COUNT count = 1 + (DAT_COUNT)random_below(&random, 12);
		DAT_LMR_TRIPLET segments[12];
		size_t length = 0;

		for (DAT_COUNT i = 0; i < count; i++) {
			size_t size = random_below(&random, i == 0 && round % 2 ? 400 : 5);

			segments[i] = local_range(&end->memory, length, size);
			length += size;
		}
		memset(end->peer->bytes, 0, 2 * KiB);
		perform(end, WRITE, .local = segments, .segments = count, .length = length,
			.remote_offset = KiB - length);
		assert_blank(end->peer->bytes, KiB - length);
		assert_filled(end->peer->bytes + KiB - length, length, 0);
		assert_blank(end->peer->bytes + KiB, KiB);
	}
	expect_quiet(end->request_evd);
}

TEST(an_unsplit_write_that_overruns_by_a_word_changes_nothing)
{
	DAT_RMR_TRIPLET target;
	struct memory memory;
	struct end *end;

	use_adapter_with("scm", (const char *[]){ "DAPL_ORDERED_WRITES", "off", NULL });
	end = make_pair();
	memory = make_memory(KiB, ALL_ACCESS);
	target = remote_range(&memory, 0, KiB);
	target.virtual_address += sizeof(uint64_t);
	fill(end->bytes, KiB, 1);
	expect_refusal(end, WRITE, .length = KiB, .remote = &target);
	assert_blank(memory.bytes, KiB);
}

/* Soft-RoCE's own fence hangs here, when it retransmits the send. */
TEST(fenced_requests_go_on_while_the_initiator_makes_no_call)
{
	const DAT_COMPLETION_FLAGS fence = DAT_COMPLETION_BARRIER_FENCE_FLAG | SUPPRESS;
	struct end *end;

	use_adapter("scm");
	end = make_pair();
	fill(end->peer->bytes, 32, 5);
	post(end, SEND, .flags = fence);
	post(end, READ, .length = 32, .flags = fence);
	post(end, READ, .length = 32, .offset = 32, .flags = fence);
	post(end, WRITE, .length = 64, .remote_offset = KiB, .flags = fence);
	post(end->peer, RECEIVE);
	await(((volatile uint8_t *)end->peer->bytes)[KiB + 63]);
	assert_filled(end->peer->bytes + KiB, 32, 5);
	assert_filled(end->peer->bytes + KiB + 32, 32, 5);
}

TEST(a_graceful_disconnect_waits_for_requests_behind_a_fence)
{
	struct end *end;

	use_adapter("cma");
	end = make_pair();
	post(end, SEND, .flags = SUPPRESS);
	post(end, READ, .length = 32, .flags = SUPPRESS);
	post(end, SEND, .length = 32, .flags = DAT_COMPLETION_BARRIER_FENCE_FLAG | SUPPRESS);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	post(end->peer, RECEIVE);
	post(end->peer, RECEIVE, .length = 32);
	expect_connection(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_empty(end->request_evd);
	expect_done(end->peer, RECEIVE, 0, 0);
	expect_done(end->peer, RECEIVE, 0, 32);
}

TEST(only_requests_that_never_ran_are_flushed)
{
	struct end *end;

	use_adapter("scm");
	end = make_pair();
	post(end, WRITE, .length = 64, .cookie = 1, .flags = SUPPRESS);
	post(end, READ, .length = 64, .cookie = 2, .flags = SUPPRESS);
	/* The fence lets this start only when those two have completed. */
	fill(end->bytes + KiB, 4, 1);
	post(end, WRITE, .length = 4, .offset = KiB, .remote_offset = KiB, .cookie = 3,
	     .flags = SUPPRESS | DAT_COMPLETION_BARRIER_FENCE_FLAG);
	post(end, SEND, .cookie = 4, .flags = SUPPRESS);
	await(((volatile uint8_t *)end->peer->bytes)[KiB]);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));

	for (uint64_t cookie = 0; cookie != 4;) {
		DAT_DTO_COMPLETION_EVENT_DATA dto = dto_of(next_event(end->request_evd));

		cookie = dto.user_cookie.as_64;
		assert_in_range(cookie, 3, 4);
		assert_int_equal(dto.status, DAT_DTO_ERR_FLUSHED);
	}
	expect_empty(end->request_evd);
}

TEST(read_only_memory_can_be_sent)
{
	struct memory source;
	DAT_LMR_TRIPLET range;
	struct end *end;
	uint8_t *bytes;

	use_adapter("cma");
	end = make_pair();
	bytes = allocate(4 * KiB);
	fill(bytes, 4 * KiB, 9);
	assert_int_equal(mprotect(bytes, 4 * KiB, PROT_READ), 0);
	source = register_memory(self.pz, bytes, 4 * KiB, DAT_MEM_PRIV_LOCAL_READ_FLAG);
	range = local_range(&source, 0, 4 * KiB);
	perform(end, WRITE, .local = &range, .length = 4 * KiB);
	assert_filled(end->peer->bytes, 4 * KiB, 9);
}

TEST(a_setting_caps_the_queue_depth)
{
	use_adapter_with("cma", (const char *[]){ "DAPL_WR_MAX", "100", NULL });
	assert_int_equal(self.attr.max_dto_per_ep, 100);
}
