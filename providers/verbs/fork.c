/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps a forked child from holding its parent's QPs. They last while anything refers to the
 * device's file: a descriptor, or one of the driver's mappings. They would go on acknowledging
 * keepalives after the parent's death, which are all that tells a ucm peer of it. Libibverbs does
 * not say where it has mapped the queues, so they cannot be marked MADV_DONTFORK when created.
 *
 * With libibverbs' fork safety on, the child's heap has holes. So nothing here uses the allocator,
 * stdio, or the locale.
 */
#include "providers/verbs/verbs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define BUFFER_SIZE 1024

/* The fields that start a line of /proc/self/maps. */
enum map_field {
	START,
	END,
	PERMISSIONS,
	OFFSET,
	MAJOR,
	MINOR,
	INODE,
	MAP_FIELDS
};

struct map_line {
	uint64_t values[MAP_FIELDS];
	enum map_field field;
};

/* Says yes if it cannot tell. */
static bool is_open(const struct stat *file)
{
	const int descriptors = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	alignas(struct dirent64) char entries[BUFFER_SIZE];
	bool found = false;
	ssize_t size;

	if (descriptors < 0)
		return true;
	while (!found && (size = getdents64(descriptors, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			struct stat other;

			found |= !fstatat(descriptors, entry->d_name, &other, 0) &&
				 S_ISCHR(other.st_mode) && other.st_rdev == file->st_rdev;
			at += entry->d_reclen;
		}
	}
	close(descriptors);
	return found || size < 0;
}

static void add_character(struct map_line *line, char character)
{
	uint64_t *value;

	if (line->field == MAP_FIELDS)
		return;
	value = &line->values[line->field];
	if (character == ' ' || character == ':' || (character == '-' && line->field == START))
		line->field++;
	else if (line->field != PERMISSIONS)
		*value = *value * (line->field == INODE ? 10 : 16) +
			 (uint64_t)(character <= '9' ? character - '0' : character - 'a' + 10);
}

static void unmap_if_of(const struct stat *file, const uint64_t values[MAP_FIELDS])
{
	if (values[INODE] == file->st_ino && values[MAJOR] == major(file->st_dev) &&
	    values[MINOR] == minor(file->st_dev))
		munmap((void *)(uintptr_t)values[START], (size_t)(values[END] - values[START]));
}

static void unmap_all(const struct stat *file)
{
	const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	struct map_line line = {};
	char text[BUFFER_SIZE];
	ssize_t size;

	if (maps < 0)
		return;
	while ((size = read(maps, text, sizeof(text))) > 0) {
		for (ssize_t i = 0; i < size; i++) {
			if (text[i] != '\n') {
				add_character(&line, text[i]);
				continue;
			}
			unmap_if_of(file, line.values);
			line = (struct map_line){};
		}
	}
	close(maps);
}

/* Nothing says whose a mapping is, so all stay if the program has the device open too. */
void verbs_device_atfork_child(const struct dapl_device *base)
{
	const int fd = container_of(base, const struct verbs_device, base)->command_fd;
	struct stat file;

	if (fstat(fd, &file))
		return;
	close(fd);
	if (!is_open(&file))
		unmap_all(&file);
}
