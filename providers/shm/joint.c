/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies a large message with both processes' CPUs. The target can do it all alone, so it never
 * waits for an initiator that is elsewhere, except for a chunk that is already under way.
 */
#include "providers/shm/shm.h"

#define PAGE 4096U
#define CHUNK_SIZE_MAX (256U * 1024)
/* Below this, a second system call costs more than it saves. */
#define CHUNK_SIZE_MIN (16U * 1024)
/* A copy this long outlasts the waking of a sleeping initiator. */
#define WORTH_WAKING (512U * 1024)

struct claims {
	uint32_t ticket;
	uint16_t front;
	uint16_t back;
};

static uint64_t pack(struct claims claims)
{
	return (uint64_t)claims.ticket << 32 | (uint32_t)claims.front << 16 | claims.back;
}

static struct claims unpack(uint64_t word)
{
	return (struct claims){ (uint32_t)(word >> 32), (uint16_t)(word >> 16), (uint16_t)word };
}

static uint32_t chunk_size(uint32_t body)
{
	const uint32_t half = (body / 2 + PAGE) & ~(PAGE - 1);

	return half < CHUNK_SIZE_MIN ? 2 * CHUNK_SIZE_MIN : MIN(half, CHUNK_SIZE_MAX);
}

static bool claim(struct shm_joint_copy *joint, uint32_t ticket, bool from_front, uint32_t *chunk)
{
	uint64_t word = atomic_load_explicit(&joint->claims, memory_order_acquire);
	struct claims claims;

	do {
		claims = unpack(word);
		if (claims.ticket != ticket || claims.front >= claims.back)
			return false;
		*chunk = from_front ? claims.front++ : --claims.back;
	} while (!atomic_compare_exchange_weak(&joint->claims, &word, pack(claims)));
	return true;
}

static enum shm_outcome copy_chunk(struct dapl_channel *channel, enum shm_op op, bool as_target,
				   struct shm_party ours, struct shm_party theirs, uint32_t body,
				   uint32_t chunk)
{
	const uint32_t size = chunk_size(body);
	const uint32_t access[] = { shm_initiator_access(op), shm_target_access(op) };
	struct shm_far_range far = {
		.segments = theirs.segments,
		.segment_count = theirs.segment_count,
		.access = access[!as_target],
		.offset = chunk * size,
	};
	struct shm_span near;

	if ((uint64_t)chunk * size >= body)
		return SHM_BAD_REQUEST;
	far.length = MIN(size, body - far.offset);
	if (!shm_resolve(&channel->own, ours.segments, ours.segment_count, access[as_target],
			 far.offset, far.length, &near))
		return SHM_OUR_MEMORY_BAD;
	return shm_cross_copy(channel, as_target == (op == SHM_READ), &near, &far);
}

/* The first chunk is the target's from the start. */
static void invite(struct dapl_channel *channel, uint32_t ticket, struct shm_party ours,
		   uint32_t body)
{
	struct shm_joint_copy *joint = &channel->our_side->joint;

	joint->segment_count = ours.segment_count;
	memcpy(joint->segments, ours.segments, ours.segment_count * sizeof(*ours.segments));
	atomic_store_explicit(&joint->claims,
			      pack((struct claims){ ticket, 1, (uint16_t)channel->joint.chunks }),
			      memory_order_release);
	if (body >= WORTH_WAKING)
		shm_notify(channel);
}

enum shm_outcome shm_joint_copy(struct dapl_channel *channel, enum shm_op op, uint32_t ticket,
				struct shm_party ours, const struct shm_reference *theirs)
{
	const struct shm_party initiator = { theirs->segments, theirs->segment_count };
	struct shm_joint_copy *joint = &channel->our_side->joint;
	struct shm_joint_state *state = &channel->joint;
	const uint32_t body = theirs->length - DAPL_TAIL;
	enum shm_outcome outcome = SHM_DONE;
	uint32_t chunk;
	uint64_t helped;

	if (!state->open) {
		*state = (struct shm_joint_state){ true, (body - 1) / chunk_size(body) + 1, 0 };
		if (state->chunks > 1)
			invite(channel, ticket, ours, body);
		do
			outcome = copy_chunk(channel, op, true, ours, initiator, body,
					     state->copied++);
		while (!outcome && state->copied < state->chunks &&
		       claim(joint, ticket, true, &chunk));
	}
	if (!outcome && state->copied < state->chunks) {
		helped = atomic_load_explicit(&joint->helped, memory_order_acquire);
		if (helped >> 32 != ticket)
			return SHM_BLOCKED;
		/* Positions wrap, so the report is spoilt: none is odd. */
		atomic_store_explicit(&joint->helped, UINT64_MAX, memory_order_relaxed);
		/* Doing a failed helper's part again shows whose fault it is. */
		if ((uint32_t)helped == state->chunks - state->copied)
			state->copied = state->chunks;
		while (!outcome && state->copied < state->chunks)
			outcome = copy_chunk(channel, op, true, ours, initiator, body,
					     state->copied++);
	}
	return outcome;
}

bool shm_joint_help(struct dapl_channel *channel, enum shm_op op, uint32_t ticket,
		    const struct dapl_work *work)
{
	const struct shm_party ours = { work->segments, work->segment_count };
	struct shm_joint_copy *joint = &channel->their_side->joint;
	DAT_LMR_TRIPLET segments[SHM_SEGMENTS_MAX];
	struct shm_party target = { segments, 0 };
	uint32_t chunk, copied = 0;

	if (!channel->peer->reachable || !claim(joint, ticket, false, &chunk))
		return false;
	target.segment_count = *(volatile const uint32_t *)&joint->segment_count;
	target.segment_count = MIN(target.segment_count, SHM_SEGMENTS_MAX);
	memcpy(segments, joint->segments, target.segment_count * sizeof(*segments));

	/* It goes on to the end, even after a failure, since the target awaits a single report. */
	do
		copied += !copy_chunk(channel, op, false, ours, target, work->length - DAPL_TAIL,
				      chunk);
	while (claim(joint, ticket, false, &chunk));
	atomic_store_explicit(&joint->helped, (uint64_t)ticket << 32 | copied,
			      memory_order_release);
	shm_notify(channel);
	return true;
}
