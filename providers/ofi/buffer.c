/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Packet buffers, and the pool of them that is posted for receives.
 *
 * A provider gives a packet the oldest posted receive as soon as its first bytes come. A peer that
 * stops or dies in mid-packet keeps that one, so the pool has one for each peer and a margin.
 */
#include "providers/ofi/fabric.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <sys/mman.h>

#define RECEIVE_MARGIN 16U

static_assert(OFI_PACKET_MAX <= OFI_BUFFER_CAPACITY, "a buffer holds any packet");

static void buffer_destroy(struct ofi_buffer *buffer)
{
	list_remove(&buffer->node);
	if (buffer->mr)
		fi_close(&buffer->mr->fid);
	munmap(buffer, OFI_BUFFER_SIZE);
}

static int buffer_register(struct ofi_fabric *fabric, struct ofi_buffer *buffer)
{
	const int mode = fabric->info->domain_attr->mr_mode;
	int error;

	if (!(mode & FI_MR_LOCAL))
		return 0;
	/* The key opens nothing to a peer. */
	error = fi_mr_reg(fabric->domain, buffer->bytes, OFI_PACKET_MAX, FI_SEND | FI_RECV, 0,
			  ++fabric->last_key, 0, &buffer->mr, NULL);
	if (!error && mode & FI_MR_ENDPOINT)
		error = fi_mr_bind(buffer->mr, &fabric->endpoint->fid, 0);
	if (!error && mode & FI_MR_ENDPOINT)
		error = fi_mr_enable(buffer->mr);
	if (!error)
		buffer->descriptor = fi_mr_desc(buffer->mr);
	return error;
}

static COLD bool add_spare(struct ofi_fabric *fabric)
{
	struct ofi_buffer *buffer = mmap(NULL, OFI_BUFFER_SIZE, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int cancel_state;

	if (buffer == MAP_FAILED)
		return false;
	list_init(&buffer->node);
	cancel_state = ofi_cancel_disable();
	if (buffer_register(fabric, buffer))
		buffer_destroy(buffer);
	else
		ofi_buffer_put(fabric, buffer);
	pthread_setcancelstate(cancel_state, NULL);
	return fabric->spare_count;
}

struct ofi_buffer *ofi_buffer_peek(struct ofi_fabric *fabric)
{
	if (unlikely(!fabric->spare_count) && !add_spare(fabric))
		return NULL;
	return container_of(fabric->spare.prev, struct ofi_buffer, node);
}

struct ofi_buffer *ofi_buffer_get(struct ofi_fabric *fabric)
{
	struct ofi_buffer *buffer = ofi_buffer_peek(fabric);

	if (likely(buffer)) {
		list_remove(&buffer->node);
		fabric->spare_count--;
	}
	return buffer;
}

void ofi_buffer_put(struct ofi_fabric *fabric, struct ofi_buffer *buffer)
{
	list_move(&fabric->spare, &buffer->node);
	fabric->spare_count++;
}

void ofi_buffers_trim(struct ofi_fabric *fabric, uint32_t spares_kept)
{
	for (; fabric->spare_count > spares_kept; fabric->spare_count--)
		buffer_destroy(container_of(fabric->spare.next, struct ofi_buffer, node));
}

void ofi_buffers_destroy(struct ofi_fabric *fabric)
{
	list_splice(&fabric->spare, &fabric->receives);
	list_splice(&fabric->spare, &fabric->orphans);
	list_for_each_safe(&fabric->spare, struct ofi_buffer, buffer, node)
		buffer_destroy(buffer);
}

/* The provider says when it is full. Its rx_attr does not: tcp gives 256, and takes any number. */
int ofi_receives_post(struct ofi_fabric *fabric)
{
	while (fabric->receive_count < fabric->connected_peers + RECEIVE_MARGIN) {
		struct ofi_buffer *buffer = ofi_buffer_get(fabric);
		ssize_t error;

		if (unlikely(!buffer))
			return -FI_ENOMEM;
		error = fi_recv(fabric->endpoint, buffer->bytes, OFI_PACKET_MAX, buffer->descriptor,
				FI_ADDR_UNSPEC, &buffer->context);
		if (unlikely(error)) {
			ofi_buffer_put(fabric, buffer);
			return error == -FI_EAGAIN ? 0 : (int)error;
		}
		buffer->use = OFI_BUFFER_RECEIVE;
		list_append(&fabric->receives, &buffer->node);
		fabric->receive_count++;
	}
	return 0;
}

static struct ofi_buffer *orphan_oldest_receive(struct ofi_fabric *fabric)
{
	struct ofi_buffer *buffer = container_of(fabric->receives.next, struct ofi_buffer, node);

	ASSERT(fabric->receive_count);
	buffer->use = OFI_BUFFER_ORPHANED_RECEIVE;
	list_move(&fabric->orphans, &buffer->node);
	fabric->receive_count--;
	return buffer;
}

/* If any receive has part of a packet, the oldest does, and cancelling leaves such a one alone. */
void ofi_receives_shrink(struct ofi_fabric *fabric)
{
	if (fabric->receive_count)
		fi_cancel(&fabric->endpoint->fid, &orphan_oldest_receive(fabric)->context);
}

/* The receives that it has overtaken have part of a packet, perhaps for ever, and are replaced. */
void ofi_receive_done(struct ofi_fabric *fabric, struct ofi_buffer *buffer)
{
	while (buffer->use == OFI_BUFFER_RECEIVE)
		orphan_oldest_receive(fabric);
	ofi_buffer_put(fabric, buffer);
}
