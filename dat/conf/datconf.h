/* SPDX-License-Identifier: BSD-2-Clause */
/* The contents of dat.conf and its drop-ins, and what is wrong with them. */
#ifndef DAT_DATCONF_H
#define DAT_DATCONF_H

#include "common/util.h"

#include <dat2/dat_diagnostics.h>
#include <string.h>

#define DATCONF_LINE_MAX 4096
#define DATCONF_FILE_MAX (4 << 20)
/* For each file and severity. Lines past it are still read. */
#define DATCONF_FINDINGS_MAX 100

struct datconf {
	DAT_CONFIG lists;
	const DAT_CONFIG_FILE **files_end;
	const DAT_CONFIG_ENTRY **entries_end;
	const DAT_CONFIG_FINDING **findings_end;
	void *listed; /* a tsearch() tree of the entries that have a position */
	DAT_UINT32 listed_count;
	bool skips_shipped; /* the lines of our own dat.conf, in the file being read */
	bool is_incomplete; /* for want of memory or descriptors */
};

/* Where a finding belongs. */
struct datconf_place {
	const char *file;
	DAT_UINT32 line;
	const char *ia_name; /* may be NULL */
};

static inline bool datconf_is_wildcard(const DAT_CONFIG_ENTRY *entry)
{
	return strcmp(entry->ia_name, DAT_WILDCARD_NAME) == 0;
}

/* Of the entry's name in the list, or 0. */
static inline DAT_UINT32 datconf_position(const DAT_CONFIG_ENTRY *entry)
{
	return entry->shadowed_by ? entry->shadowed_by->position : entry->position;
}

/* datconf.c */

void datconf_init(struct datconf *config);
void datconf_free(struct datconf *config);

/* Returns the configuration's own copy of @path, for entries and findings to point to, or NULL. */
const char *datconf_add_file(struct datconf *config, const char *path);
/* Copies the entry and its strings, but for the file's name, and gives it its position. */
void datconf_add_entry(struct datconf *config, const DAT_CONFIG_ENTRY *entry);
void datconf_add_finding(struct datconf *config, DAT_SEVERITY severity, struct datconf_place place,
			 const char *format, ...) PRINTF_LIKE(4);

/* parser.c: @file must last as long as the configuration. @text may hold any bytes. */
void datconf_parse(struct datconf *config, const char *file, const char *text, size_t size);

/* search.c */

struct datconf_search {
	const char *override; /* if not NULL, the only file */
	const char *const
		*candidates; /* ended by NULL; read up to the first that is a site's own */
	const char *dropin_directory;
	const char
		*default_dropins; /* if not NULL, the text to read if that directory is missing */
};

void datconf_read(struct datconf *config, const struct datconf_search *search);

/* discovery.c: appends what the libraries of the wildcard entries offer. */
void datconf_discover(struct datconf *config);

/* order.c: marks the entries for absent devices, and keeps them from crowding out the others. */
void datconf_order(struct datconf *config);

#endif
