/* SPDX-License-Identifier: BSD-2-Clause */
/* How shm chooses the route of a large message, on made-up costs. */
#include "common/util.h"
#include "providers/shm/route.h"
#include "test/unit/unit.h"

#define SIZE 65536
#define MANY 20000

static struct shm_routes routes;

/* Returns how many of the messages went through the ring. */
static unsigned int play(unsigned int count, uint32_t size, uint64_t reference, uint64_t ring)
{
	unsigned int through_ring = 0;

	while (count--) {
		const enum shm_route route = shm_route_choose(&routes, size);

		through_ring += route == SHM_ROUTE_RING;
		if (route == SHM_ROUTE_RING && shm_route_stalled(&routes, size, ring))
			continue;
		shm_route_took(&routes, size, route, route == SHM_ROUTE_RING ? ring : reference);
	}
	return through_ring;
}

static int forget(void **state)
{
	(void)state;
	routes = (struct shm_routes){ 0 };
	return 0;
}

TEST(an_initiator_that_never_helps_sends_references)
{
	for (int i = 0; i < MANY; i++)
		assert_int_equal(shm_route_choose(&routes, SIZE), SHM_ROUTE_REFERENCE);
}

TEST(the_choice_follows_the_costs_both_ways)
{
	assert_in_range(play(MANY, SIZE, 3000, 2000), MANY * 97 / 100, MANY);
	assert_in_range(play(MANY, SIZE, 3000, 5000), 1, MANY * 3 / 100);
	assert_in_range(play(MANY, SIZE, 3000, 2000), MANY * 96 / 100, MANY);
}

/* A first touch faults the pages in, and a route that has lain idle finds the caches cold. */
TEST(a_route_is_judged_warm)
{
	static const uint64_t cold[] = { 11000, 16000, 9000, 4700, 3300, 2600 };

	for (size_t i = 0; i < ARRAY_SIZE(cold); i++)
		assert_int_equal(play(1, SIZE, cold[i], 2800), 0);
	assert_in_range(play(300, SIZE, 2000, 2800), 1, 300 * 4 / 100);
}

TEST(a_trial_lasts_while_the_caches_warm)
{
	uint64_t cost = 6000;
	unsigned int references = 0;

	play(10, SIZE, 3000, 2000);
	while (shm_route_choose(&routes, SIZE) == SHM_ROUTE_RING)
		shm_route_took(&routes, SIZE, SHM_ROUTE_RING, 2000);
	do {
		shm_route_took(&routes, SIZE, SHM_ROUTE_REFERENCE, cost);
		cost = MAX(cost * 4 / 5, 1000);
	} while (++references < 50 && shm_route_choose(&routes, SIZE) == SHM_ROUTE_REFERENCE);
	assert_int_equal(references, 50);
}

TEST(one_interruption_changes_nothing)
{
	play(10, SIZE, 3000, 2000);
	shm_route_took(&routes, SIZE, SHM_ROUTE_RING, 5000000);
	assert_int_equal(play(50, SIZE, 3000, 2000), 50);
}

TEST(a_ring_that_stalls_is_tried_once)
{
	assert_int_equal(play(MANY, SIZE, 3000, 5000000), 1);
	forget(NULL);
	play(10, SIZE, 3000, 2000);
	assert_int_equal(play(MANY, SIZE, 3000, 5000000), 1);
}

TEST(each_size_has_its_own_choice)
{
	assert_in_range(play(100, SHM_CHOICE_SIZE_MIN, 3000, 2000), 90, 100);
	assert_in_range(play(100, SIZE, 3000, 5000), 1, 10);
	assert_in_range(play(100, SHM_CHOICE_SIZE_MAX, 300000, 200000), 90, 100);
}

TEST(other_sizes_leave_no_record)
{
	const struct shm_routes blank = { 0 };

	shm_route_took(&routes, SHM_CHOICE_SIZE_MIN - 1, SHM_ROUTE_REFERENCE, 3000);
	shm_route_took(&routes, SHM_CHOICE_SIZE_MAX + 1, SHM_ROUTE_REFERENCE, 3000);
	shm_route_took(&routes, UINT32_MAX, SHM_ROUTE_REFERENCE, 3000);
	assert_memory_equal(&routes, &blank, sizeof(blank));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(an_initiator_that_never_helps_sends_references, forget),
		cmocka_unit_test_setup(the_choice_follows_the_costs_both_ways, forget),
		cmocka_unit_test_setup(a_route_is_judged_warm, forget),
		cmocka_unit_test_setup(a_trial_lasts_while_the_caches_warm, forget),
		cmocka_unit_test_setup(one_interruption_changes_nothing, forget),
		cmocka_unit_test_setup(a_ring_that_stalls_is_tried_once, forget),
		cmocka_unit_test_setup(each_size_has_its_own_choice, forget),
		cmocka_unit_test_setup(other_sizes_leave_no_record, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
