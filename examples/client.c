/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends a message to the server on a host, and prints the answer. */
#include "endpoint.h"

#include <err.h>
#include <netdb.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	const struct addrinfo hints = { .ai_family = AF_INET };
	struct addrinfo *host;
	struct endpoint client;
	int error;

	if (argc != 4)
		errx(2, "usage: client ADAPTER HOST MESSAGE");
	error = getaddrinfo(argv[2], NULL, &hints, &host);
	if (error)
		errx(1, "%s: %s", argv[2], gai_strerror(error));

	endpoint_open(&client, argv[1]);
	endpoint_connect(&client, host->ai_addr);
	freeaddrinfo(host);
	await_event(client.connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED);

	endpoint_send(&client, argv[3]);
	printf("the server says: %s\n", endpoint_receive(&client));

	CHECK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
	await_event(client.connection_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	endpoint_close(&client);
	return 0;
}
