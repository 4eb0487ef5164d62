/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens an adapter through a registry loaded with RTLD_LOCAL, as an MPI's plug-in does. */
#include <dat2/udat.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>

#define LOOK_UP(library, function) ((typeof(function) *)look_up(library, #function))

static void *look_up(void *library, const char *name)
{
	void *symbol = dlvsym(library, name, "DAT_2.0");

	if (!symbol)
		errx(1, "%s", dlerror());
	return symbol;
}

static void require(DAT_RETURN status, const char *step)
{
	if (status != DAT_SUCCESS)
		errx(1, "%s failed with %#x", step, status);
}

int main(int argc, char **argv)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_PZ_PARAM parameters;
	void *registry;

	if (argc != 2)
		errx(2, "usage: load-local ADAPTER");
	if (dlsym(RTLD_DEFAULT, "dat_ia_openv"))
		errx(1, "the registry is already in the global scope");
	registry = dlopen("libdat2.so.2", RTLD_NOW | RTLD_LOCAL);
	if (!registry)
		errx(1, "%s", dlerror());

	require(LOOK_UP(registry, dat_ia_openv)(argv[1], 8, &async_evd, &ia, 2, 0, DAT_FALSE),
		"dat_ia_openv");
	require(LOOK_UP(registry, dat_pz_create)(ia, &pz), "dat_pz_create");

	/* To answer this, the provider calls back into the registry. */
	require(LOOK_UP(registry, dat_pz_query)(pz, DAT_PZ_FIELD_ALL, &parameters), "dat_pz_query");
	if (parameters.ia_handle != ia)
		errx(1, "the protection zone names another adapter");

	require(LOOK_UP(registry, dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG), "dat_ia_close");
	if (dlclose(registry))
		errx(1, "%s", dlerror());
	printf("opened and closed %s\n", argv[1]);
	return 0;
}
