/* SPDX-License-Identifier: BSD-2-Clause */
/* What /proc says of a peer's thread. This runs in dat_lmr_free, so it must not allocate. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TEXT_SIZE 128

void shm_spare_fd_open(struct shm_device *device)
{
	if (device->spare_fd < 0)
		device->spare_fd = eventfd(0, EFD_CLOEXEC);
}

void shm_spare_fd_close(struct shm_device *device)
{
	if (device->spare_fd >= 0)
		close(device->spare_fd);
	device->spare_fd = -1;
}

static bool read_task_file(struct shm_device *device, pid_t pid, pid_t thread, const char *name,
			   char text[static TEXT_SIZE])
{
	ssize_t length = 0;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, thread, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == EMFILE) {
		shm_spare_fd_close(device);
		fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	if (fd >= 0) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it answers at once */
		length = read(fd, text, TEXT_SIZE - 1);
		close(fd);
	}
	shm_spare_fd_open(device);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

/*
 * The kernel runs a copy to its end before it stops the thread, freezes it or lets it sleep
 * interruptibly. The cgroup v1 freezer shows state D, as a page fault inside the copy does, so
 * there the function that the thread sleeps in decides.
 */
bool shm_task_may_be_copying(struct shm_device *device, pid_t pid, pid_t thread)
{
	char text[TEXT_SIZE];
	const char *name_end;

	if (!read_task_file(device, pid, thread, "stat", text))
		return !kill(pid, 0) || errno != ESRCH;
	name_end = strrchr(text, ')');
	if (!name_end || !name_end[1] || !name_end[2])
		return true;
	if (name_end[2] == 'D')
		return !read_task_file(device, pid, thread, "wchan", text) ||
		       !strstr(text, "refrigerator");
	return !strchr("TtSZX", name_end[2]);
}
