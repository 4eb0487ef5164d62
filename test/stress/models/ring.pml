/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * providers/shm/ring.h and carrier.c: packets of up to two grains go round a ring. The reader must
 * see each one whole and in its turn, and the writer must not reuse what is still being read. An
 * ack comes back in struct shm_side or in a record of the other ring, and they may cross.
 */
#define GRAINS 3
#define PACKETS 5
#define LOCATIONS 12
#define HISTORY 7
#include "memory.pml"

mtype = { stamp_release, stamp_acquire, ack_release, ack_acquire };

#define STAMP(record) ((record) % GRAINS)
#define HEADER(record) (GRAINS + (record) % GRAINS)
#define BULK(psn) (2 * GRAINS + (psn) % GRAINS) /* one more grain follows the last */
#define ACK (3 * GRAINS + 1)
#define REPLY (3 * GRAINS + 2) /* the ack and the stamp of the other ring's newest record */

byte spans[PACKETS];

inline touch_packet()
{
	touch(HEADER(record));
	touch(BULK(psn));
	if
	:: spans[record] > 1 -> touch(BULK(psn) + 1)
	:: else
	fi
}

active proctype writer()
{
	byte record, psn, acked, ack, span;

	for (record : 0 .. PACKETS - 1) {
		select (span : 1 .. 2);
		do
		:: psn + span - acked > GRAINS ->
			if
			:: load(ACK, ack, WITH(ack_acquire))
			:: load(REPLY, ack, WITH(stamp_acquire))
			fi;
			d_step { acked = (ack > acked -> ack : acked); ack = 0 }
		:: else -> break
		od;
		spans[record] = span;
		touch_packet();
		store(STAMP(record), psn + 1, WITH(stamp_release));
		psn = psn + span
	}
}

active proctype reader()
{
	byte record, psn, stamp;

	for (record : 0 .. PACKETS - 1) {
		do
		:: stamp != psn + 1 -> load(STAMP(record), stamp, WITH(stamp_acquire))
		:: else -> break
		od;
		assert(spans[record]);
		touch_packet();
		d_step { psn = psn + spans[record]; stamp = 0 };
		if
		:: store(ACK, psn, WITH(ack_release))
		:: store(REPLY, psn, WITH(stamp_release))
		fi
	}
}
