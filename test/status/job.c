/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * job ADAPTER server|client|flood: the server posts one receive and never takes its event, and the
 * client hangs in its second send. To flood, a process writes to the server without end.
 */
#include "examples/endpoint.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void flood(const struct endpoint *endpoint)
{
	for (;;) {
		CHECK(dat_ep_post_rdma_write(endpoint->ep, 0, NULL, (DAT_DTO_COOKIE){}, NULL,
					     DAT_COMPLETION_DEFAULT_FLAG));
		await_event(endpoint->send_evd, DAT_DTO_COMPLETION_EVENT);
		usleep(1000);
	}
}

/* A child must leave its parent's objects alone, and show none of them as its own. */
static void fork_an_idle_child(void)
{
	const pid_t parent = getpid();

	if (fork())
		return;
	printf("child %d\n", getpid());
	while (getppid() == parent)
		sleep(1);
	_exit(0);
}

int main(int, char **argv)
{
	struct endpoint endpoint;
	DAT_IA_ATTR attr;

	setlinebuf(stdout);
	endpoint_open(&endpoint, argv[1]);
	if (!strcmp(argv[2], "server")) {
		endpoint_listen(&endpoint);
		fork_an_idle_child();
		endpoint_accept(&endpoint);
		await_event(endpoint.connection_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
		endpoint_close(&endpoint);
		return 0;
	}
	CHECK(dat_ia_query(endpoint.ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	endpoint_connect(&endpoint, attr.ia_address_ptr);
	await_event(endpoint.connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	if (!strcmp(argv[2], "flood"))
		flood(&endpoint);
	endpoint_send(&endpoint, "one");
	endpoint_send(&endpoint, "two");
	return 1;
}
