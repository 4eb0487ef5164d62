/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds and reads the configuration files. */
#include "dat/conf/datconf.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static void cannot_read(struct datconf *config, const char *file)
{
	if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
		config->is_incomplete = true;
	datconf_add_finding(config, DAT_SEVERITY_ERROR, (struct datconf_place){ .file = file },
			    "cannot read: %s", strerror(errno));
}

static void parse_stream(struct datconf *config, const char *file, FILE *stream)
{
	char *text = malloc(DATCONF_FILE_MAX + 1);
	size_t size;

	if (!text) {
		config->is_incomplete = true;
		return;
	}
	size = fread(text, 1, DATCONF_FILE_MAX + 1, stream);
	if (ferror(stream))
		cannot_read(config, file);
	else if (size > DATCONF_FILE_MAX)
		datconf_add_finding(
			config, DAT_SEVERITY_ERROR, (struct datconf_place){ .file = file },
			"expected at most %d bytes, found more; file ignored", DATCONF_FILE_MAX);
	else
		datconf_parse(config, file, text, size);
	free(text);
}

static void read_file(struct datconf *config, const char *path)
{
	const char *file = datconf_add_file(config, path);
	FILE *stream;

	if (!file)
		return;
	stream = fopen(path, "re");
	if (!stream) {
		cannot_read(config, file);
		return;
	}
	parse_stream(config, file, stream);
	fclose(stream);
}

static int is_dropin(const struct dirent *file)
{
	return fnmatch("*.conf", file->d_name, FNM_PERIOD) == 0;
}

/* Not alphasort(), whose order would follow the consumer's locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static void read_dropins(struct datconf *config, const char *directory)
{
	struct dirent **files;
	int count = scandir(directory, &files, is_dropin, compare_names);

	if (count < 0) {
		if (errno != ENOENT)
			cannot_read(config, directory);
		return;
	}
	for (int i = 0; i < count; i++) {
		char *path;

		if (asprintf(&path, "%s/%s", directory, files[i]->d_name) < 0) {
			config->is_incomplete = true;
		} else {
			read_file(config, path);
			free(path);
		}
		free(files[i]);
	}
	free(files);
}

static bool has_errors(const struct datconf *config)
{
	const DAT_CONFIG_FINDING *finding = config->lists.findings;

	while (finding && finding->severity != DAT_SEVERITY_ERROR)
		finding = finding->next;
	return finding;
}

void datconf_read(struct datconf *config, const struct datconf_search *search)
{
	const char *const *candidate = search->candidates;
	const DAT_CONFIG_FILE *first;

	if (search->override) {
		read_file(config, search->override);
	} else {
		while (*candidate && access(*candidate, F_OK) != 0)
			candidate++;
		if (*candidate)
			read_file(config, *candidate);
		read_dropins(config, search->dropin_directory);
	}

	if (config->lists.entries || has_errors(config))
		return;
	first = config->lists.files;
	datconf_add_finding(
		config, DAT_SEVERITY_WARNING,
		(struct datconf_place){ .file = first ? first->path : search->candidates[0] },
		first ? "no entries" : "no such file, and no other configuration");
}
