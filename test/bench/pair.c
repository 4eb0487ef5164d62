/* SPDX-License-Identifier: BSD-2-Clause */
/* Two processes for a measurement. */
#include "pair.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static struct {
	pthread_barrier_t barrier;
	char gifts[2][256];
} *meeting;

static pid_t child;

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

long number(const char *text)
{
	char *end;
	const long value = strtol(text, &end, 0);

	if (end == text || *end || value < 0)
		errx(2, "not a number: %s", text);
	return value;
}

bool pair_start(bool pin)
{
	pthread_barrierattr_t between_processes;
	cpu_set_t cpu;

	meeting = shared_memory(sizeof(*meeting));
	pthread_barrierattr_init(&between_processes);
	pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&meeting->barrier, &between_processes, 2);
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	CPU_ZERO(&cpu);
	CPU_SET(child ? 0 : 1, &cpu);
	if (pin && sched_setaffinity(0, sizeof(cpu), &cpu))
		err(1, "CPUs 0 and 1 are needed");
	return child != 0;
}

void pair_meet(void)
{
	pthread_barrier_wait(&meeting->barrier);
}

void pair_swap(const void *mine, void *theirs, size_t size)
{
	if (!meeting) {
		memcpy(theirs, mine, size);
		return;
	}
	memcpy(meeting->gifts[!child], mine, size);
	pair_meet();
	memcpy(theirs, meeting->gifts[!!child], size);
	pair_meet();
}

void pair_finish(void)
{
	int status = 0;

	pair_meet();
	if (child)
		waitpid(child, &status, 0);
	exit(status != 0);
}
