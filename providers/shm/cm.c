/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The codec of the handshake. A qualifier is an abstract Unix socket, so nothing is left behind.
 * Descriptors pass only once the passive side has accepted, so requests that wait in a backlog do
 * not count against the user's limit on descriptors in flight.
 */
#include "providers/shm/shm.h"
#include "providers/shm/tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEFAULT_OVERFLOW_UID 65534

struct shm_id {
	struct sockcm_id base;
	struct dapl_watch doorbell;
	struct shm_connection_segment *segment;
	struct shm_peer *peer;
	pid_t peer_pid;
	uint32_t peer_pd;
	uint32_t peer_qp;
	bool attached;
	struct shm_costs costs;
};

static struct shm_id *shm_id(struct sockcm_id *id)
{
	return container_of(id, struct shm_id, base);
}

static struct shm_device *device_of(const struct shm_id *id)
{
	return shm_device(id->base.cm->device);
}

static struct shm_qp *qp_of(const struct shm_id *id)
{
	return shm_qp(swrc_qp(id->base.base.qp));
}

static const struct shm_cm_message *received(const struct shm_id *id)
{
	return (const struct shm_cm_message *)(const void *)id->base.in.bytes;
}

static int socket_address(struct sockcm *cm, const union dapl_address *host,
			  DAT_CONN_QUAL qualifier, bool listening, struct sockcm_address *address)
{
	const int error = host ? shm_check_local(shm_device(cm->device), host) : 0;
	char *name = address->local.sun_path + 1;

	if (error)
		return listening ? EADDRNOTAVAIL : error;
	address->local = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(name, sizeof(address->local.sun_path) - 1, "dapl-shm/%u/%" PRIu64, geteuid(),
		 qualifier);
	address->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
	return 0;
}

static unsigned long last_number_in(const char *path, unsigned long otherwise)
{
	FILE *file = fopen(path, "re");
	char word[32];

	if (!file)
		return otherwise;
	while (fscanf(file, "%31s", word) == 1)
		otherwise = strtoul(word, NULL, 10);
	fclose(file);
	return otherwise;
}

/* Every user that a user namespace does not map reads as the overflow uid. */
static bool names_one_user(uid_t uid)
{
	static _Atomic long overflow_uid = -1;

	if (overflow_uid < 0)
		overflow_uid =
			(long)last_number_in("/proc/sys/kernel/overflowuid", DEFAULT_OVERFLOW_UID);
	return uid != (uid_t)overflow_uid || last_number_in("/proc/self/uid_map", 0) == UINT32_MAX;
}

/* Anyone can take an abstract name or connect to one, so each end asks the kernel who the other is.
 */
static int admit(struct sockcm_id *id)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(id->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return errno;
	shm_id(id)->peer_pid = peer.pid;
	if (peer.uid != geteuid())
		log_topic(DAPL_LOG_WARNING, "shm: refused process %d, which belongs to user %u",
			  peer.pid, peer.uid);
	else if (!names_one_user(peer.uid))
		log_topic(DAPL_LOG_ERROR,
			  "shm: refused process %d: every unmapped user reads as %u in this user "
			  "namespace; run as a user that it maps to another number",
			  peer.pid, peer.uid);
	else
		return 0;
	return EPROTO;
}

static size_t measure(struct sockcm_id *id)
{
	return shm_id(id)->attached ? 0 : sizeof(struct shm_cm_message);
}

static enum sockcm_op decode(struct sockcm_id *base, struct dapl_bytes *private_data)
{
	const struct shm_cm_message *message = received(shm_id(base));

	if (message->protocol != SHM_PROTOCOL || message->op > SOCKCM_PROVIDER_REJ ||
	    message->data_size > sizeof(message->data)) {
		log_topic(DAPL_LOG_WARNING,
			  "shm: process %d does not speak this version's protocol",
			  shm_id(base)->peer_pid);
		return SOCKCM_INVALID;
	}
	base->source.ipv4 = device_of(shm_id(base))->address;
	*private_data = (struct dapl_bytes){ message->data, message->data_size };
	return message->op;
}

static void unmap_segment(struct shm_id *id)
{
	if (id->segment)
		munmap(id->segment, sizeof(*id->segment));
	id->segment = NULL;
}

static int add_fd(struct sockcm_buffer *out, int fd)
{
	if (fd < 0)
		return errno;
	out->fds[out->fd_count++] = fd;
	return 0;
}

/* A REP that has to be sent again gets a new segment, so no descriptor is held in between. */
static int add_connection_segment(struct shm_id *id, struct sockcm_buffer *out)
{
	const int fd = shm_segment_create("dapl-rings", sizeof(*id->segment));
	const int error = add_fd(out, fd);

	if (error)
		return error;
	unmap_segment(id);
	id->segment = shm_connection_segment_map(fd);
	if (!id->segment)
		return errno;
	for (size_t side = 0; side < ARRAY_SIZE(id->segment->sides); side++)
		atomic_store(&id->segment->sides[side].arming, 1);
	return 0;
}

/* There is no DREQ: the segment says how the connection closed, and the hang-up says when. */
static int encode(struct sockcm_id *base, enum sockcm_op op, struct dapl_bytes private_data,
		  struct sockcm_buffer *out)
{
	struct shm_id *id = shm_id(base);
	struct shm_cm_message message = {
		.protocol = SHM_PROTOCOL,
		.op = (uint8_t)op,
		.pointer_size = sizeof(void *),
		.data_size = (uint16_t)private_data.size,
	};
	int error = 0;

	if (op == SOCKCM_DREQ)
		return 0;
	if (op == SOCKCM_REP || op == SOCKCM_RTU) {
		message.pd = qp_of(id)->base.scope.pd;
		message.qp = qp_of(id)->base.scope.qp;
		message.guard = (uintptr_t)device_of(id)->guard;
		error = add_fd(out, fcntl(device_of(id)->segment_fd, F_DUPFD_CLOEXEC, 0));
	}
	if (!error && op == SOCKCM_REP)
		error = add_connection_segment(id, out);
	if (error)
		log_topic(DAPL_LOG_WARNING, "shm: cannot share memory with process %d: %s",
			  id->peer_pid, strerror(error));
	if (private_data.size)
		memcpy(message.data, private_data.data, private_data.size);
	memcpy(out->bytes, &message, sizeof(message));
	out->length = sizeof(message);
	return error;
}

/* From the REP or the RTU that has just come. */
static int map_segments(struct shm_id *id)
{
	const struct sockcm_buffer *in = &id->base.in;

	id->peer_pd = received(id)->pd;
	id->peer_qp = received(id)->qp;
	errno = EMFILE;
	if (in->fd_count == (id->base.active ? 2 : 1))
		id->peer = shm_peer_get(device_of(id), in->fds[0], id->peer_pid, received(id));
	if (id->peer && id->base.active)
		id->segment = shm_connection_segment_map(in->fds[1]);
	if (id->peer && id->segment)
		return 0;
	log_topic(DAPL_LOG_WARNING,
		  "shm: cannot map the memory of process %d: %s; is `ulimit -n` too low?",
		  id->peer_pid, strerror(errno));
	return EPROTO;
}

static int join(struct sockcm_id *id)
{
	return id->active ? map_segments(shm_id(id)) : 0;
}

static void disconnected(struct sockcm_id *base, int)
{
	struct shm_qp *qp = qp_of(shm_id(base));

	dapl_qp_lock(base->base.qp);
	swrc_qp_close(&qp->base);
	/* The peer has been told that the sends in the ring succeeded, so they are still delivered.
	 */
	shm_serve_fully(qp);
	shm_read_ack(qp, SWRC_REQUESTS);
	swrc_peer_closed(&qp->base, atomic_load(&qp->their_side->closure) == SHM_BROKEN,
			 atomic_load(&qp->their_side->nak));
}

static void doorbell_ready(struct dapl_watch *watch, uint32_t)
{
	struct shm_id *id = container_of(watch, struct shm_id, doorbell);
	enum shm_doorbell doorbell = SHM_DOORBELL_WORK;
	unsigned char bytes[64];
	const ssize_t count = recv(watch->fd, bytes, sizeof(bytes), 0);
	bool draining = false;

	if (count <= 0) {
		if (count == 0 || errno != EAGAIN)
			disconnected(&id->base, ECONNRESET);
		return;
	}
	dapl_qp_lock(id->base.base.qp);
	for (ssize_t i = 0; i < count; i++) {
		if (bytes[i] == SHM_DOORBELL_STALL) {
			doorbell = SHM_DOORBELL_STALL;
		} else if (bytes[i] == SHM_DOORBELL_DRAIN) {
			draining = true;
		} else if (bytes[i] != SHM_DOORBELL_WORK) {
			swrc_qp_break(&qp_of(id)->base);
			return;
		}
	}
	shm_doorbell_received(qp_of(id), doorbell);
	if (draining)
		swrc_peer_draining(&qp_of(id)->base);
}

static void attach(struct shm_id *id)
{
	const size_t us = id->base.active ? 0 : 1, them = 1 - us;
	struct swrc_device *device = &device_of(id)->base;
	struct shm_qp *qp = qp_of(id);

	dapl_qp_lock(&qp->base.base);
	qp->socket = id->base.fd;
	qp->peer = id->peer;
	qp->costs = &id->costs;
	qp->peer_scope = (struct swrc_scope){ id->peer->segment->keys, id->peer_pd, id->peer_qp };
	qp->our_side = &id->segment->sides[us];
	qp->their_side = &id->segment->sides[them];
	for (size_t stream = 0; stream < SWRC_STREAMS; stream++) {
		qp->tx[stream].ring = &id->segment->rings[us][stream];
		qp->rx[stream].ring = &id->segment->rings[them][stream];
	}
	pthread_mutex_lock(&device->mutex);
	list_append(&id->peer->qps, &qp->peer_node);
	pthread_mutex_unlock(&device->mutex);
	swrc_qp_attach(&qp->base, &shm_carrier, SHM_EAGER ? &qp->our_side->eager_limit : NULL,
		       &qp->their_side->eager_limit);
	shm_worker_add(qp);
	atomic_store(&qp->our_side->credits, qp->base.receives_posted);
	atomic_store(&qp->our_side->reaches_peer, atomic_load(&id->peer->reachable));
	atomic_store(&qp->our_side->attached, id->peer->may_copy);
	shm_describe(qp);
	id->attached = true;
}

static int established(struct sockcm_id *base)
{
	struct shm_id *id = shm_id(base);
	int error = base->active ? 0 : map_segments(id);

	id->doorbell.ready = doorbell_ready;
	if (!error)
		error = dapl_watch_start(base->cm->device->loop, &id->doorbell, DAPL_POLL_SET_DATA,
					 base->fd, EPOLLIN);
	if (!error)
		attach(id);
	return error;
}

static uint64_t detach(struct sockcm_id *base, bool broken)
{
	struct shm_id *id = shm_id(base);
	struct swrc_device *device = &device_of(id)->base;
	struct shm_qp *qp = qp_of(id);

	if (!id->attached)
		return 0;
	/* Both come before the looks at the peer's copies and at the ring. */
	swrc_qp_close(&qp->base);
	atomic_store(&qp->our_side->closure, SHM_DISCONNECTED);
	shm_revoke_qp(qp);
	shm_serve_fully(qp);
	atomic_store(&qp->our_side->nak, qp->base.nak);
	if (broken || qp->base.nak)
		atomic_store(&qp->our_side->closure, SHM_BROKEN);

	pthread_mutex_lock(&device->mutex);
	list_remove(&qp->peer_node);
	pthread_mutex_unlock(&device->mutex);
	shm_worker_remove(qp);
	swrc_qp_detach(&qp->base);
	return 0;
}

static void release(struct sockcm_id *base)
{
	struct shm_id *id = shm_id(base);

	dapl_watch_stop(&id->doorbell);
	if (id->peer)
		shm_peer_put(device_of(id), id->peer);
	unmap_segment(id);
}

const struct sockcm_codec shm_codec = {
	.id_size = sizeof(struct shm_id),
	.address = socket_address,
	.admit = admit,
	.measure = measure,
	.decode = decode,
	.encode = encode,
	.join = join,
	.established = established,
	.disconnected = disconnected,
	.detach = detach,
	.release = release,
};
