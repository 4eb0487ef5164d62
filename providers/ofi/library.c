/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads libfabric, which takes too long to inflict on a program that only lists adapters. */
#include "providers/ofi/library.h"

#include <dlfcn.h>
#include <signal.h>

#define SONAME "libfabric.so.1"

#define FIND(handle, name) (libfabric.name = dlsym(handle, "fi_" #name))

struct ofi_library libfabric;

/* The PSM libraries, which libfabric may link, take these over as they load. */
static const int coveted_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM };

static void *load_keeping_handlers(void)
{
	struct sigaction actions[ARRAY_SIZE(coveted_signals)];
	void *handle;

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		sigaction(coveted_signals[i], NULL, &actions[i]);
	handle = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		sigaction(coveted_signals[i], &actions[i], NULL);
	return handle;
}

DAT_RETURN ofi_library_load(void)
{
	void *handle;

	if (libfabric.version)
		return DAT_SUCCESS;
	handle = load_keeping_handlers();
	if (handle && FIND(handle, getinfo) && FIND(handle, dupinfo) && FIND(handle, freeinfo) &&
	    FIND(handle, fabric) && FIND(handle, strerror) && FIND(handle, version))
		return DAT_SUCCESS;
	return dapl_open_failed(DAPL_NO_DEVICE, "%s; install libfabric", dlerror());
}
