/* SPDX-License-Identifier: BSD-2-Clause */
/* Where WRs live: pools of slots, and the queues that a slot passes through. */
#ifndef DAPL_QUEUE_H
#define DAPL_QUEUE_H

#include "common/util.h"
#include "dapl/wr.h"

struct dapl_chunk;

struct dapl_pool {
	struct dapl_wr *free;
	uint32_t used;
	uint32_t limit;
	uint32_t segments;
	bool released; /* by its owner: it goes when its last event is dequeued */
	uint32_t capacity;
	size_t stride;
	/* Slots are first used in order, so a deep queue costs only the pages that it fills. */
	char *untouched;
	char *end;
	struct dapl_chunk *chunks; /* that have been added to the first slots */
	uint64_t slots[];
};

struct dapl_queue {
	struct dapl_wr *head;
	struct dapl_wr **tail;
	uint32_t count;
};

struct dapl_pool *dapl_pool_create(uint32_t limit, uint32_t segments);
/* Makes room for @capacity slots, and leaves the limit alone. */
bool dapl_pool_reserve(struct dapl_pool *pool, uint32_t capacity);
void dapl_pool_release(struct dapl_pool *pool);

/* There must be a free slot. */
static ALWAYS_INLINE struct dapl_wr *dapl_pool_reuse(struct dapl_pool *pool)
{
	struct dapl_wr *wr = pool->free;

	pool->free = wr->next;
	pool->used++;
	return wr;
}

/* Returns NULL at the limit. */
struct dapl_wr *dapl_pool_take(struct dapl_pool *pool);

/* For a pool that its owner has not released. */
static ALWAYS_INLINE void dapl_pool_put(struct dapl_pool *pool, struct dapl_wr *wr)
{
	wr->next = pool->free;
	pool->free = wr;
	pool->used--;
}

static ALWAYS_INLINE void dapl_wr_release(struct dapl_wr *wr)
{
	struct dapl_pool *pool = wr->pool;

	dapl_pool_put(pool, wr);
	if (unlikely(pool->released))
		dapl_pool_release(pool);
}

static inline void dapl_queue_init(struct dapl_queue *queue)
{
	*queue = (struct dapl_queue){ .tail = &queue->head };
}

static ALWAYS_INLINE void dapl_queue_push(struct dapl_queue *queue, struct dapl_wr *wr)
{
	wr->next = NULL;
	*queue->tail = wr;
	queue->tail = &wr->next;
	queue->count++;
}

/* Removes @wr, which @place points to. */
static ALWAYS_INLINE void dapl_queue_unlink(struct dapl_queue *queue, struct dapl_wr **place,
					    const struct dapl_wr *wr)
{
	struct dapl_wr *next = wr->next;

	*place = next;
	if (!next)
		queue->tail = place;
	queue->count--;
}

static ALWAYS_INLINE void dapl_queue_pop_head(struct dapl_queue *queue, const struct dapl_wr *head)
{
	ASSERT(head == queue->head);
	dapl_queue_unlink(queue, &queue->head, head);
}

/* The queue must not be empty. */
static ALWAYS_INLINE struct dapl_wr *dapl_queue_pop(struct dapl_queue *queue)
{
	struct dapl_wr *wr = queue->head;

	ASSERT(wr);
	if (!wr)
		unreachable();
	dapl_queue_pop_head(queue, wr);
	return wr;
}

void dapl_queue_remove(struct dapl_queue *queue, const struct dapl_wr *wr);
/* Releases everything on it, with no event. */
void dapl_queue_discard(struct dapl_queue *queue);

#endif
