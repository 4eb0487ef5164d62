/* SPDX-License-Identifier: BSD-2-Clause */
/* A ring of records with one writer and one reader, and no atomic operation on either side. */
#ifndef SHM_RING_H
#define SHM_RING_H

#include "common/util.h"
#include "providers/shm/layout.h"

#include <stdbool.h>

#define SHM_RING_LINES (SHM_RING_SIZE / SHM_LINE)

/* Owning lines in advance keeps a stream's stores from queueing. Further ahead measures slower. */
#define SHM_WRITE_AHEAD (4 * SHM_LINE)

struct shm_writer {
	unsigned char *bytes;
	uint32_t position;
	uint32_t taken; /* as far as the writer knows */
	uint32_t stale; /* one-line records still to write before every line starts with a stamp */
	uint32_t span;	/* of the last record */
	const _Atomic uint32_t *published; /* the reader's own account of what it has taken */
};

struct shm_reader {
	const unsigned char *bytes;
	uint32_t position;
};

static ALWAYS_INLINE uint32_t shm_record_span(uint32_t payload_size)
{
	return (payload_size + (uint32_t)sizeof(struct shm_record) + SHM_LINE - 1) &
	       ~(SHM_LINE - 1);
}

static ALWAYS_INLINE struct shm_record *shm_writer_at(const struct shm_writer *writer,
						      uint32_t position)
{
	return (struct shm_record *)(writer->bytes + position % SHM_RING_SIZE);
}

/* Old news and nonsense are both ignored. */
static ALWAYS_INLINE void shm_writer_learn(struct shm_writer *writer, uint32_t taken)
{
	if (taken - writer->taken <= writer->position - writer->taken)
		writer->taken = taken;
}

static ALWAYS_INLINE void shm_writer_refresh(struct shm_writer *writer)
{
	shm_writer_learn(writer, atomic_load_explicit(writer->published, memory_order_acquire));
}

/*
 * Room for a record, or NULL. A record that leaves the ring half full asks to be acknowledged, so
 * a writer that has to stop is always woken.
 */
static ALWAYS_INLINE struct shm_record *shm_ring_reserve(struct shm_writer *writer,
							 uint32_t payload_size, uint8_t *flags)
{
	const uint32_t end = writer->position + shm_record_span(payload_size);

	if (unlikely(end - writer->taken > SHM_RING_SIZE / 2)) {
		shm_writer_refresh(writer);
		if (end - writer->taken >= SHM_RING_SIZE)
			return NULL;
		*flags |= SHM_ACKNOWLEDGE;
	}
	return shm_writer_at(writer, writer->position);
}

static ALWAYS_INLINE void shm_ring_publish(struct shm_writer *writer, struct shm_record *record,
					   uint32_t payload_size)
{
	const uint32_t span = shm_record_span(payload_size);
	const uint32_t position = writer->position;

	writer->position = position + span;
	writer->span = span;
	if (span > SHM_LINE)
		writer->stale = SHM_RING_LINES;
	/* Payload left from an earlier lap could pass for the next stamp. */
	if (writer->stale) {
		writer->stale--;
		atomic_store_explicit(&shm_writer_at(writer, position + span)->stamp, 0,
				      memory_order_relaxed);
	}
	atomic_store_explicit(&record->stamp, position + 1, memory_order_release);
	for (uint32_t back = 0; back < MIN(span, SHM_WRITE_AHEAD); back += SHM_LINE)
		__builtin_prefetch((unsigned char *)record + span + SHM_WRITE_AHEAD - back, 1);
}

/* A record will follow in a moment. For one of several lines, this measures slower. */
static ALWAYS_INLINE void shm_writer_prepare(const struct shm_writer *writer)
{
	if (writer->span == SHM_LINE)
		__builtin_prefetch(shm_writer_at(writer, writer->position), 1);
}

static ALWAYS_INLINE const struct shm_record *shm_ring_peek(const struct shm_reader *reader)
{
	const struct shm_record *record =
		(const struct shm_record *)(reader->bytes + reader->position % SHM_RING_SIZE);

	if (atomic_load_explicit(&record->stamp, memory_order_acquire) != reader->position + 1)
		return NULL;
	return record;
}

/* A private copy of a record's header, which the peer cannot change after it is checked. */
struct shm_header {
	uint32_t size;
	uint8_t op;
	uint8_t flags;
	uint32_t value;
	uint32_t taken;
};

static ALWAYS_INLINE struct shm_header shm_header_of(const volatile struct shm_record *record)
{
	return (struct shm_header){ record->size, record->op, record->flags, record->value,
				    record->taken };
}

#endif
