/* SPDX-License-Identifier: BSD-2-Clause */
/* The provider's side of each DAT call: dat_NAME() arrives as dapl_NAME(). */
#ifndef DAPL_CALLS_H
#define DAPL_CALLS_H

#include <dat2/udat.h>

#include <dat2/dat_registry.h>
#include <stdarg.h>

/* clang-format off */
#define DAPL_FOR_EACH_CALL(CALL)                                                                   \
	CALL(ia_query) CALL(ia_close)                                                              \
	CALL(set_consumer_context) CALL(get_consumer_context) CALL(get_handle_type)                \
	CALL(pz_create) CALL(pz_query) CALL(pz_free)                                               \
	CALL(lmr_create) CALL(lmr_query) CALL(lmr_free)                                            \
	CALL(lmr_sync_rdma_read) CALL(lmr_sync_rdma_write)                                         \
	CALL(rmr_create) CALL(rmr_create_for_ep) CALL(rmr_query) CALL(rmr_bind) CALL(rmr_free)     \
	CALL(cno_create) CALL(cno_fd_create) CALL(cno_modify_agent) CALL(cno_query)                \
	CALL(cno_wait) CALL(cno_trigger) CALL(cno_free)                                            \
	CALL(evd_create) CALL(evd_query) CALL(evd_modify_cno) CALL(evd_enable) CALL(evd_disable)   \
	CALL(evd_set_unwaitable) CALL(evd_clear_unwaitable) CALL(evd_resize) CALL(evd_post_se)     \
	CALL(evd_dequeue) CALL(evd_wait) CALL(evd_free)                                            \
	CALL(ep_create) CALL(ep_create_with_srq) CALL(ep_query) CALL(ep_modify)                    \
	CALL(ep_get_status) CALL(ep_recv_query) CALL(ep_set_watermark) CALL(ep_reset)              \
	CALL(ep_free)                                                                              \
	CALL(ep_connect) CALL(ep_dup_connect) CALL(ep_common_connect) CALL(ep_disconnect)          \
	CALL(ep_post_send) CALL(ep_post_send_with_invalidate) CALL(ep_post_recv)                   \
	CALL(ep_post_rdma_read) CALL(ep_post_rdma_read_to_rmr) CALL(ep_post_rdma_write)            \
	CALL(srq_create) CALL(srq_query) CALL(srq_resize) CALL(srq_set_lw) CALL(srq_post_recv)     \
	CALL(srq_free)                                                                             \
	CALL(psp_create) CALL(psp_create_any) CALL(psp_query) CALL(psp_free)                       \
	CALL(rsp_create) CALL(rsp_query) CALL(rsp_free)                                            \
	CALL(csp_create) CALL(csp_query) CALL(csp_free)                                            \
	CALL(cr_query) CALL(cr_accept) CALL(cr_reject) CALL(cr_handoff)
/* clang-format on */

#define DAPL_DECLARE_CALL(name) typeof(dat_##name) dapl_##name;
DAPL_FOR_EACH_CALL(DAPL_DECLARE_CALL)

DAT_RETURN dapl_ia_open(DAT_NAME_PTR name, DAT_COUNT async_length, DAT_EVD_HANDLE *async_evd,
			DAT_IA_HANDLE *handle);
DAT_RETURN dapl_ia_related(DAT_IA_HANDLE handle, DAT_NAME_PTR name, DAT_BOOLEAN *related);
DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments);

extern const DAT_PROVIDER dapl_calls;

#endif
