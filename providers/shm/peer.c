/* SPDX-License-Identifier: BSD-2-Clause */
/* Another process's memory: the files that it shares, and cross-memory attach. */
#include "providers/shm/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int shm_file_create(const char *name, size_t size)
{
	const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && (ftruncate(fd, (off_t)size) ||
			fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))) {
		const int error = errno;

		close(fd);
		errno = error;
		return -1;
	}
	return fd;
}

/* Returns 0 on failure. */
ino_t shm_file_inode(int fd)
{
	struct stat file;

	return fstat(fd, &file) ? 0 : file.st_ino;
}

/* A file that could shrink would let its other owner kill this process with SIGBUS. */
void *shm_file_map(int fd, size_t size, int protection)
{
	const int seals = fcntl(fd, F_GET_SEALS);
	struct stat file;
	void *mapping;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) ||
	    file.st_size != (off_t)size) {
		errno = EPROTO;
		return NULL;
	}
	mapping = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return NULL;
	madvise(mapping, size, MADV_DONTFORK);
	return mapping;
}

/* Yama, seccomp, namespaces and emulators each have their say, so the only way to know is to try.
 */
static bool can_reach(pid_t pid, const struct shm_hello *hello)
{
	const uintptr_t address =
		(uintptr_t)hello->board_address + offsetof(struct shm_board, probe);
	uint64_t word;
	const struct iovec near = { &word, sizeof(word) };
	const struct iovec far = { (void *)address, sizeof(word) };

	return pid > 0 && hello->pointer_size == sizeof(void *) &&
	       process_vm_readv(pid, &near, 1, &far, 1, 0) == sizeof(word) &&
	       process_vm_writev(pid, &near, 1, &far, 1, 0) == sizeof(word);
}

struct shm_peer *shm_peer_get(struct dapl_device *device, int board_fd, pid_t pid,
			      const struct shm_hello *hello)
{
	const ino_t inode = shm_file_inode(board_fd);
	struct shm_peer *peer;

	if (!inode)
		return NULL;
	list_for_each(&device->peers, struct shm_peer, known, node) {
		if (known->board_inode == inode && known->pid == pid) {
			known->references++;
			return known;
		}
	}

	peer = malloc(sizeof(*peer));
	if (!peer)
		return NULL;
	*peer = (struct shm_peer){
		.references = 1,
		.board_inode = inode,
		.board = shm_file_map(board_fd, sizeof(*peer->board), PROT_READ),
		.pid = pid,
	};
	if (!peer->board) {
		free(peer);
		return NULL;
	}
	peer->reachable = device->use_cma && can_reach(pid, hello);
	log_topic(DAPL_LOG_CM, "process %d: cross-memory attach is %s", pid,
		  peer->reachable ? "in use" : "not available; data goes through the ring");
	list_append(&device->peers, &peer->node);
	return peer;
}

void shm_peer_put(struct shm_peer *peer)
{
	if (--peer->references)
		return;
	list_remove(&peer->node);
	munmap(peer->board, sizeof(*peer->board));
	free(peer);
}

static enum shm_outcome copy_resolved(const struct dapl_qp *qp, bool outward,
				      const struct shm_span *near, const struct shm_far_range *far)
{
	struct shm_span span;
	ssize_t copied;

	if (atomic_load(&qp->their_side->closure) != SHM_OPEN)
		return SHM_PEER_GONE;
	if (!shm_resolve(&qp->theirs, far->segments, far->segment_count, far->access, far->offset,
			 far->length, &span))
		return SHM_THEIR_MEMORY_BAD;
	/* The kernel finishes with one part before it starts on the next. */
	if (far->tail && span.parts[span.count - 1].iov_len > far->tail) {
		struct iovec *body = &span.parts[span.count - 1];

		body->iov_len -= far->tail;
		span.parts[span.count++] =
			(struct iovec){ (char *)body->iov_base + body->iov_len, far->tail };
	}

	copied = (outward ? process_vm_writev : process_vm_readv)(
		qp->peer->pid, near->parts, near->count, span.parts, span.count, 0);
	if (copied == (ssize_t)far->length)
		return SHM_DONE;
	return copied < 0 && errno == ESRCH ? SHM_PEER_GONE : SHM_THEIR_MEMORY_BAD;
}

/* Never 0. Two boards with the same tag would only wait for each other's copies. */
static uint32_t tag_of(ino_t board_inode)
{
	return (uint32_t)board_inode | 1U << 31;
}

/* Announce, then look: the peer either sees the copy and waits, or has been seen to revoke. */
enum shm_outcome shm_cross_copy(struct dapl_qp *qp, bool outward, const struct shm_span *near,
				const struct shm_far_range *far)
{
	_Atomic uint64_t *copying = &qp->device->board->copying;
	const uint64_t tag = tag_of(qp->peer->board_inode);
	enum shm_outcome outcome;

	atomic_store_explicit(copying, tag << 32 | ++qp->device->copy_serial, memory_order_relaxed);
	atomic_thread_fence(memory_order_seq_cst);
	outcome = copy_resolved(qp, outward, near, far);
	atomic_store_explicit(copying, 0, memory_order_release);
	return outcome;
}

/* The announcement of the copy that @peer is making in this process, or 0. */
static uint64_t copy_by(const struct dapl_device *device, const struct shm_peer *peer)
{
	const uint64_t copy = atomic_load(&peer->board->copying);

	return copy >> 32 == tag_of(device->board_inode) ? copy : 0;
}

/* A peer closes a connection only when it is not copying for it, or when it dies. */
static void await_copy(const struct dapl_qp *qp, uint64_t copy)
{
	for (unsigned int tries = 0;
	     atomic_load(&qp->peer->board->copying) == copy && !dapl_stream_hung_up(qp->stream);
	     tries++)
		dapl_back_off(tries);
}

void shm_await_peer_copy(const struct dapl_qp *qp)
{
	const uint64_t copy = copy_by(qp->device, qp->peer);

	if (copy)
		await_copy(qp, copy);
}

static void await_copy_on(const struct list *qps, const struct shm_peer *peer, uint64_t copy)
{
	list_for_each(qps, struct dapl_qp, qp, node) {
		if (qp->peer == peer)
			await_copy(qp, copy);
	}
}

void shm_await_copies(const struct dapl_device *device)
{
	list_for_each(&device->peers, struct shm_peer, peer, node) {
		const uint64_t copy = copy_by(device, peer);

		if (copy) {
			await_copy_on(&device->hot, peer, copy);
			await_copy_on(&device->cold, peer, copy);
		}
	}
}
