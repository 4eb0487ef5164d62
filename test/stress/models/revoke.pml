/* SPDX-License-Identifier: BSD-2-Clause */
/* shm_cross_copy() against shm_region_destroy(): no copy may race with the memory's next use. */
#define COPIES 3
#define LOCATIONS 3
#define HISTORY 8
#include "memory.pml"

mtype = { copier_fence, owner_fence, ending_release };

#define REVOKED 0
#define COPYING 1
#define REGION 2

active proctype copier()
{
	byte serial, revoked;

	for (serial : 1 .. COPIES) {
		store(COPYING, serial, RELAXED);
		fence(WITH(copier_fence));
		load(REVOKED, revoked, true);
		if
		:: !revoked -> touch(REGION)
		:: else
		fi;
		store(COPYING, 0, WITH(ending_release))
	}
}

active proctype owner()
{
	byte first, copying;

	store(REVOKED, true, true);
	fence(WITH(owner_fence));
	load(COPYING, first, true);
	copying = first;
	do
	:: first && copying == first -> load(COPYING, copying, true)
	:: else -> break
	od;
	touch(REGION)
}
