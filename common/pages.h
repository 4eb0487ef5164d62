/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Memory that shares no page with any other. With libibverbs' fork safety on, a child lacks every
 * page that a registration touches. So use it for what a child's fork handler reads or writes, and
 * for what the library registers.
 */
#ifndef COMMON_PAGES_H
#define COMMON_PAGES_H

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns at least @size zeroed bytes for free(), or NULL. */
static inline void *pages_alloc(size_t size)
{
	const size_t page = (size_t)getpagesize();
	const size_t whole = (size + page - 1) / page * page;
	void *memory;

	return posix_memalign(&memory, page, whole) ? NULL : memset(memory, 0, whole);
}

#endif
