/* SPDX-License-Identifier: BSD-2-Clause */
/* The types of a provider's functions, for the calls of dat.h, and macros that call them. */
#ifndef DAT2_DAT_REDIRECTION_H
#define DAT2_DAT_REDIRECTION_H

#include <dat2/dat.h>
#include <stdarg.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Defined in udat_redirection.h. */
typedef struct dat_provider DAT_PROVIDER;

typedef DAT_RETURN (*DAT_IA_OPEN_FUNC)(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen,
				       DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *ia);
typedef DAT_RETURN (*DAT_IA_HA_RELATED_FUNC)(DAT_IA_HANDLE ia, DAT_NAME_PTR other_name,
					     DAT_BOOLEAN *related);
typedef DAT_RETURN (*DAT_HANDLE_EXTENDEDOP_FUNC)(DAT_HANDLE handle, DAT_EXTENDED_OP op,
						 va_list arguments);

typedef DAT_RETURN (*DAT_IA_OPENV_FUNC)(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen,
					DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *ia,
					DAT_UINT32 major, DAT_UINT32 minor,
					DAT_BOOLEAN thread_safe);
typedef DAT_RETURN (*DAT_IA_QUERY_FUNC)(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd,
					DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR *ia_attr,
					DAT_PROVIDER_ATTR_MASK provider_mask,
					DAT_PROVIDER_ATTR *provider_attr);
typedef DAT_RETURN (*DAT_IA_CLOSE_FUNC)(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);

typedef DAT_RETURN (*DAT_SET_CONSUMER_CONTEXT_FUNC)(DAT_HANDLE handle, DAT_CONTEXT context);
typedef DAT_RETURN (*DAT_GET_CONSUMER_CONTEXT_FUNC)(DAT_HANDLE handle, DAT_CONTEXT *context);
typedef DAT_RETURN (*DAT_GET_HANDLE_TYPE_FUNC)(DAT_HANDLE handle, DAT_HANDLE_TYPE *type);

typedef DAT_RETURN (*DAT_PZ_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE *pz);
typedef DAT_RETURN (*DAT_PZ_QUERY_FUNC)(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask,
					DAT_PZ_PARAM *param);
typedef DAT_RETURN (*DAT_PZ_FREE_FUNC)(DAT_PZ_HANDLE pz);

typedef DAT_RETURN (*DAT_LMR_FREE_FUNC)(DAT_LMR_HANDLE lmr);
typedef DAT_RETURN (*DAT_LMR_SYNC_RDMA_READ_FUNC)(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *segments,
						  DAT_VLEN segment_count);
typedef DAT_RETURN (*DAT_LMR_SYNC_RDMA_WRITE_FUNC)(DAT_IA_HANDLE ia,
						   const DAT_LMR_TRIPLET *segments,
						   DAT_VLEN segment_count);

typedef DAT_RETURN (*DAT_RMR_CREATE_FUNC)(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr);
typedef DAT_RETURN (*DAT_RMR_CREATE_FOR_EP_FUNC)(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr);
typedef DAT_RETURN (*DAT_RMR_QUERY_FUNC)(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask,
					 DAT_RMR_PARAM *param);
typedef DAT_RETURN (*DAT_RMR_BIND_FUNC)(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr,
					const DAT_LMR_TRIPLET *range, DAT_MEM_PRIV_FLAGS privileges,
					DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
					DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
					DAT_RMR_CONTEXT *rmr_context);
typedef DAT_RETURN (*DAT_RMR_FREE_FUNC)(DAT_RMR_HANDLE rmr);

typedef DAT_RETURN (*DAT_EVD_QUERY_FUNC)(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask,
					 DAT_EVD_PARAM *param);
typedef DAT_RETURN (*DAT_EVD_RESIZE_FUNC)(DAT_EVD_HANDLE evd, DAT_COUNT min_qlen);
typedef DAT_RETURN (*DAT_EVD_POST_SE_FUNC)(DAT_EVD_HANDLE evd, const DAT_EVENT *event);
typedef DAT_RETURN (*DAT_EVD_DEQUEUE_FUNC)(DAT_EVD_HANDLE evd, DAT_EVENT *event);
typedef DAT_RETURN (*DAT_EVD_FREE_FUNC)(DAT_EVD_HANDLE evd);

typedef DAT_RETURN (*DAT_EP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz,
					 DAT_EVD_HANDLE recv_evd, DAT_EVD_HANDLE request_evd,
					 DAT_EVD_HANDLE connect_evd, const DAT_EP_ATTR *attr,
					 DAT_EP_HANDLE *ep);
typedef DAT_RETURN (*DAT_EP_CREATE_WITH_SRQ_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz,
						  DAT_EVD_HANDLE recv_evd,
						  DAT_EVD_HANDLE request_evd,
						  DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
						  const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep);
typedef DAT_RETURN (*DAT_EP_QUERY_FUNC)(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask,
					DAT_EP_PARAM *param);
typedef DAT_RETURN (*DAT_EP_MODIFY_FUNC)(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask,
					 const DAT_EP_PARAM *param);
typedef DAT_RETURN (*DAT_EP_GET_STATUS_FUNC)(DAT_EP_HANDLE ep, DAT_EP_STATE *state,
					     DAT_BOOLEAN *recv_idle, DAT_BOOLEAN *request_idle);
typedef DAT_RETURN (*DAT_EP_RECV_QUERY_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT *buffers_allocated,
					     DAT_COUNT *buffers_span);
typedef DAT_RETURN (*DAT_EP_SET_WATERMARK_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT soft_high,
						DAT_COUNT hard_high);
typedef DAT_RETURN (*DAT_EP_RESET_FUNC)(DAT_EP_HANDLE ep);
typedef DAT_RETURN (*DAT_EP_FREE_FUNC)(DAT_EP_HANDLE ep);

typedef DAT_RETURN (*DAT_EP_CONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address,
					  DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
					  DAT_COUNT private_data_size, DAT_PVOID private_data,
					  DAT_QOS qos, DAT_CONNECT_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_DUP_CONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep,
					      DAT_TIMEOUT timeout, DAT_COUNT private_data_size,
					      DAT_PVOID private_data, DAT_QOS qos);
typedef DAT_RETURN (*DAT_EP_COMMON_CONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address,
						 DAT_TIMEOUT timeout, DAT_COUNT private_data_size,
						 DAT_PVOID private_data);
typedef DAT_RETURN (*DAT_EP_DISCONNECT_FUNC)(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags);

typedef DAT_RETURN (*DAT_EP_POST_SEND_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segment_count,
					    DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_SEND_WITH_INVALIDATE_FUNC)(
	DAT_EP_HANDLE ep, DAT_COUNT segment_count, DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
	DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT rmr_context);
typedef DAT_RETURN (*DAT_EP_POST_RECV_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segment_count,
					    DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_RDMA_READ_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segment_count,
						 DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
						 const DAT_RMR_TRIPLET *remote,
						 DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_RDMA_READ_TO_RMR_FUNC)(DAT_EP_HANDLE ep,
							const DAT_RMR_TRIPLET *local,
							DAT_DTO_COOKIE cookie,
							const DAT_RMR_TRIPLET *remote,
							DAT_COMPLETION_FLAGS flags);
typedef DAT_RETURN (*DAT_EP_POST_RDMA_WRITE_FUNC)(DAT_EP_HANDLE ep, DAT_COUNT segment_count,
						  DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
						  const DAT_RMR_TRIPLET *remote,
						  DAT_COMPLETION_FLAGS flags);

typedef DAT_RETURN (*DAT_SRQ_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR *attr,
					  DAT_SRQ_HANDLE *srq);
typedef DAT_RETURN (*DAT_SRQ_QUERY_FUNC)(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask,
					 DAT_SRQ_PARAM *param);
typedef DAT_RETURN (*DAT_SRQ_RESIZE_FUNC)(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos);
typedef DAT_RETURN (*DAT_SRQ_SET_LW_FUNC)(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark);
typedef DAT_RETURN (*DAT_SRQ_POST_RECV_FUNC)(DAT_SRQ_HANDLE srq, DAT_COUNT segment_count,
					     DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie);
typedef DAT_RETURN (*DAT_SRQ_FREE_FUNC)(DAT_SRQ_HANDLE srq);

typedef DAT_RETURN (*DAT_PSP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier,
					  DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
					  DAT_PSP_HANDLE *psp);
typedef DAT_RETURN (*DAT_PSP_CREATE_ANY_FUNC)(DAT_IA_HANDLE ia, DAT_CONN_QUAL *qualifier,
					      DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
					      DAT_PSP_HANDLE *psp);
typedef DAT_RETURN (*DAT_PSP_QUERY_FUNC)(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask,
					 DAT_PSP_PARAM *param);
typedef DAT_RETURN (*DAT_PSP_FREE_FUNC)(DAT_PSP_HANDLE psp);

typedef DAT_RETURN (*DAT_RSP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier,
					  DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
					  DAT_RSP_HANDLE *rsp);
typedef DAT_RETURN (*DAT_RSP_QUERY_FUNC)(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask,
					 DAT_RSP_PARAM *param);
typedef DAT_RETURN (*DAT_RSP_FREE_FUNC)(DAT_RSP_HANDLE rsp);

typedef DAT_RETURN (*DAT_CSP_CREATE_FUNC)(DAT_IA_HANDLE ia, DAT_COMM *comm,
					  DAT_IA_ADDRESS_PTR address, DAT_EVD_HANDLE evd,
					  DAT_CSP_HANDLE *csp);
typedef DAT_RETURN (*DAT_CSP_QUERY_FUNC)(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask,
					 DAT_CSP_PARAM *param);
typedef DAT_RETURN (*DAT_CSP_FREE_FUNC)(DAT_CSP_HANDLE csp);

typedef DAT_RETURN (*DAT_CR_QUERY_FUNC)(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask,
					DAT_CR_PARAM *param);
typedef DAT_RETURN (*DAT_CR_ACCEPT_FUNC)(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep,
					 DAT_COUNT private_data_size, DAT_PVOID private_data);
typedef DAT_RETURN (*DAT_CR_REJECT_FUNC)(DAT_CR_HANDLE cr, DAT_COUNT private_data_size,
					 DAT_PVOID private_data);
typedef DAT_RETURN (*DAT_CR_HANDOFF_FUNC)(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier);

/* Every object of a provider starts with a pointer to the provider's table. */
#ifndef DAT_HANDLE_TO_PROVIDER
#define DAT_HANDLE_TO_PROVIDER(handle) (*(DAT_PROVIDER **)(handle))
#endif

/* The macros check nothing, and for an IA they need the provider's object, not the integer. */
#define DAT_DISPATCH(slot, handle, ...) DAT_HANDLE_TO_PROVIDER(handle)->slot(handle, __VA_ARGS__)

#define DAT_HANDLE_EXTENDEDOP(handle, ...) DAT_DISPATCH(handle_extendedop_func, handle, __VA_ARGS__)
#define DAT_IA_HA_RELATED(ia, ...) DAT_DISPATCH(ia_ha_related_func, ia, __VA_ARGS__)
#define DAT_IA_QUERY(ia, ...) DAT_DISPATCH(ia_query_func, ia, __VA_ARGS__)

#define DAT_SET_CONSUMER_CONTEXT(handle, ...) \
	DAT_DISPATCH(set_consumer_context_func, handle, __VA_ARGS__)
#define DAT_GET_CONSUMER_CONTEXT(handle, ...) \
	DAT_DISPATCH(get_consumer_context_func, handle, __VA_ARGS__)
#define DAT_GET_HANDLE_TYPE(handle, ...) DAT_DISPATCH(get_handle_type_func, handle, __VA_ARGS__)

#define DAT_PZ_CREATE(ia, ...) DAT_DISPATCH(pz_create_func, ia, __VA_ARGS__)
#define DAT_PZ_QUERY(pz, ...) DAT_DISPATCH(pz_query_func, pz, __VA_ARGS__)
#define DAT_PZ_FREE(pz) DAT_HANDLE_TO_PROVIDER(pz)->pz_free_func(pz)

#define DAT_LMR_FREE(lmr) DAT_HANDLE_TO_PROVIDER(lmr)->lmr_free_func(lmr)
#define DAT_LMR_SYNC_RDMA_READ(ia, ...) DAT_DISPATCH(lmr_sync_rdma_read_func, ia, __VA_ARGS__)
#define DAT_LMR_SYNC_RDMA_WRITE(ia, ...) DAT_DISPATCH(lmr_sync_rdma_write_func, ia, __VA_ARGS__)

#define DAT_RMR_CREATE(pz, ...) DAT_DISPATCH(rmr_create_func, pz, __VA_ARGS__)
#define DAT_RMR_CREATE_FOR_EP(pz, ...) DAT_DISPATCH(rmr_create_for_ep_func, pz, __VA_ARGS__)
#define DAT_RMR_QUERY(rmr, ...) DAT_DISPATCH(rmr_query_func, rmr, __VA_ARGS__)
#define DAT_RMR_BIND(rmr, ...) DAT_DISPATCH(rmr_bind_func, rmr, __VA_ARGS__)
#define DAT_RMR_FREE(rmr) DAT_HANDLE_TO_PROVIDER(rmr)->rmr_free_func(rmr)

#define DAT_EVD_QUERY(evd, ...) DAT_DISPATCH(evd_query_func, evd, __VA_ARGS__)
#define DAT_EVD_RESIZE(evd, ...) DAT_DISPATCH(evd_resize_func, evd, __VA_ARGS__)
#define DAT_EVD_POST_SE(evd, ...) DAT_DISPATCH(evd_post_se_func, evd, __VA_ARGS__)
#define DAT_EVD_DEQUEUE(evd, ...) DAT_DISPATCH(evd_dequeue_func, evd, __VA_ARGS__)
#define DAT_EVD_FREE(evd) DAT_HANDLE_TO_PROVIDER(evd)->evd_free_func(evd)

#define DAT_EP_CREATE(ia, ...) DAT_DISPATCH(ep_create_func, ia, __VA_ARGS__)
#define DAT_EP_CREATE_WITH_SRQ(ia, ...) DAT_DISPATCH(ep_create_with_srq_func, ia, __VA_ARGS__)
#define DAT_EP_QUERY(ep, ...) DAT_DISPATCH(ep_query_func, ep, __VA_ARGS__)
#define DAT_EP_MODIFY(ep, ...) DAT_DISPATCH(ep_modify_func, ep, __VA_ARGS__)
#define DAT_EP_GET_STATUS(ep, ...) DAT_DISPATCH(ep_get_status_func, ep, __VA_ARGS__)
#define DAT_EP_RECV_QUERY(ep, ...) DAT_DISPATCH(ep_recv_query_func, ep, __VA_ARGS__)
#define DAT_EP_SET_WATERMARK(ep, ...) DAT_DISPATCH(ep_set_watermark_func, ep, __VA_ARGS__)
#define DAT_EP_RESET(ep) DAT_HANDLE_TO_PROVIDER(ep)->ep_reset_func(ep)
#define DAT_EP_FREE(ep) DAT_HANDLE_TO_PROVIDER(ep)->ep_free_func(ep)

#define DAT_EP_CONNECT(ep, ...) DAT_DISPATCH(ep_connect_func, ep, __VA_ARGS__)
#define DAT_EP_DUP_CONNECT(ep, ...) DAT_DISPATCH(ep_dup_connect_func, ep, __VA_ARGS__)
#define DAT_EP_COMMON_CONNECT(ep, ...) DAT_DISPATCH(ep_common_connect_func, ep, __VA_ARGS__)
#define DAT_EP_DISCONNECT(ep, ...) DAT_DISPATCH(ep_disconnect_func, ep, __VA_ARGS__)

#define DAT_EP_POST_SEND(ep, ...) DAT_DISPATCH(ep_post_send_func, ep, __VA_ARGS__)
#define DAT_EP_POST_SEND_WITH_INVALIDATE(ep, ...) \
	DAT_DISPATCH(ep_post_send_with_invalidate_func, ep, __VA_ARGS__)
#define DAT_EP_POST_RECV(ep, ...) DAT_DISPATCH(ep_post_recv_func, ep, __VA_ARGS__)
#define DAT_EP_POST_RDMA_READ(ep, ...) DAT_DISPATCH(ep_post_rdma_read_func, ep, __VA_ARGS__)
#define DAT_EP_POST_RDMA_READ_TO_RMR(ep, ...) \
	DAT_DISPATCH(ep_post_rdma_read_to_rmr_func, ep, __VA_ARGS__)
#define DAT_EP_POST_RDMA_WRITE(ep, ...) DAT_DISPATCH(ep_post_rdma_write_func, ep, __VA_ARGS__)

#define DAT_SRQ_CREATE(ia, ...) DAT_DISPATCH(srq_create_func, ia, __VA_ARGS__)
#define DAT_SRQ_QUERY(srq, ...) DAT_DISPATCH(srq_query_func, srq, __VA_ARGS__)
#define DAT_SRQ_RESIZE(srq, ...) DAT_DISPATCH(srq_resize_func, srq, __VA_ARGS__)
#define DAT_SRQ_SET_LW(srq, ...) DAT_DISPATCH(srq_set_lw_func, srq, __VA_ARGS__)
#define DAT_SRQ_POST_RECV(srq, ...) DAT_DISPATCH(srq_post_recv_func, srq, __VA_ARGS__)
#define DAT_SRQ_FREE(srq) DAT_HANDLE_TO_PROVIDER(srq)->srq_free_func(srq)

#define DAT_PSP_CREATE(ia, ...) DAT_DISPATCH(psp_create_func, ia, __VA_ARGS__)
#define DAT_PSP_CREATE_ANY(ia, ...) DAT_DISPATCH(psp_create_any_func, ia, __VA_ARGS__)
#define DAT_PSP_QUERY(psp, ...) DAT_DISPATCH(psp_query_func, psp, __VA_ARGS__)
#define DAT_PSP_FREE(psp) DAT_HANDLE_TO_PROVIDER(psp)->psp_free_func(psp)

#define DAT_RSP_CREATE(ia, ...) DAT_DISPATCH(rsp_create_func, ia, __VA_ARGS__)
#define DAT_RSP_QUERY(rsp, ...) DAT_DISPATCH(rsp_query_func, rsp, __VA_ARGS__)
#define DAT_RSP_FREE(rsp) DAT_HANDLE_TO_PROVIDER(rsp)->rsp_free_func(rsp)

#define DAT_CSP_CREATE(ia, ...) DAT_DISPATCH(csp_create_func, ia, __VA_ARGS__)
#define DAT_CSP_QUERY(csp, ...) DAT_DISPATCH(csp_query_func, csp, __VA_ARGS__)
#define DAT_CSP_FREE(csp) DAT_HANDLE_TO_PROVIDER(csp)->csp_free_func(csp)

#define DAT_CR_QUERY(cr, ...) DAT_DISPATCH(cr_query_func, cr, __VA_ARGS__)
#define DAT_CR_ACCEPT(cr, ...) DAT_DISPATCH(cr_accept_func, cr, __VA_ARGS__)
#define DAT_CR_REJECT(cr, ...) DAT_DISPATCH(cr_reject_func, cr, __VA_ARGS__)
#define DAT_CR_HANDOFF(cr, ...) DAT_DISPATCH(cr_handoff_func, cr, __VA_ARGS__)

#ifdef __cplusplus
}
#endif

#endif
