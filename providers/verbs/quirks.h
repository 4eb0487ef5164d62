/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a device departs from what the verbs specify. A device that conforms has all zeros. */
#ifndef VERBS_QUIRKS_H
#define VERBS_QUIRKS_H

#include <infiniband/verbs.h>

struct verbs_quirks {
	/* The CPU does the device's work, so discovery lists it after all hardware. */
	bool emulated;
	/* ibv_post_send() rings the doorbell with write(), which is a cancellation point. */
	bool doorbell_is_write;
	/* It writes to a socket in the calling thread, without MSG_NOSIGNAL. */
	bool raises_sigpipe;
	/* It stores a write's bytes in any order, and can deadlock at a fence. See order.c. */
	bool unordered;
	/*
	 * A request completes before an earlier read does. Its fence is no cure: while a request
	 * waits there, or for a read's turn, the peer's reads go unanswered.
	 */
	bool overtakes_reads;
	/* It takes a read's length from the first segment, even if there is none. */
	bool read_needs_segment;
	/* It checks an access against the bounds of a window's MR, and not of the window. */
	bool ignores_mw_bounds;
	/* Bits of wc_flags that it sets in place of IBV_WC_WITH_INV. */
	unsigned int with_inv_flags;
	/* It takes an MR's iova and ignores it, so no MR is zero-based. */
	bool ignores_iova;
	/* A CQ that is armed for solicited messages never notifies. */
	bool no_solicited_events;
	/* An ibv_resize_cq() that fails frees the live queue. */
	bool unsafe_cq_resize;
	/*
	 * Its library takes one offset in the device's file for an error, so no queue can start
	 * there. An unused CQ of this many entries covers it.
	 */
	int placeholder_cqes;

	/* A QP's completions stay in the CQ when the QP is destroyed. */
	bool keeps_completions;
	/* IBV_EVENT_QP_LAST_WQE_REACHED cannot be relied on to come. */
	bool no_last_wqe_event;
	/*
	 * It flushes unsignalled requests that have finished, or completes no drain WR in the error
	 * state. So every request is signalled.
	 */
	bool flush_hides_progress;

	/* A retry count of 7 means for ever, as it should only for RNR retries. */
	bool retry_7_is_infinite;
	/* The default of DAPL_ACK_TIMER, or 0. */
	uint8_t ack_timer;
	/* A send that gets RNR NAKs also runs out of ack retries, unless a packet follows it. */
	bool rnr_spends_ack_retries;
	/* If a packet has no route while an earlier one is unacknowledged, neither completes. */
	bool stalls_without_route;
};

struct verbs_quirks verbs_quirks_of(const struct ibv_context *context,
				    const struct ibv_device_attr *attr);

#endif
