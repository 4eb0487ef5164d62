/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of pools and queues that are off the data path. */
#include "dapl/dto/queue.h"

#include <stdckdint.h>
#include <stdlib.h>

struct dapl_chunk {
	struct dapl_chunk *next;
	uint64_t slots[];
};

/* Allocates @header bytes and then @count slots, whose size it stores. */
static void *allocate_slots(size_t header, uint32_t count, size_t stride, size_t *size)
{
	return ckd_mul(size, count, stride) || *size > PTRDIFF_MAX ? NULL : malloc(header + *size);
}

struct dapl_pool *dapl_pool_create(uint32_t limit, uint32_t segments)
{
	const size_t stride =
		sizeof(struct dapl_wr) + MAX(segments * sizeof(DAT_LMR_TRIPLET), DAPL_INLINE_SIZE);
	size_t size;
	struct dapl_pool *pool = allocate_slots(sizeof(*pool), limit, stride, &size);

	if (!pool)
		return NULL;
	*pool = (struct dapl_pool){
		.limit = limit,
		.segments = segments,
		.capacity = limit,
		.stride = stride,
		.untouched = (char *)pool->slots,
		.end = (char *)pool->slots + size,
	};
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
	chunk = allocate_slots(sizeof(*chunk), capacity - pool->capacity, pool->stride, &size);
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
