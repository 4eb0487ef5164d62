/* SPDX-License-Identifier: BSD-2-Clause */
/* Reserved for vendors' definitions. There are none. */
#ifndef DAT2_DAT_VENDOR_SPECIFIC_H
#define DAT2_DAT_VENDOR_SPECIFIC_H

#include <dat2/dat_platform_specific.h>

#endif
