/* SPDX-License-Identifier: BSD-2-Clause */
/* The listening socket behind a service point. */
#include "providers/sockcm/private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/*
 * Out of descriptors, the socket stays readable, so it is left alone for a while. If that goes on
 * for five seconds, requests are refused, so that their connects end with an event.
 */
#define ACCEPT_PAUSE (50 * DAPL_MILLISECOND)
#define PAUSES_MAX 100

static void resume(struct dapl_timer *timer)
{
	dapl_watch_modify(&container_of(timer, struct sockcm_listener, pause)->watch, EPOLLIN);
}

static bool refuse_one(struct sockcm_listener *listener)
{
	int fd;

	if (listener->spare_fd >= 0)
		close(listener->spare_fd);
	fd = accept4(listener->fd, NULL, NULL, SOCKCM_SOCKET_FLAGS);
	if (fd >= 0)
		sockcm_hang_up(fd);
	listener->spare_fd = eventfd(0, EFD_CLOEXEC);
	return fd >= 0;
}

static void accept_failed(struct sockcm_listener *listener, int error)
{
	if (listener->pauses == PAUSES_MAX)
		log_topic(DAPL_LOG_ERROR, "refusing connections: %s; is `ulimit -n` too low?",
			  strerror(error));
	listener->pauses += listener->pauses <= PAUSES_MAX;
	if (listener->pauses > PAUSES_MAX && refuse_one(listener))
		return;
	dapl_watch_modify(&listener->watch, 0);
	dapl_timer_start(listener->cm->device->loop, &listener->pause, ACCEPT_PAUSE);
}

/* The watch is level-triggered, and an accept that finds nothing costs the kernel a socket. */
static void listener_ready(struct dapl_watch *watch, uint32_t)
{
	struct sockcm_listener *listener = container_of(watch, struct sockcm_listener, watch);
	const int fd = accept4(listener->fd, NULL, NULL, SOCKCM_SOCKET_FLAGS);

	if (fd >= 0) {
		listener->pauses = 0;
		sockcm_id_adopt(listener, fd);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		accept_failed(listener, errno);
	}
}

static int open_socket(struct sockcm_listener *listener, const struct sockcm_address *address)
{
	listener->fd = sockcm_socket(listener->cm, address);
	if (listener->fd < 0 || bind(listener->fd, &address->any, address->length) ||
	    listen(listener->fd, SOMAXCONN))
		return errno;
	listener->spare_fd = eventfd(0, EFD_CLOEXEC);
	if (listener->spare_fd < 0)
		return errno;
	return dapl_watch_start(listener->cm->device->loop, &listener->watch, DAPL_POLL_SET_CONTROL,
				listener->fd, EPOLLIN);
}

int sockcm_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
		  DAT_CONN_QUAL qualifier, struct dapl_listener **result)
{
	struct sockcm *cm = sockcm_of(device);
	struct sockcm_listener *listener;
	struct sockcm_address local;
	int error = cm->codec->address(cm, address, qualifier, true, &local);

	if (error)
		return error;
	listener = malloc(sizeof(*listener));
	if (!listener)
		return ENOMEM;
	*listener = (struct sockcm_listener){
		.base.sp = sp,
		.cm = cm,
		.qualifier = qualifier,
		.spare_fd = -1,
		.watch.ready = listener_ready,
		.pause.expired = resume,
	};
	list_init(&listener->waiting);
	error = open_socket(listener, &local);
	if (error)
		sockcm_unlisten(&listener->base);
	else
		*result = &listener->base;
	return error;
}

void sockcm_unlisten(struct dapl_listener *base)
{
	struct sockcm_listener *listener = container_of(base, struct sockcm_listener, base);

	dapl_timer_stop(listener->cm->device->loop, &listener->pause);
	dapl_watch_stop(&listener->watch);
	if (listener->fd >= 0)
		sockcm_hang_up(listener->fd);
	if (listener->spare_fd >= 0)
		close(listener->spare_fd);
	list_for_each_safe(&listener->waiting, struct sockcm_id, id, node)
		sockcm_id_free(id);
	free(listener);
}
