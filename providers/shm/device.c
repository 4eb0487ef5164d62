/* SPDX-License-Identifier: BSD-2-Clause */
/* The shared-memory adapter: what it is, and what it can do. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* After every adapter that can reach another host, since MPIs take the first that opens. */
#define DISCOVERY_RANK 20000

#define OBJECTS_MAX (1 << 20)
#define QUEUE_DEPTH_MAX (1 << 16)
#define EVD_LENGTH_MAX (1 << 20)
#define READS_MAX 128
#define MESSAGE_SIZE_MAX (1U << 31)

static const DAT_SETTING_WORD switch_words[] = { { "off", 0 }, { "on", 1 }, { NULL, 0 } };

static const DAT_SETTING cma_setting = {
	.name = "DAPL_SHM_CMA",
	.help = "copy straight between processes, where the kernel allows it",
	.kind = DAT_SETTING_NUMBER,
	.default_value = 1,
	.maximum = 1,
	.words = switch_words,
};

static const DAT_SETTING *const settings[] = { &cma_setting, NULL };
static const DAT_SETTING *const *const setting_groups[] = { settings, NULL };

static const struct dapl_device_info abilities = {
	.attr = {
		.adapter_name = "shm",
		.max_eps = OBJECTS_MAX,
		.max_dto_per_ep = QUEUE_DEPTH_MAX,
		.max_rdma_read_per_ep_in = READS_MAX,
		.max_rdma_read_per_ep_out = READS_MAX,
		.max_evds = OBJECTS_MAX,
		.max_evd_qlen = EVD_LENGTH_MAX,
		.max_iov_segments_per_dto = SHM_SEGMENTS_MAX,
		.max_lmrs = SHM_KEYS - 1,
		.max_lmr_block_size = UINT32_MAX,
		.max_lmr_virtual_address = UINTPTR_MAX,
		.max_pzs = OBJECTS_MAX,
		.max_message_size = MESSAGE_SIZE_MAX,
		.max_rdma_size = MESSAGE_SIZE_MAX,
		.max_rmrs = SHM_KEYS - 2,
		.max_rmr_target_address = UINTPTR_MAX,
		.max_srqs = OBJECTS_MAX,
		.max_ep_per_srq = OBJECTS_MAX,
		.max_recv_per_srq = OBJECTS_MAX,
		.max_iov_segments_per_rdma_read = SHM_SEGMENTS_MAX,
		.max_iov_segments_per_rdma_write = SHM_SEGMENTS_MAX,
		.max_rdma_read_in = READS_MAX * OBJECTS_MAX,
		.max_rdma_read_out = READS_MAX * OBJECTS_MAX,
		.max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
		.max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
		.zb_supported = DAT_TRUE,
	},
	.connect_data_max = SHM_PRIVATE_DATA_MAX,
	.accept_data_max = SHM_PRIVATE_DATA_MAX,
	.reject_data_max = SHM_PRIVATE_DATA_MAX,
	.atomics = true,
	.immediate_data = true,
	.ep_regions = true,
};

static void discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	offer(discovery, &(DAT_ADAPTER_OFFER){ "ofa-v2-shm", "", DISCOVERY_RANK });
}

static void device_close(struct dapl_device *device)
{
	while (device->spare_regions) {
		struct dapl_region *region = device->spare_regions;

		device->spare_regions = region->next_spare;
		free(region);
	}
	if (device->board)
		munmap(device->board, sizeof(*device->board));
	if (device->board_fd >= 0)
		close(device->board_fd);
	free(device);
}

static DAT_RETURN device_open(struct dapl_adapter *adapter, const char *ia_params,
			      struct dapl_device_info *info, struct dapl_device **result)
{
	const DAT_RETURN no_memory = DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	struct dapl_device *device = calloc(1, sizeof(*device));

	(void)ia_params;
	if (!device)
		return dapl_open_failed(no_memory, "out of memory");
	device->board_fd = shm_file_create("dapl-board", sizeof(*device->board));
	if (device->board_fd >= 0)
		device->board = shm_file_map(device->board_fd, sizeof(*device->board),
					     PROT_READ | PROT_WRITE);
	if (!device->board) {
		dapl_open_failed(no_memory, "cannot create shared memory: %s", strerror(errno));
		device_close(device);
		return no_memory;
	}
	list_init(&device->hot);
	list_init(&device->cold);
	list_init(&device->peers);
	device->adapter = adapter;
	/* Copies are claimed through 64-bit words that both processes change. */
	device->use_cma = DAPL_STORES_64_BITS_WHOLE && setting_number(&cma_setting);
	device->address = shm_host_address();
	shm_set_attention(device, false);

	*info = abilities;
	info->address.ipv4 = device->address;
	dapl_describe(adapter, "DAT_IB_TRANSPORT_MTU", "%u", SHM_PAYLOAD_MAX / 2);
	dapl_describe(adapter, "DAT_IB_PORT_STATUS", "ACTIVE");
	*result = device;
	return DAT_SUCCESS;
}

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "SHM",
	.settings = setting_groups,
	.discover = discover,
	.open = device_open,
	.close = device_close,
	.listen = shm_listen,
	.unlisten = shm_unlisten,
	.connect = shm_connect,
	.accept = shm_accept,
	.reject = shm_reject,
	.link_close = shm_link_close,
};

const struct dapl_data_ops dapl_data_ops = {
	.domain_create = shm_domain_create,
	.domain_destroy = shm_domain_destroy,
	.region_create = shm_region_create,
	.region_destroy = shm_region_destroy,
	.progress = shm_progress,
	.sweep = shm_sweep,
	.set_attention = shm_set_attention,
	.shared_create = shm_shared_create,
	.shared_destroy = shm_shared_destroy,
	.shared_post = shm_shared_post,
	.channel_create = shm_channel_create,
	.channel_destroy = shm_channel_destroy,
};
