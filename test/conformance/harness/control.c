/* SPDX-License-Identifier: BSD-2-Clause */
/* Starting, stopping and restricting processes. */
#define INSIDE_HARNESS
#include "control.h"

#include <errno.h>
#include <glob.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define USUAL_DESCRIPTOR_LIMIT 1024

void *allocate_shared(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_true(bytes != MAP_FAILED);
	return bytes;
}

pid_t start_child(void)
{
	const pid_t child = fork();

	assert_true(child >= 0);
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

void expect_clean_exit(pid_t child)
{
	int status;

	assert_true(waitpid(child, &status, 0) > 0);
	if (status)
		fail_msg("a child ended with wait status %#x", status);
}

pid_t start_rank(struct rank_state *states, int index, int count, void (*body)(void))
{
	const pid_t child = start_child();

	if (child)
		return child;
	rank_relay = NULL;
	rank_states = states;
	rank = index;
	rank_count = count;
	states[index].pid = getpid();
	body();
	_exit(EXIT_SUCCESS);
}

void run_on_ranks(int count, void (*body)(void))
{
	struct rank_state *states = allocate_shared((size_t)count * sizeof(*states));

	for (int i = 0; i < count; i++)
		start_rank(states, i, count, body);
	for (int ended = 0; ended < count; ended++) {
		int status;
		const pid_t child = wait(&status);

		assert_true(child > 0);
		for (int i = 0; status && i < count; i++)
			if (states[i].pid == child)
				fail_msg("new rank %d ended with wait status %#x, after %s:%d", i,
					 status, states[i].file ? states[i].file : "",
					 states[i].line);
		assert_int_equal(status, 0);
	}
	munmap(states, (size_t)count * sizeof(*states));
}

void run_in_new_processes(int count, void (*body)(void))
{
	close_adapter();
	run_on_ranks(count, body);
}

/* The letter that ps shows, or 'X' if the thread has gone. */
static char thread_state(const char *stat_path)
{
	FILE *file = fopen(stat_path, "re");
	char state = 'X';

	if (!file)
		return state;
	if (fscanf(file, "%*[^)]) %c", &state) != 1)
		state = 'X';
	fclose(file);
	return state;
}

static bool has_stopped(pid_t pid)
{
	bool stopped = true;
	char pattern[64];
	glob_t threads;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/stat", pid);
	assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &threads), 0);
	for (size_t i = 0; i < threads.gl_pathc; i++)
		stopped &= strchr("TtXZ", thread_state(threads.gl_pathv[i])) != NULL;
	globfree(&threads);
	return stopped;
}

void stop_rank(int other)
{
	if (rank_states[other].is_remote) {
		const unsigned int stops = rank_states[other].stops;

		rank_relay(WORKER_ASKS_STOP, other);
		await(rank_states[other].stops != stops);
		return;
	}
	assert_true(rank_states[other].pid > 0);
	assert_return_code(kill(rank_states[other].pid, SIGSTOP), errno);
	await(has_stopped(rank_states[other].pid));
}

void resume_rank(int other)
{
	if (rank_states[other].is_remote) {
		rank_relay(WORKER_ASKS_RESUME, other);
		return;
	}
	assert_true(rank_states[other].pid > 0);
	assert_return_code(kill(rank_states[other].pid, SIGCONT), errno);
}

bool rank_is_gone(int other)
{
	if (rank_states[other].is_remote)
		return rank_states[other].is_gone;
	return kill(rank_states[other].pid, 0) && errno == ESRCH;
}

rlim_t set_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	rlim_t before;

	assert_return_code(getrlimit(resource, &limit), errno);
	before = limit.rlim_cur;
	limit.rlim_cur = value;
	assert_return_code(setrlimit(resource, &limit), errno);
	return before;
}

/*
 * The first two capabilities lift the limit on descriptors in flight, and the third reaches into a
 * process that is not dumpable. Capabilities belong to a thread, and new threads inherit them.
 */
void become_ordinary_user(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	assert_return_code(syscall(SYS_capget, &header, sets), errno);
	sets[0].effective &= ~(CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_SYS_RESOURCE) |
			       CAP_TO_MASK(CAP_SYS_PTRACE));
	assert_return_code(syscall(SYS_capset, &header, sets), errno);
	set_limit(RLIMIT_NOFILE, USUAL_DESCRIPTOR_LIMIT);
}

void deny_system_call(long number)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };

	assert_return_code(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), errno);
	assert_int_equal(
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program),
		0);
	assert_true(syscall(number, 0, 0, 0, 0, 0, 0) < 0 && errno == EPERM);
}

struct call {
	void (*function)(void *);
	void *argument;
};

static void *call_with_cancel_pending(void *argument)
{
	const struct call *call = argument;

	pthread_cancel(pthread_self());
	call->function(call->argument);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	return NULL;
}

void run_with_cancel_pending(void (*function)(void *), void *argument)
{
	struct call call = { function, argument };

	if (join_thread(start_thread(call_with_cancel_pending, &call)) == PTHREAD_CANCELED)
		fail_msg("%s", "the thread was cancelled inside a call");
}

size_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char pages[32];

	assert_non_null(file);
	assert_int_equal(fscanf(file, "%*s %31s", pages), 1);
	fclose(file);
	return strtoul(pages, NULL, 10) * (size_t)getpagesize();
}
