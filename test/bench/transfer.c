/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times transfers through DAT, as a program would make them: malloc's buffers, default flags, and
 * an event for every operation. Prints nanoseconds for each size: one way, or for each message of a
 * stream.
 */
#include "site.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RECEIVES (2L * WINDOW)
#define IS_RECEIVE ((DAT_DTO_COOKIE){ .as_64 = 1 })
#define IS_REQUEST ((DAT_DTO_COOKIE){ .as_64 = 0 })

static struct site site;
static long arrived;	 /* messages not yet accounted for */
static long outstanding; /* requests */
static long owed;	 /* receives to post again */

static void post_receives(void)
{
	static unsigned int turn;

	for (; owed; owed--)
		CHECK(dat_ep_post_recv(site.ep, 1, &site.in[turn++ % 2], IS_RECEIVE,
				       DAT_COMPLETION_DEFAULT_FLAG));
}

static inline void take_event(void)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *completion;
	DAT_EVD_HANDLE evd;
	DAT_EVENT event;
	DAT_COUNT more;

	if (site.waiting == WAIT) {
		CHECK(dat_evd_wait(site.completions, DAT_TIMEOUT_INFINITE, 1, &event, &more));
	} else if (dat_evd_dequeue(site.completions, &event) != DAT_SUCCESS) {
		if (site.waiting == CNO)
			CHECK(dat_cno_wait(site.cno, DAT_TIMEOUT_INFINITE, &evd));
		return;
	}
	completion = &event.event_data.dto_completion_event_data;
	if (completion->status != DAT_DTO_SUCCESS)
		errx(1, "an operation failed with status %d", completion->status);
	if (completion->user_cookie.as_64) {
		arrived++;
		owed++;
	} else {
		outstanding--;
	}
}

static inline void await_room(long most)
{
	while (outstanding > most)
		take_event();
}

static inline void send_message(void)
{
	await_room(WINDOW - 1);
	outstanding++;
	CHECK(dat_ep_post_send(site.ep, 1, &site.out, IS_REQUEST, DAT_COMPLETION_DEFAULT_FLAG));
}

static inline void await_message(void)
{
	post_receives();
	while (!arrived)
		take_event();
	arrived--;
}

static void send_ping_pong(long count)
{
	while (count--) {
		if (site.leader)
			send_message();
		await_message();
		if (!site.leader)
			send_message();
	}
}

static void send_stream(long count)
{
	while (count--) {
		if (site.leader)
			send_message();
		else
			await_message();
	}
	if (site.leader)
		await_message();
	else
		send_message();
}

static void post_write(void)
{
	await_room(WINDOW - 1);
	outstanding++;
	CHECK(dat_ep_post_rdma_write(site.ep, 1, &site.out, IS_REQUEST, &site.remote,
				     DAT_COMPLETION_DEFAULT_FLAG));
}

static void write_ping_pong(long count, bool polling)
{
	const size_t last = site.out.segment_length - 1;
	static char turn;

	while (count--) {
		turn = (char)(turn % 100 + 1);
		site.outbox[last] = turn;
		if (site.leader)
			post_write();
		if (!polling)
			await_room(0);
		while (__atomic_load_n(&site.inbox[last], __ATOMIC_ACQUIRE) != turn) {
			if (polling)
				take_event();
		}
		if (!site.leader)
			post_write();
		if (!polling)
			await_room(0);
	}
}

static void write_to_poller(long count)
{
	write_ping_pong(count, true);
}

static void write_to_spinner(long count)
{
	write_ping_pong(count, false);
}

/* As an MPI does that waits for a message with DAT calls, and for a window's flag without. */
static void write_to_poller_and_spinner(long count)
{
	while (count--) {
		take_event();
		write_ping_pong(1, false);
	}
}

static void read_once(void)
{
	outstanding++;
	CHECK(dat_ep_post_rdma_read(site.ep, 1, &site.out, IS_REQUEST, &site.remote,
				    DAT_COMPLETION_DEFAULT_FLAG));
	await_room(0);
}

static void add_once(void)
{
	outstanding++;
	CHECK(dat_ib_post_fetch_and_add(site.ep, 1, &site.out, IS_REQUEST, &site.remote,
					DAT_COMPLETION_DEFAULT_FLAG));
	await_room(0);
}

/* The target takes part only by looking for the message that ends it. */
static void one_sided(long count, void (*operation)(void))
{
	if (!site.leader) {
		await_message();
		return;
	}
	while (count--)
		operation();
	send_message();
	await_room(0);
}

static void reads(long count)
{
	one_sided(count, read_once);
}

static void atomics(long count)
{
	one_sided(count, add_once);
}

static void write_stream(long count)
{
	one_sided(count, post_write);
}

static const struct pattern {
	const char *name;
	void (*run)(long count);
	int crossings;
} patterns[] = {
	{ "send", send_ping_pong, 2 },
	{ "stream", send_stream, 1 },
	{ "write", write_to_poller, 2 },
	{ "write-spin", write_to_spinner, 2 },
	{ "write-poll-spin", write_to_poller_and_spinner, 2 },
	{ "write-stream", write_stream, 1 },
	{ "read", reads, 2 },
	{ "atomic", atomics, 2 },
	{ NULL, NULL, 0 },
};

static long resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];

	if (!file || !fgets(line, sizeof(line), file) || fclose(file))
		err(1, "/proc/self/statm");
	return strtol(strchr(line, ' '), NULL, 10) * getpagesize();
}

static void time_sizes(const struct pattern *pattern, char **jobs)
{
	for (; *jobs; jobs += 2) {
		const long count = number(jobs[1]);
		double start;

		site.out.segment_length = (DAT_SEG_LENGTH)number(jobs[0]);
		site.remote.segment_length = site.out.segment_length;
		pair_meet();
		pattern->run(count / 10 + 1);
		start = nanoseconds();
		pattern->run(count);
		if (site.leader)
			printf("%.1f\n",
			       (nanoseconds() - start) / (double)count / pattern->crossings);
		await_room(0);
	}
}

/* Prints the CPU time of this whole process, in nanoseconds, while it waits a second for nothing.
 */
static void time_idleness(void)
{
	DAT_EVENT event;
	DAT_COUNT more;
	clock_t start;

	dat_evd_wait(site.completions, 100000, 1, &event, &more);
	start = clock();
	dat_evd_wait(site.completions, 1000000, 1, &event, &more);
	if (site.leader)
		printf("%.1f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC);
}

int main(int argc, char **argv)
{
	const struct pattern *pattern = patterns;
	bool pin = true, idleness = false;
	long idle = 0, largest = 8, resident;
	int option;

	while ((option = getopt(argc, argv, "wci:uz")) != -1) {
		if (option == 'w' || option == 'c')
			site.waiting = option == 'w' ? WAIT : CNO;
		idle = option == 'i' ? number(optarg) : idle;
		pin &= option != 'u';
		idleness |= option == 'z';
	}
	argv += optind;
	while (argc - optind >= 2 && pattern->name && strcmp(pattern->name, argv[1]) != 0)
		pattern++;
	if (argc - optind < 4 || (argc - optind) % 2 || !pattern->name)
		errx(2,
		     "usage: transfer [-w | -c] [-i IDLE] [-u] [-z] ADAPTER PATTERN {BYTES "
		     "COUNT}...\n"
		     "  -w, -c  wait on the EVD or on a CNO      -u  do not pin\n"
		     "  -i      more connections on the EVD; then print resident bytes for each\n"
		     "  -z      then print the CPU time of an idle second");
	for (char **job = argv + 2; *job; job += 2)
		largest = number(*job) > largest ? number(*job) : largest;

	site.leader = pair_start(pin);
	site_open(&site, argv[0]);
	site_introduce(&site, (size_t)largest);
	resident = resident_bytes();
	for (long i = 0; i < idle; i++)
		site_connect(&site, site_endpoint(&site, false));
	site.ep = site_endpoint(&site, true);
	owed = RECEIVES;
	post_receives();
	site_connect(&site, site.ep);

	time_sizes(pattern, argv + 2);
	if (idle && site.leader)
		printf("%ld\n", (resident_bytes() - resident) / idle);
	if (idleness)
		time_idleness();
	pair_finish();
}
