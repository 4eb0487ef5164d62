/* SPDX-License-Identifier: BSD-2-Clause */
/* A QP's life, and which QPs get served when. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Up to this many QPs are all polled every time. */
#define FEW_QPS 8
#define POLLS_BETWEEN_COOLINGS 8192
/* Some tens of microseconds: far longer than a polling peer takes. */
#define POLLS_BEFORE_DOUBT 4096

int shm_qp_create(const struct dapl_qp_spec *spec, struct dapl_qp **result)
{
	struct dapl_device *device = spec->pd->device;
	struct dapl_qp *qp = malloc(sizeof(*qp));

	if (!qp)
		return ENOMEM;
	*qp = (struct dapl_qp){
		.ep = spec->ep,
		.device = device,
		.shared = spec->device_srq,
		.own = { device->board, spec->pd->id, shm_next_id(device) },
	};
	list_init(&qp->node);
	list_init(&qp->starved_node);
	*result = qp;
	return 0;
}

/* Closing its link has done the rest. */
void shm_qp_destroy(struct dapl_qp *qp)
{
	free(qp);
}

static void move_to(struct dapl_qp *qp, bool hot)
{
	list_remove(&qp->node);
	list_append(hot ? &qp->device->hot : &qp->device->cold, &qp->node);
	qp->is_hot = hot;
}

NOINLINE void shm_qp_warm(struct dapl_qp *qp)
{
	qp->used = true;
	move_to(qp, true);
}

void shm_qp_attach(struct dapl_qp *qp, struct shm_shared_area *area, bool dialled,
		   struct shm_peer *peer, const struct shm_hello *theirs)
{
	const size_t us = dialled ? 0 : 1, them = 1 - us;

	qp->peer = peer;
	qp->theirs = (struct shm_scope){ peer->board, theirs->pd, theirs->qp };
	qp->our_side = &area->sides[us];
	qp->their_side = &area->sides[them];
	qp->requests_in.ring = &area->requests[them];
	qp->responses_in.ring = &area->responses[them];
	qp->requests_out.next.ring = &area->requests[us];
	qp->requests_out.published = &qp->their_side->requests_taken;
	qp->responses_out.next.ring = &area->responses[us];
	qp->responses_out.published = &qp->their_side->responses_taken;
	atomic_store(&qp->our_side->attached, true);
	atomic_store(&qp->our_side->reaches_peer, peer->reachable);
	atomic_store(&qp->our_side->receives_posted, qp->receives_posted);
	qp->connected = true;
	move_to(qp, ++qp->device->qp_count <= FEW_QPS);
}

static ALWAYS_INLINE bool serve(struct dapl_qp *qp, uint32_t budget)
{
	bool found = false;

	/* Both lines then arrive together. For a record of one line, this measures slower. */
	if (qp->last_took_two_lines)
		__builtin_prefetch(&shm_record_at(&qp->requests_in)->message[SHM_FIRST_LINE_MAX]);
	if (shm_ring_peek(&qp->requests_in))
		found = shm_serve_requests(qp, budget);
	if (dapl_oldest_request(qp->ep))
		found |= shm_advance_requests(qp);
	return found;
}

/* Whatever is written after this has started brings a doorbell of its own. */
static NOINLINE bool serve_fully(struct dapl_qp *qp)
{
	const bool found = serve(qp, SHM_SLOTS);

	if (found && !qp->is_hot)
		shm_qp_warm(qp);
	return found;
}

/* The peer has been told that the sends in the ring succeeded, so they are still delivered. */
static void wind_up(struct dapl_qp *qp)
{
	qp->closing = true;
	serve_fully(qp);
}

void shm_qp_detach(struct dapl_qp *qp, bool broken)
{
	atomic_store(&qp->our_side->closure, broken ? SHM_BROKEN : SHM_DISCONNECTED);
	shm_await_peer_copy(qp);
	wind_up(qp);
	list_remove(&qp->node);
	list_remove(&qp->starved_node);
	qp->device->qp_count--;
	qp->connected = false;
}

void shm_qp_hung_up(struct dapl_qp *qp)
{
	const bool broken = atomic_load(&qp->their_side->closure) == SHM_BROKEN;

	wind_up(qp);
	if (broken)
		shm_report_refusal(qp);
	dapl_connection_ended(qp->connection, broken ? DAPL_END_BROKEN : DAPL_END_DISCONNECTED,
			      dapl_no_bytes);
}

COLD void shm_qp_break(struct dapl_qp *qp)
{
	qp->failed = true;
	dapl_connection_ended(qp->connection, DAPL_END_BROKEN, dapl_no_bytes);
}

/* A full socket holds bells enough, and a closed one is noticed elsewhere. */
static void ring_bell(struct dapl_qp *qp, enum shm_bell bell)
{
	const unsigned char byte = (unsigned char)bell;

	/* send() would be a cancellation point, with the lock held. */
	syscall(SYS_sendto, qp->stream->fd, &byte, sizeof(byte), MSG_NOSIGNAL, NULL, 0);
}

NOINLINE void shm_wake_sleeper(struct dapl_qp *qp)
{
	uint32_t poll_mode;

	atomic_thread_fence(memory_order_seq_cst);
	poll_mode = atomic_load_explicit(&qp->theirs.board->poll_mode, memory_order_relaxed);
	if (poll_mode & 1 && poll_mode != qp->rung_for) {
		qp->rung_for = poll_mode;
		ring_bell(qp, SHM_BELL_WAKE);
	}
}

void shm_set_poll_mode(struct dapl_device *device, bool polling)
{
	/* Counted privately: a peer could have scribbled on the board. */
	device->poll_mode = polling ? (device->poll_mode | 1) + 1 : (device->poll_mode + 1) | 1;
	atomic_store_explicit(&device->board->poll_mode, device->poll_mode, memory_order_relaxed);
	atomic_thread_fence(memory_order_seq_cst);
}

void shm_answer_bell(struct dapl_qp *qp, enum shm_bell bell)
{
	struct dapl_device *device = qp->device;

	if (device->poll_mode & 1)
		shm_set_poll_mode(device, false);
	else if (bell == SHM_BELL_DOUBT)
		dapl_poll_mode_stalled(device->adapter);
	serve_fully(qp);
}

/* A peer that claims to poll may have stopped, and would find out only at its next check. */
static COLD void prod(struct dapl_qp *qp, enum shm_bell bell)
{
	if (qp->prodded || shm_peer_sleeps(qp))
		return;
	qp->prodded = true;
	ring_bell(qp, bell);
}

bool shm_sweep(struct dapl_device *device)
{
	bool found = false;

	list_for_each(&device->hot, struct dapl_qp, qp, node) {
		found |= serve_fully(qp);
		if (dapl_oldest_request(qp->ep))
			prod(qp, SHM_BELL_WAKE);
	}
	list_for_each_safe(&device->cold, struct dapl_qp, qp, node)
		found |= serve_fully(qp);
	return found;
}

static void cool_down(struct dapl_device *device)
{
	list_for_each_safe(&device->hot, struct dapl_qp, qp, node) {
		if (!qp->used && !dapl_oldest_request(qp->ep))
			move_to(qp, false);
		qp->used = false;
	}
}

/* One cold QP gets a look in each poll, so idle connections cost a busy one almost nothing. */
static NOINLINE bool tend_the_many(struct dapl_device *device)
{
	struct dapl_qp *qp = list_first(&device->cold, struct dapl_qp, node);

	if (device->qp_count > FEW_QPS && ++device->polls % POLLS_BETWEEN_COOLINGS == 0)
		cool_down(device);
	if (!qp)
		return false;
	if (device->qp_count > FEW_QPS && !shm_ring_peek(&qp->requests_in)) {
		move_to(qp, false);
		return false;
	}
	shm_qp_warm(qp);
	return serve_fully(qp);
}

static COLD void waited_long(struct dapl_qp *qp)
{
	const struct dapl_wr *oldest = dapl_oldest_request(qp->ep);

	/* A send may well wait for its receive, and a long transfer for its copy. */
	if (oldest && oldest->op != DAPL_OP_SEND && oldest->length <= SHM_RING_SIZE)
		prod(qp, SHM_BELL_DOUBT);
}

bool shm_progress(struct dapl_device *device)
{
	bool found = false;

	list_for_each(&device->hot, struct dapl_qp, qp, node) {
		found |= serve(qp, SHM_RECORDS_PER_POLL);
		if (unlikely(qp->polls_waited == POLLS_BEFORE_DOUBT))
			waited_long(qp);
	}
	if (unlikely(device->qp_count > FEW_QPS || !list_empty(&device->cold)))
		found |= tend_the_many(device);
	return found;
}
