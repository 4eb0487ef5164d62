/* SPDX-License-Identifier: BSD-2-Clause */
/* Feeds any bytes to the decoders: what they accept is in range, and encodes to the same again. */
#include "fuzz-message.h"

#include "providers/verbs/path/message.h"

#include <stdlib.h>
#include <string.h>

size_t fuzz_accepted;

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void check_accepted(const struct message *message, const uint8_t *bytes, size_t length)
{
	uint8_t first[MESSAGE_SIZE_MAX], second[MESSAGE_SIZE_MAX];
	struct message again;
	size_t size;

	fuzz_accepted++;
	require(message->op >= MESSAGE_REQ && message->op <= MESSAGE_MRA);
	require(message->data_size <= MIN(MESSAGE_DATA_MAX, length - MESSAGE_HEADER_SIZE));
	require(memmem(bytes + MESSAGE_HEADER_SIZE, length - MESSAGE_HEADER_SIZE, message->data,
		       message->data_size));
	if (message->op <= MESSAGE_REP)
		require(message->mtu <= IBV_MTU_4096 && message->source.queue_pair < 1 << 24);

	size = message_encode(message, first);
	require(message_length(first) == size && message_decode_stream(&again, first, size));
	require(message_encode(&again, second) == size && !memcmp(first, second, size));
}

static void check_address(const uint8_t *bytes)
{
	struct queue_address address, again;
	union dapl_address published;

	memcpy(&published, bytes, sizeof(published));
	published.any.sa_family = AF_INET6;
	if (!address_read(&address, &published))
		return;
	published = address_publish(&address);
	require(address_read(&again, &published));
	require(again.lid == address.lid && again.queue_pair == address.queue_pair &&
		!memcmp(again.gid.raw, address.gid.raw, sizeof(again.gid.raw)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct message message;

	if (message_decode_stream(&message, bytes, length))
		check_accepted(&message, bytes, length);
	if (message_decode_datagram(&message, bytes, length))
		check_accepted(&message, bytes, length);
	if (length >= MESSAGE_HEADER_SIZE)
		require(message_length(bytes) <= MESSAGE_SIZE_MAX);
	if (length >= sizeof(union dapl_address))
		check_address(bytes);
	return 0;
}
