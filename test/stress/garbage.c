/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * shm peers that are not what they should be. Each is a child that speaks the protocol by hand, to
 * the listener that the test has just made. A flow to rank 1 has to go on throughout.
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

/* The bad peer. */
static struct {
	uint64_t random;
	struct shm_hello hello;
	struct shm_board *board;
	struct shm_shared_area *area;
	int files[FILES_MAX];
	size_t file_count;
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

/* Makes ready a request with nothing wrong in it. */
static void prepare_rogue(uint64_t seed)
{
	rogue.random = seed * 0x9e3779b97f4a7c15U;
	rogue.board = share(sizeof(*rogue.board));
	rogue.area = share(sizeof(*rogue.area));
	rogue.hello = (struct shm_hello){ SHM_PROTOCOL, SHM_CONNECT, sizeof(void *), .domain = 1,
					  .board_address = (uintptr_t)rogue.board };
	rogue.board->keys[1] = (struct shm_key){ 1, ALL_ACCESS, 1, .length = OPEN_SIZE,
						 .base = (uintptr_t)allocate(OPEN_SIZE) };
	rogue.known[2] = (DAT_RMR_TRIPLET){ 0, OPEN_SIZE, 1 };
}

static void send_hello(int fd, size_t size)
{
	const size_t files_size = rogue.file_count * sizeof(int);
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(rogue.files))];
	} control = { .header = { CMSG_LEN(files_size), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec body = { &rogue.hello, size };
	const struct msghdr message = { .msg_iov = &body,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = files_size ? CMSG_SPACE(files_size) : 0 };

	memcpy(CMSG_DATA(&control.header), rogue.files, files_size);
	sendmsg(fd, &message, MSG_NOSIGNAL);
}

static int dial(uid_t owner, DAT_CONN_QUAL qualifier)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	struct sockaddr_un name;

	assert_int_equal(
		connect(fd, (struct sockaddr *)&name, name_listener(&name, owner, qualifier)), 0);
	return fd;
}

static bool is_answered(int fd)
{
	struct shm_hello answer;

	return recv(fd, &answer, sizeof(answer), 0) > 0;
}

static void spoil_handshake(int fd)
{
	const size_t sizes[] = { sizeof(*rogue.board), sizeof(*rogue.area) };
	const size_t which = below(2);
	size_t size = sizeof(rogue.hello);

	switch (below(8)) {
	case 0:
		scribble(&rogue.hello, offsetof(struct shm_hello, data), 1 + below(3));
		break;
	case 1:
		size = below(size);
		break;
	case 2:
		rogue.file_count = below(2);
		break;
	case 3:
		while (rogue.file_count < FILES_MAX)
			rogue.files[rogue.file_count++] = make_file(0, 0);
		break;
	case 4:
		rogue.files[which] = make_file(sizes[which], 0);
		break;
	case 5:
		rogue.files[which] = make_file(below(sizes[which]), F_SEAL_SHRINK);
		break;
	case 6:
		rogue.files[which] = make_file(sizes[which], F_SEAL_SHRINK | F_SEAL_WRITE);
		break;
	default:
		rogue.files[which] = socket(AF_UNIX, SOCK_STREAM, 0);
	}
	send_hello(fd, size);
	if (size == sizeof(rogue.hello) && is_answered(fd))
		send_hello(fd, below(size));
}

static DAT_RMR_TRIPLET near(DAT_RMR_TRIPLET range, uint32_t length)
{
	return (DAT_RMR_TRIPLET){ range.virtual_address + (uint64_t)(int32_t)mostly(0),
				  mostly(length), mostly(range.rmr_context) };
}

/* Each field is usually right, so that a record gets past the first check that it meets. */
static void write_record(struct shm_writer *writer, enum shm_op op)
{
	const bool by_reference = op <= SHM_READ && !below(3);
	const bool atomic = op == SHM_FETCH_ADD || op == SHM_COMPARE_SWAP;
	const uint32_t length = atomic ? 8 : random_scale(&rogue.random, by_reference ? 17 : 10);
	const DAT_RMR_TRIPLET target =
		near(rogue.known[op == SHM_RESPONSE ? 2 : !below(8)], length);
	const DAT_RMR_TRIPLET source = near(rogue.known[2], length);
	struct shm_reference reference = { mostly(length), mostly(1) };
	const uint32_t size = by_reference ? offsetof(struct shm_reference, segments[1]) :
					     (atomic ? 2 : 1) * length;
	unsigned char *payload = shm_payload_at(&writer->next, op, size);
	struct shm_header header;

	memcpy(reference.segments, &source, sizeof(source));
	memcpy(&shm_record_at(&writer->next)->rest, &target, sizeof(target));
	if (by_reference)
		memcpy(payload, &reference, size);
	else
		memset(payload, 0xee, size);
	header.size = (uint16_t)mostly(size);
	header.op = (uint8_t)mostly(op);
	header.flags = (uint8_t)mostly(SHM_LAST | (by_reference ? SHM_BY_REFERENCE : 0));
	header.value = odd_number();
	header.taken = mostly(0);
	shm_ring_publish(writer, header);
}

static void spoil_rings(int fd)
{
	struct shm_writer requests = { { rogue.area->requests } };
	struct shm_writer responses = { { rogue.area->responses } };
	struct pollfd hangup = { fd, POLLRDHUP };

	rogue.area->sides[0].reaches_peer = below(2);
	send_hello(fd, sizeof(rogue.hello));
	assert_true(is_answered(fd));
	for (int i = 0; i < 32 && ppoll(&hangup, 1, &(struct timespec){ 0, 50000 }, NULL) == 0;
	     i++) {
		const char bell = (char)mostly(below(4) ? SHM_BELL_WAKE : SHM_BELL_DOUBT);

		if (below(8))
			write_record(&requests, below(SHM_RESPONSE));
		else
			write_record(&responses, SHM_RESPONSE);
		scribble(rogue.area->sides, sizeof(rogue.area->sides), below(32));
		scribble(rogue.area, sizeof(*rogue.area), below(8) ? 0 : 10000);
		scribble(&rogue.board->keys[1], sizeof(struct shm_key), !below(16));
		rogue.board->attention = odd_number();
		rogue.board->copying = odd_number();
		send(fd, &bell, sizeof(bell), MSG_NOSIGNAL);
	}
}

/* The victim's side. Returns the number of operations that succeeded. */
static unsigned int endure(struct end *end, DAT_CR_HANDLE request)
{
	static const enum op_kind kinds[] = { READ, SEND, FETCH_ADD, WRITE };
	unsigned int succeeded = 0;

	for (uint64_t i = 0; i < POSTS; i++)
		post(end, RECEIVE, .length = OPEN_SIZE, .cookie = i);
	succeeds(dat_cr_accept(request, end->ep, 0, NULL));
	for (uint64_t i = 0; i < POSTS; i++) {
		const enum op_kind kind = kinds[i % ARRAY_SIZE(kinds)];

		post(end, kind, .length = kind == FETCH_ADD ? 8 : 1024 << i, .cookie = i);
	}
	if (next_event(end->connect_evd).event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		expect_disconnect(end);
	for (uint64_t i = 0; i < 2 * POSTS; i++) {
		const DAT_EVENT event = next_event(i & 1 ? end->receive_evd : end->request_evd);

		assert_int_equal(dto_of(event).user_cookie.as_64, i / 2);
		assert_true(dto_of(event).status || dto_of(event).transfered_length <= OPEN_SIZE);
		succeeded += !dto_of(event).status;
	}
	expect_empty(end->connect_evd);
	expect_empty(end->receive_evd);
	expect_empty(end->request_evd);
	succeeds(dat_ep_reset(end->ep));
	drain_breakages();
	return succeeded;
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
	unsigned int accepted = 0, succeeded = 0;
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
	before = take_census();

	for (unsigned int i = 0; i < rounds; i++) {
		const pid_t child = start_child();
		DAT_EVENT event;
		DAT_COUNT more;
		int status;

		if (!child) {
			prepare_rogue(test_seed() << 32 | i);
			misbehave(dial(geteuid(), listener.qualifier));
			_exit(EXIT_SUCCESS);
		}
		while (!waitpid(child, &status, WNOHANG)) {
			if (dat_evd_wait(listener.evd, MILLISECOND, 1, &event, &more))
				continue;
			succeeded += endure(end, event.event_data.cr_arrival_event_data.cr_handle);
			accepted++;
		}
		flow_run(bystander, FLOW_DEPTH);
		assert_blank(guards, GUARD_SIZE);
		assert_blank(guards + GUARD_SIZE + OPEN_SIZE, GUARD_SIZE);
	}
	printf("%u bad peers, %u accepted; %u operations succeeded\n", rounds, accepted, succeeded);
	assert_true(accepted > 0);
	assert_true(holds_no_more_than(before, MiB));
	flow_disconnect(bystander, DAT_CLOSE_GRACEFUL_FLAG);
	flow_finish(bystander);
}

TEST_ON_RANKS(2, in_the_handshake)
{
	face_rogues(spoil_handshake);
}

TEST_ON_RANKS(2, in_the_rings)
{
	face_rogues(spoil_rings);
}

static pid_t start_rogue_as(uid_t user)
{
	const pid_t child = start_child();

	if (!child) {
		assert_int_equal(setuid(user), 0);
		alarm(EVENT_TIMEOUT / SECOND);
		prepare_rogue(0);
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

			send_hello(fd, sizeof(rogue.hello));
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
			const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
			struct sockaddr_un name;
			const socklen_t size = name_listener(&name, owner, qualifier);

			*listening = !bind(fd, (struct sockaddr *)&name, size) && !listen(fd, 1);
			_exit(is_answered(accept(fd, NULL, NULL)) != (users[i] == owner));
		}
		await(atomic_exchange(listening, false));
		end = make_end();
		start_connect(end, qualifier);
		expect_connection(end, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
		expect_clean_exit(child);
	}
}
