/* SPDX-License-Identifier: BSD-2-Clause */
/* Guesses which name was meant. */
#ifndef DAT_NEAREST_H
#define DAT_NEAREST_H

#include <dat2/dat_diagnostics.h>

/* The number of edits that make one name the other, whatever their case. */
size_t name_distance(const char *first, const char *second);

/* The entry whose name is fewest edits away, or NULL if none is near. */
const DAT_CONFIG_ENTRY *datconf_nearest(const DAT_CONFIG *config, const char *name);

#endif
