/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * providers/shm/ring.h: records of one or two lines go round a ring. The reader must see each one
 * whole and in its turn, and the writer must not reuse a line that is still being read.
 */
#define LINES 4
#define RECORDS 6
#define LOCATIONS 9
#define HISTORY 8
#include "memory.pml"

mtype = { stamp_release, stamp_acquire, taken_release, taken_acquire, stamp_clearing };

/* A line is its first word, which may be a stamp, and the rest. */
#define WORD(position) ((position) % LINES)
#define REST(position) (LINES + (position) % LINES)
#define TAKEN (2 * LINES)

byte spans[RECORDS];

active proctype writer()
{
	byte record, position, taken, span, stale;

	for (record : 0 .. RECORDS - 1) {
		select (span : 1 .. 2);
		do
		:: position + span - taken >= LINES -> load(TAKEN, taken, WITH(taken_acquire))
		:: else -> break
		od;
		spans[record] = span;
		touch(REST(position));
		if
		:: span > 1 && WORD(position + 1) != 0 -> /* or else it runs on into the slack */
			/* The worst payload: the stamp that this line will have on the next lap. */
			store(WORD(position + 1), position + 1 + LINES + 1, RELAXED);
			touch(REST(position + 1))
		:: else
		fi;
		stale = (span > 1 -> LINES : stale);
		if
		:: stale && WITH(stamp_clearing) ->
			stale--;
			store(WORD(position + span), 0, RELAXED)
		:: else
		fi;
		store(WORD(position), position + 1, WITH(stamp_release));
		position = position + span
	}
}

active proctype reader()
{
	byte record, position, stamp;

	for (record : 0 .. RECORDS - 1) {
		do
		:: stamp != position + 1 -> load(WORD(position), stamp, WITH(stamp_acquire))
		:: else -> break
		od;
		assert(spans[record]);
		touch(REST(position));
		if
		:: spans[record] > 1 && WORD(position + 1) != 0 -> touch(REST(position + 1))
		:: else
		fi;
		position = position + spans[record];
		stamp = 0;
		store(TAKEN, position, WITH(taken_release))
	}
}
