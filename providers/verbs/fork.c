/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps a forked child from holding its parent's queue pairs, which would go on answering after the
 * parent's death. They last while anything refers to the device's file: a descriptor, or one of the
 * driver's mappings.
 */
#include "providers/verbs/verbs.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Says yes if it cannot tell. */
static bool is_open(const struct stat *file)
{
	DIR *descriptors = opendir("/proc/self/fd");
	const struct dirent *entry;
	struct stat other;

	if (!descriptors)
		return true;
	while ((entry = readdir(descriptors)))
		if (!fstatat(dirfd(descriptors), entry->d_name, &other, 0) &&
		    S_ISCHR(other.st_mode) && other.st_rdev == file->st_rdev)
			break;
	closedir(descriptors);
	return entry != NULL;
}

static void unmap_all(const struct stat *file)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned int major, minor;
	uintptr_t start, end;
	uintmax_t inode;

	if (!maps)
		return;
	/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
	while (fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %x:%x %ju%*[^\n]", &start, &end,
		      &major, &minor, &inode) == 5)
		if (inode == file->st_ino && makedev(major, minor) == file->st_dev)
			munmap((void *)start, end - start);
	fclose(maps);
}

/* Nothing says whose a mapping is, so all stay if the program has the device open too. */
void verbs_device_atfork_child(const struct dapl_device *device)
{
	struct stat file;

	if (fstat(device->context->cmd_fd, &file))
		return;
	close(device->context->cmd_fd);
	if (!is_open(&file))
		unmap_all(&file);
}
