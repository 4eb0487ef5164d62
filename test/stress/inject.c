/* SPDX-License-Identifier: BSD-2-Clause */
/* Allocations fail by interposition, and system calls by seccomp's user notification. */
#include "inject.h"

#include "stress.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef SYS_mmap2
#define SYS_MMAP SYS_mmap2
#else
#define SYS_MMAP SYS_mmap
#endif

#define CALL(name, error) { SYS_##name, error, #name }

/* Every call of the libraries that acquires something, with an error that it can really give. */
static const struct call {
	int number;
	int error;
	const char *name;
} calls[] = {
	CALL(accept4, ENFILE),
	CALL(bind, ENOMEM),
	CALL(clone, EAGAIN),
	CALL(clone3, EAGAIN),
	CALL(connect, ENOMEM),
	CALL(epoll_create1, ENFILE),
	CALL(epoll_ctl, ENOMEM),
	CALL(eventfd2, ENFILE),
	CALL(fcntl, ENOMEM),
	CALL(ftruncate, ENOSPC),
	CALL(getpeername, ENOBUFS),
	CALL(getsockname, ENOBUFS),
	CALL(getsockopt, ENOMEM),
	CALL(ioctl, ENOMEM),
	CALL(listen, ENOMEM),
	CALL(madvise, EAGAIN),
	CALL(membarrier, ENOMEM),
	CALL(memfd_create, ENFILE),
	CALL(msync, ENOMEM),
	CALL(openat, ENFILE),
	CALL(process_vm_readv, ENOMEM),
	CALL(process_vm_writev, ENOMEM),
	CALL(recvmsg, ENOMEM),
	CALL(sendmsg, ENOBUFS),
	CALL(setsockopt, ENOMEM),
	CALL(socket, ENFILE),
	CALL(socketpair, ENFILE),
	CALL(write, ENOMEM),
	{ SYS_MMAP, ENOMEM, "mmap" },
};

static struct shared {
	atomic_int countdown;
	const char *_Atomic failed;
	atomic_int listener; /* the child's descriptor */
} *shared;

static bool is_doomed(const char *name)
{
	if (!shared || shared->countdown <= 0 || --shared->countdown)
		return false;
	shared->failed = name;
	errno = ENOMEM;
	return true;
}

void inject_arm(unsigned int nth)
{
	shared->failed = NULL;
	shared->countdown = (int)nth;
}

const char *inject_disarm(void)
{
	shared->countdown = 0;
	return shared->failed;
}

static thread_local bool spared;

/* If an allocation fails, libfabric corrupts the heap or allocates without end; libnuma exits. */
static bool is_for_fragile_library(void)
{
	void *frames[32];
	Dl_info owner;

	for (int i = backtrace(frames, ARRAY_SIZE(frames)); i--;)
		if (dladdr(frames[i], &owner) &&
		    (strstr(owner.dli_fname, "libfabric") || strstr(owner.dli_fname, "libnuma")))
			return true;
	return false;
}

static const char *careless_library;

void inject_spare_callocs_of(const char *library)
{
	careless_library = library;
}

static bool is_careless(const char *name, const void *caller)
{
	Dl_info place;

	return careless_library && !strcmp(name, "calloc") && dladdr(caller, &place) &&
	       strstr(place.dli_fname, careless_library);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
/* A sanitizer calls this in each new thread, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attr)
{
	int (*next)(pthread_t, pthread_attr_t *);
	int error;

	spared = true;
	next = dlsym(RTLD_NEXT, __func__);
	error = next(thread, attr);
	spared = false;
	return error;
}

/* A sanitizer's allocator has to stay the one underneath. */
#define FALLIBLE(name, parameters, arguments)                                                  \
	void *__interceptor_##name parameters __attribute__((weak));                           \
	void *__libc_##name parameters;                                                        \
	__attribute__((no_sanitize("address", "undefined"))) void *name parameters             \
	{                                                                                      \
		if (shared && !spared && is_doomed(#name) && !is_for_fragile_library() &&      \
		    !is_careless(#name, __builtin_return_address(0)))                          \
			return NULL;                                                           \
		return (__interceptor_##name ? __interceptor_##name : __libc_##name)arguments; \
	}

FALLIBLE(malloc, (size_t size), (size))
FALLIBLE(calloc, (size_t count, size_t size), (count, size))
FALLIBLE(realloc, (void *old, size_t size), (old, size))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

static void submit_calls(void)
{
	struct sock_filter filter[ARRAY_SIZE(calls) + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		[ARRAY_SIZE(calls) + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	const struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		filter[i + 1] = (struct sock_filter)BPF_JUMP(
			BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, ARRAY_SIZE(calls) - i, 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	shared->listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
					SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
}

static bool is_spared(const struct seccomp_data *call)
{
	switch (call->nr) {
	case SYS_write: /* A log or an eventfd. The others are RDMA-CM's commands. */
		return call->args[0] <= STDERR_FILENO || call->args[2] <= sizeof(uint64_t);
	case SYS_epoll_ctl: /* Only adding allocates. */
		return call->args[1] != EPOLL_CTL_ADD;
	case SYS_MMAP: /* An allocator's own, whose failure is that of malloc. */
		return (call->args[3] & (MAP_ANONYMOUS | MAP_STACK)) == MAP_ANONYMOUS;
	default:
		return false;
	}
}

static void decide(int listener)
{
	struct seccomp_notif question = {};
	struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	const struct call *call = calls;

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question))
		return;
	while (call->number != question.data.nr)
		call++;
	if (!is_spared(&question.data) && is_doomed(call->name))
		answer = (struct seccomp_notif_resp){ .error = -call->error };
	answer.id = question.id;
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

int inject_run(void (*body)(void))
{
	struct pollfd watched[2] = { { .events = POLLIN }, { .events = POLLIN } };
	pid_t child;
	int status;

	if (!shared)
		shared = allocate_shared(sizeof(*shared));
	shared->listener = 0;
	is_for_fragile_library(); /* its first call loads the unwinder */
	child = start_child();
	if (!child) {
		submit_calls();
		body();
		exit(EXIT_SUCCESS);
	}
	await(shared->listener);
	watched[0].fd = (int)syscall(SYS_pidfd_open, child, 0);
	watched[1].fd = (int)syscall(SYS_pidfd_getfd, watched[0].fd, shared->listener, 0);
	assert_true(watched[1].fd >= 0);
	while (poll(watched, 2, -1) > 0 && !watched[0].revents)
		if (watched[1].revents & POLLIN)
			decide(watched[1].fd);
	close(watched[0].fd);
	close(watched[1].fd);
	inject_disarm();
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}
