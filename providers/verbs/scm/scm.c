/* SPDX-License-Identifier: BSD-2-Clause */
/* libdaploscm: a verbs port, and the IP address that its handshakes use. */
#include "providers/verbs/scm/scm.h"
#include "common/pages.h"
#include "common/tunable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The usual limit of a process. */
#define DESCRIPTORS_EXPECTED TUNABLE(SCM_DESCRIPTOR_TABLE, 1024)

/* A host that is silent for this long has its connections ended by TCP. */
#define HOST_TIMEOUT_SECONDS 60

static const DAT_SETTING netdev = {
	.name = "DAPL_SCM_NETDEV",
	.help = "The network interface whose address scm listens on and publishes",
	.kind = DAT_SETTING_TEXT,
};

static struct scm_device *scm_of(struct dapl_device *device)
{
	return container_of(device, struct scm_device, verbs.base);
}

static DAT_RETURN choose_address(union dapl_address *address)
{
	const char *interface = setting_text(&netdev);
	struct ifaddrs *all;
	DAT_RETURN status;

	if (getifaddrs(&all))
		return verbs_open_error("list the network interfaces", errno);
	if (!interface)
		interface = inet_default_interface(all);
	if (interface)
		status = inet_address_of(all, interface, address);
	else
		status = dapl_open_failed(DAPL_NO_ADDRESS,
					  "no interface but loopback has an IPv4 address; give one "
					  "an address, or set DAPL_SCM_NETDEV");
	freeifaddrs(all);
	return status;
}

/*
 * Each connection takes a descriptor. Once a process has a second thread, the kernel waits out an
 * RCU grace period whenever it doubles their table, so it is grown before the progress thread
 * starts.
 */
static void grow_descriptor_table(const struct verbs_device *device)
{
	int fd =
		fcntl(device->context->async_fd, F_DUPFD_CLOEXEC, MAX(DESCRIPTORS_EXPECTED - 1, 0));

	if (fd >= 0)
		close(fd);
}

static void scm_close(struct dapl_device *device)
{
	struct scm_device *scm = scm_of(device);

	sockcm_destroy(&scm->cm);
	verbs_device_close(&scm->verbs);
	free(scm);
}

static DAT_RETURN scm_open(struct dapl_adapter *adapter, const char *ia_params,
			   struct dapl_device_info *info, struct dapl_device **device)
{
	struct scm_device *scm = pages_alloc(sizeof(*scm));
	DAT_RETURN status;

	if (!scm)
		return dapl_open_failed(DAPL_NO_MEMORY, "out of memory");
	dapl_device_init(&scm->verbs.base, adapter);
	sockcm_init(&scm->cm, &scm_codec, &scm->verbs.base, HOST_TIMEOUT_SECONDS);
	status = path_device_open(&scm->verbs, ia_params, info);
	if (status == DAT_SUCCESS)
		status = choose_address(&scm->address);
	if (status != DAT_SUCCESS) {
		scm_close(&scm->verbs.base);
		return status;
	}
	verbs_keepalives_init(&scm->verbs, setting_number(&tuning_keepalive_time));
	grow_descriptor_table(&scm->verbs);
	info->address = scm->address;
	*device = &scm->verbs.base;
	return DAT_SUCCESS;
}

static void scm_discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	verbs_offer_ports(discovery, offer, MANAGER_SCM);
}

struct sockcm *sockcm_of(struct dapl_device *device)
{
	return &scm_of(device)->cm;
}

static const DAT_SETTING *const scm_settings[] = { &netdev, &tuning_keepalive_time, NULL };

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "SCM",
	.settings = (const DAT_SETTING *const *const[]){ tuning_device_settings,
							 tuning_path_settings, scm_settings, NULL },
	.discover = scm_discover,
	.open = scm_open,
	.close = scm_close,
	SOCKCM_OPS,
};
