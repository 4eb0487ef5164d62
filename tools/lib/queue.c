/* SPDX-License-Identifier: BSD-2-Clause */
/* Event dispatchers, read by polling, by waiting or through a CNO. */
#include "queue.h"

#include <sched.h>
#include <string.h>

#include "adapter.h"
#include "peer.h"

/* More than a quick reply takes. Past it, the peer may be waiting for this very CPU. */
#define POLLS_PER_YIELD 512

#define NAMED(constant) \
	case constant:  \
		return #constant

static const char *event_name(unsigned int number)
{
	switch (number) {
		NAMED(DAT_DTO_COMPLETION_EVENT);
		NAMED(DAT_CONNECTION_REQUEST_EVENT);
		NAMED(DAT_CONNECTION_EVENT_ESTABLISHED);
		NAMED(DAT_CONNECTION_EVENT_PEER_REJECTED);
		NAMED(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		NAMED(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
		NAMED(DAT_CONNECTION_EVENT_DISCONNECTED);
		NAMED(DAT_CONNECTION_EVENT_BROKEN);
		NAMED(DAT_CONNECTION_EVENT_TIMED_OUT);
		NAMED(DAT_CONNECTION_EVENT_UNREACHABLE);
		NAMED(DAT_IB_UD_CONNECTION_REQUEST_EVENT);
		NAMED(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
		NAMED(DAT_IB_UD_CONNECTION_REJECT_EVENT);
		NAMED(DAT_IB_UD_CONNECTION_ERROR_EVENT);
	}
	return "an unknown event";
}

static const char *completion_name(unsigned int status)
{
	switch (status) {
		NAMED(DAT_DTO_ERR_FLUSHED);
		NAMED(DAT_DTO_ERR_LOCAL_LENGTH);
		NAMED(DAT_DTO_ERR_LOCAL_EP);
		NAMED(DAT_DTO_ERR_LOCAL_PROTECTION);
		NAMED(DAT_DTO_ERR_BAD_RESPONSE);
		NAMED(DAT_DTO_ERR_REMOTE_ACCESS);
		NAMED(DAT_DTO_ERR_REMOTE_RESPONDER);
		NAMED(DAT_DTO_ERR_TRANSPORT);
		NAMED(DAT_DTO_ERR_RECEIVER_NOT_READY);
		NAMED(DAT_DTO_ERR_PARTIAL_PACKET);
	}
	return "an unknown status";
}

void queue_create(struct queue *queue, uint32_t length, DAT_EVD_FLAGS flags)
{
	*queue = (struct queue){ .mode = settings.mode };
	if (queue->mode == MODE_CNO)
		MUST_TIMED(COST_CNO_CREATE,
			   dat_cno_create(adapter.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &queue->cno));
	MUST_TIMED(COST_EVD_CREATE,
		   dat_evd_create(adapter.ia, (DAT_COUNT)length, queue->cno, flags, &queue->evd));
}

void queue_free(struct queue *queue)
{
	MUST_TIMED(COST_EVD_FREE, dat_evd_free(queue->evd));
	if (queue->cno)
		MUST_TIMED(COST_CNO_FREE, dat_cno_free(queue->cno));
}

static void wait_for_event(struct queue *queue, DAT_EVENT *event)
{
	DAT_RETURN status;
	DAT_COUNT more;

	do
		status = dat_evd_wait(queue->evd, DAT_TIMEOUT_INFINITE, 1, event, &more);
	while (DAT_GET_TYPE(status) == DAT_INTERRUPTED_CALL);
	must_succeed(status, "dat_evd_wait");
}

static void queue_next(struct queue *queue, DAT_EVENT *event)
{
	DAT_EVD_HANDLE ready;
	DAT_RETURN status;

	if (queue->mode == MODE_WAIT) {
		wait_for_event(queue, event);
		return;
	}
	for (unsigned int polls = 1; (status = dat_evd_dequeue(queue->evd, event)); polls++) {
		if (DAT_GET_TYPE(status) != DAT_QUEUE_EMPTY)
			fail_call("dat_evd_dequeue", status);
		queue->empty_polls++;
		if (queue->cno)
			MUST(dat_cno_wait(queue->cno, DAT_TIMEOUT_INFINITE, &ready));
		else if (polls % POLLS_PER_YIELD == 0)
			sched_yield();
	}
}

static noreturn void fail_event(const DAT_EVENT *event, unsigned int expected)
{
	peer_let_explain();
	fail("expected %s, got %s (%#x)", event_name(expected), event_name(event->event_number),
	     event->event_number);
}

void queue_expect(struct queue *queue, DAT_EVENT *event, unsigned int number)
{
	queue_next(queue, event);
	if (event->event_number != number)
		fail_event(event, number);
}

uint64_t queue_completion(struct queue *queue, DAT_EVENT *event, const char *what)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *done = &event->event_data.dto_completion_event_data;

	queue_next(queue, event);
	if (event->event_number != DAT_DTO_COMPLETION_EVENT &&
	    (unsigned int)event->event_number != DAT_IB_DTO_EVENT)
		fail_event(event, DAT_DTO_COMPLETION_EVENT);
	if (done->status != DAT_DTO_SUCCESS) {
		peer_let_explain();
		fail("%s ended with %s (%u)", what, completion_name(done->status), done->status);
	}
	return done->user_cookie.as_64;
}

void check_length(const DAT_EVENT *event, const char *what, uint32_t expected)
{
	uint32_t length = event->event_data.dto_completion_event_data.transfered_length;

	if (length != expected)
		fail("%s moved %u bytes, not %u", what, length, expected);
}

DAT_IB_EXTENSION_EVENT_DATA extension_data(const DAT_EVENT *event)
{
	DAT_IB_EXTENSION_EVENT_DATA data;

	memcpy(&data, event->event_extension_data, sizeof(data));
	return data;
}
