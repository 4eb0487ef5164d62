/* SPDX-License-Identifier: BSD-2-Clause */
/* Times what is not a transfer. Prints nanoseconds for each object or connection. */
#include "site.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_SIZE 4096

static struct site site;
static DAT_HANDLE *handles;
static long count;

static void report(double start)
{
	if (site.leader)
		printf("%.1f\n", (nanoseconds() - start) / (double)count);
}

static void create_endpoints(void)
{
	const double start = nanoseconds();

	for (long i = 0; i < count; i++)
		handles[i] = site_endpoint(&site, false);
	report(start);
}

static void register_memory(void)
{
	char *buffer = memset(malloc(BUFFER_SIZE), 0, BUFFER_SIZE);
	const double start = nanoseconds();

	for (long i = 0; i < count; i++)
		site_register(&site, buffer, BUFFER_SIZE, &site.out, &site.remote);
	report(start);
}

static void open_and_close(const char *adapter)
{
	const double start = nanoseconds();

	for (long i = 0; i < count; i++) {
		DAT_EVD_HANDLE async = DAT_HANDLE_NULL;

		CHECK(dat_ia_open((DAT_NAME_PTR)adapter, 8, &async, &site.ia));
		CHECK(dat_ia_close(site.ia, DAT_CLOSE_ABRUPT_FLAG));
	}
	report(start);
}

/* Prints the times to create an endpoint, to connect it and, if asked, to disconnect and free it.
 */
static void connect_all(bool close_too)
{
	double start;

	site_introduce(&site, 1);
	create_endpoints();
	pair_meet();
	start = nanoseconds();
	for (long i = 0; i < count; i++)
		site_begin_connect(&site, handles[i]);
	for (long i = 0; i < count; i++)
		site_await(site.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	pair_meet();
	report(start);
	if (close_too && site.leader) {
		start = nanoseconds();
		for (long i = 0; i < count; i++)
			CHECK(dat_ep_disconnect(handles[i], DAT_CLOSE_ABRUPT_FLAG));
		CHECK(dat_ia_close(site.ia, DAT_CLOSE_ABRUPT_FLAG));
		report(start);
	}
	fflush(stdout);
	pair_meet();
	_exit(0); /* the old library can hang in exit() with connections open */
}

int main(int argc, char **argv)
{
	bool pair;

	if (argc != 4)
		errx(2, "usage: objects ADAPTER ia|lmr|ep|connect|close COUNT");
	count = number(argv[3]);
	handles = calloc((size_t)count, sizeof(*handles));
	pair = strcmp(argv[2], "connect") == 0 || strcmp(argv[2], "close") == 0;
	site.leader = !pair || pair_start(false);
	if (strcmp(argv[2], "ia") == 0) {
		open_and_close(argv[1]);
		return 0;
	}
	site_open(&site, argv[1]);
	if (pair)
		connect_all(strcmp(argv[2], "close") == 0);
	else if (strcmp(argv[2], "lmr") == 0)
		register_memory();
	else
		create_endpoints();
	fflush(stdout);
	_exit(0);
}
