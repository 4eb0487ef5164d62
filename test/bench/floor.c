/* SPDX-License-Identifier: BSD-2-Clause */
/* What the machine can do with no library at all. Prints nanoseconds, one way or for one copy. */
#include "pair.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define APART 128

struct place {
	pid_t pid;
	char *address;
};

static bool leader;
static struct place theirs;
static char *ours;
static size_t size;
static int sockets[2];

/* A cache line each way. */
static void line_round(long turn)
{
	_Atomic long *in = (_Atomic long *)(ours + (leader ? 0 : APART));
	_Atomic long *out = (_Atomic long *)(ours + (leader ? APART : 0));

	if (leader)
		atomic_store_explicit(out, turn, memory_order_release);
	while (atomic_load_explicit(in, memory_order_acquire) != turn)
		;
	if (!leader)
		atomic_store_explicit(out, turn, memory_order_release);
}

static void copy(bool outward, void *near, char *far, size_t length)
{
	const struct iovec here = { near, length }, there = { far, length };

	if ((outward ? process_vm_writev : process_vm_readv)(theirs.pid, &here, 1, &there, 1, 0) <
	    0)
		err(1, "cross-memory attach");
}

/* A word written into a process that spins on it. */
static void write_round(long turn)
{
	if (leader)
		copy(true, &turn, theirs.address, sizeof(turn));
	while (atomic_load_explicit((_Atomic long *)ours, memory_order_acquire) != turn)
		;
	if (!leader)
		copy(true, &turn, theirs.address, sizeof(turn));
}

/* A byte through a socket: what it costs to sleep and be woken. */
static void socket_round(long turn)
{
	char byte = (char)turn;

	if ((leader && write(sockets[0], &byte, 1) != 1) || read(sockets[!leader], &byte, 1) != 1 ||
	    (!leader && write(sockets[1], &byte, 1) != 1))
		err(1, "socket");
}

/* Each process copies its half of a message, with no regard for the other. */
static void halves_round(long)
{
	const size_t offset = leader ? size / 2 : 0;

	copy(leader, ours + offset, theirs.address + offset, size / 2);
}

int main(int argc, char **argv)
{
	void (*round)(long turn) = line_round;
	double start = 0;
	long count;

	if (argc != 4)
		errx(2, "usage: floor line|socket|write|halves BYTES COUNT");
	size = (size_t)number(argv[2]) + 2 * (size_t)APART;
	count = number(argv[3]);
	if (strcmp(argv[1], "line") == 0)
		ours = shared_memory(size);
	else if (strcmp(argv[1], "socket") == 0 && !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		round = socket_round;
	else
		round = strcmp(argv[1], "write") == 0 ? write_round : halves_round;

	leader = pair_start(round != socket_round);
	if (!ours && !(ours = malloc(size)))
		err(1, "malloc");
	memset(ours, 0, size);
	pair_swap(&(struct place){ getpid(), ours }, &theirs, sizeof(theirs));
	for (long turn = 1; turn <= count + count / 10; turn++) {
		if (turn == count / 10 + 1)
			start = nanoseconds();
		round(turn);
	}
	pair_meet();
	if (leader)
		printf("%.1f\n",
		       (nanoseconds() - start) / (double)count / (round == halves_round ? 1 : 2));
	pair_finish();
}
