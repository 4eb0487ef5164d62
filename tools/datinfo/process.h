/* SPDX-License-Identifier: BSD-2-Clause */
/* The modes of datinfo that look at other processes. */
#ifndef TOOLS_DATINFO_PROCESS_H
#define TOOLS_DATINFO_PROCESS_H

#include "tools/datinfo/report.h"

#include <sys/types.h>

/* With @watch, it reports each second until the process has no adapter open. */
bool show_process(struct report *report, pid_t pid, bool watch);
bool show_processes(struct report *report);

#endif
