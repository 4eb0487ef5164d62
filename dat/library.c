/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds and loads a provider's library. */
#include "dat/library.h"

#include "dat/settings.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak dat_provider_describe

typedef const DAT_PROVIDER_DESCRIPTOR *(*describe_func)(void);

static pthread_once_t located = PTHREAD_ONCE_INIT;
static char directories[PLACE_COUNT][PATH_MAX];

static void locate_self(void)
{
	char *loaded = directories[PLACE_AS_LOADED];
	char *resolved = directories[PLACE_RESOLVED];
	char path[PATH_MAX];
	struct link_map *map;
	Dl_info symbol;
	void *self;

	if (!dladdr1(directories, &symbol, (void **)&map, RTLD_DL_LINKMAP) || !*map->l_name)
		return;
	/* The providers of dapl 2.1 do not link libdat2, and need its symbols to be global. */
	self = dlopen(map->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
	if (!self || dlinfo(self, RTLD_DI_ORIGIN, loaded) != 0)
		loaded[0] = '\0';
	else if (snprintf(path, sizeof(path), "%s/%s", loaded, basename(map->l_name)) < PATH_MAX &&
		 realpath(path, resolved))
		*strrchr(resolved, '/') = '\0';
	else
		resolved[0] = '\0';
}

const char *registry_directory(enum registry_place place)
{
	pthread_once(&located, locate_self);
	return directories[place];
}

/* Gives the path of @name if it is beside libdat2. */
static bool find_beside_self(const char *name, char path[PATH_MAX])
{
	for (enum registry_place place = 0; place < PLACE_COUNT; place++) {
		const char *directory = registry_directory(place);

		if (*directory && snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX &&
		    access(path, F_OK) == 0)
			return true;
	}
	return false;
}

bool provider_library_is_installed(const char *name)
{
	char path[PATH_MAX];

	return find_beside_self(name, path);
}

static void *open_library(const char *name, struct reason *reason)
{
	const char *slash = strrchr(name, '/');
	char path[PATH_MAX];
	const bool is_beside = find_beside_self(slash ? slash + 1 : name, path);
	void *handle = dlopen(is_beside && !slash ? path : name, RTLD_NOW | RTLD_LOCAL);

	if (!handle) {
		reason_add(reason, "cannot load the library: %s", dlerror());
		if (is_beside && slash && access(name, F_OK) != 0)
			reason_add(reason, "write just %s, which is installed in %.*s", slash + 1,
				   (int)(strrchr(path, '/') - path), path);
	}
	return handle;
}

static const DAT_PROVIDER_DESCRIPTOR *describe(describe_func function)
{
	const DAT_PROVIDER_DESCRIPTOR *descriptor = function ? function() : NULL;

	/* Later versions only add members. */
	return descriptor && descriptor->version >= DAT_PROVIDER_DESCRIPTOR_VERSION ? descriptor :
										      NULL;
}

bool provider_library_load(const char *name, struct provider_library *library,
			   struct reason *reason)
{
	struct link_map *map;
	void *handle;

	pthread_once(&located, locate_self);
	handle = open_library(name, reason);
	if (!handle)
		return false;

	library->init = (DAT_PROVIDER_INIT_FUNC)dlsym(handle, DAT_PROVIDER_INIT_FUNC_STR);
	if (!library->init) {
		reason_add(reason, "%s is not a DAT provider: it has no %s", name,
			   DAT_PROVIDER_INIT_FUNC_STR);
		dlclose(handle);
		return false;
	}
	library->fini = (DAT_PROVIDER_FINI_FUNC)dlsym(handle, DAT_PROVIDER_FINI_FUNC_STR);
	library->descriptor = describe((describe_func)dlsym(handle, "dat_provider_describe"));
	library->path = dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : name;
	registry_log(TOPIC_PROVIDERS, "%s is %s", name, library->path);
	return true;
}

const DAT_PROVIDER_DESCRIPTOR *provider_library_linked(void)
{
	return describe(dat_provider_describe);
}
