/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a packet lies in a ring, and how it is published. Neither side uses an atomic operation. */
#ifndef SHM_RING_H
#define SHM_RING_H

#include "providers/shm/shm.h"

/* How far a packet moves its stream's PSN. */
static ALWAYS_INLINE uint32_t shm_span(uint32_t size)
{
	return size < SHM_GRAIN ? SHM_GRAIN : (size | (SHM_GRAIN - 1)) + 1;
}

static ALWAYS_INLINE struct shm_record *shm_record_ahead(const struct shm_cursor *cursor,
							 uint32_t distance)
{
	return &cursor->ring->records[(cursor->record + distance) % SHM_RECORDS];
}

static ALWAYS_INLINE struct shm_record *shm_record_at(const struct shm_cursor *cursor)
{
	return shm_record_ahead(cursor, 0);
}

static ALWAYS_INLINE unsigned char *shm_bulk_at(const struct shm_cursor *cursor, uint32_t psn)
{
	return cursor->ring->bulk + psn % SHM_RING_SIZE;
}

static ALWAYS_INLINE unsigned char *shm_payload_at(const struct shm_cursor *cursor, uint32_t psn,
						   const struct swrc_header *header)
{
	struct shm_record *record = shm_record_at(cursor);

	if (header->op < SWRC_WRITE)
		return header->size <= sizeof(record->message) ? record->message :
								 shm_bulk_at(cursor, psn);
	return header->size <= sizeof(record->payload) ? record->payload : shm_bulk_at(cursor, psn);
}

/* The release orders the header and the payload before the stamp; pairs with shm_ring_has(). */
static ALWAYS_INLINE void shm_ring_write(const struct shm_cursor *cursor, uint32_t psn,
					 const struct swrc_header *header, uint32_t credits,
					 uint32_t ack)
{
	struct shm_record *record = shm_record_at(cursor);

	if (header->op >= SWRC_WRITE)
		record->remote = header->remote;
	if (header->op >= SWRC_SEND_INVALIDATE)
		record->value = header->value;
	record->size = (uint16_t)header->size;
	record->op = header->op;
	record->flags = header->flags;
	/* The reader takes these two from a record that it has released, whatever the stamp. */
	atomic_thread_fence(memory_order_release);
	record->credits = credits;
	record->ack = ack;
	atomic_store_explicit(&record->stamp, psn + 1, memory_order_release);
}

static ALWAYS_INLINE bool shm_ring_has(const struct shm_cursor *cursor, uint32_t psn)
{
	return atomic_load_explicit(&shm_record_at(cursor)->stamp, memory_order_acquire) == psn + 1;
}

/* Reads each field once, so that the peer cannot change it after it is checked. */
static ALWAYS_INLINE struct swrc_header shm_ring_header(const struct shm_cursor *cursor)
{
	const volatile struct shm_record *record = shm_record_at(cursor);
	struct swrc_header header = { .size = record->size,
				      .op = record->op,
				      .flags = record->flags };

	if (header.op >= SWRC_WRITE)
		header.remote = (DAT_LMR_TRIPLET){ record->remote.virtual_address,
						   record->remote.segment_length,
						   record->remote.lmr_context };
	if (unlikely(header.op >= SWRC_SEND_INVALIDATE))
		header.value = record->value;
	return header;
}

static ALWAYS_INLINE bool shm_has_request(const struct shm_qp *qp)
{
	return shm_ring_has(&qp->rx[SWRC_REQUESTS], qp->base.rx_psn[SWRC_REQUESTS]);
}

#endif
