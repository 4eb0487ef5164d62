/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times threads that share an IA. Each sends between two endpoints of its own. Prints nanoseconds
 * for each message, over all threads.
 */
#include "site.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BATCH 16L

struct sender {
	alignas(128) struct site site;
	DAT_EP_HANDLE receiver;
	pthread_t thread;
	unsigned int cpu;
	long awaited;
	alignas(128) atomic_long dequeued_by_other;
	alignas(128) char buffer[256];
};

static struct sender senders[2];
static pthread_barrier_t barrier;
static long batches;

static void take_event(struct sender *self)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *completion;
	struct sender *owner;
	DAT_EVENT event;

	if (dat_evd_dequeue(self->site.completions, &event) != DAT_SUCCESS)
		return;
	completion = &event.event_data.dto_completion_event_data;
	if (completion->status != DAT_DTO_SUCCESS)
		errx(1, "an operation failed with status %d", completion->status);
	owner = completion->user_cookie.as_ptr;
	if (owner == self)
		self->awaited--;
	else
		owner->dequeued_by_other++;
}

static void send_batches(struct sender *self, long count)
{
	const DAT_DTO_COOKIE cookie = { .as_ptr = self };

	while (count--) {
		for (int i = 0; i < BATCH; i++)
			CHECK(dat_ep_post_recv(self->receiver, 1, self->site.in, cookie,
					       DAT_COMPLETION_DEFAULT_FLAG));
		for (int i = 0; i < BATCH; i++)
			CHECK(dat_ep_post_send(self->site.ep, 1, &self->site.out, cookie,
					       DAT_COMPLETION_DEFAULT_FLAG));
		self->awaited += 2 * BATCH;
		while (self->awaited > self->dequeued_by_other)
			take_event(self);
	}
}

static void *run_sender(void *argument)
{
	struct sender *self = argument;
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(self->cpu, &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu))
		err(1, "CPUs 0 and 1 are needed");
	pthread_barrier_wait(&barrier);
	send_batches(self, batches);
	return NULL;
}

static void connect_sender(struct sender *self, const struct site *site, bool own_evd)
{
	struct site *own = &self->site;

	*own = *site;
	if (own_evd)
		CHECK(dat_evd_create(own->ia, 8 * WINDOW, NULL, DAT_EVD_DTO_FLAG,
				     &own->completions));
	site_register(own, self->buffer, 8, &own->out, &own->remote);
	site_register(own, self->buffer + 128, 8, own->in, &own->remote);
	own->ep = site_endpoint(own, true);
	self->receiver = site_endpoint(own, true);
	own->leader = true;
	site_begin_connect(own, own->ep);
	own->leader = false;
	site_connect(own, self->receiver);
	site_await(own->connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	send_batches(self, batches / 10 + 1);
}

int main(int argc, char **argv)
{
	struct site site = {};
	unsigned int count;
	bool on_creator;
	double start;

	if (argc != 4)
		errx(2, "usage: threads ADAPTER creator|other|disjoint|shared COUNT\n"
			"  creator, other    one thread: the one that made the objects, or not\n"
			"  disjoint, shared  two threads, with an EVD each or with one");
	on_creator = strcmp(argv[2], "creator") == 0;
	count = on_creator || strcmp(argv[2], "other") == 0 ? 1 : 2;
	batches = number(argv[3]) / BATCH;
	site_open(&site, argv[1]);
	site_introduce(&site, 1);
	for (unsigned int i = 0; i < count; i++) {
		senders[i].cpu = i;
		connect_sender(&senders[i], &site, strcmp(argv[2], "shared") != 0);
	}

	pthread_barrier_init(&barrier, NULL, count);
	start = nanoseconds();
	if (on_creator)
		run_sender(senders);
	for (unsigned int i = 0; i < count && !on_creator; i++)
		pthread_create(&senders[i].thread, NULL, run_sender, &senders[i]);
	for (unsigned int i = 0; i < count && !on_creator; i++)
		pthread_join(senders[i].thread, NULL);
	printf("%.1f\n", (nanoseconds() - start) / (double)(batches * BATCH * count));
	fflush(stdout);
	_exit(0);
}
