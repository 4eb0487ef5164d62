/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Cross-memory attach: copies that one process makes in another's memory.
 *
 * The remote list of each system call starts with one byte of the peer's guard page, and the kernel
 * copies nothing if that byte faults. This makes two things safe:
 *
 *  - The page is at a random address that no child inherits. A process that has taken over the
 *    peer's pid does not have it, and is not written to.
 *  - The list lies in the connection's segment, where the peer can spoil that first address. So the
 *    peer can revoke a copy without waiting for a process that is stopped just before its call.
 */
#include "providers/shm/shm.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define ANY_KEY 0
/* A copy that the kernel has begun is of a megabyte at most, which takes about this long. */
#define COPY_WAIT (20 * DAPL_MICROSECOND)
/* A revocation that was meant for one copy can hit the next, which is then tried again. */
#define COPY_TRIES 8

/* Revoking needs to look up the peer's threads under the pids that this process knows. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

unsigned char *shm_guard_create(void)
{
	const size_t page = (size_t)getpagesize();
	uintptr_t hint = 0;
	void *guard;

	/* Chunks are claimed through 64-bit words that both processes change. */
	if (!SWRC_STORES_64_BITS_WHOLE || !proc_is_ours() || getentropy(&hint, sizeof(hint)))
		return NULL;
	/* In the lower half of the address space, away from the stack and the heap. */
	hint = (hint % ((uintptr_t)&hint / 2)) & ~(page - 1);
	guard = mmap((void *)hint, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (guard == MAP_FAILED)
		return NULL;
	madvise(guard, page, MADV_DONTFORK);
	return guard;
}

void shm_guard_destroy(unsigned char *guard)
{
	if (guard)
		munmap(guard, (size_t)getpagesize());
}

/* Yama, seccomp, namespaces and emulators can each forbid it, so the only test is to try. */
bool shm_can_reach(const struct shm_peer *peer)
{
	unsigned char byte;
	const struct iovec local = { &byte, 1 }, remote = { (void *)peer->guard, 1 };

	return process_vm_readv(peer->pid, &local, 1, &remote, 1, 0) == 1 &&
	       process_vm_writev(peer->pid, &local, 1, &remote, 1, 0) == 1;
}

void shm_describe(const struct shm_qp *qp)
{
	dapl_qp_describe(&qp->base.base, atomic_load(&qp->peer->reachable) ? "attach" : "ring",
			 qp->peer->pid);
}

static struct shm_device *device_of(const struct shm_qp *qp)
{
	return shm_device(qp->base.base.pd->device);
}

static void announce(struct shm_qp *qp, const struct swrc_sg_list *remote)
{
	struct shm_copy *copy = &qp->our_side->copy;

	__atomic_store_n(&copy->remote[0].iov_base, (void *)qp->peer->guard, __ATOMIC_RELAXED);
	copy->remote[0].iov_len = 1;
	for (uint32_t i = 0; i < remote->count; i++)
		atomic_store_explicit(&copy->keys[i], remote->segments[i].lmr_context,
				      memory_order_release);
	atomic_store_explicit(&copy->key_count, remote->count, memory_order_release);
	atomic_store_explicit(&copy->thread, dapl_self->id, memory_order_release);
	atomic_fetch_add(&device_of(qp)->segment->copies, 1);
	/*
	 * Orders the announcement before the loads of the peer's keys and closure. The peer stores
	 * to those before it looks for announcements, so one of the two sees the other.
	 */
	atomic_thread_fence(memory_order_seq_cst);
}

static void withdraw(struct shm_qp *qp)
{
	/* Orders the copy before this store; pairs with the load in is_copying(). */
	atomic_store_explicit(&qp->our_side->copy.thread, 0, memory_order_release);
	atomic_fetch_sub(&device_of(qp)->segment->copies, 1);
}

/* Appends @iov to @parts, which has the guard, and returns their count. */
static size_t append_parts(struct iovec *parts, const struct swrc_iov *iov)
{
	for (uint32_t i = 0; i < iov->count; i++)
		parts[1 + i] = iov->parts[i];
	return 1 + iov->count;
}

static enum swrc_result copy_announced(struct shm_qp *qp, const struct shm_range *range)
{
	const uint32_t body = range->length - range->tail_size;
	struct iovec *remote = qp->our_side->copy.remote;
	unsigned char guard_byte = 0;
	struct iovec local[SHM_COPY_PARTS + SWRC_TAIL / sizeof(uint64_t)];
	size_t local_count, remote_count;
	struct swrc_iov iov;
	ssize_t copied;

	if (atomic_load(&qp->their_side->closure) != SHM_OPEN)
		return SWRC_BLOCKED;
	if (range->inline_data) {
		iov.count = 1;
		iov.parts[0] = (struct iovec){ (void *)range->inline_data, body };
	} else if (!swrc_resolve(&qp->base.scope, range->local, range->offset, body, &iov)) {
		return SWRC_BAD_LOCAL_MEMORY;
	}
	local[0] = (struct iovec){ &guard_byte, 1 };
	local_count = append_parts(local, &iov);
	/* The kernel copies each local part by itself and in order, so a word lands whole. */
	for (size_t done = 0; done < range->tail_size; done += sizeof(uint64_t))
		local[local_count++] =
			(struct iovec){ range->tail + done,
					MIN(range->tail_size - done, sizeof(uint64_t)) };
	if (!swrc_resolve(&qp->peer_scope, range->remote, range->offset, range->length, &iov))
		return SWRC_BAD_REMOTE_MEMORY;
	remote_count = append_parts(remote, &iov);

	copied = (range->outward ? process_vm_writev : process_vm_readv)(
		qp->peer->pid, local, local_count, remote, remote_count, 0);
	if (copied == (ssize_t)range->length + 1)
		return SWRC_DONE;
	return copied > 0 ? SWRC_BAD_REMOTE_MEMORY : SWRC_DECLINED;
}

enum swrc_result shm_copy_range(struct shm_qp *qp, const struct shm_range *range)
{
	enum swrc_result result;
	bool revoked;

	ASSERT(range->tail_size <= SWRC_TAIL);
	if (!atomic_load_explicit(&qp->peer->reachable, memory_order_relaxed))
		return SWRC_DECLINED;
	for (int tries = 0; tries < COPY_TRIES; tries++) {
		announce(qp, &range->remote);
		dapl_rcu_read_lock();
		result = copy_announced(qp, range);
		dapl_rcu_read_unlock();
		revoked =
			!__atomic_load_n(&qp->our_side->copy.remote[0].iov_base, __ATOMIC_RELAXED);
		withdraw(qp);
		if (result != SWRC_DECLINED)
			return result;
		if (!revoked)
			break;
	}
	log_topic(DAPL_LOG_CM,
		  "process %d: cross-memory attach is lost; data goes through the ring",
		  qp->peer->pid);
	atomic_store(&qp->peer->reachable, false);
	shm_describe(qp);
	return SWRC_DECLINED;
}

static bool names_key(const struct shm_copy *copy, uint32_t key)
{
	const uint32_t count = atomic_load(&copy->key_count);

	for (uint32_t i = 0; i < MIN(count, SWRC_SEGMENTS_MAX); i++) {
		if (atomic_load(&copy->keys[i]) == key)
			return true;
	}
	return false;
}

/* Spoils the peer's copy if it uses @key, and returns whether the kernel may have begun on it. */
static bool is_copying(const struct shm_qp *qp, uint32_t key)
{
	struct shm_copy *copy = &qp->their_side->copy;
	const pid_t thread = atomic_load(&copy->thread);

	if (!thread || (key != ANY_KEY && !names_key(copy, key)))
		return false;
	__atomic_store_n(&copy->remote[0].iov_base, NULL, __ATOMIC_SEQ_CST);
	return shm_task_may_be_copying(device_of(qp), qp->peer->pid, thread) &&
	       !sockcm_hung_up(qp->socket);
}

static bool has_copies(const struct shm_peer *peer)
{
	return peer->may_copy && atomic_load(&peer->segment->copies);
}

void shm_revoke_qp(const struct shm_qp *qp)
{
	pthread_mutex_t *mutex = &device_of(qp)->base.mutex;

	while (has_copies(qp->peer)) {
		bool copying;

		pthread_mutex_lock(mutex);
		copying = is_copying(qp, ANY_KEY);
		pthread_mutex_unlock(mutex);
		if (!copying)
			return;
		dapl_sleep(COPY_WAIT);
	}
}

static bool any_is_copying(struct shm_device *device, uint32_t key)
{
	bool copying = false;

	pthread_mutex_lock(&device->base.mutex);
	list_for_each(&device->peers, struct shm_peer, peer, node) {
		if (!has_copies(peer))
			continue;
		list_for_each(&peer->qps, struct shm_qp, qp, peer_node)
			copying |= is_copying(qp, key);
	}
	pthread_mutex_unlock(&device->base.mutex);
	return copying;
}

/* The fence in dapl_rcu_synchronize() has ordered the clearing of the key before these loads. */
void shm_revoke_key(struct swrc_device *base, uint32_t key)
{
	while (any_is_copying(shm_device(&base->base), key))
		dapl_sleep(COPY_WAIT);
}
