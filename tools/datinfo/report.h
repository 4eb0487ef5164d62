/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the same facts as text or as JSON. */
#ifndef TOOLS_DATINFO_REPORT_H
#define TOOLS_DATINFO_REPORT_H

#include "tools/lib/writer.h"

#include <dat2/dat_diagnostics.h>

/*
 * The libdat2 of dapl 2.1 lacks these calls. They are weak and have no version, so that datinfo
 * starts there all the same, and can say so.
 */
#if LIBDAT2_IS_SHARED
#define OPTIONAL(call)                    \
	[[gnu::weak]] typeof(call)(call); \
	__asm__(".symver " #call ", " #call "@")
OPTIONAL(dat_ia_config_entry);
OPTIONAL(dat_ia_open_failure);
OPTIONAL(dat_library_version);
OPTIONAL(dat_registry_config);
OPTIONAL(dat_registry_probe);
OPTIONAL(dat_registry_setting);
OPTIONAL(dat_setting_read);
#endif

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum tone {
	TONE_PLAIN,
	TONE_HEADING,
	TONE_GOOD,
	TONE_DOUBTFUL,
	TONE_BAD,
};

struct report {
	FILE *out;
	bool has_colour;
	struct json *json; /* NULL for text; the top-level object is already open */
	bool is_verbose;
};

/* Ends the program if @memory is NULL. */
void *allocated(void *memory);

/*
 * For text only. Names and paths come from files, so every byte that is not printable ASCII,
 * a newline too, is written as \xNN. Returns the width.
 */
size_t report_print(struct report *report, enum tone tone, const char *format, ...) PRINTF_LIKE(3);
size_t report_width(const char *text);
void report_newline(struct report *report);

/* For JSON only: an array under @key. */
void report_begin_list(struct report *report, const char *key);
void report_end_list(struct report *report);

/* A heading or an object, and its named values. */
void report_begin_section(struct report *report, const char *key, const char *heading);
void report_end_section(struct report *report);
void report_text(struct report *report, const char *key, const char *value);
void report_number(struct report *report, const char *key, int64_t value);
void report_boolean(struct report *report, const char *key, bool value);

/* The members of an entry, as named values. */
void report_entry(struct report *report, const DAT_CONFIG_ENTRY *entry);

/* A line, or an element of a list. */
void report_finding(struct report *report, const DAT_CONFIG_FINDING *finding);

/* The configuration's errors and warnings: on stderr, or as the list "findings". */
void report_problems(struct report *report, const DAT_CONFIG *config);

/* As in DAT_PROVIDER_NOT_FOUND/DAT_MAJOR_NOT_FOUND. */
struct status_name {
	char text[96];
};

struct status_name status_name(DAT_RETURN status);

#endif
