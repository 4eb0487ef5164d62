/* SPDX-License-Identifier: BSD-2-Clause */
/* The TCP connection between two supervisors. Nothing that comes over it is trusted. */
#include "channel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "tools/lib/meeting.h"

#define PROTOCOL 1
/* As long as that of the other tools, so that each can tell its user what it has met. */
#define GREETING_SIZE 128

static int channel = -1;
static struct frame received;

static const size_t payload_sizes[FRAME_KINDS] = {
	[FRAME_HOST] = sizeof(received.host),	    [FRAME_PLAN] = sizeof(received.plan),
	[FRAME_RUN] = sizeof(received.test),	    [FRAME_STATE] = sizeof(received.state),
	[FRAME_STOP] = sizeof(received.rank),	    [FRAME_RESUME] = sizeof(received.rank),
	[FRAME_OUTCOME] = sizeof(received.outcome),
};

int channel_socket(void)
{
	return channel;
}

void sanitize_lines(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++)
		if (*text != '\n' && ((unsigned char)*text < ' ' || (unsigned char)*text > '~'))
			*text = '?';
}

static void sanitize_line(char *text, size_t size)
{
	sanitize_lines(text, size);
	make_printable(text);
}

static void send_all(const void *data, size_t size, int flags)
{
	for (size_t sent = 0; sent < size;) {
		const ssize_t count =
			send(channel, (const char *)data + sent, size - sent, MSG_NOSIGNAL | flags);

		if (count < 0 && errno != EINTR)
			give_up("the %s has gone", role_name(peer_role()));
		sent += (size_t)MAX(count, 0);
	}
}

/* Being stopped and continued interrupts a call on a socket that has a timeout. */
static void receive_all(void *data, size_t size)
{
	for (size_t have = 0; have < size;) {
		const ssize_t count = recv(channel, (char *)data + have, size - have, MSG_WAITALL);

		if (count < 0 && errno == EAGAIN)
			give_up("the %s does not answer", role_name(peer_role()));
		if (!count || (count < 0 && errno != EINTR))
			give_up("the %s has gone", role_name(peer_role()));
		have += (size_t)MAX(count, 0);
	}
}

static void greet(void)
{
	char ours[GREETING_SIZE] = "", theirs[GREETING_SIZE];
	struct utsname names;

	uname(&names);
	snprintf(ours, sizeof(ours), PACKAGE_NAME " %s %s, protocol %d, %zu-bit %.32s", tool.name,
		 PACKAGE_VERSION, PROTOCOL, 8 * sizeof(void *), names.machine);
	send_all(ours, sizeof(ours), 0);
	receive_all(theirs, sizeof(theirs));
	sanitize_line(theirs, sizeof(theirs));
	if (strcmp(ours, theirs) != 0)
		give_up("the %s is '%s', but this is '%s'", role_name(peer_role()), theirs, ours);
}

static int await_client(void)
{
	const int listener = meeting_listen();
	int fd;

	printf("%s server: waiting for a client on TCP port %u\n", tool.name, settings.port);
	do
		fd = meeting_accept(listener);
	while (fd < 0);
	close(listener);
	return fd;
}

void channel_open(void)
{
	const struct timeval limit = { .tv_sec = (time_t)settings.timeout };
	const int yes = 1;

	channel = settings.server ? await_client() : meeting_dial();
	setsockopt(channel, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
	setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	greet();
}

void channel_send(enum frame_kind kind, const void *payload)
{
	send_all(&kind, sizeof(kind), payload_sizes[kind] ? MSG_MORE : 0);
	send_all(payload, payload_sizes[kind], 0);
}

void channel_refuse(void)
{
	give_up("the %s sent something that this tool does not understand", role_name(peer_role()));
}

static bool accept_host(struct host *host)
{
	if (host->count > MAX_FACTS)
		return false;
	for (uint32_t i = 0; i < host->count; i++) {
		sanitize_line(host->facts[i].key, sizeof(host->facts[i].key));
		sanitize_line(host->facts[i].value, sizeof(host->facts[i].value));
	}
	return true;
}

static bool accept_frame(struct frame *frame)
{
	switch (frame->kind) {
	case FRAME_HOST:
		return accept_host(&frame->host);
	case FRAME_PLAN:
		return frame->plan.tests <= TESTS_MAX && frame->plan.timeout >= 1 &&
		       frame->plan.timeout <= MAX_TIMEOUT;
	case FRAME_RUN:
		sanitize_line(frame->test, sizeof(frame->test));
		return true;
	case FRAME_STATE:
		return frame->state.rank < RANKS_MAX;
	case FRAME_STOP:
	case FRAME_RESUME:
		return frame->rank < RANKS_MAX;
	case FRAME_OUTCOME:
		sanitize_lines(frame->outcome.text, sizeof(frame->outcome.text));
		return frame->outcome.status < STATUS_COUNT;
	default:
		return true;
	}
}

const struct frame *channel_receive(void)
{
	receive_all(&received.kind, sizeof(received.kind));
	if (received.kind >= FRAME_KINDS)
		channel_refuse();
	receive_all(&received.host, payload_sizes[received.kind]);
	if (!accept_frame(&received))
		channel_refuse();
	return &received;
}

const struct frame *channel_expect(enum frame_kind kind)
{
	if (channel_receive()->kind != kind)
		channel_refuse();
	return &received;
}
