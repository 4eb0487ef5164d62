/* SPDX-License-Identifier: BSD-2-Clause */
/* Packet buffers, and their way through the endpoint. */
#include "providers/ofi/fabric.h"

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdlib.h>

#define COMPLETION_BATCH 16

/* Providers make calls that are cancellation points, and the adapter's lock is held. */
static int forbid_cancellation(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static void packet_free(struct ofi_packet *packet)
{
	if (packet->registration)
		fi_close(&packet->registration->fid);
	free(packet);
}

static int packet_register(struct ofi_fabric *fabric, struct ofi_packet *packet)
{
	const int mode = fabric->info->domain_attr->mr_mode;
	int error;

	if (!(mode & FI_MR_LOCAL))
		return 0;
	/* The key opens nothing to a peer. */
	error = fi_mr_reg(fabric->domain, packet->bytes, OFI_PACKET_MAX, FI_SEND | FI_RECV, 0,
			  ++fabric->last_key, 0, &packet->registration, NULL);
	if (!error && mode & FI_MR_ENDPOINT)
		error = fi_mr_bind(packet->registration, &fabric->endpoint->fid, 0) ?:
				fi_mr_enable(packet->registration);
	if (!error)
		packet->descriptor = fi_mr_desc(packet->registration);
	return error;
}

static COLD int packet_create(struct ofi_fabric *fabric, struct list *list, bool receives)
{
	struct ofi_packet *packet;
	void *memory;
	int error, cancel_state;

	if (posix_memalign(&memory, alignof(struct ofi_packet), sizeof(*packet) + OFI_PACKET_MAX))
		return -FI_ENOMEM;
	packet = memory;
	*packet = (struct ofi_packet){ .receives = receives };
	cancel_state = forbid_cancellation();
	error = packet_register(fabric, packet);
	if (error)
		packet_free(packet);
	else
		list_append(list, &packet->node);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}

static void move(struct ofi_packet *packet, struct list *list)
{
	list_remove(&packet->node);
	list_append(list, &packet->node);
}

static int post_receives(struct ofi_fabric *fabric)
{
	struct ofi_packet *packet;

	while ((packet = list_first(&fabric->unposted, struct ofi_packet, node))) {
		const ssize_t error = fi_recv(fabric->endpoint, packet->bytes, OFI_PACKET_MAX,
					      packet->descriptor, FI_ADDR_UNSPEC, &packet->context);

		if (error)
			return (int)error;
		move(packet, &fabric->adrift);
	}
	return 0;
}

int ofi_receives_add(struct ofi_fabric *fabric, uint32_t count)
{
	for (; count && fabric->receiving < fabric->info->rx_attr->size; count--) {
		const int error = packet_create(fabric, &fabric->unposted, true);

		if (error)
			return error;
		fabric->receiving++;
	}
	return post_receives(fabric);
}

void ofi_packets_free(struct ofi_fabric *fabric)
{
	struct list *const lists[] = { &fabric->spare, &fabric->unposted, &fabric->adrift };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		list_for_each_safe(lists[i], struct ofi_packet, packet, node)
			packet_free(packet);
	}
}

void ofi_outlet_init(struct ofi_outlet *outlet, struct ofi_fabric *fabric,
		     void (*changed)(struct ofi_outlet *outlet))
{
	*outlet = (struct ofi_outlet){ .changed = changed, .fabric = fabric };
	list_init(&outlet->backlog);
	list_init(&outlet->sending);
	list_init(&outlet->stalled_node);
}

void ofi_outlet_close(struct ofi_outlet *outlet)
{
	struct ofi_fabric *fabric = outlet->fabric;

	list_for_each_safe(&outlet->backlog, struct ofi_packet, packet, node)
		move(packet, &fabric->spare);
	list_for_each_safe(&outlet->sending, struct ofi_packet, packet, node) {
		packet->outlet = NULL;
		move(packet, &fabric->adrift);
		fabric->sending--;
	}
	list_remove(&outlet->stalled_node);
}

static COLD void fail(struct ofi_outlet *outlet, int error)
{
	if (outlet->failed)
		return;
	/* Any other cause is the peer's end, which is no news. */
	log_topic(error == FI_EMFILE || error == FI_ENOMEM ? DAPL_LOG_ERROR : DAPL_LOG_CM,
		  "ofi: cannot send: %s", libfabric.strerror(error));
	outlet->failed = true;
	outlet->changed(outlet);
}

/* A provider says that it is busy for as long as it tries to connect, which may be for ever. */
static COLD void stall(struct ofi_outlet *outlet)
{
	if (list_empty(&outlet->stalled_node))
		list_append(&outlet->fabric->stalled, &outlet->stalled_node);
	if (!outlet->give_up_at) {
		outlet->give_up_at = dapl_now() + outlet->fabric->timeout;
	} else if (dapl_now() > outlet->give_up_at && !outlet->failed) {
		log_topic(DAPL_LOG_ERROR, "ofi: the peer has answered on its qualifier's port but "
					  "not on the fabric; is a firewall in the way, or is its "
					  "`ulimit -n` too low?");
		fail(outlet, FI_ETIMEDOUT);
	}
}

/* Returns whether any packet left the backlog. */
static bool transmit(struct ofi_outlet *outlet)
{
	struct ofi_fabric *fabric = outlet->fabric;
	struct ofi_packet *packet;
	bool moved = false;

	while (!outlet->failed &&
	       (packet = list_first(&outlet->backlog, struct ofi_packet, node))) {
		const bool inject = packet->size <= fabric->inject_size;
		const ssize_t error =
			inject ? fi_inject(fabric->endpoint, packet->bytes, packet->size,
					   outlet->address) :
				 fi_send(fabric->endpoint, packet->bytes, packet->size,
					 packet->descriptor, outlet->address, &packet->context);

		if (unlikely(error == -FI_EAGAIN)) {
			stall(outlet);
			return moved;
		}
		if (unlikely(error)) {
			fail(outlet, (int)-error);
			break;
		}
		move(packet, inject ? &fabric->spare : &outlet->sending);
		outlet->count -= inject;
		fabric->sending += !inject;
		outlet->give_up_at = DAPL_NEVER;
		moved = true;
	}
	list_remove(&outlet->stalled_node);
	return moved;
}

struct ofi_packet *ofi_outlet_reserve(struct ofi_outlet *outlet)
{
	struct ofi_fabric *fabric = outlet->fabric;

	if (outlet->count >= OFI_OUTLET_DEPTH || outlet->failed)
		return NULL;
	if (unlikely(list_empty(&fabric->spare))) {
		const int error = packet_create(fabric, &fabric->spare, false);

		if (error) {
			/* A packet that is on its way will serve again. */
			if (!outlet->count)
				fail(outlet, -error);
			return NULL;
		}
	}
	return container_of(fabric->spare.prev, struct ofi_packet, node);
}

void ofi_outlet_send(struct ofi_outlet *outlet, struct ofi_packet *packet, size_t size)
{
	const int cancel_state = forbid_cancellation();

	packet->outlet = outlet;
	packet->size = size;
	move(packet, &outlet->backlog);
	outlet->count++;
	transmit(outlet);
	pthread_setcancelstate(cancel_state, NULL);
}

static void complete(struct ofi_fabric *fabric, void *context, size_t size, int error)
{
	struct ofi_packet *packet = container_of(context, struct ofi_packet, context);
	struct ofi_outlet *outlet = packet->outlet;

	if (packet->receives) {
		if (likely(!error))
			ofi_packet_arrived(fabric, packet->bytes, size);
		move(packet, &fabric->unposted);
		return;
	}
	move(packet, &fabric->spare);
	if (!outlet)
		return;
	fabric->sending--;
	outlet->count--;
	if (unlikely(error))
		fail(outlet, error);
	else
		outlet->changed(outlet);
}

static COLD bool take_error(struct ofi_fabric *fabric)
{
	struct fi_cq_err_entry entry = { 0 };

	if (fi_cq_readerr(fabric->cq, &entry, 0) != 1)
		return false;
	/* An injected packet has none. */
	if (entry.op_context)
		complete(fabric, entry.op_context, 0, entry.err ? abs(entry.err) : FI_EOTHER);
	return true;
}

static NOINLINE bool retry_stalled(struct ofi_fabric *fabric)
{
	bool found = false;

	list_for_each_safe(&fabric->stalled, struct ofi_outlet, outlet, stalled_node) {
		if (transmit(outlet)) {
			outlet->changed(outlet);
			found = true;
		}
	}
	return found;
}

bool ofi_fabric_poll(struct ofi_fabric *fabric)
{
	const int cancel_state = forbid_cancellation();
	struct fi_cq_msg_entry entries[COMPLETION_BATCH];
	ssize_t count;
	bool found;

	/* Left until now, so as not to delay the answer to what they brought. */
	post_receives(fabric);
	count = fi_cq_read(fabric->cq, entries, ARRAY_SIZE(entries));
	found = count > 0 || (count == -FI_EAVAIL && take_error(fabric));
	for (ssize_t i = 0; i < count; i++)
		complete(fabric, entries[i].op_context, entries[i].len, 0);
	if (unlikely(!list_empty(&fabric->stalled)))
		found |= retry_stalled(fabric);
	pthread_setcancelstate(cancel_state, NULL);
	return found;
}

bool ofi_fabric_may_sleep(struct ofi_fabric *fabric)
{
	const int cancel_state = forbid_cancellation();
	struct fid *cq = &fabric->cq->fid;
	bool quiet = true;

	if (fabric->wait_set)
		quiet = fi_wait(fabric->wait_set, 0) == -FI_ETIMEDOUT;
	else if (fabric->wait_fd >= 0)
		quiet = fi_trywait(fabric->fabric, &cq, 1) == FI_SUCCESS;
	pthread_setcancelstate(cancel_state, NULL);
	return quiet;
}
