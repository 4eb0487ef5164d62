/* SPDX-License-Identifier: BSD-2-Clause */
/* Guesses which name was meant. */
#ifndef DAT_NEAREST_H
#define DAT_NEAREST_H

#include <dat2/dat_diagnostics.h>

/* The listed entry whose name is fewest edits away, whatever its case, or NULL if none is listed.
 */
const DAT_CONFIG_ENTRY *datconf_nearest(const DAT_CONFIG *config, const char *name);

#endif
