/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * When acks are sent. Every packet carries them, so a QP whose consumer tends to reply keeps its
 * ack until the next poll or sweep. The core sweeps a few milliseconds after the last poll.
 */
#include "providers/ofi/ofi.h"

#include <stdlib.h>

#define EXIT_WAIT_MILLISECONDS 250

static atomic_uint pending_count; /* over all adapters */
static atomic_bool exiting;

/*
 * A consumer may take its last message and exit at once, and the peer's send must still succeed.
 * This only waits for the progress threads: the exiting thread may hold any lock.
 */
static void wait_for_acks(void)
{
	atomic_store(&exiting, true);
	for (int i = 0; i < EXIT_WAIT_MILLISECONDS && atomic_load(&pending_count); i++)
		dapl_sleep(DAPL_MILLISECOND);
	/* The consumer's own exit handlers may follow, and use the adapter. */
	atomic_store(&exiting, false);
}

static void atfork_child(void)
{
	atomic_store(&pending_count, 0);
}

static void register_handlers(void)
{
	atexit(wait_for_acks);
	pthread_atfork(NULL, NULL, atfork_child);
}

void ofi_acks_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_handlers);
}

void ofi_ack_request(struct ofi_qp *qp)
{
	if (!list_empty(&qp->ack_node))
		return;
	list_append(&qp->device->ack_pending, &qp->ack_node);
	atomic_fetch_add(&pending_count, 1);
}

void ofi_ack_sent(struct ofi_qp *qp)
{
	for (enum swrc_stream stream = 0; stream < SWRC_STREAMS; stream++)
		qp->rx[stream].acked = qp->swrc.rx_psn[stream];
	qp->ack_requested = false;
	if (list_empty(&qp->ack_node))
		return;
	list_remove(&qp->ack_node);
	atomic_fetch_sub(&pending_count, 1);
}

void ofi_acks_flush(struct ofi_device *device, bool all)
{
	list_for_each_safe(&device->ack_pending, struct ofi_qp, qp, ack_node) {
		if (unlikely(atomic_load_explicit(&exiting, memory_order_relaxed))) {
			/* The socket needs no more polls, and the hang-up cannot overtake it. */
			ofi_cm_send(qp, OFI_ACK);
			ofi_ack_sent(qp);
		} else if (all || !qp->sends_replies) {
			ofi_qp_send_ack(qp);
		}
	}
}
