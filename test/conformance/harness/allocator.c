/* SPDX-License-Identifier: BSD-2-Clause */
/* The replaced allocator. The memory itself comes from libc's, or from a sanitizer's. */
#define INSIDE_HARNESS
#include "allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DECLARE_UNDERLYING(type, name, ...)                           \
	type __interceptor_##name(__VA_ARGS__) __attribute__((weak)); \
	type __libc_##name(__VA_ARGS__)
#define UNDERLYING(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

DECLARE_UNDERLYING(void *, malloc, size_t size);
DECLARE_UNDERLYING(void *, calloc, size_t nmemb, size_t size);
DECLARE_UNDERLYING(void *, realloc, void *ptr, size_t size);
DECLARE_UNDERLYING(void *, memalign, size_t alignment, size_t size);
DECLARE_UNDERLYING(void *, valloc, size_t size);
DECLARE_UNDERLYING(void, free, void *ptr);

/* These run before any sanitizer is ready. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined", "thread")))

/* The leak checker must see the real caller, since it excuses the dynamic linker. */
#if defined(__powerpc__) && defined(__clang__) /* It has no indirect tail calls. */
#define TAIL_CALL
#define WITH_TAIL_CALLS
#elif __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#define WITH_TAIL_CALLS
#else
#define TAIL_CALL
#define WITH_TAIL_CALLS __attribute__((optimize("O2", "optimize-sibling-calls")))
#endif

thread_local unsigned long allocations, failing_allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static allocator_hook *_Atomic current_hook;
static thread_local bool exempt;
static struct cached_lmr spare_lmr;

static void run_hook_locked(void)
{
	const int saved_errno = errno;
	allocator_hook *hook;
	int cancel_state;

	/* An allocator call is no cancellation point, whatever the hook calls. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	exempt = true;
	pthread_mutex_lock(&lock);
	hook = current_hook;
	if (hook)
		hook();
	pthread_mutex_unlock(&lock);
	exempt = false;
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

UNCHECKED static void run_hook(void)
{
	if (current_hook && !exempt)
		run_hook_locked();
}

allocator_hook *set_allocator_hook(allocator_hook *hook)
{
	allocator_hook *before;

	pthread_mutex_lock(&lock);
	before = atomic_exchange(&current_hook, hook);
	pthread_mutex_unlock(&lock);
	return before;
}

void exempt_thread_from_allocator_hook(void)
{
	exempt = true;
}

UNCHECKED static bool must_fail(void)
{
	if (exempt || ++allocations != failing_allocation)
		return false;
	errno = ENOMEM;
	return true;
}

UNCHECKED WITH_TAIL_CALLS void *malloc(size_t size)
{
	run_hook();
	if (must_fail())
		return NULL;
	TAIL_CALL return UNDERLYING(malloc)(size);
}

UNCHECKED WITH_TAIL_CALLS void *calloc(size_t nmemb, size_t size)
{
	run_hook();
	if (must_fail())
		return NULL;
	TAIL_CALL return UNDERLYING(calloc)(nmemb, size);
}

UNCHECKED WITH_TAIL_CALLS void *realloc(void *ptr, size_t size)
{
	run_hook();
	TAIL_CALL return UNDERLYING(realloc)(ptr, size);
}

UNCHECKED void *memalign(size_t alignment, size_t size)
{
	run_hook();
	return UNDERLYING(memalign)(alignment, size);
}

UNCHECKED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	void *bytes = memalign(alignment, size);

	if (!bytes)
		return ENOMEM;
	*memptr = bytes;
	return 0;
}

UNCHECKED void *valloc(size_t size)
{
	run_hook();
	return UNDERLYING(valloc)(size);
}

UNCHECKED void free(void *ptr)
{
	run_hook();
	UNDERLYING(free)(ptr);
}

UNCHECKED int munmap(void *addr, size_t len)
{
	run_hook();
	return (int)syscall(SYS_munmap, addr, len);
}

static DAT_RETURN register_cached(struct cached_lmr *cached)
{
	return dat_lmr_create(cached->ia, DAT_MEM_TYPE_VIRTUAL,
			      (DAT_REGION_DESCRIPTION){ .for_va = cached->bytes },
			      sizeof(cached->bytes), cached->pz, ALL_ACCESS, DAT_VA_TYPE_VA,
			      &cached->lmr, NULL, NULL, NULL, NULL);
}

void cached_lmr_create(struct cached_lmr *cached, DAT_IA_HANDLE ia)
{
	*cached = (struct cached_lmr){ .ia = ia };
	succeeds(dat_pz_create(ia, &cached->pz));
	succeeds(register_cached(cached));
}

void cached_lmr_replace(struct cached_lmr *cached)
{
	succeeds(dat_lmr_free(cached->lmr));
	succeeds(register_cached(cached));
	cached->replacements++;
}

void cached_lmr_free(struct cached_lmr *cached)
{
	succeeds(dat_lmr_free(cached->lmr));
	succeeds(dat_pz_free(cached->pz));
}

static void replace_spare_lmr(void)
{
	cached_lmr_replace(&spare_lmr);
}

static void follow_spare_ia(DAT_IA_HANDLE ia)
{
	if (ia) {
		cached_lmr_create(&spare_lmr, ia);
		set_allocator_hook(replace_spare_lmr);
		return;
	}
	set_allocator_hook(NULL);
	assert_true(spare_lmr.replacements > 0);
	cached_lmr_free(&spare_lmr);
}

static void reset_in_child(void)
{
	current_hook = NULL;
	pthread_mutex_init(&lock, NULL);
}

/*
 * An allocator takes its lock before a fork. Its handlers are registered before the library's, so
 * it does that last, when the library's handlers have taken whatever they take.
 */
__attribute__((constructor)) static void set_up_allocator(void)
{
	const char *mode = getenv("DAT_TEST_ALLOCATOR");

	pthread_atfork(run_hook, NULL, reset_in_child);
	if (!mode)
		return;
	assert_string_equal(mode, "reentrant");
	spare_ia_observer = follow_spare_ia;
}
