/* SPDX-License-Identifier: BSD-2-Clause */
/* The calls that go straight to the provider: each is a check and a tail call. */
#include "dat/handle.h"

#define CALL_OBJECT(subtype, slot, handle, ...)                                                   \
	(handle_is_object(handle) ? DAT_HANDLE_TO_PROVIDER(handle)->slot(handle, ##__VA_ARGS__) : \
				    INVALID_HANDLE(subtype))

#define CALL_TRANSLATED(translate, subtype, slot, handle, ...)                              \
	({                                                                                  \
		DAT_HANDLE object = translate(handle);                                      \
		object ? DAT_DISPATCH(slot, object, __VA_ARGS__) : INVALID_HANDLE(subtype); \
	})

#define CALL_IA(...) CALL_TRANSLATED(handle_ia_object, DAT_INVALID_HANDLE_IA, __VA_ARGS__)
#define CALL_ANY(...) CALL_TRANSLATED(handle_any_object, DAT_INVALID_HANDLE1, __VA_ARGS__)
#define CALL_PZ(...) CALL_OBJECT(DAT_INVALID_HANDLE_PZ, __VA_ARGS__)
#define CALL_LMR(...) CALL_OBJECT(DAT_INVALID_HANDLE_LMR, __VA_ARGS__)
#define CALL_RMR(...) CALL_OBJECT(DAT_INVALID_HANDLE_RMR, __VA_ARGS__)
/* DAT has no subtype for an EVD as such. */
#define CALL_EVD(...) CALL_OBJECT(DAT_INVALID_HANDLE_EVD_REQUEST, __VA_ARGS__)
#define CALL_CNO(...) CALL_OBJECT(DAT_INVALID_HANDLE_CNO, __VA_ARGS__)
#define CALL_EP(...) CALL_OBJECT(DAT_INVALID_HANDLE_EP, __VA_ARGS__)
#define CALL_SRQ(...) CALL_OBJECT(DAT_INVALID_HANDLE_SRQ, __VA_ARGS__)
#define CALL_PSP(...) CALL_OBJECT(DAT_INVALID_HANDLE_PSP, __VA_ARGS__)
#define CALL_RSP(...) CALL_OBJECT(DAT_INVALID_HANDLE_RSP, __VA_ARGS__)
#define CALL_CSP(...) CALL_OBJECT(DAT_INVALID_HANDLE_CSP, __VA_ARGS__)
#define CALL_CR(...) CALL_OBJECT(DAT_INVALID_HANDLE_CR, __VA_ARGS__)

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			DAT_PROVIDER_ATTR *provider_attr)
{
	return CALL_IA(ia_query_func, ia, async_evd, ia_mask, ia_attr, provider_mask,
		       provider_attr);
}

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context)
{
	return CALL_ANY(set_consumer_context_func, handle, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT *context)
{
	return CALL_ANY(get_consumer_context_func, handle, context);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE *type)
{
	return CALL_ANY(get_handle_type_func, handle, type);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE *pz)
{
	return CALL_IA(pz_create_func, ia, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM *param)
{
	return CALL_PZ(pz_query_func, pz, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz)
{
	return CALL_PZ(pz_free_func, pz);
}

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE mem_type, DAT_REGION_DESCRIPTION region,
			  DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
			  DAT_VA_TYPE va_type, DAT_LMR_HANDLE *lmr, DAT_LMR_CONTEXT *lmr_context,
			  DAT_RMR_CONTEXT *rmr_context, DAT_VLEN *registered_length,
			  DAT_VADDR *registered_address)
{
	return CALL_IA(lmr_create_func, ia, mem_type, region, length, pz, privileges, va_type, lmr,
		       lmr_context, rmr_context, registered_length, registered_address);
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM *param)
{
	return CALL_LMR(lmr_query_func, lmr, mask, param);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr)
{
	return CALL_LMR(lmr_free_func, lmr);
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *segments,
				  DAT_VLEN segment_count)
{
	return CALL_IA(lmr_sync_rdma_read_func, ia, segments, segment_count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET *segments,
				   DAT_VLEN segment_count)
{
	return CALL_IA(lmr_sync_rdma_write_func, ia, segments, segment_count);
}

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr)
{
	return CALL_PZ(rmr_create_func, pz, rmr);
}

DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE *rmr)
{
	return CALL_PZ(rmr_create_for_ep_func, pz, rmr);
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM *param)
{
	return CALL_RMR(rmr_query_func, rmr, mask, param);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET *range,
			DAT_MEM_PRIV_FLAGS privileges, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
			DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
			DAT_RMR_CONTEXT *rmr_context)
{
	return CALL_RMR(rmr_bind_func, rmr, lmr, range, privileges, va_type, ep, cookie, flags,
			rmr_context);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr)
{
	return CALL_RMR(rmr_free_func, rmr);
}

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT min_qlen, DAT_CNO_HANDLE cno,
			  DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *evd)
{
	return CALL_IA(evd_create_func, ia, min_qlen, cno, flags, evd);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno)
{
	return CALL_EVD(evd_modify_cno_func, evd, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd)
{
	return CALL_EVD(evd_enable_func, evd);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd)
{
	return CALL_EVD(evd_disable_func, evd);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
			DAT_EVENT *event, DAT_COUNT *remaining)
{
	return CALL_EVD(evd_wait_func, evd, timeout, threshold, event, remaining);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd)
{
	return CALL_EVD(evd_set_unwaitable_func, evd);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd)
{
	return CALL_EVD(evd_clear_unwaitable_func, evd);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	return CALL_EVD(evd_query_func, evd, mask, param);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT min_qlen)
{
	return CALL_EVD(evd_resize_func, evd, min_qlen);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT *event)
{
	return CALL_EVD(evd_post_se_func, evd, event);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT *event)
{
	return CALL_EVD(evd_dequeue_func, evd, event);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd)
{
	return CALL_EVD(evd_free_func, evd);
}

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE *cno)
{
	return CALL_IA(cno_create_func, ia, agent, cno);
}

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD *fd, DAT_CNO_HANDLE *cno)
{
	return CALL_IA(cno_fd_create_func, ia, fd, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent)
{
	return CALL_CNO(cno_modify_agent_func, cno, agent);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM *param)
{
	return CALL_CNO(cno_query_func, cno, mask, param);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE *evd)
{
	return CALL_CNO(cno_wait_func, cno, timeout, evd);
}

DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE *evd)
{
	return CALL_CNO(cno_trigger_func, cno, evd);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno)
{
	return CALL_CNO(cno_free_func, cno);
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
			 DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
			 const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return CALL_IA(ep_create_func, ia, pz, recv_evd, request_evd, connect_evd, attr, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
				  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
				  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR *attr, DAT_EP_HANDLE *ep)
{
	return CALL_IA(ep_create_with_srq_func, ia, pz, recv_evd, request_evd, connect_evd, srq,
		       attr, ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM *param)
{
	return CALL_EP(ep_query_func, ep, mask, param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param)
{
	return CALL_EP(ep_modify_func, ep, mask, param);
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE *state, DAT_BOOLEAN *recv_idle,
			     DAT_BOOLEAN *request_idle)
{
	return CALL_EP(ep_get_status_func, ep, state, recv_idle, request_idle);
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT *buffers_allocated,
			     DAT_COUNT *buffers_span)
{
	return CALL_EP(ep_recv_query_func, ep, buffers_allocated, buffers_span);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft_high, DAT_COUNT hard_high)
{
	return CALL_EP(ep_set_watermark_func, ep, soft_high, hard_high);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep)
{
	return CALL_EP(ep_reset_func, ep);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep)
{
	return CALL_EP(ep_free_func, ep);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
			  DAT_TIMEOUT timeout, DAT_COUNT private_data_size, DAT_PVOID private_data,
			  DAT_QOS qos, DAT_CONNECT_FLAGS flags)
{
	return CALL_EP(ep_connect_func, ep, address, qualifier, timeout, private_data_size,
		       private_data, qos, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE connected_ep, DAT_TIMEOUT timeout,
			      DAT_COUNT private_data_size, DAT_PVOID private_data, DAT_QOS qos)
{
	return CALL_EP(ep_dup_connect_func, ep, connected_ep, timeout, private_data_size,
		       private_data, qos);
}

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
				 DAT_COUNT private_data_size, DAT_PVOID private_data)
{
	return CALL_EP(ep_common_connect_func, ep, address, timeout, private_data_size,
		       private_data);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags)
{
	return CALL_EP(ep_disconnect_func, ep, flags);
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT segment_count, DAT_LMR_TRIPLET *local,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return CALL_EP(ep_post_send_func, ep, segment_count, local, cookie, flags);
}

DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT segment_count,
					    DAT_LMR_TRIPLET *local, DAT_DTO_COOKIE cookie,
					    DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
					    DAT_RMR_CONTEXT rmr_context)
{
	return CALL_EP(ep_post_send_with_invalidate_func, ep, segment_count, local, cookie, flags,
		       invalidate, rmr_context);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT segment_count, DAT_LMR_TRIPLET *local,
			    DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags)
{
	return CALL_EP(ep_post_recv_func, ep, segment_count, local, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT segment_count, DAT_LMR_TRIPLET *local,
				 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				 DAT_COMPLETION_FLAGS flags)
{
	return CALL_EP(ep_post_rdma_read_func, ep, segment_count, local, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET *local,
					DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
					DAT_COMPLETION_FLAGS flags)
{
	return CALL_EP(ep_post_rdma_read_to_rmr_func, ep, local, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT segment_count, DAT_LMR_TRIPLET *local,
				  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET *remote,
				  DAT_COMPLETION_FLAGS flags)
{
	return CALL_EP(ep_post_rdma_write_func, ep, segment_count, local, cookie, remote, flags);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR *attr,
			  DAT_SRQ_HANDLE *srq)
{
	return CALL_IA(srq_create_func, ia, pz, attr, srq);
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM *param)
{
	return CALL_SRQ(srq_query_func, srq, mask, param);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT max_recv_dtos)
{
	return CALL_SRQ(srq_resize_func, srq, max_recv_dtos);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark)
{
	return CALL_SRQ(srq_set_lw_func, srq, low_watermark);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT segment_count, DAT_LMR_TRIPLET *local,
			     DAT_DTO_COOKIE cookie)
{
	return CALL_SRQ(srq_post_recv_func, srq, segment_count, local, cookie);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq)
{
	return CALL_SRQ(srq_free_func, srq);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
			  DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *psp)
{
	return CALL_IA(psp_create_func, ia, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL *qualifier, DAT_EVD_HANDLE evd,
			      DAT_PSP_FLAGS flags, DAT_PSP_HANDLE *psp)
{
	return CALL_IA(psp_create_any_func, ia, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM *param)
{
	return CALL_PSP(psp_query_func, psp, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp)
{
	return CALL_PSP(psp_free_func, psp);
}

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
			  DAT_EVD_HANDLE evd, DAT_RSP_HANDLE *rsp)
{
	return CALL_IA(rsp_create_func, ia, qualifier, ep, evd, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM *param)
{
	return CALL_RSP(rsp_query_func, rsp, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp)
{
	return CALL_RSP(rsp_free_func, rsp);
}

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM *comm, DAT_IA_ADDRESS_PTR address,
			  DAT_EVD_HANDLE evd, DAT_CSP_HANDLE *csp)
{
	return CALL_IA(csp_create_func, ia, comm, address, evd, csp);
}

DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM *param)
{
	return CALL_CSP(csp_query_func, csp, mask, param);
}

DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp)
{
	return CALL_CSP(csp_free_func, csp);
}

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM *param)
{
	return CALL_CR(cr_query_func, cr, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_data_size,
			 DAT_PVOID private_data)
{
	return CALL_CR(cr_accept_func, cr, ep, private_data_size, private_data);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT private_data_size, DAT_PVOID private_data)
{
	return CALL_CR(cr_reject_func, cr, private_data_size, private_data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier)
{
	return CALL_CR(cr_handoff_func, cr, qualifier);
}
