/* SPDX-License-Identifier: BSD-2-Clause */
/* What a bug report needs to know of a host and its adapter. */
#include "host.h"

#include <dat2/dat_diagnostics.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/lib/adapter.h"

#define OPEN_SECONDS 120U

/* Shared with the child that fills it. */
static struct host *own;

const char *host_fact(const struct host *host, enum section section, const char *key)
{
	for (uint32_t i = 0; i < host->count; i++)
		if (host->facts[i].section == section && !strcmp(host->facts[i].key, key))
			return host->facts[i].value;
	return "";
}

PRINTF_LIKE(3) static void note(enum section section, const char *key, const char *format, ...)
{
	struct fact *fact;
	va_list arguments;

	if (own->count == MAX_FACTS)
		return;
	fact = &own->facts[own->count++];
	fact->section = section;
	snprintf(fact->key, sizeof(fact->key), "%s", key);
	va_start(arguments, format);
	vsnprintf(fact->value, sizeof(fact->value), format, arguments);
	va_end(arguments);
	make_printable(fact->value);
}

/* Notes the rest of the first line that starts with @prefix, without quotes. */
static bool note_line(enum section section, const char *key, const char *path, const char *prefix)
{
	FILE *file = fopen(path, "re");
	bool found = false;
	char line[256];

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = !strncmp(line, prefix, strlen(prefix));
	fclose(file);
	if (found) {
		const char *value = line + strlen(prefix);

		value += *value == '"';
		found = *value && *value != '\n';
		if (found)
			note(section, key, "%.*s", (int)strcspn(value, "\"\n"), value);
	}
	return found;
}

static bool note_device_file(const char *key, const char *name, const char *prefix)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/%s", adapter.limits.adapter_name,
		 name);
	return note_line(SECTION_DEVICE, key, path, prefix);
}

static void survey_system(void)
{
	const DAT_LIBRARY_VERSION *registry = dat_library_version();
	struct utsname names;
	struct rlimit locked;

	uname(&names);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	note(SECTION_SYSTEM, "name", "%s", names.nodename);
	note_line(SECTION_SYSTEM, "distribution", "/etc/os-release", "PRETTY_NAME=");
	note(SECTION_SYSTEM, "kernel", "%s", names.release);
	note(SECTION_SYSTEM, "machine", "%s", names.machine);
	note(SECTION_SYSTEM, "glibc", "%s", gnu_get_libc_version());
	note(SECTION_SYSTEM, "libdat2", "%s %s", registry->name, registry->release);
	if (locked.rlim_cur == RLIM_INFINITY)
		note(SECTION_SYSTEM, "locked_memory", "unlimited");
	else
		note(SECTION_SYSTEM, "locked_memory", "%ju KiB", (uintmax_t)locked.rlim_cur / 1024);
}

static void survey_device(void)
{
	const DAT_CONFIG_ENTRY *entry = dat_ia_config_entry(adapter.ia);
	const DAT_IA_ATTR *attr = &adapter.limits;

	note(SECTION_DEVICE, "adapter", "%s", adapter.name);
	if (entry) {
		note(SECTION_DEVICE, "provider", "%s", entry->library);
		note(SECTION_DEVICE, "ia_params", "%s", entry->ia_params);
	}
	note(SECTION_DEVICE, "name", "%s", attr->adapter_name);
	note(SECTION_DEVICE, "vendor", "%s", attr->vendor_name);
	/* DAT has room for only two of a firmware version's numbers. */
	if (!note_device_file("firmware", "fw_ver", ""))
		note(SECTION_DEVICE, "firmware", "%u.%u", attr->firmware_version_major,
		     attr->firmware_version_minor);
	note_device_file("board", "board_id", "");
	note_device_file("driver", "device/uevent", "DRIVER=");
	note_device_file("pci_id", "device/uevent", "PCI_ID=");
	for (DAT_COUNT i = 0; i < adapter.provider.num_provider_specific_attr; i++)
		note(SECTION_ATTRIBUTES, adapter.provider.provider_specific_attr[i].name, "%s",
		     adapter.provider.provider_specific_attr[i].value);
}

/* rdma-core and libfabric put their releases in the names of their files. */
static int note_library(struct dl_phdr_info *library, size_t, void *)
{
	char path[PATH_MAX];

	if (strchr(library->dlpi_name, '/') && realpath(library->dlpi_name, path))
		note(SECTION_LIBRARIES, strrchr(library->dlpi_name, '/') + 1, "%s", path);
	return 0;
}

static void survey_environment(void)
{
	static const char *const prefixes[] = { "DAT_", "DAPL_", "RDMAV_", "FI_" };

	for (char **variable = environ; *variable; variable++) {
		const char *equals = strchr(*variable, '=');
		char name[sizeof(own->facts->key)];

		for (size_t i = 0; equals && i < ARRAY_SIZE(prefixes); i++) {
			if (strncmp(*variable, prefixes[i], strlen(prefixes[i])))
				continue;
			snprintf(name, sizeof(name), "%.*s", (int)(equals - *variable), *variable);
			note(SECTION_ENVIRONMENT, name, "%s", equals + 1);
		}
	}
}

const struct host *host_survey(const char *preferred_adapter)
{
	pid_t child;
	int status;

	own = mmap(NULL, sizeof(*own), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (own == MAP_FAILED || (child = fork()) < 0)
		fail("cannot start a process: %s", strerror(errno));
	if (!child) {
		alarm(OPEN_SECONDS);
		adapter_open(preferred_adapter);
		survey_system();
		survey_device();
		survey_environment();
		dl_iterate_phdr(note_library, NULL);
		adapter_close();
		_exit(EXIT_SUCCESS);
	}
	waitpid(child, &status, 0);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		fail("the adapter did not open and close within %u s", OPEN_SECONDS);
	if (WIFSIGNALED(status))
		fail("opening and closing the adapter crashed: %s", strsignal(WTERMSIG(status)));
	/* The child has said why. */
	if (status)
		exit(EXIT_FAILURE);
	return own;
}
