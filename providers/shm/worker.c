/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of a group's QPs are polled and which are armed, and the doorbells of the armed ones. */
#include "providers/shm/ring.h"
#include "providers/shm/tuning.h"

/* By then a packet that was written without a doorbell is visible. See shm_notify(). */
#define SECOND_LOOK_AFTER DAPL_MILLISECOND

static struct shm_worker *shm_worker(struct dapl_worker *worker)
{
	return container_of(worker, struct shm_worker, base);
}

static struct shm_worker *worker_of(const struct shm_qp *qp)
{
	return shm_worker(dapl_qp_worker(&qp->base.base));
}

/* Each arming has a new value, so that the peer rings again. */
static void set_armed(struct shm_qp *qp, bool armed)
{
	if (!armed && !(qp->arming & 1))
		return;
	qp->arming = armed ? (qp->arming + 1) | 1 : qp->arming + 1;
	atomic_store_explicit(&qp->our_side->arming, qp->arming, memory_order_relaxed);
}

NOINLINE void shm_qp_activate(struct shm_qp *qp)
{
	struct shm_worker *worker = worker_of(qp);

	list_move(&worker->active, &qp->node);
	qp->is_active = true;
	qp->used = true;
	if (!worker->is_armed)
		set_armed(qp, false);
}

static bool serve_and_activate(struct shm_qp *qp)
{
	const bool found = shm_serve_fully(qp);

	qp->used |= found;
	if (found && !qp->is_active)
		shm_qp_activate(qp);
	return found;
}

static void mark_just_armed(struct shm_worker *worker, struct shm_qp *qp, uint64_t now)
{
	list_move(&worker->just_armed, &qp->node);
	qp->armed_at = now;
}

static void update_has_inactive(struct shm_worker *worker)
{
	worker->has_inactive = worker->qp_count > SHM_FEW_QPS || !list_empty(&worker->idle) ||
			       !list_empty(&worker->just_armed) || !list_empty(&worker->armed);
}

void shm_worker_init(struct dapl_worker *base)
{
	struct shm_worker *worker = shm_worker(base);

	list_init(&worker->active);
	list_init(&worker->idle);
	list_init(&worker->just_armed);
	list_init(&worker->armed);
	worker->is_armed = true;
}

/* A connection's segment starts armed, so whatever the peer has sent has rung a doorbell. */
void shm_worker_add(struct shm_qp *qp)
{
	struct shm_worker *worker = worker_of(qp);

	qp->arming = 1;
	list_append(&worker->armed, &qp->node);
	if (++worker->qp_count <= SHM_FEW_QPS)
		shm_qp_activate(qp);
	update_has_inactive(worker);
}

void shm_worker_remove(struct shm_qp *qp)
{
	list_remove(&qp->node);
	worker_of(qp)->qp_count--;
}

void shm_worker_merge(struct dapl_worker *into_base, struct dapl_worker *from_base)
{
	struct shm_worker *into = shm_worker(into_base), *from = shm_worker(from_base);

	ASSERT(into->is_armed && from->is_armed && list_empty(&from->idle));
	list_splice(&into->active, &from->active);
	list_splice(&into->just_armed, &from->just_armed);
	list_splice(&into->armed, &from->armed);
	into->qp_count += from->qp_count;
	from->qp_count = 0;
	update_has_inactive(into);
}

/* Only the active QPs are disarmed at once, so neither direction costs more for idle ones. */
void shm_worker_arm(struct dapl_worker *base, bool armed)
{
	struct shm_worker *worker = shm_worker(base);

	worker->is_armed = armed;
	list_for_each(&worker->active, struct shm_qp, qp, node)
		set_armed(qp, armed);
	if (!armed)
		return;
	list_for_each(&worker->idle, struct shm_qp, qp, node)
		set_armed(qp, true);
	/* Orders the armings before the sweep's loads of the rings; pairs with shm_wake_peer(). */
	atomic_thread_fence(memory_order_seq_cst);
}

static bool sweep_inactive(struct shm_worker *worker)
{
	const uint64_t now = dapl_now();
	struct shm_qp *qp;
	bool found = false;

	while ((qp = list_first(&worker->just_armed, struct shm_qp, node)) &&
	       now - qp->armed_at >= SECOND_LOOK_AFTER) {
		list_move(&worker->armed, &qp->node);
		found |= serve_and_activate(qp);
	}
	while ((qp = list_first(&worker->idle, struct shm_qp, node))) {
		mark_just_armed(worker, qp, now);
		found |= serve_and_activate(qp);
	}
	return found;
}

bool shm_worker_sweep(struct dapl_worker *base)
{
	struct shm_worker *worker = shm_worker(base);
	bool found = false;

	ASSERT(worker->is_armed);
	list_for_each(&worker->active, struct shm_qp, qp, node) {
		found |= serve_and_activate(qp);
		/* This side will not poll long enough to report a stall. */
		if (dapl_oldest_request(&qp->base.base))
			shm_report_stall(qp, SHM_DOORBELL_WORK);
	}
	return (worker->has_inactive && sweep_inactive(worker)) || found;
}

static void deactivate_unused(struct shm_worker *worker)
{
	list_for_each_safe(&worker->active, struct shm_qp, qp, node) {
		qp->is_active = qp->used || dapl_oldest_request(&qp->base.base);
		qp->used = false;
		if (qp->is_active)
			continue;
		if (worker->is_armed)
			mark_just_armed(worker, qp, dapl_now());
		else
			list_move(&worker->idle, &qp->node);
	}
}

static struct shm_qp *first_armed(const struct shm_worker *worker)
{
	struct shm_qp *qp = list_first(&worker->just_armed, struct shm_qp, node);

	return qp ?: list_first(&worker->armed, struct shm_qp, node);
}

/* One idle QP gets a look in each poll, so idle connections cost a busy one almost nothing. */
NOINLINE void shm_worker_poll_inactive(struct shm_worker *worker)
{
	struct shm_qp *qp = list_first(&worker->idle, struct shm_qp, node);

	if (worker->qp_count <= SHM_FEW_QPS || !SHM_POLLS_BEFORE_IDLE) {
		qp = qp ?: first_armed(worker);
		if (qp)
			shm_qp_activate(qp);
		update_has_inactive(worker);
		return;
	}
	if (qp && shm_has_request(qp))
		shm_qp_activate(qp);
	else if (qp)
		list_move(&worker->idle, &qp->node);

	if (++worker->polls % SHM_POLLS_PER_DISARM)
		return;
	if (worker->polls % SHM_POLLS_BEFORE_IDLE == 0)
		deactivate_unused(worker);
	/* The timer that sweeps leaves a group alone while it is polled, even if it is armed. */
	if (worker->is_armed && !list_empty(&worker->just_armed))
		sweep_inactive(worker);
	qp = first_armed(worker);
	if (qp && !worker->is_armed) {
		set_armed(qp, false);
		list_move(&worker->idle, &qp->node);
	}
}

/* A full socket has doorbells enough, and the connection manager notices a closed one. */
void shm_doorbell_ring(struct shm_qp *qp, enum shm_doorbell doorbell)
{
	struct sockcm_buffer message;

	message.length = 1;
	message.fd_count = 0;
	message.bytes[0] = (uint8_t)doorbell;
	sockcm_write(qp->socket, &message);
}

NOINLINE void shm_wake_peer(struct shm_qp *qp)
{
	uint32_t arming;

	/* Orders this side's stores before the load of the arming; pairs with shm_worker_arm(). */
	atomic_thread_fence(memory_order_seq_cst);
	arming = atomic_load_explicit(&qp->their_side->arming, memory_order_relaxed);
	if (arming & 1 && arming != qp->rung_for) {
		qp->rung_for = arming;
		shm_doorbell_ring(qp, SHM_DOORBELL_WORK);
	}
}

COLD void shm_report_stall(struct shm_qp *qp, enum shm_doorbell doorbell)
{
	if (qp->stall_reported || shm_peer_is_armed(qp))
		return;
	qp->stall_reported = true;
	shm_doorbell_ring(qp, doorbell);
}

void shm_doorbell_received(struct shm_qp *qp, enum shm_doorbell doorbell)
{
	struct shm_worker *worker;

	dapl_qp_lock(&qp->base.base);
	worker = worker_of(qp);
	shm_qp_activate(qp);
	if (worker->is_armed) {
		set_armed(qp, true);
		/* Orders the arming before the loads of the rings; pairs with shm_wake_peer(). */
		atomic_thread_fence(memory_order_seq_cst);
	} else if (doorbell == SHM_DOORBELL_STALL) {
		dapl_worker_stalled(&worker->base);
	}
	shm_serve_fully(qp);
}
