/* SPDX-License-Identifier: BSD-2-Clause */
/* Access to the arguments of a call in progress. */
#include "dat/trace/call.h"

#include <arpa/inet.h>
#include <string.h>

/* More than any adapter takes. A larger count is a mistake, and its array is not read. */
#define MOST_SEGMENTS 1024

uint64_t call_number_at(const struct trace_call *call, size_t index)
{
	uint32_t narrow;
	uint64_t wide;

	if (call->signature->parameters[index].size == sizeof(wide)) {
		memcpy(&wide, call->values[index], sizeof(wide));
		return wide;
	}
	memcpy(&narrow, call->values[index], sizeof(narrow));
	return narrow;
}

void *call_pointer_at(const struct trace_call *call, size_t index)
{
	void *pointer;

	memcpy(&pointer, call->values[index], sizeof(pointer));
	return pointer;
}

static size_t index_of(const struct trace_call *call, enum trace_format format)
{
	size_t index = 0;

	while (index < call->signature->count &&
	       call->signature->parameters[index].format != format)
		index++;
	return index;
}

uint64_t call_number(const struct trace_call *call, enum trace_format format)
{
	size_t index = index_of(call, format);

	return index < call->signature->count ? call_number_at(call, index) : 0;
}

void *call_pointer(const struct trace_call *call, enum trace_format format)
{
	size_t index = index_of(call, format);

	return index < call->signature->count ? call_pointer_at(call, index) : NULL;
}

size_t call_segment_count(const struct trace_call *call)
{
	uint64_t count = call_number(call, FORMAT_SEGMENT_COUNT);

	return count <= MOST_SEGMENTS && call_pointer(call, FORMAT_SEGMENTS) ? (size_t)count : 0;
}

uint64_t call_bytes(const struct trace_call *call)
{
	const DAT_LMR_TRIPLET *segments = call_pointer(call, FORMAT_SEGMENTS);
	uint64_t bytes = 0;

	if (!segments)
		return 0;
	for (size_t left = call_segment_count(call); left > 0; left--)
		bytes += segments[left - 1].segment_length;
	return bytes;
}

bool call_is_empty_poll(const struct trace_call *call)
{
	return call->role == ROLE_POLL && (DAT_GET_TYPE(call->status) == DAT_QUEUE_EMPTY ||
					   DAT_GET_TYPE(call->status) == DAT_TIMEOUT_EXPIRED);
}

void trace_address_text(char text[ADDRESS_TEXT_MAX], const DAT_SOCK_ADDR *address, bool with_port)
{
	char host[INET6_ADDRSTRLEN];
	struct sockaddr_in6 ipv6;
	struct sockaddr_in ipv4;
	in_port_t port;

	if (address->sa_family == AF_INET) {
		memcpy(&ipv4, address, sizeof(ipv4));
		inet_ntop(AF_INET, &ipv4.sin_addr, host, sizeof(host));
		port = ipv4.sin_port;
	} else if (address->sa_family == AF_INET6) {
		memcpy(&ipv6, address, sizeof(ipv6));
		inet_ntop(AF_INET6, &ipv6.sin6_addr, host, sizeof(host));
		port = ipv6.sin6_port;
	} else {
		snprintf(text, ADDRESS_TEXT_MAX, "family %u", address->sa_family);
		return;
	}
	if (with_port && port)
		snprintf(text, ADDRESS_TEXT_MAX,
			 address->sa_family == AF_INET ? "%s:%u" : "[%s]:%u", host, ntohs(port));
	else
		snprintf(text, ADDRESS_TEXT_MAX, "%s", host);
}
