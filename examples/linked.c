/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends itself a message through a provider that is linked in: no dat.conf, and no dlopen. */
#include "endpoint.h"

#include <dat2/dat_registry.h>
#include <stdio.h>

int main(void)
{
	DAT_PROVIDER_INFO info = { "built-in", DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_TRUE };
	struct endpoint server, client;
	DAT_IA_ATTR attributes;

	/* The name is the program's choice, and the string is what dat.conf calls ia_params. */
	dat_provider_init(&info, "");

	endpoint_open(&server, info.ia_name);
	endpoint_open(&client, info.ia_name);
	CHECK(dat_ia_query(server.ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
	endpoint_listen(&server);
	endpoint_connect(&client, attributes.ia_address_ptr);
	endpoint_accept(&server);
	await_event(client.connection_evd, DAT_CONNECTION_EVENT_ESTABLISHED);

	endpoint_send(&client, "hello");
	printf("%s, through %s\n", endpoint_receive(&server), attributes.adapter_name);

	endpoint_close(&client);
	endpoint_close(&server);
	dat_provider_fini(&info);
	return 0;
}
