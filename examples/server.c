/* SPDX-License-Identifier: BSD-2-Clause */
/* Accepts one connection, prints its message and answers it. */
#include "endpoint.h"

#include <err.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	struct endpoint server;

	if (argc != 2)
		errx(2, "usage: server ADAPTER");
	endpoint_open(&server, argv[1]);
	endpoint_listen(&server);
	puts("listening");
	fflush(stdout);

	endpoint_accept(&server);
	printf("the client says: %s\n", endpoint_receive(&server));
	endpoint_send(&server, "received");

	await_event(server.connection_evd, DAT_CONNECTION_EVENT_DISCONNECTED);
	endpoint_close(&server);
	return 0;
}
