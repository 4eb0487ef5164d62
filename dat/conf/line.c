/* SPDX-License-Identifier: BSD-2-Clause */
/* Splits a line of dat.conf into fields and checks each. */
#include "dat/conf/line.h"

#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define VERSION_DIGITS_MAX 9
#define EXCERPT_MAX 100

static const char *const field_names[] = {
	[FIELD_NAME] = "name",
	[FIELD_API_VERSION] = "API version",
	[FIELD_THREAD_SAFETY] = "thread safety",
	[FIELD_DEFAULT] = "default",
	[FIELD_LIBRARY] = "library",
	[FIELD_PROVIDER_VERSION] = "provider version",
	[FIELD_IA_PARAMS] = "ia_params",
	[FIELD_PLATFORM_PARAMS] = "platform_params",
	[FIELD_COUNT] = "one too many",
};

/* A line gets one message: the first of the most severe. */
static void complain(struct datconf_line *line, DAT_SEVERITY severity, unsigned int index,
		     const char *expected, const char *found_end)
{
	const char *found = line->fields[index].start;
	char excerpt[EXCERPT_MAX] = "the end of the line";

	if (line->complaint[0] && line->severity >= severity)
		return;
	if (found < found_end)
		text_escape(excerpt, sizeof(excerpt), found, (size_t)(found_end - found));
	line->severity = severity;
	snprintf(line->complaint, sizeof(line->complaint), "field %u (%s): expected %s, found %s%s",
		 index + 1, field_names[index], expected, excerpt,
		 severity == DAT_SEVERITY_ERROR ? "; line ignored" : "");
}

static void refuse(struct datconf_line *line, unsigned int index, const char *expected)
{
	complain(line, DAT_SEVERITY_ERROR, index, expected, line->fields[index].end);
}

/* For a mistake that moves the fields' boundaries: shows the rest of the line. */
static void refuse_rest(struct datconf_line *line, unsigned int index, const char *expected)
{
	complain(line, DAT_SEVERITY_ERROR, index, expected, line->end);
}

static void warn(struct datconf_line *line, unsigned int index, const char *expected)
{
	complain(line, DAT_SEVERITY_WARNING, index, expected, line->fields[index].end);
}

static void note(struct datconf_line *line, unsigned int index, const char *expected)
{
	complain(line, DAT_SEVERITY_NOTE, index, expected, line->fields[index].end);
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* Copies the text with a space for each no-break space, as pasted from a web page. */
static size_t copy_with_plain_spaces(char *out, const char *text, size_t length)
{
	static const char *const spaces[] = { "\u00a0", "\u2007", "\u202f" };
	size_t used = 0;

	for (size_t i = 0; i < length; used++) {
		size_t width = 1;

		out[used] = text[i];
		for (size_t j = 0; j < ARRAY_SIZE(spaces); j++) {
			if (strlen(spaces[j]) <= length - i &&
			    memcmp(text + i, spaces[j], strlen(spaces[j])) == 0) {
				out[used] = ' ';
				width = strlen(spaces[j]);
			}
		}
		/* In Latin-1 it is one byte, which in UTF-8 never follows ASCII. */
		if (text[i] == '\xa0' && (used == 0 || isascii(out[used - 1])))
			out[used] = ' ';
		i += width;
	}
	return used;
}

/* Sets the field's end and copies its value. Returns the end of the copy. */
static char *read_field(struct datconf_line *line, unsigned int index, char *out)
{
	struct line_field *field = &line->fields[index];
	const char *at = field->start;

	if (*at != '"') {
		while (at < line->end && !is_blank(*at))
			*out++ = *at++;
	} else {
		for (at++; at < line->end && *at != '"'; at++) {
			if (*at == '\\' && at + 1 < line->end)
				at++;
			*out++ = *at;
		}
		if (at < line->end)
			at++;
		else /* The quote that was left out may be an earlier field's. */
			refuse_rest(line, MIN(index, (unsigned int)FIELD_IA_PARAMS),
				    "every quote to be closed");
	}
	field->end = at;
	if (memchr(field->start, '\0', (size_t)(at - field->start)))
		refuse(line, index, "text without NUL bytes");
	*out++ = '\0';
	return out;
}

static void split(struct datconf_line *line, const char *at)
{
	char *out = line->values;

	while (line->field_count < ARRAY_SIZE(line->fields)) {
		unsigned int index = line->field_count;

		while (at < line->end && is_blank(*at))
			at++;
		line->has_comment = at < line->end && *at == '#';
		if (at == line->end || line->has_comment)
			return;
		line->fields[index].value = out;
		line->fields[index].start = at;
		out = read_field(line, index, out);
		at = line->fields[index].end;
		line->field_count++;
	}
}

static bool is_quoted(const struct datconf_line *line, unsigned int index)
{
	return index < line->field_count && *line->fields[index].start == '"';
}

static bool is_ascii_text(const char *text)
{
	while ((*text >= ' ' && *text <= '~') || *text == '\t')
		text++;
	return !*text;
}

static void check_name(struct datconf_line *line)
{
	const char *name = line->fields[FIELD_NAME].value;

	if (!*name || strlen(name) >= DAT_NAME_MAX_LENGTH)
		refuse(line, FIELD_NAME, "a name of 1 to 255 bytes");
	else if (!is_ascii_text(name))
		warn(line, FIELD_NAME, "plain ASCII");
	else if (strchr(";/!%-'", *name))
		warn(line, FIELD_NAME, "a name, or # to start a comment");
	else if (strchr(name, '*') && strcmp(name, DAT_WILDCARD_NAME) != 0)
		warn(line, FIELD_NAME, "a name, or * alone");
	line->entry.ia_name = name;
}

/* Reads MAJOR.MINOR, and nothing after it. */
static bool parse_version(const char *text, DAT_UINT32 *major, DAT_UINT32 *minor)
{
	size_t major_digits = strspn(text, DIGITS);
	const char *rest;
	size_t minor_digits;

	if (major_digits == 0 || major_digits > VERSION_DIGITS_MAX || text[major_digits] != '.')
		return false;
	rest = text + major_digits + 1;
	minor_digits = strspn(rest, DIGITS);
	if (minor_digits == 0 || minor_digits > VERSION_DIGITS_MAX || rest[minor_digits])
		return false;
	*major = (DAT_UINT32)strtoul(text, NULL, 10);
	*minor = (DAT_UINT32)strtoul(rest, NULL, 10);
	return true;
}

static void check_api_version(struct datconf_line *line)
{
	const char *text = line->fields[FIELD_API_VERSION].value;
	DAT_CONFIG_ENTRY *entry = &line->entry;

	if (!*text || !strchr("uUkK", *text) ||
	    !parse_version(text + 1, &entry->api_major, &entry->api_minor)) {
		if (line->field_count <= FIELD_IA_PARAMS)
			refuse_rest(line, FIELD_NAME, "an entry of 8 fields, or # and a comment");
		else
			refuse(line, FIELD_API_VERSION, "u2.0");
	} else if (*text == 'k' || *text == 'K') {
		note(line, FIELD_API_VERSION, "u2.0 (kernel entries are ignored)");
		line->is_entry = false;
	} else if (*text == 'U') {
		warn(line, FIELD_API_VERSION, "lower case");
	} else if (entry->api_major != DAT_VERSION_MAJOR) {
		note(line, FIELD_API_VERSION,
		     "u2.0 (libdat2 lists other major versions, and never opens them)");
	} else if (entry->api_minor != DAT_VERSION_MINOR) {
		note(line, FIELD_API_VERSION, "u2.0 (there is no later API, but the entry serves)");
	}
}

/* Both keyword fields are a word or its negation. */
static DAT_BOOLEAN check_keyword(struct datconf_line *line, unsigned int index, const char *word)
{
	static const char negation[] = "non";
	const char *text = line->fields[index].value;
	bool negated = strncasecmp(text, negation, strlen(negation)) == 0;
	char expected[64];

	snprintf(expected, sizeof(expected), "%s or %s%s", word, negation, word);
	if (strncasecmp(text + (negated ? strlen(negation) : 0), word, strlen(word)) != 0) {
		refuse(line, index, expected);
		return DAT_FALSE;
	}
	snprintf(expected, sizeof(expected), "%s%s", negated ? negation : "", word);
	if (strcmp(text, expected) != 0)
		warn(line, index, expected);
	return negated ? DAT_FALSE : DAT_TRUE;
}

static void check_library(struct datconf_line *line)
{
	line->entry.library = line->fields[FIELD_LIBRARY].value;
	if (!*line->entry.library)
		refuse(line, FIELD_LIBRARY, "a file name");
}

static void check_provider_version(struct datconf_line *line)
{
	const char *text = line->fields[FIELD_PROVIDER_VERSION].value;
	const char *dot = strchr(text, '.');
	static const char expected[] = "ID.MAJOR.MINOR (as in dapl.2.0)";
	DAT_UINT32 major;
	DAT_UINT32 minor;

	line->entry.provider_version = text;
	if (dot && dot > text && parse_version(dot + 1, &major, &minor))
		return;
	/* The field is unused. But if it was left out, all that follow are misread. */
	if (line->field_count < FIELD_COUNT && is_quoted(line, FIELD_PROVIDER_VERSION))
		refuse(line, FIELD_PROVIDER_VERSION, expected);
	else
		warn(line, FIELD_PROVIDER_VERSION, expected);
}

static bool has_port_after_colon(const char *params)
{
	const char *end = params + strcspn(params, ":" BLANKS);

	return *end == ':' && end[1] && !end[1 + strspn(end + 1, DIGITS)];
}

static void check_ia_params(struct datconf_line *line)
{
	const char *params = line->fields[FIELD_IA_PARAMS].value;
	static const char quotes[] = "plain double quotes (as in \"ib0 0\" \"\")";

	line->entry.ia_params = params;
	if (line->field_count <= FIELD_IA_PARAMS)
		refuse(line, FIELD_IA_PARAMS, "all 8 fields on one line");
	else if (!is_quoted(line, FIELD_IA_PARAMS) && line->field_count > FIELD_COUNT)
		refuse_rest(line, FIELD_IA_PARAMS, quotes);
	else if (!is_quoted(line, FIELD_IA_PARAMS) && !is_quoted(line, FIELD_PLATFORM_PARAMS))
		complain(line, DAT_SEVERITY_WARNING, FIELD_IA_PARAMS, quotes, line->end);
	else if (!is_ascii_text(params))
		warn(line, FIELD_IA_PARAMS, "plain ASCII");
	else if (strchr(params, '$'))
		warn(line, FIELD_IA_PARAMS, "a device (variables are not expanded)");
	else if (is_blank(*params) && params[strspn(params, BLANKS)])
		warn(line, FIELD_IA_PARAMS, "a device before the blank");
	else if (has_port_after_colon(params))
		warn(line, FIELD_IA_PARAMS, "a blank between the device and the port");
}

static void check_platform_params(struct datconf_line *line)
{
	line->entry.is_unlisted =
		strcmp(line->fields[FIELD_PLATFORM_PARAMS].value, "unlisted") == 0;
	if (line->field_count > FIELD_COUNT)
		refuse_rest(line, FIELD_COUNT, "the end of the line after 8 fields");
	else if (line->field_count < FIELD_COUNT ||
		 !is_ascii_text(line->fields[FIELD_PLATFORM_PARAMS].value))
		warn(line, FIELD_PLATFORM_PARAMS, "\"\"");
}

void datconf_parse_line(struct datconf_line *line, const char *text, size_t length)
{
	memset(line, 0, offsetof(struct datconf_line, values));
	line->end = line->text +
		    copy_with_plain_spaces(line->text, text, MIN(length, sizeof(line->text)));
	for (size_t i = 0; i < ARRAY_SIZE(line->fields); i++)
		line->fields[i] = (struct line_field){ "", line->end, line->end };

	if (length > DATCONF_LINE_MAX) {
		line->severity = DAT_SEVERITY_ERROR;
		snprintf(line->complaint, sizeof(line->complaint),
			 "expected at most %d bytes, found %zu; line ignored", DATCONF_LINE_MAX,
			 length);
		return;
	}
	split(line, line->text);
	if (line->field_count == 0)
		return;

	line->is_entry = true;
	check_name(line);
	check_api_version(line);
	line->entry.is_thread_safe = check_keyword(line, FIELD_THREAD_SAFETY, "threadsafe");
	line->entry.is_default = check_keyword(line, FIELD_DEFAULT, "default");
	check_library(line);
	check_provider_version(line);
	check_ia_params(line);
	check_platform_params(line);
	if (line->severity == DAT_SEVERITY_ERROR)
		line->is_entry = false;
}
