/* SPDX-License-Identifier: BSD-2-Clause */
/* The software device: its limits, its protection domains, and stubs for what it does not have. */
#include "providers/swrc/swrc.h"

#include <errno.h>
#include <stdlib.h>

#define OBJECTS_MAX (1 << 20)
#define QUEUE_DEPTH_MAX (1 << 16)
#define EVD_LENGTH_MAX (1 << 20)
#define READS_MAX 128
#define MESSAGE_SIZE_MAX (1U << 31)

static const struct dapl_device_info abilities = {
	.attr = {
		.max_eps = OBJECTS_MAX,
		.max_dto_per_ep = QUEUE_DEPTH_MAX,
		.max_rdma_read_per_ep_in = READS_MAX,
		.max_rdma_read_per_ep_out = READS_MAX,
		.max_evds = OBJECTS_MAX,
		.max_evd_qlen = EVD_LENGTH_MAX,
		.max_iov_segments_per_dto = SWRC_SEGMENTS_MAX,
		.max_lmr_block_size = UINT32_MAX,
		.max_lmr_virtual_address = UINTPTR_MAX,
		.max_pzs = OBJECTS_MAX,
		.max_message_size = MESSAGE_SIZE_MAX,
		.max_rdma_size = MESSAGE_SIZE_MAX,
		.max_rmr_target_address = UINTPTR_MAX,
		.max_srqs = OBJECTS_MAX,
		.max_ep_per_srq = OBJECTS_MAX,
		.max_recv_per_srq = OBJECTS_MAX,
		.max_iov_segments_per_rdma_read = SWRC_SEGMENTS_MAX,
		.max_iov_segments_per_rdma_write = SWRC_SEGMENTS_MAX,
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

void swrc_device_init(struct swrc_device *device, struct dapl_adapter *adapter,
		      struct dapl_device_info *info)
{
	dapl_device_init(&device->base, adapter);
	pthread_mutex_init(&device->mutex, NULL);
	*info = abilities;
	/* Entry 0 stays empty, and an RMR needs an LMR. */
	info->attr.max_lmrs = (DAT_COUNT)device->keys_max - 1;
	info->attr.max_rmrs = (DAT_COUNT)device->keys_max - 2;
}

void swrc_device_destroy(struct swrc_device *device)
{
	swrc_spare_mrs_free(device);
	pthread_mutex_destroy(&device->mutex);
}

uint32_t swrc_next_number(struct swrc_device *device)
{
	if (!++device->last_number)
		device->last_number++;
	return device->last_number;
}

int swrc_pd_create(struct dapl_device *device, struct dapl_pd **result)
{
	struct swrc_pd *pd = malloc(sizeof(*pd));

	if (!pd)
		return ENOMEM;
	*pd = (struct swrc_pd){ .base.device = device,
				.number = swrc_next_number(swrc_device(device)) };
	list_init(&pd->qps);
	*result = &pd->base;
	return 0;
}

void swrc_pd_destroy(struct dapl_pd *pd)
{
	free(container_of(pd, struct swrc_pd, base));
}

int swrc_mw_create(struct dapl_pd *, bool, struct dapl_mw **)
{
	return EOPNOTSUPP;
}

void swrc_mw_destroy(struct dapl_mw *)
{
}

int swrc_cq_create(struct dapl_device *, struct dapl_evd *, uint32_t, struct dapl_cq **cq)
{
	*cq = NULL;
	return 0;
}

void swrc_cq_destroy(struct dapl_cq *)
{
}

void swrc_cq_arm(struct dapl_cq *, bool)
{
}

enum dapl_polled dapl_cq_poll(struct dapl_cq *)
{
	return DAPL_POLLED_NONE;
}

/* The core holds an SRQ's receives, and so enforces its depth and sees it run low. */
int swrc_srq_resize(struct dapl_device_srq *, uint32_t)
{
	return 0;
}

void swrc_srq_arm_limit(struct dapl_device_srq *, uint32_t)
{
}

void swrc_atfork_child(const struct dapl_device *)
{
}

void swrc_read_counters(struct dapl_device *, uint64_t[DCNT_IA_ALL_COUNTERS])
{
}
