/* SPDX-License-Identifier: BSD-2-Clause */
/* What every probe needs: two processes on two CPUs, a page that they share, and a clock. */
#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include <stdatomic.h>
#include <stddef.h>

/* Forks. Returns true in the parent, which reports; the child serves, and dies with it. */
bool pair_start(bool pin);
/* Waits for the other process to get here too. */
void pair_meet(void);
/* Gives @mine to the other process, and stores what that one gave. Alone, it gets its own. */
void pair_swap(const void *mine, void *theirs, size_t size);
/* Ends the process, with failure if the child failed. */
[[noreturn]] void pair_finish(void);

void *shared_memory(size_t size);
double nanoseconds(void);
long number(const char *text);

#endif
