/* SPDX-License-Identifier: BSD-2-Clause */
/* The shared-memory adapter: what it is, and what it can do. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <stdio.h>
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

static void device_close(struct dapl_device *base)
{
	struct shm_device *device = shm_device(base);

	sockcm_destroy(&device->cm);
	swrc_device_destroy(&device->base);
	shm_guard_destroy(device->guard);
	munmap(device->segment, sizeof(*device->segment));
	close(device->segment_fd);
	shm_spare_fd_close(device);
	free(device);
}

/* Under a low `ulimit -f` the table has fewer keys. */
static DAT_RETURN create_segment(struct shm_device *device)
{
	const size_t size = MIN(sizeof(*device->segment), shm_segment_size_max());
	int error;

	if (size < sizeof(struct shm_connection_segment))
		return dapl_open_failed(DAPL_NO_MEMORY,
					"shared memory needs files of %zu KiB; raise ulimit -f",
					sizeof(struct shm_connection_segment) / 1024);
	device->segment_fd = shm_segment_create("dapl-keys", size);
	if (device->segment_fd >= 0)
		device->segment =
			shm_adapter_segment_map(device->segment_fd, PROT_READ | PROT_WRITE);
	if (!device->segment) {
		error = errno;
		if (device->segment_fd >= 0)
			close(device->segment_fd);
		dapl_open_failed(DAPL_NO_MEMORY, "cannot create shared memory: %s",
				 strerror(error));
		return DAPL_NO_MEMORY;
	}
	device->segment->pid = getpid();
	device->base.keys = device->segment->keys;
	device->base.keys_max = (uint32_t)((size - offsetof(struct shm_adapter_segment, keys)) /
					   sizeof(struct swrc_key));
	return DAT_SUCCESS;
}

static DAT_RETURN device_open(struct dapl_adapter *adapter, const char *,
			      struct dapl_device_info *info, struct dapl_device **result)
{
	struct shm_device *device = calloc(1, sizeof(*device));
	DAT_RETURN status;

	if (!device)
		return dapl_open_failed(DAPL_NO_MEMORY, "out of memory");
	status = create_segment(device);
	if (status) {
		free(device);
		return status;
	}
	device->base.qp_size = sizeof(struct shm_qp);
	device->base.revoke = shm_revoke_key;
	swrc_device_init(&device->base, adapter, info);
	sockcm_init(&device->cm, &shm_codec, &device->base.base, 0);
	list_init(&device->peers);
	device->guard = setting_number(&cma_setting) ? shm_guard_create() : NULL;
	device->spare_fd = -1;
	shm_spare_fd_open(device);
	device->address = shm_host_address();

	snprintf(info->attr.adapter_name, sizeof(info->attr.adapter_name), "shm");
	info->address.ipv4 = device->address;
	dapl_describe(adapter, "DAT_IB_TRANSPORT_MTU", "%u", SHM_MTU - SWRC_TAIL);
	dapl_describe(adapter, "DAT_IB_PORT_STATUS", "ACTIVE");
	*result = &device->base.base;
	return DAT_SUCCESS;
}

struct sockcm *sockcm_of(struct dapl_device *device)
{
	return &shm_device(device)->cm;
}

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "SHM",
	.if_unreachable =
		"shared memory reaches only this host, so use an RDMA adapter or ofa-v2-tcp",
	.settings = setting_groups,
	.discover = discover,
	.open = device_open,
	.close = device_close,
	SOCKCM_OPS,
};

const struct dapl_data_ops dapl_data_ops = {
	SWRC_DATA_OPS,
	.worker_size = sizeof(struct shm_worker),
	.worker_init = shm_worker_init,
	.worker_merge = shm_worker_merge,
	.worker_arm = shm_worker_arm,
	.worker_sweep = shm_worker_sweep,
};
