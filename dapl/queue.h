/* SPDX-License-Identifier: BSD-2-Clause */
/* Where work lives: pools of slots, and the queues that a slot passes through. */
#ifndef DAPL_QUEUE_H
#define DAPL_QUEUE_H

#include "common/util.h"
#include "dapl/work.h"

struct dapl_chunk;

struct dapl_pool {
	struct dapl_work *free;
	uint32_t used;
	uint32_t limit;
	uint32_t segments;
	bool abandoned; /* by its owner: it goes when its last event is dequeued */
	uint32_t capacity;
	size_t stride;
	char *untouched; /* slots are first used in order, so a deep queue costs only what it fills
			  */
	char *end;
	struct dapl_chunk *chunks;
};

struct dapl_queue {
	struct dapl_work *head;
	struct dapl_work **tail;
	uint32_t count;
};

struct dapl_pool *dapl_pool_create(uint32_t limit, uint32_t segments);
/* Makes room for @capacity slots, and leaves the limit alone. */
bool dapl_pool_reserve(struct dapl_pool *pool, uint32_t capacity);
void dapl_pool_abandon(struct dapl_pool *pool);

/* There must be a free slot. */
static ALWAYS_INLINE struct dapl_work *dapl_pool_reuse(struct dapl_pool *pool)
{
	struct dapl_work *work = pool->free;

	pool->free = work->next;
	pool->used++;
	return work;
}

/* Returns NULL at the limit. */
struct dapl_work *dapl_pool_take(struct dapl_pool *pool);

/* Unless the pool is abandoned, this is all that releasing takes. */
static ALWAYS_INLINE void dapl_pool_put(struct dapl_pool *pool, struct dapl_work *work)
{
	work->next = pool->free;
	pool->free = work;
	pool->used--;
}

static ALWAYS_INLINE void dapl_work_release(struct dapl_work *work)
{
	struct dapl_pool *pool = work->pool;

	dapl_pool_put(pool, work);
	if (unlikely(pool->abandoned))
		dapl_pool_abandon(pool);
}

static inline void dapl_queue_init(struct dapl_queue *queue)
{
	*queue = (struct dapl_queue){ .tail = &queue->head };
}

static ALWAYS_INLINE void dapl_queue_push(struct dapl_queue *queue, struct dapl_work *work)
{
	work->next = NULL;
	*queue->tail = work;
	queue->tail = &work->next;
	queue->count++;
}

/* Removes @work, which @link points to. */
static ALWAYS_INLINE void dapl_queue_unlink(struct dapl_queue *queue, struct dapl_work **link,
					    const struct dapl_work *work)
{
	struct dapl_work *next = work->next;

	*link = next;
	if (!next)
		queue->tail = link;
	queue->count--;
}

static ALWAYS_INLINE void dapl_queue_behead(struct dapl_queue *queue, const struct dapl_work *head)
{
	dapl_queue_unlink(queue, &queue->head, head);
}

/* The queue must not be empty. */
static ALWAYS_INLINE struct dapl_work *dapl_queue_pop(struct dapl_queue *queue)
{
	struct dapl_work *work = queue->head;

	if (!work)
		__builtin_unreachable();
	dapl_queue_behead(queue, work);
	return work;
}

void dapl_queue_remove(struct dapl_queue *queue, const struct dapl_work *work);
/* Releases everything on it, with no event. */
void dapl_queue_discard(struct dapl_queue *queue);

#endif
