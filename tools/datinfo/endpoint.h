/* SPDX-License-Identifier: BSD-2-Clause */
/* The endpoints of another process. */
#ifndef TOOLS_DATINFO_ENDPOINT_H
#define TOOLS_DATINFO_ENDPOINT_H

#include "tools/datinfo/report.h"
#include "tools/datinfo/snapshot.h"

/* Two snapshots of one process. The earlier is only for rates. */
struct interval {
	struct snapshot before;
	struct snapshot after;
};

/* A table of @ia's endpoints and a line for each that is waiting, or the list "endpoints". */
void report_endpoints(struct report *report, const struct interval *interval,
		      const struct object *ia);

static inline bool object_belongs(const struct object *object, const struct object *ia,
				  DAT_HANDLE_TYPE type)
{
	return object->type == type && object_number(object, DAPL_STATUS_IA) == ia->handle;
}

struct handle_text {
	char text[sizeof("0xffffffffffffffff")];
};

/* As the log and a trace show it. */
struct handle_text handle_text(uint64_t handle);

#endif
