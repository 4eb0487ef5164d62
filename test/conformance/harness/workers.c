/* SPDX-License-Identifier: BSD-2-Clause */
/* The list of tests, and the processes that run them. */
#define INSIDE_HARNESS
#include "workers.h"

#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Being forks, workers share the supervisor's addresses, so messages may hold pointers. */
struct worker {
	pid_t pid;
	int socket;
};

struct order {
	const struct test *test; /* NULL: exit */
};

static const struct test *tests[TESTS_MAX];
static size_t test_count;
static struct worker workers[RANKS_MAX];
static enum placement own_ranks;
static int worker_output;
static pid_t supervisor_pid;
/* In a worker. */
static int supervisor_socket;

static const int crash_signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS };
static struct sigaction crash_actions[ARRAY_SIZE(crash_signals)];

void register_test(struct test *test)
{
	const char *topic = basename(test->file);

	assert_true(test_count < TESTS_MAX);
	snprintf(test->name, sizeof(test->name), "%.*s.%s", (int)strcspn(topic, "."), topic,
		 test->function);
	tests[test_count++] = test;
}

static bool is_chosen(const char *pattern, const char *name)
{
	const size_t length = strlen(SLOW_TOPIC);

	if (!strncmp(name, SLOW_TOPIC, length) && strncmp(pattern, SLOW_TOPIC, length))
		return false;
	return !fnmatch(pattern, name, FNM_EXTMATCH);
}

size_t tests_choose(const char *pattern, const struct test *chosen[static TESTS_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < test_count; i++)
		if (is_chosen(pattern, tests[i]->name))
			chosen[count++] = tests[i];
	return count;
}

const struct test *tests_find(const char *name)
{
	for (size_t i = 0; i < test_count; i++)
		if (!strcmp(tests[i]->name, name))
			return tests[i];
	return NULL;
}

bool ranks_span_hosts(void)
{
	return own_ranks != PLACE_ALL_RANKS || getenv("DAT_TEST_PEER_NETNS");
}

/* A network namespace stands in for a second host. */
static void move_to_peer_host(void)
{
	const char *path = getenv("DAT_TEST_PEER_NETNS");
	int namespace;

	if (!path)
		return;
	namespace = open(path, O_RDONLY | O_CLOEXEC);
	assert_return_code(namespace, errno);
	assert_return_code(setns(namespace, CLONE_NEWNET), errno);
	close(namespace);
}

/* test/isolate lends an ordinary user CAP_SYS_ADMIN for setns() alone. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	assert_return_code(syscall(SYS_capset, &header, none), errno);
}

static void send_message(struct worker_message message)
{
	assert_int_equal(write(supervisor_socket, &message, sizeof(message)), sizeof(message));
}

static void relay_to_supervisor(enum worker_event event, int target)
{
	send_message((struct worker_message){ .event = event, .target = target });
}

/* Two hosts may have different adapters, and a test runs only if it suits both. */
static const char *agreed_exclusion(const struct test *test)
{
	const char *reason = exclusion_reason(test->name);
	uint8_t declines[RANKS_MAX];

	if (own_ranks == PLACE_ALL_RANKS)
		return reason;
	gather(&(uint8_t){ reason != NULL }, declines, sizeof(*declines));
	for (int other = 0; other < rank_count && !reason; other++)
		if (declines[other])
			reason = "";
	return reason;
}

/* Undoes what the supervisor has done to the process for its own sake. */
static void become_worker(void)
{
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &crash_actions[i], NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* The signal never comes if the supervisor has died already. */
	if (getppid() != supervisor_pid)
		_exit(EXIT_FAILURE);
	if (worker_output >= 0) {
		dup2(worker_output, STDOUT_FILENO);
		dup2(worker_output, STDERR_FILENO);
	}
	setvbuf(stdout, NULL, _IONBF, 0);
	if (own_ranks != PLACE_ALL_RANKS)
		rank_relay = relay_to_supervisor;
	else if (rank % 2)
		move_to_peer_host();
	if (geteuid())
		drop_capabilities();
}

[[noreturn]] static void serve(void)
{
	struct order order;

	become_worker();
	while (read(supervisor_socket, &order, sizeof(order)) == sizeof(order) && order.test) {
		const char *exclusion;

		rank_count = order.test->ranks;
		fixture_open();
		exclusion = agreed_exclusion(order.test);
		if (!exclusion)
			order.test->run();
		barrier();
		fixture_close();
		send_message((struct worker_message){ WORKER_FINISHED, .exclusion = exclusion });
	}
	release_provider();
	exit(EXIT_SUCCESS);
}

static void start_worker(int index)
{
	int sockets[2];
	pid_t pid;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
	fflush(NULL);
	pid = fork();
	assert_true(pid >= 0);
	if (!pid) {
		rank = index;
		supervisor_socket = sockets[1];
		serve();
	}
	close(sockets[1]);
	workers[index] = (struct worker){ pid, sockets[0] };
}

static void give_order(const struct worker *worker, const struct test *test)
{
	struct order order = { test };

	send(worker->socket, &order, sizeof(order), MSG_NOSIGNAL);
}

/* Returns the worker's wait status. */
static int wait_for_worker(struct worker *worker)
{
	int status = 0;

	waitpid(worker->pid, &status, 0);
	close(worker->socket);
	worker->pid = 0;
	return status;
}

void workers_init(enum placement placement, int output)
{
	own_ranks = placement;
	worker_output = output;
	supervisor_pid = getpid();
	rank_states = mmap(NULL, RANKS_MAX * sizeof(*rank_states), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_true(rank_states != MAP_FAILED);
	for (size_t i = 0; i < ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], NULL, &crash_actions[i]);
}

void workers_start(const struct test *test)
{
	memset(rank_states, 0, RANKS_MAX * sizeof(*rank_states));
	for (int i = 0; i < test->ranks; i++)
		rank_states[i].is_remote =
			own_ranks == (i % 2 ? PLACE_EVEN_RANKS : PLACE_ODD_RANKS);
	for (int i = 0; i < test->ranks; i++) {
		if (rank_states[i].is_remote)
			continue;
		if (!workers[i].pid)
			start_worker(i);
		rank_states[i].pid = workers[i].pid;
		give_order(&workers[i], test);
	}
}

int worker_socket(int index)
{
	return workers[index].socket;
}

struct worker_message worker_receive(int index)
{
	struct worker_message message;
	int status;

	if (read(workers[index].socket, &message, sizeof(message)) == sizeof(message))
		return message;
	status = wait_for_worker(&workers[index]);
	rank_states[index].is_gone = true;
	return (struct worker_message){ rank_states[index].dying ? WORKER_DIED : WORKER_FAILED,
					.status = status };
}

void worker_stop(int index)
{
	const pid_t pid = workers[index].pid;
	siginfo_t info;

	if (pid && !kill(pid, SIGSTOP))
		waitid(P_PID, (id_t)pid, &info, WSTOPPED | WEXITED | WNOWAIT);
	rank_states[index].stops++;
}

void worker_resume(int index)
{
	if (workers[index].pid)
		kill(workers[index].pid, SIGCONT);
}

void workers_kill(const struct test *test, FILE *log)
{
	for (int i = 0; i < test->ranks; i++) {
		if (rank_states[i].file)
			fprintf(log, "%s:%d: the last place that rank %d passed\n",
				rank_states[i].file, rank_states[i].line, i);
		if (workers[i].pid) {
			kill(workers[i].pid, SIGKILL);
			wait_for_worker(&workers[i]);
		}
	}
}

void worker_print_failure(int index, int status, FILE *log)
{
	fprintf(log, "rank %d ended: %s\n", index,
		WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit");
}

bool workers_exit_cleanly(int timeout_ms, FILE *log)
{
	bool clean = true;

	for (int i = 0; i < RANKS_MAX; i++) {
		struct pollfd hangup = { .fd = workers[i].socket };

		if (!workers[i].pid)
			continue;
		give_order(&workers[i], NULL);
		if (poll(&hangup, 1, timeout_ms) <= 0)
			kill(workers[i].pid, SIGKILL);
		if (wait_for_worker(&workers[i])) {
			fprintf(log, "[  FAILED  ] rank %d did not exit cleanly\n", i);
			clean = false;
		}
	}
	return clean;
}
