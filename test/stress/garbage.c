/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * shm peers that are not what they should be. Each is a child that speaks the protocol by hand, to
 * an endpoint that the test has just made. A flow to rank 1 has to go on throughout.
 */
#include "census.h"
#include "flow.h"
#include "providers/shm/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define FILES_MAX 4
#define OPEN_SIZE (128 * KiB)
#define GUARD_SIZE (64 * KiB)
#define POSTS 8

/* One of the rogue's rings, or of the victim's. */
struct stream {
	struct shm_cursor cursor;
	uint32_t psn;
};

/* The bad peer. */
static struct {
	uint64_t random;
	bool active;
	struct shm_cm_message message;
	int files[FILES_MAX];
	size_t file_count;
	struct shm_adapter_segment *adapter;
	struct shm_connection_segment *connection;
	struct shm_side *side;
	struct shm_side *victim;
	struct stream tx[SWRC_STREAMS];
	struct stream rx[SWRC_STREAMS];
	DAT_RMR_TRIPLET known[3]; /* what the victim has opened to it, what it has not, its own */
} rogue;

static uint32_t below(size_t bound)
{
	return random_below(&rogue.random, bound);
}

/* Small numbers, numbers near a power of two, and any at all. */
static uint32_t odd_number(void)
{
	switch (below(3)) {
	case 0:
		return random_scale(&rogue.random, 18) - 1;
	case 1:
		return (uint32_t)(UINT64_C(1) << below(33)) + below(33) - 16;
	default:
		return below(UINT32_MAX);
	}
}

static uint32_t mostly(uint32_t right)
{
	return below(12) ? right : odd_number();
}

static void scribble(void *bytes, size_t size, unsigned int count)
{
	while (count--) {
		const uint32_t word = odd_number();

		memcpy((char *)bytes + below(size / sizeof(word)) * sizeof(word), &word,
		       sizeof(word));
	}
}

static socklen_t name_listener(struct sockaddr_un *name, uid_t owner, DAT_CONN_QUAL qualifier)
{
	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   sprintf(name->sun_path + 1, "dapl-shm/%u/%ju", owner,
				   (uintmax_t)qualifier));
}

static int make_file(size_t size, int seals)
{
	const int fd = memfd_create("rogue", MFD_ALLOW_SEALING);

	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
	return fd;
}

static void *share(size_t size)
{
	const int fd = make_file(size, F_SEAL_SHRINK);

	rogue.files[rogue.file_count++] = fd;
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

/* Makes ready a handshake with nothing wrong in it. */
static void prepare_rogue(uint64_t seed, bool active)
{
	rogue.random = seed * 0x9e3779b97f4a7c15U;
	rogue.active = active;
	rogue.adapter = share(sizeof(*rogue.adapter));
	if (!active)
		rogue.connection = share(sizeof(*rogue.connection));
	rogue.message = (struct shm_cm_message){ .protocol = SHM_PROTOCOL,
						 .op = active ? SOCKCM_RTU : SOCKCM_REP,
						 .pointer_size = sizeof(void *),
						 .pd = 1,
						 .qp = 2,
						 .guard = below(4) ? (uintptr_t)allocate(1) : 0 };
	rogue.adapter->pid = getpid();
	rogue.adapter->keys[1] = (struct swrc_key){ 1, ALL_ACCESS, 1, .length = OPEN_SIZE,
						    .base = (uintptr_t)allocate(OPEN_SIZE) };
	rogue.known[2] = (DAT_RMR_TRIPLET){ 0, OPEN_SIZE, 1 };
}

union file_list {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(rogue.files))];
};

static void send_message(int fd, struct shm_cm_message message, size_t size, size_t file_count)
{
	const size_t files_size = file_count * sizeof(int);
	union file_list control = { .header = { CMSG_LEN(files_size), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec body = { &message, size };
	const struct msghdr header = { .msg_iov = &body,
				       .msg_iovlen = 1,
				       .msg_control = &control,
				       .msg_controllen = files_size ? CMSG_SPACE(files_size) : 0 };

	memcpy(CMSG_DATA(&control.header), rogue.files, files_size);
	sendmsg(fd, &header, MSG_NOSIGNAL);
}

static const struct shm_cm_message good_req = { SHM_PROTOCOL, SOCKCM_REQ, sizeof(void *) };

static void send_req(int fd)
{
	send_message(fd, good_req, sizeof(good_req), 0);
}

static int listen_as(uid_t owner, DAT_CONN_QUAL qualifier)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	struct sockaddr_un name;

	assert_int_equal(bind(fd, (struct sockaddr *)&name, name_listener(&name, owner, qualifier)),
			 0);
	assert_int_equal(listen(fd, 1), 0);
	return fd;
}

static int dial(uid_t owner, DAT_CONN_QUAL qualifier)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	struct sockaddr_un name;

	assert_int_equal(
		connect(fd, (struct sockaddr *)&name, name_listener(&name, owner, qualifier)), 0);
	return fd;
}

/* Takes the victim's next message, and maps the connection's segment if that is a REP. */
static bool is_answered(int fd)
{
	struct shm_cm_message answer;
	union file_list control;
	struct iovec body = { &answer, sizeof(answer) };
	struct msghdr header = { .msg_iov = &body,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	int files[2];

	if (recvmsg(fd, &header, 0) <= 0)
		return false;
	if (answer.op == SOCKCM_REP) {
		assert_int_equal(control.header.cmsg_len, CMSG_LEN(sizeof(files)));
		memcpy(files, CMSG_DATA(&control.header), sizeof(files));
		rogue.connection = mmap(NULL, sizeof(*rogue.connection), PROT_READ | PROT_WRITE,
					MAP_SHARED, files[1], 0);
	}
	return true;
}

/* Returns whether all of the message went, so that the victim has to answer or hang up. */
static bool send_spoilt(int fd, struct shm_cm_message message, size_t file_count)
{
	const size_t sizes[] = { sizeof(*rogue.adapter), sizeof(*rogue.connection) };
	const size_t which = below(rogue.file_count);
	size_t size = sizeof(message);

	switch (below(9)) {
	case 0:
		scribble(&message, offsetof(struct shm_cm_message, data), 1 + below(3));
		break;
	case 1:
		message.op = (uint8_t)below(SOCKCM_INVALID + 1);
		break;
	case 2:
		size = below(size);
		break;
	case 3:
		while (rogue.file_count < FILES_MAX)
			rogue.files[rogue.file_count++] = make_file(0, 0);
		file_count = below(FILES_MAX + 1);
		break;
	case 4:
		rogue.files[which] = make_file(sizes[which], 0);
		break;
	case 5:
		rogue.files[which] = make_file(below(2 * sizes[which]), F_SEAL_SHRINK);
		break;
	case 6:
		rogue.files[which] = make_file(random_scale(&rogue.random, 13), F_SEAL_SHRINK);
		break;
	case 7:
		rogue.files[which] = make_file(sizes[which], F_SEAL_SHRINK | F_SEAL_WRITE);
		break;
	default:
		rogue.files[which] = socket(AF_UNIX, SOCK_STREAM, 0);
	}
	send_message(fd, message, size, file_count);
	return size == sizeof(message);
}

static void spoil_handshake(int fd)
{
	if (rogue.active && below(2))
		send_req(fd);
	else if (rogue.active && !send_spoilt(fd, good_req, 0))
		return;
	if (!is_answered(fd) || !send_spoilt(fd, rogue.message, rogue.file_count))
		return;
	if (rogue.active || is_answered(fd))
		send_message(fd, rogue.message, below(sizeof(rogue.message)), below(2));
}

static DAT_LMR_TRIPLET near(DAT_RMR_TRIPLET range, uint32_t length)
{
	return (DAT_LMR_TRIPLET){ range.virtual_address + (uint64_t)(int32_t)mostly(0),
				  mostly(length), mostly(range.rmr_context) };
}

static void move_on(struct stream *stream, uint32_t size)
{
	stream->cursor.record++;
	stream->psn += shm_span(size);
}

/* Each field is usually right, so that a packet gets past the first check that it meets. */
static void write_packet(enum swrc_stream which, struct swrc_header header, const void *payload)
{
	struct stream *stream = &rogue.tx[which];
	unsigned char *to = shm_payload_at(&stream->cursor, stream->psn, &header);

	if (payload)
		memcpy(to, payload, header.size);
	else
		memset(to, 0xee, header.size);
	header.size = (uint16_t)mostly(header.size);
	header.op = (uint8_t)mostly(header.op);
	header.flags = (uint8_t)mostly(header.flags);
	header.value = odd_number();
	shm_ring_write(&stream->cursor, stream->psn, &header, mostly(POSTS),
		       mostly(rogue.rx[SWRC_REQUESTS].psn));
	move_on(stream, header.size);
}

static void write_rendezvous(struct swrc_header header, uint32_t length)
{
	struct swrc_rendezvous rendezvous = { mostly(length), mostly(1) };

	rendezvous.segments[0] = near(rogue.known[2], length);
	header.size = offsetof(struct swrc_rendezvous, segments[1]);
	header.flags |= SWRC_RENDEZVOUS;
	write_packet(SWRC_REQUESTS, header, &rendezvous);
}

static void write_request(enum swrc_op op)
{
	const bool atomic = op == SWRC_FETCH_ADD || op == SWRC_COMPARE_SWAP;
	const bool rendezvous = !atomic && !below(3);
	const uint32_t length = atomic ? 8 : random_scale(&rogue.random, rendezvous ? 17 : 12);
	const struct swrc_header header = {
		.size = op == SWRC_READ ? 0 : (atomic ? 2 : 1) * length,
		.op = (uint8_t)op,
		.flags = below(8) ? SWRC_LAST : 0,
		.remote = near(rogue.known[!below(8)], length),
	};

	if (rendezvous)
		write_rendezvous(header, length);
	else
		write_packet(SWRC_REQUESTS, header, NULL);
}

static void write_response(uint32_t size)
{
	write_packet(SWRC_RESPONSES,
		     (struct swrc_header){ MIN(size, SHM_MTU), SWRC_RESPONSE, SWRC_LAST }, NULL);
}

/* Has the victim copy chunks of its own rendezvous, or a piece through the bounce buffer. */
static void ask_for_help(uint32_t psn)
{
	struct shm_chunks *chunks = &rogue.side->chunks;
	struct shm_bounce *bounce = &rogue.side->bounce;

	chunks->chunk_size = mostly(16 * KiB);
	chunks->segment_count = mostly(1);
	chunks->segments[0] = near(rogue.known[2], OPEN_SIZE);
	chunks->claims = (uint64_t)mostly(psn) << 32 | mostly(below(16));
	bounce->psn = mostly(psn);
	bounce->offset = mostly(below(OPEN_SIZE));
	bounce->size = mostly(SHM_BOUNCE_SIZE);
	bounce->asked++;
}

/* Takes the victim's next packet. A rendezvous stays for a few turns, for the victim to help. */
static void read_packet(enum swrc_stream which)
{
	struct stream *stream = &rogue.rx[which];
	struct swrc_header header;

	if (!shm_ring_has(&stream->cursor, stream->psn))
		return;
	header = shm_ring_header(&stream->cursor);
	if (header.flags & SWRC_RENDEZVOUS && below(4)) {
		ask_for_help(stream->psn + shm_span(header.size));
		return;
	}
	if (swrc_op_fetches(header.op))
		write_response(header.flags & SWRC_RENDEZVOUS ? SWRC_TAIL :
								header.remote.segment_length);
	move_on(stream, header.size);
	rogue.side->acks[which] = mostly(stream->psn);
}

/* Claims a chunk of the rendezvous that the victim is serving, and says that it has copied it. */
static void pretend_to_help(void)
{
	struct shm_chunks *chunks = &rogue.victim->chunks;
	const uint32_t psn = (uint32_t)(atomic_fetch_sub(&chunks->claims, below(2)) >> 32);

	chunks->copied = (uint64_t)mostly(psn) << 32 | mostly(1);
	rogue.victim->bounce.failed = mostly(0);
	rogue.victim->bounce.answered = mostly(rogue.victim->bounce.asked);
}

/* No copy follows it, and the victim has to close the connection all the same. */
static void announce_copy(void)
{
	rogue.side->copy.keys[0] = mostly(rogue.known[0].rmr_context);
	rogue.side->copy.key_count = mostly(1);
	rogue.side->copy.thread = (int32_t)mostly(below(2) ? (uint32_t)getpid() : 0);
	rogue.adapter->copies = mostly(1);
}

/* The bounce buffer is most of a side, so each part is hit by itself. */
static void scribble_on_side(struct shm_side *side)
{
	_Atomic uint32_t *const words[] = {
		&side->acks[SWRC_REQUESTS],
		&side->acks[SWRC_RESPONSES],
		&side->credits,
		&side->arming,
		&side->eager_limit,
		&side->closure,
		&side->nak,
		&side->attached,
		&side->reaches_peer,
	};

	*words[below(ARRAY_SIZE(words))] = below(2) ? below(16) : odd_number();
	scribble(&side->chunks, sizeof(side->chunks), below(8));
	scribble(&side->bounce, offsetof(struct shm_bounce, bytes), below(4));
	scribble(&side->copy, sizeof(side->copy), below(8));
}

static void join_rings(int fd)
{
	const size_t us = rogue.active ? 0 : 1, them = 1 - us;

	if (rogue.active)
		send_req(fd);
	assert_true(is_answered(fd));
	rogue.side = &rogue.connection->sides[us];
	rogue.victim = &rogue.connection->sides[them];
	for (size_t i = 0; i < SWRC_STREAMS; i++) {
		rogue.tx[i].cursor.ring = &rogue.connection->rings[us][i];
		rogue.rx[i].cursor.ring = &rogue.connection->rings[them][i];
	}
	rogue.side->arming = below(2);
	rogue.side->credits = mostly(POSTS);
	rogue.side->eager_limit = mostly(OPEN_SIZE);
	rogue.side->reaches_peer = below(2);
	rogue.side->attached = below(2);
	send_message(fd, rogue.message, sizeof(rogue.message), rogue.file_count);
	assert_true(rogue.active || is_answered(fd));
}

static void spoil_segments(int fd)
{
	static const enum swrc_op ops[] = {
		SWRC_SEND,	SWRC_SEND,	   SWRC_WRITE,		 SWRC_READ,
		SWRC_FETCH_ADD, SWRC_COMPARE_SWAP, SWRC_SEND_INVALIDATE, SWRC_WRITE_IMMEDIATE
	};
	static const char doorbells[] = { SHM_DOORBELL_WORK, SHM_DOORBELL_WORK, SHM_DOORBELL_STALL,
					  SHM_DOORBELL_DRAIN };
	/* A bad request soon ends the connection, so some rogues send few, and live to answer. */
	const uint32_t request_odds = below(2) ? 1 : 16;
	struct pollfd hangup = { fd, POLLRDHUP };

	join_rings(fd);
	for (int i = 0; i < 48 && ppoll(&hangup, 1, &(struct timespec){ 0, 50000 }, NULL) == 0;
	     i++) {
		const char doorbell = doorbells[below(sizeof(doorbells))];

		if (!below(request_odds))
			write_request(ops[below(ARRAY_SIZE(ops))]);
		if (!below(64))
			write_response(random_scale(&rogue.random, 12));
		read_packet(SWRC_REQUESTS);
		read_packet(SWRC_RESPONSES);
		pretend_to_help();
		announce_copy();
		if (!below(4))
			scribble_on_side(&rogue.connection->sides[below(2)]);
		scribble(rogue.connection, sizeof(*rogue.connection), below(32) ? 0 : 10000);
		scribble(&rogue.adapter->keys[1], sizeof(struct swrc_key), !below(16));
		send(fd, &(char){ below(64) ? doorbell : (char)odd_number() }, 1, MSG_NOSIGNAL);
	}
	rogue.side->nak = mostly(DAT_DTO_ERR_REMOTE_ACCESS);
	rogue.side->closure = mostly(below(SHM_BROKEN + 1));
}

/* The victim's side. */

static struct {
	unsigned int established;
	unsigned int succeeded; /* operations */
} tally;

static void expect_completions(DAT_EVD_HANDLE evd)
{
	for (uint64_t i = 0; i < POSTS; i++) {
		const DAT_DTO_COMPLETION_EVENT_DATA dto = dto_of(next_event(evd));

		assert_int_equal(dto.user_cookie.as_64, i);
		assert_true(dto.status || dto.transfered_length <= OPEN_SIZE);
		tally.succeeded += !dto.status;
	}
	expect_empty(evd);
}

/* It accepts @request, or without one connects to @qualifier. */
static void endure(struct end *end, DAT_CR_HANDLE request, DAT_CONN_QUAL qualifier)
{
	static const enum op_kind kinds[] = { READ, SEND, FETCH_ADD, WRITE };

	for (uint64_t i = 0; i < POSTS; i++)
		post(end, RECEIVE, .length = OPEN_SIZE, .cookie = i);
	if (request)
		succeeds(dat_cr_accept(request, end->ep, 0, NULL));
	else
		start_connect(end, qualifier);
	if (next_event(end->connect_evd).event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
		const unsigned int first = tally.established++;

		for (uint64_t i = 0; i < POSTS; i++) {
			const enum op_kind kind = kinds[(first + i) % ARRAY_SIZE(kinds)];

			post(end, kind, .length = kind == FETCH_ADD ? 8 : 1024 << i, .cookie = i);
		}
		expect_disconnect(end);
		expect_completions(end->request_evd);
	}
	expect_completions(end->receive_evd);
	expect_empty(end->connect_evd);
	succeeds(dat_ep_reset(end->ep));
	drain_breakages();
}

static void accept_rogue(struct end *end, const struct listener *listener, uint64_t seed,
			 void (*misbehave)(int fd))
{
	const pid_t child = start_child();
	DAT_EVENT event;
	DAT_COUNT more;

	if (!child) {
		prepare_rogue(seed, true);
		misbehave(dial(geteuid(), listener->qualifier));
		_exit(EXIT_SUCCESS);
	}
	while (!waitpid(child, NULL, WNOHANG))
		if (!dat_evd_wait(listener->evd, MILLISECOND, 1, &event, &more))
			endure(end, event.event_data.cr_arrival_event_data.cr_handle, 0);
}

static void connect_to_rogue(struct end *end, uint64_t seed, void (*misbehave)(int fd))
{
	const DAT_CONN_QUAL qualifier = unused_qualifier();
	const int fd = listen_as(geteuid(), qualifier);
	int ready[2];
	pid_t child;

	assert_int_equal(pipe(ready), 0);
	child = start_child();
	if (!child) {
		/* The kernel gives a connecting socket the pid of the last to call listen(). */
		assert_int_equal(listen(fd, 1), 0);
		close(ready[1]);
		prepare_rogue(seed, false);
		misbehave(accept(fd, NULL, NULL));
		_exit(EXIT_SUCCESS);
	}
	close(fd);
	close(ready[1]);
	assert_int_equal(read(ready[0], &(char){ 0 }, 1), 0);
	close(ready[0]);
	endure(end, DAT_HANDLE_NULL, qualifier);
	waitpid(child, NULL, 0);
}

static void face_rogues(void (*misbehave)(int fd))
{
	const unsigned int rounds = stress_count(200);
	struct hub *hub = hub_create(1, 16);
	struct flow *bystander = flow_between_ranks(hub);
	struct listener listener = make_listener();
	uint8_t *guards = allocate(GUARD_SIZE + OPEN_SIZE + GUARD_SIZE);
	struct memory closed =
		register_memory(self.pz, guards, GUARD_SIZE, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
	struct end *end = make_end();
	struct census before;

	if (rank) {
		flow_serve(bystander);
		return;
	}
	end->memory = register_memory(self.pz, guards + GUARD_SIZE, OPEN_SIZE, ALL_ACCESS);
	end->remote = (DAT_RMR_TRIPLET){ 0, OPEN_SIZE, 1 };
	closed.remote_key = closed.local_key;
	rogue.known[0] = remote_range(&end->memory, 0, OPEN_SIZE);
	rogue.known[1] = remote_range(&closed, 0, GUARD_SIZE);
	expect_quiet(listener.evd);
	tally.established = tally.succeeded = 0;
	before = take_census();

	for (unsigned int i = 0; i < rounds; i++) {
		if (i % 2)
			accept_rogue(end, &listener, test_seed() << 32 | i, misbehave);
		else
			connect_to_rogue(end, test_seed() << 32 | i, misbehave);
		flow_run(bystander, FLOW_DEPTH);
		assert_blank(guards, GUARD_SIZE);
		assert_blank(guards + GUARD_SIZE + OPEN_SIZE, GUARD_SIZE);
	}
	printf("%u bad peers, %u connected; %u operations succeeded\n", rounds, tally.established,
	       tally.succeeded);
	assert_true(tally.established > 0);
	assert_true(holds_no_more_than(before, MiB));
	flow_disconnect(bystander, DAT_CLOSE_GRACEFUL_FLAG);
	flow_finish(bystander);
}

TEST_ON_RANKS(2, in_the_handshake)
{
	face_rogues(spoil_handshake);
}

TEST_ON_RANKS(2, in_the_segments)
{
	face_rogues(spoil_segments);
}

static pid_t start_rogue_as(uid_t user)
{
	const pid_t child = start_child();

	if (!child) {
		assert_int_equal(setuid(user), 0);
		alarm(EVENT_TIMEOUT / SECOND);
	}
	return child;
}

/* The same request is made as both users, so that only the user can be why it is refused. */
TEST(from_another_user_cannot_connect)
{
	const uid_t owner = geteuid(), users[] = { NOBODY, owner };
	const struct listener listener = make_listener();

	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		const pid_t child = start_rogue_as(users[i]);

		if (!child) {
			const int fd = dial(owner, listener.qualifier);

			send_req(fd);
			_exit(is_answered(fd) != (users[i] == owner));
		}
		if (users[i] == owner)
			succeeds(dat_cr_reject(expect_request(&listener), 0, NULL));
		expect_clean_exit(child);
		expect_quiet(listener.evd);
	}
}

/* Not a byte or a descriptor may reach it. */
TEST(from_another_user_cannot_pose_as_a_listener)
{
	const uid_t owner = geteuid(), users[] = { NOBODY, owner };
	atomic_bool *listening = allocate_shared(sizeof(*listening));

	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		const DAT_CONN_QUAL qualifier = unused_qualifier();
		const pid_t child = start_rogue_as(users[i]);
		struct end *end;

		if (!child) {
			const int fd = listen_as(owner, qualifier);

			*listening = true;
			_exit(is_answered(accept(fd, NULL, NULL)) != (users[i] == owner));
		}
		await(atomic_exchange(listening, false));
		end = make_end();
		start_connect(end, qualifier);
		expect_connection(end, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		expect_clean_exit(child);
	}
}
