/* SPDX-License-Identifier: BSD-2-Clause */
/* Four ranks driven as an MPI drives them: polled rings, rendezvous, connections on demand. */
#include "harness/fixture.h"

#define RANKS 4
#define ROUNDS 48
#define EAGER_MAX 2000
#define MESSAGE_MAX (200 * KiB)
/* Each rank hears from all others within three rounds, so no ring can overrun. */
#define RING_SLOTS 16

enum packet_type {
	EAGER,
	OFFER_TO_READ,
	OFFER_TO_WRITE,
	CLEAR_TO_WRITE,
	READ_DONE,
	WRITE_DONE
};

/* It closes its slot, and an eager payload lies just before it. */
struct header {
	DAT_RMR_TRIPLET buffer;
	uint32_t type;
	uint32_t round;
	uint32_t unused;
	uint32_t length; /* of the whole packet: the word that is polled */
};

struct slot {
	uint8_t payload[EAGER_MAX];
	struct header header;
};

/* The private data of a request and of its answer. */
struct greeting {
	DAT_RMR_TRIPLET ring;
	int rank;
};

/* The first half of the end's memory is the ring that the peer writes; the second is its source. */
static struct channel {
	struct end *end;
	bool started; /* under connect_lock */
	atomic_bool established;
	unsigned int sent, received;
} channels[RANKS];

/* The byte after those is set once the active side has seen the connection established. */
#define READY_OFFSET (sizeof(struct slot) * RING_SLOTS * 2)

static struct card {
	union address address;
	DAT_CONN_QUAL qualifier;
} cards[RANKS];

static pthread_mutex_t connect_lock = PTHREAD_MUTEX_INITIALIZER;
static DAT_EVD_HANDLE dto_evd, connection_evd;
static unsigned int outstanding;

static struct greeting greeting_for(int peer)
{
	return (struct greeting){ remote_range(&channels[peer].end->memory, 0, 0), rank };
}

static struct greeting read_greeting(const void *private_data)
{
	struct greeting greeting;

	memcpy(&greeting, private_data, sizeof(greeting));
	assert_in_range(greeting.rank, 0, RANKS - 1);
	channels[greeting.rank].end->remote = greeting.ring;
	return greeting;
}

/* When two connects cross, the higher rank's is the one that lives. */
static void answer_request(DAT_CR_HANDLE request)
{
	int peer = read_greeting(query_request(request).private_data).rank;
	struct greeting answer = greeting_for(peer);
	DAT_EP_HANDLE ep = channels[peer].end->ep;
	bool crossed;

	pthread_mutex_lock(&connect_lock);
	crossed = channels[peer].started;
	channels[peer].started = true;
	pthread_mutex_unlock(&connect_lock);

	if (crossed && rank > peer) {
		succeeds(dat_cr_reject(request, 0, NULL));
		return;
	}
	if (crossed) {
		const DAT_RETURN status = dat_cr_accept(request, ep, sizeof(answer), &answer);

		/* It succeeds if this thread has already dequeued the rejection. */
		if (status == DAT_SUCCESS)
			return;
		fails_with(status, DAT_INVALID_STATE);
		await(query_ep(ep).ep_state == DAT_EP_STATE_DISCONNECTED);
		succeeds(dat_ep_reset(ep));
	}
	succeeds(dat_cr_accept(request, ep, sizeof(answer), &answer));
}

/* On iWARP the active side must send first. */
static void announce_readiness(const struct end *end)
{
	end->bytes[READY_OFFSET] = 1;
	post(end, WRITE, .length = 1, .offset = READY_OFFSET, .remote_offset = READY_OFFSET,
	     .flags = SUPPRESS);
}

static void note_established(const DAT_CONNECTION_EVENT_DATA *connection)
{
	DAT_CONTEXT context;

	if (connection->private_data_size)
		read_greeting(connection->private_data);
	succeeds(dat_get_consumer_context(connection->ep_handle, &context));
	if (connection->private_data_size && is_iwarp())
		announce_readiness(channels[context.as_index].end);
	assert_false(atomic_exchange(&channels[context.as_index].established, true));
}

static void *manage_connections(void *unused)
{
	for (int ended = 0; ended < RANKS - 1;) {
		DAT_EVENT event;
		DAT_COUNT more;

		succeeds(dat_evd_wait(connection_evd, DAT_TIMEOUT_INFINITE, 1, &event, &more));
		if (event.event_number == DAT_CONNECTION_REQUEST_EVENT)
			answer_request(event.event_data.cr_arrival_event_data.cr_handle);
		else if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
			note_established(&event.event_data.connect_event_data);
		else if (event.event_number == DAT_CONNECTION_EVENT_DISCONNECTED)
			ended++;
		else
			assert_int_equal(event.event_number, DAT_CONNECTION_EVENT_PEER_REJECTED);
	}
	return unused;
}

static struct channel *connected_channel(int peer)
{
	struct channel *channel = &channels[peer];
	struct greeting greeting = greeting_for(peer);

	pthread_mutex_lock(&connect_lock);
	if (!channel->started)
		succeeds(dat_ep_connect(channel->end->ep, &cards[peer].address.any,
					cards[peer].qualifier, DAT_TIMEOUT_INFINITE,
					sizeof(greeting), &greeting, DAT_QOS_BEST_EFFORT,
					DAT_CONNECT_DEFAULT_FLAG));
	channel->started = true;
	pthread_mutex_unlock(&connect_lock);
	await(channel->established);
	if (is_iwarp())
		await(((volatile uint8_t *)channel->end->bytes)[READY_OFFSET]);
	return channel;
}

static void send_packet(int peer, struct header header, const uint8_t *payload, size_t size)
{
	struct channel *channel = connected_channel(peer);
	size_t index = channel->sent++ % RING_SLOTS;
	struct slot *slot = (struct slot *)channel->end->bytes + RING_SLOTS + index;
	size_t start = index * sizeof(*slot) + EAGER_MAX - size;

	header.length = (uint32_t)(size + sizeof(header));
	slot->header = header;
	if (size)
		memcpy(slot->payload + EAGER_MAX - size, payload, size);
	post(channel->end, WRITE, .length = header.length, .remote_offset = start,
	     .offset = RING_SLOTS * sizeof(*slot) + start);
	outstanding++;
}

/* One round: a message to one rank, and one from another. */
struct exchange {
	uint32_t round;
	int to, from;
	size_t length;
	struct memory outgoing, incoming;
	bool sent, received;
};

static void reply(const struct exchange *exchange, int peer, enum packet_type type)
{
	struct header header = { .buffer = remote_range(&exchange->incoming, 0, exchange->length),
				 .type = type,
				 .round = exchange->round };

	send_packet(peer, header, NULL, 0);
}

static void move_body(int peer, enum op_kind kind, const struct memory *memory,
		      const DAT_RMR_TRIPLET *buffer)
{
	DAT_LMR_TRIPLET local = local_range(memory, 0, buffer->segment_length);

	post(connected_channel(peer)->end, kind, .local = &local, .remote = buffer, .cookie = kind);
	outstanding++;
}

static void poll_ring(struct exchange *exchange, int peer)
{
	struct channel *channel = &channels[peer];
	struct slot *slot = (struct slot *)channel->end->bytes + channel->received % RING_SLOTS;
	uint32_t length = __atomic_load_n(&slot->header.length, __ATOMIC_ACQUIRE);

	if (!length || slot->header.round > exchange->round)
		return;
	assert_int_equal(slot->header.round, exchange->round);
	switch (slot->header.type) {
	case EAGER:
		assert_int_equal(length, exchange->length + sizeof(slot->header));
		memcpy(exchange->incoming.bytes, (uint8_t *)(slot + 1) - length, exchange->length);
		exchange->received = true;
		break;
	case OFFER_TO_READ:
		move_body(peer, READ, &exchange->incoming, &slot->header.buffer);
		break;
	case OFFER_TO_WRITE:
		reply(exchange, peer, CLEAR_TO_WRITE);
		break;
	case CLEAR_TO_WRITE:
		move_body(peer, WRITE, &exchange->outgoing, &slot->header.buffer);
		reply(exchange, peer, WRITE_DONE);
		exchange->sent = true;
		break;
	case READ_DONE:
		exchange->sent = true;
		break;
	default:
		assert_int_equal(slot->header.type, WRITE_DONE);
		exchange->received = true;
	}
	memset(slot, 0, sizeof(*slot));
	channel->received++;
}

static bool make_progress(struct exchange *exchange)
{
	DAT_EVENT event;

	poll_ring(exchange, exchange->from);
	poll_ring(exchange, exchange->to);
	while (dat_evd_dequeue(dto_evd, &event) == DAT_SUCCESS) {
		assert_int_equal(dto_of(event).status, DAT_DTO_SUCCESS);
		outstanding--;
		if (dto_of(event).user_cookie.as_64 == READ) {
			reply(exchange, exchange->from, READ_DONE);
			exchange->received = true;
		}
	}
	return exchange->sent && exchange->received && !outstanding;
}

static void run_round(uint32_t round, uint64_t *random, uint8_t *buffers)
{
	/* The first shift is 2, so that connects cross. */
	int shift = 1 + (int)(round + 1) % (RANKS - 1);
	enum packet_type type =
		random_below(random, 2) ? EAGER : OFFER_TO_READ + random_below(random, 2);
	size_t length = 1 + random_below(random, type == EAGER ? EAGER_MAX : MESSAGE_MAX);
	struct exchange exchange = {
		.round = round,
		.to = (rank + shift) % RANKS,
		.from = (rank + RANKS - shift) % RANKS,
		.length = length,
		.outgoing = register_memory(self.pz, buffers, length, DAT_MEM_PRIV_ALL_FLAG),
		.incoming = register_memory(self.pz, buffers + MESSAGE_MAX, length,
					    DAT_MEM_PRIV_ALL_FLAG),
		.sent = type == EAGER,
	};
	struct header header = { .buffer = remote_range(&exchange.outgoing, 0, length),
				 .type = type,
				 .round = round };

	fill(buffers, length, round * RANKS + (uint32_t)rank);
	send_packet(exchange.to, header, buffers, type == EAGER ? length : 0);
	await(make_progress(&exchange));
	assert_filled(exchange.incoming.bytes, length, round * RANKS + (uint32_t)exchange.from);
	succeeds(dat_lmr_free(exchange.outgoing.lmr));
	succeeds(dat_lmr_free(exchange.incoming.lmr));
}

TEST_ON_RANKS(RANKS, four_ranks_exchange_messages)
{
	struct card mine = { .address = self.address };
	uint8_t *buffers = allocate(2 * MESSAGE_MAX);
	uint64_t random = test_seed();
	DAT_PSP_HANDLE psp;
	pthread_t manager;

	dto_evd = make_evd(DAT_EVD_DTO_FLAG, 6000);
	connection_evd = make_evd(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, 256);
	for (int peer = 0; peer < RANKS; peer++) {
		channels[peer].end =
			make_end(.memory = READY_OFFSET + 1, .receive_evd = dto_evd,
				 .request_evd = dto_evd, .connect_evd = connection_evd);
		succeeds(dat_set_consumer_context(channels[peer].end->ep,
						  (DAT_CONTEXT){ .as_index = (unsigned int)peer }));
	}
	succeeds(dat_psp_create_any(self.ia, &mine.qualifier, connection_evd, DAT_PSP_CONSUMER_FLAG,
				    &psp));
	manager = start_thread(manage_connections, NULL);
	gather(&mine, cards, sizeof(mine));

	for (uint32_t round = 0; round < ROUNDS; round++)
		run_round(round, &random, buffers);

	barrier();
	for (int peer = 0; peer < RANKS; peer++)
		if (peer != rank)
			succeeds(
				dat_ep_disconnect(channels[peer].end->ep, DAT_CLOSE_GRACEFUL_FLAG));
	join_thread(manager);
}
