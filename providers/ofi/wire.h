/* SPDX-License-Identifier: BSD-2-Clause */
/* What two adapters say to each other. Numbers travel little-endian, and none is trusted. */
#ifndef OFI_WIRE_H
#define OFI_WIRE_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>

/* Changes with anything in this file. */
#define OFI_PROTOCOL 0x6f666901U

/* With every header, it just fits two of the largest segments that TCP hands to a device. */
#define OFI_PAYLOAD_MAX (127U * 1024)
#define OFI_PACKET_MAX (sizeof(struct ofi_header) + OFI_PAYLOAD_MAX)
/* How far a lane's sender may run ahead of its receiver, and so the most that waits there. */
#define OFI_WINDOW (2U * 1024 * 1024)
#define OFI_POSITION_UNIT 16U

#define OFI_PRIVATE_DATA_MAX 256
#define OFI_NAME_MAX 128

/*
 * Each direction of a connection has two lanes, so that a send which waits for its receive holds up
 * no response. A position is a count of the bytes that a lane has carried.
 */
enum ofi_stream_id {
	OFI_REQUESTS,
	OFI_RESPONSES,
	OFI_STREAMS,
};

enum ofi_op {
	OFI_REPORT, /* only a header, in no lane */
	OFI_SEND,
	OFI_WRITE,
	OFI_READ,
	OFI_FETCH_ADD,
	OFI_COMPARE_SWAP,
	OFI_RESPONSE,
};

enum ofi_flags {
	OFI_ACKNOWLEDGE = 0x1, /* the sender waits to hear that this was taken */
	OFI_SOLICITED = 0x2,
	OFI_HAS_VALUE = 0x4, /* a write's immediate data, or the key that a send invalidates */
};

/* How far its sender has got. It rides on every packet and greeting. */
struct ofi_report {
	uint32_t taken[OFI_STREAMS];
	uint32_t receives; /* posted so far */
};

/* Begins each packet on the fabric. */
struct ofi_header {
	uint64_t token; /* the receiving QP's */
	struct ofi_report report;
	uint32_t position;
	/* What is left of the operation, this packet included. */
	uint64_t address;
	uint32_t length;
	uint32_t key;
	uint32_t value;
	uint16_t op;
	uint16_t flags;
};

enum ofi_greeting_kind {
	OFI_CONNECT = 1,
	OFI_ACCEPT,
	OFI_REJECT,
	OFI_READY,
	OFI_DISCONNECT,
	OFI_BREAK,
};

/* Every message on a connection's socket. */
struct ofi_greeting {
	uint32_t protocol;
	uint32_t kind;
	uint64_t qualifier;
	uint64_t token;
	struct ofi_report report;
	uint32_t fabric_protocol;
	/* In the last message: how much of each lane has yet to arrive, and whose fault it was. */
	uint32_t promised[OFI_STREAMS];
	uint32_t fault; /* the status of the first request that was not taken, or 0 */
	uint32_t data_size;
	uint8_t name[OFI_NAME_MAX]; /* on the fabric */
	uint8_t data[OFI_PRIVATE_DATA_MAX];
};

_Static_assert(sizeof(struct ofi_header) == 48, "no padding on any ABI");
_Static_assert(sizeof(struct ofi_greeting) == 440, "no padding on any ABI");

/* These three convert in either direction. */

static inline void ofi_report_convert(struct ofi_report *report)
{
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++)
		report->taken[stream_id] = htole32(report->taken[stream_id]);
	report->receives = htole32(report->receives);
}

static inline void ofi_header_convert(struct ofi_header *header)
{
	ofi_report_convert(&header->report);
	header->token = htole64(header->token);
	header->position = htole32(header->position);
	header->address = htole64(header->address);
	header->length = htole32(header->length);
	header->key = htole32(header->key);
	header->value = htole32(header->value);
	header->op = htole16(header->op);
	header->flags = htole16(header->flags);
}

static inline void ofi_greeting_convert(struct ofi_greeting *greeting)
{
	ofi_report_convert(&greeting->report);
	greeting->protocol = htole32(greeting->protocol);
	greeting->kind = htole32(greeting->kind);
	greeting->qualifier = htole64(greeting->qualifier);
	greeting->token = htole64(greeting->token);
	greeting->fabric_protocol = htole32(greeting->fabric_protocol);
	for (int stream_id = 0; stream_id < OFI_STREAMS; stream_id++)
		greeting->promised[stream_id] = htole32(greeting->promised[stream_id]);
	greeting->fault = htole32(greeting->fault);
	greeting->data_size = htole32(greeting->data_size);
}

/* How far a packet with @size bytes of payload moves its lane. */
static inline uint32_t ofi_span(uint32_t size)
{
	return ((uint32_t)sizeof(struct ofi_header) + size + OFI_POSITION_UNIT - 1) &
	       ~(OFI_POSITION_UNIT - 1);
}

#endif
