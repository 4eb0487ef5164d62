/* SPDX-License-Identifier: BSD-2-Clause */
/* A copy of a process's status files. Its contents are another program's, and are not trusted. */
#ifndef TOOLS_DATINFO_SNAPSHOT_H
#define TOOLS_DATINFO_SNAPSHOT_H

#include <dapl/status.h>
#include <dat2/udat.h>
#include <sys/types.h>

struct object {
	const struct dapl_status_header *header; /* of its file */
	const unsigned char *bytes;
	size_t size;
	DAT_HANDLE_TYPE type;
	uint64_t handle;
};

struct snapshot {
	uint64_t time; /* nanoseconds of CLOCK_MONOTONIC */
	bool is_partial;
	struct object *objects; /* the live ones, in the order of their handles */
	size_t count;
	unsigned char **files; /* one for each provider library */
	size_t file_count;
};

/* Returns 0 or an errno. EPROTO means a file of another format. Free the snapshot in any case. */
int snapshot_take(struct snapshot *snapshot, pid_t pid);
void snapshot_free(struct snapshot *snapshot);
/* NULL if there is no such object. */
const struct object *snapshot_find(const struct snapshot *snapshot, uint64_t handle);

#define for_each_object(snapshot, each)                         \
	for (const struct object *(each) = (snapshot)->objects; \
	     (each) && (each) < (snapshot)->objects + (snapshot)->count; (each)++)

/* Copies as much of the field as fits, and returns its whole size. The rest of @value is zeroed. */
size_t object_field(const struct object *object, enum dapl_status_field field, void *value,
		    size_t size);
uint64_t object_number(const struct object *object, enum dapl_status_field field);

struct field_text {
	char text[DAT_NAME_MAX_LENGTH + 1];
};

struct field_text object_text(const struct object *object, enum dapl_status_field field);

#endif
