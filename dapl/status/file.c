/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The memfd. The objects themselves live in it, so it is current in a process that is stopped or
 * deadlocked, and the data path does nothing to keep it so. Like them, it lasts as long as the
 * process.
 */
#include "dapl/status/status.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only the pages that are used take memory. */
#define FILE_SIZE_MAX ((rlim_t)32 * 1024 * 1024)
#define FILE_SIZE_MIN ((size_t)256 * 1024)

static struct status_file {
	struct dapl_status_header *header;
	size_t size;
	size_t used;
	int fd;
	ino_t inode;
} file;

/* A larger file would raise SIGXFSZ. */
static size_t allowed_size(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) ? 0 : (size_t)MIN(limit.rlim_cur, FILE_SIZE_MAX);
}

void dapl_status_open(void)
{
	struct status_file new = { .used = (size_t)getpagesize() };
	struct stat status;

	if (file.header)
		return;
	new.size = allowed_size();
	if (new.size < FILE_SIZE_MIN)
		return;
	new.fd = memfd_create(DAPL_STATUS_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (new.fd < 0)
		return;
	new.header = ftruncate(new.fd, (off_t)new.size) || fstat(new.fd, &status) ?
			     MAP_FAILED :
			     mmap(NULL, new.size, PROT_READ | PROT_WRITE, MAP_SHARED, new.fd, 0);
	if (new.header == MAP_FAILED) {
		close(new.fd);
		return;
	}
	/* Whoever can open it may read the objects, but not change them. */
	fcntl(new.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_FUTURE_WRITE);
	new.inode = status.st_ino;
	*new.header = (struct dapl_status_header){
		.version = DAPL_STATUS_VERSION,
		.address = (uintptr_t)new.header,
		.first_slab = (uint32_t)new.used,
	};
	memcpy(new.header->places, dapl_status_places, sizeof(dapl_status_places));
	file = new;
}

void *dapl_status_allocate(size_t size)
{
	if (!file.header)
		return NULL;
	if (size > file.size - file.used) {
		file.header->is_full = true;
		return NULL;
	}
	file.used += size;
	file.header->end = (uint32_t)file.used;
	return (char *)file.header + file.used - size;
}

bool dapl_status_unshare(void *pages, size_t size)
{
	return (uintptr_t)pages - (uintptr_t)file.header >= file.size ||
	       mmap(pages, size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0) != MAP_FAILED;
}

/* The program may have closed the descriptor since it last used an adapter, and reused the number.
 */
void dapl_status_atfork_child(void)
{
	struct stat status;

	if (file.header && !fstat(file.fd, &status) && status.st_ino == file.inode)
		close(file.fd);
	file = (struct status_file){};
}
