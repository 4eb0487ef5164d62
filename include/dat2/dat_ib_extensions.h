/* SPDX-License-Identifier: BSD-2-Clause */
/* The InfiniBand extension: atomics, immediate data, datagrams and query-only opens. */
#ifndef DAT2_DAT_IB_EXTENSIONS_H
#define DAT2_DAT_IB_EXTENSIONS_H

#include <dat2/dat_ib_collectives.h>
#include <dat2/dat_ib_counters.h>
#include <dat2/dat_ib_operations.h>

#define DAT_IB_EXTENSION_VERSION 209

/* Named provider attributes, whose value is "TRUE" where the operation works. */
#define DAT_IB_ATTR_FETCH_AND_ADD "DAT_IB_FETCH_AND_ADD"
#define DAT_IB_ATTR_CMP_AND_SWAP "DAT_IB_CMP_AND_SWAP"
#define DAT_IB_ATTR_IMMED_DATA "DAT_IB_IMMED_DATA"
#define DAT_IB_ATTR_UD "DAT_IB_UD"

/* Atomics act on eight aligned bytes, and store the earlier value in the local segment. */
#define dat_ib_post_fetch_and_add(ep, addend, local, cookie, remote, flags)                  \
	dat_extension_op((DAT_EP_HANDLE)(ep), DAT_IB_FETCH_AND_ADD_OP, (DAT_UINT64)(addend), \
			 (DAT_LMR_TRIPLET *)(local), cookie, (DAT_RMR_TRIPLET *)(remote),    \
			 (DAT_COMPLETION_FLAGS)(flags))

#define dat_ib_post_cmp_and_swap(ep, expected, desired, local, cookie, remote, flags)         \
	dat_extension_op((DAT_EP_HANDLE)(ep), DAT_IB_CMP_AND_SWAP_OP, (DAT_UINT64)(expected), \
			 (DAT_UINT64)(desired), (DAT_LMR_TRIPLET *)(local), cookie,           \
			 (DAT_RMR_TRIPLET *)(remote), (DAT_COMPLETION_FLAGS)(flags))

/* The target gets @value in an event, which uses up one receive. */
#define dat_ib_post_rdma_write_immed(ep, segment_count, local, cookie, remote, value, flags) \
	dat_extension_op((DAT_EP_HANDLE)(ep), DAT_IB_RDMA_WRITE_IMMED_OP,                    \
			 (DAT_COUNT)(segment_count), (DAT_LMR_TRIPLET *)(local), cookie,     \
			 (DAT_RMR_TRIPLET *)(remote), (DAT_UINT32)(value),                   \
			 (DAT_COMPLETION_FLAGS)(flags))

/* A datagram's payload starts 40 bytes into the buffer that receives it. */
#define dat_ib_post_send_ud(ep, segment_count, local, destination, cookie, flags)                 \
	dat_extension_op((DAT_EP_HANDLE)(ep), DAT_IB_UD_SEND_OP, (DAT_COUNT)(segment_count),      \
			 (DAT_LMR_TRIPLET *)(local), (DAT_IB_ADDR_HANDLE *)(destination), cookie, \
			 (DAT_COMPLETION_FLAGS)(flags))

#define dat_ib_post_recv_ud dat_ep_post_recv

#define dat_ib_ud_cm_free(ep, context) \
	dat_extension_op((DAT_EP_HANDLE)(ep), DAT_IB_UD_CM_FREE_OP, (DAT_CONTEXT)(context))

#define dat_ib_ud_ah_free(ep, destination)                          \
	dat_extension_op((DAT_EP_HANDLE)(ep), DAT_IB_UD_AH_FREE_OP, \
			 (DAT_IB_ADDR_HANDLE *)(destination))

/* Reads an adapter's attributes without starting it. The handle is good only for closing. */
#define dat_ib_open_query(name, handle, ia_mask, ia_attr, provider_mask, provider_attr)     \
	dat_extension_op(DAT_HANDLE_NULL, DAT_IB_OPEN_QUERY_OP, (const char *)(name),       \
			 (DAT_HANDLE *)(handle), (DAT_IA_ATTR_MASK)(ia_mask),               \
			 (DAT_IA_ATTR *)(ia_attr), (DAT_PROVIDER_ATTR_MASK)(provider_mask), \
			 (DAT_PROVIDER_ATTR *)(provider_attr))

#define dat_ib_close_query(handle) dat_extension_op((DAT_HANDLE)(handle), DAT_IB_CLOSE_QUERY_OP)

/* Names the type of a status, the extension's own included. */
static __inline__ DAT_RETURN dat_strerror_extension(DAT_IB_RETURN status, const char **name)
{
	if (DAT_GET_TYPE(status) != DAT_IB_ERR)
		return dat_strerror((DAT_RETURN)status, name, NULL);
	*name = "DAT_IB_ERR";
	return DAT_SUCCESS;
}

/* Names the status of an event. Success is a blank. */
static __inline__ DAT_RETURN dat_strerror_ext_status(DAT_IB_STATUS status, const char **name)
{
	if (status == DAT_OP_SUCCESS) {
		*name = " ";
	} else if (status == DAT_IB_OP_ERR) {
		*name = "DAT_IB_OP_ERR";
	} else if (status == DAT_IB_COLL_COMP_ERR) {
		*name = "DAT_IB_COLL_COMP_ERR";
	} else {
		*name = "unknown extension status";
		return DAT_INVALID_PARAMETER;
	}
	return DAT_SUCCESS;
}

#endif
