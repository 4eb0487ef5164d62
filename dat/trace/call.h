/* SPDX-License-Identifier: BSD-2-Clause */
/* A call in progress, and access to its arguments. */
#ifndef DAT_TRACE_CALL_H
#define DAT_TRACE_CALL_H

#include "dat/trace/file.h"
#include "dat/trace/json.h"

#include <dat2/udat.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1'000'000'000)

/* What an argument is, which decides how it is shown. */
enum trace_format {
	FORMAT_PAYLOAD, /* never shown */
	FORMAT_INT,
	FORMAT_HEX,
	FORMAT_LENGTH,
	FORMAT_QUALIFIER,
	FORMAT_TIMEOUT,
	FORMAT_POINTER, /* or a structure that starts with one */
	FORMAT_SEGMENT_COUNT,
	/* These point to what the call reads, which is read before it: a completion may free it. */
	FORMAT_FIRST_INPUT,
	FORMAT_TEXT = FORMAT_FIRST_INPUT,
	FORMAT_ADDRESS,
	FORMAT_AH,
	FORMAT_SEGMENT,
	FORMAT_SEGMENTS,
	FORMAT_RMR_SEGMENT,
	FORMAT_EP_ATTR,
	FORMAT_SRQ_ATTR,
	/* These point to results, which are read only after a success. */
	FORMAT_FIRST_RESULT,
	FORMAT_OUT_INT = FORMAT_FIRST_RESULT,
	FORMAT_OUT_UINT64,
	FORMAT_OUT_HEX32,
	FORMAT_OUT_HEX64,
	FORMAT_OUT_POINTER,
	FORMAT_OUT_EVENT,
};

/* What a call means to the statistics, and to the folding of polls. */
enum trace_role {
	ROLE_SEND,
	ROLE_RECEIVE, /* no call's: a receive counts when it completes */
	ROLE_RDMA_WRITE,
	ROLE_RDMA_READ,
	ROLE_ATOMIC,
	TRANSFER_ROLE_COUNT,
	ROLE_OTHER = TRANSFER_ROLE_COUNT,
	ROLE_OPEN,
	ROLE_CLOSE,
	ROLE_POST_RECEIVE,
	ROLE_REGISTER,
	ROLE_DEREGISTER,
	ROLE_CONNECT,
	ROLE_DUP_CONNECT,
	ROLE_ACCEPT,
	ROLE_FREE_EP,
	ROLE_POLL,
	ROLE_WAIT,
};

struct trace_parameter {
	const char *name;
	enum trace_format format;
	unsigned int size;
};

struct trace_signature {
	const char *name;
	enum trace_role role;
	const struct trace_parameter *parameters;
	size_t count;
};

struct trace_call {
	const struct trace_signature *signature;
	const void *const *values;
	enum trace_role role; /* a wait with a timeout of 0 is a poll */
	uint64_t start;
	uint64_t end;
	DAT_RETURN status;

	/* For the statistics. */
	uint64_t bytes;
	struct stats_peer *peer;
	DAT_IA_HANDLE ia;

	/* For the trace. */
	pid_t tid; /* or 0, if the call is not in it */
	struct file_span span;
	struct json line;
};

/* Room for an IPv6 address in brackets, and a port. */
#define ADDRESS_TEXT_MAX 56

static inline uint64_t trace_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t call_number_at(const struct trace_call *call, size_t index);
void *call_pointer_at(const struct trace_call *call, size_t index);

/* The first argument that has @format, or else 0 or NULL. */
uint64_t call_number(const struct trace_call *call, enum trace_format format);
void *call_pointer(const struct trace_call *call, enum trace_format format);

/* The number of local segments, or 0 if no provider would read them. */
size_t call_segment_count(const struct trace_call *call);
/* The length of the local segments together. */
uint64_t call_bytes(const struct trace_call *call);

bool call_is_empty_poll(const struct trace_call *call);

void trace_address_text(char text[ADDRESS_TEXT_MAX], const DAT_SOCK_ADDR *address, bool with_port);

#endif
