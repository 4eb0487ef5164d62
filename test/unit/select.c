/* SPDX-License-Identifier: BSD-2-Clause */
/* How shm chooses the protocol of a large message, on made-up costs. */
#include "providers/shm/select.h"
#include "common/util.h"
#include "test/unit/unit.h"

#define SIZE 65536
#define MANY 20000

static struct shm_costs costs;

/* Returns how many of the messages went through the ring. */
static unsigned int play(unsigned int count, uint32_t size, uint64_t rendezvous, uint64_t ring)
{
	unsigned int through_ring = 0;

	while (count--) {
		const enum swrc_protocol protocol = shm_costs_select(&costs, size);

		through_ring += protocol == SWRC_BY_PACKETS;
		shm_costs_record(&costs, size, protocol,
				 protocol == SWRC_BY_PACKETS ? ring : rendezvous);
	}
	return through_ring;
}

static int forget(void **)
{
	costs = (struct shm_costs){ 0 };
	return 0;
}

TEST(with_nothing_measured_it_selects_rendezvous)
{
	for (int i = 0; i < MANY; i++)
		assert_int_equal(shm_costs_select(&costs, SIZE), SWRC_BY_RENDEZVOUS);
}

TEST(the_choice_follows_the_costs_both_ways)
{
	assert_in_range(play(MANY, SIZE, 3000, 2000), MANY * 97 / 100, MANY);
	assert_in_range(play(MANY, SIZE, 3000, 5000), 1, MANY * 3 / 100);
	assert_in_range(play(MANY, SIZE, 3000, 2000), MANY * 96 / 100, MANY);
}

/* A first touch faults the pages in, and a protocol that has lain idle finds the caches cold. */
TEST(a_protocol_is_judged_warm)
{
	static const uint64_t cold[] = { 11000, 16000, 9000, 4700, 3300, 2600 };

	for (size_t i = 0; i < ARRAY_SIZE(cold); i++)
		assert_int_equal(play(1, SIZE, cold[i], 2800), 0);
	assert_in_range(play(300, SIZE, 2000, 2800), 1, 300 * 4 / 100);
}

TEST(a_trial_lasts_while_the_caches_warm)
{
	uint64_t cost = 6000;
	unsigned int by_rendezvous = 0;

	play(10, SIZE, 3000, 2000);
	while (shm_costs_select(&costs, SIZE) == SWRC_BY_PACKETS)
		shm_costs_record(&costs, SIZE, SWRC_BY_PACKETS, 2000);
	do {
		shm_costs_record(&costs, SIZE, SWRC_BY_RENDEZVOUS, cost);
		cost = MAX(cost * 4 / 5, 1000);
	} while (++by_rendezvous < 50 && shm_costs_select(&costs, SIZE) == SWRC_BY_RENDEZVOUS);
	assert_int_equal(by_rendezvous, 50);
}

TEST(one_interruption_changes_nothing)
{
	play(10, SIZE, 3000, 2000);
	shm_costs_record(&costs, SIZE, SWRC_BY_PACKETS, 5000000);
	assert_int_equal(play(50, SIZE, 3000, 2000), 50);
}

TEST(each_size_has_its_own_choice)
{
	assert_in_range(play(100, SHM_SELECT_SIZE_MIN, 3000, 2000), 90, 100);
	assert_in_range(play(100, SIZE, 3000, 5000), 1, 10);
	assert_in_range(play(100, SHM_SELECT_SIZE_MAX, 300000, 200000), 90, 100);
}

TEST(other_sizes_leave_no_record)
{
	const struct shm_costs blank = {};

	shm_costs_record(&costs, SHM_SELECT_SIZE_MIN - 1, SWRC_BY_RENDEZVOUS, 3000);
	shm_costs_record(&costs, SHM_SELECT_SIZE_MAX + 1, SWRC_BY_RENDEZVOUS, 3000);
	shm_costs_record(&costs, UINT32_MAX, SWRC_BY_RENDEZVOUS, 3000);
	assert_memory_equal(&costs, &blank, sizeof(blank));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(with_nothing_measured_it_selects_rendezvous, forget),
		cmocka_unit_test_setup(the_choice_follows_the_costs_both_ways, forget),
		cmocka_unit_test_setup(a_protocol_is_judged_warm, forget),
		cmocka_unit_test_setup(a_trial_lasts_while_the_caches_warm, forget),
		cmocka_unit_test_setup(one_interruption_changes_nothing, forget),
		cmocka_unit_test_setup(each_size_has_its_own_choice, forget),
		cmocka_unit_test_setup(other_sizes_leave_no_record, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
