/* SPDX-License-Identifier: BSD-2-Clause */
/* The outline of a provider on the bare DAT ABI. Its one adapter opens, is queried and closes. */
#include <dat2/dat_registry.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct example_ia {
	const DAT_PROVIDER *table; /* every handle starts with this */
};

static DAT_PROVIDER table;
static DAT_PROVIDER_INFO entry;
static DAT_IA_ATTR attributes;
static struct sockaddr_in address = { .sin_family = AF_INET };

/* A whole provider also creates the asynchronous EVD here. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the ABI fixes the type */
static DAT_RETURN ia_open(DAT_NAME_PTR name, DAT_COUNT async_evd_qlen, DAT_EVD_HANDLE *async_evd,
			  DAT_IA_HANDLE *handle)
{
	struct example_ia *ia = malloc(sizeof(*ia));

	(void)name, (void)async_evd_qlen, (void)async_evd;
	if (!ia)
		return DAT_CLASS_ERROR | DAT_INSUFFICIENT_RESOURCES | DAT_RESOURCE_MEMORY;
	ia->table = &table;
	*handle = ia;
	return DAT_SUCCESS;
}

static DAT_RETURN ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE *async_evd, DAT_IA_ATTR_MASK ia_mask,
			   DAT_IA_ATTR *ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
			   DAT_PROVIDER_ATTR *provider_attr)
{
	const DAT_PROVIDER_ATTR provider = {
		.provider_name = "example",
		.dapl_version_major = entry.dapl_version_major,
		.dapl_version_minor = entry.dapl_version_minor,
		.is_thread_safe = entry.is_thread_safe,
	};

	(void)ia;
	if (async_evd)
		*async_evd = DAT_HANDLE_NULL;
	if (ia_mask)
		*ia_attr = attributes;
	if (provider_mask)
		memcpy(provider_attr, &provider, sizeof(provider));
	return DAT_SUCCESS;
}

static DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags)
{
	(void)flags;
	free(ia);
	return DAT_SUCCESS;
}

/* To serve several names at once, keep a table for each. This declines the second. */
void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *ia_params)
{
	if (table.device_name)
		return;
	entry = *info;
	attributes.ia_address_ptr = (DAT_IA_ADDRESS_PTR)&address;
	snprintf(attributes.adapter_name, sizeof(attributes.adapter_name), "%s", ia_params);
	table = (DAT_PROVIDER){
		.device_name = entry.ia_name,
		.ia_open_func = ia_open,
		.ia_query_func = ia_query,
		.ia_close_func = ia_close,
	};
	if (dat_registry_add_provider(&table, info) != DAT_SUCCESS)
		table.device_name = NULL;
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	if (dat_registry_remove_provider(&table, info) == DAT_SUCCESS)
		table.device_name = NULL;
}
