/* SPDX-License-Identifier: BSD-2-Clause */
/* Event dispatchers: their life and their settings, and how events get onto them. */
#include "dapl/objects/evd.h"

#include "common/names.h"
#include "dapl/calls.h"
#include "dapl/cm/cr.h"
#include "dapl/dto/wait.h"
#include "dapl/objects/cno.h"

#include <errno.h>
#include <stdlib.h>

#define CONSUMER_STREAMS                                                               \
	((uint32_t)DAT_EVD_SOFTWARE_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | \
	 DAPL_DATA_STREAMS)

static struct dapl_evd *evd_from(DAT_EVD_HANDLE handle)
{
	return dapl_object_from(handle, DAT_HANDLE_TYPE_EVD);
}

struct dapl_evd *dapl_evd_for(const struct dapl_ia *ia, DAT_EVD_HANDLE handle,
			      DAT_EVD_FLAGS streams)
{
	struct dapl_evd *evd = evd_from(handle);

	return evd && evd->object.adapter == ia->object.adapter && evd->flags & streams ? evd :
											  NULL;
}

static bool is_valid_length(const struct dapl_object *object, DAT_COUNT length)
{
	return length > 0 && length <= dapl_limits(object)->max_evd_qlen;
}

DAT_RETURN dapl_evd_new(struct dapl_ia *ia, DAT_COUNT length, DAT_EVD_FLAGS flags,
			struct dapl_evd **result)
{
	struct dapl_evd *evd = dapl_object_create(ia, DAT_HANDLE_TYPE_EVD, sizeof(*evd));
	int error = 0;

	if (!evd)
		return DAPL_OUT_OF(MEMORY);
	evd->flags = flags;
	/* Programs compare the result for a completion EVD with the bare type. */
	evd->empty_status = DAT_QUEUE_EMPTY | (flags & DAPL_DATA_STREAMS ? 0 : DAT_CLASS_ERROR);
	evd->length = (uint32_t)length;
	dapl_queue_init(&evd->events);
	list_init(&evd->waiters);
	list_init(&evd->cno_node);
	if (flags & DAPL_DATA_STREAMS)
		error = dapl_data_ops.cq_create(ia->object.adapter->device, evd, evd->length,
						&evd->cq);
	if (!error && !dapl_group_create(ia->object.adapter, &evd->object.member)) {
		if (evd->cq)
			dapl_data_ops.cq_destroy(evd->cq);
		error = ENOMEM;
	}
	if (error) {
		dapl_object_destroy(&evd->object);
		return dapl_transport_error(error, DAT_RESOURCE_TEVD);
	}
	evd->poller = dapl_self;
	*result = evd;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_create(DAT_IA_HANDLE ia_handle, DAT_COUNT length, DAT_CNO_HANDLE cno_handle,
			   DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_cno *cno = dapl_object_of(ia, cno_handle, DAT_HANDLE_TYPE_CNO);
	struct dapl_evd *evd;
	DAT_RETURN status;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (!is_valid_length(&ia->object, length))
		return DAPL_BAD_ARGUMENT(2);
	if (cno_handle && !cno)
		return DAPL_BAD_HANDLE(_CNO);
	if (!(flags & CONSUMER_STREAMS) || flags & ~(CONSUMER_STREAMS | DAT_EVD_EXTENSION_BASE))
		return DAPL_BAD_ARGUMENT(4);
	if (!handle)
		return DAPL_BAD_ARGUMENT(5);

	DAPL_GUARD(ia);
	status = dapl_evd_new(ia, length, flags, &evd);
	if (status)
		return status;
	dapl_evd_set_cno(evd, cno);
	ia->counters[DCNT_IA_EVD_CREATE]++;
	*handle = evd;
	return DAT_SUCCESS;
}

/* A request that the consumer never saw is refused, so that the requester does not wait for it. */
static void discard_event(struct dapl_event *entry)
{
	const DAT_EVENT_NUMBER number = entry->event.event_number;

	if (number == DAT_CONNECTION_REQUEST_EVENT ||
	    number == (DAT_EVENT_NUMBER)DAT_IB_UD_CONNECTION_REQUEST_EVENT)
		dapl_cr_discard(&entry->event);
	free(entry);
}

void dapl_evd_destroy(struct dapl_evd *evd)
{
	evd->object.ia->counters[DCNT_IA_EVD_FREE]++;
	dapl_waiters_abort(&evd->waiters, DAT_FAILURE(DAT_ABORT, DAT_NO_SUBTYPE));
	dapl_evd_set_cno(evd, NULL);
	while (evd->events.head) {
		struct dapl_wr *wr = dapl_queue_pop(&evd->events);

		if (wr->op == DAPL_OP_EVENT)
			discard_event(container_of(wr, struct dapl_event, wr));
		else
			dapl_wr_release(wr);
	}
	if (evd->cq)
		dapl_data_ops.cq_destroy(evd->cq);
	dapl_object_destroy(&evd->object);
}

DAT_RETURN dapl_evd_free(DAT_EVD_HANDLE handle)
{
	struct dapl_evd *evd = evd_from(handle);

	if (!evd)
		return DAPL_BAD_HANDLE(1);

	DAPL_GUARD(evd);
	if (evd->object.users)
		return DAPL_BAD_STATE(EVD_IN_USE);
	dapl_evd_destroy(evd);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	const struct dapl_evd *evd = evd_from(handle);
	const DAT_RETURN status = dapl_check_query(mask, DAT_EVD_FIELD_ALL, param);

	if (!evd)
		return DAPL_BAD_HANDLE(1);
	if (status)
		return status;

	DAPL_GUARD(evd);
	*param = (DAT_EVD_PARAM){
		.ia_handle = dapl_ia_handle(&evd->object),
		.evd_qlen = (DAT_COUNT)evd->length,
		.evd_state = (evd->disabled ? DAT_EVD_STATE_DISABLED : DAT_EVD_STATE_ENABLED) |
			     (evd->unwaitable ? DAT_EVD_STATE_UNWAITABLE : DAT_EVD_STATE_WAITABLE),
		.cno_handle = evd->cno,
		.evd_flags = evd->flags,
	};
	return DAT_SUCCESS;
}

/* The length is only a limit, so nothing has to move. */
DAT_RETURN dapl_evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT length)
{
	struct dapl_evd *evd = evd_from(handle);

	if (!evd)
		return DAPL_BAD_HANDLE(1);
	if (!is_valid_length(&evd->object, length))
		return DAPL_BAD_ARGUMENT(2);

	DAPL_GUARD(evd);
	if ((uint32_t)length < MIN(evd->length, evd->events.count))
		return DAPL_BAD_STATE(EVD_IN_USE);
	evd->length = (uint32_t)length;
	return DAT_SUCCESS;
}

void dapl_evd_watch(struct dapl_evd *evd)
{
	if (!evd->cq || !(evd->draining || (evd->cno && evd->cno->notifies && !evd->disabled)))
		return;
	dapl_data_ops.cq_arm(evd->cq, false);
	dapl_evd_collect(evd, UINT32_MAX);
}

/* The CNO is told of whatever is already queued. */
static void show_to_cno(struct dapl_evd *evd)
{
	dapl_evd_watch(evd);
	if (!evd->cno)
		return;
	dapl_waiters_wake(&evd->cno->waiters);
	if (evd->events.head)
		dapl_cno_notify(evd);
}

void dapl_evd_set_cno(struct dapl_evd *evd, struct dapl_cno *cno)
{
	if (evd->cno == cno)
		return;
	if (evd->cno)
		dapl_cno_detach(evd);
	if (cno)
		dapl_cno_attach(cno, evd);
	show_to_cno(evd);
}

DAT_RETURN dapl_evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno_handle)
{
	struct dapl_evd *evd = evd_from(handle);
	struct dapl_cno *cno;

	if (!evd)
		return DAPL_BAD_HANDLE(1);

	DAPL_GUARD(evd);
	cno = dapl_object_of(evd->object.ia, cno_handle, DAT_HANDLE_TYPE_CNO);
	if (cno_handle && !cno)
		return DAPL_BAD_HANDLE(_CNO);
	dapl_evd_set_cno(evd, cno);
	return DAT_SUCCESS;
}

static DAT_RETURN set_disabled(DAT_EVD_HANDLE handle, bool disabled)
{
	struct dapl_evd *evd = evd_from(handle);

	if (!evd)
		return DAPL_BAD_HANDLE(1);

	DAPL_GUARD(evd);
	evd->disabled = disabled;
	show_to_cno(evd);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_enable(DAT_EVD_HANDLE handle)
{
	return set_disabled(handle, false);
}

DAT_RETURN dapl_evd_disable(DAT_EVD_HANDLE handle)
{
	return set_disabled(handle, true);
}

static DAT_RETURN set_unwaitable(DAT_EVD_HANDLE handle, bool unwaitable)
{
	struct dapl_evd *evd = evd_from(handle);

	if (!evd)
		return DAPL_BAD_HANDLE(1);

	DAPL_GUARD(evd);
	evd->unwaitable = unwaitable;
	if (unwaitable)
		dapl_waiters_abort(&evd->waiters, DAPL_BAD_STATE(EVD_UNWAITABLE));
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_set_unwaitable(DAT_EVD_HANDLE handle)
{
	return set_unwaitable(handle, true);
}

DAT_RETURN dapl_evd_clear_unwaitable(DAT_EVD_HANDLE handle)
{
	return set_unwaitable(handle, false);
}

NOINLINE void dapl_evd_announce(struct dapl_evd *evd, const struct dapl_wr *wr)
{
	if (list_empty(&evd->waiters)) {
		if (evd->cno)
			dapl_cno_notify(evd);
		return;
	}
	if (wr->op == DAPL_OP_EVENT || wr->status || wr->flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG)
		evd->signalled = true;
	dapl_waiters_wake(&evd->waiters);
}

NOINLINE void dapl_evd_collect_more(struct dapl_evd *evd, uint32_t count)
{
	while (evd->events.count < count && dapl_cq_poll(evd->cq) == DAPL_POLLED_SOME)
		;
}

void dapl_cq_failed(const struct dapl_cq *cq)
{
	cq->evd->object.ia->counters[DCNT_IA_ASYNC_CQ_ERROR]++;
}

void dapl_cq_notified(const struct dapl_cq *cq)
{
	struct dapl_evd *evd = cq->evd;

	ASSERT_GROUP_LOCKED(evd);
	evd->counters[DCNT_EVD_DTO_CALLBACK]++;
	evd->signalled = true;
	dapl_evd_watch(evd);
	/* Even if there is nothing for them, they have to arm the queue again. */
	dapl_waiters_wake(&evd->waiters);
	if (evd->cno)
		dapl_waiters_wake(&evd->cno->waiters);
}

struct dapl_event *dapl_event_create(void)
{
	return calloc(1, sizeof(struct dapl_event));
}

void dapl_event_post(struct dapl_evd *evd, struct dapl_event *entry)
{
	ASSERT_GROUP_LOCKED(evd);
	log_topic(DAPL_LOG_EVD, "EVD %p: %s", (void *)evd, event_words(entry->event.event_number));
	entry->wr.op = DAPL_OP_EVENT;
	entry->event.evd_handle = evd;
	dapl_evd_push(evd, &entry->wr);
}

static void post_counted(struct dapl_evd *evd, struct dapl_event *entry)
{
	entry->counted = true;
	evd->counted++;
	dapl_event_post(evd, entry);
}

DAT_RETURN dapl_evd_offer(struct dapl_evd *evd, const DAT_EVENT *event)
{
	struct dapl_event *entry;

	if (evd->counted >= evd->length) {
		if (!evd->overflowed)
			dapl_report_async(&evd->object, DAT_ASYNC_ERROR_EVD_OVERFLOW,
					  DAT_EVD_OVERFLOW_ERROR);
		evd->overflowed = true;
		return DAT_FAILURE(DAT_QUEUE_FULL, DAT_NO_SUBTYPE);
	}
	entry = dapl_event_create();
	if (!entry)
		return DAPL_OUT_OF(MEMORY);
	entry->event = *event;
	post_counted(evd, entry);
	return DAT_SUCCESS;
}

static void deliver_async(struct dapl_event *entry)
{
	struct dapl_ia *ia = entry->ia;
	struct dapl_evd *evd = ia->async_evd;

	dapl_group_enter(&evd->object.member);
	ia->counters[DCNT_IA_ASYNC_ERROR]++;
	/* Programs give this EVD a length of 8, and then wait for an event from every endpoint. */
	if (evd->counted < evd->length + ia->endpoints) {
		post_counted(evd, entry);
		return;
	}
	log_topic(DAPL_LOG_EVD, "the asynchronous EVD is full: %s is lost",
		  event_words(entry->event.event_number));
	free(entry);
}

void dapl_async_events_deliver(struct dapl_group *group)
{
	list_for_each_safe(&group->async_events, struct dapl_event, entry, node) {
		list_remove(&entry->node);
		deliver_async(entry);
	}
}

COLD void dapl_report_async(struct dapl_object *object, DAT_EVENT_NUMBER number, DAT_COUNT reason)
{
	struct dapl_group *group = dapl_group_of(&object->member);
	struct dapl_event *entry = dapl_event_create();

	if (!entry)
		return;
	entry->ia = object->ia;
	entry->event.event_number = number;
	entry->event.event_data.asynch_error_event_data = (DAT_ASYNCH_ERROR_EVENT_DATA){
		.dat_handle = object == &object->ia->object ? dapl_ia_handle(object) : object,
		.reason = reason,
	};
	if (!group || group->entered) {
		deliver_async(entry);
		return;
	}
	list_append(&group->async_events, &entry->node);
	group->deferred = true;
}

DAT_RETURN dapl_evd_post_se(DAT_EVD_HANDLE handle, const DAT_EVENT *event)
{
	struct dapl_evd *evd = evd_from(handle);

	if (!evd)
		return DAPL_BAD_HANDLE(1);
	if (!event || event->event_number != DAT_SOFTWARE_EVENT)
		return DAPL_BAD_ARGUMENT(2);

	DAPL_GROUP_GUARD(evd);
	return dapl_evd_offer(evd, event);
}
