/* SPDX-License-Identifier: BSD-2-Clause */
/* From keys to addresses, and copies between segments. */
#ifndef SHM_MEMORY_H
#define SHM_MEMORY_H

#include "providers/shm/layout.h"
#include "providers/swrc/place.h"

#include <stdbool.h>
#include <string.h>
#include <sys/uio.h>

/* The keys that one end of a connection may use. */
struct shm_scope {
	const struct shm_board *board;
	uint32_t pd;
	uint32_t qp;
};

/* One side's memory in a transfer. */
struct shm_party {
	const DAT_LMR_TRIPLET *segments;
	uint32_t segment_count;
};

/* Resolved segments, in this process or in the peer. The spare part is for a tail. */
struct shm_span {
	uint32_t count;
	struct iovec parts[SHM_SEGMENTS_MAX + 1];
};

/* Where the range is in the scope's process, or NULL if the key does not open it for @access. */
static ALWAYS_INLINE unsigned char *shm_lookup(const struct shm_scope *scope, uint32_t key,
					       uint64_t address, uint32_t length, uint32_t access)
{
	const struct shm_key *entry = &scope->board->keys[key % SHM_KEYS];
	const bool remote = access & ~(uint32_t)DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	uint64_t offset, end;

	if (unlikely(atomic_load_explicit(&entry->key, memory_order_acquire) != key) ||
	    unlikely(entry->pd != scope->pd) || unlikely(access && !(entry->access & access)) ||
	    unlikely(remote && entry->qp && entry->qp != scope->qp))
		return NULL;
	offset = address - entry->address;
	if (unlikely(__builtin_add_overflow(offset, length, &end)) || unlikely(end > entry->length))
		return NULL;
	return (unsigned char *)(uintptr_t)(entry->base + offset);
}

static ALWAYS_INLINE unsigned char *
shm_lookup_segment(const struct shm_scope *scope, const DAT_LMR_TRIPLET *segment, uint32_t access)
{
	return shm_lookup(scope, segment->lmr_context, segment->virtual_address,
			  segment->segment_length, access);
}

/* Resolves @length bytes from @offset. Fails if any segment is bad, or they are too short. */
bool shm_resolve(const struct shm_scope *scope, const DAT_LMR_TRIPLET *segments, uint32_t count,
		 uint32_t access, uint32_t offset, uint32_t length, struct shm_span *span);
void shm_span_gather(const struct shm_span *span, unsigned char *to);
bool shm_scatter(const struct shm_scope *scope, struct shm_party to, uint32_t access,
		 uint32_t offset, const unsigned char *from, uint32_t size);

/* Stores @size bytes at @offset of @to, which has room for them. Fails if a segment is bad. */
static ALWAYS_INLINE bool shm_place(const struct shm_scope *scope, struct shm_party to,
				    uint32_t access, uint32_t offset, const unsigned char *from,
				    uint32_t size)
{
	unsigned char *start;

	if (unlikely(to.segment_count != 1 || !size))
		return shm_scatter(scope, to, access, offset, from, size);
	start = shm_lookup_segment(scope, to.segments, access);
	if (likely(start))
		dapl_place(start + offset, from, size);
	return start;
}

static ALWAYS_INLINE void shm_copy_ends(unsigned char *to, const unsigned char *from, size_t length,
					size_t piece)
{
	memcpy(to, from, piece);
	memcpy(to + length - piece, from + length - piece, piece);
}

/* memcpy(), without the call for what fits in the first line of a record. */
static ALWAYS_INLINE void shm_copy(unsigned char *to, const unsigned char *from, size_t length)
{
	if (length - 8 <= 8) {
		shm_copy_ends(to, from, length, 8);
	} else if (length > SHM_FIRST_LINE_MAX) {
		memcpy(to, from, length);
	} else if (length > 16) {
		shm_copy_ends(to, from, length, 16);
		memcpy(to + length / 2 - 8, from + length / 2 - 8, 16);
	} else if (length >= 4) {
		shm_copy_ends(to, from, length, 4);
	} else if (length) {
		shm_copy_ends(to, from, length, 1);
		to[length / 2] = from[length / 2];
	}
}

#endif
