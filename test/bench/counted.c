/* SPDX-License-Identifier: BSD-2-Clause */
/* A loop for callgrind, which is told to collect only inside the functions named counted_*. */
#include "site.h"

#include <err.h>
#include <string.h>
#include <unistd.h>

#define WARM_UP_POLLS 2000

static struct site site;
static DAT_EP_HANDLE sender, receiver;
static DAT_EVENT event;

__attribute__((noinline)) static void counted_posts(void)
{
	const DAT_DTO_COOKIE cookie = {};

	CHECK(dat_ep_post_recv(receiver, 1, &site.in[0], cookie, DAT_COMPLETION_DEFAULT_FLAG));
	CHECK(dat_ep_post_send(sender, 1, &site.out, cookie, DAT_COMPLETION_DEFAULT_FLAG));
}

__attribute__((noinline)) static bool counted_dequeue(void)
{
	return dat_evd_dequeue(site.completions, &event) == DAT_SUCCESS;
}

int main(int argc, char **argv)
{
	static char buffers[2][8];
	DAT_PSP_HANDLE psp;
	DAT_IA_ATTR attr;

	if (argc != 4)
		errx(2, "usage: counted ADAPTER message|empty COUNT");
	site_open(&site, argv[1]);
	site_register(&site, buffers[0], sizeof(buffers[0]), &site.in[0], &site.remote);
	site_register(&site, buffers[1], sizeof(buffers[1]), &site.out, &site.remote);
	CHECK(dat_ia_query(site.ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	memcpy(&site.peer_address, attr.ia_address_ptr, sizeof(site.peer_address));
	CHECK(dat_psp_create_any(site.ia, &site.peer_qualifier, site.requests,
				 DAT_PSP_CONSUMER_FLAG, &psp));
	sender = site_endpoint(&site, false);
	receiver = site_endpoint(&site, false);
	site.leader = true;
	site_begin_connect(&site, sender);
	site.leader = false;
	site_connect(&site, receiver);
	site_await(site.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	for (int i = 0; i < WARM_UP_POLLS; i++)
		dat_evd_dequeue(site.completions, &event);

	for (long left = number(argv[3]); left; left--) {
		if (strcmp(argv[2], "empty") == 0) {
			counted_dequeue();
			continue;
		}
		counted_posts();
		usleep(2000);
		/* An empty poll would add to the count, but the pause makes one rare. */
		for (int events = 0; events < 2;)
			events += counted_dequeue();
	}
	_exit(0);
}
