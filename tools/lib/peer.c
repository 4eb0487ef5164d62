/* SPDX-License-Identifier: BSD-2-Clause */
/* The socket beside the DAT connections: it carries settings, addresses and bad news. */
#include "peer.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meeting.h"
#include "watch.h"

#define PROTOCOL 1
#define PAUSE_MS 100

enum frame_kind {
	FRAME_DATA,
	FRAME_HEARTBEAT,
	FRAME_FAILED,
	FRAME_PASSED
};

struct frame {
	uint8_t kind;
	uint8_t size; /* of FRAME_DATA */
	char payload[510];
};

static atomic_int channel = -1;
/* Only the watch thread reads the socket. It passes data on through this pipe. */
static int inbox[2];
static pid_t loopback_server;

static const char *peer_role(void)
{
	return settings.server ? "client" : "server";
}

static noreturn void peer_gone(void)
{
	if (is_silent())
		_exit(EXIT_FAILURE);
	fail("the %s has gone", peer_role());
}

int peer_fork(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		fail("socketpair: %s", strerror(errno));
	signal(SIGCHLD, SIG_DFL);
	loopback_server = fork();
	if (loopback_server < 0)
		fail("fork: %s", strerror(errno));
	settings.server = !loopback_server;
	close(ends[!settings.server]);
	return ends[settings.server];
}

bool peer_greet(int fd)
{
	const struct timeval limit = { .tv_sec = 1 };
	struct greeting ours = { .server = own_identity }, theirs;
	const int yes = 1;
	ssize_t size;

	snprintf(ours.text, sizeof(ours.text), PACKAGE_NAME " %s, protocol %d", tool.name,
		 PROTOCOL);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
	send(fd, &ours, sizeof(ours), MSG_NOSIGNAL);
	size = recv(fd, &theirs, sizeof(theirs), MSG_WAITALL);
	if (size <= 0 && tool.old_client_calls_qualifier && settings.server && !settings.loopback) {
		close(fd);
		return false;
	}
	if (size != sizeof(theirs) || strncmp(theirs.text, PACKAGE_NAME, strlen(PACKAGE_NAME))) {
		if (settings.loopback)
			peer_gone();
		fail("the %s is not dapl-ng's %s; if it is the old one of dapl 2.1, the two cannot "
		     "test each other: run the same %s at both ends",
		     peer_role(), tool.name, tool.name);
	}
	if (strncmp(ours.text, theirs.text, sizeof(ours.text)))
		fail("the %s is '%.*s', but this is '%s'", peer_role(), (int)sizeof(theirs.text),
		     theirs.text, ours.text);

	/* Neither half a frame nor a flood may hold up the watch thread. */
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	if (pipe2(inbox, O_CLOEXEC) || fcntl(inbox[1], F_SETFL, O_NONBLOCK))
		fail("pipe: %s", strerror(errno));
	channel = fd;
	watch_socket(fd);
	return true;
}

/* Errors are left to the watch thread, which sees the socket close and knows more. */
static bool send_frame(const struct frame *frame, int flags)
{
	return send(channel, frame, sizeof(*frame), MSG_NOSIGNAL | flags) == sizeof(*frame);
}

bool peer_read(void)
{
	struct frame frame;

	if (recv(channel, &frame, sizeof(frame), MSG_WAITALL) != sizeof(frame))
		peer_gone();
	switch (frame.kind) {
	case FRAME_HEARTBEAT:
		return true;
	case FRAME_PASSED:
		close(inbox[1]);
		return false;
	case FRAME_FAILED:
		fail("on the %s: %.*s", peer_role(), (int)sizeof(frame.payload), frame.payload);
	case FRAME_DATA:
		if (write(inbox[1], frame.payload, frame.size) == frame.size)
			return true;
	}
	fail("the %s sent something that this tool does not understand", peer_role());
}

void peer_heartbeat(void)
{
	send_frame(&(struct frame){ .kind = FRAME_HEARTBEAT }, MSG_DONTWAIT);
}

void peer_send(const void *data, size_t size)
{
	struct frame frame = { .kind = FRAME_DATA };

	for (size_t sent = 0; sent < size; sent += frame.size) {
		frame.size = (uint8_t)MIN(size - sent, UINT8_MAX);
		memcpy(frame.payload, (const char *)data + sent, frame.size);
		send_frame(&frame, 0);
	}
}

void peer_receive(void *data, size_t size)
{
	for (size_t have = 0; have < size;) {
		ssize_t got = read(inbox[0], (char *)data + have, size - have);

		if (got <= 0)
			fail("the %s finished too early", peer_role());
		have += (size_t)got;
	}
}

void peer_send_number(uint32_t number)
{
	number = htobe32(number);
	peer_send(&number, sizeof(number));
}

uint32_t peer_receive_number(const char *what, uint32_t min, uint32_t max)
{
	uint32_t number;

	peer_receive(&number, sizeof(number));
	number = be32toh(number);
	if (number < min || number > max)
		fail("the %s asks for %s %u, outside %u to %u", peer_role(), what, number, min,
		     max);
	return number;
}

void peer_share(const char *what, uint32_t *value, uint32_t min, uint32_t max)
{
	if (settings.server)
		*value = peer_receive_number(what, min, max);
	else
		peer_send_number(*value);
}

DAT_RMR_TRIPLET peer_swap_triplet(DAT_RMR_TRIPLET own)
{
	DAT_RMR_TRIPLET wire = { htobe64(own.virtual_address), htobe32(own.segment_length),
				 htobe32(own.rmr_context) };

	peer_send(&wire, sizeof(wire));
	peer_receive(&wire, sizeof(wire));
	return (DAT_RMR_TRIPLET){ be64toh(wire.virtual_address), be32toh(wire.segment_length),
				  be32toh(wire.rmr_context) };
}

void peer_barrier(void)
{
	if (!settings.server)
		peer_send_number(0);
	peer_receive_number("barrier", 0, 0);
	if (settings.server)
		peer_send_number(0);
}

void peer_finish(void)
{
	pid_t server = loopback_server;
	int status;
	char extra;

	send_frame(&(struct frame){ .kind = FRAME_PASSED }, 0);
	shutdown(channel, SHUT_WR);
	if (read(inbox[0], &extra, 1))
		fail("the %s has not finished", peer_role());
	if (!server)
		return;
	waitpid(server, &status, 0);
	loopback_server = 0;
	if (status)
		fail("the server ended with wait status %#x", (unsigned int)status);
}

void peer_let_explain(void)
{
	if (channel >= 0)
		poll(NULL, 0, 2 * PAUSE_MS);
}

bool peer_abandon(const char *reason)
{
	struct frame frame = { .kind = FRAME_FAILED };

	if (loopback_server > 0) {
		kill(loopback_server, SIGKILL);
		waitpid(loopback_server, NULL, 0);
	}
	snprintf(frame.payload, sizeof(frame.payload), "%s", reason);
	return send_frame(&frame, MSG_DONTWAIT);
}
