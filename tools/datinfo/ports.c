/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's RDMA ports, and what keeps a job from each. */
#include "tools/datinfo/ports.h"

#include "tools/datinfo/datinfo.h"

#include <ifaddrs.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* MVAPICH2 registers about 20 MiB as it starts. */
#define LOCKED_MEMORY_MIN ((rlim_t)32 << 20)

#define ROW "%-12s %4s  %-7s %-11s %-20s %5s  %-10s %s"

static bool is_memlock_low(rlim_t *bytes)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	struct rlimit limit;

	syscall(SYS_capget, &header, sets);
	if (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		return false;
	*bytes = limit.rlim_cur;
	return limit.rlim_cur < LOCKED_MEMORY_MIN;
}

/* A link-local IPv6 address does not count, since every interface has one. */
static bool lacks_address(const char *interface)
{
	struct ifaddrs *all;
	bool lacks = true;

	if (!*interface || getifaddrs(&all) != 0)
		return false;
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		char address[INET6_ADDRSTRLEN];

		format_address(entry->ifa_addr, address);
		if (strcmp(entry->ifa_name, interface) == 0 && address[0] &&
		    strncmp(address, "fe80:", strlen("fe80:")) != 0)
			lacks = false;
	}
	freeifaddrs(all);
	return lacks;
}

struct port_health port_examine(const DAT_RDMA_PORT *port, const struct survey *survey)
{
	const struct adapter *failed = NULL;
	struct port_health health = {};
	const size_t size = sizeof(health.problem);
	rlim_t memlock;

	for (size_t i = 0; i < survey->count; i++) {
		const struct adapter *adapter = &survey->adapters[i];

		if (adapter->port != port || !adapter->position)
			continue;
		if (!adapter_is_ready(adapter))
			failed = failed ? failed : adapter;
		else if (!health.adapter || adapter->position < health.adapter->position)
			health.adapter = adapter;
	}

	health.is_healthy = health.adapter && !is_memlock_low(&memlock);
	if (!health.adapter && port->problem[0])
		snprintf(health.problem, size, "%s", port->problem);
	else if (!health.adapter && failed)
		snprintf(health.problem, size, "%s", failed->reason);
	else if (health.adapter && is_memlock_low(&memlock))
		snprintf(health.problem, size,
			 "the memlock limit of %llu KiB is too low for an MPI job on %s; raise it "
			 "with ulimit -l, limits.conf or LimitMEMLOCK",
			 (unsigned long long)memlock / 1024, port->device);
	else if (lacks_address(port->netdev))
		snprintf(health.problem, size,
			 "%s, the interface of %s, has no IP address, which cma needs; give it one",
			 port->netdev, port->device);
	else if (!health.adapter)
		snprintf(health.problem, size,
			 "no adapter is listed for %s; install libibverbs' driver for it "
			 "(ibverbs-providers), and configure the verbs providers",
			 port->device);
	return health;
}

bool port_has_name(const DAT_RDMA_PORT *port, const char *name)
{
	return strcmp(port->device, name) == 0 || strcmp(port->netdev, name) == 0;
}

static const char *or_dash(const char *text)
{
	return *text ? text : "-";
}

static void print_port(struct report *report, const DAT_RDMA_PORT *port,
		       const struct port_health *health)
{
	const char *adapter = health->adapter ? health->adapter->entry->ia_name : "";
	const unsigned long mtu = health->adapter ? health->adapter->mtu : 0;
	char number_text[sizeof("4294967295")];
	char mtu_text[sizeof("18446744073709551615")];

	if (report->json) {
		json_open(report->json, NULL, '{');
		report_text(report, "device", port->device);
		report_number(report, "port", port->number);
		report_text(report, "state", port->state);
		report_text(report, "link_layer", port->link_layer);
		report_text(report, "rate", port->rate);
		json_integer(report->json, "mtu", mtu);
		report_text(report, "netdev", port->netdev);
		report_text(report, "adapter", adapter);
		report_boolean(report, "healthy", health->is_healthy);
		report_text(report, "problem", health->problem);
		json_close(report->json, '}');
		return;
	}
	snprintf(number_text, sizeof(number_text), "%u", port->number);
	snprintf(mtu_text, sizeof(mtu_text), "%.0lu", mtu);
	report_print(report, health->is_healthy ? TONE_GOOD : TONE_BAD, ROW, port->device,
		     number_text, or_dash(port->state), or_dash(port->link_layer),
		     or_dash(port->rate), or_dash(mtu_text), or_dash(port->netdev),
		     or_dash(adapter));
	report_newline(report);
	if (health->problem[0]) {
		report_print(report, TONE_PLAIN, "  %s", health->problem);
		report_newline(report);
	}
}

bool ports_print(struct report *report, const DAT_RDMA_PORT *ports, const struct survey *survey,
		 const char *name)
{
	bool any_healthy = false;
	size_t count = 0;

	report_begin_list(report, "ports");
	for (const DAT_RDMA_PORT *port = ports; port; port = port->next) {
		struct port_health health;

		if (name && !port_has_name(port, name))
			continue;
		if (count++ == 0) {
			report_print(report, TONE_HEADING, ROW, "RDMA DEVICE", "PORT", "STATE",
				     "LINK", "RATE", "MTU", "NETDEV", "ADAPTER");
			report_newline(report);
		}
		health = port_examine(port, survey);
		print_port(report, port, &health);
		any_healthy |= health.is_healthy;
	}
	report_end_list(report);
	if (count == 0) {
		report_print(report, TONE_PLAIN, "The kernel has no RDMA device%s%s.",
			     name ? " " : "", name ? name : "");
		report_newline(report);
	}
	return any_healthy;
}

bool show_ports(struct report *report, const DAT_CONFIG *config, const char *name)
{
	struct survey survey = survey_take(config);
	bool any_healthy;

	report_problems(report, config);
	any_healthy = ports_print(report, config->ports, &survey, name);
	survey_free(&survey);
	return any_healthy;
}
