/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * providers/shm/cma.c: a peer's shm_copy_range() against shm_revoke_key(). No copy may race with
 * the memory's next use, although the owner does not wait for a copier that is stopped.
 */
#define COPIES 2
#define LOCATIONS 6
#define HISTORY 12
#include "memory.pml"

mtype = { copier_fence, owner_fence, withdrawing_release, spoiling, spoiling_first, state_check };

#define KEY_CLEARED 0
#define COUNT 1 /* of the adapter's copies */
#define THREAD 2
#define OTHER_KEY 3 /* the announcement names another MR */
#define GUARD_SPOILT 4
#define REGION 5

bool stopped;

/* The scheduler fences when it takes a thread off a CPU, and when it puts it back. */
inline stop_perhaps()
{
	if
	:: atomic { fence_in(_pid); stopped = true };
		atomic { stopped = false; fence_in(_pid) }
	:: skip
	fi
}

active proctype copier()
{
	byte copy;
	bool other, cleared, spoilt;

	for (copy : 1 .. COPIES) {
		if
		:: other = true
		:: other = false
		fi;
		store(GUARD_SPOILT, false, RELAXED);
		/*
		 * The code's store is relaxed. What orders the previous copy before it is the full
		 * barrier with which the kernel ends that call, when it releases the address space.
		 */
		store(OTHER_KEY, other, true);
		store(THREAD, true, true);
		store(COUNT, 1, true);
		fence(WITH(copier_fence));
		load(KEY_CLEARED, cleared, true);
		if
		:: !cleared && !other ->
			stop_perhaps();
			/* The system call, in which the thread cannot stop. */
			load(GUARD_SPOILT, spoilt, RELAXED);
			if
			:: !spoilt -> touch(REGION)
			:: else
			fi;
			stop_perhaps()
		:: else
		fi;
		store(THREAD, false, WITH(withdrawing_release));
		store(COUNT, 0, true)
	}
}

inline spoil(is_kept)
{
	/* Storing over its own store changes nothing, and is left out to keep the history short. */
	if
	:: is_kept && !(SEEN(GUARD_SPOILT) == memory[GUARD_SPOILT].newest &&
			VALUE(GUARD_SPOILT).number) -> store(GUARD_SPOILT, true, true)
	:: else
	fi
}

active proctype owner()
{
	bool count, thread, other, in_call;

	store(KEY_CLEARED, true, RELAXED);
	fence(WITH(owner_fence));
	do
	:: load(COUNT, count, true);
		if
		:: count -> load(THREAD, thread, true)
		:: else -> break
		fi;
		if
		:: thread -> load(OTHER_KEY, other, true)
		:: else -> break
		fi;
		if
		:: !other
		:: else -> break
		fi;
		spoil(WITH(spoiling) && WITH(spoiling_first));
		/* may_be_in_call(), whose system calls are fences. */
		atomic { fence_in(_pid); in_call = !stopped && WITH(state_check) };
		spoil(!WITH(spoiling_first));
		if
		:: in_call
		:: else -> break
		fi
	od;
	touch(REGION)
}
