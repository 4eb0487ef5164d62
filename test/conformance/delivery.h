/* SPDX-License-Identifier: BSD-2-Clause */
/* A sender that is killed as soon as all its sends have succeeded. */
#ifndef CONFORMANCE_DELIVERY_H
#define CONFORMANCE_DELIVERY_H

#include "harness/control.h"

struct scenario {
	size_t count;
	size_t size;
	uint64_t pause;	    /* the receiver is stopped for this long, or until the sender is gone */
	bool sender_closes; /* it disconnects gracefully and closes its adapter first */
};

/* For a test on three ranks: the sender, the receiver, and one that stops the receiver. */
void assert_delivered(struct scenario scenario);

#endif
