/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's own list of RDMA ports, and what keeps this process from each. */
#include "common/rdma_ports.h"

#include "common/util.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scan {
	const char *sysfs;
	bool is_incomplete;
};

static int is_shortage(const char *, int error)
{
	return error == ENOMEM || error == EMFILE || error == ENFILE;
}

/* The caller calls globfree(). */
static glob_t find(struct scan *scan, const char *pattern)
{
	glob_t found = {};
	char *path;
	int status;

	if (asprintf(&path, "%s/class/%s", scan->sysfs, pattern) < 0) {
		scan->is_incomplete = true;
		return found;
	}
	status = glob(path, GLOB_NOSORT, is_shortage, &found);
	if (status != 0 && status != GLOB_NOMATCH)
		scan->is_incomplete = true;
	free(path);
	return found;
}

/* Gives the file's first line, or "". */
static void read_line(struct scan *scan, const char *directory, const char *name, char *text,
		      size_t size)
{
	ssize_t length = 0;
	char *path;
	int fd;

	text[0] = '\0';
	if (asprintf(&path, "%s/%s", directory, name) < 0) {
		scan->is_incomplete = true;
		return;
	}
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		scan->is_incomplete |= is_shortage(path, errno);
	} else {
		length = read(fd, text, size - 1);
		close(fd);
	}
	text[MAX(length, 0)] = '\0';
	text[strcspn(text, "\n")] = '\0';
	free(path);
}

PRINTF_LIKE(2) static void set_problem(DAT_RDMA_PORT *port, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(port->problem, sizeof(port->problem), format, arguments);
	va_end(arguments);
}

static void check_device_file(struct scan *scan, DAT_RDMA_PORT *port)
{
	glob_t found = find(scan, "infiniband_verbs/uverbs*");
	char file[64] = "";

	for (size_t i = 0; i < found.gl_pathc && !file[0]; i++) {
		char device[sizeof(port->device)];

		read_line(scan, found.gl_pathv[i], "ibdev", device, sizeof(device));
		if (strcmp(device, port->device) == 0)
			snprintf(file, sizeof(file), "/dev/infiniband/%.32s",
				 basename(found.gl_pathv[i]));
	}
	globfree(&found);

	if (!file[0])
		set_problem(port, "%s has no verbs interface; load ib_uverbs", port->device);
	else if (faccessat(AT_FDCWD, file, R_OK | W_OK, AT_EACCESS) == 0)
		return;
	else if (errno == ENOENT)
		set_problem(port,
			    "%s needs %s, which is missing; give the container /dev/infiniband",
			    port->device, file);
	else
		set_problem(port, "%s needs %s: %s; let this user read and write it", port->device,
			    file, strerror(errno));
}

/* @path is ".../DEVICE/ports/NUMBER", and is cut short. */
static void describe(struct scan *scan, DAT_RDMA_PORT *port, char *path)
{
	char state[sizeof(port->state)];

	read_line(scan, path, "state", state, sizeof(state));
	snprintf(port->state, sizeof(port->state), "%s", state + strspn(state, "0123456789: "));
	read_line(scan, path, "link_layer", port->link_layer, sizeof(port->link_layer));
	read_line(scan, path, "rate", port->rate, sizeof(port->rate));
	read_line(scan, path, "gid_attrs/ndevs/0", port->netdev, sizeof(port->netdev));
	port->number = (DAT_UINT32)strtoul(basename(path), NULL, 10);
	*strrchr(path, '/') = '\0';
	*strrchr(path, '/') = '\0';
	snprintf(port->device, sizeof(port->device), "%s", basename(path));

	port->is_active = strcmp(port->state, "ACTIVE") == 0;
	if (port->is_active)
		check_device_file(scan, port);
	else
		set_problem(
			port, "port %u of %s is %s; %s", port->number, port->device, port->state,
			strcmp(port->state, "INIT") == 0 ? "start a subnet manager" :
							   "check the cable and bring the link up");
}

static int compare_descending(const void *left, const void *right)
{
	return strverscmp(*(char *const *)right, *(char *const *)left);
}

bool rdma_ports_read(const DAT_RDMA_PORT **ports)
{
	const char *sysfs = secure_getenv("SYSFS_PATH");
	struct scan scan = { .sysfs = sysfs && *sysfs ? sysfs : "/sys" };
	glob_t found = find(&scan, "infiniband/*/ports/*");

	*ports = NULL;
	if (found.gl_pathc)
		qsort(found.gl_pathv, found.gl_pathc, sizeof(char *), compare_descending);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		DAT_RDMA_PORT *port = calloc(1, sizeof(*port));

		if (!port) {
			scan.is_incomplete = true;
			break;
		}
		describe(&scan, port, found.gl_pathv[i]);
		port->next = *ports;
		*ports = port;
	}
	globfree(&found);
	if (scan.is_incomplete) {
		rdma_ports_free(*ports);
		*ports = NULL;
	}
	return !scan.is_incomplete;
}

void rdma_ports_free(const DAT_RDMA_PORT *ports)
{
	for (const DAT_RDMA_PORT *next; ports; ports = next) {
		next = ports->next;
		free((void *)ports);
	}
}
