/* SPDX-License-Identifier: BSD-2-Clause */
/* Encodes and decodes the connection message of scm and ucm. What it decodes is untrusted. */
#include "providers/verbs/path/message.h"

#include <endian.h>
#include <string.h>

#define OLDEST_VERSION 6
#define FIRST_WITH_READ_LIMIT 7
#define FIRST_WITHOUT_FILLER 8
#define FIRST_WITH_MTU 9

#define FLAG_TAKES_MRA 0x01
#define FLAG_ROCE_V1 0x02

#define FIRST_QUEUE_PAIR 2 /* 0 and 1 belong to subnet management */
#define LAST_QUEUE_PAIR 0xfffffe

/* No port has this LID. In a published address it marks the short form of an IPv4 GID. */
#define SHORT_FORM_LID 0xffff
#define IPV4_IN_GID 12

/* Integers are big-endian, and an address is laid out as a sockaddr_in6. */
struct header {
	uint16_t version;
	uint16_t op;
	uint16_t source_port;
	uint16_t destination_port;
	uint32_t source_cm_qp;
	uint32_t destination_cm_qp;
	uint16_t data_size;
	uint16_t padding;
	uint32_t source_id;
	uint32_t destination_id;
	uint8_t reads_in;
	uint8_t source_port_high;
	uint8_t destination_port_high;
	uint8_t retries;
	uint8_t mtu;
	uint8_t flags;
	uint8_t reserved[2];
	union dapl_address source;
	union dapl_address destination;
	union dapl_address alternate_source;
	union dapl_address alternate_destination;
};

static_assert(sizeof(struct header) == MESSAGE_HEADER_SIZE, "the header has no hidden padding");

union dapl_address address_pack(const struct queue_address *address)
{
	union dapl_address packed = {
		.ipv6.sin6_port = htobe16(address->lid),
		.ipv6.sin6_flowinfo = htobe32(address->queue_pair),
		.ipv6.sin6_scope_id = htobe32(address->type),
	};

	memcpy(&packed.ipv6.sin6_addr, &address->gid, sizeof(address->gid));
	return packed;
}

struct queue_address address_unpack(const union dapl_address *packed)
{
	struct queue_address address = {
		.lid = be16toh(packed->ipv6.sin6_port),
		.queue_pair = be32toh(packed->ipv6.sin6_flowinfo),
		.type = (uint8_t)be32toh(packed->ipv6.sin6_scope_id),
	};

	memcpy(&address.gid, &packed->ipv6.sin6_addr, sizeof(address.gid));
	return address;
}

/*
 * MPIs pass on the first 16 bytes of an address, and the test programs all but the GID. On
 * InfiniBand both keep the LID. On RoCE, an IPv4 address is repeated where each will keep it.
 */
union dapl_address address_publish(const struct queue_address *address)
{
	union dapl_address published = address_pack(address);
	struct sockaddr_in6 *form = &published.ipv6;

	form->sin6_family = AF_INET6;
	if (!address->lid && IN6_IS_ADDR_V4MAPPED(&form->sin6_addr)) {
		form->sin6_port = htobe16(SHORT_FORM_LID);
		memcpy(&form->sin6_scope_id, address->gid.raw + IPV4_IN_GID, sizeof(uint32_t));
		form->sin6_addr.s6_addr32[0] = form->sin6_scope_id;
	}
	return published;
}

static bool is_queue_pair(uint32_t number)
{
	return number >= FIRST_QUEUE_PAIR && number <= LAST_QUEUE_PAIR;
}

bool address_read(struct queue_address *address, const union dapl_address *published)
{
	const struct sockaddr_in6 *form = &published->ipv6;

	if (published->any.sa_family != AF_INET6)
		return false;
	*address = address_unpack(published);
	address->type = IBV_QPT_UD;
	if (address->lid == SHORT_FORM_LID) {
		uint32_t ipv4 = form->sin6_addr.s6_addr32[0];

		if (!ipv4)
			ipv4 = form->sin6_scope_id;
		address->lid = 0;
		address->gid = (union ibv_gid){ .raw = { [10] = 0xff, [11] = 0xff } };
		memcpy(address->gid.raw + IPV4_IN_GID, &ipv4, sizeof(ipv4));
	}
	return is_queue_pair(address->queue_pair);
}

static size_t data_offset(uint16_t version)
{
	return MESSAGE_HEADER_SIZE + (version < FIRST_WITHOUT_FILLER ? MESSAGE_FILLER_SIZE : 0);
}

void message_set_data(struct message *message, struct dapl_bytes data)
{
	message->data_size = (uint16_t)data.size;
	if (data.size)
		memcpy(message->data, data.data, data.size);
}

size_t message_encode(const struct message *message, uint8_t bytes[MESSAGE_SIZE_MAX])
{
	size_t offset = data_offset(message->version);
	struct header header = {
		.version = htobe16(message->version),
		.op = htobe16((uint16_t)message->op),
		.source_port = htobe16((uint16_t)message->sender.port),
		.destination_port = htobe16((uint16_t)message->receiver.port),
		.source_cm_qp = htobe32(message->sender.cm_qp),
		.destination_cm_qp = htobe32(message->receiver.cm_qp),
		.data_size = htobe16(message->data_size),
		.source_id = htobe32(message->sender.id),
		.destination_id = htobe32(message->receiver.id),
		.reads_in = message->reads_in,
		.source_port_high = (uint8_t)(message->sender.port >> 16),
		.destination_port_high = (uint8_t)(message->receiver.port >> 16),
		.retries = message->retries,
		.mtu = message->mtu,
		.flags = (message->takes_mra ? FLAG_TAKES_MRA : 0) |
			 (message->source.roce_v1 ? FLAG_ROCE_V1 : 0),
		.source = address_pack(&message->source),
		.destination = message->destination,
		.alternate_source =
			address_pack(&(struct queue_address){ .gid = message->better_gid }),
		.alternate_destination.ipv6 = { 0 },
	};

	memcpy(bytes, &header, sizeof(header));
	memset(bytes + sizeof(header), 0, MESSAGE_FILLER_SIZE);
	memcpy(bytes + offset, message->data, message->data_size);
	return offset + message->data_size;
}

/* Only a request and a reply describe a queue pair. */
static bool qp_fields_are_valid(const struct message *message)
{
	if (message->op != MESSAGE_REQ && message->op != MESSAGE_REP)
		return true;
	return is_queue_pair(message->source.queue_pair) && message->mtu <= IBV_MTU_4096 &&
	       (message->source.type == IBV_QPT_RC || message->source.type == IBV_QPT_UD);
}

static bool decode_header(struct message *message, const uint8_t *bytes)
{
	struct header header;
	uint16_t version;
	uint16_t op;

	memcpy(&header, bytes, sizeof(header));
	version = be16toh(header.version);
	op = be16toh(header.op);
	if (version < OLDEST_VERSION || op < MESSAGE_REQ || op > MESSAGE_MRA)
		return false;
	*message = (struct message){
		.version = version,
		.op = op,
		.sender.cm_qp = be32toh(header.source_cm_qp),
		.sender.port = be16toh(header.source_port) | (uint32_t)header.source_port_high
								     << 16,
		.sender.id = be32toh(header.source_id),
		.receiver.cm_qp = be32toh(header.destination_cm_qp),
		.receiver.port = be16toh(header.destination_port) |
				 (uint32_t)header.destination_port_high << 16,
		.receiver.id = be32toh(header.destination_id),
		.reads_in = version >= FIRST_WITH_READ_LIMIT ? header.reads_in : UINT8_MAX,
		.retries = header.retries,
		.takes_mra = header.flags & FLAG_TAKES_MRA,
		.mtu = version >= FIRST_WITH_MTU ? header.mtu : 0,
		.source = address_unpack(&header.source),
		.better_gid = address_unpack(&header.alternate_source).gid,
		.destination = header.destination,
		.data_size = be16toh(header.data_size),
	};
	message->source.roce_v1 = header.flags & FLAG_ROCE_V1;
	return qp_fields_are_valid(message);
}

size_t message_length(const uint8_t header[MESSAGE_HEADER_SIZE])
{
	struct message message;

	if (!decode_header(&message, header) || message.data_size > MESSAGE_DATA_MAX)
		return 0;
	return data_offset(message.version) + message.data_size;
}

/* On its second attempt an old peer sends the filler whatever its version. */
bool message_decode_stream(struct message *message, const uint8_t *bytes, size_t length)
{
	if (length < MESSAGE_HEADER_SIZE || !decode_header(message, bytes) ||
	    message->data_size > MESSAGE_DATA_MAX)
		return false;
	if (length != data_offset(message->version) + message->data_size &&
	    length != data_offset(OLDEST_VERSION) + message->data_size)
		return false;
	memcpy(message->data, bytes + length - message->data_size, message->data_size);
	return true;
}

/* An old peer leaves a stale length in any message that has no data, except a request. */
bool message_decode_datagram(struct message *message, const uint8_t *bytes, size_t length)
{
	size_t offset;

	if (length < MESSAGE_HEADER_SIZE || !decode_header(message, bytes))
		return false;
	offset = data_offset(message->version);
	if (length < offset || length > offset + MESSAGE_DATA_MAX ||
	    !is_queue_pair(message->sender.cm_qp))
		return false;
	if (message->data_size > length - offset) {
		if (message->op == MESSAGE_REQ)
			return false;
		message->data_size = (uint16_t)(length - offset);
	}
	memcpy(message->data, bytes + offset, message->data_size);
	return true;
}
