/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones and regions, which are rows on the board, and copies between segments. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <stdlib.h>

int shm_pd_create(struct dapl_device *device, struct dapl_pd **result)
{
	struct dapl_pd *pd = malloc(sizeof(*pd));

	if (!pd)
		return ENOMEM;
	*pd = (struct dapl_pd){ .device = device, .id = shm_next_id(device) };
	*result = pd;
	return 0;
}

void shm_pd_destroy(struct dapl_pd *pd)
{
	free(pd);
}

static struct dapl_mr *claim_row(struct dapl_device *device)
{
	struct dapl_mr *mr = device->spare_mrs;

	if (mr) {
		device->spare_mrs = mr->next_spare;
		return mr;
	}
	if (device->rows_used == SHM_KEYS - 1)
		return NULL;
	mr = malloc(sizeof(*mr));
	/* Row 0 stays empty, so that key 0 opens nothing. */
	if (mr)
		*mr = (struct dapl_mr){ .device = device, .row = ++device->rows_used };
	return mr;
}

int shm_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **result, struct dapl_keys *keys)
{
	struct dapl_device *device = spec->pd->device;
	struct dapl_mr *mr;
	struct shm_key *entry;
	uint32_t key;

	if (!dapl_is_mapped(spec->base, spec->length))
		return EFAULT;
	mr = claim_row(device);
	if (!mr)
		return ENOMEM;

	key = ++device->key_serial << SHM_KEY_INDEX_BITS | mr->row;
	entry = &device->board->keys[mr->row];
	entry->access = spec->access;
	entry->pd = spec->pd->id;
	entry->qp = spec->qp ? spec->qp->own.qp : 0;
	entry->base = (uintptr_t)spec->base;
	entry->address = spec->zero_based ? 0 : entry->base;
	entry->length = spec->length;
	atomic_store_explicit(&entry->key, key, memory_order_release);

	*keys = (struct dapl_keys){ .local = key, .remote = key };
	*result = mr;
	return 0;
}

void shm_mr_destroy(struct dapl_mr *mr)
{
	struct dapl_device *device = mr->device;

	atomic_store(&device->board->keys[mr->row].key, 0);
	shm_await_copies(device);
	mr->next_spare = device->spare_mrs;
	device->spare_mrs = mr;
}

bool shm_resolve(const struct shm_scope *scope, const DAT_LMR_TRIPLET *segments, uint32_t count,
		 uint32_t access, uint32_t offset, uint32_t length, struct shm_span *span)
{
	span->count = 0;
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t size = segments[i].segment_length;
		unsigned char *start =
			size ? shm_lookup_segment(scope, &segments[i], access) : NULL;
		uint32_t part;

		if (size && !start)
			return false;
		if (offset >= size) {
			offset -= size;
			continue;
		}
		part = MIN(size - offset, length);
		if (part)
			span->parts[span->count++] = (struct iovec){ start + offset, part };
		length -= part;
		offset = 0;
	}
	return length == 0;
}

void shm_span_gather(const struct shm_span *span, unsigned char *to)
{
	for (uint32_t i = 0; i < span->count; i++)
		to = mempcpy(to, span->parts[i].iov_base, span->parts[i].iov_len);
}

NOINLINE bool shm_scatter(const struct shm_scope *scope, struct shm_party to, uint32_t access,
			  uint32_t offset, const unsigned char *from, uint32_t size)
{
	struct shm_span span;

	if (!size)
		return true;
	if (!shm_resolve(scope, to.segments, to.segment_count, access, offset, size, &span))
		return false;
	for (uint32_t i = 0; i < span.count; i++) {
		dapl_place(span.parts[i].iov_base, from, span.parts[i].iov_len);
		from += span.parts[i].iov_len;
	}
	return true;
}
