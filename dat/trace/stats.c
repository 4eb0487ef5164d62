/* SPDX-License-Identifier: BSD-2-Clause */
/* DAT_STATS: counts what calls do. */
#include "dat/trace/stats.h"

#include "common/table.h"
#include "dat/handle.h"
#include "dat/trace/counters.h"
#include "dat/trace/objects.h"

#include <dat2/dat_ib_operations.h>
#include <string.h>
#include <sys/mman.h>

#define PEER_SLOTS_TRIED 64

static struct stats_counters *counters;
static atomic_size_t registered_now;
static atomic_int open_ias;
static atomic_bool has_news; /* since the last summary; a mere open and close is none */
static atomic_bool is_printing;
static uint64_t since; /* belongs to whoever set is_printing */

bool stats_configure(void)
{
	since = trace_clock(CLOCK_MONOTONIC);
	counters = mmap(NULL, sizeof(*counters), PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return counters != MAP_FAILED && stats_objects_create();
}

static struct stats_peer *find_peer(const DAT_SOCK_ADDR *address, DAT_CONN_QUAL qualifier)
{
	char text[ADDRESS_TEXT_MAX];
	unsigned long key;
	uint64_t hash;

	if (!address)
		return NULL;
	trace_address_text(text, address, false);
	hash = table_mix(table_mix(0, text, strlen(text)), &qualifier, sizeof(qualifier));
	key = (unsigned long)hash ?: 1;
	for (size_t attempt = 0; attempt < PEER_SLOTS_TRIED; attempt++) {
		struct stats_peer *peer =
			&counters->peers[(stats_hash(hash, PEER_BITS) + attempt) % PEER_COUNT];
		unsigned long found = 0;

		if (atomic_compare_exchange_strong(&peer->key, &found, key)) {
			memcpy(peer->address, text, strlen(text));
			peer->qualifier = qualifier;
			return peer;
		}
		if (found == key)
			return peer;
	}
	return NULL;
}

static struct stats_peer *peer_of_request(DAT_CR_HANDLE cr)
{
	DAT_CR_PARAM param = {};

	if (!handle_is_object(cr) || !DAT_HANDLE_TO_PROVIDER(cr)->cr_query_func ||
	    DAT_CR_QUERY(cr, DAT_CR_FIELD_ALL, &param) != DAT_SUCCESS)
		return NULL;
	return find_peer(param.remote_ia_address_ptr, param.remote_port_qual);
}

static struct stats_peer *peer_of_ep(DAT_EP_HANDLE ep)
{
	const struct stats_object *object = stats_object_find(ep);

	return object ? object->peer : NULL;
}

/* Returns the peer that the endpoint had. With no @peer, the endpoint leaves the table. */
static struct stats_peer *exchange_peer(DAT_EP_HANDLE ep, struct stats_peer *peer)
{
	struct stats_object *object = peer ? stats_object_add(ep) : stats_object_find(ep);
	struct stats_peer *former = object ? atomic_exchange(&object->peer, peer) : NULL;

	if (object && !peer)
		object->handle = NULL;
	return former;
}

static DAT_EP_HANDLE ep_of(const struct trace_call *call)
{
	return call_pointer_at(call, call->role == ROLE_ACCEPT ? 1 : 0);
}

static void prepare_transfer(struct trace_call *call)
{
	const DAT_IB_ADDR_HANDLE *ah = call_pointer(call, FORMAT_AH);
	const DAT_RMR_TRIPLET *remote = call_pointer(call, FORMAT_RMR_SEGMENT);

	call->peer = ah ? find_peer((const DAT_SOCK_ADDR *)&ah->ia_addr, ah->qpn) :
			  peer_of_ep(ep_of(call));
	if (call->role == ROLE_ATOMIC)
		call->bytes = sizeof(DAT_UINT64);
	else if (call->role == ROLE_RDMA_READ && remote && !call_pointer(call, FORMAT_SEGMENTS))
		call->bytes = remote->segment_length; /* into an RMR, which is the first segment */
	else
		call->bytes = call_bytes(call);
}

static void count_transfer(enum trace_role role, struct stats_peer *peer, uint64_t bytes)
{
	size_t size_class = bytes > 1 ? (size_t)(64 - __builtin_clzll(bytes - 1)) : 0;

	stats_tally(&counters->transfers[role][MIN(size_class, SIZE_CLASS_COUNT - 1)], bytes);
	stats_tally(&(peer ?: &counters->unknown_peer)->transfers[role], bytes);
}

static void count_event(const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;
	unsigned int number = event->event_number;

	if (number != DAT_DTO_COMPLETION_EVENT && number != DAT_IB_DTO_EVENT)
		return;
	if (dto->status != DAT_DTO_SUCCESS) {
		/* Every disconnection flushes the receives that are left. */
		stats_count(&counters->failed_completions, dto->status != DAT_DTO_ERR_FLUSHED);
		return;
	}
	switch ((unsigned int)dto->operation) {
	case DAT_DTO_RECEIVE:
	case DAT_DTO_RECEIVE_WITH_INVALIDATE:
	case DAT_IB_DTO_RECV_IMMED:
	case DAT_IB_DTO_RECV_MSG_IMMED:
		count_transfer(ROLE_RECEIVE, peer_of_ep(dto->ep_handle), dto->transfered_length);
		break;
	case DAT_IB_DTO_RECV_UD:
	case DAT_IB_DTO_RECV_UD_IMMED:
		count_transfer(ROLE_RECEIVE, NULL, dto->transfered_length);
		break;
	}
}

static void add_lmr(DAT_LMR_HANDLE lmr, DAT_IA_HANDLE ia, size_t bytes)
{
	struct stats_object *object = stats_object_add(lmr);
	size_t peak = counters->peak_registered;
	size_t now;

	if (!object)
		return;
	object->bytes = bytes;
	object->ia = ia;
	now = registered_now += bytes;
	while (now > peak && !atomic_compare_exchange_weak(&counters->peak_registered, &peak, now))
		;
}

static void remove_lmr(struct stats_object *object)
{
	registered_now -= atomic_exchange(&object->bytes, 0);
	object->ia = NULL;
	object->handle = NULL;
}

static void count_registration(const struct trace_call *call)
{
	const DAT_LMR_HANDLE *lmr = call_pointer(call, FORMAT_OUT_POINTER);
	uint64_t bytes = call_number(call, FORMAT_LENGTH);

	stats_tally(&counters->registered_bytes, bytes);
	stats_tally(&counters->registration_time, call->end - call->start);
	add_lmr(lmr ? *lmr : NULL, call_pointer_at(call, 0), (size_t)bytes);
}

static void print(void)
{
	uint64_t now = trace_clock(CLOCK_MONOTONIC);

	if (atomic_exchange(&is_printing, true))
		return;
	if (atomic_exchange(&has_news, false)) {
		stats_print(counters, now - since);
		since = now;
	}
	is_printing = false;
}

static void count_close(DAT_IA_HANDLE ia)
{
	/* An abrupt close frees the LMRs that are left. */
	for (size_t i = 0; registered_now && i < STATS_OBJECT_COUNT; i++) {
		if (stats_objects[i].ia == ia)
			remove_lmr(&stats_objects[i]);
	}
	if (--open_ias == 0)
		print();
}

/*
 * The table changes before the provider is called, and changes back if that fails. By the time the
 * call returns, another thread may have a completion, or a new object at a freed one's address.
 */
void stats_enter(struct trace_call *call)
{
	struct stats_object *lmr;
	struct stats_peer *peer;

	switch (call->role) {
	case ROLE_SEND ... ROLE_ATOMIC:
		prepare_transfer(call);
		return;
	case ROLE_POST_RECEIVE:
		call->bytes = call_bytes(call);
		return;
	case ROLE_DEREGISTER:
		lmr = stats_object_find(call_pointer_at(call, 0));
		call->ia = lmr ? lmr->ia : NULL;
		call->bytes = lmr ? lmr->bytes : 0;
		if (call->ia)
			remove_lmr(lmr);
		return;
	case ROLE_CONNECT:
		peer = find_peer(call_pointer(call, FORMAT_ADDRESS),
				 call_number(call, FORMAT_QUALIFIER));
		break;
	case ROLE_DUP_CONNECT:
		peer = peer_of_ep(call_pointer_at(call, 1));
		break;
	case ROLE_ACCEPT:
		peer = peer_of_request(call_pointer_at(call, 0));
		break;
	case ROLE_FREE_EP:
		peer = NULL;
		break;
	default:
		return;
	}
	call->peer = exchange_peer(ep_of(call), peer);
}

static void count_failure(const struct trace_call *call)
{
	if (call->role == ROLE_DEREGISTER && call->ia)
		add_lmr(call_pointer_at(call, 0), call->ia, (size_t)call->bytes);
	else if (call->role >= ROLE_CONNECT && call->role <= ROLE_FREE_EP)
		exchange_peer(ep_of(call), call->peer);
	if (call_is_empty_poll(call))
		stats_tally(&counters->empty_polls, call->end - call->start);
	else if (DAT_GET_TYPE(call->status) != DAT_TIMEOUT_EXPIRED)
		stats_count(&counters->failed_calls, 1);
}

void stats_leave(struct trace_call *call)
{
	const DAT_EVENT *event;

	if (!has_news && call->role != ROLE_OTHER && call->role != ROLE_OPEN &&
	    call->role != ROLE_CLOSE)
		has_news = true;
	if (call->role == ROLE_WAIT)
		stats_tally(&counters->waits, call->end - call->start);
	if (call->status != DAT_SUCCESS) {
		count_failure(call);
		return;
	}
	switch (call->role) {
	case ROLE_SEND ... ROLE_ATOMIC:
		count_transfer(call->role, call->peer, call->bytes);
		break;
	case ROLE_POST_RECEIVE:
		stats_tally(&counters->posted_receives, call->bytes);
		break;
	case ROLE_POLL:
	case ROLE_WAIT:
		event = call_pointer(call, FORMAT_OUT_EVENT);
		if (event)
			count_event(event);
		break;
	case ROLE_REGISTER:
		count_registration(call);
		break;
	case ROLE_DEREGISTER:
		stats_tally(&counters->deregistration_time, call->end - call->start);
		break;
	case ROLE_OPEN:
		open_ias++;
		break;
	case ROLE_CLOSE:
		count_close(call_pointer_at(call, 0));
		break;
	default:
		break;
	}
}

void stats_after_fork(void)
{
	stats_clear(counters);
	has_news = false;
	is_printing = false;
	since = trace_clock(CLOCK_MONOTONIC);
}

void stats_at_exit(void)
{
	print();
}
