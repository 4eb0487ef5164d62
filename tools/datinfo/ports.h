/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's RDMA ports, and what keeps a job from each. */
#ifndef TOOLS_DATINFO_PORTS_H
#define TOOLS_DATINFO_PORTS_H

#include "tools/datinfo/report.h"
#include "tools/datinfo/survey.h"

struct port_health {
	const struct adapter *adapter; /* the first listed one that opens on it, or NULL */
	bool is_healthy;
	char problem[1024]; /* the cause and the cure, or ""; a healthy port may have one too */
};

struct port_health port_examine(const DAT_RDMA_PORT *port, const struct survey *survey);

/* Whether @name is the port's device or its network interface. */
bool port_has_name(const DAT_RDMA_PORT *port, const char *name);

/* Shows the ports that have @name, or all if it is NULL. Returns whether any is healthy. */
bool ports_print(struct report *report, const DAT_RDMA_PORT *ports, const struct survey *survey,
		 const char *name);

#endif
