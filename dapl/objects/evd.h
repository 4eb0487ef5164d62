/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Event dispatchers. An EVD's queue links the very slots that were posted, so a completion is never
 * copied or dropped. Other events join it as non-DTO events.
 */
#ifndef DAPL_EVD_H
#define DAPL_EVD_H

#include "dapl/dto/queue.h"
#include "dapl/objects/ia.h"

#define DAPL_DATA_STREAMS (DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)

/* DAT gives watermarks a reason, but no event number of their own. */
#define DAPL_WATERMARK_EVENT DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR

struct dapl_event {
	DAT_EVENT event;
	bool counted;	    /* against the queue length */
	struct dapl_ia *ia; /* of an asynchronous event that its group has deferred */
	struct list node;
	struct dapl_wr wr;
};

struct dapl_evd {
	struct dapl_object object;
	struct dapl_queue events;
	bool watched; /* true if it has a CNO or a waiter, and perhaps for a while afterwards */
	struct dapl_cq *cq;
	struct dapl_cno *cno;
	const struct dapl_thread *poller; /* the last to drive a worker for it, or its creator */
	struct list waiters;
	DAT_EVD_FLAGS flags;
	DAT_RETURN empty_status;
	uint32_t length;
	uint32_t counted; /* non-DTO events */
	bool inherited;	  /* from an IA that has closed */
	bool disabled;
	bool unwaitable;
	bool overflowed; /* reported, and nothing dequeued since */
	bool signalled;	 /* something has come that ends a solicited wait */
	bool reported;	 /* by its CNO, in the CNO's reported_round */
	uint64_t reported_round;
	struct list cno_node;
	uint32_t data_streams;
	uint32_t solicited_streams;
	uint32_t draining; /* endpoints whose graceful disconnect awaits completions here */
	uint64_t counters[DCNT_EVD_ALL_COUNTERS];
	uint64_t counter_offsets[DCNT_EVD_ALL_COUNTERS]; /* left by resets */
};

/* The EVD, or NULL unless it is one of @ia's adapter that takes one of @streams. */
struct dapl_evd *dapl_evd_for(const struct dapl_ia *ia, DAT_EVD_HANDLE handle,
			      DAT_EVD_FLAGS streams);
DAT_RETURN dapl_evd_new(struct dapl_ia *ia, DAT_COUNT length, DAT_EVD_FLAGS flags,
			struct dapl_evd **result);
void dapl_evd_destroy(struct dapl_evd *evd);
void dapl_evd_set_cno(struct dapl_evd *evd, struct dapl_cno *cno);

/* Keeps completions coming while no one polls, if a CNO or a graceful disconnect needs them. */
void dapl_evd_watch(struct dapl_evd *evd);
void dapl_evd_announce(struct dapl_evd *evd, const struct dapl_wr *wr);

void dapl_evd_collect_more(struct dapl_evd *evd, uint32_t count);

static ALWAYS_INLINE void dapl_evd_push(struct dapl_evd *evd, struct dapl_wr *wr)
{
	dapl_queue_push(&evd->events, wr);
	if (unlikely(evd->watched))
		dapl_evd_announce(evd, wr);
}

/* Polls the device until @count events are queued or it is empty. Returns whether it had any. */
static ALWAYS_INLINE bool dapl_evd_collect(struct dapl_evd *evd, uint32_t count)
{
	enum dapl_polled polled;

	if (!evd->cq)
		return false;
	polled = dapl_cq_poll(evd->cq);
	if (unlikely(polled == DAPL_POLLED_SOME))
		dapl_evd_collect_more(evd, count);
	return polled != DAPL_POLLED_NONE;
}

/* A zeroed event, to be posted or passed to free(). */
struct dapl_event *dapl_event_create(void);
/* Queues it whatever the EVD's length: for events whose number is bounded by other means. */
void dapl_event_post(struct dapl_evd *evd, struct dapl_event *entry);
/* Queues a copy of @event if there is room, and reports an overflow if not. */
DAT_RETURN dapl_evd_offer(struct dapl_evd *evd, const DAT_EVENT *event);
/*
 * Posts an event about @object on its IA's asynchronous EVD. A caller with only the lock of the
 * object's group leaves it for dapl_async_events_deliver().
 */
void dapl_report_async(struct dapl_object *object, DAT_EVENT_NUMBER number, DAT_COUNT reason);
void dapl_async_events_deliver(struct dapl_group *group);

/* Consumers cast these bytes, which start at an 8-byte boundary, in the same way. */
static inline DAT_IB_EXTENSION_EVENT_DATA *dapl_extension_data(DAT_EVENT *event)
{
	return (DAT_IB_EXTENSION_EVENT_DATA *)(void *)event->event_extension_data;
}

#endif
