/* SPDX-License-Identifier: BSD-2-Clause */
/* An ordinary user's limits, and what a sandbox takes away from a process that is running. */
#include "harness/control.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PENDING 600
#define LONG_STREAK 1000

/* The kernel counts descriptors in flight for the whole user, against the sender's limit. */
static void connect_to_stopped_listener(void)
{
	struct listener listener;
	DAT_EVD_HANDLE evd;

	become_ordinary_user();
	fixture_open();
	evd = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG, 2 * PENDING);
	listener = share_listener(1, PENDING);
	if (rank == 0) {
		stop_rank(1);
		for (int i = 0; i < PENDING; i++)
			start_connect(&(struct end){ .ep = make_bare_ep(evd) }, listener.qualifier);
		expect_quiet(evd);
		resume_rank(1);
	} else {
		for (int i = 0; i < PENDING; i++)
			succeeds(dat_cr_accept(expect_request(&listener), make_bare_ep(evd), 0,
					       NULL));
	}
	for (int i = 0; i < PENDING; i++)
		expect_event(evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	barrier();
}

TEST(six_hundred_connects_may_be_pending_under_1024_descriptors)
{
	run_in_new_processes(2, connect_to_stopped_listener);
}

static rlim_t file_size_limit;

/* The limit would apply to the test's own log too. */
static void limit_file_size(void)
{
	const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct stat output;

	for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
		if (!fstat(descriptor, &output) && S_ISREG(output.st_mode))
			dup2(null, descriptor);
	close(null);
	set_limit(RLIMIT_FSIZE, file_size_limit);
}

static void transfer_under_file_size_limit(void)
{
	const struct end *end;

	limit_file_size();
	fixture_open();
	end = make_rank_end(.memory = MiB);
	for (enum op_kind kind = SEND; kind <= READ; kind++)
		transfer_between_ranks(end, 0, kind, MiB);
	fixture_close();
}

TEST(a_file_size_limit_of_4_mib_is_enough)
{
	file_size_limit = 4 * MiB;
	run_in_new_processes(2, transfer_under_file_size_limit);
}

TEST(a_file_size_limit_of_2_mib_is_enough)
{
	file_size_limit = 2 * MiB;
	run_in_new_processes(2, transfer_under_file_size_limit);
}

/* The open may be refused, or else the connect. SIGXFSZ would fail the test. */
static void be_refused_for_file_size(void)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	const struct end *end;
	DAT_IA_HANDLE ia;

	limit_file_size();
	if (dat_ia_open(adapter_name(), 8, &evd, &ia) != DAT_SUCCESS)
		return;
	fixture_open();
	end = make_end();
	fails_with(try_connect(end, make_listener().qualifier, EVENT_TIMEOUT, NULL, 0),
		   DAT_INSUFFICIENT_RESOURCES);
}

TEST(shm_refuses_a_file_size_limit_of_64_kib)
{
	file_size_limit = 64 * KiB;
	run_in_new_processes(1, be_refused_for_file_size);
}

/* Only the first transfer after the loss meets it, so each case needs new processes. */
static struct loss {
	void (*impose)(void); /* on rank 1 */
	int initiator;
	enum op_kind kind;
	size_t length;
} loss;

#define QUEUED_SENDS 4

static void become_undumpable(void)
{
	assert_int_equal(prctl(PR_SET_DUMPABLE, 0), 0);
}

static void deny_cross_memory_attach(void)
{
	deny_system_call(SYS_process_vm_readv);
	deny_system_call(SYS_process_vm_writev);
}

static const struct end *connect_with_attach(void)
{
	const struct end *end;

	become_ordinary_user();
	fixture_open();
	end = make_rank_end(.memory = QUEUED_SENDS * MiB);
	transfer_between_ranks(end, loss.initiator, SEND, MiB);
	return end;
}

static void transfer_after_loss(void)
{
	const struct end *end = connect_with_attach();

	if (rank == 1)
		loss.impose();
	transfer_between_ranks(end, loss.initiator, loss.kind, loss.length);
	transfer_between_ranks(end, !loss.initiator, loss.kind, loss.length);
}

/* The sends are posted while attach still works, and find their receives when it does not. */
static void receive_after_loss(void)
{
	const struct end *end = connect_with_attach();
	const enum op_kind kind = rank == loss.initiator ? SEND : RECEIVE;

	if (kind == SEND) {
		fill(end->bytes, QUEUED_SENDS * MiB, 1);
		for (size_t i = 0; i < QUEUED_SENDS; i++)
			post(end, SEND, .length = MiB, .offset = i * MiB, .cookie = i);
	}
	barrier();
	if (rank == 1)
		loss.impose();
	barrier();
	for (size_t i = 0; kind == RECEIVE && i < QUEUED_SENDS; i++)
		post(end, RECEIVE, .length = MiB, .offset = i * MiB, .cookie = i);
	for (size_t i = 0; i < QUEUED_SENDS; i++)
		expect_done(end, kind, i, MiB);
	assert_filled(end->bytes, QUEUED_SENDS * MiB, 1);
	barrier();
}

static void lose_attach(void (*impose)(void), void (*body)(void), enum op_kind kind, size_t length)
{
	for (int initiator = 0; initiator < 2; initiator++) {
		loss = (struct loss){ impose, initiator, kind, length };
		run_in_new_processes(2, body);
	}
}

static void lose_attach_before_each_transfer(void (*impose)(void))
{
	lose_attach(impose, transfer_after_loss, WRITE, 8);
	lose_attach(impose, transfer_after_loss, READ, 8);
	for (enum op_kind kind = SEND; kind <= READ; kind++)
		lose_attach(impose, transfer_after_loss, kind, MiB);
}

TEST(shm_transfers_go_on_when_a_process_becomes_undumpable)
{
	lose_attach_before_each_transfer(become_undumpable);
}

TEST(shm_posted_sends_go_on_when_a_process_becomes_undumpable)
{
	lose_attach(become_undumpable, receive_after_loss, SEND, MiB);
}

TEST(shm_transfers_go_on_when_seccomp_denies_attach)
{
	lose_attach_before_each_transfer(deny_cross_memory_attach);
}

TEST(shm_posted_sends_go_on_when_seccomp_denies_attach)
{
	lose_attach(deny_cross_memory_attach, receive_after_loss, SEND, MiB);
}

static const struct end *shared_end;
static atomic_uint_fast64_t cookies_posted, cookies_taken, busy_writes;
static atomic_bool finished;

/* Each thread may take the other's completion, so only the sums can be compared. */
static void write_and_take_a_completion(uint64_t cookie)
{
	DAT_EVENT event;

	post(shared_end, WRITE, .length = 8, .cookie = cookie);
	cookies_posted += cookie;
	event = poll_event(shared_end->request_evd);
	assert_int_equal(dto_of(event).status, DAT_DTO_SUCCESS);
	cookies_taken += dto_of(event).user_cookie.as_64;
}

static void *write_without_pause(void *unused)
{
	while (!finished)
		write_and_take_a_completion(++busy_writes);
	return unused;
}

static volatile sig_atomic_t denied_fences;

static void count_denied_fence(int)
{
	denied_fences++;
}

static void count_this_threads_membarriers(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	sigaction(SIGSYS, &(struct sigaction){ .sa_handler = count_denied_fence }, NULL);
	assert_int_equal(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
				 &(struct sock_fprog){ ARRAY_SIZE(code), code }),
			 0);
}

/* One busy thread and one that calls now and then is what a biased lock needs membarrier for. */
static void share_endpoint_without_membarrier(void)
{
	pthread_t thread;

	fixture_open();
	shared_end = make_pair();
	thread = start_thread(write_without_pause, NULL);
	deny_system_call(SYS_membarrier);
	count_this_threads_membarriers();
	for (uint64_t i = 1; i <= 100; i++) {
		const uint64_t streak_end = busy_writes + (i % 20 ? 1 : LONG_STREAK);

		await((pause_for(300), busy_writes >= streak_end));
		write_and_take_a_completion(i << 32);
	}
	finished = true;
	join_thread(thread);
	/* The race is too rare to meet, but a second call shows that the failure was ignored. */
	assert_in_range(denied_fences, 0, 1);
	assert_int_equal(cookies_taken, cookies_posted);
	expect_quiet(shared_end->request_evd);
	assert_usable(shared_end);
	fixture_close();
}

TEST(threads_share_an_endpoint_when_seccomp_denies_membarrier)
{
	run_in_new_processes(1, share_endpoint_without_membarrier);
}
