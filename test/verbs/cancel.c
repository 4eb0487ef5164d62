/* SPDX-License-Identifier: BSD-2-Clause */
/* Soft-RoCE's doorbell is write(). A thread that was cancelled there would keep a lock for ever. */
#include "guest.h"

struct cancelled_call {
	struct end *end;
	DAT_IB_ADDR_HANDLE ah;
	DAT_RETURN status;
};

static void *send_datagram_while_cancelled(void *argument)
{
	struct cancelled_call *call = argument;
	DAT_LMR_TRIPLET segment = local_range(&call->end->memory, 0, 8);

	pthread_cancel(pthread_self());
	call->status = dat_ib_post_send_ud(call->end->ep, 1, &segment, &call->ah, COOKIE(0), 0);
	pthread_testcancel();
	return NULL;
}

TEST(a_datagram_send_is_no_cancellation_point)
{
	struct cancelled_call call = { .status = DAT_ABORT };
	struct listener listener;
	DAT_EVENT event;
	DAT_EP_ATTR attr;

	use_adapter("scm");
	attr = usual_ep_attr();
	attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
	attr.max_message_size = 256;
	call.end = make_end(.attr = &attr);
	listener = make_listener();
	start_connect(call.end, listener.qualifier);
	event = expect_event(listener.evd, DAT_IB_UD_CONNECTION_REQUEST_EVENT);
	succeeds(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle,
			       make_end(.attr = &attr)->ep, 0, NULL));
	event = expect_event(call.end->connect_evd, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
	call.ah = extension_of(event).remote_ah;

	assert_ptr_equal(join_thread(start_thread(send_datagram_while_cancelled, &call)),
			 PTHREAD_CANCELED);
	succeeds(call.status);
	expect_event(call.end->request_evd, DAT_IB_DTO_EVENT);
}
