/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * C11's relaxed, release and acquire accesses and its full fence, for two threads. That allows all
 * the store buffering and reordering of x86, Arm and POWER, but for an atomic load that is overtaken
 * by a later store, on which none of these protocols depends. The code's sequentially consistent
 * accesses are modelled as acquires and releases, which promise less.
 *
 * A location keeps every value it has had. A thread's view says, for each location, how old a value
 * it may still read; a load takes any value from there on. Views pass between threads only by a
 * release and an acquire, or by two fences. Plain data is not read at all: touch() fails unless the
 * previous access to it is in the thread's view, which is the definition of a data race.
 *
 * Define LOCATIONS and HISTORY first. Each location starts at 0. The threads are 0 and 1.
 */
typedef View { byte at[LOCATIONS] };
typedef Value { byte number; View released };
typedef Location { byte newest; Value values[HISTORY] };

Location memory[LOCATIONS];
View views[2];
View fenced;
hidden byte each;

inline learn(to, from)
{
	for (each : 0 .. LOCATIONS - 1) {
		to.at[each] = (from.at[each] > to.at[each] -> from.at[each] : to.at[each])
	}
	skip
}

#define SEEN(location) views[_pid].at[location]
#define VALUE(location) memory[location].values[SEEN(location)]

inline store(location, stored, is_release)
{
	d_step {
		memory[location].newest++;
		SEEN(location) = memory[location].newest;
		VALUE(location).number = stored;
		if
		:: is_release -> learn(VALUE(location).released, views[_pid])
		:: else -> /* A release sequence: no location has relaxed stores from both threads. */
			learn(VALUE(location).released,
			      memory[location].values[SEEN(location) - 1].released)
		fi
	}
}

inline load(location, result, is_acquire)
{
	atomic {
		do
		:: SEEN(location) < memory[location].newest -> SEEN(location)++
		:: break
		od;
		d_step {
			result = VALUE(location).number;
			if
			:: is_acquire -> learn(views[_pid], VALUE(location).released)
			:: else
			fi
		}
	}
}

/* A read-modify-write acquires the newest value, whether or not it then stores. */
inline compare_exchange(location, expected, desired, succeeded, is_release)
{
	atomic {
		d_step {
			SEEN(location) = memory[location].newest;
			learn(views[_pid], VALUE(location).released);
			succeeded = VALUE(location).number == expected
		};
		if
		:: succeeded -> store(location, desired, is_release)
		:: else
		fi
	}
}

inline touch(location)
{
	d_step {
		assert(SEEN(location) == memory[location].newest);
		memory[location].newest++;
		SEEN(location)++
	}
}

inline fence_in(thread)
{
	d_step {
		learn(fenced, views[thread]);
		learn(views[thread], fenced)
	}
}

/* What membarrier(2) does, and what the passing of a millisecond is taken to do. */
inline fence_everywhere()
{
	fence_in(_pid);
	fence_in(1 - _pid);
	fence_in(_pid)
}

/* Each model names its precautions, and -DWITHOUT=name leaves one out. */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(precaution) (WITHOUT != precaution)
#define RELAXED false

inline fence(is_kept)
{
	if
	:: is_kept -> fence_in(_pid)
	:: else
	fi
}
