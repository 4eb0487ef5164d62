/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * dapl/os/lock.[ch]: either thread may gain the bias at any unlock, drop it while it is inside, or
 * take the mutex although it has the bias. They must never race.
 */
#define TURNS(thread) (3 - (thread))
#define LOCATIONS 4
#define HISTORY 12
#include "memory.pml"

mtype = { membarrier, second_look, leaving_release, dropping_release, wait_after_drop };

#define INSIDE(thread) (thread)
#define OWNER 2 /* 0 for none, or a thread plus 1 */
#define DATA 3
#define SELF (_pid + 1)

bool locked;
View unlocked;
byte biased_to;

inline trylock_biased()
{
	load(OWNER, owner, RELAXED);
	if
	:: owner == SELF ->
		store(INSIDE(_pid), true, true);
		if
		:: WITH(second_look) -> load(OWNER, owner, true)
		:: else
		fi;
		if
		:: owner != SELF -> store(INSIDE(_pid), false, true)
		:: else
		fi
	:: else
	fi
}

inline revoke_bias()
{
	compare_exchange(OWNER, biased_to, 0, cleared, true);
	if
	:: cleared && WITH(membarrier) -> fence_everywhere()
	:: cleared && !WITH(membarrier) -> fence_in(_pid)
	:: else
	fi;
	inside = cleared || WITH(wait_after_drop);
	do
	:: inside -> load(INSIDE(biased_to - 1), inside, true)
	:: else -> break
	od
}

/* The holder goes on using the data after dapl_lock_drop_bias(). */
inline hold()
{
	if
	:: compare_exchange(OWNER, SELF, 0, cleared, WITH(dropping_release))
	:: skip
	fi;
	touch(DATA)
}

active [2] proctype thread()
{
	byte turn, owner;
	bool inside, cleared;

	for (turn : 1 .. TURNS(_pid)) {
		if
		:: trylock_biased()
		:: skip /* dapl_lock_visit() */
		fi;
		if
		:: owner == SELF ->
			hold();
			store(INSIDE(_pid), false, WITH(leaving_release))
		:: else ->
			d_step { !locked; locked = true; learn(views[_pid], unlocked) };
			if
			:: biased_to && biased_to != SELF -> revoke_bias(); biased_to = 0
			:: else
			fi;
			hold();
			load(OWNER, owner, true);
			if
			:: !owner -> biased_to = SELF; store(OWNER, SELF, true)
			:: skip
			fi;
			d_step { learn(unlocked, views[_pid]); locked = false }
		fi;
		d_step { owner = 0; cleared = false }
	}
}
