/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What ends by the default timeouts, and what must outlast them. These wait for up to two minutes,
 * so they run side by side; docs/developer/verbs.md has the command.
 */
#include "guest.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROCE_PORT 4791
#define SCM_PORT_OFFSET 1000

/* Longer than ucm waits for a silent peer. */
#define LONG_STOP (112 * SECOND)
/* Longer than a drain waits for a small send. */
#define LATE_RECEIVE (8 * SECOND)

struct service {
	union address address;
	DAT_CONN_QUAL qualifier;
};

/* Silently drops what arrives on @interface from or for @port, as if the other host had gone. */
static void drop_port(const char *interface, uint64_t port)
{
	FILE *tc;

	assert_int_equal(access("/run/job/boot", F_OK), 0); /* only the guest has it */
	tc = popen("tc -batch -", "w");
	assert_non_null(tc);
	fprintf(tc, "qdisc replace dev %s ingress\n", interface);
	for (int i = 0; i < 2; i++)
		fprintf(tc,
			"filter add dev %s ingress protocol ip u32 match ip %s %u 0xffff action "
			"drop\n",
			interface, i ? "sport" : "dport", (unsigned int)port);
	assert_int_equal(pclose(tc), 0);
}

/* Ranks 0 and 1 are partners, and so are 2 and 3. */
static struct service partners_service(const struct listener *listener)
{
	const struct service mine = { self.address, listener->qualifier };
	struct service all[RANKS_MAX];

	gather(&mine, all, sizeof(mine));
	return all[rank ^ 1];
}

/* Each partner asks to connect to the other. Returns the partner's request, unanswered. */
static DAT_CR_HANDLE cross_requests(const struct end *active)
{
	const struct listener listener = make_listener();
	const struct service partner = partners_service(&listener);
	DAT_CR_HANDLE request;

	connect_to(active, partner.address, partner.qualifier, "");
	request = expect_request(&listener);
	barrier();
	return request;
}

static void accept_and_connect(DAT_CR_HANDLE request, const struct end *active)
{
	const struct end *passive = make_end();

	succeeds(dat_cr_accept(request, passive->ep, 0, NULL));
	expect_connection(active, DAT_CONNECTION_EVENT_ESTABLISHED);
	expect_connection(passive, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void expect_idle_end_broken(const struct end *end)
{
	expect_connection_in_stated_time(end, DAT_CONNECTION_EVENT_BROKEN);
	expect_status(end, RECEIVE, 0, DAT_DTO_ERR_FLUSHED);
	expect_empty(end->request_evd);
	expect_quiet(end->connect_evd);
}

/* One side's keepalive fails first. On scm the other may then hear of that through the socket. */
TEST_ON_RANKS(4, idle_cma_and_scm_connections_end_when_the_link_goes_silent)
{
	DAT_EVENT event;
	DAT_COUNT more;
	struct end *end;

	use_adapter((const char *[]){ "cma-1", "cma-2", "scm-1", "scm-2" }[rank]);
	end = make_end();
	post(end, RECEIVE);
	accept_and_connect(cross_requests(end), end);
	barrier();
	if (rank < 2) {
		drop_port(rank ? "rdma2" : "rdma1", ROCE_PORT);
		expect_idle_end_broken(end);
	} else {
		succeeds(dat_evd_wait(end->connect_evd, STATED_TIMEOUT, 1, &event, &more));
		assert_true(event.event_number == DAT_CONNECTION_EVENT_BROKEN ||
			    event.event_number == DAT_CONNECTION_EVENT_DISCONNECTED);
		expect_status(end, RECEIVE, 0, DAT_DTO_ERR_FLUSHED);
	}
}

TEST(scm_ends_a_connection_and_a_handshake_whose_sockets_go_silent)
{
	struct end *connected, *connecting;
	struct listener listener;

	use_adapter("scm");
	listener = make_listener();
	connected = make_end();
	connecting = make_end();
	accept_request(request_from(connected, &listener), connected, make_end());
	request_from(connecting, &listener);
	post(connected, RECEIVE);
	drop_port("lo", (uint16_t)(listener.qualifier + SCM_PORT_OFFSET));
	expect_idle_end_broken(connected);
	expect_connection(connecting, DAT_CONNECTION_EVENT_UNREACHABLE);
}

/* The child would keep the QP alive through the driver's mappings, which it inherits. */
TEST_ON_RANKS(2, an_idle_ucm_peers_death_is_noticed_despite_its_child)
{
	struct end *end;
	pid_t child = 0;

	use_adapter("ucm");
	end = make_rank_end();
	post(end, RECEIVE);
	perform(end, WRITE, .length = 8);
	if (rank == 1 && !(child = fork()))
		for (;;)
			pause();
	broadcast(1, &child, sizeof(child));
	assert_true(child > 0);
	if (rank == 1)
		die();
	expect_idle_end_broken(end);
	assert_int_equal(kill(child, SIGKILL), 0);
}

TEST_ON_RANKS(2, a_ucm_peers_death_ends_a_connect_and_an_accept)
{
	struct end *active, *passive;
	DAT_CR_HANDLE request;
	pid_t peer = getpid();

	use_adapter("ucm");
	active = make_end();
	passive = make_end();
	request = cross_requests(active);
	broadcast(1, &peer, sizeof(peer));
	if (rank == 1)
		die();
	await(kill(peer, 0));
	succeeds(dat_cr_accept(request, passive->ep, 0, NULL));
	expect_connection_in_stated_time(passive, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
	expect_connection(active, DAT_CONNECTION_EVENT_UNREACHABLE);
}

TEST(a_ucm_requester_that_is_stopped_after_losing_its_rtu_is_connected)
{
	accept_a_mock_that_sends_no_rtu();
}

TEST_ON_RANKS(2, a_ucm_consumer_may_take_its_time_to_accept)
{
	DAT_CR_HANDLE request;
	struct end *end;

	use_adapter("ucm");
	end = make_end();
	request = cross_requests(end);
	pause_for(LONG_STOP);
	accept_and_connect(request, end);
}

/* As when a scheduler suspends a job. The ranks resume at different times, so one waits alone. */
TEST_ON_RANKS(2, a_ucm_handshake_survives_a_stop_of_both_sides)
{
	const pid_t parent = getpid();
	DAT_CR_HANDLE request;
	struct end *end;

	use_adapter("ucm");
	end = make_end();
	request = cross_requests(end);
	if (!fork()) {
		kill(parent, SIGSTOP);
		pause_for(LONG_STOP + (uint64_t)rank * SECOND);
		_exit(kill(parent, SIGCONT));
	}
	assert_true(wait(NULL) > 0);
	accept_and_connect(request, end);
}

/* A send that is cut short and one that waits for ever look alike, but for the time they take. */
TEST(a_drain_allows_a_send_time_for_its_bytes_and_no_more)
{
	struct end *large, *small;

	use_adapter("scm");
	large = make_pair(.memory = 4 * MiB);
	small = make_pair();
	post(large, SEND, .length = 4 * MiB);
	post(small, WRITE, .length = 8, .flags = SUPPRESS);
	post(small, SEND, .length = 8, .cookie = 1);
	succeeds(dat_ep_disconnect(large->ep, DAT_CLOSE_GRACEFUL_FLAG));
	succeeds(dat_ep_disconnect(small->ep, DAT_CLOSE_GRACEFUL_FLAG));
	pause_for(LATE_RECEIVE);
	post(large->peer, RECEIVE, .length = 4 * MiB);
	expect_done(large, SEND, 0, 4 * MiB);
	expect_connection(large, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_connection(small, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_status(small, SEND, 1, DAT_DTO_ERR_FLUSHED);
}

/* They give no completion until the last, which in an emulated guest takes well over 5 s. */
TEST(a_drain_waits_for_a_long_run_of_writes)
{
	const int count = 200;
	struct end *end;

	use_adapter("scm");
	end = make_pair(.memory = 8 * MiB, .depth = 4 * count);
	for (int i = 1; i <= count; i++)
		post(end, WRITE, .length = 8 * MiB, .flags = i < count ? SUPPRESS : 0);
	succeeds(dat_ep_disconnect(end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	expect_connection_in_stated_time(end, DAT_CONNECTION_EVENT_DISCONNECTED);
	expect_done(end, WRITE, 0, 8 * MiB);
}
