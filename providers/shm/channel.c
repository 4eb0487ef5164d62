/* SPDX-License-Identifier: BSD-2-Clause */
/* A channel's life, and which channels get served when. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Up to this many channels are all polled every time. */
#define FEW_CHANNELS 8
#define POLLS_BETWEEN_COOLINGS 8192
/* Some tens of microseconds: far longer than a polling peer takes. */
#define POLLS_BEFORE_DOUBT 4096

int shm_channel_create(const struct dapl_channel_spec *spec, struct dapl_channel **result)
{
	struct dapl_device *device = spec->domain->device;
	struct dapl_channel *channel = malloc(sizeof(*channel));

	if (!channel)
		return ENOMEM;
	*channel = (struct dapl_channel){
		.ep = spec->ep,
		.device = device,
		.shared = spec->shared,
		.own = { device->board, spec->domain->id, shm_next_id(device) },
	};
	list_init(&channel->node);
	list_init(&channel->starved_node);
	*result = channel;
	return 0;
}

/* Closing its link has done the rest. */
void shm_channel_destroy(struct dapl_channel *channel)
{
	free(channel);
}

static void move_to(struct dapl_channel *channel, bool hot)
{
	list_remove(&channel->node);
	list_append(hot ? &channel->device->hot : &channel->device->cold, &channel->node);
	channel->is_hot = hot;
}

NOINLINE void shm_channel_warm(struct dapl_channel *channel)
{
	channel->used = true;
	move_to(channel, true);
}

void shm_channel_attach(struct dapl_channel *channel, struct shm_shared_area *area, bool dialled,
			struct shm_peer *peer, const struct shm_hello *theirs)
{
	const size_t us = dialled ? 0 : 1, them = 1 - us;

	channel->peer = peer;
	channel->theirs = (struct shm_scope){ peer->board, theirs->domain, theirs->channel };
	channel->our_side = &area->sides[us];
	channel->their_side = &area->sides[them];
	channel->requests_in.ring = &area->requests[them];
	channel->responses_in.ring = &area->responses[them];
	channel->requests_out.next.ring = &area->requests[us];
	channel->requests_out.published = &channel->their_side->requests_taken;
	channel->responses_out.next.ring = &area->responses[us];
	channel->responses_out.published = &channel->their_side->responses_taken;
	atomic_store(&channel->our_side->attached, true);
	atomic_store(&channel->our_side->reaches_peer, peer->reachable);
	atomic_store(&channel->our_side->receives_posted, channel->receives_posted);
	channel->connected = true;
	move_to(channel, ++channel->device->channel_count <= FEW_CHANNELS);
}

static ALWAYS_INLINE bool serve(struct dapl_channel *channel, uint32_t budget)
{
	bool found = false;

	/* Both lines then arrive together. For a record of one line, this measures slower. */
	if (channel->last_took_two_lines)
		__builtin_prefetch(
			&shm_record_at(&channel->requests_in)->message[SHM_FIRST_LINE_MAX]);
	if (shm_ring_peek(&channel->requests_in))
		found = shm_serve_requests(channel, budget);
	if (dapl_oldest_request(channel->ep))
		found |= shm_advance_requests(channel);
	return found;
}

/* Whatever is written after this has started brings a doorbell of its own. */
static NOINLINE bool serve_fully(struct dapl_channel *channel)
{
	const bool found = serve(channel, SHM_SLOTS);

	if (found && !channel->is_hot)
		shm_channel_warm(channel);
	return found;
}

/* The peer has been told that the sends in the ring succeeded, so they are still delivered. */
static void wind_up(struct dapl_channel *channel)
{
	channel->closing = true;
	serve_fully(channel);
}

void shm_channel_detach(struct dapl_channel *channel, bool broken)
{
	atomic_store(&channel->our_side->closure, broken ? SHM_BROKEN : SHM_DISCONNECTED);
	shm_await_peer_copy(channel);
	wind_up(channel);
	list_remove(&channel->node);
	list_remove(&channel->starved_node);
	channel->device->channel_count--;
	channel->connected = false;
}

void shm_channel_hung_up(struct dapl_channel *channel)
{
	const bool broken = atomic_load(&channel->their_side->closure) == SHM_BROKEN;

	wind_up(channel);
	if (broken)
		shm_report_refusal(channel);
	dapl_connection_ended(channel->connection, broken ? DAPL_END_BROKEN : DAPL_END_DISCONNECTED,
			      dapl_no_bytes);
}

COLD void shm_channel_break(struct dapl_channel *channel)
{
	channel->failed = true;
	dapl_connection_ended(channel->connection, DAPL_END_BROKEN, dapl_no_bytes);
}

/* A full socket holds bells enough, and a closed one is noticed elsewhere. */
static void ring_bell(struct dapl_channel *channel, enum shm_bell bell)
{
	const unsigned char byte = (unsigned char)bell;

	/* send() would be a cancellation point, with the lock held. */
	syscall(SYS_sendto, channel->stream->fd, &byte, sizeof(byte), MSG_NOSIGNAL, NULL, 0);
}

NOINLINE void shm_wake_sleeper(struct dapl_channel *channel)
{
	uint32_t attention;

	atomic_thread_fence(memory_order_seq_cst);
	attention = atomic_load_explicit(&channel->theirs.board->attention, memory_order_relaxed);
	if (attention & 1 && attention != channel->rung_for) {
		channel->rung_for = attention;
		ring_bell(channel, SHM_BELL_WAKE);
	}
}

void shm_set_attention(struct dapl_device *device, bool polling)
{
	/* Counted privately: a peer could have scribbled on the board. */
	device->attention = polling ? (device->attention | 1) + 1 : (device->attention + 1) | 1;
	atomic_store_explicit(&device->board->attention, device->attention, memory_order_relaxed);
	atomic_thread_fence(memory_order_seq_cst);
}

void shm_answer_bell(struct dapl_channel *channel, enum shm_bell bell)
{
	struct dapl_device *device = channel->device;

	if (device->attention & 1)
		shm_set_attention(device, false);
	else if (bell == SHM_BELL_DOUBT)
		dapl_attention_doubted(device->adapter);
	serve_fully(channel);
}

/* A peer that claims to poll may have stopped, and would find out only at its next check. */
static COLD void prod(struct dapl_channel *channel, enum shm_bell bell)
{
	if (channel->prodded || shm_peer_sleeps(channel))
		return;
	channel->prodded = true;
	ring_bell(channel, bell);
}

bool shm_sweep(struct dapl_device *device)
{
	bool found = false;

	list_for_each(&device->hot, struct dapl_channel, channel, node) {
		found |= serve_fully(channel);
		if (dapl_oldest_request(channel->ep))
			prod(channel, SHM_BELL_WAKE);
	}
	list_for_each_safe(&device->cold, struct dapl_channel, channel, node)
		found |= serve_fully(channel);
	return found;
}

static void cool_down(struct dapl_device *device)
{
	list_for_each_safe(&device->hot, struct dapl_channel, channel, node) {
		if (!channel->used && !dapl_oldest_request(channel->ep))
			move_to(channel, false);
		channel->used = false;
	}
}

/* One cold channel gets a look in each poll, so idle connections cost a busy one almost nothing. */
static NOINLINE bool tend_the_many(struct dapl_device *device)
{
	struct dapl_channel *channel = list_first(&device->cold, struct dapl_channel, node);

	if (device->channel_count > FEW_CHANNELS && ++device->polls % POLLS_BETWEEN_COOLINGS == 0)
		cool_down(device);
	if (!channel)
		return false;
	if (device->channel_count > FEW_CHANNELS && !shm_ring_peek(&channel->requests_in)) {
		move_to(channel, false);
		return false;
	}
	shm_channel_warm(channel);
	return serve_fully(channel);
}

static COLD void waited_long(struct dapl_channel *channel)
{
	const struct dapl_work *oldest = dapl_oldest_request(channel->ep);

	/* A send may well wait for its receive, and a long transfer for its copy. */
	if (oldest && oldest->op != DAPL_OP_SEND && oldest->length <= SHM_RING_SIZE)
		prod(channel, SHM_BELL_DOUBT);
}

bool shm_progress(struct dapl_device *device)
{
	bool found = false;

	list_for_each(&device->hot, struct dapl_channel, channel, node) {
		found |= serve(channel, SHM_RECORDS_PER_POLL);
		if (unlikely(channel->polls_waited == POLLS_BEFORE_DOUBT))
			waited_long(channel);
	}
	if (unlikely(device->channel_count > FEW_CHANNELS || !list_empty(&device->cold)))
		found |= tend_the_many(device);
	return found;
}
