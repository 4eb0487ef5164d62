/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps a forked child from holding its parent's QPs. They last while anything refers to the
 * device's file: a descriptor, or one of the driver's mappings. They would go on acknowledging
 * keepalives after the parent's death, which are all that tells a ucm peer of it. Libibverbs does
 * not say where it has mapped the queues, so they cannot be marked MADV_DONTFORK when created.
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
		/* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): dirfd() cannot fail */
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
	/* NOLINTNEXTLINE(cert-err34-c,bugprone-unchecked-string-*): the kernel writes these */
	while (fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %x:%x %ju%*[^\n]", &start, &end,
		      &major, &minor, &inode) == 5)
		if (inode == file->st_ino && makedev(major, minor) == file->st_dev)
			munmap((void *)start, end - start);
	fclose(maps);
}

/* Nothing says whose a mapping is, so all stay if the program has the device open too. */
void verbs_device_atfork_child(const struct dapl_device *base)
{
	const int fd = container_of(base, const struct verbs_device, base)->context->cmd_fd;
	struct stat file;

	if (fstat(fd, &file))
		return;
	close(fd);
	if (!is_open(&file))
		unmap_all(&file);
}
