/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies to and from lists of segments. */
#include "providers/swrc/keys.h"

bool swrc_resolve(const struct swrc_scope *scope, struct swrc_sg_list list, uint32_t offset,
		  uint32_t length, struct swrc_iov *iov)
{
	iov->count = 0;
	for (uint32_t i = 0; i < list.count; i++) {
		const uint32_t size = list.segments[i].segment_length;
		unsigned char *start =
			size ? swrc_lookup(scope, &list.segments[i], list.access) : NULL;
		const uint32_t skipped = MIN(offset, size), part = MIN(size - skipped, length);

		if (size && !start)
			return false;
		if (part)
			iov->parts[iov->count++] = (struct iovec){ start + skipped, part };
		offset -= skipped;
		length -= part;
	}
	return length == 0;
}

NOINLINE bool swrc_check(const struct swrc_scope *scope, struct swrc_sg_list list)
{
	struct swrc_iov iov;
	bool good;

	dapl_rcu_read_lock();
	good = swrc_resolve(scope, list, 0, 0, &iov);
	dapl_rcu_read_unlock();
	return good;
}

NOINLINE bool swrc_gather_any(const struct swrc_scope *scope, struct swrc_sg_list from,
			      uint32_t offset, unsigned char *to, uint32_t size)
{
	struct swrc_iov iov;
	bool good;

	dapl_rcu_read_lock();
	good = swrc_resolve(scope, from, offset, size, &iov);
	for (uint32_t i = 0; good && i < iov.count; i++)
		to = mempcpy(to, iov.parts[i].iov_base, iov.parts[i].iov_len);
	dapl_rcu_read_unlock();
	return good;
}

NOINLINE bool swrc_scatter_any(const struct swrc_scope *scope, struct swrc_sg_list to,
			       uint32_t offset, const unsigned char *from, uint32_t size)
{
	struct swrc_iov iov;
	bool good;

	dapl_rcu_read_lock();
	good = swrc_resolve(scope, to, offset, size, &iov);
	for (uint32_t i = 0; good && i < iov.count; i++) {
		swrc_place(iov.parts[i].iov_base, from, iov.parts[i].iov_len);
		from += iov.parts[i].iov_len;
	}
	dapl_rcu_read_unlock();
	return good;
}
