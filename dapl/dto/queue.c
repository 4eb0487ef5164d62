/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of pools and queues that are off the data path. */
#include "dapl/dto/queue.h"

#include <stdckdint.h>
#include <stdlib.h>

struct dapl_chunk {
	struct dapl_chunk *next;
	uint64_t slots[];
};

struct dapl_pool *dapl_pool_create(uint32_t limit, uint32_t segments)
{
	struct dapl_pool *pool = calloc(1, sizeof(*pool));

	if (!pool)
		return NULL;
	pool->limit = limit;
	pool->segments = segments;
	pool->stride =
		sizeof(struct dapl_wr) + MAX(segments * sizeof(DAT_LMR_TRIPLET), DAPL_INLINE_SIZE);
	if (!dapl_pool_reserve(pool, limit)) {
		free(pool);
		return NULL;
	}
	return pool;
}

static void carve(struct dapl_pool *pool)
{
	struct dapl_wr *wr = (struct dapl_wr *)pool->untouched;

	pool->untouched += pool->stride;
	wr->pool = pool;
	wr->next = pool->free;
	pool->free = wr;
}

struct dapl_wr *dapl_pool_take(struct dapl_pool *pool)
{
	if (pool->used >= pool->limit)
		return NULL;
	if (!pool->free)
		carve(pool);
	return dapl_pool_reuse(pool);
}

bool dapl_pool_reserve(struct dapl_pool *pool, uint32_t capacity)
{
	struct dapl_chunk *chunk;
	size_t size;

	if (capacity <= pool->capacity)
		return true;
	if (ckd_mul(&size, capacity - pool->capacity, pool->stride) || size > PTRDIFF_MAX)
		return false;
	chunk = malloc(sizeof(*chunk) + size);
	if (!chunk)
		return false;

	while (pool->untouched != pool->end)
		carve(pool);
	chunk->next = pool->chunks;
	pool->chunks = chunk;
	pool->untouched = (char *)chunk->slots;
	pool->end = pool->untouched + size;
	pool->capacity = capacity;
	return true;
}

NOINLINE void dapl_pool_release(struct dapl_pool *pool)
{
	if (!pool)
		return;
	pool->released = true;
	if (pool->used)
		return;
	while (pool->chunks) {
		struct dapl_chunk *chunk = pool->chunks;

		pool->chunks = chunk->next;
		free(chunk);
	}
	free(pool);
}

void dapl_queue_remove(struct dapl_queue *queue, const struct dapl_wr *wr)
{
	struct dapl_wr **place = &queue->head;

	while (*place != wr)
		place = &(*place)->next;
	dapl_queue_unlink(queue, place, wr);
}

void dapl_queue_discard(struct dapl_queue *queue)
{
	while (queue->head)
		dapl_wr_release(dapl_queue_pop(queue));
}
