/* SPDX-License-Identifier: BSD-2-Clause */
/* What dapl-ng's libdat2 adds to DAT 2.0, under the symbol version DAT_2.1. */
#ifndef DAT2_DAT_DIAGNOSTICS_H
#define DAT2_DAT_DIAGNOSTICS_H

#include <dat2/dat_descriptor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dat_library_version {
	const char *name;
	const char *release;
	DAT_UINT32 api_major;
	DAT_UINT32 api_minor;
} DAT_LIBRARY_VERSION;

/* The library that the program has really loaded. */
const DAT_LIBRARY_VERSION *dat_library_version(void);

/*
 * Why the calling thread's last open failed: one printable line, without the IA name in front, or
 * "" if it succeeded. The text lasts until the thread's next open.
 */
const char *dat_ia_open_failure(void);

#ifdef __cplusplus
}
#endif

#endif
