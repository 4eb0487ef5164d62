/* SPDX-License-Identifier: BSD-2-Clause */
/* What dat_ia_open() asks the registry for. */
#ifndef DAT2_UDAT_CONFIG_H
#define DAT2_UDAT_CONFIG_H

#define DAT_VERSION_MAJOR 2
#define DAT_VERSION_MINOR 0

/* Fixed, since installed entries say "nonthreadsafe". dat_ia_openv() can ask for more. */
#define DAT_THREADSAFE DAT_FALSE

/* Extensions are always declared. */
#ifndef DAT_EXTENSIONS
#define DAT_EXTENSIONS 1
#endif

#endif
