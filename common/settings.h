/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the environment variables that a DAT_SETTING declares. Not for hot paths. */
#ifndef COMMON_SETTINGS_H
#define COMMON_SETTINGS_H

#include <dat2/dat_descriptor.h>
#include <stdint.h>

/* The value of a number or mask. A bad one is reported, and gives the default. */
uint32_t setting_number(const DAT_SETTING *setting);

/* The text as typed, or NULL if the variable is unset or empty or the program is privileged. */
const char *setting_text(const DAT_SETTING *setting);

#endif
