/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies a large message with both processes' CPUs. The responder can do it all alone, so it waits
 * for the requester only over a chunk that is already under way.
 */
#include "providers/shm/ring.h"
#include "providers/shm/tuning.h"

#define PAGE 4096U
#define CHUNK_SIZE_MAX (1024U * 1024)
#define WHOLE UINT32_MAX

struct claims {
	uint32_t psn;
	uint16_t front;
	uint16_t back;
};

static uint64_t pack(struct claims claims)
{
	return (uint64_t)claims.psn << 32 | (uint32_t)claims.front << 16 | claims.back;
}

static struct claims unpack(uint64_t word)
{
	return (struct claims){ (uint32_t)(word >> 32), (uint16_t)(word >> 16), (uint16_t)word };
}

static bool claim(struct shm_chunks *chunks, uint32_t psn, bool from_front, uint32_t *chunk)
{
	uint64_t word = atomic_load_explicit(&chunks->claims, memory_order_acquire);
	struct claims claims;

	do {
		claims = unpack(word);
		if (claims.psn != psn || claims.front >= claims.back)
			return false;
		*chunk = from_front ? claims.front++ : --claims.back;
	} while (!atomic_compare_exchange_weak(&chunks->claims, &word, pack(claims)));
	return true;
}

/* Returns false if the chunk lies outside the message. */
static bool chunk_range(const struct swrc_transfer *transfer, uint32_t chunk_size, uint32_t chunk,
			bool outward, struct shm_range *range)
{
	if ((uint64_t)chunk * chunk_size >= transfer->length)
		return false;
	*range = (struct shm_range){
		.local = transfer->local,
		.remote = transfer->remote,
		.offset = chunk * chunk_size,
		.length = MIN(chunk_size, transfer->length - chunk * chunk_size),
		.outward = outward,
	};
	return true;
}

static enum swrc_result copy_range(struct shm_qp *qp, const struct shm_range *range)
{
	dapl_worker_busy(dapl_qp_worker(&qp->base.base));
	return shm_copy_range(qp, range);
}

static bool copy_bounce_buffer(const struct shm_qp *qp, struct swrc_sg_list local, uint32_t offset,
			       struct shm_bounce *bounce, uint32_t size, bool outward)
{
	return outward ? swrc_gather_any(&qp->base.scope, local, offset, bounce->bytes, size) :
			 swrc_scatter_any(&qp->base.scope, local, offset, bounce->bytes, size);
}

/* Without cross-memory attach: asks the requester for one piece at a time. */
static enum swrc_result bounce_range(struct shm_qp *qp, uint32_t psn, const struct shm_range *range)
{
	struct shm_bounce *bounce = &qp->our_side->bounce;
	struct shm_rendezvous *state = &qp->rendezvous;

	for (; state->bounced < range->length; state->bounce_asked = false) {
		const uint32_t offset = range->offset + state->bounced;
		const uint32_t size = MIN(SHM_BOUNCE_SIZE, range->length - state->bounced);

		if (!state->bounce_asked) {
			if (range->outward &&
			    !copy_bounce_buffer(qp, range->local, offset, bounce, size, true))
				return SWRC_BAD_LOCAL_MEMORY;
			atomic_store(&qp->our_side->reaches_peer, false);
			atomic_store(&bounce->psn, psn);
			atomic_store(&bounce->offset, offset);
			atomic_store(&bounce->size, size);
			atomic_store(&bounce->asked, ++state->bounce_serial);
			state->bounce_asked = true;
			shm_notify(qp);
		}
		if (atomic_load(&bounce->answered) != state->bounce_serial)
			return SWRC_BLOCKED;
		if (atomic_load(&bounce->failed))
			return SWRC_BAD_REMOTE_MEMORY;
		if (!range->outward &&
		    !copy_bounce_buffer(qp, range->local, offset, bounce, size, false))
			return SWRC_BAD_LOCAL_MEMORY;
		state->bounced += size;
	}
	state->bounced = 0;
	return SWRC_DONE;
}

bool shm_rendezvous_bounce(struct shm_qp *qp, const struct dapl_wr *wr)
{
	struct shm_bounce *bounce = &qp->their_side->bounce;
	const uint32_t serial = atomic_load(&bounce->asked);
	const enum swrc_op op = swrc_wr_op(wr);
	uint32_t size;

	if (serial == atomic_load(&bounce->answered) ||
	    atomic_load(&bounce->psn) != swrc_wr_psn(wr))
		return false;
	size = atomic_load(&bounce->size);
	atomic_store(&bounce->failed,
		     size > SHM_BOUNCE_SIZE ||
			     !copy_bounce_buffer(qp, swrc_wr_sg_list(wr, swrc_requester_access(op)),
						 atomic_load(&bounce->offset), bounce, size,
						 op != SWRC_READ));
	atomic_store(&bounce->answered, serial);
	shm_notify(qp);
	return true;
}

static enum swrc_result serve_chunk(struct shm_qp *qp, const struct swrc_transfer *transfer,
				    uint32_t chunk_size, uint32_t chunk)
{
	struct shm_range range;
	enum swrc_result result;

	if (!chunk_range(transfer, chunk_size, chunk, transfer->op == SWRC_READ, &range))
		return SWRC_BAD_PACKET;
	result = copy_range(qp, &range);
	return result == SWRC_DECLINED ? bounce_range(qp, transfer->psn, &range) : result;
}

/* The chunks before @first are the responder's from the start. */
static void offer_chunks(struct shm_qp *qp, uint32_t psn, struct swrc_sg_list local,
			 uint32_t chunk_size, uint32_t first, uint32_t count)
{
	struct shm_chunks *chunks = &qp->our_side->chunks;
	struct shm_rendezvous *state = &qp->rendezvous;

	state->open = true;
	state->psn = psn;
	state->chunk_size = chunk_size;
	state->chunks = count;
	state->claimed = first;
	state->copied = 0;
	atomic_store_explicit(&chunks->chunk_size, chunk_size, memory_order_relaxed);
	atomic_store_explicit(&chunks->segment_count, local.count, memory_order_relaxed);
	memcpy(chunks->segments, local.segments, local.count * sizeof(*local.segments));
	/* Orders those fields before the claims; pairs with claim(). */
	atomic_store_explicit(&chunks->claims,
			      pack((struct claims){ psn, (uint16_t)first, (uint16_t)count }),
			      memory_order_release);
}

static bool are_disjoint(const struct shm_qp *qp, const struct dapl_wr *one,
			 const struct dapl_wr *other)
{
	uintptr_t a, b;

	if (one->segment_count != 1 || other->segment_count != 1)
		return false;
	a = (uintptr_t)swrc_lookup(&qp->base.scope, one->segments, 0);
	b = (uintptr_t)swrc_lookup(&qp->base.scope, other->segments, 0);
	return a + one->length <= b || b + other->length <= a;
}

/* Offers the requester the whole of the next message, if that is a send with a buffer of its own.
 */
static bool offer_next_message(struct shm_qp *qp, uint32_t psn)
{
	const struct shm_cursor *here = &qp->rx[SWRC_REQUESTS];
	const struct shm_cursor next = { here->ring, here->record + 1 };
	const struct dapl_wr *wr = dapl_oldest_receive(&qp->base.base);
	const volatile struct swrc_rendezvous *rendezvous;
	struct swrc_header header;

	if (!shm_ring_has(&next, psn) || !wr->next || !are_disjoint(qp, wr, wr->next))
		return false;
	header = shm_ring_header(&next);
	rendezvous = (const volatile void *)shm_payload_at(&next, psn, &header);
	if (header.op != SWRC_SEND || !(header.flags & SWRC_RENDEZVOUS) ||
	    rendezvous->length > MIN(SHM_WHOLE_MESSAGE_MAX, wr->next->length))
		return false;
	offer_chunks(qp, psn + shm_span(header.size), swrc_wr_sg_list(wr->next, 0), WHOLE, 0, 1);
	return true;
}

static void offer_half(struct shm_qp *qp, const struct swrc_transfer *transfer)
{
	const uint32_t size = MIN((transfer->length / 2 + PAGE) & ~(PAGE - 1), CHUNK_SIZE_MAX);

	offer_chunks(qp, transfer->psn, transfer->local, size, 1,
		     (transfer->length - 1) / size + 1);
	if (transfer->length >= SHM_WAKE_TO_SHARE_MIN)
		shm_notify(qp);
}

/* Returns false while the chunks that the requester has claimed are still under way. */
static bool collect_requester_chunks(struct shm_chunks *chunks, struct shm_rendezvous *state)
{
	const uint64_t copied = atomic_load_explicit(&chunks->copied, memory_order_acquire);

	if (copied >> 32 != state->psn)
		return false;
	/* PSNs wrap, so the word is set to one that no rendezvous has: an odd one. */
	atomic_store_explicit(&chunks->copied, UINT64_MAX, memory_order_relaxed);
	/* If the requester failed, this side copies those chunks again, which shows the cause. */
	if ((uint32_t)copied == state->chunks - state->claimed)
		state->copied = state->chunks;
	state->claimed = state->chunks;
	return true;
}

enum swrc_result shm_rendezvous_serve(struct shm_qp *qp, const struct swrc_transfer *transfer)
{
	struct shm_chunks *chunks = &qp->our_side->chunks;
	struct shm_rendezvous *state = &qp->rendezvous;
	enum swrc_result result;
	uint32_t chunk;

	if (!state->open) {
		state->ahead = transfer->op == SWRC_SEND &&
			       transfer->length < SHM_WHOLE_MESSAGE_MAX &&
			       offer_next_message(qp, transfer->psn);
		if (!state->ahead)
			offer_half(qp, transfer);
	}
	if (state->ahead) {
		result = serve_chunk(qp, transfer, WHOLE, 0);
		state->ahead = result == SWRC_BLOCKED;
		return result;
	}
	if (state->psn != transfer->psn)
		return SWRC_BAD_PACKET;

	while (state->copied < state->chunks) {
		if (state->copied < state->claimed) {
			result = serve_chunk(qp, transfer, state->chunk_size, state->copied);
			if (result)
				return result;
			state->copied++;
		} else if (claim(chunks, state->psn, true, &chunk)) {
			state->claimed++;
		} else if (!collect_requester_chunks(chunks, state)) {
			return SWRC_BLOCKED;
		}
	}
	state->open = false;
	return SWRC_DONE;
}

bool shm_rendezvous_help(struct shm_qp *qp, const struct dapl_wr *wr)
{
	struct shm_chunks *chunks = &qp->their_side->chunks;
	const enum swrc_op op = swrc_wr_op(wr);
	DAT_LMR_TRIPLET segments[SWRC_SEGMENTS_MAX];
	struct swrc_transfer transfer = {
		.psn = swrc_wr_psn(wr),
		.length = wr->length - SWRC_TAIL,
		.local = swrc_wr_sg_list(wr, swrc_requester_access(op)),
		.remote = { segments, 0, swrc_responder_access(op) },
	};
	uint32_t chunk, chunk_size, count, copied = 0;
	struct shm_range range;

	if (!SHM_SHARE_COPY || !atomic_load_explicit(&qp->peer->reachable, memory_order_relaxed) ||
	    !claim(chunks, transfer.psn, false, &chunk))
		return false;
	chunk_size = atomic_load_explicit(&chunks->chunk_size, memory_order_relaxed);
	count = atomic_load_explicit(&chunks->segment_count, memory_order_relaxed);
	transfer.remote.count = MIN(count, SWRC_SEGMENTS_MAX);
	memcpy(segments, chunks->segments, transfer.remote.count * sizeof(*segments));

	/* It goes on to the end, even after a failure, since the responder awaits a single count.
	 */
	do
		copied += chunk_range(&transfer, chunk_size, chunk, op != SWRC_READ, &range) &&
			  !copy_range(qp, &range);
	while (claim(chunks, transfer.psn, false, &chunk));
	/* Orders the copies before the count; pairs with collect_requester_chunks(). */
	atomic_store_explicit(&chunks->copied, (uint64_t)transfer.psn << 32 | copied,
			      memory_order_release);
	shm_notify(qp);
	return true;
}
