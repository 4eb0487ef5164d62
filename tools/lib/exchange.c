/* SPDX-License-Identifier: BSD-2-Clause */
/* Bursts of checked messages, both ways, over many links that share their queues. */
#include "exchange.h"

#include <stdlib.h>
#include <string.h>

#include "adapter.h"
#include "pattern.h"
#include "peer.h"
#include "watch.h"

#define MAX_COUNT 1000U

static struct exchange plan;
static struct links links;
static struct queue receives, requests;
static struct buffer out, in;
static DAT_SRQ_HANDLE srq;

/* Messages each way in a burst, and the size of the buffer that one lands in. */
static uint32_t slots, slot_size;

static void create_endpoints(void)
{
	bool is_one = plan.one_server_endpoint && settings.server;
	uint32_t depth = is_one ? slots : plan.messages;
	struct endpoint_shape shape = { &receives, &requests, depth, depth, 1, plan.size, srq };

	links = (struct links){ .count = plan.links, .burst = 100, .datagram = plan.datagram };
	links_create(&links);
	for (uint32_t i = 0; i < plan.links; i++) {
		if (is_one && i)
			links.link[i].ep = links.link[0].ep;
		else
			link_create_endpoint(&links, i, &shape);
	}
}

void exchange_connect(struct exchange *exchange)
{
	peer_share("connections", &exchange->links, 1, MAX_COUNT);
	peer_share("messages", &exchange->messages, 1, MAX_COUNT);
	peer_share("bursts", &exchange->bursts, 1, MAX_ITERATIONS);
	peer_share("size", &exchange->size, EXCHANGE_MIN_SIZE, MAX_BYTES);
	peer_share("datagrams", &exchange->datagram, 0, 1);
	peer_share("SRQ", &exchange->shared_receives, 0, 1);
	peer_share("one endpoint", &exchange->one_server_endpoint, 0, exchange->datagram);
	plan = *exchange;
	slots = plan.links * plan.messages;
	slot_size = plan.size + (plan.datagram ? DATAGRAM_HEADER : 0);

	buffer_create(&in, (uint64_t)slots * slot_size);
	buffer_create(&out, (uint64_t)slots * plan.size);
	queue_create(&receives, slots, DAT_EVD_DTO_FLAG);
	queue_create(&requests, slots, DAT_EVD_DTO_FLAG);
	if (plan.shared_receives) {
		DAT_SRQ_ATTR attr = { .max_recv_dtos = (DAT_COUNT)slots, .max_recv_iov = 1 };

		MUST(dat_srq_create(adapter.ia, adapter.pz, &attr, &srq));
	}
	create_endpoints();
	links_listen(&links);
	links_connect(&links);
}

static uint64_t seed_of(uint32_t burst, uint32_t number, bool from_server)
{
	return pattern_seed((uint64_t)burst * slots + number, from_server);
}

static void post_receive(uint32_t slot)
{
	DAT_LMR_TRIPLET segment;

	memset(in.data + slot * slot_size, 0xff, slot_size);
	buffer_split(&in, slot * slot_size, slot_size, 1, &segment);
	if (srq)
		MUST(dat_srq_post_recv(srq, 1, &segment, cookie_of(slot)));
	else
		MUST(dat_ep_post_recv(links.link[slot % plan.links].ep, 1, &segment,
				      cookie_of(slot), DAT_COMPLETION_DEFAULT_FLAG));
}

static void post_send(uint32_t burst, uint32_t number)
{
	struct link *link = &links.link[number % plan.links];
	uint8_t *message = out.data + number * plan.size;
	DAT_DTO_COOKIE cookie = cookie_of(number);
	uint32_t wire = htonl(number);
	DAT_LMR_TRIPLET segment;

	pattern_fill(message, plan.size, seed_of(burst, number, settings.server));
	memcpy(message, &wire, sizeof(wire));
	buffer_split(&out, number * plan.size, plan.size, 1, &segment);
	if (plan.datagram)
		MUST(dat_ib_post_send_ud(link->ep, 1, &segment, &link->remote, cookie,
					 DAT_COMPLETION_DEFAULT_FLAG));
	else
		MUST(dat_ep_post_send(link->ep, 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG));
}

static void take_message(uint32_t burst, bool *seen)
{
	const uint8_t *message;
	uint32_t number;
	DAT_EVENT event;
	uint64_t slot = queue_completion(&receives, &event, "receive");
	DAT_HANDLE receiver = event.event_data.dto_completion_event_data.ep_handle;

	if (slot >= slots)
		fail("a receive completed that was never posted");
	check_length(&event, "receive", slot_size);
	message = in.data + (slot + 1) * slot_size - plan.size;
	memcpy(&number, message, sizeof(number));
	number = ntohl(number);
	if (number >= slots || seen[number])
		fail("message: wrong data at offset 0 to 3: number %u is not due", number);
	seen[number] = true;
	pattern_check("message", message, sizeof(number), plan.size,
		      seed_of(burst, number, !settings.server));
	/* The providers of dapl 2.1 name the SRQ where the endpoint should be. */
	if (receiver != links.link[number % plan.links].ep && receiver != srq)
		fail("message %u came to the wrong endpoint", number);
}

static void show(uint64_t done, double seconds, const char *status)
{
	struct result result = { "messages", status, plan.size, done, .seconds = seconds };

	say(" Received %" PRIu64 " messages of %u bytes in %.6f secs%s", done, plan.size, seconds,
	    partial_note(&result));
	report(&result);
}

void exchange_run(void)
{
	bool *seen = allocate(slots, sizeof(*seen));
	DAT_EVENT event;

	task_begin("messages", (uint64_t)plan.bursts * slots, show);
	for (uint32_t burst = 0; burst < plan.bursts; burst++) {
		memset(seen, 0, slots * sizeof(*seen));
		for (uint32_t i = 0; i < slots; i++)
			post_receive(i);
		peer_barrier(); /* a datagram that finds no receive is lost */
		for (uint32_t i = 0; i < slots; i++)
			post_send(burst, i);
		for (uint32_t i = 0; i < slots; i++) {
			take_message(burst, seen);
			progress_add();
		}
		for (uint32_t i = 0; i < slots; i++)
			queue_completion(&requests, &event, "send");
	}
	peer_barrier();
	task_end();
	free(seen);
}

void exchange_close(void)
{
	links_free(&links);
	if (srq)
		MUST(dat_srq_free(srq));
	queue_free(&requests);
	queue_free(&receives);
	buffer_free(&out);
	buffer_free(&in);
}
