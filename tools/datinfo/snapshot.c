/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a process's status files among its descriptors, and reads their objects. */
#include "tools/datinfo/snapshot.h"

#include "tools/datinfo/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define LINK_TARGET "/memfd:" DAPL_STATUS_NAME " (deleted)"
#define FILE_SIZE_MAX (256U * 1024 * 1024)
#define STRIDE_MIN 64

size_t object_field(const struct object *object, enum dapl_status_field field, void *value,
		    size_t size)
{
	const struct dapl_status_place place = object->header->places[field];

	memset(value, 0, size);
	if ((size_t)place.offset + place.size > object->size)
		return 0;
	memcpy(value, object->bytes + place.offset, MIN(size, place.size));
	return place.size;
}

uint64_t object_number(const struct object *object, enum dapl_status_field field)
{
	union {
		uint32_t narrow;
		uint64_t wide;
	} value;

	return object_field(object, field, &value, sizeof(value)) == sizeof(value.narrow) ?
		       value.narrow :
		       value.wide;
}

struct field_text object_text(const struct object *object, enum dapl_status_field field)
{
	struct field_text value = {};

	object_field(object, field, value.text, sizeof(value.text) - 1);
	return value;
}

static void add_slab(struct snapshot *snapshot, const unsigned char *file, size_t start,
		     const struct dapl_status_slab *slab)
{
	const struct dapl_status_header *header = (const void *)file;

	snapshot->objects = allocated(reallocarray(snapshot->objects, snapshot->count + slab->count,
						   sizeof(struct object)));
	for (size_t i = 0; i < slab->count; i++) {
		const size_t offset = start + slab->first_object + i * slab->stride;
		const struct object object = { header, file + offset, slab->stride, slab->type,
					       header->address + offset };

		if (object_number(&object, DAPL_STATUS_MAGIC))
			snapshot->objects[snapshot->count++] = object;
	}
}

/* The last slab may have been allocated, and not yet described. */
static void add_slabs(struct snapshot *snapshot, const unsigned char *file, size_t start,
		      size_t end)
{
	struct dapl_status_slab slab;

	for (; start <= end - sizeof(slab); start += slab.size) {
		memcpy(&slab, file + start, sizeof(slab));
		if (!slab.count || slab.stride < STRIDE_MIN || slab.size > end - start ||
		    slab.first_object + (uint64_t)slab.count * slab.stride > slab.size)
			return;
		add_slab(snapshot, file, start, &slab);
	}
}

static int add_file(struct snapshot *snapshot, int fd)
{
	struct dapl_status_header header = {};
	unsigned char *file;

	if (pread(fd, &header, sizeof(header), 0) < 0)
		return errno;
	if (!header.end)
		return 0;
	if (header.version != DAPL_STATUS_VERSION || header.end < sizeof(header) ||
	    header.end > FILE_SIZE_MAX)
		return EPROTO;
	file = allocated(calloc(1, header.end));
	snapshot->files = allocated(
		reallocarray(snapshot->files, snapshot->file_count + 1, sizeof(*snapshot->files)));
	snapshot->files[snapshot->file_count++] = file;
	if (pread(fd, file, header.end, 0) < 0)
		return errno;
	snapshot->is_partial |= header.is_full != 0;
	add_slabs(snapshot, file, header.first_slab, header.end);
	return 0;
}

static int add_descriptor(struct snapshot *snapshot, const char *path)
{
	char target[sizeof(LINK_TARGET) + 1] = "";
	int fd, error;

	if (readlink(path, target, sizeof(target) - 1) < 0)
		return errno == EACCES ? errno : 0;
	if (strcmp(target, LINK_TARGET) != 0)
		return 0;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return errno;
	error = add_file(snapshot, fd);
	close(fd);
	return error;
}

static int compare_handles(const void *left, const void *right)
{
	const struct object *a = left, *b = right;

	return (a->handle > b->handle) - (a->handle < b->handle);
}

int snapshot_take(struct snapshot *snapshot, pid_t pid)
{
	const struct dirent *entry;
	struct timespec now;
	char path[32 + NAME_MAX];
	int error = 0;
	DIR *folder;

	*snapshot = (struct snapshot){};
	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	folder = opendir(path);
	if (!folder)
		return errno == ENOENT ? ESRCH : errno;
	while (!error && (entry = readdir(folder))) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%s", pid, entry->d_name);
		error = add_descriptor(snapshot, path);
	}
	closedir(folder);
	clock_gettime(CLOCK_MONOTONIC, &now);
	snapshot->time = (uint64_t)now.tv_sec * 1'000'000'000 + (uint64_t)now.tv_nsec;
	if (snapshot->count)
		qsort(snapshot->objects, snapshot->count, sizeof(struct object), compare_handles);
	return error;
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->file_count; i++)
		free(snapshot->files[i]);
	free(snapshot->files);
	free(snapshot->objects);
}

const struct object *snapshot_find(const struct snapshot *snapshot, uint64_t handle)
{
	if (!snapshot->count)
		return NULL;
	return bsearch(&(struct object){ .handle = handle }, snapshot->objects, snapshot->count,
		       sizeof(struct object), compare_handles);
}
