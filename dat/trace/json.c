/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds one line of the trace. */
#include "dat/trace/json.h"

#include "common/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TEXT_MAX 384

void json_append(struct json *line, const char *format, ...)
{
	size_t room = sizeof(line->text) - line->length;
	va_list arguments;
	size_t length;

	va_start(arguments, format);
	length = (size_t)vsnprintf(line->text + line->length, room, format, arguments);
	va_end(arguments);
	ASSERT(length < room);
	line->length += MIN(length, room - 1);
}

void json_key(struct json *line, const char *key)
{
	const char *comma = strchr("{[", line->text[line->length - 1]) ? "" : ",";

	if (key)
		json_append(line, "%s\"%s\":", comma, key);
	else
		json_append(line, "%s", comma);
}

void json_int(struct json *line, const char *key, int64_t value)
{
	json_key(line, key);
	json_append(line, "%" PRId64, value);
}

void json_uint(struct json *line, const char *key, uint64_t value)
{
	json_key(line, key);
	json_append(line, "%" PRIu64, value);
}

void json_hex(struct json *line, const char *key, uint64_t value)
{
	json_key(line, key);
	json_append(line, "\"0x%" PRIx64 "\"", value);
}

void json_pointer(struct json *line, const char *key, const void *pointer)
{
	json_hex(line, key, (uintptr_t)pointer);
}

void json_microseconds(struct json *line, const char *key, uint64_t nanoseconds)
{
	json_key(line, key);
	json_append(line, "%" PRIu64 ".%03" PRIu64, nanoseconds / 1000, nanoseconds % 1000);
}

void json_text(struct json *line, const char *key, const char *text)
{
	char printable[TEXT_MAX];
	const char *rest = printable;

	text_escape(printable, sizeof(printable), text, strnlen(text, sizeof(printable)));
	json_key(line, key);
	json_append(line, "\"");
	for (size_t plain; rest[plain = strcspn(rest, "\"\\")]; rest += plain + 1)
		json_append(line, "%.*s\\%c", (int)plain, rest, rest[plain]);
	json_append(line, "%s\"", rest);
}

void json_open(struct json *line, const char *key, char bracket)
{
	json_key(line, key);
	json_append(line, "%c", bracket);
}
