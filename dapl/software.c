/* SPDX-License-Identifier: BSD-2-Clause */
/* The attributes of a transport that no hardware limits. */
#include "dapl/software.h"

#define OBJECTS_MAX (1 << 20)
#define QUEUE_DEPTH_MAX (1 << 16)
#define EVD_LENGTH_MAX (1 << 20)
#define READS_MAX 128
#define MESSAGE_SIZE_MAX (1U << 31)

const struct dapl_device_info dapl_software_abilities = {
	.attr = {
		.max_eps = OBJECTS_MAX,
		.max_dto_per_ep = QUEUE_DEPTH_MAX,
		.max_rdma_read_per_ep_in = READS_MAX,
		.max_rdma_read_per_ep_out = READS_MAX,
		.max_evds = OBJECTS_MAX,
		.max_evd_qlen = EVD_LENGTH_MAX,
		.max_iov_segments_per_dto = DAPL_SOFTWARE_SEGMENTS,
		.max_lmrs = OBJECTS_MAX,
		.max_lmr_block_size = UINT32_MAX,
		.max_lmr_virtual_address = UINTPTR_MAX,
		.max_pzs = OBJECTS_MAX,
		.max_message_size = MESSAGE_SIZE_MAX,
		.max_rdma_size = MESSAGE_SIZE_MAX,
		.max_rmrs = OBJECTS_MAX,
		.max_rmr_target_address = UINTPTR_MAX,
		.max_srqs = OBJECTS_MAX,
		.max_ep_per_srq = OBJECTS_MAX,
		.max_recv_per_srq = OBJECTS_MAX,
		.max_iov_segments_per_rdma_read = DAPL_SOFTWARE_SEGMENTS,
		.max_iov_segments_per_rdma_write = DAPL_SOFTWARE_SEGMENTS,
		.max_rdma_read_in = READS_MAX * OBJECTS_MAX,
		.max_rdma_read_out = READS_MAX * OBJECTS_MAX,
		.max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
		.max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
		.zb_supported = DAT_TRUE,
	},
	.connect_data_max = DAPL_PRIVATE_DATA_MAX,
	.accept_data_max = DAPL_PRIVATE_DATA_MAX,
	.reject_data_max = DAPL_PRIVATE_DATA_MAX,
	.atomics = true,
	.immediate_data = true,
	.ep_mrs = true,
};
