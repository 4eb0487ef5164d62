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
	struct list greeting; /* cm_ids whose request is still on its way */
};

struct dapl_cm_id {
	struct dapl_stream stream;
	struct dapl_watch bell;
	struct dapl_device *device;
	struct dapl_listener *listener;
	struct list listener_node;
	struct dapl_connection *connection;
	struct dapl_qp *qp;
	struct shm_shared_area *area;
	struct shm_peer *peer;
	pid_t peer_pid;
	struct shm_hello hello; /* ours until it is sent, then the peer's */
};

static struct dapl_cm_id *cm_id_of(struct dapl_stream *stream)
{
	return container_of(stream, struct dapl_cm_id, stream);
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
static bool identify_peer(struct dapl_cm_id *cm_id)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(cm_id->stream.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return false;
	cm_id->peer_pid = peer.pid;
	if (peer.uid != geteuid())
		log_topic(DAPL_LOG_WARNING, "shm: refused process %d, which belongs to user %u",
			  peer.pid, peer.uid);
	return peer.uid == geteuid();
}

static struct dapl_cm_id *cm_id_create(struct dapl_device *device)
{
	struct dapl_cm_id *cm_id = calloc(1, sizeof(*cm_id));

	if (cm_id) {
		cm_id->device = device;
		list_init(&cm_id->listener_node);
	}
	return cm_id;
}

void shm_cm_id_close(struct dapl_cm_id *cm_id, bool broken)
{
	if (cm_id->qp && cm_id->qp->connected)
		shm_qp_detach(cm_id->qp, broken);
	dapl_watch_stop(&cm_id->bell);
	dapl_stream_close(&cm_id->stream);
	list_remove(&cm_id->listener_node);
	if (cm_id->peer)
		shm_peer_put(cm_id->peer);
	if (cm_id->area)
		munmap(cm_id->area, sizeof(*cm_id->area));
	free(cm_id);
}

static struct shm_hello compose(const struct dapl_cm_id *cm_id, enum shm_greeting greeting,
				struct dapl_bytes private_data)
{
	struct shm_hello hello = {
		.protocol = SHM_PROTOCOL,
		.greeting = (uint8_t)greeting,
		.pointer_size = sizeof(void *),
		.data_size = (uint16_t)private_data.size,
		.pd = cm_id->qp ? cm_id->qp->own.pd : 0,
		.qp = cm_id->qp ? cm_id->qp->own.qp : 0,
		.board_address = (uintptr_t)cm_id->device->board,
	};

	if (private_data.size)
		memcpy(hello.data, private_data.data, private_data.size);
	return hello;
}

static bool read_hello(struct dapl_cm_id *cm_id)
{
	memcpy(&cm_id->hello, cm_id->stream.message, sizeof(cm_id->hello));
	if (cm_id->hello.protocol == SHM_PROTOCOL && cm_id->hello.data_size <= SHM_PRIVATE_DATA_MAX)
		return true;
	log_topic(DAPL_LOG_WARNING, "shm: process %d does not speak this version's protocol",
		  cm_id->peer_pid);
	return false;
}

static struct dapl_bytes hello_data(const struct dapl_cm_id *cm_id)
{
	return (struct dapl_bytes){ cm_id->hello.data, cm_id->hello.data_size };
}

static bool meet_peer(struct dapl_cm_id *cm_id)
{
	cm_id->peer =
		shm_peer_get(cm_id->device, cm_id->stream.files[0], cm_id->peer_pid, &cm_id->hello);
	if (!cm_id->peer)
		log_topic(DAPL_LOG_WARNING,
			  "shm: cannot map the memory of process %d: %s; is `ulimit -n` too low?",
			  cm_id->peer_pid, strerror(errno));
	return cm_id->peer != NULL;
}

static void bell_rang(struct dapl_watch *watch, uint32_t epoll_events)
{
	struct dapl_cm_id *cm_id = container_of(watch, struct dapl_cm_id, bell);
	enum shm_bell loudest = SHM_BELL_WAKE;
	unsigned char bells[64];
	const ssize_t count = recv(watch->fd, bells, sizeof(bells), 0);

	(void)epoll_events;
	if (count < 0 && errno == EAGAIN)
		return;
	if (count <= 0) {
		shm_qp_hung_up(cm_id->qp);
		return;
	}
	for (ssize_t i = 0; i < count; i++) {
		if (bells[i] == SHM_BELL_DOUBT) {
			loudest = SHM_BELL_DOUBT;
		} else if (bells[i] != SHM_BELL_WAKE) {
			shm_qp_break(cm_id->qp);
			return;
		}
	}
	shm_answer_bell(cm_id->qp, loudest);
}

static bool attach(struct dapl_cm_id *cm_id, bool dialled)
{
	cm_id->bell.ready = bell_rang;
	if (dapl_watch_start(cm_id->device->adapter, &cm_id->bell, DAPL_POLL_SET_DATA,
			     cm_id->stream.fd, EPOLLIN))
		return false;
	cm_id->qp->stream = &cm_id->stream;
	cm_id->qp->connection = cm_id->connection;
	shm_qp_attach(cm_id->qp, cm_id->area, dialled, cm_id->peer, &cm_id->hello);
	return true;
}

static void stream_ended(struct dapl_stream *stream, int error)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);

	(void)error;
	if (cm_id->listener)
		shm_cm_id_close(cm_id, false);
	else if (cm_id->qp && cm_id->qp->connected)
		shm_qp_hung_up(cm_id->qp);
	else if (cm_id->connection)
		dapl_connection_ended(cm_id->connection, DAPL_END_REFUSED, dapl_no_bytes);
}

/* The side that dials. */

static int send_request(struct dapl_cm_id *cm_id)
{
	const int files[] = { cm_id->device->board_fd,
			      shm_file_create("dapl-rings", sizeof(*cm_id->area)) };
	int error;

	if (files[1] < 0)
		return errno;
	cm_id->area = shm_file_map(files[1], sizeof(*cm_id->area), PROT_READ | PROT_WRITE);
	error = cm_id->area ? dapl_stream_send(&cm_id->stream, &cm_id->hello, sizeof(cm_id->hello),
					       files, ARRAY_SIZE(files)) :
			      errno;
	close(files[1]);
	return error;
}

static void dial_connected(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);
	const int error = identify_peer(cm_id) ? send_request(cm_id) : EPERM;

	if (error) {
		log_topic(DAPL_LOG_CM, "shm: cannot send a request: %s", strerror(error));
		dapl_connection_ended(cm_id->connection, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_REQ_TX);
	dapl_stream_expect(stream, sizeof(cm_id->hello), DAPL_NEVER);
}

static void answer_received(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);
	const bool understood = read_hello(cm_id);

	if (understood && cm_id->hello.greeting == SHM_REJECT) {
		dapl_count(cm_id->device->adapter, DCNT_IA_CM_USER_REJ_RX);
		dapl_connection_ended(cm_id->connection, DAPL_END_REJECTED, hello_data(cm_id));
	} else if (understood && cm_id->hello.greeting == SHM_ACCEPT && meet_peer(cm_id) &&
		   attach(cm_id, true)) {
		dapl_count(cm_id->device->adapter, DCNT_IA_CM_REP_RX);
		dapl_connection_established(cm_id->connection, hello_data(cm_id), NULL);
	} else {
		dapl_connection_ended(cm_id->connection, DAPL_END_REFUSED, dapl_no_bytes);
	}
	dapl_stream_drop_files(stream);
}

static const struct dapl_stream_ops dialling_ops = {
	.connected = dial_connected,
	.received = answer_received,
	.ended = stream_ended,
};

int shm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **result)
{
	struct dapl_device *device = qp->device;
	int error = shm_check_local(device, address);
	struct sockaddr_un name;
	struct dapl_cm_id *cm_id;

	if (error == EHOSTUNREACH) {
		dapl_connection_ended(connection, DAPL_END_UNREACHABLE, dapl_no_bytes);
		return 0;
	}
	if (error)
		return error;
	cm_id = cm_id_create(device);
	if (!cm_id)
		return ENOMEM;
	cm_id->connection = connection;
	cm_id->qp = qp;
	cm_id->hello = compose(cm_id, SHM_CONNECT, private_data);

	error = dapl_stream_connect(device->adapter, &cm_id->stream, &dialling_ops,
				    (const struct sockaddr *)&name, socket_name(qualifier, &name));
	if (!error) {
		*result = cm_id;
		return 0;
	}
	shm_cm_id_close(cm_id, false);
	/* EAGAIN is a full backlog. */
	if (error != ECONNREFUSED && error != EAGAIN)
		return error;
	dapl_connection_ended(connection, DAPL_END_NO_LISTENER, dapl_no_bytes);
	return 0;
}

/* The side that listens. */

static bool take_request(struct dapl_cm_id *cm_id)
{
	if (!read_hello(cm_id) || cm_id->hello.greeting != SHM_CONNECT || !meet_peer(cm_id))
		return false;
	cm_id->area =
		shm_file_map(cm_id->stream.files[1], sizeof(*cm_id->area), PROT_READ | PROT_WRITE);
	dapl_stream_drop_files(&cm_id->stream);
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_REQ_RX);
	return cm_id->area != NULL;
}

static void request_received(struct dapl_stream *stream)
{
	struct dapl_cm_id *cm_id = cm_id_of(stream);
	struct dapl_sp *sp = cm_id->listener->sp;
	struct dapl_conn_req request = { .cm_id = cm_id, .address.ipv4 = cm_id->device->address };

	cm_id->listener = NULL;
	list_remove(&cm_id->listener_node);
	if (take_request(cm_id)) {
		request.private_data = hello_data(cm_id);
		if (dapl_conn_req_arrived(sp, &request))
			return;
	}
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_ERR_REJ_TX);
	shm_cm_id_close(cm_id, false);
}

static const struct dapl_stream_ops listening_ops = {
	.received = request_received,
	.ended = stream_ended,
};

static void accepted(struct dapl_acceptor *acceptor, int fd)
{
	struct dapl_listener *listener = container_of(acceptor, struct dapl_listener, acceptor);
	struct dapl_cm_id *cm_id = cm_id_create(listener->device);

	if (!cm_id) {
		close(fd);
		return;
	}
	if (dapl_stream_adopt(acceptor->adapter, &cm_id->stream, &listening_ops, fd) ||
	    !identify_peer(cm_id)) {
		shm_cm_id_close(cm_id, false);
		return;
	}
	cm_id->listener = listener;
	list_append(&listener->greeting, &cm_id->listener_node);
	dapl_stream_expect(&cm_id->stream, sizeof(cm_id->hello), DAPL_STREAM_TIMEOUT);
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
	list_for_each_safe(&listener->greeting, struct dapl_cm_id, cm_id, listener_node)
		shm_cm_id_close(cm_id, false);
	dapl_acceptor_close(&listener->acceptor);
	free(listener);
}

/* The rings are ready before the answer leaves, so this side needs no third message. */
void shm_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data)
{
	struct shm_hello answer;

	cm_id->qp = qp;
	cm_id->connection = connection;
	answer = compose(cm_id, SHM_ACCEPT, private_data);
	if (!attach(cm_id, false) || dapl_stream_send(&cm_id->stream, &answer, sizeof(answer),
						      &cm_id->device->board_fd, 1)) {
		dapl_connection_ended(connection, DAPL_END_BROKEN, dapl_no_bytes);
		return;
	}
	dapl_count(cm_id->device->adapter, DCNT_IA_CM_REP_TX);
	dapl_connection_established(connection, dapl_no_bytes, NULL);
}

void shm_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data)
{
	const struct shm_hello answer = compose(cm_id, SHM_REJECT, private_data);

	dapl_count(cm_id->device->adapter, DCNT_IA_CM_USER_REJ_TX);
	dapl_stream_send(&cm_id->stream, &answer, sizeof(answer), NULL, 0);
}
