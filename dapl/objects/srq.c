/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues. */
#include "dapl/objects/srq.h"

#include "dapl/calls.h"
#include "dapl/dto/post.h"
#include "dapl/objects/evd.h"

#include <errno.h>

static struct dapl_srq *srq_from(DAT_SRQ_HANDLE handle)
{
	return dapl_object_from(handle, DAT_HANDLE_TYPE_SRQ);
}

static bool is_valid_depth(const struct dapl_object *object, DAT_COUNT depth)
{
	return depth > 0 && depth <= dapl_limits(object)->max_recv_per_srq;
}

static void report_low(struct dapl_srq *srq)
{
	if (!srq->watching)
		return;
	srq->watching = false;
	dapl_report_async(&srq->object, DAPL_WATERMARK_EVENT, DAT_SRQ_LOW_WATERMARK_EVENT);
}

void dapl_srq_ran_low(struct dapl_srq *srq)
{
	dapl_group_enter(&srq->object.member);
	report_low(srq);
}

void dapl_srq_failed(struct dapl_srq *srq)
{
	dapl_group_enter(&srq->object.member);
	srq->failed = true;
	dapl_report_async(&srq->object, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR,
			  DAT_SRQ_TRANSFER_TO_ERROR);
}

static void check_level(struct dapl_srq *srq)
{
	if (srq->receives.count < srq->low_watermark)
		report_low(srq);
}

void dapl_srq_give_up(struct dapl_srq *srq, const struct dapl_wr *wr)
{
	dapl_queue_remove(&srq->receives, wr);
	check_level(srq);
}

/* A device that cannot watch the level leaves it to be noticed as completions are polled. */
static void set_low_watermark(struct dapl_srq *srq, DAT_COUNT level)
{
	srq->low_watermark = (uint32_t)level;
	srq->watching = level > 0;
	if (srq->watching)
		dapl_data_ops.srq_arm_limit(srq->device_srq, srq->low_watermark);
}

DAT_RETURN dapl_srq_create(DAT_IA_HANDLE ia_handle, DAT_PZ_HANDLE pz_handle, DAT_SRQ_ATTR *attr,
			   DAT_SRQ_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_pz *pz = dapl_object_of(ia, pz_handle, DAT_HANDLE_TYPE_PZ);
	struct dapl_srq *srq;
	int error;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (!pz)
		return DAPL_BAD_HANDLE(_PZ);
	if (!dapl_limits(&ia->object)->max_srqs)
		return DAPL_UNSUPPORTED;
	if (!attr || !is_valid_depth(&ia->object, attr->max_recv_dtos) || attr->max_recv_iov < 1 ||
	    attr->max_recv_iov > dapl_limits(&ia->object)->max_iov_segments_per_dto ||
	    attr->low_watermark < 0 || attr->low_watermark > attr->max_recv_dtos)
		return DAPL_BAD_ARGUMENT(3);
	if (!handle)
		return DAPL_BAD_ARGUMENT(4);

	DAPL_GUARD(ia);
	srq = dapl_object_create(ia, DAT_HANDLE_TYPE_SRQ, sizeof(*srq));
	if (!srq)
		return DAPL_OUT_OF(MEMORY);
	dapl_queue_init(&srq->receives);
	srq->pool = dapl_pool_create((uint32_t)attr->max_recv_dtos, (uint32_t)attr->max_recv_iov);
	error = srq->pool && dapl_group_create(ia->object.adapter, &srq->object.member) ?
			dapl_data_ops.srq_create(pz->pd, srq, srq->pool->limit, srq->pool->segments,
						 &srq->device_srq) :
			ENOMEM;
	if (error) {
		dapl_pool_release(srq->pool);
		dapl_object_destroy(&srq->object);
		return dapl_transport_error(error, DAT_RESOURCE_SRQ);
	}
	dapl_hold(pz);
	srq->pz = pz;
	/* It starts empty, so the level is first judged when a receive is taken. */
	set_low_watermark(srq, attr->low_watermark);
	ia->counters[DCNT_IA_SRQ_CREATE]++;
	*handle = srq;
	return DAT_SUCCESS;
}

static DAT_RETURN post(struct dapl_srq *srq, const struct dapl_post *arguments)
{
	struct dapl_wr *wr;
	const DAT_RETURN status = dapl_wr_prepare(srq->pool, arguments, &wr);
	int error;

	if (unlikely(status))
		return status;
	wr->ep = NULL;
	dapl_queue_push(&srq->receives, wr);
	error = dapl_data_ops.srq_post_recv(srq->device_srq, wr);
	return unlikely(error) ? dapl_wr_refused(&srq->receives, wr, error) : DAT_SUCCESS;
}

DAT_RETURN dapl_srq_post_recv(DAT_SRQ_HANDLE handle, DAT_COUNT count, DAT_LMR_TRIPLET *segments,
			      DAT_DTO_COOKIE cookie)
{
	const struct dapl_post arguments = {
		.op = DAPL_OP_RECEIVE,
		.segment_count = count,
		.segments = segments,
		.cookie = cookie,
	};
	struct dapl_srq *srq = srq_from(handle);

	if (unlikely(!srq))
		return DAPL_BAD_HANDLE(_SRQ);

	DAPL_GROUP_GUARD(srq);
	return srq->failed ? DAPL_BAD_STATE(SRQ_ERROR) : post(srq, &arguments);
}

DAT_RETURN dapl_srq_query(DAT_SRQ_HANDLE handle, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM *param)
{
	const struct dapl_srq *srq = srq_from(handle);
	const DAT_RETURN status = dapl_check_query(mask, DAT_SRQ_FIELD_ALL, param);

	if (!srq)
		return DAPL_BAD_HANDLE(_SRQ);
	if (status)
		return status;

	DAPL_GROUP_GUARD(srq);
	*param = (DAT_SRQ_PARAM){
		.ia_handle = dapl_ia_handle(&srq->object),
		.srq_state = srq->failed ? DAT_SRQ_STATE_ERROR : DAT_SRQ_STATE_OPERATIONAL,
		.pz_handle = srq->pz,
		.max_recv_dtos = (DAT_COUNT)srq->pool->limit,
		.max_recv_iov = (DAT_COUNT)srq->pool->segments,
		.low_watermark = (DAT_COUNT)srq->low_watermark,
		.available_dto_count = (DAT_COUNT)srq->receives.count,
		.outstanding_dto_count = (DAT_COUNT)srq->pool->used,
	};
	return DAT_SUCCESS;
}

DAT_RETURN dapl_srq_resize(DAT_SRQ_HANDLE handle, DAT_COUNT new_depth)
{
	struct dapl_srq *srq = srq_from(handle);
	const uint32_t depth = (uint32_t)new_depth;
	int error;

	if (!srq)
		return DAPL_BAD_HANDLE(_SRQ);
	if (!is_valid_depth(&srq->object, new_depth))
		return DAPL_BAD_ARGUMENT(2);

	DAPL_GUARD(srq);
	if (depth < srq->pool->used || depth < srq->low_watermark)
		return DAPL_BAD_STATE(SRQ_IN_USE);
	if (!dapl_pool_reserve(srq->pool, depth))
		return DAPL_OUT_OF(MEMORY);
	error = dapl_data_ops.srq_resize(srq->device_srq, depth);
	if (error)
		return dapl_transport_error(error, DAT_RESOURCE_SRQ);
	srq->pool->limit = depth;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_srq_set_lw(DAT_SRQ_HANDLE handle, DAT_COUNT level)
{
	struct dapl_srq *srq = srq_from(handle);

	if (!srq)
		return DAPL_BAD_HANDLE(_SRQ);

	DAPL_GUARD(srq);
	if (level < 0 || (uint32_t)level > srq->pool->limit)
		return DAPL_BAD_ARGUMENT(2);
	set_low_watermark(srq, level);
	check_level(srq);
	return DAT_SUCCESS;
}

void dapl_srq_destroy(struct dapl_srq *srq)
{
	dapl_group_enter(&srq->object.member);
	srq->object.ia->counters[DCNT_IA_SRQ_FREE]++;
	dapl_data_ops.srq_destroy(srq->device_srq);
	dapl_queue_discard(&srq->receives);
	dapl_pool_release(srq->pool);
	dapl_drop(srq->pz);
	dapl_object_destroy(&srq->object);
}

DAT_RETURN dapl_srq_free(DAT_SRQ_HANDLE handle)
{
	struct dapl_srq *srq = srq_from(handle);

	if (!srq)
		return DAPL_BAD_HANDLE(_SRQ);

	DAPL_GUARD(srq);
	if (srq->object.users)
		return DAPL_BAD_STATE(SRQ_IN_USE);
	dapl_srq_destroy(srq);
	return DAT_SUCCESS;
}
