/* SPDX-License-Identifier: BSD-2-Clause */
/* What two adapters say to each other. Numbers travel little-endian, and none is trusted. */
#ifndef OFI_WIRE_H
#define OFI_WIRE_H

#include <endian.h>
#include <stdint.h>

/* Changes with anything in this file, and with the operations and flags of swrc. */
#define OFI_PROTOCOL 0x6f666902U

/* With every header, it just fits two of the largest segments that TCP hands to a device. */
#define OFI_PAYLOAD_MAX (127U * 1024)
#define OFI_PACKET_MAX (sizeof(struct ofi_header) + OFI_PAYLOAD_MAX)
/* The most unacked bytes in a stream, and so the most that wait at its receiver. */
#define OFI_WINDOW (2U * 1024 * 1024)

#define OFI_STREAMS 2
/* In place of a stream: the packet is only a header, sent for its acks. */
#define OFI_ACK_ONLY OFI_STREAMS

#define OFI_PRIVATE_DATA_MAX 256
#define OFI_NAME_MAX 128

/* Begins each packet on the fabric. A PSN counts the bytes of a stream, headers included. */
struct ofi_header {
	uint64_t token;	 /* the receiving QP's */
	uint32_t serial; /* counts the packets to this adapter, of all QPs */
	uint32_t psn;
	uint32_t acks[OFI_STREAMS];
	/* From here to the flags it is a struct swrc_header. */
	uint64_t address;
	uint32_t length;
	uint32_t key;
	uint32_t value;
	uint8_t op;
	uint8_t flags;
	uint16_t stream;
};

enum ofi_cm_op {
	OFI_REQ,
	OFI_REP,
	OFI_RTU,
	OFI_CONSUMER_REJ,
	OFI_PROVIDER_REJ,
	OFI_DREQ,
	OFI_DRAIN, /* a graceful disconnect has begun */
	OFI_ACK,
	OFI_PROBE,
	OFI_PROBE_REPLY,
};

/* Every message on a connection's socket. Fields that its operation does not use are 0. */
struct ofi_cm_message {
	uint32_t protocol;
	uint16_t op;
	uint8_t broken;		    /* DREQ */
	uint8_t out_of_descriptors; /* PROBE_REPLY */
	uint64_t qualifier;
	uint64_t token;
	uint64_t generation; /* tells the sender from an earlier adapter with the same name */
	uint32_t fabric_protocol;
	uint32_t acks[OFI_STREAMS];
	/* DREQ: how far each stream was sent. PROBE_REPLY: how far each has arrived. */
	uint32_t psns[OFI_STREAMS];
	uint32_t serial; /* PROBE_REPLY: of the latest packet from the prober's adapter */
	uint32_t nak;	 /* DREQ */
	uint32_t data_size;
	uint8_t name[OFI_NAME_MAX]; /* on the fabric */
	uint8_t data[OFI_PRIVATE_DATA_MAX];
};

static_assert(sizeof(struct ofi_header) == 48, "no padding on any ABI");
static_assert(sizeof(struct ofi_cm_message) == 448, "no padding on any ABI");

/* These two convert in either direction. */

static inline void ofi_header_convert(struct ofi_header *header)
{
	header->token = htole64(header->token);
	header->serial = htole32(header->serial);
	header->psn = htole32(header->psn);
	for (int stream = 0; stream < OFI_STREAMS; stream++)
		header->acks[stream] = htole32(header->acks[stream]);
	header->address = htole64(header->address);
	header->length = htole32(header->length);
	header->key = htole32(header->key);
	header->value = htole32(header->value);
	header->stream = htole16(header->stream);
}

static inline void ofi_cm_message_convert(struct ofi_cm_message *message)
{
	message->protocol = htole32(message->protocol);
	message->op = htole16(message->op);
	message->qualifier = htole64(message->qualifier);
	message->token = htole64(message->token);
	message->generation = htole64(message->generation);
	message->fabric_protocol = htole32(message->fabric_protocol);
	for (int stream = 0; stream < OFI_STREAMS; stream++) {
		message->acks[stream] = htole32(message->acks[stream]);
		message->psns[stream] = htole32(message->psns[stream]);
	}
	message->serial = htole32(message->serial);
	message->nak = htole32(message->nak);
	message->data_size = htole32(message->data_size);
}

/* How far a packet with @size bytes of payload advances the PSN. */
static inline uint32_t ofi_packet_length(uint32_t size)
{
	return (uint32_t)sizeof(struct ofi_header) + size;
}

#endif
