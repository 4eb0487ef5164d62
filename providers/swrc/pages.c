/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A device refuses to pin memory that lacks the rights asked for. Software has to check too, or a
 * peer's write would kill this process.
 */
#include "providers/swrc/swrc.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#if !defined(SYS_futex) && defined(SYS_futex_time64)
#define SYS_futex SYS_futex_time64
#endif

static pthread_once_t probe_once = PTHREAD_ONCE_INIT;
static bool can_populate;

/* Linux before 5.14 refuses the advice, and emulators ignore it. Page 0 is never mapped. */
static void probe_populate(void)
{
	can_populate = madvise(NULL, 1, MADV_POPULATE_READ) && errno == ENOMEM;
}

/* Has the kernel compare the word, or atomically add 0 to it. At worst a waiter wakes early. */
static bool touch(uint32_t *word, bool writable)
{
	uint32_t unused = 0;

	if (writable)
		return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
			       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, INT8_MAX)) >= 0;
	return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &unused, 0) >= 0 ||
	       errno == EAGAIN;
}

bool swrc_pages_are_usable(void *base, size_t length, bool writable)
{
	const size_t page = (size_t)getpagesize(), offset = (uintptr_t)base % page;
	char *start = (char *)base - offset;

	length += offset;
	pthread_once(&probe_once, probe_populate);
	if (can_populate)
		return !madvise(start, length, writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
	for (size_t pages = (length - 1) / page + 1; pages; pages--, start += page) {
		if (!touch((uint32_t *)(void *)start, writable))
			return false;
	}
	return true;
}
