/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the device and port that ia_params names, or says why not. */
#include "providers/verbs/verbs.h"

#include "common/rdma_ports.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\n\v\f\r"

DAT_RETURN verbs_parse_params(const char *ia_params, struct verbs_params *params)
{
	const char *name = ia_params + strspn(ia_params, BLANKS);
	size_t length = strcspn(name, BLANKS);
	const char *number = name + length + strspn(name + length, BLANKS);
	char *end;
	unsigned long port = strtoul(number, &end, 0);

	if (!length || length >= sizeof(params->name) || port > UINT8_MAX ||
	    end[strspn(end, BLANKS)])
		return dapl_open_failed(VERBS_BAD_PARAMS,
					"ia_params is \"%s\"; write a name, then a port number if "
					"one is needed",
					ia_params);
	memcpy(params->name, name, length);
	params->name[length] = '\0';
	params->port = (uint8_t)port;
	return DAT_SUCCESS;
}

/* libibverbs leaves out a device whose file or driver is missing. */
static void explain_empty_list(void)
{
	const DAT_RDMA_PORT *ports;

	rdma_ports_read(&ports);
	if (!ports)
		dapl_open_failed(VERBS_NO_RDMA, "this host has no RDMA device; load the adapter's "
						"driver and ib_uverbs, or use ofa-v2-best");
	else if (ports->problem[0])
		dapl_open_failed(VERBS_NO_RDMA, "%s", ports->problem);
	else
		dapl_open_failed(VERBS_NO_RDMA,
				 "libibverbs cannot use %s; install its driver (ibverbs-providers)",
				 ports->device);
	rdma_ports_free(ports);
}

static DAT_RETURN list_devices(struct ibv_device ***list)
{
	*list = ibv_get_device_list(NULL);
	if (*list && **list)
		return DAT_SUCCESS;
	if (*list)
		ibv_free_device_list(*list);
	explain_empty_list();
	return VERBS_NO_RDMA;
}

DAT_RETURN verbs_require_rdma(void)
{
	struct ibv_device **list;
	DAT_RETURN status = list_devices(&list);

	if (status == DAT_SUCCESS)
		ibv_free_device_list(list);
	return status;
}

static DAT_RETURN no_such_device(const char *name, struct ibv_device **list)
{
	char names[128] = "";
	size_t used = 0;

	for (; *list && used < sizeof(names); list++)
		used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s",
					 used ? ", " : "", ibv_get_device_name(*list));
	return dapl_open_failed(DAPL_NO_DEVICE, "there is no RDMA device %s; this host has %s",
				name, names);
}

static DAT_RETURN open_context(struct verbs_device *device, const char *name)
{
	struct ibv_device **list;
	struct ibv_device **found;
	DAT_RETURN status = list_devices(&list);

	if (status != DAT_SUCCESS)
		return status;
	for (found = list; *found && strcmp(ibv_get_device_name(*found), name) != 0; found++)
		;
	device->context = *found ? ibv_open_device(*found) : NULL;
	if (!device->context)
		status = *found ? verbs_open_error("open the device in /dev/infiniband", errno) :
				  no_such_device(name, list);
	ibv_free_device_list(list);
	return status;
}

/*
 * If libibverbs fails to read one netlink answer, it takes each later one for the next question's,
 * and pairs names with the wrong device files. The next listing puts that right.
 */
int verbs_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	int error = ibv_query_device(context, attr);

	return !error && attr->node_guid != ibv_get_device_guid(context->device) ? EAGAIN : error;
}

static bool select_port(struct verbs_device *device, uint8_t port)
{
	device->port = port;
	return !ibv_query_port(device->context, port, &device->port_attr) &&
	       device->port_attr.state == IBV_PORT_ACTIVE;
}

DAT_RETURN verbs_port_open(struct verbs_device *device, const char *name, uint8_t port)
{
	DAT_RETURN status = open_context(device, name);
	int error;

	if (!device->context)
		return status;
	error = verbs_query_device(device->context, &device->limits);
	if (error)
		return verbs_open_error("query the device", error);
	if (port > device->limits.phys_port_cnt)
		return dapl_open_failed(DAPL_NO_DEVICE, "%s has no port %u; its last is port %u",
					name, port, device->limits.phys_port_cnt);

	for (unsigned int each = 1; !port && each <= device->limits.phys_port_cnt; each++)
		if (select_port(device, (uint8_t)each))
			return DAT_SUCCESS;
	if (select_port(device, port ? port : 1))
		return DAT_SUCCESS;
	return dapl_open_failed(DAPL_PORT_DOWN, "port %u of %s is %s, not active; %s", device->port,
				name, ibv_port_state_str(device->port_attr.state),
				device->port_attr.state == IBV_PORT_INIT ?
					"start a subnet manager" :
					"check the cable and bring the link up");
}

uint64_t verbs_port_number(const struct ibv_context *context, uint8_t port, const char *file)
{
	char text[IBV_SYSFS_PATH_MAX + 64];
	uint64_t number = 0;
	FILE *stream;

	snprintf(text, sizeof(text), "%s/ports/%u/%s", context->device->ibdev_path, port, file);
	stream = fopen(text, "re");
	if (!stream)
		return 0;
	if (fgets(text, sizeof(text), stream))
		number = strtoull(text, NULL, 10);
	fclose(stream);
	return number;
}
