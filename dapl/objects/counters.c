/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading, resetting and printing counters. The code that does a thing counts it. */
#include "dapl/objects/counters.h"

#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"

#include <inttypes.h>
#include <string.h>

#define NAME(counter) [DCNT_##counter] = "DCNT_" #counter

/* clang-format off */
static const char *const ia_names[DCNT_IA_ALL_COUNTERS] = {
	NAME(IA_PZ_CREATE), NAME(IA_PZ_FREE), NAME(IA_LMR_CREATE), NAME(IA_LMR_FREE),
	NAME(IA_RMR_CREATE), NAME(IA_RMR_FREE), NAME(IA_PSP_CREATE), NAME(IA_PSP_CREATE_ANY),
	NAME(IA_PSP_FREE), NAME(IA_RSP_CREATE), NAME(IA_RSP_FREE), NAME(IA_EVD_CREATE),
	NAME(IA_EVD_FREE), NAME(IA_EP_CREATE), NAME(IA_EP_FREE), NAME(IA_SRQ_CREATE),
	NAME(IA_SRQ_FREE), NAME(IA_SP_CR), NAME(IA_SP_CR_ACCEPTED), NAME(IA_SP_CR_REJECTED),
	NAME(IA_MEM_ALLOC), NAME(IA_MEM_ALLOC_DATA), NAME(IA_MEM_FREE), NAME(IA_ASYNC_ERROR),
	NAME(IA_ASYNC_QP_ERROR), NAME(IA_ASYNC_CQ_ERROR), NAME(IA_CM_LISTEN), NAME(IA_CM_REQ_TX),
	NAME(IA_CM_REQ_RX), NAME(IA_CM_REP_TX), NAME(IA_CM_REP_RX), NAME(IA_CM_RTU_TX),
	NAME(IA_CM_RTU_RX), NAME(IA_CM_USER_REJ_TX), NAME(IA_CM_USER_REJ_RX),
	NAME(IA_CM_ACTIVE_EST), NAME(IA_CM_PASSIVE_EST), NAME(IA_CM_AH_REQ_TX),
	NAME(IA_CM_AH_REQ_RX), NAME(IA_CM_AH_RESOLVED), NAME(IA_CM_DREQ_TX), NAME(IA_CM_DREQ_RX),
	NAME(IA_CM_DREP_TX), NAME(IA_CM_DREP_RX), NAME(IA_CM_MRA_TX), NAME(IA_CM_MRA_RX),
	NAME(IA_CM_REQ_FULLQ_POLL), NAME(IA_CM_ERR), NAME(IA_CM_ERR_REQ_FULLQ),
	NAME(IA_CM_ERR_REQ_DUP), NAME(IA_CM_ERR_REQ_RETRY), NAME(IA_CM_ERR_REP_DUP),
	NAME(IA_CM_ERR_REP_RETRY), NAME(IA_CM_ERR_RTU_DUP), NAME(IA_CM_ERR_RTU_RETRY),
	NAME(IA_CM_ERR_REFUSED), NAME(IA_CM_ERR_RESET), NAME(IA_CM_ERR_TIMEOUT),
	NAME(IA_CM_ERR_REJ_TX), NAME(IA_CM_ERR_REJ_RX), NAME(IA_CM_ERR_DREQ_DUP),
	NAME(IA_CM_ERR_DREQ_RETRY), NAME(IA_CM_ERR_DREP_DUP), NAME(IA_CM_ERR_DREP_RETRY),
	NAME(IA_CM_ERR_MRA_DUP), NAME(IA_CM_ERR_MRA_RETRY), NAME(IA_CM_ERR_UNEXPECTED),
	NAME(IA_LNK_ERR_RCV), NAME(IA_LNK_ERR_RCV_REM_PHYS), NAME(IA_LNK_ERR_RCV_CONSTRAINT),
	NAME(IA_LNK_ERR_XMT_DISCARDS), NAME(IA_LNK_ERR_XMT_CONTRAINT), NAME(IA_LNK_ERR_INTEGRITY),
	NAME(IA_LNK_ERR_EXC_BUF_OVERRUN), NAME(IA_LNK_WARN_RCV_SW_RELAY),
	NAME(IA_LNK_WARN_XMT_WAIT), NAME(IA_DIAG_ERR_RQ_RAE), NAME(IA_DIAG_ERR_RQ_OOS),
	NAME(IA_DIAG_ERR_RQ_RIRE), NAME(IA_DIAG_ERR_RQ_UDSDPRD), NAME(IA_DIAG_ERR_SQ_RAE),
	NAME(IA_DIAG_ERR_SQ_OOS), NAME(IA_DIAG_ERR_SQ_RIRE), NAME(IA_DIAG_ERR_SQ_RREE),
	NAME(IA_DIAG_ERR_SQ_TREE),
};

static const char *const ep_names[DCNT_EP_ALL_COUNTERS] = {
	NAME(EP_CONNECT), NAME(EP_DISCONNECT), NAME(EP_POST_SEND), NAME(EP_POST_SEND_DATA),
	NAME(EP_POST_SEND_UD), NAME(EP_POST_SEND_UD_DATA), NAME(EP_POST_RECV),
	NAME(EP_POST_RECV_DATA), NAME(EP_POST_WRITE), NAME(EP_POST_WRITE_DATA),
	NAME(EP_POST_WRITE_IMM), NAME(EP_POST_WRITE_IMM_DATA), NAME(EP_POST_READ),
	NAME(EP_POST_READ_DATA), NAME(EP_POST_CMP_SWAP), NAME(EP_POST_FETCH_ADD), NAME(EP_RECV),
	NAME(EP_RECV_DATA), NAME(EP_RECV_UD), NAME(EP_RECV_UD_DATA), NAME(EP_RECV_IMM),
	NAME(EP_RECV_IMM_DATA), NAME(EP_RECV_RDMA_IMM), NAME(EP_RECV_RDMA_IMM_DATA),
};

static const char *const evd_names[DCNT_EVD_ALL_COUNTERS] = {
	NAME(EVD_WAIT), NAME(EVD_WAIT_BLOCKED), NAME(EVD_WAIT_NOTIFY), NAME(EVD_DEQUEUE),
	NAME(EVD_DEQUEUE_FOUND), NAME(EVD_DEQUEUE_NOT_FOUND), NAME(EVD_DEQUEUE_POLL),
	NAME(EVD_DEQUEUE_POLL_FOUND), NAME(EVD_CONN_CALLBACK), NAME(EVD_DTO_CALLBACK),
};
/* clang-format on */

static const struct {
	int first;
	int end;
} groups[DAPL_COUNTER_GROUPS] = {
	[DCNT_IA_CM] = { DCNT_IA_CM_LISTEN, DCNT_IA_LNK_ERR_RCV },
	[DCNT_IA_LNK] = { DCNT_IA_LNK_ERR_RCV, DCNT_IA_DIAG_ERR_RQ_RAE },
	[DCNT_IA_DIAG] = { DCNT_IA_DIAG_ERR_RQ_RAE, DCNT_IA_ALL_COUNTERS },
};

/* A counter's value is what is stored plus what is derived from elsewhere. */
struct counter_set {
	const char *const *names;
	int count;
	uint64_t *stored;
	uint64_t derived[DCNT_IA_ALL_COUNTERS];
};

static const uint64_t *adapter_totals(struct dapl_adapter *adapter, DAT_IA_COUNTER_TYPE group)
{
	if (group != DCNT_IA_CM)
		dapl_data_ops.read_counters(adapter->device, adapter->counters);
	return adapter->counters;
}

void dapl_counters_run(struct dapl_ia *ia, DAT_IA_COUNTER_TYPE group, bool run)
{
	const uint64_t *totals;

	if (ia->counting[group] == run)
		return;
	ia->counting[group] = run;
	totals = adapter_totals(ia->object.adapter, group);
	for (int i = groups[group].first; i < groups[group].end; i++)
		ia->counters[i] += run ? -totals[i] : totals[i];
}

static void gather_ia(struct dapl_ia *ia, struct counter_set *set)
{
	*set = (struct counter_set){ ia_names, DCNT_IA_ALL_COUNTERS, ia->counters, { 0 } };
	pthread_mutex_lock(&ia->object.adapter->keys.mutex);
	set->derived[DCNT_IA_LMR_CREATE] = ia->lmrs_created;
	set->derived[DCNT_IA_LMR_FREE] = ia->lmrs_freed;
	pthread_mutex_unlock(&ia->object.adapter->keys.mutex);
	for (DAT_IA_COUNTER_TYPE group = 0; group < DAPL_COUNTER_GROUPS; group++) {
		const uint64_t *totals;

		if (!ia->counting[group])
			continue;
		totals = adapter_totals(ia->object.adapter, group);
		for (int i = groups[group].first; i < groups[group].end; i++)
			set->derived[i] = totals[i];
	}
}

/* The sums are not kept on the data path. */
static void gather_evd(struct dapl_evd *evd, struct counter_set *set)
{
	const uint64_t empty = evd->counters[DCNT_EVD_DEQUEUE_NOT_FOUND];

	*set = (struct counter_set){
		evd_names, DCNT_EVD_ALL_COUNTERS, evd->counter_offsets, { 0 }
	};
	memcpy(set->derived, evd->counters, sizeof(evd->counters));
	set->derived[DCNT_EVD_DEQUEUE] = empty + evd->counters[DCNT_EVD_DEQUEUE_FOUND];
	set->derived[DCNT_EVD_DEQUEUE_POLL] = empty + evd->counters[DCNT_EVD_DEQUEUE_POLL_FOUND];
}

static DAT_RETURN read_set(const struct counter_set *set, int id, DAT_UINT64 *values, bool reset)
{
	const bool all = id == set->count;

	if (id < 0 || id > set->count)
		return DAPL_BAD_ARGUMENT(3);
	for (int i = all ? 0 : id; i < (all ? set->count : id + 1); i++) {
		const uint64_t value = set->stored[i] + set->derived[i];

		if (values)
			*values++ = value;
		else if (value || !all)
			log_line("%s = %" PRIu64, set->names[i], value);
		if (reset)
			set->stored[i] -= value;
	}
	return DAT_SUCCESS;
}

DAT_RETURN dapl_counters_read(DAT_HANDLE handle, int id, DAT_UINT64 *values, bool reset)
{
	struct dapl_ia *ia = dapl_ia_from(handle);
	struct dapl_ep *ep = dapl_ep_from(handle);
	struct dapl_evd *evd = dapl_object_from(handle, DAT_HANDLE_TYPE_EVD);
	const struct dapl_object *object = handle;
	struct counter_set set;

	if (!ia && !ep && !evd)
		return DAPL_BAD_HANDLE(1);

	DAPL_GUARD_WITH(object->adapter, &object->member);
	if (ia)
		gather_ia(ia, &set);
	else if (evd)
		gather_evd(evd, &set);
	else
		set = (struct counter_set){ ep_names, DCNT_EP_ALL_COUNTERS, ep->counters, { 0 } };
	return read_set(&set, id, values, reset);
}
