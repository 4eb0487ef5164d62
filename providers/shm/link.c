/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Connections. A qualifier is an abstract Unix socket, so nothing is left behind. One greeting each
 * way carries the shared files; after that the socket carries doorbells, and tells of a death.
 */
#include "providers/shm/shm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

struct dapl_listener {
	struct dapl_acceptor acceptor;
	struct dapl_device *device;
	struct dapl_sp *sp;
	struct list greeting; /* links whose request is still on its way */
};

struct dapl_link {
	struct dapl_stream stream;
	struct dapl_watch bell;
	struct dapl_device *device;
	struct dapl_listener *listener;
	struct list listener_node;
	struct dapl_connection *connection;
	struct dapl_channel *channel;
	struct shm_shared_area *area;
	struct shm_peer *peer;
	pid_t peer_pid;
	struct shm_hello hello; /* ours until it is sent, then the peer's */
};

static struct dapl_link *link_of(struct dapl_stream *stream)
{
	return container_of(stream, struct dapl_link, stream);
}

static socklen_t socket_name(DAT_CONN_QUAL qualifier, struct sockaddr_un *name)
{
	int length;

	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "dapl-shm/%u/%" PRIu64,
			  geteuid(), qualifier);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Anyone can take an abstract name or dial one, so each end asks the kernel who the other is. */
static bool identify_peer(struct dapl_link *link)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(link->stream.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return false;
	link->peer_pid = peer.pid;
	if (peer.uid != geteuid())
		log_topic(DAPL_LOG_WARNING, "shm: refused process %d, which belongs to user %u",
			  peer.pid, peer.uid);
	return peer.uid == geteuid();
}

static struct dapl_link *link_create(struct dapl_device *device)
{
	struct dapl_link *link = calloc(1, sizeof(*link));

	if (link) {
		link->device = device;
		list_init(&link->listener_node);
	}
	return link;
}

void shm_link_close(struct dapl_link *link, bool broken)
{
	if (link->channel && link->channel->connected)
		shm_channel_detach(link->channel, broken);
	dapl_watch_stop(&link->bell);
	dapl_stream_close(&link->stream);
	list_remove(&link->listener_node);
	if (link->peer)
		shm_peer_put(link->peer);
	if (link->area)
		munmap(link->area, sizeof(*link->area));
	free(link);
}

static struct shm_hello compose(const struct dapl_link *link, enum shm_greeting greeting,
				struct dapl_bytes private_data)
{
	struct shm_hello hello = {
		.protocol = SHM_PROTOCOL,
		.greeting = (uint8_t)greeting,
		.pointer_size = sizeof(void *),
		.data_size = (uint16_t)private_data.size,
		.domain = link->channel ? link->channel->own.domain : 0,
		.channel = link->channel ? link->channel->own.channel : 0,
		.board_address = (uintptr_t)link->device->board,
	};

	if (private_data.size)
		memcpy(hello.data, private_data.data, private_data.size);
	return hello;
}

static bool read_hello(struct dapl_link *link)
{
	memcpy(&link->hello, link->stream.message, sizeof(link->hello));
	if (link->hello.protocol == SHM_PROTOCOL && link->hello.data_size <= SHM_PRIVATE_DATA_MAX)
		return true;
	log_topic(DAPL_LOG_WARNING, "shm: process %d does not speak this version's protocol",
		  link->peer_pid);
	return false;
}

static struct dapl_bytes hello_data(const struct dapl_link *link)
{
	return (struct dapl_bytes){ link->hello.data, link->hello.data_size };
}

static bool meet_peer(struct dapl_link *link)
{
	link->peer =
		shm_peer_get(link->device, link->stream.files[0], link->peer_pid, &link->hello);
	if (!link->peer)
		log_topic(DAPL_LOG_WARNING,
			  "shm: cannot map the memory of process %d: %s; is `ulimit -n` too low?",
			  link->peer_pid, strerror(errno));
	return link->peer != NULL;
}

static void bell_rang(struct dapl_watch *watch, uint32_t epoll_events)
{
	struct dapl_link *link = container_of(watch, struct dapl_link, bell);
	enum shm_bell loudest = SHM_BELL_WAKE;
	unsigned char bells[64];
	const ssize_t count = recv(watch->fd, bells, sizeof(bells), 0);

	(void)epoll_events;
	if (count < 0 && errno == EAGAIN)
		return;
	if (count <= 0) {
		shm_channel_hung_up(link->channel);
		return;
	}
	for (ssize_t i = 0; i < count; i++) {
		if (bells[i] == SHM_BELL_DOUBT) {
			loudest = SHM_BELL_DOUBT;
		} else if (bells[i] != SHM_BELL_WAKE) {
			shm_channel_break(link->channel);
			return;
		}
	}
	shm_answer_bell(link->channel, loudest);
}

static bool attach(struct dapl_link *link, bool dialled)
{
	link->bell.ready = bell_rang;
	if (dapl_watch_start(link->device->adapter, &link->bell, DAPL_LANE_DATA, link->stream.fd,
			     EPOLLIN))
		return false;
	link->channel->stream = &link->stream;
	link->channel->connection = link->connection;
	shm_channel_attach(link->channel, link->area, dialled, link->peer, &link->hello);
	return true;
}

static void stream_ended(struct dapl_stream *stream, int error)
{
	struct dapl_link *link = link_of(stream);

	(void)error;
	if (link->listener)
		shm_link_close(link, false);
	else if (link->channel && link->channel->connected)
		shm_channel_hung_up(link->channel);
	else if (link->connection)
		dapl_connection_ended(link->connection, DAPL_END_REFUSED, dapl_no_bytes);
}

/* The side that dials. */

static int send_request(struct dapl_link *link)
{
	const int files[] = { link->device->board_fd,
			      shm_file_create("dapl-rings", sizeof(*link->area)) };
	int error;

	if (files[1] < 0)
		return errno;
	link->area = shm_file_map(files[1], sizeof(*link->area), PROT_READ | PROT_WRITE);
	error = link->area ? dapl_stream_send(&link->stream, &link->hello, sizeof(link->hello),
					      files, ARRAY_SIZE(files)) :
			     errno;
	close(files[1]);
	return error;
}

static void dial_connected(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);
	const int error = identify_peer(link) ? send_request(link) : EPERM;

	if (error) {
		log_topic(DAPL_LOG_CM, "shm: cannot send a request: %s", strerror(error));
		dapl_connection_ended(link->connection, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	dapl_count(link->device->adapter, DCNT_IA_CM_REQ_TX);
	dapl_stream_expect(stream, sizeof(link->hello), DAPL_NEVER);
}

static void answer_received(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);
	const bool understood = read_hello(link);

	if (understood && link->hello.greeting == SHM_REJECT) {
		dapl_count(link->device->adapter, DCNT_IA_CM_USER_REJ_RX);
		dapl_connection_ended(link->connection, DAPL_END_REJECTED, hello_data(link));
	} else if (understood && link->hello.greeting == SHM_ACCEPT && meet_peer(link) &&
		   attach(link, true)) {
		dapl_count(link->device->adapter, DCNT_IA_CM_REP_RX);
		dapl_connection_established(link->connection, hello_data(link), NULL);
	} else {
		dapl_connection_ended(link->connection, DAPL_END_REFUSED, dapl_no_bytes);
	}
	dapl_stream_drop_files(stream);
}

static const struct dapl_stream_ops dialling_ops = {
	.connected = dial_connected,
	.received = answer_received,
	.ended = stream_ended,
};

int shm_connect(struct dapl_channel *channel, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_link **result)
{
	struct dapl_device *device = channel->device;
	int error = shm_check_local(device, address);
	struct sockaddr_un name;
	struct dapl_link *link;

	if (error == EHOSTUNREACH) {
		dapl_connection_ended(connection, DAPL_END_UNREACHABLE, dapl_no_bytes);
		return 0;
	}
	if (error)
		return error;
	link = link_create(device);
	if (!link)
		return ENOMEM;
	link->connection = connection;
	link->channel = channel;
	link->hello = compose(link, SHM_CONNECT, private_data);

	error = dapl_stream_dial(device->adapter, &link->stream, &dialling_ops,
				 (const struct sockaddr *)&name, socket_name(qualifier, &name));
	if (!error) {
		*result = link;
		return 0;
	}
	shm_link_close(link, false);
	/* EAGAIN is a full backlog. */
	if (error != ECONNREFUSED && error != EAGAIN)
		return error;
	dapl_connection_ended(connection, DAPL_END_NO_LISTENER, dapl_no_bytes);
	return 0;
}

/* The side that listens. */

static bool take_request(struct dapl_link *link)
{
	if (!read_hello(link) || link->hello.greeting != SHM_CONNECT || !meet_peer(link))
		return false;
	link->area =
		shm_file_map(link->stream.files[1], sizeof(*link->area), PROT_READ | PROT_WRITE);
	dapl_stream_drop_files(&link->stream);
	dapl_count(link->device->adapter, DCNT_IA_CM_REQ_RX);
	return link->area != NULL;
}

static void request_received(struct dapl_stream *stream)
{
	struct dapl_link *link = link_of(stream);
	struct dapl_sp *sp = link->listener->sp;
	struct dapl_request request = { .link = link, .address.ipv4 = link->device->address };

	link->listener = NULL;
	list_remove(&link->listener_node);
	if (take_request(link)) {
		request.private_data = hello_data(link);
		if (dapl_request_arrived(sp, &request))
			return;
	}
	dapl_count(link->device->adapter, DCNT_IA_CM_ERR_REJ_TX);
	shm_link_close(link, false);
}

static const struct dapl_stream_ops listening_ops = {
	.received = request_received,
	.ended = stream_ended,
};

static void accepted(struct dapl_acceptor *acceptor, int fd)
{
	struct dapl_listener *listener = container_of(acceptor, struct dapl_listener, acceptor);
	struct dapl_link *link = link_create(listener->device);

	if (!link) {
		close(fd);
		return;
	}
	if (dapl_stream_adopt(acceptor->adapter, &link->stream, &listening_ops, fd) ||
	    !identify_peer(link)) {
		shm_link_close(link, false);
		return;
	}
	link->listener = listener;
	list_append(&listener->greeting, &link->listener_node);
	dapl_stream_expect(&link->stream, sizeof(link->hello), DAPL_STREAM_PATIENCE);
}

int shm_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **result)
{
	struct dapl_listener *listener;
	struct sockaddr_un name;
	int error;

	if (address && shm_check_local(device, address))
		return EADDRNOTAVAIL;
	listener = malloc(sizeof(*listener));
	if (!listener)
		return ENOMEM;
	*listener =
		(struct dapl_listener){ .acceptor.accepted = accepted, .device = device, .sp = sp };
	list_init(&listener->greeting);
	error = dapl_acceptor_open(device->adapter, &listener->acceptor,
				   (const struct sockaddr *)&name, socket_name(qualifier, &name));
	if (error)
		free(listener);
	else
		*result = listener;
	return error;
}

void shm_unlisten(struct dapl_listener *listener)
{
	list_for_each_safe(&listener->greeting, struct dapl_link, link, listener_node)
		shm_link_close(link, false);
	dapl_acceptor_close(&listener->acceptor);
	free(listener);
}

/* The rings are ready before the answer leaves, so this side needs no third message. */
void shm_accept(struct dapl_link *link, struct dapl_channel *channel,
		struct dapl_connection *connection, struct dapl_bytes private_data)
{
	struct shm_hello answer;

	link->channel = channel;
	link->connection = connection;
	answer = compose(link, SHM_ACCEPT, private_data);
	if (!attach(link, false) ||
	    dapl_stream_send(&link->stream, &answer, sizeof(answer), &link->device->board_fd, 1)) {
		dapl_connection_ended(connection, DAPL_END_BROKEN, dapl_no_bytes);
		return;
	}
	dapl_count(link->device->adapter, DCNT_IA_CM_REP_TX);
	dapl_connection_established(connection, dapl_no_bytes, NULL);
}

void shm_reject(struct dapl_link *link, struct dapl_bytes private_data)
{
	const struct shm_hello answer = compose(link, SHM_REJECT, private_data);

	dapl_count(link->device->adapter, DCNT_IA_CM_USER_REJ_TX);
	dapl_stream_send(&link->stream, &answer, sizeof(answer), NULL, 0);
}
