/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of extension operations, each under the name of its macro in dat_ib_extensions.h. */
#include "dat/handle.h"
#include "dat/trace/trace.h"

#include <dat2/dat_ib_extensions.h>

/* Each row has the arguments that follow the operation's number. */
#define OPERATIONS(X)                                                                      \
	X(FETCH_AND_ADD, post_fetch_and_add, ATOMIC, (DAT_UINT64, addend, PAYLOAD),        \
	  (DAT_LMR_TRIPLET *, local, SEGMENT), (DAT_DTO_COOKIE, cookie, HEX),              \
	  (DAT_RMR_TRIPLET *, remote, RMR_SEGMENT), (DAT_COMPLETION_FLAGS, flags, HEX))    \
	X(CMP_AND_SWAP, post_cmp_and_swap, ATOMIC, (DAT_UINT64, expected, PAYLOAD),        \
	  (DAT_UINT64, desired, PAYLOAD), (DAT_LMR_TRIPLET *, local, SEGMENT),             \
	  (DAT_DTO_COOKIE, cookie, HEX), (DAT_RMR_TRIPLET *, remote, RMR_SEGMENT),         \
	  (DAT_COMPLETION_FLAGS, flags, HEX))                                              \
	X(RDMA_WRITE_IMMED, post_rdma_write_immed, RDMA_WRITE,                             \
	  (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS), \
	  (DAT_DTO_COOKIE, cookie, HEX), (DAT_RMR_TRIPLET *, remote, RMR_SEGMENT),         \
	  (DAT_UINT32, value, PAYLOAD), (DAT_COMPLETION_FLAGS, flags, HEX))                \
	X(UD_SEND, post_send_ud, SEND, (DAT_COUNT, segment_count, SEGMENT_COUNT),          \
	  (DAT_LMR_TRIPLET *, local, SEGMENTS), (DAT_IB_ADDR_HANDLE *, destination, AH),   \
	  (DAT_DTO_COOKIE, cookie, HEX), (DAT_COMPLETION_FLAGS, flags, HEX))               \
	X(UD_CM_FREE, ud_cm_free, OTHER, (DAT_CONTEXT, context, HEX))                      \
	X(UD_AH_FREE, ud_ah_free, OTHER, (DAT_IB_ADDR_HANDLE *, destination, AH))          \
	X(QUERY_COUNTERS, query_counters, OTHER, (int, id, INT),                           \
	  (DAT_UINT64 *, counters, POINTER), (int, reset, INT))                            \
	X(PRINT_COUNTERS, print_counters, OTHER, (int, id, INT), (int, reset, INT))        \
	X(START_COUNTERS, start_counter, OTHER, (DAT_IA_COUNTER_TYPE, type, HEX))          \
	X(STOP_COUNTERS, stop_counter, OTHER, (DAT_IA_COUNTER_TYPE, type, HEX))            \
	X(OPEN_QUERY, open_query, OTHER, (const char *, name, TEXT),                       \
	  (DAT_HANDLE *, query, OUT_POINTER))

#define FETCH(type, name, format) type name = va_arg(copy, type);

#define DEFINE_OPERATION(number, name, role, ...)                                      \
	static NOINLINE DAT_RETURN traced_##name(DAT_HANDLE_EXTENDEDOP_FUNC perform,   \
						 DAT_HANDLE handle, va_list arguments) \
	{                                                                              \
		va_list copy;                                                          \
                                                                                       \
		va_copy(copy, arguments);                                              \
		FOR_EACH(FETCH, __VA_ARGS__)                                           \
		va_end(copy);                                                          \
		TRACE_AND_RETURN("dat_ib_" #name, role,                                \
				 perform(handle, DAT_IB_##number##_OP, arguments),     \
				 (DAT_HANDLE, handle, POINTER), __VA_ARGS__);          \
	}

OPERATIONS(DEFINE_OPERATION)

#define CASE(number, name, ...)    \
	case DAT_IB_##number##_OP: \
		return traced_##name(perform, handle, arguments);

/* The arguments of an operation that nothing will carry out may be anything. */
static bool will_read_arguments(DAT_HANDLE handle, DAT_EXTENDED_OP op)
{
	DAT_HANDLE object;

	if (op >= DAT_OPEN_EXTENSION_BASE)
		return true;
	object = handle_any_object(handle);
	return object && DAT_HANDLE_TO_PROVIDER(object)->handle_extendedop_func;
}

DAT_RETURN trace_extension(DAT_HANDLE_EXTENDEDOP_FUNC perform, DAT_HANDLE handle,
			   DAT_EXTENDED_OP op, va_list arguments)
{
	if (will_read_arguments(handle, op)) {
		switch (op) {
			OPERATIONS(CASE)
		case DAT_IB_CLOSE_QUERY_OP:
			TRACE_AND_RETURN("dat_ib_close_query", OTHER,
					 perform(handle, op, arguments),
					 (DAT_HANDLE, handle, POINTER));
		}
	}
	TRACE_AND_RETURN("dat_extension_op", OTHER, perform(handle, op, arguments),
			 (DAT_HANDLE, handle, POINTER), (DAT_EXTENDED_OP, op, INT));
}
