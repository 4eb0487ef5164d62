/* SPDX-License-Identifier: BSD-2-Clause */
/* The extension's counters, for an IA, an endpoint or an EVD. */
#ifndef DAPL_COUNTERS_H
#define DAPL_COUNTERS_H

#include "dapl/objects/ia.h"

/* @id is one counter, or the count of them for all. With no @values they go to the log. */
DAT_RETURN dapl_counters_read(DAT_HANDLE handle, int id, DAT_UINT64 *values, bool reset);
/* Starts or stops a group of counters that the transport keeps. */
void dapl_counters_run(struct dapl_ia *ia, DAT_IA_COUNTER_TYPE group, bool run);

#endif
