/* SPDX-License-Identifier: BSD-2-Clause */
/* The rules of an adapter family. A member that is zero imposes nothing. */
#ifndef PROFILES_PROFILE_H
#define PROFILES_PROFILE_H

#include <stdint.h>

enum inline_rule {
	INLINE_LIMITED, /* ibv_create_qp() fails above inline_max */
	INLINE_ROUNDED, /* the same, and a post rounds its length up to 16 before it compares */
	INLINE_NONE,	/* any size may be asked for, and 0 is given */
	INLINE_IGNORED, /* any size is granted, but the data is fetched by its key */
};

enum cq_resize_rule {
	CQ_RESIZES,
	CQ_FIXED,
	CQ_RESIZE_FREES, /* the kernel refuses, and the library then unmaps the live queue */
};

enum mw_rule {
	MW_BOTH_TYPES,
	MW_TYPE_1,
	MW_NONE,
};

enum srq_rule {
	SRQ_FIXED,
	SRQ_GROWS,
	SRQ_NO_LAST_WQE, /* of fixed size, and IBV_EVENT_QP_LAST_WQE_REACHED never comes */
	SRQ_NONE,
};

struct profile {
	const char *name;
	uint32_t vendor_id;
	uint32_t vendor_part_id;

	/* The device says so, but beneath it the protocol and the connection manager are RoCE's. */
	bool iwarp;
	bool infiniband;
	bool grh_required;
	uint16_t roce_lid;
	bool no_message_size; /* max_msg_sz reads 0 */

	enum inline_rule inline_rule;
	uint32_t inline_max;
	uint32_t send_sge_max;
	uint32_t recv_sge_max;
	uint32_t read_sge_max;
	/* A send queue is a power of two of 64-byte blocks, and max_qp_wr reports this limit. */
	uint32_t send_blocks_max;

	enum cq_resize_rule cq_resize;
	enum mw_rule mws;
	bool mws_only_claimed; /* device_cap_flags has them, but ibv_alloc_mw() fails */
	enum srq_rule srqs;
	bool no_ud;
	bool no_atomics;
	bool no_send_with_inv;
	bool no_solicited_arming;
	bool no_zero_based_type_1;
	bool aligned_atomic_result;
	bool refuses_rkey_0; /* even in a write of no bytes */
	unsigned int refused_mr_access;

	/* What a post returns once the QP has failed. */
	int send_after_error;
	int recv_after_error;
	/* A flush starts after the last request that was polled, even if later ones finished. */
	bool flushes_finished;
};

/* The last has no name. */
extern const struct profile profiles[];

#endif
