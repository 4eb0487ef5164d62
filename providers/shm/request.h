/* SPDX-License-Identifier: BSD-2-Clause */
/* What the sending of a request and its completion share. */
#ifndef SHM_REQUEST_H
#define SHM_REQUEST_H

#include "providers/shm/shm.h"

/*
 * A request's transport_data is its ticket: the ring position after it, plus these in the bits that
 * a position does not use. The upper half is the number of the receive that a send will fill.
 */
enum ticket_flags {
	ENDS_WITH_RECEIVE = 0x01, /* copied, so it is complete once its receive is posted */
	ENDS_WITH_RESPONSE = 0x02,
	ENDS_IN_TURN = 0x04,
	BY_REFERENCE = 0x08,
	INLINE_DATA = 0x10, /* its bytes have taken the place of its segments */
	TIMED = 0x20,	    /* it goes through the ring by choice, and is not wholly sent */
	STALLED = 0x40,	    /* on that way, so it starts again by reference */
};

static ALWAYS_INLINE uint32_t ticket_position(const struct dapl_wr *wr)
{
	return (uint32_t)wr->transport_data & ~(SHM_GRAIN - 1);
}

static ALWAYS_INLINE enum shm_op wire_op(enum dapl_op op)
{
	switch (op) {
	case DAPL_OP_WRITE:
	case DAPL_OP_WRITE_IMMEDIATE:
		return SHM_WRITE;
	case DAPL_OP_READ:
		return SHM_READ;
	case DAPL_OP_FETCH_ADD:
		return SHM_FETCH_ADD;
	case DAPL_OP_COMPARE_SWAP:
		return SHM_COMPARE_SWAP;
	default:
		return SHM_SEND;
	}
}

static ALWAYS_INLINE bool peer_is_open(const struct dapl_qp *qp)
{
	return atomic_load_explicit(&qp->their_side->closure, memory_order_relaxed) == SHM_OPEN;
}

static ALWAYS_INLINE bool has_receive(const struct dapl_qp *qp, uint32_t number)
{
	return dapl_reached(qp->receives_known, number) && peer_is_open(qp);
}

static ALWAYS_INLINE void look_at_target(struct dapl_qp *qp)
{
	shm_writer_refresh(&qp->requests_out);
	shm_learn_receives(
		qp, atomic_load_explicit(&qp->their_side->receives_posted, memory_order_relaxed));
}

static ALWAYS_INLINE bool place_fetched(const struct dapl_qp *qp, const struct dapl_wr *wr,
					uint32_t offset, const unsigned char *from, uint32_t size)
{
	return shm_place(&qp->own, (struct shm_party){ wr->segments, wr->segment_count },
			 shm_initiator_access(SHM_READ), offset, from, size);
}

/* initiator.c */
/* Sends what it can of the requests that wait. Returns whether it wrote a record. */
bool shm_send_queued(struct dapl_qp *qp);

/* retire.c */
/* Reports the requests that are known to be complete, and returns whether there were any. */
bool shm_retire_completed(struct dapl_qp *qp);
void shm_fail_request(struct dapl_qp *qp, struct dapl_wr *wr, DAT_DTO_COMPLETION_STATUS status);

#endif
