/* SPDX-License-Identifier: BSD-2-Clause */
/* Protection zones and regions, which libfabric knows nothing of, and copies to and from them. */
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct dapl_mr {
	struct table_node by_key;
	struct dapl_pd *pd;
	uint64_t token; /* of the only QP that may use it, or 0 */
	unsigned char *base;
	uint64_t address; /* of its first byte, under its key */
	uint64_t length;
	uint32_t access;
};

int ofi_pd_create(struct dapl_device *device, struct dapl_pd **result)
{
	*result = malloc(sizeof(**result));
	if (!*result)
		return ENOMEM;
	(*result)->device = device;
	return 0;
}

void ofi_pd_destroy(struct dapl_pd *pd)
{
	free(pd);
}

int ofi_list_at_random(struct table *table, struct table_node *node, uint64_t mask)
{
	uint64_t key;

	do {
		if (getentropy(&key, sizeof(key)))
			return errno;
		key &= mask;
	} while (!key || table_find(table, key));
	table_insert(table, node, key);
	return 0;
}

int ofi_mr_create(const struct dapl_mr_spec *spec, struct dapl_mr **result, struct dapl_keys *keys)
{
	struct dapl_mr *mr;
	int error;

	if (!dapl_is_mapped(spec->base, spec->length))
		return EFAULT;
	mr = malloc(sizeof(*mr));
	if (!mr)
		return ENOMEM;
	*mr = (struct dapl_mr){
		.pd = spec->pd,
		.token = spec->qp ? spec->qp->by_token.key : 0,
		.base = spec->base,
		.address = spec->zero_based ? 0 : (uintptr_t)spec->base,
		.length = spec->length,
		.access = spec->access,
	};
	error = ofi_list_at_random(&spec->pd->device->mrs, &mr->by_key, UINT32_MAX);
	if (error) {
		free(mr);
		return error;
	}
	keys->local = keys->remote = (uint32_t)mr->by_key.key;
	*result = mr;
	return 0;
}

void ofi_mr_destroy(struct dapl_mr *mr)
{
	table_remove(&mr->pd->device->mrs, &mr->by_key);
	free(mr);
}

unsigned char *ofi_lookup(const struct dapl_qp *qp, const DAT_LMR_TRIPLET *segment, uint32_t access)
{
	struct table_node *node = table_find(&qp->device->mrs, segment->lmr_context);
	const struct dapl_mr *mr;
	uint64_t offset;

	if (!node)
		return NULL;
	mr = container_of(node, struct dapl_mr, by_key);
	offset = segment->virtual_address - mr->address;
	if (mr->pd != qp->pd || (mr->access & access) != access ||
	    (mr->token && mr->token != qp->by_token.key) || offset > mr->length ||
	    segment->segment_length > mr->length - offset)
		return NULL;
	return mr->base + offset;
}

/* Copies the range out to @to, or else in from @from. */
static bool copy(const struct dapl_qp *qp, const struct ofi_range *range, unsigned char *to,
		 const unsigned char *from)
{
	unsigned char *starts[DAPL_SOFTWARE_SEGMENTS];
	uint32_t skip = range->offset, done = 0;

	for (uint32_t i = 0; i < range->segment_count; i++) {
		starts[i] = ofi_lookup(qp, &range->segments[i], range->access);
		if (!starts[i] && range->segments[i].segment_length)
			return false;
	}
	for (uint32_t i = 0; i < range->segment_count && done < range->length; i++) {
		const uint32_t skipped = MIN(skip, range->segments[i].segment_length);
		const uint32_t size =
			MIN(range->segments[i].segment_length - skipped, range->length - done);

		if (size && to)
			memcpy(to + done, starts[i] + skipped, size);
		else if (size)
			dapl_place(starts[i] + skipped, from + done, size);
		skip -= skipped;
		done += size;
	}
	return true;
}

bool ofi_gather(const struct dapl_qp *qp, const struct ofi_range *range, unsigned char *to)
{
	return copy(qp, range, to, NULL);
}

bool ofi_scatter(const struct dapl_qp *qp, const struct ofi_range *range, const unsigned char *from)
{
	return copy(qp, range, NULL, from);
}
