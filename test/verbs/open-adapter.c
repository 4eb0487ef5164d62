/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens the named adapter, and prints its device or why it would not open. With no name, lists. */
#include <dat2/udat.h>

#include <dat2/dat_diagnostics.h>
#include <stdio.h>

#define ADAPTERS_MAX 64

static int list_adapters(void)
{
	static DAT_PROVIDER_INFO infos[ADAPTERS_MAX];
	DAT_PROVIDER_INFO *list[ADAPTERS_MAX];
	DAT_COUNT count;

	for (int i = 0; i < ADAPTERS_MAX; i++)
		list[i] = &infos[i];
	if (dat_registry_list_providers(ADAPTERS_MAX, &count, list) != DAT_SUCCESS)
		return 1;
	for (DAT_COUNT i = 0; i < count; i++)
		printf("%s ", infos[i].ia_name);
	return 0;
}

int main(int argc, char **argv)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	const char *type, *subtype;
	DAT_IA_ATTR attr;
	DAT_IA_HANDLE ia;
	DAT_RETURN status;

	if (argc < 2)
		return list_adapters();
	/* Once asked for a reason, the registry leaves the reporting of failed opens to us. */
	dat_ia_open_failure();
	status = dat_ia_open(argv[1], 8, &async_evd, &ia);
	if (status == DAT_SUCCESS)
		status = dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL);
	if (status == DAT_SUCCESS) {
		printf("opened %s\n", attr.adapter_name);
		return dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG) != DAT_SUCCESS;
	}
	dat_strerror(status, &type, &subtype);
	printf("%s/%s: %s\n", type, subtype, dat_ia_open_failure());
	return 0;
}
