/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What every test starts with, and the short words it is written in. A test frees only what it
 * wants to see freed: the IA is closed abruptly after it, and its memory is unmapped.
 */
#ifndef CONFORMANCE_FIXTURE_H
#define CONFORMANCE_FIXTURE_H

#include "harness.h"

#include <netinet/in.h>
#include <string.h>

#include <dat2/udat.h>

#include <dat2/dat_ib_extensions.h>

/* For atomic access: i686 aligns a plain uint64_t to 4 bytes. */
typedef uint64_t aligned_word [[gnu::aligned(8)]];

#define ALL_ACCESS ((DAT_MEM_PRIV_FLAGS)(DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC))
#define SUPPRESS DAT_COMPLETION_SUPPRESS_FLAG
#define COOKIE(number) ((DAT_CONTEXT){ .as_64 = (number) })

union address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct fixture {
	DAT_IA_HANDLE ia; /* a test that closes it calls close_ia() */
	DAT_EVD_HANDLE async_evd;
	DAT_PZ_HANDLE pz;
	DAT_IA_ATTR attr;
	DAT_PROVIDER_ATTR provider;
	union address address; /* 16 bytes of the IA's, or 28 if it is AF_INET6 */
};

extern struct fixture self;

void fixture_open(void);
void fixture_close(void);
/* Closes the spare IA that keeps the provider loaded between tests. */
void release_provider(void);
/* If set, is given the spare IA once it is open, and DAT_HANDLE_NULL before it closes. */
extern void (*spare_ia_observer)(DAT_IA_HANDLE ia);
/* Closes both IAs, so that the next open starts the adapter afresh. */
void close_adapter(void);
DAT_IA_HANDLE open_ia(DAT_EVD_HANDLE *async_evd);
void close_ia(DAT_CLOSE_FLAGS flags);
/* A named provider attribute, or "". */
const char *named_attribute(const char *name);
bool advertises(const char *name);

/*
 * On iWARP a send that finds no receive ends the connection, and a send or write completes without
 * waiting for the peer, so a refusal shows only as the end of the connection.
 */
static inline bool is_iwarp(void)
{
	/* No other transport lacks immediate data. */
	return !strcmp(named_attribute(DAT_IB_ATTR_IMMED_DATA), "FALSE");
}

/* Return codes. fails_with() compares the type alone, and returns_exactly() all 32 bits. */

void check_return(DAT_RETURN actual, DAT_RETURN expected, DAT_RETURN mask, const char *call);
#define returns_exactly(call, code) check_return(TRACED(call), (DAT_RETURN)(code), ~0U, #call)
#define succeeds(call) check_return(TRACED(call), DAT_SUCCESS, ~0U, #call)
#define fails_with(call, type) check_return(TRACED(call), type, DAT_TYPE_MASK, #call)
#define fails_because(call, type, subtype) \
	check_return(TRACED(call), DAT_CLASS_ERROR | (type) | (subtype), ~0U, #call)

/* Memory. */

struct memory {
	uint8_t *bytes;
	size_t size;
	DAT_LMR_HANDLE lmr;
	DAT_LMR_CONTEXT local_key;
	DAT_RMR_CONTEXT remote_key;
};

/* Zeroed pages that last until the test ends. The tools' library has a function of this name. */
void *allocate(size_t size) __asm__("fixture_allocate");
struct memory register_memory(DAT_PZ_HANDLE pz, void *bytes, size_t size,
			      DAT_MEM_PRIV_FLAGS access);
struct memory make_memory(size_t size, DAT_MEM_PRIV_FLAGS access);
DAT_LMR_TRIPLET local_range(const struct memory *memory, size_t offset, size_t length);
DAT_RMR_TRIPLET remote_range(const struct memory *memory, size_t offset, size_t length);

/* A pattern has no zero byte, and the pattern @seed + n is the pattern @seed from its byte n. */
void fill(void *bytes, size_t length, uint64_t seed);
void assert_filled(const void *bytes, size_t length, uint64_t seed);
void assert_blank(const void *bytes, size_t length);

/* Events. */

DAT_PZ_HANDLE make_pz(void);
DAT_CNO_HANDLE make_cno(void);
DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags, DAT_COUNT length);
DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, void *pointer);
DAT_EVENT next_event(DAT_EVD_HANDLE evd);
/* The same without ever blocking. */
DAT_EVENT poll_event(DAT_EVD_HANDLE evd);
DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number);
/* Returns the event's reason. */
DAT_COUNT expect_async(DAT_EVENT_NUMBER number, DAT_HANDLE handle);
void expect_empty(DAT_EVD_HANDLE evd);
/* Nothing is there, and nothing comes within QUIET_TIME. */
void expect_quiet(DAT_EVD_HANDLE evd);

/* A thread that is blocked in one dat_evd_wait. */
struct waiter {
	pthread_t thread;
	DAT_EVD_HANDLE evd;
	DAT_COUNT threshold;
	DAT_RETURN status;
	DAT_EVENT event;
	DAT_COUNT more;
	atomic_bool returned;
};

struct waiter *start_waiter(DAT_EVD_HANDLE evd, DAT_COUNT threshold);
DAT_RETURN finish_waiter(struct waiter *waiter);

/* Endpoints. */

/* Any field may be left out. */
struct end_options {
	size_t memory;		 /* 16 KiB */
	DAT_COUNT depth;	 /* 16 each way */
	DAT_COUNT segments;	 /* 4 */
	const DAT_EP_ATTR *attr; /* in place of those two */
	DAT_PZ_HANDLE pz;
	DAT_SRQ_HANDLE srq;
	DAT_EVD_HANDLE receive_evd;
	DAT_EVD_HANDLE request_evd;
	DAT_EVD_HANDLE connect_evd;
};

/* An endpoint with its EVDs and some memory. */
struct end {
	DAT_EP_HANDLE ep;
	DAT_EVD_HANDLE receive_evd;
	DAT_EVD_HANDLE request_evd;
	DAT_EVD_HANDLE connect_evd;
	struct memory memory;
	uint8_t *bytes;		/* of that memory */
	DAT_RMR_TRIPLET remote; /* all of the peer's */
	struct end *peer;	/* if it is in this process */
};

struct listener {
	DAT_PSP_HANDLE psp;
	DAT_EVD_HANDLE evd;
	DAT_CONN_QUAL qualifier;
};

DAT_EP_ATTR usual_ep_attr(void);
struct end *create_end(struct end_options options);
#define make_end(...) TRACED(create_end((struct end_options){ __VA_ARGS__ }))
/* Two ends in this process, connected. Returns the active one. */
struct end *create_pair(struct end_options options);
#define make_pair(...) TRACED(create_pair((struct end_options){ __VA_ARGS__ }))
/* One end in each of ranks 0 and 1, connected. Rank 0 is active. Every rank must call it. */
struct end *create_rank_end(struct end_options options);
#define make_rank_end(...) TRACED(create_rank_end((struct end_options){ __VA_ARGS__ }))

/* An endpoint with no memory and one EVD for everything, for tests that need hundreds. */
DAT_EP_HANDLE make_bare_ep(DAT_EVD_HANDLE evd);

DAT_EP_STATE state_of(DAT_EP_HANDLE ep);
DAT_EP_PARAM query_ep(DAT_EP_HANDLE ep);
/* A qualifier that nobody listens on, and that dat_psp_create_any will not choose soon. */
DAT_CONN_QUAL unused_qualifier(void);
/* The adapter's address, with @qualifier as its port. */
union address service_address(DAT_CONN_QUAL qualifier);
void assert_own_address(const struct sockaddr *address);
struct listener make_listener(void);
/* The listener of rank @root, on every rank; its handles are @root's. self.address becomes its. */
struct listener share_listener(int root, DAT_COUNT queue_length);
DAT_RETURN try_connect(const struct end *end, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
		       const void *data, DAT_COUNT size);
void start_connect(const struct end *end, DAT_CONN_QUAL qualifier);
DAT_CR_HANDLE expect_request(const struct listener *listener);
/* Connects @active through @listener, and returns the request unanswered. */
DAT_CR_HANDLE request_from(const struct end *active, const struct listener *listener);
DAT_CR_PARAM query_request(DAT_CR_HANDLE request);
DAT_CONNECTION_EVENT_DATA expect_connection(const struct end *end, DAT_EVENT_NUMBER number);
/* DISCONNECTED or BROKEN. */
void expect_disconnect(const struct end *end);
/* Takes both ESTABLISHED events, and makes the two ends peers. */
void expect_established(struct end *active, struct end *passive);
void accept_request(DAT_CR_HANDLE request, struct end *active, struct end *passive);
void connect_ends(struct end *active, struct end *passive);
void connect_ranks(struct end *end);
/* Disconnects @end abruptly, and takes both DISCONNECTED events. */
void disconnect_pair(const struct end *end);

/* Operations. */

enum op_kind {
	SEND,
	WRITE,
	READ,
	WRITE_IMMEDIATE,
	FETCH_ADD,
	COMPARE_SWAP,
	RECEIVE,
	RECEIVE_IMMEDIATE, /* only as a completion */
};

/* Offsets are into the end's memory and its peer's, unless @local or @remote is given. */
struct op {
	enum op_kind kind;
	size_t length;
	size_t offset;
	size_t remote_offset;
	uint64_t cookie;
	DAT_COMPLETION_FLAGS flags;
	uint64_t value; /* immediate, to add, or to compare with */
	uint64_t swap;
	DAT_LMR_TRIPLET *local;
	DAT_COUNT segments; /* of @local: 1 if left out, or NO_SEGMENTS */
	const DAT_RMR_TRIPLET *remote;
};

#define NO_SEGMENTS (-1)

DAT_RETURN post_op(const struct end *end, struct op op);
#define try_post(end, ...) post_op(end, (struct op){ .kind = __VA_ARGS__ })
#define post(end, ...) succeeds(try_post(end, __VA_ARGS__))
/* Returns once the writes that have completed are in the peer's memory. */
void await_placement(const struct end *end);
/* Posts a request and waits for its success, and for a write's placement. */
void perform_op(const struct end *end, struct op op);
#define perform(end, ...) TRACED(perform_op(end, (struct op){ .kind = __VA_ARGS__ }))

void check_completion(const DAT_EVENT *event, const struct end *end, enum op_kind kind,
		      uint64_t cookie, DAT_DTO_COMPLETION_STATUS status);
DAT_EVENT expect_status(const struct end *end, enum op_kind kind, uint64_t cookie,
			DAT_DTO_COMPLETION_STATUS status);
DAT_EVENT expect_done(const struct end *end, enum op_kind kind, uint64_t cookie, size_t length);
/* The next request fails, with an error that depends on the device. On iWARP only a read must. */
void expect_failure(const struct end *end, enum op_kind kind, uint64_t cookie);
/* All ranks call it. @initiator moves @length bytes by @kind, and their new holder checks them. */
void transfer_between_ranks(const struct end *end, int initiator, enum op_kind kind, size_t length);
/* A message goes each way between @end and its peer. */
void assert_usable(const struct end *end);
/* Posts a request that the peer must refuse, and sees the connection end. */
void refuse_op(const struct end *end, struct op op);
#define expect_refusal(end, ...) TRACED(refuse_op(end, (struct op){ .kind = __VA_ARGS__ }))

static inline DAT_DTO_COMPLETION_EVENT_DATA dto_of(DAT_EVENT event)
{
	return event.event_data.dto_completion_event_data;
}

static inline DAT_IB_EXTENSION_EVENT_DATA extension_of(DAT_EVENT event)
{
	DAT_IB_EXTENSION_EVENT_DATA data;

	memcpy(&data, event.event_extension_data, sizeof(data));
	return data;
}

#ifndef INSIDE_HARNESS
#define assert_blank(...) TRACED(assert_blank(__VA_ARGS__))
#define assert_filled(...) TRACED(assert_filled(__VA_ARGS__))
#define assert_usable(...) TRACED(assert_usable(__VA_ARGS__))
#define expect_async(...) TRACED(expect_async(__VA_ARGS__))
#define expect_connection(...) TRACED(expect_connection(__VA_ARGS__))
#define expect_done(...) TRACED(expect_done(__VA_ARGS__))
#define expect_empty(...) TRACED(expect_empty(__VA_ARGS__))
#define expect_disconnect(...) TRACED(expect_disconnect(__VA_ARGS__))
#define expect_event(...) TRACED(expect_event(__VA_ARGS__))
#define expect_failure(...) TRACED(expect_failure(__VA_ARGS__))
#define expect_quiet(...) TRACED(expect_quiet(__VA_ARGS__))
#define expect_status(...) TRACED(expect_status(__VA_ARGS__))
#endif

#endif
