/* SPDX-License-Identifier: BSD-2-Clause */
/* The handshake's state machine. */
#include "providers/sockcm/private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define FIRST_RETRY_DELAY DAPL_MILLISECOND
#define LONGEST_RETRY_DELAY (128 * DAPL_MILLISECOND)

/*
 * A socket with no REQ may be a stopped peer's or a stranger's. After this long it is closed if it
 * is one of many, or if descriptors have run out.
 */
#define REQ_TIMEOUT (30 * DAPL_SECOND)
#define SILENT_SOCKETS_MAX 64

static const struct {
	DAT_IA_COUNTERS sent;
	DAT_IA_COUNTERS received;
} counters[SOCKCM_OTHER] = {
	[SOCKCM_REQ] = { DCNT_IA_CM_REQ_TX, DCNT_IA_CM_REQ_RX },
	[SOCKCM_REP] = { DCNT_IA_CM_REP_TX, DCNT_IA_CM_REP_RX },
	[SOCKCM_RTU] = { DCNT_IA_CM_RTU_TX, DCNT_IA_CM_RTU_RX },
	[SOCKCM_CONSUMER_REJ] = { DCNT_IA_CM_USER_REJ_TX, DCNT_IA_CM_USER_REJ_RX },
	[SOCKCM_PROVIDER_REJ] = { DCNT_IA_CM_ERR_REJ_TX, DCNT_IA_CM_ERR_REJ_RX },
	[SOCKCM_DREQ] = { DCNT_IA_CM_DREQ_TX, DCNT_IA_CM_DREQ_RX },
};

static void count(const struct sockcm_id *id, DAT_IA_COUNTERS counter)
{
	dapl_count(id->cm->device->adapter, counter);
}

static void count_message(const struct sockcm_id *id, enum sockcm_op op, bool sent)
{
	if (op == SOCKCM_REQ && id->datagram)
		count(id, sent ? DCNT_IA_CM_AH_REQ_TX : DCNT_IA_CM_AH_REQ_RX);
	else if (op < SOCKCM_OTHER)
		count(id, sent ? counters[op].sent : counters[op].received);
}

static void close_socket(struct sockcm_id *id)
{
	dapl_watch_stop(&id->watch);
	if (id->fd >= 0)
		sockcm_hang_up(id->fd);
	id->fd = -1;
}

static void leave_listener(struct sockcm_id *id)
{
	dapl_timer_stop(id->cm->device->loop, &id->timer);
	list_remove(&id->node);
	if (id->listener)
		id->listener->waiting_count--;
	id->listener = NULL;
}

void sockcm_id_free(struct sockcm_id *id)
{
	id->cm->codec->release(id);
	leave_listener(id);
	close_socket(id);
	sockcm_buffer_clear(&id->in);
	free(id);
}

/* The watch stays, so that a forked child closes the socket, but reports one hang-up at most. */
static void ignore_socket(struct sockcm_id *id)
{
	if (id->watch.loop)
		dapl_watch_modify(&id->watch, EPOLLONESHOT);
	id->watched_events = EPOLLONESHOT;
}

static int watch_for(struct sockcm_id *id, uint32_t events)
{
	const bool changed = id->watched_events != events;

	id->watched_events = events;
	if (!id->watch.loop)
		return dapl_watch_start(id->cm->device->loop, &id->watch, DAPL_POLL_SET_CONTROL,
					id->fd, events);
	if (changed)
		dapl_watch_modify(&id->watch, events);
	return 0;
}

static bool is_established(const struct sockcm_id *id)
{
	return id->base.state == DAPL_CM_ESTABLISHED || id->base.state == DAPL_CM_DREQ_RCVD;
}

static void end(struct sockcm_id *id, enum dapl_end_reason reason, struct dapl_bytes private_data)
{
	id->base.state = DAPL_CM_CLOSED;
	dapl_timer_stop(id->cm->device->loop, &id->timer);
	if (id->base.connection)
		dapl_connection_ended(id->base.connection, reason, private_data);
}

/* Nothing more can pass on the socket. Frees a cm_id that the core does not have. */
static void fail(struct sockcm_id *id, int error)
{
	const bool peer_answered = error == ECONNRESET || error == EPIPE || error == EPROTO;

	ignore_socket(id);
	if (is_established(id)) {
		id->cm->codec->disconnected(id, error);
		return;
	}
	if (id->base.state == DAPL_CM_DREQ_SENT) {
		sockcm_id_free(id);
		return;
	}
	log_topic(DAPL_LOG_CM, "the handshake has failed: %s", strerror(error));
	count(id, error == ECONNREFUSED ? DCNT_IA_CM_ERR_REFUSED :
		  error == ECONNRESET	? DCNT_IA_CM_ERR_RESET :
		  error == EPROTO	? DCNT_IA_CM_ERR_UNEXPECTED :
					  DCNT_IA_CM_ERR);
	if (id->listener)
		sockcm_id_free(id);
	else if (error == ECONNREFUSED)
		end(id, DAPL_END_NO_LISTENER, dapl_no_bytes);
	else
		end(id, peer_answered ? DAPL_END_REFUSED : DAPL_END_UNREACHABLE, dapl_no_bytes);
}

static int send_message(struct sockcm_id *id, enum sockcm_op op, struct dapl_bytes private_data)
{
	struct sockcm_buffer out = {};
	int error = id->cm->codec->encode(id, op, private_data, &out);

	if (!error && out.length)
		error = sockcm_write(id->fd, &out);
	if (!error && out.length)
		count_message(id, op, true);
	sockcm_buffer_clear(&out);
	return error;
}

static void establish(struct sockcm_id *id, struct dapl_bytes private_data)
{
	const int error = id->cm->codec->established(id);

	sockcm_buffer_clear(&id->in);
	if (error) {
		fail(id, error);
		return;
	}
	id->base.state = DAPL_CM_ESTABLISHED;
	dapl_connection_established(id->base.connection, private_data, id->ah);
}

static void retry_later(struct sockcm_id *id)
{
	id->retry_delay = MIN(MAX(2 * id->retry_delay, FIRST_RETRY_DELAY), LONGEST_RETRY_DELAY);
	dapl_timer_start(id->cm->device->loop, &id->timer, id->retry_delay);
}

static void keep_data(struct sockcm_id *id, struct dapl_bytes private_data)
{
	id->data_size = private_data.size;
	if (private_data.size)
		memcpy(id->data, private_data.data, private_data.size);
}

/*
 * Sends a REQ, REP or RTU. The kernel caps the descriptors that all of a user's processes have in
 * flight at the sender's RLIMIT_NOFILE, so in a large job a message may have to wait its turn.
 */
static void send_step(struct sockcm_id *id, enum sockcm_op op)
{
	const struct dapl_bytes data = { id->data, id->data_size };
	const int error = send_message(id, op, op == SOCKCM_RTU ? dapl_no_bytes : data);

	id->unsent = error == ETOOMANYREFS ? op : SOCKCM_INVALID;
	if (error == ETOOMANYREFS)
		retry_later(id);
	else if (error)
		fail(id, error);
	else if (op == SOCKCM_RTU)
		establish(id, data);
}

static void req_received(struct sockcm_id *id, struct dapl_bytes private_data)
{
	struct dapl_sp *sp = id->listener->base.sp;
	const struct dapl_conn_req request = { &id->base, id->source, private_data, id->datagram };

	leave_listener(id);
	id->base.state = DAPL_CM_REQ_RCVD;
	if (dapl_conn_req_arrived(sp, &request))
		sockcm_buffer_clear(&id->in);
	else
		sockcm_close(&id->base, false);
}

static void rep_received(struct sockcm_id *id, struct dapl_bytes private_data)
{
	const int error = id->cm->codec->join(id);

	keep_data(id, private_data);
	sockcm_buffer_clear(&id->in);
	if (error)
		fail(id, error);
	else
		send_step(id, SOCKCM_RTU);
}

static void message_received(struct sockcm_id *id)
{
	const enum dapl_cm_state state = id->base.state;
	const bool awaits_answer = state == DAPL_CM_REQ_SENT && id->unsent == SOCKCM_INVALID;
	struct dapl_bytes private_data = dapl_no_bytes;
	const enum sockcm_op op = id->cm->codec->decode(id, &private_data);

	count_message(id, op, false);
	if (state == DAPL_CM_REQ_WAIT && op == SOCKCM_REQ) {
		req_received(id, private_data);
		return;
	}
	if (awaits_answer && op == SOCKCM_REP) {
		rep_received(id, private_data);
		return;
	}
	if (state == DAPL_CM_REP_SENT && id->unsent == SOCKCM_INVALID && op == SOCKCM_RTU) {
		establish(id, dapl_no_bytes);
		return;
	}

	if (awaits_answer && op == SOCKCM_CONSUMER_REJ) {
		end(id, DAPL_END_REJECTED, private_data);
	} else if (awaits_answer && op == SOCKCM_PROVIDER_REJ) {
		end(id, DAPL_END_REFUSED, dapl_no_bytes);
	} else if (state == DAPL_CM_ESTABLISHED && op == SOCKCM_DREQ) {
		id->base.state = DAPL_CM_DREQ_RCVD;
		id->cm->codec->disconnected(id, 0);
	} else if (op != SOCKCM_OTHER || state == DAPL_CM_REQ_WAIT) {
		sockcm_buffer_clear(&id->in);
		fail(id, EPROTO);
		return;
	}
	sockcm_buffer_clear(&id->in);
}

/* Deals with one message at most, since that may free the cm_id. */
static void receive(struct sockcm_id *id)
{
	size_t length = id->cm->codec->measure(id);
	int error = 0;

	if (!length) {
		/* The event may be for an earlier socket with the same number. */
		if (sockcm_hung_up(id->fd))
			fail(id, ECONNRESET);
		else
			watch_for(id, EPOLLRDHUP);
		return;
	}
	while (!error && id->in.length < length) {
		error = length > sizeof(id->in.bytes) ? EPROTO :
							sockcm_read(id->fd, &id->in, length);
		length = error ? 0 : id->cm->codec->measure(id);
	}
	if (!error)
		message_received(id);
	else if (error != EAGAIN)
		fail(id, error);
}

static void finish_connect(struct sockcm_id *id)
{
	struct sockcm_address peer = { .length = sizeof(peer.local) };
	socklen_t size = sizeof(int);
	int error = 0;

	if (getpeername(id->fd, &peer.any, &peer.length)) {
		if (getsockopt(id->fd, SOL_SOCKET, SO_ERROR, &error, &size))
			error = errno;
		if (error)
			fail(id, error);
		return;
	}
	id->base.state = DAPL_CM_REQ_SENT;
	error = id->cm->codec->admit(id) ?: watch_for(id, EPOLLIN | EPOLLRDHUP);
	if (error)
		fail(id, error);
	else
		send_step(id, SOCKCM_REQ);
}

static void socket_ready(struct dapl_watch *watch, uint32_t)
{
	struct sockcm_id *id = container_of(watch, struct sockcm_id, watch);

	if (id->watched_events == EPOLLONESHOT)
		return;
	if (id->base.state == DAPL_CM_CLOSED)
		ignore_socket(id);
	else if (id->base.state == DAPL_CM_CONNECTING)
		finish_connect(id);
	else
		receive(id);
}

/* Returns an error only for want of resources here. */
static int start_connect(struct sockcm_id *id)
{
	int error;

	id->fd = sockcm_socket(id->cm, &id->peer);
	if (id->fd < 0)
		return errno;
	error = connect(id->fd, &id->peer.any, id->peer.length) ? errno : 0;
	if (!error || error == EINPROGRESS)
		return watch_for(id, EPOLLOUT);
	close_socket(id);
	/* A Unix socket's backlog is full. Its listener is there, but may be stopped. */
	if (error == EAGAIN)
		retry_later(id);
	else
		fail(id, error);
	return 0;
}

static void timer_expired(struct dapl_timer *timer)
{
	struct sockcm_id *id = container_of(timer, struct sockcm_id, timer);
	const struct sockcm_listener *listener = id->listener;
	int error;

	if (id->base.state == DAPL_CM_CONNECTING) {
		error = start_connect(id);
		if (error)
			fail(id, error);
	} else if (listener && listener->waiting_count <= SILENT_SOCKETS_MAX && !listener->pauses) {
		dapl_timer_start(id->cm->device->loop, timer, REQ_TIMEOUT);
	} else if (listener || id->base.state == DAPL_CM_DREQ_SENT) {
		sockcm_id_free(id);
	} else {
		send_step(id, id->unsent);
	}
}

static struct sockcm_id *id_create(struct sockcm *cm, enum dapl_cm_state state,
				   DAT_CONN_QUAL qualifier)
{
	struct sockcm_id *id = calloc(1, cm->codec->id_size);

	if (!id)
		return NULL;
	id->base.state = state;
	id->cm = cm;
	id->fd = -1;
	id->qualifier = qualifier;
	id->watch.ready = socket_ready;
	id->timer.expired = timer_expired;
	id->unsent = SOCKCM_INVALID;
	list_init(&id->node);
	return id;
}

void sockcm_id_adopt(struct sockcm_listener *listener, int fd)
{
	struct sockcm_id *id = id_create(listener->cm, DAPL_CM_REQ_WAIT, listener->qualifier);

	if (!id) {
		sockcm_hang_up(fd);
		return;
	}
	id->fd = fd;
	id->listener = listener;
	list_append(&listener->waiting, &id->node);
	listener->waiting_count++;
	if (id->cm->codec->admit(id) || watch_for(id, EPOLLIN | EPOLLRDHUP))
		sockcm_id_free(id);
	else
		dapl_timer_start(id->cm->device->loop, &id->timer, REQ_TIMEOUT);
}

int sockcm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		   const union dapl_address *address, DAT_CONN_QUAL qualifier,
		   struct dapl_bytes private_data, struct dapl_cm_id **result)
{
	struct sockcm *cm = sockcm_of(qp->pd->device);
	struct sockcm_id *id = id_create(cm, DAPL_CM_CONNECTING, qualifier);
	int error;

	if (!id)
		return ENOMEM;
	id->base.qp = qp;
	id->base.connection = connection;
	id->active = true;
	keep_data(id, private_data);
	error = cm->codec->address(cm, address, qualifier, false, &id->peer) ?: start_connect(id);
	if (error && error != EHOSTUNREACH) {
		sockcm_id_free(id);
		return error;
	}
	*result = &id->base;
	if (error)
		fail(id, error);
	return 0;
}

void sockcm_accept(struct dapl_cm_id *base, struct dapl_qp *qp, struct dapl_connection *connection,
		   struct dapl_bytes private_data)
{
	struct sockcm_id *id = container_of(base, struct sockcm_id, base);
	int error;

	base->qp = qp;
	base->connection = connection;
	if (base->state != DAPL_CM_REQ_RCVD) {
		end(id, DAPL_END_REFUSED, dapl_no_bytes);
		return;
	}
	base->state = DAPL_CM_REP_SENT;
	keep_data(id, private_data);
	error = id->cm->codec->join(id);
	if (error)
		fail(id, error);
	else
		send_step(id, SOCKCM_REP);
}

void sockcm_reject(struct dapl_cm_id *base, struct dapl_bytes private_data)
{
	if (base->state == DAPL_CM_REQ_RCVD)
		send_message(container_of(base, struct sockcm_id, base), SOCKCM_CONSUMER_REJ,
			     private_data);
	base->state = DAPL_CM_CLOSED;
}

void sockcm_close(struct dapl_cm_id *base, bool broken)
{
	struct sockcm_id *id = container_of(base, struct sockcm_id, base);
	const uint64_t linger = base->qp ? id->cm->codec->detach(id, broken) : 0;
	bool sent_dreq = false;

	if (base->state == DAPL_CM_REQ_RCVD)
		send_message(id, SOCKCM_PROVIDER_REJ, dapl_no_bytes);
	else if (base->state == DAPL_CM_ESTABLISHED && !id->datagram)
		sent_dreq = !send_message(id, SOCKCM_DREQ, dapl_no_bytes);
	*base = (struct dapl_cm_id){ .state = DAPL_CM_DREQ_SENT };
	if (!sent_dreq || !linger || id->watched_events == EPOLLONESHOT) {
		sockcm_id_free(id);
		return;
	}
	list_append(&id->cm->lingering, &id->node);
	dapl_timer_start(id->cm->device->loop, &id->timer, linger);
}

void sockcm_init(struct sockcm *cm, const struct sockcm_codec *codec, struct dapl_device *device,
		 uint32_t timeout)
{
	*cm = (struct sockcm){ .codec = codec, .device = device, .timeout = timeout };
	list_init(&cm->lingering);
}

void sockcm_destroy(struct sockcm *cm)
{
	list_for_each_safe(&cm->lingering, struct sockcm_id, id, node)
		sockcm_id_free(id);
}
