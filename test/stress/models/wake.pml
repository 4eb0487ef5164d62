/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * shm_notify() against providers/shm/worker.c and dapl/dto/poll_mode.c, for one active QP. However
 * the receiver goes between polling and sleep, it must not stay asleep with a packet in its ring.
 * And only a packet whose sender found the QP disarmed may have to wait for the timer.
 */
#define PACKETS 2
#define SPELLS 2 /* of polling */
#define LOCATIONS 2
#define HISTORY 10
#include "memory.pml"

mtype = { sender_fence, arming_fence, doorbell_fence, new_arming, second_sweep };

#define RING 0
#define ARMING 1

#define STOPPED 0
#define RUNNING 1
#define DUE 2

/* The socket orders what comes before a doorbell, as any system call that hands over data does. */
bool doorbell;
View rung;
byte woken_for; /* the last packet that went through shm_wake_peer() */
bool sent;

proctype sender()
{
	byte packet, arming, rung_for;

	for (packet : 1 .. PACKETS) {
		store(RING, packet, true);
		load(ARMING, arming, RELAXED);
		if
		:: arming & 1 ->
			fence(WITH(sender_fence));
			load(ARMING, arming, RELAXED);
			if
			:: arming & 1 && arming != rung_for ->
				d_step { rung_for = arming; learn(rung, views[_pid]); doorbell = true }
			:: else
			fi;
			woken_for = packet
		:: else
		fi;
		arming = 0
	}
	sent = true
}

inline set_armed(armed)
{
	arming = (armed -> (arming + 1) | 1 : arming + 1);
	store(ARMING, arming, RELAXED)
}

inline poll_mode_leave()
{
	just_armed = true;
	set_armed(true);
	fence(WITH(arming_fence));
	load(RING, served, true)
}

#define POLLING (!(arming & 1))

active proctype receiver()
{
	byte arming = 1, served, spells, timer;
	bool just_armed;

	/* A connection's segment starts armed. */
	atomic { memory[ARMING].values[0].number = arming; run sender() };
	do
	:: !POLLING && spells < SPELLS -> /* dapl_poll_mode_enter() */
		d_step { spells++; timer = (timer == STOPPED -> RUNNING : timer) };
		set_armed(false)
	:: POLLING -> poll_mode_leave() /* The consumer goes to sleep. */
	:: timer == RUNNING -> atomic { fence_everywhere(); timer = DUE } /* A millisecond passes. */
	:: timer == DUE -> /* check() */
		if
		:: POLLING -> poll_mode_leave()
		:: else -> load(RING, served, true)
		fi;
		d_step {
			timer = (just_armed && WITH(second_sweep) -> RUNNING : STOPPED);
			just_armed = false
		}
	:: d_step { doorbell; doorbell = false; learn(views[_pid], rung) };
		if /* shm_doorbell_received() */
		:: !POLLING && WITH(new_arming) -> set_armed(true); fence(WITH(doorbell_fence))
		:: else
		fi;
		load(RING, served, true)
	:: d_step { !POLLING && !doorbell; assert(served >= woken_for) }
	:: !POLLING && !doorbell && timer == STOPPED && sent -> break
	od;
	assert(served == PACKETS)
}
