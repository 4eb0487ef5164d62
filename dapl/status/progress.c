/* SPDX-License-Identifier: BSD-2-Clause */
/* When each endpoint last made progress, to the second. The timer runs only after some has. */
#include "dapl/objects/ia.h"
#include "dapl/status/status.h"

COLD void dapl_ep_record_progress(struct dapl_ep *ep)
{
	struct dapl_adapter *adapter = ep->object.adapter;

	ep->last_progress = dapl_now();
	/* The timer clears its flag before the endpoints', so it sees this store or runs again. */
	atomic_store(&ep->progress_is_recent, true);
	if (!atomic_exchange(&adapter->progress_timer_is_running, true))
		dapl_timer_start(&adapter->loop, &adapter->progress_timer, DAPL_SECOND);
}

void dapl_progress_timer_expired(struct dapl_timer *timer)
{
	struct dapl_adapter *adapter = container_of(timer, struct dapl_adapter, progress_timer);

	atomic_store(&adapter->progress_timer_is_running, false);
	list_for_each(&adapter->ias, struct dapl_ia, ia, object.node) {
		list_for_each(&ia->objects[DAT_HANDLE_TYPE_EP], struct dapl_ep, ep, object.node) {
			if (atomic_load(&ep->progress_is_recent))
				atomic_store(&ep->progress_is_recent, false);
		}
	}
}
