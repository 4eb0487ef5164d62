/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * From keys to addresses. The table is an array that is read without a lock, and has the same
 * layout in 32-bit and 64-bit processes, so that a carrier can show it to its peers.
 *
 * An address that a lookup in this process's own table gives is good until dapl_rcu_read_unlock().
 */
#ifndef SWRC_KEYS_H
#define SWRC_KEYS_H

#include "dapl/os/thread.h"
#include "providers/swrc/place.h"

#include <dat2/udat.h>
#include <stdckdint.h>
#include <sys/uio.h>

#define SWRC_KEY_INDEX_BITS 18
#define SWRC_KEYS (1U << SWRC_KEY_INDEX_BITS)
#define SWRC_SEGMENTS_MAX 32U

/* Beside DAT's privileges: a receive has been posted in the MR, so freeing it revokes credits. */
#define SWRC_ACCESS_RECEIVE 0x80000000U

struct swrc_key {
	_Atomic uint32_t key; /* stored last, and cleared first; its low bits are the index */
	_Atomic uint32_t access;
	uint32_t pd;	  /* 0 while the entry is free */
	uint32_t qp;	  /* the only one whose peer may use the key, or 0 */
	uint64_t address; /* of the first byte, under this key */
	uint64_t length;
	uint64_t base; /* of the first byte, in its process */
};

static_assert(sizeof(struct swrc_key) == 40, "the same for every word size");

/* The keys that one end of a connection may use. */
struct swrc_scope {
	const struct swrc_key *keys;
	uint32_t pd;
	uint32_t qp;
};

/* Some segments, and the one right that their keys must give, or 0 to read local memory. */
struct swrc_sg_list {
	const DAT_LMR_TRIPLET *segments;
	uint32_t count;
	uint32_t access;
};

/* Resolved segments. */
struct swrc_iov {
	uint32_t count;
	struct iovec parts[SWRC_SEGMENTS_MAX];
};

/* Where @segment is in the scope's process, or NULL if its key does not open it for @access. */
static ALWAYS_INLINE unsigned char *swrc_lookup(const struct swrc_scope *scope,
						const DAT_LMR_TRIPLET *segment, uint32_t access)
{
	const uint32_t key = segment->lmr_context;
	const struct swrc_key *entry = &scope->keys[key % SWRC_KEYS];
	const bool remote = access & ~(DAT_MEM_PRIV_LOCAL_WRITE_FLAG | SWRC_ACCESS_RECEIVE);
	uint64_t offset, end;

	/* Pairs with the store in swrc_mr_create(): the other fields are those of this key. */
	if (unlikely(atomic_load_explicit(&entry->key, memory_order_acquire) != key) ||
	    unlikely(entry->pd != scope->pd) ||
	    unlikely(access &&
		     !(atomic_load_explicit(&entry->access, memory_order_relaxed) & access)) ||
	    unlikely(remote && entry->qp && entry->qp != scope->qp))
		return NULL;
	offset = segment->virtual_address - entry->address;
	if (unlikely(ckd_add(&end, offset, segment->segment_length)) ||
	    unlikely(end > entry->length))
		return NULL;
	return (unsigned char *)(uintptr_t)(entry->base + offset);
}

/* Resolves @length bytes from @offset. Fails if any segment is bad, or they are too short. */
bool swrc_resolve(const struct swrc_scope *scope, struct swrc_sg_list list, uint32_t offset,
		  uint32_t length, struct swrc_iov *iov);
/* Whether every segment is good. */
bool swrc_check(const struct swrc_scope *scope, struct swrc_sg_list list);

bool swrc_gather_any(const struct swrc_scope *scope, struct swrc_sg_list from, uint32_t offset,
		     unsigned char *to, uint32_t size);
bool swrc_scatter_any(const struct swrc_scope *scope, struct swrc_sg_list to, uint32_t offset,
		      const unsigned char *from, uint32_t size);

/* These two copy @size bytes at @offset of a list that has them, unless a segment is bad. */
static ALWAYS_INLINE bool swrc_gather(const struct swrc_scope *scope, struct swrc_sg_list from,
				      uint32_t offset, unsigned char *to, uint32_t size)
{
	const unsigned char *start;

	if (unlikely(from.count != 1 || !size))
		return swrc_gather_any(scope, from, offset, to, size);
	dapl_rcu_read_lock();
	start = swrc_lookup(scope, from.segments, from.access);
	if (likely(start))
		swrc_copy(to, start + offset, size);
	dapl_rcu_read_unlock();
	return start;
}

static ALWAYS_INLINE bool swrc_scatter(const struct swrc_scope *scope, struct swrc_sg_list to,
				       uint32_t offset, const unsigned char *from, uint32_t size)
{
	unsigned char *start;

	if (unlikely(to.count != 1 || !size))
		return !size || swrc_scatter_any(scope, to, offset, from, size);
	dapl_rcu_read_lock();
	start = swrc_lookup(scope, to.segments, to.access);
	if (likely(start))
		swrc_place(start + offset, from, size);
	dapl_rcu_read_unlock();
	return start;
}

#endif
