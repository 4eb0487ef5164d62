/* SPDX-License-Identifier: BSD-2-Clause */
/* The trace file: a JSON array that is complete between any two writes. The caller serialises. */
#ifndef DAT_TRACE_FILE_H
#define DAT_TRACE_FILE_H

#include "dat/trace/json.h"

#include <sys/types.h>

/* Where a line is, with the newline and comma before it. A length of 0 means nowhere. */
struct file_span {
	off_t offset;
	size_t length;
};

/* Zero it before its first use. */
struct trace_file {
	bool is_open;
	bool has_failed; /* a write has, even if its function then made do; the caller clears it */
	int fd;
	off_t used;
	off_t size; /* spaces fill what is not used, up to the closing bracket */
	off_t limit;
};

/* Each of these returns 0 or an errno value, which is EFBIG at the limit. */

int trace_file_create(struct trace_file *file, const char *folder, const char *host, off_t limit);

/* Appends a line that starts with FILE_LINE_START, and erases @span, which it then updates. */
#define FILE_LINE_START "\n,"
int trace_file_replace(struct trace_file *file, struct file_span *span, struct json *line);

/* These two need no more space on the disk. Room is kept for a last line of up to 256 bytes. */
int trace_file_erase(struct trace_file *file, struct file_span *span);
int trace_file_append_last(struct trace_file *file, struct json *line);

/* Removes the spaces at the end. More lines may follow. */
int trace_file_trim(struct trace_file *file);

#endif
