/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the user of what will end the job. All of this needs the registry's lock. */
#ifndef DAT_FAILURE_H
#define DAT_FAILURE_H

#include "dat/reason.h"

#include <dat2/dat_diagnostics.h>

/* The program has been given the first @count names, and may now try them in turn. */
void failure_note_listing(const DAT_CONFIG *config, DAT_UINT32 count);

/* @reason is NULL if the adapter opened. */
void failure_note_open(const char *name, const struct reason *reason);

/* Reports each variable that is nearly one of the provider's settings. @descriptor may be NULL. */
void failure_check_spelling(const DAT_PROVIDER_DESCRIPTOR *descriptor);

/* Adds why RDMA ports are not listed, as far as the kernel tells. */
void failure_explain_ports(const DAT_CONFIG *config, struct reason *reason);

#endif
