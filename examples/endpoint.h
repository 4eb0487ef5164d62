/* SPDX-License-Identifier: BSD-2-Clause */
/* What the examples share: an endpoint with one registered buffer. Any failure ends the program. */
#ifndef ENDPOINT_H
#define ENDPOINT_H

#include <dat2/udat.h>

struct endpoint {
	DAT_IA_HANDLE ia;
	DAT_EVD_HANDLE connection_evd; /* requests too */
	DAT_EVD_HANDLE send_evd;
	DAT_EVD_HANDLE receive_evd;
	DAT_EP_HANDLE ep;
	DAT_LMR_CONTEXT key;
	struct {
		char outgoing[256];
		char incoming[256];
	} buffer;
};

#define CHECK(call) check(call, #call)
void check(DAT_RETURN status, const char *call);

/* Also posts the one receive. */
void endpoint_open(struct endpoint *endpoint, char *adapter);
void endpoint_close(struct endpoint *endpoint);

DAT_EVENT await_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected);

void endpoint_listen(struct endpoint *endpoint);
void endpoint_accept(struct endpoint *endpoint);
/* Only starts the attempt. */
void endpoint_connect(struct endpoint *endpoint, DAT_IA_ADDRESS_PTR address);

/* Text that does not fit the buffer is cut short. */
void endpoint_send(struct endpoint *endpoint, const char *text);
const char *endpoint_receive(struct endpoint *endpoint);

#endif
