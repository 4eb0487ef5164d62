/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * shm_notify(), shm_wake_sleeper() and shm_answer_bell() against dapl/dto/poll_mode.c: however the
 * receiver goes between polling and sleep, it must not stay asleep with a record in its ring.
 */
#define RECORDS 3
#define SPELLS 2
#define LOCATIONS 2
#define HISTORY 10
#include "memory.pml"

mtype = { second_sweep, sender_fence, sleeper_fence };

#define RING 0
#define ATTENTION 1

/* The socket orders what comes before a bell, as any system call that hands over data does. */
byte bells;
View rung;
bool sent;

active proctype sender()
{
	byte record, attention, rung_for;

	for (record : 1 .. RECORDS) {
		store(RING, record, true);
		load(ATTENTION, attention, RELAXED);
		if
		:: attention & 1 ->
			fence(WITH(sender_fence));
			load(ATTENTION, attention, RELAXED);
			if
			:: attention & 1 && attention != rung_for ->
				rung_for = attention;
				d_step { learn(rung, views[_pid]); bells++ }
			:: else
			fi
		:: else
		fi
	}
	sent = true
}

inline set_attention(polling)
{
	attention = (polling -> (attention | 1) + 1 : (attention + 1) | 1);
	store(ATTENTION, attention, RELAXED);
	fence(WITH(sleeper_fence))
}

active proctype receiver()
{
	byte attention, taken, spells = 1;
	bool check_due;

	do
	:: !(attention & 1) -> /* It stops polling. */
		set_attention(false);
		load(RING, taken, true);
		check_due = WITH(second_sweep)
	:: attention & 1 && spells < SPELLS -> /* It polls again. */
		spells++;
		set_attention(true)
	:: attention & 1 && check_due -> /* The progress thread's check, a moment later. */
		check_due = false;
		fence_everywhere();
		load(RING, taken, true)
	:: bells ->
		d_step { bells = 0; learn(views[_pid], rung) };
		if
		:: attention & 1 -> set_attention(false)
		:: else
		fi;
		load(RING, taken, true)
	:: attention & 1 && !check_due && !bells && sent -> break
	od;
	assert(taken == RECORDS)
}
