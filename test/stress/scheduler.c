/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a batch system does with root's rights: it freezes ranks, and gives them real-time priority.
 * Both affect the whole machine, so these tests are for the guest.
 */
#include "stress.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIZE (512 * KiB)
#define FREEZES 12
#define PRIORITY 10
#define HIERARCHY "/sys/fs/cgroup"
#define CGROUP HIERARCHY "/rank"

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
	assert_return_code(fclose(file), errno);
}

static bool is_frozen(void)
{
	FILE *file = fopen(CGROUP "/freezer.state", "re");
	char state[16] = "";

	assert_non_null(file);
	assert_non_null(fgets(state, sizeof(state), file));
	fclose(file);
	return !strcmp(state, "FROZEN\n");
}

/* A writer spends most of its time in the kernel's copy, and is frozen on its way out of that. */
static void freeze_writer(const struct end *end, int round)
{
	await((pause_for(200), ((volatile uint8_t *)end->bytes)[SIZE - 1]));
	write_file(CGROUP "/freezer.state", "FROZEN");
	await(is_frozen());
	if (round % 2)
		succeeds(dat_lmr_free(end->memory.lmr));
	else
		succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
	memset(end->bytes, 0, SIZE);
	write_file(CGROUP "/freezer.state", "THAWED");
}

static void write_and_be_frozen(void)
{
	fixture_open();
	if (rank == 1)
		write_file(CGROUP "/cgroup.procs", "0");
	for (int round = 0; round < FREEZES; round++) {
		const struct end *end = make_rank_end(.memory = SIZE);

		if (rank == 0) {
			freeze_writer(end, round);
		} else {
			fill(end->bytes, SIZE, 1);
			do
				post(end, WRITE, .length = SIZE);
			while (dto_of(next_event(end->request_evd)).status == DAT_DTO_SUCCESS);
		}
		expect_disconnect(end);
		barrier();
		if (rank == 0)
			assert_blank(end->bytes, SIZE);
	}
}

TEST(a_frozen_writer_holds_up_neither_lmr_free_nor_disconnect)
{
	assert_return_code(unshare(CLONE_NEWNS), errno);
	assert_return_code(mount("freezer", HIERARCHY, "cgroup", 0, "freezer"), errno);
	assert_return_code(mkdir(CGROUP, 0700), errno);
	run_in_new_processes(2, write_and_be_frozen);
	assert_return_code(rmdir(CGROUP), errno);
}

static rlim_t priority_limit;

/* As a launcher does, before the rank opens its adapter. */
static void become_pinned_and_real_time(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	assert_return_code(sched_setaffinity(0, sizeof(cpus), &cpus), errno);
	assert_return_code(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ PRIORITY }),
			   errno);
	assert_return_code(
		setrlimit(RLIMIT_RTPRIO, &(struct rlimit){ priority_limit, priority_limit }),
		errno);
}

/* An atomic is always the work of the target's progress thread. */
static void add_to_a_spinning_rank(void)
{
	const struct end *end;

	if (rank == 0)
		become_pinned_and_real_time();
	become_user(FIRST_USER);
	fixture_open();
	end = make_rank_end();
	if (rank == 0) {
		announce_step(1);
		while (__atomic_load_n((aligned_word *)end->bytes, __ATOMIC_ACQUIRE) != 3)
			;
	} else {
		await_step(0, 1);
		for (int i = 0; i < 3; i++)
			perform(end, FETCH_ADD, .length = 8, .value = 1);
	}
	barrier();
}

TEST(a_real_time_spinner_is_served)
{
	priority_limit = PRIORITY + 1;
	run_in_new_processes(2, add_to_a_spinning_rank);
}

TEST(a_real_time_spinner_at_its_priority_limit_is_served)
{
	priority_limit = PRIORITY;
	run_in_new_processes(2, add_to_a_spinning_rank);
}
