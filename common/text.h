/* SPDX-License-Identifier: BSD-2-Clause */
/* Text that came from a user, made safe to print. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stddef.h>

/*
 * Copies @length bytes, writing each that is not printable ASCII as \xNN. What does not fit in
 * @size, which is at least 4, is replaced by "...". Returns the length of the result.
 */
size_t text_escape(char *out, size_t size, const char *text, size_t length);

#endif
