/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection message of scm and ucm, and ucm's IA address. Layouts: docs/developer/verbs.md. */
#ifndef VERBS_MESSAGE_H
#define VERBS_MESSAGE_H

#include "dapl/transport.h"

#include <infiniband/verbs.h>

#define MESSAGE_VERSION 9
#define MESSAGE_HEADER_SIZE 148
#define MESSAGE_FILLER_SIZE 2
#define MESSAGE_DATA_MAX 68
#define MESSAGE_SIZE_MAX (MESSAGE_HEADER_SIZE + MESSAGE_FILLER_SIZE + MESSAGE_DATA_MAX)

enum message_op {
	MESSAGE_REQ = 1,
	MESSAGE_REP,
	MESSAGE_CONSUMER_REJ,
	MESSAGE_PROVIDER_REJ,
	MESSAGE_RTU,
	MESSAGE_DREQ,
	MESSAGE_DREP,
	MESSAGE_MRA, /* ucm: the REQ has arrived, and the consumer has yet to answer it */
};

/* A queue pair, and the port that it is on. */
struct queue_address {
	union ibv_gid gid;
	uint32_t queue_pair;
	uint16_t lid;
	uint8_t type; /* enum ibv_qp_type */
	bool roce_v1; /* the path is not RoCE v2; only a message's source carries this */
};

/* One end of a connection as ucm names it. All zero on scm. */
struct message_endpoint {
	uint32_t cm_qp; /* the number of the queue pair that carries its messages */
	uint32_t port;
	uint32_t id;
};

struct message {
	uint16_t version;
	enum message_op op;
	struct message_endpoint sender;
	struct message_endpoint receiver;
	uint8_t reads_in;
	uint8_t retries;
	bool takes_mra; /* an old requester does not, and would read one as a REJ */
	uint8_t mtu;	/* enum ibv_mtu, or 0 if the sender names none */
	struct queue_address source;
	union ibv_gid better_gid;	/* one that the sender prefers to the source's, or zero */
	union dapl_address destination; /* on scm, the sender's IP address */
	uint16_t data_size;
	uint8_t data[MESSAGE_DATA_MAX];
};

/* Returns the length. */
size_t message_encode(const struct message *message, uint8_t bytes[MESSAGE_SIZE_MAX]);
/* The length that a message on a stream announces, or 0 if that is not a valid header. */
size_t message_length(const uint8_t header[MESSAGE_HEADER_SIZE]);
/* These return false unless the bytes are exactly one valid message. */
bool message_decode_stream(struct message *message, const uint8_t *bytes, size_t length);
bool message_decode_datagram(struct message *message, const uint8_t *bytes, size_t length);

void message_set_data(struct message *message, struct dapl_bytes data);

static inline struct dapl_bytes message_data(const struct message *message)
{
	return (struct dapl_bytes){ message->data, message->data_size };
}

/* The form that an address has inside a message. */
union dapl_address address_pack(const struct queue_address *address);
struct queue_address address_unpack(const union dapl_address *packed);
/* The form for consumers, which on RoCE survives their cutting it short. */
union dapl_address address_publish(const struct queue_address *address);
bool address_read(struct queue_address *address, const union dapl_address *published);

#endif
