/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the lists of files, entries and findings. */
#include "dat/conf/datconf.h"

#include "common/rdma_ports.h"
#include "common/text.h"

#include <search.h>
#include <stdarg.h>
#include <stdlib.h>

#define FINDING_TEXT_MAX 768

void datconf_init(struct datconf *config)
{
	*config = (struct datconf){
		.files_end = &config->lists.files,
		.entries_end = &config->lists.entries,
		.findings_end = &config->lists.findings,
	};
}

void datconf_free(struct datconf *config)
{
	for (const DAT_CONFIG_FILE *file = config->lists.files, *next; file; file = next) {
		next = file->next;
		free((void *)file);
	}
	for (const DAT_CONFIG_FINDING *finding = config->lists.findings, *next; finding;
	     finding = next) {
		next = finding->next;
		free((void *)finding);
	}
	for (const DAT_CONFIG_ENTRY *entry = config->lists.entries, *next; entry; entry = next) {
		next = entry->next;
		if (!entry->position)
			free((void *)entry);
	}
	rdma_ports_free(config->lists.ports);
	tdestroy(config->listed, free);
}

/* A record and its strings are one allocation. */
static void *allocate(struct datconf *config, size_t size)
{
	void *record = calloc(1, size);

	if (!record)
		config->is_incomplete = true;
	return record;
}

static const char *pack(char **space, const char *text)
{
	const char *copy = *space;

	*space = stpcpy(*space, text) + 1;
	return copy;
}

const char *datconf_add_file(struct datconf *config, const char *path)
{
	DAT_CONFIG_FILE *file = allocate(config, sizeof(*file) + strlen(path) + 1);
	char *space;

	if (!file)
		return NULL;
	space = (char *)(file + 1);
	file->path = pack(&space, path);
	*config->files_end = file;
	config->files_end = &file->next;
	return file->path;
}

static int compare_keys(const void *left, const void *right)
{
	const DAT_CONFIG_ENTRY *a = left;
	const DAT_CONFIG_ENTRY *b = right;

	if (a->api_major != b->api_major)
		return a->api_major < b->api_major ? -1 : 1;
	if (a->api_minor != b->api_minor)
		return a->api_minor < b->api_minor ? -1 : 1;
	if (a->is_thread_safe != b->is_thread_safe)
		return a->is_thread_safe ? 1 : -1;
	return strcmp(a->ia_name, b->ia_name);
}

static void assign_position(struct datconf *config, DAT_CONFIG_ENTRY *entry)
{
	const DAT_CONFIG_ENTRY **first = tsearch(entry, &config->listed, compare_keys);

	if (!first)
		config->is_incomplete = true;
	else if (*first == entry)
		entry->position = ++config->listed_count;
	else
		entry->shadowed_by = *first;
}

void datconf_add_entry(struct datconf *config, const DAT_CONFIG_ENTRY *entry)
{
	DAT_CONFIG_ENTRY *copy = allocate(
		config, sizeof(*copy) + strlen(entry->ia_name) + 1 + strlen(entry->library) + 1 +
				strlen(entry->provider_version) + 1 + strlen(entry->ia_params) + 1);
	char *space;

	if (!copy)
		return;
	space = (char *)(copy + 1);
	*copy = *entry;
	copy->next = NULL;
	copy->ia_name = pack(&space, entry->ia_name);
	copy->library = pack(&space, entry->library);
	copy->provider_version = pack(&space, entry->provider_version);
	copy->ia_params = pack(&space, entry->ia_params);
	if (copy->is_default && !copy->is_unlisted && !datconf_is_wildcard(copy))
		assign_position(config, copy);
	*config->entries_end = copy;
	config->entries_end = &copy->next;
}

void datconf_add_finding(struct datconf *config, DAT_SEVERITY severity, struct datconf_place place,
			 const char *format, ...)
{
	const char *ia_name = place.ia_name ? place.ia_name : "";
	char raw[FINDING_TEXT_MAX + 1];
	char text[FINDING_TEXT_MAX];
	DAT_CONFIG_FINDING *finding;
	va_list arguments;
	char *space;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_escape(text, sizeof(text), raw, strlen(raw));

	finding = allocate(config, sizeof(*finding) + strlen(ia_name) + 1 + strlen(text) + 1);
	if (!finding)
		return;
	space = (char *)(finding + 1);
	finding->severity = severity;
	finding->file = place.file;
	finding->line = place.line;
	finding->ia_name = pack(&space, ia_name);
	finding->text = pack(&space, text);
	*config->findings_end = finding;
	config->findings_end = &finding->next;
}
