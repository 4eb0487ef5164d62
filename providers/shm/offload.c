/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses a request's protocol, times the large ones, and copies RDMA directly. */
#include "providers/shm/shm.h"
#include "providers/shm/tuning.h"

#define WORD 8U
/* The ring holds much of a message, but a reader this many times slower than the writer is asleep.
 */
#define READER_LAG_MAX 4U

/* Elsewhere, as on POWER, the kernel may store an aligned word in halves. */
#if defined(__x86_64__) || defined(__aarch64__)
#define KERNEL_STORES_WORDS_WHOLE true
#else
#define KERNEL_STORES_WORDS_WHOLE false
#endif

static DAT_LMR_TRIPLET remote_of(const struct dapl_wr *wr)
{
	return (DAT_LMR_TRIPLET){ wr->remote_address, wr->length, wr->remote_key };
}

/*
 * The kernel stores eight bytes at once, and fewer perhaps a byte at a time. So it can close only a
 * write whose tail is aligned words, as swrc_place() would.
 */
static bool kernel_can_close(const struct shm_qp *qp, const struct dapl_wr *wr)
{
	const DAT_LMR_TRIPLET remote = remote_of(wr);
	const uintptr_t start = (uintptr_t)swrc_lookup(&qp->peer_scope, &remote, 0);

	return wr->length == 1 ||
	       (KERNEL_STORES_WORDS_WHOLE && (wr->length == WORD || wr->length >= SWRC_TAIL) &&
		(start + wr->length) % WORD == 0);
}

/* It must not overtake anything, and is worth a system call only if the peer would need waking. */
static bool can_copy_direct(struct shm_qp *qp, const struct dapl_wr *wr)
{
	if ((wr->op != DAPL_OP_WRITE && wr->op != DAPL_OP_READ) || !shm_peer_is_armed(qp) ||
	    !atomic_load_explicit(&qp->peer->reachable, memory_order_relaxed) || !wr->length ||
	    wr->length > SHM_DIRECT_SIZE_MAX || wr != dapl_oldest_request(&qp->base.base) ||
	    !atomic_load_explicit(&qp->their_side->attached, memory_order_acquire))
		return false;
	if (swrc_unacked(&qp->base, SWRC_REQUESTS))
		shm_read_ack(qp, SWRC_REQUESTS);
	return !swrc_unacked(&qp->base, SWRC_REQUESTS) &&
	       (wr->op == DAPL_OP_READ || kernel_can_close(qp, wr));
}

/*
 * AMD's "rep movsb", with which the kernel copies, goes a byte at a time if the target's offset in
 * its page is just above the source's. So the source is put a cache line off from the target.
 */
static unsigned char *tail_source(unsigned char buffer[static CACHE_LINE_PAIR + SWRC_TAIL],
				  uintptr_t target)
{
	return buffer + (target + SHM_LINE - (uintptr_t)buffer) % CACHE_LINE_PAIR;
}

/* The tail passes through a buffer of its own, so that no segment's end splits a word. */
enum swrc_result shm_copy_direct(struct shm_qp *qp, const struct dapl_wr *wr)
{
	const enum swrc_op op = swrc_wr_op(wr);
	const DAT_LMR_TRIPLET remote = remote_of(wr);
	const bool is_inline = wr->transport_data & SWRC_WR_INLINE;
	const uint32_t body = wr->length - MIN(wr->length, SWRC_TAIL);
	unsigned char buffer[CACHE_LINE_PAIR + SWRC_TAIL];
	unsigned char *tail =
		tail_source(buffer, (uintptr_t)swrc_lookup(&qp->peer_scope, &remote, 0) + body);
	const struct shm_range range = {
		.local = swrc_wr_sg_list(wr, swrc_requester_access(op)),
		.remote = { &remote, 1, swrc_responder_access(op) },
		.length = wr->length,
		.outward = op == SWRC_WRITE,
		.tail = tail,
		.tail_size = wr->length - body,
		.inline_data = is_inline ? (const unsigned char *)wr->segments : NULL,
	};
	enum swrc_result result;

	if (is_inline)
		memcpy(tail, range.inline_data + body, range.tail_size);
	else if (range.outward &&
		 !swrc_gather(&qp->base.scope, range.local, body, tail, range.tail_size))
		return SWRC_BAD_LOCAL_MEMORY;
	result = shm_copy_range(qp, &range);
	if (!result && !range.outward &&
	    !swrc_scatter(&qp->base.scope, range.local, body, tail, range.tail_size))
		return SWRC_BAD_LOCAL_MEMORY;
	return result;
}

/* A cost says something of the protocol only while both processes poll. */
static bool can_measure(const struct shm_qp *qp, const struct dapl_wr *wr)
{
	return SHM_SELECT_BY_COST && wr->op != DAPL_OP_READ && shm_costs_cover(wr->length) &&
	       !(qp->arming & 1) && !shm_peer_is_armed(qp);
}

static enum swrc_protocol select_by_cost(struct shm_qp *qp, const struct dapl_wr *wr)
{
	struct shm_selection *selection = &qp->selection;
	const struct swrc_tx *tx = &qp->base.tx[SWRC_REQUESTS];

	/* A request that is blocked is asked about again, and must count once. */
	if (selection->wr != wr || selection->psn != tx->psn) {
		selection->wr = wr;
		selection->psn = tx->psn;
		selection->protocol = shm_costs_select(qp->costs, wr->length);
	}
	if (selection->protocol == SWRC_BY_RENDEZVOUS)
		return SWRC_BY_RENDEZVOUS;
	/* Its packets would wait behind a rendezvous, and that time would be put down to the ring.
	 */
	if (qp->base.rendezvous_awaited)
		return SWRC_NOT_YET;
	selection->timed = wr;
	selection->start = dapl_now();
	selection->acked = tx->acked;
	return SWRC_BY_PACKETS;
}

NOINLINE enum swrc_protocol shm_choose(struct shm_qp *qp, const struct dapl_wr *wr)
{
	if (can_copy_direct(qp, wr))
		return SWRC_BY_DIRECT_COPY;
	if (wr->length < SHM_SELECT_SIZE_MIN ||
	    !atomic_load_explicit(&qp->their_side->reaches_peer, memory_order_relaxed))
		return SWRC_BY_PACKETS;
	if (can_measure(qp, wr))
		return select_by_cost(qp, wr);
	if (qp->selection.timed == wr)
		qp->selection.timed = NULL;
	return wr->length < SHM_RENDEZVOUS_SIZE_MIN ? SWRC_BY_PACKETS : SWRC_BY_RENDEZVOUS;
}

/* The slower of the writer and the reader sets the pace, so the time is scaled to what is acked. */
void shm_fragments_sent(struct shm_qp *qp, const struct dapl_wr *wr)
{
	struct shm_selection *selection = &qp->selection;
	uint64_t writing;
	uint32_t acked;

	if (selection->timed != wr)
		return;
	selection->timed = NULL;
	writing = dapl_now() - selection->start;
	shm_read_ack(qp, SWRC_REQUESTS);
	acked = MIN(qp->base.tx[SWRC_REQUESTS].acked - selection->acked, wr->length);
	shm_costs_record(qp->costs, wr->length, SWRC_BY_PACKETS,
			 writing * wr->length / MAX(acked, wr->length / READER_LAG_MAX));
}

NOINLINE void shm_rendezvous_done(struct shm_qp *qp, const struct dapl_wr *wr)
{
	struct shm_selection *selection = &qp->selection;

	if (selection->timed != wr)
		return;
	selection->timed = NULL;
	shm_costs_record(qp->costs, wr->length, SWRC_BY_RENDEZVOUS,
			 (dapl_now() - selection->start) / selection->messages);
}

static bool help_timed(struct shm_qp *qp, const struct dapl_wr *wr, uint32_t messages)
{
	uint64_t start;

	if (!wr || !(wr->transport_data & SWRC_WR_RENDEZVOUS))
		return false;
	start = dapl_now();
	if (!shm_rendezvous_help(qp, wr))
		return false;
	if (wr->op != DAPL_OP_READ) {
		qp->selection.timed = wr;
		qp->selection.start = start;
		qp->selection.messages = messages;
	}
	return true;
}

/* While this side copies the second of two messages, the responder copies the first. */
NOINLINE bool shm_help(struct shm_qp *qp, const struct dapl_wr *oldest)
{
	return qp->base.sq_state == SWRC_SQ_READY &&
	       (help_timed(qp, oldest, 1) || help_timed(qp, oldest->next, 2) ||
		shm_rendezvous_bounce(qp, oldest));
}
