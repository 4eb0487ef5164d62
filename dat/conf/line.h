/* SPDX-License-Identifier: BSD-2-Clause */
/* One line of dat.conf: its fields, the entry that they make, and the worst thing about it. */
#ifndef DAT_LINE_H
#define DAT_LINE_H

#include "dat/conf/datconf.h"

enum line_field_index {
	FIELD_NAME,
	FIELD_API_VERSION,
	FIELD_THREAD_SAFETY,
	FIELD_DEFAULT,
	FIELD_LIBRARY,
	FIELD_PROVIDER_VERSION,
	FIELD_IA_PARAMS,
	FIELD_PLATFORM_PARAMS,
	FIELD_COUNT
};

struct line_field {
	const char *value; /* without its quotes; "" if the field is absent */
	const char *start; /* as typed */
	const char *end;
};

struct datconf_line {
	const char *end;
	struct line_field fields[FIELD_COUNT + 1]; /* and the first that is too many */
	unsigned int field_count;
	bool has_comment;

	bool is_entry;
	DAT_CONFIG_ENTRY entry; /* its strings point into values */

	DAT_SEVERITY severity;
	char complaint[512]; /* "" if there is none */

	char values[DATCONF_LINE_MAX + FIELD_COUNT + 1];
	char text[DATCONF_LINE_MAX];
};

/* @text has no line end, and may hold any other bytes. */
void datconf_parse_line(struct datconf_line *line, const char *text, size_t length);

#endif
