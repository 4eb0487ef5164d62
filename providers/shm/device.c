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

static void discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	offer(discovery, &(DAT_ADAPTER_OFFER){ "ofa-v2-shm", "", DISCOVERY_RANK });
}

static void device_close(struct dapl_device *device)
{
	while (device->spare_mrs) {
		struct dapl_mr *mr = device->spare_mrs;

		device->spare_mrs = mr->next_spare;
		free(mr);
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
	if (device->board_fd >= 0 && (device->board_inode = shm_file_inode(device->board_fd)))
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
	shm_set_poll_mode(device, false);

	*info = dapl_software_abilities;
	snprintf(info->attr.adapter_name, sizeof(info->attr.adapter_name), "shm");
	info->attr.max_lmrs = SHM_KEYS - 1;
	info->attr.max_rmrs = SHM_KEYS - 2;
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
	.cm_id_close = shm_cm_id_close,
};

const struct dapl_data_ops dapl_data_ops = {
	.pd_create = shm_pd_create,
	.pd_destroy = shm_pd_destroy,
	.mr_create = shm_mr_create,
	.mr_destroy = shm_mr_destroy,
	.progress = shm_progress,
	.sweep = shm_sweep,
	.set_polling = shm_set_poll_mode,
	.srq_create = shm_shared_create,
	.srq_destroy = shm_shared_destroy,
	.srq_post_recv = shm_shared_post,
	.qp_create = shm_qp_create,
	.qp_destroy = shm_qp_destroy,
	.send_eager = shm_send_at_once,
};
