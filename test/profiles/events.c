/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds IBV_EVENT_QP_LAST_WQE_REACHED to the kernel's events, in place of any that it sends. */
#include "test/profiles/layer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int watch(int set, int fd)
{
	return epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

int events_open(struct layer_context *context)
{
	const int set = epoll_create1(EPOLL_CLOEXEC);
	int error;

	list_init(&context->last_wqes);
	context->kernel_events = context->ibv->async_fd;
	context->own_events = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	context->ibv->async_fd = set;
	if (set >= 0 && context->own_events >= 0 && !watch(set, context->kernel_events) &&
	    !watch(set, context->own_events) && !fcntl(context->kernel_events, F_SETFL, O_NONBLOCK))
		return 0;
	error = errno;
	events_close(context);
	return error;
}

void events_close(struct layer_context *context)
{
	close(context->ibv->async_fd);
	close(context->own_events);
	context->ibv->async_fd = context->kernel_events;
}

int events_expose_kernel(struct ibv_context *ibv)
{
	const int async_fd = ibv->async_fd;

	layer_lock();
	ibv->async_fd = context_of(ibv)->kernel_events;
	return async_fd;
}

void events_restore(struct ibv_context *ibv, int async_fd)
{
	ibv->async_fd = async_fd;
	layer_unlock();
}

void events_raise_last_wqe(struct layer_qp *qp)
{
	if (!qp->ibv->srq || profile->srqs == SRQ_NO_LAST_WQE || !list_empty(&qp->last_wqe_node))
		return;
	list_append(&qp->context->last_wqes, &qp->last_wqe_node);
	eventfd_write(qp->context->own_events, 1);
}

static void withdraw(struct layer_qp *qp)
{
	eventfd_t count;

	list_remove(&qp->last_wqe_node);
	eventfd_read(qp->context->own_events, &count);
}

/* As in libibverbs, a QP outlasts the events that have been read for it. */
void events_forget(struct layer_qp *qp)
{
	if (!list_empty(&qp->last_wqe_node))
		withdraw(qp);
	while (qp->unacked_events)
		layer_wait();
}

static bool ends_qp(enum ibv_event_type type)
{
	return type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
	       type == IBV_EVENT_QP_ACCESS_ERR || type == IBV_EVENT_QP_LAST_WQE_REACHED;
}

static int take_event(struct layer_context *context, struct ibv_async_event *event)
{
	struct layer_qp *qp;

	while (!REAL(ibv_get_async_event)(context->ibv, event)) {
		qp = ends_qp(event->event_type) ? qp_of(context->ibv, event->element.qp->qp_num) :
						  NULL;
		if (qp)
			qp_fail(qp);
		if (event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED)
			return 0;
		REAL(ibv_ack_async_event)(event);
	}
	qp = list_first(&context->last_wqes, struct layer_qp, last_wqe_node);
	if (!qp)
		return -1;
	withdraw(qp);
	qp->unacked_events++;
	*event = (struct ibv_async_event){ .element.qp = qp->ibv,
					   .event_type = IBV_EVENT_QP_LAST_WQE_REACHED };
	return 0;
}

EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	for (;;) {
		const int async_fd = events_expose_kernel(context);
		const int result = take_event(context_of(context), event);

		events_restore(context, async_fd);
		if (!result || errno != EAGAIN || fcntl(async_fd, F_GETFL) & O_NONBLOCK)
			return result;
		if (poll(&(struct pollfd){ .fd = async_fd, .events = POLLIN }, 1, -1) < 0)
			return -1;
	}
}

EXPORT void ibv_ack_async_event(struct ibv_async_event *event)
{
	if (event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED) {
		REAL(ibv_ack_async_event)(event);
		return;
	}
	layer_lock();
	qp_of(event->element.qp->context, event->element.qp->qp_num)->unacked_events--;
	layer_wake();
	layer_unlock();
}
