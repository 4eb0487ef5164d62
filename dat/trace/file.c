/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The trace file. SIGKILL can end a write between two pages but not within one, so no line crosses
 * a page, and the closing bracket is written well ahead of the lines. The file is not mapped,
 * because a full disk would then raise SIGBUS.
 */
#include "dat/trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE 4096 /* the smallest there is */
#define GROWTH (16 * PAGE)
#define ENDING "\n]\n"
#define ENDING_LENGTH ((off_t)sizeof(ENDING) - 1)
/* Enough for the last line, even if that has to skip to the next page. */
#define RESERVE (2 * 256 + ENDING_LENGTH)

static const char spaces[PAGE] = { [0 ... PAGE - 1] = ' ' };

static int put(struct trace_file *file, off_t offset, const char *text, size_t length)
{
	/* After a short write, the next one gives the reason. */
	for (size_t done = 0; done < length;) {
		ssize_t written =
			pwrite(file->fd, text + done, length - done, offset + (off_t)done);

		if (written <= 0) {
			file->has_failed = true;
			return written ? errno : EIO;
		}
		done += (size_t)written;
	}
	return 0;
}

/* Grows as far as it can. Spaces after the bracket are harmless, so they come first. */
static int grow(struct trace_file *file)
{
	off_t wanted = MIN(file->size + GROWTH, file->limit);
	off_t size = file->size;
	int error = EFBIG;
	int move_error = 0;

	while (size < wanted) {
		off_t length = PAGE - size % PAGE;

		error = put(file, size, spaces, (size_t)length);
		if (error)
			break;
		size += length;
	}
	if (size == file->size)
		return error;

	/* Death between these writes leaves no bracket, which the Trace Event format allows. */
	if (file->size)
		move_error = put(file, file->size - ENDING_LENGTH, spaces, ENDING_LENGTH);
	file->size = size;
	return move_error ?: put(file, size - ENDING_LENGTH, ENDING, ENDING_LENGTH);
}

/* A pid recurs after exec, in a container and in a later job. An earlier trace is never replaced.
 */
static int open_new(char path[PATH_MAX], const char *folder, const char *host)
{
	for (unsigned int repeat = 0;; repeat++) {
		int fd;

		/* With a precision of 0, repeat 0 prints as nothing. */
		if (snprintf(path, PATH_MAX, "%s/dat-%s-%d%s%.0u.json", folder, host, getpid(),
			     repeat ? "-" : "", repeat) >= PATH_MAX) {
			errno = ENAMETOOLONG;
			return -1;
		}
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd >= 0 || errno != EEXIST)
			return fd;
	}
}

int trace_file_create(struct trace_file *file, const char *folder, const char *host, off_t limit)
{
	static char path[PATH_MAX];
	int error;
	int fd;

	if (mkdir(folder, 0777) != 0 && errno != EEXIST)
		return errno;
	fd = open_new(path, folder, host);
	if (fd < 0)
		return errno;
	*file = (struct trace_file){ .fd = fd, .limit = limit, .used = 1 };

	/* In place of a closed stdout or stderr, it would get the program's output. */
	if (fd <= STDERR_FILENO)
		file->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	error = file->fd < 0 ? errno : grow(file) ?: put(file, 0, "[", 1);
	if (fd != file->fd)
		close(fd);
	if (error) {
		unlink(path);
		if (file->fd >= 0)
			close(file->fd);
	}
	file->is_open = !error;
	return error;
}

/* The last line is followed by a newline, which keeps the unused spaces off it. */
static off_t place(off_t from, size_t length)
{
	return from % PAGE + (off_t)length < PAGE ? from : roundup(from, PAGE);
}

static bool is_last(const struct trace_file *file, const struct file_span *span)
{
	return span->length && span->offset + (off_t)span->length == file->used;
}

/* Makes @text the last line. It needs room for a newline, and for spaces up to what it replaces. */
static int put_last(struct trace_file *file, off_t offset, char *text, size_t length)
{
	size_t covered = offset < file->used ? MAX(length, (size_t)(file->used - offset)) : length;
	int error = offset > file->used ? put(file, file->used, " ", 1) : 0;

	text[length] = '\n';
	memset(text + length + 1, ' ', covered - length);
	error = error ?: put(file, offset, text, covered + 1);
	if (!error)
		file->used = offset + (off_t)length;
	return error;
}

int trace_file_erase(struct trace_file *file, struct file_span *span)
{
	size_t length = span->length;
	bool was_last = is_last(file, span);

	span->length = 0;
	if (!was_last)
		return put(file, span->offset, spaces, length);
	file->used = span->offset;
	return put(file, span->offset, spaces, length + 1) ?: put(file, span->offset, "\n", 1);
}

int trace_file_replace(struct trace_file *file, struct file_span *span, struct json *line)
{
	/* The first line has no comma. */
	size_t skip = file->used == 1 ? strlen(FILE_LINE_START) : 0;
	size_t length = line->length - skip;
	bool overwrites = is_last(file, span) && place(span->offset, length) == span->offset;
	off_t offset = overwrites ? span->offset : place(file->used, length);
	int error = 0;

	while (!error && offset + (off_t)length + RESERVE > file->size)
		error = grow(file);
	error = error ?: put_last(file, offset, line->text + skip, length);
	if (error)
		return error;
	if (!overwrites)
		error = trace_file_erase(file, span);
	*span = (struct file_span){ offset, length };
	return error;
}

int trace_file_append_last(struct trace_file *file, struct json *line)
{
	off_t offset = place(file->used, line->length);

	if (offset + (off_t)line->length + ENDING_LENGTH > file->size)
		return EFBIG;
	return put_last(file, offset, line->text, line->length);
}

int trace_file_trim(struct trace_file *file)
{
	off_t size = file->used + ENDING_LENGTH;
	int error = put(file, file->used, ENDING, ENDING_LENGTH);

	if (error)
		return error;
	file->size = size;
	return ftruncate(file->fd, size) == 0 ? 0 : errno;
}
