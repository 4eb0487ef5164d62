/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * dapl/os/thread.[ch]: the copies of providers/swrc/keys.c against swrc_mr_destroy(), in one
 * process. No read section may race with the memory's next use.
 */
#define TURNS 2
#define SECTIONS 2
#define LOCATIONS 4
#define HISTORY 10
#include "memory.pml"

mtype = { locking_fence, unlocking_release, leaving_release, clearing_fence, membarrier };

#define KEY_CLEARED 0
#define LOCKS 1
#define RCU 2
#define REGION 3

#define IDLE 0
#define READING 1
#define AWAITED 2

/* Several sections in one turn stand for those of a thread that has the bias, and never fences. */
active proctype reader()
{
	byte turn, section;
	bool cleared;

	for (turn : 1 .. TURNS) {
		store(LOCKS, 1, true);
		fence(WITH(locking_fence));
		for (section : 1 .. SECTIONS) {
			store(RCU, READING, true);
			load(KEY_CLEARED, cleared, true);
			if
			:: !cleared -> touch(REGION)
			:: else
			fi;
			store(RCU, IDLE, WITH(leaving_release))
		}
		store(LOCKS, 0, WITH(unlocking_release))
	}
}

active proctype owner()
{
	byte locks, state;
	bool marked;

	store(KEY_CLEARED, true, RELAXED);
	fence(WITH(clearing_fence));
	load(LOCKS, locks, true);
	if
	:: locks ->
		if
		:: WITH(membarrier) -> fence_everywhere()
		:: else -> fence_in(_pid)
		fi;
		/* A compare that fails is only a load, and so may read an old value. */
		load(RCU, state, true);
		if
		:: state == READING -> compare_exchange(RCU, READING, AWAITED, marked, true)
		:: else
		fi;
		do
		:: load(RCU, state, true);
			if
			:: state != AWAITED -> break
			:: else
			fi
		od
	:: else
	fi;
	touch(REGION)
}
