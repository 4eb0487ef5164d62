/* SPDX-License-Identifier: BSD-2-Clause */
/* dat_extension_op(): unpacks the InfiniBand extension's operations. */
#include "dapl/calls.h"
#include "dapl/dto/post.h"
#include "dapl/objects/counters.h"

#define ATOMIC_SIZE sizeof(uint64_t)

static DAT_RETURN post_atomic(DAT_EP_HANDLE handle, enum dapl_op op, va_list arguments)
{
	const struct dapl_ep *ep = dapl_ep_from(handle);
	struct dapl_post post = { .op = op, .segment_count = 1 };
	const DAT_LMR_TRIPLET *result;
	DAT_LMR_TRIPLET word;

	post.operand = va_arg(arguments, DAT_UINT64);
	if (op == DAPL_OP_COMPARE_SWAP)
		post.swap = va_arg(arguments, DAT_UINT64);
	result = va_arg(arguments, const DAT_LMR_TRIPLET *);
	post.cookie = va_arg(arguments, DAT_DTO_COOKIE);
	post.remote = va_arg(arguments, const DAT_RMR_TRIPLET *);
	post.flags = va_arg(arguments, DAT_COMPLETION_FLAGS);

	if (!ep)
		return DAPL_BAD_HANDLE(_EP);
	if (!ep->object.adapter->info.atomics)
		return DAPL_UNSUPPORTED;
	if (!result)
		return DAPL_BAD_ARGUMENT(4);
	if (result->segment_length < ATOMIC_SIZE)
		return DAT_FAILURE(DAT_LENGTH_ERROR, DAT_NO_SUBTYPE);
	word = *result;
	word.segment_length = ATOMIC_SIZE;
	post.segments = &word;
	return dapl_post(handle, &post);
}

static DAT_RETURN post_write_immediate(DAT_EP_HANDLE handle, va_list arguments)
{
	const struct dapl_ep *ep = dapl_ep_from(handle);
	struct dapl_post post = { .op = DAPL_OP_WRITE_IMMEDIATE };

	post.segment_count = va_arg(arguments, DAT_COUNT);
	post.segments = va_arg(arguments, const DAT_LMR_TRIPLET *);
	post.cookie = va_arg(arguments, DAT_DTO_COOKIE);
	post.remote = va_arg(arguments, const DAT_RMR_TRIPLET *);
	post.value = va_arg(arguments, DAT_UINT32);
	post.flags = va_arg(arguments, DAT_COMPLETION_FLAGS);

	if (ep && !ep->object.adapter->info.immediate_data)
		return DAPL_UNSUPPORTED;
	return dapl_post(handle, &post);
}

static DAT_RETURN post_datagram(DAT_EP_HANDLE handle, va_list arguments)
{
	struct dapl_post post = { .op = DAPL_OP_SEND_DATAGRAM };

	post.segment_count = va_arg(arguments, DAT_COUNT);
	post.segments = va_arg(arguments, const DAT_LMR_TRIPLET *);
	post.ah = va_arg(arguments, const DAT_IB_ADDR_HANDLE *);
	post.cookie = va_arg(arguments, DAT_DTO_COOKIE);
	post.flags = va_arg(arguments, DAT_COMPLETION_FLAGS);

	return post.ah && post.ah->ah ? dapl_post(handle, &post) : DAPL_BAD_ARGUMENT(5);
}

/* An address handle belongs to its endpoint's QP, and may have been given out twice. */
static DAT_RETURN release_datagram_state(DAT_EP_HANDLE handle, DAT_IB_OP op, va_list arguments)
{
	struct dapl_ep *ep = dapl_ep_from(handle);

	if (!ep || !dapl_ep_is_datagram(ep))
		return DAPL_BAD_HANDLE(_EP);
	if (op == DAT_IB_UD_AH_FREE_OP)
		return va_arg(arguments, DAT_IB_ADDR_HANDLE *) ? DAT_SUCCESS : DAPL_BAD_ARGUMENT(3);

	DAPL_GUARD(ep);
	return dapl_connection_release(ep, va_arg(arguments, DAT_CONTEXT).as_ptr);
}

static DAT_RETURN read_counters(DAT_HANDLE handle, bool print, va_list arguments)
{
	const int id = va_arg(arguments, int);
	DAT_UINT64 *values = print ? NULL : va_arg(arguments, DAT_UINT64 *);
	const bool reset = va_arg(arguments, int);

	if (!print && !values)
		return DAPL_BAD_ARGUMENT(4);
	return dapl_counters_read(handle, id, values, reset);
}

static DAT_RETURN run_counters(DAT_IA_HANDLE handle, bool run, va_list arguments)
{
	const unsigned int group = va_arg(arguments, unsigned int);
	struct dapl_ia *ia = dapl_ia_from(handle);

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (group >= DAPL_COUNTER_GROUPS)
		return DAPL_BAD_ARGUMENT(3);

	DAPL_GUARD(ia);
	dapl_counters_run(ia, group, run);
	return DAT_SUCCESS;
}

static DAT_RETURN open_query(const char *name, va_list arguments)
{
	DAT_IA_HANDLE *handle = va_arg(arguments, DAT_IA_HANDLE *);
	const DAT_IA_ATTR_MASK ia_mask = va_arg(arguments, DAT_IA_ATTR_MASK);
	DAT_IA_ATTR *ia_attr = va_arg(arguments, DAT_IA_ATTR *);
	const DAT_PROVIDER_ATTR_MASK provider_mask = va_arg(arguments, DAT_PROVIDER_ATTR_MASK);
	DAT_PROVIDER_ATTR *provider_attr = va_arg(arguments, DAT_PROVIDER_ATTR *);
	DAT_IA_HANDLE ia;
	DAT_RETURN status;

	if (!name || !handle)
		return DAPL_BAD_ARGUMENT(2);
	if (!ia_attr && !provider_attr)
		return DAPL_BAD_ARGUMENT(5);
	status = dapl_ia_open_query(name, &ia);
	if (status)
		return status;
	status = dapl_ia_query(ia, NULL, ia_attr ? ia_mask : 0, ia_attr,
			       provider_attr ? provider_mask : 0, provider_attr);
	if (status)
		dapl_ia_close_query(ia);
	else
		*handle = ia;
	return status;
}

DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments)
{
	switch (op) {
	case DAT_IB_FETCH_AND_ADD_OP:
		return post_atomic(handle, DAPL_OP_FETCH_ADD, arguments);
	case DAT_IB_CMP_AND_SWAP_OP:
		return post_atomic(handle, DAPL_OP_COMPARE_SWAP, arguments);
	case DAT_IB_RDMA_WRITE_IMMED_OP:
		return post_write_immediate(handle, arguments);
	case DAT_IB_UD_SEND_OP:
		return post_datagram(handle, arguments);
	case DAT_IB_UD_CM_FREE_OP:
	case DAT_IB_UD_AH_FREE_OP:
		return release_datagram_state(handle, (DAT_IB_OP)op, arguments);
	case DAT_IB_QUERY_COUNTERS_OP:
	case DAT_IB_PRINT_COUNTERS_OP:
		return read_counters(handle, op == DAT_IB_PRINT_COUNTERS_OP, arguments);
	case DAT_IB_START_COUNTERS_OP:
	case DAT_IB_STOP_COUNTERS_OP:
		return run_counters(handle, op == DAT_IB_START_COUNTERS_OP, arguments);
	case DAT_IB_OPEN_QUERY_OP:
		return open_query(handle, arguments);
	case DAT_IB_CLOSE_QUERY_OP:
		return dapl_ia_close_query(handle);
	default:
		/* The collectives need a vendor's library that no longer exists. */
		return DAT_NOT_IMPLEMENTED;
	}
}
