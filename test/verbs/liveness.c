/* SPDX-License-Identifier: BSD-2-Clause */
/* Peers that are dead, and peers that only seem so. The timers are short, and the retries usual. */
#include "mock.h"

#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Well past the 0.94 s that the retries last. */
#define OUTLAST (2 * SECOND)

static void use_short_timers(const char *adapter)
{
	use_adapter_with(adapter, (const char *[]){ "DAPL_ACK_TIMER", "15", "DAPL_UCM_PROBE_TIME",
						    "200", NULL });
}

/* Running ip would take longer than a retry. */
static void cut_link(void)
{
	struct ifreq request = { .ifr_name = "rdma1" };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	assert_int_equal(access("/run/job/boot", F_OK), 0); /* only the guest has it */
	assert_int_equal(ioctl(fd, SIOCGIFFLAGS, &request), 0);
	request.ifr_flags &= ~IFF_UP;
	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &request), 0);
	close(fd);
}

static void restore_link(void)
{
	assert_int_equal(system("\"$top_srcdir/test/vm/link\" restore"), 0);
}

static void drain_port_errors(void)
{
	DAT_EVENT event;

	barrier();
	while (dat_evd_dequeue(self.async_evd, &event) == DAT_SUCCESS)
		assert_true(event.event_number == DAT_ASYNC_ERROR_IA_CATASTROPHIC ||
			    event.event_number == DAT_ASYNC_ERROR_EP_BROKEN);
}

TEST_ON_RANKS(2, a_stopped_ucm_peer_is_not_given_up)
{
	pid_t peer = getpid();
	struct end *end;

	use_short_timers("ucm");
	end = make_rank_end();
	broadcast(1, &peer, sizeof(peer));
	if (rank == 0) {
		assert_int_equal(kill(peer, SIGSTOP), 0);
		pause_for(OUTLAST);
		assert_int_equal(kill(peer, SIGCONT), 0);
	}
	barrier();
	expect_empty(end->request_evd);
	perform(end, WRITE, .length = 8);
	expect_empty(end->connect_evd);
	barrier();
}

TEST(a_child_keeps_the_programs_own_queues)
{
	struct ibv_wc completion;
	struct mock mock;
	pid_t child;
	int status;

	use_adapter("ucm");
	mock = mock_open();
	child = fork();
	if (!child)
		_exit(ibv_poll_cq(mock.receive_cq, 1, &completion));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	mock_close(&mock);
	assert_usable(make_pair());
}

TEST_ON_RANKS(3, a_send_waits_for_a_receive_longer_than_its_retries_last)
{
	struct end *end;

	use_short_timers((const char *[]){ "cma", "scm", "ucm" }[rank]);
	end = make_pair();
	post(end, SEND, .length = 8);
	pause_for(OUTLAST);
	post(end->peer, RECEIVE, .length = 8);
	expect_done(end, SEND, 0, 8);
	expect_done(end->peer, RECEIVE, 0, 8);
	expect_quiet(end->request_evd);
}

/* The send has left and is unanswered, and the write has no route. */
TEST_ON_RANKS(2, requests_end_when_the_link_goes_down_between_them)
{
	struct end *end;

	use_adapter_with(rank ? "scm-2" : "scm-1",
			 (const char *[]){ "DAPL_ACK_TIMER", "16", "DAPL_RNR_TIMER", "0", NULL });
	end = make_rank_end();
	if (rank == 0) {
		post(end, SEND, .length = 8, .cookie = 0);
		cut_link();
		post(end, WRITE, .length = 8, .cookie = 1);
		expect_connection(end, DAT_CONNECTION_EVENT_BROKEN);
		for (uint64_t i = 0; i < 2; i++) {
			DAT_DTO_COMPLETION_EVENT_DATA dto = dto_of(next_event(end->request_evd));

			assert_int_equal(dto.user_cookie.as_64, i);
			assert_int_not_equal(dto.status, DAT_DTO_SUCCESS);
		}
		restore_link();
	}
	drain_port_errors();
}

TEST_ON_RANKS(2, ucm_connects_again_after_a_message_that_had_no_route)
{
	struct end *end;

	use_adapter(rank ? "ucm-2" : "ucm-1");
	end = make_rank_end();
	barrier();
	if (rank == 0) {
		cut_link();
		succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG));
		restore_link();
	}
	expect_disconnect(end);
	perform(make_rank_end(), WRITE, .length = 8);
	drain_port_errors();
}
