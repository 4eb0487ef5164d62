/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts what this process holds. */
#include "census.h"

#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOKS 500
#define LOOK_INTERVAL_US 10000

static size_t count_files(const char *pattern)
{
	glob_t found;
	size_t count;

	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		abort();
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static size_t count_shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;
	char mode[5];

	if (!maps)
		abort();
	while (fscanf(maps, "%*s %4s%*[^\n]", mode) == 1)
		count += mode[3] == 's';
	fclose(maps);
	return count;
}

struct census take_census(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return (struct census){
		.descriptors = count_files("/proc/self/fd/*"),
		.threads = count_files("/proc/self/task/*"),
		.shared_mappings = count_shared_mappings(),
		.heap = heap.uordblks + heap.hblkhd,
	};
}

bool holds_no_more_than(struct census before, size_t heap_allowance)
{
	struct census after;

	for (int i = 0; i < LOOKS; i++) {
		after = take_census();
		if (after.descriptors <= before.descriptors && after.threads <= before.threads &&
		    after.shared_mappings <= before.shared_mappings &&
		    (after.heap <= before.heap || after.heap - before.heap <= heap_allowance))
			return true;
		usleep(LOOK_INTERVAL_US);
	}
	fprintf(stderr,
		"descriptors %zu to %zu, threads %zu to %zu, shared mappings %zu to %zu, "
		"heap %zu to %zu\n",
		before.descriptors, after.descriptors, before.threads, after.threads,
		before.shared_mappings, after.shared_mappings, before.heap, after.heap);
	return false;
}
