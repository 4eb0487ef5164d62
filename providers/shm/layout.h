/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What two processes share. The layout is the same for 32-bit and 64-bit ones. Whatever the peer
 * can write is read once, and checked before it is used. docs/developer/swrc.md describes it.
 */
#ifndef SHM_LAYOUT_H
#define SHM_LAYOUT_H

#include "providers/swrc/swrc.h"

/* Changes with anything in this file, and with the structs of swrc that it holds. */
#define SHM_PROTOCOL 0xda715303U

#define SHM_LINE 64U

/* One for each adapter, which its peers only read. The file ends after the last key in use. */
struct shm_adapter_segment {
	/* Its threads that are copying to or from some peer; a hint to look at struct shm_copy. */
	alignas(CACHE_LINE_PAIR) _Atomic uint32_t copies;
	int32_t pid; /* in its own PID namespace */
	alignas(CACHE_LINE_PAIR) struct swrc_key keys[SWRC_KEYS];
};

/*
 * A ring has one writer and one reader. Each packet takes the next record, and at least a grain of
 * the bulk area, so the records never run out first. A PSN counts bytes of that area.
 */
#define SHM_RING_SIZE (64U * 1024)
#define SHM_GRAIN 256U
#define SHM_RECORDS (SHM_RING_SIZE / SHM_GRAIN)
#define SHM_MTU (4096U + SWRC_TAIL)
#define SHM_FIRST_LINE_MAX 48U /* bytes of a send or a response */
#define SHM_RECORD_MAX (SHM_FIRST_LINE_MAX + SHM_LINE)

/* A pair of cache lines. What fits in the first arrives in the same miss as the stamp. */
struct shm_record {
	_Atomic uint32_t stamp; /* its PSN plus 1, stored last */
	uint16_t size;
	uint8_t op;
	uint8_t flags;
	uint32_t credits;
	uint32_t ack; /* of the reader's requests */
	union {
		unsigned char message[SHM_RECORD_MAX]; /* of a send or a response, if it fits */
		struct {
			DAT_LMR_TRIPLET remote;
			unsigned char payload[SHM_RECORD_MAX - sizeof(DAT_LMR_TRIPLET) -
					      sizeof(uint32_t)];
			uint32_t value;
		};
	};
};

struct shm_ring {
	alignas(4096) struct shm_record records[SHM_RECORDS];
	/* Longer payloads. One near the end runs on past it instead of wrapping. */
	unsigned char bulk[SHM_RING_SIZE + SHM_MTU];
};

/* The responder of a rendezvous takes chunks from its front, and the requester from its back. */
struct shm_chunks {
	/* The rendezvous's PSN, then the first and the last-plus-one chunk not yet claimed. */
	alignas(CACHE_LINE_PAIR) _Atomic uint64_t claims;
	_Atomic uint32_t chunk_size;
	_Atomic uint32_t segment_count;
	DAT_LMR_TRIPLET segments[SWRC_SEGMENTS_MAX]; /* the responder's */
	/* Written by the requester: the same PSN, then how many of its chunks it has copied. */
	alignas(CACHE_LINE_PAIR) _Atomic uint64_t copied;
};

#define SHM_BOUNCE_SIZE (16U * 1024)

/* Carries a rendezvous, a piece at a time, for a responder that has lost cross-memory attach. */
struct shm_bounce {
	alignas(CACHE_LINE_PAIR) _Atomic uint32_t asked; /* a serial number, stored last */
	_Atomic uint32_t psn;
	_Atomic uint32_t offset;
	_Atomic uint32_t size;
	/* Written by the requester. */
	_Atomic uint32_t answered;
	_Atomic uint32_t failed;
	alignas(CACHE_LINE_PAIR) unsigned char bytes[SHM_BOUNCE_SIZE];
};

/* The guard and the segments. */
#define SHM_COPY_PARTS (SWRC_SEGMENTS_MAX + 1)

/* A cross-memory copy that one side is making in the other's memory. See cma.c. */
struct shm_copy {
	alignas(CACHE_LINE_PAIR) _Atomic int32_t thread; /* 0 while there is none; stored last */
	_Atomic uint32_t key_count;
	_Atomic uint32_t keys[SWRC_SEGMENTS_MAX];
	union {
		struct iovec remote[SHM_COPY_PARTS]; /* the system call's own argument */
		uint64_t largest_iovecs[2 * SHM_COPY_PARTS];
	};
};

enum shm_closure {
	SHM_OPEN,
	SHM_DISCONNECTED,
	SHM_BROKEN,
};

/* What one side tells the other outside the rings. */
struct shm_side {
	/* These change with the traffic, so the peer reads them only if no record has told it. */
	alignas(CACHE_LINE_PAIR) _Atomic uint32_t acks[SWRC_STREAMS];
	_Atomic uint32_t credits;

	/*
	 * These seldom change, and the peer reads them at each post. While @arming is odd, nobody
	 * polls this QP, and the peer rings its doorbell once for each value.
	 */
	alignas(CACHE_LINE_PAIR) _Atomic uint32_t arming;
	_Atomic uint32_t eager_limit;
	_Atomic uint32_t closure;
	_Atomic uint32_t nak;
	_Atomic uint32_t attached;     /* from then on it looks for the other's copies */
	_Atomic uint32_t reaches_peer; /* by cross-memory attach */

	struct shm_chunks chunks; /* these two, of a rendezvous in which it is the responder */
	struct shm_bounce bounce;
	struct shm_copy copy;
};

/* One for each connection. Index 0 is the active side's to write. */
struct shm_connection_segment {
	struct shm_side sides[2];
	struct shm_ring rings[2][SWRC_STREAMS];
};

/* Each step of the handshake. A REP brings both segments, and an RTU the adapter's. */
struct shm_cm_message {
	uint32_t protocol;
	uint8_t op; /* enum sockcm_op */
	uint8_t pointer_size;
	uint16_t data_size;
	uint32_t pd;
	uint32_t qp;
	uint64_t guard; /* the address of the sender's guard page, or 0 to forbid copies */
	unsigned char data[DAPL_PRIVATE_DATA_MAX];
};

/* After the handshake the socket carries only these bytes. */
enum shm_doorbell {
	SHM_DOORBELL_WORK = 'w',
	SHM_DOORBELL_STALL = 's', /* the sender has waited long for a QP that is not armed */
	SHM_DOORBELL_DRAIN = 'd', /* it has begun a graceful disconnect */
};

static_assert(sizeof(struct shm_record) == CACHE_LINE_PAIR, "the same for every word size");
static_assert(sizeof(struct shm_cm_message) == 280, "the same for every word size");
static_assert(sizeof(struct shm_side) == 15 * CACHE_LINE_PAIR + SHM_BOUNCE_SIZE,
	      "the same for every word size");

#endif
