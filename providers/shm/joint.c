/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies a large message with both processes' CPUs. The target can do it all alone, so it never
 * waits for an initiator that is elsewhere, except for a chunk that is already under way.
 */
#include "providers/shm/shm.h"

#define PAGE 4096U
#define CHUNK_SIZE_MAX (1024U * 1024)
#define WHOLE UINT32_MAX
/* Up to here a system call's fixed cost counts, so in a stream each side takes whole messages. */
#define WHOLE_SIZE_MAX (512U * 1024)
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

/* One message by reference, as one of its two sides sees it. */
struct job {
	enum shm_op op;
	bool as_target;
	struct shm_party ours;
	struct shm_party theirs;
	uint32_t body;
};

static enum shm_outcome copy_chunk(struct dapl_qp *qp, const struct job *job, uint32_t chunk_size,
				   uint32_t chunk)
{
	const uint32_t access[] = { shm_initiator_access(job->op), shm_target_access(job->op) };
	struct shm_far_range far = {
		.segments = job->theirs.segments,
		.segment_count = job->theirs.segment_count,
		.access = access[!job->as_target],
		.offset = chunk * chunk_size,
	};
	struct shm_span near;

	if ((uint64_t)chunk * chunk_size >= job->body)
		return SHM_BAD_REQUEST;
	far.length = MIN(chunk_size, job->body - far.offset);
	if (!shm_resolve(&qp->own, job->ours.segments, job->ours.segment_count,
			 access[job->as_target], far.offset, far.length, &near))
		return SHM_OUR_MEMORY_BAD;
	dapl_poll_mode_busy(qp->device->adapter);
	return shm_cross_copy(qp, job->as_target == (job->op == SHM_READ), &near, &far);
}

/* The chunks before @first are the target's from the start. */
static void invite(struct dapl_qp *qp, uint32_t ticket, struct shm_party ours, uint32_t chunk_size,
		   uint32_t first, uint32_t chunks)
{
	const struct claims claims = { ticket, (uint16_t)first, (uint16_t)chunks };
	struct shm_joint_copy *joint = &qp->our_side->joint;

	qp->joint = (struct shm_joint_state){ true, ticket, chunk_size, chunks, first, 0 };
	atomic_store_explicit(&joint->chunk_size, chunk_size, memory_order_relaxed);
	atomic_store_explicit(&joint->segment_count, ours.segment_count, memory_order_relaxed);
	memcpy(joint->segments, ours.segments, ours.segment_count * sizeof(*ours.segments));
	atomic_store_explicit(&joint->claims, pack(claims), memory_order_release);
}

static bool are_apart(const struct dapl_qp *qp, const struct dapl_wr *one,
		      const struct dapl_wr *other)
{
	uintptr_t a, b;

	if (one->segment_count != 1 || other->segment_count != 1)
		return false;
	a = (uintptr_t)shm_lookup_segment(&qp->own, one->segments, 0);
	b = (uintptr_t)shm_lookup_segment(&qp->own, other->segments, 0);
	return a + one->length <= b || b + other->length <= a;
}

/* Offers the initiator the whole of the next message, if it is a send and has its own buffer. */
static bool invite_to_next(struct dapl_qp *qp, uint32_t ticket)
{
	const struct shm_cursor *here = &qp->requests_in;
	const struct shm_cursor ahead = { here->ring, ticket, here->slot + 1 };
	const struct shm_record *record = shm_ring_peek(&ahead);
	const struct dapl_wr *wr = dapl_next_receive(qp->ep);
	const struct shm_reference *reference;
	struct shm_header header;

	if (!record || !wr->next || !are_apart(qp, wr, wr->next))
		return false;
	header = shm_header_of(record);
	reference = (const struct shm_reference *)shm_payload_at(&ahead, SHM_SEND, header.size);
	if (header.op != SHM_SEND || !(header.flags & SHM_BY_REFERENCE) ||
	    reference->length > WHOLE_SIZE_MAX)
		return false;
	invite(qp, ticket + shm_record_span(header.size),
	       (struct shm_party){ wr->next->segments, 1 }, WHOLE, 0, 1);
	return true;
}

static void invite_to_share(struct dapl_qp *qp, uint32_t ticket, const struct job *job)
{
	const uint32_t size = MIN((job->body / 2 + PAGE) & ~(PAGE - 1), CHUNK_SIZE_MAX);

	invite(qp, ticket, job->ours, size, 1, (job->body - 1) / size + 1);
	if (job->body >= WORTH_WAKING)
		shm_notify(qp);
}

/* Whatever the initiator has claimed is either reported, or still under way. */
static bool take_report(struct shm_joint_copy *joint, struct shm_joint_state *state)
{
	const uint64_t helped = atomic_load_explicit(&joint->helped, memory_order_acquire);

	if (helped >> 32 != state->ticket)
		return false;
	/* Positions wrap, so the report is spoilt: none is odd. */
	atomic_store_explicit(&joint->helped, UINT64_MAX, memory_order_relaxed);
	/* If the initiator failed, doing its part again shows whose fault it is. */
	if ((uint32_t)helped == state->chunks - state->claimed)
		state->copied = state->chunks;
	state->claimed = state->chunks;
	return true;
}

enum shm_outcome shm_joint_copy(struct dapl_qp *qp, enum shm_op op, uint32_t ticket,
				struct shm_party ours, const struct shm_reference *theirs)
{
	const struct job job = { op,
				 true,
				 ours,
				 { theirs->segments, theirs->segment_count },
				 theirs->length - DAPL_TAIL };
	struct shm_joint_copy *joint = &qp->our_side->joint;
	struct shm_joint_state *state = &qp->joint;
	uint32_t chunk;

	if (!state->open) {
		if (op == SHM_SEND && job.body < WHOLE_SIZE_MAX && invite_to_next(qp, ticket))
			return copy_chunk(qp, &job, WHOLE, 0);
		invite_to_share(qp, ticket, &job);
	}
	if (state->ticket != ticket)
		return SHM_BAD_REQUEST;

	while (state->copied < state->chunks) {
		if (state->copied < state->claimed) {
			const enum shm_outcome outcome =
				copy_chunk(qp, &job, state->chunk_size, state->copied);

			if (outcome)
				return outcome;
			state->copied++;
		} else if (claim(joint, ticket, true, &chunk)) {
			state->claimed++;
		} else if (!take_report(joint, state)) {
			return SHM_BLOCKED;
		}
	}
	state->open = false;
	return SHM_DONE;
}

bool shm_joint_help(struct dapl_qp *qp, enum shm_op op, uint32_t ticket, const struct dapl_wr *wr)
{
	struct shm_joint_copy *joint = &qp->their_side->joint;
	DAT_LMR_TRIPLET segments[SHM_SEGMENTS_MAX];
	struct job job = { op,
			   false,
			   { wr->segments, wr->segment_count },
			   { segments, 0 },
			   wr->length - DAPL_TAIL };
	uint32_t chunk, chunk_size, count, copied = 0;

	if (!qp->peer->reachable || !claim(joint, ticket, false, &chunk))
		return false;
	chunk_size = atomic_load_explicit(&joint->chunk_size, memory_order_relaxed);
	count = atomic_load_explicit(&joint->segment_count, memory_order_relaxed);
	job.theirs.segment_count = MIN(count, SHM_SEGMENTS_MAX);
	memcpy(segments, joint->segments, job.theirs.segment_count * sizeof(*segments));

	/* It goes on to the end, even after a failure, since the target awaits a single report. */
	do
		copied += !copy_chunk(qp, &job, chunk_size, chunk);
	while (claim(joint, ticket, false, &chunk));
	atomic_store_explicit(&joint->helped, (uint64_t)ticket << 32 | copied,
			      memory_order_release);
	shm_notify(qp);
	return true;
}
