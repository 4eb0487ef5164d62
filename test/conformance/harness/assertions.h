/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The assertions. They have cmocka's names and compare as its own do, but need no library, since
 * dattest has the tests too. A failure is printed on standard error and aborts the process.
 */
#ifndef CONFORMANCE_ASSERTIONS_H
#define CONFORMANCE_ASSERTIONS_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

[[noreturn, gnu::cold, gnu::format(printf, 3, 4)]] static inline void
fail_at(const char *file, int line, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s:%d: error: %s\n", file, line, message);
	abort();
}

static inline void check_equality(uintmax_t a, uintmax_t b, bool equal, const char *text,
				  const char *file, int line)
{
	if ((a == b) != equal)
		fail_at(file, line, "expected %s, found %#jx and %#jx", text, a, b);
}

static inline void check_range(uintmax_t value, uintmax_t min, uintmax_t max, const char *text,
			       const char *file, int line)
{
	if (value < min || value > max)
		fail_at(file, line, "%s is %ju, outside %ju to %ju", text, value, min, max);
}

static inline void check_strings(const char *a, const char *b, bool equal, const char *file,
				 int line)
{
	if (!strcmp(a, b) != equal)
		fail_at(file, line, "expected \"%s\" %s \"%s\"", a, equal ? "==" : "!=", b);
}

static inline void check_bytes(const uint8_t *a, const uint8_t *b, size_t size, const char *file,
			       int line)
{
	for (size_t i = 0; i < size; i++)
		if (a[i] != b[i])
			fail_at(file, line, "byte %zu of %zu is %#x and %#x", i, size, a[i], b[i]);
}

#define print_message(...) printf(__VA_ARGS__)
#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail_msg(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

#define assert_true(condition) ((condition) ? (void)0 : fail_msg("expected %s", #condition))
#define assert_false(condition) ((condition) ? fail_msg("expected !(%s)", #condition) : (void)0)
#define assert_non_null(pointer) \
	check_equality((uintptr_t)(pointer), 0, false, #pointer " != NULL", __FILE__, __LINE__)
#define assert_null(pointer) \
	check_equality((uintptr_t)(pointer), 0, true, #pointer " == NULL", __FILE__, __LINE__)
#define assert_ptr_equal(a, b) \
	check_equality((uintptr_t)(a), (uintptr_t)(b), true, #a " == " #b, __FILE__, __LINE__)
#define assert_ptr_not_equal(a, b) \
	check_equality((uintptr_t)(a), (uintptr_t)(b), false, #a " != " #b, __FILE__, __LINE__)
#define assert_int_equal(a, b) \
	check_equality((uintmax_t)(a), (uintmax_t)(b), true, #a " == " #b, __FILE__, __LINE__)
#define assert_int_not_equal(a, b) \
	check_equality((uintmax_t)(a), (uintmax_t)(b), false, #a " != " #b, __FILE__, __LINE__)
#define assert_in_range(value, min, max)                                                      \
	check_range((uintmax_t)(value), (uintmax_t)(min), (uintmax_t)(max), #value, __FILE__, \
		    __LINE__)
#define assert_string_equal(a, b) check_strings(a, b, true, __FILE__, __LINE__)
#define assert_string_not_equal(a, b) check_strings(a, b, false, __FILE__, __LINE__)
#define assert_memory_equal(a, b, size) \
	check_bytes((const uint8_t *)(a), (const uint8_t *)(b), size, __FILE__, __LINE__)
/* For a call that returns a negative number on failure. @error is evaluated after it. */
#define assert_return_code(call, error) \
	((call) >= 0 ? (void)0 : fail_msg("%s: %s", #call, strerror(error)))

#endif
