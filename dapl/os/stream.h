/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A connection handshake over a stream socket, TCP or Unix: dialling, accepting, and whole messages
 * with deadlines. It never blocks. What the messages mean is the transport's business.
 */
#ifndef DAPL_STREAM_H
#define DAPL_STREAM_H

#include "dapl/os/loop.h"

#include <stddef.h>
#include <sys/socket.h>

#define DAPL_STREAM_MESSAGE_MAX 512
#define DAPL_STREAM_FILES_MAX 2

/* How long a peer may take over a step that needs no decision from its consumer. */
#define DAPL_STREAM_TIMEOUT (30 * DAPL_SECOND)

struct dapl_stream;

/* Each handler may close the stream and free what holds it. */
struct dapl_stream_ops {
	/* A dial got through. */
	void (*connected)(struct dapl_stream *stream);
	/*
	 * The expected bytes are in stream->message. To read on into the same message, call
	 * dapl_stream_expect_more().
	 */
	void (*received)(struct dapl_stream *stream);
	/* Called once: an errno, ETIMEDOUT for a missed deadline, or ECONNRESET for a hang-up. */
	void (*ended)(struct dapl_stream *stream, int error);
};

struct dapl_stream {
	const struct dapl_stream_ops *ops;
	struct dapl_adapter *adapter;
	struct dapl_watch watch;
	struct dapl_timer deadline;
	int fd;
	uint32_t watched; /* epoll events */
	bool connecting;
	bool finished;
	size_t expected;
	size_t length;
	int files[DAPL_STREAM_FILES_MAX]; /* that came with the message, or -1; the stream closes
					     them */
	uint8_t message[DAPL_STREAM_MESSAGE_MAX];
};

struct dapl_acceptor {
	/* Takes over the socket, which is usually given to dapl_stream_adopt(). */
	void (*accepted)(struct dapl_acceptor *acceptor, int fd);
	struct dapl_adapter *adapter;
	struct dapl_watch watch;
	struct dapl_timer pause;
	int fd;
};

/* Functions that return int return 0 or an errno. */

/* Set acceptor->accepted first. */
int dapl_acceptor_open(struct dapl_adapter *adapter, struct dapl_acceptor *acceptor,
		       const struct sockaddr *address, socklen_t length);
void dapl_acceptor_close(struct dapl_acceptor *acceptor);

/* After these two, close the stream whether they succeed or not. */
int dapl_stream_connect(struct dapl_adapter *adapter, struct dapl_stream *stream,
			const struct dapl_stream_ops *ops, const struct sockaddr *address,
			socklen_t length);
int dapl_stream_adopt(struct dapl_adapter *adapter, struct dapl_stream *stream,
		      const struct dapl_stream_ops *ops, int fd);

/*
 * Waits for a new message of @size bytes, for @timeout nanoseconds or DAPL_NEVER. While nothing is
 * expected the stream reads nothing, and reports only a hang-up.
 */
void dapl_stream_expect(struct dapl_stream *stream, size_t size, uint64_t timeout);
void dapl_stream_expect_more(struct dapl_stream *stream, size_t size);

/* Sends a message in one write, with @file_count descriptors on a Unix socket. */
int dapl_stream_send(struct dapl_stream *stream, const void *message, size_t size, const int *files,
		     size_t file_count);
bool dapl_stream_hung_up(const struct dapl_stream *stream);
/* Closes the descriptors that came with the message, once they have served. */
void dapl_stream_drop_files(struct dapl_stream *stream);
void dapl_stream_close(struct dapl_stream *stream);

#endif
