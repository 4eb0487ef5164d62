/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the environment variables that a DAT_SETTING declares. Not for hot paths. */
#ifndef COMMON_SETTINGS_H
#define COMMON_SETTINGS_H

#include <dat2/dat_descriptor.h>
#include <stdint.h>

/* Converts @text for a number or mask. Returns false, storing nothing, if it is no such value. */
bool setting_parse(const DAT_SETTING *setting, const char *text, uint32_t *value);

/* Says what setting_parse() accepts, as in "a number from 0 to 7". */
#define SETTING_SYNTAX_MAX 256
void setting_syntax(const DAT_SETTING *setting, char syntax[SETTING_SYNTAX_MAX]);

/* The value of a number or mask. A bad one is reported, and gives the default. */
uint32_t setting_number(const DAT_SETTING *setting);

/* The text as typed, or NULL if the variable is unset or empty or the program is privileged. */
const char *setting_text(const DAT_SETTING *setting);

#endif
