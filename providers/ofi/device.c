/* SPDX-License-Identifier: BSD-2-Clause */
/* The libfabric adapter: what it is, and what it can do. */
#include "dapl/inet.h"
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

/* After every RDMA port, and before shared memory. */
#define DISCOVERY_RANK 10000

#define KEY_TABLE_SIZE (SWRC_KEYS * sizeof(struct swrc_key))

static const DAT_SETTING netdev_setting = {
	.name = "DAPL_OFI_NETDEV",
	.help = "the network interface of an adapter whose entry names none",
	.kind = DAT_SETTING_TEXT,
};

static const DAT_SETTING timeout_setting = {
	.name = "DAPL_OFI_TIMEOUT",
	.help = "seconds after which a silent host, or a fabric that delivers nothing, breaks a "
		"connection",
	.kind = DAT_SETTING_NUMBER,
	.default_value = 30,
	.minimum = 2,
	.maximum = 3600,
};

static const DAT_SETTING *const settings[] = { &netdev_setting, &timeout_setting, NULL };
static const DAT_SETTING *const *const setting_groups[] = { settings, NULL };

static const char *default_interface(const struct ifaddrs *all)
{
	return setting_text(&netdev_setting) ?: inet_default_interface(all);
}

/* A host with no network is better served by shared memory. */
static void discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	if (default_interface(all))
		offer(discovery, &(DAT_ADAPTER_OFFER){ "ofa-v2-tcp", "tcp", DISCOVERY_RANK });
	freeifaddrs(all);
}

static DAT_RETURN choose_address(struct ofi_device *device, const char *named)
{
	const char *interface;
	struct ifaddrs *all;
	DAT_RETURN status;

	if (getifaddrs(&all))
		return dapl_open_failed(DAPL_NO_ADDRESS, "cannot list the network interfaces: %s",
					strerror(errno));
	interface = *named ? named : default_interface(all);
	if (interface) {
		status = inet_address_of(all, interface, &device->address);
		snprintf(device->interface, sizeof(device->interface), "%.*s", IF_NAMESIZE - 1,
			 interface);
	} else {
		status = dapl_open_failed(DAPL_NO_ADDRESS,
					  "no interface but loopback has an IPv4 address; name one "
					  "in ia_params or DAPL_OFI_NETDEV");
	}
	freeifaddrs(all);
	return status;
}

static void describe(const struct ofi_device *device, const char *provider,
		     struct dapl_device_info *info)
{
	struct dapl_adapter *adapter = device->swrc.base.adapter;
	const struct fi_info *chosen = device->fabric.info;
	const uint32_t version = libfabric.version();

	info->address = device->address;
	info->single_worker = true;
	snprintf(info->attr.vendor_name, sizeof(info->attr.vendor_name), "libfabric");
	snprintf(info->attr.adapter_name, sizeof(info->attr.adapter_name), "%s/%s", provider,
		 device->interface);
	dapl_describe(adapter, "DAT_IB_TRANSPORT_MTU", "%u", device->fabric.mtu);
	dapl_describe(adapter, "DAT_IB_PORT_STATUS", "ACTIVE");
	dapl_describe(adapter, "DAT_OFI_VERSION", "%u.%u", FI_MAJOR(version), FI_MINOR(version));
	dapl_describe(adapter, "DAT_OFI_PROVIDER", "%s", chosen->fabric_attr->prov_name);
	dapl_describe(adapter, "DAT_OFI_DOMAIN", "%s", chosen->domain_attr->name);
	dapl_describe(adapter, "DAT_OFI_WAKES_BY", "%s",
		      device->watch.loop ? "DESCRIPTOR" : "TIMER");
}

/* A stub: no peer copies to or from the consumer's memory. */
static void revoke_key(struct swrc_device *, uint32_t)
{
}

static struct ofi_device *device_create(struct dapl_adapter *adapter, struct dapl_device_info *info)
{
	struct ofi_device *device = calloc(1, sizeof(*device));
	struct swrc_key *keys;

	if (!device)
		return NULL;
	keys = mmap(NULL, KEY_TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	if (keys == MAP_FAILED) {
		free(device);
		return NULL;
	}
	/* Keys are scattered, so with huge pages a few of them would make all of it resident. */
	madvise(keys, KEY_TABLE_SIZE, MADV_NOHUGEPAGE);
	device->swrc = (struct swrc_device){ .keys = keys,
					     .keys_max = SWRC_KEYS,
					     .random_keys = true,
					     .qp_size = sizeof(struct ofi_qp),
					     .revoke = revoke_key };
	swrc_device_init(&device->swrc, adapter, info);
	sockcm_init(&device->cm, &ofi_codec, &device->swrc.base, setting_number(&timeout_setting));
	list_init(&device->ack_pending);
	ofi_probes_init(device);
	return device;
}

static void device_free(struct ofi_device *device)
{
	swrc_device_destroy(&device->swrc);
	munmap(device->swrc.keys, KEY_TABLE_SIZE);
	table_release(&device->qps);
	free(device);
}

static DAT_RETURN open_fabric(struct ofi_device *device, const char *provider)
{
	DAT_RETURN status;

	if (getentropy(&device->generation, sizeof(device->generation)))
		return dapl_open_failed(DAPL_NO_DEVICE, "cannot get random numbers: %s",
					strerror(errno));
	status = ofi_fabric_open(&device->fabric, provider, &device->address);
	if (status)
		ofi_fabric_close(&device->fabric);
	return status;
}

static DAT_RETURN device_open(struct dapl_adapter *adapter, const char *ia_params,
			      struct dapl_device_info *info, struct dapl_device **result)
{
	char provider[64] = "tcp", interface[64] = "", excess;
	struct ofi_device *device;
	DAT_RETURN status;

	if (sscanf(ia_params, "%63s %63s %c", provider, interface, &excess) > 2)
		return dapl_open_failed(DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1),
					"ia_params is \"%s\"; write a libfabric provider, then a "
					"network interface if need be",
					ia_params);
	device = device_create(adapter, info);
	if (!device)
		return dapl_open_failed(DAPL_NO_MEMORY, "out of memory");
	status = choose_address(device, interface) ?: open_fabric(device, provider);
	if (status) {
		device_free(device);
		return status;
	}
	ofi_acks_init();
	ofi_progress_init(device);
	describe(device, provider, info);
	*result = &device->swrc.base;
	return DAT_SUCCESS;
}

static void device_close(struct dapl_device *base)
{
	struct ofi_device *device = ofi_device(base);

	ofi_progress_destroy(device);
	dapl_timer_stop(base->loop, &device->probe_timer);
	ofi_cm_linger(device);
	sockcm_destroy(&device->cm);
	ofi_fabric_close(&device->fabric);
	device_free(device);
}

struct sockcm *sockcm_of(struct dapl_device *device)
{
	return &ofi_device(device)->cm;
}

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "OFI",
	.settings = setting_groups,
	.discover = discover,
	.open = device_open,
	.close = device_close,
	SOCKCM_OPS,
};

const struct dapl_data_ops dapl_data_ops = {
	SWRC_DATA_OPS,
	.worker_size = sizeof(struct dapl_worker),
	.worker_init = ofi_worker_init,
	.worker_merge = ofi_worker_merge,
	.worker_arm = ofi_worker_arm,
	.worker_sweep = ofi_worker_sweep,
};
