/* SPDX-License-Identifier: BSD-2-Clause */
/* The modes of datinfo. Each writes its report and says whether all is well. */
#ifndef TOOLS_DATINFO_DATINFO_H
#define TOOLS_DATINFO_DATINFO_H

#include "tools/datinfo/report.h"

bool show_table(struct report *report, const DAT_CONFIG *config);
/* @name is a device or an interface, or NULL for all. */
bool show_ports(struct report *report, const DAT_CONFIG *config, const char *name);
bool show_names(struct report *report, const DAT_CONFIG *config);
bool show_adapter(struct report *report, const DAT_CONFIG *config, char *name);
bool show_check(struct report *report, const DAT_CONFIG *config, bool checks_host);
bool show_generated(struct report *report, const DAT_CONFIG *config);
bool show_environment(struct report *report, const DAT_CONFIG *config);

/* Part of show_adapter(). */
bool show_attributes(struct report *report, DAT_IA_HANDLE ia);

#endif
