/* SPDX-License-Identifier: BSD-2-Clause */
/* How events leave an EVD. */
#include "dapl/calls.h"
#include "dapl/dto/wait.h"
#include "dapl/objects/cno.h"
#include "dapl/objects/evd.h"

#include <stdlib.h>

struct evd_waiter {
	struct dapl_waiter waiter;
	struct dapl_evd *evd;
	uint32_t threshold;
	bool solicited_only;
};

static const struct {
	uint8_t operation;	/* DAT_DTOS or DAT_IB_DTOS */
	uint8_t extension_type; /* DAT_IB_EXT_TYPE */
	bool extended;
} kinds[DAPL_OP_EVENT] = {
	[DAPL_OP_SEND] = { DAT_DTO_SEND, 0, false },
	[DAPL_OP_WRITE] = { DAT_DTO_RDMA_WRITE, 0, false },
	[DAPL_OP_READ] = { DAT_DTO_RDMA_READ, 0, false },
	[DAPL_OP_RECEIVE] = { DAT_DTO_RECEIVE, 0, false },
	[DAPL_OP_SEND_INVALIDATE] = { DAT_DTO_SEND, 0, false },
	[DAPL_OP_RECEIVE_INVALIDATE] = { DAT_DTO_RECEIVE_WITH_INVALIDATE, 0, false },
	[DAPL_OP_WRITE_IMMEDIATE] = { DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED, true },
	[DAPL_OP_FETCH_ADD] = { DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, true },
	[DAPL_OP_COMPARE_SWAP] = { DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, true },
	[DAPL_OP_SEND_DATAGRAM] = { DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, true },
	[DAPL_OP_RECEIVE_WRITE_IMMEDIATE] = { DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA,
					      true },
	[DAPL_OP_RECEIVE_SEND_IMMEDIATE] = { DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA,
					     true },
	[DAPL_OP_RECEIVE_DATAGRAM] = { DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, true },
};

static_assert((int)DAPL_OP_SEND == DAT_DTO_SEND && (int)DAPL_OP_WRITE == DAT_DTO_RDMA_WRITE &&
		      (int)DAPL_OP_READ == DAT_DTO_RDMA_READ &&
		      (int)DAPL_OP_RECEIVE == DAT_DTO_RECEIVE,
	      "the four plain operations need no translation");

static ALWAYS_INLINE void describe_transfer(const struct dapl_wr *wr, DAT_DTOS operation,
					    DAT_EVENT *event)
{
	event->event_number = DAT_DTO_COMPLETION_EVENT;
	event->event_data.dto_completion_event_data = (DAT_DTO_COMPLETION_EVENT_DATA){
		.ep_handle = wr->ep,
		.user_cookie = wr->cookie,
		.status = wr->status,
		.transfered_length = wr->length,
		.operation = operation,
	};
}

static void describe_wr(const struct dapl_wr *wr, DAT_EVENT *event)
{
	if (wr->op == DAPL_OP_BIND) {
		event->event_number = DAT_RMR_BIND_COMPLETION_EVENT;
		event->event_data.rmr_completion_event_data = (DAT_RMR_BIND_COMPLETION_EVENT_DATA){
			.rmr_handle = wr->bind.rmr,
			.user_cookie = wr->cookie,
			.status = wr->status,
		};
		return;
	}
	describe_transfer(wr, kinds[wr->op].operation, event);
	if (wr->op == DAPL_OP_RECEIVE_INVALIDATE)
		event->event_data.dto_completion_event_data.rmr_context = wr->value;
	if (kinds[wr->op].extended) {
		event->event_number = (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT;
		*dapl_extension_data(event) = (DAT_IB_EXTENSION_EVENT_DATA){
			.type = kinds[wr->op].extension_type,
			.status = wr->status ? DAT_IB_OP_ERR : DAT_OP_SUCCESS,
			.val.immed.data = wr->value,
		};
	}
}

static NOINLINE void deliver_any(struct dapl_evd *evd, DAT_EVENT *event)
{
	struct dapl_wr *wr = dapl_queue_pop(&evd->events);

	if (wr->op == DAPL_OP_EVENT) {
		struct dapl_event *entry = container_of(wr, struct dapl_event, wr);

		*event = entry->event;
		evd->counted -= entry->counted;
		evd->overflowed = false;
		free(entry);
	} else {
		describe_wr(wr, event);
		dapl_wr_release(wr);
	}
	event->evd_handle = evd;
	if (evd->cno)
		dapl_cno_consumed(evd->cno);
}

/* The next event, of which there is one, needs no call to deliver it, unless to a CNO. */
static ALWAYS_INLINE bool is_plain(const struct dapl_evd *evd)
{
	const struct dapl_wr *wr = evd->events.head;

	return wr->op <= DAPL_OP_RECEIVE && !wr->pool->released;
}

static ALWAYS_INLINE void deliver_plain(struct dapl_evd *evd, DAT_EVENT *event)
{
	struct dapl_wr *wr = evd->events.head;
	struct dapl_pool *pool = wr->pool;

	dapl_queue_pop(&evd->events);
	describe_transfer(wr, wr->op, event);
	event->evd_handle = evd;
	dapl_pool_put(pool, wr);
}

static ALWAYS_INLINE void deliver(struct dapl_evd *evd, DAT_EVENT *event)
{
	if (likely(is_plain(evd) && !evd->cno))
		deliver_plain(evd, event);
	else
		deliver_any(evd, event);
}

/* Returns false if nothing can have changed. */
static ALWAYS_INLINE bool poll_for(struct dapl_evd *evd, struct dapl_group *group, uint32_t count)
{
	const bool collected = dapl_evd_collect(evd, count);

	if (dapl_data_ops.worker_size)
		evd->poller = dapl_self;
	dapl_group_poll(group);
	return collected || dapl_data_ops.worker_size;
}

static ALWAYS_INLINE DAT_RETURN deliver_found(struct dapl_evd *evd, DAT_EVENT *event)
{
	evd->counters[DCNT_EVD_DEQUEUE_FOUND]++;
	deliver(evd, event);
	return DAT_SUCCESS;
}

static ALWAYS_INLINE DAT_RETURN found_nothing(struct dapl_evd *evd, struct dapl_group *group)
{
	evd->counters[DCNT_EVD_DEQUEUE_NOT_FOUND]++;
	dapl_lock_idle(&group->lock);
	return evd->empty_status;
}

static ALWAYS_INLINE DAT_RETURN deliver_polled(struct dapl_evd *evd, struct dapl_group *group,
					       DAT_EVENT *event)
{
	if (!evd->events.head)
		return found_nothing(evd, group);
	evd->counters[DCNT_EVD_DEQUEUE_POLL_FOUND]++;
	return deliver_found(evd, event);
}

static NOINLINE DAT_RETURN dequeue_any(struct dapl_evd *evd, DAT_EVENT *event)
{
	DAPL_GROUP_GUARD(evd);

	if (!list_empty(&evd->waiters))
		return DAPL_BAD_STATE(EVD_WAITER);
	evd->watched = evd->cno;
	if (evd->events.head)
		return deliver_found(evd, event);
	poll_for(evd, group, 1);
	return deliver_polled(evd, group, event);
}

static FLATTEN NOINLINE DAT_RETURN poll_and_unlock(struct dapl_evd *evd, DAT_EVENT *event,
						   struct dapl_group *group)
{
	const bool changed = poll_for(evd, group, 1);
	DAT_RETURN status;

	/* To load it again is cheaper than to keep it across the poll. */
	group = dapl_group_of(&evd->object.member);
	/* An empty CQ defers nothing. */
	if (!changed) {
		status = found_nothing(evd, group);
		dapl_unlock_biased();
		return status;
	}
	status = deliver_polled(evd, group, event);
	dapl_group_unlock_biased(group);
	return status;
}

/* Each call in here is a tail call, so that taking a queued completion saves no registers. */
DAT_RETURN dapl_evd_dequeue(DAT_EVD_HANDLE handle, DAT_EVENT *event)
{
	struct dapl_evd *evd = handle;
	struct dapl_group *group;

	if (unlikely(!dapl_object_is(handle, DAT_HANDLE_TYPE_EVD)))
		return DAPL_BAD_HANDLE(1);
	if (unlikely(!event))
		return DAPL_BAD_ARGUMENT(2);
	group = dapl_group_of(&evd->object.member);
	if (unlikely(!dapl_trylock_biased(&group->lock)))
		return dequeue_any(evd, event);
	if (likely(!evd->watched)) {
		if (!evd->events.head)
			return poll_and_unlock(evd, event, group);
		if (likely(is_plain(evd))) {
			deliver_plain(evd, event);
			evd->counters[DCNT_EVD_DEQUEUE_FOUND]++;
			dapl_unlock_biased();
			return DAT_SUCCESS;
		}
	}
	dapl_unlock_biased();
	return dequeue_any(evd, event);
}

static bool wait_satisfied(struct dapl_waiter *waiter)
{
	const struct evd_waiter *wait = container_of(waiter, struct evd_waiter, waiter);
	struct dapl_evd *evd = wait->evd;

	if (evd->events.count < wait->threshold)
		poll_for(evd, dapl_group_of(&waiter->member), wait->threshold);
	return evd->events.count >= wait->threshold && (!wait->solicited_only || evd->signalled);
}

static void arm(struct dapl_evd *evd, bool solicited_only)
{
	if (evd->cq)
		dapl_data_ops.cq_arm(evd->cq, solicited_only);
}

static void wait_arm(struct dapl_waiter *waiter)
{
	const struct evd_waiter *wait = container_of(waiter, struct evd_waiter, waiter);

	wait->evd->counters[DCNT_EVD_WAIT_NOTIFY]++;
	arm(wait->evd, wait->solicited_only && !wait->evd->signalled);
}

static const struct dapl_wait_ops wait_ops = { .satisfied = wait_satisfied, .arm = wait_arm };

static DAT_RETURN await_events(struct dapl_evd *evd, struct dapl_group *group, uint32_t threshold,
			       DAT_TIMEOUT timeout, int cancel_state)
{
	struct evd_waiter wait = {
		.waiter = { .ops = &wait_ops, .for_data = evd->flags & DAPL_DATA_STREAMS },
		.evd = evd,
		.threshold = threshold,
		.solicited_only =
			evd->solicited_streams && evd->solicited_streams == evd->data_streams,
	};

	/* A device shows that a message was solicited only to a queue that was armed for it. */
	if (wait.solicited_only)
		arm(evd, true);
	poll_for(evd, group, threshold);
	if (evd->events.count >= threshold)
		return DAT_SUCCESS;
	evd->signalled = false;
	evd->watched = true;
	evd->counters[DCNT_EVD_WAIT_BLOCKED]++;
	return dapl_wait(&wait.waiter, group, &evd->waiters, timeout, cancel_state);
}

static DAT_RETURN check_wait(const struct dapl_evd *evd, DAT_COUNT threshold)
{
	if (threshold < 1 || (uint32_t)threshold > evd->length)
		return DAPL_BAD_ARGUMENT(3);
	if (evd->unwaitable)
		return DAPL_BAD_STATE(EVD_UNWAITABLE);
	return list_empty(&evd->waiters) ? DAT_SUCCESS : DAPL_BAD_STATE(EVD_WAITER);
}

static DAT_RETURN wait_and_deliver(struct dapl_evd *evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
				   DAT_EVENT *event, DAT_COUNT *remaining, int cancel_state)
{
	struct dapl_group *group = dapl_group_lock(&evd->object.member);
	DAT_RETURN status = check_wait(evd, threshold);

	if (status) {
		dapl_group_unlock(group);
		return status;
	}
	evd->counters[DCNT_EVD_WAIT]++;
	if (evd->events.count < (uint32_t)threshold)
		status = await_events(evd, group, (uint32_t)threshold, timeout, cancel_state);
	if (status & DAT_CLASS_ERROR)
		return status;
	evd->watched = evd->cno;
	if (!status)
		deliver(evd, event);
	else if (evd->cno || !(evd->flags & DAPL_DATA_STREAMS))
		status |= DAT_CLASS_ERROR; /* programs compare the others with the bare type */
	*remaining = (DAT_COUNT)evd->events.count;
	dapl_group_unlock(dapl_group_of(&evd->object.member));
	return status;
}

DAT_RETURN dapl_evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout, DAT_COUNT threshold,
			 DAT_EVENT *event, DAT_COUNT *remaining)
{
	struct dapl_evd *evd = dapl_object_from(handle, DAT_HANDLE_TYPE_EVD);
	DAT_RETURN status;
	int cancel_state;

	if (!evd)
		return DAPL_BAD_HANDLE(1);
	if (!event)
		return DAPL_BAD_ARGUMENT(4);
	if (!remaining)
		return DAPL_BAD_ARGUMENT(5);
	/* MVAPICH2 cancels a waiting thread asynchronously, which must not leave a lock held. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	status = wait_and_deliver(evd, timeout, threshold, event, remaining, cancel_state);
	pthread_setcancelstate(cancel_state, NULL);
	return status;
}
