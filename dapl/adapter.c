/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens and closes a transport's device. */
#include "dapl/adapter.h"

#include "dapl/cm/connection.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/ia.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct dapl_guard dapl_enter(struct dapl_adapter *adapter)
{
	struct dapl_guard guard = { .adapter = adapter };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
	dapl_lock(&adapter->lock);
	return guard;
}

void dapl_leave(const struct dapl_guard *guard)
{
	dapl_run_deferred(guard->adapter);
	dapl_unlock(&guard->adapter->lock);
	pthread_setcancelstate(guard->cancel_state, NULL);
}

/* A name that is given again keeps its place. */
void dapl_describe(struct dapl_adapter *adapter, const char *name, const char *format, ...)
{
	DAT_COUNT index = 0;
	va_list arguments;

	while (index < adapter->named_count && strcmp(adapter->named[index].name, name) != 0)
		index++;
	if (index == DAPL_NAMED_ATTRS_MAX)
		return;
	adapter->named_count = MAX(adapter->named_count, index + 1);
	adapter->named[index] = (DAT_NAMED_ATTR){ name, adapter->named_values[index] };
	va_start(arguments, format);
	vsnprintf(adapter->named_values[index], DAPL_NAMED_VALUE_SIZE, format, arguments);
	va_end(arguments);
}

static void describe_flag(struct dapl_adapter *adapter, const char *name, bool flag)
{
	dapl_describe(adapter, name, "%s", flag ? "TRUE" : "FALSE");
}

static void describe_identity(struct dapl_adapter *adapter)
{
	dapl_describe(adapter, "DAT_IB_PROVIDER_NAME", "%s", dapl_cm_ops.name);
	dapl_describe(adapter, "DAT_IB_DEVICE_NAME", "%s", adapter->info.attr.adapter_name);
	dapl_describe(adapter, "DAT_IB_CONNECTIVITY_MODE", "DIRECT");
	describe_flag(adapter, "DAT_IB_RDMA_READ", true);
}

static void describe_extensions(struct dapl_adapter *adapter)
{
	struct dapl_device_info *info = &adapter->info;
	/* Programs that see the extension use immediate data without asking. */
	const bool extended = info->immediate_data;

	info->attr.extension_supported = extended ? DAT_EXTENSION_IB : DAT_EXTENSION_NONE;
	info->attr.extension_version = DAT_IB_EXTENSION_VERSION;
	describe_flag(adapter, "DAT_EXTENSION_INTERFACE", extended);
	describe_flag(adapter, DAT_IB_ATTR_FETCH_AND_ADD, info->atomics);
	describe_flag(adapter, DAT_IB_ATTR_CMP_AND_SWAP, info->atomics);
	describe_flag(adapter, DAT_IB_ATTR_IMMED_DATA, info->immediate_data);
	if (info->datagram_size_max)
		describe_flag(adapter, DAT_IB_ATTR_UD, true);
	describe_flag(adapter, DAT_IB_ATTR_COUNTERS, true);
}

static DAT_RETURN open_device(struct dapl_adapter *adapter)
{
	const int error = dapl_loop_init(adapter);
	DAT_RETURN status;

	if (error)
		return dapl_open_failed(DAPL_OUT_OF(DEVICE), "cannot create an event loop: %s",
					strerror(error));
	/* These come first in the list, but the device's name is known only afterwards. */
	describe_identity(adapter);
	status = dapl_cm_ops.open(adapter, adapter->entry->ia_params, &adapter->info,
				  &adapter->device);
	if (status)
		return status;
	describe_identity(adapter);
	describe_extensions(adapter);
	adapter->info.attr.ia_address_ptr = &adapter->info.address.any;
	return DAT_SUCCESS;
}

static void adapter_free(struct dapl_adapter *adapter)
{
	dapl_loop_destroy(adapter);
	dapl_lock_destroy(&adapter->lock);
	free(adapter);
}

DAT_RETURN dapl_adapter_open(struct dapl_entry *entry, struct dapl_adapter **result)
{
	struct dapl_adapter *adapter = calloc(1, sizeof(*adapter));
	DAT_RETURN status;

	if (!adapter)
		return dapl_open_failed(DAPL_OUT_OF(MEMORY), "out of memory");
	adapter->entry = entry;
	dapl_lock_init(&adapter->lock);
	dapl_poll_mode_init(adapter);
	list_init(&adapter->ended);
	list_init(&adapter->agents);
	list_init(&adapter->ias);

	status = open_device(adapter);
	if (status) {
		adapter_free(adapter);
		return status;
	}
	*result = adapter;
	return DAT_SUCCESS;
}

void dapl_adapter_close(struct dapl_adapter *adapter)
{
	dapl_thread_join(adapter);
	dapl_waiting_destroy(adapter);
	dapl_cm_ops.close(adapter->device);
	adapter_free(adapter);
}

void dapl_adapter_atfork_child(struct dapl_adapter *adapter)
{
	list_for_each(&adapter->ias, struct dapl_ia, ia, object.node) {
		ia->object.magic = 0;
		for (size_t type = 0; type < DAPL_OBJECT_TYPES; type++) {
			list_for_each(&ia->objects[type], struct dapl_object, object, node)
				object->magic = 0;
		}
	}
	dapl_loop_atfork_child(adapter);
	if (dapl_data_ops.atfork_child)
		dapl_data_ops.atfork_child(adapter->device);
}

void dapl_count(struct dapl_adapter *adapter, DAT_IA_COUNTERS counter)
{
	adapter->counters[counter]++;
}

void dapl_device_failed(struct dapl_adapter *adapter, bool fatal)
{
	list_for_each(&adapter->ias, struct dapl_ia, ia, object.node) {
		dapl_report_async(&ia->object, DAT_ASYNC_ERROR_IA_CATASTROPHIC,
				  fatal ? DAT_IA_CATASTROPHIC_ERROR : DAT_IA_OTHER_ERROR);
		if (!fatal)
			continue;
		list_for_each(&ia->objects[DAT_HANDLE_TYPE_EP], struct dapl_ep, ep, object.node)
			dapl_ep_break(ep);
	}
}
