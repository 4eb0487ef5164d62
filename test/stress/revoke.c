/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Memory that is freed under a stream of transfers. Its owner blanks it as soon as the call
 * returns: a late write would show there, and a late read would bring the blanks to the peer.
 */
#include "stress.h"

#include <stdio.h>

#define DEPTH 4

struct trial {
	enum op_kind kind;
	size_t length;
	bool through_rmr;
	bool owner_polls;
	uint32_t delay;
};

/* Returns the number of transfers that succeeded. */
static uint64_t stream_until_refused(struct end *end, const struct trial *trial,
				     const DAT_RMR_TRIPLET *remote)
{
	uint64_t posted = 0, completed = 0, succeeded = 0;

	fill(end->bytes, DEPTH * trial->length, 0);
	do {
		for (; succeeded == completed && posted - completed < DEPTH; posted++)
			post(end, trial->kind, .length = trial->length, .remote = remote,
			     .offset = posted % DEPTH * trial->length, .cookie = posted);
		if (dto_of(next_event(end->request_evd)).status == DAT_DTO_SUCCESS) {
			if (trial->kind == READ)
				assert_filled(end->bytes + completed % DEPTH * trial->length,
					      trial->length, 1);
			if (!succeeded++)
				barrier();
		}
	} while (++completed < posted || succeeded == completed);
	assert_true(succeeded > 0);
	return succeeded;
}

static DAT_RMR_HANDLE bind_rmr(const struct end *end, struct memory *memory)
{
	const DAT_LMR_TRIPLET range = local_range(memory, 0, memory->size);
	DAT_RMR_HANDLE rmr;

	succeeds(dat_rmr_create(self.pz, &rmr));
	succeeds(dat_rmr_bind(rmr, memory->lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA,
			      end->ep, COOKIE(0), DAT_COMPLETION_DEFAULT_FLAG,
			      &memory->remote_key));
	expect_event(end->request_evd, DAT_RMR_BIND_COMPLETION_EVENT);
	return rmr;
}

static void lend_and_take_back(struct end *end, const struct trial *trial, uint8_t *bytes)
{
	struct memory memory = register_memory(self.pz, bytes, trial->length, ALL_ACCESS);
	DAT_RMR_HANDLE rmr = trial->through_rmr ? bind_rmr(end, &memory) : NULL;
	DAT_RMR_TRIPLET remote = remote_range(&memory, 0, trial->length);

	fill(bytes, trial->length, 1);
	broadcast(1, &remote, sizeof(remote));
	barrier();
	if (trial->owner_polls)
		for (uint64_t until = now() + trial->delay; now() < until;)
			expect_empty(end->receive_evd);
	else
		pause_for(trial->delay);
	succeeds(rmr ? dat_rmr_free(rmr) : dat_lmr_free(memory.lmr));
	/* From the end, to meet a copy that is under way. */
	for (size_t i = trial->length; i--;)
		((volatile uint8_t *)bytes)[i] = 0;
	expect_disconnect(end);
	barrier();
	assert_blank(bytes, trial->length);
	if (rmr)
		succeeds(dat_lmr_free(memory.lmr));
}

TEST_ON_RANKS(2, freed_memory_is_never_touched)
{
	const unsigned int size_bits = provider_is("SHM") ? 21 : 17;
	const unsigned int rounds = stress_count(100);
	struct end *end = make_end(.memory = (size_t)DEPTH << size_bits);
	uint64_t random = test_seed(), transfers = 0;

	for (unsigned int i = 0; i < rounds; i++) {
		struct trial trial = { i & 1 ? READ : WRITE, .through_rmr = i & 2,
				       .owner_polls = i & 4 };
		DAT_RMR_TRIPLET remote = {};

		trial.length = (size_t)random_scale(&random, size_bits - 8) << 8;
		trial.delay = random_scale(&random, 11);
		connect_ranks(end);
		if (rank) {
			lend_and_take_back(end, &trial, end->bytes);
		} else {
			broadcast(1, &remote, sizeof(remote));
			transfers += stream_until_refused(end, &trial, &remote);
			expect_disconnect(end);
			barrier();
		}
		succeeds(dat_ep_reset(end->ep));
		drain_breakages();
	}
	if (rank == 0)
		printf("%u regions freed under %ju transfers\n", rounds, (uintmax_t)transfers);
}
