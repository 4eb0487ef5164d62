/* SPDX-License-Identifier: BSD-2-Clause */
/* Non-blocking stream sockets, and messages that carry descriptors. */
#include "providers/sockcm/private.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define KEEPALIVE_PROBES 10

union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SOCKCM_FDS_MAX * sizeof(int))];
};

static void set_option(int fd, int level, int name, uint32_t value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* An accepted socket inherits the options. The user timeout also bounds a connect. */
int sockcm_socket(const struct sockcm *cm, const struct sockcm_address *address)
{
	const int fd = socket(address->any.sa_family, SOCK_STREAM | SOCKCM_SOCKET_FLAGS, 0);
	const uint32_t idle = MAX(cm->timeout / 2, 1);

	if (fd < 0 || address->any.sa_family == AF_UNIX)
		return fd;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, MAX(idle / KEEPALIVE_PROBES, 1));
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, cm->timeout * 1000);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
	return fd;
}

static void close_fds(struct sockcm_buffer *message)
{
	while (message->fd_count)
		close(message->fds[--message->fd_count]);
}

void sockcm_buffer_clear(struct sockcm_buffer *message)
{
	close_fds(message);
	message->length = 0;
}

int sockcm_read(int fd, struct sockcm_buffer *message, size_t length)
{
	union fd_control control;
	struct iovec rest = { message->bytes + message->length, length - message->length };
	struct msghdr header = {
		.msg_iov = &rest,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof(message->fds)),
	};
	const ssize_t count = recvmsg(fd, &header, MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights = count > 0 ? CMSG_FIRSTHDR(&header) : NULL;

	if (count <= 0)
		return count ? errno : ECONNRESET;
	message->length += (size_t)count;
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		close_fds(message);
		message->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, CMSG_DATA(rights), message->fd_count * sizeof(int));
	}
	return 0;
}

int sockcm_write(int fd, const struct sockcm_buffer *message)
{
	const size_t fds_size = message->fd_count * sizeof(int);
	union fd_control control = { .bytes = { 0 } };
	struct iovec body = { (void *)message->bytes, message->length };
	struct msghdr header = { .msg_iov = &body, .msg_iovlen = 1 };
	int cancel_state, error;
	ssize_t count;

	if (fds_size) {
		control.header.cmsg_len = CMSG_LEN(fds_size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), message->fds, fds_size);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(fds_size);
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	count = sendmsg(fd, &header, MSG_NOSIGNAL);
	error = errno;
	pthread_setcancelstate(cancel_state, NULL);
	if (count < 0)
		return error;
	/* Each side has only a few messages outstanding, far less than any socket buffer holds. */
	return (size_t)count == message->length ? 0 : ENOBUFS;
}

bool sockcm_hung_up(int fd)
{
	struct pollfd state = { .fd = fd, .events = POLLRDHUP };

	return poll(&state, 1, 0) > 0;
}

/* A forked child may hold the descriptor too, so closing it is not enough to tell the peer. */
void sockcm_hang_up(int fd)
{
	shutdown(fd, SHUT_RDWR);
	close(fd);
}
