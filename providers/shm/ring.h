/* SPDX-License-Identifier: BSD-2-Clause */
/* A ring of records with one writer and one reader, and no atomic operation on either side. */
#ifndef SHM_RING_H
#define SHM_RING_H

#include "common/util.h"
#include "providers/shm/layout.h"

#include <stdbool.h>

#define SHM_RECORDS_AHEAD 4
/* Between core complexes this suits records of two lines, and slows those of one. */
#define SHM_PAIRS_AHEAD 12
#define SHM_PAYLOADS_AHEAD 2
/* A longer copy overwrites whole lines without fetching them, which a prefetch would spoil. */
#define SHM_PREFETCH_SIZE_MAX 2048U

/* The place of a record, which both sides work out from the sizes of those before it. */
struct shm_cursor {
	struct shm_ring *ring;
	uint32_t position;
	uint32_t slot;
};

struct shm_writer {
	struct shm_cursor next;
	uint32_t last_size;
	uint32_t taken;			   /* as far as the writer knows */
	const _Atomic uint32_t *published; /* the reader's own account of what it has taken */
};

static ALWAYS_INLINE uint32_t shm_record_span(uint32_t size)
{
	return size < SHM_GRAIN ? SHM_GRAIN : (size | (SHM_GRAIN - 1)) + 1;
}

static ALWAYS_INLINE struct shm_record *shm_record_ahead(const struct shm_cursor *cursor,
							 uint32_t distance)
{
	return &cursor->ring->records[(cursor->slot + distance) % SHM_SLOTS];
}

static ALWAYS_INLINE struct shm_record *shm_record_at(const struct shm_cursor *cursor)
{
	return shm_record_ahead(cursor, 0);
}

static ALWAYS_INLINE unsigned char *shm_bulk_at(const struct shm_cursor *cursor, uint32_t distance)
{
	return cursor->ring->bulk + (cursor->position + distance) % SHM_RING_SIZE;
}

static ALWAYS_INLINE unsigned char *shm_payload_at(const struct shm_cursor *cursor, enum shm_op op,
						   uint32_t size)
{
	struct shm_record *record = shm_record_at(cursor);

	if (op == SHM_SEND)
		return size <= sizeof(record->message) ? record->message : shm_bulk_at(cursor, 0);
	return size <= sizeof(record->payload) ? record->payload : shm_bulk_at(cursor, 0);
}

static ALWAYS_INLINE void shm_cursor_advance(struct shm_cursor *cursor, uint32_t size)
{
	cursor->position += shm_record_span(size);
	cursor->slot++;
}

/* Old news and nonsense are both ignored. */
static ALWAYS_INLINE void shm_writer_learn(struct shm_writer *writer, uint32_t taken)
{
	if (taken - writer->taken <= writer->next.position - writer->taken)
		writer->taken = taken;
}

static ALWAYS_INLINE void shm_writer_refresh(struct shm_writer *writer)
{
	shm_writer_learn(writer, atomic_load_explicit(writer->published, memory_order_acquire));
}

/* Of the ring, as far as the writer knows. */
static ALWAYS_INLINE uint32_t shm_writer_used(const struct shm_writer *writer)
{
	return writer->next.position - writer->taken;
}

/*
 * Whether a record fits. One that leaves the ring half full asks to be acknowledged, so a writer
 * that has to stop is always woken. A look at the reader costs both a cache miss, so there is none
 * between half full and full.
 */
static ALWAYS_INLINE bool shm_ring_reserve(struct shm_writer *writer, struct shm_header *header)
{
	const uint32_t span = shm_record_span(header->size);
	const uint32_t used = shm_writer_used(writer);

	if (likely(used + span <= SHM_RING_SIZE / 2))
		return true;
	if (used <= SHM_RING_SIZE / 2 || used + span > SHM_RING_SIZE)
		shm_writer_refresh(writer);
	if (shm_writer_used(writer) + span > SHM_RING_SIZE / 2)
		header->flags |= SHM_ACKNOWLEDGE;
	return shm_writer_used(writer) + span <= SHM_RING_SIZE;
}

/* Owning lines in advance keeps stores from queueing. The guess is that sizes repeat. */
static ALWAYS_INLINE void shm_write_ahead(const struct shm_cursor *cursor, uint32_t size)
{
	if (size > SHM_FIRST_LINE_MAX && size <= SHM_SMALL_MAX) {
		const struct shm_record *record = shm_record_ahead(cursor, SHM_PAIRS_AHEAD);

		__builtin_prefetch(record, 1);
		__builtin_prefetch(&record->message[SHM_FIRST_LINE_MAX], 1);
		return;
	}
	__builtin_prefetch(shm_record_ahead(cursor, SHM_RECORDS_AHEAD), 1);
	if (size > SHM_SMALL_MAX && size <= SHM_PREFETCH_SIZE_MAX) {
		const unsigned char *bulk =
			shm_bulk_at(cursor, SHM_PAYLOADS_AHEAD * shm_record_span(size));

		for (uint32_t offset = 0; offset < size; offset += SHM_LINE)
			__builtin_prefetch(bulk + offset, 1);
	}
}

static ALWAYS_INLINE void shm_ring_publish(struct shm_writer *writer, struct shm_header header)
{
	const struct shm_cursor here = writer->next;
	struct shm_record *record = shm_record_at(&here);

	shm_cursor_advance(&writer->next, header.size);
	writer->last_size = header.size;
	record->header = header;
	atomic_store_explicit(&record->stamp, here.position + 1, memory_order_release);
	shm_write_ahead(&here, header.size);
}

/* A record will follow in a moment. For one of several lines, this measures slower. */
static ALWAYS_INLINE void shm_writer_prepare(const struct shm_writer *writer)
{
	if (writer->last_size <= SHM_FIRST_LINE_MAX)
		__builtin_prefetch(shm_record_at(&writer->next), 1);
}

static ALWAYS_INLINE const struct shm_record *shm_ring_peek(const struct shm_cursor *reader)
{
	const struct shm_record *record = shm_record_at(reader);

	if (atomic_load_explicit(&record->stamp, memory_order_acquire) != reader->position + 1)
		return NULL;
	return record;
}

/* A private copy, which the peer cannot change after it is checked. */
static ALWAYS_INLINE struct shm_header shm_header_of(const volatile struct shm_record *record)
{
	return (struct shm_header){ record->header.size, record->header.op, record->header.flags,
				    record->header.value, record->header.taken };
}

#endif
