/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * providers/shm/ring.h: records with payloads of up to two grains go round a ring. The reader must
 * see each one whole and in its turn, and the writer must not reuse what is still being read.
 */
#define GRAINS 3
#define RECORDS 6
#define LOCATIONS 10
#define HISTORY 8
#include "memory.pml"

mtype = { stamp_release, stamp_acquire, taken_release, taken_acquire };

#define STAMP(record) ((record) % GRAINS)
#define HEADER(record) (GRAINS + (record) % GRAINS)
#define BULK(position) (2 * GRAINS + (position) % GRAINS)
#define TAKEN (3 * GRAINS)

byte spans[RECORDS];

inline touch_record()
{
	touch(HEADER(record));
	touch(BULK(position));
	if
	:: spans[record] > 1 && (position + 1) % GRAINS != 0 -> touch(BULK(position + 1))
	:: else /* it may run on into the slack */
	fi
}

active proctype writer()
{
	byte record, position, taken, span;

	for (record : 0 .. RECORDS - 1) {
		select (span : 1 .. 2);
		do
		:: position + span - taken > GRAINS -> load(TAKEN, taken, WITH(taken_acquire))
		:: else -> break
		od;
		spans[record] = span;
		touch_record();
		store(STAMP(record), position + 1, WITH(stamp_release));
		position = position + span
	}
}

active proctype reader()
{
	byte record, position, stamp;

	for (record : 0 .. RECORDS - 1) {
		do
		:: stamp != position + 1 -> load(STAMP(record), stamp, WITH(stamp_acquire))
		:: else -> break
		od;
		assert(spans[record]);
		touch_record();
		position = position + spans[record];
		stamp = 0;
		store(TAKEN, position, WITH(taken_release))
	}
}
