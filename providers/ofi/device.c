/* SPDX-License-Identifier: BSD-2-Clause */
/* The libfabric adapter: what it is, and what it can do. */
#include "dapl/inet.h"
#include "providers/ofi/ofi.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* After every RDMA port, and before shared memory. */
#define DISCOVERY_RANK 10000

static const DAT_SETTING netdev_setting = {
	.name = "DAPL_OFI_NETDEV",
	.help = "the network interface of an adapter whose entry names none",
	.kind = DAT_SETTING_TEXT,
};

static const DAT_SETTING timeout_setting = {
	.name = "DAPL_OFI_TIMEOUT",
	.help = "seconds of silence from a peer's host after which its connections break",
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

static DAT_RETURN choose_address(struct dapl_device *device, const char *named)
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

static void describe(const struct dapl_device *device, const char *provider,
		     struct dapl_device_info *info)
{
	const struct fi_info *chosen = device->fabric.info;
	const uint32_t version = libfabric.version();

	*info = dapl_software_abilities;
	snprintf(info->attr.vendor_name, sizeof(info->attr.vendor_name), "libfabric");
	info->address = device->address;
	snprintf(info->attr.adapter_name, sizeof(info->attr.adapter_name), "%s/%s", provider,
		 device->interface);
	dapl_describe(device->adapter, "DAT_IB_TRANSPORT_MTU", "%u", device->fabric.payload_max);
	dapl_describe(device->adapter, "DAT_IB_PORT_STATUS", "ACTIVE");
	dapl_describe(device->adapter, "DAT_OFI_VERSION", "%u.%u", FI_MAJOR(version),
		      FI_MINOR(version));
	dapl_describe(device->adapter, "DAT_OFI_PROVIDER", "%s", chosen->fabric_attr->prov_name);
	dapl_describe(device->adapter, "DAT_OFI_DOMAIN", "%s", chosen->domain_attr->name);
	dapl_describe(device->adapter, "DAT_OFI_WAKES_BY", "%s",
		      device->watch.adapter ? "DESCRIPTOR" : "TIMER");
}

static void device_close(struct dapl_device *device)
{
	ofi_cm_ids_finish(device);
	dapl_timer_stop(&device->tick);
	dapl_watch_stop(&device->watch);
	ofi_fabric_close(&device->fabric);
	table_release(&device->qps);
	table_release(&device->mrs);
	free(device);
}

static DAT_RETURN device_open(struct dapl_adapter *adapter, const char *ia_params,
			      struct dapl_device_info *info, struct dapl_device **result)
{
	char provider[64] = "tcp", interface[64] = "", excess;
	struct dapl_device *device;
	DAT_RETURN status;

	if (sscanf(ia_params, "%63s %63s %c", provider, interface, &excess) > 2)
		return dapl_open_failed(DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1),
					"ia_params is \"%s\"; write a libfabric provider, then a "
					"network interface if need be",
					ia_params);
	device = calloc(1, sizeof(*device));
	if (!device)
		return dapl_open_failed(OFI_NO_MEMORY, "out of memory");
	device->adapter = adapter;
	device->timeout = setting_number(&timeout_setting);
	list_init(&device->lingering);
	ofi_fabric_init(&device->fabric, device->timeout * DAPL_SECOND);

	status = choose_address(device, interface) ?:
			 ofi_fabric_open(&device->fabric, provider, &device->address);
	if (status) {
		device_close(device);
		return status;
	}
	ofi_progress_init(device);
	describe(device, provider, info);
	*result = device;
	return DAT_SUCCESS;
}

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "OFI",
	.settings = setting_groups,
	.discover = discover,
	.open = device_open,
	.close = device_close,
	.listen = ofi_listen,
	.unlisten = ofi_unlisten,
	.connect = ofi_connect,
	.accept = ofi_accept,
	.reject = ofi_reject,
	.cm_id_close = ofi_cm_id_close,
};

const struct dapl_data_ops dapl_data_ops = {
	.pd_create = ofi_pd_create,
	.pd_destroy = ofi_pd_destroy,
	.mr_create = ofi_mr_create,
	.mr_destroy = ofi_mr_destroy,
	.progress = ofi_progress,
	.sweep = ofi_sweep,
	.set_polling = ofi_set_poll_mode,
	.srq_create = ofi_shared_create,
	.srq_destroy = ofi_shared_destroy,
	.srq_post_recv = ofi_shared_post,
	.qp_create = ofi_qp_create,
	.qp_destroy = ofi_qp_destroy,
};
