/* SPDX-License-Identifier: BSD-2-Clause */
/* shm connects the processes of one user only, also where a user namespace hides who they are. */
#include "stress.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool are_two_users;
static atomic_bool *request_arrived;

static void become_this_ranks_user(void)
{
	const uid_t user = FIRST_USER + (uid_t)(are_two_users * rank);

	become_user(user);
	if (!are_two_users)
		return;
	/* With no map, every user reads as the overflow uid. */
	assert_return_code(unshare(CLONE_NEWUSER), errno);
	assert_int_not_equal(geteuid(), user);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool can_open(void)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	if (dat_ia_open(adapter_name(), 8, &evd, &ia) != DAT_SUCCESS)
		return false;
	fixture_open();
	return true;
}

static void note_request(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;

	if (dat_evd_dequeue(evd, &event) != DAT_SUCCESS)
		return;
	*request_arrived = true;
	succeeds(dat_cr_reject(event.event_data.cr_arrival_event_data.cr_handle, 0, NULL));
}

/* The open, the listen or the connect may be what is refused. */
static void try_to_meet(void)
{
	struct listener listener = {};
	bool is_ready;

	become_this_ranks_user();
	is_ready = can_open();
	if (rank == 1 && is_ready) {
		listener.evd = make_evd(DAT_EVD_CR_FLAG, 8);
		is_ready = dat_psp_create_any(self.ia, &listener.qualifier, listener.evd,
					      DAT_PSP_CONSUMER_FLAG, &listener.psp) == DAT_SUCCESS;
	}
	broadcast(1, &listener.qualifier, sizeof(listener.qualifier));
	if (rank == 0 && is_ready && listener.qualifier) {
		const struct end *end = make_end();

		if (try_connect(end, listener.qualifier, EVENT_TIMEOUT, NULL, 0) == DAT_SUCCESS)
			next_event(end->connect_evd);
	}
	announce_step(1);
	if (rank == 1 && is_ready)
		await((note_request(listener.evd), rank_states[0].step));
}

/* One user's request does arrive, so only the user can be why the other does not. */
TEST(who_both_read_as_nobody_cannot_connect)
{
	request_arrived = allocate_shared(sizeof(*request_arrived));
	run_in_new_processes(2, try_to_meet);
	assert_true(atomic_exchange(request_arrived, false));
	are_two_users = true;
	run_in_new_processes(2, try_to_meet);
	assert_false(*request_arrived);
}
