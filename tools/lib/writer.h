/* SPDX-License-Identifier: BSD-2-Clause */
/* JSON and CSV output in which any text stays text. */
#ifndef TOOLS_LIB_WRITER_H
#define TOOLS_LIB_WRITER_H

#include <stdint.h>
#include <stdio.h>

/*
 * The providers of dapl 2.1 log to standard output, which would spoil the records. This sends that
 * to standard error, and returns a stream on the real one, or ends the program.
 */
FILE *claim_stdout(void);

/* Start with { .out = stream }. Each top-level value is one line. */
struct json {
	FILE *out;
	unsigned int depth;
	bool needs_comma;
};

/* The key is NULL inside an array and at the top level. The bracket is one of {}[]. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL text and a real that is not finite become null. Bytes that are not UTF-8 become U+FFFD. */
void json_text(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, uint64_t value);
void json_real(struct json *json, const char *key, double value);
void json_boolean(struct json *json, const char *key, bool value);

/* One cell, without its separator. What a spreadsheet would run gains a leading apostrophe. */
void csv_text(FILE *out, const char *text);

#endif
