/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the configuration of an installed tree that may have been moved. */
#ifndef DAT_RELOCATE_H
#define DAT_RELOCATE_H

#include <limits.h>

/* The path of @name in SYSCONFDIR, or in the copy of it that has moved with libdat2. */
void sysconfdir_path(char path[PATH_MAX], const char *name);

#endif
