/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds and reads the configuration files. */
#include "dat/conf/datconf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* How every release's etc/dat.conf begins. */
#define SHIPPED_HEADING "# DAT adapters. See dat.conf(5)"
#define CANDIDATES_MAX 8

static void note_shortage(struct datconf *config)
{
	if (errno == ENOMEM || errno == EMFILE || errno == ENFILE)
		config->is_incomplete = true;
}

static void cannot_read(struct datconf *config, const char *file)
{
	note_shortage(config);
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

static void read_dropins(struct datconf *config, const struct datconf_search *search)
{
	const char *directory = search->dropin_directory;
	struct dirent **files;
	int count = scandir(directory, &files, is_dropin, compare_names);

	if (count < 0) {
		if (errno != ENOENT)
			cannot_read(config, directory);
		else if (search->default_dropins)
			datconf_parse(config, "(built-in)", search->default_dropins,
				      strlen(search->default_dropins));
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

static bool is_ours(struct datconf *config, const char *path)
{
	char heading[sizeof(SHIPPED_HEADING) - 1];
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool matches;

	if (fd < 0) {
		note_shortage(config);
		return false;
	}
	matches = pread(fd, heading, sizeof(heading), 0) == sizeof(heading) &&
		  memcmp(heading, SHIPPED_HEADING, sizeof(heading)) == 0;
	close(fd);
	return matches;
}

/*
 * A file that we installed never hides a later one. It gives only the lines that have been added to
 * it, so that the site's names keep their meaning and their order.
 */
static void read_candidates(struct datconf *config, const char *const *candidate)
{
	struct {
		const char *path;
		dev_t device;
		ino_t inode;
	} files[CANDIDATES_MAX];
	size_t count = 0;

	for (; *candidate && count < CANDIDATES_MAX; candidate++) {
		struct stat status;
		size_t same = 0;

		if (stat(*candidate, &status) != 0)
			continue;
		while (same < count &&
		       (files[same].device != status.st_dev || files[same].inode != status.st_ino))
			same++;
		if (same < count)
			continue;
		files[count++] = (typeof(*files)){ *candidate, status.st_dev, status.st_ino };
		if (!is_ours(config, *candidate))
			break;
	}
	for (size_t i = 0; i < count; i++) {
		config->skips_shipped = i + 1 < count;
		read_file(config, files[i].path);
	}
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
	const DAT_CONFIG_FILE *first;

	if (search->override) {
		read_file(config, search->override);
	} else {
		read_candidates(config, search->candidates);
		read_dropins(config, search);
	}

	if (config->lists.entries || has_errors(config))
		return;
	first = config->lists.files;
	datconf_add_finding(
		config, DAT_SEVERITY_WARNING,
		(struct datconf_place){ .file = first ? first->path : search->candidates[0] },
		first ? "no entries" : "no such file, and no other configuration");
}
