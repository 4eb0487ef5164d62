/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared memory files, and the peers whose adapter segments are mapped. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

size_t shm_segment_size_max(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) ? SIZE_MAX : (size_t)MIN(limit.rlim_cur, SIZE_MAX);
}

int shm_segment_create(const char *name, size_t size)
{
	int fd;

	/* ftruncate() would raise SIGXFSZ. */
	if (size > shm_segment_size_max()) {
		errno = EFBIG;
		return -1;
	}
	fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 && (ftruncate(fd, (off_t)size) ||
			fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))) {
		const int error = errno;

		close(fd);
		errno = error;
		return -1;
	}
	return fd;
}

/* A file that could shrink would let its other owner kill this process with SIGBUS. */
static bool get_sealed_size(int fd, size_t least, size_t most, size_t *size)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct stat file;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) ||
	    file.st_size < (off_t)least || file.st_size > (off_t)most) {
		errno = EPROTO;
		return false;
	}
	*size = (size_t)file.st_size;
	return true;
}

static void *keep_from_children(void *mapping, size_t size)
{
	if (mapping == MAP_FAILED)
		return NULL;
	madvise(mapping, size, MADV_DONTFORK);
	return mapping;
}

struct shm_connection_segment *shm_connection_segment_map(int fd)
{
	size_t size = sizeof(struct shm_connection_segment);

	if (!get_sealed_size(fd, size, size, &size))
		return NULL;
	return keep_from_children(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
				  size);
}

/* Zeroed pages stand in for the keys past the end of the file, so a lookup needs no bounds check.
 */
struct shm_adapter_segment *shm_adapter_segment_map(int fd, int protection)
{
	const size_t whole = sizeof(struct shm_adapter_segment);
	void *mapping;
	size_t size;

	if (!get_sealed_size(fd, offsetof(struct shm_adapter_segment, keys), whole, &size))
		return NULL;
	mapping = mmap(NULL, whole, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mapping != MAP_FAILED &&
	    mmap(mapping, size, protection, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
		const int error = errno;

		munmap(mapping, whole);
		errno = error;
		return NULL;
	}
	return keep_from_children(mapping, whole);
}

/* Each side may copy only if both can name the other's threads, and their iovecs are alike. */
static void set_up_copies(const struct shm_device *device, struct shm_peer *peer,
			  const struct shm_cm_message *message)
{
	peer->guard = (uintptr_t)message->guard;
	peer->may_copy = device->guard && message->guard && peer->pid > 0 &&
			 peer->segment->pid == peer->pid && message->pointer_size == sizeof(void *);
	atomic_init(&peer->reachable, peer->may_copy && shm_can_reach(peer));
	log_topic(DAPL_LOG_CM, "process %d: cross-memory attach is %s", peer->pid,
		  peer->reachable ? "in use" : "not available; data goes through the ring");
}

struct shm_peer *shm_peer_get(struct shm_device *device, int segment_fd, pid_t pid,
			      const struct shm_cm_message *message)
{
	struct shm_peer *peer;
	struct stat file;

	if (fstat(segment_fd, &file))
		return NULL;
	list_for_each(&device->peers, struct shm_peer, known, node) {
		if (known->segment_inode == file.st_ino && known->pid == pid) {
			known->references++;
			return known;
		}
	}

	peer = malloc(sizeof(*peer));
	if (!peer)
		return NULL;
	*peer = (struct shm_peer){
		.references = 1,
		.segment_inode = file.st_ino,
		.segment = shm_adapter_segment_map(segment_fd, PROT_READ),
		.pid = pid,
	};
	if (!peer->segment) {
		free(peer);
		return NULL;
	}
	list_init(&peer->qps);
	set_up_copies(device, peer, message);
	pthread_mutex_lock(&device->base.mutex);
	list_append(&device->peers, &peer->node);
	pthread_mutex_unlock(&device->base.mutex);
	return peer;
}

void shm_peer_put(struct shm_device *device, struct shm_peer *peer)
{
	if (--peer->references)
		return;
	pthread_mutex_lock(&device->base.mutex);
	list_remove(&peer->node);
	pthread_mutex_unlock(&device->base.mutex);
	munmap(peer->segment, sizeof(*peer->segment));
	free(peer);
}
