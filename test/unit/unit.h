/* SPDX-License-Identifier: BSD-2-Clause */
/* cmocka, and what the registry's tests add to it. */
#ifndef TEST_UNIT_UNIT_H
#define TEST_UNIT_UNIT_H

#include "common/util.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#define TEST(name) static void name(void **)

#define assert_success(status) assert_int_equal(status, DAT_SUCCESS)
#define assert_failure(status, type, subtype) assert_int_equal(status, DAT_FAILURE(type, subtype))

#define assert_contains(text, part)                                      \
	do {                                                             \
		if (!strstr(text, part))                                 \
			fail_msg("\"%s\" is not in \"%s\"", part, text); \
	} while (0)

/* Makes @text the configuration, if the registry has not yet read one. */
static inline void use_configuration(const char *text)
{
	int fd = memfd_create("dat.conf", MFD_CLOEXEC);
	char path[32];

	if (dprintf(fd, "%s", text) < 0)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	setenv("DAT_OVERRIDE", path, 1);
}

#endif
