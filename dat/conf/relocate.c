/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the configuration of an installed tree that may have been moved. */
#include "dat/conf/relocate.h"

#include "dat/library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The tree's root is the deepest directory that holds both LIBDIR and SYSCONFDIR. */
static size_t configured_root_length(void)
{
	size_t length = 0;

	for (size_t i = 0; LIBDIR[i] && LIBDIR[i] == SYSCONFDIR[i]; i++) {
		if (LIBDIR[i] == '/')
			length = i;
	}
	return length;
}

/* A libdat2 that was copied out of its tree must not trust whatever lies near it. */
static bool find_moved_sysconfdir(enum registry_place place, char path[PATH_MAX])
{
	const size_t root_length = configured_root_length();
	const char *libdir = &LIBDIR[root_length];
	char *tail;

	if (!realpath(registry_directory(place), path) || strlen(path) < strlen(libdir))
		return false;
	tail = path + strlen(path) - strlen(libdir);
	if (strcmp(tail, libdir) != 0)
		return false;
	snprintf(tail, (size_t)(path + PATH_MAX - tail), "%s", &SYSCONFDIR[root_length]);
	return access(path, F_OK) == 0;
}

void sysconfdir_path(char path[PATH_MAX], const char *name)
{
	size_t length;

	if (!find_moved_sysconfdir(PLACE_AS_LOADED, path) &&
	    !find_moved_sysconfdir(PLACE_RESOLVED, path))
		snprintf(path, PATH_MAX, "%s", SYSCONFDIR);
	length = strlen(path);
	snprintf(path + length, PATH_MAX - length, "/%s", name);
}
