/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens and closes IAs, and keeps the table of their handles. */
#include "dat/handle.h"
#include "dat/registry.h"
#include "dat/resolve.h"
#include "dat/settings.h"

#define PROBE_EVD_QLEN 8

struct ia_request {
	struct open_request common;
	DAT_COUNT async_evd_qlen;
	DAT_EVD_HANDLE *async_evd;
	DAT_IA_HANDLE ia;
};

_Atomic(DAT_IA_HANDLE) registry_ia_objects[IA_TABLE_SIZE];
static atomic_size_t highest_index;
/* Written under the registry's lock. A slot that is being closed has only its object. */
static _Atomic(struct registration *) registrations[IA_TABLE_SIZE];

static DAT_RETURN open_ia(struct open_request *common, struct registration *registration,
			  struct reason *reason)
{
	struct ia_request *request = container_of(common, struct ia_request, common);
	/* A candidate that fails must not leave its EVD for the next to find. */
	DAT_EVD_HANDLE async_evd = *request->async_evd;
	DAT_IA_HANDLE object;
	DAT_RETURN status;
	size_t index = 1;

	status = registration->table->ia_open_func(registration->info.ia_name,
						   request->async_evd_qlen, &async_evd, &object);
	if (status != DAT_SUCCESS)
		return status;

	while (index < IA_TABLE_SIZE && registry_ia_objects[index])
		index++;
	if (index == IA_TABLE_SIZE) {
		registration->table->ia_close_func(object, DAT_CLOSE_ABRUPT_FLAG);
		reason_add(reason, "the process has %d IAs open, which is the limit",
			   IA_TABLE_SIZE - 1);
		return DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	}
	registrations[index] = registration;
	registry_ia_objects[index] = object;
	if (index > highest_index)
		highest_index = index;
	*request->async_evd = async_evd;
	request->ia = DAT_UL_TO_IA_HANDLE(index);
	return DAT_SUCCESS;
}

DAT_RETURN registry_ia_open(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen, DAT_EVD_HANDLE *async_evd,
			    DAT_IA_HANDLE *ia, DAT_UINT32 major, DAT_UINT32 minor,
			    DAT_BOOLEAN thread_safe)
{
	struct ia_request request = {
		.common = { name, major, minor, thread_safe, open_ia },
		.async_evd_qlen = async_evd_qlen,
		.async_evd = async_evd,
	};
	DAT_RETURN status = registry_check_name(name, DAT_INVALID_ARG1);

	if (status != DAT_SUCCESS)
		return status;
	if (!ia)
		return registry_refuse_open(INVALID_HANDLE(DAT_INVALID_HANDLE_IA),
					    "the pointer for the IA handle is NULL");
	if (!async_evd)
		return registry_refuse_open(DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3),
					    "the pointer for the asynchronous EVD is NULL");

	status = registry_resolve(&request.common);
	if (status == DAT_SUCCESS)
		*ia = request.ia;
	return status;
}

DAT_RETURN dat_registry_probe(const DAT_CONFIG_ENTRY *entry, DAT_OPEN_STEP last, DAT_PROBE *probe)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	struct ia_request request = {
		.common = { NULL, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_THREADSAFE, open_ia },
		.async_evd_qlen = PROBE_EVD_QLEN,
		.async_evd = &async_evd,
	};
	DAT_RETURN status;

	if (!entry || !probe)
		return registry_refuse_open(
			DAT_FAILURE(DAT_INVALID_PARAMETER,
				    entry ? DAT_INVALID_ARG3 : DAT_INVALID_ARG1),
			"an argument is NULL");
	status = registry_resolve_entry(&request.common, entry, last, probe);
	probe->ia = request.ia;
	return status;
}

DAT_RETURN registry_ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags)
{
	size_t index = DAT_IA_HANDLE_TO_UL(ia);
	struct registration *registration;
	DAT_RETURN status;

	if (index >= IA_TABLE_SIZE)
		return INVALID_HANDLE(DAT_INVALID_HANDLE_IA);
	registry_lock();
	registration = registrations[index];
	registrations[index] = NULL;
	registry_unlock();
	if (!registration)
		return INVALID_HANDLE(DAT_INVALID_HANDLE_IA);

	/* Without the lock: the provider may wait for peers and threads. */
	status = registration->table->ia_close_func(handle_ia_object(ia), flags);

	registry_lock();
	if (status == DAT_SUCCESS) {
		registry_log(TOPIC_OPENS, "%s is closed", registration->info.ia_name);
		registry_ia_objects[index] = NULL;
		registration_release(registration);
	} else {
		registrations[index] = registration;
	}
	registry_unlock();
	return status;
}

const DAT_CONFIG_ENTRY *dat_ia_config_entry(DAT_IA_HANDLE ia)
{
	const struct registration *registration =
		handle_is_object(ia) ? NULL : registrations[DAT_IA_HANDLE_TO_UL(ia)];

	return registration ? registration->entry : NULL;
}

static DAT_IA_HANDLE find_index(DAT_IA_HANDLE object)
{
	/* A new IA may get the address of one whose slot is not yet cleared: prefer the live one.
	 */
	DAT_IA_HANDLE closing = NULL;

	for (size_t index = highest_index; index > 0; index--) {
		if (registry_ia_objects[index] != object)
			continue;
		if (registrations[index])
			return DAT_UL_TO_IA_HANDLE(index);
		closing = DAT_UL_TO_IA_HANDLE(index);
	}
	return closing;
}

DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE *converted)
{
	DAT_IA_HANDLE other =
		handle_is_object(handle) ? find_index(handle) : handle_ia_object(handle);

	if (!other)
		return INVALID_HANDLE(DAT_INVALID_HANDLE_IA);
	if (!converted)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
	*converted = other;
	return DAT_SUCCESS;
}
