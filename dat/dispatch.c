/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of calls. A row makes two functions. The exported one is a check and a tail call to the
 * provider. A handle that fails the check goes to the other, which records the call.
 */
#include "dat/handle.h"
#include "dat/trace/trace.h"

/* For each kind of first argument: how it is checked, and the subtype that refuses it. */
#define ROUTE_IA ia, DAT_INVALID_HANDLE_IA
#define ROUTE_ANY any, DAT_INVALID_HANDLE1
#define ROUTE_PZ plain, DAT_INVALID_HANDLE_PZ
#define ROUTE_LMR plain, DAT_INVALID_HANDLE_LMR
#define ROUTE_RMR plain, DAT_INVALID_HANDLE_RMR
/* DAT has no subtype for an EVD as such. */
#define ROUTE_EVD plain, DAT_INVALID_HANDLE_EVD_REQUEST
#define ROUTE_CNO plain, DAT_INVALID_HANDLE_CNO
#define ROUTE_EP plain, DAT_INVALID_HANDLE_EP
#define ROUTE_SRQ plain, DAT_INVALID_HANDLE_SRQ
#define ROUTE_PSP plain, DAT_INVALID_HANDLE_PSP
#define ROUTE_RSP plain, DAT_INVALID_HANDLE_RSP
#define ROUTE_CSP plain, DAT_INVALID_HANDLE_CSP
#define ROUTE_CR plain, DAT_INVALID_HANDLE_CR

#define DECLARATION(type, name, format) , type name
#define NAME(type, name, format) , name
#define PARAMETERS(...) ALL_BUT_FIRST(FOR_EACH(DECLARATION, __VA_ARGS__))
#define ARGUMENTS(...) ALL_BUT_FIRST(FOR_EACH(NAME, __VA_ARGS__))

#define FORWARD(name, object, handle, ...) \
	DAT_HANDLE_TO_PROVIDER(object)->name##_func(object __VA_OPT__(, ) __VA_ARGS__)
#define FIRST(first, ...) first
#define APPLY(macro, ...) macro(__VA_ARGS__)

#define DEFINE_CALL(name, kind, subtype, role, ...)                                               \
	static COLD DAT_RETURN traced_##name(PARAMETERS(__VA_ARGS__))                             \
	{                                                                                         \
		DAT_HANDLE object = handle_##kind##_object(APPLY(FIRST, ARGUMENTS(__VA_ARGS__))); \
                                                                                                  \
		TRACE_AND_RETURN("dat_" #name, role,                                              \
				 object ? APPLY(FORWARD, name, object, ARGUMENTS(__VA_ARGS__)) :  \
					  INVALID_HANDLE(subtype),                                \
				 __VA_ARGS__);                                                    \
	}                                                                                         \
                                                                                                  \
	DAT_RETURN dat_##name(PARAMETERS(__VA_ARGS__))                                            \
	{                                                                                         \
		DAT_HANDLE object;                                                                \
                                                                                                  \
		if (likely(handle_##kind##_is_direct(APPLY(FIRST, ARGUMENTS(__VA_ARGS__)),        \
						     &object)))                                   \
			return APPLY(FORWARD, name, object, ARGUMENTS(__VA_ARGS__));              \
		return traced_##name(ARGUMENTS(__VA_ARGS__));                                     \
	}

#define EXPAND_ROUTE(...) DEFINE_CALL(__VA_ARGS__)
#define CALL(name, route, role, ...) EXPAND_ROUTE(name, ROUTE_##route, role, __VA_ARGS__)

/* A call that the registry answers itself, in @function. */
#define REGISTRY_CALL(name, function, role, ...)                                       \
	DAT_RETURN dat_##name(PARAMETERS(__VA_ARGS__))                                 \
	{                                                                              \
		TRACE_AND_RETURN("dat_" #name, role, function(ARGUMENTS(__VA_ARGS__)), \
				 __VA_ARGS__);                                         \
	}

REGISTRY_CALL(registry_list_providers, registry_list_providers, OTHER, (DAT_COUNT, capacity, INT),
	      (DAT_COUNT *, count, OUT_INT), (DAT_PROVIDER_INFO **, list, POINTER))
REGISTRY_CALL(registry_providers_related, registry_providers_related, OTHER,
	      (DAT_NAME_PTR, first_name, TEXT), (DAT_NAME_PTR, second_name, TEXT),
	      (DAT_HA_RELATIONSHIP *, relationship, OUT_INT))
REGISTRY_CALL(ia_openv, registry_ia_open, OPEN, (DAT_NAME_PTR, name, TEXT),
	      (DAT_COUNT, async_evd_qlen, INT), (DAT_EVD_HANDLE *, async_evd, OUT_POINTER),
	      (DAT_IA_HANDLE *, ia, OUT_POINTER), (DAT_UINT32, major, INT),
	      (DAT_UINT32, minor, INT), (DAT_BOOLEAN, thread_safe, INT))
REGISTRY_CALL(ia_close, registry_ia_close, CLOSE, (DAT_IA_HANDLE, ia, POINTER),
	      (DAT_CLOSE_FLAGS, flags, HEX))

CALL(ia_query, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_EVD_HANDLE *, async_evd, OUT_POINTER),
     (DAT_IA_ATTR_MASK, ia_mask, HEX), (DAT_IA_ATTR *, ia_attr, POINTER),
     (DAT_PROVIDER_ATTR_MASK, provider_mask, HEX), (DAT_PROVIDER_ATTR *, provider_attr, POINTER))
CALL(set_consumer_context, ANY, OTHER, (DAT_HANDLE, handle, POINTER), (DAT_CONTEXT, context, HEX))
CALL(get_consumer_context, ANY, OTHER, (DAT_HANDLE, handle, POINTER),
     (DAT_CONTEXT *, context, OUT_HEX64))
CALL(get_handle_type, ANY, OTHER, (DAT_HANDLE, handle, POINTER), (DAT_HANDLE_TYPE *, type, OUT_INT))

CALL(pz_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_PZ_HANDLE *, pz, OUT_POINTER))
CALL(pz_query, PZ, OTHER, (DAT_PZ_HANDLE, pz, POINTER), (DAT_PZ_PARAM_MASK, mask, HEX),
     (DAT_PZ_PARAM *, param, POINTER))
CALL(pz_free, PZ, OTHER, (DAT_PZ_HANDLE, pz, POINTER))

CALL(lmr_create, IA, REGISTER, (DAT_IA_HANDLE, ia, POINTER), (DAT_MEM_TYPE, mem_type, INT),
     (DAT_REGION_DESCRIPTION, region, POINTER), (DAT_VLEN, length, LENGTH),
     (DAT_PZ_HANDLE, pz, POINTER), (DAT_MEM_PRIV_FLAGS, privileges, HEX),
     (DAT_VA_TYPE, va_type, INT), (DAT_LMR_HANDLE *, lmr, OUT_POINTER),
     (DAT_LMR_CONTEXT *, lmr_context, OUT_HEX32), (DAT_RMR_CONTEXT *, rmr_context, OUT_HEX32),
     (DAT_VLEN *, registered_length, OUT_UINT64), (DAT_VADDR *, registered_address, OUT_HEX64))
CALL(lmr_query, LMR, OTHER, (DAT_LMR_HANDLE, lmr, POINTER), (DAT_LMR_PARAM_MASK, mask, HEX),
     (DAT_LMR_PARAM *, param, POINTER))
CALL(lmr_free, LMR, DEREGISTER, (DAT_LMR_HANDLE, lmr, POINTER))
CALL(lmr_sync_rdma_read, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER),
     (const DAT_LMR_TRIPLET *, segments, SEGMENTS), (DAT_VLEN, segment_count, SEGMENT_COUNT))
CALL(lmr_sync_rdma_write, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER),
     (const DAT_LMR_TRIPLET *, segments, SEGMENTS), (DAT_VLEN, segment_count, SEGMENT_COUNT))

CALL(rmr_create, PZ, OTHER, (DAT_PZ_HANDLE, pz, POINTER), (DAT_RMR_HANDLE *, rmr, OUT_POINTER))
CALL(rmr_create_for_ep, PZ, OTHER, (DAT_PZ_HANDLE, pz, POINTER),
     (DAT_RMR_HANDLE *, rmr, OUT_POINTER))
CALL(rmr_query, RMR, OTHER, (DAT_RMR_HANDLE, rmr, POINTER), (DAT_RMR_PARAM_MASK, mask, HEX),
     (DAT_RMR_PARAM *, param, POINTER))
CALL(rmr_bind, RMR, OTHER, (DAT_RMR_HANDLE, rmr, POINTER), (DAT_LMR_HANDLE, lmr, POINTER),
     (const DAT_LMR_TRIPLET *, range, SEGMENT), (DAT_MEM_PRIV_FLAGS, privileges, HEX),
     (DAT_VA_TYPE, va_type, INT), (DAT_EP_HANDLE, ep, POINTER), (DAT_RMR_COOKIE, cookie, HEX),
     (DAT_COMPLETION_FLAGS, flags, HEX), (DAT_RMR_CONTEXT *, rmr_context, OUT_HEX32))
CALL(rmr_free, RMR, OTHER, (DAT_RMR_HANDLE, rmr, POINTER))

CALL(evd_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_COUNT, min_qlen, INT),
     (DAT_CNO_HANDLE, cno, POINTER), (DAT_EVD_FLAGS, flags, HEX),
     (DAT_EVD_HANDLE *, evd, OUT_POINTER))
CALL(evd_modify_cno, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER), (DAT_CNO_HANDLE, cno, POINTER))
CALL(evd_enable, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER))
CALL(evd_disable, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER))
CALL(evd_wait, EVD, WAIT, (DAT_EVD_HANDLE, evd, POINTER), (DAT_TIMEOUT, timeout, TIMEOUT),
     (DAT_COUNT, threshold, INT), (DAT_EVENT *, event, OUT_EVENT),
     (DAT_COUNT *, remaining, OUT_INT))
CALL(evd_set_unwaitable, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER))
CALL(evd_clear_unwaitable, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER))
CALL(evd_query, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER), (DAT_EVD_PARAM_MASK, mask, HEX),
     (DAT_EVD_PARAM *, param, POINTER))
CALL(evd_resize, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER), (DAT_COUNT, min_qlen, INT))
CALL(evd_post_se, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER), (const DAT_EVENT *, event, POINTER))
CALL(evd_dequeue, EVD, POLL, (DAT_EVD_HANDLE, evd, POINTER), (DAT_EVENT *, event, OUT_EVENT))
CALL(evd_free, EVD, OTHER, (DAT_EVD_HANDLE, evd, POINTER))

CALL(cno_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_OS_WAIT_PROXY_AGENT, agent, POINTER),
     (DAT_CNO_HANDLE *, cno, OUT_POINTER))
CALL(cno_fd_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_FD *, fd, OUT_INT),
     (DAT_CNO_HANDLE *, cno, OUT_POINTER))
CALL(cno_modify_agent, CNO, OTHER, (DAT_CNO_HANDLE, cno, POINTER),
     (DAT_OS_WAIT_PROXY_AGENT, agent, POINTER))
CALL(cno_query, CNO, OTHER, (DAT_CNO_HANDLE, cno, POINTER), (DAT_CNO_PARAM_MASK, mask, HEX),
     (DAT_CNO_PARAM *, param, POINTER))
CALL(cno_wait, CNO, WAIT, (DAT_CNO_HANDLE, cno, POINTER), (DAT_TIMEOUT, timeout, TIMEOUT),
     (DAT_EVD_HANDLE *, evd, OUT_POINTER))
CALL(cno_trigger, CNO, OTHER, (DAT_CNO_HANDLE, cno, POINTER), (DAT_EVD_HANDLE *, evd, OUT_POINTER))
CALL(cno_free, CNO, OTHER, (DAT_CNO_HANDLE, cno, POINTER))

CALL(ep_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_PZ_HANDLE, pz, POINTER),
     (DAT_EVD_HANDLE, recv_evd, POINTER), (DAT_EVD_HANDLE, request_evd, POINTER),
     (DAT_EVD_HANDLE, connect_evd, POINTER), (const DAT_EP_ATTR *, attr, EP_ATTR),
     (DAT_EP_HANDLE *, ep, OUT_POINTER))
CALL(ep_create_with_srq, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_PZ_HANDLE, pz, POINTER),
     (DAT_EVD_HANDLE, recv_evd, POINTER), (DAT_EVD_HANDLE, request_evd, POINTER),
     (DAT_EVD_HANDLE, connect_evd, POINTER), (DAT_SRQ_HANDLE, srq, POINTER),
     (const DAT_EP_ATTR *, attr, EP_ATTR), (DAT_EP_HANDLE *, ep, OUT_POINTER))
CALL(ep_query, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER), (DAT_EP_PARAM_MASK, mask, HEX),
     (DAT_EP_PARAM *, param, POINTER))
CALL(ep_modify, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER), (DAT_EP_PARAM_MASK, mask, HEX),
     (const DAT_EP_PARAM *, param, POINTER))
CALL(ep_get_status, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER), (DAT_EP_STATE *, state, OUT_INT),
     (DAT_BOOLEAN *, recv_idle, OUT_INT), (DAT_BOOLEAN *, request_idle, OUT_INT))
CALL(ep_recv_query, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT *, buffers_allocated, OUT_INT), (DAT_COUNT *, buffers_span, OUT_INT))
CALL(ep_set_watermark, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER), (DAT_COUNT, soft_high, INT),
     (DAT_COUNT, hard_high, INT))
CALL(ep_reset, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER))
CALL(ep_free, EP, FREE_EP, (DAT_EP_HANDLE, ep, POINTER))
CALL(ep_connect, EP, CONNECT, (DAT_EP_HANDLE, ep, POINTER), (DAT_IA_ADDRESS_PTR, address, ADDRESS),
     (DAT_CONN_QUAL, qualifier, QUALIFIER), (DAT_TIMEOUT, timeout, TIMEOUT),
     (DAT_COUNT, private_data_size, INT), (DAT_PVOID, private_data, POINTER), (DAT_QOS, qos, HEX),
     (DAT_CONNECT_FLAGS, flags, HEX))
CALL(ep_dup_connect, EP, DUP_CONNECT, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_EP_HANDLE, connected_ep, POINTER), (DAT_TIMEOUT, timeout, TIMEOUT),
     (DAT_COUNT, private_data_size, INT), (DAT_PVOID, private_data, POINTER), (DAT_QOS, qos, HEX))
CALL(ep_common_connect, EP, CONNECT, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_IA_ADDRESS_PTR, address, ADDRESS), (DAT_TIMEOUT, timeout, TIMEOUT),
     (DAT_COUNT, private_data_size, INT), (DAT_PVOID, private_data, POINTER))
CALL(ep_disconnect, EP, OTHER, (DAT_EP_HANDLE, ep, POINTER), (DAT_CLOSE_FLAGS, flags, HEX))
CALL(ep_post_send, EP, SEND, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS),
     (DAT_DTO_COOKIE, cookie, HEX), (DAT_COMPLETION_FLAGS, flags, HEX))
CALL(ep_post_send_with_invalidate, EP, SEND, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS),
     (DAT_DTO_COOKIE, cookie, HEX), (DAT_COMPLETION_FLAGS, flags, HEX),
     (DAT_BOOLEAN, invalidate, INT), (DAT_RMR_CONTEXT, rmr_context, HEX))
CALL(ep_post_recv, EP, POST_RECEIVE, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS),
     (DAT_DTO_COOKIE, cookie, HEX), (DAT_COMPLETION_FLAGS, flags, HEX))
CALL(ep_post_rdma_read, EP, RDMA_READ, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS),
     (DAT_DTO_COOKIE, cookie, HEX), (const DAT_RMR_TRIPLET *, remote, RMR_SEGMENT),
     (DAT_COMPLETION_FLAGS, flags, HEX))
CALL(ep_post_rdma_read_to_rmr, EP, RDMA_READ, (DAT_EP_HANDLE, ep, POINTER),
     (const DAT_RMR_TRIPLET *, local, RMR_SEGMENT), (DAT_DTO_COOKIE, cookie, HEX),
     (const DAT_RMR_TRIPLET *, remote, RMR_SEGMENT), (DAT_COMPLETION_FLAGS, flags, HEX))
CALL(ep_post_rdma_write, EP, RDMA_WRITE, (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS),
     (DAT_DTO_COOKIE, cookie, HEX), (const DAT_RMR_TRIPLET *, remote, RMR_SEGMENT),
     (DAT_COMPLETION_FLAGS, flags, HEX))

CALL(srq_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_PZ_HANDLE, pz, POINTER),
     (DAT_SRQ_ATTR *, attr, SRQ_ATTR), (DAT_SRQ_HANDLE *, srq, OUT_POINTER))
CALL(srq_query, SRQ, OTHER, (DAT_SRQ_HANDLE, srq, POINTER), (DAT_SRQ_PARAM_MASK, mask, HEX),
     (DAT_SRQ_PARAM *, param, POINTER))
CALL(srq_resize, SRQ, OTHER, (DAT_SRQ_HANDLE, srq, POINTER), (DAT_COUNT, max_recv_dtos, INT))
CALL(srq_set_lw, SRQ, OTHER, (DAT_SRQ_HANDLE, srq, POINTER), (DAT_COUNT, low_watermark, INT))
CALL(srq_post_recv, SRQ, POST_RECEIVE, (DAT_SRQ_HANDLE, srq, POINTER),
     (DAT_COUNT, segment_count, SEGMENT_COUNT), (DAT_LMR_TRIPLET *, local, SEGMENTS),
     (DAT_DTO_COOKIE, cookie, HEX))
CALL(srq_free, SRQ, OTHER, (DAT_SRQ_HANDLE, srq, POINTER))

CALL(psp_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_CONN_QUAL, qualifier, QUALIFIER),
     (DAT_EVD_HANDLE, evd, POINTER), (DAT_PSP_FLAGS, flags, HEX),
     (DAT_PSP_HANDLE *, psp, OUT_POINTER))
CALL(psp_create_any, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER),
     (DAT_CONN_QUAL *, qualifier, OUT_UINT64), (DAT_EVD_HANDLE, evd, POINTER),
     (DAT_PSP_FLAGS, flags, HEX), (DAT_PSP_HANDLE *, psp, OUT_POINTER))
CALL(psp_query, PSP, OTHER, (DAT_PSP_HANDLE, psp, POINTER), (DAT_PSP_PARAM_MASK, mask, HEX),
     (DAT_PSP_PARAM *, param, POINTER))
CALL(psp_free, PSP, OTHER, (DAT_PSP_HANDLE, psp, POINTER))

CALL(rsp_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_CONN_QUAL, qualifier, QUALIFIER),
     (DAT_EP_HANDLE, ep, POINTER), (DAT_EVD_HANDLE, evd, POINTER),
     (DAT_RSP_HANDLE *, rsp, OUT_POINTER))
CALL(rsp_query, RSP, OTHER, (DAT_RSP_HANDLE, rsp, POINTER), (DAT_RSP_PARAM_MASK, mask, HEX),
     (DAT_RSP_PARAM *, param, POINTER))
CALL(rsp_free, RSP, OTHER, (DAT_RSP_HANDLE, rsp, POINTER))

CALL(csp_create, IA, OTHER, (DAT_IA_HANDLE, ia, POINTER), (DAT_COMM *, comm, POINTER),
     (DAT_IA_ADDRESS_PTR, address, ADDRESS), (DAT_EVD_HANDLE, evd, POINTER),
     (DAT_CSP_HANDLE *, csp, OUT_POINTER))
CALL(csp_query, CSP, OTHER, (DAT_CSP_HANDLE, csp, POINTER), (DAT_CSP_PARAM_MASK, mask, HEX),
     (DAT_CSP_PARAM *, param, POINTER))
CALL(csp_free, CSP, OTHER, (DAT_CSP_HANDLE, csp, POINTER))

CALL(cr_query, CR, OTHER, (DAT_CR_HANDLE, cr, POINTER), (DAT_CR_PARAM_MASK, mask, HEX),
     (DAT_CR_PARAM *, param, POINTER))
CALL(cr_accept, CR, ACCEPT, (DAT_CR_HANDLE, cr, POINTER), (DAT_EP_HANDLE, ep, POINTER),
     (DAT_COUNT, private_data_size, INT), (DAT_PVOID, private_data, POINTER))
CALL(cr_reject, CR, OTHER, (DAT_CR_HANDLE, cr, POINTER), (DAT_COUNT, private_data_size, INT),
     (DAT_PVOID, private_data, POINTER))
CALL(cr_handoff, CR, OTHER, (DAT_CR_HANDLE, cr, POINTER), (DAT_CONN_QUAL, qualifier, QUALIFIER))
