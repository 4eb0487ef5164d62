/* SPDX-License-Identifier: BSD-2-Clause */
/* Non-blocking handshakes over stream sockets. */
#include "dapl/os/stream.h"

#include "dapl/transport.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
/* Out of descriptors, the listener stays readable; this keeps it from using the CPU. */
#define ACCEPT_PAUSE (50 * DAPL_MILLISECOND)

union file_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(DAPL_STREAM_FILES_MAX * sizeof(int))];
};

static int open_socket(const struct sockaddr *address)
{
	const int fd = socket(address->sa_family, SOCK_STREAM | SOCKET_FLAGS, 0);
	const int on = 1;

	/* Accepted sockets inherit both. */
	if (fd >= 0 && address->sa_family != AF_UNIX) {
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	}
	return fd;
}

static int acceptor_watch(struct dapl_acceptor *acceptor, uint32_t epoll_events)
{
	return dapl_watch_start(acceptor->adapter, &acceptor->watch, DAPL_POLL_SET_CONTROL,
				acceptor->fd, epoll_events);
}

static void acceptor_resume(struct dapl_timer *timer)
{
	acceptor_watch(container_of(timer, struct dapl_acceptor, pause), EPOLLIN);
}

/* The watch is level-triggered, and an accept that finds nothing costs the kernel a socket. */
static void acceptor_ready(struct dapl_watch *watch, uint32_t epoll_events)
{
	struct dapl_acceptor *acceptor = container_of(watch, struct dapl_acceptor, watch);
	const int fd = accept4(acceptor->fd, NULL, NULL, SOCKET_FLAGS);

	(void)epoll_events;
	if (fd >= 0) {
		acceptor->accepted(acceptor, fd);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		log_topic(DAPL_LOG_CM, "cannot accept a connection: %s", strerror(errno));
		acceptor_watch(acceptor, 0);
		dapl_timer_start(acceptor->adapter, &acceptor->pause, ACCEPT_PAUSE);
	}
}

int dapl_acceptor_open(struct dapl_adapter *adapter, struct dapl_acceptor *acceptor,
		       const struct sockaddr *address, socklen_t length)
{
	int error;

	acceptor->adapter = adapter;
	acceptor->watch = (struct dapl_watch){ .ready = acceptor_ready };
	acceptor->pause = (struct dapl_timer){ .expired = acceptor_resume };
	acceptor->fd = open_socket(address);
	if (acceptor->fd < 0)
		return errno;
	if (bind(acceptor->fd, address, length) || listen(acceptor->fd, SOMAXCONN))
		error = errno;
	else
		error = acceptor_watch(acceptor, EPOLLIN);
	if (error)
		close(acceptor->fd);
	return error;
}

/* A forked child may hold the descriptor too, so closing it is not enough to tell the peer. */
static void hang_up(int fd)
{
	shutdown(fd, SHUT_RDWR);
	close(fd);
}

void dapl_acceptor_close(struct dapl_acceptor *acceptor)
{
	dapl_timer_stop(&acceptor->pause);
	dapl_watch_stop(&acceptor->watch);
	hang_up(acceptor->fd);
}

static void stream_end(struct dapl_stream *stream, int error)
{
	dapl_timer_stop(&stream->deadline);
	dapl_watch_stop(&stream->watch);
	stream->finished = true;
	stream->ops->ended(stream, error);
}

static void stream_overdue(struct dapl_timer *timer)
{
	stream_end(container_of(timer, struct dapl_stream, deadline), ETIMEDOUT);
}

static int stream_watch(struct dapl_stream *stream, uint32_t epoll_events)
{
	if (stream->finished || stream->watched == (epoll_events | EPOLLRDHUP))
		return 0;
	stream->watched = epoll_events | EPOLLRDHUP;
	return dapl_watch_start(stream->adapter, &stream->watch, DAPL_POLL_SET_CONTROL, stream->fd,
				stream->watched);
}

void dapl_stream_drop_files(struct dapl_stream *stream)
{
	for (size_t i = 0; i < DAPL_STREAM_FILES_MAX; i++) {
		if (stream->files[i] >= 0)
			close(stream->files[i]);
		stream->files[i] = -1;
	}
}

static void keep_files(struct dapl_stream *stream, struct msghdr *message)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(message);

	if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
		return;
	dapl_stream_drop_files(stream);
	memcpy(stream->files, CMSG_DATA(control),
	       MIN(control->cmsg_len - CMSG_LEN(0), sizeof(stream->files)));
}

static void stream_read(struct dapl_stream *stream)
{
	union file_control control;
	struct iovec rest = { stream->message + stream->length, stream->expected - stream->length };
	struct msghdr message = {
		.msg_iov = &rest,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	const ssize_t count = recvmsg(stream->fd, &message, MSG_CMSG_CLOEXEC);

	if (count <= 0) {
		if (count == 0 || errno != EAGAIN)
			stream_end(stream, count ? errno : ECONNRESET);
		return;
	}
	keep_files(stream, &message);
	stream->length += (size_t)count;
	if (stream->length < stream->expected)
		return;
	dapl_timer_stop(&stream->deadline);
	stream->ops->received(stream);
}

static void stream_finish_connect(struct dapl_stream *stream)
{
	int error = 0;
	socklen_t size = sizeof(error);
	union dapl_address peer;
	socklen_t peer_size = sizeof(peer);

	if (getpeername(stream->fd, &peer.any, &peer_size)) {
		if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &size))
			error = errno;
		if (error)
			stream_end(stream, error);
		return;
	}
	stream->connecting = false;
	dapl_timer_stop(&stream->deadline);
	stream_watch(stream, EPOLLIN);
	stream->ops->connected(stream);
}

bool dapl_stream_hung_up(const struct dapl_stream *stream)
{
	struct pollfd state = { .fd = stream->fd, .events = POLLRDHUP };

	return poll(&state, 1, 0) > 0;
}

static void stream_ready(struct dapl_watch *watch, uint32_t epoll_events)
{
	struct dapl_stream *stream = container_of(watch, struct dapl_stream, watch);

	(void)epoll_events;
	if (stream->connecting)
		stream_finish_connect(stream);
	else if (stream->length < stream->expected)
		stream_read(stream);
	else if (dapl_stream_hung_up(stream)) /* the event may be for an earlier socket */
		stream_end(stream, ECONNRESET);
	else
		stream_watch(stream, 0); /* these bytes are early, or not the stream's to read */
}

static void stream_init(struct dapl_adapter *adapter, struct dapl_stream *stream,
			const struct dapl_stream_ops *ops, int fd)
{
	*stream = (struct dapl_stream){
		.ops = ops,
		.adapter = adapter,
		.watch.ready = stream_ready,
		.deadline.expired = stream_overdue,
		.fd = fd,
	};
	for (size_t i = 0; i < DAPL_STREAM_FILES_MAX; i++)
		stream->files[i] = -1;
}

int dapl_stream_adopt(struct dapl_adapter *adapter, struct dapl_stream *stream,
		      const struct dapl_stream_ops *ops, int fd)
{
	stream_init(adapter, stream, ops, fd);
	return stream_watch(stream, EPOLLIN);
}

int dapl_stream_connect(struct dapl_adapter *adapter, struct dapl_stream *stream,
			const struct dapl_stream_ops *ops, const struct sockaddr *address,
			socklen_t length)
{
	stream_init(adapter, stream, ops, open_socket(address));
	if (stream->fd < 0 || (connect(stream->fd, address, length) && errno != EINPROGRESS))
		return errno;
	stream->connecting = true;
	dapl_timer_start(adapter, &stream->deadline, DAPL_STREAM_TIMEOUT);
	return stream_watch(stream, EPOLLOUT);
}

void dapl_stream_expect(struct dapl_stream *stream, size_t size, uint64_t timeout)
{
	stream->length = 0;
	stream->expected = MIN(size, sizeof(stream->message));
	if (timeout == DAPL_NEVER || stream->finished)
		dapl_timer_stop(&stream->deadline);
	else
		dapl_timer_start(stream->adapter, &stream->deadline, timeout);
	stream_watch(stream, EPOLLIN);
}

void dapl_stream_expect_more(struct dapl_stream *stream, size_t size)
{
	const size_t length = stream->length;

	dapl_stream_expect(stream, length + size, DAPL_STREAM_TIMEOUT);
	stream->length = length;
}

int dapl_stream_send(struct dapl_stream *stream, const void *message, size_t size, const int *files,
		     size_t file_count)
{
	union file_control control = { .header = {
					       .cmsg_len = CMSG_LEN(file_count * sizeof(int)),
					       .cmsg_level = SOL_SOCKET,
					       .cmsg_type = SCM_RIGHTS,
				       } };
	struct iovec body = { (void *)message, size };
	struct msghdr header = { .msg_iov = &body, .msg_iovlen = 1 };
	ssize_t count;

	if (file_count) {
		memcpy(CMSG_DATA(&control.header), files, file_count * sizeof(int));
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(file_count * sizeof(int));
	}
	count = sendmsg(stream->fd, &header, MSG_NOSIGNAL);
	if (count < 0)
		return errno;
	/* A whole handshake is far smaller than any socket buffer. */
	return (size_t)count == size ? 0 : ENOBUFS;
}

void dapl_stream_close(struct dapl_stream *stream)
{
	dapl_timer_stop(&stream->deadline);
	dapl_watch_stop(&stream->watch);
	dapl_stream_drop_files(stream);
	if (stream->fd >= 0)
		hang_up(stream->fd);
	stream->fd = -1;
	stream->finished = true;
}
