/* SPDX-License-Identifier: BSD-2-Clause */
/* A provider with no transport, whose ia_params say how it behaves. */
#include "test/unit/fake.h"

#include "common/list.h"

#include <arpa/inet.h>
#include <dat2/dat_ib_extensions.h>
#include <stdlib.h>
#include <string.h>

struct fake_adapter {
	struct list node;
	DAT_PROVIDER table;
	DAT_PROVIDER_INFO info;
	char params[DAT_NAME_MAX_LENGTH];
	struct sockaddr_in address;
};

struct fake_ia {
	const DAT_PROVIDER *table;
	struct fake_adapter *adapter;
};

int fake_registered_count;

static struct list adapters = { &adapters, &adapters };
static thread_local char failure[2 * DAT_NAME_MAX_LENGTH];

const char *fake_open_failure(void)
{
	return failure;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static DAT_RETURN check_device(const char *params)
{
	failure[0] = '\0';
	if (starts_with(params, "mlx5_0") || starts_with(params, "mlx5_1") ||
	    strstr(params, "related"))
		return DAT_SUCCESS;
	if (starts_with(params, "fail ")) {
		char *reason;
		DAT_RETURN status = (DAT_RETURN)strtoul(params + strlen("fail "), &reason, 0);

		snprintf(failure, sizeof(failure), "%s", reason + strspn(reason, " "));
		return status;
	}
	snprintf(failure, sizeof(failure), "no device %s", params);
	return DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_NO_SUBTYPE);
}

static DAT_RETURN open_ia(DAT_NAME_PTR name, DAT_COUNT qlen, DAT_EVD_HANDLE *async_evd,
			  DAT_IA_HANDLE *handle)
{
	list_for_each(&adapters, struct fake_adapter, adapter, node) {
		DAT_RETURN status;
		struct fake_ia *ia;

		if (strcmp(adapter->info.ia_name, name) != 0)
			continue;
		if (qlen <= 0 || *async_evd)
			return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
		/* Even when it goes on to fail, as a real provider may. */
		*async_evd = adapter;
		status = check_device(adapter->params);
		if (status != DAT_SUCCESS)
			return status;
		ia = malloc(sizeof(*ia));
		if (!ia)
			abort();
		*ia = (struct fake_ia){ &adapter->table, adapter };
		*handle = ia;
		return DAT_SUCCESS;
	}
	abort();
}

static DAT_RETURN query_ia(DAT_IA_HANDLE handle, DAT_EVD_HANDLE *async_evd,
			   DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR *ia_attr,
			   DAT_PROVIDER_ATTR_MASK provider_mask, DAT_PROVIDER_ATTR *provider_attr)
{
	static DAT_NAMED_ATTR named[] = { { "FAKE", "TRUE" } };
	struct fake_adapter *adapter = ((struct fake_ia *)handle)->adapter;

	if (async_evd)
		*async_evd = adapter;
	if (ia_mask) {
		*ia_attr = (DAT_IA_ATTR){
			.ia_address_ptr = (struct sockaddr *)&adapter->address,
			.max_eps = 42,
			.max_srqs = DAT_VALUE_UNKNOWN,
			.max_lmr_virtual_address = UINT64_MAX,
		};
		memcpy(ia_attr->adapter_name, adapter->params, sizeof(adapter->params));
	}
	if (provider_mask) {
		provider_attr->is_thread_safe = adapter->info.is_thread_safe;
		provider_attr->num_provider_specific_attr = ARRAY_SIZE(named);
		provider_attr->provider_specific_attr = named;
	}
	return DAT_SUCCESS;
}

static DAT_RETURN close_ia(DAT_IA_HANDLE handle, DAT_CLOSE_FLAGS flags)
{
	if (flags == DAT_CLOSE_GRACEFUL_FLAG)
		return DAT_FAILURE(DAT_INVALID_STATE, DAT_INVALID_STATE_IA_IN_USE);
	free(handle);
	return DAT_SUCCESS;
}

static DAT_RETURN is_related(DAT_IA_HANDLE handle, DAT_NAME_PTR other_name, DAT_BOOLEAN *related)
{
	const struct fake_adapter *adapter = ((struct fake_ia *)handle)->adapter;

	if (!other_name || !strstr(adapter->params, "related"))
		return DAT_MODEL_NOT_SUPPORTED;
	*related = starts_with(adapter->params, "un") ? DAT_FALSE : DAT_TRUE;
	return DAT_SUCCESS;
}

static DAT_RETURN open_query(DAT_NAME_PTR name, va_list arguments)
{
	DAT_HANDLE *handle = va_arg(arguments, DAT_HANDLE *);
	DAT_IA_ATTR_MASK mask = va_arg(arguments, DAT_IA_ATTR_MASK);
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_RETURN status = open_ia(name, 1, &async_evd, handle);

	if (status != DAT_SUCCESS)
		return status;
	return query_ia(*handle, NULL, mask, va_arg(arguments, DAT_IA_ATTR *), 0, NULL);
}

static DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list arguments)
{
	if (op == DAT_IB_OPEN_QUERY_OP)
		return open_query(handle, arguments);
	if (op == DAT_IB_CLOSE_QUERY_OP)
		return close_ia(handle, DAT_CLOSE_ABRUPT_FLAG);
	return DAT_NOT_IMPLEMENTED;
}

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *ia_params)
{
	struct fake_adapter *adapter;

	if (strcmp(ia_params, "decline") == 0)
		return;
	adapter = calloc(1, sizeof(*adapter));
	if (!adapter)
		abort();
	adapter->info = *info;
	adapter->table = (DAT_PROVIDER){
		.device_name = adapter->info.ia_name,
		.ia_open_func = open_ia,
		.ia_query_func = query_ia,
		.ia_close_func = close_ia,
		.ia_ha_related_func = is_related,
		.handle_extendedop_func = extension,
	};
	adapter->address.sin_family = AF_INET;
	adapter->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	snprintf(adapter->params, sizeof(adapter->params), "%s", ia_params);
	if (dat_registry_add_provider(&adapter->table, info) != DAT_SUCCESS)
		abort();
	list_append(&adapters, &adapter->node);
	fake_registered_count++;
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	list_for_each(&adapters, struct fake_adapter, adapter, node) {
		if (strcmp(adapter->info.ia_name, info->ia_name) == 0 &&
		    dat_registry_remove_provider(&adapter->table, info) == DAT_SUCCESS) {
			list_remove(&adapter->node);
			free(adapter);
			fake_registered_count--;
			return;
		}
	}
	abort();
}
