/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the entries for absent or inactive hardware from crowding out a working port. */
#include "dat/conf/datconf.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* Open MPI looks no further down the list. */
#define POSITIONS_SEEN 8

enum hardware {
	HARDWARE_ABSENT,
	HARDWARE_INACTIVE,
	HARDWARE_POSSIBLE, /* only an open can tell */
};

static enum hardware find_port(const DAT_RDMA_PORT *port, const char *device, unsigned long number)
{
	enum hardware found = HARDWARE_ABSENT;

	for (; port && found != HARDWARE_POSSIBLE; port = port->next) {
		if (strcmp(port->device, device) == 0 && (!number || number == port->number))
			found = port->is_active ? HARDWARE_POSSIBLE : HARDWARE_INACTIVE;
	}
	return found;
}

/* An interface, or else an address or a name that may be this host's. */
static enum hardware find_interface(const struct ifaddrs *interface, const char *name)
{
	char host[HOST_NAME_MAX + 1] = "";
	struct in6_addr address;

	for (; interface; interface = interface->ifa_next) {
		if (strcmp(interface->ifa_name, name) == 0)
			return HARDWARE_POSSIBLE;
	}
	gethostname(host, sizeof(host) - 1);
	if (strpbrk(name, ".%") || inet_pton(AF_INET6, name, &address) == 1 ||
	    strncasecmp(name, host, strcspn(host, ".")) == 0)
		return HARDWARE_POSSIBLE;
	return HARDWARE_ABSENT;
}

/* It goes by the libraries' names, because the providers of dapl 2.1 cannot be asked. */
static enum hardware find_hardware(const DAT_CONFIG_ENTRY *entry, const DAT_RDMA_PORT *ports,
				   const struct ifaddrs *interfaces)
{
	const char *library = basename(entry->library);
	const char *params = entry->ia_params + strspn(entry->ia_params, " \t");
	const size_t length = strcspn(params, " \t");
	char name[DAT_NAME_MAX_LENGTH];

	if (entry->is_discovered || !length)
		return HARDWARE_POSSIBLE;
	snprintf(name, sizeof(name), "%.*s", (int)length, params);
	if (fnmatch("libdaplo[sum]cm.so*", library, 0) == 0)
		return find_port(ports, name, strtoul(params + length, NULL, 0));
	if (fnmatch("libdaplofa.so*", library, 0) == 0)
		return ports ? find_interface(interfaces, name) : HARDWARE_ABSENT;
	return HARDWARE_POSSIBLE;
}

/* The names that may open come first, and each part keeps its order. */
static void renumber(struct datconf *config, const bool *may_open)
{
	DAT_UINT32 next[2] = { 1, 1 }; /* by whether the name may open */

	for (DAT_UINT32 position = 1; position <= config->listed_count; position++)
		next[false] += may_open[position];
	for (const DAT_CONFIG_ENTRY *entry = config->lists.entries; entry; entry = entry->next) {
		if (entry->position)
			((DAT_CONFIG_ENTRY *)entry)->position = next[may_open[entry->position]]++;
	}
}

void datconf_order(struct datconf *config)
{
	bool *may_open = calloc(config->listed_count + 1, sizeof(*may_open)); /* by position */
	struct ifaddrs *interfaces = NULL;

	if (!may_open) {
		config->is_incomplete = true;
		return;
	}
	/* A sandbox may refuse this, and then the order stays as it is. */
	if (config->lists.ports && getifaddrs(&interfaces) != 0) {
		free(may_open);
		return;
	}
	for (const DAT_CONFIG_ENTRY *entry = config->lists.entries; entry; entry = entry->next) {
		enum hardware hardware = find_hardware(entry, config->lists.ports, interfaces);

		((DAT_CONFIG_ENTRY *)entry)->is_absent = hardware == HARDWARE_ABSENT;
		if (hardware == HARDWARE_POSSIBLE)
			may_open[datconf_position(entry)] = true;
	}
	if (config->listed_count > POSITIONS_SEEN)
		renumber(config, may_open);
	freeifaddrs(interfaces);
	free(may_open);
}
