/* SPDX-License-Identifier: BSD-2-Clause */
/* dapl/os/lock.h: either thread may be favoured at any unlock, and they must never race. */
#define TURNS 3
#define LOCATIONS 4
#define HISTORY 13
#include "memory.pml"

mtype = { membarrier, second_look, leaving_release };

#define INSIDE(thread) (thread)
#define FAVOURED 2 /* 0 for nobody, or a thread plus 1 */
#define DATA 3

bool locked;
View unlocked;

active [2] proctype thread()
{
	byte turn, seat, inside;

	for (turn : 1 .. TURNS) {
		load(FAVOURED, seat, true);
		if
		:: seat == _pid + 1 ->
			store(INSIDE(_pid), true, RELAXED);
			if
			:: WITH(second_look) -> load(FAVOURED, seat, true)
			:: else
			fi;
			if
			:: seat == _pid + 1 -> touch(DATA)
			:: else
			fi;
			store(INSIDE(_pid), false, WITH(leaving_release))
		:: else
		fi;
		if
		:: seat != _pid + 1 ->
			d_step { !locked; locked = true; learn(views[_pid], unlocked) };
			load(FAVOURED, seat, RELAXED);
			if
			:: seat ->
				store(FAVOURED, 0, true);
				if
				:: WITH(membarrier) -> fence_everywhere()
				:: else -> fence_in(_pid)
				fi;
				do
				:: load(INSIDE(seat - 1), inside, true);
					if
					:: !inside -> break
					:: else
					fi
				od
			:: else
			fi;
			touch(DATA);
			if
			:: store(FAVOURED, _pid + 1, true)
			:: skip
			fi;
			d_step { learn(unlocked, views[_pid]); locked = false }
		:: else
		fi
	}
}
