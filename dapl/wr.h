/* SPDX-License-Identifier: BSD-2-Clause */
/* A work request. One slot carries it from the post, through the transport, to the EVD. */
#ifndef DAPL_WR_H
#define DAPL_WR_H

#include <dat2/udat.h>
#include <stdint.h>

struct dapl_ep;
struct dapl_lmr;
struct dapl_pool;
struct dapl_mr;
struct dapl_mw;
struct ibv_ah;

/* A request's slot always has room for this many bytes in place of its segments. */
#define DAPL_INLINE_SIZE 64

/* For RDMA of no bytes. No device looks the key up, but cxgb4 refuses a peer's key of 0. */
#define DAPL_EMPTY_RKEY 1

enum dapl_op {
	DAPL_OP_SEND,
	DAPL_OP_WRITE,
	DAPL_OP_READ,
	DAPL_OP_RECEIVE,
	DAPL_OP_SEND_INVALIDATE,
	DAPL_OP_BIND,
	DAPL_OP_WRITE_IMMEDIATE,
	DAPL_OP_FETCH_ADD,
	DAPL_OP_COMPARE_SWAP,
	DAPL_OP_SEND_DATAGRAM,
	/* What a receive can turn out to be. */
	DAPL_OP_RECEIVE_INVALIDATE,
	DAPL_OP_RECEIVE_WRITE_IMMEDIATE,
	DAPL_OP_RECEIVE_SEND_IMMEDIATE,
	DAPL_OP_RECEIVE_DATAGRAM,
	/* Not an operation: an event that shares the EVD's queue with completions. */
	DAPL_OP_EVENT,
};

/* A range of a local MR, opened to the peer under a key of its own. */
struct dapl_binding {
	struct dapl_mw *mw; /* NULL: the bind only has to complete in its turn */
	struct dapl_mr *mr;
	uint64_t address; /* as the MR's own key would address it */
	uint32_t length;  /* 0 only unbinds */
	uint32_t key;	  /* set by the transport, before the post returns */
	DAT_MEM_PRIV_FLAGS access;
	bool zero_based;
};

struct dapl_wr {
	struct dapl_wr *next; /* while it is outstanding, the one posted after it */
	struct dapl_pool *pool;
	struct dapl_ep *ep; /* NULL for a receive that still belongs to an SRQ */
	DAT_DTO_COOKIE cookie;
	uint32_t length; /* the sum of the segments */
	uint8_t op;	 /* enum dapl_op */
	uint8_t flags;	 /* DAT_COMPLETION_FLAGS */
	uint8_t status;	 /* DAT_DTO_COMPLETION_STATUS */
	uint8_t segment_count;
	uint32_t value; /* immediate data, in host order, or the key to invalidate */
	uint32_t remote_key;
	uint64_t remote_address;
	uint64_t transport_data; /* the transport's to use */
	union {
		struct {
			uint64_t operand; /* to add, or to compare with */
			uint64_t swap;
		} atomic;
		struct {
			struct ibv_ah *ah;
			uint32_t queue_pair;
		} datagram;
		struct {
			struct dapl_binding *binding; /* valid during the post only */
			DAT_RMR_HANDLE rmr;
			struct dapl_lmr *previous_lmr; /* by a window, once this has run */
		} bind;
	};
	DAT_LMR_TRIPLET segments[]; /* laid out as struct ibv_sge */
};

#endif
