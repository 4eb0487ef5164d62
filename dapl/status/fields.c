/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the fields that datinfo shows are in the core's objects. */
#include "dapl/cm/sp.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/srq.h"
#include "dapl/status/status.h"

#define PLACE(tag, member) \
	{ offsetof(struct tag, member), sizeof(typeof(((struct tag *)NULL)->member)) }
#define OUTSTANDING(op) PLACE(dapl_ep, outstanding[DAPL_OP_##op])

const struct dapl_status_place dapl_status_places[DAPL_STATUS_FIELDS] = {
	[DAPL_STATUS_MAGIC] = PLACE(dapl_object, magic),
	[DAPL_STATUS_IA] = PLACE(dapl_object, ia),
	[DAPL_STATUS_IA_NAME] = PLACE(dapl_ia, name),
	[DAPL_STATUS_IA_PROVIDER] = PLACE(dapl_ia, provider_name),
	[DAPL_STATUS_IA_DEVICE] = PLACE(dapl_ia, device_name),
	[DAPL_STATUS_IA_LMRS_CREATED] = PLACE(dapl_ia, lmrs_created),
	[DAPL_STATUS_IA_LMRS_FREED] = PLACE(dapl_ia, lmrs_freed),
	[DAPL_STATUS_IA_REGISTERED_BYTES] = PLACE(dapl_ia, registered_bytes),
	[DAPL_STATUS_EVD_FLAGS] = PLACE(dapl_evd, flags),
	[DAPL_STATUS_EVD_EVENTS] = PLACE(dapl_evd, events.count),
	[DAPL_STATUS_EVD_FIRST_WAITER] = PLACE(dapl_evd, waiters.next),
	[DAPL_STATUS_SP_QUALIFIER] = PLACE(dapl_sp, qualifier),
	[DAPL_STATUS_SRQ_RECEIVES] = PLACE(dapl_srq, receives.count),
	[DAPL_STATUS_EP_STATE] = PLACE(dapl_ep, state),
	[DAPL_STATUS_EP_RECEIVE_EVD] = PLACE(dapl_ep, setup.receive_evd),
	[DAPL_STATUS_EP_REQUEST_EVD] = PLACE(dapl_ep, setup.request_evd),
	[DAPL_STATUS_EP_SRQ] = PLACE(dapl_ep, setup.srq),
	[DAPL_STATUS_EP_RECEIVES] = PLACE(dapl_ep, receives.count),
	[DAPL_STATUS_EP_SENDS] = OUTSTANDING(SEND),
	[DAPL_STATUS_EP_INVALIDATING_SENDS] = OUTSTANDING(SEND_INVALIDATE),
	[DAPL_STATUS_EP_DATAGRAMS] = OUTSTANDING(SEND_DATAGRAM),
	[DAPL_STATUS_EP_WRITES] = OUTSTANDING(WRITE),
	[DAPL_STATUS_EP_IMMEDIATE_WRITES] = OUTSTANDING(WRITE_IMMEDIATE),
	[DAPL_STATUS_EP_READS] = OUTSTANDING(READ),
	[DAPL_STATUS_EP_FETCH_ADDS] = OUTSTANDING(FETCH_ADD),
	[DAPL_STATUS_EP_COMPARE_SWAPS] = OUTSTANDING(COMPARE_SWAP),
	[DAPL_STATUS_EP_BINDS] = OUTSTANDING(BIND),
	[DAPL_STATUS_EP_COUNTERS] = PLACE(dapl_ep, counters),
	[DAPL_STATUS_EP_LAST_PROGRESS] = PLACE(dapl_ep, last_progress),
	[DAPL_STATUS_EP_PEER_ADDRESS] = PLACE(dapl_ep, connection.address),
	[DAPL_STATUS_EP_PEER_PID] = PLACE(dapl_ep, connection.peer_pid),
	[DAPL_STATUS_EP_LOCAL_QUALIFIER] = PLACE(dapl_ep, connection.local_qualifier),
	[DAPL_STATUS_EP_REMOTE_QUALIFIER] = PLACE(dapl_ep, connection.remote_qualifier),
	[DAPL_STATUS_EP_PROTOCOL] = PLACE(dapl_ep, connection.protocol),
};

static_assert(offsetof(struct list, next) == 0, "an empty list of waiters points to this field");
