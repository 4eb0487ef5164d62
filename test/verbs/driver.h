/* SPDX-License-Identifier: BSD-2-Clause */
/* Stands between the providers and libibverbs, to impose one driver's rule and count the calls. */
#ifndef TEST_VERBS_DRIVER_H
#define TEST_VERBS_DRIVER_H

#include "guest.h"

#include <infiniband/verbs.h>

enum roce_versions {
	ROCE_V2_ONLY,
	ROCE_V1_ONLY,
	ROCE_BOTH
};

/* With all zeros the device is left as it is. */
struct driver_rules {
	bool hardware; /* Soft-RoCE is not recognised */
	uint32_t vendor;
	uint32_t part;
	int claimed_depth; /* four times what works */
	uint32_t inline_max;
	uint16_t lid;
	enum roce_versions roce;
	bool loses_roce_v2_datagrams;
	bool no_copy_on_fork;
	bool no_cq_resize;
	bool no_srq_resize;
	bool no_mws;
	bool no_datagrams;
	bool no_message_limit;
	bool no_solicited_arming;
	bool no_last_wqe_event;
	bool no_posts_after_error;
	bool no_empty_receives;
	bool garbles_source_qp;
};

struct driver_calls {
	atomic_uint cq_resizes;
	atomic_uint cqs; /* that exist */
	atomic_uint qps_destroyed;
	atomic_uint qps_failed; /* by ibv_modify_qp() */
	atomic_uint roce_v1_paths;
	atomic_uint requests;
	atomic_uint unsignalled_requests;
	atomic_uint zero_rkeys;
	atomic_uint empty_segments;
	atomic_uint inline_max;		    /* of the newest QP */
	_Atomic(struct ibv_qp *) requester; /* the last RC QP to post */
};

extern struct driver_calls driver_calls;
/* The calling thread's calls of ibv_get_async_event(). */
extern thread_local unsigned int driver_event_reads;

/* use_adapter(), under the @next rules. The calls are counted from the end of the open. */
void use_rules(const char *adapter, struct driver_rules next);
#define use_driver(adapter, ...) use_rules(adapter, (struct driver_rules){ __VA_ARGS__ })

bool has_failed(struct ibv_qp *qp);

#endif
