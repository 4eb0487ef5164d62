/* SPDX-License-Identifier: BSD-2-Clause */
/* The message of scm and ucm by its documented offsets, with none of the providers' code. */
#ifndef TEST_VERBS_WIRE_H
#define TEST_VERBS_WIRE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum wire_offset {
	AT_VERSION = 0,
	AT_OP = 2,
	AT_SOURCE_PORT = 4,
	AT_DESTINATION_PORT = 6,
	AT_SOURCE_CM_QP = 8,
	AT_DESTINATION_CM_QP = 12,
	AT_DATA_SIZE = 16,
	AT_SOURCE_ID = 20,
	AT_DESTINATION_ID = 24,
	AT_READS = 28,
	AT_SOURCE_PORT_HIGH = 29,
	AT_DESTINATION_PORT_HIGH = 30,
	AT_RETRIES = 31,
	AT_MTU = 32,
	AT_FLAGS = 33,
	AT_SOURCE = 36,
	AT_DESTINATION = 64,
	AT_ALTERNATE = 92,
	AT_DATA = 148,

	/* Within an address. */
	AT_LID = 2,
	AT_QUEUE_PAIR = 4,
	AT_GID = 8,
	AT_TYPE = 27,
};

enum wire_op {
	REQ = 1,
	REP,
	REJ_CONSUMER,
	REJ_PROVIDER,
	RTU,
	DREQ,
	DREP,
	MRA,
};

#define TAKES_MRA 1
#define GID_SIZE 16
#define TYPE_RC 2
#define TYPE_UD 4

/* A data queue pair that no device has, for handshakes that carry no data. */
#define ABSENT_QUEUE_PAIR 0xabcdef

/* ::ffff:192.0.2.1, as the guest's rxe0 has. */
static const uint8_t ipv4_gid[GID_SIZE] = { [10] = 0xff, 0xff, 192, 0, 2, 1 };

struct wire {
	uint8_t bytes[1024];
	size_t length;
};

static inline void put(struct wire *wire, size_t offset, size_t size, uint32_t value)
{
	for (; size--; value >>= 8)
		wire->bytes[offset + size] = (uint8_t)value;
}

static inline uint32_t get(const struct wire *wire, size_t offset, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | wire->bytes[offset++];
	return value;
}

/* A version 9 message from a reliable queue pair that takes 3 reads and has an MTU of 1024. */
static inline struct wire wire_message(enum wire_op op, const char *data)
{
	struct wire wire = { .length = AT_DATA + strlen(data) };

	put(&wire, AT_VERSION, 2, 9);
	put(&wire, AT_OP, 2, op);
	put(&wire, AT_DATA_SIZE, 2, (uint32_t)strlen(data));
	put(&wire, AT_READS, 1, 3);
	put(&wire, AT_MTU, 1, 3);
	put(&wire, AT_SOURCE + AT_QUEUE_PAIR, 4, ABSENT_QUEUE_PAIR);
	put(&wire, AT_SOURCE + AT_TYPE, 1, TYPE_RC);
	memcpy(wire.bytes + AT_SOURCE + AT_GID, ipv4_gid, GID_SIZE);
	memcpy(wire.bytes + AT_DATA, data, wire.length - AT_DATA);
	return wire;
}

/* Puts the two filler bytes of the oldest versions before the data. */
static inline void add_filler(struct wire *wire)
{
	memmove(wire->bytes + AT_DATA + 2, wire->bytes + AT_DATA, wire->length - AT_DATA);
	put(wire, AT_DATA, 2, 0);
	wire->length += 2;
}

/* Each makes a request invalid, on a stream or as a datagram. */
static const struct wire_fault {
	size_t offset;
	size_t size;
	uint32_t value;
} wire_faults[] = {
	{ AT_VERSION, 2, 5 },
	{ AT_OP, 2, 0 },
	{ AT_OP, 2, 9 },
	{ AT_DATA_SIZE, 2, 69 },
	{ AT_DATA_SIZE, 2, 0xffff },
	{ AT_MTU, 1, 6 },
	{ AT_SOURCE + AT_QUEUE_PAIR, 4, 1 },
	{ AT_SOURCE + AT_QUEUE_PAIR, 4, 0x1000000 },
	{ AT_SOURCE + AT_TYPE, 1, 3 },
};

static inline struct wire with_fault(struct wire wire, const struct wire_fault *fault)
{
	put(&wire, fault->offset, fault->size, fault->value);
	return wire;
}

#endif
