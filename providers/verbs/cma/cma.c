/* SPDX-License-Identifier: BSD-2-Clause */
/* libdaplofa: finds the RDMA port behind an IP address, and discovers the interfaces with one. */
#include "providers/verbs/cma/cma.h"

#include "common/pages.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const DAT_SETTING arp_timeout =
	NUMBER_SETTING("DAPL_CM_ARP_TIMEOUT_MS", "Wait for a peer's address to resolve, in ms",
		       4000, 1, INT32_MAX);
static const DAT_SETTING arp_retries = NUMBER_SETTING(
	"DAPL_CM_ARP_RETRY_COUNT", "Retries when resolving an address times out", 15, 0, INT32_MAX);
static const DAT_SETTING route_timeout = NUMBER_SETTING(
	"DAPL_CM_ROUTE_TIMEOUT_MS", "Wait for a route to resolve, in ms", 4000, 1, INT32_MAX);
static const DAT_SETTING route_retries = NUMBER_SETTING(
	"DAPL_CM_ROUTE_RETRY_COUNT", "Retries when resolving a route times out", 15, 0, INT32_MAX);
static const DAT_SETTING type_of_service =
	NUMBER_SETTING("DAPL_CM_TOS", "Type of service of outgoing connections", 0, 0, UINT8_MAX);

static const DAT_SETTING *const cma_settings[] = {
	&arp_timeout,
	&arp_retries,
	&route_timeout,
	&route_retries,
	&type_of_service,
	&tuning_keepalive_time,
	&tuning_pkey,
	IGNORED_SETTING("DAPL_MAX_CM_RESPONSE_TIME", "The kernel sets RDMA-CM's timeout"),
	IGNORED_SETTING("DAPL_MAX_CM_RETRIES", "The kernel sets RDMA-CM's retries"),
	IGNORED_SETTING("DAPL_LOOPBACK", "Connections within a host always work"),
	NULL,
};

/* Returns NULL and sets errno unless an RDMA port has @address. */
static struct rdma_cm_id *bind_to(struct rdma_event_channel *events, union dapl_address *address)
{
	struct rdma_cm_id *id;
	int error;

	if (rdma_create_id(events, &id, NULL, RDMA_PS_TCP))
		return NULL;
	error = rdma_bind_addr(id, &address->any) ? errno : 0;
	if (!error && id->verbs)
		return id;
	rdma_destroy_id(id);
	errno = error ? error : ENODEV;
	return NULL;
}

static void offer_interface(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer, const char *interface,
			    const struct rdma_cm_id *id)
{
	char name[IFNAMSIZ + 32];
	char params[IFNAMSIZ + 8];
	bool ethernet;
	uint32_t rank = verbs_rank(id->verbs, id->port_num, MANAGER_CMA, &ethernet);

	if (!rank)
		return;
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		snprintf(name, sizeof(name), "ofa-v2-iwarp");
	else
		snprintf(name, sizeof(name), "ofa-v2-%s%s", ethernet ? "cma-roe-" : "", interface);
	snprintf(params, sizeof(params), "%s 0", interface);
	offer(discovery, &(DAT_ADAPTER_OFFER){ name, params, rank });
}

static void cma_discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	struct rdma_event_channel *events = rdma_create_event_channel();
	struct ifaddrs *all = NULL;

	if (!events)
		return;
	getifaddrs(&all);
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		union dapl_address address;
		struct rdma_cm_id *id;

		if ((entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP ||
		    entry != inet_best_of(all, entry->ifa_name))
			continue;
		inet_copy(&address, entry->ifa_addr, 0);
		id = bind_to(events, &address);
		if (id) {
			offer_interface(discovery, offer, entry->ifa_name, id);
			rdma_destroy_id(id);
		}
	}
	freeifaddrs(all);
	rdma_destroy_event_channel(events);
}

/* Asking a name server about every absent "ib0" would make a failed open slow. */
static bool may_name_this_host(const char *name)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	return !strncasecmp(name, host, strcspn(host, "."));
}

static bool look_up(const char *name, union dapl_address *address)
{
	struct addrinfo hints = { .ai_flags = may_name_this_host(name) ? 0 : AI_NUMERICHOST };
	struct addrinfo *found;

	if (getaddrinfo(name, NULL, &hints, &found))
		return false;
	inet_copy(address, found->ai_addr, 0);
	freeaddrinfo(found);
	return true;
}

static DAT_RETURN bind_by_name(struct cma_device *cma, const char *name, const struct ifaddrs *all)
{
	const char *interface = name;

	if (!inet_best_of(all, name) && look_up(name, &cma->address)) {
		interface = inet_interface_with(all, &cma->address);
		if (!interface && inet_is_loopback(&cma->address))
			interface = "lo";
		if (!interface)
			return dapl_open_failed(DAPL_NO_ADDRESS,
						"%s is not an address of this host; name its RDMA "
						"interface instead",
						name);
	} else {
		DAT_RETURN status = inet_address_of(all, name, &cma->address);

		if (status != DAT_SUCCESS)
			return status;
	}
	cma->interface = if_nametoindex(interface);

	cma->events = rdma_create_event_channel();
	if (!cma->events)
		return dapl_open_failed(VERBS_NO_RDMA, "cannot open RDMA-CM: %s; load rdma_ucm",
					strerror(errno));
	cma->bound_id = bind_to(cma->events, &cma->address);
	if (cma->bound_id)
		return DAT_SUCCESS;
	if (errno != ENODEV && errno != EADDRNOTAVAIL)
		return verbs_open_error("bind the address", errno);
	return dapl_open_failed(DAPL_NO_DEVICE,
				"the address is on %s, which has no RDMA device; rdma link lists "
				"the interfaces that do",
				interface);
}

static DAT_RETURN bind_device(struct cma_device *cma, const char *ia_params)
{
	struct verbs_params params;
	struct ifaddrs *all;
	DAT_RETURN status = verbs_parse_params(ia_params, &params);

	if (status == DAT_SUCCESS)
		status = verbs_require_rdma();
	if (status != DAT_SUCCESS)
		return status;
	if (getifaddrs(&all))
		return verbs_open_error("list the network interfaces", errno);
	status = bind_by_name(cma, params.name, all);
	freeifaddrs(all);
	return status;
}

/*
 * iWARP forbids the passive side to send first, and a device may close the connection on an empty
 * write with no key. So there keepalives are sent only if the user asks for them.
 */
static uint32_t keepalive_time(const struct verbs_device *device)
{
	if (device->iwarp && !setting_text(&tuning_keepalive_time))
		return 0;
	return setting_number(&tuning_keepalive_time);
}

/* RDMA-CM uses the partition of the IPoIB interface, and on Ethernet the default one. */
static DAT_RETURN check_partition(struct cma_device *cma)
{
	const uint16_t own = cma->verbs.ethernet ?
				     UINT16_MAX :
				     be16toh(cma->bound_id->route.addr.addr.ibaddr.pkey);
	DAT_RETURN status = tuning_read_pkey(&cma->verbs.tuning);
	const uint16_t wanted = cma->verbs.tuning.pkey;

	if (status != DAT_SUCCESS || !wanted ||
	    (wanted | PKEY_FULL_MEMBER) == (own | PKEY_FULL_MEMBER))
		return status;
	return dapl_open_failed(VERBS_BAD_SETTING,
				"the interface is in partition %#06x, and DAPL_IB_PKEY asks for "
				"%#06x; name an interface in that one, or use scm or ucm",
				own, wanted);
}

/* The verbs context is our own, since librdmacm's shares its events with the whole process. */
static DAT_RETURN start(struct cma_device *cma, const char *ia_params,
			struct dapl_device_info *info)
{
	DAT_RETURN status = bind_device(cma, ia_params);
	int error;

	if (!cma->bound_id)
		return status;
	cma->verbs.tuning.gid_index = GID_INDEX_AUTO;
	status = verbs_device_open(&cma->verbs, ibv_get_device_name(cma->bound_id->verbs->device),
				   cma->bound_id->port_num, info);
	if (status == DAT_SUCCESS)
		status = check_partition(cma);
	if (status != DAT_SUCCESS)
		return status;
	verbs_keepalives_init(&cma->verbs, keepalive_time(&cma->verbs));
	cma->watch.ready = cma_serve_events;
	error = verbs_watch(&cma->verbs, &cma->watch, DAPL_POLL_SET_CONTROL, cma->events->fd);
	return error ? verbs_open_error("watch RDMA-CM", error) : DAT_SUCCESS;
}

static void cma_close(struct dapl_device *device)
{
	struct cma_device *cma = cma_of(device);

	dapl_watch_stop(&cma->watch);
	cma_drop_disconnecting(cma);
	if (cma->bound_id)
		rdma_destroy_id(cma->bound_id);
	if (cma->events)
		rdma_destroy_event_channel(cma->events);
	verbs_device_close(&cma->verbs);
	free(cma);
}

static DAT_RETURN cma_open(struct dapl_adapter *adapter, const char *ia_params,
			   struct dapl_device_info *info, struct dapl_device **device)
{
	struct cma_device *cma = pages_alloc(sizeof(*cma));
	DAT_RETURN status;

	if (!cma)
		return dapl_open_failed(DAPL_NO_MEMORY, "out of memory");
	list_init(&cma->disconnecting);
	dapl_device_init(&cma->verbs.base, adapter);
	status = start(cma, ia_params, info);
	if (status != DAT_SUCCESS) {
		cma_close(&cma->verbs.base);
		return status;
	}

	cma->address_timeout.milliseconds = (int)setting_number(&arp_timeout);
	cma->address_timeout.retries = setting_number(&arp_retries);
	cma->route_timeout.milliseconds = (int)setting_number(&route_timeout);
	cma->route_timeout.retries = setting_number(&route_retries);
	cma->type_of_service = (uint8_t)setting_number(&type_of_service);

	info->address = cma->address;
	info->connect_data_max = CMA_CONNECT_DATA_MAX;
	info->accept_data_max = CMA_ACCEPT_DATA_MAX;
	info->reject_data_max = CMA_REJECT_DATA_MAX;
	*device = &cma->verbs.base;
	return DAT_SUCCESS;
}

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "CMA",
	.settings =
		(const DAT_SETTING *const *const[]){ tuning_device_settings, cma_settings, NULL },
	.discover = cma_discover,
	.open = cma_open,
	.close = cma_close,
	.listen = cma_listen,
	.unlisten = cma_unlisten,
	.connect = cma_connect,
	.accept = cma_accept,
	.reject = cma_reject,
	.cm_id_close = cma_cm_id_close,
};
