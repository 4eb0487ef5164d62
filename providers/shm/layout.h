/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What two processes share. The layout is the same for 32-bit and 64-bit ones. Whatever the peer
 * can write is read once, and checked before it is used.
 */
#ifndef SHM_LAYOUT_H
#define SHM_LAYOUT_H

#include "providers/swrc/place.h"

#include <dat2/udat.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

/* Changes with anything in this file. */
#define SHM_PROTOCOL 0xda715302U

#define SHM_LINE 64U
#define SHM_APART 128 /* CPUs fetch cache lines in pairs */
#define SHM_SEGMENTS_MAX 32U
#define SHM_PRIVATE_DATA_MAX 256U

/* The board: one for each adapter, which its peers only read. */

#define SHM_KEY_INDEX_BITS 18
#define SHM_KEYS (1U << SHM_KEY_INDEX_BITS)

struct shm_key {
	_Atomic uint32_t key; /* stored last, and cleared first */
	uint32_t access;
	uint32_t pd;
	uint32_t qp;	  /* 0 for any */
	uint64_t address; /* of the first byte, under this key */
	uint64_t length;
	uint64_t base; /* of the first byte, in its process */
};

struct shm_board {
	/*
	 * Even while the consumer polls. Odd while it has to be woken by a doorbell, which each
	 * peer rings once for each value.
	 */
	alignas(SHM_APART) _Atomic uint32_t poll_mode;
	/* While it is in a peer's memory: a tag from the inode of that peer's board, then a serial
	 * number. */
	alignas(SHM_APART) _Atomic uint64_t copying;
	alignas(SHM_APART) uint64_t probe; /* peers try cross-memory attach on this */
	alignas(SHM_APART) struct shm_key keys[SHM_KEYS];
};

/*
 * Rings. Each record takes the next slot, and at least a grain of the bulk area, so the
 * slots never run out first. Positions count bytes of that area, and wrap at 2^32.
 */

#define SHM_RING_SIZE (64U * 1024)
#define SHM_GRAIN 256U
#define SHM_SLOTS (SHM_RING_SIZE / SHM_GRAIN)
#define SHM_FIRST_LINE_MAX 48U /* bytes of payload */
#define SHM_SMALL_MAX (SHM_FIRST_LINE_MAX + SHM_LINE)
#define SHM_PAYLOAD_MAX (8U * 1024)

enum shm_op {
	SHM_SEND,
	SHM_WRITE,
	SHM_READ,
	SHM_FETCH_ADD,
	SHM_COMPARE_SWAP,
	SHM_RESPONSE,
};

enum shm_record_flags {
	SHM_LAST = 0x01,	/* fragment of its message */
	SHM_ACKNOWLEDGE = 0x02, /* wake the writer once this is taken */
	SHM_SOLICITED = 0x04,
	SHM_VALUE = 0x08,	 /* immediate data for a write, a key to invalidate for a send */
	SHM_BY_REFERENCE = 0x10, /* the payload is a struct shm_reference */
};

struct shm_header {
	uint16_t size; /* of the payload */
	uint8_t op;
	uint8_t flags;
	uint32_t value; /* with SHM_VALUE; otherwise the writer's receives_posted */
	uint32_t taken; /* the writer's requests_taken */
};

/* A pair of lines. What fits in the first arrives in the same cache miss as the news of it. */
struct shm_record {
	_Atomic uint32_t stamp; /* its position plus 1, stored last */
	struct shm_header header;
	union {
		unsigned char message[SHM_SMALL_MAX]; /* a send's payload, if it fits */
		struct {
			DAT_LMR_TRIPLET rest; /* of any other operation */
			unsigned char payload[SHM_SMALL_MAX - sizeof(DAT_LMR_TRIPLET)];
		};
	};
};

/* A message that stays where it is, for both sides to copy by cross-memory attach. */
struct shm_reference {
	uint32_t length;
	uint32_t segment_count;
	unsigned char tail[DAPL_TAIL]; /* travels here, for its owner to store last and whole */
	DAT_LMR_TRIPLET segments[SHM_SEGMENTS_MAX]; /* only segment_count of them are sent */
};

struct shm_ring {
	alignas(4096) struct shm_record records[SHM_SLOTS];
	/* Longer payloads. One near the end runs on into the slack instead of wrapping. */
	unsigned char bulk[SHM_RING_SIZE + SHM_PAYLOAD_MAX];
};

/* The target of a message by reference takes chunks from its front, the initiator from its back. */
struct shm_joint_copy {
	/* The position after the record, then the first and the last-plus-one chunk not yet taken.
	 */
	alignas(SHM_APART) _Atomic uint64_t claims;
	_Atomic uint32_t chunk_size;
	_Atomic uint32_t segment_count;
	DAT_LMR_TRIPLET segments[SHM_SEGMENTS_MAX];
	/* Written by the initiator: the same position, then how many chunks it has copied. */
	alignas(SHM_APART) _Atomic uint64_t helped;
};

enum shm_closure {
	SHM_OPEN,
	SHM_DISCONNECTED,
	SHM_BROKEN,
};

/* What one side tells the other. */
struct shm_side {
	alignas(SHM_APART) _Atomic uint32_t requests_taken;
	_Atomic uint32_t responses_taken;
	_Atomic uint32_t receives_posted;

	alignas(SHM_APART) _Atomic uint32_t closure;
	_Atomic uint32_t attached;     /* from then on it looks for the other's copies */
	_Atomic uint32_t reaches_peer; /* by cross-memory attach */
	_Atomic uint32_t fault;	       /* the status for the request that it refused */
	_Atomic uint32_t fault_position;

	struct shm_joint_copy joint; /* in which it is the target */
};

/* One for each connection. Index 0 is written by the side that dialled. */
struct shm_shared_area {
	struct shm_side sides[2];
	/* Responses have a ring of their own, since a send may hold up the requests for ever. */
	struct shm_ring requests[2];
	struct shm_ring responses[2];
};

/* The socket: one of these each way, and after that only doorbells. */

enum shm_greeting {
	SHM_CONNECT, /* with the board and the shared area */
	SHM_ACCEPT,  /* with the board */
	SHM_REJECT,
};

struct shm_hello {
	uint32_t protocol;
	uint8_t greeting;
	uint8_t pointer_size;
	uint16_t data_size;
	uint32_t pd;
	uint32_t qp;
	uint64_t board_address;
	unsigned char data[SHM_PRIVATE_DATA_MAX];
};

enum shm_bell {
	SHM_BELL_WAKE = 'w',
	SHM_BELL_DOUBT = 'd', /* the ringer has waited long for a consumer that claims to poll */
};

_Static_assert(sizeof(struct shm_key) == 40, "the same for every word size");
_Static_assert(sizeof(struct shm_record) == SHM_APART, "the same for every word size");
_Static_assert(sizeof(struct shm_hello) == 280, "the same for every word size");
_Static_assert(sizeof(struct shm_side) == 8 * SHM_APART, "the same for every word size");

#endif
