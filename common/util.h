/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef COMMON_UTIL_H
#define COMMON_UTIL_H

#include <assert.h>
#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* At -O0 GCC inlines without knowing any size, and warns of overflows in branches never taken. */
#ifdef __OPTIMIZE__
#define ALWAYS_INLINE inline __attribute__((always_inline))
#else
#define ALWAYS_INLINE inline
#endif
#define NOINLINE __attribute__((noinline))
#define FLATTEN __attribute__((flatten))
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* CPUs fetch cache lines in pairs, so data that different CPUs write is kept this far apart. */
#define CACHE_LINE_PAIR 128

/* A library never aborts, so preconditions are checked only with --enable-assertions. */
#ifdef ENABLE_ASSERTIONS
#define ASSERT(condition) assert(condition)
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/* A DAT_RETURN of the error class. */
#define DAT_FAILURE(type, subtype) (DAT_CLASS_ERROR | (DAT_RETURN)(type) | (DAT_RETURN)(subtype))

#endif
