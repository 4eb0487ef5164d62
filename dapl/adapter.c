/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens and closes a transport's device, and locks it. */
#include "dapl/adapter.h"

#include "common/pages.h"
#include "dapl/cm/connection.h"
#include "dapl/objects/ep.h"
#include "dapl/objects/evd.h"
#include "dapl/objects/ia.h"
#include "dapl/status/status.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void dapl_adapter_lock(struct dapl_adapter *adapter)
{
	struct dapl_thread *self = dapl_thread_self();

	ASSERT(!atomic_load(&self->inside));
	self->depth++;
	pthread_mutex_lock(&adapter->mutex);
	atomic_store_explicit(&adapter->holder, self, memory_order_relaxed);
}

void dapl_adapter_unlock(struct dapl_adapter *adapter)
{
	dapl_groups_unlock(adapter);
	atomic_store_explicit(&adapter->holder, NULL, memory_order_relaxed);
	pthread_mutex_unlock(&adapter->mutex);
	dapl_self->depth--;
}

void dapl_adapter_yield(struct dapl_adapter *adapter, unsigned int tries)
{
	dapl_adapter_unlock(adapter);
	dapl_back_off(tries);
	dapl_adapter_lock(adapter);
}

struct dapl_guard dapl_guard_begin(struct dapl_adapter *adapter, const struct dapl_member *member)
{
	struct dapl_guard guard = { .adapter = adapter };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
	dapl_adapter_lock(adapter);
	if (member && dapl_group_of(member))
		dapl_group_enter(member);
	return guard;
}

void dapl_guard_end(const struct dapl_guard *guard)
{
	dapl_adapter_unlock(guard->adapter);
	pthread_setcancelstate(guard->cancel_state, NULL);
}

static void loop_lock(struct dapl_loop *loop)
{
	dapl_adapter_lock(container_of(loop, struct dapl_adapter, loop));
}

static void loop_unlock(struct dapl_loop *loop)
{
	dapl_adapter_unlock(container_of(loop, struct dapl_adapter, loop));
}

static void loop_handled(struct dapl_loop *loop)
{
	dapl_groups_unlock(container_of(loop, struct dapl_adapter, loop));
}

static const struct dapl_loop_ops loop_ops = { loop_lock, loop_unlock, loop_handled };

void dapl_device_init(struct dapl_device *device, struct dapl_adapter *adapter)
{
	*device = (struct dapl_device){ .adapter = adapter, .loop = &adapter->loop };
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
	const int error = dapl_loop_init(&adapter->loop, &loop_ops);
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
	dapl_groups_destroy(adapter);
	dapl_loop_destroy(&adapter->loop);
	table_release(&adapter->keys.entries);
	pthread_mutex_destroy(&adapter->keys.mutex);
	pthread_mutex_destroy(&adapter->mutex);
	free(adapter);
}

DAT_RETURN dapl_adapter_open(struct dapl_entry *entry, struct dapl_adapter **result)
{
	struct dapl_adapter *adapter = pages_alloc(sizeof(*adapter));
	DAT_RETURN status;

	if (!adapter)
		return dapl_open_failed(DAPL_OUT_OF(MEMORY), "out of memory");
	adapter->entry = entry;
	adapter->progress_timer.expired = dapl_progress_timer_expired;
	adapter->mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	adapter->keys.mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	list_init(&adapter->groups);
	list_init(&adapter->spare_groups);
	list_init(&adapter->entered_groups);
	list_init(&adapter->ias);

	status = open_device(adapter);
	if (status) {
		adapter_free(adapter);
		return status;
	}
	dapl_status_open();
	*result = adapter;
	return DAT_SUCCESS;
}

void dapl_adapter_close(struct dapl_adapter *adapter)
{
	dapl_adapter_lock(adapter);
	for (unsigned int tries = 0; adapter->aborted_waiters; tries++)
		dapl_adapter_yield(adapter, tries);
	dapl_adapter_unlock(adapter);
	dapl_loop_stop(&adapter->loop);
	dapl_cm_ops.close(adapter->device);
	adapter_free(adapter);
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
		list_for_each(&ia->objects[DAT_HANDLE_TYPE_EP], struct dapl_ep, ep, object.node) {
			dapl_group_enter(&ep->object.member);
			dapl_ep_break(ep);
		}
	}
}
