/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds one line of the trace. */
#ifndef DAT_TRACE_JSON_H
#define DAT_TRACE_JSON_H

#include "common/util.h"

#include <stdint.h>

/* Every event fits: it has at most two texts, or four segments and some numbers. */
#define JSON_LINE_MAX 2048

struct json {
	size_t length;
	char text[JSON_LINE_MAX];
};

void json_append(struct json *line, const char *format, ...) PRINTF_LIKE(2);

/* Each adds a member to the open object, or with a NULL @key an element to the open array. */
void json_key(struct json *line, const char *key);
void json_int(struct json *line, const char *key, int64_t value);
void json_uint(struct json *line, const char *key, uint64_t value);
/* As a string, since many parsers keep only 53 bits of a number. */
void json_hex(struct json *line, const char *key, uint64_t value);
void json_pointer(struct json *line, const char *key, const void *pointer);
void json_microseconds(struct json *line, const char *key, uint64_t nanoseconds);
/* Any bytes: those that are not printable ASCII read \xNN, as in the log. A long text is cut. */
void json_text(struct json *line, const char *key, const char *text);

/* Opens an object or an array, as @bracket says. */
void json_open(struct json *line, const char *key, char bracket);

#endif
