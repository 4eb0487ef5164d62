/* SPDX-License-Identifier: BSD-2-Clause */
/* Ways in which a process ends: its main thread first, in a signal handler, with its pid reused. */
#include "harness/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (256 * KiB)

static struct end *connection;

/* Connects first, if that has not been done. */
static void transfer_both_ways(void)
{
	if (!connection) {
		fixture_open();
		connection = make_rank_end(.memory = SIZE);
	}
	for (int initiator = 0; initiator < 2; initiator++)
		for (enum op_kind kind = SEND; kind <= READ; kind++) {
			transfer_between_ranks(connection, initiator, kind, 8);
			transfer_between_ranks(connection, initiator, kind, SIZE);
		}
	register_memory(self.pz, connection->bytes, SIZE, ALL_ACCESS);
	fixture_close();
}

/* AddressSanitizer cannot join the main thread. */
static bool main_thread_has_exited(void)
{
	char text[256];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", getpid());
	file = fopen(text, "re");
	assert_non_null(file);
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	return strrchr(text, ')')[2] == 'Z';
}

static void *outlive_main_thread(void *)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	await(main_thread_has_exited());
	transfer_both_ways();
	_exit(EXIT_SUCCESS);
}

static void exit_main_thread_and_transfer(void)
{
	pthread_t thread;

	if (rank == 0) {
		transfer_both_ways();
		return;
	}
	assert_int_equal(pthread_create(&thread, NULL, outlive_main_thread, NULL), 0);
	pthread_exit(NULL);
}

static void connect_and_exit_main_thread(void)
{
	fixture_open();
	connection = make_rank_end(.memory = SIZE);
	exit_main_thread_and_transfer();
}

TEST(a_connection_outlives_the_main_thread)
{
	run_in_new_processes(2, connect_and_exit_main_thread);
}

TEST(an_adapter_opens_after_the_main_thread_has_exited)
{
	run_in_new_processes(2, exit_main_thread_and_transfer);
}

/* What the interrupted thread is doing, and what the handler does. */
static DAT_TIMEOUT wait_time; /* 0 to poll */
static void (*handler)(int number);
static atomic_uint calls, signals_handled;

/* The close may be refused, but it must return. */
static void close_and_exit(int)
{
	dat_ia_close(self.ia, DAT_CLOSE_ABRUPT_FLAG);
	_exit(EXIT_SUCCESS);
}

static void fork_and_return(int)
{
	const int saved_errno = errno;
	const pid_t child = fork();

	if (!child)
		_exit(EXIT_SUCCESS);
	expect_clean_exit(child);
	signals_handled++;
	errno = saved_errno;
}

#define SIGNALS 12
/* A wait spins for a while before it sleeps. */
#define SPINNING_WAIT 20
#define SLEEPING_WAIT MILLISECOND

static void *interrupt_main_thread(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (unsigned int sent = 0; sent < SIGNALS; sent++) {
		const unsigned int before = calls;

		await((pause_for(200), calls > before + 1));
		kill(getpid(), SIGTERM);
		await((pause_for(200), signals_handled > sent));
	}
	return unused;
}

static void be_interrupted(void)
{
	const struct sigaction action = { .sa_handler = handler };
	const struct end *a;
	pthread_t thread;
	DAT_EVENT event;
	DAT_COUNT more;

	fixture_open();
	release_provider();
	a = make_pair();
	assert_usable(a);
	assert_int_equal(sigaction(SIGTERM, &action, NULL), 0);
	thread = start_thread(interrupt_main_thread, NULL);
	for (; signals_handled < SIGNALS; calls++) {
		if (!wait_time)
			dat_evd_dequeue(a->receive_evd, &event);
		else
			dat_evd_wait(a->receive_evd, wait_time, 1, &event, &more);
	}
	join_thread(thread);
	assert_usable(a);
	fixture_close();
}

static void interrupt(DAT_TIMEOUT timeout, void (*by)(int number))
{
	wait_time = timeout;
	handler = by;
	run_in_new_processes(1, be_interrupted);
}

/* Where the signal lands is chance, and a process can take only one. */
TEST(a_signal_handler_may_close_during_a_poll)
{
	for (int round = 0; round < 4; round++)
		interrupt(0, close_and_exit);
}

TEST(a_signal_handler_may_close_during_a_wait)
{
	interrupt(SPINNING_WAIT, close_and_exit);
	interrupt(SLEEPING_WAIT, close_and_exit);
}

TEST(a_signal_handler_may_fork_during_a_poll)
{
	interrupt(0, fork_and_return);
}

TEST(a_signal_handler_may_fork_during_a_wait)
{
	interrupt(SPINNING_WAIT, fork_and_return);
	interrupt(SLEEPING_WAIT, fork_and_return);
}

/* Every process of the next test has this page, at one address. */
static struct shared_page {
	uint8_t target[64];
	_Atomic pid_t socket_holder;
	atomic_bool pid_reused;
} *page;

static void write_file(const char *path, const char *format, unsigned int number)
{
	const int file = open(path, O_WRONLY | O_CLOEXEC);

	assert_return_code(file, errno);
	assert_return_code(dprintf(file, format, number, number), errno);
	close(file);
}

static int sleep_for_ever(void *)
{
	for (;;)
		pause();
	return 0;
}

static void write_to_dead_peer(void)
{
	DAT_RMR_TRIPLET target = {};
	const struct end *end;

	fixture_open();
	end = make_rank_end();
	if (rank == 1) {
		const struct memory memory =
			register_memory(self.pz, page->target, sizeof(page->target), ALL_ACCESS);

		target = remote_range(&memory, 0, memory.size);
	}
	broadcast(1, &target, sizeof(target));
	if (rank == 1) {
		await_step(0, 1);
		/* clone runs no fork handler, so the child hides this death from the peer. */
		page->socket_holder =
			clone(sleep_for_ever, (char *)allocate(SIZE) + SIZE, SIGCHLD, NULL);
		die();
	}
	fill(end->bytes, sizeof(page->target), 1);
	perform(end, WRITE, .length = sizeof(page->target), .remote = &target);
	announce_step(1);
	await((pause_for(MILLISECOND), page->pid_reused));
	post(end, WRITE, .length = sizeof(page->target), .remote = &target, .cookie = 1);
	pause_for(QUIET_TIME);
	assert_blank(page->target, sizeof(page->target));
	assert_true(page->socket_holder > 0);
	assert_return_code(kill(page->socket_holder, SIGKILL), errno);
	expect_failure(end, WRITE, 1);
	expect_disconnect(end);
}

/* As the first process of a pid namespace, whose end kills all the others. */
static void reuse_pid_of_target(void)
{
	struct rank_state *states = allocate_shared(2 * sizeof(*states));
	const pid_t initiator = start_rank(states, 0, 2, write_to_dead_peer);
	const pid_t target = start_rank(states, 1, 2, write_to_dead_peer);
	pid_t bystander;

	assert_int_equal(waitpid(target, NULL, 0), target);
	assert_filled(page->target, sizeof(page->target), 1);
	memset(page->target, 0, sizeof(page->target));
	write_file("/proc/sys/kernel/ns_last_pid", "%u", (unsigned int)target - 1);
	bystander = start_child();
	if (!bystander)
		sleep_for_ever(NULL);
	assert_int_equal(bystander, target);
	page->pid_reused = true;
	expect_clean_exit(initiator);
	assert_blank(page->target, sizeof(page->target));
}

static void enter_namespaces_and_reuse_pid(void)
{
	const uid_t user = geteuid();

	assert_return_code(unshare(CLONE_NEWUSER | CLONE_NEWPID), errno);
	write_file("/proc/self/uid_map", "%u %u 1", user);
	page = allocate_shared(sizeof(*page));
	expect_clean_exit(start_rank(rank_states, 0, 1, reuse_pid_of_target));
}

TEST(shm_never_writes_to_a_reused_pid)
{
	run_in_new_processes(1, enter_namespaces_and_reuse_pid);
}
