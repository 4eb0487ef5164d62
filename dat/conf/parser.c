/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns the bytes of one file into entries and findings. */
#include "dat/conf/datconf.h"
#include "dat/conf/line.h"

#include <stdlib.h>

#define UTF8_MARK "\xef\xbb\xbf"

struct parser {
	struct datconf *config;
	const char *file;
	DAT_UINT32 line_number;
	unsigned int findings[DAT_SEVERITY_ERROR + 1];
	bool noted_carriage_return;
	struct datconf_line line;
};

static void report(struct parser *parser, DAT_SEVERITY severity, const char *ia_name,
		   const char *text)
{
	struct datconf_place place = { parser->file, parser->line_number, ia_name };
	unsigned int count = ++parser->findings[severity];

	if (count <= DATCONF_FINDINGS_MAX)
		datconf_add_finding(parser->config, severity, place, "%s", text);
	else if (count == DATCONF_FINDINGS_MAX + 1)
		datconf_add_finding(parser->config, severity, place,
				    "more than %d of these in one file; the rest are not shown",
				    DATCONF_FINDINGS_MAX);
}

static bool starts_with(const char *text, size_t size, const char *prefix)
{
	return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

/* One of the lines of etc/dat.conf. */
static bool is_shipped(const DAT_CONFIG_ENTRY *entry)
{
	if (entry->is_unlisted)
		return strncmp(entry->ia_name, "ofa-v2-", strlen("ofa-v2-")) == 0;
	return (strcmp(entry->ia_name, "ofa-v2-ib0") == 0 &&
		strcmp(entry->ia_params, "ib0 0") == 0 &&
		strcmp(entry->library, "libdaplofa.so.2") == 0);
}

/* Returns the start of the next line. */
static const char *take_line(struct parser *parser, const char *start, const char *file_end)
{
	struct datconf_line *line = &parser->line;
	const char *end = start;

	while (end < file_end && *end != '\n' && *end != '\r')
		end++;
	datconf_parse_line(line, start, (size_t)(end - start));
	if (line->complaint[0])
		report(parser, line->severity, line->fields[FIELD_NAME].value, line->complaint);

	if (line->is_entry && !(parser->config->skips_shipped && is_shipped(&line->entry))) {
		line->entry.file = parser->file;
		line->entry.line = parser->line_number;
		datconf_add_entry(parser->config, &line->entry);
		if (end == file_end) {
			report(parser, DAT_SEVERITY_NOTE, NULL,
			       "no final newline, so an appended line would join this one");
		} else if (*end == '\r' && !line->has_comment && !parser->noted_carriage_return) {
			report(parser, DAT_SEVERITY_NOTE, NULL,
			       "CRLF line ends are accepted, but dapl 2.1 drops such lines");
			parser->noted_carriage_return = true;
		}
	}

	while (end < file_end && *end == '\r')
		end++;
	return end < file_end && *end == '\n' ? end + 1 : end;
}

void datconf_parse(struct datconf *config, const char *file, const char *text, size_t size)
{
	const char *end = text + size;
	struct parser *parser;

	if (starts_with(text, size, "\xff\xfe") || starts_with(text, size, "\xfe\xff")) {
		datconf_add_finding(config, DAT_SEVERITY_ERROR,
				    (struct datconf_place){ .file = file },
				    "expected ASCII or UTF-8, found UTF-16; file ignored");
		return;
	}

	/* Too large for the stacks that some consumers give their threads. */
	parser = calloc(1, sizeof(*parser));
	if (!parser) {
		config->is_incomplete = true;
		return;
	}
	parser->config = config;
	parser->file = file;
	parser->line_number = 1;

	if (starts_with(text, size, UTF8_MARK)) {
		report(parser, DAT_SEVERITY_NOTE, NULL, "UTF-8 byte order mark skipped");
		text += strlen(UTF8_MARK);
	}
	for (; text < end; parser->line_number++)
		text = take_line(parser, text, end);
	free(parser);
}
